package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/tickhall/tickhall/internal/wire"
)

// bookingAtOnce bounds the rooms that are being made for one pass.
const bookingAtOnce = 32

// A pool is the tickets of one queue, oldest first, and the group and the search behind each.
type pool struct {
	tickets []Ticket
	entries []entry
}

type entry struct {
	group  *group
	search *Search
}

// A place is what each pass needs of a group's search. It is worked out once, since a long
// queue does not fit the processor's caches, and each pointer that a pass follows then costs a miss.
type place struct {
	search *Search               // nil with none
	queue  unique.Handle[string] // its key
	since  int64
	ticket Ticket
	people []*person
}

func (c *Coordinator) placeOf(g *Group) place {
	s := g.Search
	if s == nil {
		return place{}
	}
	p := place{search: s, queue: unique.Make(s.key()), since: s.Since}
	p.ticket = Ticket{Rating: s.Rating, Attributes: s.Attributes, kind: kindOf(s.Attributes)}
	for _, m := range s.Members {
		p.ticket.Accounts = append(p.ticket.Accounts, m.Account)
	}
	for _, m := range g.Members {
		p.people = append(p.people, c.people[m.Account])
	}
	return p
}

// pass matches what can be matched in one queue, and returns once the last of the rooms is being made.
func (c *Coordinator) pass(ctx context.Context, work *sync.WaitGroup, key string, p *pool) {
	matches, err := c.cfg.Rules[key].Match(ctx, p.tickets)
	if err != nil {
		c.cfg.Logger.Error("the queue's matcher failed, so its players wait on", "queue", key, "error", err)
	}
	turns := make(chan struct{}, bookingAtOnce)
	for _, teams := range matches {
		turns <- struct{}{}
		entries, searches := p.pick(teams)
		if !c.hold(entries) {
			<-turns
			continue
		}
		work.Go(func() {
			room, err := c.cfg.Book(ctx, key, searches)
			if err != nil && ctx.Err() == nil {
				c.warn.Do(func() {
					c.cfg.Logger.Warn("cannot make a match's room, so its players wait on", "queue", key, "error", err)
				})
			}
			c.settle(entries, room, err == nil)
			<-turns
		})
	}
}

func (p *pool) pick(teams Teams) (entries []entry, searches [][]*Search) {
	searches = make([][]*Search, len(teams))
	for t, team := range teams {
		for _, i := range team {
			entries, searches[t] = append(entries, p.entries[i]), append(searches[t], p.entries[i].search)
		}
	}
	return entries, searches
}

// pools lists the tickets that may be matched now, by the key of their queue.
func (c *Coordinator) pools() map[string]*pool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shuffled {
		slices.SortStableFunc(c.line, func(a, b *group) int { return cmp.Compare(a.since, b.since) })
		c.shuffled = false
	}
	now, pools := time.Now(), map[string]*pool{}
	for _, g := range c.line {
		if g.search == nil || c.cfg.Rules[g.queue.Value()] == nil || !c.available(g, now) {
			continue
		}
		p := pools[g.queue.Value()]
		if p == nil {
			usual := len(c.line) / len(c.cfg.Rules)
			p = &pool{make([]Ticket, 0, usual), make([]entry, 0, usual)}
			pools[g.queue.Value()] = p
		}
		t := g.ticket
		t.Waited = max(now.Sub(time.UnixMilli(g.since)), 0)
		p.tickets, p.entries = append(p.tickets, t), append(p.entries, entry{g, g.search})
	}
	return pools
}

// available reports whether all of a group are there to take a seat. If the directory
// shows that some have one already, from this or an earlier coordinator, it sends them there.
func (c *Coordinator) available(g *group, now time.Time) bool {
	if g.booking {
		return false
	}
	present := true
	for _, p := range g.people {
		if room, _ := c.cfg.MatchOf(p.Account); room != "" {
			c.announce(g, "")
			return false
		}
		present = present && p.desk != nil && now.Sub(p.desk.heard) <= deskFresh
	}
	return present
}

// announce ends a group's search with its room. With none given, it asks the directory for each member's.
func (c *Coordinator) announce(g *group, room string) {
	for _, m := range g.Members {
		p, room, queue := c.people[m.Account], room, g.Search.key()
		if room == "" {
			room, queue = c.cfg.MatchOf(m.Account)
		}
		if queue != g.Search.key() {
			p.ended = wire.EndedCancelled
		} else if p.desk != nil { // one who is away finds the room on coming back
			p.match = &Match{Room: room, Search: g.Search}
		}
	}
	c.change(g, func(g *Group) { g.Search = nil })
}

// hold keeps some groups as they are while their room is made, unless one has changed since the pass began.
func (c *Coordinator) hold(entries []entry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, e := range entries {
		if !c.current(e) || !c.available(e.group, now) {
			return false
		}
	}
	for _, e := range entries {
		e.group.booking = true
	}
	return true
}

func (c *Coordinator) current(e entry) bool {
	return e.group.inLine && e.group.Search != nil && e.group.Search.ID == e.search.ID
}

func (c *Coordinator) settle(entries []entry, room string, made bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range entries {
		if made && e.group.withdrawn != "" {
			c.declined[e.group.withdrawn] = room
		} else if made && c.current(e) {
			c.announce(e.group, room)
		}
		e.group.booking, e.group.withdrawn = false, ""
	}
}

// tellDeclines has the matches called off that someone is known not to come to.
func (c *Coordinator) tellDeclines(ctx context.Context, work *sync.WaitGroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for account, room := range c.declined {
		work.Go(func() { c.cfg.Decline(ctx, room, account) })
	}
	clear(c.declined)
}

// Match makes matches of a queue's tickets, which are oldest first.
func (r *Rule) Match(ctx context.Context, tickets []Ticket) ([]Teams, error) {
	if r.Custom == nil {
		return r.byRating(tickets), nil
	}
	matches, err := r.Custom(ctx, tickets)
	if err != nil {
		return nil, err
	}
	used := make([]bool, len(tickets))
	for _, teams := range matches {
		if err := r.check(teams, tickets, used); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

// check holds a custom matcher's match to the queue's teams.
func (r *Rule) check(teams Teams, tickets []Ticket, used []bool) error {
	if len(teams) != len(r.Teams) {
		return fmt.Errorf("a match has %d teams, and the queue has %d", len(teams), len(r.Teams))
	}
	total := 0
	for t, team := range teams {
		players := 0
		for _, i := range team {
			if used[i] {
				return fmt.Errorf("the ticket of %q is matched twice", tickets[i].Accounts[0])
			}
			used[i], players = true, players+len(tickets[i].Accounts)
		}
		if total += players; players > r.Teams[t] || players < r.Teams[t] && !r.HasBot {
			return fmt.Errorf("team %d has %d players, for %d seats; only a game with a bot may leave seats open", t+1, players, r.Teams[t])
		}
	}
	if total == 0 {
		return errors.New("a match has no player")
	}
	return nil
}
