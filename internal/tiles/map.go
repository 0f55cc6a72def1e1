// Package tiles holds a grid's cells so that copies and comparisons cost little, and codes the way
// from one grid to another for patches and keyframes. It runs no game code and does no I/O.
package tiles

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
)

// A chunk is side by side cells. Maps share a chunk until one of them changes it, so two pointers
// that are equal stand for equal cells.
type chunk [side * side]entity.Tile

const (
	shift = 4
	side  = 1 << shift
)

var blank chunk

// A Map is a grid's cells. The zero Map has none, and serves as the target of CopyFrom.
type Map struct {
	entity.GridLayout
	columns int32
	chunks  []*chunk
	// own marks the chunks that no other map has.
	own []bool
}

// New returns a map whose tiles are all 0. The layout must have passed its Check.
func New(layout entity.GridLayout) *Map {
	m := &Map{GridLayout: layout, columns: (layout.Width + side - 1) >> shift}
	n := int(m.columns * ((layout.Height + side - 1) >> shift))
	m.chunks, m.own = slices.Repeat([]*chunk{&blank}, n), make([]bool, n)
	return m
}

// CopyFrom makes m the same as o, at the cost of a pointer for each chunk.
func (m *Map) CopyFrom(o *Map) {
	clear(o.own)
	m.GridLayout, m.columns = o.GridLayout, o.columns
	m.chunks, m.own = append(m.chunks[:0], o.chunks...), append(m.own[:0], o.own...)
}

func (m *Map) chunkOf(c entity.Cell) int32 { return c.Y>>shift*m.columns + c.X>>shift }

func within(c entity.Cell) int32 { return c.Y&(side-1)<<shift | c.X&(side-1) }

// At returns the tile of a cell, which must be in the map.
func (m *Map) At(c entity.Cell) entity.Tile { return m.chunks[m.chunkOf(c)][within(c)] }

// Set changes a cell, which must be in the map.
func (m *Map) Set(c entity.Cell, t entity.Tile) {
	i := m.chunkOf(c)
	if !m.own[i] {
		if m.chunks[i][within(c)] == t {
			return
		}
		own := *m.chunks[i]
		m.chunks[i], m.own[i] = &own, true
	}
	m.chunks[i][within(c)] = t
}

// An Area is the cells from Min to Max, both included. It may reach past a map's edges.
type Area struct{ Min, Max entity.Cell }

// Everywhere covers any map.
var Everywhere = Area{Max: entity.Cell{X: entity.MaxCells, Y: entity.MaxCells}}

// Clip returns the part of an area that is in the map. If there is none, Max is below Min.
func (m *Map) Clip(a Area) Area {
	return Area{
		entity.Cell{X: max(a.Min.X, 0), Y: max(a.Min.Y, 0)},
		entity.Cell{X: min(a.Max.X, m.Width-1), Y: min(a.Max.Y, m.Height-1)},
	}
}

// Diff calls visit, row by row, for each cell of the area in which o differs from m. The maps must
// have one layout. visit may set that cell of m.
func (m *Map) Diff(o *Map, a Area, visit func(c entity.Cell, was, now entity.Tile)) {
	a = m.Clip(a)
	var room [64]int32
	for row := a.Min.Y >> shift; row <= a.Max.Y>>shift; row++ {
		differing := room[:0]
		for column := a.Min.X >> shift; column <= a.Max.X>>shift; column++ {
			if i := row*m.columns + column; m.chunks[i] != o.chunks[i] {
				differing = append(differing, column)
			}
		}
		for y := max(row<<shift, a.Min.Y); len(differing) > 0 && y <= min(row<<shift+side-1, a.Max.Y); y++ {
			for _, column := range differing {
				was, now := m.chunks[row*m.columns+column], o.chunks[row*m.columns+column]
				for x := max(column<<shift, a.Min.X); x <= min(column<<shift+side-1, a.Max.X); x++ {
					if c := (entity.Cell{X: x, Y: y}); was[within(c)] != now[within(c)] {
						visit(c, was[within(c)], now[within(c)])
					}
				}
			}
		}
	}
}

// Share lets m use the chunks of o in the area that equal its own, so that the next Diff passes them over.
func (m *Map) Share(o *Map, a Area) {
	a = m.Clip(a)
	for row := a.Min.Y >> shift; row <= a.Max.Y>>shift; row++ {
		for column := a.Min.X >> shift; column <= a.Max.X>>shift; column++ {
			if i := row*m.columns + column; m.chunks[i] != o.chunks[i] && *m.chunks[i] == *o.chunks[i] {
				m.chunks[i], m.own[i], o.own[i] = o.chunks[i], false, false
			}
		}
	}
}
