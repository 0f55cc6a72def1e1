package ws

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"
)

const (
	// controlRate bounds a peer's control frames a second. They cost far more than messages,
	// and never reach the room that limits those.
	controlRate = 100
	// controlBurst allows for what piles up in a stall of the network that is just short of a drop.
	controlBurst = 10 * controlRate
)

// marker is an empty binary message. Put after a control frame, it makes the library's Reader
// return when it has handled that frame.
var marker = []byte{wholeBinary, maskBit, 0, 0, 0, 0}

var errDry = errors.New("incomplete message")

// library runs the WebSocket library on bytes in memory. It is the net.Conn under ws, and
// never blocks, so none of the library's calls can.
type library struct {
	net.Conn // nil: the library only reads, writes and closes
	ws       *websocket.Conn
	input    []byte
	output   []byte
	controls *rate.Limiter
}

func (l *library) Read(b []byte) (int, error) {
	if len(l.input) == 0 {
		return 0, errDry
	}
	n := copy(b, l.input)
	l.input = l.input[n:]
	return n, nil
}

func (l *library) Write(b []byte) (int, error) {
	l.output = append(l.output, b...)
	return len(b), nil
}

func (l *library) Close() error { return nil }

// decode returns the first message in frames, and what the library wrote in answer to them.
func (l *library) decode(frames []byte) (kind websocket.MessageType, msg, answer []byte, err error) {
	l.input = frames
	kind, msg, err = l.ws.Read(context.Background())
	answer, l.input, l.output = l.output, nil, nil
	return kind, msg, answer, err
}

// goodbye ends the library's connection and returns its close frame, unless one was sent.
func (l *library) goodbye(code websocket.StatusCode, reason string) []byte {
	_ = l.ws.Close(code, reason) // it cannot read the peer's reply, and says so
	return l.output
}

// interpret takes a complete frame that is not a whole binary message, and returns a message
// if the frame finishes one.
func (c *Conn) interpret(frame []byte, h header) (msg []byte, ok bool) {
	l := c.lib
	var frames []byte
	if h.control() {
		if !l.controls.AllowN(c.t.epoch.Add(c.heard), 1) {
			c.fail(ControlFlood, websocket.StatusPolicyViolation, fmt.Sprintf("over %d pings and pongs a second", controlRate))
			return nil, false
		}
		frames = append(bytes.Clone(frame), marker...)
	} else {
		// Only a sound fragment that is not the last is held back: the library refuses any other at once.
		expected := h.first == opContinuation
		if c.fragments == nil {
			expected = h.first == opBinary || h.first == opText
		}
		c.fragments, c.payload = append(c.fragments, frame...), c.payload+int(h.length)
		// Room for the longest message sent a byte at a time, but not for endless empty frames.
		if len(c.fragments) > 8*c.limit()+2*maxHeader {
			c.fail(TooBig, websocket.StatusMessageTooBig, "too many fragments in one message")
			return nil, false
		}
		if expected && h.masked {
			return nil, false
		}
		frames, c.fragments, c.payload = c.fragments, nil, 0
	}

	kind, msg, answer, err := l.decode(frames)
	if len(answer) > 0 {
		c.link.Write(answer)
	}
	switch status := websocket.CloseStatus(err); {
	case status == websocket.StatusNoStatusRcvd:
		c.ended = true
	case status >= 0:
		c.ended, c.endCode = true, int(status)
	case err != nil:
		c.fail(BadFrame, websocket.StatusProtocolError, err.Error())
	case kind != websocket.MessageBinary:
		c.fail(BadFrame, websocket.StatusUnsupportedData, "messages must be binary MessagePack, not text")
	default:
		return msg, !h.control()
	}
	return nil, false
}

// handshake has the library upgrade a request. The caller has checked its origin.
func handshake(w http.ResponseWriter, r *http.Request, limit int) (*hijacker, error) {
	h := &hijacker{ResponseWriter: w, lib: &library{controls: rate.NewLimiter(controlRate, controlBurst)}}
	ws, err := websocket.Accept(h, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(int64(limit))
	h.lib.ws = ws
	return h, nil
}

// hijacker keeps the socket, and gives the library a connection in memory in its place.
type hijacker struct {
	http.ResponseWriter
	lib    *library
	socket net.Conn
	early  []byte // sent right behind the request
}

func (h *hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	// Gin's writer holds a status back until told.
	if w, ok := h.ResponseWriter.(interface{ WriteHeaderNow() }); ok {
		w.WriteHeaderNow()
	}
	socket, buffered, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.socket = socket
	if early, _ := buffered.Peek(buffered.Reader.Buffered()); len(early) > 0 {
		h.early = bytes.Clone(early)
	}
	const size = 16 // bufio's least: both ends are memory
	return h.lib, bufio.NewReadWriter(bufio.NewReaderSize(h.lib, size), bufio.NewWriterSize(h.lib, size)), nil
}
