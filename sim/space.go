package sim

import (
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/sim/collide"
)

// A space keeps the colliders in step with the entities.
//
// Game code moves an entity by writing to its fields, and tells nobody. So the space notes each
// entity that it lends to game code, and asks those for their colliders again before a query and
// when that code returns. Each step begins by asking all, so no history outlives a keyframe.
type space struct {
	grid *collide.Grid
	cell fixed.Num
	// bodies is indexed by slot.
	bodies []placed

	touched []*state.Entity
	// synced is how many of touched were asked at the last query.
	synced int

	walls    []collide.Body
	wallGrid *collide.Grid

	// history holds a frame for each of the last ticks, oldest first.
	history []frame
	// frames counts those that this space has made.
	frames uint64

	keys      []int32
	found     []*state.Entity
	obstacles []collide.Body
}

type placed struct {
	collide.Body
	present bool
}

// recent is how many lent entities are asked again before every query. Asking all of them would make
// a loop of queries quadratic.
const recent = 16

func (w *World) touch(e *state.Entity) {
	if e.Layout.Collider && !w.readOnly {
		w.space.touched = append(w.space.touched, e)
	}
}

// syncForQuery covers the entities that a callback was given, those lent since its last query, and
// the most recent ones.
func (w *World) syncForQuery() {
	s := &w.space
	if w.readOnly || len(s.touched) == 0 {
		return
	}
	from := min(s.synced, max(len(s.touched)-recent, 0))
	w.refresh(s.touched[:min(from, 2)])
	w.refresh(s.touched[from:])
	s.synced = len(s.touched)
}

// settle follows each call of game code.
func (w *World) settle() {
	if w.settling != nil {
		w.settling()
	}
	if s := &w.space; len(s.touched) > 0 {
		w.refresh(s.touched)
		s.touched, s.synced = s.touched[:0], 0
	}
}

func (w *World) refreshAll() {
	for t := range w.rules.entities {
		if w.rules.entities[t].Collider {
			w.refresh(w.store.OfType(t))
		}
	}
	if w.tick%Second == 2 {
		w.space.tune()
	}
}

func (w *World) refresh(list []*state.Entity) {
	s := &w.space
	if n := w.store.Slots(); n > len(s.bodies) {
		s.bodies = append(s.bodies, make([]placed, n-len(s.bodies))...)
	}
	w.readOnly = true
	for _, e := range list {
		if e.Removed {
			continue
		}
		body, present := e.Value.(collider).Collider(w)
		p := &s.bodies[e.Slot]
		if !present {
			s.drop(e.Slot)
			continue
		}
		if !p.present || p.Pos != body.Pos || p.Angle != body.Angle || !p.Shape.Equal(body.Shape) {
			p.Body, p.present = body, true
			s.grid.Set(e.Slot, body.Bounds())
		} else if p.Layer != body.Layer || p.Mask != body.Mask || p.Sensor != body.Sensor {
			p.Body = body
		}
	}
	w.readOnly = false
}

func (s *space) drop(slot int32) {
	if s.body(slot) != nil {
		s.bodies[slot].present = false
		s.grid.Remove(slot)
	}
}

// body returns nil for an entity that has none.
func (s *space) body(slot int32) *collide.Body {
	if int(slot) < len(s.bodies) && s.bodies[slot].present {
		return &s.bodies[slot].Body
	}
	return nil
}

// tune fits the grid's cells to the bodies, so that no game has to choose a size.
// Only speed depends on it.
func (s *space) tune() {
	var sum fixed.Num
	var n int64
	for i := 0; i < len(s.bodies); i += 1 + len(s.bodies)/256 {
		if p := &s.bodies[i]; p.present {
			sum, n = sum.Add(extent(p.Bounds())), n+1
		}
	}
	cell := sum.DivInt(n).MulInt(4)
	if cell.IsZero() || s.cell.Less(cell.MulInt(2)) && cell.Less(s.cell.MulInt(2)) {
		return
	}
	s.cell, s.grid = cell, collide.NewGrid(cell)
	for slot := range s.bodies {
		if p := &s.bodies[slot]; p.present {
			s.grid.Set(int32(slot), p.Bounds())
		}
	}
}

func extent(r collide.Rect) fixed.Num {
	size := r.Max.Sub(r.Min)
	return fixed.Max(size.X, size.Y)
}

func (s *space) setWalls(walls []collide.Body) {
	var sum fixed.Num
	for _, wall := range walls {
		sum = sum.Add(extent(wall.Bounds()))
	}
	s.walls, s.wallGrid = walls, collide.NewGrid(fixed.Max(sum.DivInt(int64(len(walls))), fixed.Int(1)))
	for i, wall := range walls {
		s.wallGrid.Set(int32(i), wall.Bounds())
	}
}
