package rooms

import (
	"context"
	"encoding/json"

	"github.com/tickhall/tickhall/entity"
)

// An Error is a refusal with a code that programs can match. A hook that
// returns one has it sent to the client as it is. Any other error of a hook is
// logged, and the client learns only that it failed.
type Error struct {
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

// Credentials are what a client presents in its hello. Name is within the
// limits for a name, or empty.
type Credentials struct {
	Name  string
	Token string // a guest token from an earlier hello
	JWT   string
	Admin string // the admin token
}

// An Identity says who is on a connection.
type Identity struct {
	Account string         // stable across connections; never empty
	Name    string         // shown to other players
	Token   string         // sent back to the client, to present next time
	Admin   bool           // may spectate and follow any room, and sees all its state
	Bot     bool           // is never host, and does not keep a room alive
	Claims  map[string]any // for hooks; never logged or sent
}

// An Authenticator turns a hello into an identity, or refuses it. It runs on a
// goroutine of its own, and must return when ctx ends.
type Authenticator func(ctx context.Context, c Credentials) (Identity, error)

// A Join is a player's request to enter a room.
type Join struct {
	Player    Identity
	Game      string
	Room      string // the room's ID
	RoomName  string
	Preset    string
	Options   json.RawMessage // all of the room's
	Queue     string          // that made the room, if one did
	Spectate  bool            // a spectator or a follower, who takes no seat
	Returning bool            // the account has a seat in the room, and gets it back; the hook's data is not used
	Params    json.RawMessage // the client's join parameters, or nil
}

// An Output is a value that a game emitted for the outside world.
type Output struct {
	ID    string // the same in every repeat of this output, and in no other
	Game  string
	Room  string
	Tick  entity.Tick
	Type  string // the name of the value's Go type
	Value json.RawMessage
}

// Hooks connect rooms to the rest of a back end. They run off the tick, many
// at once, and must return when their context ends. Any may be nil.
type Hooks struct {
	// Join may refuse a join, or return the game's join data for the player:
	// a value that encodes as JSON, or nil. The player's seat is held
	// meanwhile. The data is recorded in the room's log.
	Join func(ctx context.Context, j Join) (data any, err error)
	// Output gets each room's outputs in order and at least once, after they
	// are durable. An error has the same output delivered again later. Each
	// call's context ends after Limits.Hook.
	Output func(ctx context.Context, o Output) error
	// End hears of each room's end at least once, after its last output. An error
	// has it called again later. A room that goes to sleep or is set aside has not ended.
	End func(ctx context.Context, e RoomEnd) error
	// Rate gives the rating and the attributes of a player who enters a queue, or refuses them.
	// Without it, all players are alike.
	Rate func(ctx context.Context, c Candidate) (Rating, error)
	// Matchers replace the rule by which tickets are matched, by the name of the queue.
	Matchers map[string]Matcher
	// Calls are the server's own requests, by name. See [Handle].
	Calls map[string]Handler
}

// A Caller is the client that made one of the server's own requests.
type Caller struct {
	Identity
	Room   string          // the ID of the room that it is in, or ""
	Player entity.PlayerID // 0 in the lobby and for a spectator
	Host   bool
}

// A Handler answers one of the server's own requests. The result must encode
// as JSON.
type Handler func(ctx context.Context, c Caller, params json.RawMessage) (any, error)

// Handle makes a [Handler] of a typed function. Parameters that do not fit P
// are refused before f sees them.
func Handle[P, R any](f func(ctx context.Context, c Caller, params P) (R, error)) Handler {
	return func(ctx context.Context, c Caller, raw json.RawMessage) (any, error) {
		var params P
		if len(raw) > 0 {
			if err := json.Unmarshal(raw, &params); err != nil {
				return nil, &Error{Code: "bad_request", Message: "bad parameters: " + err.Error()}
			}
		}
		return f(ctx, c, params)
	}
}
