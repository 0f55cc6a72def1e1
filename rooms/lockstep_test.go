package rooms_test

import (
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

// A client that has been behind gets both at once. If they put it behind again, it would never catch up.
func TestASnapshotAndAKeyframeAreNoBacklog(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		g := sim.NewGame("beach", 1)
		g.Room.Lockstep = true
		sim.RegisterEntity[Pebble](g)
		g.OnCreate = func(w *sim.World) {
			for i := range int32(3000) {
				sim.Spawn(w, Pebble{N: i})
			}
		}
		rules, err := engine.RulesOf(g)
		check(t, err)
		n := w.start(games(g), limits(rooms.Limits{Unsent: 4000}))
		p := n.player("p", "")
		p.ignore()
		p.pipe.setDeaf(true)
		p.line.write(wire.AppendBare(nil, wire.OpResync))
		time.Sleep(6 * tick)
		p.begin(wire.MethodPredict, wire.Predict{Build: rules.Info().Build})
		time.Sleep(2 * time.Second)
		equal(t, "patches skipped at first", n.Stats().Skipped, 0)
		time.Sleep(25 * time.Second)
		within(t, "patches skipped once inputs have piled up", n.Stats().Skipped, 1, 500)
	})
}
