package queue

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"
	"unique"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
)

// A Ticket is a player or a party, as a rule sees it.
type Ticket struct {
	Accounts   []string
	Rating     float64
	Attributes map[string]string
	Waited     time.Duration

	// kind, if set, is kindOf the attributes.
	kind unique.Handle[string]
}

// kindOf is the same for equal attributes, and for no others.
func kindOf(attributes map[string]string) unique.Handle[string] {
	var kind []byte
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		kind = pack.AppendString(pack.AppendString(kind, name), attributes[name])
	}
	return unique.Make(string(kind))
}

// Teams are a match: for each team, the indices of its tickets. Bots take the seats that are left.
type Teams [][]int

// A Rule is how one queue makes matches.
type Rule struct {
	engine.Queue
	HasBot bool
	// Custom, if set, takes the place of the matching by rating.
	Custom func(context.Context, []Ticket) ([]Teams, error)
}

// gap is the widest spread of ratings that a ticket accepts by now.
func (r *Rule) gap(waited time.Duration) float64 {
	gap := float64(r.Gap) + float64(r.Widen)*waited.Seconds()
	switch {
	case r.Gap == 0 && r.Widen == 0 && r.MaxGap == 0:
		return math.Inf(1)
	case r.MaxGap > 0:
		return min(gap, float64(r.MaxGap))
	}
	return gap
}

// A rung is a ticket on a ladder: the tickets that have equal attributes, in order of rating.
type rung struct {
	ticket, size int
	rating, gap  float64
	below, above *rung // the nearest that are not matched
	matched      bool
}

// byRating gives each ticket in turn, the oldest first, the nearest others that
// make whole teams with it. The work for one ticket is bounded, so a pass takes
// time in proportion to the tickets, besides sorting them.
func (r *Rule) byRating(tickets []Ticket) (matches []Teams) {
	f := finder{sizes: r.Teams, players: r.Players(), free: make([]int, len(r.Teams)), ofSize: make([]int, slices.Max(r.Teams)+1)}
	botsAfter := time.Duration(r.BotsAfter) * time.Second / time.Duration(entity.Second)
	for i, anchor := range r.ladders(tickets) {
		if anchor == nil || anchor.matched || !f.find(anchor, botsAfter > 0 && tickets[i].Waited >= botsAfter) {
			continue
		}
		teams := make([][]*rung, len(r.Teams))
		for _, p := range f.chosen {
			p.rung.remove()
			teams[p.team] = append(teams[p.team], p.rung)
		}
		balance(teams, r.Teams)
		match := make(Teams, len(teams))
		for t, team := range teams {
			for _, g := range team {
				match[t] = append(match[t], g.ticket)
			}
		}
		matches = append(matches, match)
	}
	return matches
}

// ladders links the tickets, and returns each one's rung, or nil for one that plainly cannot be matched.
// A ladder's rungs lie side by side in memory, since each search walks along it.
func (r *Rule) ladders(tickets []Ticket) []*rung {
	kinds, largest := map[unique.Handle[string]]int{}, slices.Max(r.Teams)
	var lengths []int
	ladderOf := make([]int, len(tickets))
	for i := range tickets {
		t := &tickets[i]
		kind := t.kind
		if kind == (unique.Handle[string]{}) {
			kind = kindOf(t.Attributes)
		}
		ladder, known := kinds[kind]
		if !known {
			ladder, kinds[kind], lengths = len(lengths), len(lengths), append(lengths, 0)
		}
		ladderOf[i] = ladder
		lengths[ladder]++
	}
	ladders := make([][]rung, len(lengths))
	for i, length := range lengths {
		ladders[i] = make([]rung, 0, length)
	}
	for i := range tickets {
		// A party can be too large if the queue has changed under it.
		if t, ladder := &tickets[i], &ladders[ladderOf[i]]; len(t.Accounts) <= largest {
			*ladder = append(*ladder, rung{ticket: i, size: len(t.Accounts), rating: t.Rating, gap: r.gap(t.Waited)})
		}
	}
	rungs, players := make([]*rung, len(tickets)), r.Players()
	for _, ladder := range ladders {
		slices.SortFunc(ladder, func(a, b rung) int { return cmp.Or(cmp.Compare(a.rating, b.rating), a.ticket-b.ticket) })
		for i := range ladder {
			g := &ladder[i]
			if i > 0 {
				g.below = &ladder[i-1]
			}
			if i+1 < len(ladder) {
				g.above = &ladder[i+1]
			}
			if r.BotsAfter > 0 || g.size == players || g.accepts(g.below) || g.accepts(g.above) {
				rungs[g.ticket] = g
			}
		}
	}
	return rungs
}

func (g *rung) accepts(other *rung) bool {
	return other != nil && math.Abs(other.rating-g.rating) <= g.gap
}

func (g *rung) remove() {
	if g.matched = true; g.below != nil {
		g.below.above = g.above
	}
	if g.above != nil {
		g.above.below = g.below
	}
}

// A finder packs tickets into teams, and reuses its memory from one anchor to the next.
type finder struct {
	sizes   []int
	players int

	near   []*rung // the anchor, and then its candidates, the nearest first
	ofSize []int   // how many of those have each size
	free   []int   // seats, by team
	chosen []placed
	budget int // steps left for this anchor
}

type placed struct {
	rung *rung
	team int
}

// spread is the lowest and the highest rating in a match so far, and the least gap that its tickets accept.
type spread struct{ low, high, gap float64 }

func (s spread) with(g *rung) (spread, bool) {
	s = spread{min(s.low, g.rating), max(s.high, g.rating), min(s.gap, g.gap)}
	return s, s.high-s.low <= s.gap
}

// find fills chosen with a match that has the anchor. With bots, seats may stay open.
func (f *finder) find(anchor *rung, bots bool) bool {
	supply := f.gather(anchor)
	f.chosen, f.budget = f.chosen[:0], 16*f.players+128
	copy(f.free, f.sizes)
	s := spread{anchor.rating, anchor.rating, anchor.gap}
	if found := f.pack(0, f.players, supply, s); found || !bots {
		return found
	}
	for _, g := range f.near {
		team := slices.Index(f.free, slices.Max(f.free))
		if wider, ok := s.with(g); ok && f.free[team] >= g.size {
			s, f.free[team], f.chosen = wider, f.free[team]-g.size, append(f.chosen, placed{g, team})
		}
	}
	return true
}

// gather lists the anchor's candidates, and counts their players. It takes only so
// many of each size, so that a crowd of pairs cannot hide the lone player whom they need.
func (f *finder) gather(anchor *rung) (supply int) {
	f.near, supply = append(f.near[:0], anchor), anchor.size
	clear(f.ofSize)
	below, above := anchor.below, anchor.above
	for looks := 256 + 8*f.players; looks > 0 && f.ofSize[1] < 2*f.players; looks-- {
		g := above
		if below != nil && (above == nil || anchor.rating-below.rating <= above.rating-anchor.rating) {
			g, below = below, below.below
		} else if above != nil {
			above = above.above
		}
		if g == nil || math.Abs(g.rating-anchor.rating) > anchor.gap {
			break
		}
		if math.Abs(g.rating-anchor.rating) <= g.gap && f.ofSize[g.size]*g.size < 2*f.players {
			f.near, supply = append(f.near, g), supply+g.size
			f.ofSize[g.size]++
		}
	}
	return supply
}

// pack fills the free seats from the candidates from i on, whose players number supply.
// If it fails, it leaves the finder as it was.
func (f *finder) pack(i, seats, supply int, s spread) bool {
	if f.budget--; seats == 0 || supply < seats || f.budget < 0 {
		return seats == 0
	}
	g := f.near[i]
	if wider, ok := s.with(g); ok {
		for team, free := range f.free {
			// Teams with as many free seats are alike, so one of them is tried.
			if free < g.size || slices.Index(f.free, free) < team {
				continue
			}
			f.free[team], f.chosen = free-g.size, append(f.chosen, placed{g, team})
			if f.pack(i+1, seats-g.size, supply-g.size, wider) {
				return true
			}
			f.free[team], f.chosen = free, f.chosen[:len(f.chosen)-1]
		}
	}
	return i > 0 && f.pack(i+1, seats, supply-g.size, s)
}
