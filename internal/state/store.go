// Package state stores a room's entities in ID order, at addresses that do not move.
// It runs no game code, and only the room's goroutine may use a Store.
package state

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
)

// Entity is one entity and what the engine knows of it. A removed Entity keeps its last values
// until the next step begins; then its memory and its Slot go to another.
type Entity struct {
	ID entity.ID
	// Type is the index of the entity's type in the game's schema, and Layout that type's fields.
	Type   int
	Layout *schema.Layout
	Mem    schema.Mem
	// Value points to the game's struct, and Base into it.
	Value entity.Any
	Base  *entity.Base
	// Slot is a small number that no other stored entity has, for side tables. It depends on
	// history that a keyframe does not hold, so it must never decide an order.
	Slot    int32
	Removed bool
}

// Type tells a Store how to make entities of one type.
type Type struct {
	Layout *schema.Layout
	// Make returns n new values that lie together in memory.
	Make func(n int) []entity.Any
}

// BlockLen is how many things of a size to allocate at once. With many rooms on a core, each tick
// finds its room gone from the caches, and entities that share pages are quicker to fetch again.
func BlockLen(size int) int { return min(max(4096/size, 1), 16) }

// Store holds the entities. The slices that it returns are its own, and must not be changed.
type Store struct {
	types            []Type
	ids              []entity.ID
	all              []*Entity
	byType, free     [][]*Entity
	unused           [][]Entity // by type: what is left of its last block
	bySlot           []*Entity
	spawned, removed []*Entity
}

// New returns an empty store.
func New(types []Type) *Store {
	n := len(types)
	return &Store{types: types, byType: make([][]*Entity, n), free: make([][]*Entity, n), unused: make([][]Entity, n)}
}

// All lists the entities in ID order. During a step it includes those removed in that step.
func (s *Store) All() []*Entity { return s.all }

// OfType is All for one type.
func (s *Store) OfType(t int) []*Entity { return s.byType[t] }

// Spawned lists the entities added by the last step, in ID order. Some may be Removed already.
func (s *Store) Spawned() []*Entity { return s.spawned }

// Removed lists the entities removed by the last step, in the order of their removal.
func (s *Store) Removed() []*Entity { return s.removed }

// Slots is one more than the highest Slot so far.
func (s *Store) Slots() int { return len(s.bySlot) }

// BySlot returns the entity that has, or last had, the slot.
func (s *Store) BySlot(slot int32) *Entity { return s.bySlot[slot] }

// Get returns the entity with this ID, or nil if there is none or it was removed.
func (s *Store) Get(id entity.ID) *Entity {
	if i, ok := slices.BinarySearch(s.ids, id); ok && !s.all[i].Removed {
		return s.all[i]
	}
	return nil
}

// Add stores a new entity, whose ID must be above all others. The caller overwrites its whole value.
func (s *Store) Add(t int, id entity.ID) *Entity {
	e := s.take(t)
	e.ID, e.Removed = id, false
	s.ids, s.all = append(s.ids, id), append(s.all, e)
	s.byType[t], s.spawned = append(s.byType[t], e), append(s.spawned, e)
	return e
}

// take returns an entity of type t that is not in use.
func (s *Store) take(t int) *Entity {
	var e *Entity
	if n := len(s.free[t]); n > 0 {
		e, s.free[t] = s.free[t][n-1], s.free[t][:n-1]
	} else {
		if len(s.unused[t]) == 0 {
			s.unused[t] = s.newBlock(t)
		}
		e, s.unused[t] = &s.unused[t][0], s.unused[t][1:]
		e.Slot, s.bySlot = int32(len(s.bySlot)), append(s.bySlot, e)
	}
	return e
}

func (s *Store) newBlock(t int) []Entity {
	layout := s.types[t].Layout
	block := make([]Entity, BlockLen(int(layout.Go.Size())))
	for i, v := range s.types[t].Make(len(block)) {
		block[i] = Entity{Type: t, Layout: layout, Mem: schema.MemOf(v), Value: v, Base: v.Entity()}
	}
	return block
}

// Remove marks a live entity as removed.
func (s *Store) Remove(e *Entity) {
	e.Removed = true
	s.removed = append(s.removed, e)
}

// BeginStep frees the entities that the last step removed.
func (s *Store) BeginStep() {
	for _, e := range s.removed {
		s.free[e.Type] = append(s.free[e.Type], e)
	}
	s.spawned, s.removed = s.spawned[:0], s.removed[:0]
}

// EndStep takes removed entities out of All and OfType.
func (s *Store) EndStep() {
	if len(s.removed) == 0 {
		return
	}
	for t := range s.byType {
		s.byType[t] = s.byType[t][:0]
	}
	n := 0
	for _, e := range s.all {
		if !e.Removed {
			s.ids[n], s.all[n] = e.ID, e
			s.byType[e.Type] = append(s.byType[e.Type], e)
			n++
		}
	}
	s.ids, s.all = s.ids[:n], s.all[:n]
}
