package rooms

import (
	"context"
	"errors"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
)

// elsewhere says that a room is another node's.
type elsewhere struct {
	url    string
	unmade bool // it has yet to be created there
}

func (e *elsewhere) Error() string { return "the room is on the node at " + e.url }

// errLeaving says that a room has stopped here, and that what became of it is not yet durable.
var errLeaving = errors.New("the room is leaving this node")

// maxTries bounds how often a room may move, close or fill under one request.
const maxTries = 5

// reach calls try with a room once it runs on this node, where it is created,
// woken or resumed if need be. The error is try's, or says why the room cannot
// run here. If try gives errLeaving, reach waits and looks again.
func (h *Hub) reach(ctx context.Context, p directory.Promise, plan *games.Plan, try func(*room) error) (*room, error) {
	for range maxTries {
		r, err := h.locate(ctx, p, plan)
		if p.New = false; err == nil && await(ctx, r.ready) != nil {
			return nil, wire.Errorf(wire.CodeUnavailable, "the room is still loading: try again")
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

// locate returns a room of this node, which may still be loading.
func (h *Hub) locate(ctx context.Context, p directory.Promise, plan *games.Plan) (*room, error) {
	if h.rooms.Ended(p.Room) {
		return nil, errNoRoom
	}
	if r := h.rooms.get(p.Room); r != nil {
		return r, nil
	}
	if h.dir.CutOff() {
		return nil, matchmake.ErrCutOff
	}
	// Asking for an absent room costs each of its joiners a call to the store. If it does exist, its claim fails.
	if p.New && h.dir.Card(p.Room) == nil {
		return h.create(ctx, p, plan)
	}
	e, err := h.dir.Room(ctx, p.Room)
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return h.create(ctx, p, plan)
	case err != nil:
		return nil, err
	case h.dir.Disowned(e), directory.ReadCard(e).Ended:
		return nil, errNoRoom
	case e.State == storage.SetAside:
		return nil, errAside(e)
	case e.State == storage.Asleep || e.Node == h.dir.Node || h.dir.Orphaned(e):
		return h.rehome(ctx, e)
	}
	if url := h.dir.URLOf(ctx, e.Node); url != "" {
		return nil, &elsewhere{url: url}
	}
	return nil, errBetween
}

// create starts a room that was promised, or sends the joiner to do so.
func (h *Hub) create(ctx context.Context, p directory.Promise, plan *games.Plan) (*room, error) {
	if p.Node == h.dir.Node && !h.draining.Load() {
		return h.rooms.open(p.Room, origin{plan: plan})
	}
	if url := h.dir.URLOf(ctx, p.Node); url != "" && p.Node != h.dir.Node {
		return nil, &elsewhere{url: url, unmade: true}
	}
	return nil, errNoRoom
}

func errAside(e storage.Room) error {
	if e.Strikes >= directory.MaxStrikes {
		return matchmake.ErrSetAside
	}
	return wire.Errorf(wire.CodeUnavailable, "this build of the server cannot resume the room")
}
