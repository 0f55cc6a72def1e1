package engine

import "github.com/tickhall/tickhall/internal/tiles"

// Grid is a match's tile grid. Drivers may copy from its maps, and must not set their cells.
type Grid struct {
	Now *tiles.Map
	// Known is what every viewer may know without seeing it. Each round has a new one, of Now's layout.
	Known *tiles.Map
	// Changes rises with each change to Now. It is no part of the state.
	Changes uint64
	// Filtered is set if some viewers do not see every cell.
	Filtered bool
}
