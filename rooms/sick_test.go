package rooms_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

// trapping runs a build whose game blocks, until the test ends, on the tick that the command "trap" has set.
func trapping(w *world, build string) option {
	g, over := toy(1), make(chan struct{})
	w.t.Cleanup(func() { close(over) })
	harmless := g.AfterStep
	g.AfterStep = func(w *sim.World) {
		if harmless(w); w.Tick() == ledger(w).Trap {
			<-over
		}
	}
	return func(c *rooms.Config) { c.Games, c.Build = []*sim.Game{g}, build }
}

func (n *node) stateOf(room string) rooms.Status {
	for _, info := range n.AllRooms() {
		if info.ID == room {
			return info.Status
		}
	}
	return ""
}

func TestAStepThatIsOnlySlowCostsNoRoom(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		p.send("stall", 9000)
		time.Sleep(6 * time.Second)
		contains(t, w.logs.String(), "the room is stuck")
		equal(t, "gauge and state", fmt.Sprint(n.Stats().Stuck, n.stateOf(p.room())), "1stuck")
		nodes, err := n.Operator().Nodes(t.Context())
		check(t, err)
		equal(t, "the node's troubled room", nodes[0].Troubled[0].Status, rooms.StatusStuck)
		n.guest("q").refused(wire.MethodJoinByID, p.byID(), wire.CodeUnavailable)
		equal(t, "matched to it", n.player("q", "").room() == p.room(), false)
		equal(t, "a grant", code(n.Command(t.Context(), p.room(), "grant", Grant{})), wire.CodeUnavailable)
		time.Sleep(4 * time.Second)
		n.guest("r").must(wire.MethodJoinByID, p.byID())
		equal(t, "gauge", n.Stats().Stuck, 0)
	})
}

func TestAStepThatWaitsForACoreIsNotStuck(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	g, returned := toy(1), make(chan struct{})
	harmless := g.AfterStep
	g.AfterStep = func(w *sim.World) {
		if harmless(w); w.Tick() != ledger(w).Trap {
			return
		}
		// Go takes a goroutine that has yielded or was preempted only once in 61 turns, while there are others to run.
		// So behind 100 of those, and beside turns of a millisecond, this step waits for six seconds.
		var ahead sync.WaitGroup
		for range 100 {
			ahead.Add(1)
			go func() {
				ahead.Done()
				runtime.Gosched()
			}()
		}
		ahead.Wait()
		var over atomic.Bool
		var turn func()
		turn = func() {
			for now, end := time.Now(), time.Now().Add(time.Millisecond); now.Before(end); {
				now = time.Now()
			}
			if !over.Load() {
				go turn()
				go func() {}() // which sends the next turn to the back of the core's own queue
			}
		}
		go turn()
		runtime.Gosched()
		over.Store(true)
		close(returned)
	}
	w := newWorld(t)
	w.start(games(g)).player("p", "").do("trap", 30)
	<-returned
	equal(t, "reports of a stuck room", strings.Count(w.logs.String(), "the room is stuck"), 0)
}

func TestAStuckRoomIsSetAsideUntilAnotherBuild(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		const options = `{"persistent":true}`
		n := w.start(trapping(w, "old"))
		p, other := n.player("p", options), n.player("other", "")
		p.do("add", 3)
		p.do("trap", 30)
		time.Sleep(11 * time.Second)
		contains(t, p.isShownOut(wire.LeftFailed).Message, "stuck")
		other.onTime()
		s := n.Stats()
		equal(t, "rooms, players, stuck and aside", fmt.Sprint(s.Rooms, s.Players, s.Stuck, s.Aside), "1 1 1 1")

		for range 2 {
			equal(t, "state", n.stateOf(p.room()), rooms.StatusSetAside)
			n.guest("p").refused(wire.MethodResume, p.token(), wire.CodeResumeRefused)
			n.guest("q").refused(wire.MethodJoinOrCreate, join(options), wire.CodeNotFound)
			began := time.Now()
			n.stop()
			within(t, "time to stop", time.Since(began), 0, 1100*time.Millisecond)
			n = w.start(trapping(w, "old"))
			time.Sleep(11 * time.Second)
			equal(t, "stuck after a restart", n.Stats().Stuck, 0)
		}
		n.stop()
		p = p.comeBack(w.start(func(c *rooms.Config) { c.Build = "fixed" }).dial())
		time.Sleep(time.Second)
		p.do("add", 1)
		equal(t, "sum", p.pawn().Sum, 4)
	})
}

func TestAnOperatorRetriesAStuckRoom(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		p.do("add", 3)
		equal(t, "retrying a room that runs", code(n.RetryRoom(t.Context(), p.room())), wire.CodeWrongPhase)
		p.send("stall", 20000)
		time.Sleep(21 * time.Second)
		equal(t, "once the step has returned", fmt.Sprint(n.Stats().Stuck, n.stateOf(p.room())), "0set aside")
		check(t, n.RetryRoom(t.Context(), p.room()))
		equal(t, "sum", p.comeBack(n.dial()).pawn().Sum, 3)
		w.verify(p.room())
	})
}

func TestAStuckRoomCanBeClosedAndItsOutputsAreKept(t *testing.T) {
	for _, after := range []time.Duration{time.Second, 6 * time.Second, time.Minute} {
		fake(t, func(t *testing.T, w *world) {
			var r receipts
			var e ends
			r.setDown(true)
			n := w.start(trapping(w, ""), r.hook(), e.hook)
			p := n.player("p", "")
			p.do("pay", 1)
			p.do("trap", 10)
			time.Sleep(after)
			equal(t, "ends before it is closed", len(e.got), 0)
			began := time.Now()
			check(t, n.CloseRoom(t.Context(), p.room(), ""))
			within(t, "time to close", time.Since(began), 0, 5*time.Second)
			p.isShownOut(wire.LeftFailed)
			n.kill()
			r.setDown(false)
			w.start(r.hook(), e.hook)
			equal(t, "the end", e.of(t, p.room()).Reason, rooms.EndClosed)
			eventually(t, "the entry to go", func() bool { return len(w.entries()) == 0 })
			equal(t, "outputs, and finished", fmt.Sprint(r.list(), w.verify(p.room()).Finished), `Receipt{"N":1}true`)
		})
	}
}

func TestARoomThatSticksWhileItLoadsIsSetAside(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		p.do("trap", 10)
		time.Sleep(time.Second)
		n.kill()
		n = w.start(trapping(w, "broken"))
		time.Sleep(time.Second)
		equal(t, "state", n.stateOf(p.room()), rooms.StatusSetAside)
	})
}

func TestAStuckRoomHoldsUpNoDrain(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		a := w.start(trapping(w, ""))
		peers := make([]*peer, 12)
		for i := range peers {
			peers[i] = a.guest("p").must(wire.MethodCreate, wire.Join{})
		}
		b := w.start(trapping(w, ""))
		peers[0].do("trap", 5)
		time.Sleep(time.Second / 2)
		began := time.Now()
		moved, err := a.Drain(t.Context())
		equal(t, "moved", fmt.Sprint(moved, err), "11 <nil>")
		within(t, "time to drain", time.Since(began), 0, 6*time.Second)
		a.stop()
		time.Sleep(time.Minute)
		equal(t, "the next node", fmt.Sprint(b.Stats().Stuck, b.stateOf(peers[0].room())), "0set aside")
	})
}

func TestASlowRoomHoldsUpNoRestart(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		slow, healthy := n.player("slow", `{"work":55}`), n.player("healthy", "")
		time.Sleep(31 * time.Second)
		n.kill()

		began := time.Now()
		n = w.begin()
		healthy.comeBack(n.dial()).do("add", 1)
		n.player("new", "")
		within(t, "time until the others play", time.Since(began), 0, 500*time.Millisecond)
		equal(t, "state", n.stateOf(slow.room()), rooms.StatusLoading)
		n.stop()
		within(t, "time until the server had stopped again", time.Since(began), 0, 2*time.Second)

		n = w.start()
		within(t, "time to load", time.Since(began), 30*time.Second, 35*time.Second)
		slow.comeBack(n.dial())
	})
}

func TestNoSeatIsLostWhileNobodyCanConnect(t *testing.T) {
	fake(t, func(_ *testing.T, w *world) {
		n := w.start()
		p, never := n.player("p", ""), n.player("never", "")
		n.kill()
		var listening atomic.Bool
		n = w.start(func(c *rooms.Config) { c.Reachable = listening.Load })
		time.Sleep(5 * time.Minute)
		listening.Store(true)
		time.Sleep(29 * time.Second)
		p.comeBack(n.dial())
		time.Sleep(2 * time.Second)
		n.guest("never").refused(wire.MethodResume, never.token(), wire.CodeResumeRefused)
	})
}

func TestASlowRoomFunctionDelaysOnlyItsCaller(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		type options struct {
			Slow bool `sync:",client"`
		}
		g := sim.NewGame("slow", 1)
		sim.RegisterOptions(g, options{})
		sim.RegisterRoom(g, func(o options) (sim.Room, error) {
			if o.Slow {
				time.Sleep(300 * time.Millisecond)
			}
			return sim.Room{}, nil
		})
		n := w.start(games(toy(1), g))
		seated, neighbour, idle, caller := n.player("seated", ""), n.player("neighbour", ""), n.guest("idle"), n.guest("caller")
		slow := wire.Join{Game: "slow", Options: []byte(`{"slow":true}`)}
		seated.refused(wire.MethodJoinOrCreate, slow, wire.CodeInRoom)
		joined := caller.begin(wire.MethodJoinOrCreate, slow)
		time.Sleep(2 * tick)
		idle.ping(1)
		time.Sleep(2 * tick)
		equal(t, "pongs in the lobby", len(idle.now().pongs), 1)
		check(t, joined.wait())
		neighbour.onTime()
	})
}
