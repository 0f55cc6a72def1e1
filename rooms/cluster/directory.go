package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// The bucket's keys are one of these and a name.
const (
	nodePrefix = "node."
	roomPrefix = "room."
	keyPrefix  = "key."
)

// directory implements storage.Directory.
type directory struct {
	storage.Mailbox

	bucket   *bucket
	id       string
	settings atomic.Pointer[settings]
	players  presence

	// The rest is guarded by bucket.mu.
	self          storage.Node
	renewed       time.Time // when this node's lease last was
	renewalFailed bool      // since then, for another reason than a full NATS
	steadySince   time.Time // from when on the others' silence counts against them
	leases        map[string]*lease
	unheard       map[string]bool // nodes that Gone was asked about, and knew nothing of
	rooms         map[string]storage.Room
	watchers      map[*watcher]bool
}

func newDirectory(b *bucket) (*directory, error) {
	d := &directory{
		bucket: b, id: strings.ToLower(rand.Text()[:12]),
		leases: map[string]*lease{}, unheard: map[string]bool{},
		rooms: map[string]storage.Room{}, watchers: map[*watcher]bool{},
	}
	b.changed = d.changed
	_, err := b.conn.Subscribe(d.playersSubject(d.id), d.answerPeer)
	return d, err
}

func (d *directory) NodeID() string     { return d.id }
func (d *directory) SigningKey() []byte { return slices.Clone(d.settings.Load().SigningKey) }

// changed keeps the decoded forms in step with the bucket's copy.
func (d *directory) changed(key string, e entry) {
	if id, ok := strings.CutPrefix(key, nodePrefix); ok {
		d.leaseChanged(id, e)
	}
	// Watchers must not act on an old entry that is about to be replaced.
	id, ok := strings.CutPrefix(key, roomPrefix)
	if !ok || d.bucket.restoring() {
		return
	}
	change := storage.RoomChange{Room: storage.Room{ID: id}, Deleted: e.value == nil}
	if change.Deleted {
		if _, listed := d.rooms[id]; !listed {
			return
		}
		delete(d.rooms, id)
	} else {
		var err error
		if change.Room, err = decodeRoom(e); err != nil {
			d.bucket.log.Warn("ignoring a directory entry", "room", id, "error", err)
			return
		}
		d.rooms[id] = change.Room
	}
	for w := range d.watchers {
		w.add(change)
	}
}

func decodeRoom(e entry) (storage.Room, error) {
	r := storage.Room{Revision: e.revision}
	err := json.Unmarshal(e.value, &r)
	return r, err
}

func checkRoomID(id string) error {
	if !validToken.MatchString(id) {
		return fmt.Errorf("the room ID %q is not 1 to 64 ASCII letters, digits, hyphens and underscores", id)
	}
	return nil
}

func (d *directory) Room(ctx context.Context, id string) (storage.Room, error) {
	if checkRoomID(id) != nil {
		return storage.Room{}, fmt.Errorf("room %q: %w", id, storage.ErrNotFound)
	}
	e, err := d.bucket.read(ctx, roomPrefix+id)
	if err != nil {
		return storage.Room{}, fmt.Errorf("room %s: %w", id, err)
	}
	return decodeRoom(e)
}

func (d *directory) Rooms(context.Context) ([]storage.Room, error) {
	d.bucket.mu.Lock()
	rooms := slices.Collect(maps.Values(d.rooms))
	d.bucket.mu.Unlock()
	slices.SortFunc(rooms, func(a, b storage.Room) int { return cmp.Compare(a.ID, b.ID) })
	return rooms, nil
}

func (d *directory) PutRoom(ctx context.Context, r storage.Room) (uint64, error) {
	if err := checkRoomID(r.ID); err != nil {
		return 0, err
	}
	value, err := json.Marshal(r)
	if err != nil {
		return 0, err
	}
	return d.bucket.swap(ctx, roomPrefix+r.ID, value, r.Revision)
}

func (d *directory) DeleteRoom(ctx context.Context, id string, revision uint64) error {
	if err := checkRoomID(id); err != nil {
		return err
	}
	_, err := d.bucket.swap(ctx, roomPrefix+id, nil, revision)
	return err
}

// A watcher is the changes that one caller of WatchRooms has yet to receive,
// at most one to a room. It is guarded by bucket.mu.
type watcher struct {
	order  []string
	latest map[string]storage.RoomChange
	wake   chan struct{}
}

func (w *watcher) add(c storage.RoomChange) {
	if _, waiting := w.latest[c.Room.ID]; !waiting {
		w.order = append(w.order, c.Room.ID)
	}
	w.latest[c.Room.ID] = c
	signal(w.wake, struct{}{})
}

func (d *directory) WatchRooms(ctx context.Context) (<-chan storage.RoomChange, error) {
	w := &watcher{latest: map[string]storage.RoomChange{}, wake: make(chan struct{}, 1)}
	mu := &d.bucket.mu
	mu.Lock()
	defer mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(d.rooms)) {
		w.add(storage.RoomChange{Room: d.rooms[id]})
	}
	d.watchers[w] = true

	out := make(chan storage.RoomChange)
	go func() {
		defer func() {
			mu.Lock()
			delete(d.watchers, w)
			mu.Unlock()
			close(out)
		}()
		for {
			select {
			case <-ctx.Done():
				return
			case <-w.wake:
			}
			mu.Lock()
			order, latest := w.order, w.latest
			w.order, w.latest = nil, map[string]storage.RoomChange{}
			mu.Unlock()
			for _, id := range order {
				select {
				case <-ctx.Done():
					return
				case out <- latest[id]:
				}
			}
		}
	}()
	return out, nil
}

// bucketKey turns any text into a key that NATS accepts.
func bucketKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return keyPrefix + base64.RawURLEncoding.EncodeToString(sum[:])
}

// A matchmaking key's value is stored after this, since empty means deleted.
const valuePrefix = "="

func (d *directory) Key(ctx context.Context, key string) (string, uint64, error) {
	e, err := d.bucket.read(ctx, bucketKey(key))
	if err != nil {
		return "", 0, fmt.Errorf("key %q: %w", key, err)
	}
	return strings.TrimPrefix(string(e.value), valuePrefix), e.revision, nil
}

func (d *directory) PutKey(ctx context.Context, key, value string, revision uint64) (uint64, error) {
	return d.bucket.swap(ctx, bucketKey(key), []byte(valuePrefix+value), revision)
}

func (d *directory) DeleteKey(ctx context.Context, key string, revision uint64) error {
	_, err := d.bucket.swap(ctx, bucketKey(key), nil, revision)
	return err
}
