// Package record keeps a room's log. The room's goroutine gives each step to a
// Recorder, which encodes into memory and never waits; a goroutine of the
// recorder's own appends to the store. The package also delivers outputs, feeds
// followers, and loads a room to resume it.
package record

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
)

// Config is what a recorder needs of its node.
type Config struct {
	Store  storage.Logs
	Policy Policy
	// Logger may be nil, for slog.Default.
	Logger *slog.Logger
	// Build names this binary in the logs.
	Build string
	// Deliver, if set, gets each room's outputs in order, once they are
	// durable. After an error it is called again with the same output.
	Deliver func(context.Context, Output) error
	// Waiting, if set, counts the outputs that Deliver has yet to take.
	Waiting *atomic.Int64
	// Reclaim is called when the store has lost the log. It puts the room's
	// directory entry back, and gives a higher epoch to claim the log with.
	Reclaim func(context.Context) (epoch uint64, err error)
	// SegmentSize is the size in bytes past which a log starts a new segment
	// at its next keyframe. Zero means 8 MiB.
	SegmentSize int64
}

// An Output is a value that a game emitted.
type Output struct {
	// ID is the same each time that this output is delivered, and no other's.
	ID         string
	Room, Game string
	Tick       entity.Tick
	Name       string
	Value      json.RawMessage
}

// A StateFunc encodes what the room knows beside its match, such as its seats,
// as of the tick just stepped. The recorder calls it on the room's goroutine,
// for each keyframe, and copies the result. It must hold no secret.
type StateFunc func() []byte

const (
	// backlogLimit is how many ticks wait in memory for a disk, before a gap.
	backlogLimit = 10 * entity.Second
	// pollEvery is the longest that a room leaves its recorder alone.
	pollEvery = 50 * time.Millisecond
	// keptBuffer is the most memory that a buffer keeps between uses.
	keptBuffer = 64 << 10
)

// A Recorder logs a match. One goroutine at a time may use it, and must end it
// with Close, Finish or Discard.
type Recorder struct {
	match  engine.Match
	state  StateFunc
	header thlog.Header
	enc    thlog.Encoder
	w      *writer
	logger *slog.Logger
	policy Policy

	// filling takes sealed records. The writer has handed while it is busy.
	filling, handed *batch
	// keyframed is the tick of the last keyframe, unless notes came after it.
	keyframed entity.Tick
	// cause is set while a new segment is due.
	cause string

	degraded bool
	gap      bool // records are being dropped
	failed   bool // the match has failed
	ended    bool // the log has its end record
	stopping bool // the log is to end on a keyframe

	followers []follower
}

// Create starts the log of a match that has not yet stepped. It neither waits
// nor fails: while the store does, the room is degraded or paused.
func Create(cfg Config, room string, epoch uint64, match engine.Match, setup engine.Setup, state StateFunc) *Recorder {
	h := thlog.NewHeader(room, match, setup)
	h.Build, h.Created = cfg.Build, time.Now().UTC().Format(time.RFC3339)
	r := newRecorder(cfg, h, match, h.Tick, state)
	r.w.epoch, r.cause = epoch, thlog.CauseCreate
	r.w.start()
	r.keyframe()
	r.handOver()
	return r
}

func newRecorder(cfg Config, h thlog.Header, match engine.Match, tick entity.Tick, state StateFunc) *Recorder {
	r := &Recorder{
		match: match, state: state, header: h, w: newWriter(cfg, h), policy: cfg.Policy,
		filling: &batch{}, handed: &batch{tick: tick}, keyframed: -1,
	}
	r.logger = r.w.logger
	r.enc.Restart(tick)
	return r
}

// Record logs the step that the match has just taken, with its error. After
// one, the room should call End.
func (r *Recorder) Record(inputs []engine.Input, err error) {
	if r.failed {
		return
	}
	r.enc.Step(r.match, inputs, err)
	if err != nil {
		r.failed = true
		r.Flush()
		return
	}
	tick := r.match.Tick()
	for i, o := range r.match.Outputs() {
		r.w.outbox.add(thlog.Output{Mark: thlog.Mark{Tick: tick, Index: i}, Name: o.Name, Value: o.Value})
	}
	if tick%engine.KeyframeEvery == 0 {
		if r.keyframeDue() {
			r.keyframe()
		}
		r.startFollowers()
	}
}

// Note logs something of the room's own, such as a change of host or a line
// of chat. data is JSON. The note is kept or lost together with the ticks
// since the last Flush and up to the next.
func (r *Recorder) Note(name string, data []byte) {
	if !r.failed && !r.ended {
		r.enc.Note(name, data)
		r.keyframed = -1
	}
}

// Hurry has the ticks up to the next Flush made safe as soon as they are
// written, since a back end waits for them.
func (r *Recorder) Hurry() { r.w.hurry.Store(int64(r.enc.Tick())) }

// Flush sends the ticks so far on their way. Call it on each patch tick.
func (r *Recorder) Flush() {
	r.seal()
	r.poll()
}

// Progress gives the last flushed tick that clients may be shown, and the last
// that a back end may be told of. Ask again after Wake and after each turn.
func (r *Recorder) Progress() (shown, safe entity.Tick) {
	r.poll()
	if shown = r.Written(); r.degraded {
		shown = r.enc.Tick()
	}
	return shown, entity.Tick(r.w.safe.Load())
}

// Wake signals that Progress or Fenced may have a new answer.
func (r *Recorder) Wake() <-chan struct{} { return r.w.wake }

// Written is the last tick that would survive the death of this process.
func (r *Recorder) Written() entity.Tick { return entity.Tick(r.w.written.Load()) }

// Degraded reports whether patches have stopped waiting for the log, as of the last Flush or Progress.
func (r *Recorder) Degraded() bool { return r.degraded }

// Gapped reports whether ticks are going unrecorded just now.
func (r *Recorder) Gapped() bool { return r.gap }

// Stalled reports whether the store has taken nothing for so long that the room
// must stop stepping. Keep asking: it clears when the store is back.
func (r *Recorder) Stalled() bool {
	if r.policy.PauseAfter == 0 {
		return false
	}
	r.poll()
	return r.lag() > r.policy.PauseAfter
}

// Fenced reports whether another node has taken the room over. The room must
// then Discard its play.
func (r *Recorder) Fenced() bool { return r.w.fenced.Load() }

// seal closes the open record, and passes it to the store and the followers.
func (r *Recorder) seal() {
	record := r.enc.Seal()
	if record == nil {
		return
	}
	r.feed(record)
	if !r.gap {
		r.filling.addRecord(record, r.enc.Tick())
	}
}

func (r *Recorder) keyframeDue() bool {
	if r.gap {
		return !r.w.busy.Load() && r.filling.empty()
	}
	return r.cause != "" || r.match.Tick()%thlog.KeyframeInterval == 0
}

func (r *Recorder) keyframe() {
	r.seal()
	body := thlog.Body{Room: r.state()}
	// A segment stands alone, and a gap has lost the records of its outputs.
	partial := r.cause == "" && !r.gap && r.header.Revision() > engine.Revision1 && r.w.outbox.long()
	if !partial {
		body.Outputs = r.w.outbox.list()
	}
	k := thlog.NewKeyframe(takeBuffer(), r.match, body)
	k.Partial = partial
	p := part{keyframe: &k}
	if k.Gap, r.gap = r.gap, false; k.Gap {
		r.logger.Warn("recording again after a gap", "after", r.Written(), "until", k.Tick)
	}
	if r.cause != "" {
		if r.cause != thlog.CauseCreate {
			r.header.Segment++
		}
		r.header.Cause, r.header.Tick, r.cause = r.cause, k.Tick, ""
		p.header = new(r.header)
	}
	r.filling.add(p, k.Tick)
	r.enc.Restart(k.Tick)
	r.keyframed = k.Tick
}

// poll gives an idle writer more to do, and judges how far behind it is.
func (r *Recorder) poll() {
	if r.w.rewound.Load() {
		r.startOver()
	}
	if !r.w.busy.Load() {
		if r.filling.empty() {
			if r.degraded && !r.gap {
				r.degraded = false
				r.logger.Info("the room is no longer degraded: its log has caught up")
			}
			return
		}
		r.handOver()
	}
	if r.degraded {
		r.checkBacklog()
		return
	}
	if r.policy.DegradeAfter == 0 {
		return
	}
	switch left := r.policy.DegradeAfter - r.lag(); {
	case left <= 0:
		r.degrade()
	case left < pollEvery:
		// The room's next turn would notice too late.
		time.AfterFunc(left, r.w.signal)
	}
}

func (r *Recorder) degrade() {
	if !r.degraded && r.policy.DegradeAfter > 0 {
		r.degraded = true
		r.logger.Warn("the room is degraded: its log is behind, so a crash now would lose play that clients have seen", "written", r.Written())
	}
}

// startOver has the next keyframe begin a segment, in a log that the store has lost.
func (r *Recorder) startOver() {
	r.w.rewound.Store(false)
	r.gap, r.cause, r.keyframed = true, thlog.CauseRecover, -1
	r.degrade()
}

// checkBacklog bounds the memory that a stuck disk takes.
func (r *Recorder) checkBacklog() {
	if r.gap || r.filling.empty() || r.filling.tick-r.handed.tick < backlogLimit {
		return
	}
	r.gap = true
	r.logger.Error("the log will have a gap: the disk is too slow or full", "after", r.filling.tick)
}

// lag is how long the oldest unwritten record has waited.
func (r *Recorder) lag() time.Duration {
	if !r.w.busy.Load() {
		return 0
	}
	return time.Since(r.handed.since)
}

// handOver needs an idle writer.
func (r *Recorder) handOver() {
	if r.filling.empty() {
		return
	}
	if r.cause == "" && r.w.segmentFull.Swap(false) {
		r.cause = thlog.CauseRoll
	}
	r.filling, r.handed = r.handed, r.filling
	r.filling.reset()
	r.w.busy.Store(true)
	r.w.batches <- r.handed
}
