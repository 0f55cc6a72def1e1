// Server is the tickhall command with the built-in games, and with the game that the scripts speak of.
package main

import (
	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/blobs"
	"github.com/tickhall/tickhall/sim/games/brawl"
	"github.com/tickhall/tickhall/sim/games/tanks"
	"github.com/tickhall/tickhall/sim/games/yard"
)

// Counter adds up one player's taps.
type Counter struct {
	entity.Base
	N int32 `sync:"n"`
}

// Bell is an event that only scripts send.
type Bell struct {
	N int32 `sync:"n"`
}

type (
	number struct{ N int32 }
	hold   struct{ N int32 }
	say    struct {
		Text string `sync:"text,max=4000"`
	}
)

func script() *sim.Game {
	g := sim.NewGame("script", 1)
	sim.RegisterEntity[Counter](g)
	sim.RegisterEvent[Bell](g)
	sim.RegisterHeldCommand(g, "hold", func(*sim.World, sim.Player, hold) error { return nil })
	sim.RegisterCommand(g, "tap", func(w *sim.World, p sim.Player, tap number) error {
		if c, ok := sim.Of[Counter](w, p); ok {
			c.N += tap.N
		}
		return nil
	})
	sim.RegisterCommand(g, "say", func(*sim.World, sim.Player, say) error { return nil })
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Counter{}) }
	return g
}

func main() {
	cli.Main(cli.App{Name: "tickhall", Games: []*sim.Game{arena.Game(), blobs.Game(), brawl.Game(), yard.Game(), tanks.Game(), script()}})
}
