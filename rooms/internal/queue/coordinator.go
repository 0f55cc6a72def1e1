package queue

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tickhall/tickhall/internal/wire"
)

// Config is what a coordinator needs of its node.
type Config struct {
	// Rules are by the key of their queue.
	Rules map[string]*Rule
	// Party is the most players in one.
	Party int
	// Leads reports whether this node is the coordinator. With Clustered, another may have been just now.
	Leads     func(context.Context) bool
	Clustered bool
	// MatchOf gives the unfinished match in which an account has a seat or a reservation, and
	// the key of its queue. It answers from memory.
	MatchOf func(account string) (room, queue string)
	// Book makes a match's room, and returns once MatchOf knows of it.
	Book func(ctx context.Context, queue string, teams [][]*Search) (room string, err error)
	// Decline tells a match's room that an account will not come, unless it has.
	Decline func(ctx context.Context, room, account string)
	Logger  *slog.Logger
}

const (
	passEvery = 250 * time.Millisecond
	// deskFresh is how lately a desk must have been heard for its players to be matched.
	deskFresh = time.Second
	// deskLasts is how long a silent desk's players count as connected.
	deskLasts = 2 * time.Second
	// warmUp is how long a new coordinator matches nobody. By then the last one's
	// desks are no longer fresh, and the rooms that it made are in the directory.
	warmUp = deskFresh + 2*passEvery
	// BookWithin is how long a match's room has to get into the directory. It is less than
	// warmUp, or a node that was cut off could add a room for players who have another by then.
	BookWithin = time.Second
	// gathering is how long a new coordinator may still hear of parties that the last one knew.
	// Their members first have to notice that their node has gone, and find another.
	gathering = 5 * time.Second
	// awayLimit is how long a player without a connection keeps their party and their search.
	awayLimit = time.Minute
)

// A Coordinator keeps all parties and searches while its node leads. It is safe for concurrent use.
type Coordinator struct {
	cfg  Config
	warn rate.Sometimes

	mu       sync.Mutex // never held across a call to a hook or the store
	sessions map[string]*session
	people   map[string]*person
	parties  map[string]*group
	line     []*group          // those that search, roughly oldest first, and some that did until lately
	shuffled bool              // a search has begun since the line was last sorted
	waiting  map[string]int    // as of the last pass; replaced, never changed
	declined map[string]string // rooms that have yet to be told, by account
	leading  time.Time         // since when; zero while it does not
	checked  time.Time
}

// A session is what the coordinator knows of one node's desk.
type session struct {
	id       string
	heard    time.Time
	dirty    map[*person]struct{}
	replaced []int64 // connections that have yet to be told
}

// NewCoordinator returns one that has nobody.
func NewCoordinator(cfg Config) *Coordinator {
	c := &Coordinator{cfg: cfg, warn: rate.Sometimes{Interval: time.Minute}, declined: map[string]string{}}
	c.reset()
	return c
}

func (c *Coordinator) reset() {
	for _, g := range c.line {
		g.inLine = false
	}
	c.sessions, c.people, c.parties, c.line = map[string]*session{}, map[string]*person{}, map[string]*group{}, nil
	c.waiting, c.leading = nil, time.Time{}
}

// Waiting counts the players in each queue, by its key. It is empty unless this node leads.
func (c *Coordinator) Waiting() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.waiting)
}

// Run keeps house and matches players until ctx ends.
func (c *Coordinator) Run(ctx context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	// Each queue has its own passes, so that a slow matcher holds up no other.
	var passing sync.Map
	ticker := time.NewTicker(passEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		c.tellDeclines(ctx, &work)
		if !c.keepHouse(c.cfg.Leads(ctx)) {
			continue
		}
		for key, p := range c.pools() {
			if _, busy := passing.LoadOrStore(key, nil); !busy {
				work.Go(func() {
					c.pass(ctx, &work, key, p)
					passing.Delete(key)
				})
			}
		}
	}
}

// keepHouse forgets who has been away for too long, and reports whether a pass is due.
func (c *Coordinator) keepHouse(leads bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	// After a stall, another node may have led in the meantime.
	if stalled := c.cfg.Clustered && now.Sub(c.checked) > warmUp; !c.leading.IsZero() && (!leads || stalled) {
		c.reset()
	}
	if c.checked = now; leads && c.leading.IsZero() {
		c.leading = now
	}
	maps.DeleteFunc(c.sessions, func(_ string, s *session) bool { return now.Sub(s.heard) > deskLasts })
	waiting := map[string]int{}
	for _, p := range c.people {
		if p.desk != nil && now.Sub(p.desk.heard) > deskLasts {
			c.disconnect(p)
		}
		if p.desk == nil && now.Sub(p.away) > awayLimit && !p.group.booking {
			c.leave(p)
		}
		if s := p.group.Search; s != nil && p.desk != nil {
			waiting[s.key()]++
		} else if p.desk == nil && p.idle() {
			delete(c.people, p.Account)
		}
	}
	c.waiting = waiting
	c.line = slices.DeleteFunc(c.line, func(g *group) bool {
		g.inLine = g.Search != nil
		return !g.inLine
	})
	return leads && len(c.line) > 0 && (!c.cfg.Clustered || now.Sub(c.leading) >= warmUp)
}

// idle reports whether a person has nothing that is worth keeping.
func (p *person) idle() bool { return p.group.Code == "" && p.group.Search == nil }

func (c *Coordinator) disconnect(p *person) {
	if p.desk != nil {
		delete(p.desk.dirty, p)
		p.desk, p.away = nil, time.Now()
		c.tellAll(p.group)
	}
}

// Exchange does what a desk asks, and gives it the news of its connections.
func (c *Coordinator) Exchange(x *Exchange) *Reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sessions[x.Node]
	if x.Session == "" {
		// The people of an earlier session go with it, unless they attach again.
		s = &session{id: rand.Text(), dirty: map[*person]struct{}{}}
		c.sessions[x.Node] = s
	} else if s == nil || s.id != x.Session {
		return &Reply{}
	}
	s.heard = time.Now()
	reply := &Reply{Session: s.id, Refusals: make([]*wire.Error, len(x.Ops)), Waiting: c.waiting}
	for i := range x.Ops {
		reply.Refusals[i] = c.serve(s, &x.Ops[i])
	}
	for _, conn := range s.replaced {
		reply.Views = append(reply.Views, View{Conn: conn, Ended: wire.EndedReplaced})
	}
	s.replaced = nil
	size := 0
	for p := range s.dirty {
		if reply.More = size >= batch; reply.More {
			break
		}
		size += len(p.group.Members)
		reply.Views = append(reply.Views, c.view(p))
	}
	return reply
}

func (c *Coordinator) serve(s *session, op *Op) *wire.Error {
	p := c.person(op.Who)
	switch {
	case op.Verb == drop || op.Verb == quit:
		if op.Conn == p.conn {
			if c.disconnect(p); op.Verb == quit {
				c.withdraw(p)
				c.leave(p)
			}
		}
		return nil
	case op.Conn < p.conn && p.desk != nil:
		s.replaced = append(s.replaced, op.Conn)
		return wire.Errorf(wire.CodeForbidden, "the account queues on another connection")
	case p.desk != s || op.Conn != p.conn:
		if p.desk != nil && op.Conn != p.conn {
			p.desk.replaced = append(p.desk.replaced, p.conn)
		}
		c.disconnect(p)
		p.desk, p.conn = s, op.Conn
		c.tellAll(p.group)
	}
	var claimed string
	if op.Group != nil && op.Group.Code != "" {
		claimed, p.heardOf = op.Group.Code, op.Group.Resumable
		c.restore(p, op.Group)
	}
	if !p.vouched && p.group.Code != claimed {
		c.leave(p)
	}
	p.vouched = true
	p.tell()
	return c.apply(p, op)
}

// view takes a person's news. One who has nothing left is then forgotten, by their desk too.
func (c *Coordinator) view(p *person) View {
	c.catchUp(p)
	v := View{Conn: p.conn, Match: p.match, Ended: p.ended}
	delete(p.desk.dirty, p)
	if p.match, p.ended = nil, ""; p.idle() {
		p.desk = nil
		return v
	}
	v.Group = p.group.Group
	for _, m := range v.Group.Members {
		v.Connected = append(v.Connected, c.people[m.Account].desk != nil)
	}
	return v
}
