package rooms

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// A restart, a drain and a dead node are one case here: the directory has a
// room that should be running and is not, and some node adopts it.

const (
	// How often the directory is searched for such rooms. On a store of one's
	// own they arise only from a write that failed.
	keepSharedEvery = 100 * time.Millisecond
	keepOwnEvery    = 2 * time.Second
	// errandPause is the least time between attempts on one room.
	errandPause = 500 * time.Millisecond
)

// An errand is the search for a room's next node.
type errand struct {
	busy   bool
	last   time.Time
	warned bool
}

// orphaned reports whether a room should be running and no node is seeing to it.
func (h *Hub) orphaned(e storage.Room) bool {
	return (e.State == storage.Running || e.State == storage.Moving) && e.Node != h.node && (e.Node == "" || h.store.Gone(e.Node))
}

// disowned reports whether a room is an earlier run's that this hub was told to leave alone.
func (h *Hub) disowned(e storage.Room) bool {
	return h.cfg.NoResume && e.Node != h.node && h.store.Gone(e.Node)
}

func (h *Hub) list(e storage.Room) {
	if !h.disowned(e) {
		h.catalog.put(e, h.orphaned(e))
	}
}

// resumeAll takes up what earlier processes left. Rooms that one of them could
// not load get another try, since this may be another build.
func (h *Hub) resumeAll(ctx context.Context, entries []storage.Room) error {
	var loading []*room
	for _, e := range entries {
		switch {
		case h.disowned(e):
			continue
		case e.State == storage.SetAside && e.Strikes >= maxStrikes:
			h.log.Warn("a room is set aside", "room", e.ID, "game", e.Rules.Game, "reason", e.Reason)
			continue
		case e.State != storage.SetAside && (h.store.Shared() || !h.orphaned(e)):
			continue // keepRooms shares a cluster's orphans out
		}
		r, err := h.adopt(e)
		if err != nil {
			return err
		}
		loading = append(loading, r)
	}
	for _, r := range loading {
		if err := await(ctx, r.ready); err != nil {
			return err
		}
	}
	if n := h.count.resumed.Load(); n > 0 {
		h.log.Info("resumed rooms", "rooms", n)
	}
	return nil
}

func (h *Hub) adopt(e storage.Room) (*room, error) {
	return h.open(e.ID, true, func(ctx context.Context, r *room) error { return r.resume(ctx, e) })
}

// rehome has a room that runs nowhere run here, or on a node with less to do.
func (h *Hub) rehome(ctx context.Context, e storage.Room) (*room, error) {
	if !h.store.Shared() || e.Node == h.node && e.State != storage.Asleep && h.unready() == nil {
		return h.adopt(e)
	}
	node, err := h.place(ctx, e.ID, e.Rules, true)
	if err != nil {
		return nil, err
	}
	if node.ID == h.node {
		return h.adopt(e)
	}
	e.State, e.Node = storage.Moving, node.ID
	if _, err := h.store.PutRoom(ctx, e); err != nil {
		return nil, err
	}
	return nil, &elsewhere{url: node.URL}
}

// watch keeps the catalog, and acts at once on what concerns this node.
func (h *Hub) watch(changes <-chan storage.RoomChange) {
	for change := range changes {
		e := change.Room
		if change.Deleted {
			h.catalog.remove(e.ID)
			continue
		}
		h.list(e)
		if r := h.local(e.ID); r != nil {
			if e.Node != h.node || e.State != storage.Running {
				r.mail.post(func() { r.contested(e.Epoch) })
			}
		} else if e.State == storage.Moving && e.Node == h.node {
			h.tend(e)
		}
	}
}

func (h *Hub) keepRooms() {
	interval := keepOwnEvery
	if h.store.Shared() {
		interval = keepSharedEvery
		h.tasks.Go(func() { h.every(announceEvery, h.announceOrWarn) })
	}
	h.every(interval, func(context.Context) {
		for _, r := range h.running() {
			r.checkPulse(interval)
		}
		h.catalog.review(h.orphaned)
		for _, c := range h.catalog.filter(func(c *card) bool {
			return c.orphan || c.entry.Node == h.node && (c.entry.State == storage.Running || c.entry.State == storage.Moving)
		}) {
			h.tend(c.entry)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		maps.DeleteFunc(h.ended, func(_ string, at time.Time) bool { return time.Since(at) > 2*ticketLasts })
		maps.DeleteFunc(h.tending, func(_ string, e *errand) bool { return !e.busy && time.Since(e.last) > 2*interval+errandPause })
	})
}

// leads reports whether this is the live node with the lowest ID.
func (h *Hub) leads() bool {
	nodes, _ := h.store.Nodes(h.ctx) // without the list, no other node is known
	return !slices.ContainsFunc(nodes, func(n storage.Node) bool { return n.ID < h.node && !h.store.Gone(n.ID) })
}

// tend finds a node for a room, in the background, unless it runs here.
func (h *Hub) tend(e storage.Room) {
	// Nodes that shared out orphans at the same time would not see each other's
	// choices, and could load one node with most. So the others wait one pause.
	waits := h.store.Shared() && h.orphaned(e) && !h.leads()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.rooms[e.ID] != nil || h.stopping.Load() || h.disowned(e) {
		return
	}
	job := h.tending[e.ID]
	if job == nil {
		job = &errand{}
		if waits {
			job.last = time.Now()
		}
		h.tending[e.ID] = job
	}
	if job.busy || time.Since(job.last) < errandPause && e.State != storage.Moving {
		return
	}
	job.busy = true
	h.tasks.Go(func() {
		ctx, cancel := h.patient()
		defer cancel()
		_, err := h.rehome(ctx, e)
		h.mu.Lock()
		warn := errors.Is(err, errNoNode) && !job.warned
		job.busy, job.last, job.warned = false, time.Now(), job.warned || warn
		h.mu.Unlock()
		if warn {
			h.log.Warn("a room waits for a node that has its rules", "room", e.ID, "game", e.Rules.Game, "version", e.Rules.Version, "physics", e.Rules.Physics)
		}
	})
}
