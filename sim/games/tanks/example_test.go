package tanks_test

import (
	"fmt"

	"github.com/tickhall/tickhall/sim/games/tanks"
)

// A server lists the game in its cli.App, beside any others.
func ExampleGame() {
	game := tanks.Game()
	fmt.Println(game.Name(), game.Version())
	// Output: tanks 1
}
