package rooms

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/wire"
)

// A client is one connection. Only its owner touches it, except through post.
// A closed client goes back to the lobby, so that what is posted always runs.
type client struct {
	hub  *Hub
	conn socket.Conn
	from netip.Addr            // what its rooms are counted under, or zero
	at   atomic.Pointer[owner] // nil between owners

	link   *link // its place in a room, or nil in the lobby
	closed bool

	// paidUntil is when the messages so far would have ended, had they come at
	// exactly the allowed rate.
	paidUntil time.Duration
	// Likewise for its chat, and for the bytes of costly answers.
	chatPaidUntil, answersPaidUntil time.Duration
	fetched                         map[string]bool // hashes of the assets that it has had
	// allowance is the size of the last snapshot, and download what may be left
	// of an asset. Neither counts as backlog.
	allowance, download int
	behind              bool
	behindSince         time.Duration

	auth     Authenticator // nil once a hello is under way
	who      *Identity     // nil until hello is answered; what it points to never changes
	versions map[string]int
	open     int // requests being answered elsewhere
	entering bool

	mu   sync.Mutex
	work []func()
}

// post has the client's owner run f, in order, whoever that is by then.
func (c *client) post(f func()) {
	c.mu.Lock()
	c.work = append(c.work, f)
	c.mu.Unlock()
	// With no owner, or one that has ended, the next owner finds the work.
	if o := c.at.Load(); o != nil {
		o.mail.post(func() { c.drain(o) })
	}
}

// posted is how much work waits for the client's owner.
func (c *client) posted() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.work)
}

// drain runs what was posted, for as long as o is the owner.
func (c *client) drain(o *owner) {
	for c.at.Load() == o {
		c.mu.Lock()
		if len(c.work) == 0 {
			c.work = nil
			c.mu.Unlock()
			return
		}
		f := c.work[0]
		c.work = c.work[1:]
		c.mu.Unlock()
		f()
	}
}

// Receive implements [socket.Receiver].
func (c *client) Receive(msg []byte) {
	o := c.at.Load()
	o.tally[messagesIn]++
	o.tally[bytesIn] += int64(len(msg))
	if limits := &c.hub.limits; !c.pay(o, limits) {
		c.eject(wire.CodeRateLimit, "more than %d messages a second, or %d at once", limits.MessageRate, limits.MessageBurst)
	} else if err := c.dispatch(o, msg); err != nil {
		c.eject(wire.CodeMalformed, "%v", err)
	}
}

// pay charges the client for one message, and reports whether it could afford it.
func (c *client) pay(o *owner, limits *Limits) bool {
	cost := time.Second / time.Duration(limits.MessageRate)
	c.paidUntil = max(c.paidUntil, o.now-o.slack) + cost
	return c.paidUntil-o.now <= cost*time.Duration(limits.MessageBurst)
}

// dispatch acts on one message. After an error the client still has its owner.
func (c *client) dispatch(o *owner, msg []byte) error {
	m, err := wire.Open(msg)
	if err != nil {
		return err
	}
	// A client may still be sending its room's messages when it learns that it
	// has left, so the lobby passes over them.
	l := c.link
	switch m.Op {
	case wire.OpCommand:
		cmd, err := m.ReadCommand()
		if err == nil && l != nil {
			l.room.command(l, cmd)
		}
		return err
	case wire.OpCheck, wire.OpResync:
		err := m.ReadBare()
		if err == nil && l != nil {
			l.wantsChecksum = l.wantsChecksum || m.Op == wire.OpCheck
			l.wantsRepair = l.wantsRepair || m.Op == wire.OpResync
		}
		return err
	case wire.OpPing:
		sent, err := m.ReadPing()
		if err == nil {
			c.pong(o, sent)
		}
		return err
	case wire.OpRequest:
		req, err := m.ReadRequest()
		if err == nil {
			c.request(req)
		}
		return err
	default:
		return fmt.Errorf("a client may not send opcode %d", m.Op)
	}
}

func (c *client) pong(o *owner, sent int64) {
	p := wire.Pong{Time: sent}
	if c.link != nil {
		// The poll comes just before a step, so the last tick is all but over.
		p.Tick, p.Thousandths = c.link.room.match.Tick(), 999
	}
	o.scratch = wire.AppendPong(o.scratch[:0], p)
	c.send(o.scratch)
}

// Closed implements [socket.Receiver].
func (c *client) Closed(code int) {
	if code == wire.CloseLeft && c.link != nil && c.link.seat != nil {
		r, s := c.link.room, c.link.seat
		r.unlink(c.link)
		r.vacate(s)
		r.dismiss(c, wire.CloseLeft, "")
		return
	}
	c.end(wire.CloseRetry, "")
}

func (c *client) send(msg []byte) {
	if !c.closed {
		t := &c.at.Load().tally
		t[messagesOut]++
		t[bytesOut] += int64(len(msg))
		c.conn.Send(msg)
	}
}

// backlog is how much the client has left unread, beyond its allowance.
func (c *client) backlog() int {
	unsent := c.conn.Unsent()
	c.download = min(c.download, unsent)
	return unsent - c.allowance - c.download
}

// keepsUp notes whether the client is behind, and reports whether it may stay.
// It has caught up only when nothing is left, so a link that is just too slow
// does not get one snapshot after another.
func (c *client) keepsUp(now time.Duration) bool {
	limits := &c.hub.limits
	if !c.behind {
		if c.backlog() > limits.Unsent {
			c.behind, c.behindSince = true, now
		}
		return true
	}
	c.behind = c.conn.Unsent() > 0
	// Answers and lobby changes cannot be skipped, so they need a bound of their own.
	return !c.behind || now-c.behindSince < limits.UnsentFor && c.backlog()/4 <= limits.Unsent+c.allowance+c.download
}

func (c *client) ejectSlow() {
	c.eject(wire.CodeTooSlow, "the client has stopped reading, with %d bytes waiting", c.conn.Unsent())
}

// eject closes a client that broke the protocol or a limit.
func (c *client) eject(code, format string, args ...any) {
	reason := code + ": " + fmt.Sprintf(format, args...)
	c.hub.count.ejected.Add(1)
	c.end(wire.CloseError, reason)
}

// end closes the connection from its owner's side. A seat is kept.
func (c *client) end(code int, reason string) {
	l := c.link
	if l == nil {
		c.hub.lobby.dismiss(c, code, reason)
		return
	}
	l.room.unlink(l)
	if l.seat != nil {
		l.room.drop(l.seat)
	}
	l.room.dismiss(c, code, reason)
}

// close frees a connection that is in no poller.
func (c *client) close(code int, reason string) {
	if !c.closed {
		c.closed = true
		c.conn.Close(code, reason)
		c.hub.count.clients.Add(-1)
	}
}
