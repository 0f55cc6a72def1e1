// Package rules is a game in which players race to pick up coins.
package rules

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

var field = collide.Rect{Max: fixed.V(800, 500)}

// Runner is a player's body. Clients get the fields that have a sync tag.
type Runner struct {
	entity.Base
	Name    string        `sync:"name"`
	Motion  entity.Motion `sync:"motion"`
	Score   uint32        `sync:"score"`
	Heading fixed.Vec
}

// Coin lies still until someone takes it.
type Coin struct {
	entity.Base
	Pos fixed.Vec `sync:"pos"`
}

// Move is a command: the direction to run in.
type Move struct{ Dir fixed.Vec }

// Update is called 60 times a second.
func (r *Runner) Update(w *sim.World, dt fixed.Num) {
	next := r.Motion.Pos.Add(r.Heading.Scale(dt.MulInt(200)))
	r.Motion.MoveTo(next.Clamp(field.Min, field.Max), dt)
	for c := range sim.All[Coin](w) {
		if c.Pos.Within(r.Motion.Pos, fixed.Int(24)) {
			r.Score++
			w.Remove(c.ID)
			sim.Spawn(w, Coin{Pos: w.Rand().Point(field)})
		}
	}
}

func move(w *sim.World, p sim.Player, c Move) error {
	if r, ok := sim.Of[Runner](w, p); ok {
		r.Heading = c.Dir.Unit()
	}
	return nil
}

// Game is called by the server, and by the module in which browsers run these rules.
func Game() *sim.Game {
	g := sim.NewGame("coins", 1)
	sim.RegisterEntity[Runner](g, sim.Predicted)
	sim.RegisterEntity[Coin](g)
	sim.RegisterHeldCommand(g, "move", move, sim.Predicted)
	g.OnDrop = func(w *sim.World, p sim.Player) { _ = move(w, p, Move{}) }
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Coin{Pos: w.Rand().Point(field)}) }
	g.OnJoin = func(w *sim.World, p sim.Player) {
		sim.SpawnFor(w, p, Runner{Name: p.Name, Motion: entity.Motion{Pos: w.Rand().Point(field)}})
	}
	g.NewBot = func(*sim.Rand) sim.Bot { return chase }
	return g
}

func chase(view entity.View, _ sim.Tick, send func(command any)) {
	me, _ := entity.Mine[Runner](view)
	for c := range entity.All[Coin](view) {
		send(Move{Dir: c.Pos.Sub(me.Motion.Pos).Unit()})
	}
}
