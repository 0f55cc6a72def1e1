package predict_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/simtest"
)

// A Picker speeds up and slows down, throws pods, and eats the pips that they burst into.
type Picker struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Eaten  uint16        `sync:"eaten,audience=owner"`

	Push   fixed.Vec
	Thrown uint16
	Arm    sim.Timer
}

type Pod struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Number uint16
	Fuse   sim.Timer
}

type Pip struct {
	entity.Base
	Pos fixed.Vec `sync:"pos"`
	Rot sim.Timer
}

type (
	Push struct {
		Way fixed.Vec `sync:"way,min=-1,max=1"`
	}
	Throw struct{ Aim fixed.Angle }
	Shake struct{}

	Burst  struct{ Number uint16 }
	Munch  struct{ Eaten uint16 }
	Rustle struct{}
	Fell   struct{ Apples uint32 }
)

func (p *Picker) Collider(*sim.World) (collide.Body, bool) { return disc(p.Motion.Pos) }
func (p *Pip) Collider(*sim.World) (collide.Body, bool)    { return disc(p.Pos) }

func (p *Picker) Update(_ *sim.World, dt fixed.Num) {
	p.Motion.Vel = p.Motion.Vel.Scale(fixed.Ratio(9, 10)).Add(p.Push)
	p.Motion.Advance(dt)
}

func (p *Pod) Update(w *sim.World, dt fixed.Num) {
	if p.Motion.Advance(dt); !p.Fuse.Fired(w) {
		return
	}
	for i := range 3 {
		sim.Spawn(w, Pip{Pos: p.Motion.Pos.Add(fixed.V(3*i, 0))}).Rot.Start(w, 4*sim.Second)
	}
	sim.Emit(w, Burst{p.Number})
	w.Remove(p.ID)
}

func (p *Pip) Update(w *sim.World, _ fixed.Num) {
	if p.Rot.Fired(w) {
		w.Remove(p.ID)
	}
}

func orchard() *sim.Game {
	g := sim.NewGame("orchard", 1)
	sim.RegisterEntity[Picker](g, sim.Predicted)
	sim.RegisterEntity[Pod](g, sim.Predicted)
	sim.RegisterEntity[Pip](g, sim.Predicted)
	sim.RegisterEvent[Burst](g, sim.Predicted)
	sim.RegisterEvent[Munch](g, sim.Predicted)
	sim.RegisterEvent[Rustle](g, sim.Predicted)
	sim.RegisterEvent[Fell](g, sim.Predicted)
	sim.RegisterHeldCommand(g, "push", func(w *sim.World, p sim.Player, c Push) error {
		picker, _ := sim.Of[Picker](w, p)
		picker.Push = c.Way
		return nil
	}, sim.Predicted)
	sim.RegisterCommand(g, "throw", func(w *sim.World, p sim.Player, c Throw) error {
		picker, _ := sim.Of[Picker](w, p)
		if picker.Arm.Running(w) {
			return errors.New("too soon")
		}
		picker.Arm.Start(w, 10)
		picker.Thrown++
		pod := sim.Spawn(w, Pod{Number: picker.Thrown, Motion: entity.Motion{Pos: picker.Motion.Pos, Vel: c.Aim.Dir().Scale(fixed.Int(20))}})
		pod.Fuse.Start(w, sim.Tick(picker.Thrown%20))
		return nil
	}, sim.Predicted)
	sim.RegisterCommand(g, "shake", func(w *sim.World, _ sim.Player, _ Shake) error {
		sim.Emit(w, Rustle{})
		sim.Emit(w, Fell{uint32(w.Rand().Int(1_000_000))})
		return nil
	}, sim.Predicted)
	sim.OnContactStart(g, func(w *sim.World, p *Picker, pip *Pip) {
		p.Eaten++
		sim.Emit(w, Munch{p.Eaten})
		w.Remove(pip.ID)
	})
	g.OnJoin = func(w *sim.World, p sim.Player) {
		sim.SpawnFor(w, p, Picker{Motion: entity.Motion{Pos: fixed.V(1000*p.ID, 0)}})
	}
	return g
}

func sameEvents[T any](t *testing.T, m *simtest.Match, p *simtest.Player) {
	t.Helper()
	tally := func(events []T) (lines []string) {
		for _, e := range events {
			lines = append(lines, fmt.Sprint(e))
		}
		return slices.Sorted(slices.Values(lines))
	}
	if got, want := tally(simtest.Received[T](p)), tally(simtest.Events[T](m)); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("player %d heard of %T as\n%v, and the room emitted\n%v", p.ID, *new(T), got, want)
	}
}

func TestSpawnsOfSpawnsAndTheirContactsAreExactAndTheirEventsFireOnce(t *testing.T) {
	for seed := range uint64(4) {
		m, random := simtest.New(t, orchard(), simtest.Setup{Seed: seed}), rand.New(rand.NewPCG(seed, 0))
		var players []*simtest.Player
		for i, latency := range []time.Duration{20 * time.Millisecond, latency, 500 * time.Millisecond} {
			players = append(players, m.JoinAs(simtest.Join{Name: fmt.Sprint(i), Latency: latency}))
		}
		m.Step(sim.Second)
		for range 300 {
			p, angle := players[random.IntN(len(players))], fixed.AngleFromRaw(random.Uint32())
			p.Send([]any{Push{angle.Dir()}, Throw{angle}}[random.IntN(2)])
			m.Step(sim.Tick(1 + random.IntN(4)))
		}
		m.Step(6 * sim.Second)
		for _, p := range players {
			sameEvents[Burst](t, m, p)
			sameEvents[Munch](t, m, p)
			if c := p.Corrections(); len(c) > 0 {
				t.Errorf("seed %d: player %d has %d corrections, first %v", seed, p.ID, len(c), c[0])
			}
		}
	}
}

func TestAnEventThatFollowsARandomNumberIsLeftToTheServer(t *testing.T) {
	m := simtest.New(t, orchard(), simtest.Setup{Seed: 1})
	p := m.JoinAs(simtest.Join{Name: "ann", Latency: latency})
	m.Step(sim.Second)
	p.Send(Shake{})
	if m.Step(1); len(simtest.Received[Rustle](p)) != 1 {
		t.Error("the event that came before the random number was not predicted")
	}
	m.Step(sim.Second)
	sameEvents[Rustle](t, m, p)
	sameEvents[Fell](t, m, p)
}
