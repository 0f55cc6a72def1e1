package rooms

import (
	"encoding/json"
	"time"

	"github.com/tickhall/tickhall/entity"
)

// A Status says whether a room runs, and if not, why.
type Status string

// The statuses of a room.
const (
	StatusRunning  Status = "running"
	StatusLoading  Status = "loading"   // its log is being replayed, or it is on its way to a node
	StatusPaused   Status = "paused"    // its store takes nothing
	StatusStuck    Status = "stuck"     // its game has not returned from a step
	StatusAsleep   Status = "asleep"    // it is persistent and empty
	StatusSetAside Status = "set aside" // it is not resumed until an operator or another build tries it
	StatusEnded    Status = "ended"     // its last outputs wait for their hook
)

// Info is a summary of a room. Tick, Entities and Outputs are known only on the room's own node.
type Info struct {
	ID         string      `json:"id"`
	Game       string      `json:"game"`
	Version    int         `json:"version"` // of the game's rules
	Preset     string      `json:"preset,omitempty"`
	Name       string      `json:"name,omitempty"`
	Phase      string      `json:"phase"`
	Tick       entity.Tick `json:"tick"`
	Players    int         `json:"players"`
	Seats      int         `json:"seats"`
	Spectators int         `json:"spectators"`
	Entities   int         `json:"entities"`
	Private    bool        `json:"private"`
	Persistent bool        `json:"persistent"`
	Locked     bool        `json:"locked"`
	Degraded   bool        `json:"degraded"` // patches are not waiting for the log
	Created    time.Time   `json:"created"`
	Status     Status      `json:"status"`
	Reason     string      `json:"reason,omitempty"` // why it is set aside
	Node       string      `json:"node,omitempty"`   // the ID of the node that has it
	Outputs    int         `json:"outputs"`          // that wait for their hook
}

// Detail is everything about a room at one tick, hidden state included.
type Detail struct {
	Info
	Host    entity.PlayerID `json:"host"`
	Roster  []Seat          `json:"roster"`
	Options json.RawMessage `json:"options"`
	State   json.RawMessage `json:"state"` // the match, with every entity by field name
}

// A Seat is one player's place in a room.
type Seat struct {
	Player    entity.PlayerID `json:"player"`
	Account   string          `json:"account"`
	Name      string          `json:"name"`
	Team      entity.Team     `json:"team"`
	Ready     bool            `json:"ready"`
	Connected bool            `json:"connected"`
	Bot       bool            `json:"bot"`
}

// Stats are a [Hub]'s gauges and counters. Rooms add to the counters of ticks,
// messages and bytes once a second.
type Stats struct {
	Rooms      int64 // running on this node
	Degraded   int64 // rooms whose patches are not waiting for the log
	Paused     int64 // rooms that wait for their store
	Stuck      int64 // steps that have not returned, of rooms that are set aside by now too
	Ended      int64 // rooms whose last outputs wait for their hook
	Outputs    int64 // that wait for their hook
	Asleep     int64 // rooms, in the whole cluster
	Aside      int64 // rooms that are set aside just now, in the whole cluster
	Clients    int64 // connections, in the lobby or in a room
	Players    int64 // seats taken, by dropped players too
	Spectators int64

	Ticks        int64
	TicksLate    int64 // run more than a tick after their deadline
	TicksDropped int64 // given up after a stall
	MessagesIn   int64
	BytesIn      int64
	MessagesOut  int64
	BytesOut     int64
	Commands     int64 // given to a game
	Refusals     int64 // commands refused, by a limit or by the game
	Skipped      int64 // patches not sent to a slow reader
	Desyncs      int64 // checksum mismatches that clients reported
	Joins        int64
	Drops        int64
	Reconnects   int64
	Ejected      int64 // connections closed for breaking the protocol or a limit
	Panics       int64 // rooms ended by their game
	Resumed      int64 // rooms loaded from a log
	SetAside     int64 // times that this node set a room aside
	LogGaps      int64 // stretches of play that were not recorded

	StringsChanged int64 // strings that a game wrote, and that were cut or were not UTF-8
	SpawnsRefused  int64 // by the limit on entities

	// TickTime is how long ticks took, reading and sending included. Ticks that
	// run back to back count once, with their mean.
	TickTime Histogram
}

// A Histogram counts durations.
type Histogram struct {
	Count   uint64
	Sum     float64            // seconds
	Buckets map[float64]uint64 // how many took at most so many seconds
}
