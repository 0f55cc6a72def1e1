package rigid_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
	"github.com/tickhall/tickhall/sim/simtest"
)

// A slider has no friction.
type slider struct {
	entity.Base
	Motion  entity.Motion
	Angle   fixed.Angle
	Physics rigid.State

	Shape        uint8
	Turns        bool
	Bounce, Mass fixed.Num
}

func (s *slider) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: shapes[s.Shape], Pos: s.Motion.Pos, Angle: s.Angle}, true
}

func (s *slider) Rigid(*sim.World) rigid.Body {
	b := rigid.Body{Motion: &s.Motion, State: &s.Physics, Bounce: s.Bounce, Mass: s.Mass}
	if s.Turns {
		b.Angle = &s.Angle
	}
	return b
}

func (s *scene) slide(x, y float64, it slider) entity.ID {
	it.Motion.Pos = vec(x, y)
	s.Edit(func(w *sim.World) { sim.Spawn(w, it) })
	s.last++
	return s.last
}

func (s *scene) motion(id entity.ID) entity.Motion {
	it, _ := simtest.Get[slider](s.Match, id)
	return it.Motion
}

func newRink(t *testing.T, config rigid.Config, walls ...collide.Body) *scene {
	g := game(config, walls...)
	sim.RegisterEntity[slider](g)
	rigid.Enable(g, config, rigid.Of[thing](), rigid.Of[slider]())
	return &scene{Match: simtest.New(t, g, simtest.Setup{}), t: t, game: g}
}

// row lays shapes side by side, with their tops on the line through the origin at an angle.
func row(width, depth float64, angle fixed.Angle) (walls []collide.Body) {
	for x := -3.0; x < 45; x += width {
		walls = append(walls, collide.Body{Shape: collide.Box(num(width), num(depth)), Pos: vec(x, -depth/2).Rotate(angle), Angle: angle})
	}
	return walls
}

func TestNothingCatchesOnASeam(t *testing.T) {
	for name, c := range map[string]struct {
		width, depth float64
		degrees      int
	}{
		"tiles": {1, 1, 0}, "small tiles": {0.25, 0.25, 0}, "a polyline": {1.5, 0, 0},
		"a wall": {1, 1, 90}, "a ceiling": {1, 1, 180}, "a slope": {1, 1, 25},
	} {
		angle := fixed.Degrees(fixed.Int(c.degrees))
		for _, shape := range []uint8{box, ball, plank} {
			for _, speed := range []float64{0.7, 5, 18} {
				for _, drop := range []float64{0.52, 2.3} {
					s := newRink(t, rigid.Config{Gravity: vec(0, -10).Rotate(angle)}, row(c.width, c.depth, angle)...)
					at := vec(0, drop).Rotate(angle)
					id := s.slide(at.X.Float64(), at.Y.Float64(), slider{Shape: shape, Turns: shape == ball, Angle: angle, Motion: entity.Motion{Vel: vec(speed, 0).Rotate(angle)}})
					s.Step(2 * sim.Second)
					what, end := fmt.Sprintf("on %s, for shape %d at %v from %v, the", name, shape, speed, drop), s.motion(id)
					s.want(what+" speed", end.Vel.Dot(angle.Dir()), speed, 0.001*speed)
					s.want(what+" way", end.Pos.Dot(angle.Dir()), 2*speed, speed/50)
				}
			}
		}
	}
}

func TestNothingCatchesBetweenEntities(t *testing.T) {
	for _, kind := range []rigid.Kind{rigid.Static, rigid.Kinematic, rigid.Dynamic} {
		s := newRink(t, gravity, floor)
		for x := range 15 {
			s.add(1.015*float64(x), 0.515, thing{Kind: kind, Mass: num(5)})
		}
		id := s.slide(0, 1.6, slider{Motion: moving(4, 0)})
		s.Step(3 * sim.Second)
		s.want(fmt.Sprint("the way over bodies of kind ", kind), s.motion(id).Pos.X, 12, 0.05)
	}
}

func TestAStepOrACornerStillStops(t *testing.T) {
	for height, speed := range map[float64]float64{0.04: 1, 0.2: 8, 3: 18} {
		for _, shape := range []uint8{box, wedge} {
			step := collide.Body{Shape: collide.Box(num(1), num(1+height)), Pos: vec(6, (height-1)/2)}
			s := newRink(t, gravity, append(row(1, 1, fixed.Angle{}), step)...)
			id := s.slide(0, 0.52, slider{Shape: shape, Motion: moving(speed, 0)})
			s.Step(6 * sim.Second)
			s.want(fmt.Sprint("x before a step of ", height), s.motion(id).Pos.X, map[uint8]float64{box: 4.985, wedge: 3.985}[shape], 0.02)
		}
	}
}

func TestABodySlidesUpARamp(t *testing.T) {
	ramp := collide.Body{Shape: polygon(vec(5, 0), vec(25, 0), vec(25, 5))}
	for start := range 10 {
		s := newRink(t, gravity, append(row(1, 1, fixed.Angle{}), ramp)...)
		id := s.slide(float64(start)/97, 0.52, slider{Motion: moving(8, 0)})
		s.Step(2 * sim.Second)
		s.want("the height", s.motion(id).Pos.Y, 2.7, 0.3)
	}
}

func TestStacksStand(t *testing.T) {
	column := func(n int) (places []fixed.Vec) {
		for i := range n {
			places = append(places, vec(0, 0.5+float64(i)))
		}
		return places
	}
	var pyramid []fixed.Vec
	for y := range 9 {
		for x := range 9 - y {
			pyramid = append(pyramid, vec(1.1*(float64(x)+float64(y)/2), 0.5+float64(y)))
		}
	}
	upsideDown := column(12)
	slices.Reverse(upsideDown)
	for name, places := range map[string][]fixed.Vec{"12": column(12), "15": column(15), "12 from the top": upsideDown, "a pyramid": pyramid} {
		t.Run(name, func(t *testing.T) {
			// The column stands on a seam.
			s := newScene(t, gravity, row(2, 1, fixed.Angle{})...)
			for _, at := range places {
				s.add(at.X.Float64(), at.Y.Float64(), thing{})
			}
			s.Step(sim.Second / 2)
			s.Restart(s.game)
			s.settle()
			// What wakes the stack finds it bearing its own weight.
			s.Restart(s.game)
			s.change(1, func(t *thing) { t.Physics.Impulse(vec(0, -0.01)) })
			s.settle()
			for i, it := range simtest.All[thing](s.Match) {
				s.want("a crate's distance from its place", it.Motion.Pos.Dist(places[i]), 0, 0.25)
			}
		})
	}
}

func TestARebuildDoesNotJoltALoadedBody(t *testing.T) {
	s := newScene(t, gravity, floor)
	s.add(0, 0.515, thing{})
	// The torque is too small to turn it, and keeps it awake.
	top := s.add(0, 1.53, thing{Mass: num(50), Torque: num(0.001)})
	s.Step(5 * sim.Second)
	for range 2 * sim.Second {
		s.Step(1)
		s.want("the speed of a heavy crate on a light one", s.get(top).Motion.Vel.Len(), 0, 0.001)
	}
}

// pen is a hexagon of 10 m across, whose sides are a hair thick and in several pieces.
func pen() (walls []collide.Body) {
	for side := range int64(6) {
		angle := fixed.Turns(fixed.Ratio(side, 6))
		for piece := range 3 {
			walls = append(walls, collide.Body{Shape: collide.Box(num(2), num(0)), Pos: vec(2*float64(piece-1), 5).Rotate(angle), Angle: angle})
		}
	}
	return walls
}

func TestASpinningPlankIsNotSkewered(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		s := newScene(t, rigid.Config{Gravity: vec(0, -10), MaxSpeed: num(100)}, pen()...)
		id := s.add(2*r.Float64(), 0, thing{Shape: plank, Motion: moving(0, -100*r.Float64()), Physics: rigid.State{Spin: num(100 * r.Float64())}})
		s.Step(3 * sim.Second)
		it, _ := s.get(id).Collider(nil)
		if slices.ContainsFunc(pen(), func(wall collide.Body) bool { return collide.Overlap(it, wall) }) || num(6).Less(it.Pos.Len()) {
			t.Errorf("it ends in or past a wall, at %v", it.Pos)
		}
	}
}

func TestNothingPassesAThinWall(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, speed := range []float64{8, 20, 100, 600} {
		for _, shape := range []uint8{box, ball, wheel, wedge, point, pea, plank} {
			for range 3 {
				s := newScene(t, rigid.Config{Gravity: vec(0, -10), MaxSpeed: num(speed)}, pen()...)
				id := s.add(r.Float64(), r.Float64(), thing{
					Shape: shape, Bounce: num(float64(r.IntN(3)) / 2), Angle: fixed.Turns(num(r.Float64())),
					Motion: entity.Motion{Vel: fixed.Turns(num(r.Float64())).Dir().Scale(num(speed))},
				})
				s.Step(90)
				s.want(fmt.Sprintf("the distance from the middle of shape %d at %v", shape, speed), s.get(id).Motion.Pos.Len(), 0, 6)
			}
		}
	}
}

func TestNothingPassesAThinBody(t *testing.T) {
	for name, c := range map[string]struct {
		pea, other thing
	}{
		"a static paddle":    {thing{Motion: moving(50, 0)}, thing{Shape: paddle, Kind: rigid.Static}},
		"a kinematic paddle": {thing{Motion: moving(50, 0)}, thing{Shape: paddle, Kind: rigid.Kinematic, Motion: moving(-3, 0)}},
		"a swung paddle":     {thing{}, thing{Shape: paddle, Kind: rigid.Kinematic, Motion: moving(-40, 0)}},
		"a loose paddle":     {thing{Motion: moving(50, 0)}, thing{Shape: paddle, Upright: true}},
		"a pea head on":      {thing{Motion: moving(50, 0)}, thing{Shape: pea, Motion: moving(-50, 0)}},
		"a pea ahead":        {thing{Motion: moving(50, 0)}, thing{Shape: pea, Motion: moving(20, 0)}},
	} {
		for i := range 10 {
			s := newScene(t, rigid.Config{MaxSpeed: num(100)})
			c.pea.Shape = pea
			a, b := s.add(0, 0, c.pea), s.add(4+float64(i)/11, 0, c.other)
			s.Step(30)
			if a, b := s.get(a), s.get(b); b.Motion.Pos.X.Less(a.Motion.Pos.X) || a.Starts != 1 {
				t.Errorf("%s: the pea is at %v and the other at %v, after %d contacts", name, a.Motion.Pos, b.Motion.Pos, a.Starts)
			}
		}
	}
}

func TestAFastBodyStopsAtARoundWallAndPassesWhatItDoesNotMeet(t *testing.T) {
	post := collide.Body{Shape: collide.Circle(num(0.05)), Pos: vec(10, 0)}
	s := newScene(t, rigid.Config{MaxSpeed: num(100)}, post,
		collide.Body{Shape: shapes[paddle], Pos: vec(3, 0), Sensor: true}, collide.Body{Shape: shapes[paddle], Pos: vec(6, 0), Layer: 2})
	id := s.add(0, 0, thing{Shape: pea, Mask: 1, Motion: moving(90, 0)})
	s.Step(8)
	s.want("x", s.get(id).Motion.Pos.X, 9.9, 0.006)
	s.want("the speed", s.get(id).Motion.Vel.X, 0, 1e-6)
}

func TestSlowImpactsBounce(t *testing.T) {
	for _, closing := range []float64{0.02, 0.3, 0.9, 1.01, 1.9, 2.1} {
		for _, bounce := range []float64{1, 0.5} {
			for _, shape := range []uint8{ball, box} {
				s := newRink(t, rigid.Config{}, row(1, 1, fixed.Angle{})...)
				id := s.slide(0, 0.53+closing/2, slider{Shape: shape, Turns: true, Bounce: num(bounce), Motion: moving(10, -closing)})
				s.Step(3 * sim.Second)
				what := fmt.Sprintf("for shape %d with a bounce of %v at %v, the speed", shape, bounce, closing)
				s.want(what+" off the wall", s.motion(id).Vel.Y, closing*bounce, closing/100)
				s.want(what+" along it", s.motion(id).Vel.X, 10, 1e-3)
			}
		}
	}
	s := newRink(t, rigid.Config{})
	cue := s.slide(0, 0, slider{Shape: ball, Bounce: num(1), Motion: moving(0.4, 0)})
	s.slide(1.5, 0, slider{Shape: ball, Bounce: num(1)})
	last := s.slide(2.499, 0, slider{Shape: ball, Bounce: num(1)})
	s.Step(3 * sim.Second)
	// Two balls that touch act as one of twice the mass, and no energy is lost.
	s.want("the cue ball's speed", s.motion(cue).Vel.X, -0.4/3, 0.001)
	s.want("the speed of the last ball in a row", s.motion(last).Vel.X, 0.8/3, 0.001)
}

func TestBouncingComesToRestUnderGravity(t *testing.T) {
	for _, bounce := range []float64{0.2, 0.5, 0.9} {
		s := newScene(t, gravity, floor)
		for _, shape := range []uint8{box, ball, pea} {
			s.add(4*float64(shape), 2, thing{Shape: shape, Bounce: num(bounce)})
		}
		s.settle()
	}
}

func TestAPerfectBounceKeepsItsHeight(t *testing.T) {
	for _, shape := range []uint8{ball, pea} {
		s := newScene(t, gravity, floor)
		id := s.add(0, 2, thing{Shape: shape, Bounce: num(1)})
		s.Step(20 * sim.Second)
		var top fixed.Num
		for range 2 * sim.Second {
			s.Step(1)
			top = fixed.Max(top, s.get(id).Motion.Pos.Y)
		}
		s.want("the height after 20 s", top, 2, 0.02)
	}
}

func TestHighSpeedsAreKept(t *testing.T) {
	for _, speed := range []float64{119, 121, 500, 7200} {
		s := newRink(t, rigid.Config{MaxSpeed: num(speed)})
		id, walker := s.slide(0, 0, slider{Motion: moving(2*speed, 0)}), s.slide(0, 9, slider{Motion: moving(1, 0)})
		s.Step(90)
		s.want("the way", s.motion(id).Pos.X, 1.5*speed, 1e-4)
		s.want("the way of a slow body", s.motion(walker).Pos.X, 1.5, 1e-6)
	}

	s := newScene(t, rigid.Config{MaxSpeed: num(300)})
	hit := s.add(5, 0, thing{Shape: ball, Bounce: num(1)})
	s.add(0, 0, thing{Shape: ball, Kind: rigid.Kinematic, Motion: moving(100, 0)})
	top := s.add(0, 9, thing{Shape: ball, Physics: rigid.State{Spin: num(300)}})
	s.Step(10)
	s.want("the speed off a bat", s.get(hit).Motion.Vel.X, 200, 1e-3)
	s.want("a fast spin", s.get(top).Physics.Spin, 300, 1e-6)
	s.want("its angle", s.get(top).Angle.Dir().X, math.Cos(50), 1e-5)
}

func wantPanic(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
			t.Errorf("got the panic %s, want %q", got, want)
		}
	}()
	f()
}

func TestASpeedThatCannotBeKeptIsRefused(t *testing.T) {
	wantPanic(t, "make it at most 7200, or set Config.Metre", func() { game(rigid.Config{MaxSpeed: num(7201)}) })
}
