package rigid_test

import (
	"math"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
	"github.com/tickhall/tickhall/sim/simtest"
)

// A limb has the joint that its scene lists at the index Joint.
type limb struct {
	entity.Base
	Thing thing
	Joint uint8
}

// The asset is a way to hand a test's joints to game code.
func (l *limb) Joints(w *sim.World) []rigid.Joint {
	return []rigid.Joint{sim.Parsed[*rig](w, "rig").joints[l.Joint]}
}
func (l *limb) Collider(w *sim.World) (collide.Body, bool) { return l.Thing.Collider(w) }
func (l *limb) Rigid(w *sim.World) rigid.Body              { return l.Thing.Rigid(w) }

// A rig is a scene with limbs. Its first joint is none.
type rig struct {
	scene
	joints []rigid.Joint
}

func newRig(t *testing.T, config rigid.Config, walls ...collide.Body) *rig {
	r := &rig{joints: []rigid.Joint{nil}}
	g := game(config, walls...)
	sim.RegisterAsset(g, sim.Asset{Name: "rig", Data: []byte{1}}, func([]byte) (*rig, error) { return r, nil })
	sim.RegisterEntity[limb](g)
	rigid.Enable(g, config, rigid.Of[thing](), rigid.Of[limb]())
	r.scene = scene{Match: simtest.New(t, g, simtest.Setup{}), t: t, game: g}
	return r
}

func (r *rig) index(j rigid.Joint) uint8 {
	r.joints = append(r.joints, j)
	return uint8(len(r.joints) - 1)
}

func (r *rig) attach(x, y float64, it thing, j rigid.Joint) entity.ID {
	it.Motion.Pos = vec(x, y)
	l := limb{Thing: it, Joint: r.index(j)}
	r.Edit(func(w *sim.World) { sim.Spawn(w, l) })
	r.last++
	return r.last
}

func (r *rig) rejoin(id entity.ID, j rigid.Joint) {
	i := r.index(j)
	r.Edit(func(w *sim.World) { l, _ := sim.Get[limb](w, id); l.Joint = i })
}

func (r *rig) limb(id entity.ID) *thing { l, _ := simtest.Get[limb](r.Match, id); return &l.Thing }

func signed(a fixed.Angle) fixed.Num { return num(math.Remainder(a.Radians().Float64(), 2*math.Pi)) }

func TestADistanceJointIsAPendulumOrASpring(t *testing.T) {
	r := newRig(t, gravity)
	bob := r.attach(3*math.Sin(0.1), -3*math.Cos(0.1), thing{Shape: pea}, rigid.Distance{Length: num(3)})
	spring := r.attach(9, -3, thing{Shape: pea}, rigid.Distance{ToAnchor: vec(9, 0), Length: num(3), Frequency: num(1), Damping: num(1)})
	// A period is 2π√(3/10) s.
	for range 206 {
		r.Step(1)
		r.want("the length", r.limb(bob).Motion.Pos.Len(), 3, 0.005)
	}
	r.want("x after one period", r.limb(bob).Motion.Pos.X, 3*math.Sin(0.1), 0.003)
	r.want("the spring's end", r.limb(spring).Motion.Pos.Y, -3-10/(4*math.Pi*math.Pi), 0.005)
}

func TestARevoluteMotorAndItsLimits(t *testing.T) {
	// The same box, in metres and in pixels. Its moment of inertia is 1/6.
	for shape, metre := range map[uint8]float64{box: 1, bigBox: 32} {
		r := newRig(t, rigid.Config{Metre: num(metre)})
		hinge := func(j rigid.Revolute) entity.ID {
			j.ToAnchor = vec(0, 3*metre*float64(r.last))
			j.MotorTorque = j.MotorTorque.Mul(num(metre * metre))
			return r.attach(0, j.ToAnchor.Y.Float64(), thing{Shape: shape, Angle: j.Angle}, j)
		}
		free := hinge(rigid.Revolute{MotorSpeed: num(5), MotorTorque: num(1000)})
		weak := hinge(rigid.Revolute{MotorSpeed: num(50), MotorTorque: num(0.1)})
		slow := hinge(rigid.Revolute{MotorSpeed: num(0.01), MotorTorque: num(1)})
		// These pass the angles at which an entity's own wraps.
		back := hinge(rigid.Revolute{MotorSpeed: num(-2), MotorTorque: num(9), Min: num(-4), Max: num(1)})
		far := hinge(rigid.Revolute{MotorSpeed: num(2), MotorTorque: num(9), Min: num(-1), Max: num(4.5), Angle: fixed.Radians(num(3))})
		r.Step(2 * sim.Second)
		r.Restart(r.game)
		r.Step(5*sim.Second - r.Tick())
		r.want("a free motor's angle", r.limb(free).Angle.Dir().Y, math.Sin(25), 1e-4)
		r.want("a weak motor's spin", r.limb(weak).Physics.Spin, 3, 1e-4)
		r.want("a slow motor's angle", r.limb(slow).Angle.Radians(), 0.05, 1e-4)
		r.want("the angle at Min", signed(r.limb(back).Angle), 2*math.Pi-4, 0.04)
		r.want("the angle at Max", signed(r.limb(far).Angle), 7.5-2*math.Pi, 0.04)
		if !r.limb(far).Physics.Resting() {
			t.Error("a motor that is held at its limit does not rest")
		}
	}
}

func TestAPrismaticJointLifts(t *testing.T) {
	for _, offset := range []sim.Tick{0, 1, 59} {
		r := newRig(t, gravity)
		shaft := rigid.Prismatic{Axis: vec(0, 2), Min: num(-1), Max: num(3), MotorSpeed: num(2), MotorForce: num(100)}
		lift, cargo := r.attach(0, 0, thing{Shape: plank}, shaft), r.add(0.3, 0.565, thing{})
		r.Step(sim.Second)
		// It takes 1/20 s to reach its speed.
		r.want("the lift's height", r.limb(lift).Motion.Pos.Y, 1.95, 0.02)
		r.Step(3*sim.Second + offset)
		r.want("its height at Max", r.limb(lift).Motion.Pos.Y, 3, 0.01)
		r.want("its angle", signed(r.limb(lift).Angle), 0, 1e-3)
		if !r.get(cargo).Physics.Resting() {
			t.Fatal("the cargo does not rest")
		}
		shaft.MotorSpeed, shaft.MotorForce = num(0), num(15)
		r.rejoin(lift, shaft)
		r.Step(4 * sim.Second)
		r.want("its height with too weak a brake", r.limb(lift).Motion.Pos.Y, -1, 0.01)
		r.want("the cargo's", r.get(cargo).Motion.Pos.Y, -0.435, 0.02)
	}
}

func TestWeldedBodiesMoveAsOne(t *testing.T) {
	r := newRig(t, rigid.Config{})
	a := r.add(0, 0, thing{})
	quarter := fixed.Degrees(num(90))
	b := r.attach(0.8, 0, thing{Angle: quarter}, rigid.Weld{To: a, Anchor: vec(0, 0.4), ToAnchor: vec(0.4, 0), Angle: quarter})
	r.change(a, func(t *thing) { t.Physics.Impulse(vec(0, 4)) })
	for i := range 6 {
		r.Step(50)
		// A new mass makes a new box2d body, and so a new joint.
		r.change(a, func(t *thing) { t.Mass = num(float64(1 + i%2)) })
		r.want("the angle between them", signed(r.limb(b).Angle.Sub(r.get(a).Angle)), math.Pi/2, 0.01)
		r.want("how far the anchors are apart", r.get(a).Motion.Pos.Add(vec(0.8, 0).Rotate(r.get(a).Angle)).Dist(r.limb(b).Motion.Pos), 0, 0.01)
	}
	if r.get(a).Physics.Spin.Abs().Less(num(1)) {
		t.Error("they do not spin")
	}
	// Unjoined, they no longer pass through each other.
	r.Edit(func(w *sim.World) {
		l, _ := sim.Get[limb](w, b)
		o, _ := sim.Get[thing](w, a)
		l.Joint, l.Thing.Motion.Vel, l.Thing.Physics.Spin, o.Motion.Vel, o.Physics.Spin = 0, fixed.Vec{}, fixed.Num{}, fixed.Vec{}, fixed.Num{}
	})
	r.Step(20)
	r.want("their distance", r.get(a).Motion.Pos.Dist(r.limb(b).Motion.Pos), 1.015, 0.02)
}

func chain(t *testing.T, n int) *rig {
	r := newRig(t, gravity, collide.Body{Shape: floor.Shape, Pos: vec(0, -31)})
	r.add(0, 0, thing{Kind: rigid.Static})
	for i := range n {
		r.attach(0, -1-float64(i), thing{Shape: ball, Drag: num(1), Mass: num(float64(1 + 29*(i/(n-1))))},
			rigid.Revolute{To: r.last, Anchor: vec(0, 0.5), ToAnchor: vec(0, -0.5)})
	}
	return r
}

func TestARebuildDoesNotJoltAChain(t *testing.T) {
	r := chain(t, 8)
	for tick := range 12 * sim.Second {
		r.Edit(func(w *sim.World) { l, _ := sim.Get[limb](w, r.last); l.Thing.Physics.Force(vec(0, -0.01)) })
		if r.Step(1); tick > 10*sim.Second {
			r.want("the speed of the weight", r.limb(r.last).Motion.Vel.Y, 0, 0.005)
		}
	}
	r.want("its height", r.limb(r.last).Motion.Pos.Y, -8, 0.05)
}

func TestAHangingBodyFallsWhenItsJointGoes(t *testing.T) {
	for name, change := range map[string]func(r *rig){
		"it is not listed":      func(r *rig) { r.rejoin(2, nil) },
		"the other is removed":  func(r *rig) { r.Edit(func(w *sim.World) { w.Remove(1) }) },
		"the other has no body": func(r *rig) { r.change(1, func(t *thing) { t.Hidden = true }) },
		"the other is moved":    func(r *rig) { r.change(1, func(t *thing) { t.Motion.Teleport(vec(0, -20)) }) },
	} {
		for _, offset := range []sim.Tick{0, 1, 59} {
			r := chain(t, 2)
			if r.Step(6*sim.Second + offset); !r.limb(3).Physics.Resting() {
				t.Fatal("not at rest")
			}
			change(r)
			if r.Step(2 * sim.Second); num(-9).Less(r.limb(3).Motion.Pos.Y) {
				t.Errorf("when %s at %d, it stays at %v", name, offset, r.limb(3).Motion.Pos)
			}
		}
	}
}

type misjoined struct{ thing }

func (*misjoined) Joints() []rigid.Joint { return nil }

func TestMistakenJointsAreNamed(t *testing.T) {
	wantPanic(t, "misjoined.Joints would never be called", func() { rigid.Of[misjoined]() })
	for want, j := range map[string]rigid.Joint{
		"the entity itself": rigid.Weld{To: 1}, "Length must be above 0": rigid.Distance{}, "needs an Axis": rigid.Prismatic{},
		"Min is above": rigid.Revolute{Min: num(1)}, "in radians": rigid.Revolute{Max: num(90)}, "negative": rigid.Revolute{MotorTorque: num(-1)},
	} {
		r := newRig(t, gravity)
		r.game.OnCreate = func(w *sim.World) { sim.Spawn(w, limb{Joint: r.index(j)}) }
		if err := start(t, r.game).Step(nil); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "limb") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
