package record

import (
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// A Policy says how far a room trusts its store, and what it does when the store is slow.
type Policy struct {
	// DegradeAfter is how long patches wait for a write before they go without. Zero is for ever.
	DegradeAfter time.Duration
	// PauseAfter is how long a write may take before the room stops stepping. Zero is for ever.
	PauseAfter time.Duration
	// Sync says that what is written survives a power cut only once it is synced.
	Sync bool
}

// PolicyFor chooses a store's policy.
//
// A room on a disk is the only one that can play its match, so it plays on
// through a stall, and only a crash on top of that loses anything. In a cluster
// a successful append is the one proof that no other node has the room.
func PolicyFor(s storage.Store) Policy {
	if s.Shared() {
		return Policy{PauseAfter: 500 * time.Millisecond}
	}
	return Policy{DegradeAfter: 100 * time.Millisecond, Sync: true}
}
