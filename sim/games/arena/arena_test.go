package arena_test

import (
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/simtest"
)

var (
	east = fixed.Angle{}
	west = fixed.Degrees(fixed.Int(180))
)

func put(p *simtest.Player, x, y int) {
	simtest.Set(p, func(f *arena.Fighter) { f.Motion.Teleport(fixed.V(x, y)) })
}

func fighter(p *simtest.Player) arena.Fighter { return simtest.Of[arena.Fighter](p) }

// duel has ann 300 to the west of bob.
func duel(t *testing.T, setup simtest.Setup) (m *simtest.Match, ann, bob *simtest.Player) {
	m = simtest.New(t, arena.Game(), setup)
	ann, bob = m.Join("ann"), m.Join("bob")
	m.Start()
	put(ann, 100, 100)
	put(bob, 400, 100)
	m.Step(1)
	return m, ann, bob
}

func near(t *testing.T, got, want fixed.Vec) {
	t.Helper()
	if !got.Within(want, fixed.Ratio(1, 100)) {
		t.Fatalf("at %v, want %v", got, want)
	}
}

func TestWalksAtOneSpeedWhateverIsSent(t *testing.T) {
	m, ann, bob := duel(t, simtest.Setup{})
	bob.Send(arena.Steer{Move: fixed.V(1, 1)})
	for range sim.Second {
		for range 3 {
			ann.Send(arena.Steer{Move: fixed.Vec{Y: fixed.Ratio(1, 10)}})
		}
		m.Step(1)
	}
	near(t, fighter(ann).Motion.Pos, fixed.V(100, 300))
	near(t, fighter(bob).Motion.Pos, fixed.Vec{X: fixed.MustParse("541.421"), Y: fixed.MustParse("241.421")})
}

func TestClassicWalksAtHalfTheSpeed(t *testing.T) {
	m, ann, _ := duel(t, simtest.Setup{Preset: "classic"})
	ann.Send(arena.Steer{Move: fixed.V(-1, 0)})
	m.Step(sim.Second)
	near(t, fighter(ann).Motion.Pos, fixed.V(0, 100))
	m.Sync()
	if seen, _ := entity.Mine[arena.Fighter](ann.View()); !seen.Motion.Pos.Within(fighter(ann).Motion.Pos, fixed.Ratio(1, 10)) {
		t.Fatalf("ann sees herself at %v, and is at %v", seen.Motion.Pos, fighter(ann).Motion.Pos)
	}
	m.Step(10 * sim.Second)
	near(t, fighter(ann).Motion.Pos, fixed.V(-430, 100))
}

func TestStopsAtTheEdgeAndCostsNothingThere(t *testing.T) {
	m, ann, bob := duel(t, simtest.Setup{})
	ann.Send(arena.Steer{Move: fixed.V(-1, 0)})
	m.Step(sim.Second)
	near(t, fighter(ann).Motion.Pos, fixed.V(25, 100))
	before := bob.Bytes()
	m.Step(5 * sim.Second)
	if cost := bob.Bytes() - before; cost > 5*5 {
		t.Fatalf("pushing against the edge for 5 s cost %d bytes, more than the heartbeats", cost)
	}
}

func TestRefusesAMoveOutOfRange(t *testing.T) {
	_, ann, _ := duel(t, simtest.Setup{})
	ann.Send(arena.Steer{Move: fixed.V(2, 0)})
	if want := []string{"command steer: move: 2 is above the most allowed, 1"}; !slices.Equal(ann.Refusals(), want) {
		t.Fatalf("refusals %q", ann.Refusals())
	}
}

func TestABulletStartsAtItsOwnerAndHitsAnother(t *testing.T) {
	m, ann, bob := duel(t, simtest.Setup{})
	ann.Send(arena.Fire{Aim: east})
	m.Step(1)
	near(t, simtest.All[arena.Bullet](m)[0].Motion.Pos, fixed.V(100, 100))
	m.Step(27)
	near(t, simtest.All[arena.Bullet](m)[0].Motion.Pos, fixed.V(370, 100))
	m.Sync()
	hits := simtest.Received[arena.Hit](bob)
	if len(hits) != 1 || hits[0].Target != fighter(bob).ID || hits[0].By != fighter(ann).ID {
		t.Fatalf("hits %+v", hits)
	}
	if seen, _ := entity.Mine[arena.Fighter](bob.View()); seen.HP != 100-hits[0].Damage || fighter(ann).HP != 100 {
		t.Fatalf("bob sees %d hp after %+v, and ann has %d", seen.HP, hits[0], fighter(ann).HP)
	}
	if left := simtest.All[arena.Bullet](m); len(left) != 0 {
		t.Fatalf("the bullet flies on: %+v", left)
	}
}

func TestAFastBulletCannotPassThrough(t *testing.T) {
	m, ann, _ := duel(t, simtest.Setup{Options: map[string]any{"bulletSpeed": 60000}})
	ann.Send(arena.Fire{Aim: east})
	m.Step(2)
	if hits := simtest.Events[arena.Hit](m); len(hits) != 1 {
		t.Fatalf("hits %+v", hits)
	}
}

func TestABulletIsAPointByDefaultAndRoundInClassic(t *testing.T) {
	for _, c := range []struct {
		preset   string
		by, hits int
	}{{"", 24, 1}, {"", 26, 0}, {"classic", 59, 1}, {"classic", 61, 0}} {
		m, ann, bob := duel(t, simtest.Setup{Preset: c.preset})
		put(bob, 400, 100+c.by)
		ann.Send(arena.Fire{Aim: east})
		m.Step(sim.Second)
		if got := len(simtest.Events[arena.Hit](m)); got != c.hits {
			t.Errorf("preset %q, passing at %d: %d hits, want %d", c.preset, c.by, got, c.hits)
		}
	}
}

func TestABulletEndsAtTheEdgeOrAfterTwoSeconds(t *testing.T) {
	m, ann, bob := duel(t, simtest.Setup{})
	put(bob, 100, 1000)
	ann.Send(arena.Fire{Aim: west})
	bob.Send(arena.Fire{Aim: east})
	for _, c := range []struct {
		after sim.Tick
		left  int
	}{{10, 2}, {2, 1}, {108, 1}, {1, 0}} {
		if m.Step(c.after); len(simtest.All[arena.Bullet](m)) != c.left {
			t.Fatalf("tick %d: bullets %+v, want %d", m.Tick(), simtest.All[arena.Bullet](m), c.left)
		}
	}
}

func TestTheServerEnforcesTheCooldown(t *testing.T) {
	m, ann, _ := duel(t, simtest.Setup{})
	put(ann, 1000, 1000)
	for range sim.Second {
		ann.Send(arena.Fire{Aim: east})
		m.Step(1)
	}
	if n := len(simtest.All[arena.Bullet](m)); n != 4 || len(ann.Refusals()) != 56 {
		t.Fatalf("%d bullets and %d refusals in a second", n, len(ann.Refusals()))
	}
}

// volley has ann fire east that many times, and waits for the last bullet to land.
func volley(m *simtest.Match, ann *simtest.Player, shots int) {
	for range shots {
		ann.Send(arena.Fire{Aim: east})
		m.Step(15)
	}
	m.Step(30)
}

func TestHalfOfTheHitsAreCritsByTheSeed(t *testing.T) {
	play := func(seed uint64) []arena.Hit {
		m, ann, _ := duel(t, simtest.Setup{Seed: seed, Options: map[string]any{"hp": 60000}})
		volley(m, ann, 400)
		return simtest.Events[arena.Hit](m)
	}
	hits, crits := play(1), 0
	for _, h := range hits {
		if h.Crit {
			crits++
		}
		if want := map[bool]uint16{false: 5, true: 10}[h.Crit]; h.Damage != want {
			t.Fatalf("%+v should do %d", h, want)
		}
	}
	if len(hits) != 400 || crits < 170 || crits > 230 {
		t.Errorf("%d crits in %d hits", crits, len(hits))
	}
	if !slices.Equal(hits, play(1)) || slices.Equal(hits, play(2)) {
		t.Error("the crits do not follow from the seed")
	}
}

func TestClassicCritsFollowTheirSequence(t *testing.T) {
	m, ann, bob := duel(t, simtest.Setup{Preset: "classic", Seed: 9})
	volley(m, ann, 6)
	var crits []bool
	for _, h := range simtest.Events[arena.Hit](m) {
		crits = append(crits, h.Crit)
	}
	if want := []bool{false, true, false, true, true, false}; !slices.Equal(crits, want) || fighter(bob).HP != 55 {
		t.Fatalf("crits %v and %d hp, want %v and 55", crits, fighter(bob).HP, want)
	}
}

func TestADeathScoresAndRespawns(t *testing.T) {
	m, ann, bob := duel(t, simtest.Setup{})
	simtest.Set(bob, func(f *arena.Fighter) { f.HP = 3 })
	volley(m, ann, 1)
	a, b := fighter(ann), fighter(bob)
	if deaths := simtest.Received[arena.Death](ann); !slices.Equal(deaths, []arena.Death{{Victim: b.ID, By: a.ID}}) {
		t.Errorf("deaths %+v", deaths)
	}
	if a.Score != 1 || b.Score != 0 || b.HP != 100 || b.Motion.Pos == fixed.V(400, 100) {
		t.Errorf("after the kill: %+v and %+v", a, b)
	}
}

func TestInClassicTheLastOneStandingWins(t *testing.T) {
	m := simtest.New(t, arena.Game(), simtest.Setup{Preset: "classic"})
	ann, bob, cy := m.Join("ann"), m.Join("bob"), m.Join("cy")
	if m.Step(10); len(simtest.All[arena.Fighter](m)) != 0 {
		t.Fatal("there are fighters in the waiting room")
	}
	m.Start()
	put(ann, -300, 0)
	put(bob, 0, 0)
	put(cy, 0, 250)
	volley(m, ann, 20)
	var result arena.Result
	if n := len(simtest.All[arena.Fighter](m)); n != 2 || m.Result(&result) {
		t.Fatalf("with bob out there are %d fighters, and the result is %+v", n, result)
	}
	bob.Send(arena.Fire{})
	cy.Leave()
	if m.Step(1); !m.Result(&result) || result != (arena.Result{Winner: ann.ID, Name: "ann"}) {
		t.Fatalf("result %+v", result)
	}
	if want := []string{"you are out of this round"}; !slices.Equal(bob.Refusals(), want) {
		t.Errorf("bob's refusals: %q", bob.Refusals())
	}
	m.Rematch()
	m.Start()
	if m.Step(1); fighter(bob).HP != 100 || m.Result(&result) {
		t.Errorf("in the rematch: %+v", fighter(bob))
	}
}

func TestADroppedFighterStopsAndOneWhoLeavesIsGone(t *testing.T) {
	m, ann, bob := duel(t, simtest.Setup{})
	ann.Send(arena.Steer{Move: fixed.V(0, 1)})
	m.Step(30)
	ann.Drop()
	m.Step(30)
	near(t, fighter(ann).Motion.Pos, fixed.V(100, 200))
	ann.Leave()
	m.Sync()
	if seen := slices.Collect(entity.All[arena.Fighter](bob.View())); len(seen) != 1 || seen[0].Name != "bob" {
		t.Fatalf("bob sees %+v", seen)
	}
}

func TestTheBotTurnsAndFiresTwiceASecond(t *testing.T) {
	m := simtest.New(t, arena.Game(), simtest.Setup{})
	bot := m.JoinAs(simtest.Join{Name: "bot", Bot: true})
	m.Step(1)
	turns, lastID, heading := 0, fighter(bot).ID, fixed.Vec{}
	for range 100 * sim.Second {
		m.Step(1)
		if h := fighter(bot).Heading; h != heading {
			turns, heading = turns+1, h
		}
		for _, b := range simtest.All[arena.Bullet](m) {
			lastID = max(lastID, b.ID)
		}
	}
	if shots := lastID - fighter(bot).ID; shots < 198 || shots > 200 || turns < 190 || turns > 210 || len(bot.Refusals()) > 0 {
		t.Fatalf("in 100 s: %d shots, %d turns, refusals %q", shots, turns, bot.Refusals())
	}
}

func TestDeterminism(t *testing.T) {
	for seed := range uint64(3) {
		simtest.CheckDeterminism(t, arena.Game(), simtest.Setup{Seed: seed}, 20*sim.Second)
		simtest.CheckDeterminism(t, arena.Game(), simtest.Setup{Seed: seed, Preset: "classic"}, 40*sim.Second)
	}
}

func TestOpponentsFindAndHitEachOther(t *testing.T) {
	game := arena.Game()
	game.NewBot = game.NewOpponent
	for _, preset := range []string{"", "classic"} {
		m := simtest.New(t, game, simtest.Setup{Seed: 1, Preset: preset})
		a, b := m.JoinAs(simtest.Join{Name: "a", Bot: true}), m.JoinAs(simtest.Join{Name: "b", Bot: true})
		if preset == "classic" {
			m.Start()
		}
		m.StepUntil(40*sim.Second, func() bool { return len(simtest.Received[arena.Death](a)) > 0 })
		if refusals := append(a.Refusals(), b.Refusals()...); len(refusals) > 0 {
			t.Errorf("preset %q: refusals %q", preset, refusals)
		}
	}
}
