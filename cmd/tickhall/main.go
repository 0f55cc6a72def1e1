// Tickhall serves, load-tests and replays the built-in games.
package main

import (
	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/blobs"
	"github.com/tickhall/tickhall/sim/games/brawl"
	"github.com/tickhall/tickhall/sim/games/tanks"
	"github.com/tickhall/tickhall/sim/games/yard"
)

func main() {
	cli.Main(cli.App{Name: "tickhall", Games: games()})
}

func games() []*sim.Game {
	return []*sim.Game{arena.Game(), blobs.Game(), brawl.Game(), brawl.Version1(), yard.Game(), tanks.Game()}
}
