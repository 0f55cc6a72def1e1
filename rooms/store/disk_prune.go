package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// minSpace is how many bytes are freed at a time on a full disk.
const minSpace = 4 << 20

type segmentFile struct {
	room     string
	number   int
	size     int64
	modified time.Time
	finished bool // its log is
}

// files lists the segments, oldest first, and each log's in order. With spare it
// leaves out those that are needed to resume a room.
func (d *diskLogs) files(spare bool) ([]segmentFile, error) {
	var files []segmentFile
	d.mu.Lock()
	for room, st := range d.logs {
		for i, n := range st.segments {
			if !spare || !st.open || i < len(st.segments)-1 {
				files = append(files, segmentFile{room: room, number: n, finished: !st.open})
			}
		}
	}
	d.mu.Unlock()
	found := files[:0]
	for _, f := range files {
		info, err := os.Stat(d.path(f.room, f.number))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		f.size, f.modified = info.Size(), info.ModTime()
		// A clock that was set back must not get a log's middle pruned.
		if last := len(found) - 1; last >= 0 && found[last].room == f.room && found[last].modified.After(f.modified) {
			f.modified = found[last].modified
		}
		found = append(found, f)
	}
	slices.SortFunc(found, func(a, b segmentFile) int {
		return cmp.Or(a.modified.Compare(b.modified), cmp.Compare(a.room, b.room), cmp.Compare(a.number, b.number))
	})
	return found, nil
}

// List implements Logs.
func (d *diskLogs) List(context.Context) ([]storage.LogInfo, error) {
	files, err := d.files(false)
	var infos []storage.LogInfo
	index := map[string]int{}
	for _, f := range slices.Backward(files) {
		i, ok := index[f.room]
		if !ok {
			i, index[f.room] = len(infos), len(infos)
			infos = append(infos, storage.LogInfo{Room: f.room, Modified: f.modified, Finished: f.finished})
		}
		infos[i].Size += f.size
		infos[i].Stored += f.size
	}
	return infos, err
}

// Prune implements Logs.
func (d *diskLogs) Prune(_ context.Context, keep int64) error {
	// A server with no rooms would not otherwise notice that its folder is gone.
	if err := d.folder.check(); err != nil {
		return err
	}
	d.pruning.Lock()
	defer d.pruning.Unlock()
	files, err := d.files(true)
	if err != nil {
		return err
	}
	excess := -keep
	for _, f := range files {
		excess += f.size
	}
	_, err = d.remove(files, excess)
	return err
}

// withSpace calls write, which needs about size bytes, and while that finds the
// disk full, deletes the oldest logs that can be spared and calls it again.
func (d *diskLogs) withSpace(size int, write func() error) error {
	for {
		pruned := d.pruned.Load()
		if err := write(); !diskFull(err) || !d.makeSpace(pruned, max(int64(size), minSpace)) {
			return err
		}
	}
}

// makeSpace reports whether any was made since pruned was read, so that all the
// rooms that find the disk full together prune it once.
func (d *diskLogs) makeSpace(pruned uint64, want int64) bool {
	d.pruning.Lock()
	defer d.pruning.Unlock()
	if d.pruned.Load() != pruned {
		return true
	}
	// The caller reports that the disk is full, which says more than these errors would.
	files, _ := d.files(true)
	freed, _ := d.remove(files, want)
	if freed == 0 {
		return false
	}
	d.pruned.Add(1)
	d.folder.logger.Warn("the disk is full, so the oldest finished logs were deleted: free some space, or lower limits.logs", "bytes", freed)
	return true
}

// remove deletes files in order, until it has freed want bytes.
func (d *diskLogs) remove(files []segmentFile, want int64) (freed int64, err error) {
	for _, f := range files {
		if freed >= want {
			break
		}
		if err := os.Remove(d.path(f.room, f.number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return freed, err
		}
		freed += f.size
		for _, path := range d.forget(f.room, f.number) {
			os.Remove(path)
		}
	}
	return freed, nil
}

// forget notes that a segment is gone. With the last of a finished log, it
// returns the paths of that log's damaged copies.
func (d *diskLogs) forget(room string, segment int) (damaged []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	st := d.state(room)
	st.segments = slices.DeleteFunc(st.segments, func(n int) bool { return n == segment })
	if len(st.segments) > 0 || st.open {
		return nil
	}
	delete(d.logs, room)
	return st.damaged
}
