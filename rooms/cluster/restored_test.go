//go:build unix && !race

package cluster_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/replay"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestMatchesOutliveTheStoreOfNATS(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 2)
	c := gather(t, 2, 2, s.seeds)
	older := backUpNATS(t, s.nats)
	c.playsOn()
	for _, lose := range []func(){older, func() { emptyNATS(t, s.nats) }} {
		before := c.latest()
		lose()
		c.playsOn()
		c.playsOn()
		for room, seen := range before {
			if log := try(replay.Verify(bytes.NewReader(s.read(room)), arena.Game())).must(t); log.Last <= seen {
				t.Errorf("room %s was on tick %d, and its log ends on %d", room, seen, log.Last)
			}
		}
	}

	// The new log alone carries the rooms to a node that never knew the old one, with the old tokens.
	addr := s.nodes[0].addr
	s.nodes[0].Kill()
	s.nodes[1].Kill()
	killed := time.Now()
	s.add(tally.Variant{}, at(addr)...)
	c.all("a new node", func(_ int, now sight) bool { return now.snapshot.After(killed) })
	c.playsOn()
}
