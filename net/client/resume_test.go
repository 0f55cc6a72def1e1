package client_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
)

// Links lose commands, or their acknowledgements, and then break.
func TestEachCommandIsAppliedOnce(t *testing.T) {
	s := newStage(t, games(1))
	link, random := &tap{}, rand.New(rand.NewPCG(1, 1))
	room := s.join(client.Config{Dial: link.dial})
	adds, drops, n := 0, 0, uint32(0)
	client.OnAdd(room, func(Counter, client.Arrival) { adds++ })
	room.OnDrop = func(error) { drops++ }
	burst := func() {
		for range 1 + random.IntN(4) {
			n++
			s.send(room, "next", Next{n})
		}
	}
	s.send(room, "hold", Hold{true})
	const cuts = 12
	for cut := range cuts {
		burst()
		link.with(func() { link.mute, link.deaf = cut%3 == 0, cut%3 == 1 })
		burst()
		time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond) // varies how far the room has got
		link.cut()
		burst()
		s.until(room, func() bool { return room.Stats().Reconnects > cut })
	}
	last := s.send(room, "jump", nil)
	acked := false
	room.OnPatch = func(p client.Patch) { acked = p.Ack >= last }
	c := s.untilMine(room, func(Counter) bool { return acked })
	if c.Count != n || c.Faults != 0 || !c.Held || adds != 1 || drops != cuts || room.Stats().Desyncs != 0 {
		t.Errorf("sent %d, got %+v with %d adds, %d drops and %+v", n, c, adds, drops, room.Stats())
	}
}

func TestAnOutageHasABoundedBacklog(t *testing.T) {
	s := newStage(t, games(1))
	link := &tap{}
	room := s.join(client.Config{Dial: link.dial})
	down := false
	room.OnDrop = func(error) { down = true }
	link.with(func() { link.refuse = true })
	link.cut()
	s.until(room, func() bool { return down })
	for i := range 1000 {
		s.send(room, "hold", Hold{i%2 == 0})
	}
	n := uint32(0)
	for ; ; n++ {
		if _, err := room.Send("next", Next{n + 1}); err != nil {
			s.is(err, client.ErrBacklog)
			break
		}
	}
	s.send(room, "hold", Hold{true})
	link.with(func() { link.refuse = false })
	if c := s.untilMine(room, func(c Counter) bool { return c.Held }); c.Count != n || n != 200 || c.Faults != 0 {
		t.Errorf("sent %d, got %+v", n, c)
	}
}

func TestAnUpgradeBringsANewSchema(t *testing.T) {
	s := newStage(t, games(1))
	room := s.join(client.Config{})
	view, held := room.View(), 0
	client.OnAdd(room, func(Counter, client.Arrival) { held++ })
	client.OnRemove(room, func(Counter, client.Departure) { held-- })
	s.send(room, "next", Next{1})
	s.untilMine(room, func(c Counter) bool { return c.Count == 1 })

	s.Stop()
	s.send(room, "next", Next{2})
	s.Restart(games(2))
	c := s.untilMine(room, func(c Counter) bool { return c.Count+c.Faults > 1 })
	notes := slices.Collect(entity.All[Note](view))
	if _, version := room.Game(); version != 2 || c.Count != 2 || len(notes) != 1 || held != 1 {
		t.Errorf("version %d, %+v, notes %v, %d counters", version, c, notes, held)
	}
}

func TestResumeInAnotherClient(t *testing.T) {
	s := newStage(t, games(1))
	first := s.dial(client.Config{})
	old := s.room(first.Create(s.ctx, client.Match{}))
	s.send(old, "next", Next{1})
	s.untilMine(old, func(c Counter) bool { return c.Count == 1 })

	_, err := s.dial(client.Config{}).Resume(s.ctx, old.ResumeToken())
	s.is(err, client.ErrResumeRefused)
	room := s.room(s.dial(client.Config{Token: first.Token()}).Resume(s.ctx, old.ResumeToken()))
	s.send(room, "next", Next{2})
	s.untilMine(room, func(c Counter) bool { return c.Count == 2 })
	if closed, ok := errors.AsType[*client.CloseError](old.Run(s.ctx)); !ok || closed.Code != wire.CloseRefused {
		t.Errorf("the old client ends with %v", old.Poll())
	}
}

func TestALostSeatLeavesTheClientInTheLobby(t *testing.T) {
	cfg := games(1)
	cfg.RoomLimits.SeatKept = 100 * time.Millisecond
	s := newStage(t, cfg)
	stays, link := s.join(client.Config{}), &tap{}
	c := s.dial(client.Config{Dial: link.dial})
	room := s.room(c.Join(s.ctx, client.Match{}))
	s.until(stays, func() bool { return stays.State().Players == 2 })
	link.with(func() { link.refuse = true })
	link.cut()
	s.until(stays, func() bool { return stays.State().Players == 1 })
	link.with(func() { link.refuse = false })
	s.is(room.Run(s.ctx), client.ErrResumeRefused)
	s.room(c.Join(s.ctx, client.Match{}))
}

func TestReconnectingTriesEveryAddressAndGivesUp(t *testing.T) {
	s := newStage(t, games(1))
	link, wrong := &tap{}, strings.TrimSuffix(s.URL, "/ws")+"/nothing"
	c := s.dial(client.Config{URLs: []string{wrong}, Dial: link.dial, Retry: 2 * time.Second})
	room := s.room(c.Create(s.ctx, client.Match{}))
	link.with(func() { link.refuse, link.dials = true, nil })
	link.cut()
	s.is(room.Run(s.ctx), client.ErrLinkLost)
	s.is(c.Call(s.ctx, "any", nil, nil), client.ErrLinkLost)
	if got := link.dials; len(got) < 2 || len(got) > 30 || got[0] != s.URL || got[1] != wrong {
		t.Errorf("dialled %v", got)
	}
}

func TestClosingAndAbandoningGiveUpTheSeat(t *testing.T) {
	cfg := games(1)
	cfg.RoomLimits.SeatKept = time.Hour
	cancelJoin := make(chan context.CancelFunc, 1)
	s := newStage(t, cfg)
	stays := s.join(client.Config{})
	alone := func() bool { return len(slices.Collect(stays.View().IDs(0))) == 1 }

	c := s.dial(client.Config{})
	room := s.room(c.Join(s.ctx, client.Match{}))
	s.until(stays, func() bool { return len(slices.Collect(stays.View().IDs(0))) == 2 })
	c.Close()
	s.is(room.Poll(), client.ErrClosed)
	s.until(stays, alone)

	// This caller gives up while the answer that seats it is on its way.
	c = s.dial(client.Config{Dial: (&tap{down: func(msg []byte) []byte {
		if len(cancelJoin) > 0 && wire.Op(msg[1]) == wire.OpResult {
			(<-cancelJoin)()
			return nil
		}
		return msg
	}}).dial})
	ctx, cancel := context.WithCancel(s.ctx)
	cancelJoin <- cancel
	left := 0
	client.OnRemove(stays, func(Counter, client.Departure) { left++ })
	_, err := c.Join(ctx, client.Match{})
	s.is(err, context.Canceled)
	s.until(stays, func() bool { return left == 1 && alone() })
	s.room(c.Join(s.ctx, client.Match{}))
}

func TestAMismatchIsRepaired(t *testing.T) {
	for name, spoil := range map[string]func(patch []byte){
		"a wrong value":          func(patch []byte) { patch[len(patch)-1] = 5 },
		"a patch that cannot be": func(patch []byte) { patch[len(patch)-3] = 99 },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, games(1))
			spoilt := false
			room := s.join(client.Config{Dial: (&tap{down: func(msg []byte) []byte {
				if wire.Op(msg[1]) == wire.OpPatch && msg[0] == 0x96 && !spoilt {
					spoil(msg) // which ends in the one change: gap, mask, count
					spoilt = true
				}
				return msg
			}}).dial})
			s.send(room, "next", Next{1})
			s.untilMine(room, func(c Counter) bool { return room.Stats().Desyncs == 1 && c.Count == 1 })
			checks := room.Stats().Checks
			s.until(room, func() bool { return room.Stats().Checks > checks })
			if got := room.Stats().Desyncs; got != 1 || s.Hub().Stats().Desyncs != 1 {
				t.Errorf("%d desyncs, and the server counts %d", got, s.Hub().Stats().Desyncs)
			}
		})
	}
}

func TestARefusedLoginIsNotRetried(t *testing.T) {
	cfg := games(1)
	s := newStage(t, cfg)
	link := &tap{}
	_, err := client.Dial(s.ctx, client.Config{URLs: []string{s.URL, s.URL}, Token: "forged", Dial: link.dial})
	if s.is(err, client.ErrUnauthorized); len(link.dials) != 1 {
		t.Errorf("dialled %v", link.dials)
	}
}

func TestLeavingSucceedsThoughItsAnswerIsLost(t *testing.T) {
	s := newStage(t, games(1))
	stays, link := s.join(client.Config{}), &tap{}
	room := s.join(client.Config{Dial: link.dial})
	s.until(stays, func() bool { return stays.State().Players == 2 })
	link.with(func() { link.deaf = true })
	left := make(chan error, 1)
	go func() { left <- room.Leave(s.ctx) }()
	s.until(stays, func() bool { return stays.State().Players == 1 })
	link.cut()
	s.ok(<-left)
	s.is(room.Poll(), client.ErrLeft)
}
