package sim_test

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/simtest"
)

// This file is the example of docs/grid.md.

const (
	Floor entity.Tile = iota
	Rock
)

type Dig struct{ Cell entity.Cell }

// A Mole walks to its Goal, as soon as there is a way.
type Mole struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Goal   fixed.Vec
	Route  sim.Route
}

func (m *Mole) Update(w *sim.World, dt fixed.Num) {
	query := sim.PathQuery{From: m.Motion.Pos, To: m.Goal, Radius: fixed.Ratio(2, 5)}
	move, _ := m.Route.Step(w, query, fixed.Int(3).Mul(dt))
	m.Motion.MoveTo(m.Motion.Pos.Add(move), dt)
}

func Burrow() *sim.Game {
	g := sim.NewGame("burrow", 1)
	g.Grid.Solid = []collide.Layers{Rock: 1}
	g.Grid.Start = func(*sim.World) entity.Grid {
		return entity.Grid{
			GridLayout: entity.GridLayout{Width: 3, Height: 2, CellSize: fixed.V(1, 1)},
			Tiles: []entity.Tile{
				Floor, Rock, Floor,
				Floor, Rock, Floor,
			},
		}
	}
	sim.RegisterCommand(g, "dig", func(w *sim.World, _ sim.Player, dig Dig) error {
		w.Grid().Set(dig.Cell, Floor)
		return nil
	})
	sim.RegisterEntity[Mole](g)
	g.OnCreate = func(w *sim.World) {
		from, to := w.Grid().Center(entity.Cell{}), w.Grid().Center(entity.Cell{X: 2})
		sim.Spawn(w, Mole{Motion: entity.Motion{Pos: from}, Goal: to})
	}
	return g
}

func TestTheMoleGoesThroughTheHoleThatAPlayerDigs(t *testing.T) {
	m := simtest.New(t, Burrow(), simtest.Setup{})
	ann, hole := m.Join("ann"), entity.Cell{X: 1, Y: 1}
	m.Step(sim.Second / 2)
	if mole := simtest.All[Mole](m)[0]; mole.Motion.Pos.X != fixed.Ratio(1, 2) {
		t.Errorf("with no way, the mole has gone to %v", mole.Motion.Pos)
	}
	ann.Send(Dig{hole})
	m.Step(2 * sim.Second)
	grid, _ := entity.GridOf(ann.View())
	if mole := simtest.All[Mole](m)[0]; mole.Motion.Pos != mole.Goal || grid.At(hole) != Floor || grid.At(entity.Cell{X: 1}) != Rock {
		t.Errorf("the mole is at %v, and the client holds %v", mole.Motion.Pos, grid.Tiles)
	}
}
