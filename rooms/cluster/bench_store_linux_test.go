//go:build !race

package cluster_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/rooms/cluster"
)

// BenchmarkAppend has 20 logs take a 16-player room's bytes on three replicas, with
// no game or client. It reports how long an append waits, and what NATS spends on a
// room, idle time included. The syncs of "always" go to one disk, which all three share.
func BenchmarkAppend(b *testing.B) {
	const bytesASecond, lasts = 1500, 8 * time.Second
	for _, c := range []struct {
		every time.Duration
		sync  string
	}{{100 * time.Millisecond, "2m"}, {50 * time.Millisecond, "2m"}, {50 * time.Millisecond, "always"}} {
		b.Run(fmt.Sprint("every-", c.every, "-sync-", c.sync), func(b *testing.B) {
			server := testbed.StartNATS(b, 3, fmt.Sprintf("jetstream { sync_interval: %q }", c.sync))
			s, js := open(b, cluster.Config{URL: server.URL()}), inspect(b, server.URL())
			chunk := storage.Chunk{Data: noise(1, int(bytesASecond*c.every/time.Second))}
			logs := make([]storage.Log, benchRooms)
			for i := range logs {
				logs[i] = own(b, s, fmt.Sprintf("benchmarkroom%03d", i), 1)
				check(b, add(b, logs[i], storage.Segment, "head"))
			}

			began, used := time.Now(), cpu(b, server.Servers...)
			waits := make([][]time.Duration, len(logs))
			var rooms sync.WaitGroup
			for i, log := range logs {
				rooms.Go(func() {
					time.Sleep(c.every * time.Duration(i) / benchRooms)
					patches := time.NewTicker(c.every)
					defer patches.Stop()
					for time.Since(began) < time.Duration(b.N)*lasts {
						due := <-patches.C
						if err := log.Append(b.Context(), chunk); err != nil {
							b.Error(err)
							return
						}
						waits[i] = append(waits[i], time.Since(due))
					}
				})
			}
			rooms.Wait()
			roomSeconds, used := time.Since(began).Seconds()*benchRooms, cpu(b, server.Servers...)-used
			all := slices.Sorted(slices.Values(slices.Concat(waits...)))
			if b.Failed() {
				return
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(all[len(all)/2]), "p50-ms")
			b.ReportMetric(milliseconds(all[len(all)*99/100]), "p99-ms")
			b.ReportMetric(float64(len(all))/roomSeconds, "appends/room-s")
			b.ReportMetric(milliseconds(used)/roomSeconds, "nats-ms/room-s")
			b.ReportMetric(float64(streamInfo(b, js, "tickhall_logs_0").State.Bytes)/roomSeconds, "stream-B/room-s")
		})
	}
}

// BenchmarkLease reports how long after a node's link breaks another takes it for
// gone, and how long until it knows that it is cut off.
func BenchmarkLease(b *testing.B) {
	for name, fault := range map[string]func(*testbed.Proxy){"closed": (*testbed.Proxy).Cut, "silent": (*testbed.Proxy).Silence} {
		b.Run(name, func(b *testing.B) {
			server := testbed.StartNATS(b, 1)
			judge := open(b, cluster.Config{URL: server.URL()})
			var gone, cutOff time.Duration
			for range b.N {
				proxy := testbed.StartProxy(b, server.Addrs[0])
				n := open(b, cluster.Config{URL: proxy.Addr})
				acquaint(b, judge, n)
				broken := time.Now()
				fault(proxy)
				var judged, knew time.Duration
				becomes(b, "both have noticed", func() bool {
					if judged == 0 && judge.Gone(n.NodeID()) {
						judged = time.Since(broken)
					}
					if knew == 0 && n.CutOff() {
						knew = time.Since(broken)
					}
					return judged > 0 && knew > 0
				})
				gone, cutOff = max(gone, judged), max(cutOff, knew)
				check(b, n.Close())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(gone), "gone-ms")
			b.ReportMetric(milliseconds(cutOff), "cut-off-ms")
		})
	}
}
