package rooms_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// fight sends an arena player's commands for a while: two turns and two shots a second.
func (p *peer) fight(seed int, d time.Duration) {
	for i := range int(d / (time.Second / 2)) {
		angle := fixed.Radians(fixed.Int(seed + 7*i))
		for name, value := range map[string]any{"steer": &arena.Steer{Move: angle.Dir(), Aim: angle}, "fire": &arena.Fire{Aim: angle}} {
			p.mu.Lock()
			cmd, _, err := p.mirror.Command(nil, name, value)
			p.mu.Unlock()
			check(p.t, err)
			p.seq++
			cmd.Seq = p.seq
			p.line.write(wire.AppendCommand(nil, cmd))
		}
		time.Sleep(time.Second / 2)
	}
}

// BenchmarkResume100Rooms times the start on the data folder of a process that
// was killed with 100 full arena rooms, each some 9 s past its last keyframe.
func BenchmarkResume100Rooms(b *testing.B) {
	w := newWorld(b)
	n := w.start(games(arena.Game()), limits(rooms.Limits{Hello: patience, Hook: patience}))
	together(100, func(room int) {
		together(16, func(seat int) {
			p := n.guest(fmt.Sprint("p", seat)).must(wire.MethodJoinOrCreate, wire.Join{Name: fmt.Sprint(room)})
			p.ignore()
			p.fight(16*room+seat, 8500*time.Millisecond)
		})
	})
	n.kill()

	for b.Loop() {
		b.StopTimer()
		dir := b.TempDir()
		check(b, os.CopyFS(dir, os.DirFS(w.dir)))
		b.StartTimer()

		disk, err := store.OpenDisk(dir, slog.New(slog.DiscardHandler))
		check(b, err)
		hub, err := rooms.New(b.Context(), rooms.Config{
			Games: []*sim.Game{arena.Game()}, Store: disk, Logger: slog.New(slog.DiscardHandler),
			NewPoller: func() (socket.Poller, error) { return &poller{open: new(atomic.Int64)}, nil },
		})

		check(b, err)
		hub.AwaitLoaded()

		b.StopTimer()
		equal(b, "rooms, and players", fmt.Sprint(hub.Stats().Rooms, hub.Stats().Players), "100 1600")
		check(b, hub.Shutdown(context.Background()))
		check(b, disk.Close())
		b.StartTimer()
	}
}
