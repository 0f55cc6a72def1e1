// Package levels is the game that the manual's page on levels shows.
package levels

import (
	"embed"
	"errors"
	"io/fs"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/tiled"
)

//go:embed maps
var maps embed.FS

// Options lets the client that creates a room choose its map.
type Options struct {
	Map string `sync:"map,client"`
}

type level struct {
	walls  []collide.Body
	spawns []fixed.Vec
	bricks entity.Grid
}

func parseLevel(files fs.FS, name string) (*level, error) {
	m, err := tiled.LoadTiles(files, name) // one cell is one unit; tiled.Load keeps pixels
	if err != nil {
		return nil, err
	}
	walls, errWalls := m.Walls(tiled.Solid{Layers: []string{"world"}, Where: "collides"})
	spawns, errSpawns := m.Spawns("spawn")
	bricks, errBricks := m.Grid("world", func(t tiled.Tile) entity.Tile {
		if t.Class == "brick" {
			return 1
		}
		return 0
	})
	return &level{walls, spawns, bricks}, errors.Join(errWalls, errSpawns, errBricks)
}

// Game returns the rules.
func Game() *sim.Game {
	g := sim.NewGame("dungeon", 1)
	sim.RegisterOptions(g, Options{Map: "hall"})
	sim.RegisterLevels(g, sim.Levels[Options]{
		Files: maps, Pattern: "maps/*.tmx", Public: true,
		Choose: func(o Options) string { return o.Map },
	}, parseLevel)
	g.Walls = func(w *sim.World) []collide.Body { return sim.Level[*level](w).walls }
	g.Grid.Start = func(w *sim.World) entity.Grid { return sim.Level[*level](w).bricks }

	sim.RegisterEntity[Hero](g)
	g.OnJoin = func(w *sim.World, p sim.Player) {
		sim.SpawnFor(w, p, Hero{Pos: sim.Level[*level](w).spawns[0]})
	}
	return g
}

// Hero is a player's character.
type Hero struct {
	entity.Base
	Pos fixed.Vec `sync:"pos"`
}
