package rooms_test

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

// limited runs a test beside a player whose patches must stay on time.
func limited(t *testing.T, f func(t *testing.T, n *node), options ...option) {
	t.Helper()
	fake(t, func(t *testing.T, w *world) {
		n := w.start(options...)
		bystander := n.player("bystander", "")
		f(t, n)
		bystander.onTime()
	})
}

// ping lets a tick that is due at this instant go first, so the next one reads the whole burst.
func (p *peer) ping(times int) {
	synctest.Wait()
	for range times {
		p.line.write(wire.AppendPing(nil, 0))
	}
}

// chatter keeps a connection from falling silent for a while, at a tenth of the allowed rate.
func (p *peer) chatter(d time.Duration) {
	for range d / (5 * tick) {
		p.line.write(wire.AppendBare(nil, wire.OpCheck))
		time.Sleep(5 * tick)
	}
}

func TestLimitOnMessages(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		for _, connect := range []func() *peer{func() *peer { return n.guest("in the lobby") }, func() *peer { return n.player("in a room", "") }} {
			p := connect()
			p.chatter(6 * time.Second)
			p.ping(240)
			time.Sleep(tick)
			p.chatter(6 * time.Second)
			equal(t, "a full burst", len(p.now().pongs), 240)
			p.ping(241)
			p.closes(wire.CloseLimit, wire.CodeRateLimit)
			equal(t, "one too many", len(p.now().pongs), 480)
		}
		under, over := n.player("under", ""), n.player("over", "")
		for range 260 {
			under.ping(120)
			over.ping(121)
			time.Sleep(time.Second)
		}
		equal(t, "120 a second", under.now().closeCode, 0)
		over.closes(wire.CloseLimit, "120 messages a second")
	})
}

func TestMessagesThatPiledUpInAStallAreForgiven(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		p := n.player("p", `{"seats":2}`)
		p.send("stall", 5000)
		for range 60 {
			time.Sleep(100 * time.Millisecond)
			p.ping(12)
		}
		time.Sleep(3 * time.Second)
		equal(t, "pongs", len(p.now().pongs), 720)
		p.chatter(6 * time.Second)
		p.ping(241)
		p.closes(wire.CloseLimit, wire.CodeRateLimit)
	})
}

func TestMessagesThatPiledUpInASilenceAreForgiven(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		p := n.player("p", `{"seats":2}`)
		p.chatter(time.Second)
		time.Sleep(8 * time.Second)
		for range 8 {
			p.ping(120)
			time.Sleep(100 * time.Millisecond)
		}
		equal(t, "pongs after a stall of 8 s", len(p.now().pongs), 960)

		// A silent drop leaves commands to be sent again, on a connection that has had no silence.
		p.do("add", 1)
		time.Sleep(10 * time.Second)
		p = p.comeBack(n.dial())
		for range 1200 {
			p.send("add", 1)
		}
		p.acked()
		equal(t, "sum", p.pawn().Sum, 1201)

		time.Sleep(40 * time.Second)
		p.ping(240 + 30*120 + 1)
		p.closes(wire.CloseLimit, wire.CodeRateLimit)
		equal(t, "pongs after any silence", len(p.now().pongs), 240+30*120)
		equal(t, "the seat after a close for a limit", p.comeBack(n.dial()).pawn().Sum, 1201)
	})
}

func TestLimitOnHowEarly(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		p := n.player("p", "")
		p.do("add", 0)
		p.sendAt(p.now().tick+60, "add", 1)
		p.sendAt(p.now().tick+61, "add", 10)
		p.acked()
		equal(t, "sum", p.pawn().Sum, 1)
		equal(t, "refusal", fmt.Sprint(p.now().refusals[0].Seq, p.now().refusals[0].Code), "3too_early")
	})
}

func TestLimitsOnText(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		text := func(n int) string { return strings.Repeat("𓂀", n) }
		p := n.dial()
		for _, name := range []string{text(33), "a\tb", " "} {
			p.refused(wire.MethodHello, wire.Hello{Protocol: wire.Version, Name: name}, wire.CodeBadName)
		}
		equal(t, "name", p.hello(wire.Hello{Name: text(32)}).welcome.Name, text(32))
		p.refused(wire.MethodCreate, wire.Join{Name: text(65)}, wire.CodeBadName)
		equal(t, "room name", p.must(wire.MethodCreate, wire.Join{Name: text(64)}).now().joined.Name, text(64))
		p.refused(wire.MethodChat, wire.Say{Text: text(501)}, wire.CodeBadChat)
		equal(t, "chat", p.must(wire.MethodChat, wire.Say{Text: text(500)}).now().chat[0].Text, text(500))

		n.auth = func(context.Context, rooms.Credentials) (rooms.Identity, error) {
			return rooms.Identity{Account: "a", Name: "\n" + text(40)}, nil
		}
		equal(t, "a hook's name", n.guest("").welcome.Name, text(32))
	})
}

func TestLimitOnChat(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		p := n.player("p", "")
		var calls []*call
		for range 21 {
			calls = append(calls, p.begin(wire.MethodChat, wire.Say{Text: "hi"}))
		}
		equal(t, "the 20th line", code(calls[19].wait()), "")
		equal(t, "the 21st line", code(calls[20].wait()), wire.CodeRateLimit)
		time.Sleep(time.Second / 5)
		p.must(wire.MethodChat, wire.Say{Text: "hi"})
	})
}

func TestLimitOnTimeToSayHello(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		n.auth = func(ctx context.Context, c rooms.Credentials) (rooms.Identity, error) {
			time.Sleep(time.Second)
			if c.Name == "impostor" {
				return rooms.Identity{}, &rooms.Error{Code: wire.CodeUnauthorized, Message: "no"}
			}
			return trusting(ctx, c)
		}
		prompt, silent, impostor := n.dial(), n.dial(), n.dial()
		time.Sleep(5*time.Second - 2*tick)
		silent.ping(1)
		good := prompt.begin(wire.MethodHello, wire.Hello{Protocol: wire.Version, Name: "prompt"})
		bad := impostor.begin(wire.MethodHello, wire.Hello{Protocol: wire.Version, Name: "impostor"})
		time.Sleep(tick)
		equal(t, "just under", silent.now().closeCode, 0)
		time.Sleep(3 * tick)
		equal(t, "just over", silent.now().reason, "timeout: no hello within 5s")
		check(t, good.wait())
		equal(t, "the impostor", code(bad.wait()), wire.CodeUnauthorized)
		impostor.closes(wire.CloseError, wire.CodeTimeout)
		time.Sleep(time.Minute)
		equal(t, "after hello", prompt.now().closeCode, 0)
	})
}

func TestLimitOnKeepingASeat(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		under, over := n.player("under", ""), n.player("over", "")
		back, late := n.guest("under"), n.guest("over")
		under.line.hangUp(0)
		over.line.hangUp(0)
		time.Sleep(30*time.Second - 2*tick)
		resumed := back.begin(wire.MethodResume, under.token())
		time.Sleep(5 * tick)
		late.refused(wire.MethodResume, over.token(), wire.CodeResumeRefused)
		check(t, resumed.wait())
		time.Sleep(time.Minute)
		equal(t, "the game's view", back.ledger().comings(), "3 joins, 2 drops, 1 reconnects, 1 leaves")
	})
}

func TestLimitOnUnsentBytes(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		const limit = 256 << 10
		const options = `{"seats":3}`
		noisy := n.player("noisy", options)
		noisy.do("litter", 2000)
		slow, stuck := n.player("slow", options), n.player("stuck", options)
		slow.pipe.setDeaf(true)
		stuck.pipe.setDeaf(true)
		for slow.pipe.Unsent() <= limit {
			noisy.do("beep", 500)
		}
		// What a snapshot takes is allowed on top.
		size := slow.pipe.Unsent()
		noisy.do("beep", 1)
		within(t, "just under", slow.pipe.Unsent(), size+1, size+100)
		for size = 0; size != slow.pipe.Unsent(); noisy.do("beep", 500) {
			size = slow.pipe.Unsent()
		}
		within(t, "just over", size, limit+2000*3, limit+2000*10)

		noisy.must(wire.MethodLock, wire.Lock{Locked: true})
		time.Sleep(29700 * time.Millisecond)
		equal(t, "unsent while skipping", slow.pipe.Unsent(), size)
		equal(t, "under 30 s", stuck.now().closeCode, 0)
		slow.pipe.setDeaf(false)
		time.Sleep(300 * time.Millisecond)
		equal(t, "over 30 s", stuck.now().closeCode, wire.CloseLimit)
		contains(t, stuck.now().reason, wire.CodeTooSlow)

		slow.inSync()
		equal(t, "snapshots, of which with loss", fmt.Sprint(slow.now().snapshots, slow.now().lost), "2 1")
		equal(t, "news that was missed", slow.now().state.Locked, true)
		stuck.comeBack(n.dial())
	})
}

func TestAnswersThatAreNotReadAreBounded(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		p := n.guest("p")
		p.pipe.setDeaf(true)
		for start := time.Now(); p.now().closeCode == 0 && time.Since(start) < time.Minute; time.Sleep(100 * time.Millisecond) {
			p.begin(wire.MethodRooms, nil)
			within(t, "unsent", p.pipe.Unsent(), 0, 5*4096)
		}
		p.closes(wire.CloseLimit, wire.CodeTooSlow)
	}, limits(rooms.Limits{Unsent: 4096}))
}

func TestLimitOnOpenRequests(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		p := n.player("p", "")
		var calls []*call
		for range 17 {
			calls = append(calls, p.begin(wire.MethodCall, wire.Call{Name: "nap", Params: []byte("9990")}))
		}
		equal(t, "the 17th", code(calls[16].wait()), wire.CodeLimit)
		equal(t, "the 16th, just in time", code(calls[15].wait()), "")
		p.refused(wire.MethodCall, wire.Call{Name: "nap", Params: []byte("10010")}, wire.CodeTimeout)
		time.Sleep(time.Second)
	}, hooks(rooms.Hooks{Calls: map[string]rooms.Handler{"nap": rooms.Handle(func(_ context.Context, _ rooms.Caller, ms int) (any, error) {
		time.Sleep(time.Duration(ms) * time.Millisecond)
		return nil, nil
	})}}))
}

func TestLimitsOnRoomsEntitiesAndSpectators(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		p := n.guest("p").must(wire.MethodCreate, wire.Join{})
		last := n.guest("last").must(wire.MethodCreate, wire.Join{})
		n.guest("q").refused(wire.MethodCreate, wire.Join{Name: "hall"}, wire.CodeLimit)
		n.guest("q").refused(wire.MethodJoinOrCreate, join(`{"seats":2}`), wire.CodeLimit)
		last.must(wire.MethodLeave, nil)
		time.Sleep(time.Second)
		last.must(wire.MethodCreate, wire.Join{Name: "hall"})

		n.guest("s").must(wire.MethodJoinByID, p.asWatcher())
		n.guest("s").must(wire.MethodJoinByID, p.asWatcher())
		n.guest("s").refused(wire.MethodJoinByID, p.asWatcher(), wire.CodeFull)

		p.do("litter", 98)
		equal(t, "refusals at 100 entities", len(p.now().refusals), 0)
		p.do("litter", 1)
		equal(t, "at 101", p.now().refusals[0].Code, "entity_limit")
		equal(t, "pebbles", len(all[Pebble](p)), 98)
		p.do("litter", 2)
		equal(t, "spawns counted, and lines logged", fmt.Sprint(n.Stats().SpawnsRefused, strings.Count(n.logs.String(), "Pebble")), "3 1")
	}, limits(rooms.Limits{Rooms: 3, Entities: 100, Spectators: 2}))
}

func TestLimitOnRosters(t *testing.T) {
	limited(t, func(t *testing.T, n *node) {
		for options, want := range map[string]int{`{"seats":100}`: 3, `{"seats":101}`: 2} {
			n.player("a", options)
			n.player("b", options)
			equal(t, "roster with "+options, len(n.player("c", options).now().state.Roster), want)
		}
	})
}

func TestLimitOnFinishedLogs(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "").must(wire.MethodLeave, nil)
		live := n.player("live", `{"seats":2}`)
		eventually(t, "the log to finish", func() bool { return len(w.entries()) == 1 })
		n.stop()
		size := int64(len(w.log(p.room())))
		for _, limit := range []int64{size, size - 1} {
			n = w.start(limits(rooms.Limits{Logs: limit}))
			time.Sleep(time.Second)
			logs, err := w.disk.List(t.Context())
			check(t, err)
			equal(t, "logs", int64(len(logs)), 2+limit-size)
			w.verify(live.room())
			n.stop()
		}
	})
}

func TestLimitsOnEmptyAndSleepingRooms(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(limits(rooms.Limits{Rooms: 2}))
		p := n.guest("p")
		for range 2 {
			p.must(wire.MethodCreate, join(`{"persistent":true}`)).must(wire.MethodLeave, nil)
			time.Sleep(2 * time.Second)
		}
		p.refused(wire.MethodCreate, join(`{"persistent":true}`), wire.CodeLimit)

		check(t, n.Command(t.Context(), p.room(), "grant", Grant{1}))
		time.Sleep(14800 * time.Millisecond)
		equal(t, "rooms awake, just under 15 s", n.Stats().Rooms, 1)
		time.Sleep(1200 * time.Millisecond)
		equal(t, "at the next keyframe", n.Stats().Rooms, 0)
	})
}

func (n *node) guestFrom(addr string) *peer {
	n.t.Helper()
	return n.dialFrom(netip.MustParseAddr(addr)).hello(wire.Hello{Name: "guest"})
}

func TestLimitOnRoomsPerAddress(t *testing.T) {
	limited(t, func(_ *testing.T, n *node) {
		for _, addr := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3"} {
			n.guestFrom(addr).must(wire.MethodCreate, wire.Join{}).line.hangUp(0)
		}
		p := n.guestFrom("2001:db8::4")
		p.refused(wire.MethodCreate, wire.Join{}, wire.CodeLimit)
		p.refused(wire.MethodJoinOrCreate, wire.Join{Name: "hall"}, wire.CodeLimit)
		p.refused(wire.MethodJoinOrCreate, join(`{"seats":2}`), wire.CodeLimit)
		p.must(wire.MethodJoinOrCreate, wire.Join{}).must(wire.MethodLeave, nil)

		n.guestFrom("2001:db8:0:1::1").must(wire.MethodCreate, wire.Join{Name: "hall"})
		n.dialFrom(netip.MustParseAddr("2001:db8::5")).hello(wire.Hello{Name: "admin", Admin: "yes"}).must(wire.MethodCreate, wire.Join{})
		for range 4 {
			n.guestFrom("::ffff:127.0.0.1").must(wire.MethodCreate, wire.Join{})
		}

		time.Sleep(58 * time.Second)
		p.refused(wire.MethodCreate, wire.Join{}, wire.CodeLimit)
		time.Sleep(2 * time.Second)
		p.must(wire.MethodCreate, wire.Join{})
	}, limits(rooms.Limits{RoomsPerAddress: 3}))
}

func TestOnlyRoomsThatWereMadeCountForAnAddress(t *testing.T) {
	fake(t, func(_ *testing.T, w *world) {
		n := w.start(limits(rooms.Limits{RoomsPerAddress: 1, Rooms: 1}))
		p, other := n.guestFrom("192.0.2.1"), n.player("other", "")
		p.refused(wire.MethodCreate, wire.Join{}, wire.CodeLimit)
		other.must(wire.MethodLeave, nil)
		time.Sleep(time.Second)
		n.view.cut.Store(true)
		p.refused(wire.MethodCreate, wire.Join{Name: "hall"}, wire.CodeUnavailable)
		n.view.cut.Store(false)
		p.must(wire.MethodCreate, wire.Join{})
	})
}

func TestASleepingRoomCountsForItsAddressForADay(t *testing.T) {
	fake(t, func(_ *testing.T, w *world) {
		n := w.start(limits(rooms.Limits{RoomsPerAddress: 1}))
		world := join(`{"persistent":true}`)
		n.guestFrom("192.0.2.1").must(wire.MethodCreate, world).line.hangUp(wire.CloseLeft)
		time.Sleep(24*time.Hour - time.Second)
		p := n.guestFrom("192.0.2.1")
		p.refused(wire.MethodCreate, world, wire.CodeLimit)
		time.Sleep(time.Second)
		p.must(wire.MethodCreate, world)
	})
}

func TestLimitOnFetchingAssetsAgain(t *testing.T) {
	limited(t, func(_ *testing.T, n *node) {
		p := n.player("p", "")
		time.Sleep(time.Second)
		east, west := wire.AssetRequest{Hash: p.now().joined.Assets["east"]}, wire.AssetRequest{Hash: p.now().joined.Assets["west"]}
		// The first is free, and two more are 6 s' worth.
		p.must(wire.MethodAsset, east).must(wire.MethodAsset, east).must(wire.MethodAsset, east)
		p.must(wire.MethodAsset, west).must(wire.MethodChat, wire.Say{Text: "hi"})
		time.Sleep(1800 * time.Millisecond)
		p.refused(wire.MethodAsset, west, wire.CodeRateLimit)
		time.Sleep(200 * time.Millisecond)
		p.must(wire.MethodAsset, west)
	}, withAtlases())
}

func TestLimitOnCostlyAnswers(t *testing.T) {
	const rate, seconds = 100, 30
	limited(t, func(t *testing.T, n *node) {
		room := n.player("host", `{"seats":5,"followers":true}`)
		for _, method := range []string{wire.MethodRooms, wire.MethodPlayers, wire.MethodSeats, wire.MethodShapes, wire.MethodJoinByID, wire.MethodFollow} {
			p, got, refusals := n.guest("p"), 0, 0
			enters := method == wire.MethodJoinByID || method == wire.MethodFollow
			var params any = room.byID()
			if !enters {
				// The join's snapshot is all that it may have for now.
				p.must(wire.MethodJoinByID, room.asWatcher()).refused(method, nil, wire.CodeRateLimit)
				time.Sleep(time.Minute)
				params = nil
			}
			for began := time.Now(); time.Since(began) < seconds*time.Second; time.Sleep(100 * time.Millisecond) {
				c := p.begin(method, params)
				if err := c.wait(); err != nil {
					equal(t, method, code(err), wire.CodeRateLimit)
					refusals++
				} else if got += len(c.value); enters {
					time.Sleep(1100 * time.Millisecond)
					p.must(wire.MethodLeave, nil)
				}
			}
			// An empty list of shapes is too small to reach the limit.
			if method != wire.MethodShapes && refusals == 0 || got == 0 || !enters && got > rate*(seconds+4)+1000 {
				t.Errorf("%s: %d bytes of answers, and %d refusals", method, got, refusals)
			}
		}
	}, limits(rooms.Limits{AnswerRate: rate}))
}
