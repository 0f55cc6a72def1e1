package wire

import "encoding/json"

// The methods of queues and parties. Each result is nil, and follows the NoticeMatchmaking of what it changed.
const (
	MethodQueue       = "queue"       // Queue
	MethodCancelQueue = "cancelQueue" // nil
	MethodCreateParty = "createParty" // nil
	MethodJoinParty   = "joinParty"   // JoinParty
	MethodLeaveParty  = "leaveParty"  // nil
	MethodPartyKick   = "partyKick"   // PartyKick
	MethodRejoin      = "rejoin"      // Rejoin
)

// These notices come in the lobby and in a room.
const (
	NoticeMatchmaking = "matchmaking" // Matchmaking, whole: on each change, and once a second in a queue
	NoticeMessage     = "message"     // BackEndMessage
)

// QueueInfo describes one of a game's queues.
type QueueInfo struct {
	Name  string `json:"name"`
	Teams []int  `json:"teams"` // their sizes
}

// Queue starts a search for a match, for the client or for the party that it leads.
type Queue struct {
	Game  string `json:"game,omitempty"` // empty for the first that has the queue
	Queue string `json:"queue"`
}

// JoinParty takes an invitation.
type JoinParty struct {
	Code string `json:"code"`
}

// PartyKick takes a member out of the party.
type PartyKick struct {
	Account string `json:"account"`
}

// Rejoin puts a client back where it was, with the latest tokens that it was sent. Both may be empty.
type Rejoin struct {
	Party  string `json:"party,omitempty"`
	Search string `json:"search,omitempty"`
}

// Matchmaking is where a client stands with parties and queues.
type Matchmaking struct {
	Party  *Party  `json:"party,omitempty"`
	Search *Search `json:"search,omitempty"`
	// Ended says why the search that the client had is over without a match.
	Ended string `json:"ended,omitempty"`
}

// The values of Matchmaking.Ended.
const (
	EndedCancelled    = "cancelled"     // by a member
	EndedPartyChanged = "party_changed" // someone joined or left
	EndedReplaced     = "replaced"      // the account uses another connection now, which has its party too
	EndedLost         = "not_found"     // no node knows the search, and its token is not good
)

// A Party is players who queue together.
type Party struct {
	Code    string        `json:"code"`
	Leader  string        `json:"leader"` // an account
	Members []PartyMember `json:"members"`
	Token   string        `json:"token"`
}

// A PartyMember is one of a party, in the order of their joins.
type PartyMember struct {
	Account   string `json:"account"`
	Name      string `json:"name"`
	Connected bool   `json:"connected"`
}

// A Search is a client's place in a queue.
type Search struct {
	Game    string `json:"game"`
	Queue   string `json:"queue"`
	Waited  int64  `json:"waited"`  // milliseconds
	Waiting int    `json:"waiting"` // players in the queue
	// Room is set, once, when a match is found. The client joins it by ID.
	Room  string `json:"room,omitempty"`
	Token string `json:"token"`
}

// A BackEndMessage is what a server's own code sent to an account.
type BackEndMessage struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value,omitempty"`
}
