package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

// A disk is the store of a single node, in a data folder:
//
//	lock                       held while the store is open
//	signing.key
//	matches.index              a cache of what the finished logs hold
//	logs/ROOM.thlog            a log's first segment; later ones are ROOM.2.thlog and so on
//	logs/ROOM.open             present until the log is finished; says how much is synced
//	logs/ROOM.thlog.1.damaged  a segment as it was before its damaged end was cut off
//	rooms/, keys/              the directory, a file per entry
//
// The directory lives in memory and is written through. If that write fails or
// hangs, the store says so in its log output and goes on, so that a full disk
// does not keep players from playing. A write that failed is tried again each second.
type disk struct {
	*diskLogs
	*diskDirectory
	folder *folder
}

const tempSuffix = ".tmp"

// OpenDisk opens a data folder, creating it if need be, and locks it against
// other servers. A nil logger means slog.Default.
func OpenDisk(dir string, logger *slog.Logger) (Store, error) {
	d := &disk{folder: &folder{dir: dir, logger: cmp.Or(logger, slog.Default())}}
	if err := d.open(); err != nil {
		d.folder.close()
		if errors.Is(err, errLocked) {
			return nil, fmt.Errorf("the data folder %s is in use by another server: stop that one, or give this one a folder of its own", dir)
		}
		return nil, fmt.Errorf("open the data folder: %w", err)
	}
	return d, nil
}

func (d *disk) open() (err error) {
	if err := d.folder.create(); err != nil {
		return err
	}
	if d.diskLogs, err = openLogs(d.folder); err != nil {
		return err
	}
	if d.diskDirectory, err = openDirectory(d.folder, d.diskLogs); err != nil {
		return err
	}
	d.folder.saveDirectory = func() {
		d.rooms.saveAll()
		d.keys.saveAll()
	}
	return nil
}

// Shared is false: a data folder has one node.
func (d *disk) Shared() bool { return false }

// Close fences out the writers that are still open, and unlocks the folder.
func (d *disk) Close() error {
	d.fenceAll()
	d.rooms.close()
	d.keys.close()
	return d.folder.close()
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

// tidyDir clears a folder of half-written files and lists the rest.
func tidyDir(dir string) ([]string, error) {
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
