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
)

// Rooms lists the rooms that run on this node, in order of ID. It waits for none of them.
func (h *Hub) Rooms() []Info {
	var infos []Info
	for _, r := range h.running() {
		if isClosed(r.ready) && !isClosed(r.off) && r.err == nil {
			infos = append(infos, r.info())
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return cmp.Compare(a.ID, b.ID) })
	return infos
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (r *room) info() Info {
	r.door.mu.Lock()
	defer r.door.mu.Unlock()
	info := r.door.info
	info.Tick, info.Entities = entity.Tick(r.tick.Load()), int(r.entities.Load())
	return info
}

// at calls f with a room of this node, and wakes one that sleeps.
func (h *Hub) at(ctx context.Context, id string, f func(*room) error) error {
	_, err := h.reach(ctx, promise{Room: id}, nil, f)
	return public(err)
}

// ask runs f on the room's goroutine, and waits for the one value that it
// sends, at once or later.
func (r *room) ask(ctx context.Context, f func(done chan<- error)) error {
	done := make(chan error, 1)
	if !r.mail.post(func() {
		if err := r.shut(); err != nil {
			done <- err
		} else {
			f(done)
		}
	}) {
		r.door.mu.Lock()
		defer r.door.mu.Unlock()
		return r.door.shut
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-r.off:
		if len(done) > 0 {
			return <-done
		}
		return wire.Errorf(wire.CodeUnavailable, "the room stopped before it had confirmed the request")
	}
}

// ask is at and room.ask in one.
func (h *Hub) ask(ctx context.Context, id string, f func(r *room, done chan<- error)) error {
	return h.at(ctx, id, func(r *room) error { return r.ask(ctx, func(done chan<- error) { f(r, done) }) })
}

// Inspect returns a room's whole state. Like the other methods that name a
// room, it gives an [*Error] if there is no such room or another node has it,
// and wakes one that sleeps.
func (h *Hub) Inspect(ctx context.Context, id string) (Detail, error) {
	var d Detail
	var keyframe thlog.Keyframe
	if err := h.ask(ctx, id, func(r *room, done chan<- error) {
		d = Detail{Info: r.info(), Host: r.host, Options: slices.Clone(r.config.Options), Roster: make([]Seat, len(r.seats))}
		d.Tick, d.Entities = r.match.Tick(), len(r.match.Store().All())
		for i, s := range r.seats {
			d.Roster[i] = Seat(s.Seat)
		}
		keyframe = thlog.NewKeyframe(nil, r.match, thlog.Body{})
		done <- nil
	}); err != nil {
		return Detail{}, err
	}
	state, err := playback.StateOfKeyframe(&keyframe)
	if err == nil {
		d.State, err = json.Marshal(state)
	}
	return d, err
}

// Kick takes a player's seat, and sends them back to the lobby with the reason.
func (h *Hub) Kick(ctx context.Context, id string, player entity.PlayerID, reason string) error {
	return h.ask(ctx, id, func(r *room, done chan<- error) { done <- r.kick(player, clip(reason, h.limits.Chat)) })
}

// CloseRoom ends a room for good, a persistent one too, and sends its clients
// back to the lobby with the reason. It also clears away a room that is set aside.
func (h *Hub) CloseRoom(ctx context.Context, id, reason string) error {
	if roomID.MatchString(id) {
		if e, err := h.store.Room(ctx, id); err == nil && e.State == storage.SetAside {
			return h.clearAway(ctx, e)
		}
	}
	var closing *room
	if err := h.ask(ctx, id, func(r *room, done chan<- error) {
		closing = r
		r.end(closed, cmp.Or(clip(reason, h.limits.Chat), "an operator closed the room"))
		done <- nil
	}); err != nil {
		return err
	}
	return await(ctx, closing.off)
}

// clearAway takes a room that cannot run out of the directory.
func (h *Hub) clearAway(ctx context.Context, e storage.Room) error {
	if err := h.store.DeleteRoom(ctx, e.ID, e.Revision); err != nil {
		return err
	}
	h.dropKey(ctx, keyOf(e), e.ID)
	return h.retireLog(ctx, e.ID, e.Epoch)
}

// retireLog marks a log that has no end record as finished, so that it is kept
// and pruned like any other. That takes no space on a full disk.
func (h *Hub) retireLog(ctx context.Context, room string, epoch uint64) error {
	log, err := h.store.Claim(ctx, room, epoch+1)
	if errors.Is(err, storage.ErrFinished) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(log.Finish(ctx), log.Close())
}

// Command gives a room's game a server-only command, which is recorded like any
// input. The value is the command's registered struct, a map or a
// [json.RawMessage]. Command returns once the command has run and its patch may
// go to clients; if the game refused it, the error is an [*Error] that says why.
func (h *Hub) Command(ctx context.Context, id, name string, value any) error {
	return h.at(ctx, id, func(r *room) error {
		in, err := r.rules.ServerCommand(name, value)
		if err != nil {
			return wire.Errorf(wire.CodeBadCommand, "%v", err)
		}
		return r.ask(ctx, func(done chan<- error) { r.order(in, done) })
	})
}
