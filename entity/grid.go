package entity

import (
	"fmt"
	"iter"

	"github.com/tickhall/tickhall/entity/fixed"
)

// Tile is what a cell of a grid holds. The game gives the numbers their meaning.
type Tile uint16

// Cell is a place in a grid: its column and row, from 0.
type Cell struct {
	X int32 `sync:"x"`
	Y int32 `sync:"y"`
}

// MaxCells is the most cells in a grid, such as 1,024 by 1,024.
const MaxCells = 1 << 20

// GridLayout says where a grid's cells lie in the world.
type GridLayout struct {
	// Width and Height count cells.
	Width, Height int32
	// Origin is the corner of cell (0, 0) with the least x and y.
	Origin   fixed.Vec
	CellSize fixed.Vec
}

// Check reports a layout that no grid may have.
func (l GridLayout) Check() error {
	const reach = 100_000_000
	fits := func(origin, size fixed.Num, cells int32) bool {
		return origin.Abs().Less(fixed.Int(reach)) && origin.Add(size.MulInt(int64(cells))).Less(fixed.Int(reach))
	}
	switch {
	case l.Width < 1 || l.Height < 1 || int64(l.Width)*int64(l.Height) > MaxCells:
		return fmt.Errorf("a grid has from 1 to %d cells, and this one is %d by %d", MaxCells, l.Width, l.Height)
	case fixed.Min(l.CellSize.X, l.CellSize.Y).Less(fixed.Ratio(1, 256)):
		return fmt.Errorf("a grid's CellSize is at least 1/256 each way, and this one's is %v", l.CellSize)
	case !fits(l.Origin.X, l.CellSize.X, l.Width) || !fits(l.Origin.Y, l.CellSize.Y, l.Height):
		return fmt.Errorf("the grid reaches %d units or more from (0, 0): use smaller units", reach)
	}
	return nil
}

// Contains reports whether the grid has this cell.
func (l GridLayout) Contains(c Cell) bool {
	return c.X >= 0 && c.Y >= 0 && c.X < l.Width && c.Y < l.Height
}

// CellAt returns the cell that holds pos, which may be outside the grid. A point on the line between
// two cells is in the one with the higher number.
func (l GridLayout) CellAt(pos fixed.Vec) Cell {
	from := pos.Sub(l.Origin)
	return Cell{cellsIn(from.X, l.CellSize.X), cellsIn(from.Y, l.CellSize.Y)}
}

func cellsIn(length, size fixed.Num) int32 {
	n := length.Raw() / max(size.Raw(), 1)
	if n*size.Raw() > length.Raw() {
		n--
	}
	return int32(min(max(n, -1<<30), 1<<30))
}

// Center returns the middle of a cell.
func (l GridLayout) Center(c Cell) fixed.Vec {
	middle := func(size fixed.Num, n int32) fixed.Num { return size.MulInt(int64(n)).Add(size.DivInt(2)) }
	return l.Origin.Add(fixed.Vec{X: middle(l.CellSize.X, c.X), Y: middle(l.CellSize.Y, c.Y)})
}

// Cells yields, row by row, the grid's cells that hold a point of the rectangle from lo to hi.
func (l GridLayout) Cells(lo, hi fixed.Vec) iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		first, last := l.CellAt(lo), l.CellAt(hi)
		for y := max(first.Y, 0); y <= min(last.Y, l.Height-1); y++ {
			for x := max(first.X, 0); x <= min(last.X, l.Width-1); x++ {
				if !yield(Cell{x, y}) {
					return
				}
			}
		}
	}
}

// Grid is a tile grid as plain data: what a room starts from, or what a client believes.
type Grid struct {
	GridLayout
	// Tiles holds Width × Height tiles, row by row. Nil stands for all 0.
	Tiles []Tile
}

// At returns a cell's tile, or 0 outside the grid.
func (g Grid) At(c Cell) Tile {
	if g.Tiles == nil || !g.Contains(c) {
		return 0
	}
	return g.Tiles[c.Y*g.Width+c.X]
}

// GridOf returns the room's grid as a client last saw each cell, and reports whether there is one.
// The tiles are the view's own: do not change them, and do not keep them past the next patch.
func GridOf(v View) (Grid, bool) {
	if holder, ok := v.(interface{ Grid() *Grid }); ok {
		if g := holder.Grid(); g != nil {
			return *g, true
		}
	}
	return Grid{}, false
}
