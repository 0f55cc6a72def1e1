package rooms_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim/replay"
)

func TestWorkDoesNotStretchTheTick(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", `{"work":8}`)
		now := func() entity.Tick {
			d, err := n.Inspect(t.Context(), p.room())
			check(t, err)
			return d.Tick
		}
		began, from := time.Now(), now()
		time.Sleep(time.Until(began.Add(time.Minute)))
		within(t, "ticks in a minute", now()-from, 3599, 3601)
		s := n.Stats()
		equal(t, "late", s.TicksLate, 0)
		within(t, "ticks timed", s.TickTime.Count, 3590, 3610)
		equal(t, "ticks within 4 ms", s.TickTime.Buckets[0.004], 0)
		equal(t, "ticks within 8 ms", s.TickTime.Buckets[0.008], s.TickTime.Count)
	})
}

func TestCatchingUpAfterAStall(t *testing.T) {
	for stall, want := range map[int32]struct{ dropped, late int64 }{270: {0, 15}, 290: {3, 12}, 2000: {105, 12}} {
		dropped := want.dropped
		fake(t, func(t *testing.T, w *world) {
			n := w.start()
			p, other := n.player("p", ""), n.player("other", `{"seats":2}`)
			from := p.now()
			p.do("stall", stall)
			time.Sleep(2 * time.Second)
			equal(t, "ticks dropped", n.Stats().TicksDropped, dropped)
			equal(t, "ticks late", n.Stats().TicksLate, want.late)
			to := p.now()
			equal(t, "ticks run", int64(to.tick-from.tick), int64((to.lastPatch.Sub(from.lastPatch)+tick/2)/tick)-dropped)
			other.onTime()
		})
	}
}

func TestRoomsSpreadTheirPatches(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		peers := make([]*peer, 9)
		together(len(peers), func(i int) { peers[i] = n.guest("p").must(wire.MethodCreate, wire.Join{}) })
		time.Sleep(time.Second + time.Millisecond)
		moments := map[time.Time]int{}
		for _, p := range peers {
			moments[p.now().lastPatch]++
		}
		equal(t, "moments", len(moments), 3)
		for _, rooms := range moments {
			equal(t, "rooms at one moment", rooms, 3)
		}
	})
}

func TestCommandsAndTheirTicks(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		p := w.start().player("p", "")
		for range 12 {
			time.Sleep(7 * time.Millisecond)
			sent := time.Now()
			p.do("add", 0)
			within(t, "time to the acknowledgement", p.now().lastPatch.Sub(sent), 0, 51*time.Millisecond)
		}
		now := p.now().tick
		p.sendAt(now+30, "add", 1)
		p.send("add", 10)
		p.send("beg", 0)
		p.send("add", 100001)
		p.acked()
		equal(t, "tick of the acknowledgement", p.now().tick, now+30)
		equal(t, "sum", p.pawn().Sum, 11)
		equal(t, "refusals", len(p.now().refusals), 2)
		equal(t, "out of range", p.now().refusals[0].Code, wire.CodeBadCommand)
		equal(t, "by the game", p.now().refusals[1], wire.Refusal{Seq: p.seq - 1, Code: wire.CodeRefused, Message: "no"})

		for _, early := range []int{10, -10} {
			p.sendAt(p.now().tick+1+entity.Tick(early), "add", 1)
			p.acked()
			equal(t, "how early", p.now().ack.Early, early)
		}
	})
}

func TestCountersCrossPowersOfTwo(t *testing.T) {
	for _, bits := range []int{16, 31, 32} {
		fake(t, func(t *testing.T, w *world) {
			edge := int64(1) << bits
			n := w.start(func(c *rooms.Config) { c.StartAt(entity.Tick(edge/60*60-60), entity.ID(edge-8)) })
			p := n.player("p", "")
			p.seq = uint64(edge - 5)
			p.do("walk", 3)
			for range 10 {
				p.sendAt(p.now().tick+15, "litter", 2)
				p.acked()
			}
			p.inSync()
			pebbles := all[Pebble](p)
			equal(t, "pebbles", len(pebbles), 20)
			equal(t, "crossed", int64(p.now().tick) > edge && int64(pebbles[0].ID) < edge && int64(pebbles[19].ID) > edge, true)

			n.kill()
			again := p.comeBack(w.start().dial())
			equal(t, "last command", int64(again.now().joined.LastSeq), edge+6)
			again.do("add", 1)
			again.inSync()
			w.verify(p.room())
		})
	}
}

func TestAMismatchIsRepaired(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		for range 60 {
			p.line.write(wire.AppendBare(nil, wire.OpResync))
			p.line.write(wire.AppendBare(nil, wire.OpCheck))
			time.Sleep(3 * tick)
		}
		equal(t, "snapshots in 3 s", p.now().snapshots, 1+4)
		equal(t, "checksums in 3 s", p.now().checks, 4)
		equal(t, "counted", n.Stats().Desyncs, 4)
	})
}

func TestAPanicEndsOnlyItsRoom(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p, other := n.player("p", ""), n.player("other", `{"seats":2}`)
		p.send("panic", 0)
		p.isShownOut(wire.LeftFailed)
		room := p.room()
		eventually(t, "the entry to go", func() bool { return len(w.entries()) == 1 })
		contains(t, w.verify(room).Panic.Message, "boom")
		contains(t, w.logs.String(), "toy_test.go")
		equal(t, "panics", n.Stats().Panics, 1)
		equal(t, "a new room", p.must(wire.MethodJoinOrCreate, wire.Join{}).room() != room, true)
		other.onTime()
	})
}

func TestABadMessageClosesOnlyItsSender(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		other := n.player("other", `{"seats":50}`)
		for _, msg := range []string{"", "\x90", "\xdd\xff\xff\xff\xff", "\x91\x63", "\x91\x14", "\x92\x03\x00", "\x95\x02\x00\x00\x00\x00", "\x94\x01\x01\x01\xc0"} {
			for _, p := range []*peer{n.dial(), n.guest("p"), n.player("p", `{"seats":50}`)} {
				p.line.write([]byte(msg))
				p.closes(wire.CloseError, wire.CodeMalformed)
			}
		}
		equal(t, "ejected", n.Stats().Ejected, 24)
		other.refused("dance", nil, wire.CodeUnknownMethod)
		other.refused(wire.MethodChat, 7, wire.CodeBadRequest)
		n.dial().refused(wire.MethodHello, wire.Hello{Protocol: 99}, wire.CodeProtocol)
		other.onTime()
	})
}

// receipts is an output hook that can be made to fail.
type receipts struct {
	mu   sync.Mutex
	down bool
	got  []rooms.Output
}

func (r *receipts) hook() option {
	return hooks(rooms.Hooks{Output: func(_ context.Context, o rooms.Output) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.down {
			return errors.New("the database is down")
		}
		r.got = append(r.got, o)
		return nil
	}})
}

func (r *receipts) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// list leaves out repeats, as a receiver would.
func (r *receipts) list() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var ids []string
	var text string
	for _, o := range r.got {
		if !slices.Contains(ids, o.ID) {
			ids, text = append(ids, o.ID), text+o.Type+string(o.Value)
		}
	}
	return text
}

func TestOutputsOutliveTheirRoomAndProcess(t *testing.T) {
	for name, end := range map[string]func(*node){"stop": (*node).stop, "kill": (*node).kill} {
		t.Run(name, func(t *testing.T) {
			fake(t, func(t *testing.T, w *world) {
				var r receipts
				n := w.start(r.hook())
				p := n.player("p", "")
				p.do("pay", 1)
				eventually(t, "the first output", func() bool { return r.list() == `Receipt{"N":1}` })
				r.setDown(true)
				p.do("pay", 2)
				p.do("win", 3)
				p.must(wire.MethodLeave, nil)
				time.Sleep(5 * time.Minute)
				equal(t, "listed", ask[wire.RoomPage](p, wire.MethodRooms, nil).Total, 0)
				began := time.Now()
				end(n)
				within(t, "time to stop", time.Since(began), 0, 4*time.Second)

				r.setDown(false)
				n = w.start(r.hook())
				eventually(t, "the entry to go", func() bool { return len(w.entries()) == 0 })
				equal(t, "outputs", r.list(), `Receipt{"N":1}Receipt{"N":2}result{"N":3}`)
				equal(t, "rooms resumed", n.Stats().Resumed, 0)
			})
		})
	}
}

func TestWhatABackEndCanDo(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n, ctx := w.start(), t.Context()
		a, b := n.player("a", ""), n.player("b", "")
		room := a.room()
		together(5, func(i int) {
			want := ""
			if i%2 == 1 {
				i, want = -i, wire.CodeRefused
			}
			equal(t, "grant", code(n.Command(ctx, room, "grant", Grant{int32(i)})), want)
		})
		check(t, n.Command(ctx, room, "grant", json.RawMessage(`{"n":10}`)))
		equal(t, "granted", a.ledger().Granted, 16)
		equal(t, "a bad value", code(n.Command(ctx, room, "grant", map[string]any{"n": "x"})), wire.CodeBadCommand)
		equal(t, "no such room", code(n.Command(ctx, "nowhere", "grant", Grant{})), wire.CodeNotFound)

		d, err := n.Inspect(ctx, room)
		check(t, err)
		equal(t, "detail", fmt.Sprint(d.Players, d.Entities, d.Host, d.Roster[1].Name), "2 3 1b")
		contains(t, string(d.State), `"granted":16`)
		equal(t, "info", n.Rooms()[0].Phase, wire.PhasePlaying)

		check(t, n.Kick(ctx, room, a.id(), "cheating"))
		a.isShownOut(wire.LeftKicked)
		equal(t, "a second kick", code(n.Kick(ctx, room, a.id(), "")), wire.CodeNotFound)
		check(t, n.CloseRoom(ctx, room, "maintenance"))
		equal(t, "reason", b.isShownOut(wire.LeftClosed).Message, "maintenance")
		equal(t, "rooms", len(n.Rooms()), 0)
		eventually(t, "the entry to go", func() bool { return len(w.entries()) == 0 })

		r, err := replay.Open(bytes.NewReader(w.log(room)), toy(1))
		check(t, err)
		check(t, r.Seek(w.verify(room).Last))
		last := slices.Collect(replay.All[Ledger](r))[0]
		equal(t, "replayed", fmt.Sprint(last.Granted, last.Leaves), "16 2")
	})
}

func TestFollowing(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", `{"followers":true}`)
		p.do("walk", 2)
		f := n.guest("f")
		equal(t, "game", ask[wire.Following](f, wire.MethodFollow, wire.Follow{Room: p.room()}).Game, "toy")
		for range 40 {
			p.do("add", 1)
		}
		report, err := replay.Verify(bytes.NewReader(f.now().log), toy(1))
		check(t, err)
		equal(t, "followed up to", report.Last, p.now().tick)
		f.must(wire.MethodLeave, nil)
		size := len(f.now().log)
		p.do("add", 1)
		equal(t, "bytes after leaving", len(f.now().log), size)

		secret := n.player("p", "")
		n.dial().hello(wire.Hello{Name: "admin", Admin: "yes"}).must(wire.MethodFollow, wire.Follow{Room: secret.room()})
	})
}
