package rooms

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/play"
	"github.com/tickhall/tickhall/rooms/internal/queue"
)

// A client is one connection. Only its owner touches it, except through post.
// A closed client goes back to the lobby, so that what is posted always runs.
type client struct {
	hub  *Hub
	conn socket.Conn
	from netip.Addr            // what its rooms are counted under, or zero
	at   atomic.Pointer[owner] // nil between owners

	stay
	closed bool

	commands wire.CommandBase // it follows every command, with or without a seat
	messages bucket
	heard    time.Duration // when the last message came
	// allowance is the size of the last snapshot, and keyframe and download what may be left
	// of the last keyframe and of an asset. None counts as backlog.
	allowance, keyframe, download int
	behind                        bool
	behindSince                   time.Duration

	chat, answers bucket          // the second counts the bytes of costly answers
	fetched       map[string]bool // hashes of the assets that it has had

	auth      Authenticator // nil once a hello is under way
	who       *Identity     // nil until hello is answered; what it points to never changes
	versions  map[string]int
	pongWaits bool // its pongs say how long a ping waited
	open      int  // requests being answered elsewhere
	entering  bool
	caller    *queue.Caller // nil until it asks for a queue or a party
	asked     deskRequests
	quit      bool // it closed the connection on purpose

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
func (c *client) Receive(msg []byte, age time.Duration) {
	o := c.at.Load()
	o.tally[messagesIn]++
	o.tally[bytesIn] += int64(len(msg))
	if limits := &c.hub.limits; !c.pay(o.now-age, limits) {
		c.eject(wire.CloseLimit, wire.CodeRateLimit, "more than %d messages a second, or %d at once", limits.MessageRate, limits.MessageBurst)
	} else if err := c.dispatch(o, msg, age); err != nil {
		c.eject(wire.CloseError, wire.CodeMalformed, "%v", err)
	}
}

// silenceAfter is the gap between two messages that may have been the network's fault, or the server's.
const silenceAfter = 100 * time.Millisecond

// pay charges the client for a message that came at a time, and reports whether it could afford it.
func (c *client) pay(at time.Duration, limits *Limits) bool {
	at = max(at, c.heard)
	if gap := at - c.heard; gap > silenceAfter {
		c.messages.allow(at, gap)
	}
	c.heard = at
	cost := time.Second / time.Duration(limits.MessageRate)
	return c.messages.take(at, cost, cost*time.Duration(limits.MessageBurst))
}

// dispatch acts on one message. After an error the client still has its owner.
func (c *client) dispatch(o *owner, msg []byte, age time.Duration) error {
	m, err := wire.Open(msg)
	if err != nil {
		return err
	}
	// A client may still be sending its room's messages when it learns that it
	// has left, so the lobby passes over them.
	switch m.Op {
	case wire.OpCommand, wire.OpShortCommand:
		cmd, err := c.commands.Read(&m)
		if err == nil && c.seated() {
			c.room.play.Command(c.member, cmd, c.room.tickAfter(age))
		}
		return err
	case wire.OpCheck, wire.OpResync:
		err := m.ReadBare()
		switch {
		case err != nil || !c.seated():
		case m.Op == wire.OpCheck:
			c.member.Check()
		default:
			c.member.Resync()
		}
		return err
	case wire.OpLockstep, wire.OpMismatch:
		return c.lockstep(m)
	case wire.OpPing:
		sent, err := m.ReadPing()
		if err == nil {
			c.pong(o, sent, age)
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

func (c *client) pong(o *owner, sent int64, age time.Duration) {
	p := wire.Pong{Time: sent}
	if c.pongWaits {
		p.Waited = int(age * 1000 / tickTime)
	}
	if r := c.room; r != nil {
		// The poll comes just before the turn's steps, so the tick before its last is all but over.
		p.Tick, p.Thousandths = r.tickAfter(0)-1, 999
		if !c.pongWaits {
			r.promptUntil = r.now + promptFor
		}
	}
	o.scratch = wire.AppendPong(o.scratch[:0], p)
	c.send(o.scratch)
}

// Closed implements [socket.Receiver].
func (c *client) Closed(code int) {
	if c.quit = code == wire.CloseLeft; c.quit && c.room != nil {
		c.room.disconnect(c, play.Quit, wire.CloseLeft, "")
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
	c.keyframe, c.download = min(c.keyframe, unsent), min(c.download, unsent)
	return unsent - c.allowance - c.keyframe - c.download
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
	return !c.behind || now-c.behindSince < limits.UnsentFor && c.backlog()/4 <= limits.Unsent+c.allowance+c.keyframe+c.download
}

func (c *client) ejectSlow() {
	c.eject(wire.CloseLimit, wire.CodeTooSlow, "the client has stopped reading, with %d bytes waiting", c.conn.Unsent())
}

// eject closes a client that broke the protocol or a limit.
func (c *client) eject(closeCode int, code, format string, args ...any) {
	c.hub.count.ejected.Add(1)
	c.end(closeCode, code+": "+fmt.Sprintf(format, args...))
}

// end closes the connection from its owner's side. A seat is kept.
func (c *client) end(code int, reason string) {
	if c.room == nil {
		c.hub.lobby.dismiss(c, code, reason)
	} else {
		c.room.disconnect(c, play.Dropped, code, reason)
	}
}

// close frees a connection that is in no poller.
func (c *client) close(code int, reason string) {
	if !c.closed {
		c.closed = true
		c.conn.Close(code, reason)
		c.hub.count.clients.Add(-1)
	}
}
