package rooms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// announceEvery is how often other nodes are told of a change in load.
const announceEvery = 2 * time.Second

// drainWaves is how many groups a node's rooms leave in, unless they are few. Rooms that began together
// reach a keyframe together, and all their clients would then wait for each other at the next node's door.
const drainWaves = 5

var errNoNode = wire.Errorf(wire.CodeUnavailable, "no node that runs those rules is taking rooms")

// announce tells the directory what this node offers, if that has changed.
func (h *Hub) announce(ctx context.Context) error {
	h.announcing.Lock()
	defer h.announcing.Unlock()
	n := storage.Node{
		ID: h.node, URL: h.cfg.URL, Games: h.games.offers,
		Rooms: int(h.count.rooms.Load()), Clients: int(h.count.clients.Load()), Draining: h.unready() != nil,
	}
	if was := h.announced; was.ID == n.ID && was.Rooms == n.Rooms && was.Clients == n.Clients && was.Draining == n.Draining {
		return nil
	}
	if err := h.store.Announce(ctx, n); err != nil {
		return err
	}
	h.announced = n
	return nil
}

func (h *Hub) announceOrWarn(ctx context.Context) {
	if err := h.announce(ctx); err != nil {
		h.log.Warn("cannot tell other nodes of this one", "error", err)
	}
}

// urlOf is where clients reach a node, or "" if that is not known.
func (h *Hub) urlOf(ctx context.Context, node string) string {
	nodes, _ := h.store.Nodes(ctx) // without the list, no address is known
	for _, n := range nodes {
		if n.ID == node {
			return n.URL
		}
	}
	return ""
}

// place picks the least loaded node that runs exactly these rules. If there is
// none and the room may be upgraded, a newer version will do.
func (h *Hub) place(ctx context.Context, room string, rules storage.Rules, upgrade bool) (storage.Node, error) {
	nodes, err := h.store.Nodes(ctx)
	if err != nil {
		return storage.Node{}, err
	}
	var exact, newer []storage.Node
	for _, n := range nodes {
		switch {
		case n.Draining, n.ID == h.node && h.unready() != nil:
		case slices.Contains(n.Games, rules):
			exact = append(exact, n)
		case upgrade && slices.ContainsFunc(n.Games, func(g storage.Rules) bool { return g.Game == rules.Game && g.Version > rules.Version }):
			newer = append(newer, n)
		}
	}
	if len(exact) == 0 {
		exact = newer
	}
	if len(exact) == 0 {
		return storage.Node{}, errNoNode
	}
	// On a tie this node comes first, which saves a redirect.
	rank := func(n storage.Node) string {
		if n.ID == h.node {
			return ""
		}
		return n.ID
	}
	slices.SortFunc(exact, func(a, b storage.Node) int { return cmp.Compare(rank(a), rank(b)) })
	return h.catalog.lightest(room, exact), nil
}

// Drain hands each room to another node at the room's next keyframe, and sends
// its clients after it. From then on this node takes no rooms. A room that no
// other node can run plays on here, and the error counts those.
func (h *Hub) Drain(ctx context.Context) (moved int, err error) {
	if !h.store.Shared() {
		return 0, &Error{Code: wire.CodeUnavailable, Message: "this server is not in a cluster, so its rooms have nowhere to go"}
	}
	h.draining.Store(true)
	if err := h.announce(ctx); err != nil {
		return 0, fmt.Errorf("telling other nodes: %w", err)
	}
	// A room that was being placed here just now turns up in a later round.
	seen := map[*room]bool{}
	wave := max(len(h.running())/drainWaves+1, drainWaves)
	for {
		var leaving []*room
		for _, r := range h.running() {
			if len(leaving) == wave {
				break
			}
			if !seen[r] && h.evict(ctx, r) {
				leaving = append(leaving, r)
			}
			seen[r] = true
		}
		if len(leaving) == 0 {
			break
		}
		for _, r := range leaving {
			if err := await(ctx, r.off); err != nil {
				return moved, err
			}
			if r.moved {
				moved++
			}
		}
	}
	if left := len(h.Rooms()); left > 0 {
		err = &Error{Code: wire.CodeUnavailable, Message: fmt.Sprintf("%d rooms stay here, since no other node runs their rules", left)}
	}
	return moved, errors.Join(err, ctx.Err())
}

// evict tells a room to move, if it has somewhere to go.
func (h *Hub) evict(ctx context.Context, r *room) bool {
	if await(ctx, r.ready) != nil || r.err != nil {
		return false
	}
	if _, err := h.place(ctx, r.id, offer(r.rules.Info()), true); err != nil {
		return false
	}
	return r.mail.post(func() { r.stopping = true })
}

// handOn saves a room that has stopped at a keyframe, offers it to another
// node, and sends its clients there. With no such node the entry stays as it
// is, and the room is resumed once this node is gone.
func (r *room) handOn() {
	h := r.hub
	if err := r.rec.Suspend(h.ctx); err != nil {
		r.log.Error("cannot save the room, which will resume from what its log holds", "error", err)
	} else {
		r.out.release(func(*batch) bool { return true })
	}
	ctx, cancel := h.patient()
	defer cancel()
	if node, err := h.place(ctx, r.id, offer(r.rules.Info()), true); err == nil {
		if r.moved = r.write(ctx, storage.Moving, node.ID, "") == nil; r.moved {
			r.log.Info("moved the room", "to", node.URL, "tick", r.match.Tick())
			r.sendOn(node.URL)
			return
		}
	}
	if !h.stopping.Load() {
		r.sendOn("")
	}
	for len(r.links) > 0 {
		r.disconnect(r.links[0], wire.CloseShutdown, reasonStopping)
	}
}

// contested is called when the directory gives the room to another node.
func (r *room) contested(epoch uint64) {
	switch {
	case r.fate != running: // it may never have loaded, if another node was quicker
	case epoch > r.epoch:
		r.end(lost, "")
	case epoch == r.epoch:
		r.relist() // nobody has taken it yet, so take it back
	}
}

// giveUp discards the play of a room that another node has taken over.
func (r *room) giveUp() {
	r.log.Warn("another node has taken the room over, so its play since the last append is discarded", "written", r.rec.Written(), "tick", r.match.Tick())
	r.rec.Discard()
	ctx, cancel := r.hub.patient()
	defer cancel()
	var url string
	if e, err := r.hub.store.Room(ctx, r.id); err == nil && e.Node != r.hub.node {
		url = r.hub.urlOf(ctx, e.Node)
	}
	r.sendOn(url)
}

// sendOn tells every client to resume at url, or at any node if it is empty.
func (r *room) sendOn(url string) {
	msg := notice(wire.NoticeRedirect, wire.Redirect{URL: url})
	for len(r.links) > 0 {
		l := r.links[0]
		c := l.client
		r.unlink(l)
		c.send(msg)
		r.dismiss(c, wire.CloseRetry, wire.CodeRedirect+": the room has left this node")
	}
}

// pause stops and restarts a room whose store has taken nothing for too long.
// Its clients are sent away, since another node may have it by now.
func (r *room) pause(paused bool) {
	r.paused = paused
	r.relist()
	if !paused {
		r.log.Info("the store is back, and the room plays on")
		return
	}
	r.log.Error("the room is paused until the store takes its log again", "tick", r.match.Tick())
	for len(r.links) > 0 {
		r.links[0].client.end(wire.CloseRetry, wire.CodeUnavailable+": the room is paused until its store is back")
	}
}
