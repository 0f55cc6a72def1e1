// Package mixed has a server's hooks beside its rules.
package mixed

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

var Hooks rooms.Hooks

type Guest struct {
	entity.Base
	Steps uint8 `sync:"steps"`
}

func Game() *sim.Game {
	g := sim.NewGame("mixed", 1)
	sim.RegisterEntity[Guest](g, sim.Predicted)
	return g
}
