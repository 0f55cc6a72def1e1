package lockstep

import (
	"bytes"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// MaxLead is the most ticks that a lead runs past the last confirmed one. It bounds what a rollback costs.
	MaxLead = entity.Second
	// maxPending is far more commands than a client's outbox keeps.
	maxPending = 1024
)

// A Lead runs the whole world ahead of a replica, with the player's pending commands. It guesses that nobody else
// sends any, so that they keep to their held input, and rolls back when a confirmed tick's hash is not what it had.
type Lead struct {
	replica *Replica
	// now is the latest tick that has been run, and before the one before it.
	now, before engine.Match
	// hashes are those of the ticks that now has run and the replica has not.
	hashes []uint64
	// wrong is set when now no longer follows from the confirmed world. stuck is set by a guess on which the
	// game panicked, and lasts until the next confirmation.
	wrong, stuck bool

	// pending is in order of Seq. fresh commands have yet to be looked at.
	pending, fresh []command
	// lastAckedRun is the latest tick on which now has run a command that is acknowledged.
	lastAckedRun entity.Tick
	inputs       []engine.Input

	guesses
}

type command struct {
	wire.Command
	// ran is the tick on which now has run it, or 0.
	ran entity.Tick
}

// NewLead returns a lead for a replica that has had no keyframe yet. It may run only while the replica has a Match.
func NewLead(r *Replica, cfg LeadConfig) *Lead {
	l := &Lead{replica: r, guesses: newGuesses(r.player, cfg)}
	r.follower = l
	return l
}

// Worlds returns the latest tick that has been run, and the one before it. An entity has one ID in both.
// They are for after RunTo, and last until the next call of any method.
func (l *Lead) Worlds() (before, now engine.Match) { return l.before, l.now }

// Command takes one of the player's commands, with its tick. One whose Seq it has already replaces that one.
func (l *Lead) Command(cmd wire.Command) {
	cmd.Values = bytes.Clone(cmd.Values)
	l.fresh = append(l.fresh[max(len(l.fresh)+1-maxPending, 0):], command{Command: cmd})
}

// takeFresh makes the fresh commands pending, and returns the first tick that has been run and that they change, or 0.
func (l *Lead) takeFresh() entity.Tick {
	from, confirmed := l.now.Tick()+1, l.replica.match
	for _, c := range l.fresh {
		r := pack.NewReader(c.Values)
		values, err := confirmed.CheckCommand(nil, c.Type, &r)
		if err != nil || r.End() != nil {
			continue // as the room will refuse it
		}
		c.Values = values
		i := slices.IndexFunc(l.pending, func(p command) bool { return p.Seq >= c.Seq })
		switch {
		case i < 0:
			l.pending = append(l.pending, c)
		case l.pending[i].Seq > c.Seq:
			l.pending = slices.Insert(l.pending, i, c)
		default:
			if ran := l.pending[i].ran; ran != 0 {
				from = min(from, ran)
			}
			l.pending[i] = c
		}
		from = min(from, c.Tick)
	}
	l.fresh, l.pending = l.fresh[:0], l.pending[max(len(l.pending)-maxPending, 0):]
	if from > l.now.Tick() {
		return 0
	}
	return max(from, confirmed.Tick()+1)
}

// Correct rolls back if the server's inputs have proved the guess wrong, runs up to the same tick again, and reports
// whether it did. It leaves out the commands since the last RunTo, so all that changes is the server's doing.
func (l *Lead) Correct() bool {
	confirmed := l.replica.match.Tick()
	late := slices.ContainsFunc(l.pending, func(c command) bool { return c.ran != 0 && c.ran <= confirmed })
	if !l.wrong && !late && l.lastAckedRun <= confirmed {
		return false
	}
	tick := l.now.Tick()
	l.rollBack(0)
	l.run(tick)
	return true
}

// RunTo runs up to a tick, as far as MaxLead allows, and never back. Correct must come first.
func (l *Lead) RunTo(tick entity.Tick) {
	tick = max(tick, l.now.Tick(), l.replica.match.Tick()+1)
	if from := l.takeFresh(); from != 0 {
		l.rollBack(from)
	}
	l.run(tick)
}

// rollBack undoes at least the ticks from one on. Most often that is the last, for a command that was just given.
func (l *Lead) rollBack(from entity.Tick) {
	to := l.replica.match
	if from > l.before.Tick() && l.before.Tick() > to.Tick() {
		to = l.before
	}
	copyWorld(l.now, to)
	l.hashes, l.wrong, l.lastAckedRun = l.hashes[:to.Tick()-l.replica.match.Tick()], false, 0
	for i := range l.pending {
		if c := &l.pending[i]; c.ran > to.Tick() || to != l.before {
			c.ran = 0
		}
	}
	if to == l.before {
		l.withdraw(to.Tick())
	} else {
		copyWorld(l.before, to)
		l.withdraw(0)
	}
}

// copyWorld cannot fail: a lockstep room has no rigid bodies, and a match that has failed is never the source.
func copyWorld(dst, src engine.Match) {
	if err := dst.CopyFrom(src); err != nil {
		panic(err)
	}
}

func (l *Lead) run(tick entity.Tick) {
	for tick = min(tick, l.replica.match.Tick()+MaxLead); !l.stuck && l.now.Tick() < tick; {
		next := l.now.Tick() + 1
		if next == tick {
			copyWorld(l.before, l.now)
		}
		// A room runs a player's commands in order, each on its tick or as soon after as it can.
		l.inputs = l.inputs[:0]
		for i := 0; i < len(l.pending) && (l.pending[i].ran != 0 || l.pending[i].Tick <= next); i++ {
			if c := &l.pending[i]; c.ran == 0 {
				c.ran, l.inputs = next, append(l.inputs, engine.Input{Player: l.player, Seq: c.Seq, Seen: c.Seen, Type: c.Type, Values: c.Values})
			}
		}
		if l.now.Step(l.inputs) != nil {
			l.stuck = true
			l.rollBack(0)
			return
		}
		l.hashes = append(l.hashes, l.now.Hash())
		l.guess(l.now, l.inputs)
	}
}

func (l *Lead) restart(m engine.Match, ack wire.Ack) engine.Match {
	// A match that has just been restored has not failed, and is on a tick that can be copied.
	l.now, _ = m.Clone()
	l.before, _ = m.Clone()
	l.now.NoteCauses(&l.causes)
	m.NoteCauses(&l.causes)
	l.hashes, l.wrong, l.stuck = l.hashes[:0], true, false
	l.takeFresh()
	l.pending = slices.DeleteFunc(l.pending, func(c command) bool { return c.Seq <= ack.Seq })
	l.forget(m, ack.Seq)
	return unheard{m, &l.guesses}
}

// acknowledge gives the player's own inputs their sequence numbers back. The room may have refused some commands.
func (l *Lead) acknowledge(inputs []engine.Input, ack wire.Ack) {
	// Newer commands wait for RunTo, or Correct would take their effect for the server's doing.
	if slices.ContainsFunc(l.fresh, func(c command) bool { return c.Seq <= ack.Seq }) && l.takeFresh() != 0 {
		l.wrong = true
	}
	n := 0
	for ; n < len(l.pending) && l.pending[n].Seq <= ack.Seq; n++ {
		l.lastAckedRun = max(l.lastAckedRun, l.pending[n].ran)
	}
	acked := l.pending[:n]
	for i := range inputs {
		in := &inputs[i]
		if in.Kind != engine.InputCommand || in.Player != l.player {
			continue
		}
		if j := slices.IndexFunc(acked, func(c command) bool { return c.Type == in.Type && bytes.Equal(c.Values, in.Values) }); j >= 0 {
			in.Seq, acked = acked[j].Seq, acked[j+1:]
		}
	}
	l.pending = slices.Delete(l.pending, 0, n)
	l.expire(l.replica.match.Tick(), ack.Seq)
}

func (l *Lead) confirm(inputs []engine.Input) {
	m := l.replica.match
	if len(l.hashes) == 0 || l.hashes[0] != m.Hash() {
		l.wrong = true
	}
	l.hashes, l.stuck = slices.Delete(l.hashes, 0, min(len(l.hashes), 1)), false
	l.settle(m, inputs)
}
