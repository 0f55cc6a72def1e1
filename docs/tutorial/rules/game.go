// Package rules is the tutorial's game: capture the flag, with teams and hidden information.
package rules

import "github.com/tickhall/tickhall/sim"

// Game is called by the server, and by the module in which browsers run these rules.
func Game() *sim.Game {
	g := sim.NewGame("flags", 1)
	g.Room = sim.Room{Seats: 8}
	sim.RegisterOptions(g, defaults)
	sim.RegisterEntity[Runner](g, sim.Predicted)
	sim.RegisterEntity[Flag](g)
	sim.RegisterEntity[Score](g)
	sim.RegisterHeldCommand(g, "move", move, sim.Predicted)
	sim.RegisterCommand(g, "dash", dash, sim.Predicted)
	sim.RegisterEvent[Tagged](g)
	sim.OnContact(g, tag)
	sim.OnContact(g, take)
	g.Walls, g.CanSee = walls, canSee
	g.OnCreate, g.OnJoin, g.OnDrop = create, join, drop
	g.NewBot = newBot
	return g
}
