package play

import (
	"slices"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
)

// The refusals that matchmaking and the driver give too.
var (
	ErrLocked   = wire.Errorf(wire.CodeLocked, "the room is locked")
	ErrKicked   = wire.Errorf(wire.CodeForbidden, "this account was kicked from the room")
	ErrSeatGone = wire.Errorf(wire.CodeResumeRefused, "the seat is gone: join again")

	errStarted = wire.Errorf(wire.CodeWrongPhase, "the match has started")
)

// A kick keeps an account out of the room.
type kick struct {
	Account string `json:"account"`
	ByHost  bool   `json:"byHost,omitempty"`
}

// kicksKept bounds what kicks add to a keyframe. A host's lapse before an operator's, the oldest first.
const kicksKept = 1000

// Seats reports whether an account has a seat.
func (s *Status) Seats(account string) bool {
	_, found := slices.BinarySearch(s.Accounts, account)
	return found
}

// Kicked reports whether an account must stay out.
func (s *Status) Kicked(account string) bool { return isKicked(s.kicked, account) }

func isKicked(kicks []kick, account string) bool {
	return slices.ContainsFunc(kicks, func(k kick) bool { return k.Account == account })
}

// MayAdmit reports whether the room still has a place for an entrant. It may
// have changed since matchmaking saw its Status.
func (r *Room) MayAdmit(e *Entrant) bool {
	switch {
	case e.Role == Returning, e.Role == Player && r.seatOf(e.Account) != nil:
		return true
	case e.Seated, isKicked(r.kicked, e.Account) && !e.Admin:
		return false
	case e.Role != Player:
		return true
	}
	_, invited := findGuest(r.guests, e.Account)
	return (invited || !r.spec.GuestsOnly) && r.barred() == nil && (len(r.seats) < r.game.Seats || !e.Bot && r.builtIn > 0)
}

// barred is why the room takes no new player, or nil.
func (r *Room) barred() error {
	switch {
	case r.locked:
		return ErrLocked
	case r.game.Persistent && r.people == 0: // nobody could ever end its match
	case r.game.WaitingRoom && r.phase != engine.Waiting:
		return errStarted
	}
	return nil
}

// claimSeat finds the seat that a resume token is for.
func (r *Room) claimSeat(e *Entrant) (*seat, *wire.Error) {
	s := r.seat(e.Seat)
	if s == nil || s.nonce != e.Nonce {
		return nil, ErrSeatGone
	}
	if s.Account != e.Account {
		return nil, wire.Errorf(wire.CodeResumeRefused, "the seat is another account's: say hello as the player who joined")
	}
	return s, nil
}

func (r *Room) keepOut(k kick) {
	if r.kicked = slices.Concat(r.kicked, []kick{k}); len(r.kicked) > kicksKept {
		i := max(slices.IndexFunc(r.kicked, func(k kick) bool { return k.ByHost }), 0)
		r.kicked = slices.Delete(r.kicked, i, i+1)
	}
}

// reopen undoes what hosts did to a persistent room that its last person has
// left. Otherwise any visitor could close a shared world to others for good.
func (r *Room) reopen() {
	r.setLocked(false)
	if slices.ContainsFunc(r.kicked, func(k kick) bool { return k.ByHost }) {
		r.pardon()
		r.note(notePardon, struct{}{})
	}
}

func (r *Room) pardon() {
	r.kicked = slices.DeleteFunc(slices.Clone(r.kicked), func(k kick) bool { return k.ByHost })
}
