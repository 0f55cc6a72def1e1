package record

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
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
	// syncDelay leaves the sync itself a share of the second that it is due in.
	syncDelay = 900 * time.Millisecond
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
	segmentFull atomic.Bool
	syncArmed   atomic.Bool
	syncing     atomic.Bool

	// log is set before anything is written. The rest is the goroutine's own.
	log         storage.Log
	syncTimer   *time.Timer
	segmentSize int64
	segmentTick entity.Tick
	marked      thlog.Mark // the last delivery that the log knows of
}

func newWriter(cfg Config, h thlog.Header) *writer {
	cfg.SegmentSize = cmp.Or(cfg.SegmentSize, defaultSegmentSize)
	w := &writer{
		cfg: cfg, logger: cmp.Or(cfg.Logger, slog.Default()).With("room", h.Room), room: h.Room, segmentTick: h.Tick,
		batches: make(chan *batch, 1), wake: make(chan struct{}, 1), stop: make(chan bool, 1), done: make(chan struct{}),
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.outbox = &outbox{w: w, game: h.Game, progress: make(chan struct{}, 1)}
	return w
}

func (w *writer) start() {
	go func() {
		defer close(w.done)
		w.err = w.run()
		w.cancel()
		if lost(w.err) {
			w.fenced.Store(true)
			w.signal()
		}
		if w.syncTimer != nil {
			w.syncTimer.Stop()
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
		err = w.retry("claim the log", func() (err error) {
			w.log, err = w.cfg.Store.Claim(w.ctx, w.room, w.epoch)
			return err
		})
	}
	for err == nil {
		select {
		case b := <-w.batches:
			err = w.write(b)
		case <-w.outbox.progress:
			err = w.markDelivered()
		case finish := <-w.stop:
			return w.close(finish)
		}
	}
	return err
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
		if err == nil || lost(err) || w.ctx.Err() != nil {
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
	plain := b.records
	if len(b.parts) > 0 {
		plain = plain[:b.parts[0].at]
	}
	err := w.append(storage.Chunk{Data: plain})
	for i := 0; i < len(b.parts) && err == nil; i++ {
		end := len(b.records)
		if i+1 < len(b.parts) {
			end = b.parts[i+1].at
		}
		err = w.writePart(b.parts[i], b.records[b.parts[i].at:end])
	}
	if err != nil {
		return err
	}
	if w.segmentSize >= w.cfg.SegmentSize || b.tick-w.segmentTick >= segmentTicks {
		w.segmentFull.Store(true)
		w.segmentSize, w.segmentTick = 0, b.tick
	}
	w.written.Store(int64(b.tick))
	w.busy.Store(false)
	w.outbox.kick()
	w.signal()
	return nil
}

// writePart appends a keyframe together with the records after it.
func (w *writer) writePart(p part, records []byte) error {
	defer releaseBuffer(p.keyframe.Buffer())
	c := storage.Chunk{Kind: storage.Checkpoint, Data: takeBuffer()}
	if p.keyframe.End {
		c.Kind = storage.Plain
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
		if p.header.Cause == thlog.CauseRoll {
			if err := w.append(storage.Chunk{Kind: storage.Checkpoint, Data: c.Data[start:]}); err != nil {
				return err
			}
		}
		w.segmentSize, w.segmentTick = 0, p.header.Tick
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
	if !w.cfg.Store.Shared() && !w.syncArmed.Swap(true) {
		if w.syncTimer == nil {
			w.syncTimer = time.AfterFunc(syncDelay, w.syncLater)
		} else {
			w.syncTimer.Reset(syncDelay)
		}
	}
	return nil
}

// syncLater runs beside the appends, so that no patch waits for a sync.
func (w *writer) syncLater() {
	if w.syncing.Swap(true) {
		// The sync in flight may have missed the latest appends.
		if w.ctx.Err() == nil {
			time.AfterFunc(syncDelay/10, w.syncLater)
		}
		return
	}
	defer w.syncing.Store(false)
	w.syncArmed.Store(false)
	_ = w.sync() // it fails only once the writer has stopped
}

func (w *writer) sync() error {
	if w.cfg.Store.Shared() {
		return nil
	}
	return w.retry("sync the log", func() error {
		err := w.log.Sync(w.ctx)
		if errors.Is(err, fs.ErrClosed) {
			err = w.log.Sync(w.ctx) // the segment had just rolled
		}
		return err
	})
}

func (w *writer) markDelivered() error {
	mark := w.outbox.lastDelivered()
	if !mark.After(w.marked) {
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
	return w.sync()
}
