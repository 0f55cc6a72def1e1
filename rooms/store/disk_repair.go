package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/tickhall/tickhall/internal/thlog"
)

// A power loss can leave anything in the part of a log that was not yet synced:
// holes, stale blocks, and good records after them. The marker file says where
// that part begins, so that such damage is told from damage to synced data.

const (
	// pageSize is how much the system writes at a time. An append rewrites the synced
	// bytes that share its first page, so a power loss can take those too.
	pageSize = 4096
	// unmarkedTail is how much counts as unsynced in a log whose marker says nothing.
	unmarkedTail = 64 << 10
)

// A mark says that a segment is synced up to an offset. It is written after the
// sync and is not synced itself, so it may say too little and never too much.
type mark struct {
	segment int
	offset  int64
}

// encode always gives the same length, so that a mark can be overwritten in place.
func (m mark) encode() []byte {
	line := fmt.Appendf(nil, "segment %10d synced %19d", m.segment, m.offset)
	return fmt.Appendf(line, " crc %08x\n", crc32.ChecksumIEEE(line))
}

func readMark(path string) (m mark, ok bool) {
	data, _ := os.ReadFile(path) // A marker that cannot be read says nothing.
	if _, err := fmt.Sscanf(string(data), "segment %d synced %d", &m.segment, &m.offset); err != nil || !slices.Equal(data, m.encode()) {
		return mark{}, false
	}
	return m, true
}

// writeMark creates the marker if need be.
func (w *diskLog) writeMark(m mark) error {
	w.state.marking.Lock()
	defer w.state.marking.Unlock()
	if w.fenced.Load() {
		return nil
	}
	f, err := os.OpenFile(w.logs.marker(w.room), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(m.encode())
	return errors.Join(err, f.Close())
}

// A scan is what reading a segment has shown.
type scan struct {
	good      int64 // where the records that are whole and unharmed end
	examined  int64 // where the bytes end that a damaged record was judged by
	size      int64
	resumable bool  // they include a keyframe
	err       error // why the reading stopped there, unless the file just ends
}

func scanSegment(path string) (sc scan) {
	f, err := os.Open(path)
	if err != nil {
		return scan{err: err}
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return scan{err: err}
	}
	s := thlog.NewScanner(f, 0)
	for err == nil {
		var rec thlog.Record
		rec, err = s.Next()
		sc.resumable = sc.resumable || err == nil && rec.Kind == thlog.KindKeyframe
	}
	if sc.good, sc.examined, sc.size = s.Offset(), s.Examined(), info.Size(); !errors.Is(err, io.EOF) {
		sc.err = err
	}
	return sc
}

// inherit looks at what an earlier writer left, and cuts off damage to its
// unsynced end. Other damage stays, for whoever reads the log to report.
func (w *diskLog) inherit() error {
	d := w.logs
	log := d.folder.logger.With("room", w.room)
	m, marked := readMark(d.marker(w.room))
	for _, n := range d.segments(w.room) {
		if _, err := os.Stat(d.path(w.room, n)); errors.Is(err, fs.ErrNotExist) {
			d.forget(w.room, n)
		} else {
			w.segment = n
		}
	}
	if m.segment > w.segment && m.offset > 0 {
		log.Error("the last segment of the room's log has been deleted", "file", d.path(w.room, m.segment))
	}
	if w.segment == 0 {
		return nil
	}
	path := d.path(w.room, w.segment)
	w.found = scanSegment(path)
	var synced int64
	switch {
	case !marked:
		w.unsynced = max(w.found.size-unmarkedTail, 0)
	case m.segment > w.segment:
		synced, w.unsynced = w.found.size, w.found.size
	case m.segment == w.segment:
		if synced, w.unsynced = m.offset, m.offset; w.found.size > synced {
			w.unsynced -= synced % pageSize
		}
	}

	// The record that spans the start of the unsynced part may be damaged within that part.
	_, damaged := errors.AsType[*thlog.DamageError](w.found.err)
	switch {
	case !w.found.resumable && w.found.err != nil:
		return nil
	case damaged && w.found.examined > w.unsynced:
	case w.found.err == nil && w.found.good < synced:
		// A reader would take this for the torn tail of any crash.
	default:
		return nil
	}
	cause, lost := w.found.err, max(w.found.size, synced)-w.found.good
	kept, err := w.cutDamage()
	if err != nil {
		return err
	}
	if w.found.good < synced {
		log.Error("the log has lost data that was synced, and goes on from its last good record: check the disk", "file", path, "bytes", lost, "kept", kept, "error", cause)
	} else {
		log.Warn("the unsynced end of the log is damaged, as after a power loss, and the log goes on from its last good record", "file", path, "bytes", lost, "kept", kept, "error", cause)
	}
	return nil
}

// cutDamage keeps a copy of the last segment, and then cuts it back to its good records.
func (w *diskLog) cutDamage() (kept string, err error) {
	d := w.logs
	path := d.path(w.room, w.segment)
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for n := 1; kept == "" || err == nil; n++ {
		kept = fmt.Sprint(path, ".", n, damagedSuffix)
		_, err = os.Lstat(kept)
	}
	if err := d.withSpace(len(data), func() error { return writeWhole(kept, data, true) }); err != nil {
		return "", err
	}
	d.mu.Lock()
	w.state.damaged, w.state.repaired = append(w.state.damaged, kept), true
	d.mu.Unlock()
	if err := syncDir(d.dir); err != nil {
		return "", err
	}
	// A mark past the end would vouch for whatever is appended there next.
	w.unsynced = min(w.unsynced, w.found.good)
	if err := errors.Join(os.Truncate(path, w.found.good), w.writeMark(mark{w.segment, w.unsynced})); err != nil {
		return "", err
	}
	w.found.size, w.found.err = w.found.good, nil
	return kept, nil
}
