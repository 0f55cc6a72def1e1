package rooms_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

// A client forgets the commands up to a resume's LastSeq, so none of those may still be waiting.
func TestAWaitingCommandSurvivesTwoResumes(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		p.do("add", 1)
		add := p.command(2, p.now().tick+50, "add", 10)
		p.line.write(add)
		time.Sleep(2 * tick)
		var forgotten uint64
		resume := func() {
			p = p.comeBack(n.dial())
			if forgotten = max(forgotten, p.now().joined.LastSeq); forgotten < 2 {
				p.line.write(add)
			}
		}
		resume()
		p.line.hangUp(0)
		time.Sleep(2 * tick)
		resume()
		time.Sleep(2 * time.Second)
		equal(t, "sum", p.pawn().Sum, 11)
	})
}

var refuseBanned = hooks(rooms.Hooks{Join: func(_ context.Context, j rooms.Join) (any, error) {
	if j.Player.Name == "banned" {
		return nil, &rooms.Error{Code: "banned", Message: "you are banned"}
	}
	return nil, nil
}})

func TestTheJoinHookJudgesFollowers(t *testing.T) {
	fake(t, func(_ *testing.T, w *world) {
		n := w.start(refuseBanned)
		follow := wire.Follow{Room: n.player("p", `{"followers":true}`).room()}
		n.guest("banned").refused(wire.MethodFollow, follow, "banned")
		n.guest("welcome").must(wire.MethodFollow, follow)
		n.dial().hello(wire.Hello{Name: "banned", Admin: "yes"}).must(wire.MethodFollow, follow)
	})
}

func TestAWorldThatNobodyEnteredIsNotKept(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(refuseBanned)
		j := wire.Join{Name: "world", Options: []byte(`{"persistent":true}`)}
		n.guest("banned").refused(wire.MethodCreate, j, "banned")
		time.Sleep(2 * time.Second)
		equal(t, "entries", len(w.entries()), 0)
		p := n.guest("p").must(wire.MethodCreate, j).must(wire.MethodLeave, nil)
		time.Sleep(2 * time.Second)
		n.guest("banned").refused(wire.MethodJoin, j, "banned")
		time.Sleep(2 * time.Second)
		equal(t, "a world that was entered", n.guest("q").must(wire.MethodJoin, j).room(), p.room())
	})
}

func TestAnOutputHookThatHangsIsCalledAgain(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var calls atomic.Int64
		n := w.start(hooks(rooms.Hooks{Output: func(ctx context.Context, _ rooms.Output) error {
			if calls.Add(1) == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}}))
		p := n.player("p", "")
		p.do("pay", 1)
		p.must(wire.MethodLeave, nil)
		time.Sleep(9800 * time.Millisecond)
		equal(t, "calls just under 10 s", calls.Load(), 1)
		time.Sleep(400 * time.Millisecond)
		equal(t, "calls just over", calls.Load(), 2)
		equal(t, "entries", len(w.entries()), 0)
	})
}

func TestALogWhoseEndWasNeverWrittenCanBePruned(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", "")
		n.view.delay.Store(int64(time.Hour))
		p.must(wire.MethodLeave, nil)
		time.Sleep(2 * time.Minute)
		equal(t, "entries", len(w.entries()), 0)
		w.verify(p.room())
		check(t, w.disk.Prune(t.Context(), 0))
		logs, err := w.disk.List(t.Context())
		check(t, err)
		equal(t, "logs that pruning left", len(logs), 0)
	})
}

// Clients try again after "unavailable", which here would only make more rooms fail.
func TestAJoinerLearnsThatTheGameFailed(t *testing.T) {
	fake(t, func(_ *testing.T, w *world) {
		g := toy(1)
		g.OnJoin = func(*sim.World, sim.Player) { panic("boom") }
		w.start(games(g)).guest("p").refused(wire.MethodCreate, wire.Join{}, wire.CodeInternal)
	})
}

const atlasSize = 3 << 20

// withAtlases gives the toy game two large public assets.
func withAtlases() option {
	g := toy(1)
	for _, name := range []string{"east", "west"} {
		data := make([]byte, atlasSize)
		copy(data, name)
		sim.RegisterAsset(g, sim.Asset{Name: name, Data: data, Public: true}, func([]byte) (int, error) { return 0, nil })
	}
	return games(g)
}

func TestASnapshotDoesNotEndASlowDownload(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		p := w.start(withAtlases()).player("p", "")
		p.pipe.setDeaf(true)
		download := p.begin(wire.MethodAsset, wire.AssetRequest{Hash: p.now().joined.Assets["east"]})
		p.line.write(wire.AppendBare(nil, wire.OpResync))
		time.Sleep(5 * time.Second)
		p.pipe.setDeaf(false)
		check(t, download.wait())
		equal(t, "why it was closed", p.now().reason, "")
	})
}

func TestComingBackBuysNoMoreChat(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p, s := n.player("p", ""), n.guest("s")
		began := time.Now()
		for range 5 {
			s.must(wire.MethodJoinByID, p.asWatcher())
			for range 20 {
				s.begin(wire.MethodChat, wire.Say{Text: "hi"})
			}
			s.must(wire.MethodLeave, nil)
		}
		time.Sleep(3 * tick)
		within(t, "lines", len(p.now().chat), 20, 20+int(5*time.Since(began).Seconds()))
	})
}
