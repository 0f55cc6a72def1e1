//go:build unix && !race

package godot_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/net/internal/conformance"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// BenchmarkArenaPatch times GDScript from a patch's bytes to its signals, and then with smooth drawing too.
func BenchmarkArenaPatch(b *testing.B) {
	needGodot(b)
	schemaJSON, messages := conformance.Record(b, arena.Game(), func(move fixed.Vec, aim fixed.Angle) []any {
		return []any{&arena.Steer{Move: move, Aim: aim}, &arena.Fire{Aim: aim}}
	})
	input, err := json.Marshal(map[string]any{"schema": json.RawMessage(schemaJSON), "messages": messages})
	must(b, err)
	p := copyProject(b)
	write(b, p.path("patches.json"), string(input))
	p.run(b, "--import")
	var applied, drawn float64
	for b.Loop() {
		var room, smooth float64
		_, err := fmt.Sscanf(p.run(b, "--script", "test/bench.gd", "--", p.path("patches.json")), "took %f\ntook %f", &room, &smooth)
		must(b, err)
		applied, drawn = applied+room, drawn+smooth
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(applied/float64(b.N), "µs/patch")
	b.ReportMetric(drawn/float64(b.N), "µs/drawn-patch")
}
