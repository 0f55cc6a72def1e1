package brawl

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
)

// Score counts a player's kills. It outlasts their fighters, and goes when they leave.
type Score struct {
	entity.Base
	Name  string `sync:"name,max=32"`
	Kills uint32 `sync:"kills"`
}

func addScore(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Score{Name: p.Name}) }

func countKill(w *sim.World, by sim.Player) {
	if s, ok := sim.Of[Score](w, by); ok {
		s.Kills++
	}
}
