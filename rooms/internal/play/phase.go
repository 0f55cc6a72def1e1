package play

import (
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
)

func (r *Room) mustBe(phase engine.Phase, action string) error {
	if r.phase != phase {
		return wire.Errorf(wire.CodeWrongPhase, "%s is for a room that is %s, and this one is %s", action, phase, r.phase)
	}
	return nil
}

func (r *Room) setReady(s *seat, ready bool) {
	if s.Ready != ready {
		s.Ready = ready
		r.note(noteSeat, s.saved())
		r.seatChanged(s)
	}
}

// start begins play. The host is ready by asking, and a bot always is.
func (c call) start(id uint64) error {
	if err := c.mustBe(engine.Waiting, wire.MethodStart); err != nil {
		return err
	}
	if len(c.seats) < c.game.MinPlayers {
		return wire.Errorf(wire.CodeNotReady, "the game needs %d players, and has %d", c.game.MinPlayers, len(c.seats))
	}
	for _, s := range c.seats {
		if !s.Connected {
			return wire.Errorf(wire.CodeNotReady, "%s has lost their connection: wait, or kick them", s.Name)
		}
		if !s.Ready && !s.Bot && s != c.from.seat {
			return wire.Errorf(wire.CodeNotReady, "%s is not ready", s.Name)
		}
	}
	c.inputs = append(c.inputs, engine.Input{Kind: engine.InputStart})
	c.enterPhase(engine.Playing)
	return c.done(id)
}

func (c call) rematch(id uint64) error {
	if err := c.mustBe(engine.Over, wire.MethodRematch); err != nil {
		return err
	}
	c.inputs = append(c.inputs, engine.Input{Kind: engine.InputReset})
	if c.game.WaitingRoom {
		c.enterPhase(engine.Waiting)
	} else {
		c.enterPhase(engine.Playing)
	}
	return c.done(id)
}

func (r *Room) enterPhase(phase engine.Phase) {
	r.phase = phase
	r.note(notePhase, phase.String())
	for _, s := range r.seats {
		r.setReady(s, false)
	}
	r.stateChanged()
}
