package rooms_test

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

// A talker speaks for its connections once it is on, and allocates nothing.
type talker struct {
	*poller
	on  *atomic.Bool
	seq uint64
	buf []byte
}

var one = pack.AppendInt(nil, 1)

func (o *talker) Poll() {
	if !o.on.Load() {
		o.poller.Poll()
		return
	}
	for _, age := range [...]time.Duration{40 * time.Millisecond, 20 * time.Millisecond, 0} {
		o.seq++
		for i, p := range o.pipes {
			// Half of the commands wait for their tick, as those of a client that predicts do.
			at := entity.Tick(i%2) * entity.Tick(o.seq+30)
			o.buf = wire.AppendCommand(o.buf[:0], wire.Command{Seq: o.seq, Tick: at, N: 1, Values: one})
			p.receiver.Receive(o.buf, age)
			if o.seq%60 == 0 {
				p.receiver.Receive(wire.AppendPing(o.buf[:0], 1), age)
				p.receiver.Receive(wire.AppendBare(o.buf[:0], wire.OpCheck), age)
			}
		}
	}
}

func TestTicksAndMessagesAllocateNothing(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var on atomic.Bool
		n := w.start(func(c *rooms.Config) {
			inner := c.NewPoller
			c.NewPoller = func() (socket.Poller, error) {
				p, err := inner()
				return &talker{poller: p.(*poller), on: &on}, err
			}
		})
		together(16, func(i int) {
			n.dial().hello(wire.Hello{Name: fmt.Sprint("p", i), PongWaits: true}).must(wire.MethodJoinOrCreate, join(`{"seats":16}`)).ignore()
		})
		on.Store(true)
		time.Sleep(12 * time.Second)

		// The hub's housekeeping and the log's timers go on beside the room, so
		// take the quietest tenth of a second: 6 ticks, 2 patches and 96 commands.
		fewest := ^uint64(0)
		var before, after runtime.MemStats
		for range 20 {
			runtime.ReadMemStats(&before)
			time.Sleep(100 * time.Millisecond)
			runtime.ReadMemStats(&after)
			fewest = min(fewest, after.Mallocs-before.Mallocs)
		}
		equal(t, "allocations", fewest, 0)
		within(t, "commands", n.Stats().Commands, 16*60*12, 16*60*15)
		equal(t, "refusals", n.Stats().Refusals, 0)
	})
}
