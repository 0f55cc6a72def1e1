package tiles

import (
	"errors"
	"math"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
)

// A Writer codes cells as the "Grid" section of docs/protocol.md specifies.
type Writer struct {
	b     []byte
	n     int
	width int32
	// next is the index of the cell after the last that was put, and repeats counts the cells up to
	// there that have the tile last and are not yet in b.
	next, repeats int32
	last          entity.Tile
}

// Begin starts a list of changes. With anew, the reader first gets a grid of this layout, all 0.
func (w *Writer) Begin(l entity.GridLayout, anew bool) {
	*w = Writer{b: w.b[:0], width: l.Width}
	if anew {
		w.b, w.n = pack.AppendArray(w.b, 6), 1
		for _, v := range [...]int64{int64(l.Width), int64(l.Height), l.Origin.X.Raw(), l.Origin.Y.Raw(), l.CellSize.X.Raw(), l.CellSize.Y.Raw()} {
			w.b = pack.AppendInt(w.b, v)
		}
	}
}

func (w *Writer) code(v int32) { w.b, w.n = pack.AppendInt(w.b, int64(v)), w.n+1 }

func (w *Writer) flush() {
	if w.repeats > 0 {
		w.code(1 - 2*w.repeats)
		w.repeats = 0
	}
}

// Put adds a cell. Cells must come row by row.
func (w *Writer) Put(c entity.Cell, t entity.Tile) {
	i := c.Y*w.width + c.X
	if i > w.next {
		w.flush()
		w.code(-2 * (i - w.next))
	}
	if t == w.last {
		w.repeats++
	} else {
		w.flush()
		w.code(int32(t))
	}
	w.next, w.last = i+1, t
}

// PutDiff adds the cells in which to differs from from.
func (w *Writer) PutDiff(from, to *Map) {
	from.Diff(to, Everywhere, func(c entity.Cell, _, now entity.Tile) { w.Put(c, now) })
}

// PutAll starts a list that holds the whole map.
func (w *Writer) PutAll(m *Map) {
	w.Begin(m.GridLayout, true)
	w.PutDiff(New(m.GridLayout), m)
}

// Empty reports whether the list would tell a reader nothing.
func (w *Writer) Empty() bool { return w.n == 0 && w.repeats == 0 }

// Append appends the list as one array.
func (w *Writer) Append(dst []byte) []byte {
	w.flush()
	return append(pack.AppendArray(dst, w.n), w.b...)
}

// Read applies a list to g, and is safe on hostile bytes. A list that starts anew gives g new tiles.
func Read(r *pack.Reader, g *entity.Grid) {
	n := r.Array()
	if n > 0 && r.Peek() == pack.Array {
		if n--; r.Array() != 6 {
			r.Fail(errors.New("a grid's layout is not 6 numbers"))
		}
		vec := func() fixed.Vec { return fixed.Vec{X: fixed.FromRaw(r.Int()), Y: fixed.FromRaw(r.Int())} }
		count := func() int32 { return int32(r.IntIn(1, entity.MaxCells)) }
		l := entity.GridLayout{Width: count(), Height: count(), Origin: vec(), CellSize: vec()}
		if err := l.Check(); err != nil {
			r.Fail(err)
		}
		if r.Err() != nil {
			return
		}
		*g = entity.Grid{GridLayout: l, Tiles: make([]entity.Tile, l.Width*l.Height)}
	}
	rest, last := g.Tiles, entity.Tile(0)
	for ; n > 0; n-- {
		code, cells := r.IntIn(-2*entity.MaxCells, math.MaxUint16), int64(1)
		if code >= 0 {
			last = entity.Tile(code)
		} else {
			cells = (1 - code) / 2
		}
		if cells > int64(len(rest)) {
			r.Fail(errors.New("a list of cells runs past the end of the grid"))
		}
		if r.Err() != nil {
			return
		}
		if skip := code < 0 && code%2 == 0; !skip {
			for i := range cells {
				rest[i] = last
			}
		}
		rest = rest[cells:]
	}
}

// Decode reads what a Writer's PutAll wrote.
func Decode(b []byte) (g entity.Grid, err error) {
	r := pack.NewReader(b)
	Read(&r, &g)
	if err = r.End(); err == nil && g.Tiles == nil {
		err = errors.New("the grid has no layout")
	}
	return g, err
}

// From returns a map of g, which must have a tile for each cell or none at all.
func From(g entity.Grid) *Map {
	m := New(g.GridLayout)
	for i, t := range g.Tiles {
		if t != 0 {
			m.Set(entity.Cell{X: int32(i) % g.Width, Y: int32(i) / g.Width}, t)
		}
	}
	return m
}
