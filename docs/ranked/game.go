package main

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
)

// Rope is a tug of war. Team 1 pulls it down, and team 2 up.
type Rope struct {
	entity.Base
	At int16 `sync:""`
}

// Pull is one tug.
type Pull struct{}

// Result names the accounts of both sides, and those who gave up.
type Result struct{ Winners, Losers, Leavers []string }

// Leaver remembers someone who left a match that was still on.
type Leaver struct {
	entity.Base
	Account string
}

const win = 10

func newGame() *sim.Game {
	g := sim.NewGame("rope", 1)
	sim.RegisterEntity[Rope](g)
	sim.RegisterEntity[Leaver](g)
	sim.RegisterCommand(g, "pull", pull)
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Rope{}) }
	g.OnLeave = func(w *sim.World, p sim.Player) {
		if p.Left == sim.Quit || p.Left == sim.TimedOut {
			sim.Spawn(w, Leaver{Account: p.Account})
		}
	}
	return g
}

func pull(w *sim.World, p sim.Player, _ Pull) error {
	for rope := range sim.All[Rope](w) {
		if rope.At += 2*int16(p.Team) - 3; rope.At == win || rope.At == -win {
			w.End(resultFor(w, p.Team))
		}
	}
	return nil
}

func resultFor(w *sim.World, winners entity.Team) (r Result) {
	for p := range w.Players() {
		if p.Team == winners {
			r.Winners = append(r.Winners, p.Account)
		} else {
			r.Losers = append(r.Losers, p.Account)
		}
	}
	for l := range sim.All[Leaver](w) {
		r.Leavers = append(r.Leavers, l.Account)
	}
	return r
}
