package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// maxUnacked bounds the commands that are kept for sending again: those that are not held, and each held type's.
	maxUnacked = 200
	// maxTaps is how many values of a held command may wait, a tick each. More would only make the input lag.
	maxTaps    = 4
	tickLength = time.Second / time.Duration(entity.Second)
)

// A seat is the side of a room that goes on whether or not anyone polls. It numbers commands, merges and paces them,
// and keeps them until the room has applied them.
type seat struct {
	inbox  *inbox                 // the room's
	joined atomic.Pointer[joined] // the latest
	acked  atomic.Uint64
	seen   atomic.Int64 // the tick that polling has reached

	prediction atomic.Pointer[prediction] // nil unless the program has asked for it

	// The link's goroutine never takes mu, which is held across writes to keep commands in order.
	mu      sync.Mutex
	sending *joined // the one that unacked has been encoded for
	seq     uint64
	urgent  uint64    // commands up to this one wait for no tick
	unacked []command // those that are written come first
	held    []command // the latest of each held type
	// due says, by name, when a held command may next be written.
	due   map[string]time.Time
	timer *time.Timer
	buf   []byte
}

type command struct {
	wire.Command
	name  string
	value any // points to a copy, so that it can be encoded again under a new schema
	size  int // of its message when it was made

	held, written bool
	before        []byte // the values of the held command that this one follows
}

// isTap reports whether some leaf of a held command changed, and with the next values changes back. Merging the two
// would hide that change from the game.
func (c *command) isTap(next []byte) bool {
	if c.before == nil {
		return false
	}
	a, b, z := pack.NewReader(c.before), pack.NewReader(c.Values), pack.NewReader(next)
	for range c.N {
		if was, is, will := a.Raw(), b.Raw(), z.Raw(); !bytes.Equal(was, is) && bytes.Equal(was, will) {
			return true
		}
	}
	return false
}

// superseded finds the unwritten command that a held one may replace, or returns -1. A command that is not held
// stands in the way, since it may depend on the input before it, as a shot does on the aim.
func superseded(queue []command, c *command) int {
	for i := len(queue) - 1; i >= 0 && queue[i].held && !queue[i].written; i-- {
		if queue[i].name == c.name {
			return i
		}
	}
	return -1
}

func (s *seat) count(match func(*command) bool) (n int) {
	for i := range s.unacked {
		if match(&s.unacked[i]) {
			n++
		}
	}
	return n
}

// send needs s.mu, like the other methods that do not take it.
func (s *seat) send(c command) (uint64, error) {
	c.Seq = s.seq + 1
	p := s.prediction.Load()
	if p != nil {
		p.prepare(&c)
	}
	if err := s.encode(&c); err != nil {
		return 0, err
	}
	acked := s.acked.Load()
	s.unacked = slices.DeleteFunc(s.unacked, func(old command) bool { return old.written && old.Seq <= acked })
	if c.held {
		c = s.hold(c)
	} else if n := s.count(func(old *command) bool { return !old.held }); n >= maxUnacked {
		return 0, fmt.Errorf("%w: the room has yet to acknowledge %d commands", ErrBacklog, n)
	} else {
		s.seq, s.urgent, s.unacked = c.Seq, c.Seq, append(s.unacked, c)
	}
	if p != nil {
		p.give(c.Command)
	}
	s.pump()
	return c.Seq, nil
}

// hold queues a held command or merges it with one that waits, and returns it with its number. It refuses none, or a
// player could be left walking.
func (s *seat) hold(c command) command {
	same := func(old command) bool { return old.name == c.name }
	if i := slices.IndexFunc(s.held, same); i >= 0 {
		c.before = s.held[i].Values
		// The two ends of a tap must not be meant for one tick.
		if last := &s.held[i]; c.Tick != 0 && c.Tick <= last.Tick && last.Tick < c.Tick+maxTaps && last.isTap(c.Values) {
			c.Tick = last.Tick + 1
		}
		s.held = slices.Delete(s.held, i, i+1)
	}
	if s.sending.link.ctx.Err() != nil {
		s.unacked = slices.DeleteFunc(s.unacked, func(old command) bool { return same(old) && !old.written })
	}
	waiting := s.count(func(old *command) bool { return same(*old) && !old.written })
	if i := superseded(s.unacked, &c); i >= 0 && (waiting >= maxTaps || !s.unacked[i].isTap(c.Values)) {
		c.Seq, c.before = s.unacked[i].Seq, s.unacked[i].before
		s.unacked[i] = c
	} else {
		if s.count(func(old *command) bool { return same(*old) }) >= maxUnacked {
			oldest := slices.IndexFunc(s.unacked, same)
			s.unacked = slices.Delete(s.unacked, oldest, oldest+1)
		}
		if waiting == 0 && !time.Now().Before(s.due[c.name]) {
			s.urgent = c.Seq
		}
		s.seq, s.unacked = c.Seq, append(s.unacked, c)
	}
	s.held = append(s.held, c)
	return c
}

// encode fills in a command's type and values under the current schema, and checks its size.
func (s *seat) encode(c *command) error {
	msg, kind, err := s.sending.coder.Command(nil, c.name, c.value)
	if err != nil {
		return err
	}
	c.Type, c.N, c.Values, c.held = msg.Type, msg.N, msg.Values, kind.Held
	s.buf = wire.AppendCommand(s.buf[:0], c.Command)
	c.size = max(c.size, len(s.buf))
	if err := s.sending.link.allowance.Load().checkSize(c.size); err != nil {
		return fmt.Errorf("command %q: %w", c.name, err)
	}
	return nil
}

// pump writes the commands that may go, in order. It returns how long the next must wait, and sets a timer for that.
func (s *seat) pump() time.Duration {
	l := s.sending.link
	// After the room, the link may be another room's.
	if l.ctx.Err() != nil || s.inbox.ended() != nil {
		return 0
	}
	allowance := l.allowance.Load()
	for i := range s.unacked {
		c := &s.unacked[i]
		if c.written {
			continue
		}
		now := time.Now()
		wait, late := allowance.delay(now), now.Sub(s.due[c.name])
		if c.Seq > s.urgent && late < 0 {
			wait = max(wait, -late)
		}
		if wait > 0 {
			if s.timer == nil {
				s.timer = time.AfterFunc(wait, s.catchUp)
			}
			s.timer.Reset(wait)
			return wait
		}
		if c.held {
			// A timer that fires a little late must not slow a steady stream below one a tick.
			if late < 0 || late > tickLength/4 {
				late = 0
			}
			s.due[c.name] = now.Add(tickLength - late)
		}
		allowance.pace.ReserveN(now, 1)
		c.written = true
		l.writeCommand(c.Command)
	}
	return 0
}

// catchUp writes what a new link lacks, and what has waited long enough.
func (s *seat) catchUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resend()
	s.pump()
}

// flush waits until the commands so far are written, so that a request does not overtake them.
func (s *seat) flush(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resend()
	last := s.seq
	s.urgent = last
	for ctx.Err() == nil {
		wait, l := s.pump(), s.sending.link
		if wait == 0 || s.count(func(c *command) bool { return !c.written && c.Seq <= last }) == 0 {
			return
		}
		s.mu.Unlock()
		_ = l.sleep(ctx, wait)
		s.mu.Lock()
		s.resend()
	}
}

// resend queues what a new link lacks, once, before anything else is sent on it. A command that no longer fits the
// game or the server's limit is refused.
func (s *seat) resend() {
	j := s.joined.Load()
	if j == s.sending {
		return
	}
	s.sending, s.seq = j, max(s.seq, j.LastSeq)
	var missed []command
	for _, c := range s.unacked {
		if c.Seq <= j.LastSeq {
			continue
		}
		if err := s.encode(&c); err != nil {
			s.refuse(c, err)
			continue
		}
		if i := superseded(missed, &c); c.held && i >= 0 && !missed[i].isTap(c.Values) {
			c.before = missed[i].before
			missed = slices.Delete(missed, i, i+1)
		}
		// The room may have stood still while the link was down, so an estimated tick could be too far ahead.
		if c.written = false; s.prediction.Load() != nil {
			c.Tick = 0
		}
		missed = append(missed, c)
	}
	s.unacked, s.urgent = missed, s.seq
	clear(s.due)
	// The game may have let go of held input at the drop.
	s.repeat()
}

func (s *seat) refuse(c command, err error) {
	refusal := wire.Refusal{Seq: c.Seq, Code: wire.CodeBadCommand, Message: err.Error()}
	if e, ok := errors.AsType[*Error](err); ok {
		refusal.Code, refusal.Message = e.Code, e.Message
	}
	_ = s.inbox.add(item{}, wire.AppendRefusal(nil, refusal)) // a full inbox ends the room at its next message
}

// repeat sends the latest of each held command again, unless it is still to be written.
func (s *seat) repeat() {
	again := slices.DeleteFunc(slices.Clone(s.held), func(c command) bool {
		return s.count(func(sent *command) bool { return sent.Seq == c.Seq && !sent.written }) > 0
	})
	for _, c := range again {
		c.Tick = 0
		_, _ = s.send(c) // one that no longer fits is passed over
	}
}

// renew is for a game that has lost the held input, as in giving the player a new entity.
func (s *seat) renew() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resend()
	s.repeat()
}

// release forgets held input, which meant something only to a round that is over.
func (s *seat) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = nil
}
