package rooms

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/record"
)

// A RoomEnd tells the back end that a room is gone for good.
type RoomEnd struct {
	Room     string `json:"room"`
	Game     string `json:"game"`
	Preset   string `json:"preset,omitempty"`
	RoomName string `json:"roomName,omitempty"`
	Key      string `json:"key,omitempty"`   // that the back end made it with; empty if it is lost
	Queue    string `json:"queue,omitempty"` // that made it

	Reason  EndReason `json:"reason"`
	Message string    `json:"message,omitempty"`
	// Result is what the game passed to World.End, if its last round was over.
	Result json.RawMessage `json:"result,omitempty"`
	// Absent lists the accounts that did not take up their reserved seats.
	Absent []string `json:"absent,omitempty"`
}

// An EndReason says why a room ended.
type EndReason string

// The reasons.
const (
	EndEmpty  EndReason = "empty"   // everyone has left
	EndClosed EndReason = "closed"  // by an operator
	EndFailed EndReason = "failed"  // the game panicked
	EndNoShow EndReason = "no_show" // too few came, and the match was called off
	EndLost   EndReason = "lost"    // the store has lost its log
)

func (e *RoomEnd) encode() []byte {
	text, _ := json.Marshal(e) // the result is JSON, and the rest is text
	return text
}

// describeEnd is for a room that has stopped for good.
func (r *room) describeEnd() *RoomEnd {
	spec := r.play.Spec()
	e := &RoomEnd{Room: r.id, Game: r.match.Info().Name, Preset: spec.Preset, RoomName: spec.Name, Key: spec.Key, Queue: spec.Queue, Message: r.reason}
	absent, calledOff := r.play.Outcome()
	switch e.Absent = absent; {
	case r.fate == failed:
		e.Reason = EndFailed
		return e
	case calledOff:
		e.Reason, e.Message = EndNoShow, "not everyone came"
	case r.fate == closed:
		e.Reason = EndClosed
	default:
		e.Reason = EndEmpty
	}
	if r.match.Phase() == engine.Over {
		e.Result = r.match.Result()
	}
	return e
}

// endOf describes the end of a room that does not run.
func endOf(entry *directory.Entry, reason EndReason, message string) *RoomEnd {
	c := entry.Card()
	return &RoomEnd{Room: entry.ID(), Game: c.Entry.Rules.Game, Preset: c.Preset, RoomName: c.Entry.Name, Key: c.Key, Queue: c.Queue, Reason: reason, Message: message}
}

// recordedEnd reads how a room ended from its log. A log has no summary if it stops at a panic, or is of format 1.
func recordedEnd(entry *directory.Entry, res *record.Resumed) *RoomEnd {
	var e RoomEnd
	switch {
	case json.Unmarshal(res.Summary, &e) == nil:
		return &e
	case res.Reason == "" || res.Reason == reasonFailed:
		return endOf(entry, EndFailed, reasonFailed)
	case res.Reason == reasonEmpty:
		return endOf(entry, EndEmpty, reasonEmpty)
	}
	return endOf(entry, EndClosed, res.Reason)
}

// An ending is what is left of a room that has ended: it delivers the last outputs and
// the end itself, completes the log and deletes the room from the directory. Until
// all that is done the entry stays, so that resuming the room completes the job.
type ending struct {
	hub   *Hub
	entry *directory.Entry
	rec   *record.Recorder // nil if the log cannot be read, or is complete
	end   *RoomEnd         // nil if the back end has been told
	info  Info
	done  chan struct{}
}

// finishWait is how long a room that has ended waits for a store that fails.
const finishWait = time.Minute

func (h *Hub) beginEnding(entry *directory.Entry, rec *record.Recorder, info Info, end *RoomEnd) *ending {
	info.Status, info.Players, info.Spectators, info.Entities = StatusEnded, 0, 0, 0
	e := &ending{hub: h, entry: entry, rec: rec, end: end, info: info, done: make(chan struct{})}
	h.rooms.setEnding(entry.ID(), e)
	return e
}

// conclude ends a room that does not run.
func (h *Hub) conclude(entry *directory.Entry, rec *record.Recorder, end *RoomEnd) {
	if rec != nil {
		rec.End(end.Message, end.encode())
	}
	h.tasks.Go(h.beginEnding(entry, rec, infoOf(entry.Card()), end).run)
}

func (e *ending) run() {
	h, log := e.hub, e.hub.log.With("room", e.entry.ID())
	defer close(e.done)
	defer h.rooms.setEnding(e.entry.ID(), nil)
	ctx, cancel := h.patient()
	_ = e.entry.End(ctx) // a room that stays listed turns every joiner away
	cancel()

	finished, err := e.deliver()
	if err != nil {
		log.Warn("cannot finish the room's log", "error", err)
		if e.rec == nil || e.end != nil || e.rec.Fenced() || h.ctx.Err() != nil {
			return
		}
	}
	ctx, cancel = h.patient()
	defer cancel()
	if err := e.entry.Withdraw(ctx); err != nil {
		log.Warn("cannot delete the room from the directory", "error", err)
	} else if !finished {
		if err := h.retireLog(ctx, e.entry.ID(), e.entry.Epoch()); err != nil {
			log.Warn("the room's log stays marked as open, so it will not be pruned", "error", err)
		}
	}
}

// deliver tells the back end all that is left, and then finishes the log. A disk
// that hangs holds up only outputs, which must not be told before they are safe.
func (e *ending) deliver() (finished bool, err error) {
	if e.rec == nil {
		return false, e.tell()
	}
	defer e.rec.Discard()
	wait, cancel := context.WithTimeout(e.hub.ctx, finishWait)
	defer cancel()
	if e.rec.Undelivered() > 0 {
		wait = e.hub.impatient
	}
	unsafe := e.rec.AwaitOutputs(wait)
	if unsafe != nil && (e.rec.Undelivered() > 0 || e.rec.Fenced() || e.hub.ctx.Err() != nil) {
		return false, unsafe
	}
	if err := e.tell(); err != nil || unsafe != nil {
		return false, errors.Join(err, unsafe)
	}
	wait, cancel = context.WithTimeout(e.hub.ctx, finishWait)
	defer cancel()
	err = e.rec.Finish(wait)
	return err == nil, err
}

// tell calls the hook of ends until it succeeds, or the hub stops.
func (e *ending) tell() error {
	h, hook := e.hub, e.hub.cfg.Hooks.End
	for pause := 100 * time.Millisecond; hook != nil && e.end != nil; pause = min(2*pause, 30*time.Second) {
		ctx, cancel := context.WithTimeout(h.impatient, h.limits.Hook)
		_, err := callHook(ctx, h, "end", func() (struct{}, error) { return struct{}{}, hook(ctx, *e.end) })
		if cancel(); err == nil {
			break
		}
		if await(h.impatient, time.After(pause)) != nil {
			return err
		}
	}
	e.end = nil
	return nil
}

// retireLog marks a log that has no end record as finished, so that it is kept
// and pruned like any other. That takes no space on a full disk.
func (h *Hub) retireLog(ctx context.Context, room string, epoch uint64) error {
	log, err := h.logs.Claim(ctx, room, epoch+1)
	if errors.Is(err, storage.ErrFinished) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(log.Finish(ctx), log.Close())
}
