package rooms

import (
	"context"
	"math"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
)

const (
	reasonMoved  = wire.CodeRedirect + ": the room has left this node"
	reasonEmpty  = "everyone has left"
	reasonFailed = "the game failed"
)

// wrapUp sees the clients off, and leaves the store as the room's fate demands.
func (r *room) wrapUp() {
	r.mail.close()
	if r.fate == closed || r.fate == emptied {
		// One more step lets the game see everyone leave.
		if r.play.Close(r.reason); r.play.Deserted() || r.step() {
			r.play.Seal()
		}
	}
	switch r.fate {
	case failed:
		r.play.Fail()
		r.finish()
	case closed, emptied:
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
	end := r.describeEnd()
	r.rec.End(end.Message, end.encode())
	if err := r.rec.AwaitShown(ctx); err != nil {
		r.log.Warn("cannot record the room's end, so it will be resumed", "error", err)
		r.giveUp()
		return
	}
	ending := r.hub.beginEnding(r.entry, r.rec, r.info(r.door.Load()), end)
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
