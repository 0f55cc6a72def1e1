package tanks_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/tanks"
	"github.com/tickhall/tickhall/sim/simtest"
)

var east, north = fixed.Angle{}, fixed.Degrees(fixed.Int(-90))

// duel has ann on the red team and bob on the blue, at these places and with no shields.
func duel(t *testing.T, annAt, bobAt fixed.Vec, options map[string]any) (m *simtest.Match, ann, bob *simtest.Player) {
	m = simtest.New(t, tanks.Game(), simtest.Setup{Options: options})
	ann, bob = m.Join("ann"), m.Join("bob")
	m.Step(1)
	put(ann, annAt)
	put(bob, bobAt)
	m.Sync()
	return m, ann, bob
}

func put(p *simtest.Player, at fixed.Vec) {
	simtest.Set(p, func(t *tanks.Tank) {
		t.Motion.Teleport(at)
		t.Shield.Stop()
	})
}

func spend(p *simtest.Player, item tanks.Item) {
	simtest.Set(p, func(t *tanks.Tank) { t.Bag.Add(item) })
	p.Send(tanks.Use{})
}

func inView[T any](p *simtest.Player) int { return len(slices.Collect(entity.All[T](p.View()))) }

func tileFor(p *simtest.Player, c entity.Cell) entity.Tile {
	grid, _ := entity.GridOf(p.View())
	return grid.At(c)
}

func TestEightPlayersMakeTwoTeamsOfFourEachOnTheirOwnSpawnPoint(t *testing.T) {
	m := simtest.New(t, tanks.Game(), simtest.Setup{})
	for i := range 8 {
		m.Join(fmt.Sprint("p", i))
	}
	m.Step(1)
	places, red := map[fixed.Vec]bool{}, 0
	for _, tank := range simtest.All[tanks.Tank](m) {
		if places[tank.Motion.Pos] = true; tank.Team == tanks.Red && tank.Motion.Pos.X.Less(fixed.Int(6)) {
			red++
		}
	}
	if red != 4 || len(places) != 8 {
		t.Errorf("%d tanks are at the red base, and all are on %d places", red, len(places))
	}
}

func TestBrickBreaksAndTheEnemyLearnsOfItOnlyByLooking(t *testing.T) {
	brick := entity.Cell{X: 9, Y: 15}
	m, ann, bob := duel(t, fixed.Vec{X: fixed.Int(7), Y: fixed.Ratio(31, 2)}, fixed.V(44, 16), nil)
	for _, want := range []entity.Tile{tanks.Cracked, tanks.Rubble} {
		ann.Send(tanks.Fire{Aim: east})
		m.Step(sim.Second)
		if got, hidden := tileFor(ann, brick), tileFor(bob, brick); got != want || hidden != tanks.Brick {
			t.Fatalf("ann holds the tile %d, want %d; bob holds %d", got, want, hidden)
		}
	}
	put(bob, fixed.V(3, 15))
	if m.Sync(); tileFor(bob, brick) != tanks.Rubble {
		t.Error("bob does not see the rubble in front of him")
	}
}

func TestATeamSharesWhatItSees(t *testing.T) {
	m, ann, bob := duel(t, fixed.V(7, 13), fixed.V(12, 13), nil)
	if inView[tanks.Tank](ann) != 1 || inView[tanks.Tank](bob) != 1 || inView[tanks.Score](ann) != 2 {
		t.Error("steel does not hide the tanks from each other, or hides a score")
	}
	cy := m.Join("cy")
	m.Step(1)
	put(cy, fixed.V(12, 10))
	if m.Sync(); inView[tanks.Tank](ann) != 3 || inView[tanks.Tank](bob) != 2 {
		t.Errorf("with cy looking at bob, ann holds %d tanks and bob %d", inView[tanks.Tank](ann), inView[tanks.Tank](bob))
	}
}

func TestAShellBouncesOffSteelAsOftenAsItMay(t *testing.T) {
	for bounces, want := range []uint16{100, 75} {
		m, ann, bob := duel(t, fixed.V(14, 2), fixed.V(14, 5), map[string]any{"bounces": bounces})
		ann.Send(tanks.Fire{Aim: north})
		m.Step(sim.Second)
		if got, own := simtest.Of[tanks.Tank](bob).HP, simtest.Of[tanks.Tank](ann).HP; got != want || own != 100 {
			t.Errorf("with %d bounces, bob has %d hp and ann %d", bounces, got, own)
		}
	}
}

func TestAMineIsSentToItsTeamAloneAndHurtsTheOther(t *testing.T) {
	m, ann, bob := duel(t, fixed.V(9, 2), fixed.V(14, 2), nil)
	cy := m.Join("cy")
	spend(ann, tanks.MineItem)
	put(ann, fixed.V(4, 2))
	if m.Sync(); inView[tanks.Mine](cy) != 1 || inView[tanks.Mine](bob) != 0 || inView[tanks.Tank](bob) != 2 {
		t.Fatal("the mine should be in cy's view, and not in bob's though he sees ann beyond it")
	}
	bob.Send(tanks.Steer{Move: fixed.V(-1, 0)})
	m.Step(2 * sim.Second)
	if hp := simtest.Of[tanks.Tank](bob).HP; hp != 40 || len(simtest.Received[tanks.Blast](bob)) != 1 || tileFor(ann, entity.Cell{X: 9, Y: 3}) != tanks.Rubble {
		t.Errorf("bob has %d hp, and has heard of %v", hp, simtest.Received[tanks.Blast](bob))
	}
}

func TestADroneFindsItsWayAcrossTheMapUnheardUntilItIsSeen(t *testing.T) {
	m, ann, bob := duel(t, fixed.V(3, 16), fixed.V(44, 16), nil)
	spend(ann, tanks.DroneItem)
	if m.Step(2 * sim.Second); inView[tanks.Drone](bob) != 0 || inView[tanks.Drone](ann) != 1 {
		t.Error("the drone should be in ann's view alone")
	}
	m.StepUntil(9*sim.Second, func() bool {
		m.Edit(func(w *sim.World) {
			for d := range sim.All[tanks.Drone](w) {
				if c := w.Grid().CellAt(d.Motion.Pos); w.Grid().Solid(c) != 0 && w.Grid().At(c) != tanks.Water {
					t.Errorf("the drone is in the wall at %v", c)
				}
			}
		})
		return simtest.Of[tanks.Tank](bob).HP == 40
	})
}

func TestTheBagHoldsFourItemsThatOnlyItsOwnerSees(t *testing.T) {
	m, ann, bob := duel(t, fixed.V(3, 3), fixed.V(6, 3), map[string]any{"restock": 5})
	m.Step(sim.Second)
	mine, _ := entity.Mine[tanks.Tank](ann.View())
	theirs, seen := entity.Get[tanks.Tank](bob.View(), mine.ID)
	if mine.Bag.Len() != 4 || !seen || theirs.Bag.Len() != 0 || simtest.All[tanks.Crate](m)[0].Item == tanks.NoItem {
		t.Errorf("ann's bag is %v, and bob believes %v", mine.Bag.Items(), theirs.Bag.Items())
	}
	bob.Send(tanks.Use{})
	if m.Sync(); !slices.Equal(bob.Refusals(), []string{"that slot is empty"}) {
		t.Errorf("bob was told %v", bob.Refusals())
	}
}

func TestABoostLastsItsTimeAndARepairMends(t *testing.T) {
	m, ann, _ := duel(t, fixed.V(5, 2), fixed.V(44, 16), map[string]any{"boostTime": 60})
	simtest.Set(ann, func(t *tanks.Tank) { t.HP = 1 })
	spend(ann, tanks.RepairItem)
	spend(ann, tanks.BoostItem)
	ann.Send(tanks.Steer{Move: fixed.V(1, 0)})
	m.Step(2 * sim.Second)
	if tank := simtest.Of[tanks.Tank](ann); tank.HP != 100 || !tank.Motion.Pos.Within(fixed.V(5+9+5, 2), fixed.Ratio(1, 100)) {
		t.Errorf("ann has %d hp, and is at %v", tank.HP, tank.Motion.Pos)
	}
}

func TestAWreckComesBackShieldedAndTheGoalEndsTheRound(t *testing.T) {
	m, ann, bob := duel(t, fixed.V(8, 2), fixed.V(14, 2), map[string]any{"goal": 2, "shellDamage": 100})
	ann.Send(tanks.Fire{Aim: east})
	m.StepUntil(sim.Second, func() bool { return simtest.Of[tanks.Tank](bob).HP == 0 })
	m.StepUntil(4*sim.Second, func() bool { return simtest.Of[tanks.Tank](bob).HP == 100 })
	simtest.Set(bob, func(t *tanks.Tank) { t.Motion.Teleport(fixed.V(14, 2)) })
	var result tanks.Result
	for _, over := range []bool{false, true} {
		ann.Send(tanks.Fire{Aim: east})
		if m.Step(2 * sim.Second); m.Result(&result) != over {
			t.Fatalf("the round should be over: %v", over)
		}
	}
	if result != (tanks.Result{Winner: tanks.Red, Red: 2}) || simtest.Of[tanks.Score](ann).Kills != 2 {
		t.Errorf("the result is %+v", result)
	}
}

func TestBotsPlayTheWholeGame(t *testing.T) {
	m := simtest.New(t, tanks.Game(), simtest.Setup{Seed: 1, Options: map[string]any{"round": 3600}})
	for i := range 8 {
		m.JoinAs(simtest.Join{Name: fmt.Sprint("bot", i), Bot: true})
	}
	m.Step(59 * sim.Second)
	rubble := 0
	m.Edit(func(w *sim.World) {
		for c := range w.Grid().Cells(fixed.Vec{}, fixed.V(48, 32)) {
			if w.Grid().At(c) == tanks.Rubble {
				rubble++
			}
		}
	})
	var result tanks.Result
	m.StepUntil(2*sim.Second, func() bool { return m.Result(&result) })
	blasts := len(simtest.Events[tanks.Blast](m))
	if t.Log(result, rubble, blasts); min(result.Red, result.Blue) < 2 || rubble < 10 || blasts == 0 {
		t.Errorf("the bots ended on %+v, with %d cells of rubble and %d blasts", result, rubble, blasts)
	}
}

func TestDeterminism(t *testing.T) {
	simtest.CheckDeterminism(t, tanks.Game(), simtest.Setup{Seed: 2, Options: map[string]any{"restock": 30}}, 20*sim.Second)
}
