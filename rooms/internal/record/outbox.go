package record

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
)

// longBacklog is the size in bytes past which keyframes stop repeating the outputs that wait.
const longBacklog = 4 << 10

// An outbox holds outputs until their hook has taken them. It has a goroutine
// only while there is one to deliver.
type outbox struct {
	w        *writer
	game     string
	plainIDs entity.Tick   // the last tick whose outputs' IDs have no digest
	progress chan struct{} // tells the writer of a delivery
	waiting  atomic.Int64  // the length of pending

	mu        sync.Mutex // never held across a call
	pending   []thlog.Output
	size      int // of pending, roughly, in bytes
	delivered thlog.Mark
	running   bool
	forgotten bool
}

func newOutbox(w *writer, h *thlog.Header) *outbox {
	o := &outbox{w: w, game: h.Game, plainIDs: h.PlainIDs, progress: make(chan struct{}, 1)}
	if h.Revision() == engine.Revision1 {
		o.plainIDs = math.MaxInt64
	}
	return o
}

func (o *outbox) add(out thlog.Output) {
	if o.w.cfg.Deliver == nil {
		return
	}
	out.Value = bytes.Clone(out.Value)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending = append(o.pending, out)
	o.count(out, 1)
}

func (o *outbox) count(out thlog.Output, n int) {
	o.size += n * (len(out.Name) + len(out.Value) + 8)
	o.waiting.Add(int64(n))
	if total := o.w.cfg.Waiting; total != nil && !o.forgotten {
		total.Add(int64(n))
	}
}

// forget takes the outputs out of the node's count, since they now wait in the log alone.
func (o *outbox) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if total := o.w.cfg.Waiting; total != nil && !o.forgotten {
		total.Add(-int64(len(o.pending)))
	}
	o.forgotten = true
}

// list returns the pending outputs, which nothing changes afterwards.
func (o *outbox) list() []thlog.Output {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clip(o.pending)
}

func (o *outbox) long() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size > longBacklog
}

func (o *outbox) lastDelivered() thlog.Mark {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.delivered
}

// awaits reports whether the next output to deliver is written and not yet safe.
func (o *outbox) awaits(safe, written entity.Tick) bool {
	if o.waiting.Load() == 0 {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.pending) > 0 && o.pending[0].Tick > safe && o.pending[0].Tick <= written
}

// kick starts delivering what is safe.
func (o *outbox) kick() {
	if o.waiting.Load() == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.running {
		o.running = true
		go o.run()
	}
}

func (o *outbox) run() {
	for {
		out, ok := o.next()
		if !ok || o.w.retryUpTo(30*time.Second, "deliver an output", func() error { return o.deliver(out) }) != nil {
			return
		}
		o.mu.Lock()
		if o.pending, o.delivered = o.pending[1:], out.Mark; len(o.pending) == 0 {
			o.pending = nil
		}
		o.count(out, -1)
		o.mu.Unlock()
		signal(o.progress)
		o.w.signal()
	}
}

// next returns the first output if it is safe, and otherwise ends the run.
func (o *outbox) next() (out thlog.Output, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.running = len(o.pending) > 0 && o.pending[0].Tick <= entity.Tick(o.w.safe.Load()); o.running {
		out = o.pending[0]
	}
	return out, o.running
}

// id names an output by its place and its content. A store that is put back
// from a backup plays the same ticks again, and they may emit something else.
func (o *outbox) id(out thlog.Output) string {
	id := fmt.Sprintf("%s-%d-%d", o.w.room, out.Tick, out.Index)
	if out.Tick <= o.plainIDs {
		return id
	}
	return fmt.Sprintf("%s-%08x", id, uint32(xxh3.HashString(out.Name+" "+string(out.Value))))
}

func (o *outbox) deliver(out thlog.Output) (err error) {
	id := o.id(out)
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the hook panicked on output %s: %v", id, p)
		}
	}()
	err = o.w.cfg.Deliver(o.w.ctx, Output{ID: id, Room: o.w.room, Game: o.game, Tick: out.Tick, Name: out.Name, Value: bytes.Clone(out.Value)})
	if err != nil {
		return fmt.Errorf("output %s: %s", id, err.Error()) // not wrapped: a hook's error must not pass for the store's
	}
	return nil
}
