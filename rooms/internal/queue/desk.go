package queue

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
)

const (
	exchangeEvery = 200 * time.Millisecond
	// statusEvery is how often a player who waits hears for how long, and how many others do.
	statusEvery = time.Second
)

// A Desk stands between one node's connections and the coordinator. It is safe for concurrent use.
type Desk struct {
	node     string
	exchange func(context.Context, *Exchange) (*Reply, error)
	wake     chan struct{}

	mu       sync.Mutex        // never held across an exchange
	callers  map[int64]*Caller // those that have a party, a search or a request under way
	pending  []*request        // oldest first
	lastConn int64

	// Only Run touches these.
	session  string
	answered []*request // that wait for their views
	waiting  map[string]int
	statusAt time.Time
}

// A Caller is one connection at the desk.
type Caller struct {
	desk  *Desk
	who   Person
	tell  func(View, int)
	evict func()

	// The desk's lock guards the rest.
	conn   int64
	view   View
	told   time.Time
	open   int // requests
	closed bool
}

type request struct {
	op      Op
	caller  *Caller         // nil for the desk's own
	ctx     context.Context // likewise
	refusal *wire.Error
	done    chan struct{}
}

// NewDesk takes a function that reaches whichever node is the coordinator.
func NewDesk(node string, exchange func(context.Context, *Exchange) (*Reply, error)) *Desk {
	return &Desk{node: node, exchange: exchange, wake: make(chan struct{}, 1), callers: map[int64]*Caller{}}
}

// Open makes a connection's caller. tell gets each of its views, with the number
// of players in its queue. evict sends the connection to another node. Neither may block, or call the desk.
func (d *Desk) Open(who Person, tell func(v View, waiting int), evict func()) *Caller {
	return &Caller{desk: d, who: who, tell: tell, evict: evict}
}

// Evict sends away all who have a party or a search, since nobody can reach them here.
func (d *Desk) Evict() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.callers {
		c.evict()
	}
}

// Members are those of the caller's party, or the caller alone.
func (c *Caller) Members() []Person {
	c.desk.mu.Lock()
	defer c.desk.mu.Unlock()
	if g := c.view.Group; g != nil {
		return g.Members
	}
	return []Person{c.who}
}

// Do has the coordinator do op, and returns once the caller has been told what came of it.
func (c *Caller) Do(ctx context.Context, op Op) error {
	r := &request{op: op, caller: c, ctx: ctx, done: make(chan struct{})}
	if !c.submit(r) {
		return wire.Errorf(wire.CodeUnavailable, "the connection has closed")
	}
	select {
	case <-r.done:
		if r.refusal != nil {
			return r.refusal
		}
		return nil
	case <-ctx.Done():
		return wire.Errorf(wire.CodeUnavailable, "the node that keeps the queues cannot be reached: try again")
	}
}

func (c *Caller) submit(r *request) bool {
	d := c.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.closed {
		return false
	}
	if d.callers[c.conn] != c {
		d.lastConn = max(time.Now().UnixNano(), d.lastConn+1)
		c.conn = d.lastConn
		d.callers[c.conn] = c
	}
	c.open++
	d.enqueue(r, c)
	return true
}

func (d *Desk) enqueue(r *request, from *Caller) {
	r.op.Conn, r.op.Who = from.conn, from.who
	d.pending = append(d.pending, r)
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Close says that the connection has ended. Unless that was on purpose, its place is kept for a while.
func (c *Caller) Close(onPurpose bool) {
	d := c.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.closed = true; d.callers[c.conn] != c {
		return
	}
	delete(d.callers, c.conn)
	verb := drop
	if onPurpose {
		verb = quit
	}
	d.enqueue(&request{op: Op{Verb: verb}}, c)
}

// Run exchanges with the coordinator, for as long as there is anyone to do so for, until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	for {
		var next <-chan time.Time
		wake := d.wake
		if x, sent := d.prepare(); x != nil {
			reply, err := d.exchange(ctx, x)
			if d.take(sent, reply, err) {
				continue
			}
			if next = time.After(exchangeEvery); err != nil {
				wake = nil
			}
		}
		select {
		case <-next:
		case <-wake:
		case <-ctx.Done():
			return
		}
	}
}

// prepare builds the next exchange, and counts the pending requests that are in it. It gives nil if the desk is idle.
func (d *Desk) prepare() (x *Exchange, sent int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = slices.DeleteFunc(d.pending, func(r *request) bool {
		if r.caller == nil {
			// A new session attaches everyone anew.
			return d.session == "" && r.op.Verb == Attach
		} else if r.ctx.Err() != nil {
			d.finish(r)
			return true
		}
		return false
	})
	if len(d.pending)+len(d.callers) == 0 {
		d.session = ""
		return nil, 0
	}
	if d.session == "" {
		var attach []*request
		for _, c := range d.callers {
			if g := c.view.Group; g != nil {
				attach = append(attach, &request{op: Op{Verb: Attach, Conn: c.conn, Who: c.who, Group: g, Search: g.Search}})
			}
		}
		d.pending = append(attach, d.pending...)
	}
	x = &Exchange{Node: d.node, Session: d.session}
	for size := 0; len(x.Ops) < len(d.pending) && size < batch; size++ {
		op := d.pending[len(x.Ops)].op
		if x.Ops = append(x.Ops, op); op.Search != nil {
			size += len(op.Search.Members) - 1
		} else if op.Group != nil {
			size += len(op.Group.Members) - 1
		}
	}
	return x, len(x.Ops)
}

// take acts on the outcome of an exchange, and reports whether the next is due at once.
// After a failure the requests stay pending, since repeating them does no harm.
func (d *Desk) take(sent int, reply *Reply, err error) (again bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.tellStatus()
	if err != nil || reply.Session == "" {
		d.session = ""
		return err == nil
	}
	d.session, d.waiting = reply.Session, reply.Waiting
	for i, r := range d.pending[:sent] {
		if r.refusal = reply.Refusals[i]; r.caller != nil {
			d.answered = append(d.answered, r)
		}
	}
	d.pending = slices.Delete(d.pending, 0, sent)
	for _, v := range reply.Views {
		if c := d.callers[v.Conn]; c != nil {
			d.show(c, v)
			d.release(c)
		}
	}
	if !reply.More {
		for _, r := range d.answered {
			d.finish(r)
			close(r.done)
		}
		d.answered = nil
	}
	return reply.More || len(d.pending) > 0
}

func (d *Desk) finish(r *request) {
	r.caller.open--
	d.release(r.caller)
}

// release forgets a caller that has nothing at the coordinator.
func (d *Desk) release(c *Caller) {
	if c.view.Group == nil && c.open == 0 && d.callers[c.conn] == c {
		delete(d.callers, c.conn)
	}
}

func (d *Desk) show(c *Caller, v View) {
	waiting := 0
	if v.Group != nil && v.Group.Search != nil {
		// The count may be from just before this search began.
		waiting = max(d.waiting[v.Group.Search.key()], len(v.Group.Members))
	}
	c.tell(v, waiting)
	v.Match, v.Ended = nil, ""
	c.view, c.told = v, time.Now()
}

func (d *Desk) tellStatus() {
	if time.Since(d.statusAt) < exchangeEvery {
		return
	}
	d.statusAt = time.Now()
	for _, c := range d.callers {
		if g := c.view.Group; g != nil && g.Search != nil && d.statusAt.Sub(c.told) >= statusEvery {
			d.show(c, c.view)
		}
	}
}
