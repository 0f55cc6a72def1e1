package yard_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/yard"
	"github.com/tickhall/tickhall/sim/simtest"
)

var (
	// The strip along y = 57 is clear from x = 8 to 55, and the outer wall begins at y = 59.
	strip = fixed.V(10, 57)
	east  = fixed.V(1, 0)
)

func open(t *testing.T, options map[string]any) *simtest.Match {
	return simtest.New(t, yard.Game(), simtest.Setup{Options: options})
}

// join seats a player this far east along the strip.
func join(m *simtest.Match, name string, x int) *simtest.Player {
	p := m.Join(name)
	place(p, strip.Add(fixed.V(x, 0)))
	m.Step(1)
	return p
}

func place(p *simtest.Player, at fixed.Vec) {
	simtest.Set(p, func(k *yard.Walker) { k.Motion.Teleport(at) })
}

func walker(p *simtest.Player) yard.Walker { return simtest.Of[yard.Walker](p) }

// bring adds a crate, and returns a function that looks it up.
func bring(m *simtest.Match, at fixed.Vec) func() yard.Crate {
	var id entity.ID
	m.Edit(func(w *sim.World) { id = sim.Spawn(w, yard.Crate{Motion: entity.Motion{Pos: at}}).ID })
	m.Step(1)
	return func() yard.Crate { c, _ := simtest.Get[yard.Crate](m, id); return c }
}

// arm has the player pick up a new crate.
func arm(m *simtest.Match, p *simtest.Player) func() yard.Crate {
	crate := bring(m, walker(p).Motion.Pos.Sub(east))
	p.Send(yard.Lift{})
	m.Step(1)
	return crate
}

func near(a, b fixed.Vec) bool { return a.Within(b, fixed.Ratio(1, 50)) }

func wantRefusals(t *testing.T, p *simtest.Player, want ...string) {
	t.Helper()
	if !slices.Equal(p.Refusals(), want) {
		t.Errorf("refusals are %q, want %q", p.Refusals(), want)
	}
}

func TestLevel(t *testing.T) {
	m := open(t, nil)
	p := m.Join("a")
	m.Step(1)
	before, barrels := simtest.All[yard.Crate](m), 0
	m.Step(2 * sim.Second)
	for i, c := range simtest.All[yard.Crate](m) {
		if c.Barrel {
			barrels++
		}
		if c.Motion != before[i].Motion || !c.Physics.Resting() {
			t.Errorf("the crate at %v does not start at rest", before[i].Motion.Pos)
		}
	}
	if len(before) != 30 || barrels != 12 {
		t.Errorf("%d crates, of which %d are barrels", len(before), barrels)
	}
	if at := walker(p).Motion.Pos; at.Dist(fixed.V(30, 30)) != fixed.Int(5) {
		t.Errorf("%v is not one of the map's spawn points", at)
	}
}

func TestWalkingAndSliding(t *testing.T) {
	m := open(t, nil)
	p := join(m, "a", 0)
	p.Send(yard.Steer{Move: east})
	m.Step(sim.Second)
	if k := walker(p); !near(k.Motion.Pos, fixed.V(15, 57)) || k.Action != yard.Move {
		t.Errorf("after a second: %+v", k)
	}
	p.Send(yard.Steer{Move: fixed.V(1, 1)})
	m.Step(2 * sim.Second)
	// It has gone 10/√2 east, and lies against the wall.
	want := fixed.Vec{X: fixed.MustParse("22.07"), Y: fixed.MustParse("58.55")}
	if k := walker(p); !near(k.Motion.Pos, want) || k.Facing.Degrees().Round() != 45 || !k.Motion.Vel.Y.IsZero() {
		t.Errorf("after sliding: %+v", k)
	}
	p.Drop()
	if m.Step(1); walker(p).Action != yard.Idle || !walker(p).Motion.Vel.IsZero() {
		t.Errorf("after a drop: %+v", walker(p))
	}
}

func TestPushedCratesSpinAndPushEachOther(t *testing.T) {
	m := open(t, nil)
	p := join(m, "a", 0)
	first, second := bring(m, fixed.V(12, 57)), bring(m, fixed.Vec{X: fixed.Int(14), Y: fixed.MustParse("56.4")})
	p.Send(yard.Steer{Move: east})
	m.Step(sim.Second)
	p.Send(yard.Steer{})
	m.StepUntil(8*sim.Second, func() bool { a, b := first(), second(); return a.Physics.Resting() && b.Physics.Resting() })
	if a, b := first(), second(); a.Motion.Pos.X.Floor() < 13 || b.Motion.Pos.X.Floor() < 15 || b.Angle == (fixed.Angle{}) {
		t.Errorf("the crates ended at %v and %v, turned by %v", a.Motion.Pos, b.Motion.Pos, b.Angle)
	}
}

func TestLiftAndPutDown(t *testing.T) {
	m := open(t, nil)
	p, rival := join(m, "a", 0), join(m, "b", 0)
	p.Send(yard.Lift{})
	p.Send(yard.Throw{})
	crate := arm(m, p)
	rival.Send(yard.Lift{})
	p.Send(yard.Steer{Move: east})
	m.Step(sim.Second)
	if !crate().Carried || walker(p).Load != crate().ID {
		t.Fatalf("not carried: %+v", crate())
	}
	p.Send(yard.Steer{})
	p.Send(yard.Lift{})
	m.Step(sim.Second)
	if c := crate(); c.Carried || walker(p).Load != 0 || !near(c.Motion.Pos, fixed.Vec{X: fixed.MustParse("15.95"), Y: strip.Y}) {
		t.Errorf("put down: %+v", c)
	}
	wantRefusals(t, p, "there is no crate in reach", "you are not carrying anything")
	wantRefusals(t, rival, "there is no crate in reach")
}

func TestCratesDoNotPassWalls(t *testing.T) {
	m := open(t, nil)
	p := join(m, "a", 0)
	crate := arm(m, p)
	south := yard.Throw{Aim: fixed.V(0, 1).Angle()}
	place(p, fixed.V(10, 58))
	p.Send(south)
	place(p, strip)
	p.Send(south)
	m.Step(3 * sim.Second)
	wantRefusals(t, p, "a wall is in the way")
	if c := crate(); c.Carried || c.Motion.Pos.Y.Floor() > 58 {
		t.Errorf("thrown at the wall: %+v", c)
	}
}

func TestThrowHurtsAndDowns(t *testing.T) {
	m := open(t, nil)
	p, victim := join(m, "a", 0), join(m, "b", 4)
	arm(m, p)
	p.Send(yard.Throw{})
	thrown := m.Tick()
	if m.Step(1); walker(p).Action != yard.Attack {
		t.Errorf("the thrower's action is %d", walker(p).Action)
	}
	m.Step(sim.Second)
	if walker(victim).HP != 50 || walker(p).HP != 100 || walker(p).Action != yard.Idle {
		t.Fatalf("after a throw: %+v and %+v", walker(p), walker(victim))
	}

	place(p, fixed.V(24, 57))
	place(victim, fixed.V(28, 57))
	m.Step(1)
	arm(m, p)
	load := arm(m, victim)
	m.Step(thrown + 2*sim.Second - 1 - m.Tick())
	p.Send(yard.Throw{})
	m.Step(1)
	p.Send(yard.Throw{})
	m.StepUntil(sim.Second, func() bool { return walker(victim).HP == 0 })
	wantRefusals(t, p, "you cannot throw again yet")

	fell := walker(victim).Motion.Pos
	victim.Send(yard.Steer{Move: east})
	victim.Send(yard.Lift{})
	m.Step(3*sim.Second - 1)
	if k := walker(victim); k.Action != yard.Death || k.Motion.Pos != fell || k.Load != 0 || load().Carried {
		t.Errorf("while down: %+v", k)
	}
	if m.Step(1); walker(victim).HP != 100 || walker(victim).Action != yard.Move {
		t.Errorf("after 3 s: %+v", walker(victim))
	}
	wantRefusals(t, victim, "you are down")
	if kills := simtest.Received[yard.Kill](p); !slices.Equal(kills, []yard.Kill{{Victim: walker(victim).ID, By: walker(p).ID}}) {
		t.Errorf("the kills are %v", kills)
	}
	if hits := simtest.Received[yard.Hit](p); len(hits) != 2 || hits[1].By != walker(p).ID {
		t.Errorf("the events are %v", hits)
	}
}

func TestSpentCrateIsHarmless(t *testing.T) {
	m := open(t, nil)
	p, other := join(m, "a", 0), join(m, "b", 20)
	crate := arm(m, p)
	p.Send(yard.Throw{})
	m.Step(sim.Second)
	other.Send(yard.Steer{Move: east.Neg()})
	m.StepUntil(3*sim.Second, func() bool { return crate().Motion.Vel.X.Sign() < 0 })
	if hp := walker(other).HP; hp != 100 {
		t.Errorf("walking into it left %d hp", hp)
	}
}

func TestCoinsGoIntoAPrivatePurse(t *testing.T) {
	m := open(t, nil)
	p, other := join(m, "a", 0), join(m, "b", 5)
	coin := simtest.All[yard.Coin](m)[0]
	place(p, coin.Pos)
	place(other, coin.Pos)
	m.Step(20 * sim.Second)
	mine, _ := entity.Mine[yard.Walker](p.View())
	theirs, _ := entity.Get[yard.Walker](other.View(), mine.ID)
	if mine.Purse != 1 || walker(other).Purse != 0 || theirs.Name != "a" || theirs.Purse != 0 {
		t.Errorf("the owner sees %d coins, another sees %d and has %d", mine.Purse, theirs.Purse, walker(other).Purse)
	}
	if m.Step(1); walker(p).Purse != 2 {
		t.Error("the coin did not come back")
	}
}

func visit(m *simtest.Match, account string, earn uint32) yard.Walker {
	p := m.JoinAs(simtest.Join{Name: "someone", Account: account})
	m.Sync()
	k, _ := entity.Mine[yard.Walker](p.View())
	simtest.Set(p, func(k *yard.Walker) { k.Purse += earn; k.Motion.Teleport(strip) })
	p.Leave()
	m.Step(1)
	return k
}

func TestReturningPlayer(t *testing.T) {
	m, long := open(t, nil), strings.Repeat("x", 500)
	if !visit(m, long+"a", 7).New {
		t.Error("a first visit is not new")
	}
	m.Restart(yard.Game())
	if k := visit(m, long+"b", 0); !k.New || k.Purse != 0 {
		t.Errorf("another account: %+v", k)
	}
	if k := visit(m, long+"a", 0); k.New || k.Purse != 7 || k.Motion.Pos != strip {
		t.Errorf("a second visit: %+v", k)
	}
}

func TestTwoSeatsOfOneAccountNeitherCopyNorLoseCoins(t *testing.T) {
	m := open(t, nil)
	visit(m, "a", 7)
	first := join(m, "a", 5)
	crate := arm(m, first)
	visit(m, "a", 3)
	first.Leave()
	if k := visit(m, "a", 0); k.Purse != 10 || crate().Carried {
		t.Errorf("the purse holds %d, and carried is %v", k.Purse, crate().Carried)
	}
}

func TestGuestsDoNotCrowdOutSavers(t *testing.T) {
	m := open(t, map[string]any{"lockers": 3})
	visit(m, "saver", 7)
	for i := range 10 {
		visit(m, fmt.Sprint("guest ", i), 0)
	}
	if visit(m, "saver", 0).Purse != 7 || visit(m, "guest 8", 0).New || !visit(m, "guest 7", 0).New {
		t.Error("the yard should remember the saver and the last two guests")
	}
}

func withBots(t *testing.T, seed uint64, n int) (*simtest.Match, []*simtest.Player) {
	m := simtest.New(t, yard.Game(), simtest.Setup{Seed: seed})
	var bots []*simtest.Player
	for i := range n {
		bots = append(bots, m.JoinAs(simtest.Join{Name: fmt.Sprint(i), Bot: true}))
	}
	return m, bots
}

func TestViewsStayWithinThresholdsAndRestCostsOnlyHeartbeats(t *testing.T) {
	m, bots := withBots(t, 1, 8)
	p := join(m, "watcher", 0)
	for m.Tick() < 40*sim.Second {
		m.Sync()
		sincePatch := fixed.Ratio(int64(m.Tick()-p.View().Tick()), 60)
		for _, k := range simtest.All[yard.Walker](m) {
			if held, _ := entity.Get[yard.Walker](p.View(), k.ID); !held.Motion.Next(sincePatch).Within(k.Motion.Pos, fixed.Ratio(1, 2)) {
				t.Fatalf("a walker at %v is held at %v", k.Motion.Pos, held.Motion.Pos)
			}
		}
		for _, c := range simtest.All[yard.Crate](m) {
			if at := c.Motion.Pos; at != at.Clamp(fixed.V(1, 1), fixed.V(59, 59)) {
				t.Fatalf("a crate has left the yard: %+v", c)
			}
			held, _ := entity.Get[yard.Crate](p.View(), c.ID)
			if !held.Motion.Next(sincePatch).Within(c.Motion.Pos, fixed.Ratio(1, 10)) || fixed.Ratio(1, 100).Less(held.Angle.Diff(c.Angle).Abs()) {
				t.Fatalf("%+v is held as %+v", c, held)
			}
		}
	}
	if len(simtest.Events[yard.Hit](m)) == 0 || !slices.ContainsFunc(bots, func(b *simtest.Player) bool { return walker(b).Purse > 0 }) {
		t.Error("the bots should throw crates and gather coins")
	}

	for _, b := range bots {
		b.Drop()
	}
	m.Step(25 * sim.Second)
	crates, bytes := simtest.All[yard.Crate](m), p.Bytes()
	m.Step(10 * sim.Second)
	const heartbeat = 5
	if got := p.Bytes() - bytes; got != 10*heartbeat || !slices.Equal(crates, simtest.All[yard.Crate](m)) {
		t.Errorf("ten seconds of rest cost %d bytes, or changed a crate", got)
	}
}

func TestFiftyRoomsAtOnce(t *testing.T) {
	hashes := make([]uint64, 50)
	var rooms sync.WaitGroup
	for i := range hashes {
		m, bots := withBots(t, uint64(i/2), 4)
		for _, b := range bots {
			simtest.Set(b, func(k *yard.Walker) { k.Motion.Teleport(fixed.V(11, 11)) })
		}
		rooms.Go(func() {
			m.Step(3 * sim.Second)
			hashes[i] = m.Hash()
		})
	}
	rooms.Wait()
	for i := 0; i < len(hashes); i += 2 {
		if hashes[i] != hashes[i+1] {
			t.Errorf("the two rooms with seed %d differ", i/2)
		}
	}
}

// This also restores a keyframe every second, and compares the hashes of each tick after it.
func TestDeterminism(t *testing.T) {
	simtest.CheckDeterminism(t, yard.Game(), simtest.Setup{Seed: 1}, 60*sim.Second)
}
