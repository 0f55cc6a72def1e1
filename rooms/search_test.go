package rooms_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

// matched puts guests through a queue, and returns them seated on the connections that queued.
func (n *node) matched(q wire.Queue, names ...string) (peers []*peer) {
	n.t.Helper()
	for _, name := range names {
		peers = append(peers, n.guest(name).must(wire.MethodQueue, q))
	}
	for _, p := range peers {
		eventually(n.t, "a match", func() bool { return p.now().found.Room != "" })
		p.must(wire.MethodJoinByID, wire.JoinByID{Room: p.now().found.Room})
	}
	return peers
}

func TestRequestsDoNotOvertakeASlowRating(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(hooks(rooms.Hooks{Rate: func(context.Context, rooms.Candidate) (rooms.Rating, error) {
			time.Sleep(2 * time.Second)
			return rooms.Rating{}, nil
		}}))
		p, start := n.guest("p"), time.Now()
		clicks := []*call{p.begin(wire.MethodQueue, duel), p.begin(wire.MethodQueue, duel)}
		time.Sleep(100 * time.Millisecond)
		p.must(wire.MethodCancelQueue, nil)
		within(t, "the wait for the cancellation", time.Since(start), 0, time.Second)
		equal(t, "the answers", code(clicks[0].wait())+" "+code(clicks[1].wait()), "cancelled cancelled")
		time.Sleep(5 * time.Second)
		equal(t, "waiting", n.Queues()[0].Waiting, 0)
		equal(t, "a hook is blamed", strings.Contains(w.logs.String(), "hook failed"), false)

		first := p.begin(wire.MethodQueue, duel)
		p.must(wire.MethodCreateParty, nil)
		check(t, first.wait())
		equal(t, "a search, and then a party", p.now().standing.Ended, wire.EndedPartyChanged)
	})
}

func TestQueueingAgainAtOnceStartsANewSearch(t *testing.T) {
	for _, q := range []wire.Queue{duel, pairs} {
		for _, leaves := range []bool{false, true} {
			fake(t, func(t *testing.T, w *world) {
				p := w.start().matched(duel, "a", "b")[0]
				if leaves {
					p.must(wire.MethodLeave, nil)
				} else {
					p.do("win", 1)
				}
				s := p.must(wire.MethodQueue, q).now().standing.Search
				equal(t, "the queue and the room", s.Queue+s.Room, q.Queue)
			})
		}
	}
}

func TestQueueingGivesASeatBackWithoutARatingOrTheNewestRules(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		room := n.matched(duel, "a", "b")[0].room()
		n.stop()
		n = w.start(games(toy(1), toy(2)), hooks(rooms.Hooks{Rate: func(context.Context, rooms.Candidate) (rooms.Rating, error) {
			return rooms.Rating{}, &rooms.Error{Code: "busy", Message: "you are in a match"}
		}}))
		old := n.dial().hello(wire.Hello{Name: "a", Rules: map[string]int{"toy": 1}})
		equal(t, "the room", old.must(wire.MethodQueue, duel).takeSeat().room(), room)
		n.guest("c").refused(wire.MethodQueue, duel, "busy")
	})
}

func TestAReloadFindsAMatchThatHasYetToStart(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		peers := []*peer{n.guest("alone"), n.guest("member"), n.guest("leader"), n.guest("other")}
		for _, p := range []*peer{peers[0], party(peers[2], peers[1]), peers[3]} {
			p.must(wire.MethodQueue, pairs)
		}
		room := peers[2].takeSeat().room()
		for i, p := range peers[:2] {
			p.line.hangUp(0)
			peers[i] = n.dial().hello(p.greeting).must(wire.MethodRejoin, wire.Rejoin{})
			equal(t, "the room", peers[i].now().found.Room, room)
		}
		time.Sleep(16 * time.Second)
		for _, p := range peers[:2] {
			s := p.must(wire.MethodRejoin, p.tokens()).now().standing.Search
			equal(t, "back in the queue after it was called off", s != nil && s.Room == "", true)
		}

		n.matched(duel, "a", "b")
		time.Sleep(time.Second)
		equal(t, "a match that has started", n.guest("a").must(wire.MethodRejoin, wire.Rejoin{}).now().found.Room, "")
	})
}

func TestAPlayerWhomTheJoinHookRefusesLeavesTheQueue(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(hooks(rooms.Hooks{Join: func(_ context.Context, j rooms.Join) (any, error) {
			if j.Player.Account == "banned" {
				return nil, &rooms.Error{Code: wire.CodeForbidden, Message: "you are banned"}
			}
			return nil, context.DeadlineExceeded
		}}))
		banned, unlucky := n.guest("banned").must(wire.MethodQueue, duel), n.guest("unlucky").must(wire.MethodQueue, duel)
		time.Sleep(time.Second)
		room := wire.JoinByID{Room: banned.now().found.Room}
		unlucky.refused(wire.MethodJoinByID, room, wire.CodeInternal)
		equal(t, "the match, after a hook that only failed", unlucky.must(wire.MethodRejoin, unlucky.tokens()).now().found.Room, room.Room)
		banned.refused(wire.MethodJoinByID, room, wire.CodeForbidden)
		contains(t, fmt.Sprint(banned.try(wire.MethodRejoin, banned.tokens())), "you are banned")
	})
}

func TestNobodyPlaysAQueuesMatchAgainAgainstEmptySeats(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(func(c *rooms.Config) {
			c.Options = map[string]json.RawMessage{"toy": []byte(`{"vote": true}`)}
			c.Queues = map[string]map[string]sim.Queue{"toy": {"trio": {Teams: []int{1, 2}}}}
		})
		peers := n.matched(wire.Queue{Queue: "trio"}, "a", "b", "c")
		a, b, c := peers[0], peers[1], peers[2]
		a.do("win", 1)
		a.must(wire.MethodRematch, nil)
		equal(t, "with everyone there", b.must(wire.MethodRematch, nil).now().state.Phase, wire.PhasePlaying)

		a.do("win", 1)
		a.must(wire.MethodRematch, nil)
		b.must(wire.MethodLeave, nil)
		c.must(wire.MethodLeave, nil)
		time.Sleep(time.Second)
		equal(t, "with a vote from before the others left", a.now().state.Phase, wire.PhaseOver)
		a.refused(wire.MethodRematch, nil, wire.CodeNotReady)
	})
}

func TestASlowMatcherHoldsUpOnlyItsOwnQueue(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var calls atomic.Int32
		n := w.start(hooks(rooms.Hooks{Matchers: map[string]rooms.Matcher{"pairs": func(ctx context.Context, _ []rooms.Ticket) []rooms.Match {
			calls.Add(1)
			<-ctx.Done()
			return nil
		}}}))
		n.guest("stuck").must(wire.MethodQueue, pairs)
		time.Sleep(time.Second)
		start := time.Now()
		n.matched(duel, "a", "b")
		within(t, "the wait for a duel", time.Since(start), 0, time.Second)
		equal(t, "calls of the matcher", calls.Load(), 1)
	})
}

func TestASeatThatGoesDuringTheJoinHookIsAskedForAnew(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var calls atomic.Int32
		n := w.start(limits(rooms.Limits{SeatKept: time.Second}), hooks(rooms.Hooks{Join: func(_ context.Context, j rooms.Join) (any, error) {
			if calls.Add(1); j.Returning {
				time.Sleep(2 * time.Second)
				return nil, nil
			}
			return Loadout{Purse: 40}, nil
		}}))
		n.player("other", "")
		n.player("p", "").line.hangUp(0)
		equal(t, "the purse, and the hook's calls", fmt.Sprint(n.player("p", "").pawn().Purse, calls.Load()), "40 4")
	})
}
