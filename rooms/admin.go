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
func (h *Hub) Inspect(ctx context.Context, id string) (d Detail, err error) {
	err = h.at(ctx, id, func(r *room) (err error) {
		d, err = r.inspect(ctx)
		return err
	})
	return d, err
}

func (r *room) inspect(ctx context.Context) (Detail, error) {
	var d Detail
	var keyframe thlog.Keyframe
	if err := r.ask(ctx, func(done func(error)) {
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
	end := endOf(entry, EndClosed, reason)
	if rec != nil {
		rec.End(reason, end.encode())
		err = rec.AwaitSafe(ctx)
	}
	if rec == nil || err == nil {
		// End leaves the entry running on this node, which would adopt the room unless it knows that it is ending.
		ending := h.beginEnding(entry, rec, infoOf(entry.Card()), end)
		if err = entry.End(ctx); err == nil {
			h.tasks.Go(ending.run)
			return nil
		}
		h.rooms.setEnding(id, nil)
		close(ending.done)
	}
	if rec != nil {
		rec.Discard()
	}
	return err
}

// RetryRoom resumes a room that is set aside, on this node. If that fails, the
// error says why, and the room is set aside again.
func (h *Hub) RetryRoom(ctx context.Context, id string) error { return h.retry(ctx, id, nil) }

// A Loss is the play that [Hub.RewindRoom] gave up.
type Loss struct {
	// The room went on from the keyframe of tick From. Its log went up to tick To.
	From entity.Tick `json:"from"`
	To   entity.Tick `json:"to"`
	// These count the inputs in between, which no longer have any effect.
	Commands int `json:"commands"`
	Joins    int `json:"joins"`
	Leaves   int `json:"leaves"`
	// Outputs counts what the game emitted in between. They are still delivered, though the room has forgotten their cause.
	Outputs int `json:"outputs"`
}

// RewindRoom is like [Hub.RetryRoom], but resumes the room from its last keyframe,
// and gives up the inputs after it, at most ten seconds' worth. It is for a room
// that crashed under rules that this build no longer has.
func (h *Hub) RewindRoom(ctx context.Context, id string) (Loss, error) {
	var lost record.Loss
	if err := h.retry(ctx, id, &lost); err != nil {
		return Loss{}, err
	}
	h.log.Warn("an operator resumed a room from its last keyframe", "room", id, "from", lost.From, "to", lost.To, "commands", lost.Commands)
	return Loss(lost), nil
}

func (h *Hub) retry(ctx context.Context, id string, lost *record.Loss) error {
	// An attempt that has failed stays registered for a moment, and would answer in place of this one.
	if r := h.rooms.get(id); r != nil && await(ctx, r.ready) == nil && r.err != nil {
		if err := await(ctx, r.done); err != nil {
			return public(err)
		}
	}
	e, err := h.aside(ctx, id)
	if err != nil {
		return public(err)
	}
	e.Strikes = 0
	r, err := h.rooms.open(id, origin{entry: e, lost: lost})
	if err == nil {
		err = await(ctx, r.ready)
	}
	switch {
	case err != nil:
	case r.err == nil:
		err = r.ask(ctx, r.play.Confirm)
	default:
		if e, err := h.aside(ctx, id); err == nil {
			return &Error{Code: wire.CodeRefused, Message: e.Reason}
		}
		err = r.err
	}
	return public(err)
}
