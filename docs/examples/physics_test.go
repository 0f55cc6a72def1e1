package examples

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
	"github.com/tickhall/tickhall/sim/simtest"
)

type Crate struct {
	entity.Base
	Motion  entity.Motion `sync:"motion,threshold=0.1"`
	Angle   fixed.Angle   `sync:"angle,threshold=0.01"`
	Physics rigid.State
}

func (c *Crate) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Box(fixed.Int(1), fixed.Int(1)), Pos: c.Motion.Pos, Angle: c.Angle}, true
}

func (c *Crate) Rigid(*sim.World) rigid.Body {
	return rigid.Body{Motion: &c.Motion, Angle: &c.Angle, State: &c.Physics, Drag: fixed.Int(2)}
}

func warehouse() *sim.Game {
	g := sim.NewGame("warehouse", 1)
	sim.RegisterEntity[Crate](g)
	rigid.Enable(g, rigid.Config{}, rigid.Of[Crate]())
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Crate{}).Physics.Impulse(fixed.V(10, 0)) }
	return g
}

func TestACrateSlidesAndComesToRest(t *testing.T) {
	m := simtest.New(t, warehouse(), simtest.Setup{})
	ann := m.Join("ann")
	m.Step(10 * sim.Second)
	if c := simtest.Of[Crate](ann); !c.Physics.Resting() || !c.Motion.Pos.Within(fixed.V(5, 0), fixed.Ratio(1, 4)) {
		t.Errorf("the crate is %+v", c)
	}
}
