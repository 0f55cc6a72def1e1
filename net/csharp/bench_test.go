//go:build unix && !race

package csharp_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/net/internal/conformance"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// BenchmarkArenaPatch has both clients' mirrors apply the same patches, and takes the quickest pass of each.
func BenchmarkArenaPatch(b *testing.B) {
	build(b)
	schemaJSON, messages := conformance.Record(b, arena.Game(), func(move fixed.Vec, aim fixed.Angle) []any {
		return []any{&arena.Steer{Move: move, Aim: aim}, &arena.Fire{Aim: aim}}
	})
	var game schema.Game
	must(b, json.Unmarshal(schemaJSON, &game))
	mirror, err := patch.NewMirror(&game, 1, nil)
	must(b, err)
	apply := func(messages [][]byte) {
		for _, message := range messages {
			if _, err := mirror.Apply(message); err != nil {
				b.Fatal(err)
			}
		}
	}
	inGo := math.Inf(1)
	for b.Loop() {
		apply(messages[:1])
		start := time.Now()
		apply(messages[1:])
		inGo = min(inGo, float64(time.Since(start))/float64(len(messages)-1))
	}

	var lines []byte
	for _, message := range messages {
		lines = append(hex.AppendEncode(lines, message), '\n')
	}
	write(b, work, "patches.txt", string(lines))
	out, err := command(work, "dotnet", tests, "Speed.Benchmark", "patches.txt").CombinedOutput()
	var inCSharp float64
	var sum uint32
	if _, bad := fmt.Sscan(string(out), &inCSharp, &sum); err != nil || bad != nil || sum != mirror.Checksum().Sum {
		b.Fatalf("the C# mirror should end with the checksum %d (%v):\n%s", mirror.Checksum().Sum, err, out)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(inGo, "go-ns/patch")
	b.ReportMetric(inCSharp, "csharp-ns/patch")
	b.ReportMetric(inCSharp/inGo, "ratio")
}
