//go:build unix && !race

package faults

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	kills        = flag.Int("kills", 12, "how many times TestKillsOnOneNode kills the server")
	clusterKills = flag.Int("cluster-kills", 3, "how many nodes TestKillsInACluster kills")
)

// busyScript has three players at each kind of table, who act often enough that any kill falls close to something.
func busyScript() script {
	return script{seed: *firstSeed, tables: slices.Repeat(tables, 3), pace: 40 * time.Millisecond}
}

func TestKillsOnOneNode(t *testing.T) {
	t.Parallel()
	d := deploy(t, 0)
	n := d.plan()
	d.start(n)
	c, rng := d.gather(busyScript()), rand.New(rand.NewPCG(*firstSeed, 1))
	began := time.Now()
	for kill := range *kills {
		if kill%5 == 3 {
			// This one falls while the server starts, or resumes its rooms.
			d.launch(n)
			time.Sleep(between(rng, 0, 60*time.Millisecond))
		} else {
			if kill > 0 {
				d.start(n)
			}
			d.must(c.playsOn())
			c.awaitMoment(rng, 150*time.Millisecond)
		}
		d.kill(n)
	}
	d.start(n)
	d.must(c.playsOn())
	t.Logf("%d kills took %v; %d patches were excused as degraded", *kills, time.Since(began), c.excusedPatches.Load())
	d.audit(c)
}

func TestKillsInACluster(t *testing.T) {
	t.Parallel()
	d := deploy(t, 3)
	d.start(d.plan(), d.plan(), d.plan())
	c, rng := d.gather(busyScript()), rand.New(rand.NewPCG(*firstSeed, 1))
	var backs []time.Duration
	for range *clusterKills {
		n := d.victim(rng)
		c.awaitMoment(rng, 500*time.Millisecond)
		killed := time.Now()
		d.kill(n)
		d.start(n)
		d.must(c.playsOn())
		backs = append(backs, time.Since(killed))
	}
	t.Logf("after %d kills all players were playing again in %v at the median and %v at most; %d patches were excused as degraded",
		*clusterKills, quantile(backs, 0.5), quantile(backs, 1), c.excusedPatches.Load())
	d.audit(c)
}

// quantile gives the least of the values that the share q of them do not exceed.
func quantile(values []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}
