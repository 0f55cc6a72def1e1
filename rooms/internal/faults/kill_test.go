//go:build unix && !race

package faults

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/testbed"
)

var (
	kills        = flag.Int("kills", 12, "how many times TestKillsOnOneNode kills the server")
	clusterKills = flag.Int("cluster-kills", 3, "how many nodes TestKillsInACluster kills")
	natsKills    = flag.Int("nats-kills", 1, "how many servers TestKillsOfNATSServers kills")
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

func TestKillsOfNATSServers(t *testing.T) {
	t.Parallel()
	d := deploy(t, 3)
	d.start(d.plan(), d.plan(), d.plan())
	c, rng := d.gather(busyScript()), rand.New(rand.NewPCG(*firstSeed, 1))
	var pauses []time.Duration
	for kill := range *natsKills {
		c.awaitMoment(rng, 500*time.Millisecond)
		killed := time.Now()
		d.nats.Servers[kill%3].Kill()
		time.Sleep(100 * time.Millisecond) // Patches that were on their way prove nothing.
		d.must(c.playsOn())
		pauses = append(pauses, time.Since(killed))
		d.nats.Start(kill % 3)
		d.awaitReplicas()
	}
	t.Logf("after %d kills all players were playing again in %v at the median and %v at most", *natsKills, quantile(pauses, 0.5), quantile(pauses, 1))
	d.audit(c)
}

// awaitReplicas waits until every stream has a leader and replicas that have caught up, so that the next fault is a single one.
func (d *deployment) awaitReplicas() {
	conn, err := nats.Connect(d.nats.URL())
	d.must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	d.must(err)
	testbed.Until(d.t, func() error {
		ctx, cancel := context.WithTimeout(d.t.Context(), 2*time.Second)
		defer cancel()
		for _, name := range []string{"KV_tickhall", "tickhall_logs_0"} {
			stream, err := js.Stream(ctx, name)
			if err != nil {
				return err
			}
			peers := stream.CachedInfo().Cluster
			if peers == nil || peers.Leader == "" || slices.ContainsFunc(peers.Replicas, func(r *jetstream.PeerInfo) bool { return !r.Current }) {
				return fmt.Errorf("%s has not caught up: %+v", name, peers)
			}
		}
		return nil
	})
}

// quantile gives the least of the values that the share q of them do not exceed.
func quantile(values []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}
