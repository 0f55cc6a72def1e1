package play

import (
	"cmp"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// news is what has changed in a room since its last patch, beside the game.
// However much it is, each client gets at most one notice of each kind.
type news struct {
	state  bool
	counts bool // of players or spectators, which can wait for a whole second
	seats  []*seat
	// packed is the state for all who join with this patch, once one of them has needed it.
	packed pack.Raw
	// These follow the notices, in this order.
	lists      []answer
	answers    []answer
	departures []departure
}

type answer struct {
	to      *Member
	request uint64
	build   func() any // gives a list
}

// A departure is a member's last message.
type departure struct {
	of   *Member
	last []byte
}

func (r *Room) stateChanged() { r.news.state, r.changed = true, true }

func (r *Room) seatChanged(s *seat) {
	if !s.noted {
		s.noted = true
		r.news.seats = append(r.news.seats, s)
	}
}

// large reports whether the room has too many seats to tell everyone of everyone.
func (r *Room) large() bool { return r.game.Seats > r.cfg.Roster }

// listens reports whether a member gets notices just now.
func (m *Member) listens() bool { return m.greeted && m.viewer != nil && !m.Behind }

// broadcast sends one copy of a notice to all who listen.
func (r *Room) broadcast(msg []byte) {
	b := r.exit.open
	from := len(b.buf)
	b.buf = append(b.buf, msg...)
	for _, m := range r.members {
		if m.listens() {
			b.address(m, from, 0)
		}
	}
}

func (r *Room) tellNews(tick entity.Tick) {
	n := &r.news
	n.packed = nil
	second := tick%entity.Second == 0
	if second || n.state || len(n.seats) > 0 {
		for _, s := range r.seats {
			if team := r.match.Team(s.Player); team != s.Team {
				s.Team = team
				r.seatChanged(s)
			}
		}
	}
	if len(n.seats) > 0 {
		r.tellSeats()
	}
	if n.state || n.counts && (second || !r.large()) {
		r.tellState()
		n.state, n.counts = false, false
	}
	r.tellAnswers()
}

func (r *Room) tellAnswers() {
	b := r.exit.open
	for _, a := range r.news.lists {
		list := a.build()
		a.to.lists--
		b.calls = append(b.calls, func() {
			if c := a.to.client; c != nil {
				c.SendList(a.request, list)
			}
		})
	}
	for _, a := range r.news.answers {
		b.answer(a.to, a.request, nil, 0)
	}
	r.news.lists, r.news.answers = nil, nil
}

func (r *Room) tellDepartures() {
	b := r.exit.open
	for _, d := range r.news.departures {
		if !d.of.greeted {
			b.refuse(d.of, d.of.entry, wire.Errorf(wire.CodeUnavailable, "the client was out of the room before it had heard of it"))
		}
		b.add(d.of, d.last, 0)
		b.letters = append(b.letters, letter{to: d.of, kind: dismissal})
	}
	r.news.departures = nil
}

func (r *Room) tellSeats() {
	var change wire.RosterChange
	for _, s := range r.news.seats {
		s.noted = false
		switch {
		case r.large() && s.Player != r.host:
			r.news.counts = true
			if m := s.member; m != nil && m.listens() {
				r.exit.open.add(m, wire.Notice(wire.NoticeRoster, wire.RosterChange{Seats: []wire.Seat{s.Seat}}), 0)
			}
		case r.seat(s.Player) == nil:
			change.Gone = append(change.Gone, s.Player)
		default:
			change.Seats = append(change.Seats, s.Seat)
		}
	}
	r.news.seats = nil
	if len(change.Seats)+len(change.Gone) > 0 {
		r.broadcast(wire.Notice(wire.NoticeRoster, change))
	}
}

// tellState sends the room's state, with a roster only where no changes to it are sent.
func (r *Room) tellState() {
	if !r.large() || !r.news.state {
		r.broadcast(wire.Notice(wire.NoticeRoom, r.state(nil)))
		return
	}
	for _, m := range r.members {
		if m.listens() {
			r.exit.open.add(m, wire.Notice(wire.NoticeRoom, r.state(m)), 0)
		}
	}
}

// state describes the room to m, or without a roster if m is nil.
func (r *Room) state(m *Member) wire.RoomState {
	s := wire.RoomState{
		Phase: r.phase.String(), WaitingRoom: r.game.WaitingRoom, Host: r.host, Seats: r.game.Seats, MinPlayers: r.game.MinPlayers,
		Private: r.spec.Private, Locked: r.locked, Degraded: r.degraded, Spectators: r.watchers,
		Expected: r.expected(), StartsAt: r.startsAt, RematchVote: r.game.RematchVote,
	}
	if r.phase == engine.Over {
		s.Result = r.match.Result()
	}
	if r.large() {
		s.Players = len(r.seats)
	}
	if m != nil {
		s.Roster = publicSeats(r.rosterFor(m))
	}
	return s
}

// packedState is state for a joiner. It is most of the answer to a join, and in a small room it is the same for all.
func (r *Room) packedState(m *Member) pack.Raw {
	if r.news.packed == nil || r.large() {
		r.news.packed = must(pack.Marshal(r.state(m)))
	}
	return r.news.packed
}

// rosterFor lists, in order of player, the seats that m is told of. A large room
// may ask for every member in one tick, so there it does not walk the seats.
func (r *Room) rosterFor(m *Member) []*seat {
	if !r.large() {
		return r.seats
	}
	seats := slices.DeleteFunc([]*seat{r.seat(r.host), m.seat}, func(s *seat) bool { return s == nil })
	slices.SortFunc(seats, func(a, b *seat) int { return cmp.Compare(a.Player, b.Player) })
	return slices.Compact(seats)
}
