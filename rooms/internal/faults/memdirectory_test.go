package faults

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// leaseTime is how long a node is silent before the others take it for gone, and before it knows that itself.
const leaseTime = 1500 * time.Millisecond

func (s *memStore) NodeID() string     { return s.id }
func (s *memStore) SigningKey() []byte { return bytes.Repeat([]byte{7}, 32) }

// setSilent stops or restarts the node's lease, and its news of the others.
func (s *memStore) setSilent(silent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !silent {
		s.silentSince = time.Time{}
	} else if s.silentSince.IsZero() {
		s.known = s.listNodes()
		s.silentSince = time.Now()
	}
}

func (s *memStore) setCondemned(condemned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.condemned = condemned
}

func (s *memStore) silentFor(d time.Duration) bool {
	return !s.silentSince.IsZero() && time.Since(s.silentSince) >= d
}

func (s *memStore) CutOff() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shared && s.silentFor(leaseTime)
}

func (s *memStore) lapsed(other *memStore) bool {
	return other != s && (!s.shared || other.closed || other.condemned || other.silentFor(leaseTime))
}

func (s *memStore) Gone(node string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.nodes, func(n *memStore) bool { return n.id == node })
	return !s.silentFor(0) && (i < 0 || s.lapsed(s.nodes[i]))
}

func (s *memStore) Announce(ctx context.Context, n storage.Node) error {
	n.ID = s.id
	return s.call(ctx, opRead, func() error {
		s.self = n
		return nil
	})
}

func (s *memStore) listNodes() (nodes []storage.Node) {
	if s.silentFor(0) {
		return slices.Clone(s.known)
	}
	for _, n := range s.nodes {
		if n.self.ID != "" && !s.lapsed(n) {
			nodes = append(nodes, n.self)
		}
	}
	return nodes
}

func (s *memStore) Nodes(context.Context) ([]storage.Node, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listNodes(), nil
}

func (s *memStore) SetPlayers(_ context.Context, players []storage.Player) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.players = slices.Clone(players)
	return nil
}

func (s *memStore) Players(context.Context) (players []storage.Player, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.nodes {
		if !s.lapsed(n) {
			players = append(players, n.players...)
		}
	}
	return players, nil
}

func (s *memStore) Send(ctx context.Context, node string, msg []byte) (answer []byte, err error) {
	s.mu.Lock()
	i := slices.IndexFunc(s.nodes, func(n *memStore) bool { return n.id == node && !n.closed })
	nodes := s.nodes
	s.mu.Unlock()
	if i < 0 {
		return nil, storage.ErrNotFound
	}
	err = s.route(ctx, opRead, func() error {
		return nodes[i].route(ctx, opRead, func() (err error) {
			answer, err = nodes[i].Deliver(ctx, msg)
			return err
		})
	})
	return answer, err
}

func (s *memStore) Room(ctx context.Context, id string) (r storage.Room, err error) {
	if err := s.call(ctx, opRead, func() error {
		if r = s.rooms[id]; r.Revision == 0 {
			return storage.ErrNotFound
		}
		return nil
	}); err != nil {
		return storage.Room{}, err
	}
	return r, nil
}

// Rooms answers at once, as a node does from its copy of the directory.
func (s *memStore) Rooms(context.Context) (rooms []storage.Room, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.silentFor(0) {
		return nil, errUnreachable
	}
	for _, id := range slices.Sorted(maps.Keys(s.rooms)) {
		rooms = append(rooms, s.rooms[id])
	}
	return rooms, nil
}

// swap makes a change if an entry has the revision that the caller names, and gives the new one.
func (s *memStore) swap(ctx context.Context, want uint64, current func() uint64, change func(revision uint64)) (revision uint64, err error) {
	if err := s.call(ctx, opWrite, func() error {
		if current() != want {
			return storage.ErrConflict
		}
		s.revision++
		revision = s.revision
		change(revision)
		return nil
	}); err != nil {
		return 0, err
	}
	return revision, nil
}

func (s *memStore) PutRoom(ctx context.Context, r storage.Room) (uint64, error) {
	return s.swap(ctx, r.Revision, func() uint64 { return s.rooms[r.ID].Revision }, func(revision uint64) {
		r.Listing, r.Revision = bytes.Clone(r.Listing), revision
		s.rooms[r.ID] = r
		s.changed(r.ID)
	})
}

func (s *memStore) DeleteRoom(ctx context.Context, id string, revision uint64) error {
	_, err := s.swap(ctx, revision, func() uint64 { return s.rooms[id].Revision }, func(uint64) {
		delete(s.rooms, id)
		s.changed(id)
	})
	return err
}

type memKey struct {
	value    string
	revision uint64
}

func (s *memStore) Key(ctx context.Context, key string) (string, uint64, error) {
	var k memKey
	if err := s.call(ctx, opRead, func() error {
		if k = s.keys[key]; k.revision == 0 {
			return storage.ErrNotFound
		}
		return nil
	}); err != nil {
		return "", 0, err
	}
	return k.value, k.revision, nil
}

func (s *memStore) PutKey(ctx context.Context, key, value string, revision uint64) (uint64, error) {
	return s.swap(ctx, revision, func() uint64 { return s.keys[key].revision }, func(revision uint64) { s.keys[key] = memKey{value, revision} })
}

func (s *memStore) DeleteKey(ctx context.Context, key string, revision uint64) error {
	_, err := s.swap(ctx, revision, func() uint64 { return s.keys[key].revision }, func(uint64) { delete(s.keys, key) })
	return err
}

// A memWatch has the rooms whose changes one receiver has yet to get.
type memWatch struct {
	dirty map[string]bool
	wake  chan struct{}
}

func (w *memWatch) mark(id string) {
	w.dirty[id] = true
	signal(w.wake)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (m *memory) changed(id string) {
	for w := range m.watches {
		w.mark(id)
	}
}

func (s *memStore) WatchRooms(ctx context.Context) (<-chan storage.RoomChange, error) {
	w := &memWatch{dirty: map[string]bool{}, wake: make(chan struct{}, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.rooms {
		w.mark(id)
	}
	s.watches[w] = true
	out := make(chan storage.RoomChange)
	go func() {
		defer close(out)
		for ctx.Err() == nil {
			select {
			case <-w.wake:
				s.forward(ctx, w, out)
			case <-ctx.Done():
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watches, w)
	}()
	return out, nil
}

// forward sends the changes so far. They take the route that calls take, and so come late in the same ways.
func (s *memStore) forward(ctx context.Context, w *memWatch, out chan<- storage.RoomChange) {
	changes := map[string]storage.RoomChange{}
	for ctx.Err() == nil && s.call(ctx, opRead, func() error {
		for id := range w.dirty {
			r, exists := s.rooms[id]
			r.ID = id
			changes[id] = storage.RoomChange{Room: r, Deleted: !exists}
		}
		clear(w.dirty)
		return nil
	}) != nil {
		sleep(ctx, 50*time.Millisecond)
	}
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		select {
		case out <- changes[id]:
		case <-ctx.Done():
		}
	}
}
