package rooms_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

func TestJoiningAgainReturnsTheAccountsSeat(t *testing.T) {
	duel := wire.Join{Preset: "duel"}
	for name, c := range map[string]struct {
		method string
		join   wire.Join
	}{
		"by kind":    {wire.MethodJoinOrCreate, duel},
		"by name":    {wire.MethodJoinOrCreate, wire.Join{Preset: "duel", Name: "hall"}},
		"in private": {wire.MethodJoinOrCreate, wire.Join{Preset: "duel", Private: true}},
		"only join":  {wire.MethodJoin, duel},
	} {
		for _, nodes := range []int{1, 3} {
			t.Run(fmt.Sprint(name, " on ", nodes), func(t *testing.T) {
				fake(t, func(t *testing.T, w *world) {
					w.shared = nodes > 1
					var hubs []*node
					for range nodes {
						hubs = append(hubs, w.start())
					}
					p := hubs[0].guest("p").must(wire.MethodJoinOrCreate, c.join)
					hubs[0].guest("q").must(wire.MethodJoinByID, p.byID()).must(wire.MethodReady, wire.Ready{Ready: true})
					p.must(wire.MethodStart, nil).must(wire.MethodLock, wire.Lock{Locked: true})
					for reload := range 3 {
						p.do("add", 1)
						if reload == 1 {
							p.line.hangUp(1001)
						}
						time.Sleep(time.Second)
						again := hubs[reload%nodes].guest("p").must(c.method, c.join)
						equal(t, "seat", fmt.Sprint(again.room(), again.id(), again.now().joined.LastSeq), fmt.Sprint(p.room(), p.id(), p.seq))
						if reload != 1 {
							p.closes(wire.CloseRefused, "another connection")
						}
						hubs[0].guest("p").refused(wire.MethodResume, p.token(), wire.CodeResumeRefused)
						p, again.seq = again, p.seq
					}
					equal(t, "the game's view", fmt.Sprint(p.pawn().Sum, " ", p.ledger().comings()), "3 2 joins, 1 drops, 1 reconnects, 0 leaves")
					equal(t, "rooms", len(w.entries()), 1)
				})
			})
		}
	}
}

func TestOneAccountCannotFillADuel(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(slowJoin(100 * time.Millisecond))
		tabs := []*peer{n.guest("p"), n.guest("p"), n.guest("p")}
		for _, p := range tabs {
			p.begin(wire.MethodJoinOrCreate, wire.Join{Preset: "duel"})
		}
		time.Sleep(50 * time.Millisecond)
		q := n.guest("q").must(wire.MethodJoinOrCreate, wire.Join{Preset: "duel"})
		roster := q.now().state.Roster
		equal(t, "rooms, and who is seated", fmt.Sprint(len(w.entries()), len(roster), roster[0].Account, roster[1].Account), "1 2pq")
	})
}

func TestASeatIsFoundJustAfterACrash(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		const options = `{"seats":1,"work":2}`
		n.player("other", options)
		p := n.player("p", options)
		p.do("add", 3)
		n.kill()
		var returning bool
		again := w.begin(hooks(rooms.Hooks{Join: func(_ context.Context, j rooms.Join) (any, error) {
			returning = j.Returning
			return nil, nil
		}})).player("p", options)
		equal(t, "room, sum, and what the hook was told", fmt.Sprint(again.room(), again.pawn().Sum, returning), p.room()+"3 true")
	})
}

func TestAKickedPlayerStaysOut(t *testing.T) {
	for _, wait := range []time.Duration{0, 11 * time.Second} { // before a keyframe, and after
		fake(t, func(t *testing.T, w *world) {
			n := w.start()
			host, rude, cheat := n.player("host", ""), n.player("rude", ""), n.player("cheat", "")
			host.must(wire.MethodKick, wire.Kick{Player: rude.id()})
			check(t, n.Kick(t.Context(), host.room(), cheat.id(), ""))
			time.Sleep(wait)
			for range 2 {
				for _, name := range []string{"rude", "cheat"} {
					p := n.guest(name)
					p.refused(wire.MethodJoinByID, host.byID(), wire.CodeForbidden)
					p.refused(wire.MethodJoinByID, host.asWatcher(), wire.CodeForbidden)
					equal(t, "matched to it again", p.must(wire.MethodJoinOrCreate, wire.Join{}).room() == host.room(), false)
				}
				n.kill()
				n = w.start()
			}
		})
	}
}

func TestAHostCannotBarOthersFromAWorldForGood(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		const options = `{"persistent":true}`
		n := w.start()
		host, victim, cheat := n.player("host", options), n.player("victim", options), n.player("cheat", options)
		host.must(wire.MethodKick, wire.Kick{Player: victim.id()})
		check(t, n.Kick(t.Context(), host.room(), cheat.id(), ""))
		host.must(wire.MethodLeave, nil)
		n.kill()
		n = w.start()
		n.guest("victim").must(wire.MethodJoinByID, host.byID())
		n.guest("cheat").refused(wire.MethodJoinByID, host.byID(), wire.CodeForbidden)
	})
}

func (n *node) builtInBot(number int, room string) *peer {
	n.t.Helper()
	return n.dial().hello(wire.Hello{Name: "bot", Token: fmt.Sprint(wire.BuiltInBot, number)}).must(wire.MethodJoinByID, wire.JoinByID{Room: room})
}

func TestABuiltInBotGivesItsSeatToAPerson(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		const options = `{"persistent":true,"seats":4}`
		n := w.start()
		first := n.player("first", options)
		own := n.player("bot of the operator", options)
		older, newer := n.builtInBot(1, first.room()), n.builtInBot(2, first.room())
		n.dial().hello(wire.Hello{Name: "bot", Token: wire.BuiltInBot + "3"}).refused(wire.MethodJoinByID, first.byID(), wire.CodeFull)
		time.Sleep(time.Second)
		equal(t, "bots listed", ask[wire.RoomPage](first, wire.MethodRooms, nil).Rooms[0].Bots, 2)

		equal(t, "room", n.player("second", options).room(), first.room())
		newer.isShownOut(wire.LeftKicked)
		equal(t, "the older bot was shown out", len(older.now().left), 0)
		equal(t, "room", n.player("third", options).room(), first.room())
		n.guest("fourth").refused(wire.MethodJoinByID, first.byID(), wire.CodeFull)
		equal(t, "the operator's bot was shown out", len(own.now().left), 0)
	})
}

func TestARoomAsksForItsBotsAfterARestart(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", `{"seats":3}`)
		n.player("bot of the operator", `{"seats":3}`)
		bot := n.builtInBot(1, p.room())
		p.must(wire.MethodLock, wire.Lock{Locked: true})
		n.kill()

		var mu sync.Mutex
		var asked []string
		n = w.start(func(c *rooms.Config) {
			c.ReviveBot = func(room rooms.Info, s rooms.Seat) {
				mu.Lock()
				defer mu.Unlock()
				asked = append(asked, room.ID+" "+s.Account)
			}
		})
		equal(t, "seat", n.builtInBot(1, p.room()).id(), bot.id())
		time.Sleep(5 * time.Second)
		mu.Lock()
		defer mu.Unlock()
		equal(t, "asked for", fmt.Sprint(asked), "["+p.room()+" bot:1]")
	})
}
