// Package directory is a node's view of which room is where: entries, matchmaking
// keys, placement, orphans and presence. It is the only caller of the store's
// directory. It runs no room, and its methods that take a context may wait for the
// store, so no tick may call them.
package directory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
)

// Config describes the node.
type Config struct {
	Store storage.Directory
	// Clustered says that other nodes use the store too.
	Clustered bool
	// URL is where other nodes send clients to reach this one.
	URL   string
	Games []engine.Rules
	// NoResume leaves the rooms of earlier runs as they are in the store.
	NoResume bool
	// Go runs a task that the node waits for before it stops. Patient bounds one of its calls to the store.
	Go      func(func())
	Patient func() (context.Context, context.CancelFunc)
	Logger  *slog.Logger
}

// A Directory is safe for concurrent use.
type Directory struct {
	// Node is this node's ID.
	Node      string
	Clustered bool
	*Catalog

	cfg    Config
	store  storage.Directory
	offers []storage.Rules

	announcing chan struct{} // holds a value while an announcement is written
	announced  storage.Node

	mu        sync.Mutex
	adoptions map[string]*adoption
}

// New does not touch the store.
func New(cfg Config) *Directory {
	return &Directory{
		Node: cfg.Store.NodeID(), Clustered: cfg.Clustered, Catalog: newCatalog(), cfg: cfg, store: cfg.Store, offers: offers(cfg.Games),
		announcing: make(chan struct{}, 1), adoptions: map[string]*adoption{},
	}
}

// SigningKey is the secret that all nodes share. It can change after the store was lost.
func (d *Directory) SigningKey() []byte { return d.store.SigningKey() }

// CutOff reports whether other nodes may be taking this one's rooms over.
func (d *Directory) CutOff() bool { return d.store.CutOff() }

// Watch reads all entries into the catalog and returns them. Until life ends it
// then keeps the catalog current, and calls changed with each new state of an entry.
func (d *Directory) Watch(ctx, life context.Context, changed func(storage.Room)) ([]storage.Room, error) {
	entries, err := d.store.Rooms(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the room directory: %w", err)
	}
	for _, e := range entries {
		d.list(e)
	}
	changes, err := d.store.WatchRooms(life)
	if err != nil {
		return nil, fmt.Errorf("watching the room directory: %w", err)
	}
	d.cfg.Go(func() {
		for change := range changes {
			if change.Deleted {
				d.remove(change.Room.ID)
				continue
			}
			d.list(change.Room)
			changed(change.Room)
		}
	})
	return entries, nil
}

func (d *Directory) list(e storage.Room) {
	if !d.Disowned(e) {
		c := ReadCard(e)
		c.Orphan = d.Orphaned(e)
		d.put(&c)
	}
}

var roomID = regexp.MustCompile(`^[\w-]{1,64}$`)

// Room reads an entry from the store, or gives storage.ErrNotFound. The ID may be any text.
func (d *Directory) Room(ctx context.Context, id string) (storage.Room, error) {
	if !roomID.MatchString(id) {
		return storage.Room{}, storage.ErrNotFound
	}
	return d.store.Room(ctx, id)
}

// Offer asks another node to resume a room. It gives storage.ErrConflict if the entry has changed.
func (d *Directory) Offer(ctx context.Context, e storage.Room, node string) error {
	e.State, e.Node = storage.Moving, node
	_, err := d.store.PutRoom(ctx, e)
	return err
}

// Strike counts a crash against the room that blamed picks, and returns that room.
func (d *Directory) Strike(ctx context.Context, blamed func(room string) bool, counts bool) (guilty storage.Room, err error) {
	entries, err := d.store.Rooms(ctx)
	for _, e := range entries {
		if !blamed(e.ID) {
			continue
		}
		if counts {
			_, err = d.amend(ctx, e, func(e *storage.Room) bool {
				e.Strikes++
				return true
			})
		}
		if errors.Is(err, storage.ErrNotFound) {
			err = nil
		}
		return e, err
	}
	return guilty, err
}

// amend changes an entry, reading it again for as long as others get in first.
// If change returns false, the error is storage.ErrFenced.
func (d *Directory) amend(ctx context.Context, e storage.Room, change func(*storage.Room) bool) (storage.Room, error) {
	for {
		changed := e
		if !change(&changed) {
			return e, storage.ErrFenced
		}
		revision, err := d.store.PutRoom(ctx, changed)
		if err == nil {
			changed.Revision = revision
			return changed, nil
		}
		if !errors.Is(err, storage.ErrConflict) {
			return e, err
		}
		fresh, err := d.store.Room(ctx, e.ID)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return e, err
		}
		e = fresh
	}
}

// take waits for a lock that is held across calls to the store.
func take(ctx context.Context, lock chan<- struct{}) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// encode is for this package's own types, all of which encode.
func encode(v any) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

func since(unixMilli int64) time.Duration { return time.Since(time.UnixMilli(unixMilli)) }
