package rooms

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// Matchmaking. Only a room's door knows whether it has a seat; the directory
// keeps joiners from each making a room. A key names one room and counts the
// seats in it that are not yet promised, and a new room takes the key, by
// compare-and-swap, only when that count is spent or the room has turned a
// joiner away. So every room before the last is full, or will be once those
// who hold a promise arrive. The first of them to arrive creates the room.

// A promise is the value of a key.
type promise struct {
	Room string `json:"room"`
	Node string `json:"node"` // where to create the room if it is not there yet; "" if it must be
	Left int    `json:"left"`
	At   int64  `json:"at"` // Unix milliseconds

	// placed marks one that only counts the room to its node, and promises no seat.
	placed bool
}

const (
	// promiseLasts is how long a promised seat is kept from other joiners.
	promiseLasts = 3 * time.Second
	// ticketLasts allows for a slow client, and for clocks that differ.
	ticketLasts = 30 * time.Second
	// maxHops is how many redirects a client gets before it is matched where it is.
	maxHops = 5
)

func (p promise) fresh(d time.Duration) bool { return time.Since(time.UnixMilli(p.At)) < d }

// match holds a place in a room of this node, or fails with a redirect to another.
func (h *Hub) match(ctx context.Context, w *wish) (*room, error) {
	if w.plan == nil {
		return h.visit(ctx, w, promise{Room: w.room})
	}
	if t := w.ticket; t.Room != "" {
		w.ticket.Room = ""
		p := promise{Room: t.Room}
		if t.New {
			p.Node = h.node
		}
		if r, err := h.visit(ctx, w, p); !w.passOver(t.Room, err) {
			return r, err
		}
	}
	for ctx.Err() == nil {
		if r, again, err := h.matchOnce(ctx, w); !again {
			return r, err
		}
	}
	return nil, ctx.Err()
}

// matchOnce chooses a room and tries it.
func (h *Hub) matchOnce(ctx context.Context, w *wish) (r *room, again bool, err error) {
	line, unlock, err := h.matching.lock(ctx, w.key())
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	p, err := h.choose(ctx, w, line)
	for errors.Is(err, storage.ErrConflict) && ctx.Err() == nil {
		p, err = h.choose(ctx, w, line)
	}
	if err != nil {
		return nil, false, err
	}
	if h.store.Shared() && h.local(p.Room) == nil {
		unlock() // the seat is promised, so the next joiner need not wait for the room
	}
	r, err = h.visit(ctx, w, p)
	return r, w.passOver(p.Room, err), err
}

// passOver reports whether another room might do where this one has failed,
// and if so keeps it from being chosen again.
func (w *wish) passOver(room string, err error) bool {
	e, ok := errors.AsType[*wire.Error](err)
	if !ok {
		return false
	}
	anyRoom := w.plan.Name == "" && w.mayJoin
	switch e.Code {
	case wire.CodeNotFound:
	case wire.CodeFull, wire.CodeLocked, wire.CodeWrongPhase:
		ok = anyRoom
	case wire.CodeUnavailable:
		// A second world must not stand in for one that is away.
		ok = anyRoom && !w.plan.config.Persistent && e != errStopping
	default:
		ok = false
	}
	w.passed[room] = ok
	return ok
}

func isGone(err error) bool {
	e, ok := errors.AsType[*wire.Error](err)
	return ok && e.Code == wire.CodeNotFound
}

// choose picks a room to try. It gives storage.ErrConflict if another node was quicker.
func (h *Hub) choose(ctx context.Context, w *wish, line *keyLock) (promise, error) {
	switch {
	case w.plan.Name != "":
		return h.chooseByName(ctx, w)
	case w.mayJoin:
		return h.chooseByKind(ctx, w, line)
	}
	return h.newRoom(ctx, w)
}

func (h *Hub) chooseByName(ctx context.Context, w *wish) (promise, error) {
	p, revision, err := h.readKey(ctx, w.key())
	if err != nil {
		return p, err
	}
	_, stands, err := h.standing(ctx, w, p)
	switch {
	case err != nil:
		return p, err
	case stands && !w.mayJoin:
		return p, wire.Errorf(wire.CodeNameTaken, "a room of that name exists: join it, or choose another name")
	case stands:
		return p, nil
	}
	return h.newRoomAt(ctx, w, revision, &keyLock{})
}

func (h *Hub) chooseByKind(ctx context.Context, w *wish, line *keyLock) (promise, error) {
	roams := w.ticket.Hops < maxHops
	if p := &line.spare; p.Left > 0 && !w.passed[p.Room] && roams {
		p.Left--
		return *p, nil
	}
	// Taking a promised seat is better than having none, or than a second world.
	eager := !w.mayCreate || w.plan.config.Persistent
	open := func(id string) bool { return !w.passed[id] && (eager || !h.catalog.isPromised(id)) }
	p, revision, err := h.readKey(ctx, w.key())
	if err != nil {
		return p, err
	}
	if h.store.Shared() && p.fresh(promiseLasts) {
		h.catalog.promise(p)
	}
	if r := h.fullest(w.plan.Kind, open); r != nil {
		return promise{Room: r.id}, nil
	}
	c, stands, err := h.standing(ctx, w, p)
	if err != nil {
		return p, err
	}
	if stands && p.Left > 0 && (c == nil || c.Free > 0 && p.fresh(promiseLasts)) && h.store.Shared() && roams {
		p.Left, p.At = p.Left-1, time.Now().UnixMilli()
		return p, h.writeKey(ctx, w.key(), p, revision, line)
	}
	cards := h.catalog.filter(func(c *card) bool {
		// The listing of a world that is just falling asleep may still say that it is full.
		free := c.Free > 0 || c.Persistent && c.entry.Node == h.node
		return c.Kind == w.plan.Kind && c.Name == "" && !c.Private && free && (c.shown() || c.Persistent)
	})
	cards = slices.DeleteFunc(cards, func(c *card) bool { return !open(c.entry.ID) || !roams && !c.Persistent })
	if len(cards) > 0 {
		c := slices.MinFunc(cards, func(a, b *card) int { return cmp.Or(cmp.Compare(a.Free, b.Free), cmp.Compare(a.Created, b.Created)) })
		p = promise{Room: c.entry.ID, Node: c.entry.Node, Left: c.Free - 1, At: time.Now().UnixMilli()}
		if c.Free > 0 {
			err = h.writeKey(ctx, w.key(), p, revision, line)
		}
		return promise{Room: p.Room}, err
	}
	return h.newRoomAt(ctx, w, revision, line)
}

// fullest finds this node's room of a kind with the fewest free seats above none.
func (h *Hub) fullest(kind string, open func(id string) bool) (best *room) {
	fewest := 0
	for _, r := range h.running() {
		if free := r.door.freeFor(kind); free > 0 && (best == nil || free < fewest || free == fewest && r.id < best.id) && open(r.id) {
			best, fewest = r, free
		}
	}
	return best
}

// standing reports whether a key's room exists or is about to. The card is nil
// for one that is about to.
func (h *Hub) standing(ctx context.Context, w *wish, p promise) (*card, bool, error) {
	if p.Room == "" || w.passed[p.Room] || h.hasEnded(p.Room) {
		return nil, false, nil
	}
	e, err := h.store.Room(ctx, p.Room)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, p.fresh(ticketLasts) && !h.store.Gone(p.Node), nil
	} else if err != nil {
		return nil, false, err
	}
	c := readCard(e)
	return &c, !h.disowned(e) && (e.State != storage.SetAside || c.Persistent), nil
}

// newRoomAt gives the wish's key to a new room.
func (h *Hub) newRoomAt(ctx context.Context, w *wish, revision uint64, line *keyLock) (promise, error) {
	p, err := h.newRoom(ctx, w)
	if err == nil {
		err = h.writeKey(ctx, w.key(), p, revision, line)
	}
	if err != nil {
		h.catalog.unpromise(p.Room)
		h.quota.refund(w.from, p.Room)
	}
	return p, err
}

// newRoom picks an ID and a node for a room.
func (h *Hub) newRoom(ctx context.Context, w *wish) (_ promise, err error) {
	if !w.mayCreate {
		return promise{}, wire.Errorf(wire.CodeNotFound, "no such room has a free seat")
	}
	if w.plan.config.Persistent {
		if asleep := h.catalog.filter(func(c *card) bool { return c.entry.State == storage.Asleep }); len(asleep) >= h.limits.Rooms {
			return promise{}, wire.Errorf(wire.CodeLimit, "the server keeps %d sleeping rooms, and can make no more", len(asleep))
		}
	}
	p := promise{Room: strings.ToLower(rand.Text()[:16]), Node: h.node, Left: w.plan.config.Seats - 1, At: time.Now().UnixMilli()}
	if err := h.quota.charge(w.from, p.Room); err != nil {
		return promise{}, err
	}
	defer func() {
		if err != nil {
			h.quota.refund(w.from, p.Room)
		}
	}()
	if !h.store.Shared() || w.ticket.Hops >= maxHops {
		return p, h.hasSpace()
	}
	node, err := h.place(ctx, p.Room, offer(w.plan.rules.Info()), false)
	if p.Node = node.ID; err == nil && node.ID == h.node {
		err = h.hasSpace()
	}
	return p, err
}

func (h *Hub) readKey(ctx context.Context, key string) (p promise, revision uint64, err error) {
	value, revision, err := h.store.Key(ctx, key)
	if errors.Is(err, storage.ErrNotFound) {
		return p, 0, nil
	}
	if err == nil && json.Unmarshal([]byte(value), &p) != nil {
		p = promise{} // it names no room, and the next one replaces it
	}
	return p, revision, err
}

// writeKey makes a promise. In a cluster it takes seats for those who wait in
// line too, so that a crowd costs a write for each room and not for each player.
func (h *Hub) writeKey(ctx context.Context, key string, p promise, revision uint64, line *keyLock) error {
	spare := p
	if spare.Left = 0; h.store.Shared() {
		spare.Left = min(p.Left, int(line.waiting.Load()))
	}
	p.Left -= spare.Left
	if _, err := h.store.PutKey(ctx, key, string(encodeJSON(p)), revision); err != nil {
		return err
	}
	if h.store.Shared() {
		h.catalog.promise(p)
		line.spare = spare
	}
	return nil
}

// dropKey deletes a key if it names the room. One left behind misleads nobody,
// since a key counts only while its room does.
func (h *Hub) dropKey(ctx context.Context, key, room string) {
	for {
		p, revision, err := h.readKey(ctx, key)
		if err != nil || p.Room != room || !errors.Is(h.store.DeleteKey(ctx, key, revision), storage.ErrConflict) {
			return
		}
	}
}

// visit holds a place in one room.
func (h *Hub) visit(ctx context.Context, w *wish, p promise) (*room, error) {
	r, err := h.reach(ctx, p, w.plan, func(r *room) error { return r.hold(w) })
	if away, ok := errors.AsType[*elsewhere](err); ok {
		to := &wire.Redirect{URL: away.url}
		if w.plan != nil {
			to.Ticket = h.signer.seal(forTicket, ticket{
				Account: w.who.Account, Room: p.Room, Wish: w.digest(), New: away.unmade,
				Hops: w.ticket.Hops + 1, Expires: time.Now().Add(ticketLasts).Unix(),
			})
		}
		return nil, &wire.Error{Code: wire.CodeRedirect, Message: away.Error(), Redirect: to}
	}
	return r, err
}

// keyLocks lets one of this node's joiners at a time work on a key, so that
// only nodes contend for it in the directory.
type keyLocks struct {
	mu    sync.Mutex
	locks map[string]*keyLock
}

type keyLock struct {
	held    chan struct{}
	users   int
	waiting atomic.Int64
	spare   promise // the holder's to use; Left counts seats taken for those who wait
}

func (k *keyLocks) lock(ctx context.Context, key string) (_ *keyLock, unlock func(), err error) {
	if key == "" {
		return &keyLock{}, func() {}, nil
	}
	k.mu.Lock()
	l := k.locks[key]
	if l == nil {
		l = &keyLock{held: make(chan struct{}, 1)}
		k.locks[key] = l
	}
	l.users++
	k.mu.Unlock()
	leave := func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(k.locks, key)
		}
	}
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	select {
	case l.held <- struct{}{}:
		return l, sync.OnceFunc(func() {
			<-l.held
			leave()
		}), nil
	case <-ctx.Done():
		leave()
		return nil, nil, ctx.Err()
	}
}
