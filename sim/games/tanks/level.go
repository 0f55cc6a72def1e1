package tanks

import (
	_ "embed" // for the level
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/tiled"
)

// The tiles. Brick cracks at the first hit, and is rubble after the second. Water stops tanks alone.
const (
	Ground entity.Tile = iota
	Steel
	Brick
	Cracked
	Rubble
	Water
	Pad
	RedBase
	BlueBase
)

const levelName = "tanks.tmj"

//go:embed tanks.tmj
var levelFile []byte

type level struct {
	terrain entity.Grid
	pads    []fixed.Vec
	spawns  [Blue + 1][]fixed.Vec
}

func parseLevel(data []byte) (*level, error) {
	m, err := tiled.ParseTiles(data)
	if err != nil {
		return nil, err
	}
	var l level
	var errs [3]error
	byClass := map[string]entity.Tile{"steel": Steel, "brick": Brick, "water": Water, "pad": Pad, "red": RedBase, "blue": BlueBase}
	l.terrain, errs[0] = m.Grid("terrain", func(t tiled.Tile) entity.Tile {
		if t.Class == "pad" {
			l.pads = append(l.pads, t.Pos)
		}
		return byClass[t.Class]
	})
	l.spawns[Red], errs[1] = m.Spawns("red")
	l.spawns[Blue], errs[2] = m.Spawns("blue")
	return &l, errors.Join(errs[:]...)
}

func levelOf(w *sim.World) *level { return sim.Parsed[*level](w, levelName) }

// chip does a hit's damage to a cell, and reports whether it was one that breaks.
func chip(w *sim.World, c entity.Cell) bool {
	tile := w.Grid().At(c)
	if tile != Brick && tile != Cracked {
		return false
	}
	w.Grid().Set(c, tile+1)
	return true
}
