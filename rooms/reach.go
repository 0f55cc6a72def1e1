package rooms

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// elsewhere says that a room is another node's.
type elsewhere struct {
	url    string
	unmade bool // it has yet to be created there
}

func (e *elsewhere) Error() string { return "the room is on the node at " + e.url }

// errLeaving says that a room is on its way to sleep or to another node.
var errLeaving = errors.New("the room is leaving this node")

var roomID = regexp.MustCompile(`^[\w-]{1,64}$`)

// reach calls try with a room once it runs on this node, where it is created,
// woken or resumed if need be. The error is try's, or says why the room cannot
// run here. If try gives errLeaving, reach waits and looks again.
func (h *Hub) reach(ctx context.Context, p promise, plan *plan, try func(*room) error) (*room, error) {
	if !roomID.MatchString(p.Room) {
		return nil, errNoRoom
	}
	for range maxTries {
		r, err := h.summon(ctx, p, plan)
		if err == nil {
			err = await(ctx, r.ready)
		}
		if err == nil {
			if err = r.err; err == nil {
				err = try(r)
			}
		}
		switch {
		case err == nil:
			return r, nil
		case !errors.Is(err, errLeaving) && !errors.Is(err, storage.ErrConflict):
			return nil, err
		case r != nil && await(ctx, r.done) != nil:
			return nil, errBetween
		}
	}
	return nil, errBetween
}

// summon returns a room of this node, which may still be loading.
func (h *Hub) summon(ctx context.Context, p promise, plan *plan) (*room, error) {
	if r := h.local(p.Room); r != nil {
		return r, nil
	}
	if h.hasEnded(p.Room) {
		return nil, errNoRoom
	}
	e, err := h.store.Room(ctx, p.Room)
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return h.make(ctx, p, plan)
	case err != nil:
		return nil, err
	case h.disowned(e):
		return nil, errNoRoom
	case e.State == storage.SetAside:
		return nil, errAside(e)
	case e.State == storage.Asleep || e.Node == h.node || h.orphaned(e):
		return h.rehome(ctx, e)
	}
	if url := h.urlOf(ctx, e.Node); url != "" {
		return nil, &elsewhere{url: url}
	}
	return nil, errBetween
}

// make creates a room that was promised, or sends the joiner to do so.
func (h *Hub) make(ctx context.Context, p promise, plan *plan) (*room, error) {
	if p.Node == h.node && !h.draining.Load() {
		return h.open(p.Room, false, func(ctx context.Context, r *room) error { return r.create(ctx, plan) })
	}
	if url := h.urlOf(ctx, p.Node); url != "" && p.Node != h.node {
		return nil, &elsewhere{url: url, unmade: true}
	}
	return nil, errNoRoom
}

func errAside(e storage.Room) error {
	if e.Strikes >= maxStrikes {
		return wire.Errorf(wire.CodeNotFound, "the room kept crashing the server, and is set aside")
	}
	return wire.Errorf(wire.CodeUnavailable, "this build of the server cannot resume the room")
}

// open starts a room's goroutine, which begins by calling load, unless the room
// has one already.
func (h *Hub) open(id string, resumed bool, load func(context.Context, *room) error) (*room, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.rooms[id]; r != nil {
		return r, nil
	}
	if h.stopping.Load() {
		return nil, errStopping
	}
	if !resumed {
		if _, ended := h.ended[id]; ended {
			return nil, errNoRoom
		}
		if len(h.rooms) >= h.limits.Rooms {
			return nil, h.errRooms()
		}
	}
	r := newRoom(h, id)
	h.rooms[id] = r
	h.tasks.Go(func() {
		marked(markOf(id, resumed), func() { r.live(load) })
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.rooms, id)
		close(r.done)
	})
	return r, nil
}

// hasSpace is nil if this node can create a room.
func (h *Hub) hasSpace() error {
	if err := h.unready(); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.rooms) >= h.limits.Rooms {
		return h.errRooms()
	}
	return nil
}

func (h *Hub) errRooms() error {
	return wire.Errorf(wire.CodeLimit, "the server runs %d rooms, and can make no more", h.limits.Rooms)
}

func (h *Hub) noteEnded(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended[id] = time.Now()
}

func (h *Hub) hasEnded(id string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, ended := h.ended[id]
	return ended
}

// amend changes a directory entry, reading it again for as long as others get
// in first. If change returns false, the error is storage.ErrFenced.
func (h *Hub) amend(ctx context.Context, e storage.Room, change func(*storage.Room) bool) (storage.Room, error) {
	for {
		changed := e
		if !change(&changed) {
			return e, storage.ErrFenced
		}
		revision, err := h.store.PutRoom(ctx, changed)
		if err == nil {
			changed.Revision = revision
			return changed, nil
		}
		if !errors.Is(err, storage.ErrConflict) {
			return e, err
		}
		fresh, err := h.store.Room(ctx, e.ID)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return e, err
		}
		e = fresh
	}
}
