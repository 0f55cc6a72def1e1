package store

import (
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
	"sync/atomic"

	"github.com/tickhall/tickhall/internal/storage"
)

const (
	logSuffix     = ".thlog"
	openSuffix    = ".open"
	damagedSuffix = ".damaged"
	// Each sync in flight takes a thread, so they are limited.
	maxSyncs = 32
)

type diskLogs struct {
	folder *folder
	dir    string
	syncs  chan struct{}

	pruning sync.Mutex
	pruned  atomic.Uint64 // counts the times that space was made

	mu   sync.Mutex // never held across I/O
	logs map[string]*logState
}

// A logState saves listing the folder for each claim and read. Epochs need
// not be kept on disk: the folder's lock has fenced out earlier processes.
type logState struct {
	segments []int    // ascending
	last     int      // the highest number that a segment has had
	damaged  []string // the paths of the copies that were kept
	repaired bool     // damage was cut off the last segment
	open     bool
	epoch    uint64
	writer   *diskLog

	// marking keeps a late sync from writing the marker of a log that is finished.
	marking sync.Mutex
}

func openLogs(f *folder) (*diskLogs, error) {
	d := &diskLogs{folder: f, dir: filepath.Join(f.dir, logsDir), syncs: make(chan struct{}, maxSyncs), logs: map[string]*logState{}}
	names, err := tidyDir(d.dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		room, rest, _ := strings.Cut(name, ".")
		if checkID(room) != nil {
			continue
		}
		n, _ := strconv.Atoi(strings.TrimSuffix(rest, logSuffix))
		switch n = max(n, 1); {
		case name == room+openSuffix:
			d.state(room).open = true
		case name == filepath.Base(d.path(room, n)):
			st := d.state(room)
			st.segments, st.last = append(st.segments, n), max(st.last, n)
		case strings.HasSuffix(name, damagedSuffix):
			st := d.state(room)
			st.damaged = append(st.damaged, filepath.Join(d.dir, name))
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

// Claim implements Logs. It changes a file only to cut off damage that a power loss has left.
func (d *diskLogs) Claim(_ context.Context, room string, epoch uint64) (storage.Log, error) {
	if err := checkID(room); err != nil {
		return nil, err
	}
	w := &diskLog{logs: d, room: room}
	err := d.folder.check()
	if err == nil {
		err = w.claim(epoch)
	}
	if err != nil {
		return nil, fmt.Errorf("claim the log of room %s: %w", room, err)
	}
	return w, nil
}

func (w *diskLog) claim(epoch uint64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.logs
	d.mu.Lock()
	st := d.state(w.room)
	old, oldEpoch, inherited := st.writer, st.epoch, st.open
	var err error
	switch {
	case !st.open && len(st.segments) > 0:
		err = storage.ErrFinished
	case old != nil && epoch <= st.epoch:
		err = storage.ErrFenced
	default:
		w.state = st
		st.open, st.epoch, st.writer = true, epoch, w
	}
	d.mu.Unlock()
	if err != nil || !inherited {
		return err
	}
	if old != nil {
		old.fence()
	}
	if err = w.inherit(); err != nil {
		// The caller will try again with the same epoch.
		d.mu.Lock()
		defer d.mu.Unlock()
		if st.writer == w {
			st.epoch, st.writer = oldEpoch, old
		}
	}
	return err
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
	r, err := d.read(room, segments[max(len(segments)-1, 0):])
	d.mu.Lock()
	defer d.mu.Unlock()
	if st := d.logs[room]; err == nil && st != nil && st.repaired {
		r = storage.RepairedTail{ReadCloser: r}
	}
	return r, err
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
