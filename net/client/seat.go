package client

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

// joined is what a join or a resume gives.
type joined struct {
	// The msgpack library lets a field hide an embedded one only if it comes first.
	Schema      pack.Raw   `json:"schema"`
	State       State      `json:"state"`
	Chat        []ChatLine `json:"chat"`
	wire.Joined `msgpack:",inline"`

	// Each has one user, and they share nothing that changes.
	mirror, coder *patch.Mirror
	link          *link
}

// seated takes the result of a join or a resume, or the notice of a new schema.
func (r *Room) seated(l *link, value pack.Raw) error {
	j := &joined{link: l}
	var game *schema.Game
	err := pack.Unmarshal(value, j)
	if err == nil {
		game, err = readSchema(j.Schema)
	}
	if err == nil {
		j.coder, err = patch.NewMirror(game, j.Player, nil)
	}
	if err != nil {
		return fmt.Errorf("%w in its answer to a join: %w", errProtocol, err)
	}
	j.mirror, _ = patch.NewMirror(game, j.Player, j.Options) // the schema has just passed

	l.place = r
	// After a crash the room may have taken fewer commands than it had acknowledged.
	r.seat.acked.Store(min(r.seat.acked.Load(), j.LastSeq))
	l.loading.Store(true)
	l.checks.Store(true)
	if j.State.Phase != Waiting {
		defer r.settle(true)
	}
	if p := r.seat.prediction.Load(); p != nil {
		p.lead.reset()
	}
	if r.seat.joined.Swap(j) == nil {
		r.begin(j)
		return nil
	}
	if p := r.seat.prediction.Load(); p != nil {
		r.client.tasks.Go(func() { p.askAgain(l) })
	}
	r.client.tasks.Go(r.seat.catchUp)
	return r.inbox.add(item{joined: j}, nil)
}

func (r *Room) resume(ctx context.Context, l *link, start time.Time) (*link, error) {
	j := r.seat.joined.Load()
	if j.Player == 0 {
		return r.client.pursue(ctx, l, start, wire.MethodJoinByID, spectating(j.Room), r.seated)
	}
	var build uint32
	if p := r.seat.prediction.Load(); p != nil {
		build = p.build
	}
	return r.client.pursue(ctx, l, start, wire.MethodResume, resuming(j.ResumeToken, build), r.seated)
}

func (r *Room) receive(m wire.Message, whole []byte) error {
	if p := r.seat.prediction.Load(); p != nil {
		defer func(m wire.Message) { p.hear(m, r.seat.acked.Load()) }(m)
	}
	switch m.Op {
	case wire.OpSnapshot, wire.OpKeyframe:
		r.seat.joined.Load().link.loading.Store(false)
		m.Count()
		r.seat.acked.Store(m.Count())
	case wire.OpPatch, wire.OpInputs:
		m.Count()
		r.seat.acked.Add(uint64(m.Int()))
	case wire.OpNotice:
		if name, value, _ := m.ReadNotice(); name == wire.NoticeJoined {
			return r.seated(r.seat.joined.Load().link, value)
		} else if name == wire.NoticeRoom && !r.started.Load() {
			var state State
			if pack.Unmarshal(value, &state) == nil && state.Phase != Waiting {
				defer r.settle(true)
			}
		}
	}
	return r.inbox.add(item{}, whole)
}

func (r *Room) end(err error) {
	r.inbox.end(err)
	r.settle(false)
}

// Send sends a command for the next tick, and returns its sequence number. The value is a struct with the fields of
// the game's command of that name, or nil if it has none. While the link is down, commands wait for the next.
//
// A held command may be sent as often as the program likes. The first goes at once, and those that follow within a
// tick are merged into one, whose number they share, unless that would lose a tap. Commands beyond the server's rate
// wait their turn.
//
// If the room refuses the command, [Room.OnRefusal] hears of it. One that is too large gives [ErrTooLarge].
func (r *Room) Send(name string, value any) (seq uint64, err error) {
	return r.SendAt(0, entity.Tick(r.seat.seen.Load()), name, value)
}

// SendAt is Send for a program that predicts or interpolates. The command is meant for tick, or 0 for the next, and
// seen is the tick that the player was looking at, or 0 for none.
func (r *Room) SendAt(tick, seen entity.Tick, name string, value any) (seq uint64, err error) {
	if err := r.inbox.ended(); err != nil {
		return 0, err
	}
	if min(tick, seen) < 0 || max(tick, seen) > wire.MaxInt {
		return 0, fmt.Errorf("command %q: %d and %d are not both ticks", name, tick, seen)
	}
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() {
		v = reflect.ValueOf(struct{}{})
	}
	own := reflect.New(v.Type())
	own.Elem().Set(v)

	s := &r.seat
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resend()
	if s.sending.Player == 0 {
		return 0, &Error{Code: wire.CodeForbidden, Message: "a spectator cannot send commands"}
	}
	return s.send(command{Command: wire.Command{Tick: tick, Seen: seen}, name: name, value: own.Interface()})
}
