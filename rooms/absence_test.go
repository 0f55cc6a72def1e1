package rooms_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

func TestNobodyWaitsForOneWhoIsKnownNotToCome(t *testing.T) {
	for name, giveUp := range map[string]func(*peer){
		"cancels": func(p *peer) { p.must(wire.MethodCancelQueue, nil) },
		"banned":  func(p *peer) { p.refused(wire.MethodJoinByID, wire.JoinByID{Room: p.now().found.Room}, "banned") },
	} {
		clustered(t, func(t *testing.T, w *world) {
			var e ends
			bans := hooks(rooms.Hooks{Join: func(_ context.Context, j rooms.Join) (any, error) {
				if j.Player.Account == "banned" {
					return nil, &rooms.Error{Code: "banned", Message: "no play"}
				}
				return nil, nil
			}})
			x, y := w.start(bans, e.hook), w.start(bans, e.hook)
			x.player("p", "") // With a room here, the match is put on the other node.
			a, absent := x.guest("a").must(wire.MethodQueue, duel), y.guest(name).must(wire.MethodQueue, duel)
			seat := a.takeSeat()
			eventually(t, "the other's match", func() bool { return absent.now().found.Room != "" })
			began := time.Now()
			giveUp(absent)
			seat.isShownOut(wire.LeftNoShow)
			within(t, "the wait", time.Since(began), 0, time.Second)
			equal(t, "absent", fmt.Sprint(e.of(t, seat.room()).Absent), "["+name+"]")
		})
	}
}

func TestACancelDoesNotTouchASeat(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a, b := n.guest("a").must(wire.MethodQueue, duel), n.guest("b").must(wire.MethodQueue, duel)
		a.takeSeat().must(wire.MethodCancelQueue, nil)
		time.Sleep(time.Second)
		equal(t, "phase", b.takeSeat().now().state.Phase, wire.PhasePlaying)
	})
}

func TestAQueuesBotsGetTheJoinHooksData(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		game := toy(1)
		game.NewBot = func(*sim.Rand) sim.Bot { return func(entity.View, sim.Tick, func(any)) {} }
		began := time.Now()
		n := w.start(func(c *rooms.Config) {
			c.Games = []*sim.Game{game}
			c.Queues = map[string]map[string]sim.Queue{"toy": {"practice": {Teams: []int{1, 1}, BotsAfter: 1}}}
			c.Hooks.Join = func(_ context.Context, j rooms.Join) (any, error) {
				switch {
				case !j.Player.Bot || j.Queue != "practice":
					return nil, nil
				case time.Since(began) < 2*time.Second:
					return nil, &rooms.Error{Code: "busy", Message: "no bots just now"}
				}
				return Loadout{Purse: 7}, nil
			}
		})
		a := n.guest("a").must(wire.MethodQueue, wire.Queue{Queue: "practice"})
		time.Sleep(time.Second)
		equal(t, "rooms while the hook refuses bots", len(w.entries()), 0)
		contains(t, w.logs.String(), "no bots just now")
		seat := a.takeSeat()
		detail, err := n.Inspect(t.Context(), seat.room())
		check(t, err)
		contains(t, string(detail.State), `"purse":7`)
	})
}
