package rigid_test

import (
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
	"github.com/tickhall/tickhall/sim/simtest"
)

func num(x float64) fixed.Num    { return fixed.FromRaw(int64(math.Round(x * (1 << 32)))) }
func vec(x, y float64) fixed.Vec { return fixed.Vec{X: num(x), Y: num(y)} }

func polygon(points ...fixed.Vec) collide.Shape {
	s, err := collide.Polygon(points...)
	if err != nil {
		panic(err)
	}
	return s
}

const (
	box = iota
	ball
	wheel
	wedge
	point
	bigBox
	pea
	plank
	paddle
)

var shapes = [...]collide.Shape{
	box: collide.Box(num(1), num(1)), ball: collide.Circle(num(0.5)), bigBox: collide.Box(num(32), num(32)),
	// Its centre of mass is not its origin.
	wedge: polygon(vec(-0.5, -0.5), vec(1.5, -0.5), vec(-0.5, 0.5)),
	// It has more corners than one box2d polygon.
	wheel: func() collide.Shape {
		var corners []fixed.Vec
		for i := range int64(16) {
			corners = append(corners, fixed.Turns(fixed.Ratio(2*i+1, 32)).Dir().Scale(num(0.51)))
		}
		return polygon(corners...)
	}(),
	point: {},
	pea:   collide.Circle(num(0.05)), plank: collide.Box(num(2), num(0.1)), paddle: collide.Box(num(0.02), num(6)),
}

type thing struct {
	entity.Base
	Motion  entity.Motion `sync:"motion"`
	Angle   fixed.Angle   `sync:"angle"`
	Physics rigid.State

	Shape                   uint8
	Kind                    rigid.Kind
	Layer, Mask             collide.Layers
	Sensor, Hidden, Upright bool
	Mass, Bounce, Drag      fixed.Num
	Force                   fixed.Vec
	Torque                  fixed.Num
	Starts, Ends            uint16
}

func (t *thing) Update(*sim.World, fixed.Num) {
	t.Physics.Force(t.Force)
	t.Physics.Torque(t.Torque)
}

func (t *thing) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: shapes[t.Shape], Pos: t.Motion.Pos, Angle: t.Angle, Layer: t.Layer, Mask: t.Mask, Sensor: t.Sensor}, !t.Hidden
}

func (t *thing) Rigid(*sim.World) rigid.Body {
	b := rigid.Body{Motion: &t.Motion, State: &t.Physics, Kind: t.Kind, Mass: t.Mass, Bounce: t.Bounce, Drag: t.Drag, Friction: num(0.5)}
	if !t.Upright {
		b.Angle = &t.Angle
	}
	return b
}

func game(config rigid.Config, walls ...collide.Body) *sim.Game {
	g := sim.NewGame("things", 1)
	sim.RegisterEntity[thing](g)
	rigid.Enable(g, config, rigid.Of[thing]())
	g.Walls = func(*sim.World) []collide.Body { return walls }
	sim.OnContactStart(g, func(_ *sim.World, a, b *thing) { a.Starts++; b.Starts++ })
	sim.OnContactEnd(g, func(_ *sim.World, a, b *thing) { a.Ends++; b.Ends++ })
	return g
}

// The floor's top is at y = 0.
var (
	floor   = collide.Body{Shape: collide.Box(num(100), num(2)), Pos: vec(0, -1)}
	gravity = rigid.Config{Gravity: vec(0, -10)}
)

type scene struct {
	*simtest.Match
	t    *testing.T
	game *sim.Game
	last entity.ID
}

func newScene(t *testing.T, config rigid.Config, walls ...collide.Body) *scene {
	g := game(config, walls...)
	return &scene{Match: simtest.New(t, g, simtest.Setup{}), t: t, game: g}
}

func (s *scene) add(x, y float64, t thing) entity.ID {
	t.Motion.Pos = vec(x, y)
	s.Edit(func(w *sim.World) { sim.Spawn(w, t) })
	s.last++
	return s.last
}

func (s *scene) change(id entity.ID, f func(*thing)) {
	s.Edit(func(w *sim.World) { t, _ := sim.Get[thing](w, id); f(t) })
}

func (s *scene) get(id entity.ID) *thing { t, _ := simtest.Get[thing](s.Match, id); return &t }

func (s *scene) settle() {
	s.t.Helper()
	s.Step(1)
	s.StepUntil(20*sim.Second, func() bool {
		return !slices.ContainsFunc(simtest.All[thing](s.Match), func(t thing) bool { return t.Kind != rigid.Static && !t.Physics.Resting() })
	})
}

func (s *scene) want(what string, got fixed.Num, want, within float64) {
	s.t.Helper()
	if math.Abs(got.Float64()-want) > within {
		s.t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func moving(x, y float64) entity.Motion { return entity.Motion{Vel: vec(x, y)} }

func TestForcesAndImpulses(t *testing.T) {
	// The same box, in metres and in pixels.
	for shape, metre := range map[uint8]float64{box: 1, bigBox: 32} {
		s := newScene(t, rigid.Config{Metre: num(metre)})
		add := func(t thing) entity.ID {
			t.Shape, t.Mass = shape, num(2)
			return s.add(0, 10*metre*float64(s.last), t)
		}
		hit, clipped, upright := add(thing{}), add(thing{}), add(thing{Upright: true})
		pushed, turned := add(thing{Force: vec(4*metre, 0)}), add(thing{Torque: num(metre * metre)})
		slowed := add(thing{Motion: moving(metre, 0), Drag: num(2)})
		s.change(hit, func(t *thing) { t.Physics.Impulse(vec(6*metre, 0)) })
		for _, id := range []entity.ID{clipped, upright} {
			s.change(id, func(t *thing) { t.Physics.ImpulseAt(vec(2*metre, 0), vec(0, -0.5*metre)) })
		}
		s.Step(121)
		s.want("the speed after an impulse", s.get(hit).Motion.Vel.X, 3*metre, 1e-6)
		s.want("the way after an impulse", s.get(hit).Motion.Pos.X, 6.05*metre, 1e-6)
		// A unit box of mass 2 has a moment of inertia of 1/3.
		s.want("the spin after an impulse off centre", s.get(clipped).Physics.Spin, 3, 1e-6)
		s.want("its angle", s.get(clipped).Angle.Radians(), 6.05, 1e-6)
		s.want("an upright body's angle", s.get(upright).Angle.Radians(), 0, 0)
		s.want("the speed after a force", s.get(pushed).Motion.Vel.X, 4*metre, 1e-6)
		s.want("the spin after a torque", s.get(turned).Physics.Spin, 6, 1e-6)
		s.want("the speed after drag", s.get(slowed).Motion.Vel.X, math.Exp(-4)*metre, 0.002*metre)
	}
}

func TestEveryShapeLandsOnEveryWall(t *testing.T) {
	hair := collide.Body{Shape: collide.Box(num(100), num(0))}
	slab := collide.Body{Shape: polygon(vec(-50, 0), vec(50, 0), vec(0, -5))}
	for _, wall := range []collide.Body{floor, hair, slab} {
		s := newScene(t, gravity, wall)
		for _, shape := range []uint8{box, ball, wheel, wedge} {
			s.add(4*float64(shape), 2, thing{Shape: shape})
		}
		s.settle()
		for _, it := range simtest.All[thing](s.Match) {
			s.want(fmt.Sprint("the height of shape ", it.Shape), it.Motion.Pos.Y, 0.51, 0.015)
		}
	}
	s := newScene(t, gravity, floor)
	id := s.add(0, 1, thing{Shape: point})
	s.settle()
	s.want("the height of a point", s.get(id).Motion.Pos.Y, 0, 0.015)
}

func TestFlightIsUnbrokenByRebuilds(t *testing.T) {
	s := newScene(t, rigid.Config{})
	id := s.add(0, 0, thing{Shape: wedge, Motion: moving(1, 0), Physics: rigid.State{Spin: num(math.Pi)}})
	s.Step(4 * sim.Second)
	s.want("x after two whole turns", s.get(id).Motion.Pos.X, 4, 1e-6)
	s.want("y", s.get(id).Motion.Pos.Y, 0, 1e-6)
}

func TestSpeedIsCapped(t *testing.T) {
	s := newScene(t, rigid.Config{}, collide.Body{Shape: collide.Box(num(0.2), num(200)), Pos: vec(5, 0)})
	for i := range 20 {
		s.add(float64(i)/20, 3*float64(i), thing{Motion: moving(1e9, 0)})
	}
	s.Step(1)
	s.want("the speed", s.get(1).Motion.Vel.X, 20, 1e-6)
	s.Step(sim.Second)
	for _, it := range simtest.All[thing](s.Match) {
		s.want("x", it.Motion.Pos.X, 4.4, 0.05)
	}
}

func TestWhatBlocksWhat(t *testing.T) {
	const high = 1 << 31
	for name, c := range map[string]struct {
		mover, other thing
		speeds       [2]float64
		contacts     uint16
	}{
		"equals share the speed": {speeds: [2]float64{2, 2}, contacts: 1},
		"a bounce":               {thing{Bounce: num(1)}, thing{}, [2]float64{0, 4}, 1},
		"a heavy body":           {thing{}, thing{Mass: num(3)}, [2]float64{1, 1}, 1},
		"a static body":          {thing{}, thing{Kind: rigid.Static}, [2]float64{0, 0}, 1},
		"a kinematic body":       {thing{Kind: rigid.Kinematic}, thing{Mass: num(100)}, [2]float64{4, 4}, 1},
		"a layer in the mask":    {thing{Mask: high}, thing{Layer: high}, [2]float64{2, 2}, 1},
		"a layer not in it":      {thing{Mask: 1}, thing{Layer: high}, [2]float64{4, 0}, 0},
		"a sensor":               {thing{}, thing{Sensor: true}, [2]float64{4, 0}, 1},
		"no collider":            {thing{}, thing{Hidden: true}, [2]float64{4, 0}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, rigid.Config{})
			c.mover.Motion, c.mover.Shape, c.other.Shape = moving(4, 0), ball, ball
			a, b := s.add(0, 0, c.mover), s.add(3, 0, c.other)
			s.Step(3 * sim.Second)
			s.want("the mover's speed", s.get(a).Motion.Vel.X, c.speeds[0], 0.01)
			s.want("the other's speed", s.get(b).Motion.Vel.X, c.speeds[1], 0.01)
			if got := s.get(a).Starts; got != c.contacts {
				t.Errorf("%d contacts started", got)
			}
		})
	}
}

func TestEachContactStartsAndEndsOnce(t *testing.T) {
	// The touch falls on every tick around a rebuild.
	for delay := range sim.Tick(12) {
		s := newScene(t, gravity)
		ground := s.add(0, -16, thing{Shape: bigBox, Kind: rigid.Static})
		s.Step(35 + delay)
		id := s.add(0, 1, thing{Shape: uint8(delay % 3), Motion: moving(0.3, 0)})
		s.Step(2 * sim.Second)
		s.Restart(s.game)
		s.change(id, func(t *thing) { t.Mass = num(2) })
		s.Step(2*sim.Second - 6 + delay)
		if g := s.get(ground); g.Starts != 1 || g.Ends != 0 {
			t.Fatalf("delay %d: while it lies there, %d starts and %d ends", delay, g.Starts, g.Ends)
		}
		if delay%2 == 0 {
			s.change(id, func(t *thing) { t.Physics.Impulse(vec(0, 30)) })
		} else {
			s.Edit(func(w *sim.World) { w.Remove(id) })
		}
		s.Step(2 * sim.Second)
		if g := s.get(ground); g.Starts != 1 || g.Ends != 1 {
			t.Fatalf("delay %d: after it has gone, %d starts and %d ends", delay, g.Starts, g.Ends)
		}
	}
}

func TestStackRestsExactly(t *testing.T) {
	s := newScene(t, gravity, floor)
	for i := range 8 {
		s.add(0, 0.55+1.05*float64(i), thing{})
	}
	s.settle()
	s.want("the top box's x", s.get(s.last).Motion.Pos.X, 0, 0.1)
	s.want("its y", s.get(s.last).Motion.Pos.Y, 7.6, 0.1)
	before := simtest.All[thing](s.Match)
	// A near miss must not stir it.
	passer := s.add(1.1, 12, thing{Shape: ball})
	s.Step(3 * sim.Second)
	s.Edit(func(w *sim.World) { w.Remove(passer) })
	s.Restart(s.game)
	s.Step(3 * sim.Second)
	for i, it := range simtest.All[thing](s.Match) {
		if was := before[i]; it.Motion != was.Motion || it.Angle != was.Angle || it.Starts != was.Starts || !it.Physics.Resting() {
			t.Errorf("%+v became %+v", was, it)
		}
	}
}

func TestChangesWakeRestingBodies(t *testing.T) {
	for name, change := range map[string]func(w *sim.World, below, above *thing){
		"the support is removed":     func(w *sim.World, below, _ *thing) { w.Remove(below.ID) },
		"it is moved":                func(_ *sim.World, below, _ *thing) { below.Motion.Teleport(vec(9, 0.5)) },
		"it loses its collider":      func(_ *sim.World, below, _ *thing) { below.Hidden = true },
		"it changes layer":           func(_ *sim.World, below, above *thing) { below.Layer, above.Mask = 2, 1 },
		"the body is put in the air": func(_ *sim.World, _, above *thing) { above.Motion.Teleport(vec(9, 3)) },
		"it is given a velocity":     func(_ *sim.World, _, above *thing) { above.Motion.Vel = vec(3, 3) },
	} {
		// The step after a whole second is that of the rebuild.
		for _, offset := range []sim.Tick{0, 1, 59} {
			t.Run(fmt.Sprint(name, " at ", offset), func(t *testing.T) {
				s := newScene(t, gravity, floor)
				below, above := s.add(0, 0.5, thing{Kind: rigid.Static}), s.add(0, 1.52, thing{})
				s.Step(2*sim.Second + offset)
				if !s.get(above).Physics.Resting() {
					t.Fatal("not at rest")
				}
				s.Edit(func(w *sim.World) {
					a, _ := sim.Get[thing](w, below)
					b, _ := sim.Get[thing](w, above)
					change(w, a, b)
				})
				s.settle()
				s.want("its height", s.get(above).Motion.Pos.Y, 0.5, 0.03)
			})
		}
	}
}

// heap rains bodies of every kind on the floor, and meddles with them.
func heap() *sim.Game {
	g := game(gravity, floor)
	g.AfterStep = func(w *sim.World) {
		r := w.Rand()
		if sim.Count[thing](w) < 30 {
			at := r.Point(collide.Rect{Min: vec(-8, 1), Max: vec(8, 4)})
			sim.Spawn(w, thing{Shape: uint8(r.Int(point)), Motion: entity.Motion{Pos: at}, Angle: r.Angle(), Upright: r.OneIn(5)})
		}
		for t := range sim.All[thing](w) {
			switch r.Int(3000) {
			case 0:
				w.Remove(t.ID)
			case 1:
				t.Physics.ImpulseAt(vec(0, 5), vec(0.2, 0))
			case 2:
				t.Kind = rigid.Kind(r.Int(3))
			}
		}
	}
	return g
}

func TestRestoredRoomGoesOnWithTheSameHashes(t *testing.T) {
	simtest.CheckDeterminism(t, heap(), simtest.Setup{Seed: 3}, 20*sim.Second)
}

func start(tb testing.TB, g *sim.Game) engine.Match { return startUnder(tb, g, engine.LatestRevision) }

func startUnder(tb testing.TB, g *sim.Game, revision engine.Revision) engine.Match {
	rules, err := engine.RulesOf(g)
	if err != nil {
		tb.Fatal(err)
	}
	config, err := rules.Configure("", nil, nil)
	if err != nil {
		tb.Fatal(err)
	}
	m, err := rules.New(engine.Setup{Config: config, Revision: revision})
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func TestMistakesAreNamed(t *testing.T) {
	for want, it := range map[string]thing{"cannot be negative": {Mass: num(-1)}, "Kind must be": {Kind: 9}} {
		g := game(gravity)
		g.OnCreate = func(w *sim.World) { sim.Spawn(w, it) }
		if err := start(t, g).Step(nil); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "thing") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyGamesWithRigidBodiesLinkBox2d(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("the go command is not on the path")
	}
	links := func(packages ...string) bool {
		out, err := exec.Command("go", append([]string{"list", "-deps"}, packages...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return strings.Contains(string(out), "ByteArena/box2d")
	}
	if links("../../cmd/cli", "../simtest", "../games/arena", "../games/blobs", "../games/brawl") {
		t.Error("a server of games without rigid bodies links box2d")
	}
	if !links("../games/yard") {
		t.Error("yard does not link box2d")
	}
}

func BenchmarkHeapOf30(b *testing.B) {
	benchmarkSteps(b, heap)
}

func BenchmarkHeapOf30Among10000Walls(b *testing.B) {
	walls := []collide.Body{floor}
	for i := range 10000 {
		walls = append(walls, collide.Body{Shape: shapes[box], Pos: fixed.V(i%100*2-100, -10-i/100*2)})
	}
	benchmarkSteps(b, func() *sim.Game {
		g := game(gravity, walls...)
		g.AfterStep = heap().AfterStep
		return g
	})
}

// benchmarkSteps includes revision 1, which is box2d's plain step, as the yardstick.
func benchmarkSteps(b *testing.B, game func() *sim.Game) {
	for revision := engine.Revision1; revision <= engine.LatestRevision; revision++ {
		b.Run(fmt.Sprint("revision=", revision), func(b *testing.B) {
			m := startUnder(b, game(), revision)
			b.ReportAllocs()
			for b.Loop() {
				if err := m.Step(nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
