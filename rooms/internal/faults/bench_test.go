//go:build unix && !race

package faults

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/testbed"
)

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// BenchmarkRecovery strikes a node once an iteration, and reports the time until the last of
// its players has a snapshot from another. Run it with a -benchtime such as 10x.
func BenchmarkRecovery(b *testing.B) {
	for _, fault := range []struct {
		name   string
		strike func(*deployment, *testbed.Proxy)
	}{
		{"kill", func(d *deployment, _ *testbed.Proxy) { d.kill(d.nodes[0]) }},
		{"freeze", func(d *deployment, _ *testbed.Proxy) { d.must(d.nodes[0].Signal(syscall.SIGSTOP)) }},
		{"cut", func(_ *deployment, link *testbed.Proxy) { link.Silence() }},
	} {
		b.Run(fault.name, func(b *testing.B) {
			var backs []time.Duration
			for b.Loop() {
				d, c, link := behindAProxy(b)
				// The fault must fall anywhere between two renewals of the lease, on nodes that have settled.
				time.Sleep(2*time.Second + time.Duration(len(backs))*137*time.Millisecond%time.Second)
				began := time.Now()
				fault.strike(d, link)
				backs = append(backs, d.backAfter(began, c.players))
				d.kill(d.nodes[0])
				d.audit(c)
				c.close()
				d.kill(d.nodes[1])
				d.nats.Servers[0].Kill()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(quantile(backs, 0.5)), "median-ms")
			b.ReportMetric(milliseconds(slices.Max(backs)), "worst-ms")
		})
	}
}

// BenchmarkAcknowledgement reports the time from sending a command to the patch that
// acknowledges it, for 20 players in 10 rooms. An iteration is a second: run it with -benchtime 30x.
func BenchmarkAcknowledgement(b *testing.B) {
	for _, setup := range []struct {
		name           string
		servers, nodes int
	}{{"disk", 0, 1}, {"three-replicas", 3, 3}} {
		b.Run(setup.name, func(b *testing.B) {
			d := deploy(b, setup.servers)
			for range setup.nodes {
				d.start(d.plan())
			}
			c := d.gather(calmScript(10))
			c.takeDelays()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			delays := c.takeDelays()
			d.audit(c)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(delays)), "commands")
			b.ReportMetric(milliseconds(quantile(delays, 0.5)), "p50-ms")
			b.ReportMetric(milliseconds(quantile(delays, 0.99)), "p99-ms")
		})
	}
}

// takeDelays gives the times to acknowledgement since the last call.
func (c *crowd) takeDelays() (delays []time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delays, c.delays = c.delays, nil
	return delays
}
