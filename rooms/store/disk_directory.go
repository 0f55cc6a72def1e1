package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/tickhall/tickhall/internal/storage"
)

type diskDirectory struct {
	storage.Mailbox

	id    string
	key   []byte
	rooms table[storage.Room]
	keys  table[string]
	// watches is guarded by rooms.mu.
	watches map[*watch]struct{}

	mu      sync.Mutex
	nodes   []storage.Node
	players []storage.Player
}

// A watch holds the IDs of the entries that its receiver has yet to see.
type watch struct {
	dirty map[string]struct{}
	wake  chan struct{}
}

func openDirectory(f *folder, logs *diskLogs) (*diskDirectory, error) {
	d := &diskDirectory{id: rand.Text()[:12], key: f.key, watches: map[*watch]struct{}{}}
	// A write finds its folder in place, and space if any log can be spared.
	prepare := func(write func() error) error {
		if err := f.check(); err != nil {
			return err
		}
		return logs.withSpace(0, write)
	}
	d.rooms = table[storage.Room]{
		dir: filepath.Join(f.dir, roomsDir), logger: f.logger, prepare: prepare,
		alike: sameButListing, changed: d.roomChanged,
	}
	d.keys = table[string]{
		dir: filepath.Join(f.dir, keysDir), logger: f.logger, prepare: prepare,
		alike:   func(a, b string) bool { return a == b },
		changed: func(string) {},
	}
	return d, errors.Join(d.rooms.load(), d.keys.load())
}

func sameButListing(a, b storage.Room) bool {
	a.Listing, a.Revision = b.Listing, b.Revision
	return reflect.DeepEqual(a, b)
}

// NodeID implements Directory.
func (d *diskDirectory) NodeID() string { return d.id }

// SigningKey implements Directory.
func (d *diskDirectory) SigningKey() []byte { return bytes.Clone(d.key) }

// Gone implements Directory. The folder's lock proves every other node gone.
func (d *diskDirectory) Gone(node string) bool { return node != d.id }

// CutOff implements Directory. Nobody can take over from the holder of the lock.
func (d *diskDirectory) CutOff() bool { return false }

// Announce implements Directory.
func (d *diskDirectory) Announce(_ context.Context, n storage.Node) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	n.ID = d.id
	d.nodes = []storage.Node{n}
	return nil
}

// Nodes implements Directory.
func (d *diskDirectory) Nodes(context.Context) ([]storage.Node, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.nodes), nil
}

// SetPlayers implements Directory.
func (d *diskDirectory) SetPlayers(_ context.Context, players []storage.Player) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.players = slices.Clone(players)
	return nil
}

// Players implements Directory.
func (d *diskDirectory) Players(context.Context) ([]storage.Player, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.players), nil
}

// Send implements Directory.
func (d *diskDirectory) Send(ctx context.Context, node string, msg []byte) ([]byte, error) {
	if node != d.id {
		return nil, fmt.Errorf("send to node %q: %w", node, storage.ErrNotFound)
	}
	return d.Deliver(ctx, msg)
}

// Room implements Directory.
func (d *diskDirectory) Room(_ context.Context, id string) (storage.Room, error) {
	r, revision, err := d.rooms.get(id)
	r.Revision = revision
	return r, err
}

// Rooms implements Directory.
func (d *diskDirectory) Rooms(context.Context) ([]storage.Room, error) {
	d.rooms.mu.Lock()
	defer d.rooms.mu.Unlock()
	var rooms []storage.Room
	for _, id := range slices.Sorted(maps.Keys(d.rooms.rows)) {
		r := d.rooms.rows[id]
		r.Value.Revision = r.revision
		rooms = append(rooms, r.Value)
	}
	return rooms, nil
}

// PutRoom implements Directory.
func (d *diskDirectory) PutRoom(_ context.Context, r storage.Room) (uint64, error) {
	if err := checkID(r.ID); err != nil {
		return 0, err
	}
	r.Listing = bytes.Clone(r.Listing)
	return d.rooms.swap(r.ID, r.Revision, &r)
}

// DeleteRoom implements Directory.
func (d *diskDirectory) DeleteRoom(_ context.Context, id string, revision uint64) error {
	_, err := d.rooms.swap(id, revision, nil)
	return err
}

// Key implements Directory.
func (d *diskDirectory) Key(_ context.Context, key string) (string, uint64, error) {
	return d.keys.get(key)
}

// PutKey implements Directory.
func (d *diskDirectory) PutKey(_ context.Context, key, value string, revision uint64) (uint64, error) {
	return d.keys.swap(key, revision, &value)
}

// DeleteKey implements Directory.
func (d *diskDirectory) DeleteKey(_ context.Context, key string, revision uint64) error {
	_, err := d.keys.swap(key, revision, nil)
	return err
}

func (d *diskDirectory) roomChanged(id string) {
	for w := range d.watches {
		w.mark(id)
	}
}

func (w *watch) mark(id string) {
	w.dirty[id] = struct{}{}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// WatchRooms implements Directory.
func (d *diskDirectory) WatchRooms(ctx context.Context) (<-chan storage.RoomChange, error) {
	w := &watch{dirty: map[string]struct{}{}, wake: make(chan struct{}, 1)}
	d.rooms.mu.Lock()
	defer d.rooms.mu.Unlock()
	for id := range d.rooms.rows {
		w.mark(id)
	}
	d.watches[w] = struct{}{}
	out := make(chan storage.RoomChange)
	go func() {
		defer close(out)
		d.forward(ctx, w, out)
		d.rooms.mu.Lock()
		defer d.rooms.mu.Unlock()
		delete(d.watches, w)
	}()
	return out, nil
}

func (d *diskDirectory) forward(ctx context.Context, w *watch, out chan<- storage.RoomChange) {
	for {
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
		d.rooms.mu.Lock()
		ids := slices.Sorted(maps.Keys(w.dirty))
		clear(w.dirty)
		d.rooms.mu.Unlock()
		for _, id := range ids {
			r, err := d.Room(ctx, id)
			r.ID = id
			select {
			case out <- storage.RoomChange{Room: r, Deleted: err != nil}:
			case <-ctx.Done():
				return
			}
		}
	}
}
