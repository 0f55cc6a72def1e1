//go:build !race

// These tests use one goroutine, so the race detector would only slow them.

package blobs_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/blobs"
)

const crowdSize = 1000

// A crowd is a full room of the preset huge, without sockets. Each player turns twice a second.
type crowd struct {
	tb      testing.TB
	match   engine.Match
	encoder *patch.Encoder
	viewers []*patch.Viewer
	acks    []wire.Ack
	rand    *rand.Rand
	// turns holds commands to choose from.
	turns   [][]byte
	inputs  []engine.Input
	message []byte
}

func newCrowd(tb testing.TB, options map[string]any) *crowd {
	rules, err := engine.RulesOf(blobs.Game())
	must(tb, err)
	options["round"] = 24 * 3600 * 60
	config, err := rules.Configure("huge", []map[string]any{options}, nil)
	must(tb, err)
	c := &crowd{tb: tb, rand: rand.New(rand.NewPCG(1, 2)), acks: make([]wire.Ack, crowdSize)}
	c.match, err = rules.New(engine.Setup{Seed: 1, Config: config})
	must(tb, err)
	c.encoder = patch.NewEncoder(c.match)
	for id := entity.PlayerID(1); id <= crowdSize; id++ {
		c.inputs = append(c.inputs, engine.Input{Kind: engine.InputJoin, Player: id, Join: &engine.Join{Name: fmt.Sprint("player ", id)}})
		c.viewers = append(c.viewers, c.encoder.NewViewer(engine.Viewer{Player: id}))
	}
	steer := rules.Info().Commands[0]
	for degrees := range 360 {
		mem, err := steer.Copy(blobs.Steer{Move: fixed.Degrees(fixed.Int(degrees)).Dir()})
		must(tb, err)
		c.turns = append(c.turns, steer.AppendValues(nil, mem))
	}
	// Snapshots are no part of what is measured.
	c.second()
	return c
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// second steps, hashes and builds every patch for a second of play, and returns the bytes per client.
func (c *crowd) second() float64 {
	bytes := 0
	for tick := range int(sim.Second) {
		for i := tick % 30; i < crowdSize; i += 30 {
			c.inputs = append(c.inputs, engine.Input{Player: entity.PlayerID(i + 1), Values: c.turns[c.rand.IntN(len(c.turns))]})
			c.acks[i].Seq++
		}
		must(c.tb, c.match.Step(c.inputs))
		c.inputs = c.inputs[:0]
		c.encoder.Observe()
		if tick%c.match.Config().PatchEvery == 0 {
			c.encoder.Diff()
			for i, v := range c.viewers {
				c.message = v.AppendPatch(c.message[:0], c.acks[i])
				bytes += len(c.message)
			}
		}
	}
	return float64(bytes) / crowdSize
}

// tenfold has ten times the area and the food.
func tenfold() map[string]any {
	return map[string]any{"size": map[string]any{"x": 63246, "y": 63246}, "food": 100_000}
}

func TestBytesDoNotGrowWithTheMap(t *testing.T) {
	var bytes [2]float64
	for i, options := range []map[string]any{{}, tenfold()} {
		c := newCrowd(t, options)
		bytes[i] = c.second()
	}
	if bytes[1] > 1.2*bytes[0] {
		t.Errorf("a client gets %.0f bytes a second, and %.0f on ten times the map", bytes[0], bytes[1])
	}
}

// BenchmarkHuge plays one second in each iteration. So "cores" is the share of a core that the room takes.
func BenchmarkHuge(b *testing.B) {
	for _, c := range []struct {
		name    string
		options map[string]any
	}{{"preset", map[string]any{}}, {"tenfold", tenfold()}} {
		b.Run(c.name, func(b *testing.B) {
			room, bytes := newCrowd(b, c.options), 0.0
			b.ReportAllocs()
			for b.Loop() {
				bytes += room.second()
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "cores")
			b.ReportMetric(bytes/float64(b.N), "B/client-s")
		})
	}
}
