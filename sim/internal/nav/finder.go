// Package nav finds paths for round bodies among a tile grid's cells and static walls.
//
// It counts its own work, in units that are the same on every machine, and does a bounded amount in a
// tick. What it has worked out so far decides on which tick an answer comes, and so is state: a keyframe
// holds enough to work the same out again.
package nav

import (
	"math"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/tiles"
	"github.com/tickhall/tickhall/sim/collide"
)

// What things count as work, roughly in proportion to the time that they take. They decide the tick of an
// answer, so logs depend on them.
const (
	stepWork   = 2
	moveWork   = 1
	squareWork = 1
	pageWork   = 800
	askWork    = 40
	nearWork   = 10
	lookWork   = 1
	testWork   = 40
)

// kept is how many lattices, and how many searches, a Finder keeps. It drops the one that was used longest ago.
const kept = 8

// MaxRadius is the largest size that package collide is made for.
var MaxRadius = fixed.Int(100_000_000)

// World is what paths go through.
type World struct {
	// Cells is nil without a grid. Changes rises with each change to it, and Layers says what a tile blocks.
	Cells   *tiles.Map
	Changes *uint64
	Layers  func(entity.Tile) collide.Layers

	Walls     []collide.Body
	WallIndex *collide.Grid
	// Sweep reports whether a circle meets a wall or a solid cell on its way, and how many cells it looked
	// at and how many bodies it tested to learn that.
	Sweep func(from, to fixed.Vec, radius fixed.Num, mask collide.Layers) (met bool, looked, tested int)
}

// Query is sim.PathQuery, with its defaults filled in.
type Query struct {
	From, To  fixed.Vec
	Radius    fixed.Num
	Mask      collide.Layers
	MaxPoints int
}

// Answer is sim.Path. If it is not Done, the query must be asked again.
type Answer struct {
	Done, Found, Partial bool
	Points               []fixed.Vec
	Length               fixed.Num
}

// A Finder is one room's path finder.
type Finder struct {
	world World
	// walled is set if there are static walls, which lie within bounds.
	walled bool
	bounds collide.Rect

	// cells is the grid as the lattices have it. It stands still while a search spans ticks, or a grid that
	// changes in every tick would keep that search from ever ending.
	cells   tiles.Map
	changes uint64
	// Both lists have the last used first. spare holds the memory of searches that were dropped.
	lattices        []*lattice
	searches, spare []*search

	budget int
	tick   entity.Tick
	// work is what this tick has done, and spent what those before it did.
	work  int
	spent uint64
	turn  turn

	sums, keys, nodes []int32
	near              []neighbour
	points            []fixed.Vec
}

// A turn is the first query that a tick had no work left for. It goes first in the next tick, so that
// those who ask late in a tick are not starved by those who ask early.
type turn struct {
	// until is the tick that it is good for, or 0.
	until entity.Tick
	class
	from, to fixed.Vec
	// searching is set if its search has begun.
	searching bool
}

// New returns a Finder that does about budget units of work in a tick.
func New(w World, budget int) *Finder {
	f := &Finder{world: w, budget: budget}
	for _, wall := range w.Walls {
		b := wall.Bounds()
		if wall.Sensor {
			continue
		}
		if !f.walled {
			f.walled, f.bounds = true, b
		}
		f.bounds.Min = fixed.Vec{X: fixed.Min(f.bounds.Min.X, b.Min.X), Y: fixed.Min(f.bounds.Min.Y, b.Min.Y)}
		f.bounds.Max = fixed.Vec{X: fixed.Max(f.bounds.Max.X, b.Max.X), Y: fixed.Max(f.bounds.Max.Y, b.Max.Y)}
	}
	if w.Cells != nil {
		f.cells.CopyFrom(w.Cells)
		f.changes = *w.Changes
	}
	return f
}

// Spent is all the work done so far. It stands for the Finder in a hash.
func (f *Finder) Spent() uint64 { return f.spent + uint64(f.work) }

// Find answers a query, if this tick has the work left. The points last until the next call.
func (f *Finder) Find(tick entity.Tick, q Query) Answer {
	if tick != f.tick {
		f.tick, f.spent, f.work = tick, f.Spent(), 0
	}
	c := class{q.Radius, q.Mask}
	waiting := f.turn.until >= tick
	if waiting && (f.turn.until > tick || !f.turn.isFor(c, &q)) {
		return Answer{}
	}
	if f.work >= f.budget {
		f.turn = turn{tick + 1, c, q.From, q.To, false}
		return Answer{}
	}
	if !waiting || !f.turn.searching {
		f.follow()
	}
	a := f.find(c, &q)
	if f.turn = (turn{}); !a.Done {
		f.turn = turn{tick + 1, c, q.From, q.To, true}
	}
	return a
}

// isFor allows for a body that has moved on since it last asked.
func (t *turn) isFor(c class, q *Query) bool {
	return t.class == c && t.to == q.To && t.from.Within(q.From, fixed.Max(c.radius.MulInt(2), q.From.Dist(q.To).DivInt(16)))
}

// follow takes in the grid's changes.
func (f *Finder) follow() {
	w := &f.world
	if w.Cells == nil || *w.Changes == f.changes {
		return
	}
	f.cells.Diff(w.Cells, tiles.Everywhere, func(c entity.Cell, was, now entity.Tile) {
		changed := w.Layers(was) ^ w.Layers(now)
		for _, l := range f.lattices {
			if changed&l.mask != 0 {
				l.forget(c)
				f.dropSearches(l)
			}
		}
	})
	f.cells.CopyFrom(w.Cells)
	f.changes = *w.Changes
}

func (f *Finder) dropSearches(l *lattice) {
	f.searches = slices.DeleteFunc(f.searches, func(s *search) bool {
		if s.lattice == l {
			f.spare = append(f.spare, s)
		}
		return s.lattice == l
	})
}

func (f *Finder) find(c class, q *Query) Answer {
	f.work += askWork
	if f.clear(q.From, q.To, c) {
		f.points = append(f.points[:0], q.To)
		return Answer{Done: true, Found: true, Points: f.points, Length: q.From.Dist(q.To)}
	}
	l := f.latticeFor(c)
	start, _, ok := f.attach(l, q.From)
	if !ok {
		return Answer{Done: true}
	}
	goal, fits, ok := f.attach(l, q.To)
	if !ok {
		return Answer{Done: true}
	}
	s := f.searchFor(l, goal, start)
	// A search gets a share of the tick however much came before it, so that it always ends.
	if f.run(s, start, max(f.budget, f.work+f.budget/16+1), math.MaxInt); !s.settled(start) {
		return Answer{Done: s.exhausted()}
	}
	return f.smooth(s, start, q, fits)
}

func (f *Finder) clear(from, to fixed.Vec, c class) bool {
	met, looked, tested := f.world.Sweep(from, to, c.radius, c.mask)
	f.work += askWork + lookWork*looked + testWork*tested
	return !met
}

func (f *Finder) latticeFor(c class) *lattice {
	i := slices.IndexFunc(f.lattices, func(l *lattice) bool { return l.class == c })
	if i < 0 {
		if len(f.lattices) == kept {
			f.dropSearches(f.lattices[kept-1])
			f.lattices = f.lattices[:kept-1]
		}
		i, f.lattices = len(f.lattices), append(f.lattices, f.newLattice(c))
	}
	return toFront(f.lattices, i)
}

func (f *Finder) searchFor(l *lattice, goal, aim int32) *search {
	i := slices.IndexFunc(f.searches, func(s *search) bool { return s.lattice == l && s.goal == goal })
	if i >= 0 {
		return toFront(f.searches, i)
	}
	if n := len(f.spare); n > 0 {
		f.searches, f.spare = append(f.searches, f.spare[n-1]), f.spare[:n-1]
	} else if len(f.searches) < kept {
		f.searches = append(f.searches, &search{})
	}
	s := toFront(f.searches, len(f.searches)-1)
	s.begin(l, goal, aim)
	f.work += askWork + len(s.marks)/64
	return s
}

func toFront[T any](list []T, i int) T {
	item := list[i]
	copy(list[1:], list[:i])
	list[0] = item
	return item
}
