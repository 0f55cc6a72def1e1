package predict_test

import (
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// BenchmarkArenaFrame times the core alone, in a full room at 150 ms. The player aims anew in every frame, so every
// frame replays, and every third also takes a patch.
func BenchmarkArenaFrame(b *testing.B) {
	r := newRig(b, arena.Game())
	const players = 16
	for p := entity.PlayerID(3); p <= players; p++ {
		r.up[r.match.Tick()+1] = append(r.up[r.match.Tick()+1], engine.Input{Kind: engine.InputJoin, Player: p, Join: &engine.Join{}})
	}
	r.step(1)
	var spent time.Duration
	for b.Loop() {
		tick := r.match.Tick() + 1
		aim := fixed.Degrees(fixed.Int(tick * 7))
		for _, command := range []any{arena.Steer{Move: aim.Dir(), Aim: aim}, arena.Fire{Aim: aim}} {
			// Each of the others does so twice a second.
			if p := entity.PlayerID(tick%(sim.Second/2)) + 1; p <= players {
				in := engine.Input{Player: p}
				in.Type, in.Values = r.encode(command)
				r.up[tick] = append(r.up[tick], in)
			}
		}
		r.seq++
		c := wire.Command{Seq: r.seq, Tick: tick + oneWay + 1}
		c.Type, c.Values = r.encode(arena.Steer{Move: fixed.Degrees(fixed.Int(tick / 30 * 110)).Dir(), Aim: aim})
		r.up[c.Tick] = append(r.up[c.Tick], engine.Input{Player: 1, Seq: c.Seq, Type: c.Type, Values: c.Values})
		msgs := r.stepRoom()

		start := time.Now()
		for _, msg := range msgs {
			r.core.Receive(msg)
		}
		r.core.Command(c)
		f := r.core.Frame(float64(c.Tick) - 0.5)
		// A command for a tick that has run makes the next frame replay.
		r.core.Command(c)
		spent += time.Since(start)
		if !f.Active {
			b.Fatal(r.core.Err())
		}
	}
	b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N), "ns/op")
}
