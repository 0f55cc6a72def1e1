//go:build unix && !race

package cluster_test

import (
	"fmt"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestLockstepOutlivesADrainAndATakeOver(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 1)
	second, third := testbed.FreeAddr(t), testbed.FreeAddr(t)
	var players []*client.Room
	for range 2 {
		c := dial(t, "", s.nodes[0].url, wsURL(second), wsURL(third))
		room := try(c.JoinOrCreate(t.Context(), client.Match{Game: "arena", Preset: "lockstep"})).must(t)
		check(t, room.Predict(t.Context(), arena.Game()))
		players = append(players, room)
	}
	sent := 0
	// playOn has each player steer, and waits until each has had so many reconnections and is in lockstep.
	playOn := func(reconnects int) {
		t.Helper()
		sent++
		for _, room := range players {
			try(room.Send("steer", arena.Steer{Move: fixed.V(sent%2, 1-sent%2)})).must(t)
		}
		for _, room := range players {
			var from entity.Tick
			var checks int
			testbed.Until(t, func() error {
				check(t, room.Poll())
				room.Frame()
				stats, tick := room.Stats(), room.View().Tick()
				if from == 0 || stats.Reconnects < reconnects {
					from, checks = tick, stats.Checks
				}
				// Patches are checked once a second, and inputs 20 times.
				if n := stats.Checks - checks; n < 10 || entity.Tick(n)*entity.Second < 3*(tick-from) {
					return fmt.Errorf("player %d is not in lockstep after %d reconnections: %+v", room.Player(), reconnects, stats)
				}
				return nil
			})
		}
	}
	playOn(0)
	heir := s.add(tally.Variant{}, at(second)...)
	s.nodes[0].drain(t)
	playOn(1)
	s.nodes[0].stop(t)
	s.add(tally.Variant{}, at(third)...)
	heir.Kill()
	playOn(2)

	for _, room := range players {
		if stats := room.Stats(); stats.Desyncs > 0 || room.PredictErr() != nil {
			t.Errorf("player %d has %+v and %v", room.Player(), stats, room.PredictErr())
		}
		check(t, room.Leave(t.Context()))
	}
	s.finished()
	h := s.history(players[0].ID(), arena.Game())
	for _, room := range players {
		if got := h.commands[room.Player()]; len(got) != sent {
			t.Errorf("of player %d's %d commands, the log has %v", room.Player(), sent, got)
		}
	}
}
