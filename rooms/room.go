package rooms

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/prefetch"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
	"github.com/tickhall/tickhall/rooms/internal/play"
	"github.com/tickhall/tickhall/rooms/internal/record"
)

// A room drives one [play.Room]. It has all that the core may not: the goroutine,
// the timer, the connections and the recorder.
type room struct {
	owner
	play       *play.Room
	match      engine.Match
	patchEvery entity.Tick
	rec        *record.Recorder
	clients    []*client // those who only wait for their last messages too
	guard      guard
	pace
	conditions
	fate   fate
	reason string
	unused bool // it was created here, and nobody has had a seat yet

	// Any goroutine may use the rest.
	id       string
	log      *slog.Logger
	origin   origin
	opened   time.Time
	door     atomic.Pointer[matchmake.Door] // nil unless the room runs
	stopping atomic.Bool                    // at the next keyframe
	closing  atomic.Int32                   // operators who wait for it to close
	gauges   gauges

	ready chan struct{} // closed once the room runs, or has failed to
	err   error         // may be read once ready is closed
	entry *directory.Entry
	done  chan struct{} // closed once the hub has forgotten the room
	moved bool          // may be read once done is closed
}

// A fate is how a room ends on this node.
type fate uint8

const (
	running   fate = iota
	emptied        // for good, since everyone has left
	closed         // for good, by an operator
	failed         // for good, by a panic
	asleep         // until a join
	suspended      // until this or another node resumes it
	lost           // to another node, or it never loaded
	stuck          // in its game's code, and set aside
)

const (
	// stopWait is how long a slow room gets to reach the keyframe that it should stop on.
	stopWait = 5 * time.Second
	// unreachableLimit bounds how long seats are held for a server that no request has reached.
	unreachableLimit = 10 * time.Minute
)

func newRoom(h *Hub, id string, from origin) *room {
	return &room{
		owner: owner{hub: h, mail: newMailbox()}, id: id, log: h.log.With("room", id), origin: from, opened: time.Now(),
		ready: make(chan struct{}), done: make(chan struct{}),
	}
}

// live is the room's goroutine.
func (r *room) live() {
	if r.err = r.load(); r.err != nil {
		r.fate = lost
		close(r.ready)
		r.mail.close()
	} else {
		close(r.ready)
		if err := r.loop(); err != nil {
			r.fail(err)
		}
		r.wrapUp()
	}
	r.hub.rooms.forget(r)
}

func (r *room) load() (err error) {
	if err := r.open(); err != nil {
		return err
	}
	var door *matchmake.Door
	if plan := r.origin.plan; plan != nil {
		door, err = r.create(plan)
	} else {
		door, err = r.resume(r.origin.entry)
	}
	if err != nil {
		r.close()
		return err
	}
	rules := directory.RulesOf(r.match.Info())
	r.entry.Describe(func() (storage.Rules, directory.Listing) { return rules, door.Listing() })
	if r.origin.plan == nil {
		r.entry.Relist()
	}
	r.hub.count.rooms.Add(1)
	r.tallySeats(door.Status())
	r.measure()
	r.door.Store(door)
	return nil
}

func (r *room) loop() (err error) {
	defer r.recoverOwn(&err)
	r.readClock()
	r.held = r.origin.plan == nil && r.hub.cfg.Reachable != nil
	r.chooseLane()
	r.started = r.now
	r.reviveBots()
	for r.fate == running {
		select {
		case <-r.timer.C:
			r.onTimer()
		case <-r.rec.Wake():
			r.release()
		case <-r.mail.wake:
			r.mail.run()
		}
		if r.play.Changed() {
			r.relist()
		}
	}
	return nil
}

// onTimer runs one turn. A room that is behind comes straight back for the next.
func (r *room) onTimer() {
	r.beginTurn()
	r.setPaused(r.rec.Stalled())
	r.prefetch()
	r.poller.Poll()
	r.match.Prefetch()
	if r.paused {
		r.idle()
	} else {
		r.playTurn()
	}
	r.endTurn()
}

// playTurn steps up to the turn's last tick, which alone can be a patch's.
func (r *room) playTurn() {
	last := r.tickAfter(0)
	patches := last%r.patchEvery == 0
	if patches {
		r.checkBacklogs()
	}
	began := time.Since(r.hub.epoch)
	for range r.steps {
		if r.held {
			r.holdSeats()
		}
		if !r.step() {
			return
		}
	}
	r.noteCost(time.Since(r.hub.epoch) - began)
	if patches {
		r.patch()
		r.judge(last)
	} else if r.play.Holding() {
		r.release()
	}
	if last%entity.Second < r.steps {
		r.hub.count.take(&r.tally)
		r.reviveBots()
	}
}

// prefetch asks for the clients' state, which arrives while the sockets are polled.
func (r *room) prefetch() {
	if len(r.clients) <= prefetch.Most {
		for _, c := range r.clients {
			prefetch.Value(c)
		}
		r.play.Prefetch()
	}
}

// holdSeats stops the seats' timers for a tick, unless clients can connect by now.
func (r *room) holdSeats() {
	if r.held = !r.hub.cfg.Reachable() && r.now < unreachableLimit; r.held {
		r.play.HoldSeats()
	}
}

// step runs and records the next tick, and reports whether the game survived it.
func (r *room) step() bool {
	r.guard.enter()
	step := r.play.Step()
	r.leaveGame()
	for _, n := range step.Before {
		r.rec.Note(n.Name, n.Data)
	}
	r.rec.Record(step.Inputs, step.Err)
	for _, n := range step.After {
		r.rec.Note(n.Name, n.Data)
	}
	if step.Err != nil {
		r.fail(step.Err)
		return false
	}
	r.tally[ticks]++
	for _, l := range r.match.Losses() {
		r.report(l)
	}
	return true
}

// patch sends the ticks since the last patch to the log, and their messages to the exit.
func (r *room) patch() {
	if r.play.Confirming() {
		r.rec.Hurry()
	}
	r.rec.Flush()
	r.guard.enter()
	r.play.Patch()
	r.leaveGame()
	if r.play.Changed() {
		r.relist() // a seat that a client is told is free must be free at the door
	}
	r.release()
	r.measure()
}

// release lets out what the log has made durable.
func (r *room) release() {
	if r.rec.Fenced() {
		r.end(lost, "")
		return
	}
	shown, safe := r.rec.Progress()
	if degraded := r.rec.Degraded(); degraded != r.degraded {
		r.setDegraded(degraded)
		r.play.SetDegraded(degraded)
	}
	r.setGapped(r.rec.Gapped())
	r.poller.Cork()
	r.play.Release(shown, safe)
	r.poller.Uncork()
}

// judge ends a room that has nobody left, or that was told to stop. One that
// is to be resumed plays on until a keyframe, which any later rules can load.
func (r *room) judge(tick entity.Tick) {
	keyframe := tick%engine.KeyframeEvery == 0
	if r.play.Deserted() {
		door, waited := r.door.Load(), r.now-r.started >= r.hub.limits.EmptyRoom
		switch status := door.Status(); {
		// A world is made before the join hook is asked, and must not outlast a refusal.
		case !door.Config.Persistent || r.unused:
			if door.ShutIfIdle(errLeaving, waited) {
				r.end(emptied, reasonEmpty)
			}
		case status.Spectators > 0:
		case status.Players > 0:
			r.play.Close(reasonEmpty)
		case keyframe && r.rec.Undelivered() == 0 && !r.degraded && door.ShutIfIdle(errLeaving, waited):
			r.end(asleep, "")
		}
	}
	if !r.stopping.Load() {
		return
	}
	if r.stopBy == 0 {
		r.stopBy = r.now + stopWait
	}
	if keyframe || r.now >= r.stopBy {
		r.end(suspended, "")
	}
}

// end stops the loop after this turn. The first fate stands.
func (r *room) end(f fate, reason string) {
	if r.fate == running {
		r.fate, r.reason = f, reason
		r.door.Load().Shut(errLeaving)
	}
}

// fail ends the room after a panic.
func (r *room) fail(err error) {
	r.hub.count.panics.Add(1)
	var stack string
	if p, ok := errors.AsType[*engine.Panic](err); ok {
		stack = p.Stack
	}
	r.log.Error("the room has failed, and its log holds the input that caused it", "game", r.match.Info().Name, "error", err, "stack", stack)
	r.end(failed, "")
	r.fate, r.reason = failed, reasonFailed
}

// refusal is why the room takes no request just now, or nil.
func (r *room) refusal() error {
	switch {
	case r.fate != running:
		return errLeaving
	case r.paused:
		return errPaused
	}
	return nil
}

var errPaused = wire.Errorf(wire.CodeUnavailable, "the room is paused until its store is back: try again")
