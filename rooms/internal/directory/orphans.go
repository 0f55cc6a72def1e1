package directory

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// A restart, a drain and a dead node are one case here: the directory has a
// room that should be running and is not, and some node adopts it.

const (
	// adoptPause is the least time between attempts on one room.
	adoptPause = 500 * time.Millisecond
	// adoptionKept is how long the last attempt is remembered.
	adoptionKept = 5 * time.Second
)

// An adoption is the search for a room's next node.
type adoption struct {
	busy   bool
	last   time.Time
	warned bool
}

// Orphaned reports whether a room should be running and no node is seeing to it.
func (d *Directory) Orphaned(e storage.Room) bool {
	return live(e) && e.Node != d.Node && (e.Node == "" || d.store.Gone(e.Node))
}

// Disowned reports whether a room is an earlier run's that this node was told to leave alone.
func (d *Directory) Disowned(e storage.Room) bool {
	return d.cfg.NoResume && e.Node != d.Node && d.store.Gone(e.Node)
}

// Due lists the orphans, and the rooms that should be running on this node.
func (d *Directory) Due() []*Card {
	d.review(d.Orphaned)
	d.mu.Lock()
	maps.DeleteFunc(d.adoptions, func(_ string, a *adoption) bool { return !a.busy && time.Since(a.last) > adoptionKept })
	d.mu.Unlock()
	return d.Filter(func(c *Card) bool { return c.Orphan || c.Entry.Node == d.Node && live(c.Entry) })
}

// Adopt calls rehome in the background for a room that runs nowhere, unless that was tried just now.
func (d *Directory) Adopt(ctx context.Context, e storage.Room, rehome func(context.Context) error) {
	// Nodes that shared out orphans at the same time would not see each other's
	// choices, and could load one node with most. So the others wait one pause.
	waits := d.Clustered && d.Orphaned(e) && !d.Leads(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.adoptions[e.ID]
	if a == nil {
		a = &adoption{}
		if waits {
			a.last = time.Now()
		}
		d.adoptions[e.ID] = a
	}
	if a.busy || time.Since(a.last) < adoptPause && e.State != storage.Moving {
		return
	}
	a.busy = true
	d.cfg.Go(func() {
		ctx, cancel := d.cfg.Patient()
		defer cancel()
		err := rehome(ctx)
		d.mu.Lock()
		warn := errors.Is(err, ErrNoNode) && !a.warned
		a.busy, a.last, a.warned = false, time.Now(), a.warned || warn
		d.mu.Unlock()
		if warn {
			d.cfg.Logger.Warn("a room waits for a node that has its rules", "room", e.ID, "game", e.Rules.Game, "version", e.Rules.Version, "physics", e.Rules.Physics)
		}
	})
}
