package rooms

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
	"github.com/tickhall/tickhall/rooms/internal/record"
)

var errUnconfirmed = wire.Errorf(wire.CodeTimeout, "the room stopped before it had confirmed the request, which may or may not have taken effect")

// at calls f with a room of this node, and wakes one that sleeps.
func (h *Hub) at(ctx context.Context, id string, f func(*room) error) error {
	_, err := h.reach(ctx, directory.Promise{Room: id}, nil, f)
	return public(err)
}

// ask runs f on the room's goroutine, and waits until the exit calls done.
func (r *room) ask(ctx context.Context, f func(done func(error))) error {
	if r.gauges.stuck.Load() {
		return matchmake.ErrStuck
	}
	answer := make(chan error, 1)
	if !r.mail.post(func() {
		if err := cmp.Or(r.refusal(), ctx.Err()); err != nil {
			answer <- err
		} else {
			f(func(err error) { answer <- err })
		}
	}) {
		return errLeaving
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-r.done:
		if len(answer) > 0 {
			return <-answer
		}
		return errUnconfirmed
	}
}

// ask is at and room.ask in one.
func (h *Hub) ask(ctx context.Context, id string, f func(r *room, done func(error))) error {
	return h.at(ctx, id, func(r *room) error { return r.ask(ctx, func(done func(error)) { f(r, done) }) })
}

// Inspect returns a room's whole state. Like the other methods that name a
// room, it gives an [*Error] if there is no such room or another node has it,
// and wakes one that sleeps.
func (h *Hub) Inspect(ctx context.Context, id string) (Detail, error) {
	var d Detail
	var keyframe thlog.Keyframe
	if err := h.ask(ctx, id, func(r *room, done func(error)) {
		r.relist()
		door := r.door.Load()
		d = Detail{Info: r.info(door), Host: r.play.Host(), Options: slices.Clone(door.Config.Options), Roster: []Seat{}}
		d.Tick, d.Entities = r.match.Tick(), len(r.match.Store().All())
		for _, s := range r.play.Seats() {
			d.Roster = append(d.Roster, Seat(s))
		}
		keyframe = thlog.NewKeyframe(nil, r.match, thlog.Body{})
		r.play.WhenShown(func() { done(nil) })
	}); err != nil {
		return Detail{}, err
	}
	state, err := playback.StateOfKeyframe(&keyframe)
	if err == nil {
		d.State, err = json.Marshal(state)
	}
	return d, err
}

// Kick takes a player's seat, sends them back to the lobby with the reason, and
// keeps their account out of the room. It returns once no crash can undo that.
func (h *Hub) Kick(ctx context.Context, id string, player entity.PlayerID, reason string) error {
	return h.ask(ctx, id, func(r *room, done func(error)) {
		refusal := r.play.Kick(player, wire.Clip(reason, h.limits.Chat))
		r.play.Confirm(func(error) { done(refusal) })
	})
}

// Command gives a room's game a server-only command, which is recorded like any
// input. The value is the command's registered struct, a map or a
// [json.RawMessage]. Command returns once the command has run and no crash can
// undo it; if the game refused it, the error is an [*Error] that says why.
//
// If ctx ends first, or the error's code is "timeout", the command may still have run.
func (h *Hub) Command(ctx context.Context, id, name string, value any) error {
	return h.at(ctx, id, func(r *room) error {
		door := r.door.Load()
		if door == nil {
			return errLeaving
		}
		in, err := door.Rules.ServerCommand(name, value)
		if err != nil {
			return wire.Errorf(wire.CodeBadCommand, "%v", err)
		}
		return r.ask(ctx, func(done func(error)) { r.play.ServerCommand(in, done) })
	})
}

// CloseRoom ends a room for good, a persistent one too, and sends its clients
// back to the lobby with the reason. It also clears away a room that is stuck or
// set aside. It returns once no crash can undo that.
func (h *Hub) CloseRoom(ctx context.Context, id, reason string) error {
	reason = cmp.Or(wire.Clip(reason, h.limits.Chat), "an operator closed the room")
	if r := h.rooms.get(id); r != nil {
		// A room that turns out to be stuck is then set aside without further delay.
		r.closing.Add(1)
		defer r.closing.Add(-1)
		if r.gauges.stuck.Load() && await(ctx, r.done) != nil {
			return ctx.Err()
		}
	}
	err := h.clearAway(ctx, id, reason)
	if errors.Is(err, errNotAside) {
		err = h.ask(ctx, id, func(r *room, done func(error)) {
			r.end(closed, reason)
			r.play.Confirm(done)
		})
		if err != nil && h.clearAway(ctx, id, reason) == nil {
			return nil
		}
	}
	return public(err)
}

var errNotAside = wire.Errorf(wire.CodeWrongPhase, "the room is not set aside")

// aside reads the entry of a room that is set aside.
func (h *Hub) aside(ctx context.Context, id string) (storage.Room, error) {
	if r := h.rooms.get(id); r != nil && r.door.Load() != nil || h.dir.CutOff() {
		return storage.Room{}, errNotAside
	}
	e, err := h.dir.Room(ctx, id)
	if errors.Is(err, storage.ErrNotFound) || err == nil && e.State != storage.SetAside {
		err = errNotAside
	}
	return e, err
}

// clearAway ends a room that is set aside. The outputs in its log are still delivered, if the log can be read.
func (h *Hub) clearAway(ctx context.Context, id, reason string) error {
	e, err := h.aside(ctx, id)
	if err != nil {
		return err
	}
	entry, err := h.dir.Seize(ctx, e)
	if err != nil {
		return err
	}
	rec, err := record.Reopen(ctx, h.recording(entry), id, entry.Epoch())
	if err != nil && !errors.Is(err, record.ErrUnfit) && !errors.Is(err, storage.ErrNotFound) && !errors.Is(err, storage.ErrFinished) {
		return err
	}
	if rec == nil {
		return await(ctx, h.conclude(entry, nil, reason).done)
	}
	rec.End(reason)
	if err := rec.AwaitSafe(ctx); err != nil {
		rec.Discard()
		return err
	}
	h.conclude(entry, rec, reason)
	return nil
}

// RetryRoom resumes a room that is set aside, on this node. If that fails, the
// error says why, and the room is set aside again.
func (h *Hub) RetryRoom(ctx context.Context, id string) error {
	e, err := h.aside(ctx, id)
	if err != nil {
		return public(err)
	}
	e.Strikes = 0
	r, err := h.rooms.open(id, origin{entry: e})
	if err == nil {
		err = await(ctx, r.ready)
	}
	if err != nil || r.err == nil {
		return public(err)
	}
	if e, err := h.aside(ctx, id); err == nil {
		return &Error{Code: wire.CodeRefused, Message: e.Reason}
	}
	return public(r.err)
}
