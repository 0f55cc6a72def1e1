package storage

import (
	"context"
	"encoding/json"
	"slices"
)

// A Directory says which nodes there are and which room is where.
//
// Reads may be stale, so decide by compare-and-swap: a write names the
// revision that it replaces, 0 to create, and gives ErrConflict if the entry
// has another. After a conflict, read again and retry. Revisions have no
// order: they start again in a store that has lost data.
type Directory interface {
	// NodeID names this node. It is new each time a store is opened.
	NodeID() string
	// SigningKey is a secret of 32 bytes that all nodes share and that
	// outlives them. Do not keep it: a node that started while the store was
	// lost takes the key of those that were there before.
	SigningKey() []byte

	// Announce publishes what this node offers and how busy it is. The store
	// fills in the ID, and renews the node's lease by itself until Close.
	Announce(ctx context.Context, n Node) error
	// Nodes lists the announced nodes whose lease stands, this one included.
	Nodes(ctx context.Context) ([]Node, error)
	// Gone reports whether a node is known to have stopped or lost its lease,
	// so that its rooms may be taken over. In doubt it is false. It answers
	// from memory, at once.
	Gone(node string) bool
	// CutOff reports whether this node cannot renew its lease and hears fewer than
	// half of its peers, so that they may be taking its rooms over. It is false while
	// NATS elects a leader and the peers are still heard, and always on a disk.
	// It answers from memory, at once.
	CutOff() bool

	// Room reads an entry, or gives ErrNotFound.
	Room(ctx context.Context, id string) (Room, error)
	// Rooms reads all entries, in order of ID.
	Rooms(ctx context.Context) ([]Room, error)
	// PutRoom replaces the entry at revision r.Revision, and returns the new
	// revision. A change to Listing alone may be forgotten by a restart.
	PutRoom(ctx context.Context, r Room) (uint64, error)
	// DeleteRoom removes the entry at that revision.
	DeleteRoom(ctx context.Context, id string, revision uint64) error
	// WatchRooms sends every entry, then each later change, and closes the
	// channel once ctx ends. A slow receiver may miss an entry's intermediate
	// states, never its last.
	WatchRooms(ctx context.Context) (<-chan RoomChange, error)

	// Key reads a matchmaking key, or gives ErrNotFound. A key is any text,
	// such as a room's name; its value is short, such as a room's ID.
	Key(ctx context.Context, key string) (value string, revision uint64, err error)
	// PutKey replaces the key at that revision, and returns the new revision.
	PutKey(ctx context.Context, key, value string, revision uint64) (uint64, error)
	// DeleteKey removes the key at that revision.
	DeleteKey(ctx context.Context, key string, revision uint64) error

	// SetPlayers replaces the list of who is online at this node.
	SetPlayers(ctx context.Context, players []Player) error
	// Players lists who is online at the nodes whose lease stands.
	Players(ctx context.Context) ([]Player, error)

	// Send gives a message to one node, which may be this one, and returns its
	// handler's reply. Nothing is stored or sent twice. ErrNotFound says that no
	// such node listens, and after any other error the handler may have run. In a
	// cluster it waits 5 s at most, and a message must fit NATS's max_payload.
	Send(ctx context.Context, node string, msg []byte) (reply []byte, err error)
	// Receive sets this node's handler, which runs for up to MaxHandlers messages at once.
	Receive(h Handler)
}

// Leads reports whether this is the live node with the lowest ID, which does the
// work that one node is enough for. Two nodes may lead for a moment, so nothing
// may rest on it for safety.
func Leads(ctx context.Context, d Directory) bool {
	line, _ := Succession(ctx, d, func(Node) bool { return true }) // Without the list, no other node is known.
	return line[0] == d.NodeID()
}

// Succession lists this node and the other live ones that are able, the leader first.
func Succession(ctx context.Context, d Directory, able func(Node) bool) ([]string, error) {
	nodes, err := d.Nodes(ctx)
	line := []string{d.NodeID()}
	for _, n := range nodes {
		if n.ID != d.NodeID() && able(n) && !d.Gone(n.ID) {
			line = append(line, n.ID)
		}
	}
	slices.Sort(line)
	return line, err
}

// A Node is one server process.
type Node struct {
	ID       string  `json:"id"`
	URL      string  `json:"url"` // where clients reach its WebSocket
	Games    []Rules `json:"games"`
	Rooms    int     `json:"rooms"`
	Clients  int     `json:"clients"`
	Draining bool    `json:"draining,omitempty"` // takes no more rooms
}

// Rules names a simulation exactly enough to tell where a room can run.
type Rules struct {
	Game    string `json:"game"`
	Version int    `json:"version"`
	Physics string `json:"physics,omitempty"` // the fingerprint, if the game uses rigid bodies
}

// A Room is a directory entry. It lasts until the room's log is finished.
type Room struct {
	ID    string    `json:"id"`
	Name  string    `json:"name,omitempty"`
	Rules Rules     `json:"rules"`
	State RoomState `json:"state"`
	// Node is the owner, or the node that a Moving room is meant for.
	Node string `json:"node,omitempty"`
	// Epoch rises with each change of owner, who claims the log with it.
	Epoch uint64 `json:"epoch"`
	// Strikes counts the times that the room has killed its process.
	Strikes int `json:"strikes,omitempty"`
	// Reason says why a room was set aside.
	Reason string `json:"reason,omitempty"`
	// Listing is what the lobby shows. The store does not look inside.
	Listing json.RawMessage `json:"listing,omitempty"`

	Revision uint64 `json:"-"`
}

// A RoomState says whether a room runs, and if not, what starts it.
type RoomState string

const (
	// Running rooms belong to Node until that node is gone.
	Running RoomState = "running"
	// Moving rooms were stopped at a keyframe, and wait to be resumed.
	Moving RoomState = "moving"
	// Asleep rooms are persistent and empty. A join wakes them, on any node.
	Asleep RoomState = "asleep"
	// SetAside rooms are not resumed.
	SetAside RoomState = "set aside"
)

// A RoomChange is an entry's new state. A deleted entry has only its ID.
type RoomChange struct {
	Room    Room
	Deleted bool
}

// A Player is an account that is online.
type Player struct {
	Account string `json:"account"`
	Name    string `json:"name"`
	Room    string `json:"room,omitempty"` // empty in the lobby
}
