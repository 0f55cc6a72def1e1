package matchmake

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// A room that has ended counts on for a while, since each leaves a log.
	countsAtLeast = time.Minute
	// A world that sleeps for good must not bar for good all who share an address.
	countsAtMost = 24 * time.Hour
)

// A quota keeps one address from using up the rooms that all must share. It is
// in this node's memory only, so no address reaches the store.
type quota struct {
	limit  int
	exists func(room string) bool

	mu   sync.Mutex
	made map[netip.Addr][]madeRoom
}

type madeRoom struct {
	id string
	at time.Time
}

// charge counts a room that is about to be made, or refuses it. The zero
// address is exempt.
func (q *quota) charge(addr netip.Addr, room string) error {
	if !addr.IsValid() {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.forget(addr, q.lapsed); len(q.made[addr]) >= q.limit {
		return wire.Errorf(wire.CodeLimit, "your address has made %d rooms that are still there or under a minute old, and may make no more: join a room, or try later", q.limit)
	}
	q.made[addr] = append(q.made[addr], madeRoom{room, time.Now()})
	return nil
}

// refund takes back the charge for a room that will not be made after all.
func (q *quota) refund(addr netip.Addr, room string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.forget(addr, func(m madeRoom) bool { return m.id == room })
}

// sweep frees the memory of addresses that have not come back.
func (q *quota) sweep() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for addr := range q.made {
		q.forget(addr, q.lapsed)
	}
}

func (q *quota) lapsed(m madeRoom) bool {
	age := time.Since(m.at)
	return age >= countsAtMost || age >= countsAtLeast && !q.exists(m.id)
}

func (q *quota) forget(addr netip.Addr, gone func(madeRoom) bool) {
	if q.made[addr] = slices.DeleteFunc(q.made[addr], gone); len(q.made[addr]) == 0 {
		delete(q.made, addr)
	}
}
