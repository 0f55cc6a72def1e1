package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

const (
	// syncDelay is how long a new entry may go unsynced. Syncing later keeps
	// the disk's latency out of matchmaking.
	syncDelay = 500 * time.Millisecond
	// saveWait is how long a swap waits for a disk that hangs.
	saveWait = 2 * time.Second
	// retryEvery is how often the rows that could not be saved are tried again.
	retryEvery = time.Second
)

// A table is a map with compare-and-swap, written through to a folder.
type table[V any] struct {
	dir    string
	logger *slog.Logger
	// prepare calls a function that writes to the folder.
	prepare func(write func() error) error
	// alike reports whether a change from a to b need not be written.
	alike func(a, b V) bool
	// changed is called with mu held.
	changed func(key string)

	// saving orders the writes to each file. There are several, so that rooms
	// that resume together share their syncs.
	saving [16]sync.Mutex

	mu       sync.Mutex // never held across I/O
	rows     map[string]row[V]
	revision uint64
	unsaved  map[string]bool // keys whose last write or removal failed
	retrying bool
	closed   bool // the folder may be another server's by now
}

type row[V any] struct {
	Key      string `json:"key"`
	Value    V      `json:"value"`
	revision uint64
}

func (t *table[V]) load() error {
	t.rows, t.unsaved = map[string]row[V]{}, map[string]bool{}
	names, err := tidyDir(t.dir)
	for _, name := range names {
		path := filepath.Join(t.dir, name)
		var r row[V]
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &r)
		}
		if err != nil {
			t.logger.Warn("skipping a directory entry that cannot be read", "file", path, "error", err)
			continue
		}
		t.revision++
		r.revision = t.revision
		t.rows[r.Key] = r
	}
	return err
}

func (t *table[V]) get(key string) (V, uint64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, ok := t.rows[key]
	if !ok {
		return r.Value, 0, storage.ErrNotFound
	}
	return r.Value, r.revision, nil
}

// swap replaces the row at a revision, or deletes it if value is nil.
func (t *table[V]) swap(key string, revision uint64, value *V) (uint64, error) {
	t.mu.Lock()
	old, existed := t.rows[key]
	if old.revision != revision {
		t.mu.Unlock()
		return 0, storage.ErrConflict
	}
	t.revision++
	revision = t.revision
	if value == nil {
		delete(t.rows, key)
	} else {
		t.rows[key] = row[V]{Key: key, Value: *value, revision: revision}
	}
	t.changed(key)
	unsaved := t.unsaved[key]
	t.mu.Unlock()
	if value == nil || !existed || unsaved || !t.alike(old.Value, *value) {
		saved := make(chan struct{})
		go func() {
			defer close(saved)
			t.save(key)
		}()
		select {
		case <-saved:
		case <-time.After(saveWait):
			t.logger.Error("the disk is slow to save a directory entry: a restart now would lose this change", "key", key)
		}
	}
	return revision, nil
}

// save writes the row as it is by now, so the last save wins in any order.
func (t *table[V]) save(key string) {
	// Keys are users' text, which must not become part of a path.
	sum := sha256.Sum256([]byte(key))
	turn := &t.saving[int(sum[0])%len(t.saving)]
	turn.Lock()
	defer turn.Unlock()
	path := filepath.Join(t.dir, hex.EncodeToString(sum[:16])+".json")
	err := t.prepare(func() error { return t.write(key, path) })
	if t.noteSave(key, err) {
		t.logger.Error("cannot save a directory entry: a restart now would lose this change; retrying", "key", key, "error", err)
	}
}

func (t *table[V]) write(key, path string) error {
	t.mu.Lock()
	r, ok := t.rows[key]
	closed := t.closed
	t.mu.Unlock()
	if closed {
		return nil
	}
	if !ok {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// An entry that is replaced must not come back empty after a power loss.
	_, absent := os.Stat(path)
	if err := writeWhole(path, data, absent == nil); err != nil {
		return err
	}
	time.AfterFunc(syncDelay, func() { t.sync(key, path) })
	return nil
}

// noteSave has a save that failed tried again, and reports whether the failure is news.
func (t *table[V]) noteSave(key string, err error) (news bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil || t.closed {
		delete(t.unsaved, key)
		return false
	}
	news = !t.unsaved[key]
	t.saveLater(key)
	return news
}

// saveLater needs mu to be held.
func (t *table[V]) saveLater(key string) {
	t.unsaved[key] = true
	if !t.retrying {
		t.retrying = true
		time.AfterFunc(retryEvery, t.retry)
	}
}

// saveAll has every row written again, since the files may have been deleted.
func (t *table[V]) saveAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.rows {
		t.saveLater(key)
	}
}

// retry saves what the disk would not take. A room's name is written only once,
// and without it a restart would make a second room of that name.
func (t *table[V]) retry() {
	t.mu.Lock()
	keys := slices.Collect(maps.Keys(t.unsaved))
	t.mu.Unlock()
	for _, key := range keys {
		t.save(key)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retrying = len(t.unsaved) > 0; t.retrying {
		time.AfterFunc(retryEvery, t.retry)
	}
}

// close does not wait for a write in flight, which a stuck disk would make endless.
func (t *table[V]) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
}

func (t *table[V]) sync(key, path string) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		err = errors.Join(f.Sync(), f.Close(), syncDir(t.dir))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// Another sync of the same file could succeed without writing anything.
		t.logger.Error("cannot sync a directory entry; writing it again", "file", path, "error", err)
		t.noteSave(key, err)
	}
}
