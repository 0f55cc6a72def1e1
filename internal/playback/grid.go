package playback

import (
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/tiles"
)

// A Grid is a state's tile grid.
type Grid struct {
	Origin   [2]fixed.Num    `json:"origin"`
	CellSize [2]fixed.Num    `json:"cell_size"`
	Rows     [][]entity.Tile `json:"rows"`
}

func decodeGrid(b []byte) (*Grid, error) {
	if b == nil {
		return nil, nil
	}
	g, err := tiles.Decode(b)
	if err != nil {
		return nil, fmt.Errorf("keyframe: the grid: %w", err)
	}
	return &Grid{
		Origin: [2]fixed.Num{g.Origin.X, g.Origin.Y}, CellSize: [2]fixed.Num{g.CellSize.X, g.CellSize.Y},
		Rows: slices.Collect(slices.Chunk(g.Tiles, int(g.Width))),
	}, nil
}

func (g *Grid) layout() string {
	if g == nil {
		return "none"
	}
	// A dump that was edited may have rows of several lengths.
	widths := make([]int, len(g.Rows))
	for y, row := range g.Rows {
		widths[y] = len(row)
	}
	return fmt.Sprintf("%d rows of %v cells of %v from %v", len(g.Rows), slices.Compact(widths), g.CellSize, g.Origin)
}

// diffGrids notes each cell that differs or, if the cells cannot be paired, the layouts.
func diffGrids(a, b *Grid, note func(field string, x, y any)) {
	if a == nil || a.layout() != b.layout() {
		note("grid", a.layout(), b.layout())
		return
	}
	for y, row := range a.Rows {
		for x, tile := range row[:min(len(row), len(b.Rows[y]))] {
			if other := b.Rows[y][x]; tile != other {
				note(fmt.Sprintf("cell (%d, %d)", x, y), tile, other)
			}
		}
	}
}
