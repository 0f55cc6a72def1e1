package record

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
)

const (
	defaultSegmentSize = 8 << 20
	// segmentTicks rolls the log of a room that is resumed too often for one
	// writer to see it grow.
	segmentTicks = 4 * 3600 * entity.Second
)

// A writer is the half of a recorder that waits for the store.
type writer struct {
	cfg    Config
	logger *slog.Logger
	room   string
	epoch  uint64
	outbox *outbox

	ctx     context.Context
	cancel  context.CancelFunc
	batches chan *batch   // never full, since only an idle writer gets one
	wake    chan struct{} // for the room
	stop    chan bool     // whether to finish the log
	done    chan struct{}
	err     error // set before done is closed

	busy        atomic.Bool
	written     atomic.Int64 // a tick
	fenced      atomic.Bool
	rewound     atomic.Bool // the room must start a new segment
	segmentFull atomic.Bool
	syncer

	// The goroutine alone changes these, and log only with the syncer's lock held.
	log         storage.Log
	segmentSize int64 // without the opening, which holds all outputs that wait
	opening     int64
	segmentTick entity.Tick
	marked      thlog.Mark   // the last delivery that the log knows of
	end         *entity.Tick // of the end record, once there is one
	headless    bool         // the log was lost, and takes nothing before a new segment
}

func newWriter(cfg Config, h thlog.Header) *writer {
	cfg.SegmentSize = cmp.Or(cfg.SegmentSize, defaultSegmentSize)
	w := &writer{
		cfg: cfg, logger: cmp.Or(cfg.Logger, slog.Default()).With("room", h.Room), room: h.Room, segmentTick: h.Tick,
		batches: make(chan *batch, 1), wake: make(chan struct{}, 1), stop: make(chan bool, 1), done: make(chan struct{}),
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.outbox, w.distrusted = newOutbox(w, &h), make(chan struct{}, 1)
	w.written.Store(-1)
	w.safe.Store(-1)
	w.hurry.Store(-1)
	return w
}

func (w *writer) start() {
	if w.log != nil {
		// The last process may have died before it synced what it wrote.
		w.appends.Add(1)
		w.wrote(entity.Tick(w.written.Load()))
	}
	go func() {
		defer close(w.done)
		w.err = w.run()
		w.cancel()
		if lost(w.err) {
			w.fenced.Store(true)
			w.signal()
		}
		if w.timer != nil {
			w.timer.Stop()
		}
		if w.log != nil {
			w.err = errors.Join(w.err, w.log.Close())
		}
	}()
}

func lost(err error) bool {
	return errors.Is(err, storage.ErrFenced) || errors.Is(err, storage.ErrFinished)
}

func (w *writer) signal() { signal(w.wake) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *writer) run() (err error) {
	if w.log == nil {
		err = w.claim()
	}
	for err == nil {
		select {
		case b := <-w.batches:
			err = w.surely(func() error { return w.write(b) })
		case <-w.outbox.progress:
			err = w.surely(w.markDelivered)
		case <-w.distrusted:
			err = w.reclaim(errors.New("it cannot be synced"))
		case finish := <-w.stop:
			return w.surely(func() error { return w.close(finish) })
		}
	}
	return err
}

func (w *writer) claim() error {
	return w.retry("claim the log", func() error {
		log, err := w.cfg.Store.Claim(w.ctx, w.room, w.epoch)
		if err == nil {
			w.setLog(log)
		}
		return err
	})
}

// surely calls f, and again on a fresh log each time that the store has lost the last.
func (w *writer) surely(f func() error) error {
	for {
		err := f()
		if !errors.Is(err, storage.ErrRewound) {
			return err
		}
		if err := w.reclaim(err); err != nil {
			return err
		}
	}
}

// reclaim replaces a log that the store has lost. The room has its match in
// memory, so only inputs are missing, and the log marks that gap.
func (w *writer) reclaim(why error) error {
	w.logger.Error("the store has lost some of the room's log, which goes on in a new segment", "error", why)
	_ = w.log.Close() // it is spent
	w.setLog(nil)
	w.headless = true
	w.rewound.Store(true)
	w.signal()
	if err := w.retry("put the room back in the directory", func() (err error) {
		w.epoch, err = w.cfg.Reclaim(w.ctx)
		return err
	}); err != nil {
		return err
	}
	if err := w.claim(); err != nil {
		return err
	}
	w.skip()
	w.signal()
	return nil
}

// retry calls f until it succeeds, the log is lost or the writer is cancelled.
func (w *writer) retry(what string, f func() error) error {
	return w.retryUpTo(250*time.Millisecond, what, f)
}

func (w *writer) retryUpTo(longest time.Duration, what string, f func() error) error {
	var reported time.Time
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longest) {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		err := f()
		if err == nil || lost(err) || errors.Is(err, storage.ErrRewound) || w.ctx.Err() != nil {
			return err
		}
		if time.Since(reported) > time.Minute {
			reported = time.Now()
			w.logger.Error("cannot "+what+"; retrying", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-w.ctx.Done():
			return errors.Join(w.ctx.Err(), err)
		}
	}
}

func (w *writer) write(b *batch) error {
	parts, from := b.parts, 0
	if n := len(parts); n > 0 && parts[n-1].keyframe.End {
		w.end = &parts[n-1].keyframe.Tick
	}
	if w.headless {
		i := slices.IndexFunc(parts, func(p part) bool { return p.header != nil && p.keyframe.Gap })
		if i < 0 {
			w.skip()
			w.busy.Store(false)
			w.signal()
			return nil
		}
		parts, from, w.headless = parts[i:], parts[i].at, false
	}
	end := func(i int) int {
		if i < len(parts) {
			return parts[i].at
		}
		return len(b.records)
	}
	err := w.append(storage.Chunk{Data: b.records[from:end(0)]})
	for i := 0; i < len(parts) && err == nil; i++ {
		err = w.writePart(parts[i], b.records[parts[i].at:end(i+1)])
	}
	if err != nil {
		return err
	}
	for _, p := range b.parts {
		releaseBuffer(p.keyframe.Buffer())
	}
	if w.segmentSize >= max(w.cfg.SegmentSize, w.opening) || b.tick-w.segmentTick >= segmentTicks {
		w.segmentFull.Store(true)
		w.segmentSize, w.segmentTick = 0, b.tick
	}
	w.wrote(b.tick)
	w.busy.Store(false)
	w.signal()
	return nil
}

// skip goes on without a segment. A room that has ended will never start one, so
// its outputs go out from memory.
func (w *writer) skip() {
	if w.end != nil {
		w.written.Store(int64(*w.end))
		w.setSafe(*w.end)
	}
}

// writePart appends a keyframe together with the records after it.
func (w *writer) writePart(p part, records []byte) error {
	c := storage.Chunk{Kind: storage.Checkpoint, Data: takeBuffer()}
	if p.keyframe.End || p.keyframe.Partial {
		c.Kind = storage.Plain // resuming cannot start from it
	}
	if p.header != nil {
		c.Kind, c.Data = storage.Segment, p.header.Append(c.Data)
	}
	start := len(c.Data)
	var err error
	if c.Data, err = p.keyframe.AppendCompressed(c.Data); err != nil {
		w.logger.Error("the room can no longer be recorded", "error", err)
		return err
	}
	if p.header != nil {
		// A segment that ends on the keyframe that the next starts from can be
		// verified to its last tick, and explained, on its own.
		if p.header.Cause == thlog.CauseRoll && !p.keyframe.Gap {
			if err := w.append(storage.Chunk{Kind: storage.Checkpoint, Data: c.Data[start:]}); err != nil {
				return err
			}
		}
		w.opening = int64(len(c.Data) - start)
		w.segmentSize, w.segmentTick = -w.opening, p.header.Tick
	}
	c.Data = append(c.Data, records...)
	defer releaseBuffer(c.Data)
	return w.append(c)
}

func (w *writer) append(c storage.Chunk) error {
	if len(c.Data) == 0 {
		return nil
	}
	if err := w.retry("append to the log", func() error { return w.log.Append(w.ctx, c) }); err != nil {
		return err
	}
	w.segmentSize += int64(len(c.Data))
	w.appends.Add(1)
	return nil
}

func (w *writer) markDelivered() error {
	mark := w.outbox.lastDelivered()
	if w.headless || !mark.After(w.marked) {
		return nil
	}
	w.marked = mark
	return w.append(storage.Chunk{Data: thlog.AppendDelivered(nil, mark)})
}

// close runs once everything is written.
func (w *writer) close(finish bool) error {
	if err := w.markDelivered(); err != nil {
		return err
	}
	if finish {
		return w.retry("finish the log", func() error { return w.log.Finish(w.ctx) })
	}
	return nil
}
