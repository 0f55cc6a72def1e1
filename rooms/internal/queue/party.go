package queue

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
)

// A person is an account that has a party or a search, or has just asked for one.
type person struct {
	Person
	group *group
	desk  *session  // nil while away
	conn  int64     // the latest
	away  time.Time // since when
	// vouched is false for one whom only another member's copy has put in a party.
	vouched bool
	// heardOf is the ID of the last search that the person's connection knows of.
	heardOf string

	match *Match
	ended string
}

// A group is the coordinator's current version of a Group.
type group struct {
	*Group
	place
	booking bool // its room is being made
	inLine  bool // it is in the coordinator's line
	// withdrawn is the account on which the room that is being made would wait in vain.
	withdrawn string

	// inherited is the latest copy from an earlier coordinator, and ownSince this one's first version, or 0.
	inherited *Group
	ownSince  int64
}

var errMatched = wire.Errorf(wire.CodeWrongPhase, "a match has just been found")

func (c *Coordinator) person(who Person) *person {
	p := c.people[who.Account]
	if p == nil {
		p = &person{Person: who, away: time.Now()}
		c.people[who.Account] = p
		c.standAlone(p)
	}
	return p
}

func (c *Coordinator) standAlone(p *person) {
	p.group = &group{Group: &Group{Leader: p.Account, Members: []Person{p.Person}}}
	p.tell()
}

// tell has the person's view sent with the next reply to their desk.
func (p *person) tell() {
	if p.desk != nil {
		p.desk.dirty[p] = struct{}{}
	}
}

func (c *Coordinator) tellAll(g *group) {
	for _, m := range g.Members {
		c.people[m.Account].tell()
	}
}

// change makes the group's next version.
func (c *Coordinator) change(g *group, edit func(*Group)) {
	next := *g.Group
	next.Version = g.versionAfter(next.Version)
	edit(&next)
	c.set(g, &next)
}

// versionAfter numbers a change that this coordinator makes.
func (g *group) versionAfter(last int64) int64 {
	version := max(last+1, time.Now().UnixMilli())
	g.ownSince = cmp.Or(g.ownSince, version)
	return version
}

func (c *Coordinator) set(g *group, to *Group) {
	c.shuffled = c.shuffled || to.Search != nil && to.Search != g.search
	if g.Group, g.place = to, c.placeOf(to); to.Search != nil && !g.inLine {
		g.inLine, c.line = true, append(c.line, g)
	}
	if len(to.Members) == 0 {
		delete(c.parties, to.Code)
	}
	c.tellAll(g)
}

// endSearch takes a group out of its queue for good, if it is in one.
func (c *Coordinator) endSearch(g *group, why string) {
	if g.Search != nil {
		for _, m := range g.Members {
			c.people[m.Account].ended = why
		}
		if g.booking {
			g.withdrawn = cmp.Or(g.withdrawn, g.Leader)
		}
	}
	if g.Resumable != "" {
		c.change(g, func(g *Group) { g.Search, g.Resumable = nil, "" })
	}
}

// withdraw is for a person who ends their search. If their match has just been found, it is
// called off, so that the others do not wait for them.
func (c *Coordinator) withdraw(p *person) {
	if g := p.group; g.booking {
		g.withdrawn = cmp.Or(g.withdrawn, p.Account)
	} else if room, _ := c.cfg.MatchOf(p.Account); room != "" {
		c.declined[p.Account] = room
	}
	if p.match != nil {
		p.match, p.ended = nil, wire.EndedCancelled
	}
}

// leave has a person stand alone, with no search. The member who has been there longest leads on.
func (c *Coordinator) leave(p *person) {
	g := p.group
	c.endSearch(g, wire.EndedPartyChanged)
	c.change(g, func(g *Group) {
		g.Members = slices.DeleteFunc(slices.Clone(g.Members), func(m Person) bool { return m.Account == p.Account })
		if g.Leader == p.Account && len(g.Members) > 0 {
			g.Leader = g.Members[0].Account
		}
	})
	c.standAlone(p)
}

// apply does what a connection asks, once it is known to be the account's latest.
func (c *Coordinator) apply(p *person, op *Op) *wire.Error {
	g := p.group
	if g.booking && op.Verb != Attach && op.Verb != Enter && op.Verb != Cancel {
		return errMatched
	}
	switch op.Verb {
	case Attach:
		if c.resume(p, op.Search); op.Lost && g.Search == nil {
			p.ended = wire.EndedLost
		} else if op.Awaited {
			c.remind(p)
		}
	case Enter:
		return c.enter(p, op.Search)
	case Cancel:
		c.withdraw(p)
		c.endSearch(g, wire.EndedCancelled)
	case CreateParty:
		if g.Code == "" {
			c.endSearch(g, wire.EndedPartyChanged)
			c.change(g, func(g *Group) { g.Code = rand.Text()[:8] })
			c.parties[g.Code] = g
		}
	case JoinParty:
		return c.join(p, op.Target)
	case LeaveParty:
		if g.Code != "" {
			c.leave(p)
		}
	case Kick:
		return c.kick(p, op.Target)
	default:
		return wire.Errorf(wire.CodeUnknownMethod, "the node that keeps the queues does not know that request")
	}
	return nil
}

// typed undoes what people do to a code that they copy. Its alphabet has no 0, 1 or 8.
var typed = strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B")

func (c *Coordinator) join(p *person, code string) *wire.Error {
	g := c.parties[typed.Replace(strings.ToUpper(strings.TrimSpace(code)))]
	switch {
	case g == nil && (c.leading.IsZero() || time.Since(c.leading) < gathering):
		return wire.Errorf(wire.CodeUnavailable, "this node has only just taken over the parties, and knows none with that code yet: try again")
	case g == nil:
		return wire.Errorf(wire.CodeNotFound, "no party has that code")
	case g == p.group:
		return nil
	case g.booking:
		return errMatched
	case len(g.Members) >= c.cfg.Party:
		return wire.Errorf(wire.CodeFull, "the party has %d members, and takes no more", len(g.Members))
	}
	c.add(g, p)
	return nil
}

func (c *Coordinator) add(g *group, p *person) {
	c.leave(p)
	c.endSearch(g, wire.EndedPartyChanged)
	p.group, c.parties[g.Code] = g, g
	c.change(g, func(g *Group) {
		if g.Members = append(slices.Clip(g.Members), p.Person); len(g.Members) == 1 {
			g.Leader = p.Account
		}
	})
}

func (c *Coordinator) kick(p *person, account string) *wire.Error {
	g := p.group
	switch {
	case g.Code == "" || g.Leader != p.Account:
		return wire.Errorf(wire.CodeNotLeader, "only the leader of a party may kick")
	case account == p.Account || !g.has(account):
		return wire.Errorf(wire.CodeNotFound, "the party has no other member with that account")
	}
	c.leave(c.people[account])
	return nil
}

// enter starts a search, unless the group has one in that queue.
func (c *Coordinator) enter(p *person, s *Search) *wire.Error {
	g := p.group
	if room, queue := c.cfg.MatchOf(p.Account); queue == s.key() {
		p.match = &Match{Room: room, Search: s}
		return nil
	}
	switch {
	case g.Leader != p.Account:
		return wire.Errorf(wire.CodeNotLeader, "only the leader of a party may queue it")
	case g.Search != nil && g.Search.key() == s.key():
		return nil
	case g.booking:
		return errMatched
	case !sameAccounts(g.Members, s.Members):
		return ErrPartyChanged
	}
	for _, m := range g.Members {
		if room, _ := c.cfg.MatchOf(m.Account); room != "" {
			return wire.Errorf(wire.CodeInRoom, "%s has a seat in a match that is not over", m.Name)
		}
	}
	c.change(g, func(g *Group) { g.Search, g.Resumable, g.Since = s, s.ID, s.Since })
	return nil
}

// resume takes a search up again, after a lost connection or a match that was called off.
func (c *Coordinator) resume(p *person, s *Search) {
	if s == nil {
		return
	}
	switch room, queue := c.cfg.MatchOf(p.Account); {
	case queue == s.key():
		p.match = &Match{Room: room, Search: s}
	case p.group.Search != nil:
	case sameAccounts(p.group.Members, s.Members) && (p.group.Code == "" || p.group.Resumable == s.ID):
		c.change(p.group, func(g *Group) { g.Search, g.Resumable, g.Since = s, s.ID, s.Since })
	default:
		p.ended = wire.EndedPartyChanged
	}
}

// catchUp tells a member of the match that their party was given before they had heard of its search.
func (c *Coordinator) catchUp(p *person) {
	g, missed := p.group, p.heardOf != p.group.Resumable
	if p.heardOf = g.Resumable; !missed || g.Resumable == "" || g.Search != nil || p.match != nil {
		return
	}
	c.remind(p)
}

// remind tells a person of the match that they have, if any.
func (c *Coordinator) remind(p *person) {
	if room, key := c.cfg.MatchOf(p.Account); room != "" {
		g := p.group
		s := &Search{ID: cmp.Or(g.Resumable, rand.Text()), Since: cmp.Or(g.Since, time.Now().UnixMilli()), Members: g.Members}
		s.Game, s.Queue, _ = strings.Cut(key, "/")
		p.match = &Match{Room: room, Search: s}
	}
}

func sameAccounts(a, b []Person) bool {
	return slices.EqualFunc(a, b, func(x, y Person) bool { return x.Account == y.Account })
}
