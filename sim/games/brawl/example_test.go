package brawl_test

import (
	"fmt"

	"github.com/tickhall/tickhall/sim/games/brawl"
)

// A server lists the game in its cli.App, beside any others.
func ExampleGame() {
	game := brawl.Game()
	fmt.Println(game.Name(), game.Version())
	// Output: brawl 2
}
