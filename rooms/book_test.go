package rooms_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim/replay"
)

func (n *node) book(spec rooms.RoomSpec) wire.JoinByID {
	n.t.Helper()
	id, err := n.CreateRoom(context.Background(), spec)
	check(n.t, err)
	return wire.JoinByID{Room: id}
}

func seatsFor(accounts ...string) (seats []rooms.Reservation) {
	for _, a := range accounts {
		seats = append(seats, rooms.Reservation{Account: a})
	}
	return seats
}

// ends is a hook of rooms' ends that can be made to fail.
type ends struct {
	mu   sync.Mutex
	down bool
	got  []rooms.RoomEnd
}

func (e *ends) hook(c *rooms.Config) {
	c.Hooks.End = func(_ context.Context, end rooms.RoomEnd) error {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.down {
			return errors.New("the database is down")
		}
		e.got = append(e.got, end)
		return nil
	}
}

func (e *ends) setDown(down bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.down = down
}

func (e *ends) of(t *testing.T, room string) (end rooms.RoomEnd) {
	t.Helper()
	eventually(t, "the room's end", func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		i := slices.IndexFunc(e.got, func(e rooms.RoomEnd) bool { return e.Room == room })
		if i >= 0 {
			end = e.got[i]
		}
		return i >= 0
	})
	return end
}

func TestReservedSeatsSurviveARestartAndNobodyControlsTheMatch(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var told rooms.Join
		hook := hooks(rooms.Hooks{Join: func(_ context.Context, j rooms.Join) (any, error) {
			told = j
			return Loadout{Purse: 1}, nil
		}})
		n := w.start(hook)
		spec := rooms.RoomSpec{Preset: "duel", Options: map[string]any{"prize": 9, "vote": true}, Key: "match 1", Seats: []rooms.Reservation{
			{Account: "a", Team: 2, Data: Loadout{Purse: 40}}, {Account: "b", Team: 1},
		}}
		room := n.book(spec)
		n.kill()
		n = w.start(hook)
		equal(t, "the same key", n.book(spec).Room, room.Room)
		n.guest("stranger").refused(wire.MethodJoinByID, room, wire.CodeForbidden)
		equal(t, "listed", ask[wire.RoomPage](n.guest("stranger"), wire.MethodRooms, nil).Total, 0)

		a := n.guest("a").must(wire.MethodJoinByID, room)
		s := a.now().state
		equal(t, "phase, host and expected", fmt.Sprintln(s.Phase, s.Host, s.Expected), "waiting 0 1\n")
		equal(t, "what the hook is told", told.Preset+fmt.Sprint(strings.Contains(string(told.Options), `"prize":9`)), "dueltrue")
		for _, method := range []string{wire.MethodStart, wire.MethodLock, wire.MethodKick} {
			a.refused(method, nil, wire.CodeNotHost)
		}
		n.kill()
		n = w.start(hook)
		a = a.comeBack(n.dial())
		b := n.guest("b").must(wire.MethodJoinByID, room)
		view := func() string {
			return fmt.Sprintln(a.now().state.Phase, a.pawn().Team, b.pawn().Team, a.pawn().Purse, b.pawn().Purse)
		}
		equal(t, "phase, teams and purses", view(), "playing 2 1 40 1\n")

		a.do("win", 1)
		a.must(wire.MethodRematch, nil)
		time.Sleep(11 * time.Second)
		equal(t, "after one vote of two", fmt.Sprint(b.now().state.Phase, b.now().state.Roster[0].Ready), "overtrue")
		n.kill()
		n = w.start(hook)
		a, b = a.comeBack(n.dial()), b.comeBack(n.dial()).must(wire.MethodRematch, nil)
		equal(t, "after both", view(), "playing 2 1 40 1\n")

		check(t, n.CloseRoom(t.Context(), room.Room, ""))
		time.Sleep(5 * time.Minute)
		equal(t, "the same key, after the end", fmt.Sprint(n.book(spec).Room, len(w.entries())), room.Room+"0")
		w.verify(room.Room)
	})
}

func TestSimultaneousRequestsWithOneKeyMakeOneRoom(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		hubs, ids := []*node{w.start(), w.start(), w.start()}, make([]string, 12)
		for _, n := range hubs {
			n.view.delay.Store(int64(20 * time.Millisecond))
		}
		together(len(ids), func(i int) { ids[i] = hubs[i%3].book(rooms.RoomSpec{Key: "k", Seats: seatsFor("a")}).Room })
		equal(t, "IDs and rooms", fmt.Sprint(len(slices.Compact(ids)), len(w.entries())), "1 1")

		_, err := hubs[0].Drain(t.Context())
		check(t, err)
		equal(t, "made by a node that drains", hubs[0].guest("a").must(wire.MethodJoinByID, hubs[0].book(rooms.RoomSpec{})).node != hubs[0], true)
	})
}

func TestAKeyOutlastsACrashWhileItsRoomIsMade(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n, spec := w.start(), rooms.RoomSpec{Key: "k", Seats: seatsFor("a")}
		n.view.delay.Store(int64(time.Hour))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := n.CreateRoom(ctx, spec)
		equal(t, "confirmed", err == nil, false)
		n.kill()
		var e ends
		lost := w.entries()[0].ID
		n = w.start(e.hook)
		room := n.book(spec)
		n.guest("a").must(wire.MethodJoinByID, room)
		equal(t, "the end of the first try, and its key", fmt.Sprint(e.of(t, lost).Reason, e.of(t, lost).Key), "lost")
		time.Sleep(5 * time.Minute)
		equal(t, "the same key", fmt.Sprint(n.book(spec).Room, len(w.entries())), room.Room+"1")
	})
}

func TestABadRequestReservesNothing(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		for cause, spec := range map[string]rooms.RoomSpec{
			"3 seats are asked for, and the room has 2": {Preset: "duel", Seats: seatsFor("a", "b", "c")},
			"needs 2 players to start":                  {Preset: "duel", Seats: seatsFor("a")},
			`"a" has two seats`:                         {Seats: seatsFor("a", "a")},
			"the account of seat 2 is blank":            {Seats: seatsFor("a", "")},
			`the data of "a"`:                           {Seats: []rooms.Reservation{{Account: "a", Data: map[string]int{"gold": 1}}}},
			`no game "chess"`:                           {Game: "chess"},
			`no preset "trio"`:                          {Preset: "trio"},
			`"colour" is not one of the fields`:         {Options: map[string]int{"colour": 1}},
			"the key has 257 characters":                {Key: strings.Repeat("k", 257)},
			"up to 24h":                                 {ReserveFor: 25 * time.Hour},
		} {
			_, err := n.CreateRoom(t.Context(), spec)
			contains(t, fmt.Sprint(err), cause)
		}
		equal(t, "rooms", len(w.entries()), 0)
	})
}

func TestAReservationLapses(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var e ends
		n := w.start(e.hook)
		waiting := map[string]bool{"waiting": true}
		enough := n.book(rooms.RoomSpec{Options: waiting, Seats: seatsFor("a", "b", "late"), ReserveFor: 20 * time.Second})
		tooFew := n.book(rooms.RoomSpec{Options: waiting, Seats: seatsFor("a", "late"), ReserveFor: 20 * time.Second, Key: "k"})
		nobody := n.book(rooms.RoomSpec{Seats: seatsFor("late"), ReserveFor: 20 * time.Second})
		a, alone := n.guest("a").must(wire.MethodJoinByID, enough), n.guest("a").must(wire.MethodJoinByID, tooFew)
		time.Sleep(19 * time.Second)
		n.guest("b").must(wire.MethodJoinByID, enough)
		equal(t, "just in time", fmt.Sprint(a.now().state.Phase, len(n.Rooms())), "waiting3")
		time.Sleep(time.Second)
		equal(t, "phase", a.now().state.Phase, wire.PhasePlaying)
		n.guest("late").refused(wire.MethodJoinByID, enough, wire.CodeForbidden)
		alone.isShownOut(wire.LeftNoShow)
		end := e.of(t, tooFew.Room)
		equal(t, "the end", fmt.Sprintln(end.Reason, end.Absent, end.Key, e.of(t, nobody.Room).Reason), "no_show [late] k no_show\n")
	})
}

func TestAReservationHoldsForAGuestWhoCameEarlyAndLeft(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var e ends
		n := w.start(e.hook)
		spec := rooms.RoomSpec{Preset: "duel", Seats: seatsFor("a", "b"), ReserveFor: 5 * time.Second}
		back, forGood := n.book(spec), n.book(spec)
		spec.Preset = ""
		dropIn := n.book(spec)
		for _, room := range []wire.JoinByID{back, forGood, dropIn} {
			n.guest("a").must(wire.MethodJoinByID, room).must(wire.MethodLeave, nil)
		}
		n.guest("b").must(wire.MethodJoinByID, forGood)
		b := n.guest("b").must(wire.MethodJoinByID, back)
		time.Sleep(3 * time.Second)
		equal(t, "shown out, and expected", fmt.Sprint(b.now().left, b.now().state.Expected), "[] 1")
		equal(t, "phase", n.guest("a").must(wire.MethodJoinByID, back).now().state.Phase, wire.PhasePlaying)

		end := e.of(t, forGood.Room)
		equal(t, "if they stay away", fmt.Sprintln(end.Reason, end.Absent), "no_show [a]\n")
		end = e.of(t, dropIn.Room)
		equal(t, "if they have played", fmt.Sprintln(end.Reason, end.Absent), "empty [b]\n")
	})
}

func TestARematchInAReservedRoomNeedsEnoughPlayers(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		dropIn := n.guest("a").must(wire.MethodJoinByID, n.book(rooms.RoomSpec{Options: map[string]bool{"vote": true}, Seats: seatsFor("a", "late")}))
		dropIn.do("win", 1)
		equal(t, "a drop-in game that awaits a guest", dropIn.must(wire.MethodRematch, nil).now().state.Phase, wire.PhasePlaying)

		room := n.book(rooms.RoomSpec{Preset: "duel", Options: map[string]bool{"vote": true}, Seats: seatsFor("a", "b")})
		a, b := n.guest("a").must(wire.MethodJoinByID, room), n.guest("b").must(wire.MethodJoinByID, room)
		a.do("win", 1)
		b.must(wire.MethodLeave, nil)
		a.refused(wire.MethodRematch, nil, wire.CodeNotReady)
	})
}

func TestTheBackEndHearsOfEveryEnd(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		e := ends{down: true}
		n := w.start(e.hook)
		room := func(name string) *peer { return n.guest("p").must(wire.MethodCreate, wire.Join{Name: name}) }
		won, closed, failed, stuck := room("won"), room("closed"), room("failed"), room("stuck")
		won.do("win", 7)
		won.must(wire.MethodLeave, nil)
		check(t, n.CloseRoom(t.Context(), closed.room(), "maintenance"))
		failed.send("panic", 0)
		stuck.send("stall", 11000)
		time.Sleep(12 * time.Second)
		check(t, n.CloseRoom(t.Context(), stuck.room(), "it hung"))
		n.kill()

		e.setDown(false)
		w.start(e.hook)
		for p, want := range map[*peer]string{won: `won empty {"N":7}`, closed: "closed closed ", failed: "failed failed ", stuck: "stuck closed "} {
			end := e.of(t, p.room())
			equal(t, "the end", fmt.Sprintf("%s %s %s", end.RoomName, end.Reason, end.Result), want)
		}
		equal(t, "the message", e.of(t, closed.room()).Message, "maintenance")
		eventually(t, "the entries to go", func() bool { return len(w.entries()) == 0 })
	})
}

func TestTheGameLearnsWhyAPlayerLeft(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		host, quitter, dropped, kicked := n.player("host", ""), n.player("quitter", ""), n.player("dropped", ""), n.player("kicked", "")
		quitter.must(wire.MethodLeave, nil)
		dropped.line.hangUp(0)
		time.Sleep(31 * time.Second)
		host.must(wire.MethodKick, wire.Kick{Player: kicked.id()})
		check(t, n.CloseRoom(t.Context(), host.room(), ""))
		r, err := replay.Open(bytes.NewReader(w.log(host.room())), toy(1))
		check(t, err)
		check(t, r.Seek(w.verify(host.room()).Last))
		equal(t, "the reasons, in a replay", slices.Collect(replay.All[Ledger](r))[0].Why, 1234)
	})
}

func TestANoticeFindsAnAccountOnAnyNode(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		a, b, c := w.start(), w.start(), w.start()
		peers, other := []*peer{a.guest("p"), b.player("p", "")}, b.guest("other")
		count, err := c.Notify(t.Context(), "p", "gift", map[string]int{"coins": 5})
		equal(t, "connections", fmt.Sprint(count, err), "2 <nil>")
		time.Sleep(tick)
		for _, p := range peers {
			equal(t, "heard", fmt.Sprintf("%s", p.now().messages), `[{gift {"coins":5}}]`)
		}
		equal(t, "heard by another", len(other.now().messages), 0)

		peers[0].line.hangUp(0)
		time.Sleep(2 * tick)
		count, _ = c.Notify(t.Context(), "p", "gift", nil)
		equal(t, "connections", count, 1)
		_, err = c.Notify(t.Context(), "p", "gift", strings.Repeat("x", 16<<10))
		equal(t, "too much", code(err), wire.CodeTooLarge)
	})
}
