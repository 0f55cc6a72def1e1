package nav

import (
	"math/bits"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/tiles"
	"github.com/tickhall/tickhall/sim/collide"
)

// A class is the bodies that have the same ways open to them.
type class struct {
	radius fixed.Num
	mask   collide.Layers
}

// A lattice is the places where a body of one class can stand, and the moves between them.
//
// Each cell is cut into split by split squares, and the body takes up a block of whole squares. A node is
// the middle of such a block: so a body two cells wide walks along the line between two rows.
type lattice struct {
	class
	// cells is the grid's layout or, in a world without one, a layout that takes in the walls.
	cells                entity.GridLayout
	split, width, height int32
	block                entity.Cell
	// A node's number is y<<shift | x.
	shift uint
	// costs and offsets are by direction. The longer side of a square costs sideCost.
	costs, offsets [8]int32

	// moves has a bit for each direction that is open from a node. It is worked out a page at a time, when a
	// search first comes there, and built has a bit for each page that has been.
	moves []uint8
	free  []bool
	built []uint64
}

const (
	// 99/70 is the square root of 2, to four places.
	sideCost  = 70
	pageShift = 4
	pageSide  = 1 << pageShift
	// Squares are made smaller than cells for the sake of static walls, as long as there are no more than this.
	fineNodes = 1 << 18
)

// The opposite of direction d is d^1. The first four run along the axes.
var directions = [8]entity.Cell{{X: 1}, {X: -1}, {Y: 1}, {Y: -1}, {X: 1, Y: 1}, {X: -1, Y: -1}, {X: -1, Y: 1}, {X: 1, Y: -1}}

// touch is how deep package collide lets shapes be in each other.
var touch = fixed.Ratio(1, 1<<16)

func (f *Finder) newLattice(c class) *lattice {
	l := &lattice{class: c, split: 1}
	if f.world.Cells == nil {
		l.cells = around(f.bounds, c.radius)
	} else {
		l.cells = f.cells.GridLayout
		for f.walled && l.split < 4 && c.radius.DivInt(2).Less(l.spacing()) && l.cells.Width*l.cells.Height*(l.split+1)*(l.split+1) <= fineNodes {
			l.split++
		}
	}
	l.width, l.height = l.cells.Width*l.split, l.cells.Height*l.split
	size := l.cells.CellSize
	squares := func(cell fixed.Num, most int32) int32 {
		return int32(min(max(c.radius.MulInt(2).Sub(touch).MulInt(int64(l.split)).Div(cell).Ceil(), 1), int64(most)+1))
	}
	l.block = entity.Cell{X: squares(size.X, l.width), Y: squares(size.Y, l.height)}
	l.shift = uint(bits.Len32(uint32(l.width - 1)))

	cost := func(length fixed.Num) int32 {
		return int32(max(length.Div(fixed.Max(size.X, size.Y)).MulInt(sideCost).Round(), 2))
	}
	x, y := cost(size.X), cost(size.Y)
	// However long and thin the cells, a slanting move costs more than either side and less than both.
	slant := min(max(cost(size.Len()), sideCost+1), x+y-1)
	l.costs = [8]int32{x, x, y, y, slant, slant, slant, slant}
	for d, way := range directions {
		l.offsets[d] = way.Y<<l.shift + way.X
	}
	l.moves, l.free = make([]uint8, l.height<<l.shift), make([]bool, l.height<<l.shift)
	l.built = make([]uint64, l.pages()/64+1)
	f.work += len(l.moves) / 8
	return l
}

// around lays out squares of half a radius, or as many as are allowed, with room to walk round the walls.
func around(walls collide.Rect, radius fixed.Num) entity.GridLayout {
	const side, margin = 512, 4
	area := walls.Grow(radius.MulInt(2))
	size := area.Max.Sub(area.Min)
	step := fixed.Max(fixed.Max(radius.DivInt(2), touch), fixed.Max(size.X, size.Y).DivInt(side-2*margin-1))
	return entity.GridLayout{
		Width: int32(size.X.Div(step).Ceil()) + 2*margin, Height: int32(size.Y.Div(step).Ceil()) + 2*margin,
		Origin: area.Grow(step.MulInt(margin)).Min, CellSize: fixed.Vec{X: step, Y: step},
	}
}

// spacing is the longer side of a square.
func (l *lattice) spacing() fixed.Num {
	return fixed.Max(l.cells.CellSize.X, l.cells.CellSize.Y).DivInt(int64(l.split))
}

func (l *lattice) node(c entity.Cell) int32 { return c.Y<<l.shift | c.X }

// place masks the shift, which spares the search's inner loop a check.
func (l *lattice) place(node int32) entity.Cell {
	return entity.Cell{X: node & (1<<(l.shift&31) - 1), Y: node >> (l.shift & 31)}
}

func (l *lattice) has(c entity.Cell) bool {
	return c.X >= 0 && c.Y >= 0 && c.X < l.width && c.Y < l.height
}

func (l *lattice) pos(c entity.Cell) fixed.Vec {
	along := func(size fixed.Num, n, block int32) fixed.Num {
		return size.MulInt(int64(2*n + block%2)).DivInt(int64(2 * l.split))
	}
	return l.cells.Origin.Add(fixed.Vec{X: along(l.cells.CellSize.X, c.X, l.block.X), Y: along(l.cells.CellSize.Y, c.Y, l.block.Y)})
}

// square returns the square that holds pos, which may be outside the lattice.
func (l *lattice) square(pos fixed.Vec) entity.Cell {
	fine := entity.GridLayout{CellSize: l.cells.CellSize}
	return fine.CellAt(pos.Sub(l.cells.Origin).Scale(fixed.Int(l.split)))
}

func (l *lattice) pageColumns() int32 { return (l.width + pageSide - 1) >> pageShift }

func (l *lattice) pages() int32 { return l.pageColumns() * ((l.height + pageSide - 1) >> pageShift) }

func (l *lattice) pageOf(c entity.Cell) int32 { return c.Y>>pageShift*l.pageColumns() + c.X>>pageShift }

func (l *lattice) isBuilt(page int32) bool { return l.built[page/64]>>(page%64)&1 != 0 }

// nodesOf returns the nodes of a page.
func (l *lattice) nodesOf(page int32) tiles.Area {
	first := entity.Cell{X: page % l.pageColumns() << pageShift, Y: page / l.pageColumns() << pageShift}
	return tiles.Area{Min: first, Max: entity.Cell{X: min(first.X+pageSide, l.width) - 1, Y: min(first.Y+pageSide, l.height) - 1}}
}

// forget drops the pages whose moves depend on a cell.
func (l *lattice) forget(c entity.Cell) {
	span := func(n, block, size int32) (first, last int32) {
		return max(n*l.split-block/2-1, 0) >> pageShift, min((n+1)*l.split+block/2, size-1) >> pageShift
	}
	left, right := span(c.X, l.block.X, l.width)
	top, bottom := span(c.Y, l.block.Y, l.height)
	for row := top; row <= bottom; row++ {
		for column := left; column <= right; column++ {
			page := row*l.pageColumns() + column
			if !l.isBuilt(page) {
				continue
			}
			l.built[page/64] &^= 1 << (page % 64)
			a := l.nodesOf(page)
			for y := a.Min.Y; y <= a.Max.Y; y++ {
				clear(l.moves[y<<l.shift:][a.Min.X : a.Max.X+1])
			}
		}
	}
}
