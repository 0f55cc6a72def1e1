package patch

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/tiles"
)

// A gridState is the match's tile grid as of the last diff. In a game without one, known is nil.
type gridState struct {
	now      tiles.Map
	known    *tiles.Map
	changes  uint64
	filtered bool
	// out is the list of the message being written.
	out tiles.Writer
}

// A gridBelief is the grid as one client last saw each cell. Unlike an entity's values it differs from client to
// client, since a cell that leaves the view stays as it was.
type gridBelief struct {
	cells   tiles.Map
	known   *tiles.Map
	changes uint64
}

func (e *Encoder) diffGrid() {
	if g, s := e.match.Grid(), &e.grid; g != nil && (g.Known != s.known || g.Changes != s.changes) {
		s.now.CopyFrom(g.Now)
		s.known, s.changes, s.filtered = g.Known, g.Changes, g.Filtered
	}
}

// writeGrid brings the viewer's belief up to what it sees, and returns the number of elements, 0 or 1, that the
// message needs for that.
func (v *Viewer) writeGrid(snapshot bool) int {
	s := &v.enc.grid
	if s.known == nil {
		return 0
	}
	if v.grid == nil {
		v.grid = &gridBelief{}
	}
	b := v.grid
	fresh := b.known != s.known
	if fresh {
		b.cells.CopyFrom(s.known)
	}
	whole := snapshot || fresh
	s.out.Begin(s.now.GridLayout, false)
	switch {
	case s.filtered && !v.who.All:
		v.lookAtGrid()
	case fresh || b.changes != s.changes:
		if !whole {
			s.out.PutDiff(&b.cells, &s.now)
		}
		b.cells.CopyFrom(&s.now)
	}
	b.known, b.changes = s.known, s.changes
	if whole {
		s.out.PutAll(&b.cells)
	}
	if s.out.Empty() {
		return 0
	}
	return 1
}

func (v *Viewer) lookAtGrid() {
	s, cells := &v.enc.grid, &v.grid.cells
	// Between a new round's first step and the next diff, the game's sight is of another grid.
	if v.enc.match.Grid().Known != s.known {
		return
	}
	area := v.enc.match.GridSight(v.who)
	cells.Diff(&s.now, area, func(c entity.Cell, _, now entity.Tile) {
		if v.enc.match.SeesCell(v.who, c) {
			cells.Set(c, now)
			s.out.Put(c, now)
		}
	})
	cells.Share(&s.now, area)
}

// appendGrid appends as many elements as writeGrid asked for.
func (e *Encoder) appendGrid(dst []byte, elements int) []byte {
	if elements == 0 {
		return dst
	}
	return e.grid.out.Append(dst)
}

// Grid returns the room's tile grid, or nil if it has none.
func (m *Mirror) Grid() *entity.Grid {
	if m.grid.Tiles == nil {
		return nil
	}
	return &m.grid
}

func (m *Mirror) readGrid(r *reader) {
	m.update.Grid = true
	tiles.Read(&r.Reader, &m.grid)
}
