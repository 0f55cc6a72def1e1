package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tickhall/tickhall/internal/storage"
)

// A diskLog appends to a log's last segment.
type diskLog struct {
	logs   *diskLogs
	state  *logState
	room   string
	fenced atomic.Bool
	// rewound is set once the disk has lost, or may have lost, what was appended.
	rewound atomic.Bool
	// file is nil until the first append or sync. Sync reads it and size without
	// mu, so that a slow sync never delays an append.
	file atomic.Pointer[os.File]
	size atomic.Int64 // where the last whole chunk ends

	mu       sync.Mutex
	found    scan  // of the last segment, when the log was claimed
	unsynced int64 // where that segment may have stopped being synced
	appended bool

	// syncing is taken after mu. Of two syncs at once, only one would get an error.
	syncing  sync.Mutex
	segment  int  // the last one's number, or 0; it changes only under both locks
	dirDirty bool // a new file's name is not yet synced
}

// fence returns once no append is in flight.
func (w *diskLog) fence() {
	w.fenced.Store(true)
	w.Close()
}

func (w *diskLog) spent() error {
	switch {
	case w.fenced.Load():
		return storage.ErrFenced
	case w.rewound.Load():
		return storage.ErrRewound
	}
	return nil
}

func (w *diskLog) Append(_ context.Context, c storage.Chunk) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.spent(); err != nil {
		return err
	}
	if c.Kind == storage.Segment {
		return w.roll(c.Data)
	}
	if w.segment == 0 {
		return errors.New("a log's first chunk must be a segment")
	}
	if !w.appended {
		if err := errors.Join(w.reopen(), w.cutTornTail()); err != nil {
			return err
		}
		w.appended = true
	}
	// A failed write leaves a torn tail, which its retry overwrites.
	err := w.logs.withSpace(len(c.Data), func() error {
		_, err := w.file.Load().WriteAt(c.Data, w.size.Load())
		return err
	})
	if err == nil {
		w.size.Add(int64(len(c.Data)))
	}
	return err
}

// reopen opens the segment that an earlier writer left, and writes its unsynced
// end again. A sync that failed has marked those pages clean, so the next one
// would succeed without them.
func (w *diskLog) reopen() error {
	if w.file.Load() != nil {
		return nil
	}
	path := w.logs.path(w.room, w.segment)
	if w.found.err != nil {
		w.found = scanSegment(path) // The failure may have been a passing one.
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return w.lose(err)
	} else if err != nil {
		return err
	}
	if err = w.found.err; err == nil && w.unsynced < w.found.good {
		_, err = io.Copy(io.NewOffsetWriter(f, w.unsynced), io.NewSectionReader(f, w.unsynced, w.found.good-w.unsynced))
	}
	if err != nil {
		f.Close()
		return err
	}
	w.syncing.Lock()
	defer w.syncing.Unlock()
	w.dirDirty = true
	w.size.Store(w.found.good)
	w.file.Store(f)
	return nil
}

func (w *diskLog) cutTornTail() error {
	if f := w.file.Load(); f != nil && w.found.size > w.found.good {
		return f.Truncate(w.found.good)
	}
	return nil
}

// roll starts a new file. Where one came before, both are synced first, so
// that a power loss cannot leave an empty last segment to resume from.
func (w *diskLog) roll(data []byte) error {
	d := w.logs
	if !w.appended && w.segment != 0 {
		w.retire()
	}
	w.syncing.Lock()
	defer w.syncing.Unlock()
	if w.appended {
		if err := w.sync(); err != nil {
			return err
		}
	}
	if err := d.folder.check(); err != nil {
		return err
	}
	d.mu.Lock()
	number := w.state.last + 1
	d.mu.Unlock()
	path := d.path(w.room, number)
	err := d.withSpace(len(data), func() error {
		// Without its marker, a segment would be taken for a finished log's.
		if w.file.Load() == nil {
			if err := w.writeMark(mark{number, 0}); err != nil {
				return err
			}
		}
		return writeWhole(path, data, number > 1)
	})
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if old := w.file.Swap(f); old != nil {
		old.Close()
	}
	w.size.Store(int64(len(data)))
	w.segment, w.appended, w.dirDirty = number, true, true
	d.mu.Lock()
	defer d.mu.Unlock()
	w.state.segments, w.state.last, w.state.repaired = append(w.state.segments, number), number, false
	return nil
}

// retire leaves the segment of an earlier writer fit to be followed by another.
// The new one needs nothing of it, so a bad block here must not hold the room up.
func (w *diskLog) retire() {
	path := w.logs.path(w.room, w.segment)
	var err error
	if w.found.err != nil {
		_, err = w.cutDamage()
	}
	if err == nil && !w.found.resumable {
		if err = os.Remove(path); err == nil {
			w.logs.forget(w.room, w.segment)
			return
		}
	}
	if err == nil {
		err = errors.Join(w.reopen(), w.cutTornTail())
	}
	if err == nil {
		err = w.file.Load().Sync()
	}
	if err != nil {
		w.logs.folder.logger.Error("cannot save the end of a segment, which may not replay; the room goes on in a new one", "room", w.room, "file", path, "error", err)
	}
}

func (w *diskLog) Sync(ctx context.Context) error {
	select {
	case w.logs.syncs <- struct{}{}:
		defer func() { <-w.logs.syncs }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if w.file.Load() == nil {
		// What an earlier process wrote may not have been synced either.
		w.mu.Lock()
		err := w.spent()
		if err == nil && w.segment != 0 {
			err = w.reopen()
		}
		w.mu.Unlock()
		if err != nil {
			return err
		}
	}
	w.syncing.Lock()
	defer w.syncing.Unlock()
	return w.sync()
}

// sync needs syncing to be held.
func (w *diskLog) sync() error {
	f, size := w.file.Load(), w.size.Load()
	if err := w.spent(); err != nil || f == nil {
		return err
	}
	err := f.Sync()
	if err == nil {
		err = w.checkFile(f)
	}
	if err != nil {
		return w.lose(err)
	}
	if w.dirDirty {
		err := syncDir(w.logs.dir)
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "open" {
			return err // No sync was tried, so none has failed.
		} else if err != nil {
			return w.lose(err)
		}
		w.dirDirty = false
	}
	_ = w.writeMark(mark{w.segment, size}) // The earlier mark still holds.
	return nil
}

// checkFile notices a segment that was deleted or emptied, since writes to it go on succeeding.
func (w *diskLog) checkFile(f *os.File) error {
	path := w.logs.path(w.room, w.segment)
	if err := stillNamed(f, path); err != nil {
		return err
	}
	var first [1]byte
	if _, err := f.ReadAt(first[:], 0); w.size.Load() > 0 && (err != nil || first[0] == 0) {
		return fmt.Errorf("%s has been emptied", path)
	}
	return nil
}

// lose spends the writer, because the disk cannot be trusted to have what it appended.
func (w *diskLog) lose(cause error) error {
	if w.fenced.Load() {
		return storage.ErrFenced // The file was closed under the sync.
	}
	if !w.rewound.Swap(true) {
		f := w.logs.folder
		f.logger.Error("the room's log has been deleted or cannot be synced, so the room will be saved again from memory", "room", w.room, "error", cause)
		// Whatever took the log may have taken the entries beside it.
		if errors.Is(cause, fs.ErrNotExist) {
			f.saveDirectory()
		} else if diskFull(cause) {
			w.logs.makeSpace(w.logs.pruned.Load(), minSpace)
		}
	}
	return fmt.Errorf("%w: %w", storage.ErrRewound, cause)
}

func (w *diskLog) Finish(ctx context.Context) error {
	unsynced := w.Sync(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	// A segment that cannot be read has taken no append. It is finished as it is, or it would never be pruned.
	if unsynced != nil && !errors.Is(unsynced, w.found.err) {
		return unsynced
	}
	w.state.marking.Lock()
	defer w.state.marking.Unlock()
	if err := w.spent(); err != nil {
		return err
	}
	if err := os.Remove(w.logs.marker(w.room)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w.fenced.Store(true)
	w.logs.mu.Lock()
	defer w.logs.mu.Unlock()
	w.state.open, w.state.writer = false, nil
	return nil
}

func (w *diskLog) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fenced.Store(true)
	if f := w.file.Swap(nil); f != nil {
		return f.Close()
	}
	return nil
}
