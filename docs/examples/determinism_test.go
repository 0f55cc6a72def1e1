package examples

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

// A Firefly turns at random once a second.
type Firefly struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Turn   sim.Timer     // not time.Now
}

func (f *Firefly) Update(w *sim.World, dt fixed.Num) { // not float64
	if !f.Turn.Running(w) {
		f.Turn.Start(w, sim.Second)
		f.Motion.Vel = w.Rand().Angle().Dir().Scale(fixed.Ratio(5, 2)) // not math/rand
	}
	f.Motion.Advance(dt)
}

func meadow() *sim.Game {
	g := sim.NewGame("meadow", 1)
	sim.RegisterEntity[Firefly](g)
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Firefly{}) }
	return g
}

func TestDeterminism(t *testing.T) {
	simtest.CheckDeterminism(t, meadow(), simtest.Setup{}, 10*sim.Second)
}
