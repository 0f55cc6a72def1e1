// Package queue keeps parties, and matches the players who wait in queues.
//
// One node at a time is the [Coordinator], and has every party and search in memory.
// Each node has a [Desk], which passes on its own clients' requests, and keeps the
// latest that it was told of each. Nothing is stored: when the coordinator changes,
// the desks tell the next one, and a client whose node has died brings a signed copy
// to another. What is durable is the room. Its reservations show in the directory,
// and an account that has one is never matched again.
package queue

import (
	"slices"

	"github.com/tickhall/tickhall/internal/wire"
)

// A Person is an account and its name.
type Person struct {
	Account string `json:"a"`
	Name    string `json:"n,omitempty"`
}

// A Group is a party or, with no code, one player alone. Once shared, it is never changed.
type Group struct {
	Code    string   `json:"c,omitempty"`
	Leader  string   `json:"l"`
	Members []Person `json:"m"`
	// Version rises with each change, and is at least its time in Unix milliseconds. So the changes of one
	// coordinator come after all those of the last, also the ones that it has not heard of.
	Version int64 `json:"v"`
	// Resumable is the ID of a search that a member may take up again, because nobody has cancelled it.
	Resumable string  `json:"r,omitempty"`
	Since     int64   `json:"t,omitempty"` // that search's
	Search    *Search `json:"s,omitempty"`
}

func (g *Group) has(account string) bool {
	return slices.ContainsFunc(g.Members, func(p Person) bool { return p.Account == account })
}

// A Search is a group's place in a queue. Once shared, it is never changed.
type Search struct {
	ID    string `json:"i"`
	Game  string `json:"g"`
	Queue string `json:"q"`
	Since int64  `json:"t"` // Unix milliseconds
	// Members are those who were rated. Rating is their mean.
	Members    []Person          `json:"m"`
	Rating     float64           `json:"r,omitempty"`
	Attributes map[string]string `json:"x,omitempty"`
}

// Key names a queue among those of all games.
func Key(game, queue string) string { return game + "/" + queue }

func (s *Search) key() string { return Key(s.Game, s.Queue) }

// A Verb says what an Op does.
type Verb string

// The verbs.
const (
	// Attach brings what a desk or a client remembers: a Group, a Search, both or neither.
	Attach      Verb = "attach"
	Enter       Verb = "enter" // with a Search
	Cancel      Verb = "cancel"
	CreateParty Verb = "create"
	JoinParty   Verb = "join" // with the code as Target
	LeaveParty  Verb = "leave"
	Kick        Verb = "kick" // with an account as Target

	drop Verb = "drop" // the connection has ended
	quit Verb = "quit" // and on purpose
)

// An Op is one request of one connection. Repeating it does no harm.
type Op struct {
	Verb Verb `json:"v"`
	// Conn numbers the connection by when it first asked. An account's latest has its place.
	Conn   int64   `json:"c"`
	Who    Person  `json:"w"`
	Group  *Group  `json:"g,omitempty"`
	Search *Search `json:"s,omitempty"`
	Target string  `json:"t,omitempty"`
	// Lost says that the client takes itself to be searching, and has no good token for that.
	Lost bool `json:"l,omitempty"`
	// Awaited says that the client remembers nothing, and has a match that is yet to start.
	Awaited bool `json:"a,omitempty"`
}

// An Exchange is what a desk sends the coordinator, a few times a second.
type Exchange struct {
	Node string
	// Session is empty from a desk that starts afresh, and attaches all its connections.
	Session string
	Ops     []Op `json:",omitempty"`
}

// A Reply answers an Exchange.
type Reply struct {
	// Session is empty if the coordinator does not know the desk's, and has done nothing.
	Session  string
	Refusals []*wire.Error  `json:",omitempty"` // one for each op
	Views    []View         `json:",omitempty"`
	More     bool           `json:",omitempty"` // views are waiting
	Waiting  map[string]int `json:",omitempty"` // players, by the key of their queue
}

// A View is where one connection stands.
type View struct {
	Conn  int64  `json:"c"`
	Group *Group `json:"g,omitempty"` // nil with neither a party nor a search
	// Connected runs parallel to the group's members.
	Connected []bool `json:"o,omitempty"`
	// These two are sent once.
	Match *Match `json:"m,omitempty"`
	Ended string `json:"e,omitempty"`
}

// A Match is the room that a search has led to.
type Match struct {
	Room   string  `json:"r"`
	Search *Search `json:"s"`
}

// batch bounds the members in the ops of an exchange, and in the views of a reply, to fit any NATS.
const batch = 200

// ErrPartyChanged refuses a search whose ratings are not those of the party as it is now.
var ErrPartyChanged = wire.Errorf(wire.CodeUnavailable, "the party has just changed: try again")
