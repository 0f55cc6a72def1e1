package predict_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

func newArchery(t testing.TB) *rig { return newRig(t, archery(sim.Predicted)) }

func TestACommandAnswersInTheNextFrameAndIsNeverCorrected(t *testing.T) {
	r := newArchery(t)
	r.send(Walk{Way: 1})
	if x := r.archer().Motion.Pos.X; x != fixed.Ratio(1, 2) {
		t.Errorf("half a tick after the command, x is %v", x)
	}
	r.step(20)
	r.send(Walk{Way: -1})
	r.step(80)
	if a := r.archer(); len(r.corrections) > 0 || a.Coins != 1 || r.truth(1).Coins != 1 {
		t.Errorf("after walking over a coin: %+v, with the corrections %+v", a, r.corrections)
	}
}

func TestAContactIsPredictedAndStartsOnce(t *testing.T) {
	r := newArchery(t)
	r.send(Walk{Way: -1})
	r.step(28)
	if got, truth := r.archer().Coins, r.truth(1).Coins; got != 1 || truth != 0 {
		t.Errorf("the client has %d coins, and the room %d", got, truth)
	}
	r.send(Walk{})
	r.step(90)
	if got := r.archer().Coins; got != 1 || len(r.corrections) > 0 {
		t.Errorf("standing on the coin gave %d, with the corrections %+v", got, r.corrections)
	}
}

func TestASpawnBecomesTheServersEntityWithNoJump(t *testing.T) {
	r := newArchery(t)
	r.send(Walk{Way: 1})
	r.step(9)
	r.send(Shoot{Arrows: 1, Range: 60})
	if len(r.arrows()) != 1 || r.archer().Last != r.arrows()[0].ID || len(r.twangs) != 1 || r.twangs[0].Arrow != r.archer().Last {
		t.Fatalf("the next frame has %+v, %+v and %+v", r.archer(), r.arrows(), r.twangs)
	}
	r.step(1)
	key := r.arrows()[0].ID
	for range 40 {
		before := r.arrows()[0].Motion.Pos
		r.step(1)
		if way := r.arrows()[0].Motion.Pos.Sub(before); !way.Within(fixed.V(0, 4), fixed.Ratio(1, 1000)) {
			t.Fatalf("on tick %d the arrow moved by %v", r.match.Tick(), way)
		}
	}
	if id := r.truth(1).Last; r.core.ID(key) != id || r.core.Key(id) != key || r.archer().Last != key {
		t.Errorf("the key %d stands for %d, and the room's arrow is %d", key, r.core.ID(key), id)
	}
	r.step(22)
	if len(r.arrows()) > 0 || len(r.frame.Hidden) != 1 {
		t.Errorf("past its range there are %+v, and %v are hidden", r.arrows(), r.frame.Hidden)
	}
	r.step(30)
	if r.wantOnce(1); len(r.corrections) > 0 {
		t.Errorf("corrections: %+v", r.corrections)
	}
}

func TestSpawnsAndEventsComeOnceHoweverLateTheirCommand(t *testing.T) {
	for late := range sim.Tick(10) {
		for phase := range 3 {
			commands := map[any]int{Shoot{Arrows: 3, Range: 50}: 3, Volley{Count: 8}: 8, Volley{Count: 4, Range: 2}: 4, Volley{Count: 1, Range: 1}: 1, Volley{Count: 2, Range: 12}: 2}
			for _, reach := range []uint8{1, 2, 5, 9, 12, 16} {
				commands[Shoot{Arrows: 1, Range: reach}] = 1
			}
			for command, n := range commands {
				r := newArchery(t)
				r.send(Walk{Way: 1})
				r.step(9 + phase)
				r.late = late
				r.send(command)
				r.step(100)
				if r.wantOnce(n); t.Failed() {
					t.Fatalf("%+v, %d ticks late, in phase %d", command, late, phase)
				}
			}
		}
	}
}

func TestASpawnThatOutlivesItsPredictedEndComesBack(t *testing.T) {
	r := newArchery(t)
	r.send(Shoot{Arrows: 1, Range: 12})
	r.step(9)
	arrow := r.match.Store().Get(r.truth(1).Last).Value.(*Arrow)
	arrow.Motion.Vel, arrow.Range.At = fixed.V(240, 0), 1000
	if r.step(40); len(r.arrows()) != 1 {
		t.Errorf("there are %+v", r.arrows())
	}
}

func TestNothingComesTwiceWhenTheLinkIsLostBeforeASpawnIsConfirmed(t *testing.T) {
	for _, late := range []sim.Tick{0, 18} {
		for command, n := range map[any]int{Shoot{Arrows: 2, Range: 200}: 2, Volley{Count: 3}: 3} {
			r := newArchery(t)
			r.send(Walk{Way: 1})
			r.step(9)
			r.late = late
			r.send(command)
			for range 16 {
				clear(r.down)
				r.step(1)
			}
			clear(r.down)
			r.viewer = r.encoder.NewViewer(engine.Viewer{Player: 1})
			r.viewer.Predict()
			r.step(100)
			if r.wantOnce(n); t.Failed() {
				t.Fatalf("%+v, %d ticks late", command, late)
			}
		}
	}
}

func TestARefusedSpawnGoesAway(t *testing.T) {
	r := newArchery(t)
	r.truth(1).Jammed = true
	r.step(70)
	r.send(Shoot{Arrows: 1, Range: 60})
	if len(r.arrows()) != 1 {
		t.Fatal("the client knew of the jam")
	}
	r.step(2*oneWay + 4)
	gone := slices.ContainsFunc(r.corrections, func(c predict.Correction) bool { return c.Type == "Arrow" && c.Field == "" && c.Actual == "gone" })
	if len(r.arrows()) > 0 || !gone {
		t.Errorf("there are %+v, with the corrections %+v", r.arrows(), r.corrections)
	}
}

func TestAHitOnAnotherPlayerWaitsForTheServer(t *testing.T) {
	for _, dodges := range []bool{false, true} {
		r := newArchery(t)
		r.send(Shoot{Arrows: 1, Range: 90})
		r.step(27)
		if a := r.arrows(); len(a) != 1 || !a[0].Motion.Vel.IsZero() {
			t.Fatalf("at the other archer: %+v", a)
		}
		if dodges {
			r.truth(2).Motion.Teleport(fixed.V(50, 200))
		}
		r.step(20)
		if flies := len(r.arrows()) == 1 && !r.arrows()[0].Motion.Vel.IsZero(); flies != dodges || !dodges && len(r.arrows()) > 0 {
			t.Errorf("dodges is %v, and there are %+v", dodges, r.arrows())
		}
		r.wantOnce(1)
	}
}

func TestACorrectionNamesItsFieldAndFades(t *testing.T) {
	r := newArchery(t)
	r.send(Walk{Way: 1})
	r.step(20)
	r.truth(1).Motion.Pos.Y = fixed.Int(112)
	for len(r.corrections) == 0 {
		r.step(1)
	}
	c := r.corrections[0]
	if len(r.corrections) != 1 || c.Type != "Archer" || c.Field != "motion.pos" || c.Distance != 12 || c.Teleport || r.frame.Error != 12 {
		t.Errorf("corrections: %+v", r.corrections)
	}
	if y := r.archer().Motion.Pos.Y.Float64(); y > 103 {
		t.Errorf("in its first frame the correction has gone to %v", y)
	}
	r.step(40)
	if y := r.archer().Motion.Pos.Y.Float64(); math.Abs(y-112) > 0.02 {
		t.Errorf("at last y is %v", y)
	}
}

func TestACommandThatIsNotMarkedIsLeftToTheServer(t *testing.T) {
	r := newArchery(t)
	r.send(Walk{Way: 1})
	r.step(20)
	r.send(Rest{})
	r.step(2)
	if r.archer().Way != 1 {
		t.Error("the client ran the command")
	}
	r.step(20)
	if r.archer().Way != 0 || !slices.ContainsFunc(r.corrections, func(c predict.Correction) bool { return c.Field == "way" && c.Predicted == "1" && c.Actual == "0" }) {
		t.Errorf("corrections: %+v", r.corrections)
	}
}

func TestARandomTeleportIsNotGuessed(t *testing.T) {
	r := newArchery(t)
	start, teleports := r.archer().Motion.Pos, 0
	r.send(Blink{})
	for range 30 {
		if r.step(1); r.frame.Entities[0].Teleported {
			teleports++
		}
		if at := r.archer().Motion.Pos; at != start && at != r.truth(1).Motion.Pos {
			t.Fatalf("the archer is drawn at %v, and went from %v to %v", at, start, r.truth(1).Motion.Pos)
		}
	}
	if r.archer().Motion.Pos == start || teleports != 1 {
		t.Errorf("the archer is at %v after %d teleports", r.archer().Motion.Pos, teleports)
	}
}

func TestASpawnGoesAlongWithAnUnforeseenTeleport(t *testing.T) {
	r := newArchery(t)
	in := engine.Input{Player: 1}
	in.Type, in.Values = r.encode(Blink{})
	r.up[r.match.Tick()+2] = []engine.Input{in}
	r.send(Shoot{Arrows: 1, Range: 90})
	r.step(12)
	if x := r.arrows()[0].Motion.Pos.X; x != r.truth(1).Motion.Pos.X || x.IsZero() {
		t.Errorf("the arrow is drawn at x = %v, and the archer is at %v", x, r.truth(1).Motion.Pos)
	}
	if slices.ContainsFunc(r.corrections, func(c predict.Correction) bool { return c.Distance > 0 && !c.Teleport }) {
		t.Errorf("corrections: %+v", r.corrections)
	}
}

func TestAPrivateAssetIsMissingAndItsPanicEndsOnlyThePrediction(t *testing.T) {
	r := newArchery(t)
	r.send(Shoot{Arrows: 1, Range: 90})
	r.step(15)
	r.send(Crash{})
	if err := r.core.Err(); r.frame.Active || err == nil || !strings.Contains(err.Error(), `"odds"`) {
		t.Fatalf("the error is %v", err)
	}
	r.send(Walk{Way: 1})
	r.step(14)
	if r.wantOnce(1); r.archer().Motion.Pos.X.IsZero() || len(r.arrows()) != 1 {
		t.Errorf("the view has %+v and %+v", r.archer(), r.arrows())
	}
}

func TestANewConnectionSuspendsThePredictionAndKeepsItsKeys(t *testing.T) {
	r := newArchery(t)
	r.send(Walk{Way: 1})
	r.step(9)
	r.send(Shoot{Arrows: 1, Range: 200})
	r.step(15)
	r.viewer = r.encoder.NewViewer(engine.Viewer{Player: 1})
	if r.step(15); r.frame.Active {
		t.Error("the core predicts without exact values")
	}
	r.viewer = r.encoder.NewViewer(engine.Viewer{Player: 1})
	r.viewer.Predict()
	if r.step(15); !r.frame.Active || len(r.frame.Entities) != 2 {
		t.Errorf("the frame is %+v", r.frame)
	}
	r.wantOnce(1)
}

func TestAMergedCommandReplacesTheOneBeforeIt(t *testing.T) {
	r := newArchery(t)
	r.send(Walk{Way: 1})
	r.seq--
	clear(r.up)
	r.send(Walk{Way: -1})
	if r.step(20); r.archer().Way != -1 || len(r.corrections) > 0 {
		t.Errorf("%+v, with the corrections %+v", r.archer(), r.corrections)
	}
}

func TestTimeIsBoundedAndMayBeSetBack(t *testing.T) {
	r := newArchery(t)
	r.send(Walk{Way: 1})
	r.step(20)
	before := r.archer().Motion.Pos
	if f := r.core.Frame(math.Inf(1)); f.Steps > int(2*sim.Second) {
		t.Errorf("it ran %d steps", f.Steps)
	}
	if r.draw(); r.archer().Motion.Pos != before {
		t.Errorf("the archer is at %v, and was at %v", r.archer().Motion.Pos, before)
	}
}

func TestAnotherRulesVersionIsRefused(t *testing.T) {
	rules := must(engine.RulesOf(archery(sim.Predicted)))
	if _, err := predict.New(rules, predict.Config{Game: "archery", Version: 2, Player: 1}); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
	if rules.Info().Build == must(engine.RulesOf(archery())).Info().Build {
		t.Error("the build does not depend on the marks")
	}
}

func TestMarksChangeNeitherHashesNorTheSchema(t *testing.T) {
	marked, plain := newArchery(t), newRig(t, archery())
	for _, r := range []*rig{marked, plain} {
		r.send(Walk{Way: -1})
		r.send(Volley{Count: 5})
		r.step(30)
		r.send(Blink{})
		r.step(10)
	}
	if marked.match.Hash() != plain.match.Hash() || string(marked.rules.Info().SchemaJSON) != string(plain.rules.Info().SchemaJSON) {
		t.Error("they differ")
	}
}

func TestDamagedExactValuesAskForASnapshot(t *testing.T) {
	random, replies := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		r := newArchery(t)
		r.send(Volley{Count: 2})
		for r.step(oneWay); len(r.down[r.match.Tick()+1]) == 0 || len(r.down[r.match.Tick()+1][0]) == 0; {
			r.step(1)
		}
		msgs := r.down[r.match.Tick()+1]
		m := must(wire.Open(msgs[0]))
		body := slices.Clone(m.Bytes())
		body[random.IntN(len(body))] = byte(random.Uint32())
		r.core.Receive(pack.AppendBytes(wire.Begin(nil, wire.OpExact, 1), body[:len(body)-random.IntN(2)]))
		reply := r.core.Receive(msgs[1]).Reply
		if f := r.core.Frame(float64(r.match.Tick() + oneWay)); reply != nil {
			if replies++; f.Active || !slices.Equal(reply, wire.AppendBare(nil, wire.OpResync)) {
				t.Fatalf("the reply is %v, and the frame %+v", reply, f)
			}
		}
	}
	if replies < 100 {
		t.Errorf("only %d of 300 were noticed", replies)
	}
}

func TestAStandInTypeReadsAPredictedEntity(t *testing.T) {
	type Archer struct {
		entity.Base
		Coins  int32         `sync:"coins"`
		Motion entity.Motion `sync:"motion"`
	}
	r := newArchery(t)
	r.send(Walk{Way: -1})
	r.step(28)
	if a, _ := entity.Mine[Archer](r.view()); a.Coins != 1 || a.Base != r.archer().Base || a.Motion.Pos != r.archer().Motion.Pos {
		t.Errorf("got %+v, want %+v", a, r.archer())
	}
}
