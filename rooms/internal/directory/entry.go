package directory

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
)

const (
	// MaxStrikes is how many resumes of one room may end by killing the process.
	// A room that has that many is not resumed again.
	MaxStrikes = 3
	// relistEvery is the least time between two writes of a room's listing.
	relistEvery = 200 * time.Millisecond
)

// An Entry is a room's place in the directory, for as long as this node owns the
// room. It is safe for concurrent use. Its writes give storage.ErrFenced once
// another node has claimed the room.
type Entry struct {
	d     *Directory
	found storage.Room // as it was before the claim
	epoch atomic.Uint64
	made  time.Time // when the claim listed a new room; otherwise zero

	turn    chan struct{} // holds a value during a write, and guards the next two
	stored  storage.Room
	settled bool // the room has had its last word

	mu                sync.Mutex // never held across a call to the store
	describe          func() (storage.Rules, Listing)
	stale, publishing bool
}

// Claim makes this node the owner of a room, new or not. It gives
// storage.ErrConflict if the directory has moved on since e was read.
func (d *Directory) Claim(ctx context.Context, e storage.Room) (*Entry, error) {
	next := e
	// From now on the log may hold what only this engine can read.
	next.State, next.Reason, next.Rules = storage.Running, "", atRevision(e.Rules, engine.LatestRevision)
	return d.claim(ctx, e, next)
}

// Seize is Claim for a room that is to be ended without running. Until End, the room stays as it was.
func (d *Directory) Seize(ctx context.Context, e storage.Room) (*Entry, error) {
	return d.claim(ctx, e, e)
}

func (d *Directory) claim(ctx context.Context, found, e storage.Room) (_ *Entry, err error) {
	entry := &Entry{d: d, found: found, turn: make(chan struct{}, 1)}
	e.Node, e.Epoch = d.Node, e.Epoch+1
	if e.Revision, err = d.store.PutRoom(ctx, e); err != nil {
		return nil, err
	}
	if entry.stored = e; found.Revision == 0 {
		entry.made = time.Now()
	}
	entry.epoch.Store(e.Epoch)
	return entry, nil
}

// NewRoom is the entry to claim for a room that is being created.
func NewRoom(rules storage.Rules, l Listing) storage.Room {
	return storage.Room{ID: l.ID, Name: l.Name, Rules: rules, Listing: encode(l)}
}

// ID is the room's.
func (e *Entry) ID() string { return e.found.ID }

// Card is the entry as it was before the claim.
func (e *Entry) Card() *Card { return new(ReadCard(e.found)) }

// Epoch is what the room claims its log with.
func (e *Entry) Epoch() uint64 { return e.epoch.Load() }

// Describe says where each later write gets the room's rules and listing. Any goroutine may call f.
func (e *Entry) Describe(f func() (storage.Rules, Listing)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.describe = f
}

// Relist has the listing written soon. It does not wait, so a tick may call it.
func (e *Entry) Relist() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stale = true; !e.publishing {
		e.publishing = true
		e.d.cfg.Go(e.publish)
	}
}

// publish writes the listing for as long as it keeps changing.
func (e *Entry) publish() {
	// A new room has just been listed, and its players arrive together. One write is to show them all.
	time.Sleep(time.Until(e.made.Add(relistEvery)))
	for failed := false; e.takeStale(failed); {
		ctx, cancel := e.d.cfg.Patient()
		next := time.After(relistEvery)
		err := e.write(ctx, false, func(*storage.Room) {})
		failed = err != nil && !errors.Is(err, storage.ErrFenced) && !errors.Is(err, storage.ErrNotFound)
		select {
		case <-next:
		case <-ctx.Done():
		}
		stopped := errors.Is(ctx.Err(), context.Canceled)
		if cancel(); stopped {
			return
		}
	}
}

func (e *Entry) takeStale(failed bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.publishing, e.stale = (e.stale || failed) && e.describe != nil, false
	return e.publishing
}

// Forget stops the writing of listings, for a room that this node is done with.
func (e *Entry) Forget() { e.Describe(nil) }

// write updates the entry. After a last write, later ones do nothing.
func (e *Entry) write(ctx context.Context, last bool, change func(*storage.Room)) (err error) {
	if err := take(ctx, e.turn); err != nil {
		return err
	}
	defer func() { <-e.turn }()
	if e.settled {
		return nil
	}
	e.settled = last
	e.stored, err = e.d.amend(ctx, e.stored, func(r *storage.Room) bool {
		mine := e.own(r)
		change(r)
		return mine
	})
	return err
}

// own brings r up to date, and reports whether it is still this node's. A lower
// epoch than the room's own is from a store that was put back from a backup.
func (e *Entry) own(r *storage.Room) bool {
	mine := r.Epoch <= e.Epoch()
	r.State, r.Node, r.Epoch, r.Reason = storage.Running, e.d.Node, e.Epoch(), ""
	e.mu.Lock()
	describe := e.describe
	e.mu.Unlock()
	if describe != nil {
		rules, listing := describe()
		r.Rules, r.Listing = rules, encode(listing)
	}
	return mine
}

// Sleep leaves the room for a join to wake.
func (e *Entry) Sleep(ctx context.Context) error {
	return e.write(ctx, true, func(r *storage.Room) { r.State = storage.Asleep })
}

// Move asks another node to resume the room.
func (e *Entry) Move(ctx context.Context, node string) error {
	return e.write(ctx, true, func(r *storage.Room) { r.State, r.Node = storage.Moving, node })
}

// SetAside leaves a room that this build cannot load, with its log untouched, for the next start to try.
func (e *Entry) SetAside(ctx context.Context, reason string) error {
	return e.write(ctx, true, func(r *storage.Room) { r.State, r.Reason, r.Rules = storage.SetAside, reason, e.found.Rules })
}

// SetStuck sets aside a room that is stuck in its game's code. Only another build tries it again.
func (e *Entry) SetStuck(ctx context.Context, reason, build string) error {
	return e.write(ctx, true, func(r *storage.Room) {
		l := ReadCard(*r).Listing
		l.StuckIn = &build
		r.State, r.Reason, r.Strikes, r.Listing = storage.SetAside, reason, MaxStrikes, encode(l)
	})
}

// End frees the name of a room that has ended, and takes it out of the lobby's lists.
// The entry stays until Withdraw, so that a restart delivers the room's last outputs.
func (e *Entry) End(ctx context.Context) error {
	var ended storage.Room
	err := e.write(ctx, true, func(r *storage.Room) {
		l := ReadCard(*r).Listing
		l.Ended, l.Private, l.Free, l.Accounts = true, true, 0, nil
		r.Listing, r.Strikes = encode(l), 0
		ended = *r
	})
	if err == nil && ended.ID != "" {
		e.d.dropKey(ctx, ended)
	}
	return err
}

// Withdraw deletes the entry, unless another node has claimed it.
func (e *Entry) Withdraw(ctx context.Context) error {
	if err := take(ctx, e.turn); err != nil {
		return err
	}
	defer func() { <-e.turn }()
	e.settled = true
	for r := e.stored; r.Epoch <= e.Epoch(); {
		err := e.d.store.DeleteRoom(ctx, r.ID, r.Revision)
		if !errors.Is(err, storage.ErrConflict) {
			return err
		}
		if r, err = e.d.store.Room(ctx, r.ID); errors.Is(err, storage.ErrNotFound) {
			return nil
		} else if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// Reclaim puts the entry back, with a higher epoch, in a store that has lost the room's log.
func (e *Entry) Reclaim(ctx context.Context) (epoch uint64, err error) {
	if err := take(ctx, e.turn); err != nil {
		return 0, err
	}
	defer func() { <-e.turn }()
	r, err := e.d.store.Room(ctx, e.ID())
	if errors.Is(err, storage.ErrNotFound) {
		r, r.Revision = e.stored, 0
	} else if err != nil {
		return 0, err
	}
	// An earlier try may have been stored without its answer coming back.
	if r.Epoch > e.Epoch() && r.Node != e.d.Node {
		return 0, storage.ErrFenced
	}
	epoch, revision := max(r.Epoch, e.Epoch())+1, r.Revision
	r = e.stored
	r.Epoch, r.Revision = epoch, revision
	if r.Revision, err = e.d.store.PutRoom(ctx, r); err != nil {
		return 0, err
	}
	e.stored = r
	e.epoch.Store(epoch)
	if e.settled {
		return epoch, nil
	}
	return epoch, e.d.restoreName(ctx, r)
}
