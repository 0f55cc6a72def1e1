package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A diskLog appends to a log's last segment.
type diskLog struct {
	logs   *diskLogs
	room   string
	fenced atomic.Bool
	// dirDirty is set while a new file's name is not yet synced.
	dirDirty atomic.Bool
	// file is nil until the first append. Sync reads it without mu, so that a
	// slow sync never delays an append.
	file atomic.Pointer[os.File]

	mu   sync.Mutex
	size int64 // where the last whole chunk ends
}

// fence returns once no append is in flight.
func (w *diskLog) fence() {
	w.fenced.Store(true)
	w.Close()
}

func (w *diskLog) Append(_ context.Context, c storage.Chunk) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fenced.Load() {
		return storage.ErrFenced
	}
	if w.file.Load() == nil {
		if err := w.reopen(); err != nil {
			return err
		}
	}
	f := w.file.Load()
	if c.Kind == storage.Segment {
		return w.roll(f, c.Data)
	}
	if f == nil {
		return errors.New("a log's first chunk must be a segment")
	}
	// A failed write leaves a torn tail, which its retry overwrites.
	if _, err := f.WriteAt(c.Data, w.size); err != nil {
		return err
	}
	w.size += int64(len(c.Data))
	return nil
}

// reopen opens the last segment, if there is one, and cuts off its torn tail.
func (w *diskLog) reopen() error {
	segments := w.logs.segments(w.room)
	if len(segments) == 0 {
		return nil
	}
	f, err := os.OpenFile(w.logs.path(w.room, segments[len(segments)-1]), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	s := thlog.NewScanner(f, 0)
	for err == nil {
		_, err = s.Next()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if s.Torn() {
		err = f.Truncate(s.Offset())
	}
	if err != nil {
		f.Close()
		return err
	}
	w.size = s.Offset()
	w.file.Store(f)
	return nil
}

// roll starts a new file. Where one came before, both are synced first, so
// that a power loss cannot leave an empty last segment to resume from.
func (w *diskLog) roll(old *os.File, data []byte) error {
	number := 1
	if old != nil {
		segments := w.logs.segments(w.room)
		number = segments[len(segments)-1] + 1
		if err := old.Sync(); err != nil {
			return err
		}
	} else if err := os.WriteFile(w.logs.marker(w.room), nil, 0o600); err != nil {
		return err
	}
	path := w.logs.path(w.room, number)
	if err := writeWhole(path, data, old != nil); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	w.dirDirty.Store(true)
	w.file.Store(f)
	w.size = int64(len(data))
	if old != nil {
		old.Close()
	}
	w.logs.mu.Lock()
	defer w.logs.mu.Unlock()
	st := w.logs.state(w.room)
	st.segments = append(st.segments, number)
	return nil
}

func (w *diskLog) Sync(ctx context.Context) error {
	select {
	case w.logs.syncs <- struct{}{}:
		defer func() { <-w.logs.syncs }()
	case <-ctx.Done():
		return ctx.Err()
	}
	f := w.file.Load()
	if f == nil {
		// What an earlier process wrote may not have been synced either.
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.syncInherited()
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if w.dirDirty.Load() {
		if err := syncDir(w.logs.dir); err != nil {
			return err
		}
		w.dirDirty.Store(w.file.Load() != f)
	}
	return nil
}

func (w *diskLog) syncInherited() error {
	segments := w.logs.segments(w.room)
	if len(segments) == 0 {
		return nil
	}
	f, err := os.OpenFile(w.logs.path(w.room, segments[len(segments)-1]), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close(), syncDir(w.logs.dir))
}

func (w *diskLog) Finish(ctx context.Context) error {
	if w.fenced.Load() {
		return storage.ErrFenced
	}
	if err := w.Sync(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fenced.Load() {
		return storage.ErrFenced
	}
	if err := os.Remove(w.logs.marker(w.room)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w.logs.mu.Lock()
	defer w.logs.mu.Unlock()
	st := w.logs.state(w.room)
	st.open, st.writer = false, nil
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
