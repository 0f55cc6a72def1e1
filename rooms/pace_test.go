package rooms_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

type countingPoller struct {
	socket.Poller
	polls *atomic.Int64
}

func (p countingPoller) Poll() {
	p.polls.Add(1)
	p.Poller.Poll()
}

// startCounting starts a node, and returns a function that counts its polls in the next second.
func startCounting(w *world) (*node, func() int64) {
	var polls atomic.Int64
	n := w.start(func(c *rooms.Config) {
		inner := c.NewPoller
		c.NewPoller = func() (socket.Poller, error) {
			p, err := inner()
			return countingPoller{p, &polls}, err
		}
	})
	return n, func() int64 {
		time.Sleep(200*time.Millisecond + tick/2)
		polls.Store(0)
		time.Sleep(time.Second)
		return polls.Load()
	}
}

func TestARoomWakesOncePerPatchUnlessItsStepsAreCostly(t *testing.T) {
	for options, polls := range map[string]int64{"": 20, `{"work":1}`: 60} {
		fake(t, func(t *testing.T, w *world) {
			n, count := startCounting(w)
			p := n.player("p", options)
			time.Sleep(time.Second)
			from := p.now().tick
			equal(t, "polls with "+options, count(), polls)
			within(t, "ticks", p.now().tick-from, 72, 75)
		})
	}
}

func TestANewRoomAnswersWithinOnePatchInterval(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		for i := range 6 {
			p := n.guest(fmt.Sprint("p", i))
			began := time.Now()
			p.must(wire.MethodCreate, wire.Join{})
			// One of the ticks is the lobby's, which reads the request, and the peer looks for its answer every 5 ms.
			if took := time.Since(began); took > 4*tick+6*time.Millisecond {
				t.Errorf("room %d took %v to answer", i, took)
			}
		}
	})
}

func TestATapKeepsItsLength(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		p := w.start().player("p", "")
		for phase := range 3 {
			for length := range 8 {
				p.do("walk", 0)
				from := p.pawn().Motion.Pos.X
				time.Sleep(time.Duration(phase)*tick + tick/2)
				p.send("walk", 60)
				time.Sleep(time.Duration(length) * tick)
				p.do("walk", 0)
				time.Sleep(200 * time.Millisecond)
				equal(t, fmt.Sprint("ticks walked from phase ", phase), int(p.pawn().Motion.Pos.X.Sub(from).RoundScaled(1)), length)
			}
		}
		w.verify(p.room())
	})
}

func TestACommandRunsThoughItsSenderGoesInTheSameTurn(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p, other := n.player("p", ""), n.player("other", "")
		p.do("add", 0)
		time.Sleep(2*tick + tick/2)
		p.send("beep", 1)
		p.line.hangUp(wire.CloseLeft)
		time.Sleep(time.Second)
		equal(t, "beeps", len(other.now().beeps), 1)
	})
}

func TestARequestDoesNotOvertakeItsSendersCommand(t *testing.T) {
	for _, c := range []struct{ options, method string }{
		{`{"waiting":true}`, wire.MethodStart},
		{`{"waiting":true,"host":` + fmt.Sprint(uint8(sim.NoHost)) + `}`, wire.MethodReady},
		{"", wire.MethodKick},
		{"", wire.MethodRematch},
		{`{"vote":true}`, wire.MethodRematch},
	} {
		fake(t, func(t *testing.T, w *world) {
			n := w.start()
			p, other := n.player("p", c.options), n.player("other", c.options)
			var params any
			switch c.method {
			case wire.MethodKick:
				params = wire.Kick{Player: other.id()}
			case wire.MethodRematch:
				p.do("win", 1)
				_ = other.try(wire.MethodRematch, nil) // only a vote is taken
			case wire.MethodReady:
				params = wire.Ready{Ready: true}
				fallthrough
			default:
				other.must(wire.MethodReady, wire.Ready{Ready: true})
			}
			p.do("add", 0)
			time.Sleep(2*tick + tick/2)
			p.send("add", 1)
			p.must(c.method, params)
			time.Sleep(time.Second)
			inputs := w.inputs(p.room())
			at := slices.IndexFunc(inputs, func(in engine.Input) bool { return in.Kind == engine.InputCommand && in.Seq == p.seq })
			if at < 0 || at == len(inputs)-1 {
				t.Errorf("with %v the command is input %d of %d", c, at+1, len(inputs))
			}
		})
	}
}

// inputs lists those of a room's log, in order.
func (w *world) inputs(room string) (inputs []engine.Input) {
	for r := thlog.NewReader(bytes.NewReader(w.log(room)), 0); ; {
		item, err := r.Next()
		if errors.Is(err, io.EOF) {
			return inputs
		}
		check(w.t, err)
		if step, ok := item.(*thlog.Step); ok {
			inputs = append(inputs, step.Inputs...)
		}
	}
}

func TestHowEarlyACommandIsCountsFromItsArrival(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		p := w.start().player("p", "")
		p.do("add", 0)
		patch := p.now()
		time.Sleep(time.Until(patch.lastPatch.Add(2*tick + tick/2)))
		p.sendAt(patch.tick+2+60, "add", 1)
		p.sendAt(patch.tick+2+61, "add", 10)
		p.acked()
		equal(t, "sum", p.pawn().Sum, 1)
	})
}

func TestNoSeatWinsEveryTie(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		began, n := time.Now(), w.start()
		a, b := n.player("a", ""), n.player("b", "")
		firsts := 0
		for round := range 20 {
			// Rounds are nine ticks apart, and each falls between two ticks.
			time.Sleep(time.Until(began.Add(time.Second + time.Duration(round)*150*time.Millisecond + tick/2)))
			had := len(a.now().beeps)
			a.send("beep", 1)
			b.send("beep", 2)
			a.acked()
			time.Sleep(3 * tick)
			if slices.Equal(a.now().beeps[had:], []int32{0, 0, 1}) {
				firsts++
			}
		}
		equal(t, "ties that the first seat won", firsts, 10)
	})
}

func TestAPongSaysHowLongItsPingWaited(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n, count := startCounting(w)
		p := n.dial().hello(wire.Hello{Name: "p", PongWaits: true}).must(wire.MethodJoinOrCreate, join(""))
		p.do("add", 0)
		patch := p.now()
		time.Sleep(time.Until(patch.lastPatch.Add(tick / 2)))
		p.line.write(wire.AppendPing(nil, 42))
		equal(t, "polls", count(), 20)
		pong := p.now().pongs[0]
		within(t, "waited", pong.Waited, 2499, 2501)
		equal(t, "pong", pong, wire.Pong{Time: 42, Tick: patch.tick + 2, Thousandths: 999, Waited: pong.Waited})
	})
}

func TestOtherPingsAreAnsweredWithinATick(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n, count := startCounting(w)
		p := n.player("p", "")
		p.line.write(wire.AppendPing(nil, 1))
		p.do("add", 0)
		patch := p.now()
		time.Sleep(time.Until(patch.lastPatch.Add(tick / 2)))
		for i := range entity.Tick(3) {
			p.line.write(wire.AppendPing(nil, 42))
			time.Sleep(tick)
			equal(t, "pong", p.now().pongs[1+i], wire.Pong{Time: 42, Tick: patch.tick + i, Thousandths: 999})
		}
		equal(t, "polls while it pings", count(), 60)
		time.Sleep(time.Second)
		equal(t, "polls once it has stopped", count(), 20)
	})
}
