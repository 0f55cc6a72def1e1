package play

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Guest is someone for whom the back end or a queue has reserved a seat.
type Guest struct {
	Account string          `json:"account"`
	Team    entity.Team     `json:"team,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"` // in place of the join hook's
	// Party is the same for guests who queued together, and 0 if no queue matched them.
	Party int `json:"party,omitempty"`
	// Bot is the name of a built-in bot, which takes its seat at once.
	Bot     string `json:"bot,omitempty"`
	Arrived bool   `json:"arrived,omitempty"`
}

// A gathering is how far a room that the server made has come in seating its guests.
type gathering struct {
	// Until is the tick on which the reservations lapse, or 0 once the room waits for nobody.
	Until entity.Tick `json:"until,omitempty"`
	// Absent are the guests who did not come, or did not stay until the start.
	Absent    []string `json:"absent,omitempty"`
	CalledOff bool     `json:"calledOff,omitempty"`
}

// ErrReserved refuses a player who is not on a room's guest list.
var ErrReserved = wire.Errorf(wire.CodeForbidden, "the room's seats are reserved, and this account has none or came too late")

// Book reserves seats in a new room, which then waits for its guests. With no
// guests it waits for anyone, and takes anyone.
func (r *Room) Book(guests []Guest, within entity.Tick) {
	r.guests = slices.SortedFunc(slices.Values(guests), func(a, b Guest) int { return cmp.Compare(a.Account, b.Account) })
	r.gathering.Until = r.match.Tick() + 1 + within
}

// Outcome lists the guests who did not come, and reports whether the match was called off for that.
func (r *Room) Outcome() (absent []string, calledOff bool) {
	return r.gathering.Absent, r.gathering.CalledOff
}

func findGuest(guests []Guest, account string) (int, bool) {
	return slices.BinarySearchFunc(guests, account, func(g Guest, account string) int { return cmp.Compare(g.Account, account) })
}

// Invites reports whether an account may take a seat, as far as reservations go.
func (s *Status) Invites(account string) bool {
	_, found := findGuest(s.guests, account)
	return found || !s.guestsOnly
}

// Expected lists the guests who have yet to come.
func (s *Status) Expected() (accounts []string) {
	for _, g := range s.guests {
		if !g.Arrived {
			accounts = append(accounts, g.Account)
		}
	}
	return accounts
}

func (r *Room) expected() (n int) {
	for _, g := range r.guests {
		if !g.Arrived || r.keepsSeatFor(g.Account) && r.seatOf(g.Account) == nil {
			n++
		}
	}
	return n
}

// keepsSeatFor reports whether the room would wait for a guest who came early and left.
// A queue's players are not kept waiting for such a one, and a drop-in game has begun.
func (r *Room) keepsSeatFor(account string) bool {
	return r.gathering.Until != 0 && r.game.WaitingRoom && r.spec.Queue == "" && !isKicked(r.kicked, account)
}

// welcome gives a joining guest what was reserved for them.
func (r *Room) welcome(join *engine.Join) {
	i, found := findGuest(r.guests, join.Account)
	if !found {
		return
	}
	g := r.guests[i]
	if join.StartTeam = g.Team; g.Data != nil {
		join.Data = g.Data
	}
	r.arrive(i)
}

func (r *Room) arrive(guest int) {
	if g := r.guests[guest]; !g.Arrived {
		r.guests = slices.Clone(r.guests)
		r.guests[guest].Arrived = true
		r.note(noteArrive, g.Account)
		r.stateChanged()
	}
}

// Decline says that a guest of a queue's room will not come, so nobody is to wait for them.
// That is as if they had come and gone. It does nothing for one who has come.
func (r *Room) Decline(account string) {
	if i, found := findGuest(r.guests, account); found && r.spec.Queue != "" && r.gathering.Until != 0 {
		r.arrive(i)
	}
}

// gather runs before each step for as long as the room waits for its guests.
func (r *Room) gather(next entity.Tick) {
	var away, gone []string // who is awaited, and who has come and left for good
	for _, g := range r.guests {
		if g.Bot != "" && !g.Arrived {
			s := r.addSeat(&Entrant{Account: g.Account, Name: g.Bot, Bot: true, Join: &engine.Join{Account: g.Account, Name: g.Bot}})
			r.setAlarm(s, r.cfg.SeatKept)
		} else if s := r.seatOf(g.Account); s == nil && g.Arrived && !r.keepsSeatFor(g.Account) {
			gone = append(gone, g.Account)
		} else if s == nil || !s.Connected && r.game.WaitingRoom {
			away = append(away, g.Account)
		}
	}
	lapsed, queued := next >= r.gathering.Until, r.spec.Queue != ""
	switch {
	case queued && len(gone) > 0:
		r.callOff(gone)
	case !lapsed && (len(away) > 0 || !r.spec.GuestsOnly && r.people == 0):
	case queued && len(away) > 0:
		r.callOff(away)
	case !r.spec.GuestsOnly:
		r.stopGathering(nil)
	case !r.game.WaitingRoom && len(gone) > 0:
		r.stopGathering(away) // those who have gone have played
	case r.people == 0 && !r.game.Persistent, r.game.WaitingRoom && r.hostless() && len(r.seats) < r.game.MinPlayers:
		r.callOff(append(away, gone...))
	default:
		r.stopGathering(slices.DeleteFunc(away, func(account string) bool { return r.seatOf(account) != nil }))
		if r.game.WaitingRoom && r.phase == engine.Waiting && (queued || r.hostless()) {
			r.begin()
		}
	}
}

func (r *Room) stopGathering(absent []string) {
	r.gathering.Until, r.gathering.Absent = 0, absent
	r.lapse()
	r.noteRoom()
	r.stateChanged()
}

// lapse ends the reservations that were not taken up. Those who came may come again.
func (r *Room) lapse() {
	r.guests = slices.DeleteFunc(slices.Clone(r.guests), func(g Guest) bool { return !g.Arrived || r.gathering.CalledOff })
}

// callOff sends everyone away from a match that cannot be played. The party of
// someone who is absent is not told to queue again, or it could waste others' time for ever.
func (r *Room) callOff(absent []string) {
	blamed := map[int]bool{}
	for _, g := range r.guests {
		blamed[g.Party] = blamed[g.Party] || g.Party != 0 && slices.Contains(absent, g.Account)
	}
	for _, g := range r.guests {
		if s := r.seatOf(g.Account); s != nil && blamed[g.Party] {
			r.expel(s, wire.LeftClosed, "a member of your party did not come")
		}
	}
	r.empty(wire.LeftNoShow, "not everyone came")
	r.gathering.CalledOff = true
	r.stopGathering(absent)
}
