// Vault is a game with secrets beside its rules and among its assets.
package main

import (
	"context"
	"os"

	"example.com/vault/internal/rules"
	"example.com/vault/mixed"
	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/sim"
)

type guest struct {
	entity.Base
	Steps uint8 `sync:"steps"`
}

func inMain() *sim.Game {
	g := sim.NewGame("in-main", 1)
	sim.RegisterEntity[guest](g, sim.Predicted)
	return g
}

func main() {
	cli.Main(cli.App{
		Games: []*sim.Game{rules.Game(), rules.Unmarked(), inMain(), mixed.Game()},
		Setup: func(context.Context, *server.Config) error { return os.Setenv("DATABASE", "the-database-password") },
	})
}
