package rules

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

func TestRunningOverACoinScores(t *testing.T) {
	m := simtest.New(t, Game(), simtest.Setup{})
	ann, bob := m.Join("ann"), m.Join("bob")
	m.Edit(func(w *sim.World) {
		for c := range sim.All[Coin](w) {
			c.Pos = fixed.V(200, 100)
		}
	})
	simtest.Set(ann, func(r *Runner) { r.Motion.Teleport(fixed.V(100, 100)) })
	ann.Send(Move{Dir: fixed.V(1, 0)})
	m.Step(sim.Second / 2)

	seen, _ := entity.Get[Runner](bob.View(), simtest.Of[Runner](ann).ID)
	if seen.Score != 1 {
		t.Fatalf("bob sees ann with %d coins, want 1", seen.Score)
	}
}

func TestDeterminism(t *testing.T) {
	simtest.CheckDeterminism(t, Game(), simtest.Setup{}, 20*sim.Second)
}
