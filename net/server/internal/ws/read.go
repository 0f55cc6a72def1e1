package ws

import (
	"fmt"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/server/internal/poll"
)

const (
	// readSize is the least that one read asks a link for.
	readSize = 8 << 10
	// maxReads bounds a connection's reads in one Poll. Only one that fills the buffer is followed
	// by another, so that what piled up during a stall comes at once, while a room makes allowance for it.
	maxReads = 8
)

// Next implements [poll.Source].
func (c *Conn) Next(t *poll.Turn) ([]byte, bool) {
	if t.Reads == 0 && !c.read(t) {
		return nil, false
	}
	for {
		if msg, ok := c.message(t); ok {
			t.Age = min(t.Youngest+t.PerByte*time.Duration(len(t.Rest)), t.Window)
			return msg, true
		}
		if c.putBack(t); !t.More || !c.read(t) {
			return nil, false
		}
	}
}

// Interrupt implements [poll.Source].
func (c *Conn) Interrupt(t *poll.Turn) {
	c.unread = len(t.Rest) > 0
	c.putBack(t)
}

// read sets t.Rest to c's undelivered bytes, and reports whether there is news in them.
func (c *Conn) read(t *poll.Turn) bool {
	if c.ended {
		return false
	}
	had := len(c.in)
	t.Buffer = slices.Grow(t.Buffer[:0], max(readSize, 2*had))
	buf, n := t.Buffer[:cap(t.Buffer)], 0
	if c.unread {
		// Reading more now would let a client that keeps changing owners pile up input.
		c.unread, t.Youngest, t.PerByte = false, t.Window, 0
		c.Wake()
	} else {
		var at int64
		var up bool
		if n, at, up = c.link.Read(buf[had:]); n == 0 {
			c.ended = !up
			return false
		}
		date(t, n, at)
	}
	c.heard = t.Now
	copy(buf, c.in)
	t.Reads++
	t.Rest, t.More = buf[:had+n], had+n == len(buf)
	if t.More && t.Reads == maxReads {
		// TLS may hold the rest, where epoll cannot see it.
		t.More = false
		c.Wake()
	}
	return true
}

// date notes when the n bytes just read came. TCP tells that of the last one alone, so the others
// are taken to have come evenly since the poll before.
func date(t *poll.Turn, n int, last int64) {
	if t.Youngest = 0; last != 0 {
		t.Youngest = min(max(time.Duration(t.Wall-last), 0), t.Window)
	}
	t.PerByte = (t.Window - t.Youngest) / time.Duration(n)
}

// message takes frames from t.Rest until one finishes a message.
func (c *Conn) message(t *poll.Turn) (msg []byte, ok bool) {
	for !c.ended {
		h, ok := parseHeader(t.Rest)
		if !ok || !c.allows(h) || len(t.Rest) < h.size+int(h.length) {
			break
		}
		frame := t.Rest[:h.size+int(h.length)]
		t.Rest = t.Rest[len(frame):]
		if h.first == wholeBinary && h.masked && c.fragments == nil {
			msg = unmask(frame, h)
		} else if msg, ok = c.interpret(frame, h); !ok {
			continue
		}
		if c.greeted || c.allowsEarly(msg) {
			return msg, true
		}
	}
	return nil, false
}

// putBack keeps the bytes that the turn leaves over.
func (c *Conn) putBack(t *poll.Turn) {
	if len(t.Rest) > 0 {
		c.in = append(c.in[:0], t.Rest...)
	} else {
		c.in = nil
	}
}

// limit is the most payload that the next message may have.
func (c *Conn) limit() int {
	if c.greeted {
		return c.t.limits.Message
	}
	return c.t.limits.Hello
}

// allows checks a frame's length before any of its payload is kept, and ends c if it is too long.
func (c *Conn) allows(h header) bool {
	switch {
	case h.control() && h.length > maxControl:
		c.fail(BadFrame, websocket.StatusProtocolError, fmt.Sprintf("a control frame may hold at most %d bytes", maxControl))
	case !h.control() && h.length > uint64(c.limit()-c.payload):
		c.failTooBig()
	}
	return !c.ended
}

// allowsEarly holds all but a hello to the limit for a message. A refused hello may be tried again,
// so the larger limit lasts until the client sends something that is neither a hello nor a ping.
func (c *Conn) allowsEarly(msg []byte) bool {
	m, err := wire.Open(msg)
	if err == nil && m.Op == wire.OpRequest {
		if request, err := m.ReadRequest(); err == nil && request.Method == wire.MethodHello {
			return true
		}
	}
	if len(msg) > c.t.limits.Message {
		c.failTooBig()
	}
	c.greeted = err != nil || m.Op != wire.OpPing
	return !c.ended
}

func (c *Conn) failTooBig() {
	limits := &c.t.limits
	c.fail(TooBig, websocket.StatusMessageTooBig, fmt.Sprintf("a message may hold at most %d bytes, and a hello %d", limits.Message, limits.Hello))
}
