package rooms

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// A door is the part of a room that other goroutines may touch. It counts the
// places that are taken or held, so a join never waits for a tick to learn
// whether there is one, and a room never closes on someone it has let through.
// Nothing waits with the lock held.
type door struct {
	mu     sync.Mutex
	info   Info   // zero until the room runs
	kind   string // empty unless matchmaking may send players here
	barred error  // why no new player may enter
	shut   error  // why nobody may

	held  [asFollower + 1]int // by role
	asked bool                // someone has held a place

	// still is how long the hub has seen the room stay on the tick lastSeen.
	still    time.Duration
	lastSeen int64

	stale      bool // the directory's listing is
	publishing bool
}

// relistEvery is the least time between two writes of a room's listing.
const relistEvery = 200 * time.Millisecond

// hold keeps a place until the wish is admitted or released.
func (r *room) hold(w *wish) error {
	d, info := &r.door, r.rules.Info()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shut != nil {
		return d.shut
	}
	if d.still >= stuckAfter {
		return wire.Errorf(wire.CodeUnavailable, "the room is not responding")
	}
	if v := w.versions[info.Name]; v != 0 && v != info.Version {
		return errRules(info.Name, v, info.Version)
	}
	switch w.role {
	case asPlayer:
		if d.barred != nil {
			return d.barred
		}
		if d.free() == 0 {
			return wire.Errorf(wire.CodeFull, "all %d seats are taken", d.info.Seats)
		}
	case asSpectator, asFollower:
		if err := r.mayWatch(w); err != nil {
			return err
		}
	}
	d.held[w.role]++
	d.asked = true
	return nil
}

func (r *room) mayWatch(w *wish) error {
	d := &r.door
	switch {
	case w.who.Admin:
	case w.role == asSpectator && !r.config.Spectators:
		return wire.Errorf(wire.CodeForbidden, "this game allows no spectators")
	case w.role == asFollower && !r.config.Followers:
		return wire.Errorf(wire.CodeForbidden, "following shows hidden state, so in this game it needs the admin token")
	case d.info.Locked:
		return errLocked
	case d.info.Spectators+d.held[asSpectator]+d.held[asFollower] >= r.hub.limits.Spectators:
		return wire.Errorf(wire.CodeFull, "the room has %d spectators, and takes no more", r.hub.limits.Spectators)
	}
	return nil
}

// stuckAfter is how long a room may go without a patch before it is reported.
const stuckAfter = 5 * time.Second

// checkPulse notices a game that loops or blocks in a step. A goroutine cannot
// be stopped from outside, but the operator can be told and joiners kept out.
// Counting intervals, and not time, lets a stall of the whole process pass.
func (r *room) checkPulse(interval time.Duration) {
	d, tick := &r.door, r.tick.Load()
	d.mu.Lock()
	was := d.still
	if d.still += interval; tick != d.lastSeen || d.shut != nil || d.info.ID == "" {
		d.still, d.lastSeen = 0, tick
	}
	stuck := was < stuckAfter && d.still >= stuckAfter
	d.mu.Unlock()
	if stuck {
		r.log.Error("the room is stuck in a step, and takes no joiners; a goroutine profile shows where", "after", tick)
	}
}

func (d *door) release(role role) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held[role]--
}

func (d *door) free() int { return max(d.info.Seats-d.info.Players-d.held[asPlayer], 0) }

// freeFor is how many more players of a kind matchmaking may send.
func (d *door) freeFor(kind string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kind != kind || d.shut != nil {
		return 0
	}
	return d.free()
}

// shutIfIdle shuts the door unless someone is on the way in, or nobody has
// asked yet and the room is still to wait.
func (d *door) shutIfIdle(why error, waited bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.held != [len(d.held)]int{} || !d.asked && !waited {
		return false
	}
	d.shut = why
	return true
}

// barred is why the room takes no new player, or nil.
func (r *room) barred() error {
	switch {
	case r.locked:
		return errLocked
	case r.config.Persistent && r.people == 0: // nobody could ever end its match
	case r.config.WaitingRoom && r.phase != engine.Waiting:
		return errStarted
	}
	return nil
}

// shut is why the room lets nobody in, or nil.
func (r *room) shut() error {
	switch {
	case r.fate == closed || r.fate == failed:
		return errNoRoom
	case r.fate != running:
		return errLeaving
	case r.paused:
		return wire.Errorf(wire.CodeUnavailable, "the room is paused until its store is back: try again")
	}
	return nil
}

// relist shows a change at the door at once, and in the directory soon.
func (r *room) relist() {
	r.door.mu.Lock()
	defer r.door.mu.Unlock()
	r.relistLocked()
}

// admitted turns a held place into a taken one in one move, or gives it up.
func (r *room) admitted(role role) {
	r.door.mu.Lock()
	defer r.door.mu.Unlock()
	r.door.held[role]--
	r.relistLocked()
}

func (r *room) relistLocked() {
	d := &r.door
	r.describe()
	if d.stale = true; !d.publishing {
		d.publishing = true
		r.hub.tasks.Go(r.publish)
	}
}

// describe copies the room's state to its door.
func (r *room) describe() {
	d, info := &r.door, r.rules.Info()
	d.info = Info{
		ID: r.id, Game: info.Name, Version: info.Version, Preset: r.charter.Preset, Name: r.charter.Name,
		Phase: r.phase.String(), Players: len(r.seats), Seats: r.config.Seats, Spectators: r.watchers,
		Private: r.charter.Private, Locked: r.locked, Degraded: r.degraded, Created: time.UnixMilli(r.charter.Created).UTC(),
	}
	d.barred, d.shut, d.kind = r.barred(), r.shut(), ""
	if d.barred == nil && (r.phase != engine.Over || r.config.Persistent) && r.charter.Name == "" && !r.charter.Private {
		d.kind = r.charter.Kind
	}
}

// listing is what the directory should say of the room. Any goroutine may call it.
func (r *room) listing() []byte {
	d := &r.door
	d.mu.Lock()
	i := d.info
	l := listing{
		Listing: wire.Listing{
			ID: i.ID, Game: i.Game, Version: i.Version, Preset: i.Preset, Name: i.Name, Phase: i.Phase,
			Players: i.Players, Seats: i.Seats, Spectators: i.Spectators, Locked: i.Locked, Options: r.charter.Options,
		},
		Kind: r.charter.Kind, Private: i.Private || isGone(d.shut), Persistent: r.config.Persistent, Created: r.charter.Created,
	}
	if d.kind != "" {
		l.Free = max(i.Seats-i.Players, 0)
	}
	d.mu.Unlock()
	return encodeJSON(l)
}

// publish writes the listing for as long as it keeps changing.
func (r *room) publish() {
	d := &r.door
	pause := time.NewTicker(relistEvery)
	defer pause.Stop()
	for {
		d.mu.Lock()
		stale := d.stale
		d.stale, d.publishing = false, stale
		d.mu.Unlock()
		if !stale {
			return
		}
		ctx, cancel := r.hub.patient()
		err := r.write(ctx, storage.Running, r.hub.node, "")
		cancel()
		if err != nil && !errors.Is(err, storage.ErrFenced) && !errors.Is(err, storage.ErrNotFound) {
			d.mu.Lock()
			d.stale = true
			d.mu.Unlock()
		}
		select {
		case <-pause.C:
		case <-r.done:
			return
		case <-r.hub.ctx.Done():
			return
		}
	}
}

// An entryLock orders the writes to a room's directory entry. It is held across
// them, so a room takes it only when it is not ticking.
type entryLock struct {
	turn    chan struct{} // holds a value while taken
	entry   storage.Room
	settled bool // the room has had its last word
}

func (l *entryLock) lock(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *entryLock) unlock() { <-l.turn }

// write updates the room's entry, unless another node has claimed it. Any state
// but Running is the room's last word.
func (r *room) write(ctx context.Context, state storage.RoomState, node, reason string) (err error) {
	l := &r.directory
	if err := l.lock(ctx); err != nil {
		return err
	}
	defer l.unlock()
	if l.settled {
		return nil
	}
	l.settled = state != storage.Running
	l.entry, err = r.hub.amend(ctx, l.entry, func(e *storage.Room) bool {
		e.State, e.Node, e.Reason = state, node, reason
		if state != storage.SetAside {
			e.Rules, e.Listing = offer(r.rules.Info()), r.listing()
		}
		return e.Epoch == r.epoch
	})
	return err
}

// withdraw deletes the room's entry, unless another node has claimed it.
func (r *room) withdraw(ctx context.Context) error {
	l := &r.directory
	if err := l.lock(ctx); err != nil {
		return err
	}
	defer l.unlock()
	l.settled = true
	for e := l.entry; e.Epoch == r.epoch; {
		err := r.hub.store.DeleteRoom(ctx, r.id, e.Revision)
		if !errors.Is(err, storage.ErrConflict) {
			return err
		}
		if e, err = r.hub.store.Room(ctx, r.id); errors.Is(err, storage.ErrNotFound) {
			return nil
		} else if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
