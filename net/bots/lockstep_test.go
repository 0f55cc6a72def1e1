package bots_test

import (
	"context"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/bots"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/internal/testserver"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/replay"
)

// The tests of the Go client in lockstep are here for the sake of this package's slow link.

const roundTrip, jitter = 150 * time.Millisecond, 30 * time.Millisecond

type lockstepStage struct {
	*testing.T
	*testserver.Server
	ctx   context.Context
	cfg   server.Config
	rooms []*lockstepClient
}

func newLockstepStage(t *testing.T) *lockstepStage {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	s := &lockstepStage{T: t, ctx: ctx, cfg: server.Config{Games: []*sim.Game{arena.Game()}}}
	s.Server = testserver.Start(s.cfg)
	t.Cleanup(s.Close)
	return s
}

func (s *lockstepStage) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

type lockstepClient struct {
	*client.Room
	view entity.View
	// read counts the messages on its sockets, by opcode.
	read [128]atomic.Int64
}

type countingConn struct {
	client.Conn
	to *lockstepClient
}

func (c countingConn) Read() ([]byte, error) {
	msg, err := c.Conn.Read()
	if m, bad := wire.Open(msg); err == nil && bad == nil {
		c.to.read[m.Op].Add(1)
	}
	return msg, err
}

// enter joins the lockstep room over a slow link, and runs the game there unless that is nil.
func (s *lockstepStage) enter(game *sim.Game, spectate bool) *lockstepClient {
	s.Helper()
	l := &lockstepClient{}
	c, err := client.Dial(s.ctx, client.Config{URLs: []string{s.URL}, Dial: func(ctx context.Context, url string) (client.Conn, error) {
		conn, err := client.WebSocket(nil)(ctx, url)
		if err != nil {
			return nil, err
		}
		return bots.Delay(countingConn{conn, l}, roundTrip/2, jitter/2), nil
	}})
	s.ok(err)
	s.Cleanup(c.Close)
	if spectate {
		l.Room, err = c.Spectate(s.ctx, s.rooms[0].ID())
	} else {
		l.Room, err = c.JoinOrCreate(s.ctx, client.Match{Preset: "lockstep"})
	}
	s.ok(err)
	if s.rooms = append(s.rooms, l); game != nil {
		s.ok(l.Predict(s.ctx, game))
		s.until(func() bool { return l.Stats().Checks > 0 })
	}
	return l
}

// until draws every client's frames until done.
func (s *lockstepStage) until(done func() bool) {
	s.Helper()
	for {
		for _, l := range s.rooms {
			s.ok(l.Poll())
			l.view = l.Frame()
		}
		if done() {
			return
		}
		s.ok(s.ctx.Err())
		time.Sleep(time.Second / 60)
	}
}

func (s *lockstepStage) send(l *lockstepClient, name string, value any) {
	s.Helper()
	_, err := l.Send(name, value)
	s.ok(err)
}

func fighterOf(v entity.View, l *lockstepClient) (f arena.Fighter) {
	for id := range v.IDs(l.Player()) {
		v.Read(id, &f)
	}
	return f
}

// inward is a way in which a fighter can walk and shoot for a long time.
func inward(f arena.Fighter) fixed.Vec { return fixed.V(1000, 1000).Sub(f.Motion.Pos).Unit() }

func TestTheGoClientInLockstep(t *testing.T) {
	s := newLockstepStage(t)
	ann, thin := s.enter(arena.Game(), false), s.enter(nil, false)
	bob, eve := s.enter(arena.Game(), false), s.enter(arena.Game(), true)
	patches := ann.read[wire.OpPatch].Load()
	var added, removed []entity.ID
	client.OnAdd(ann.Room, func(b arena.Bullet, _ client.Arrival) { added = append(added, b.ID) })
	client.OnRemove(ann.Room, func(b arena.Bullet, _ client.Departure) { removed = append(removed, b.ID) })

	// The frame that follows a command at once shows its effect, which no message can have brought.
	way := inward(fighterOf(ann.view, ann))
	s.send(ann, "steer", arena.Steer{Move: way})
	s.send(ann, "fire", arena.Fire{Aim: way.Angle()})
	if f := fighterOf(ann.Frame(), ann); f.Motion.Vel.IsZero() || len(added) != 1 {
		t.Errorf("the next frame has %+v and the bullets %v", f, added)
	}
	s.until(func() bool { return !fighterOf(bob.view, ann).Motion.Vel.IsZero() && len(removed) > 0 })
	s.send(ann, "steer", arena.Steer{})

	// Bob has run past where Ann stopped, and must come back to it.
	agree := func() bool {
		truth := fighterOf(thin.View(), ann).Motion
		for _, l := range s.rooms {
			if m := fighterOf(l.view, ann).Motion; !m.Vel.IsZero() || !m.Pos.Within(truth.Pos, fixed.Ratio(1, 10)) {
				return false
			}
		}
		return truth.Vel.IsZero()
	}
	s.until(agree)
	if len(added) != 1 || len(removed) != 1 || added[0] != removed[0] {
		t.Errorf("one shot added %v and removed %v", added, removed)
	}
	if n := ann.read[wire.OpPatch].Load() - patches; n > 0 || thin.read[wire.OpInputs].Load() > 0 {
		t.Errorf("the lockstep client got %d patches, and the thin one %d inputs", n, thin.read[wire.OpInputs].Load())
	}

	s.Restart(s.cfg)
	s.until(func() bool {
		return ann.read[wire.OpKeyframe].Load() > 1 && bob.read[wire.OpKeyframe].Load() > 1 && eve.read[wire.OpKeyframe].Load() > 1
	})
	s.send(ann, "steer", arena.Steer{Move: way.Neg()})
	s.until(func() bool { return !fighterOf(eve.view, ann).Motion.Vel.IsZero() })
	s.send(ann, "steer", arena.Steer{})
	s.until(agree)
	for _, l := range s.rooms {
		if stats := l.Stats(); stats.Desyncs > 0 || stats.Reconnects == 0 || l.PredictErr() != nil {
			t.Errorf("player %d has %+v and %v", l.Player(), stats, l.PredictErr())
		}
	}

	s.Stop()
	log, err := os.Open(s.Dir + "/logs/" + ann.ID() + ".thlog")
	s.ok(err)
	defer log.Close()
	_, err = replay.Verify(log, arena.Game())
	s.ok(err)
}

func TestTheGoClientReportsAMismatch(t *testing.T) {
	s := newLockstepStage(t)
	var faultAt sim.Tick
	game := arena.Game()
	game.AfterStep = func(w *sim.World) {
		for f := range sim.All[arena.Fighter](w) {
			if w.Tick() == faultAt {
				f.Score = 99
			}
		}
	}
	ann := s.enter(game, false)
	var tick sim.Tick
	var field string
	ann.OnMismatch = func(at entity.Tick, what string) { tick, field = at, what }
	faultAt = ann.Now() + 2*sim.Second
	s.until(func() bool { return tick != 0 && s.Hub().Stats().Desyncs > 0 })
	if f := fighterOf(ann.view, ann); tick != faultAt || field != "Fighter 1 score" || f.Score != 0 || ann.Stats().Desyncs != 1 {
		t.Errorf("a fault on tick %d was reported as %q on %d, and left %+v and %+v", faultAt, field, tick, f, ann.Stats())
	}
}

func TestBotsInLockstepOnBadLinks(t *testing.T) {
	s := newLockstepStage(t)
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	r, err := bots.Run(ctx, bots.Config{
		URLs: []string{s.URL}, Game: arena.Game(), Preset: "lockstep", Players: 6, Predict: true,
		Lag: roundTrip, Jitter: jitter, CutEvery: 3 * time.Second,
		Progress: func(r bots.Report) {
			// Checksums of patches come once a second, so only lockstep gets this far ahead of the clock.
			if r.Reconnects >= 9 && float64(r.Checks) > 6*3*r.Seconds {
				stop()
			}
		},
	})
	if s.ok(err); r.Err() != nil || s.ctx.Err() != nil || r.PredictedTicks == 0 || s.Hub().Stats().Desyncs != 0 {
		t.Errorf("%+v", r)
	}
}
