package rigid

import (
	"cmp"
	"math"
	"slices"

	"github.com/ByteArena/box2d"
)

// flush is how far, in metres, a shape may stand out of a surface and still count as part of it. box2d keeps
// polygons half as far again apart, so a body clears such a step.
const flush = box2d.B2_polygonRadius

// The cosines of the angles within which two normals count as one. A polygon may lie a little askew on two shapes
// and need both. A circle needs only one, and would hop at the slightest tilt.
const (
	alikeForPolygons = 0.996
	alikeForCircles  = 1 - 1e-9
)

// A surface is the plane along which a body touches another.
type surface struct {
	contact    box2d.B2ContactInterface
	own, other *box2d.B2Fixture
	of         *part
	// normal points at the body, and the other shape reaches as far as level along it.
	normal box2d.B2Vec2
	level  float64
	// gap is negative where the two overlap.
	gap float64
}

// smoothSeams turns off the contacts that would catch a body where two shapes adjoin.
//
// box2d looks at each pair alone, so a box that slides over one tile meets the side of the next. But a shape that
// lies wholly behind a surface that the body is on can push only the way that surface does.
func (p *part) smoothSeams() {
	p.surfaces = p.surfaces[:0]
	for edge := p.body.M_contactList; edge != nil; edge = edge.Next {
		if c := edge.Contact; pushes(c) {
			at, own, other := p.facing(c)
			gap := min(at.Separations[0], at.Separations[c.GetManifold().PointCount-1])
			p.surfaces = append(p.surfaces, surface{c, own, other, partOf(other), at.Normal, extent(other, other.M_body.M_xf, at.Normal), gap})
		}
	}
	// Of two shapes that hide each other, the one that the body is deeper in stays.
	slices.SortStableFunc(p.surfaces, func(a, b surface) int { return cmp.Compare(b.gap, a.gap) })
	for i := range p.surfaces {
		s, alike := &p.surfaces[i], alikeForPolygons
		if s.own.GetType() == box2d.B2Shape_Type.E_circle {
			alike = alikeForCircles
		}
		for j := range p.surfaces {
			on := &p.surfaces[j]
			if on.own == s.own && on.contact.IsEnabled() && box2d.B2Vec2Dot(s.normal, on.normal) < alike && on.hides(s.other, s.other.M_body.M_xf) {
				s.contact.SetEnabled(false)
				for k := range s.contact.GetManifold().Points {
					point := &s.contact.GetManifold().Points[k]
					point.NormalImpulse, point.TangentImpulse = 0, 0
				}
				break
			}
		}
	}
}

// hides reports whether a fixture lies wholly behind the surface.
func (s *surface) hides(f *box2d.B2Fixture, xf box2d.B2Transform) bool {
	return extent(f, xf, s.normal) <= s.level+flush
}

// extent is how far a fixture reaches along a direction.
func extent(f *box2d.B2Fixture, xf box2d.B2Transform, along box2d.B2Vec2) float64 {
	origin := box2d.B2Vec2Dot(xf.P, along)
	polygon, ok := f.M_shape.(*box2d.B2PolygonShape)
	if !ok {
		return origin + f.M_shape.GetRadius()
	}
	local, most := box2d.B2RotVec2MulT(xf.Q, along), math.Inf(-1)
	for _, corner := range polygon.M_vertices[:polygon.M_count] {
		most = max(most, box2d.B2Vec2Dot(corner, local))
	}
	return origin + most
}
