package rooms_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

func TestAKillLosesNothingThatAClientSaw(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		random := rand.New(rand.NewPCG(3, 3))
		n := w.start()
		p := n.player("p", "")
		for range 30 {
			n.view.delay.Store(int64(random.IntN(30)) * int64(time.Millisecond))
			for range random.IntN(100) {
				p.send("add", 1)
				time.Sleep(time.Duration(5+random.IntN(30)) * time.Millisecond)
			}
			n.kill()
			saw := p.now()
			n = w.start()
			within(t, "the tick resumed at", n.Rooms()[0].Tick, saw.tick, saw.tick+9)
			p = p.comeBack(n.dial())
			within(t, "the last command", p.now().joined.LastSeq, saw.ack.Seq, p.seq)
			for seq := saw.ack.Seq + 1; seq <= p.seq; seq++ {
				p.line.write(p.command(seq, 0, "add", 1))
			}
			p.do("add", 1)
			equal(t, "commands applied", uint64(p.pawn().Sum), p.seq)
		}
		equal(t, "the game's view", p.ledger().comings(), "1 joins, 30 drops, 30 reconnects, 0 leaves")
		report := w.verify(p.room())
		equal(t, "first tick, and gaps", fmt.Sprint(report.First, report.Gaps), "0 []")
	})
}

func TestARestartKeepsTheRoomsOwnState(t *testing.T) {
	for name, end := range map[string]func(*node){"stop": (*node).stop, "kill": (*node).kill} {
		t.Run(name, func(t *testing.T) {
			fake(t, func(t *testing.T, w *world) {
				n := w.start()
				j := wire.Join{Name: "hall", Options: []byte(`{"waiting":true}`)}
				var peers []*peer
				for _, name := range []string{"first", "bot", "host", "guest", "never"} {
					peers = append(peers, n.guest(name).must(wire.MethodJoinOrCreate, j))
				}
				first, bot, host, guest, never := peers[0], peers[1], peers[2], peers[3], peers[4]
				host.must(wire.MethodChat, wire.Say{Text: "before a keyframe"}).must(wire.MethodReady, wire.Ready{Ready: true})
				never.line.hangUp(0)
				time.Sleep(20 * time.Second)
				first.must(wire.MethodLeave, nil)
				host.must(wire.MethodLock, wire.Lock{Locked: true}).must(wire.MethodChat, wire.Say{Text: "after"})
				guest.must(wire.MethodReady, wire.Ready{Ready: true})
				before := guest.now().state
				end(n)
				time.Sleep(time.Hour)

				n = w.start()
				time.Sleep(29 * time.Second)
				bot.comeBack(n.dial())
				host = host.comeBack(n.dial())
				guest = guest.comeBack(n.dial())
				equal(t, "state", fmt.Sprint(guest.now().state), fmt.Sprint(before))
				equal(t, "chat", len(guest.now().joined.Chat), 2)
				n.guest("first").refused(wire.MethodResume, first.token(), wire.CodeResumeRefused)
				n.guest("new").refused(wire.MethodJoin, j, wire.CodeLocked)
				time.Sleep(2 * time.Second)
				host.must(wire.MethodLock, wire.Lock{})
				equal(t, "seats after the time-out", len(host.now().state.Roster), 3)
				equal(t, "a new player", n.guest("new").must(wire.MethodJoin, j).id(), 6)
			})
		})
	}
}

func TestStoppingSavesEveryRoomOnASlowStore(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		peers := make([]*peer, 100)
		together(len(peers), func(i int) {
			time.Sleep(time.Duration(i) * 10 * time.Millisecond)
			peers[i] = n.guest("p").must(wire.MethodCreate, wire.Join{})
		})
		idle := n.guest("idle")
		n.view.delay.Store(int64(700 * time.Millisecond))
		time.Sleep(time.Second)
		began := time.Now()
		n.stop()
		within(t, "time to stop", time.Since(began), 0, 5*time.Second)
		equal(t, "ready", code(n.Ready()), wire.CodeUnavailable)
		idle.closes(wire.CloseShutdown, "stopping")
		n.dial().closes(wire.CloseShutdown, "stopping")
		for _, p := range peers {
			p.closes(wire.CloseShutdown, "stopping")
			report := w.verify(p.room())
			equal(t, "the log's end", fmt.Sprint(report.Last, report.Last%60, report.Truncated, report.Finished), fmt.Sprint(p.now().tick, 0, false, false))
		}
		equal(t, "resumed", len(w.start().Rooms()), 100)
	})
}

func TestUpgradesAndRollbacks(t *testing.T) {
	changed := toy(1)
	changed.OnJoin = nil
	for _, c := range []struct {
		name    string
		from    int
		end     func(*node)
		next    []*sim.Game
		version int // that the room goes on under
		message string
	}{
		{"a stop, then new rules", 1, (*node).stop, []*sim.Game{toy(2)}, 2, ""},
		{"a stop, then old and new rules", 1, (*node).stop, []*sim.Game{toy(1), toy(2)}, 1, ""},
		{"a crash, then old and new rules", 1, (*node).kill, []*sim.Game{toy(1), toy(2)}, 1, ""},
		{"a crash, then only new rules", 1, (*node).kill, []*sim.Game{toy(2)}, 0, "register that version too"},
		{"a rollback", 2, (*node).stop, []*sim.Game{toy(1)}, 0, "lacks the rules"},
		{"changed rules under the same number", 1, (*node).kill, []*sim.Game{changed}, 0, "higher version"},
		{"a build without the game", 1, (*node).stop, []*sim.Game{arena.Game()}, 0, "lacks the rules"},
	} {
		t.Run(c.name, func(t *testing.T) {
			fake(t, func(t *testing.T, w *world) {
				n := w.start(games(toy(c.from)))
				p := n.player("p", "")
				p.do("add", 5)
				c.end(n)
				log := w.log(p.room())
				n = w.start(games(c.next...))
				if c.version == 0 {
					waiting := n.guest("p")
					waiting.refused(wire.MethodResume, p.token(), wire.CodeUnavailable)
					equal(t, "listed", ask[wire.RoomPage](waiting, wire.MethodRooms, nil).Total, 0)
					time.Sleep(time.Minute)
					equal(t, "set aside", n.Stats().SetAside, 1)
					n.stop()
					contains(t, w.logs.String(), c.message)
					equal(t, "the log is untouched", bytes.Equal(w.log(p.room()), log), true)
					n, c.version = w.start(games(toy(c.from))), c.from
				}
				p = p.comeBack(n.dial())
				p.do("add", 1)
				equal(t, "sum", p.pawn().Sum, 6)
				equal(t, "versions", fmt.Sprint(p.now().joined.Version, p.ledger().Version), fmt.Sprint(c.version, c.version))
				q := n.dial().hello(wire.Hello{Name: "q", Rules: map[string]int{"toy": c.version}})
				equal(t, "matched to the resumed room", q.must(wire.MethodJoinOrCreate, wire.Join{}).room(), p.room())
				w.verify(p.room())
			})
		})
	}
}

func TestClearingAwayARoomThatIsSetAside(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(games(toy(2)))
		j := wire.Join{Name: "world", Options: []byte(`{"persistent":true}`)}
		room := n.guest("p").must(wire.MethodCreate, j).room()
		n.stop()
		n = w.start()
		n.guest("p").refused(wire.MethodJoinOrCreate, j, wire.CodeUnavailable)
		check(t, n.CloseRoom(t.Context(), room, ""))
		n.guest("p").must(wire.MethodJoinOrCreate, j)
		w.verify(room)
	})
}

func TestARoomThatIsClearedAwaySlowlyIsNotAdoptedMeanwhile(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		room := n.guest("p").must(wire.MethodCreate, wire.Join{Name: "world"}).room()
		n.stop()
		check(t, os.WriteFile(filepath.Join(w.dir, "logs", room+".thlog"), bytes.Repeat([]byte("damage"), 100), 0o600))
		n = w.start()
		eventually(t, "it to be set aside", func() bool { return n.stateOf(room) == rooms.StatusSetAside })
		n.view.keyLag.Store(int64(3 * time.Second))
		check(t, n.CloseRoom(t.Context(), room, ""))
		eventually(t, "the entry to go", func() bool { return len(w.entries()) == 0 })
		equal(t, "times set aside", n.Stats().SetAside, 1)
	})
}

func TestARoomThatPanickedIsNotResumed(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var r receipts
		r.setDown(true) // which keeps the room's entry
		n := w.start(r.hook())
		p := n.player("p", "")
		p.do("pay", 1)
		p.send("panic", 0)
		p.isShownOut(wire.LeftFailed)
		time.Sleep(time.Second)
		n.kill()
		equal(t, "entries", len(w.entries()), 1)
		n = w.start(r.hook())
		equal(t, "rooms", len(n.Rooms()), 0)
		n.guest("p").refused(wire.MethodResume, p.token(), wire.CodeResumeRefused)
		equal(t, "listed", ask[wire.RoomPage](n.guest("p"), wire.MethodRooms, nil).Total, 0)
		r.setDown(false)
		eventually(t, "the entry to go", func() bool { return len(w.entries()) == 0 })
	})
}

func TestNoResumeLeavesEarlierRoomsAlone(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		j := wire.Join{Name: "hall", Options: []byte(`{"persistent":true}`)}
		p := n.guest("p").must(wire.MethodCreate, j)
		n.stop()
		log := w.log(p.room())
		n = w.start(func(c *rooms.Config) { c.NoResume = true })
		q := n.guest("p")
		q.refused(wire.MethodResume, p.token(), wire.CodeResumeRefused)
		equal(t, "listed", ask[wire.RoomPage](q, wire.MethodRooms, nil).Total, 0)
		room := q.must(wire.MethodCreate, j).must(wire.MethodLeave, nil).room()
		time.Sleep(time.Minute)
		equal(t, "its own rooms wake", q.must(wire.MethodJoin, j).room(), room)
		equal(t, "the log is untouched", bytes.Equal(w.log(p.room()), log), true)
	})
}

func TestPatchesWaitForTheDiskButNotForLong(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		n.view.delay.Store(int64(40 * time.Millisecond))
		for range 200 {
			within(t, "the tick seen", p.now().tick, 0, w.verify(p.room()).Last)
			time.Sleep(3 * time.Millisecond)
		}
		equal(t, "degraded", n.Stats().Degraded, 0)

		n.view.cut.Store(true)
		time.Sleep(time.Minute)
		p.do("add", 1)
		n.player("q", "")
		within(t, "longest gap between patches", p.now().maxGap, 100*time.Millisecond, 151*time.Millisecond)
		equal(t, "degraded", fmt.Sprint(n.Stats().Degraded, p.now().state.Degraded, n.Rooms()[0].Degraded), "1 true true")
		contains(t, w.logs.String(), "degraded")

		n.view.delay.Store(int64(time.Millisecond)) // so that no write is over before the room looks
		n.view.cut.Store(false)
		eventually(t, "recovery", func() bool { return !p.now().state.Degraded })
		equal(t, "degraded rooms, and gaps", fmt.Sprint(n.Stats().Degraded, n.Stats().LogGaps), "0 1")
		equal(t, "gaps in the log", len(w.verify(p.room()).Gaps), 1)
		n.kill()
		p = p.comeBack(w.start().dial())
		equal(t, "sum, and seats", fmt.Sprint(p.pawn().Sum, len(p.now().state.Roster)), "1 2")
	})
}

func TestAPersistentRoomSleepsAndWakes(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		const options = `{"persistent":true}`
		n := w.start()
		p := n.player("p", options)
		room, bot := p.room(), n.player("bot", options)
		sleeps := func() {
			t.Helper()
			eventually(t, "sleep", func() bool { return w.entries()[0].State == storage.Asleep })
			ticks := n.Stats().Ticks
			time.Sleep(time.Minute)
			equal(t, "ticks, rooms and pollers", fmt.Sprint(n.Stats().Ticks-ticks, n.Stats().Rooms, n.pollers.Load()), "0 0 1")
		}
		p.do("litter", 3)
		p.must(wire.MethodLock, wire.Lock{Locked: true}).must(wire.MethodLeave, nil)
		bot.isShownOut(wire.LeftClosed)
		sleeps()
		equal(t, "listed", ask[wire.RoomPage](p, wire.MethodRooms, nil).Total, 1)
		check(t, n.Command(t.Context(), room, "grant", Grant{4}))
		sleeps()

		n.kill()
		n = w.start(games(toy(2)))
		equal(t, "rooms after a restart", len(n.Rooms()), 0)
		peers := make([]*peer, 5)
		together(5, func(i int) { peers[i] = n.player(fmt.Sprint("p", i), options) })
		for _, p := range peers {
			equal(t, "what was kept", fmt.Sprint(p.room(), len(all[Pebble](p)), p.ledger().Granted, p.ledger().Version), room+"3 4 2")
			p.must(wire.MethodLeave, nil)
		}
		sleeps()
		check(t, n.CloseRoom(t.Context(), room, ""))
		eventually(t, "the entry to go", func() bool { return len(w.entries()) == 0 })
		equal(t, "finished", w.verify(room).Finished, true)
	})
}

func TestAWorldIsNotForkedWhileItsListingLags(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		n.view.delay.Store(int64(20 * time.Millisecond))
		p, j := n.guest("p"), join(`{"persistent":true,"seats":1}`)
		p.must(wire.MethodJoinOrCreate, j).do("win", 1)
		room := p.room()
		for i := range 40 {
			p.must(wire.MethodLeave, nil)
			time.Sleep(time.Duration(i%4) * 2 * tick)
			equal(t, "room", p.must(wire.MethodJoinOrCreate, j).room(), room)
			time.Sleep(time.Duration(i) * tick)
		}
	})
}
