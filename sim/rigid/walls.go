package rigid

import (
	"slices"

	"github.com/ByteArena/box2d"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Walls enter the box2d world as dynamic bodies come near, so that a rebuild's time does not grow with the level.
// A body has every wall within nearWalls metres, and gets those within farWalls when it lacks one.
const nearWalls, farWalls = 0.4, 1.0

// A level holds a game's walls and its grid, and knows which of them are in the box2d world.
type level struct {
	walls []collide.Body
	index *collide.Grid
	built map[int32]bool
	keys  []int32

	// grid is nil if the game has none. Each of its cells is a body of its own, so that a change disturbs no other.
	grid *sim.Grid
	// solid is the grid's SolidHash when the cells were built.
	solid uint64
	// cells is in the order of building, and placed says which those are.
	cells  []*part
	placed map[entity.Cell]bool
}

func newLevel(walls []collide.Body, cell fixed.Num) *level {
	l := &level{walls: walls, index: collide.NewGrid(cell), built: map[int32]bool{}, placed: map[entity.Cell]bool{}}
	for i, wall := range walls {
		l.index.Set(int32(i), wall.Bounds())
	}
	return l
}

// forget readies the level for a new box2d world.
func (l *level) forget() {
	clear(l.built)
	clear(l.placed)
	l.cells = nil
}

// exposed gives the layers on which a cell is solid, or none if it is open or nothing can reach it.
func (l *level) exposed(c entity.Cell) collide.Layers {
	layers := l.grid.Solid(c)
	for _, next := range [...]entity.Cell{{X: c.X - 1, Y: c.Y}, {X: c.X + 1, Y: c.Y}, {X: c.X, Y: c.Y - 1}, {X: c.X, Y: c.Y + 1}} {
		if layers == 0 || l.grid.Solid(next)&layers != layers {
			return layers
		}
	}
	return 0
}

// followGrid removes the cells that game code has changed, and has each body look for new ones.
func (e *engine) followGrid(w *sim.World) {
	l := e.level
	if l.grid = w.Grid(); l.grid == nil || l.grid.SolidHash() == l.solid {
		return
	}
	l.solid = l.grid.SolidHash()
	l.cells = slices.DeleteFunc(l.cells, func(p *part) bool {
		if l.grid.Solid(p.cell) != p.collider.Layer {
			e.destroy(p)
			delete(l.placed, p.cell)
		}
		return p.gone
	})
	for _, p := range e.parts {
		p.covered = box2d.B2AABB{}
	}
}

// cover builds the walls and the solid cells that lie near the body's path.
func (e *engine) cover(p *part) {
	path := p.path()
	if p.Kind != Dynamic || p.collider.Sensor || p.covered.Contains(grown(path, nearWalls)) {
		return
	}
	p.covered = grown(path, farWalls)
	l, area := e.level, collide.Rect{Min: e.fromVec(p.covered.LowerBound), Max: e.fromVec(p.covered.UpperBound)}
	l.keys = l.index.Query(l.keys[:0], area)
	slices.Sort(l.keys)
	for _, i := range l.keys {
		if !l.built[i] {
			l.built[i] = true
			e.build(&part{collider: l.walls[i], Body: wallBody})
		}
	}
	if l.grid == nil {
		return
	}
	for c := range l.grid.Cells(area.Min, area.Max) {
		if layers := l.exposed(c); layers != 0 && !l.placed[c] {
			box := collide.Body{Shape: collide.Box(l.grid.CellSize.X, l.grid.CellSize.Y), Pos: l.grid.Center(c), Layer: layers}
			cell := &part{collider: box, Body: wallBody, cell: c, inGrid: true}
			e.build(cell)
			l.cells, l.placed[c] = append(l.cells, cell), true
		}
	}
}
