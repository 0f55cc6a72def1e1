package client_test

import (
	"slices"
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

func TestOnRemoveSeesTheLastStep(t *testing.T) {
	s := newStage(t, lives())
	room := s.join(client.Config{})
	var last *Counter
	client.OnRemove(room, func(c Counter, _ client.Departure) { last = &c })
	s.untilMine(room, func(Counter) bool { return true })
	s.send(room, "die", nil)
	if s.until(room, func() bool { return last != nil }); last.Faults != 7 {
		t.Errorf("it went as %+v", *last)
	}
}

func TestJoiningAgainNumbersCommandsOnFromTheSeat(t *testing.T) {
	s := newStage(t, games(1))
	first := s.dial(client.Config{})
	room := s.room(first.JoinOrCreate(s.ctx, client.Match{}))
	for n := range uint32(3) {
		s.send(room, "next", Next{n + 1})
		s.untilMine(room, func(c Counter) bool { return c.Count == n+1 })
		old := room
		room = s.join(client.Config{Token: first.Token()})
		if err := old.Run(s.ctx); !strings.Contains(err.Error(), "4003") || room.Player() != 1 {
			t.Fatalf("the new connection is player %d, and the old ends with %v", room.Player(), err)
		}
	}
}

// The messages are written past the client, which would have held them back.
func TestTheSeatOutlastsACloseForALimit(t *testing.T) {
	s := newStage(t, games(1))
	link := &tap{}
	room := s.join(client.Config{Dial: link.dial})
	for i, messages := range [][][]byte{{make([]byte, 64<<10)}, slices.Repeat([][]byte{wire.AppendPing(nil, 0)}, 20_000)} {
		var conn client.Conn
		link.with(func() { conn = link.conn.Conn })
		before := room.Stats().Reconnects
		for _, msg := range messages {
			if conn.Write(msg) != nil {
				break
			}
		}
		s.until(room, func() bool { return room.Stats().Reconnects > before })
		s.send(room, "next", Next{uint32(i + 1)})
		s.untilMine(room, func(c Counter) bool { return int(c.Count) == i+1 })
	}
}
