package tiled

import (
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
)

// piece is a convex part of a shape, in a form that can be flipped, stretched and projected by
// moving its points. They are a polygon's corners or a thin wall's two ends. A round piece has its
// centre and the ends of two radii.
type piece struct {
	points []fixed.Vec
	round  bool
}

// ovalCorners is the most that a collider may have.
const ovalCorners = 16

// roundEnough is how much, in pixels, a circle's width and height may differ.
var roundEnough = fixed.Ratio(1, 100)

func boxPiece(lo, hi fixed.Vec) piece {
	if lo.X == hi.X || lo.Y == hi.Y {
		return piece{points: []fixed.Vec{lo, hi}}
	}
	return piece{points: []fixed.Vec{lo, {X: hi.X, Y: lo.Y}, hi, {X: lo.X, Y: hi.Y}}}
}

func roundPiece(centre, radii fixed.Vec) piece {
	return piece{[]fixed.Vec{centre, centre.Add(fixed.Vec{X: radii.X}), centre.Add(fixed.Vec{Y: radii.Y})}, true}
}

// check refuses what no shape can be made of.
func (o *fileObject) check() error {
	if err := checkRange(slices.Concat([]fixed.Vec{o.origin(), o.size()}, o.Polygon, o.Polyline)...); err != nil {
		return err
	}
	if !o.Point && o.Polygon == nil && o.Polyline == nil && (o.Width.Sign() < 0 || o.Height.Sign() < 0) {
		return fmt.Errorf("its size %v is negative", o.size())
	}
	return nil
}

// parts is what each copy of a template's object costs.
func (o *fileObject) parts() int { return len(o.Polygon) + len(o.Polyline) + len(o.Properties) }

// pieces returns an object's shape, from its origin and before it is turned.
func (p *parser) pieces(f *fileObject) (pieces []piece, err error) {
	size := f.size()
	switch err = f.check(); {
	case err != nil, f.Point:
	case f.Polygon != nil:
		var parts [][]fixed.Vec
		parts, err = p.convexParts(f.Polygon, 1)
		for _, part := range parts {
			pieces = append(pieces, piece{points: part})
		}
	case f.Polyline != nil:
		for i := 1; i < len(f.Polyline); i++ {
			if f.Polyline[i-1] != f.Polyline[i] {
				pieces = append(pieces, piece{points: f.Polyline[i-1 : i+1]})
			}
		}
	case size.IsZero() || f.Text != nil:
	case size.X.IsZero() || size.Y.IsZero() || !f.Ellipse && !f.Capsule:
		pieces = []piece{boxPiece(fixed.Vec{}, size)}
	case f.Ellipse || size.X == size.Y:
		pieces = []piece{roundPiece(half(size), half(size))}
	default:
		radius := fixed.Min(size.X, size.Y).DivInt(2)
		radii, inset := fixed.Vec{X: radius, Y: radius}, fixed.Vec{X: radius}
		if size.X.Less(size.Y) {
			inset = fixed.Vec{Y: radius}
		}
		pieces = []piece{roundPiece(radii, radii), boxPiece(inset, size.Sub(inset)), roundPiece(size.Sub(radii), radii)}
	}
	return pieces, err
}

// moved returns a copy of pieces, with each point taken to another.
func moved(pieces []piece, to func(fixed.Vec) fixed.Vec) []piece {
	pieces = slices.Clone(pieces)
	for i := range pieces {
		pieces[i].points = slices.Clone(pieces[i].points)
		for j, v := range pieces[i].points {
			pieces[i].points[j] = to(v)
		}
	}
	return pieces
}

// rect returns the piece as a rectangle, if it is an upright one.
func (p piece) rect() (collide.Rect, bool) {
	if len(p.points) != 4 {
		return collide.Rect{}, false
	}
	a, b := p.points[0], p.points[2]
	c, d := fixed.Vec{X: a.X, Y: b.Y}, fixed.Vec{X: b.X, Y: a.Y}
	r := collide.Rect{
		Min: fixed.Vec{X: fixed.Min(a.X, b.X), Y: fixed.Min(a.Y, b.Y)},
		Max: fixed.Vec{X: fixed.Max(a.X, b.X), Y: fixed.Max(a.Y, b.Y)},
	}
	return r, p.points[1] == c && p.points[3] == d || p.points[1] == d && p.points[3] == c
}

func (s space) box(pixels collide.Rect) collide.Body {
	lo, hi := s.scaled(pixels.Min), s.scaled(pixels.Max)
	return collide.Body{Shape: collide.Box(hi.X.Sub(lo.X), hi.Y.Sub(lo.Y)), Pos: half(lo.Add(hi))}
}

// appendBodies appends the colliders of pieces that are in the map's pixels.
func (s space) appendBodies(bodies []collide.Body, pieces ...piece) ([]collide.Body, error) {
	for _, p := range pieces {
		if err := checkRange(p.points...); err != nil {
			return nil, err
		}
		first := p.points[0]
		switch r, upright := p.rect(); {
		case upright:
			bodies = append(bodies, s.box(r))
		case p.round:
			bodies = s.appendOval(bodies, first, p.points[1].Sub(first), p.points[2].Sub(first))
		case len(p.points) == 2:
			bodies = append(bodies, thinWall(s.scaled(first), s.scaled(p.points[1])))
		default:
			bodies = s.appendPolygon(bodies, first, p.points)
		}
	}
	return bodies, nil
}

func (s space) appendOval(bodies []collide.Body, centre, u, v fixed.Vec) []collide.Body {
	if near := roundEnough.DivInt(2); u.Perp().Within(v, near) || v.Perp().Within(u, near) {
		return append(bodies, collide.Body{Shape: collide.Circle(u.Len().DivInt(s.unit)), Pos: s.scaled(centre)})
	}
	corners := make([]fixed.Vec, ovalCorners)
	for i := range corners {
		dir := fixed.Turns(fixed.Ratio(int64(i), ovalCorners)).Dir()
		corners[i] = centre.Add(u.Scale(dir.X)).Add(v.Scale(dir.Y))
	}
	return s.appendPolygon(bodies, centre, corners)
}

func (s space) appendPolygon(bodies []collide.Body, origin fixed.Vec, corners []fixed.Vec) []collide.Body {
	pos, local := s.scaled(origin), make([]fixed.Vec, len(corners))
	for i, v := range corners {
		local[i] = s.scaled(v).Sub(pos)
	}
	if shape, err := collide.Polygon(local...); err == nil {
		return append(bodies, collide.Body{Shape: shape, Pos: pos})
	}
	// Rounding has dented a flat corner or flattened the whole. A triangle can only be flat.
	for i := 2; i < len(local); i++ {
		if shape, err := collide.Polygon(local[0], local[i-1], local[i]); err == nil {
			bodies = append(bodies, collide.Body{Shape: shape, Pos: pos})
		} else {
			bodies = append(bodies, thinWall(pos.Add(local[i-1]), pos.Add(local[i])))
		}
	}
	return bodies
}

func thinWall(from, to fixed.Vec) collide.Body {
	return collide.Body{Shape: collide.Box(from.Dist(to), fixed.Num{}), Pos: from.Lerp(to, fixed.Ratio(1, 2)), Angle: to.Sub(from).Angle()}
}
