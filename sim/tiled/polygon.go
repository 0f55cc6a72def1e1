package tiled

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
)

// maxPoints bounds the work of splitting a polygon.
const maxPoints = 1000

// polygonKey tells a polygon by its first point's address, which all copies of a template share.
type polygonKey struct {
	first *fixed.Vec
	unit  int64
}

// convexParts returns the parts of a polygon of pixels, in units of the given size.
func (p *parser) convexParts(pixels []fixed.Vec, unit int64) ([][]fixed.Vec, error) {
	if len(pixels) == 0 {
		return split(nil)
	}
	key := polygonKey{&pixels[0], unit}
	result, ok := p.convex[key]
	if !ok {
		points := make([]fixed.Vec, len(pixels))
		for i, v := range pixels {
			points[i] = space{unit: unit}.scaled(v)
		}
		result.parts, result.err = split(points)
		p.convex[key] = result
	}
	return result.parts, result.err
}

type splitResult struct {
	parts [][]fixed.Vec
	err   error
}

// split returns parts that are each a valid collider.
func split(points []fixed.Vec) ([][]fixed.Vec, error) {
	if len(points) > maxPoints {
		return nil, fmt.Errorf("a polygon may have %d points, and this has %d: draw it as several", maxPoints, len(points))
	}
	// A double click leaves two points in one place, or all but.
	var ring []fixed.Vec
	same := func(a, b fixed.Vec) bool { return a.Within(b, fixed.Ratio(1, 1<<14)) }
	for _, p := range points {
		if len(ring) == 0 || !same(p, ring[len(ring)-1]) {
			ring = append(ring, p)
		}
	}
	for len(ring) > 1 && same(ring[0], ring[len(ring)-1]) {
		ring = ring[:len(ring)-1]
	}
	parts := [][]fixed.Vec{ring}
	if _, err := collide.Polygon(ring...); err != nil && len(ring) > 3 {
		if touchesItself(ring) {
			return nil, errTangled
		}
		if parts = triangulate(ring); parts == nil {
			return nil, errTangled
		}
		parts = merge(parts)
	}
	for _, part := range parts {
		if _, err := collide.Polygon(part...); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

var errTangled = errors.New("the polygon crosses or touches itself: untangle it, or draw it as several")

// sideOf returns 1 or -1 for the side of the line from a to b that p is on, and 0 if it is on the line.
func sideOf(a, b, p fixed.Vec) int { return b.Sub(a).Cross(p.Sub(a)).Sign() }

func touchesItself(ring []fixed.Vec) bool {
	on := func(a, b, p fixed.Vec) bool { return sideOf(a, b, p) == 0 && a.Sub(p).Dot(b.Sub(p)).Sign() <= 0 }
	n := len(ring)
	for i, a := range ring {
		b := ring[(i+1)%n]
		for k := 2; k < n; k++ {
			c, d := ring[(i+k)%n], ring[(i+k+1)%n]
			if on(a, b, c) || sideOf(a, b, c)*sideOf(a, b, d) < 0 && sideOf(c, d, a)*sideOf(c, d, b) < 0 {
				return true
			}
		}
	}
	return false
}

// triangulate cuts ears off a simple polygon until none is left. It returns nil
// if it finds no ear.
func triangulate(ring []fixed.Vec) (triangles [][]fixed.Vec) {
	ring = slices.Clone(ring)
	corner := func(i int) (a, b, c fixed.Vec) {
		n := len(ring)
		return ring[(i+n-1)%n], ring[i], ring[(i+1)%n]
	}
	// An extreme point is convex, so it shows the winding.
	extreme := slices.MinFunc(ring, func(a, b fixed.Vec) int { return 2*a.Y.Cmp(b.Y) + a.X.Cmp(b.X) })
	if sideOf(corner(slices.Index(ring, extreme))) < 0 {
		slices.Reverse(ring)
	}
	for i, tried := 0, 0; len(ring) > 2; i = (i + 1) % len(ring) {
		a, b, c := corner(i)
		blocks := func(p fixed.Vec) bool {
			return p != a && p != b && p != c && sideOf(a, b, p) >= 0 && sideOf(b, c, p) >= 0 && sideOf(c, a, p) >= 0
		}
		turn := sideOf(a, b, c)
		if turn < 0 || turn > 0 && slices.ContainsFunc(ring, blocks) {
			if tried++; tried > len(ring) {
				return nil
			}
			continue
		}
		if turn > 0 {
			triangles = append(triangles, []fixed.Vec{a, b, c})
		}
		ring, tried = slices.Delete(ring, i, i+1), 0
	}
	return triangles
}

// merge joins parts that share a side wherever the result is still convex.
func merge(parts [][]fixed.Vec) (merged [][]fixed.Vec) {
	for _, part := range parts {
		merged = slices.DeleteFunc(merged, func(other []fixed.Vec) bool {
			both := join(part, other)
			if both != nil {
				part = both
			}
			return both != nil
		})
		merged = append(merged, part)
	}
	return merged
}

// join returns the union of p and q, if they share a side and it is a valid shape.
func join(p, q []fixed.Vec) []fixed.Vec {
	for i := range p {
		j := slices.Index(q, p[i])
		if j < 0 || q[(j+len(q)-1)%len(q)] != p[(i+1)%len(p)] {
			continue
		}
		// Round p from the end of the shared side to its start, then on round q.
		both := slices.Concat(p[i+1:], p[:i], q[j:], q[:j])
		if _, err := collide.Polygon(both...); err == nil {
			return both[:len(both)-1]
		}
	}
	return nil
}
