package rooms

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/record"
)

const reasonMoved = wire.CodeRedirect + ": the room has left this node"

// wrapUp sees the clients off, and leaves the store as the room's fate demands.
func (r *room) wrapUp() {
	r.mail.close()
	if r.fate == closed {
		// One more step lets the game see everyone leave.
		if r.play.Close(r.reason); r.play.Deserted() || r.step() {
			r.play.Seal()
		}
	}
	switch r.fate {
	case failed:
		r.play.Fail()
		r.finish()
	case closed:
		r.finish()
	case asleep:
		r.sleep()
	case suspended:
		r.handOn()
	default:
		r.giveUp()
	}
}

// leave is a stopped room's last act towards its clients, who may look for it at url.
func (r *room) leave(url string) {
	if url == "" && r.hub.stopping.Load() {
		r.closeAll(nil, wire.CloseShutdown, reasonStopping)
	}
	r.sendOn(url, reasonMoved)
	r.measure()
	r.retire()
}

// saving bounds the wait for the last of a room's log. In a cluster another node can go on without it.
func (r *room) saving() (context.Context, context.CancelFunc) {
	switch h := r.hub; {
	case h.dir.CutOff():
		return context.WithTimeout(h.ctx, 0)
	case h.dir.Clustered:
		return h.patient()
	default:
		return context.WithCancel(h.ctx)
	}
}

// finish records the end of a room, and only then tells of it.
func (r *room) finish() {
	ctx, cancel := r.saving()
	defer cancel()
	r.rec.End(r.reason)
	if err := r.rec.AwaitShown(ctx); err != nil {
		r.log.Warn("cannot record the room's end, so it will be resumed", "error", err)
		r.giveUp()
		return
	}
	ending := r.hub.beginEnding(r.entry, r.rec, r.info(r.door.Load()))
	r.play.Release(math.MaxInt64, -1)
	r.leave("")
	ctx, cancel = r.hub.patient()
	defer cancel()
	if r.play.Holding() && r.rec.AwaitSafe(ctx) == nil {
		r.play.Release(math.MaxInt64, math.MaxInt64)
	}
	r.hub.tasks.Go(ending.run)
}

// save stops the log of a room that is to be resumed, and releases what the exit holds.
func (r *room) save() error {
	ctx, cancel := r.saving()
	defer cancel()
	r.rec.Stop()
	if r.rec.AwaitShown(ctx) == nil {
		r.play.Release(math.MaxInt64, -1)
	}
	err := r.rec.Close(ctx)
	if err == nil {
		r.play.Release(math.MaxInt64, math.MaxInt64)
	}
	return err
}

func (r *room) sleep() {
	err := r.save()
	if r.leave(""); err == nil {
		ctx, cancel := r.hub.patient()
		defer cancel()
		err = r.entry.Sleep(ctx)
	}
	if err != nil {
		r.log.Error("cannot put the room to sleep, so it will be resumed", "error", err)
	}
}

// handOn saves a room that has stopped, offers it to another node, and sends its
// clients there. With no such node the entry stays as it is, and the room is
// resumed once this node is gone.
func (r *room) handOn() {
	unsaved := r.save()
	if unsaved != nil {
		r.log.Error("cannot save the room, which will resume from what its log holds", "error", unsaved)
	}
	ctx, cancel := r.saving()
	defer cancel()
	var url string
	if node, err := r.hub.nextNode(ctx, r.id, directory.RulesOf(r.match.Info()), unsaved == nil); err == nil {
		if r.moved = r.entry.Move(ctx, node.ID) == nil; r.moved {
			r.log.Info("moved the room", "to", node.URL, "tick", r.match.Tick())
			url = node.URL
		}
	}
	r.leave(url)
}

// giveUp discards the play that nobody has been shown, and sends the clients to wherever the room is now.
func (r *room) giveUp() {
	h := r.hub
	if r.fate == lost {
		r.log.Warn("another node has taken the room over, so its play since the last append is discarded", "written", r.rec.Written(), "tick", r.match.Tick())
	}
	r.rec.Discard()
	ctx, cancel := context.WithTimeout(h.ctx, time.Second)
	defer cancel()
	var url string
	if e, err := h.dir.Room(ctx, r.id); err == nil && e.Node != h.dir.Node {
		url = h.dir.URLOf(ctx, e.Node)
	}
	r.leave(url)
}

// An ending is what is left of a room that has ended: it delivers the last outputs,
// completes the log and deletes the room from the directory. While outputs wait, or
// if the hub stops first, the entry stays, so that resuming the room completes the job.
type ending struct {
	hub   *Hub
	entry *directory.Entry
	rec   *record.Recorder // nil if the log cannot be read, or is complete
	info  Info
	done  chan struct{}
}

// finishWait is how long a room that has ended waits for a store that fails.
const finishWait = time.Minute

func (h *Hub) beginEnding(entry *directory.Entry, rec *record.Recorder, info Info) *ending {
	info.State, info.Players, info.Spectators, info.Entities = StateEnded, 0, 0, 0
	e := &ending{hub: h, entry: entry, rec: rec, info: info, done: make(chan struct{})}
	h.rooms.setEnding(entry.ID(), e)
	return e
}

// conclude ends a room that does not run.
func (h *Hub) conclude(entry *directory.Entry, rec *record.Recorder, reason string) *ending {
	if rec != nil {
		rec.End(reason)
	}
	e := h.beginEnding(entry, rec, infoOf(entry.Card()))
	h.tasks.Go(e.run)
	return e
}

func (e *ending) run() {
	h, log := e.hub, e.hub.log.With("room", e.entry.ID())
	defer close(e.done)
	defer h.rooms.setEnding(e.entry.ID(), nil)
	ctx, cancel := h.patient()
	_ = e.entry.End(ctx) // a room that stays listed turns every joiner away
	cancel()

	var unfinished error
	if e.rec != nil {
		wait, cancel := context.WithTimeout(h.ctx, finishWait)
		defer cancel()
		if e.rec.Undelivered() > 0 {
			wait = h.impatient
		}
		if unfinished = e.rec.Finish(wait); unfinished != nil {
			log.Warn("cannot finish the room's log", "error", unfinished)
			if e.rec.Undelivered() > 0 || e.rec.Fenced() || h.ctx.Err() != nil {
				return
			}
		}
	}
	ctx, cancel = h.patient()
	defer cancel()
	if err := e.entry.Withdraw(ctx); err != nil {
		log.Warn("cannot delete the room from the directory", "error", err)
	} else if unfinished != nil || e.rec == nil {
		if err := h.retireLog(ctx, e.entry.ID(), e.entry.Epoch()); err != nil {
			log.Warn("the room's log stays marked as open, so it will not be pruned", "error", err)
		}
	}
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
