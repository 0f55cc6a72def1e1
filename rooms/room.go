package rooms

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/prefetch"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/record"
)

// A room is one match and its clients, on one goroutine.
type room struct {
	owner
	id  string
	log *slog.Logger

	ready chan struct{} // closed once the room runs, or has failed to
	off   chan struct{} // closed once it no longer ticks and has no clients
	done  chan struct{} // closed once the hub has forgotten it

	// Any goroutine may read these once ready is closed.
	err     error // why it failed to run
	rules   engine.Rules
	config  engine.Config
	charter charter
	epoch   uint64
	entered storage.Room // its directory entry, as first written
	// And this once off is.
	moved bool

	door      door
	directory entryLock
	tick      atomic.Int64 // for others, as of the last patch
	entities  atomic.Int64 // likewise

	// The rest is the room's own.
	match  engine.Match
	rec    *record.Recorder
	enc    *patch.Encoder
	inputs []engine.Input // for the next step
	values []byte         // that they point to
	queued int            // commands that wait for a later tick
	reader pack.Reader    // here, since on the stack it would escape
	orders []order        // server-only commands among the inputs
	out    outbox

	seats      []*seat // in order of player
	people     int     // seats that are not bots'
	nextPlayer entity.PlayerID
	nextAlarm  entity.Tick // no seat's time runs out before this
	links      []*link
	watchers   int // links without a seat
	news       news

	phase  engine.Phase // as of the next step
	host   entity.PlayerID
	locked bool
	chat   []wire.ChatLine

	started  time.Duration
	unused   bool // it was created here, and nobody has had a seat yet
	degraded bool
	gapped   bool
	paused   bool
	stopping bool // at the next keyframe
	fate     fate
	reason   string
}

// A fate is how a room ends on this node.
type fate uint8

const (
	running   fate = iota
	closed         // for good
	failed         // for good, by a panic
	asleep         // until a join
	suspended      // until this or another node resumes it
	lost           // to another node
)

const (
	// maxCatchUp is how many missed steps a room makes up for.
	maxCatchUp = 15
	// timeEvery is how often a tick is timed. It shares no factor with the
	// intervals of patches and keyframes, so all kinds of tick are seen.
	timeEvery = 7
	// lanes is how many ticks rooms spread their patches over.
	lanes = 3
)

func newRoom(h *Hub, id string) *room {
	return &room{
		owner: owner{hub: h, mail: newMailbox()}, id: id, log: h.log.With("room", id),
		ready: make(chan struct{}), off: make(chan struct{}), done: make(chan struct{}),
		directory: entryLock{turn: make(chan struct{}, 1)}, out: outbox{open: &batch{}},
	}
}

// live is the room's goroutine.
func (r *room) live(load func(context.Context, *room) error) {
	if r.err = r.open(); r.err == nil {
		if r.err = load(r.hub.ctx, r); r.err != nil {
			r.close()
		}
	}
	if r.err != nil {
		r.fate = lost
		close(r.ready)
		r.mail.close()
		close(r.off)
		r.finishLoad()
		return
	}
	r.hub.count.rooms.Add(1)
	close(r.ready)
	if err := r.loop(); err != nil {
		r.fail(err)
	}
	r.wrapUp()
}

func (r *room) loop() (err error) {
	defer catch(&err)
	r.now = time.Since(r.hub.epoch)
	r.started = r.now
	first, lane := slotAt(r.now)+1, r.hub.lanes.Add(1)
	for (first+lane)%lanes != int64(r.match.Tick())%lanes {
		first++
	}
	r.aim(first)
	for r.fate == running {
		select {
		case <-r.timer.C:
			r.onTimer()
		case <-r.rec.Wake():
			r.deliver()
		case <-r.mail.wake:
			r.mail.run()
		}
	}
	return nil
}

// onTimer runs one tick. A room that is behind comes straight back for the next.
func (r *room) onTimer() {
	r.readClock()
	slot := r.slot
	if behind := slotAt(r.now) - slot; behind > 0 {
		r.tally[ticksLate]++
		if behind > maxCatchUp {
			// Whole patch intervals are dropped, so the room stays in its lane.
			dropped := (behind - maxCatchUp + lanes - 1) / lanes * lanes
			r.tally[ticksDropped] += dropped
			slot += dropped
		}
	}
	r.aim(slot + 1)

	if stalled := r.rec.Stalled(); stalled != r.paused {
		r.pause(stalled)
	}
	if r.paused {
		if r.deliver(); r.stopping {
			r.end(suspended, "")
		}
		return
	}
	r.prefetch()
	r.poller.Poll()
	if err := r.step(); err != nil {
		r.fail(err)
		return
	}
	tick := r.match.Tick()
	if tick%entity.Tick(r.config.PatchEvery) == 0 {
		r.patch(tick)
		r.judge(tick)
	} else if len(r.out.held) > 0 {
		r.deliver()
	}
	if tick%timeEvery == 0 {
		r.tally.timed(time.Since(r.hub.epoch) - r.now)
	}
	if tick%entity.Second == 0 {
		r.hub.count.take(&r.tally)
	}
}

// prefetch asks for the clients' state, which arrives while the sockets are polled.
func (r *room) prefetch() {
	if len(r.links) > prefetch.Most {
		return
	}
	for _, l := range r.links {
		prefetch.Value(l)
	}
	for _, l := range r.links {
		prefetch.Value(l.client)
		prefetch.Value(l.seat)
		prefetch.Value(l.viewer)
	}
}

// step runs the game's next tick with the inputs that are due.
func (r *room) step() error {
	next := r.match.Tick() + 1
	if r.queued > 0 {
		for _, s := range r.seats {
			r.dequeue(s, next)
		}
	}
	if next >= r.nextAlarm {
		r.expire(next)
	}
	err := r.rec.Step(r.inputs)
	clear(r.inputs)
	r.inputs, r.values = r.inputs[:0], r.values[:0]
	if err != nil {
		return err
	}
	r.tally[ticks]++
	r.enc.Observe()
	r.answerCommands()
	if phase := r.match.Phase(); phase != r.phase {
		r.enterPhase(phase)
	}
	return nil
}

// deliver sends the patches whose inputs are safe in the log.
func (r *room) deliver() {
	if r.rec.Fenced() {
		r.end(lost, "")
		return
	}
	r.out.release(func(b *batch) bool { return r.rec.Released(b.tick) })
	if r.degraded {
		r.rec.Released(r.match.Tick()) // no patch is held, and only asking shows that the log has caught up
	}
	if degraded := r.rec.Degraded(); degraded != r.degraded {
		r.setDegraded(degraded)
		r.changed()
	}
	if gapped := r.rec.Gapped(); gapped != r.gapped {
		if r.gapped = gapped; gapped {
			r.hub.count.logGaps.Add(1)
		}
	}
}

func (r *room) setDegraded(degraded bool) {
	if degraded && !r.degraded {
		r.hub.count.degraded.Add(1)
	} else if r.degraded && !degraded {
		r.hub.count.degraded.Add(-1)
	}
	r.degraded = degraded
}

// judge ends a room that has nobody left, or that was told to stop. One that
// is to be resumed plays on until a keyframe, which any later rules can load.
func (r *room) judge(tick entity.Tick) {
	keyframe := tick%engine.KeyframeEvery == 0
	if r.people == 0 && len(r.inputs) == 0 {
		waited := r.now-r.started >= r.hub.limits.EmptyRoom
		// A world is made before the join hook is asked, and must not outlast a refusal.
		if !r.config.Persistent || r.unused {
			if r.door.shutIfIdle(errNoRoom, waited) {
				r.end(closed, "everyone has left")
			}
		} else if r.watchers == 0 {
			r.drowse(keyframe, waited)
		}
	}
	if r.stopping && keyframe {
		r.end(suspended, "")
	}
}

// drowse sends an empty persistent room's bots away, and then the room to sleep.
func (r *room) drowse(keyframe, waited bool) {
	if len(r.seats) > 0 {
		r.empty(wire.LeftClosed, "everyone has left")
	} else if keyframe && r.rec.Undelivered() == 0 && !r.degraded && r.door.shutIfIdle(errLeaving, waited) {
		r.end(asleep, "")
	}
}

// end stops the loop after this turn. The first fate stands.
func (r *room) end(f fate, reason string) {
	if r.fate == running {
		r.fate, r.reason = f, reason
		r.relist()
	}
}

// fail ends the room after a panic.
func (r *room) fail(err error) {
	r.hub.count.panics.Add(1)
	var stack string
	if p, ok := errors.AsType[*engine.Panic](err); ok {
		stack = p.Stack
	}
	r.log.Error("the room has failed, and its log holds the input that caused it", "game", r.rules.Info().Name, "error", err, "stack", stack)
	r.fate, r.reason = failed, "the game failed"
	r.relist()
}

// wrapUp sees the clients off and leaves the store as the room's fate demands.
func (r *room) wrapUp() {
	h := r.hub
	r.mail.close()
	switch r.fate {
	case closed:
		// One more step, so that the game sees everyone leave.
		r.empty(wire.LeftClosed, r.reason)
		if len(r.inputs) > 0 {
			if err := r.step(); err != nil {
				r.fail(err)
			}
		}
	case failed:
		r.empty(wire.LeftFailed, r.reason)
	case suspended:
		r.handOn()
	case lost:
		r.giveUp()
	}
	r.setDegraded(false)
	h.count.players.Add(-int64(len(r.seats)))
	r.close()
	h.count.rooms.Add(-1)
	close(r.off)

	switch r.fate {
	case closed, failed:
		r.finish()
	case asleep:
		r.sleep()
	}
}

func (r *room) sleep() {
	err := r.rec.Suspend(r.hub.ctx)
	if err == nil {
		ctx, cancel := r.hub.patient()
		defer cancel()
		err = r.write(ctx, storage.Asleep, r.hub.node, "")
	}
	if err != nil {
		r.log.Error("cannot put the room to sleep, so it will be resumed", "error", err)
	}
}

// finishWait is how long a room that has ended waits for a store that fails.
const finishWait = time.Minute

// finish completes the log and deletes the room from the directory. While it
// has outputs to deliver, or the hub stops first, the entry stays, so that
// resuming the room completes the job.
func (r *room) finish() {
	h := r.hub
	h.noteEnded(r.id)
	ctx, cancel := h.patient()
	h.dropKey(ctx, keyOf(r.entered), r.id)
	cancel()

	finished := true
	if r.rec != nil {
		wait, cancel := context.WithTimeout(h.ctx, finishWait)
		defer cancel()
		if r.rec.Undelivered() > 0 {
			wait = h.impatient
		}
		if err := r.rec.Finish(wait, r.reason); err != nil {
			r.log.Warn("cannot finish the room's log", "error", err)
			if r.rec.Undelivered() > 0 || r.rec.Fenced() {
				return
			}
			finished = false
		}
	}
	ctx, cancel = h.patient()
	defer cancel()
	if err := r.withdraw(ctx); err != nil {
		r.log.Warn("cannot delete the room from the directory", "error", err)
	} else if !finished {
		// A disk that hangs must not keep the room counted.
		h.tasks.Go(func() {
			ctx, cancel := h.patient()
			defer cancel()
			if err := h.retireLog(ctx, r.id, r.epoch); err != nil {
				r.log.Warn("the room's log stays marked as open, so it will not be pruned", "error", err)
			}
		})
	}
}
