package rooms

import (
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// tickBuckets are the upper bounds of the histogram of tick times.
var tickBuckets = [...]time.Duration{
	25 * time.Microsecond, 50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2 * time.Millisecond, 4 * time.Millisecond, 8 * time.Millisecond, 16 * time.Millisecond,
	33 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
}

// The counters that change on every tick or message.
const (
	ticks = iota
	ticksLate
	ticksDropped
	messagesIn
	bytesIn
	messagesOut
	bytesOut
	commands
	refusals
	skipped
	tickNanos
	firstBucket // one for each of tickBuckets, and one for all that is slower
	tallies     = firstBucket + len(tickBuckets) + 1
)

// A tally is one goroutine's share of the busy counters. Adding it to the
// hub's now and then keeps cores from fighting over them.
type tally [tallies]int64

func (t *tally) timed(d time.Duration) {
	i := 0
	for i < len(tickBuckets) && d > tickBuckets[i] {
		i++
	}
	t[firstBucket+i]++
	t[tickNanos] += int64(d)
}

type counters struct {
	busy [tallies]atomic.Int64

	rooms, degraded, paused, stuck, outputs, clients, players, spectators atomic.Int64

	desyncs, joins, drops, reconnects, ejected, panics, resumed, setAside, logGaps, stringsChanged, spawnsRefused atomic.Int64
}

// take moves t into the counters.
func (c *counters) take(t *tally) {
	for i, n := range t {
		if n != 0 {
			c.busy[i].Add(n)
		}
	}
	*t = tally{}
}

// Stats reads the gauges and counters. It waits for nothing.
func (h *Hub) Stats() Stats {
	c := &h.count
	times := Histogram{
		Sum:     time.Duration(c.busy[tickNanos].Load()).Seconds(),
		Buckets: make(map[float64]uint64, len(tickBuckets)),
	}
	for i, bound := range tickBuckets {
		times.Count += uint64(c.busy[firstBucket+i].Load())
		times.Buckets[bound.Seconds()] = times.Count
	}
	times.Count += uint64(c.busy[tallies-1].Load())
	return Stats{
		Rooms: c.rooms.Load(), Degraded: c.degraded.Load(), Clients: c.clients.Load(),
		Paused: c.paused.Load(), Stuck: c.stuck.Load(), Ended: int64(len(h.rooms.allEnding())), Outputs: c.outputs.Load(),
		Asleep: int64(h.dir.Count(storage.Asleep)), Aside: int64(h.dir.Count(storage.SetAside)),
		Players: c.players.Load(), Spectators: c.spectators.Load(),

		Ticks: c.busy[ticks].Load(), TicksLate: c.busy[ticksLate].Load(), TicksDropped: c.busy[ticksDropped].Load(),
		MessagesIn: c.busy[messagesIn].Load(), BytesIn: c.busy[bytesIn].Load(),
		MessagesOut: c.busy[messagesOut].Load(), BytesOut: c.busy[bytesOut].Load(),
		Commands: c.busy[commands].Load(), Refusals: c.busy[refusals].Load(), Skipped: c.busy[skipped].Load(),

		Desyncs: c.desyncs.Load(), Joins: c.joins.Load(), Drops: c.drops.Load(), Reconnects: c.reconnects.Load(),
		Ejected: c.ejected.Load(), Panics: c.panics.Load(), Resumed: c.resumed.Load(),
		SetAside: c.setAside.Load(), LogGaps: c.logGaps.Load(),
		StringsChanged: c.stringsChanged.Load(), SpawnsRefused: c.spawnsRefused.Load(),
		TickTime: times,
	}
}
