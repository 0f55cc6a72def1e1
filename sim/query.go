package sim

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/sim/collide"
)

// Probe is a shape to look for colliders with.
type Probe struct {
	// Shape is a point by default, whose sweep is a ray.
	Shape collide.Shape
	Pos   fixed.Vec
	Angle fixed.Angle
	// Mask names the layers to look at, by default all.
	Mask collide.Layers
	// Ignore is an entity to pass over, such as the shooter.
	Ignore entity.ID
	// At finds [Rewound] entities where they were after that tick, such as [World.Seen].
	// It is clamped to Room.Rewind. Zero is now.
	At Tick
}

func (p *Probe) body() collide.Body {
	return collide.Body{Shape: p.Shape, Pos: p.Pos, Angle: p.Angle, Layer: collide.All, Mask: p.Mask}
}

// sees looks at the other's layer alone: what the other meets is no matter to a probe.
func (p *Probe) sees(other *collide.Body) bool {
	return p.Mask == 0 || p.Mask&cmp.Or(other.Layer, 1) != 0
}

// candidates calls visit, in no set order, for each entity of type t that the probe might meet on its way.
func (w *World) candidates(p *Probe, delta fixed.Vec, t int, visit func(*state.Entity, *collide.Body)) {
	w.syncForQuery()
	s := &w.space
	past := w.frameAt(p.At)
	wanted := func(e *state.Entity, body *collide.Body) bool {
		return (e.Type == t || t == anyType) && e.ID != p.Ignore && p.sees(body)
	}
	s.keys = s.grid.QuerySegment(s.keys[:0], p.body().Bounds(), delta)
	for _, slot := range s.keys {
		e, body := w.store.BySlot(slot), s.body(slot)
		if wanted(e, body) && (past == nil || !w.rules.entities[e.Type].rewound) {
			visit(e, body)
		}
	}
	if past == nil {
		return
	}
	s.keys = past.query(s.keys[:0], p.body().Bounds(), delta, s.cell)
	for _, i := range s.keys {
		was := &past.bodies[i]
		if e := w.store.Get(was.id); e != nil && wanted(e, &was.body) {
			visit(e, &was.body)
		}
	}
}

// Sweep moves the probe by delta, and returns the first T that it meets, unless a wall comes first.
// Nothing is too thin, or too fast, to be hit. Of two that are met at once, the older counts.
// With entity.Base as T, sensors are passed over.
func Sweep[T any](w *World, p Probe, delta fixed.Vec) (*T, collide.Hit, bool) {
	e, hit := w.sweep(&p, delta, typeOf[T](w))
	if e == nil {
		return nil, collide.Hit{}, false
	}
	return lend[T](w, e), hit, true
}

func (w *World) sweep(p *Probe, delta fixed.Vec, t int) (first *state.Entity, at collide.Hit) {
	w.candidates(p, delta, t, func(e *state.Entity, body *collide.Body) {
		if t == anyType && body.Sensor {
			return
		}
		hit, ok := collide.Sweep(p.body(), delta, *body)
		if ok && (first == nil || cmp.Or(hit.Fraction.Cmp(at.Fraction), cmp.Compare(e.ID, first.ID)) < 0) {
			first, at = e, hit
		}
	})
	if first != nil {
		if wall, ok := w.SweepWalls(*p, delta); ok && wall.Fraction.Less(at.Fraction) {
			return nil, at
		}
	}
	return first, at
}

// SweepWalls moves the probe by delta, and reports where it first meets a wall or a solid cell of
// the grid. With a point for a probe, it tells whether there is a line of sight.
func (w *World) SweepWalls(p Probe, delta fixed.Vec) (first collide.Hit, met bool) {
	if len(w.space.walls) == 0 && w.grid == nil {
		return first, false
	}
	hit := w.sweepWalls(&p, delta)
	return hit.Hit, hit.met
}

func (w *World) sweepWalls(p *Probe, delta fixed.Vec) (first wallHit) {
	s := &w.space
	s.keys = s.wallGrid.QuerySegment(s.keys[:0], p.body().Bounds(), delta)
	slices.Sort(s.keys)
	for _, i := range s.keys {
		if wall := &s.walls[i]; !wall.Sensor && p.sees(wall) {
			if hit, ok := collide.Sweep(p.body(), delta, *wall); ok && (!first.met || hit.Fraction.Less(first.Fraction)) {
				first.Hit, first.met = hit, true
			}
		}
	}
	if first.tested = len(s.keys); w.grid != nil {
		w.grid.sweep(p, delta, &first)
	}
	return first
}

// Overlapping yields, in ID order, each T whose collider overlaps the probe when the loop begins.
func Overlapping[T any](w *World, p Probe) iter.Seq[*T] {
	return func(yield func(*T) bool) { eachOverlapping(w, p, yield) }
}

func eachOverlapping[T any](w *World, p Probe, yield func(*T) bool) {
	// The loop's body may run queries of its own, so found is a stack.
	s := &w.space
	start := len(s.found)
	w.candidates(&p, fixed.Vec{}, typeOf[T](w), func(e *state.Entity, body *collide.Body) {
		if collide.Overlap(p.body(), *body) {
			s.found = append(s.found, e)
		}
	})
	slices.SortFunc(s.found[start:], byID)
	each(w, s.found[start:], yield)
	s.found = s.found[:start]
}

func byID(a, b *state.Entity) int { return cmp.Compare(a.ID, b.ID) }

// Slide returns where an entity's collider ends up if it moves by delta, sliding along the walls and
// the other colliders that it meets by layer. It does not move the entity: see entity.Motion.MoveTo.
func (w *World) Slide(id entity.ID, delta fixed.Vec) fixed.Vec {
	s := &w.space
	e := w.store.Get(id)
	if e != nil {
		w.touch(e)
		w.syncForQuery()
	}
	if e == nil || s.body(e.Slot) == nil {
		panic("sim: Slide needs an entity that is in the world and has a collider")
	}
	body := *s.body(e.Slot)
	// A slide can turn any way, and a push out of an overlap adds up to the body's own size.
	reach := body.Bounds().Grow(delta.Len().Add(extent(body.Bounds())))
	// The order of the obstacles makes no difference to a slide.
	s.obstacles = s.obstacles[:0]
	s.keys = s.wallGrid.Query(s.keys[:0], reach)
	for _, i := range s.keys {
		s.obstacles = append(s.obstacles, s.walls[i])
	}
	if w.grid != nil {
		s.obstacles = w.grid.Bodies(s.obstacles, reach)
	}
	s.keys = s.grid.Query(s.keys[:0], reach)
	for _, slot := range s.keys {
		if slot != e.Slot {
			s.obstacles = append(s.obstacles, *s.body(slot))
		}
	}
	return collide.Slide(body, delta, s.obstacles)
}
