package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// These are in a data folder.
const (
	lockName = "lock"
	keyName  = "signing.key"
	logsDir  = "logs"
	roomsDir = "rooms"
	keysDir  = "keys"
)

const keySize = 32

var errLocked = errors.New("another server has locked the data folder")

// A folder is a data folder's lock, key and subfolders, which it puts back if
// they are deleted while the server runs.
type folder struct {
	dir    string
	logger *slog.Logger
	key    []byte
	// saveDirectory has all entries written again.
	saveDirectory func()

	lock   atomic.Pointer[os.File]
	closed atomic.Bool
	mu     sync.Mutex
	broken bool // what is missing has been reported, and is not yet back
}

// create makes whatever is missing, and takes the lock.
func (f *folder) create() error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	if !f.locked() {
		lock, err := os.OpenFile(filepath.Join(f.dir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		if err := lockFile(lock); err != nil {
			lock.Close()
			return err
		}
		if old := f.lock.Swap(lock); old != nil {
			old.Close()
		}
		if f.closed.Load() {
			return errors.Join(fs.ErrClosed, lock.Close())
		}
	}
	if err := f.keepKey(); err != nil {
		return err
	}
	for _, name := range []string{logsDir, roomsDir, keysDir} {
		if err := os.MkdirAll(filepath.Join(f.dir, name), 0o700); err != nil {
			return err
		}
	}
	return syncDir(f.dir)
}

// keepKey reads or makes the signing key at the start, and later puts it back.
func (f *folder) keepKey() error {
	path := filepath.Join(f.dir, keyName)
	key, err := os.ReadFile(path)
	switch {
	case f.key != nil && err == nil && string(key) == string(f.key):
		return nil
	case f.key != nil:
	case errors.Is(err, fs.ErrNotExist):
		f.key = make([]byte, keySize)
		rand.Read(f.key)
	case err == nil && len(key) != keySize:
		return fmt.Errorf("%s has %d bytes, not %d: restore it, or delete it to void all tokens", path, len(key), keySize)
	default:
		f.key = key
		return err
	}
	return writeWhole(path, f.key, true)
}

// locked reports whether the file that this store has locked is still the folder's.
func (f *folder) locked() bool {
	lock := f.lock.Load()
	return lock != nil && stillNamed(lock, filepath.Join(f.dir, lockName)) == nil
}

// stillNamed gives fs.ErrNotExist if path has stopped naming the open file.
func stillNamed(f *os.File, path string) error {
	named, err := os.Stat(path)
	if err != nil {
		return err
	}
	held, err := f.Stat()
	if err == nil && !os.SameFile(held, named) {
		err = fmt.Errorf("%s has been replaced: %w", path, fs.ErrNotExist)
	}
	return err
}

// check makes sure that the folder is whole and is this store's, before a write to it.
// A signing key that is missing on its own stays so, since that is how tokens are voided.
func (f *folder) check() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed.Load() {
		return fs.ErrClosed
	}
	whole := !f.broken && f.locked()
	for _, name := range []string{logsDir, roomsDir, keysDir} {
		_, err := os.Stat(filepath.Join(f.dir, name))
		whole = whole && !errors.Is(err, fs.ErrNotExist)
	}
	if whole {
		return nil
	}
	if !f.broken {
		f.logger.Error("the data folder, or a part of it, has been deleted or moved: running rooms are saved again, and its other logs are lost", "folder", f.dir)
	}
	err := f.create()
	if f.broken = err != nil; !f.broken {
		f.saveDirectory()
	}
	return err
}

// close does not wait for a check in flight, which a stuck disk would make endless.
func (f *folder) close() error {
	f.closed.Store(true)
	if lock := f.lock.Load(); lock != nil {
		return lock.Close()
	}
	return nil
}
