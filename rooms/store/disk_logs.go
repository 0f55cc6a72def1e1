package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

const (
	logSuffix  = ".thlog"
	openSuffix = ".open"
	// Each sync in flight takes a thread, so they are limited.
	maxSyncs = 32
)

type diskLogs struct {
	dir   string
	syncs chan struct{}

	mu   sync.Mutex // never held across I/O
	logs map[string]*logState
}

// A logState saves listing the folder for each claim and read. Epochs need
// not be kept on disk: the folder's lock has fenced out earlier processes.
type logState struct {
	segments []int // ascending
	open     bool
	epoch    uint64
	writer   *diskLog
}

func openLogs(dir string) (*diskLogs, error) {
	names, err := tidyDir(dir)
	if err != nil {
		return nil, err
	}
	d := &diskLogs{dir: dir, syncs: make(chan struct{}, maxSyncs), logs: map[string]*logState{}}
	for _, name := range names {
		room, rest, _ := strings.Cut(name, ".")
		if checkID(room) != nil {
			continue
		}
		n, _ := strconv.Atoi(strings.TrimSuffix(rest, logSuffix))
		switch n = max(n, 1); name {
		case room + openSuffix:
			d.state(room).open = true
		case filepath.Base(d.path(room, n)):
			st := d.state(room)
			st.segments = append(st.segments, n)
		}
	}
	for _, st := range d.logs {
		slices.Sort(st.segments)
	}
	return d, nil
}

func (d *diskLogs) state(room string) *logState {
	if d.logs[room] == nil {
		d.logs[room] = &logState{}
	}
	return d.logs[room]
}

func (d *diskLogs) path(room string, segment int) string {
	if segment > 1 {
		room += "." + strconv.Itoa(segment)
	}
	return filepath.Join(d.dir, room+logSuffix)
}

func (d *diskLogs) marker(room string) string { return filepath.Join(d.dir, room+openSuffix) }

func (d *diskLogs) segments(room string) []int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if st := d.logs[room]; st != nil {
		return slices.Clone(st.segments)
	}
	return nil
}

// Claim implements Logs. It changes no file: the first append does.
func (d *diskLogs) Claim(_ context.Context, room string, epoch uint64) (storage.Log, error) {
	if err := checkID(room); err != nil {
		return nil, err
	}
	d.mu.Lock()
	st := d.state(room)
	old := st.writer
	var err error
	switch {
	case !st.open && len(st.segments) > 0:
		err = storage.ErrFinished
	case old != nil && epoch <= st.epoch:
		err = storage.ErrFenced
	}
	if err != nil {
		d.mu.Unlock()
		return nil, fmt.Errorf("claim the log of room %s: %w", room, err)
	}
	w := &diskLog{logs: d, room: room}
	st.open, st.epoch, st.writer = true, epoch, w
	d.mu.Unlock()
	if old != nil {
		old.fence()
	}
	return w, nil
}

// fenceAll does not wait for appends in flight, which a stuck disk would
// make endless.
func (d *diskLogs) fenceAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, st := range d.logs {
		if st.writer != nil {
			st.writer.fenced.Store(true)
		}
	}
}

// Read implements Logs.
func (d *diskLogs) Read(_ context.Context, room string) (io.ReadCloser, error) {
	return d.read(room, d.segments(room))
}

// Tail implements Logs. It gives the whole last segment.
func (d *diskLogs) Tail(_ context.Context, room string) (io.ReadCloser, error) {
	segments := d.segments(room)
	return d.read(room, segments[max(len(segments)-1, 0):])
}

func (d *diskLogs) read(room string, segments []int) (io.ReadCloser, error) {
	r := &segmentReader{}
	for _, n := range segments {
		r.paths = append(r.paths, d.path(room, n))
	}
	// The oldest segments may have just been pruned, or deleted by hand.
	for len(r.paths) > 0 {
		if err := r.advance(); err == nil {
			return r, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the log of room %s: %w", room, storage.ErrNotFound)
}

// A segmentReader reads files end to end, with one of them open at a time.
type segmentReader struct {
	file  *os.File
	paths []string
}

func (r *segmentReader) advance() error {
	f, err := os.Open(r.paths[0])
	r.paths = r.paths[1:]
	if err != nil {
		return err
	}
	if r.file != nil {
		r.file.Close()
	}
	r.file = f
	return nil
}

func (r *segmentReader) Read(p []byte) (int, error) {
	for {
		n, err := r.file.Read(p)
		if !errors.Is(err, io.EOF) || len(r.paths) == 0 {
			return n, err
		}
		if err := r.advance(); err != nil {
			return 0, err
		}
	}
}

func (r *segmentReader) Close() error { return r.file.Close() }

type segmentFile struct {
	room     string
	number   int
	size     int64
	modified time.Time
	finished bool // its log is
	needed   bool // to resume its room
}

// files lists every segment, oldest first, and each log's in order.
func (d *diskLogs) files() ([]segmentFile, error) {
	var files []segmentFile
	d.mu.Lock()
	for room, st := range d.logs {
		for i, n := range st.segments {
			files = append(files, segmentFile{room: room, number: n, finished: !st.open, needed: st.open && i == len(st.segments)-1})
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
	files, err := d.files()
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
	files, err := d.files()
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(f segmentFile) bool { return f.needed })
	var total int64
	for _, f := range files {
		total += f.size
	}
	for _, f := range files {
		if total <= keep {
			break
		}
		if err := os.Remove(d.path(f.room, f.number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		total -= f.size
		d.forget(f)
	}
	return nil
}

func (d *diskLogs) forget(f segmentFile) {
	d.mu.Lock()
	defer d.mu.Unlock()
	st := d.state(f.room)
	st.segments = slices.DeleteFunc(st.segments, func(n int) bool { return n == f.number })
	if len(st.segments) == 0 && !st.open {
		delete(d.logs, f.room)
	}
}
