package examples

import (
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/tanks"
	"github.com/tickhall/tickhall/sim/simtest"
)

func TestDrivingAndFiringNeedNoCorrection(t *testing.T) {
	m := simtest.New(t, tanks.Game(), simtest.Setup{})
	ann := m.JoinAs(simtest.Join{Name: "ann", Latency: 150 * time.Millisecond})
	m.Step(sim.Second)

	ann.Send(tanks.Steer{Move: fixed.V(-1, 1)})
	ann.Send(tanks.Fire{})
	m.Step(3 * sim.Second)
	for _, c := range ann.Corrections() {
		t.Error(c)
	}
}
