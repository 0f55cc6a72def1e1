package rooms

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
)

const (
	// drainWaves is how many groups a node's rooms leave in, unless they are few. Rooms that began together
	// reach a keyframe together, and all their clients would then wait for each other at the next node's door.
	drainWaves = 5
	// waveWait is how long a slow or stuck room may hold up the next group.
	waveWait = 2 * time.Second
)

// Drain hands each room to another node at the room's next keyframe, and sends
// its clients after it. From then on this node takes no rooms. A room that no
// other node can run plays on here, and the error counts those. A room that is
// stuck in a step is set aside.
func (h *Hub) Drain(ctx context.Context) (moved int, err error) {
	if !h.dir.Clustered {
		return 0, &Error{Code: wire.CodeUnavailable, Message: "this server is not in a cluster, so its rooms have nowhere to go"}
	}
	h.draining.Store(true)
	if err := h.announce(ctx); err != nil {
		return 0, fmt.Errorf("telling other nodes: %w", err)
	}
	var leaving []*room
	// A room that was being placed here just now turns up in a later group.
	seen, size := map[*room]bool{}, max(len(h.rooms.all())/drainWaves+1, drainWaves)
	for wave := h.nextWave(ctx, seen, size); len(wave) > 0; wave = h.nextWave(ctx, seen, size) {
		wait, cancel := context.WithTimeout(ctx, waveWait)
		for _, r := range wave {
			_ = await(wait, r.done)
		}
		cancel()
		leaving = append(leaving, wave...)
	}
	for _, r := range leaving {
		if (isClosed(r.done) || await(ctx, r.done) == nil) && r.moved {
			moved++
		}
	}
	if left := len(h.Rooms()); left > 0 && ctx.Err() == nil {
		err = &Error{Code: wire.CodeUnavailable, Message: fmt.Sprintf("%d rooms stay here, since no other node runs their rules", left)}
	}
	return moved, errors.Join(err, ctx.Err())
}

// nextWave tells some more rooms to move, of those that have somewhere to go.
func (h *Hub) nextWave(ctx context.Context, seen map[*room]bool, size int) (wave []*room) {
	for _, r := range h.rooms.all() {
		if seen[r] || len(wave) == size {
			continue
		}
		seen[r] = true
		rules := r.origin.entry.Rules
		if door := r.door.Load(); door != nil {
			rules = directory.RulesOf(door.Rules.Info())
		} else if plan := r.origin.plan; plan != nil {
			rules = directory.RulesOf(plan.Rules.Info())
		}
		if _, err := h.nextNode(ctx, r.id, rules, true); err == nil {
			r.stopping.Store(true)
			wave = append(wave, r)
		}
	}
	return wave
}
