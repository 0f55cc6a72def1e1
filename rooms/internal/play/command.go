package play

import (
	"errors"
	"fmt"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// A queued command waits for its tick, or behind one that does. None waits
// longer than CommandAhead, so the message rate bounds the queue.
type queued struct {
	ack     wire.Ack
	tick    entity.Tick
	seen    entity.Tick
	typ     int
	size    int  // of its values
	refused bool // it is only to be acknowledged in its turn
}

// Command takes a member's command for the game. A driver that reads commands only every few
// ticks says in arrived which tick followed the command's arrival. One that names no tick runs then.
func (r *Room) Command(m *Member, cmd wire.Command, arrived entity.Tick) {
	s := m.seat
	if s == nil {
		r.refuse(m, cmd.Seq, wire.CodeForbidden, "only a player with a seat can send commands")
		return
	}
	if cmd.Seq <= s.taken {
		return // sent again after a resume
	}
	next := r.match.Tick() + 1
	s.taken, s.heard = cmd.Seq, max(s.heard, next-1, arrived-1)
	q := queued{ack: wire.Ack{Seq: cmd.Seq}, tick: cmd.Tick, typ: cmd.Type}
	if cmd.Tick == 0 {
		q.tick = arrived
	} else {
		q.ack.Early = int(min(max(cmd.Tick-next, -maxEarly), maxEarly))
	}
	if r.match.Info().Rewinds {
		q.seen = cmd.Seen
	}
	from := len(r.values)
	if code, err := r.check(cmd, s.heard); err != nil {
		r.refuse(m, cmd.Seq, code, err.Error())
		q.tick, q.refused = 0, true
	}
	if len(s.queue) == 0 && q.tick <= next {
		r.give(s, &q, from)
		return
	}
	q.size = len(r.values) - from
	s.queue, s.values, r.values = append(s.queue, q), append(s.values, r.values[from:]...), r.values[:from]
	r.queued++
	r.dequeue(s, next)
}

// give makes a command an input of the next step. Its values are the room's from an offset on.
func (r *Room) give(s *seat, q *queued, from int) {
	if s.ack = q.ack; !q.refused {
		r.inputs = append(r.inputs, engine.Input{Player: s.Player, Seq: q.ack.Seq, Seen: q.seen, Type: q.typ, Values: r.values[from:]})
		r.counts.Commands++
	}
}

// maxEarly keeps what an acknowledgement says of a wild tick small.
const maxEarly = 1 << 20

// check appends the values of a command that came during a tick to the room's, or says why not.
func (r *Room) check(cmd wire.Command, came entity.Tick) (code string, err error) {
	if ahead, limit := cmd.Tick-came, r.cfg.CommandAhead; ahead > limit {
		return wire.CodeTooEarly, fmt.Errorf("the command is for %d ticks ahead, and the most allowed is %d", ahead, limit)
	}
	r.reader = pack.NewReader(cmd.Values)
	values, err := r.match.CheckCommand(r.values, cmd.Type, &r.reader)
	if err == nil {
		err = r.reader.End()
	}
	switch {
	case errors.Is(err, engine.ErrServerOnly):
		return wire.CodeForbidden, err
	case err != nil:
		return wire.CodeBadCommand, err
	}
	r.values = values
	return "", nil
}

// dequeue moves a seat's commands that are due by a tick to the inputs.
func (r *Room) dequeue(s *seat, tick entity.Tick) {
	n, used := 0, 0
	for ; n < len(s.queue) && s.queue[n].tick <= tick; n++ {
		q, from := &s.queue[n], len(r.values)
		r.values = append(r.values, s.values[used:used+q.size]...)
		used += q.size
		r.give(s, q, from)
	}
	if n > 0 {
		r.queued -= n
		s.queue, s.values = s.queue[:copy(s.queue, s.queue[n:])], s.values[:copy(s.values, s.values[used:])]
	}
}

// catchUp gives the game the commands of a seat that were due when its last one came. They must not be overtaken
// by what its player did after them, which takes effect on the next step.
func (r *Room) catchUp(s *seat) { r.dequeue(s, max(r.match.Tick(), s.heard)+1) }

// abandonQueue forgets the commands that would run after their player has gone.
// One who comes back sends them again.
func (r *Room) abandonQueue(s *seat) {
	r.catchUp(s)
	r.queued -= len(s.queue)
	s.queue, s.values, s.taken = nil, nil, s.ack.Seq
}

func (r *Room) refuse(m *Member, seq uint64, code, message string) {
	r.counts.Refusals++
	if m != nil && m.greeted && !m.Behind {
		b := r.exit.open
		from := len(b.buf)
		b.buf = wire.AppendRefusal(b.buf, wire.Refusal{Seq: seq, Code: code, Message: message})
		b.address(m, from, 0)
	}
}

// ServerCommand gives the game a server-only command, and calls done with the
// game's refusal or nil once the command is safe.
func (r *Room) ServerCommand(in engine.Input, done func(error)) {
	// Its sequence number is its place among the step's orders, from 1.
	r.orders = append(r.orders, confirmation{done: done})
	in.Seq = uint64(len(r.orders))
	r.inputs = append(r.inputs, in)
	r.counts.Commands++
}

// answerCommands passes on what the last step made of its commands.
func (r *Room) answerCommands() {
	for _, f := range r.match.Refusals() {
		if s := r.seat(f.Player); s != nil {
			r.refuse(s.member, f.Seq, f.Code, f.Message)
		} else if f.Player == 0 && f.Seq-1 < uint64(len(r.orders)) {
			r.counts.Refusals++
			r.orders[f.Seq-1].err = &wire.Error{Code: f.Code, Message: f.Message}
		}
	}
	if len(r.orders) > 0 {
		r.exit.confirmations, r.orders = append(r.exit.confirmations, r.orders...), nil
	}
}
