package rigid

import (
	"cmp"
	"slices"

	"github.com/ByteArena/box2d"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Touch is a body's contact with a wall or with another body, in one step.
type Touch struct {
	// Other is the other body's entity, or 0 for a wall.
	Other entity.ID
	// Collider is the wall or the other body.
	Collider collide.Body
	// Cell is the wall's place in the game's grid, if InGrid is set.
	Cell   entity.Cell
	InGrid bool
	// Point is where they touch, and Normal the unit vector out of the other's surface.
	Point, Normal fixed.Vec
	// Speed is how fast they were closing along the normal, before the contact slowed them.
	Speed fixed.Num
	// Started is set in the first step of a contact. A body that slides from one wall on to the next
	// stays in the same contact, unless the surface turns by more than 30 degrees.
	Started bool
}

// Toucher is an [Entity] that is told what it touches.
type Toucher interface {
	// OnTouch is called after physics in each step, once for each wall and each body that the entity
	// touches, at rest too. It may change the world.
	OnTouch(w *sim.World, t Touch)
}

// sameSurface is the cosine of the angle within which two walls count as one surface.
var sameSurface = fixed.Ratio(866, 1000)

// A touch is a Touch with the part that it is of.
type touch struct {
	Touch
	of *part
}

// noteTouches adds the contacts that hold to those that the step has had so far.
func (e *engine) noteTouches() {
	for _, p := range e.parts {
		if !p.listens {
			continue
		}
		for edge := p.body.M_contactList; edge != nil; edge = edge.Next {
			c, o := edge.Contact, edge.Other.M_userData.(*part)
			if !pushes(c) || slices.ContainsFunc(p.touches, func(t touch) bool { return t.of == o }) {
				continue
			}
			at, _, _ := p.facing(c)
			point := box2d.B2Vec2MulScalar(0.5, box2d.B2Vec2Add(at.Points[0], at.Points[c.GetManifold().PointCount-1]))
			closing := box2d.B2Vec2Sub(o.body.GetLinearVelocityFromWorldPoint(point), p.body.GetLinearVelocityFromWorldPoint(point))
			p.touches = append(p.touches, touch{of: o, Touch: Touch{
				Other: o.id, Cell: o.cell, InGrid: o.inGrid, Point: e.fromVec(point), Normal: units(1).fromVec(at.Normal),
				Speed: toNum(max(box2d.B2Vec2Dot(closing, at.Normal), 0) * float64(e.units)),
			}})
		}
	}
}

// tellTouches hands the step's touches to the game: walls first, and then bodies in ID order.
func (e *engine) tellTouches(w *sim.World) {
	for _, p := range e.parts {
		// The order of box2d's contacts changes at each rebuild.
		slices.SortStableFunc(p.touches, func(a, b touch) int {
			return cmp.Or(cmp.Compare(a.Other, b.Other), a.Point.X.Cmp(b.Point.X), a.Point.Y.Cmp(b.Point.Y))
		})
		for i := range p.touches {
			t := &p.touches[i]
			continues := func(was touch) bool {
				return was.Other == t.Other && (t.Other != 0 || sameSurface.Less(was.Normal.Dot(t.Normal)))
			}
			t.Collider, t.Started = t.of.collider, !slices.ContainsFunc(p.touched, continues) && !slices.ContainsFunc(p.touches[:i], continues)
			// An earlier call may have removed either entity.
			if own, ok := w.Entity(p.id).(Toucher); ok && (t.Other == 0 || w.Entity(t.Other) != nil) {
				own.OnTouch(w, t.Touch)
			}
		}
		p.touched, p.touches = p.touches, p.touched[:0]
	}
}
