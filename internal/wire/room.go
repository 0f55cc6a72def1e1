package wire

import (
	"encoding/json"

	"github.com/tickhall/tickhall/entity"
)

// The methods that enter a room. Each may fail with CodeRedirect.
const (
	MethodCreate       = "create"       // Join -> Joined
	MethodJoin         = "join"         // Join -> Joined
	MethodJoinOrCreate = "joinOrCreate" // Join -> Joined
	MethodJoinByID     = "joinById"     // JoinByID -> Joined
	MethodResume       = "resume"       // Resume -> Joined
	MethodFollow       = "follow"       // Follow -> Following; OpLog messages follow
)

// The methods inside a room. Their results are nil.
const (
	MethodLeave   = "leave"   // nil
	MethodReady   = "ready"   // Ready
	MethodStart   = "start"   // nil
	MethodKick    = "kick"    // Kick
	MethodLock    = "lock"    // Lock
	MethodChat    = "chat"    // Say
	MethodRematch = "rematch" // nil
	MethodPredict = "predict" // Predict
)

// The methods inside a room that have a result.
const (
	MethodSeats  = "seats"  // SeatsRequest -> SeatPage
	MethodShapes = "shapes" // nil -> the colliders in view, for a debug overlay
)

// The notices of a room.
const (
	NoticeRoom     = "room"     // RoomState, whole
	NoticeRoster   = "roster"   // RosterChange
	NoticeChat     = "chat"     // ChatLine
	NoticeLeft     = "left"     // Left: the client is back in the lobby
	NoticeJoined   = "joined"   // Joined: the same seat under a new schema; a snapshot follows
	NoticeRedirect = "redirect" // Redirect: CloseRetry follows
	NoticePaused   = "paused"   // Paused
)

// Paused says that a room has stopped until its log can be written, or that it goes on.
type Paused struct {
	Paused bool `json:"paused"`
}

// A room's phases.
const (
	PhaseWaiting = "waiting"
	PhasePlaying = "playing"
	PhaseOver    = "over"
)

// Join chooses a room by what it plays, or describes a new one.
type Join struct {
	Game    string          `json:"game"` // empty for the server's first
	Preset  string          `json:"preset,omitempty"`
	Options json.RawMessage `json:"options,omitempty"`
	Name    string          `json:"name,omitempty"` // of the room
	Private bool            `json:"private,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Ticket  string          `json:"ticket,omitempty"` // from a redirect
}

// JoinByID chooses one room.
type JoinByID struct {
	Room     string          `json:"room"`
	Params   json.RawMessage `json:"params,omitempty"`
	Spectate bool            `json:"spectate,omitempty"`
	Ticket   string          `json:"ticket,omitempty"`
}

// Resume takes a seat back.
type Resume struct {
	Token  string `json:"token"`
	Ticket string `json:"ticket,omitempty"`
	// Build is as in Predict. If it is the room's, the first snapshot has exact values.
	Build uint32 `json:"build,omitempty"`
}

// Follow asks for a room's log as it is written, from its last keyframe.
type Follow struct {
	Room   string `json:"room"`
	Ticket string `json:"ticket,omitempty"`
}

// Predict asks for a snapshot, and from then on for exact values.
type Predict struct {
	Build uint32 `json:"build"` // of the client's copy of the game
}

// Following answers Follow.
type Following struct {
	Room    string `json:"room"`
	Game    string `json:"game"`
	Version int    `json:"version"`
}

// A Redirect sends a client to another node.
type Redirect struct {
	URL    string `json:"url"` // in a notice, empty for any node
	Ticket string `json:"ticket,omitempty"`
}

// Joined is all that a client needs to read a room's snapshots and patches.
type Joined struct {
	Room        string            `json:"room"`
	Game        string            `json:"game"`
	Version     int               `json:"version"`
	Preset      string            `json:"preset,omitempty"`
	Name        string            `json:"name,omitempty"`
	Schema      json.RawMessage   `json:"schema"` // a schema.Game
	TickRate    int               `json:"tickRate"`
	PatchEvery  int               `json:"patchEvery"`
	Options     json.RawMessage   `json:"options,omitempty"` // the public ones
	Assets      map[string]string `json:"assets,omitempty"`  // the hashes of the public ones, by name
	Player      entity.PlayerID   `json:"player"`            // 0 for a spectator
	ResumeToken string            `json:"resumeToken,omitempty"`
	LastSeq     uint64            `json:"lastSeq"` // the highest command that the room has taken from this seat
	State       RoomState         `json:"state"`
	Chat        []ChatLine        `json:"chat,omitempty"`     // the latest lines
	Lockstep    bool              `json:"lockstep,omitempty"` // a client that predicts gets inputs in place of patches
	Predicts    bool              `json:"predicts,omitempty"` // whether the game marks anything as predicted
}

// RoomState is what a room knows beside its game's entities.
type RoomState struct {
	Phase       string          `json:"phase"`
	WaitingRoom bool            `json:"waitingRoom"` // false where players drop in
	Host        entity.PlayerID `json:"host"`
	Seats       int             `json:"seats"`
	MinPlayers  int             `json:"minPlayers"` // to start
	Private     bool            `json:"private"`
	Locked      bool            `json:"locked"`
	Degraded    bool            `json:"degraded,omitempty"`
	Spectators  int             `json:"spectators"`
	Expected    int             `json:"expected,omitempty"`    // reserved seats whose players have yet to come
	StartsAt    entity.Tick     `json:"startsAt,omitempty"`    // while a waiting room counts down
	RematchVote bool            `json:"rematchVote,omitempty"` // any player may ask for a rematch, which marks them ready
	Players     int             `json:"players,omitempty"`     // only in a large room, whose Roster is just the host and the receiver
	Roster      []Seat          `json:"roster,omitzero"`       // in order of Player; nil in a notice that leaves it as it is
	Result      json.RawMessage `json:"result,omitempty"`      // in PhaseOver
}

// A Seat is one player's line in a roster.
type Seat struct {
	Player    entity.PlayerID `json:"player"`
	Account   string          `json:"account,omitempty"`
	Name      string          `json:"name"`
	Team      entity.Team     `json:"team,omitempty"`
	Ready     bool            `json:"ready,omitempty"`
	Connected bool            `json:"connected"`
	Bot       bool            `json:"bot,omitempty"`
}

// BuiltInBot starts the account of each bot that the server itself runs.
const BuiltInBot = "bot:"

// A RosterChange spares a large room from sending its whole roster to everyone for each join.
type RosterChange struct {
	Seats []Seat            `json:"seats,omitempty"` // new or different
	Gone  []entity.PlayerID `json:"gone,omitempty"`
}

// SeatsRequest asks for part of a room's roster.
type SeatsRequest struct {
	After entity.PlayerID `json:"after,omitempty"` // the Next of the page before
	Limit int             `json:"limit,omitempty"` // as in a Page
}

// SeatPage is part of a room's roster.
type SeatPage struct {
	Seats []Seat          `json:"seats"`
	Next  entity.PlayerID `json:"next,omitempty"` // 0 on the last page
	Total int             `json:"total"`
}

// Ready says whether a player is ready to start.
type Ready struct {
	Ready bool `json:"ready"`
}

// Kick takes a player's seat.
type Kick struct {
	Player entity.PlayerID `json:"player"`
	Reason string          `json:"reason,omitempty"`
}

// Lock closes a room to new players, or opens it.
type Lock struct {
	Locked bool `json:"locked"`
}

// Say is a chat line on its way to the room.
type Say struct {
	Text string `json:"text"`
}

// A ChatLine is a chat line on its way to everyone in the room, its sender included.
type ChatLine struct {
	Player entity.PlayerID `json:"player"` // 0 for a spectator
	Name   string          `json:"name"`
	Text   string          `json:"text"`
}

// Left says why a client is no longer in its room.
type Left struct {
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

// The reasons in Left.
const (
	LeftKicked = "kicked"
	LeftClosed = "closed"  // the room ended, or an operator closed it
	LeftNoShow = "no_show" // the match is called off, since someone else did not come
	LeftFailed = "failed"  // the game panicked, or is stuck in a step
)
