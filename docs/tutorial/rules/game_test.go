package rules

import (
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

func place(p *simtest.Player, x, y int) {
	simtest.Set(p, func(r *Runner) { r.Motion.Teleport(fixed.V(x, y)) })
}

// seen is the runner of other, as p's client holds it.
func seen(p, other *simtest.Player) (Runner, bool) {
	return entity.Get[Runner](p.View(), simtest.Of[Runner](other).ID)
}

func TestAnEnemyIsHidden(t *testing.T) {
	m := simtest.New(t, Game(), simtest.Setup{})
	ann, bob := m.Join("ann"), m.Join("bob")
	place(ann, -60, -40)
	place(bob, 60, -40)
	m.Sync()
	if _, ok := seen(ann, bob); ok {
		t.Error("ann sees bob through a wall")
	}

	bob.Send(Move{Dir: fixed.V(0, -1)})
	m.Step(sim.Second)
	if r, ok := seen(ann, bob); !ok || r.Dashes != 0 {
		t.Errorf("ann should see bob, but not his dashes: %v, %+v", ok, r)
	}

	place(bob, 220, -200)
	m.Sync()
	if _, ok := seen(ann, bob); ok {
		t.Error("ann sees bob from too far away")
	}
}

func TestDeterminism(t *testing.T) {
	simtest.CheckDeterminism(t, Game(), simtest.Setup{}, 30*sim.Second)
}

func TestATeamSeesItsOwnAnywhere(t *testing.T) {
	m := simtest.New(t, Game(), simtest.Setup{})
	ann, _, cat := m.Join("ann"), m.Join("bob"), m.Join("cat")
	place(cat, 300, 200)
	cat.Send(Move{Dir: fixed.V(1, 0)})
	for range 4 {
		cat.Send(Dash{})
		m.Sync()
		if r, ok := seen(ann, cat); !ok || r.Dashes != simtest.Of[Runner](cat).Dashes {
			t.Fatalf("ann should see cat and her dashes: %v, %+v", ok, r)
		}
	}
	if got := cat.Refusals(); !slices.Equal(got, []string{"no dashes left"}) {
		t.Errorf("cat's four dashes were refused with %q", got)
	}
}

func TestAWallStopsARunner(t *testing.T) {
	m := simtest.New(t, Game(), simtest.Setup{})
	ann := m.Join("ann")
	place(ann, -60, 0)
	ann.Send(Move{Dir: fixed.V(1, 0)})
	m.Step(sim.Second)
	if x := simtest.Of[Runner](ann).Motion.Pos.X.Round(); x != -29 {
		t.Errorf("ann is at x = %d, want -29", x)
	}
}

// raid has ann take bob's flag, in a round that one capture wins.
func raid(t *testing.T) (m *simtest.Match, ann, bob *simtest.Player) {
	m = simtest.New(t, Game(), simtest.Setup{Options: map[string]any{"goal": 1}})
	ann, bob = m.Join("ann"), m.Join("bob")
	place(ann, 340, 0)
	place(bob, 340, 200)
	m.Sync()
	if got := blueFlag(m).Carrier; got != simtest.Of[Runner](ann).ID {
		t.Fatalf("the flag's carrier is %d", got)
	}
	return m, ann, bob
}

func blueFlag(m *simtest.Match) Flag { return simtest.All[Flag](m)[1] }

func TestACaptureWins(t *testing.T) {
	m, ann, bob := raid(t)
	place(ann, -250, 0)
	m.Sync()
	if _, ok := entity.Get[Flag](bob.View(), blueFlag(m).ID); ok {
		t.Error("bob's flag gives ann away")
	}
	ann.Send(Move{Dir: fixed.V(-1, 0)})
	var result Result
	m.StepUntil(sim.Second, func() bool { return m.Result(&result) })
	if result.Winner != red {
		t.Errorf("team %d won", result.Winner)
	}
}

func TestATagSendsRunnerAndFlagHome(t *testing.T) {
	m, ann, bob := raid(t)
	place(ann, 330, 200)
	m.Sync()
	if f := blueFlag(m); f.Carrier != 0 || f.Motion.Pos != base(blue) || !inHalf(red, simtest.Of[Runner](ann).Motion.Pos) {
		t.Errorf("the flag is %+v, and ann %+v", f, simtest.Of[Runner](ann))
	}
	if a, b := simtest.Received[Tagged](ann), simtest.Received[Tagged](bob); len(a) != 1 || len(b) != 0 {
		t.Errorf("ann was told %v, and bob %v", a, b)
	}
}

func TestTwoDefendersTagOneRaiderOnce(t *testing.T) {
	m := simtest.New(t, Game(), simtest.Setup{})
	ann, bob, _, dan := m.Join("ann"), m.Join("bob"), m.Join("cat"), m.Join("dan")
	place(ann, 100, 0)
	place(bob, 100, 20)
	place(dan, 100, -20)
	m.Sync()
	if got := simtest.Events[Tagged](m); !slices.Equal(got, []Tagged{{Name: "ann"}}) {
		t.Errorf("the tags are %v", got)
	}
}

func TestAFlagGoesHomeWhenItsCarrierLeaves(t *testing.T) {
	m, ann, _ := raid(t)
	place(ann, 100, 0)
	m.Sync()
	ann.Leave()
	m.Sync()
	if f := blueFlag(m); f.Carrier != 0 || f.Motion.Pos != base(blue) {
		t.Errorf("the flag is %+v", f)
	}
}

func TestBotsPlayARoundToItsEnd(t *testing.T) {
	m := simtest.New(t, Game(), simtest.Setup{})
	for _, name := range []string{"ann", "bob", "cat", "dan"} {
		m.JoinAs(simtest.Join{Name: name, Bot: true})
	}
	m.StepUntil(600*sim.Second, func() bool { return m.Result(new(Result)) })
}
