package faults

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/rooms/internal/storetest"
)

// A memory is what the nodes of a simulation store: it stands for a data folder, or if shared for NATS.
type memory struct {
	shared bool

	mu       sync.Mutex
	revision uint64 // of the last write
	logs     map[string]*memLog
	rooms    map[string]storage.Room
	keys     map[string]memKey
	nodes    []*memStore
	watches  map[*memWatch]bool
}

func newMemory(shared bool) *memory {
	return &memory{
		shared: shared, logs: map[string]*memLog{}, rooms: map[string]storage.Room{},
		keys: map[string]memKey{}, watches: map[*memWatch]bool{},
	}
}

// An op is a kind of call to a store.
type op int

const (
	opRead op = iota
	opWrite
	opAppend
)

// A route takes a call to the store and brings its answer back. It calls do at
// most once, and may take time and fail before or after.
type route func(ctx context.Context, o op, do func() error) error

func direct(_ context.Context, _ op, do func() error) error { return do() }

// A memStore is one node's access to a memory.
type memStore struct {
	*memory
	storage.Mailbox
	id    string
	route route

	// The rest is guarded by memory.mu.
	self    storage.Node
	players []storage.Player
	closed  bool
	// condemned says that the others take the node for gone, and that it does not know.
	condemned bool
	// silentSince is when the node last renewed its lease, or zero while it goes on doing so.
	silentSince time.Time
	// known is the list of nodes as it was at silentSince.
	known []storage.Node
}

func (m *memory) open(r route) *memStore {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &memStore{memory: m, id: fmt.Sprintf("node%02d", len(m.nodes)), route: r}
	m.nodes = append(m.nodes, s)
	return s
}

func (s *memStore) call(ctx context.Context, o op, do func() error) error {
	return s.route(ctx, o, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return do()
	})
}

func (s *memStore) Shared() bool { return s.shared }

func (s *memStore) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

type memLog struct {
	epoch    uint64
	claiming *memStore // whose claim is stored and not yet confirmed, so that it may be repeated
	chunks   []storage.Chunk
	finished bool
	revision uint64
	modified time.Time
}

// lastSegment is the index of the chunk that starts it.
func (l *memLog) lastSegment() int {
	for i, c := range slices.Backward(l.chunks) {
		if c.Kind == storage.Segment {
			return i
		}
	}
	return 0
}

func size(chunks []storage.Chunk) (n int64) {
	for _, c := range chunks {
		n += int64(len(c.Data))
	}
	return n
}

func (s *memStore) Claim(ctx context.Context, room string, epoch uint64) (storage.Log, error) {
	w := &memWriter{store: s, epoch: epoch}
	if err := s.call(ctx, opWrite, func() error {
		w.log = cmp.Or(s.logs[room], &memLog{})
		switch {
		case w.log.finished:
			return storage.ErrFinished
		case w.log.epoch > epoch, w.log.epoch == epoch && w.log.claiming != s:
			return storage.ErrFenced
		}
		s.logs[room], w.log.epoch, w.log.claiming = w.log, epoch, s
		return nil
	}); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.log.claiming == s {
		w.log.claiming = nil
	}
	return w, nil
}

func (s *memStore) read(ctx context.Context, room string, pick func(*memLog) []storage.Chunk) (io.ReadCloser, error) {
	var data bytes.Buffer
	if err := s.call(ctx, opRead, func() error {
		if s.logs[room] == nil || len(s.logs[room].chunks) == 0 {
			return storage.ErrNotFound
		}
		for _, c := range pick(s.logs[room]) {
			data.Write(c.Data)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return io.NopCloser(&data), nil
}

func (s *memStore) Read(ctx context.Context, room string) (io.ReadCloser, error) {
	return s.read(ctx, room, func(l *memLog) []storage.Chunk { return l.chunks })
}

// Tail gives as little as it may.
func (s *memStore) Tail(ctx context.Context, room string) (io.ReadCloser, error) {
	return s.read(ctx, room, func(l *memLog) []storage.Chunk {
		segment := l.chunks[l.lastSegment():]
		for i, c := range slices.Backward(segment) {
			if c.Kind == storage.Checkpoint {
				return slices.Concat(segment[:1], segment[i:])
			}
		}
		return segment
	})
}

// byAge lists the rooms whose logs hold data, the last written first.
func (m *memory) byAge() []string {
	rooms := slices.SortedFunc(maps.Keys(m.logs), func(a, b string) int { return cmp.Compare(m.logs[b].revision, m.logs[a].revision) })
	return slices.DeleteFunc(rooms, func(room string) bool { return len(m.logs[room].chunks) == 0 })
}

func (s *memStore) List(ctx context.Context) (infos []storage.LogInfo, err error) {
	err = s.call(ctx, opRead, func() error {
		for _, room := range s.byAge() {
			l := s.logs[room]
			infos = append(infos, storage.LogInfo{Room: room, Size: size(l.chunks), Stored: size(l.chunks), Modified: l.modified, Finished: l.finished})
		}
		return nil
	})
	return infos, err
}

func (s *memStore) Prune(ctx context.Context, keep int64) error {
	return s.call(ctx, opWrite, func() error {
		for _, room := range s.byAge() {
			if l := s.logs[room]; l.finished {
				if keep -= size(l.chunks); keep < 0 {
					delete(s.logs, room)
				}
			} else if keep -= size(l.chunks[:l.lastSegment()]); keep < 0 {
				l.chunks = l.chunks[l.lastSegment():]
			}
		}
		return nil
	})
}

type memWriter struct {
	store *memStore
	log   *memLog
	epoch uint64
	// unconfirmed is a chunk that was stored by an Append that then failed.
	unconfirmed []byte
}

func (w *memWriter) fence() error {
	if w.log.epoch != w.epoch {
		return storage.ErrFenced
	}
	return nil
}

func (w *memWriter) Append(ctx context.Context, c storage.Chunk) error {
	err := w.store.call(ctx, opAppend, func() error {
		switch {
		case w.fence() != nil:
			return w.fence()
		case w.log.finished:
			return storage.ErrFinished
		case w.unconfirmed == nil:
			c.Data = bytes.Clone(c.Data)
			w.store.revision++
			w.log.chunks, w.log.revision, w.log.modified = append(w.log.chunks, c), w.store.revision, time.Now()
			w.unconfirmed = c.Data
		case !bytes.Equal(w.unconfirmed, c.Data):
			return errors.New("another chunk was appended after a failure")
		}
		return nil
	})
	if err == nil {
		w.unconfirmed = nil
	}
	return err
}

// Sync only takes time, since no simulation cuts the power.
func (w *memWriter) Sync(ctx context.Context) error {
	return w.store.route(ctx, opRead, func() error { return nil })
}

func (w *memWriter) Finish(ctx context.Context) error {
	return w.store.call(ctx, opWrite, func() error {
		w.log.finished = w.log.finished || w.fence() == nil
		return w.fence()
	})
}

func (w *memWriter) Close() error { return nil }

func TestTheSimulatedStoreKeepsTheContract(t *testing.T) {
	t.Parallel()
	for name, shared := range map[string]bool{"disk": false, "shared": true} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(*testing.T) func() storage.Store {
				m := newMemory(shared)
				return func() storage.Store { return m.open(direct) }
			})
		})
	}
}
