package engine

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
)

// An Area is an upright rectangle.
type Area struct{ Min, Max fixed.Vec }

// A Gaze is the area that a viewer saw at its last look, and at the one before.
type Gaze struct{ Now, Before Area }

// A Trace is an entity as it was after one step, as far as that decides who could see it. The
// question comes at the next patch, when the entity has moved on or is gone.
type Trace struct {
	Owner entity.PlayerID
	// Placed is false for an entity that is in everyone's sight.
	Placed bool
	Area   Area
	// Copy is set if the game has a rule of its own, which needs the whole entity.
	Copy entity.Any
}
