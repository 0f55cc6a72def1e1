package nav

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tickhall/tickhall/entity"
)

// A search is A* from a goal outwards, aimed at whoever first asked for that goal. Every node that it has
// settled has its shortest way to the goal, so it can stop at any time and go on later, and it serves
// everyone with the same goal: it only goes on until their node is settled too.
//
// All of it follows from the lattice, the goal, the aim and the number of steps taken.
type search struct {
	lattice   *lattice
	goal, aim int32
	steps     int

	// marks has, by node, 0 or the cost from the goal plus 1, the settled bit and the direction to the goal.
	marks []uint32
	open  queue
}

const (
	settledBit = 8
	costShift  = 4
)

func (s *search) begin(l *lattice, goal, aim int32) {
	from, to := l.place(goal), l.place(aim)
	*s = search{
		lattice: l, goal: goal, aim: aim, marks: append(s.marks[:0], make([]uint32, len(l.moves))...),
		open: queue{entries: append(s.open.entries[:0], entry{}), at: uint8(1 + l.estimate(from.X-to.X, from.Y-to.Y))},
	}
	s.marks[goal] = 1 << costShift
	s.open.push(goal, math.MaxUint8, s.open.at)
}

// estimate is the cost of so many columns and rows with nothing in the way.
func (l *lattice) estimate(dx, dy int32) int32 {
	dx, dy = max(dx, -dx), max(dy, -dy)
	slant := min(dx, dy)
	return slant*l.costs[4] + (dx-slant)*l.costs[0] + (dy-slant)*l.costs[2]
}

func (s *search) settled(node int32) bool { return s.marks[node]&settledBit != 0 }

// exhausted reports that every node with a way to the goal is settled.
func (s *search) exhausted() bool { return s.open.size == 0 }

func (s *search) cost(node int32) int64 { return int64(s.marks[node]>>costShift) - 1 }

// toward returns the next node on the way from a settled node to the goal.
func (s *search) toward(node int32) int32 { return node + s.lattice.offsets[s.marks[node]&7] }

// onward says which moves are worth trying from a node, by the direction to the node before it and the
// moves that are open from that one. The others lead where a way that is no longer leads too.
type onward [8][256]uint8

var (
	// Among cells alone, one of any equal ways is enough: that which slants first, as in jump point search.
	amongCells = tabulate(func(came, way entity.Cell, open func(entity.Cell) bool) bool {
		if came.X != 0 && came.Y != 0 {
			return (way.X == 0 || way.X == came.X) && (way.Y == 0 || way.Y == came.Y)
		}
		ahead, aside := came.X*way.X+came.Y*way.Y, entity.Cell{X: way.X * came.Y * came.Y, Y: way.Y * came.X * came.X}
		return way == came || ahead >= 0 && !open(entity.Cell{X: came.X + aside.X, Y: came.Y + aside.Y})
	})
	// A static wall can cut any single move, so only what the node before could reach itself is left out.
	amongWalls = tabulate(func(came, way entity.Cell, open func(entity.Cell) bool) bool {
		both := entity.Cell{X: came.X + way.X, Y: came.Y + way.Y}
		return both != entity.Cell{} && !open(both)
	})
)

func tabulate(worthTrying func(came, way entity.Cell, open func(entity.Cell) bool) bool) *onward {
	var table onward
	for back := range table {
		for moves := range table[back] {
			open := func(way entity.Cell) bool {
				d := slices.Index(directions[:], way)
				return d >= 0 && moves>>d&1 != 0
			}
			for d, way := range directions {
				if worthTrying(directions[back^1], way, open) {
					table[back][moves] |= 1 << d
				}
			}
		}
	}
	return &table
}

// run goes on until the node until is settled, the search is exhausted, the tick's work has reached workLimit
// or the search has taken stepLimit steps. A step settles an open node, or drops one that is settled already.
func (f *Finder) run(s *search, until int32, workLimit, stepLimit int) {
	l, marks, open, table := s.lattice, s.marks, &s.open, amongCells
	if f.walled {
		table = amongWalls
	}
	if until >= 0 && s.settled(until) {
		return
	}
	aim, allMoves, work, steps := l.place(s.aim), l.moves, f.work, s.steps
	for done := false; !done && open.size > 0 && work < workLimit && steps < stepLimit; steps++ {
		node, worthTrying := open.pop()
		mark := marks[node]
		if work += stepWork; mark&settledBit != 0 {
			continue
		}
		marks[node], done = mark|settledBit, node == until
		at := l.place(node)
		if allMoves[node] == 0 {
			f.work = work
			f.need(l, at)
			work = f.work
		}
		moves := allMoves[node]
		for left := moves & worthTrying; left != 0; left &= left - 1 {
			d := bits.TrailingZeros8(left) & 7
			next, cost := node+l.offsets[d], mark>>costShift+uint32(l.costs[d])
			// An unmarked node's cost wraps round to the highest there is.
			if work += moveWork; marks[next]>>costShift-1 < cost {
				continue
			}
			marks[next] = cost<<costShift | uint32(d^1)
			open.push(next, table[d^1][moves], uint8(cost)+uint8(l.estimate(at.X+directions[d].X-aim.X, at.Y+directions[d].Y-aim.Y)))
		}
	}
	f.work, s.steps = work, steps
}
