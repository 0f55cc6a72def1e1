// Package play is the pure core of a room: its seats, commands, phase and chat,
// and what each client is told. It has no clock, lock, store or socket.
//
// A driver feeds a [Room] what clients and the back end ask, and calls Step 60
// times for each second. Step returns what to record, and Patch prepares what to send.
// Nothing leaves the room until the driver calls Release with the ticks that
// are durable, so a crash cannot undo anything that anyone was told.
//
// Only Step and Patch run the game's code, and neither calls a [Client]. So a
// driver can take the clients away from a room that is stuck in one of them.
package play

import (
	"encoding/json"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/lockstep"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/wire"
)

// Config is what a room needs from its driver.
type Config struct {
	ID    string
	Match engine.Match
	// Schema is the match's, packed once for all rooms.
	Schema pack.Raw
	// Token makes the resume token of a seat.
	Token func(player entity.PlayerID, nonce uint32) string

	CommandAhead entity.Tick // by which a command may be early
	// SeatKept is counted in ticks, so that time for which the room itself stood
	// still costs nobody a seat.
	SeatKept entity.Tick
	// Grace is how long the players of a room that has moved have to follow it,
	// before the game is told that they dropped.
	Grace    entity.Tick
	Chat     int // characters in a line
	Roster   int // seats in a room whose whole roster is sent to everyone
	Requests int // lists that one client may have asked for since the last patch
}

// A Spec is what a room was created as. It never changes.
type Spec struct {
	Preset  string          `json:"preset,omitempty"`
	Name    string          `json:"name,omitempty"`
	Private bool            `json:"private,omitempty"`
	Options json.RawMessage `json:"options,omitempty"` // those that its creator chose
	Created int64           `json:"created"`           // Unix milliseconds

	// Made marks a room that the back end or a queue made, with its Key or its Queue.
	Made       bool   `json:"made,omitempty"`
	GuestsOnly bool   `json:"guestsOnly,omitempty"`
	Key        string `json:"key,omitempty"`
	Queue      string `json:"queue,omitempty"`
}

// A Room is one match and its clients. One goroutine at a time may use it.
type Room struct {
	match  engine.Match
	enc    *patch.Encoder
	feed   *lockstep.Feed // nil unless it is a lockstep room
	inputs []engine.Input // for the next step
	values []byte         // that the inputs point to
	queued int            // commands that wait for a later tick
	reader pack.Reader    // here, since on the stack it would escape
	orders []confirmation // of the server-only commands among the inputs
	notes  []Note
	exit   exit
	counts Counts

	roster
	members  []*Member
	watchers int // members without a seat
	news     news
	changed  bool // since the last Status was taken

	phase     engine.Phase // as of the next step
	host      entity.PlayerID
	locked    bool
	degraded  bool
	kicked    []kick // oldest first; replaced, never changed
	chat      []wire.ChatLine
	startsAt  entity.Tick // while it counts down
	guests    []Guest     // by account; replaced, never changed
	gathering gathering

	reports      int // mismatches in the period that ends at reportsUntil
	reportsUntil entity.Tick

	game engine.Config
	spec Spec
	cfg  Config
}

// New starts a room around a match that has not yet stepped.
func New(cfg Config, spec Spec) *Room {
	m := cfg.Match
	r := &Room{
		cfg: cfg, spec: spec, match: m, game: m.Config(), phase: m.Phase(), enc: patch.NewEncoder(m),
		roster: roster{nextPlayer: m.NextPlayer()}, exit: exit{open: &batch{}}, changed: true,
	}
	if r.game.Lockstep {
		r.feed = &lockstep.Feed{}
	}
	return r
}

// Spec is what the room was created as.
func (r *Room) Spec() Spec { return r.spec }

// A Step is what to record of one tick, in the order of its fields. It lasts
// until the room is next called.
type Step struct {
	Before []Note
	Inputs []engine.Input
	// Err is the match's. After one, only Fail and Release may be called.
	Err   error
	After []Note
}

// Step runs the game's next tick with the inputs that are due.
func (r *Room) Step() Step {
	next := r.match.Tick() + 1
	if r.queued > 0 {
		for i := range r.seats {
			if next%2 == 1 {
				i = len(r.seats) - 1 - i // so that no seat wins every tie
			}
			r.dequeue(r.seats[i], next)
		}
	}
	if next >= r.nextAlarm {
		r.expire(next)
	}
	if r.phase != engine.Playing || r.gathering.Until != 0 {
		r.advance(next)
	}
	step, before := Step{Inputs: r.inputs}, len(r.notes)
	if step.Err = r.match.Step(r.inputs); step.Err == nil {
		r.enc.Observe()
		if r.feed != nil {
			r.feed.Add(r.match, r.inputs)
		}
		r.answerCommands()
		if phase := r.match.Phase(); phase != r.phase {
			r.enterPhase(phase)
		}
	}
	step.Before, step.After = r.notes[:before], r.notes[before:]
	r.inputs, r.values, r.notes = r.inputs[:0], r.values[:0], nil
	return step
}

// Close sends everyone back to the lobby. Step once more, so that the game sees
// them leave, and then call Seal.
func (r *Room) Close(message string) { r.empty(wire.LeftClosed, message) }

// Fail sends everyone back to the lobby after the match has failed, and seals
// the last messages.
func (r *Room) Fail() {
	failure := wire.Errorf(wire.CodeInternal, "the game failed: the server's log has the cause")
	for _, c := range r.orders {
		r.exit.confirmations = append(r.exit.confirmations, confirmation{done: c.done, err: failure})
	}
	for _, l := range r.news.lists {
		r.exit.open.refuse(l.to, l.request, failure)
	}
	for _, m := range r.members {
		if !m.greeted {
			m.greeted = true
			r.exit.open.refuse(m, m.entry, failure)
		}
	}
	r.orders, r.news.lists = nil, nil
	r.empty(wire.LeftFailed, "the game failed")
	r.Seal()
}

// SetDegraded says whether patches have stopped waiting for the log.
func (r *Room) SetDegraded(degraded bool) {
	r.degraded = degraded
	r.stateChanged()
}

// A Status is what matchmaking and the lobby know of a room. Its slices never change.
type Status struct {
	Phase      engine.Phase
	Players    int
	Bots       int // built-in ones, who give their seats to people
	Spectators int
	Locked     bool
	Degraded   bool
	// Barred is why no new player may enter, or nil.
	Barred error

	// Accounts are those that have a seat, in order.
	Accounts   []string
	kicked     []kick
	guests     []Guest
	guestsOnly bool
}

// Changed reports whether the room has another Status than the last one taken.
func (r *Room) Changed() bool { return r.changed }

// Status describes the room as of its next step.
func (r *Room) Status() Status {
	r.changed = false
	return Status{
		Phase: r.phase, Players: len(r.seats), Bots: r.builtIn, Spectators: r.watchers, Locked: r.locked, Degraded: r.degraded,
		Barred: r.barred(), Accounts: r.accounts, kicked: r.kicked, guests: r.guests, guestsOnly: r.spec.GuestsOnly,
	}
}

// Deserted reports whether no person has a seat or is awaited, and the game knows it.
func (r *Room) Deserted() bool { return r.people == 0 && len(r.inputs) == 0 && r.gathering.Until == 0 }

// Host is the player who may start, kick, lock and call a rematch, or 0.
func (r *Room) Host() entity.PlayerID { return r.host }

// Counts are what has happened in a room, for metrics.
type Counts struct {
	Commands, Refusals, Skipped int64
	Rare
}

// Rare are the counts that most ticks leave at zero.
type Rare struct {
	Desyncs, Joins, Drops, Reconnects int64
}

// TakeCounts returns the counts since the last call.
func (r *Room) TakeCounts() (c Counts) {
	c, r.counts = r.counts, Counts{}
	return c
}
