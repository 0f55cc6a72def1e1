package rooms

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Limits bound what clients can ask of a [Hub]. A zero field means its value
// in [DefaultLimits].
type Limits struct {
	MessageRate  int // messages a second from one client
	MessageBurst int // messages that one client may send at once
	CommandAhead int // ticks by which a command may be early
	ChatRate     int // chat lines a second from one client, in bursts of four times as many
	Requests     int // requests of one client that wait on a hook or the store
	// AnswerRate is the bytes a second that one client may ask for in lists,
	// shapes, joins' snapshots and assets that it has had before, in bursts of
	// four times as many.
	AnswerRate int

	Name     int // characters in a player's name
	RoomName int // characters in a room's name
	Chat     int // characters in a chat line

	Hello     time.Duration // from connecting to saying hello
	Hook      time.Duration // given to a hook or the store for one request
	SeatKept  time.Duration // from a drop to losing the seat
	Arrival   time.Duration // that the players whom a queue has matched get to enter their room
	EmptyRoom time.Duration // that a new or woken room waits for someone to ask for a seat

	Unsent    int           // bytes queued for a client, beyond one snapshot, before its patches are skipped
	UnsentFor time.Duration // of skipping before the client is closed

	Rooms      int // running on this node
	Entities   int // in one room
	Spectators int // in one room
	Party      int // players in a party
	Roster     int // seats in a room whose whole roster is sent to everyone; larger rooms list it on request

	// RoomsPerAddress is how many rooms made from one address or IPv6 /64 may
	// count at once. A room counts while it runs or sleeps, but for at least a
	// minute and at most a day. Loopback is exempt.
	RoomsPerAddress int

	Logs int64 // bytes of finished logs kept
}

// DefaultLimits returns the limits that apply unless others are given.
func DefaultLimits() Limits {
	return Limits{
		MessageRate: 120, MessageBurst: 240, CommandAhead: 60, ChatRate: 5, Requests: 16, AnswerRate: 1 << 20,
		Name: 32, RoomName: 64, Chat: 500,
		Hello: 5 * time.Second, Hook: 10 * time.Second, SeatKept: 30 * time.Second, Arrival: 15 * time.Second, EmptyRoom: 15 * time.Second,
		Unsent: 256 << 10, UnsentFor: 30 * time.Second,
		Rooms: 2000, Entities: 250_000, Spectators: 256, Party: 16, Roster: 100, RoomsPerAddress: 100, Logs: 10 << 30,
	}
}

// withDefaults fills in the zero fields and refuses negative ones.
func (l Limits) withDefaults() (Limits, error) {
	d := DefaultLimits()
	err := errors.Join(
		fill("MessageRate", &l.MessageRate, d.MessageRate),
		fill("MessageBurst", &l.MessageBurst, d.MessageBurst),
		fill("CommandAhead", &l.CommandAhead, d.CommandAhead),
		fill("ChatRate", &l.ChatRate, d.ChatRate),
		fill("Requests", &l.Requests, d.Requests),
		fill("AnswerRate", &l.AnswerRate, d.AnswerRate),
		fill("Name", &l.Name, d.Name),
		fill("RoomName", &l.RoomName, d.RoomName),
		fill("Chat", &l.Chat, d.Chat),
		fill("Hello", &l.Hello, d.Hello),
		fill("Hook", &l.Hook, d.Hook),
		fill("SeatKept", &l.SeatKept, d.SeatKept),
		fill("Arrival", &l.Arrival, d.Arrival),
		fill("EmptyRoom", &l.EmptyRoom, d.EmptyRoom),
		fill("Unsent", &l.Unsent, d.Unsent),
		fill("UnsentFor", &l.UnsentFor, d.UnsentFor),
		fill("Rooms", &l.Rooms, d.Rooms),
		fill("Entities", &l.Entities, d.Entities),
		fill("Spectators", &l.Spectators, d.Spectators),
		fill("Party", &l.Party, d.Party),
		fill("Roster", &l.Roster, d.Roster),
		fill("RoomsPerAddress", &l.RoomsPerAddress, d.RoomsPerAddress),
		fill("Logs", &l.Logs, d.Logs),
	)
	return l, err
}

func fill[T int | int64 | time.Duration](name string, v *T, def T) error {
	if *v < 0 {
		return fmt.Errorf("limit %s is %v: give a positive value, or 0 for the default of %v", name, *v, def)
	}
	*v = cmp.Or(*v, def)
	return nil
}
