package client_test

import (
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/sim"
)

type (
	Die   struct{}
	Reset struct{}
)

// lives is the counting game with ways to lose a Counter's held input.
func lives() server.Config {
	g := counting(1)
	sim.RegisterCommand(g, "say", func(*sim.World, sim.Player, Say) error { return nil })
	sim.RegisterCommand(g, "die", func(w *sim.World, p sim.Player, _ Die) error {
		old, _ := sim.Of[Counter](w, p)
		old.Faults = 7
		w.Remove(old.ID)
		sim.SpawnFor(w, p, Counter{Count: old.Count + 1})
		return nil
	})
	sim.RegisterCommand(g, "reset", func(w *sim.World, p sim.Player, _ Reset) error {
		c, _ := sim.Of[Counter](w, p)
		*c = Counter{Base: c.Base, Count: c.Count + 1}
		c.Motion.Teleport(fixed.V(500, 0))
		return nil
	})
	return server.Config{Games: []*sim.Game{g}}
}

func TestAHeldKeyOutlivesARespawn(t *testing.T) {
	s := newStage(t, lives())
	room := s.join(client.Config{})
	s.send(room, "hold", Hold{true})
	s.untilMine(room, func(c Counter) bool { return c.Held })
	for life, way := range []string{"die", "reset"} {
		s.send(room, way, nil)
		s.untilMine(room, func(c Counter) bool { return int(c.Count) == life+1 && c.Held })
	}
}

func TestWhatIsTooLargeIsNotSent(t *testing.T) {
	s := newStage(t, lives())
	c := s.dial(client.Config{})
	long, tooLarge := strings.Repeat("語", 1400), &client.Error{Code: wire.CodeTooLarge}
	_, err := c.Create(s.ctx, client.Match{Name: long})
	s.is(err, tooLarge)
	room := s.room(c.Create(s.ctx, client.Match{}))
	room.OnDrop = func(err error) {
		if strings.Contains(err.Error(), "closed the connection") {
			t.Error(err)
		}
	}
	s.is(room.Chat(s.ctx, long), &client.Error{Code: wire.CodeBadChat})
	s.is(c.Call(s.ctx, "any", long, nil), tooLarge)
	s.is(room.Kick(s.ctx, entity.PlayerID(2), long), tooLarge)
	_, err = room.Send("say", Say{long})
	s.is(err, tooLarge)

	s.ok(room.Chat(s.ctx, strings.Repeat("😀", 500)))
	s.send(room, "next", Next{1})
	s.untilMine(room, func(c Counter) bool { return c.Count == 1 })
}
