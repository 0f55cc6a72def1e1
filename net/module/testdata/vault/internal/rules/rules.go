// Package rules is internal, and makes its game through a function that takes arguments.
package rules

import (
	_ "embed"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
)

//go:embed loot.txt
var loot []byte

// The linker splits this at its run of zeros.
const traps = "a-pit-by-the-door\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00a-dart-on-the-stairs"

type Thief struct {
	entity.Base
	Steps uint8 `sync:"steps"`
}

func Game() *sim.Game { return Named("vault", sim.Predicted) }

func Unmarked() *sim.Game { return Named("unmarked") }

func Named(name string, traits ...sim.Trait) *sim.Game {
	g := sim.NewGame(name, 3)
	sim.RegisterEntity[Thief](g, traits...)
	text := func(data []byte) (string, error) { return string(data), nil }
	sim.RegisterAsset(g, sim.Asset{Name: "loot", Data: loot}, text)
	sim.RegisterAsset(g, sim.Asset{Name: "traps", Data: []byte(traps)}, text)
	sim.RegisterAsset(g, sim.Asset{Name: "sign", Data: []byte("keep-out-of-the-vault"), Public: true}, text)
	return g
}
