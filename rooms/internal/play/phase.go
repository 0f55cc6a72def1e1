package play

import (
	"github.com/tickhall/tickhall/entity"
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
	if n := c.expected(); n > 0 {
		return wire.Errorf(wire.CodeNotReady, "%d players with a reserved seat have yet to come", n)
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
	c.begin()
	return c.done(id)
}

func (c call) rematch(id uint64) error {
	if err := c.mustBe(engine.Over, wire.MethodRematch); err != nil {
		return err
	}
	c.reset()
	return c.done(id)
}

// vote asks for a rematch. Others see that as the player being ready.
func (c call) vote(id uint64) error {
	if err := c.mustBe(engine.Over, wire.MethodRematch); err != nil {
		return err
	}
	if c.shortHanded() {
		return wire.Errorf(wire.CodeNotReady, "too many players have left for a rematch")
	}
	c.setReady(c.from.seat, true)
	return c.done(id)
}

// shortHanded reports whether a room that takes no newcomers lacks players for another round.
// A queue's room needs them all, or whoever stays could win again and again against empty seats.
func (r *Room) shortHanded() bool {
	if r.spec.Queue != "" {
		return len(r.seats) < len(r.guests)
	}
	return r.spec.GuestsOnly && r.game.WaitingRoom && len(r.seats) < r.game.MinPlayers
}

func (r *Room) enterPhase(phase engine.Phase) {
	r.phase = phase
	r.note(notePhase, phase.String())
	for _, s := range r.seats {
		r.setReady(s, false)
	}
	r.stateChanged()
}

// hostless reports whether no player has a host's powers.
func (r *Room) hostless() bool {
	return r.game.Host == engine.NoHost || r.spec.Made && r.game.Host != engine.AlwaysHost
}

// advance changes the phase, before a step, where no host is needed for that.
func (r *Room) advance(next entity.Tick) {
	gathering := r.gathering.Until != 0
	if gathering {
		r.gather(next)
	}
	switch {
	case r.phase == engine.Waiting && r.game.WaitingRoom && !gathering:
		r.considerStart(next)
	case r.phase == engine.Over && r.game.RematchVote:
		r.countVotes()
	}
}

func (r *Room) considerStart(next entity.Tick) {
	connected, ready := 0, 0
	for _, s := range r.seats {
		if s.Connected {
			connected++
		}
		if s.Connected && (s.Ready || s.Bot) {
			ready++
		}
	}
	enough := r.people > 0 && connected >= r.game.MinPlayers
	switch {
	case !enough:
		r.setCountdown(0)
	case r.game.StartWhenFull && connected >= r.game.Seats, r.hostless() && ready == len(r.seats), r.startsAt != 0 && next >= r.startsAt:
		r.begin()
	case r.startsAt == 0 && r.game.Countdown > 0:
		r.setCountdown(next + r.game.Countdown)
	}
}

func (r *Room) setCountdown(startsAt entity.Tick) {
	if r.startsAt != startsAt {
		r.startsAt = startsAt
		r.noteRoom()
		r.stateChanged()
	}
}

// countVotes plays again once most of the people who have a seat have asked for it.
func (r *Room) countVotes() {
	votes := 0
	for _, s := range r.seats {
		if s.Ready && !s.Bot {
			votes++
		}
	}
	if 2*votes <= r.people || r.shortHanded() {
		return
	}
	if r.reset(); r.phase == engine.Waiting && len(r.seats) >= r.game.MinPlayers {
		r.begin()
	}
}

func (r *Room) begin() {
	r.inputs = append(r.inputs, engine.Input{Kind: engine.InputStart})
	r.setCountdown(0)
	r.enterPhase(engine.Playing)
}

func (r *Room) reset() {
	r.inputs = append(r.inputs, engine.Input{Kind: engine.InputReset})
	if r.game.WaitingRoom {
		r.enterPhase(engine.Waiting)
	} else {
		r.enterPhase(engine.Playing)
	}
}
