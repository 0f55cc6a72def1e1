package rooms

import (
	"context"
	"fmt"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/rooms/internal/crashmark"
	"github.com/tickhall/tickhall/rooms/internal/directory"
)

// These say how often the directory is searched for rooms that run nowhere. On a
// store of one's own they arise only from a write that failed.
const (
	keepSharedEvery = 100 * time.Millisecond
	keepOwnEvery    = 2 * time.Second
)

// watchCrashes charges the last crash, if there was one, to its room, and has
// the next one written to path.
func (h *Hub) watchCrashes(ctx context.Context, path string) error {
	return crashmark.Watch(path, func(report []byte) error {
		h.log.Warn("the last process crashed", "report", path+".last")
		mark, ok := crashmark.Culprit(report)
		if !ok {
			return nil
		}
		guilty, err := h.dir.Strike(ctx, mark.Names, mark.Resumed())
		if guilty.ID != "" {
			h.log.Error("a room killed the last process", "room", guilty.ID, "game", guilty.Rules.Game)
		}
		if err != nil {
			return fmt.Errorf("charging the last crash to its room: %w", err)
		}
		return nil
	})
}

// resumeAll starts loading what earlier processes left. Rooms that one of them
// could not load get another try, since this may be another build.
func (h *Hub) resumeAll(entries []storage.Room) {
	var loading []*room
	for _, e := range entries {
		if build := directory.ReadCard(e).StuckIn; e.State == storage.SetAside && build != nil && *build != h.cfg.Build {
			e.Strikes = 0
		}
		switch {
		case h.dir.Disowned(e):
		case e.State == storage.SetAside && e.Strikes >= directory.MaxStrikes:
			h.log.Warn("a room is set aside", "room", e.ID, "game", e.Rules.Game, "reason", e.Reason)
		// keepRooms shares a cluster's orphans out.
		case e.State == storage.SetAside, !h.dir.Clustered && h.dir.Orphaned(e):
			if r, err := h.rooms.open(e.ID, origin{entry: e}); err == nil {
				loading = append(loading, r)
			}
		}
	}
	h.tasks.Go(func() {
		resumed := 0
		for _, r := range loading {
			if <-r.ready; r.err == nil {
				resumed++
			}
		}
		if resumed > 0 {
			h.log.Info("resumed rooms", "rooms", resumed)
		}
	})
}

// rehome has a room that runs nowhere run here, or on a node with less to do.
func (h *Hub) rehome(ctx context.Context, e storage.Room) (*room, error) {
	if !h.dir.Clustered || e.Node == h.dir.Node && e.State != storage.Asleep && h.unready() == nil {
		return h.rooms.open(e.ID, origin{entry: e})
	}
	node, err := h.nextNode(ctx, e.ID, e.Rules, e.State == storage.Asleep || e.State == storage.Moving)
	if err != nil {
		return nil, err
	}
	if node.ID == h.dir.Node {
		return h.rooms.open(e.ID, origin{entry: e})
	}
	if err := h.dir.Offer(ctx, e, node.ID); err != nil {
		return nil, err
	}
	return nil, &elsewhere{url: node.URL}
}

// nextNode picks a node for a room that has a log already.
func (h *Hub) nextNode(ctx context.Context, room string, rules storage.Rules, atKeyframe bool) (storage.Node, error) {
	return h.dir.Place(ctx, directory.Placement{Room: room, Rules: rules, Upgrade: true, AtKeyframe: atKeyframe, NotHere: h.unready() != nil})
}

// entryChanged acts at once on a change to the directory that concerns this node.
func (h *Hub) entryChanged(e storage.Room) {
	if r := h.rooms.get(e.ID); r != nil {
		if e.Node != h.dir.Node || e.State != storage.Running {
			r.mail.post(func() { r.contested(e.Epoch) })
		}
	} else if e.State == storage.Moving && e.Node == h.dir.Node {
		h.adopt(h.ctx, e)
	}
}

// contested is called when the directory gives the room to another node.
func (r *room) contested(epoch uint64) {
	switch {
	case r.fate != running: // it may never have loaded, if another node was quicker
	case epoch > r.entry.Epoch():
		r.end(lost, "")
	default:
		r.entry.Relist() // nobody has taken it yet, so take it back
	}
}

func (h *Hub) keepRooms() {
	interval := keepOwnEvery
	if h.dir.Clustered {
		interval = keepSharedEvery
	}
	h.every(interval, func(ctx context.Context) {
		for _, c := range h.dir.Due() {
			h.adopt(ctx, c.Entry)
		}
		h.rooms.sweep()
		if h.dir.CutOff() {
			h.desk.Evict()
		}
	})
}

// adopt finds a node for a room, in the background, unless this one has it.
func (h *Hub) adopt(ctx context.Context, e storage.Room) {
	if h.rooms.has(e.ID) || h.unable() != nil || h.dir.Disowned(e) {
		return
	}
	h.dir.Adopt(ctx, e, func(ctx context.Context) error {
		_, err := h.rehome(ctx, e)
		return err
	})
}
