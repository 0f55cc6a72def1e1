package rigid_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
	"github.com/tickhall/tickhall/sim/simtest"
)

// A gadget has a joint of each kind in turn, and keeps a sum of all that it is told of its touches.
type gadget struct {
	entity.Base
	Thing thing
	To    entity.ID
	Felt  fixed.Num
}

func (g *gadget) Collider(w *sim.World) (collide.Body, bool) { return g.Thing.Collider(w) }
func (g *gadget) Rigid(w *sim.World) rigid.Body              { return g.Thing.Rigid(w) }

func (g *gadget) Joints(w *sim.World) []rigid.Joint {
	speed := fixed.Int(w.Tick()/45%3 - 1)
	return []rigid.Joint{[...]rigid.Joint{
		rigid.Distance{To: g.To, Length: num(1.5), Frequency: num(2), Collide: true},
		rigid.Revolute{To: g.To, Anchor: vec(0.5, 0), ToAnchor: vec(-0.5, 0), Min: num(-1), Max: num(1), MotorSpeed: speed, MotorTorque: num(20)},
		rigid.Prismatic{To: g.To, Axis: vec(1, 0), Min: num(0.5), Max: num(1.5), MotorSpeed: speed, MotorForce: num(20)},
		rigid.Weld{To: g.To, Anchor: vec(1, 0)},
	}[g.ID/2%4]}
}

func (g *gadget) OnTouch(_ *sim.World, t rigid.Touch) {
	if g.Felt = g.Felt.DivInt(2).Add(t.Speed).Add(t.Point.Dot(t.Normal)); t.Started {
		g.Felt = g.Felt.Neg()
	}
}

// workshop throws jointed pairs and fast, bouncing bodies about in a pen.
func workshop() *sim.Game {
	config := rigid.Config{Gravity: vec(0, -10), MaxSpeed: num(150)}
	g := game(config, pen()...)
	sim.RegisterEntity[gadget](g)
	rigid.Enable(g, config, rigid.Of[thing](), rigid.Of[gadget]())
	g.AfterStep = func(w *sim.World) {
		r := w.Rand()
		if w.Tick()%20 == 1 && sim.Count[gadget](w) < 6 {
			at := r.Point(collide.Rect{Min: vec(-2, 0), Max: vec(2, 2)})
			other := sim.Spawn(w, thing{Shape: [...]uint8{box, pea, plank, wheel}[r.Int(4)], Motion: entity.Motion{Pos: at}, Bounce: num(0.6)})
			sim.Spawn(w, gadget{To: other.ID, Thing: thing{Shape: uint8(r.Int(2)), Motion: entity.Motion{Pos: at.Sub(vec(1, 0))}}})
		}
		for t := range sim.All[thing](w) {
			switch r.Int(900) {
			case 0:
				w.Remove(t.ID + 1)
			case 1, 2:
				t.Motion.Vel = r.Angle().Dir().Scale(num(140))
			case 3:
				t.Mass = r.Num(num(1), num(3))
			}
		}
	}
	return g
}

func TestJointsAndTouchesGoOnAlikeAfterARestore(t *testing.T) {
	simtest.CheckDeterminism(t, workshop(), simtest.Setup{Seed: 5}, 15*sim.Second)
}

func play(t *testing.T, m engine.Match, ticks sim.Tick) engine.Match {
	t.Helper()
	for range ticks {
		if err := m.Step(nil); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

// Logs depend on these hashes. A change to one of them needs a new engine revision.
func TestPinnedScenes(t *testing.T) {
	for name, c := range map[string]struct {
		game     *sim.Game
		revision engine.Revision
		hash     uint64
	}{
		"a heap under revision 1":       {heap(), engine.Revision1, 0xc0665cfe03c07c60},
		"a heap under revision 2":       {heap(), engine.Revision2, 0xff2f502308b6a311},
		"the workshop under revision 2": {workshop(), engine.Revision2, 0x3a23e0710bfc6dbc},
	} {
		m := play(t, startUnder(t, c.game, c.revision), 15*sim.Second)
		// A build that fuses multiply-add has another fingerprint, and may give other results. CI says which each is.
		floats := "fused"
		if m.Info().Physics() == "box2d-76a30bd569de466d" {
			floats = "plain"
		}
		if floats == "plain" && m.Hash() != c.hash || floats != cmp.Or(os.Getenv("TICKHALL_TEST_FLOATS"), floats) {
			t.Errorf("%s has the hash %#x, with the fingerprint %s", name, m.Hash(), m.Info().Physics())
		}
	}
}

func TestARestingStackStaysAsItIsUnderTheNextRevision(t *testing.T) {
	g := game(gravity, row(2, 1, fixed.Angle{})...)
	g.OnCreate = func(w *sim.World) {
		for i := range 4 {
			sim.Spawn(w, thing{Motion: entity.Motion{Pos: vec(0, 0.5+float64(i))}})
		}
	}
	old := play(t, startUnder(t, g, engine.Revision1), 5*sim.Second)
	rules, _ := engine.RulesOf(g)
	m, err := rules.Restore(engine.Setup{Config: old.Config()}, old.AppendKeyframe(nil))
	if err != nil || m.Hash() != old.Hash() {
		t.Fatalf("the keyframe loads as another state: %v", err)
	}
	for i, e := range play(t, m, 2*sim.Second).Store().All() {
		if got, want := e.Value.(*thing), old.Store().All()[i].Value.(*thing); *got != *want || !got.Physics.Resting() {
			t.Errorf("%+v became %+v", want, got)
		}
	}
}
