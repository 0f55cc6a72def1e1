// This serves the tutorial's game from a checkout. A reader keeps the main.go that "tickhall new" wrote.
package main

import (
	"embed"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/docs/tutorial/rules"
	"github.com/tickhall/tickhall/sim"
)

//go:embed index.html game.js
var page embed.FS

func main() { cli.Main(cli.App{Games: []*sim.Game{rules.Game()}, Static: page}) }
