package transport

import (
	"fmt"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/prefetch"
	polled "github.com/tickhall/tickhall/internal/socket"
)

const (
	// readSize is the least that one Poll offers to read from a connection.
	readSize = 8 << 10
	// maxReads bounds a connection's reads in one Poll. Only one that fills the buffer is followed
	// by another, so that what piled up during a stall comes at once, while a room makes allowance for it.
	maxReads = 8
	// maxScratch is the longest message that is framed in the poller's own buffer.
	maxScratch = 16 << 10
)

// Poller is a socket.Poller. Only its owner's goroutine may use it.
//
// It refers to connections by slot, never by pointer: once removed, a Conn may already be in
// another goroutine's hands.
type Poller struct {
	t       *Transport
	epoll   epoll
	slots   []slot
	free    []int32
	scanned int     // slots that epoll does not watch
	due     []int32 // slots for the next Poll to visit
	spare   []int32
	watchAt time.Duration

	in, out []byte // scratch
	current *Conn  // whose messages are being delivered
	rest    []byte // what is left of its bytes
}

type slot struct {
	conn     *Conn
	receiver polled.Receiver
	scanned  bool
	due      bool
	reported bool // its end
}

// NewPoller returns a poller for one owner.
func (t *Transport) NewPoller() *Poller { return &Poller{t: t} }

// Add takes a connection that this package made.
func (p *Poller) Add(conn polled.Conn, r polled.Receiver) {
	c := conn.(*Conn)
	if n := len(p.free); n > 0 {
		c.slot, p.free = p.free[n-1], p.free[:n-1]
	} else {
		c.slot, p.slots = int32(len(p.slots)), append(p.slots, slot{})
	}
	c.poller = p
	s := &p.slots[c.slot]
	*s = slot{conn: c, receiver: r, scanned: !p.epoll.add(c.link, c.slot), due: s.due}
	if s.scanned {
		p.scanned++
	}
	p.schedule(c.slot)
}

// Remove gives conn up, with whatever was read from it and not yet delivered.
func (p *Poller) Remove(conn polled.Conn) {
	c := conn.(*Conn)
	if c.poller != p {
		return
	}
	if p.current == c {
		c.unread = len(p.rest) > 0
		p.putBack()
	}
	s := &p.slots[c.slot]
	if s.scanned {
		p.scanned--
	} else {
		p.epoll.remove(c.link)
	}
	*s = slot{due: s.due}
	p.free = append(p.free, c.slot)
	c.poller = nil
}

// Close frees the poller.
func (p *Poller) Close() { p.epoll.close() }

func (p *Poller) schedule(i int32) {
	if s := &p.slots[i]; !s.due {
		s.due = true
		p.due = append(p.due, i)
	}
}

// Poll reads each ready connection, delivers its messages, and sends what is queued.
func (p *Poller) Poll() {
	now := p.t.now()
	if len(p.slots) <= prefetch.Most {
		for i := range p.slots {
			prefetch.Value(p.slots[i].conn)
		}
	}
	if len(p.slots)-len(p.free) > p.scanned {
		p.epoll.ready(p)
	}
	if p.scanned > 0 {
		for i := range p.slots {
			if p.slots[i].scanned {
				p.schedule(int32(i))
			}
		}
	}
	due := p.due
	p.due = p.spare[:0]
	for _, i := range due {
		p.slots[i].due = false
		p.visit(i, now)
	}
	p.spare = due

	if now >= p.watchAt {
		p.watchAt = now + p.t.limits.Ping/16
		for i := range p.slots {
			if c := p.slots[i].conn; c != nil {
				c.watch(now)
			}
		}
	}
}

func (p *Poller) visit(i int32, now time.Duration) {
	c, r := p.slots[i].conn, p.slots[i].receiver
	if c == nil {
		return
	}
	if len(c.backlog) > 0 {
		c.flush()
	}
	for reads := 0; reads < maxReads && !c.ended && p.read(c, now); reads++ {
		full := len(p.rest) == cap(p.in)
		if !p.deliver(c, r) {
			return
		}
		if !full {
			break
		}
	}
	if c.ended && !p.slots[i].reported {
		p.slots[i].reported = true
		r.Closed(c.peerCode)
	}
}

// read sets p.rest to c's undelivered bytes, and reports whether there is news in them.
func (p *Poller) read(c *Conn, now time.Duration) bool {
	had := len(c.in)
	p.in = slices.Grow(p.in[:0], max(readSize, 2*had))
	buf, n := p.in[:cap(p.in)], 0
	if c.unread {
		// Reading more now would let a client that keeps changing owners pile up input.
		c.unread = false
	} else {
		var up bool
		if n, up = c.link.read(buf[had:]); n == 0 {
			c.ended = !up
			return false
		}
	}
	c.heard = now
	copy(buf, c.in)
	p.rest = buf[:had+n]
	return true
}

// deliver hands r the messages in p.rest. It reports whether c is still this poller's.
func (p *Poller) deliver(c *Conn, r polled.Receiver) bool {
	p.current = c
	for !c.ended {
		h, ok := parseHeader(p.rest)
		if !ok || !c.allows(h) || len(p.rest) < h.size+int(h.length) {
			break
		}
		frame := p.rest[:h.size+int(h.length)]
		p.rest = p.rest[len(frame):]
		var msg []byte
		if h.first == wholeBinary && h.masked && c.fragments == nil {
			msg = unmask(frame, h)
		} else if msg, ok = c.interpret(frame, h); !ok {
			continue
		}
		r.Receive(msg)
		if p.current != c {
			return false
		}
	}
	p.putBack()
	return true
}

// putBack returns what is left of the current connection's bytes to it.
func (p *Poller) putBack() {
	if c := p.current; len(p.rest) > 0 {
		c.in = append(c.in[:0], p.rest...)
	} else {
		c.in = nil
	}
	p.current, p.rest = nil, nil
}

// allows checks a frame's length before any of its payload is kept, and ends c if it is too long.
func (c *Conn) allows(h header) bool {
	limit := c.t.limits.Message
	switch {
	case h.control() && h.length > maxControl:
		c.fail(BadFrame, websocket.StatusProtocolError, fmt.Sprintf("a control frame may hold at most %d bytes", maxControl))
	case !h.control() && h.length > uint64(limit-c.payload):
		c.fail(TooBig, websocket.StatusMessageTooBig, fmt.Sprintf("a message may hold at most %d bytes", limit))
	}
	return !c.ended
}
