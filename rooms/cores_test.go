package rooms_test

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// Brawlers play arena for their connections once they are on: a command at each poll, and every tenth a shot.
type brawlers struct {
	*poller
	on          *atomic.Bool
	seq         uint64
	values, msg []byte
}

func (o *brawlers) Poll() {
	if !o.on.Load() {
		o.poller.Poll()
		return
	}
	o.seq++
	for i, p := range o.pipes {
		turn := int64(o.seq)/10*7 + int64(i)
		cmd := wire.Command{Seq: o.seq, Type: 1, N: 1, Values: o.values[:0]}
		if (o.seq+uint64(i))%10 != 0 {
			cmd.Type, cmd.N, cmd.Values = 0, 3, pack.AppendInt(pack.AppendInt(cmd.Values, turn%3-1), turn/3%3-1)
		}
		cmd.Values = pack.AppendInt(cmd.Values, turn*37%256)
		o.values, o.msg = cmd.Values, wire.AppendCommand(o.msg[:0], cmd)
		p.receiver.Receive(o.msg, 0)
	}
}

// BenchmarkCores gives a node more rooms than two cores can run, with no sockets and with their logs on
// a disk, and counts its ticks on one core and on two. With -mutexprofile it shows what rooms wait for.
func BenchmarkCores(b *testing.B) {
	const count, seats, window = 300, 96, 4 * time.Second
	var on atomic.Bool
	profiling := runtime.SetMutexProfileFraction(0) // joins are not ticks
	w, g := newWorld(b), arena.Game()
	sim.RegisterPreset(g, "crowd", arena.Options{
		Max: fixed.V(5000, 5000), Seats: seats, FighterRadius: fixed.Int(25), FighterSpeed: fixed.Int(200), HP: 100,
		BulletSpeed: fixed.Int(600), BulletLife: 2 * sim.Second, Cooldown: sim.Second / 4, Damage: 5,
	})
	n := w.start(games(g), limits(rooms.Limits{Hello: patience, Hook: patience, MessageRate: 1000, MessageBurst: 1000}), func(c *rooms.Config) {
		inner := c.NewPoller
		c.Store, c.NewPoller = w.disk, func() (socket.Poller, error) {
			p, err := inner()
			return &brawlers{poller: p.(*poller), on: &on}, err
		}
	})
	for wave := range count / 10 {
		together(10*seats, func(i int) {
			p := n.guest(fmt.Sprint("p", i))
			p.must(wire.MethodJoinOrCreate, wire.Join{Name: fmt.Sprint(wave, "-", i%10), Preset: "crowd"}).ignore()
		})
	}
	on.Store(true)
	defer on.Store(false)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	time.Sleep(window)
	runtime.SetMutexProfileFraction(profiling)
	defer runtime.SetMutexProfileFraction(0)
	var ticks, seconds [3]float64
	for b.Loop() {
		for cores := 1; cores <= 2; cores++ {
			runtime.GOMAXPROCS(cores)
			from, began := n.Stats(), time.Now()
			time.Sleep(window)
			to := n.Stats()
			ticks[cores] += float64(to.Ticks - from.Ticks)
			seconds[cores] += time.Since(began).Seconds()
			if to.TicksDropped == from.TicksDropped {
				b.Fatalf("%d cores kept up with the rooms, so they were not the limit", cores)
			}
		}
	}
	b.ReportMetric(ticks[1]/seconds[1], "ticks/s-on-one")
	b.ReportMetric(ticks[2]/seconds[2]/(ticks[1]/seconds[1]), "two÷one")
	equal(b, "players", n.Stats().Players, count*seats)
}
