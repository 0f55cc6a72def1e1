package directory

import (
	"encoding/json"

	"github.com/zeebo/xxh3"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Listing is what a room tells other nodes, through its directory entry.
type Listing struct {
	wire.Listing
	Kind       string `json:"kind"`
	Private    bool   `json:"private,omitempty"`
	Persistent bool   `json:"persistent,omitempty"`
	Free       int    `json:"free"` // seats that matchmaking may fill
	Created    int64  `json:"created"`
	// Key and Queue are those of a room that the server made.
	Key   string `json:"key,omitempty"`
	Queue string `json:"queue,omitempty"`
	// Accounts are the digests of those that have a seat, or a reservation.
	Accounts []uint64 `json:"accounts,omitempty"`
	// Ended says that the room only waits for its outputs to be delivered. It is then Private too.
	Ended bool `json:"ended,omitempty"`
	// StuckIn is the build in which a room that is set aside got stuck.
	StuckIn *string `json:"stuckIn,omitempty"`
}

// DigestOf stands for an account in a Listing, in less space.
func DigestOf(account string) uint64 { return xxh3.HashString(account) >> 11 }

// A Card is a directory entry, with its listing read.
type Card struct {
	Entry storage.Room
	Listing
	// Orphan says that the room should be running, and no node is seeing to that.
	Orphan bool
}

// ReadCard decodes an entry's listing.
func ReadCard(e storage.Room) Card {
	c := Card{Entry: e}
	if json.Unmarshal(e.Listing, &c.Listing) != nil {
		c.Listing = Listing{Private: true} // a room is not shown or matched until it lists itself again
	}
	return c
}

// Shown reports whether the lobby lists the room.
func (c *Card) Shown() bool { return !c.Private && !c.Orphan && c.Entry.State != storage.SetAside }

// live reports whether a room runs, or is on its way to a node.
func live(e storage.Room) bool { return e.State == storage.Running || e.State == storage.Moving }
