package queue

import "github.com/tickhall/tickhall/internal/wire"

// restore takes in a member's copy of their party, unless the coordinator knows better.
func (c *Coordinator) restore(p *person, copied *Group) {
	g := c.parties[copied.Code]
	switch {
	case p.vouched && p.group.Code != "" && p.group != g, !copied.has(p.Account):
		return
	case g == nil:
	case g.inherited != nil && g.inherited.Version < copied.Version && copied.Version < g.ownSince:
		c.merge(g, p, copied)
		return
	case g.Version >= copied.Version:
		return
	}
	if g == nil {
		g = &group{Group: &Group{}}
		c.parties[copied.Code] = g
	}
	for _, m := range g.Members {
		if !copied.has(m.Account) {
			c.standAlone(c.people[m.Account])
		}
	}
	g.inherited, g.ownSince = copied, 0
	next := *copied
	next.Members = nil
	// A copy lacks the search if it is from a token, or from after a match that others have yet to hear of.
	if next.Search == nil && g.Search != nil && g.Search.ID == next.Resumable {
		next.Search = g.Search
	}
	for _, m := range copied.Members {
		if member := c.person(m); member.group == g || member == p || !member.vouched {
			if member.group != g {
				c.leave(member)
			}
			member.group, next.Members = g, append(next.Members, m)
		}
	}
	if len(next.Members) < len(copied.Members) {
		next.Version, next.Search, next.Resumable = g.versionAfter(next.Version), nil, ""
	}
	if !next.has(next.Leader) {
		next.Leader = next.Members[0].Account
	}
	if g.Search != nil && next.Search == nil {
		for _, m := range g.Members {
			c.people[m.Account].ended = wire.EndedPartyChanged
		}
	}
	c.set(g, &next)
}

// merge is for a party that this coordinator has changed, and of which it then hears the last one's final
// changes. It makes those too: whatever differs between the copy and the one that it went by.
func (c *Coordinator) merge(g *group, p *person, copied *Group) {
	base := g.inherited
	g.inherited = copied
	searchChanged := copied.Resumable != base.Resumable && g.Resumable == base.Resumable
	for _, m := range g.Members {
		if base.has(m.Account) && !copied.has(m.Account) {
			c.leave(c.people[m.Account])
		}
	}
	for _, m := range copied.Members {
		if base.has(m.Account) || g.has(m.Account) || len(g.Members) >= c.cfg.Party {
			continue
		}
		if member := c.person(m); member == p || !member.vouched {
			c.add(g, member)
		}
	}
	if !searchChanged {
		return
	}
	c.endSearch(g, wire.EndedCancelled)
	if sameAccounts(g.Members, copied.Members) {
		c.change(g, func(g *Group) { g.Search, g.Resumable, g.Since = copied.Search, copied.Resumable, copied.Since })
	}
}
