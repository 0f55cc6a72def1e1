//go:build !race

// These tests use one goroutine, so the race detector would only slow them.

package patch_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/wire"
)

func TestMirrorsHoldWhatTheyMaySee(t *testing.T) {
	for _, views := range []bool{false, true} {
		t.Run(fmt.Sprint("views=", views), func(t *testing.T) {
			seen := map[string]int{}
			for seed := range uint64(12) {
				// Ticks, IDs and sequence numbers all start here, and pass the power of two.
				first := []uint64{0, 1<<16 - 30, 1<<31 - 30, 1<<32 - 30}[seed%4]
				tr := newTrial(t, views, seed, first, []entity.Tick{3, 1, 6}[seed%3])
				tr.seen = seen
				tr.start()
				tr.play(600)
				if w := tr.watchers[2]; w.ack.Seq < first+30 || slices.Max(slices.Collect(maps.Keys(w.held))) < entity.ID(first+30) {
					t.Errorf("seed %d stopped short of the power of two", seed)
				}
			}
			cases := []string{"lived between patches", "changed level", "teleported", "hidden reference", "last values", "event for audience 1", "event for audience 2", "event for audience 3"}
			if views {
				cases = append(cases, "came into view", "spawned out of sight", "destroyed out of sight")
			}
			for _, c := range cases {
				if seen[c] < 20 {
					t.Errorf("only %d cases of %q", seen[c], c)
				}
			}
		})
	}
}

func TestRestCostsOnlyHeartbeats(t *testing.T) {
	for _, views := range []bool{false, true} {
		tr := newTrial(t, views, 1, 0, 3)
		tr.start()
		tr.play(300)
		tr.step(must(must(engine.RulesOf(zoo(views))).ServerCommand("calm", struct{}{})))
		for range 60 {
			tr.step()
		}
		bytes := 0
		tr.sent = func(_ *watcher, message []byte, _ *patch.Update) { bytes += len(message) }
		for range 300 {
			tr.step()
		}
		if want := len(tr.watchers) * 5 * 5; bytes != want {
			t.Errorf("five seconds of rest cost %d bytes, want %d", bytes, want)
		}
	}
}

// A snapshot between patches shows the last diff, so the patches that follow fit it.
func TestSnapshotBetweenPatches(t *testing.T) {
	for _, views := range []bool{false, true} {
		tr := newTrial(t, views, 2, 0, 6)
		tr.start()
		for range 100 {
			tr.play(1)
			viewer := tr.enc.NewViewer(tr.watchers[0].Viewer)
			mirror := newMirror(tr.match.Info().SchemaJSON, 0, nil)
			must(mirror.Apply(viewer.AppendSnapshot(nil, wire.Ack{}, false)))
			for range 2 {
				msg := must(wire.Open(viewer.AppendChecksum(nil)))
				if want := must(msg.ReadChecksum()); mirror.Checksum() != want {
					t.Fatalf("checksum %+v, want %+v", mirror.Checksum(), want)
				}
				for last := tr.enc.Tick(); tr.enc.Tick() == last; {
					tr.play(1)
				}
				if u := must(mirror.Apply(viewer.AppendPatch(nil, wire.Ack{Seq: uint64(tr.enc.Tick())}))); u.Snapshot {
					t.Fatal("a second snapshot")
				}
			}
			tr.play(tr.rand.IntN(5))
		}
	}
}
