package simtest_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

// A Skater is slowed by a wind that only the server knows of.
type Skater struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Wind   fixed.Num     `sync:"-"`
}

func (s *Skater) Update(_ *sim.World, dt fixed.Num) {
	s.Motion.Advance(dt)
	s.Motion.Pos.X = s.Motion.Pos.X.Sub(s.Wind)
}

type Puck struct {
	entity.Base
	Held bool `sync:"held"`
}

type (
	Push    struct{}
	Grab    struct{ Puck entity.ID }
	Scraped struct{}
)

func rink() *sim.Game {
	g := sim.NewGame("rink", 1)
	sim.RegisterEntity[Skater](g, sim.Predicted)
	sim.RegisterEntity[Puck](g, sim.Predicted)
	sim.RegisterEvent[Scraped](g, sim.Predicted)
	sim.RegisterCommand(g, "push", func(w *sim.World, p sim.Player, _ Push) error {
		s, _ := sim.Of[Skater](w, p)
		s.Motion.Vel.X = fixed.Int(60)
		sim.SpawnFor(w, p, Puck{})
		sim.Emit(w, Scraped{})
		return nil
	}, sim.Predicted)
	sim.RegisterCommand(g, "grab", func(w *sim.World, _ sim.Player, c Grab) error {
		if puck, ok := sim.Get[Puck](w, c.Puck); ok {
			puck.Held = true
		}
		return nil
	})
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Skater{}) }
	return g
}

func skate(t *testing.T) (m *simtest.Match, ann, bob *simtest.Player) {
	m = simtest.New(t, rink(), simtest.Setup{})
	ann, bob = m.JoinAs(simtest.Join{Name: "ann", Latency: 150 * time.Millisecond}), m.Join("bob")
	m.Step(sim.Second)
	return m, ann, bob
}

func moves(v entity.View) bool {
	s, _ := entity.Mine[Skater](v)
	return !s.Motion.Pos.IsZero()
}

func TestAPlayerAtALatencyPredictsAtOnceAndHearsARoundTripLater(t *testing.T) {
	m, ann, bob := skate(t)
	sent := m.Tick()
	ann.Send(Push{})
	if m.Step(1); !moves(ann.Predicted()) || len(simtest.Received[Scraped](ann)) != 1 || !simtest.Of[Skater](ann).Motion.Vel.IsZero() {
		t.Error("the client is not ahead of the room")
	}
	m.StepUntil(20, func() bool { return moves(ann.View()) })
	if took := m.Tick() - sent; took < 9 || took > 12 {
		t.Errorf("the room's word came after %d ticks", took)
	}
	puck, _ := entity.Mine[Puck](ann.Predicted())
	ann.Send(Grab{puck.ID})
	m.Step(9)
	if !simtest.Of[Puck](ann).Held || len(simtest.Received[Scraped](ann)) != 1 || len(simtest.Received[Scraped](bob)) != 1 || len(ann.Corrections()) > 0 {
		t.Errorf("%+v, %v, %v", simtest.Of[Puck](ann), simtest.Received[Scraped](ann), ann.Corrections())
	}
}

func TestACorrectionNamesItsField(t *testing.T) {
	m, ann, _ := skate(t)
	simtest.Set(ann, func(s *Skater) { s.Wind = fixed.Int(1) })
	m.Step(20)
	got := ann.Corrections()
	if !slices.ContainsFunc(got, func(c simtest.Correction) bool {
		return c.Distance == 3 && strings.Contains(c.String(), "Skater.motion.pos was predicted as (")
	}) {
		t.Errorf("corrections: %v", got)
	}
}

func TestPredictionGoesOnAfterADropAndARestart(t *testing.T) {
	m, ann, _ := skate(t)
	ann.Send(Push{})
	ann.Drop()
	if m.Step(30); len(simtest.All[Puck](m)) > 0 {
		t.Error("a command came over a link that is down")
	}
	ann.Reconnect()
	m.Restart(rink())
	m.Step(30)
	if s, _ := entity.Mine[Skater](ann.Predicted()); !simtest.Of[Skater](ann).Motion.Pos.X.Less(s.Motion.Pos.X) || len(simtest.All[Puck](m)) != 1 {
		t.Errorf("the client has %+v, and the room %+v", s, simtest.Of[Skater](ann))
	}
}
