package examples

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/simtest"
)

type Walker struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
}

func (k *Walker) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Int(1)), Pos: k.Motion.Pos}, true
}

func (k *Walker) Update(w *sim.World, dt fixed.Num) {
	k.Motion.MoveTo(w.Slide(k.ID, fixed.V(5, 0).Scale(dt)), dt)
}

type Coin struct {
	entity.Base
	Pos fixed.Vec `sync:"pos"`
}

// A sensor reports contacts, and blocks nothing.
func (c *Coin) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Int(1)), Pos: c.Pos, Sensor: true}, true
}

func corridor() *sim.Game {
	g := sim.NewGame("corridor", 1)
	sim.RegisterEntity[Walker](g)
	sim.RegisterEntity[Coin](g)
	sim.OnContactStart(g, func(w *sim.World, _ *Walker, c *Coin) { w.Remove(c.ID) })
	g.Walls = func(*sim.World) []collide.Body {
		return []collide.Body{{Shape: collide.Box(fixed.Int(2), fixed.Int(100)), Pos: fixed.V(11, 0)}}
	}
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Coin{Pos: fixed.V(5, 0)}) }
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Walker{}) }
	return g
}

func TestAWalkerTakesTheCoinAndStopsAtTheWall(t *testing.T) {
	m := simtest.New(t, corridor(), simtest.Setup{})
	ann := m.Join("ann")
	m.Step(4 * sim.Second)
	at, coins := simtest.Of[Walker](ann).Motion.Pos, simtest.All[Coin](m)
	if !at.Within(fixed.V(9, 0), fixed.Ratio(1, 100)) || len(coins) != 0 {
		t.Errorf("the walker is at %v, and %d coins are left", at, len(coins))
	}
}
