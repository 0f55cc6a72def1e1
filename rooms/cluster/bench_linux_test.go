//go:build !race

package cluster_test

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/replay"
	"github.com/tickhall/tickhall/testdata/tally"
)

// Each benchmark stages its event once an iteration, with three NATS servers
// and every process on this machine. Run them with -benchtime 1x and a -count.

const benchRooms, benchSeats = 20, 16

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// BenchmarkDrain reports the longest that any of 320 players waits for a patch
// while their 20 rooms leave a node, and the same before it.
func BenchmarkDrain(b *testing.B) {
	var calm, gap time.Duration
	for range b.N {
		s, c := loadFirstOfThree(b, benchRooms, benchSeats)
		c.longestGap()
		c.playsOn()
		calm = max(calm, c.longestGap())
		s.nodes[0].drain(b)
		c.playsOn()
		gap = max(gap, c.longestGap())
		c.leaveHavingLostNothing(s)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(calm), "calm-gap-ms")
	b.ReportMetric(milliseconds(gap), "gap-ms")
}

// BenchmarkTakeOver kills a node with 20 full rooms. It reports the time until
// the last player is back in a seat, and the most play that a room's players
// had seen and its log did not hold.
func BenchmarkTakeOver(b *testing.B) {
	var back time.Duration
	var lost entity.Tick
	for range b.N {
		s, c := loadFirstOfThree(b, benchRooms, benchSeats)
		killed := time.Now()
		s.nodes[0].Kill()
		c.all("the drop", func(_ int, s sight) bool { return len(s.drops) > 0 })
		seen, logs := c.latest(), map[string][]byte{}
		for room := range seen {
			logs[room] = s.read(room)
		}
		if s.store.Gone(s.nodes[0].id) {
			b.Fatal("the machine is too busy: the logs were not read before other nodes could add to them")
		}

		c.all("a new node", func(_ int, s sight) bool { return s.snapshot.After(killed) })
		for _, seen := range c.sights() {
			back = max(back, seen.snapshot.Sub(killed))
		}
		c.leave(s)
		for room, log := range logs {
			lost = max(lost, seen[room]-try(replay.Verify(bytes.NewReader(log), arena.Game())).must(b).Last)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(back), "back-ms")
	b.ReportMetric(float64(lost)*1000/float64(entity.Second), "lost-ms")
}

// cpu is the processor time that some processes have used.
func cpu(b *testing.B, processes ...*testbed.Process) (used time.Duration) {
	for _, p := range processes {
		stat := try(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))).must(b)
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		for _, hundredths := range fields[11:13] { // user and system
			used += time.Duration(try(strconv.Atoi(string(hundredths))).must(b)) * 10 * time.Millisecond
		}
	}
	return used
}

// BenchmarkCPU reports the processor time that a client costs each second, in
// its node and in NATS, with 20 full rooms on one node. What clustering adds is
// the difference from "disk". The NATS figure includes what it uses when idle.
func BenchmarkCPU(b *testing.B) {
	for _, servers := range []int{0, 1, 3} {
		name := fmt.Sprint("nats-", servers)
		if servers == 0 {
			name = "disk"
		}
		b.Run(name, func(b *testing.B) {
			var n *node
			var nats []*testbed.Process
			stored := func() uint64 { return 0 }
			if servers == 0 {
				n = serve(b, tally.Variant{})
			} else {
				s := startService(b, servers, 1)
				js := inspect(b, s.nats.URL())
				n, nats = s.nodes[0], s.nats.Servers
				stored = func() uint64 { return streamInfo(b, js, "tickhall_logs_0").State.Bytes }
			}
			c := gather(b, benchRooms, benchSeats, func(int) []string { return []string{n.url} })

			began, node, store, size := time.Now(), cpu(b, n.Process), cpu(b, nats...), stored()
			time.Sleep(time.Duration(b.N) * 10 * time.Second) // Each room takes one keyframe.
			clientSeconds := time.Since(began).Seconds() * benchRooms * benchSeats
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64((cpu(b, n.Process)-node).Microseconds())/clientSeconds, "node-µs/client-s")
			b.ReportMetric(float64((cpu(b, nats...)-store).Microseconds())/clientSeconds, "nats-µs/client-s")
			b.ReportMetric(float64(stored()-size)/clientSeconds, "stream-B/client-s")
			c.playsOn()
		})
	}
}

// BenchmarkMatchmaking reports how fast three nodes seat 480 players who ask
// for one kind of room at the same moment.
func BenchmarkMatchmaking(b *testing.B) {
	const players = 30 * benchSeats
	s := startService(b, 3, 3)
	var took time.Duration
	for range b.N {
		s.finished()
		clients := make([]*client.Client, players)
		for i := range clients {
			clients[i] = dial(b, "", s.seeds(i)...)
		}
		began := time.Now()
		var joining sync.WaitGroup
		seats := make([]*client.Room, players)
		for i, c := range clients {
			joining.Go(func() {
				var err error
				if seats[i], err = c.JoinOrCreate(b.Context(), client.Match{Game: "tally"}); err != nil {
					b.Error(err)
				}
			})
		}
		joining.Wait()
		if took += time.Since(began); b.Failed() {
			return
		}
		runs(b, players/benchSeats, s.nodes...)
		for i, c := range clients {
			joining.Go(func() {
				defer c.Close()
				if err := seats[i].Leave(b.Context()); err != nil {
					b.Error(err)
				}
			})
		}
		joining.Wait()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*players)/took.Seconds(), "joins/s")
}
