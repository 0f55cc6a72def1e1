package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

// A disk is the store of a single node, in a data folder:
//
//	lock               held while the store is open
//	signing.key
//	logs/ROOM.thlog    a log's first segment; later ones are ROOM.2.thlog and so on
//	logs/ROOM.open     present until the log is finished
//	rooms/, keys/      the directory, a file per entry
//
// The directory lives in memory and is written through. If that write fails or
// hangs, the store says so in its log output and goes on, so that a full disk
// does not keep players from playing. A write that failed is tried again each second.
type disk struct {
	*diskLogs
	*diskDirectory
	lock *os.File
}

const (
	keySize    = 32
	tempSuffix = ".tmp"
)

var errLocked = errors.New("locked")

// OpenDisk opens a data folder, creating it if need be, and locks it against
// other servers. A nil logger means slog.Default.
func OpenDisk(dir string, logger *slog.Logger) (Store, error) {
	if logger == nil {
		logger = slog.Default()
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the data folder: %w", err)
	}
	d := &disk{lock: lock}
	if err := d.open(dir, logger); err != nil {
		lock.Close()
		if errors.Is(err, errLocked) {
			return nil, fmt.Errorf("the data folder %s is in use by another server: stop that one, or give this one a folder of its own", dir)
		}
		return nil, fmt.Errorf("open the data folder: %w", err)
	}
	return d, nil
}

func (d *disk) open(dir string, logger *slog.Logger) error {
	if err := lockFile(d.lock); err != nil {
		return err
	}
	key, err := signingKey(filepath.Join(dir, "signing.key"))
	if err != nil {
		return err
	}
	if d.diskLogs, err = openLogs(filepath.Join(dir, "logs")); err != nil {
		return err
	}
	if d.diskDirectory, err = openDirectory(dir, key, logger); err != nil {
		return err
	}
	return syncDir(dir)
}

// Shared is false: a data folder has one node.
func (d *disk) Shared() bool { return false }

// Close fences out the writers that are still open, and unlocks the folder.
func (d *disk) Close() error {
	d.fenceAll()
	d.rooms.close()
	d.keys.close()
	return d.lock.Close()
}

func signingKey(path string) ([]byte, error) {
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = make([]byte, keySize)
		rand.Read(key)
		return key, writeWhole(path, key, true)
	}
	if err == nil && len(key) != keySize {
		err = fmt.Errorf("%s has %d bytes, not %d: restore it, or delete it to void all tokens", path, len(key), keySize)
	}
	return key, err
}

// writeWhole replaces a file so that it is never seen in part. Without sync,
// a power loss may leave it empty.
func writeWhole(path string, data []byte, sync bool) error {
	f, err := os.OpenFile(path+tempSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && sync {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return err
}

// tidyDir makes a folder, clears it of half-written files and lists the rest.
func tidyDir(dir string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	var names []string
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), tempSuffix) {
			os.Remove(filepath.Join(dir, e.Name()))
		} else if !e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// checkID keeps a room's ID from naming a file outside its folder.
func checkID(room string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	if room == "" || len(room) > 64 || strings.Trim(room, allowed) != "" {
		return fmt.Errorf("%q is not a room's ID, which has 1 to 64 letters, digits, hyphens and underscores", room)
	}
	return nil
}
