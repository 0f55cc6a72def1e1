package record

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
)

// syncDelay leaves the sync itself a share of the second that it is due in.
const syncDelay = 900 * time.Millisecond

// A syncer is the part of a writer that makes appends survive a power cut. It
// runs beside them, so that no patch waits for a sync.
type syncer struct {
	safe            atomic.Int64 // the last tick that is synced
	hurry           atomic.Int64 // the last tick that someone waits for
	appends, synced atomic.Int64 // counts of chunks
	armed           atomic.Bool  // the timer has a sync on its way
	timer           *time.Timer
	distrusted      chan struct{} // tells the writer that a sync gave storage.ErrRewound

	mu             sync.Mutex // never held across a call
	syncing, again bool
}

// setLog starts on another log, of which nothing is known to be written beyond what was safe.
func (w *writer) setLog(log storage.Log) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = log
	w.written.Store(w.safe.Load())
	w.synced.Store(w.appends.Load())
	select {
	case <-w.distrusted:
	default:
	}
}

// wrote notes that the log has a tick, and sees that it is synced in time.
func (w *writer) wrote(tick entity.Tick) {
	w.written.Store(int64(tick))
	switch safe := w.safe.Load(); {
	case !w.cfg.Policy.Sync:
		w.setSafe(tick)
	case w.hurry.Load() > safe || w.outbox.awaits(entity.Tick(safe), tick):
		w.syncNow()
	case w.armed.Swap(true):
	case w.timer == nil:
		w.timer = time.AfterFunc(syncDelay, func() { w.syncNow() })
	default:
		w.timer.Reset(syncDelay)
	}
}

func (w *writer) setSafe(tick entity.Tick) {
	w.safe.Store(int64(tick))
	w.outbox.kick()
}

// syncNow reports whether all appends are synced. If not, it starts a sync and signals when that is done.
func (w *writer) syncNow() bool {
	if !w.cfg.Policy.Sync {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.synced.Load() == w.appends.Load() && w.safe.Load() == w.written.Load() {
		w.armed.Store(false)
		return true
	}
	// The sync in flight may have missed the latest appends.
	if w.again = true; !w.syncing {
		w.syncing = true
		go w.keepSyncing()
	}
	return false
}

func (w *writer) keepSyncing() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.again && w.log != nil {
		w.again = false
		w.armed.Store(false)
		log, tick, appends := w.log, w.written.Load(), w.appends.Load()
		if w.synced.Load() == appends && w.safe.Load() == tick {
			break
		}
		w.mu.Unlock()
		err := w.sync(log)
		w.mu.Lock()
		switch {
		case log != w.log:
		case err == nil:
			w.synced.Store(appends)
			awaited := w.hurry.Load() > w.safe.Load()
			if w.setSafe(entity.Tick(tick)); awaited {
				w.signal()
			}
		case errors.Is(err, storage.ErrRewound):
			signal(w.distrusted)
		}
	}
	w.syncing = false
}

func (w *writer) sync(log storage.Log) error {
	return w.retry("sync the log", func() error {
		err := log.Sync(w.ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		if log != w.log {
			return storage.ErrRewound // there is no use in trying again
		}
		return err
	})
}
