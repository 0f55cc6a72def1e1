package nav

import (
	"cmp"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
)

type neighbour struct {
	node     int32
	distance fixed.Num
}

// attach returns the nearest node that the body can go straight to from pos. Where the body does not fit
// at pos, as when a smaller one hugs a wall there, a node with a line of sight will do.
func (f *Finder) attach(l *lattice, pos fixed.Vec) (node int32, fits, ok bool) {
	const tries, furthest = 12, 16
	if l.block.X > l.width || l.block.Y > l.height {
		return 0, false, false
	}
	middle := l.square(pos)
	middle = entity.Cell{X: min(max(middle.X, 0), l.width-1), Y: min(max(middle.Y, 0), l.height-1)}
	// This reaches a node from the very corner of a room.
	reach := entity.Cell{X: min(l.block.X/2+1, furthest), Y: min(l.block.Y/2+1, furthest)}
	f.near = f.near[:0]
	for y := max(middle.Y-reach.Y, 0); y <= min(middle.Y+reach.Y, l.height-1); y++ {
		for x := max(middle.X-reach.X, 0); x <= min(middle.X+reach.X, l.width-1); x++ {
			c := entity.Cell{X: x, Y: y}
			if f.need(l, c); l.free[l.node(c)] {
				f.near = append(f.near, neighbour{l.node(c), l.pos(c).Dist(pos)})
			}
			f.work += nearWork
		}
	}
	slices.SortFunc(f.near, func(a, b neighbour) int { return cmp.Or(a.distance.Cmp(b.distance), cmp.Compare(a.node, b.node)) })
	body := l.class
	if fits = f.clear(pos, pos, body); !fits {
		body.radius = fixed.Num{}
	}
	for _, n := range f.near[:min(len(f.near), tries)] {
		if f.clear(pos, l.pos(l.place(n.node)), body) {
			return n.node, fits, true
		}
	}
	return 0, false, false
}

// longestLeg is how many nodes one straight leg may stand for, which bounds the work for a point.
const longestLeg = 128

// smooth turns the way from a settled node into few straight legs. It ends at q.To if the body fits there.
func (f *Finder) smooth(s *search, start int32, q *Query, fits bool) Answer {
	l := s.lattice
	goal := l.pos(l.place(s.goal))
	a := Answer{Done: true, Found: true, Length: q.From.Dist(l.pos(l.place(start))).Add(l.spacing().MulInt(s.cost(start)).DivInt(sideCost))}
	if fits {
		a.Length = a.Length.Add(goal.Dist(q.To))
	}

	// The way is traced only as far as it is looked at. point reports false past its end.
	f.nodes = append(f.nodes[:0], start)
	point := func(i int) (fixed.Vec, bool) {
		for last := f.nodes[len(f.nodes)-1]; len(f.nodes) <= i && last != s.goal; f.work++ {
			last = s.toward(last)
			f.nodes = append(f.nodes, last)
		}
		if i < len(f.nodes) {
			return l.pos(l.place(f.nodes[i])), true
		}
		return q.To, i == len(f.nodes) && fits && q.To != goal
	}
	from := q.From
	inReach := func(i int) bool {
		to, ok := point(i)
		return ok && f.clear(from, to, l.class)
	}

	f.points = f.points[:0]
	for i := 0; ; i++ {
		if _, more := point(i); !more || len(f.points) == q.MaxPoints {
			a.Points, a.Partial = f.points, more
			return a
		}
		// Point i is in reach. Look further by doubling, and then home in on the last that is.
		stride := 1
		for ; stride < longestLeg && inReach(i+stride); stride *= 2 {
			i += stride
		}
		for stride /= 2; stride > 0; stride /= 2 {
			if inReach(i + stride) {
				i += stride
			}
		}
		if to, _ := point(i); to != from {
			from, f.points = to, append(f.points, to)
		}
	}
}
