// Package matchmake finds a room for a request, and holds a place in it.
//
// Only a room's [Door] knows whether it has a seat; the directory keeps joiners
// from each making a room. A key names one room and counts the seats in it that
// are not yet promised, and a new room takes the key, by compare-and-swap, only
// when that count is spent or the room has turned a joiner away. So every room
// before the last is full, or will be once those who hold a promise arrive. The
// first of them to arrive creates the room.
//
// A node that has a whole room's worth of joiners in line needs no key, and no
// redirect: it makes them a room of their own. So a crowd is seated by all nodes at once.
package matchmake

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
)

// A Node is what matchmaking needs of the rooms that run beside it.
type Node interface {
	// Doors lists those of the rooms that run here.
	Doors() []*Door
	// Runs reports whether a room runs or loads here.
	Runs(room string) bool
	// Ended reports whether a room has ended here lately.
	Ended(room string) bool
	// HasSpace is nil if a room can be created here.
	HasSpace() error
	// Place picks a node for a new room.
	Place(ctx context.Context, p directory.Placement) (storage.Node, error)
}

// A Matcher is safe for concurrent use.
type Matcher struct {
	node     Node
	dir      *directory.Directory
	sleeping int // the most rooms that may sleep
	lines    lines
	quota    quota
}

// New takes the limits on sleeping rooms, and on the rooms made from one address.
func New(node Node, dir *directory.Directory, sleeping, perAddress int) *Matcher {
	return &Matcher{
		node: node, dir: dir, sleeping: sleeping, lines: lines{byKey: map[string]*line{}},
		quota: quota{limit: perAddress, exists: func(id string) bool { return dir.Card(id) != nil }, made: map[netip.Addr][]madeRoom{}},
	}
}

// Sweep frees the memory of addresses that have not come back. Call it once a minute.
func (m *Matcher) Sweep() { m.quota.sweep() }

// Match calls visit with one room after another, until it has held a place for
// the request or has failed in a way that no other room can mend.
func (m *Matcher) Match(ctx context.Context, r *Request, visit func(directory.Promise) error) error {
	if r.Plan == nil {
		return visit(directory.Promise{Room: r.Room})
	}
	if r.passed == nil {
		r.passed, r.unseated = map[string]bool{}, map[string]bool{}
	}
	if t := r.ticket; t.Room != "" {
		r.ticket.Room, r.ownSeat = "", t.OwnSeat
		p := directory.Promise{Room: t.Room}
		if t.New {
			p.Node, p.New = m.dir.Node, true
		}
		if err := visit(p); !r.passOver(t.Room, err) {
			return err
		}
	}
	for ctx.Err() == nil {
		if again, err := m.matchOnce(ctx, r, visit); !again {
			return err
		}
	}
	return ctx.Err()
}

// matchOnce chooses a room and tries it.
func (m *Matcher) matchOnce(ctx context.Context, r *Request, visit func(directory.Promise) error) (again bool, err error) {
	l, leave, err := m.lines.enter(ctx, r.key())
	if err != nil {
		return false, err
	}
	defer leave()
	p, err := m.choose(ctx, r, l)
	for errors.Is(err, storage.ErrConflict) && ctx.Err() == nil {
		p, err = m.choose(ctx, r, l)
	}
	if err != nil {
		return false, err
	}
	if r.ownSeat || m.dir.Clustered && (p.Node != "" || !m.node.Runs(p.Room)) {
		leave() // the seat is promised, so the next joiner need not wait for the room
	}
	err = visit(p)
	return r.passOver(p.Room, err), err
}

// choose picks a room to try. It gives storage.ErrConflict if another node was quicker.
func (m *Matcher) choose(ctx context.Context, r *Request, l *line) (directory.Promise, error) {
	if r.ownSeat = false; r.Plan.Name != "" {
		return m.chooseByName(ctx, r)
	}
	if r.Method == wire.MethodCreate {
		return m.newRoom(ctx, r, false)
	}
	own, open := m.survey(r)
	if r.ownSeat = own != ""; r.ownSeat {
		return directory.Promise{Room: own}, nil
	}
	if !r.mayJoin() {
		return m.newRoom(ctx, r, false)
	}
	return m.chooseByKind(ctx, r, l, open)
}

// An opening is a room of this node that has free seats.
type opening struct {
	room string
	free int
}

// survey finds the room of the request's kind in which its account has a seat.
// Failing that, it lists this node's rooms that have free ones, the fullest first.
func (m *Matcher) survey(r *Request) (own string, open []opening) {
	fresh := func(id string) bool { return !r.passed[id] && !r.unseated[id] }
	for _, d := range m.node.Doors() {
		if own, free := d.offer(r); own && fresh(d.ID) {
			return d.ID, nil
		} else if free > 0 {
			open = append(open, opening{d.ID, free})
		}
	}
	for _, c := range m.dir.RoomsOf(r.Account) {
		if c.Kind == r.Plan.Kind && c.Name == "" && c.Private == r.Plan.Private && c.Entry.State != storage.SetAside && fresh(c.ID) && r.ticket.Hops < maxHops {
			return c.ID, nil
		}
	}
	slices.SortFunc(open, func(a, b opening) int { return cmp.Or(cmp.Compare(a.free, b.free), cmp.Compare(a.room, b.room)) })
	return "", open
}

func (m *Matcher) chooseByName(ctx context.Context, r *Request) (directory.Promise, error) {
	p, revision, err := m.dir.ReadKey(ctx, r.key())
	if err != nil {
		return p, err
	}
	_, stands, err := m.standing(ctx, r, p)
	switch {
	case err != nil:
		return p, err
	case stands && !r.mayJoin():
		return p, wire.Errorf(wire.CodeNameTaken, "a room of that name exists: join it, or choose another name")
	case stands:
		return p, nil
	}
	return m.newRoomAt(ctx, r, revision, &line{})
}

func (m *Matcher) chooseByKind(ctx context.Context, r *Request, l *line, local []opening) (directory.Promise, error) {
	roams := r.ticket.Hops < maxHops
	if p := &l.spare; p.Left > 0 && !r.passed[p.Room] && roams {
		p.Left--
		return *p, nil
	}
	// Taking a promised seat is better than having none, or than a second world.
	eager := !r.mayCreate() || r.Plan.Config.Persistent
	open := func(id string) bool { return !r.passed[id] && (eager || !m.dir.IsPromised(id)) }
	vacancy := func() int { return slices.IndexFunc(local, func(o opening) bool { return open(o.room) }) }
	if m.dir.Clustered && !eager && roams && vacancy() < 0 && l.fills(ctx, r.Plan.Config.Seats) {
		p, err := m.newRoom(ctx, r, true)
		if err == nil {
			m.dir.NotePromise(p)
			l.spare = p
		}
		return p, err
	}
	p, revision, err := m.dir.ReadKey(ctx, r.key())
	if err != nil {
		return p, err
	}
	if m.dir.Clustered && p.Fresh(directory.PromiseLasts) {
		m.dir.NotePromise(p)
	}
	if i := vacancy(); i >= 0 {
		return directory.Promise{Room: local[i].room}, nil
	}
	c, stands, err := m.standing(ctx, r, p)
	if err != nil {
		return p, err
	}
	if stands && p.Left > 0 && (c == nil || c.Free > 0 && p.Fresh(directory.PromiseLasts)) && m.dir.Clustered && roams {
		p.Left, p.At = p.Left-1, time.Now().UnixMilli()
		return p, m.promise(ctx, r.key(), p, revision, l)
	}
	cards := m.dir.Filter(func(c *directory.Card) bool {
		// The listing of a world that is just falling asleep may still say that it is full.
		free := c.Free > 0 || c.Persistent && c.Entry.Node == m.dir.Node
		// A new room's seats are promised, perhaps to a crowd that no key tells of.
		settled := eager || time.Since(time.UnixMilli(c.Created)) >= directory.PromiseLasts
		return c.Kind == r.Plan.Kind && c.Name == "" && !c.Private && free && settled && (c.Shown() || c.Persistent)
	})
	cards = slices.DeleteFunc(cards, func(c *directory.Card) bool { return !open(c.Entry.ID) || !roams && !c.Persistent })
	if len(cards) == 0 {
		return m.newRoomAt(ctx, r, revision, l)
	}
	c = slices.MinFunc(cards, func(a, b *directory.Card) int {
		return cmp.Or(cmp.Compare(a.Free, b.Free), cmp.Compare(a.Created, b.Created))
	})
	if c.Free > 0 {
		err = m.promise(ctx, r.key(), directory.Promise{Room: c.Entry.ID, Node: c.Entry.Node, Left: c.Free - 1, At: time.Now().UnixMilli()}, revision, l)
	}
	return directory.Promise{Room: c.Entry.ID}, err
}

// standing reports whether a key's room exists or is about to. The card is nil
// for one that is about to.
func (m *Matcher) standing(ctx context.Context, r *Request, p directory.Promise) (*directory.Card, bool, error) {
	if p.Room == "" || r.passed[p.Room] || m.node.Ended(p.Room) {
		return nil, false, nil
	}
	e, err := m.dir.Room(ctx, p.Room)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, p.Fresh(TicketLasts) && !m.dir.Gone(p.Node), nil
	} else if err != nil {
		return nil, false, err
	}
	c := directory.ReadCard(e)
	return &c, !m.dir.Disowned(e) && !c.Ended && (e.State != storage.SetAside || c.Persistent), nil
}

// newRoomAt gives the request's key to a new room.
func (m *Matcher) newRoomAt(ctx context.Context, r *Request, revision uint64, l *line) (directory.Promise, error) {
	p, err := m.newRoom(ctx, r, 2*(int(l.waiting.Load())+1) > max(r.Plan.Config.Seats, 2))
	if err == nil {
		err = m.promise(ctx, r.key(), p, revision, l)
	}
	if err != nil {
		m.dir.ForgetPromise(p.Room)
		m.quota.refund(r.From, p.Room)
	}
	return p, err
}

// NewRoomID gives an ID that nobody can guess.
func NewRoomID() string { return strings.ToLower(rand.Text()[:16]) }

// newRoom picks an ID and a node for a room. With near, most of its players are at this node.
func (m *Matcher) newRoom(ctx context.Context, r *Request, near bool) (p directory.Promise, err error) {
	if !r.mayCreate() {
		return p, wire.Errorf(wire.CodeNotFound, "no such room has a free seat")
	}
	if asleep := m.dir.Count(storage.Asleep); r.Plan.Config.Persistent && asleep >= m.sleeping {
		return p, wire.Errorf(wire.CodeLimit, "the server keeps %d sleeping rooms, and can make no more", asleep)
	}
	p = directory.Promise{Room: NewRoomID(), Node: m.dir.Node, Left: r.Plan.Config.Seats - 1, At: time.Now().UnixMilli(), New: true}
	if err := m.quota.charge(r.From, p.Room); err != nil {
		return p, err
	}
	if m.dir.Clustered && r.ticket.Hops < maxHops {
		var node storage.Node
		node, err = m.node.Place(ctx, directory.Placement{Room: p.Room, Rules: directory.RulesOf(r.Plan.Rules.Info()), Near: near})
		p.Node = node.ID
	}
	if err == nil && p.Node == m.dir.Node {
		err = m.node.HasSpace()
	}
	if err != nil {
		m.quota.refund(r.From, p.Room)
	}
	return p, err
}

// promise writes a key. In a cluster it takes seats for those who wait in line
// too, so that a crowd costs a write for each room and not for each player.
func (m *Matcher) promise(ctx context.Context, key string, p directory.Promise, revision uint64, l *line) error {
	spare := p
	if spare.Left = 0; m.dir.Clustered {
		spare.Left = min(p.Left, int(l.waiting.Load()))
	}
	p.Left -= spare.Left
	if err := m.dir.WriteKey(ctx, key, p, revision); err != nil {
		return err
	}
	if m.dir.Clustered {
		m.dir.NotePromise(p)
		l.spare = spare
	}
	return nil
}
