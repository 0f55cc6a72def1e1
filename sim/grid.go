package sim

import (
	"fmt"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/tiles"
	"github.com/tickhall/tickhall/sim/collide"
)

// GridRules gives a game a tile grid, which [World.Grid] reads and changes.
type GridRules struct {
	// Start returns the grid as each round begins. It may depend on options and assets only.
	Start func(w *World) entity.Grid
	// Solid gives, by tile, the layers on which a cell is a wall. A tile with none, or past the end
	// of the list, is open. If Solid is nil, every tile but 0 is a wall on layer 1.
	Solid []collide.Layers
	// Revealed sends every client the whole of Start, so that only changes are subject to sight.
	// Otherwise a cell reads as 0 until the client has seen it.
	Revealed bool
	// CanSee may hide a cell that is in a player's sight, as Game.CanSee does an entity, and a game
	// that sets that must set this too. It must change nothing.
	CanSee func(w *World, p Player, c entity.Cell) bool
}

func (r *rules) compileGrid() {
	switch g := &r.Grid; {
	case r.PathWork < 0 || r.PathWork > 1<<30:
		r.failf("Game.PathWork is %d: make it at most 1<<30, or 0 for the default", r.PathWork)
	case g.Start == nil && (g.Solid != nil || g.Revealed || g.CanSee != nil):
		r.failf("Game.Grid has no Start, so the game would have no grid: set it")
	case g.Start != nil && r.CanSee != nil && g.CanSee == nil:
		r.failf("Game.CanSee hides entities, and changes to the grid could give them away: say in Game.Grid.CanSee which cells a player sees")
	}
}

// Grid is a room's tile grid. It is state like the entities: hashed, saved, and sent to the players
// who see it. Game code must not keep it, or change its layout.
type Grid struct {
	entity.GridLayout
	world  *World
	solid  []collide.Layers
	shared engine.Grid
	start  *tiles.Map
	// hash and solidHash are sums over the cells, so a change costs the same in a grid of any size.
	hash, solidHash uint64
}

// Grid returns the room's tile grid, or nil if the game has none.
func (w *World) Grid() *Grid { return w.grid }

// At returns a cell's tile, or 0 outside the grid.
func (g *Grid) At(c entity.Cell) entity.Tile {
	if !g.Contains(c) {
		return 0
	}
	return g.shared.Now.At(c)
}

// Set changes a cell's tile, for every query from then on. A cell outside the grid is passed over.
func (g *Grid) Set(c entity.Cell, t entity.Tile) {
	g.world.mustChange()
	if was := g.At(c); was != t && g.Contains(c) {
		g.shared.Now.Set(c, t)
		g.shared.Changes++
		g.rehash(c, was, t)
	}
}

// Solid returns the layers on which a cell is a wall: none for an open cell, or outside the grid.
func (g *Grid) Solid(c entity.Cell) collide.Layers {
	if !g.Contains(c) {
		return 0
	}
	return g.layers(g.shared.Now.At(c))
}

// SolidHash stands for which cells are walls, and on which layers. Whatever was built from them is
// out of date when it differs.
func (g *Grid) SolidHash() uint64 { return g.solidHash }

func (g *Grid) layers(t entity.Tile) collide.Layers {
	switch {
	case int(t) < len(g.solid):
		return g.solid[t]
	case g.solid == nil && t != 0:
		return 1
	}
	return 0
}

func (g *Grid) rehash(c entity.Cell, was, now entity.Tile) {
	i := uint64(c.Y*g.Width+c.X) << 32
	g.hash += scramble(i|uint64(now)) - scramble(i|uint64(was))
	g.solidHash += scramble(i|uint64(g.layers(now))) - scramble(i|uint64(g.layers(was)))
}

// scramble is SplitMix64's output function.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// newGrid runs the game's Start.
func (m *match) newGrid() {
	rules := &m.rules.Grid
	if rules.Start == nil {
		return
	}
	start := rules.Start(&m.World)
	if err := start.Check(); err != nil {
		panic(fmt.Sprintf("sim: Grid.Start: %v", err))
	}
	if start.Tiles != nil && len(start.Tiles) != int(start.Width*start.Height) {
		panic(fmt.Sprintf("sim: Grid.Start gave %d tiles for %d by %d cells", len(start.Tiles), start.Width, start.Height))
	}
	m.grid = &Grid{world: &m.World, solid: rules.Solid, start: tiles.From(start)}
	m.grid.shared.Filtered = m.rules.Sight != nil || rules.CanSee != nil
	m.resetGrid()
}

// resetGrid prepares a new round.
func (m *match) resetGrid() {
	if m.paths = nil; m.grid != nil {
		m.grid.fill(m.grid.start)
	}
}

func (g *Grid) fill(cells *tiles.Map) {
	g.GridLayout, g.hash, g.solidHash = cells.GridLayout, 0, 0
	g.shared.Now, g.shared.Known = &tiles.Map{}, tiles.New(g.GridLayout)
	g.shared.Now.CopyFrom(cells)
	g.shared.Known.Diff(cells, tiles.Everywhere, g.rehash)
	// After an upgrade, a round goes on with the layout that it began with.
	if g.world.rules.Grid.Revealed && g.start.GridLayout == g.GridLayout {
		g.shared.Known.CopyFrom(g.start)
	}
}

// hashGrid appends nothing for a game that uses neither a grid nor paths.
func (m *match) hashGrid(b []byte) []byte {
	if g := m.grid; g != nil {
		if g.GridLayout != g.shared.Now.GridLayout {
			panic("sim: the grid's layout was overwritten: only Grid.Start may choose it")
		}
		for _, v := range [...]int64{int64(g.Width), int64(g.Height), g.Origin.X.Raw(), g.Origin.Y.Raw(), g.CellSize.X.Raw(), g.CellSize.Y.Raw()} {
			b = appendWord(b, uint64(v))
		}
		b = appendWord(b, g.hash)
	}
	if m.paths != nil {
		b = appendWord(b, m.paths.Spent())
	}
	return b
}

func (m *match) Grid() *engine.Grid {
	if m.grid == nil {
		return nil
	}
	return &m.grid.shared
}

func (m *match) GridSight(v engine.Viewer) tiles.Area {
	area := tiles.Area{Max: entity.Cell{X: -1, Y: -1}}
	p, seated := m.Player(v.Player)
	switch {
	case v.Player != 0 && !seated || m.phase == engine.Waiting:
	case m.rules.Sight == nil:
		area = tiles.Everywhere
	default:
		m.read(func() { area = m.grid.areaOf(m.rules.Sight(&m.World, p)) })
	}
	return area
}

func (m *match) SeesCell(v engine.Viewer, c entity.Cell) (sees bool) {
	if m.rules.Grid.CanSee == nil {
		return true
	}
	if p, _ := m.Player(v.Player); m.failure == nil {
		m.read(func() { sees = m.rules.Grid.CanSee(&m.World, p, c) })
	}
	return sees
}

func (g *Grid) areaOf(r collide.Rect) tiles.Area {
	return g.shared.Now.Clip(tiles.Area{Min: g.CellAt(r.Min), Max: g.CellAt(r.Max)})
}
