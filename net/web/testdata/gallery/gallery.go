// Package gallery is a game with one of each thing that a scene has to get right when it predicts.
package gallery

import (
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

// Thrower walks at 100 units a second.
type Thrower struct {
	entity.Base
	Motion  entity.Motion `sync:"motion"`
	Last    entity.ID     `sync:"last"`
	Throws  uint64        `sync:"throws"`
	Heading fixed.Vec
}

func (t *Thrower) Update(_ *sim.World, dt fixed.Num) {
	t.Motion.MoveTo(t.Motion.Pos.Add(t.Heading.Scale(dt.MulInt(100))), dt)
}

// Ball flies at 300 units a second until its time is up.
type Ball struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Life   sim.Timer
}

func (b *Ball) Update(w *sim.World, dt fixed.Num) {
	if b.Motion.Advance(dt); b.Life.Fired(w) {
		w.Remove(b.ID)
	}
}

// umpire is never sent, so a client cannot foresee what it decides.
type umpire struct{ entity.Base }

type (
	Steer struct{ Move fixed.Vec }
	Throw struct {
		Life uint16
		Foul bool
	}
	Pop  struct{ Ball entity.ID }
	Peek struct{}
)

// Thrown is a predicted event.
type Thrown struct{ Ball entity.ID }

// Game has a Peek that reads a private asset, which only the server can.
func Game() *sim.Game {
	g := sim.NewGame("gallery", 1)
	sim.RegisterAsset(g, sim.Asset{Name: "answers", Data: []byte("known to the server alone")}, func(b []byte) (string, error) {
		if b[0] != 'k' {
			return "", errors.New("these are not the answers")
		}
		return string(b), nil
	})
	sim.RegisterEntity[Thrower](g, sim.Predicted)
	sim.RegisterEntity[Ball](g, sim.Predicted)
	sim.RegisterEntity[umpire](g)
	sim.RegisterEvent[Thrown](g, sim.Predicted)
	sim.RegisterHeldCommand(g, "steer", func(w *sim.World, p sim.Player, c Steer) error {
		t, _ := sim.Of[Thrower](w, p)
		t.Heading = c.Move
		return nil
	}, sim.Predicted)
	sim.RegisterCommand(g, "throw", throw, sim.Predicted)
	sim.RegisterCommand(g, "pop", func(w *sim.World, _ sim.Player, c Pop) error {
		w.Remove(c.Ball)
		return nil
	})
	sim.RegisterCommand(g, "peek", func(w *sim.World, _ sim.Player, _ Peek) error {
		sim.Parsed[string](w, "answers")
		return nil
	}, sim.Predicted)
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, umpire{}) }
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Thrower{}) }
	return g
}

func throw(w *sim.World, p sim.Player, c Throw) error {
	if c.Foul && sim.Count[umpire](w) > 0 {
		return errors.New("foul")
	}
	t, _ := sim.Of[Thrower](w, p)
	b := sim.SpawnFor(w, p, Ball{Motion: entity.Motion{Pos: t.Motion.Pos, Vel: fixed.V(300, 0)}})
	b.Life.Start(w, sim.Tick(c.Life))
	t.Last = b.ID
	t.Throws++
	sim.Emit(w, Thrown{Ball: b.ID})
	return nil
}
