package load

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"
)

// Colyseus's message codes, which are the low five bits of a message's first byte.
const (
	colyseusJoin  = 10
	colyseusError = 11
	colyseusData  = 13
	colyseusPatch = 15
	colyseusBytes = 17
)

// Colyseus is the peer's protocol.
type Colyseus struct {
	// Tuned sends five bytes of input, in place of a named map of floats.
	Tuned bool
}

func (p Colyseus) seat(d dialer, room string) (*client, string, error) {
	method := "joinById/" + room
	if room == "" {
		method = "create/arena"
	}
	scheme := "http://"
	if d.tls != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(d.ctx, http.MethodPost, scheme+d.addr+"/matchmake/"+method, strings.NewReader("{}"))
	if err != nil {
		return nil, "", err
	}
	request.Header.Set("Content-Type", "application/json")
	// An idle connection would count in the server's memory.
	matchmaker := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: d.tls}, Timeout: joinWait}
	response, err := matchmaker.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, "", err
	}
	var seat struct{ RoomID, ProcessID, SessionID string }
	if json.Unmarshal(body, &seat) != nil || seat.SessionID == "" {
		return nil, "", fmt.Errorf("no seat from Colyseus: %s", bytes.TrimSpace(body))
	}
	c, err := d.dial("/"+seat.ProcessID+"/"+seat.RoomID+"?sessionId="+seat.SessionID, p.speak)
	return c, seat.RoomID, err
}

func (p Colyseus) speak(c *client) error {
	c.dialect = p
	return nil
}

func (p Colyseus) encode(b []byte, in input, _ time.Duration) []byte {
	var fire byte
	if in.fire {
		fire = 1
	}
	if p.Tuned { // room.sendBytes(0, ...)
		b = binary.LittleEndian.AppendUint16(append(b, colyseusBytes, 0), uint16(in.move*(1<<16)))
		return append(binary.LittleEndian.AppendUint16(b, uint16(in.aim*(1<<16))), fire)
	}
	// room.send("input", {move, aim, fire}), in MessagePack
	b = append(append(b, colyseusData), "\xa5input\x83"...)
	b = binary.BigEndian.AppendUint64(append(b, "\xa4move\xcb"...), math.Float64bits(radians(in.move)))
	b = binary.BigEndian.AppendUint64(append(b, "\xa3aim\xcb"...), math.Float64bits(radians(in.aim)))
	return append(append(b, "\xa4fire"...), 0xc2+fire)
}

func (Colyseus) decode(msg []byte, _ time.Duration, _ *Counts) (patch bool, answer []byte, err error) {
	switch msg[0] & 31 {
	case colyseusJoin:
		return false, []byte{colyseusJoin}, nil
	case colyseusError:
		return false, nil, fmt.Errorf("an error from Colyseus: %q", msg[1:])
	}
	return msg[0]&31 == colyseusPatch, nil, nil
}

// Floor is the do-nothing server's protocol: tuned Colyseus's messages, with no matchmaking.
type Floor struct{}

func (Floor) seat(d dialer, room string) (*client, string, error) {
	room = cmp.Or(room, rand.Text())
	c, err := d.dial("/"+room, Colyseus{Tuned: true}.speak)
	return c, room, err
}
