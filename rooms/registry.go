package rooms

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/crashmark"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
)

// A registry is the rooms that this node is busy with. It is a [matchmake.Node].
type registry struct {
	hub *Hub

	mu       sync.Mutex
	rooms    map[string]*room     // from the start of loading to the end of saving
	resuming []*room              // of those, the ones that may still be replaying their logs
	ending   map[string]*ending   // rooms that only wait for their outputs, and count toward no limit
	ended    map[string]time.Time // lately, so that a late ticket does not make them again
}

func newRegistry(h *Hub) *registry {
	return &registry{hub: h, rooms: map[string]*room{}, ending: map[string]*ending{}, ended: map[string]time.Time{}}
}

// open starts a room's goroutine, unless the room has one already.
func (g *registry) open(id string, from origin) (*room, error) {
	h := g.hub
	g.mu.Lock()
	defer g.mu.Unlock()
	if r := g.rooms[id]; r != nil {
		return r, nil
	}
	_, ended := g.ended[id]
	switch created := from.plan != nil; {
	case h.stopping.Load():
		return nil, matchmake.ErrStopping
	case g.ending[id] != nil, created && ended:
		return nil, errNoRoom
	case created && len(g.rooms) >= h.limits.Rooms:
		return nil, g.errFull()
	}
	r := newRoom(h, id, from)
	g.rooms[id] = r
	if from.plan == nil {
		g.resuming = append(g.resuming, r)
	}
	// A goroutine that is stuck in a game may never end, so the hub waits for forget and not for it.
	h.tasks.Add(1)
	go crashmark.Run(crashmark.Of(id, from.plan == nil), r.live)
	return r, nil
}

// forget is the last thing that a room's owner does.
func (g *registry) forget(r *room) {
	if r.entry != nil {
		r.entry.Forget()
	}
	g.mu.Lock()
	delete(g.rooms, r.id)
	g.dropLoaded()
	g.mu.Unlock()
	close(r.done)
	g.hub.tasks.Done()
}

// all lists the rooms, in no order.
func (g *registry) all() []*room {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.rooms))
}

func (g *registry) get(id string) *room {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rooms[id]
}

// has reports whether this node sees to a room in any way.
func (g *registry) has(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rooms[id] != nil || g.ending[id] != nil
}

func (g *registry) allEnding() []*ending {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.ending))
}

// setEnding notes that a room has ended, and that e completes its log. With a nil e that is done.
func (g *registry) setEnding(id string, e *ending) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ending[id], g.ended[id] = e, time.Now(); e == nil {
		delete(g.ending, id)
	}
}

// sweep forgets the rooms for which no ticket can be left.
func (g *registry) sweep() {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.ended, func(_ string, at time.Time) bool { return time.Since(at) > 2*matchmake.TicketLasts })
}

func (g *registry) Doors() (doors []*matchmake.Door) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range g.rooms {
		if d := r.door.Load(); d != nil {
			doors = append(doors, d)
		}
	}
	return doors
}

func (g *registry) Runs(id string) bool { return g.get(id) != nil }

func (g *registry) Ended(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, ended := g.ended[id]
	return ended || g.ending[id] != nil
}

func (g *registry) HasSpace() error {
	if err := g.hub.unready(); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.rooms) >= g.hub.limits.Rooms {
		return g.errFull()
	}
	return nil
}

func (g *registry) errFull() error {
	return wire.Errorf(wire.CodeLimit, "the server runs %d rooms, and can make no more", g.hub.limits.Rooms)
}

func (g *registry) Place(ctx context.Context, p directory.Placement) (storage.Node, error) {
	p.NotHere = g.hub.unready() != nil
	return g.hub.dir.Place(ctx, p)
}

// loading lists the rooms whose logs are being replayed.
func (g *registry) loading() []*room {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dropLoaded()
	return slices.Clone(g.resuming)
}

func (g *registry) dropLoaded() {
	g.resuming = slices.DeleteFunc(g.resuming, func(r *room) bool { return isClosed(r.ready) })
}
