package matchmake

import (
	"errors"
	"net/netip"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/play"
)

// A Request asks for a place in a room. One goroutine at a time has it.
type Request struct {
	play.Entrant
	From     netip.Addr     // what a room that it makes is counted under, or zero
	Versions map[string]int // by game, the only rules version that the client can play

	// A request has a room's ID, or else a plan and one of wire's methods for it.
	Room   string
	Plan   *games.Plan
	Method string

	ticket   Ticket
	passed   map[string]bool // rooms that would not have it
	unseated map[string]bool // rooms whose listing was wrong to say that the account has a seat
	ownSeat  bool            // the room being tried will do only if the account has a seat there
}

// A Ticket carries a request from the node that matched it to the room's node.
type Ticket struct {
	Account string `json:"a"`
	Room    string `json:"r"`
	Request string `json:"w"`           // a digest of it
	New     bool   `json:"n,omitempty"` // the first to arrive creates the room
	OwnSeat bool   `json:"o,omitempty"`
	Hops    int    `json:"h"`
	Expires int64  `json:"e"` // Unix seconds
}

const (
	// TicketLasts allows for a slow client, and for clocks that differ.
	TicketLasts = 30 * time.Second
	// maxHops is how many redirects a client gets before it is matched where it is.
	maxHops = 5
)

// These refusals have a meaning for matchmaking beyond their code.
var (
	ErrStopping = wire.Errorf(wire.CodeUnavailable, "the server is stopping: try again")
	ErrCutOff   = wire.Errorf(wire.CodeUnavailable, "this node has lost touch with its cluster: try another")
	ErrStuck    = wire.Errorf(wire.CodeUnavailable, "the room is not responding")
	ErrSetAside = wire.Errorf(wire.CodeNotFound, "the room got stuck or kept crashing the server, and is set aside")
)

// TicketTo makes the ticket for a redirect to a room, which may not exist yet.
func (r *Request) TicketTo(room string, unmade bool) Ticket {
	return Ticket{
		Account: r.Account, Room: room, Request: r.digest(), New: unmade, OwnSeat: r.ownSeat,
		Hops: r.ticket.Hops + 1, Expires: time.Now().Add(TicketLasts).Unix(),
	}
}

// Present takes the ticket that a request came with. One that is stale, or meant
// for another request, costs only a new match.
func (r *Request) Present(t Ticket) {
	if t.Account == r.Account && t.Request == r.digest() && time.Now().Unix() <= t.Expires {
		r.ticket = t
	}
}

func (r *Request) digest() string {
	return games.Digest("%q %q %t %t", r.Plan.Kind, r.Plan.Name, r.Plan.Private, r.mayJoin())
}

// mayJoin is false for a private room with no name, which only its ID finds.
func (r *Request) mayJoin() bool {
	return r.Method != wire.MethodCreate && (!r.Plan.Private || r.Plan.Name != "")
}

func (r *Request) mayCreate() bool { return r.Method != wire.MethodJoin }

// key is what nodes must agree on for the request, or "" if nothing.
func (r *Request) key() string {
	switch {
	case r.Plan.Name != "":
		return directory.NameKey(r.Plan.Rules.Info().Name, r.Plan.Name)
	case r.mayJoin():
		return directory.KindKey(r.Plan.Kind)
	}
	return ""
}

// passOver reports whether another room might do where this one has failed,
// and if so keeps it from being chosen again.
func (r *Request) passOver(room string, err error) (again bool) {
	anyRoom := r.Plan.Name == "" && r.mayJoin()
	// A second world must not stand in for one that is away, nor a second seat for the account's own.
	unique := r.Plan.Config.Persistent || r.ownSeat
	switch wire.CodeOf(err) {
	case wire.CodeNotFound:
		again = !r.Plan.Config.Persistent || !errors.Is(err, ErrSetAside)
	case wire.CodeFull, wire.CodeLocked, wire.CodeWrongPhase, wire.CodeForbidden:
		again = anyRoom
	case wire.CodeUnavailable:
		again = anyRoom && !unique && !errors.Is(err, ErrStopping) && !errors.Is(err, ErrCutOff)
	}
	// A room in which the account has no seat may still have a free one.
	if errors.Is(err, errNoSeat) {
		r.unseated[room] = true
	} else {
		r.passed[room] = again
	}
	return again
}
