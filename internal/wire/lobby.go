package wire

import "encoding/json"

// The methods that need no room, with their parameters and results. A missing result is nil.
const (
	MethodHello       = "hello"       // Hello -> Welcome
	MethodRooms       = "rooms"       // Page -> RoomPage
	MethodPlayers     = "players"     // Page -> PlayerPage
	MethodSubscribe   = "subscribe"   // Subscribe; NoticeLobby follows
	MethodUnsubscribe = "unsubscribe" // nil
	MethodCall        = "call"        // Call -> any value
	MethodAsset       = "asset"       // AssetRequest -> Asset
)

// NoticeLobby carries a LobbyChange.
const NoticeLobby = "lobby"

// Hello is the first request on every connection.
type Hello struct {
	Protocol int            `json:"protocol"`
	Name     string         `json:"name,omitempty"`
	Token    string         `json:"token,omitempty"` // from an earlier Welcome
	JWT      string         `json:"jwt,omitempty"`
	Admin    string         `json:"admin,omitempty"`
	Rules    map[string]int `json:"rules,omitempty"` // by game: the only rules version that the client can play
	// PongWaits asks for pongs that say how long their pings waited, and so need not come at once.
	PongWaits bool `json:"pongWaits,omitempty"`
}

// Welcome says who the client is and what it can play.
type Welcome struct {
	Account string     `json:"account"`
	Name    string     `json:"name"`
	Token   string     `json:"token,omitempty"`
	Games   []GameInfo `json:"games"`
	Limits  Limits     `json:"limits"`

	ShortCommands bool `json:"shortCommands,omitempty"` // whether the server takes OpShortCommand
}

// Limits tell a client what it may send. A zero field is a limit that the server did not state.
type Limits struct {
	Message int `json:"message,omitempty"` // bytes in one message
	Chat    int `json:"chat,omitempty"`    // characters in a chat line
	Rate    int `json:"rate,omitempty"`    // messages a second
	Burst   int `json:"burst,omitempty"`   // messages at once
}

// GameInfo describes a game that the server runs.
type GameInfo struct {
	Name       string      `json:"name"`
	Version    int         `json:"version"`
	Presets    []string    `json:"presets"`
	Spectators bool        `json:"spectators"` // whether it allows them
	Queues     []QueueInfo `json:"queues,omitempty"`
}

// Page asks for part of a list, in ID order.
type Page struct {
	Game  string `json:"game,omitempty"`  // only rooms of this game
	After string `json:"after,omitempty"` // the Next of the page before
	Limit int    `json:"limit,omitempty"` // 0 for DefaultPage; more than MaxPage counts as MaxPage
}

// The sizes of a page.
const (
	DefaultPage = 50
	MaxPage     = 200
)

// RoomPage is part of the list of public rooms.
type RoomPage struct {
	Rooms []Listing `json:"rooms"`
	Next  string    `json:"next,omitempty"` // empty on the last page
	Total int       `json:"total"`
}

// A Listing is what the lobby shows of a room.
type Listing struct {
	ID         string          `json:"id"`
	Game       string          `json:"game"`
	Version    int             `json:"version"`
	Preset     string          `json:"preset,omitempty"`
	Name       string          `json:"name,omitempty"`
	Phase      string          `json:"phase"`
	Players    int             `json:"players"`
	Bots       int             `json:"bots,omitempty"` // players who would give their seats to people
	Seats      int             `json:"seats"`
	Spectators int             `json:"spectators"`
	Locked     bool            `json:"locked"`
	Started    bool            `json:"started,omitempty"` // its waiting room is over, so nobody new gets a seat
	Options    json.RawMessage `json:"options,omitempty"` // those that the room's creator chose
}

// PlayerPage is part of the list of players online.
type PlayerPage struct {
	Players []Online `json:"players"`
	Next    string   `json:"next,omitempty"`
	Total   int      `json:"total"`
}

// Online is what the lobby shows of a player.
type Online struct {
	Account string `json:"account"`
	Name    string `json:"name"`
	Room    string `json:"room,omitempty"` // empty in the lobby or a private room
}

// Subscribe chooses which changes a client hears of. It replaces an earlier choice.
type Subscribe struct {
	Rooms   bool   `json:"rooms,omitempty"`
	Players bool   `json:"players,omitempty"`
	Game    string `json:"game,omitempty"` // only rooms of this game
}

// A LobbyChange lists what is new, different or gone since the one before.
type LobbyChange struct {
	Rooms       []Listing `json:"rooms,omitempty"`
	RoomsGone   []string  `json:"roomsGone,omitempty"`
	Players     []Online  `json:"players,omitempty"`
	PlayersGone []string  `json:"playersGone,omitempty"`
}

// Call is one of a server's own requests.
type Call struct {
	Name   string          `json:"name"`
	Params json.RawMessage `json:"params,omitempty"`
}

// AssetRequest names a public asset.
type AssetRequest struct {
	Hash string `json:"hash"`
}

// Asset is an asset's content.
type Asset struct {
	Data []byte `json:"data"`
}
