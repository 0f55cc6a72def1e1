package brawl_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/brawl"
	"github.com/tickhall/tickhall/sim/simtest"
)

const attackTime = 72

func at(x, y string) fixed.Vec { return fixed.Vec{X: fixed.MustParse(x), Y: fixed.MustParse(y)} }

func join(m *simtest.Match, name string, at fixed.Vec) *simtest.Player {
	p := m.Join(name)
	simtest.Set(p, func(f *brawl.Fighter) { f.Motion.Teleport(at) })
	return p
}

func fighter(p *simtest.Player) brawl.Fighter { return simtest.Of[brawl.Fighter](p) }

func wantRefusals(t *testing.T, p *simtest.Player, want ...string) {
	t.Helper()
	if !slices.Equal(p.Refusals(), want) {
		t.Errorf("refusals are %q, want %q", p.Refusals(), want)
	}
}

func TestSpawn(t *testing.T) {
	m := simtest.New(t, brawl.Game(), simtest.Setup{})
	for i := range 16 {
		m.Join(fmt.Sprint(i))
	}
	m.Step(1)
	var furthest fixed.Num
	for _, f := range simtest.All[brawl.Fighter](m) {
		furthest = fixed.Max(furthest, fixed.Max(f.Motion.Pos.X.Abs(), f.Motion.Pos.Y.Abs()))
		if f.HP != 100 {
			t.Errorf("a new fighter has %d hp", f.HP)
		}
	}
	if furthest.Ceil() != 5 {
		t.Errorf("the furthest spawn is %v out", furthest)
	}
}

func TestWalk(t *testing.T) {
	m := simtest.New(t, brawl.Game(), simtest.Setup{})
	p := join(m, "a", fixed.Vec{})
	m.Step(1)
	p.Send(brawl.Walk{To: fixed.V(3, 4)})
	m.Step(sim.Second)
	if f := fighter(p); !f.Motion.Pos.Within(at("0.72", "0.96"), fixed.Ratio(1, 10000)) {
		t.Errorf("after a second the fighter is at %v", f.Motion.Pos)
	}
	m.StepUntil(4*sim.Second, func() bool { return !fighter(p).Walking })
	if f := fighter(p); !f.Motion.Pos.Within(fixed.V(3, 4), fixed.Ratio(1, 20)) || !f.Motion.Vel.IsZero() {
		t.Errorf("the walk ended with %+v", f.Motion)
	}

	p.Send(brawl.Walk{To: fixed.V(500, 4)})
	m.Step(20 * sim.Second)
	if x := fighter(p).Motion.Pos.X; x.Round() != 12 {
		t.Errorf("a walk off the field ended at %v", x)
	}
	p.Send(brawl.Walk{})
	p.Drop()
	if m.Step(1); fighter(p).Walking {
		t.Error("a dropped player walks on")
	}
}

func TestRayHitsTheFirstFighterInReach(t *testing.T) {
	for _, c := range []struct {
		name   string
		others []fixed.Vec
		hp     []uint16
	}{
		{"the nearer of two", []fixed.Vec{at("0", "6"), at("0", "3")}, []uint16{100, 100, 75}},
		{"the end of the ray", []fixed.Vec{at("0", "20.49")}, []uint16{100, 75}},
		{"beyond it", []fixed.Vec{at("0", "20.51")}, []uint16{100, 100}},
		{"a graze", []fixed.Vec{at("0.51", "3"), at("0.49", "6")}, []uint16{100, 100, 75}},
		{"behind", []fixed.Vec{at("0", "-2")}, []uint16{100, 100}},
	} {
		m := simtest.New(t, brawl.Game(), simtest.Setup{})
		p := join(m, "a", fixed.Vec{})
		for _, pos := range c.others {
			join(m, "b", pos)
		}
		p.Send(brawl.Attack{At: fixed.V(0, 1)})
		m.Sync()
		var hp []uint16
		for _, f := range simtest.All[brawl.Fighter](m) {
			hp = append(hp, f.HP)
		}
		if !slices.Equal(hp, c.hp) || fighter(p).Facing.Dir() != fixed.V(0, 1) {
			t.Errorf("%s: hp are %v, want %v; the attacker faces %v", c.name, hp, c.hp, fighter(p).Facing)
		}
		if s := simtest.Received[brawl.Strike](p); len(s) != 1 || (s[0].Target != 0) != slices.Contains(c.hp, 75) {
			t.Errorf("%s: the events are %v", c.name, s)
		}
	}
}

func TestAttackIsRefusedWhileBusy(t *testing.T) {
	m := simtest.New(t, brawl.Game(), simtest.Setup{})
	p := join(m, "a", fixed.Vec{})
	p.Send(brawl.Attack{})
	m.Step(attackTime - 1)
	p.Send(brawl.Attack{})
	m.Step(1)
	wantRefusals(t, p, "you are already attacking")

	p.Send(brawl.Attack{})
	p.Send(brawl.Walk{To: fixed.V(5, 0)})
	if m.Step(attackTime); !fighter(p).Motion.Pos.IsZero() {
		t.Error("the fighter walked during an attack")
	}
	p.Send(brawl.Attack{})
	if m.Step(1); fighter(p).Motion.Pos.IsZero() {
		t.Error("the walk did not follow the attack")
	}
	wantRefusals(t, p, "you are already attacking", "you cannot attack while walking")
}

func TestDeathAndRespawn(t *testing.T) {
	m := simtest.New(t, brawl.Game(), simtest.Setup{})
	a, b := join(m, "a", fixed.Vec{}), join(m, "b", fixed.V(3, 0))
	b.Send(brawl.Respawn{})
	for range 4 {
		a.Send(brawl.Attack{At: fixed.V(3, 0)})
		m.Step(attackTime)
	}
	grave, over := entity.Mine[brawl.Grave](b.View())
	if _, alive := entity.Mine[brawl.Fighter](b.View()); alive || !over || grave.Killer != "a" {
		t.Fatalf("after four hits, alive is %v and the grave is %+v", alive, grave)
	}
	if kills := simtest.Received[brawl.Kill](a); len(kills) != 1 || kills[0] != (brawl.Kill{Victim: b.ID, By: a.ID}) {
		t.Errorf("the kills are %v", kills)
	}
	b.Send(brawl.Walk{})
	b.Send(brawl.Attack{})
	b.Send(brawl.Respawn{})
	m.Step(3 * sim.Second)
	b.Send(brawl.Respawn{})
	m.Step(1)
	wantRefusals(t, b, "you are still alive", "your fighter is dead", "your fighter is dead", "it is too soon to play again")
	if fighter(b).HP != 100 || len(simtest.All[brawl.Grave](m)) != 0 {
		t.Errorf("after the respawn: %+v", fighter(b))
	}
}

func TestLateJoinerSeesHPAndLeaverDisappears(t *testing.T) {
	m := simtest.New(t, brawl.Game(), simtest.Setup{})
	a := join(m, "a", fixed.Vec{})
	join(m, "b", fixed.V(3, 0))
	a.Send(brawl.Attack{At: fixed.V(3, 0)})
	m.Step(sim.Second)
	late := m.Join("late")
	seen := func() (s string) {
		m.Sync()
		for f := range entity.All[brawl.Fighter](late.View()) {
			s += fmt.Sprint(f.Name, "=", f.HP, " ")
		}
		return s
	}
	if got := seen(); got != "a=100 b=75 late=100 " {
		t.Errorf("the late joiner sees %s", got)
	}
	a.Leave()
	if got := seen(); got != "b=75 late=100 " {
		t.Errorf("after one left: %s", got)
	}
}

// shoot aims at a target that walks across the line of fire. The ray passes this far inside the
// trailing edge of the target as the shooter's client has it, and reaches the server lag ticks later.
func shoot(t *testing.T, options map[string]any, inside string, lag sim.Tick, restart bool) (hit bool) {
	t.Helper()
	m := simtest.New(t, brawl.Game(), simtest.Setup{Options: options})
	shooter, target := join(m, "shooter", fixed.V(0, -10)), join(m, "target", fixed.V(-2, 0))
	target.Send(brawl.Walk{To: fixed.V(10, 0)})
	m.Step(2*sim.Second - 6)
	drawn, _ := entity.Get[brawl.Fighter](shooter.View(), fighter(target).ID)
	// A straight walk costs no patches, so the client carries it on from the last one.
	seen := m.Tick()
	aim := drawn.Motion.Next(fixed.Ratio(int64(seen-shooter.View().Tick()), 60)).Add(at("-0.5", "0")).Add(at(inside, "0"))
	if restart {
		m.Restart(brawl.Game())
	}
	m.Step(seen + lag - 1 - m.Tick())
	shooter.SendSeen(seen, brawl.Attack{At: aim})
	m.Step(1)
	return fighter(target).HP < 100
}

func TestLagCompensation(t *testing.T) {
	off := map[string]any{"rewind": 0}
	// A round trip of 150 ms is 9 ticks, and a client that draws 100 ms behind adds 6.
	for _, lag := range []sim.Tick{9, 15} {
		if !shoot(t, nil, "0.1", lag, false) {
			t.Errorf("%d ticks: a shot inside the edge missed", lag)
		}
		if !shoot(t, nil, "0.1", lag, true) {
			t.Errorf("%d ticks: it missed across a restart", lag)
		}
		if shoot(t, nil, "-0.1", lag, false) {
			t.Errorf("%d ticks: a shot outside the edge hit", lag)
		}
		if shoot(t, off, "0.1", lag, false) {
			t.Errorf("%d ticks: it hit without compensation", lag)
		}
	}
}

func TestLookingBackIsClampedAt400ms(t *testing.T) {
	// A claim of a second is judged 24 ticks back, by when the target had gone 36 × 0.02 further.
	if shoot(t, nil, "0.70", sim.Second, false) || !shoot(t, nil, "0.74", sim.Second, false) {
		t.Error("the shot was not judged 400 ms back")
	}
}

func TestBotsFight(t *testing.T) {
	m := simtest.New(t, brawl.Game(), simtest.Setup{})
	for i := range 8 {
		m.JoinAs(simtest.Join{Name: fmt.Sprint(i), Bot: true})
	}
	m.StepUntil(120*sim.Second, func() bool { return len(simtest.All[brawl.Grave](m)) > 0 })
	grave := simtest.All[brawl.Grave](m)[0]
	m.StepUntil(6*sim.Second, func() bool { _, there := simtest.Get[brawl.Grave](m, grave.ID); return !there })
}

func TestDeterminism(t *testing.T) {
	simtest.CheckDeterminism(t, brawl.Game(), simtest.Setup{Seed: 1, Options: map[string]any{"speed": 6, "field": 5}}, 60*sim.Second)
}

func TestAScoreOutlastsItsFighterAndAnUpgradeAddsOne(t *testing.T) {
	m := simtest.New(t, brawl.Version1(), simtest.Setup{Options: map[string]any{"damage": 50, "mourning": 1}})
	a, b := join(m, "a", fixed.Vec{}), join(m, "b", fixed.V(3, 0))
	m.Step(sim.Second - m.Tick())
	m.Restart(brawl.Game())
	strike := func(by, target *simtest.Player, want string) {
		t.Helper()
		by.Send(brawl.Attack{At: fighter(target).Motion.Pos})
		m.Step(attackTime + 1)
		if got := fmt.Sprint(simtest.Of[brawl.Score](a).Kills, simtest.Of[brawl.Score](b).Kills); got != want {
			t.Fatalf("the kills are %s, want %s", got, want)
		}
	}
	strike(a, b, "0 0")
	strike(a, b, "1 0")
	b.Send(brawl.Respawn{})
	m.Step(1)
	strike(b, a, "1 0")
	strike(b, a, "1 1")
	a.Leave()
	m.Join("c")
	m.Step(1)
	if scores := simtest.All[brawl.Score](m); len(scores) != 2 || scores[0].Name != "b" || scores[1].Name != "c" {
		t.Errorf("the scores are %+v", scores)
	}
}
