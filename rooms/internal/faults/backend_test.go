package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

// An admin is the back end's way into one node. The methods are those of [rooms.Hub].
type admin interface {
	Command(ctx context.Context, room, name string, value any) error
	Kick(ctx context.Context, room string, player entity.PlayerID, reason string) error
	CloseRoom(ctx context.Context, room, reason string) error
	Inspect(ctx context.Context, room string) (rooms.Detail, error)
	CreateRoom(ctx context.Context, spec rooms.RoomSpec) (string, error)
}

const (
	toBackEnd = "confirmed to the back end"
	// backEndWait is how long the back end waits for one node's answer.
	backEndWait = 3 * time.Second
)

var errNoNode = errors.New("no node is up")

func hasCode(err error, code string) bool {
	e, ok := errors.AsType[*rooms.Error](err)
	return ok && e.Code == code
}

// atRoom makes a call at one node after another, for as long as each says that the room is elsewhere.
func (c *crowd) atRoom(ctx context.Context, rng *rand.Rand, call func(context.Context, admin) error) error {
	admins, err := c.service.admins(), errNoNode
	for _, i := range rng.Perm(len(admins)) {
		limited, cancel := context.WithTimeout(ctx, backEndWait)
		err = call(limited, admins[i])
		if cancel(); !hasCode(err, wire.CodeRedirect) {
			break
		}
	}
	return err
}

// runBackEnd grants, makes rooms, inspects, kicks and closes until ctx ends.
func (c *crowd) runBackEnd(ctx context.Context, rng *rand.Rand) {
	for sleep(ctx, between(rng, c.pace/4, 2*c.pace)) {
		live := c.witness.liveRooms()
		if len(live) == 0 {
			continue
		}
		// A call that fails may or may not have taken effect, so its error proves nothing.
		switch room := live[rng.IntN(len(live))]; {
		case c.calm || rng.IntN(4) > 0:
			_ = c.grant(ctx, rng, room)
		case rng.IntN(4) == 0:
			c.book(ctx, rng)
		default:
			c.moderate(ctx, rng, room)
		}
	}
}

func (c *crowd) grant(ctx context.Context, rng *rand.Rand, room string) error {
	serial := c.grants.Add(1)
	err := c.atRoom(ctx, rng, func(ctx context.Context, a admin) error { return a.Command(ctx, room, "grant", Grant{serial}) })
	if err == nil {
		c.witness.learn(toBackEnd, appliedFact(room, Applied{0, serial}))
	} else if hasCode(err, wire.CodeNotFound) {
		c.witness.learn("the back end was told: "+err.Error(), endFact(room))
	}
	return err
}

// book makes a room to which nobody comes. Both callers use one key for a second, so it is often repeated.
func (c *crowd) book(ctx context.Context, rng *rand.Rand) {
	spec := rooms.RoomSpec{
		Game: theLedger.Name(), Key: time.Since(c.witness.began).Truncate(time.Second).String(),
		Seats: []rooms.Reservation{{Account: "absent"}}, ReserveFor: time.Second,
	}
	for range 2 {
		var id string
		if c.atRoom(ctx, rng, func(ctx context.Context, a admin) (err error) {
			id, err = a.CreateRoom(ctx, spec)
			return err
		}) != nil {
			continue
		}
		c.witness.learn(toBackEnd, roomFact(id))
		if other, _ := c.booked.LoadOrStore(spec.Key, id); other != id {
			c.witness.problem("the key %s gave the rooms %s and %s", spec.Key, other, id)
		}
	}
}

// moderate looks into a room, and may then kick a player or close it.
func (c *crowd) moderate(ctx context.Context, rng *rand.Rand, room string) {
	d, err := c.inspect(ctx, rng, room)
	switch {
	case err != nil:
	// Closing a room takes every seat, which would hide a kick that was undone. So most rooms are spared.
	case d.Name == closedTable && rng.IntN(2) == 0:
		c.witness.ask(endFact(room))
		if c.atRoom(ctx, rng, func(ctx context.Context, a admin) error { return a.CloseRoom(ctx, room, "") }) == nil {
			c.witness.learn(toBackEnd, endFact(room))
		}
	case len(d.Roster) > 0 && rng.IntN(2) == 0:
		// Seats whose join was never answered go first, or a long run would fill up with them.
		seat := d.Roster[rng.IntN(len(d.Roster))]
		if i := slices.IndexFunc(d.Roster, func(s rooms.Seat) bool { return !s.Connected }); i >= 0 {
			seat = d.Roster[i]
		}
		c.witness.ask(leaveFact(room, seat.Player))
		if c.atRoom(ctx, rng, func(ctx context.Context, a admin) error { return a.Kick(ctx, room, seat.Player, "") }) == nil {
			c.witness.learn(toBackEnd, leaveFact(room, seat.Player))
		}
	}
}

// inspect also checks that nobody is seated who was known to have gone before it asked.
func (c *crowd) inspect(ctx context.Context, rng *rand.Rand, room string) (d rooms.Detail, err error) {
	asked := time.Since(c.witness.began)
	if err := c.atRoom(ctx, rng, func(ctx context.Context, a admin) error {
		d, err = a.Inspect(ctx, room)
		return err
	}); err != nil {
		return d, err
	}
	var state struct{ Entities []struct{ Fields Book } }
	if err := json.Unmarshal(d.State, &state); err != nil {
		c.witness.problem("the state of room %s: %v", room, err)
	}
	for _, e := range state.Entities {
		if !c.excuseDegraded.Load() || !d.Degraded {
			c.witness.learn("inspected by the back end", stateFact(room, d.Tick, e.Fields))
		}
	}
	for _, seat := range d.Roster {
		if at, gone := c.witness.when(leaveFact(room, seat.Player)); gone && at < asked {
			c.witness.problem("undone: %v, who left at %v, is seated", leaveFact(room, seat.Player), at)
			return d, fmt.Errorf("player %d is back", seat.Player)
		}
	}
	return d, nil
}
