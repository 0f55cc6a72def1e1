package bots

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
)

const (
	thinkEvery = 50 * time.Millisecond
	// askEvery spaces out the requests of a waiting room, and leaves a result on show before a rematch.
	askEvery = 500 * time.Millisecond
	// maxQueued bounds the commands that wait for a low input rate. Past it the oldest is dropped.
	maxQueued = 8
	// repeatAfter is a tick, less a ticker's jitter. The client would merge a held command that was repeated sooner.
	repeatAfter = time.Second / time.Duration(entity.Second) * 3 / 4
)

// A bot is one client. One goroutine runs it; only link and sent are shared, with its connections.
type bot struct {
	*run
	number int
	party  *party
	rand   *rand.Rand
	brain  engine.Bot

	link atomic.Pointer[link] // the latest
	sent atomic.Int64         // messages, of any kind

	room  *client.Room
	stats client.Stats // as last added to the tally
	err   error        // that ends the bot

	queue     []command
	held      command
	heldAt    time.Time
	owed      float64 // messages that should have been sent by now
	unacked   []stamp
	lastPatch time.Time // zero outside play
	highest   entity.Tick
	askAt     time.Time
	worst     float64 // of the corrections in a frame
}

type command struct {
	kind  *schema.Type
	value any
}

type stamp struct {
	seq uint64
	at  time.Time
}

func (r *run) newBot(number int, p *party) *bot {
	return &bot{run: r, number: number, party: p, rand: rand.New(rand.NewPCG(r.Seed, uint64(number)))}
}

func (b *bot) live(ctx context.Context) {
	c, err := b.arrive(ctx)
	if c != nil {
		defer c.Close()
	}
	if err == nil && b.Queue != "" {
		// This is outside arrive, whose turn the bot's opponents may be waiting for.
		first, cancel := context.WithTimeout(ctx, joinTimeout)
		if err = b.findMatch(first, c); errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("the queue found no match within %v: is the number of bots a multiple of a match's?", joinTimeout)
		}
		cancel()
	}
	if err != nil {
		b.tally.fail("could not join", err)
	} else {
		b.tally.seat(b.room.ID())
	}
	if b.party.arrived.Done(); b.OnJoin != nil {
		b.OnJoin(err)
	}
	if err != nil {
		return
	}
	for err = b.play(ctx); errors.Is(err, errMatchOver); err = b.play(ctx) {
		if err = b.leave(); err == nil || errors.Is(err, client.ErrRoomClosed) {
			err = b.findMatch(ctx, c)
		}
		if err != nil {
			break
		}
		b.tally.enter(b.room.ID())
	}
	if err == nil {
		err = b.leave()
	} else if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = nil
	}
	if b.tally.unseat(); err != nil {
		b.tally.fail("lost its seat", err)
	}
}

// errMatchOver sends a bot back to its queue.
var errMatchOver = errors.New("the match is over")

func (b *bot) findMatch(ctx context.Context, c *client.Client) error {
	room, err := c.Queue(ctx, client.Ticket{Game: b.Game.Name(), Queue: b.Queue})
	if err == nil {
		b.room, b.stats, b.unacked, b.highest = room, client.Stats{}, nil, 0
		b.lastPatch, b.held, b.queue = time.Time{}, command{}, nil
	}
	return err
}

func (b *bot) arrive(ctx context.Context) (*client.Client, error) {
	select {
	case b.joining <- struct{}{}:
		defer func() { <-b.joining }()
	case <-ctx.Done():
		return nil, errors.New("the run was stopped")
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	first := (b.number - 1) % len(b.URLs)
	cfg := client.Config{URLs: slices.Concat(b.URLs[first:], b.URLs[:first]), Name: fmt.Sprint(b.Name, " ", b.number), Dial: b.dial}
	if b.JWT != nil {
		cfg.NewJWT = func(context.Context) (string, error) { return b.JWT(b.number) }
	}
	c, err := client.Dial(ctx, cfg)
	if err != nil {
		return nil, err
	}
	p := b.party
	accounts := &p.accounts
	if b.Queue != "" {
		accounts = &b.queued
	}
	if other, taken := accounts.LoadOrStore(c.Account(), b.number); taken {
		return c, fmt.Errorf("its account is also that of bot %d, and an account holds one seat in a room: give each bot a token with its own subject", other)
	}
	if b.Queue != "" {
		return c, nil
	}
	p.once.Do(func() {
		if p.room != "" {
			return
		}
		match := client.Match{Game: b.Game.Name(), Preset: b.Preset, Options: b.Options}
		if p.err = b.enter(ctx, func() (*client.Room, error) { return c.Create(ctx, match) }); p.err == nil {
			p.room = b.room.ID()
		}
	})
	if b.room != nil || p.err != nil {
		return c, p.err
	}
	if err := b.enter(ctx, func() (*client.Room, error) { return c.JoinByID(ctx, p.room, nil) }); errors.Is(err, client.ErrFull) {
		return c, fmt.Errorf("%w: use fewer players in a room, or a preset with more seats", client.ErrFull)
	} else if err != nil {
		return c, err
	}
	if name, _ := b.room.Game(); name != b.Game.Name() {
		return c, fmt.Errorf("the room plays %s, and these bots %s", name, b.Game.Name())
	}
	return c, nil
}

// enter waits out a cluster that is busy moving rooms.
func (b *bot) enter(ctx context.Context, try func() (*client.Room, error)) (err error) {
	for {
		if b.room, err = try(); !errors.Is(err, client.ErrUnavailable) {
			return err
		}
		select {
		case <-time.After(b.within(askEvery)):
		case <-ctx.Done():
			return err
		}
	}
}

// within returns a random time from 0 to most.
func (b *bot) within(most time.Duration) time.Duration {
	return time.Duration(b.rand.Float64() * float64(most))
}

func (b *bot) play(ctx context.Context) (err error) {
	// Bots also run inside servers, which a game's mistake must not end.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the game's bot panicked: %v", p)
		}
	}()
	assets, err := roomAssets(ctx, b.room, b.rules.Info().Assets)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	b.brain = b.rules.NewBot(b.rand.Uint64(), assets...)
	if err := b.predict(ctx); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	b.room.OnPatch = b.patched
	b.room.OnRefusal = func(uint64, *client.Error) { b.tally.refusals.Add(1) }

	every := thinkEvery
	if b.InputRate > 1/thinkEvery.Seconds() {
		every = time.Duration(float64(time.Second) / b.InputRate)
	}
	time.Sleep(b.within(every)) // so that the bots do not act in step
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	b.owed = float64(b.sent.Load())
	send, last := b.send, time.Now()
	for thinkAt := last; b.err == nil; {
		var now time.Time
		select {
		case <-ticker.C:
			now = time.Now()
		case <-ctx.Done():
			return nil
		}
		err := b.poll()
		state, passed := b.room.State(), now.Sub(last)
		if b.Queue != "" && state.Phase == client.Over && (!state.RematchVote || errors.Is(err, client.ErrRoomClosed)) {
			return errMatchOver
		} else if err != nil {
			return err
		}
		if state.Phase != client.Playing {
			b.lastPatch, b.held, b.queue = time.Time{}, command{}, b.queue[:0]
			b.wait(ctx, state, now)
		} else if b.askAt = now.Add(askEvery); thinkAt.Sub(now) < every/2 && b.room.Now() > 0 {
			thinkAt = now.Add(thinkEvery)
			tick := b.room.Now()
			b.brain(b.room.ViewAt(tick), tick, send)
		}
		if b.InputRate > 0 {
			b.pace(passed)
		}
		if b.CutEvery > 0 && b.within(b.CutEvery) < passed {
			b.link.Load().Close(0, "")
		}
		last = now
	}
	return b.err
}

func (b *bot) poll() error {
	err := b.room.Poll()
	if b.Predict && err == nil {
		err = b.frame()
	}
	if now := b.room.Stats(); now != b.stats {
		b.tally.checks.Add(int64(now.Checks - b.stats.Checks))
		b.tally.desyncs.Add(int64(now.Desyncs - b.stats.Desyncs))
		b.tally.reconnects.Add(int64(now.Reconnects - b.stats.Reconnects))
		b.tally.predictedTicks.Add(int64(now.PredictedTicks - b.stats.PredictedTicks))
		b.stats = now
	}
	return err
}

func (b *bot) patched(p client.Patch) {
	if p.Tick < b.highest {
		raise(&b.tally.lostTicks, int64(b.highest-p.Tick))
	}
	b.highest = p.Tick
	done := 0
	for done < len(b.unacked) && b.unacked[done].seq <= p.Ack {
		done++
	}
	if b.tally.measuring.Load() {
		b.tally.patches.Add(1)
		if !b.lastPatch.IsZero() {
			b.tally.gaps.add(p.Arrived.Sub(b.lastPatch))
		}
		for _, s := range b.unacked[:done] {
			b.tally.latencies.add(p.Arrived.Sub(s.at))
		}
	}
	b.unacked = slices.Delete(b.unacked, 0, done)
	if b.lastPatch = p.Arrived; b.room.State().Phase != client.Playing {
		b.lastPatch = time.Time{}
	}
}

// wait does a bot's part between matches. A request may be refused, since the room moves on; the next turn tries again.
func (b *bot) wait(ctx context.Context, state client.State, now time.Time) {
	if now.Before(b.askAt) {
		return
	}
	me := b.room.Player()
	unready := func(s client.Seat) bool { return !s.Ready && !s.Bot && s.Player != state.Host }
	silent := slices.ContainsFunc(state.Roster, func(s client.Seat) bool { return s.Player == me && !s.Ready })
	var ask func(context.Context) error
	switch {
	case state.Phase == client.Over && state.RematchVote:
		if silent {
			ask = b.room.Rematch
		}
	case state.Host != me:
		if state.Phase == client.Waiting && silent {
			ask = func(ctx context.Context) error { return b.room.Ready(ctx, true) }
		}
	case state.Phase == client.Over:
		ask = b.room.Rematch
	case state.Players >= state.MinPlayers && !slices.ContainsFunc(state.Roster, unready):
		select {
		case <-b.party.whole:
			ask = b.room.Start
		default:
		}
	}
	if ask != nil {
		ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
		defer cancel()
		_ = ask(ctx)
		b.askAt = time.Now().Add(askEvery)
	}
}

// send takes a command from the game's bot.
func (b *bot) send(value any) {
	info, v := b.rules.Info(), reflect.Indirect(reflect.ValueOf(value))
	i := slices.IndexFunc(info.Commands, func(l *schema.Layout) bool { return v.IsValid() && l.Go == v.Type() })
	if i < 0 {
		b.err = fmt.Errorf("the game's bot sent a %T, which is not a registered command", value)
		return
	}
	c := command{&info.Schema.Commands[i], v.Interface()}
	if b.InputRate == 0 {
		b.transmit(c)
		return
	}
	if at := slices.IndexFunc(b.queue, func(old command) bool { return old.kind == c.kind }); at >= 0 && c.kind.Held {
		b.queue[at] = c
		return
	}
	b.queue = append(slices.Delete(b.queue, 0, max(len(b.queue)+1-maxQueued, 0)), c)
}

func (b *bot) transmit(c command) {
	at := time.Now()
	// The next poll tells of a lost seat, and a backlog is what a long outage is expected to bring.
	if seq, err := b.room.Send(c.kind.Name, c.value); err == nil {
		b.unacked = append(b.unacked, stamp{seq, at})
	}
	if c.kind.Held {
		b.held, b.heldAt = c, at
	}
}

// pace keeps to the input rate. The client's own messages, such as its checks, count towards it.
func (b *bot) pace(passed time.Duration) {
	sent := float64(b.sent.Load())
	// What could not be sent during a stall or a drop is made up for only by a quarter of a second's worth.
	b.owed = min(b.owed+passed.Seconds()*b.InputRate, sent+b.InputRate/4+1)
	for due := int(b.owed - sent + 0.5); due > 0; due-- {
		switch {
		case len(b.queue) > 0:
			b.transmit(b.queue[0])
			b.queue = slices.Delete(b.queue, 0, 1)
		case b.held.kind != nil && time.Since(b.heldAt) >= repeatAfter:
			b.transmit(b.held)
		default:
			_ = b.link.Load().Write(wire.AppendPing(nil, 0))
		}
	}
}

// leave also finds out whether a bot that is between links still has its seat.
func (b *bot) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := b.room.Leave(ctx); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no server answered within %v of the end", leaveTimeout)
	} else if err != nil {
		return err
	}
	if err := b.poll(); !errors.Is(err, client.ErrLeft) {
		return err
	}
	return nil
}
