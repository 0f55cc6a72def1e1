package tiled

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
)

// Tiles is the cells of a tile layer.
type Tiles struct {
	// X and Y are the first column and row, which are 0 unless the map is infinite.
	X, Y          int
	Width, Height int
	// Origin is the top left corner of that first cell. The offsets of the layer and its groups are included.
	Origin fixed.Vec

	m     *Map
	layer *Layer
}

// Tile is what one cell holds.
type Tile struct {
	X, Y int       // its column and row, as Tiled shows them
	Pos  fixed.Vec // the centre of its cell
	// GID numbers the tile among all of the map's, without its flips. It is 0 in an empty cell.
	GID uint32
	// Tileset and ID are its tileset's name and its number there.
	Tileset    string
	ID         uint32
	Class      string
	Properties Properties
	// The diagonal flip, which swaps X and Y, comes before the others.
	FlipX, FlipY, FlipDiagonal bool
}

// Is reports whether the tile has a class or property, written as for [Solid.Where].
func (t Tile) Is(where string) bool {
	return t.GID != 0 && newFilter(where).judge(false, t.Class, t.Properties)
}

// Tiles returns the cells of the tile layer with the given name or path. It needs the tilesets of its tiles.
func (m *Map) Tiles(layer string) (*Tiles, error) { return m.tiles(layer, true) }

func (m *Map) tiles(layer string, needTilesets bool) (*Tiles, error) {
	found, err := m.find(layer)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(l *Layer) bool { return l.Kind == ObjectLayer })
	if len(found) != 1 {
		var paths []string
		for _, l := range m.AllLayers {
			if l.Kind == TileLayer {
				paths = append(paths, l.Path())
			}
		}
		return nil, fmt.Errorf("%q names %d tile layers, and must name one: the map's are %q", layer, len(found), paths)
	}
	l := found[0]
	if l.unread != nil {
		return nil, l.unread
	}
	t := &Tiles{m: m, layer: l}
	if n := len(l.strips); n > 0 {
		t.X, t.Y = int(l.strips[0].x), int(l.strips[0].y)
		end := t.X
		for _, s := range l.strips {
			t.X, end = min(t.X, int(s.x)), max(end, s.end())
		}
		t.Width, t.Height = end-t.X, int(l.strips[n-1].y)+1-t.Y
	}
	t.Origin = m.space.scaled(m.corner(l, t.X, t.Y))
	if l.Err != nil && needTilesets {
		for cell := range t.All() {
			if tile, _ := m.tilesets.tile(cell.GID); tile.set.err != nil {
				return nil, l.cellError(cell.X, cell.Y, tile.set.err)
			}
		}
	}
	return t, nil
}

// corner returns the top left corner of a cell, in pixels.
func (m *Map) corner(l *Layer, x, y int) fixed.Vec {
	return l.offset.Add(times(fixed.V(x, y), m.space.cell()))
}

// At returns what the cell in a column and row holds. Cells outside the layer are empty.
func (t *Tiles) At(x, y int) Tile {
	strips := t.layer.strips
	i, found := slices.BinarySearchFunc(strips, x, func(s strip, x int) int {
		nearest := min(max(x, int(s.x)), s.end()-1)
		return cmp.Or(cmp.Compare(int(s.y), y), cmp.Compare(nearest, x))
	})
	if !found {
		return t.tile(x, y, 0)
	}
	return t.tile(x, y, strips[i].gids[x-int(strips[i].x)])
}

// All yields the cells that hold a tile, row by row.
func (t *Tiles) All() iter.Seq[Tile] {
	return func(yield func(Tile) bool) {
		for _, s := range t.layer.strips {
			for i, gid := range s.gids {
				if gid != 0 && !yield(t.tile(int(s.x)+i, int(s.y), gid)) {
					return
				}
			}
		}
	}
}

func (t *Tiles) tile(x, y int, gid uint32) Tile {
	s := t.m.space
	cell := Tile{
		X: x, Y: y, Pos: s.scaled(t.m.corner(t.layer, x, y).Add(half(s.cell()))), GID: gid &^ flips,
		FlipX: gid&flipX != 0, FlipY: gid&flipY != 0, FlipDiagonal: gid&flipDiagonal != 0,
	}
	if gid != 0 {
		tile, id := t.m.tilesets.tile(gid)
		cell.Tileset, cell.ID, cell.Class, cell.Properties = tile.set.Name, id, tile.class, tile.properties
	}
	return cell
}

// Grid returns a tile layer as the first state of a grid that changes. Empty
// cells are 0, and kind gives the value of each other. A nil kind gives the tile's GID.
// The grid's cell (0, 0) is the layer's first column and row; see [Tiles].
func (m *Map) Grid(layer string, kind func(Tile) entity.Tile) (entity.Grid, error) {
	t, err := m.tiles(layer, kind != nil)
	if err != nil {
		return entity.Grid{}, err
	}
	g := entity.Grid{GridLayout: entity.GridLayout{Width: int32(t.Width), Height: int32(t.Height), Origin: t.Origin, CellSize: m.TileSize}}
	if err := g.Check(); err != nil {
		return entity.Grid{}, t.layer.error(err)
	}
	g.Tiles = make([]entity.Tile, t.Width*t.Height)
	for tile := range t.All() {
		value := entity.Tile(tile.GID)
		if kind != nil {
			value = kind(tile)
		} else if uint32(value) != tile.GID {
			return entity.Grid{}, t.layer.cellError(tile.X, tile.Y, fmt.Errorf("the GID %d is too large for a grid: pass a function that numbers the kinds of tile", tile.GID))
		}
		g.Tiles[(tile.Y-t.Y)*t.Width+tile.X-t.X] = value
	}
	return g, nil
}
