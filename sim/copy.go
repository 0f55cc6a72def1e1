package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/internal/tiles"
	"github.com/tickhall/tickhall/sim/collide"
)

func (m *match) Clone() (engine.Match, error) {
	r, cell := m.rules, fixed.Int(64)
	c := &match{World: World{
		rules: r, store: state.New(r.storeTypes),
		space:  space{cell: cell, grid: collide.NewGrid(cell)},
		outbox: outbox{spare: make([][]any, len(r.events))},
	}}
	for _, command := range r.commands {
		c.commands = append(c.commands, command.new())
	}
	c.physicsTouch = c.physicalContact
	if err := c.CopyFrom(m); err != nil {
		return nil, err
	}
	return c, nil
}

func (m *match) CopyFrom(src engine.Match) error {
	o, _ := src.(*match)
	switch {
	case o == nil || o.rules != m.rules:
		return errors.New("a match can be copied only to another of the same rules")
	case o.failure != nil:
		return fmt.Errorf("a match that stopped in the middle of a step cannot be copied: %w", o.failure)
	case o == m:
		return nil
	case o.physics != nil && o.phase == engine.Playing && o.tick%engine.KeyframeEvery != 0:
		return errPhysicsCopy
	}
	m.shareSetup(o)
	m.tick, m.rand, m.nextID, m.nextPlayer, m.phase, m.hash = o.tick, o.rand, o.nextID, o.nextPlayer, o.phase, o.hash
	m.physics, m.physicsMemory = nil, append(m.physicsMemory[:0], o.physicsMemory...)
	m.outbox.clear()
	m.outbox.result = o.outbox.result

	// A step that panicked may have left any of these set.
	m.failure, m.stepping, m.keepOutbox, m.seen, m.cause = nil, false, false, 0, cause{}
	m.space.touched, m.space.synced, m.touching = m.space.touched[:0], 0, m.touching[:0]
	m.interest.built = false

	m.roster.copyFrom(&o.roster)
	m.copyEntities(o)
	m.space.copyHistory(&o.space)
	m.copyGrid(o)
	return nil
}

var errPhysicsCopy = errors.New("rigid bodies can be copied only on a multiple of 60 ticks: in between, the physics engine remembers more than the entities hold")

// shareSetup takes over what never changes in a match.
func (m *match) shareSetup(o *match) {
	// Each new or restored match indexes its own walls, so one index stands for one setup.
	if m.space.wallGrid == o.space.wallGrid {
		return
	}
	m.config, m.options, m.pristine, m.room, m.assets = o.config, o.options, o.pristine, o.room, o.assets
	m.revision, m.maxEntities = o.revision, o.maxEntities
	m.space.walls, m.space.wallGrid = o.space.walls, o.space.wallGrid
	m.paths, m.scratch = nil, nil
}

// copyFrom leaves the lists of owned entities empty.
func (r *roster) copyFrom(o *roster) {
	r.players, r.ids = append(r.players[:0], o.players...), append(r.ids[:0], o.ids...)
	r.extras = resize(r.extras, len(o.extras))
	for i := range r.extras {
		r.extras[i] = playerExtra{joinHash: o.extras[i].joinHash, owned: r.extras[i].owned[:0]}
	}
}

// resize keeps the items beyond the length, for the sake of the memory that they hold.
func resize[T any](list []T, n int) []T { return slices.Grow(list, max(n-len(list), 0))[:n] }

func (m *match) copyEntities(o *match) {
	s := &m.space
	m.store.CopyFrom(o.store, func(e *state.Entity) { s.drop(e.Slot) })
	s.bodies = resize(s.bodies, max(m.store.Slots(), len(s.bodies)))
	theirs := o.store.All()
	for i, e := range m.store.All() {
		m.roster.own(e)
		if e.Layout.Predicted {
			m.setOrigin(e, o.Origin(theirs[i]))
		}
		if e.Layout.Collider {
			s.copyBody(e.Slot, o.space.body(theirs[i].Slot))
		}
	}
	m.teleported = m.teleported[:0]
	for _, e := range o.teleported {
		if !e.Removed {
			m.teleported = append(m.teleported, m.store.Get(e.ID))
		}
	}
	m.contacts = append(m.contacts[:0], o.contacts...)
	for i := range m.contacts {
		c := &m.contacts[i]
		c.a, c.b = m.store.Get(c.a.ID), m.store.Get(c.b.ID)
	}
}

func (s *space) copyBody(slot int32, body *collide.Body) {
	if body == nil {
		s.drop(slot)
		return
	}
	p := &s.bodies[slot]
	if !p.present || p.Pos != body.Pos || p.Angle != body.Angle || !p.Shape.Equal(body.Shape) {
		s.grid.Set(slot, body.Bounds())
	}
	p.Body, p.present = *body, true
}

// copyHistory passes over the frames that s has already. In a rollback that is most of them, and most of the bytes.
func (s *space) copyHistory(o *space) {
	if len(o.history) > 0 {
		if i := slices.IndexFunc(s.history, func(f frame) bool { return f.stamp == o.history[0].stamp }); i > 0 {
			slices.Reverse(s.history[:i])
			slices.Reverse(s.history[i:])
			slices.Reverse(s.history)
		}
	}
	s.history = resize(s.history, len(o.history))
	for i := range s.history {
		if f, from := &s.history[i], &o.history[i]; f.stamp != from.stamp || from.stamp.by == nil {
			f.bodies, f.probes, f.stamp = append(f.bodies[:0], from.bodies...), 0, from.stamp
		}
	}
}

func (m *match) copyGrid(o *match) {
	if from := o.grid; from != nil {
		if m.grid == nil {
			m.grid = &Grid{world: &m.World, solid: from.solid, shared: engine.Grid{Now: &tiles.Map{}, Filtered: from.shared.Filtered}}
		}
		g := m.grid
		g.GridLayout, g.start, g.hash, g.solidHash = from.GridLayout, from.start, from.hash, from.solidHash
		g.shared.Now.CopyFrom(from.shared.Now)
		g.shared.Known = from.shared.Known
		g.shared.Changes++
	}
	if o.paths == nil {
		m.paths = nil
	} else {
		m.finder().CopyFrom(o.paths)
	}
}
