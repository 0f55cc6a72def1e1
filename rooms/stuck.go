package rooms

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
)

// A goroutine cannot be stopped from outside. So when a game loops or blocks in a
// step, the hub takes the room's clients, log and entry away from its goroutine,
// and leaves it the match alone.

const (
	watchEvery = 250 * time.Millisecond
	// stuckAfter is how long one call into a game may take before the room is reported.
	// It is set aside then if someone waits for it to stop, and otherwise after abandonAfter.
	stuckAfter   = 5 * time.Second
	abandonAfter = 10 * time.Second
)

// A guard says whether a room's goroutine is in its game's code. Only then may another take the room from it.
type guard struct {
	// state rises on each entry and exit, so it is odd in the game. It is -1 once the room is taken.
	state atomic.Int64
	own   int64 // what the room's goroutine last set it to

	// These are the watcher's.
	seen  int64
	still time.Duration
}

func (g *guard) enter() {
	g.own++
	g.state.Store(g.own)
}

// leave reports whether the goroutine still owns the room.
func (g *guard) leave() bool {
	g.own++
	return g.state.CompareAndSwap(g.own-1, g.own)
}

func (g *guard) abandoned() bool { return g.state.Load() < 0 }

// leaveGame does not return if the room was taken meanwhile.
func (r *room) leaveGame() {
	if !r.guard.leave() {
		r.quit()
	}
}

// quit ends a goroutine whose room was taken from it.
func (r *room) quit() {
	r.log.Warn("the step that was stuck has returned, and the room stays set aside until it is retried")
	r.hub.count.stuck.Add(-1)
	runtime.Goexit()
}

// recoverOwn, when deferred, turns a panic outside the game's code into an error.
func (r *room) recoverOwn(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		if r.guard.own%2 == 1 {
			r.leaveGame()
		}
	}
}

// guardedRules put the guard around each call into a game while its log is replayed.
type guardedRules struct {
	engine.Rules
	room *room
}

type guardedMatch struct {
	engine.Match
	room *room
}

// guarded gives errLeaving, in place of f's error, once the room is taken or told to stop.
func (r *room) guarded(f func() error) error {
	if r.guard.abandoned() || r.stopping.Load() {
		return errLeaving
	}
	r.guard.enter()
	if err := f(); r.guard.leave() {
		return err
	}
	return errLeaving
}

func (g guardedRules) LoadConfig(options json.RawMessage) (config engine.Config, err error) {
	err = g.room.guarded(func() (err error) {
		config, err = g.Rules.LoadConfig(options)
		return err
	})
	return config, err
}

func (g guardedRules) Restore(setup engine.Setup, keyframe []byte) (engine.Match, error) {
	m := guardedMatch{room: g.room}
	err := g.room.guarded(func() (err error) {
		m.Match, err = g.Rules.Restore(setup, keyframe)
		return err
	})
	return m, err
}

func (g guardedMatch) Step(inputs []engine.Input) error {
	return g.room.guarded(func() error { return g.Match.Step(inputs) })
}

// watchSteps runs for as long as there may be a room.
func (h *Hub) watchSteps() {
	t := time.NewTicker(watchEvery)
	defer t.Stop()
	for {
		select {
		case <-t.C:
			// On an overloaded node, a step that was preempted can wait seconds for a core, while timers go first.
			// The watcher takes its place in the same queue, so that such a wait counts as one interval.
			runtime.Gosched()
			for _, r := range h.rooms.all() {
				r.checkPulse()
			}
		case <-h.stopped:
			return
		}
	}
}

// checkPulse counts intervals, and not time, so that a stall of the whole process passes.
func (r *room) checkPulse() {
	g := &r.guard
	state := g.state.Load()
	if state < 0 {
		return
	}
	if g.still += watchEvery; state != g.seen || state%2 == 0 {
		g.seen, g.still = state, 0
	}
	if was, is := r.gauges.stuck.Load(), g.still >= stuckAfter; is != was {
		move(&r.hub.count.stuck, &was, is)
		r.gauges.stuck.Store(is)
		if door := r.door.Load(); door != nil {
			door.SetStuck(is)
		}
		if is {
			r.log.Error("the room is stuck in a step, and takes no joiners; a goroutine profile shows where", "after", r.gauges.tick.Load())
		}
	}
	if (g.still >= abandonAfter || g.still >= stuckAfter && (r.stopping.Load() || r.closing.Load() > 0)) && g.state.CompareAndSwap(state, -1) {
		go r.abandon(g.still)
	}
}

// abandon sets a stuck room aside. It owns all of the room but its core and its match.
func (r *room) abandon(after time.Duration) {
	h, door := r.hub, r.door.Load()
	r.fate = stuck
	why := fmt.Sprintf("its game did not return from a step within %v, after tick %d", after, r.gauges.tick.Load())
	h.count.setAside.Add(1)
	r.log.Error("the room is set aside, and its goroutine may use a core until the process ends", "reason", why)
	if r.entry != nil {
		ctx, cancel := context.WithTimeout(h.ctx, 2*time.Second)
		defer cancel()
		if err := r.entry.SetStuck(ctx, why, h.cfg.Build); err != nil {
			r.log.Warn("cannot mark the room as set aside, so it will be resumed", "error", err)
		}
	}
	if door == nil {
		r.err = matchmake.ErrSetAside
		close(r.ready)
		r.close()
	} else {
		const message = "the room is stuck in a step, and is set aside"
		door.Shut(errLeaving)
		r.closeAll(wire.Notice(wire.NoticeLeft, wire.Left{Reason: wire.LeftFailed, Message: message}), wire.CloseError, wire.CodeInternal+": "+message)
		r.retire()
		h.tasks.Go(func() {
			r.rec.Abandon()
			_ = r.rec.AwaitOutputs(h.impatient) // the log keeps what is left
			_ = r.rec.Close(h.impatient)
		})
	}
	r.mail.close()
	h.rooms.forget(r)
}
