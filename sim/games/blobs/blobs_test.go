package blobs_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/blobs"
	"github.com/tickhall/tickhall/sim/simtest"
)

var noFood = simtest.Setup{Options: map[string]any{"food": 0}}

// join seats a player at (x, 0).
func join(m *simtest.Match, name string, x int) *simtest.Player {
	p := m.Join(name)
	place(p, fixed.V(x, 0))
	return p
}

func place(p *simtest.Player, at fixed.Vec) {
	simtest.Set(p, func(b *blobs.Blob) { b.Motion.Teleport(at) })
}

func blob(p *simtest.Player) blobs.Blob { return simtest.Of[blobs.Blob](p) }

func feed(m *simtest.Match, p *simtest.Player, pieces int) {
	m.Edit(func(w *sim.World) {
		b, _ := sim.Of[blobs.Blob](w, sim.Player{ID: p.ID})
		for range pieces {
			sim.Spawn(w, blobs.Food{Pos: b.Motion.Pos})
		}
	})
	m.Step(1)
}

func board(p *simtest.Player) (names []string) {
	for r := range entity.All[blobs.Round](p.View()) {
		for _, rank := range r.Ranks[:r.Ranked] {
			names = append(names, rank.Name)
		}
	}
	return names
}

func TestSizeAndSpeedFollowWeight(t *testing.T) {
	for _, c := range []struct {
		pieces        int
		weight, speed float64
	}{{0, 2304, 300000.0 / 2304}, {7, 3004, 300000.0 / 3004}, {100, 12304, 30}} {
		m := simtest.New(t, blobs.Game(), noFood)
		p := join(m, "a", 0)
		feed(m, p, c.pieces)
		p.Send(blobs.Steer{Move: fixed.V(1, -1)})
		m.Step(sim.Second)
		b := blob(p)
		got := []float64{float64(b.Weight), b.Radius.Float64(), b.Motion.Pos.Len().Float64()}
		want := []float64{c.weight, 28 * math.Sqrt(c.weight) / 48, c.speed}
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-4 }) {
			t.Errorf("after %d pieces, weight, radius and speed are %v, want %v", c.pieces, got, want)
		}
	}
}

func TestMapEdgeAndDropStopABlob(t *testing.T) {
	m := simtest.New(t, blobs.Game(), noFood)
	a, b := join(m, "a", 0), join(m, "b", -500)
	a.Send(blobs.Steer{Move: fixed.V(1, -1)})
	b.Send(blobs.Steer{Move: fixed.V(0, 1)})
	b.Drop()
	m.Step(12 * sim.Second)
	if got := blob(a).Motion; got.Pos != fixed.V(960, -640) || !got.Vel.IsZero() {
		t.Errorf("in the corner: %+v", got)
	}
	if got := blob(b).Motion.Pos; got != fixed.V(-500, 0) {
		t.Errorf("a dropped player moved on to %v", got)
	}
}

func TestFoodIsRefilledEveryTwoSeconds(t *testing.T) {
	m := simtest.New(t, blobs.Game(), simtest.Setup{})
	m.Step(1)
	kinds := map[uint8]bool{}
	food := simtest.All[blobs.Food](m)
	for _, f := range food {
		kinds[f.Corners] = true
	}
	if len(food) != 100 || len(kinds) != 3 || !kinds[3] || !kinds[4] || !kinds[6] {
		t.Fatalf("%d pieces, with corners %v", len(food), kinds)
	}
	place(m.Join("a"), food[0].Pos)
	m.Step(2*sim.Second - 1)
	if n := len(simtest.All[blobs.Food](m)); n >= 100 {
		t.Fatalf("%d pieces before the refill", n)
	}
	m.Step(1)
	if n := len(simtest.All[blobs.Food](m)); n != 100 {
		t.Fatalf("%d pieces after the refill", n)
	}
}

func TestHeavierSwallowsLighter(t *testing.T) {
	m := simtest.New(t, blobs.Game(), noFood)
	a, b := join(m, "a", 0), join(m, "b", 200)
	feed(m, a, 1)
	feed(m, b, 2)
	a.Send(blobs.Steer{Move: fixed.V(1, 0)})
	m.StepUntil(2*sim.Second, func() bool { return blob(a).Weight == 2304 })
	if got := blob(b).Weight; got != 2404+2504 {
		t.Errorf("the winner weighs %d", got)
	}
	if blob(a).Motion.Pos.Within(blob(b).Motion.Pos, fixed.Int(100)) {
		t.Error("the loser was reborn next to the winner")
	}
	m.Sync()
	if got := simtest.Received[blobs.Swallowed](a); !slices.Equal(got, []blobs.Swallowed{{By: "b", Eater: b.ID, Victim: a.ID}}) {
		t.Errorf("the loser was told %v", got)
	}
}

func TestEqualsPassThroughUntilOneGains(t *testing.T) {
	m := simtest.New(t, blobs.Game(), noFood)
	a, b := join(m, "a", -100), join(m, "b", 0)
	a.Send(blobs.Steer{Move: fixed.V(1, 0)})
	m.Step(65)
	a.Send(blobs.Steer{})
	if x := blob(a).Motion.Pos.X.Round(); x != 39 || blob(a).Weight != 2304 || blob(b).Weight != 2304 {
		t.Fatalf("after passing: %+v and %+v", blob(a), blob(b))
	}
	feed(m, a, 1)
	m.Step(1)
	if got := blob(a).Weight; got != 2*2304+100 {
		t.Errorf("after gaining while they overlapped, it weighs %d", got)
	}
}

func TestWeightIsCapped(t *testing.T) {
	m := simtest.New(t, blobs.Game(), simtest.Setup{Options: map[string]any{"food": 0, "maxWeight": 2500}})
	p := join(m, "a", 0)
	if feed(m, p, 5); blob(p).Weight != 2500 {
		t.Errorf("it weighs %d", blob(p).Weight)
	}
}

func TestRoundOutlastsItsCreatorAndEndsWithAResult(t *testing.T) {
	m := simtest.New(t, blobs.Game(), noFood)
	creator, a, b := join(m, "creator", -500), join(m, "a", 0), join(m, "b", 500)
	feed(m, a, 1)
	m.Step(sim.Second / 2)
	if got := board(b); !slices.Equal(got, []string{"a", "creator", "b"}) {
		t.Errorf("the board is %v", got)
	}
	creator.Leave()
	m.Step(600*sim.Second - m.Tick())
	var result blobs.Result
	if m.Result(&result) {
		t.Fatal("the round ended early")
	}
	feed(m, b, 2)
	want := []sim.Rank{{Player: b.ID, Name: "b", Score: 2504}, {Player: a.ID, Name: "a", Score: 2404}}
	if !m.Result(&result) || result.Winner != b.ID || !slices.Equal(result.Ranks, want) {
		t.Fatalf("the result is %+v", result)
	}
	m.Rematch()
	if m.Step(1); m.Result(&result) || blob(b).Weight != 2304 {
		t.Error("the next round did not start afresh")
	}
}

func TestHugeShowsWhatIsNearAndTheWholeBoard(t *testing.T) {
	m := simtest.New(t, blobs.Game(), simtest.Setup{Preset: "huge"})
	me, near, far := join(m, "me", 0), join(m, "near", 790), join(m, "far", 9000)
	place(m.Join("above"), fixed.V(0, -600))
	feed(m, far, 50)
	m.Step(sim.Second / 2)
	var seen []entity.PlayerID
	for b := range entity.All[blobs.Blob](me.View()) {
		seen = append(seen, b.Player)
	}
	if !slices.Equal(seen, []entity.PlayerID{me.ID, near.ID}) {
		t.Errorf("the player sees players %v", seen)
	}
	food := simtest.All[blobs.Food](m)
	for _, f := range food {
		_, held := entity.Get[blobs.Food](me.View(), f.ID)
		if want := f.Pos.X.Abs().Less(fixed.Int(808)) && f.Pos.Y.Abs().Less(fixed.Int(458)); held != want {
			t.Errorf("food at %v: held is %v", f.Pos, held)
		}
	}
	if got := board(me); len(food) < 9990 || len(got) != 4 || got[0] != "far" {
		t.Errorf("%d pieces of food, and the board is %v", len(food), got)
	}
}

func TestBotsGrow(t *testing.T) {
	m := simtest.New(t, blobs.Game(), simtest.Setup{Options: map[string]any{"refill": 30 * 60}})
	for i := range 6 {
		m.JoinAs(simtest.Join{Name: fmt.Sprint(i), Bot: true})
	}
	m.Step(25 * sim.Second)
	if left := len(simtest.All[blobs.Food](m)); left > 50 {
		t.Errorf("the bots left %d pieces of food", left)
	}
}

func TestDeterminism(t *testing.T) {
	small := map[string]any{"round": 20 * 60, "refill": 5 * 60, "view": map[string]any{"x": 600, "y": 400}}
	simtest.CheckDeterminism(t, blobs.Game(), simtest.Setup{Seed: 1, Options: small}, 45*sim.Second)
}

func TestASpectatorOfTheHugeMapSeesTheLeader(t *testing.T) {
	m := simtest.New(t, blobs.Game(), simtest.Setup{Preset: "huge", Options: map[string]any{"food": 0}})
	players, watcher := []*simtest.Player{join(m, "a", -5000), join(m, "b", 5000)}, m.Spectate()
	for i, leader := range players {
		simtest.Set(leader, func(b *blobs.Blob) { b.Weight += int32(i + 1) })
		m.Step(sim.Second / 2)
		m.Sync()
		if seen := slices.Collect(entity.All[blobs.Blob](watcher.View())); len(seen) != 1 || seen[0].Player != leader.ID {
			t.Errorf("player %d leads, and the spectator sees %+v", leader.ID, seen)
		}
	}
}
