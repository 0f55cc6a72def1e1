package rigid_test

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
	"github.com/tickhall/tickhall/sim/simtest"
)

// A feeler emits an event for each touch.
type feeler struct {
	entity.Base
	Body    slider
	Brittle bool
}

type felt struct {
	Tick          sim.Tick
	Other         entity.ID
	Layer         collide.Layers
	Point, Normal fixed.Vec
	Speed         fixed.Num
	Started       bool
	InGrid        bool
	Cell          entity.Cell
}

func (f *feeler) Collider(w *sim.World) (collide.Body, bool) { return f.Body.Collider(w) }
func (f *feeler) Rigid(w *sim.World) rigid.Body              { return f.Body.Rigid(w) }

func (f *feeler) OnTouch(w *sim.World, t rigid.Touch) {
	sim.Emit(w, felt{w.Tick(), t.Other, t.Collider.Layer, t.Point, t.Normal, t.Speed, t.Started, t.InGrid, t.Cell})
	if f.Brittle {
		w.Remove(f.ID)
	}
}

func feelerScene(t *testing.T, config rigid.Config, f feeler, walls ...collide.Body) *scene {
	g := game(config, walls...)
	sim.RegisterEntity[feeler](g)
	sim.RegisterEvent[felt](g)
	rigid.Enable(g, config, rigid.Of[thing](), rigid.Of[feeler]())
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, f) }
	return &scene{Match: simtest.New(t, g, simtest.Setup{}), t: t, game: g, last: 1}
}

func TestTouchesOfAFloorAWallAndACrate(t *testing.T) {
	wall := collide.Body{Shape: collide.Box(num(1), num(4)), Pos: vec(12, 2), Layer: 4}
	s := feelerScene(t, gravity, feeler{Body: slider{Motion: entity.Motion{Pos: vec(0, 2.3), Vel: vec(4, 0)}}}, append(row(1, 1, fixed.Angle{}), wall)...)
	s.Step(sim.Second + 1)
	s.Restart(s.game)
	s.Edit(func(w *sim.World) { f, _ := sim.Get[feeler](w, 1); f.Body.Mass = num(3) })
	s.Step(4 * sim.Second)
	s.Restart(s.game)
	crate := s.add(11, 2, thing{})
	s.Step(3 * sim.Second)

	var starts []felt
	grounded := map[sim.Tick]bool{}
	for _, f := range simtest.Events[felt](s.Match) {
		if f.Started {
			starts = append(starts, f)
		}
		if num(0.99).Less(f.Normal.Y) {
			grounded[f.Tick] = true
		} else if f.Layer != 4 && f.Other == 0 {
			t.Fatalf("a seam was felt: %+v", f)
		}
	}
	if len(starts) != 3 || starts[1].Layer != 4 || starts[2].Other != crate {
		t.Fatalf("the contacts that started are %+v", starts)
	}
	s.want("the speed of the landing", starts[0].Speed, 6, 0.2)
	s.want("the speed at the wall", starts[1].Speed, 4, 1e-3)
	s.want("the wall's normal", starts[1].Normal.X, -1, 1e-6)
	s.want("the point on the wall", starts[1].Point.Dist(vec(11.5, 0.515)), 0, 0.05)
	s.want("the crate's normal", starts[2].Normal.Y, -1, 1e-3)
	if want := int(s.Tick()-starts[0].Tick) + 1; len(grounded) != want {
		t.Errorf("it felt the floor on %d ticks of %d", len(grounded), want)
	}
}

func TestEachBounceStartsATouch(t *testing.T) {
	sides := []collide.Body{{Shape: shapes[paddle], Pos: vec(-5, 0)}, {Shape: shapes[paddle], Pos: vec(5, 0)}}
	s := feelerScene(t, rigid.Config{MaxSpeed: num(300)}, feeler{Body: slider{Shape: pea, Bounce: num(1), Motion: moving(290, 0)}}, sides...)
	s.Step(2 * sim.Second)
	all := simtest.Events[felt](s.Match)
	for i, f := range all {
		if !f.Started || f.Normal.X.Sign() != 2*(i%2)-1 || f.Speed.Round() != 290 {
			t.Fatalf("touch %d is %+v", i, f)
		}
	}
	// Each impact loses the rest of its substep.
	if len(all) < 50 || len(all) > 59 {
		t.Errorf("%d bounces", len(all))
	}
}

func TestAnEntityThatATouchRemovesIsToldNoMore(t *testing.T) {
	s := feelerScene(t, gravity, feeler{Brittle: true, Body: slider{Motion: entity.Motion{Pos: vec(0.5, 1)}}}, row(1, 1, fixed.Angle{})...)
	s.Step(2 * sim.Second)
	if all := simtest.Events[felt](s.Match); len(all) != 1 {
		t.Errorf("it felt %+v", all)
	}
}
