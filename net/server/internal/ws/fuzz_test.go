package ws

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
)

type noSocket struct{ *httptest.ResponseRecorder }

func (noSocket) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return nil, bufio.NewReadWriter(bufio.NewReaderSize(nil, 0), nil), nil
}

// dripping is a link that gives its input a few bytes at a time.
type dripping struct {
	input []byte
	drop  int
}

func (d *dripping) Read(b []byte) (int, int64, bool) {
	n := copy(b[:min(len(b), d.drop)], d.input)
	d.input = d.input[n:]
	return n, 0, n > 0
}

func (*dripping) Write([]byte)           {}
func (*dripping) Unsent() int            { return 0 }
func (*dripping) Finish(context.Context) {}

// FuzzFrames checks that, however the bytes are cut up and the connection handed around, the
// poller delivers the messages that the WebSocket library reads from them by itself.
func FuzzFrames(f *testing.F) {
	for _, seed := range [][]byte{
		slices.Concat(ws.Message([]byte("one")), ws.Message(nil), ws.Message(make([]byte, 200)), ws.Message(make([]byte, 201))),
		slices.Concat(ws.Frame(ws.Binary, []byte("a")), ws.Frame(ws.Ping, []byte("p")), ws.Frame(ws.Fin, []byte("b")), ws.Message([]byte("c"))),
		slices.Concat(ws.Frame(ws.Pong, nil), ws.Frame(ws.Close, []byte("\x0f\xa0bye")), ws.Message([]byte("late"))),
		ws.Frame(ws.Fin|ws.Text, []byte("text")),
		{0x82, 0xff, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 5},
		{0x82, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0},
		{0x82, 0x01, 'x'},
	} {
		f.Add(seed, uint8(0), false)
		f.Add(seed, uint8(255), true)
	}
	limits := roomy
	limits.Message, limits.Hello = 200, 200
	request := ws.Upgrade("/")
	newLibrary := func(t *testing.T) *library {
		h, err := handshake(noSocket{httptest.NewRecorder()}, request, limits.Message)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = h.lib.ws.CloseNow() })
		return h.lib
	}
	f.Fuzz(func(t *testing.T, input []byte, drop uint8, handOver bool) {
		var want [][]byte
		reference := newLibrary(t)
		for reference.input = input; ; {
			kind, msg, err := reference.ws.Read(context.Background())
			if err != nil || kind != websocket.MessageBinary {
				break
			}
			want = append(want, msg)
		}

		tr := New(limits, true, nil)
		defer tr.stop()
		p := tr.NewPoller()
		e := &end{Conn: &Conn{t: tr, link: &dripping{input, int(drop) + 1}, lib: newLibrary(t)}}
		if handOver {
			e.onReceive = func() {
				p.Remove(e.Conn)
				p.Add(e.Conn, e)
			}
		}
		for p.Add(e.Conn, e); e.closed == 0; p.Poll() {
			if held := len(e.in) + len(e.fragments); held > 10*limits.Message+512 {
				t.Fatalf("%d bytes are held", held)
			}
		}
		if tr.Cut(ControlFlood) > 0 || strings.Contains(e.faultReason, "too many fragments") {
			want = want[:min(len(want), len(e.got))] // limits that the library lacks
		}
		if !slices.EqualFunc(e.got, want, bytes.Equal) {
			t.Fatalf("delivered %x, and the library reads %x", e.got, want)
		}
	})
}
