package rooms_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

// Each case returns as soon as it has been told of something. The node is killed in that instant.
func TestAKillUndoesNothingThatWasTold(t *testing.T) {
	left := func(p *peer) {
		for len(p.now().left) == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	gone := func(t *testing.T, n *node, a, b *peer) {
		n.guest("b").refused(wire.MethodResume, b.token(), wire.CodeResumeRefused)
		equal(t, "leaves", a.comeBack(n.dial()).ledger().Leaves, 1)
	}
	closed := func(_ *testing.T, n *node, a, _ *peer) {
		n.guest("a").refused(wire.MethodResume, a.token(), wire.CodeResumeRefused)
	}
	for name, c := range map[string]struct {
		tell  func(n *node, a, b *peer) error
		holds func(t *testing.T, n *node, a, b *peer)
	}{
		"a kick": {func(n *node, a, b *peer) error { return n.Kick(context.Background(), a.room(), b.id(), "") }, gone},
		"a kicked player's notice": {func(_ *node, a, b *peer) error {
			a.begin(wire.MethodKick, wire.Kick{Player: b.id()})
			left(b)
			return nil
		}, gone},
		"a leave": {func(_ *node, _, b *peer) error { return b.try(wire.MethodLeave, nil) }, gone},
		"a close": {func(n *node, a, _ *peer) error { return n.CloseRoom(context.Background(), a.room(), "") }, closed},
		"the notice of a panic": {func(_ *node, a, b *peer) error {
			a.send("panic", 0)
			left(b)
			return nil
		}, closed},
		"a grant": {
			func(n *node, a, _ *peer) error { return n.Command(context.Background(), a.room(), "grant", Grant{5}) },
			func(t *testing.T, n *node, a, _ *peer) { equal(t, "granted", a.comeBack(n.dial()).ledger().Granted, 5) },
		},
	} {
		for _, shared := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", shared ", shared), func(t *testing.T) {
				fake(t, func(t *testing.T, w *world) {
					w.shared = shared
					n := w.start()
					a, b := n.player("a", ""), n.player("b", "")
					n.view.delay.Store(int64(30 * time.Millisecond))
					check(t, c.tell(n, a, b))
					n.kill()
					c.holds(t, w.start(), a, b)
				})
			})
		}
	}
}

func TestABackEndIsToldNothingWhileTheDiskIsFull(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		n.view.cut.Store(true)
		grant := make(chan error, 1)
		go func() { grant <- n.Command(t.Context(), p.room(), "grant", Grant{5}) }()
		time.Sleep(20 * time.Second)
		equal(t, "shown to a degraded room's player, and confirmed", fmt.Sprint(p.ledger().Granted, len(grant)), "5 0")
		n.view.cut.Store(false)
		check(t, <-grant)
	})
}

func TestRequestsThatFollowALeaveWaitForIt(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		n.view.delay.Store(int64(50 * time.Millisecond))
		calls := []*call{p.begin(wire.MethodLeave, nil), p.begin(wire.MethodChat, wire.Say{Text: "hi"}), p.begin(wire.MethodCreate, wire.Join{Name: "next"})}
		equal(t, "answers", fmt.Sprintf("%q", []string{code(calls[0].wait()), code(calls[1].wait()), code(calls[2].wait())}), `["" "not_in_room" ""]`)
	})
}

func TestRoomsThatWaitForTheOutputHookCountTowardNoLimit(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var r receipts
		r.setDown(true)
		n := w.start(r.hook(), limits(rooms.Limits{Rooms: 2}))
		for round := range 2 {
			for range 5 {
				p := n.guest("p").must(wire.MethodCreate, wire.Join{Name: "hall"})
				p.do("pay", 1)
				p.do("win", 2)
				p.must(wire.MethodLeave, nil)
				time.Sleep(time.Second)
			}
			s, all := n.Stats(), n.AllRooms()
			equal(t, "rooms that run, that have ended, and outputs", fmt.Sprint(s.Rooms, s.Ended, s.Outputs), fmt.Sprint(0, 5+5*round, 10+10*round))
			equal(t, "listed", fmt.Sprint(len(all), all[0].Status, all[0].Outputs), fmt.Sprint(5+5*round, rooms.StatusEnded, 2))
			n.kill()
			n = w.start(r.hook(), limits(rooms.Limits{Rooms: 2}))
		}
		r.setDown(false)
		eventually(t, "the entries to go", func() bool { return len(w.entries()) == 0 })
		equal(t, "outputs delivered, and waiting", fmt.Sprint(len(r.got), n.Stats().Outputs), "20 0")
	})
}
