package rooms_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

func clustered(t *testing.T, f func(t *testing.T, w *world)) {
	t.Helper()
	fake(t, func(t *testing.T, w *world) {
		w.shared = true
		f(t, w)
	})
}

// followRedirect resumes where the peer's room has sent it.
func (p *peer) followRedirect() *peer {
	p.t.Helper()
	p.closes(wire.CloseRetry, wire.CodeRedirect)
	return p.comeBack(p.node.at(p.now().redirect.URL).dial())
}

func TestAnyNodeAnswersForTheCluster(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		hubs := []*node{w.start(), w.start(), w.start()}
		other := w.start(games(toy(2)))
		peers := make([]*peer, 12)
		together(12, func(i int) {
			peers[i] = hubs[0].guest(fmt.Sprint("p", i)).must(wire.MethodCreate, wire.Join{Name: fmt.Sprint("room ", i)})
		})
		for _, n := range hubs {
			equal(t, "rooms on a node", len(n.Rooms()), 4)
		}
		equal(t, "rooms on a node with other rules", len(other.Rooms()), 0)
		time.Sleep(time.Second)
		for i, p := range peers {
			n := hubs[i%3]
			equal(t, "by ID", n.guest("a").must(wire.MethodJoinByID, p.byID()).node, p.node)
			equal(t, "by name", n.guest("b").must(wire.MethodJoin, wire.Join{Name: fmt.Sprint("room ", i)}).room(), p.room())
			n.guest("c").refused(wire.MethodCreate, wire.Join{Name: fmt.Sprint("room ", i)}, wire.CodeNameTaken)
			equal(t, "by token", p.comeBack(other.dial()).id(), p.id())
		}
		time.Sleep(time.Second)
		listings, online := listed(other.guest("z"), "", 0)
		equal(t, "rooms and players", fmt.Sprint(len(listings), len(online)), "12 16")
		_, err := other.Inspect(t.Context(), peers[0].room())
		contains(t, fmt.Sprint(err), peers[0].node.url)
	})
}

func TestOneNameOneRoomOnAllNodes(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		hubs := []*node{w.start(), w.start(), w.start()}
		together(64, func(i int) {
			hubs[i%3].guest(fmt.Sprint("p", i)).must(wire.MethodJoinOrCreate, wire.Join{Name: fmt.Sprint("room ", i%8)})
		})
		equal(t, "rooms", len(w.entries()), 8)
	})
}

func TestACrowdIsSeatedWhereItStands(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		hubs := []*node{w.start(), w.start(), w.start()}
		redirected := func(count, nodes int) (n int) {
			peers := make([]*peer, count)
			together(count, func(i int) { peers[i] = hubs[i%nodes].guest(fmt.Sprint(nodes, "p", i)) })
			together(count, func(i int) { peers[i] = peers[i].must(wire.MethodJoinOrCreate, join(`{"seats":4}`)) })
			for _, p := range peers {
				n += p.hops
			}
			return n
		}
		within(t, "redirects", redirected(120, 3), 0, 24)
		equal(t, "rooms", len(w.entries()), 30)

		// A crowd at one node is still spread over all.
		redirected(240, 1)
		equal(t, "rooms", len(w.entries()), 90)
		within(t, "rooms on the node that it came to", len(hubs[0].Rooms()), 30, 41)
		together(len(hubs), func(i int) { hubs[i].kill() }) // which is quicker than handing the rooms round
	})
}

func TestAFreedSeatIsFoundFromAnotherNode(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		a, b := w.start(), w.start()
		const options = `{"seats":2}`
		first, second := a.player("first", options), b.player("second", options)
		a.player("third", options)
		a.player("fourth", options)
		second.must(wire.MethodLeave, nil)
		time.Sleep(4 * time.Second)
		equal(t, "room", b.player("fifth", options).room(), first.room())
	})
}

func TestATicketServesOnlyItsOwnRequest(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		a, b := w.start(), w.start()
		a.player("load", "")
		j := wire.Join{Name: "hall"}
		j.Ticket = a.guest("p").try(wire.MethodCreate, j).(*wire.Error).Redirect.Ticket //nolint:errorlint // a peer wraps nothing
		b.guest("thief").refused(wire.MethodCreate, j, wire.CodeNameTaken)
		annex := b.guest("p").must(wire.MethodCreate, wire.Join{Name: "annex", Ticket: j.Ticket})
		hall := b.guest("p").must(wire.MethodCreate, j)
		equal(t, "two rooms", hall.room() != annex.room() && hall.now().joined.Name == "hall", true)

		old := hall.must(wire.MethodLeave, nil).room()
		time.Sleep(time.Second)
		equal(t, "made again by a late ticket", hall.must(wire.MethodCreate, j).room() == old, false)
	})
}

func TestDrainingLosesNothing(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		a := w.start()
		peers := make([]*peer, 6)
		for i := range peers {
			peers[i] = a.guest("p").must(wire.MethodCreate, wire.Join{})
		}
		_, err := a.Drain(t.Context())
		contains(t, fmt.Sprint(err), "6 rooms stay here")
		equal(t, "ready", code(a.Ready()), wire.CodeUnavailable)
		a.guest("q").refused(wire.MethodCreate, wire.Join{}, wire.CodeUnavailable)

		b, c := w.start(), w.start()
		together(len(peers)+1, func(i int) {
			if i == len(peers) {
				moved, err := a.Drain(t.Context())
				equal(t, "moved", fmt.Sprint(moved, err), "6 <nil>")
				return
			}
			p := peers[i]
			for p.now().closeCode == 0 {
				p.send("add", 1)
				time.Sleep(10 * time.Millisecond)
			}
			saw, q := p.now(), p.followRedirect()
			equal(t, "the last tick seen, modulo 60", saw.tick%60, 0)
			within(t, "the pause", q.now().lastPatch.Sub(saw.lastPatch), 0, 200*time.Millisecond)
			equal(t, "the last command", q.now().joined.LastSeq, saw.ack.Seq)
			equal(t, "sum", uint64(q.pawn().Sum), saw.ack.Seq)
			time.Sleep(5 * time.Second)
			equal(t, "the game's view", q.ledger().comings(), "1 joins, 0 drops, 0 reconnects, 0 leaves")
			within(t, "the log", w.verify(p.room()).Last, saw.tick+200, saw.tick+400)
		})
		equal(t, "rooms", fmt.Sprint(len(a.Rooms()), len(b.Rooms()), len(c.Rooms())), "0 3 3")
		equal(t, "a new room", a.guest("q").must(wire.MethodCreate, wire.Join{}).node != a, true)
	})
}

func TestOneNodeHasNowhereToDrainTo(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		_, err := n.Drain(t.Context())
		equal(t, "drain", code(err), wire.CodeUnavailable)
		check(t, n.Ready())
	})
}

func TestARollingDeployUpgradesRooms(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		old := w.start()
		p := old.player("p", "")
		p.do("add", 2)
		next := w.start(games(toy(2)))
		old.stop()
		p = p.followRedirect()
		equal(t, "version and sum", fmt.Sprint(p.now().joined.Version, p.pawn().Sum), "2 2")

		// The last node leaves its rooms in the store for whichever comes next.
		next.stop()
		p.closes(wire.CloseShutdown, "stopping")
		unfit := w.start()
		time.Sleep(10 * time.Second)
		unfit.guest("p").refused(wire.MethodResume, p.token(), wire.CodeUnavailable)
		w.start(games(toy(2)))
		p.comeBack(unfit.dial()).do("add", 1)
	})
}

func TestADeadNodesRoomsRunElsewhere(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		a := w.start()
		peers := make([]*peer, 6)
		for i := range peers {
			peers[i] = a.guest("p").must(wire.MethodCreate, wire.Join{})
		}
		b, c := w.start(), w.start()
		time.Sleep(time.Second)
		a.kill()
		time.Sleep(300 * time.Millisecond)
		equal(t, "rooms", len(b.Rooms())+len(c.Rooms()), 6)
		equal(t, "rooms on one node", len(b.Rooms()), 3)
		equal(t, "listed", ask[wire.RoomPage](b.guest("q"), wire.MethodRooms, nil).Total, 6)
		for _, p := range peers {
			p.comeBack(b.dial()).do("add", 1)
			w.verify(p.room())
		}
	})
}

func TestWithoutItsStoreARoomPauses(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		time.Sleep(time.Second)
		n.view.cut.Store(true)
		n.guest("q").refused(wire.MethodCreate, wire.Join{}, wire.CodeUnavailable)
		p.send("add", 1)
		time.Sleep(600 * time.Millisecond)
		saw, paused := p.now(), n.Rooms()[0]
		equal(t, "told, acknowledged, counted and listed", fmt.Sprintln(saw.paused.Paused, saw.ack.Seq, n.Stats().Paused, paused.Status), "true 0 1 paused\n")
		equal(t, "a grant", code(n.Command(t.Context(), p.room(), "grant", Grant{1})), wire.CodeUnavailable)

		// An election in NATS costs nobody their connection.
		time.Sleep(9 * time.Second)
		p.ping(1)
		p.send("add", 10)
		time.Sleep(2 * tick)
		equal(t, "pongs and ticks", fmt.Sprint(len(p.now().pongs), p.now().tick, n.Rooms()[0].Tick), fmt.Sprint(1, saw.tick, paused.Tick))
		n.view.cut.Store(false)
		p.acked()
		equal(t, "paused, and sum", fmt.Sprint(p.now().paused.Paused, p.pawn().Sum), "false 11")

		n.view.cut.Store(true)
		time.Sleep(30 * time.Second)
		equal(t, "within 30 s of the pause", p.now().closeCode, 0)
		time.Sleep(time.Second)
		equal(t, "after that", p.now().closeCode, wire.CloseRetry)
		time.Sleep(5 * time.Minute)
		n.guest("p").refused(wire.MethodResume, p.token(), wire.CodeUnavailable)
		n.view.cut.Store(false)
		eventually(t, "play", func() bool { return n.Stats().Paused == 0 })
		p = p.comeBack(n.dial())
		equal(t, "the game's view", fmt.Sprint(p.pawn().Sum, " ", p.ledger().comings()), "11 1 joins, 0 drops, 0 reconnects, 0 leaves")
		equal(t, "gaps", len(w.verify(p.room()).Gaps), 0)
	})
}

func TestANodeThatIsCutOffShowsAndConfirmsNothing(t *testing.T) {
	for _, knows := range []bool{true, false} {
		clustered(t, func(t *testing.T, w *world) {
			var r receipts
			a := w.start(r.hook())
			p := a.player("p", "")
			b := w.start(r.hook())
			p.do("add", 1)
			a.view.cut.Store(true)
			w.setGone(a.view.id, true)
			p.send("add", 10)
			p.send("win", 1)
			grant := make(chan error)
			go func() { grant <- a.Command(t.Context(), p.room(), "grant", Grant{1}) }()
			eventually(t, "the take-over", func() bool { return len(b.Rooms()) == 1 })
			time.Sleep(time.Second)
			equal(t, "what the old node showed", fmt.Sprint(p.pawn().Sum, p.ledger().Granted, p.now().state.Phase), "1 0playing")

			if a.view.alone.Store(knows); knows {
				p.closes(wire.CloseRetry, wire.CodeUnavailable)
				equal(t, "ready", code(a.Ready()), wire.CodeUnavailable)
				a.guest("p").refused(wire.MethodResume, p.token(), wire.CodeUnavailable)
				p = p.comeBack(b.dial())
			}
			a.view.alone.Store(false)
			a.view.cut.Store(false)
			w.setGone(a.view.id, false)
			equal(t, "the grant", code(<-grant), wire.CodeTimeout)
			if !knows {
				p = p.followRedirect()
			}
			equal(t, "sum", p.pawn().Sum, 1)
			p.do("win", 2)
			time.Sleep(time.Minute)
			equal(t, "results", r.list(), `result{"N":2}`)
			equal(t, "rooms", fmt.Sprint(len(a.Rooms()), len(b.Rooms()), w.entries()[0].Node), "0 1"+b.view.id)
			w.verify(p.room())
		})
	}
}

func TestAMissedLeaseHidesNoRoomForGood(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		a := w.start(games(toy(2)))
		p := a.player("p", "")
		watcher := w.start().guest("watcher") // on a node that cannot take the room over
		total := func() int { return ask[wire.RoomPage](watcher, wire.MethodRooms, nil).Total }
		w.setGone(a.view.id, true)
		eventually(t, "the listing to go", func() bool { return total() == 0 })
		w.setGone(a.view.id, false)
		eventually(t, "the listing to return", func() bool { return total() == 1 })

		// An offer to a node that never takes the room is withdrawn by its owner.
		time.Sleep(time.Second)
		e := w.entries()[0]
		e.State, e.Node = storage.Moving, "nobody"
		_, err := w.disk.PutRoom(t.Context(), e)
		check(t, err)
		eventually(t, "the entry to be put right", func() bool { return w.entries()[0].Node == a.view.id })
		p.onTime()
	})
}

func TestAWorldWakesOnAnyNode(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		const options = `{"persistent":true}`
		a := w.start()
		room := a.player("p", options).must(wire.MethodLeave, nil).room()
		hubs := []*node{w.start(), w.start(), w.start()}
		eventually(t, "sleep", func() bool { return w.entries()[0].State == storage.Asleep })
		a.stop()
		together(6, func(i int) { equal(t, "room", hubs[i%3].player(fmt.Sprint("p", i), options).room(), room) })
	})
}

func TestARoomThatHasJustMovedIsStillMatched(t *testing.T) {
	for _, options := range []string{"", `{"persistent":true}`} {
		clustered(t, func(t *testing.T, w *world) {
			a := w.start()
			room := a.player("p", options).room()
			w.start()
			time.Sleep(5 * time.Second)
			_, err := a.Drain(t.Context())
			check(t, err)
			equal(t, "room", a.player("q", options).room(), room)
		})
	}
}
