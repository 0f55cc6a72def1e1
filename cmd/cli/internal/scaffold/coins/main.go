// This is the game's server. Hooks, keys and all else that players must not get belong here, and not in package rules.
package main

import (
	"embed"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/cmd/cli/internal/scaffold/coins/rules"
	"github.com/tickhall/tickhall/sim"
)

//go:embed index.html game.js
var page embed.FS

func main() { cli.Main(cli.App{Games: []*sim.Game{rules.Game()}, Static: page}) }
