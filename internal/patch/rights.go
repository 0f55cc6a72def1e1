package patch

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
)

// Whoever gains the right to a field must not learn its past from what the others believe of it. So the field is
// corrected to its present value, for all who get it, in the diff in which they gain it.

// sides follows the players' teams, for games whose team fields have a threshold.
type sides struct {
	followed bool
	changed  bool      // some team has gained a member
	members  []member  // at the last diff, in ID order
	gained   [256]bool // by team: someone has joined it since the diff before
}

type member struct {
	id   entity.PlayerID
	team entity.Team
}

func (e *Encoder) followSides() {
	s, players := &e.sides, e.match.Players()
	s.changed, s.gained = false, [256]bool{}
	old := s.members
	for i := range players {
		p := &players[i]
		for len(old) > 0 && old[0].id < p.ID {
			old = old[1:]
		}
		if p.Team != 0 && (len(old) == 0 || old[0] != member{p.ID, p.Team}) {
			s.changed, s.gained[p.Team] = true, true
		}
	}
	s.members = slices.Grow(s.members[:0], len(players))
	for i := range players {
		s.members = append(s.members, member{players[i].ID, players[i].Team})
	}
}

// rebase gives r its true owner and team. It returns the narrowest audience that may have gained a member, or Everyone
// for none.
func (e *Encoder) rebase(r *record, base *entity.Base) schema.Audience {
	renew := schema.Team
	switch {
	case base.Player != r.base.Player:
		renew = schema.Owner
	case base.Team != r.base.Team:
	case e.sides.gained[base.Team]:
		return schema.Team
	default:
		return schema.Everyone
	}
	e.touch(r)
	r.base.Player, r.base.Team, r.rebased = base.Player, base.Team, e.round
	return renew
}

// within reports whether the leaf is private, and for no narrower audience than this.
func (l *leaf) within(audience schema.Audience) bool {
	return audience != schema.Everyone && l.Audience != schema.Everyone && l.Audience <= audience
}
