//go:build amd64 || arm64

package sock

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// bothWays runs a test with a ring where the kernel has one, and with one call for each socket.
func bothWays(t *testing.T, test func(*testing.T)) {
	t.Run("as the kernel allows", test)
	t.Run("one by one", func(t *testing.T) {
		defer refused.Store(refused.Swap(true))
		test(t)
	})
}

type pair struct {
	*Socket
	peer net.Conn
}

func connect(t testing.TB, b *Batch, n int) []pair {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	pairs := make([]pair, n)
	for i := range pairs {
		p := pair{peer: must(net.Dial("tcp", l.Addr().String()))}
		conn := must(l.Accept())
		_ = conn.(*net.TCPConn).SetWriteBuffer(8 << 10)
		_ = p.peer.SetDeadline(time.Now().Add(time.Minute))
		p.Socket = must(Detach(conn))
		b.Add(p.Socket)
		pairs[i] = p
		t.Cleanup(func() {
			p.peer.Close()
			b.Remove(p.Socket)
			p.Finish(context.Background())
		})
	}
	return pairs
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func noise(random *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(random.Uint32())
	}
	return b
}

func TestEachSocketReadsItsOwnBytesInOrder(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		var b Batch
		random, pairs := rand.New(rand.NewPCG(1, 1)), connect(t, &b, 2*ringSize+5)
		sent, got, ended := make([][]byte, len(pairs)), make([][]byte, len(pairs)), make([]bool, len(pairs))
		for round, open := 0, len(pairs); open > 0; round++ {
			for i, p := range pairs {
				if round < 10 {
					more := noise(random, []int{0, 1, aheadSize - 1, aheadSize, aheadSize + 1, 1000}[random.IntN(6)])
					sent[i] = append(sent[i], more[:must(p.peer.Write(more))]...)
				} else {
					p.peer.Close()
				}
				b.Expect(p.Socket)
			}
			b.ReadAhead()
			for i, p := range pairs {
				buf := make([]byte, []int{0, 7, aheadSize, 4000}[random.IntN(4)])
				if len(buf) == 0 || ended[i] {
					continue
				}
				n, _, up := p.Read(buf)
				if got[i] = append(got[i], buf[:n]...); !up {
					ended[i], open = true, open-1
				}
			}
		}
		for i := range pairs {
			if !bytes.Equal(got[i], sent[i]) {
				t.Fatalf("socket %d read %d bytes that are not the %d that were sent", i, len(got[i]), len(sent[i]))
			}
		}
	})
}

func TestWhatTheKernelRefusesIsSentLaterInOrder(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		var b, next Batch
		random, pairs := rand.New(rand.NewPCG(2, 2)), connect(t, &b, ringSize+5)
		sent, refusals := make([][]byte, len(pairs)), 0
		for range 12 {
			b.Cork()
			for i, p := range pairs {
				more := noise(random, []int{0, 1, 300, maxCorked, 3 * maxCorked}[random.IntN(5)])
				p.Write(more)
				sent[i] = append(sent[i], more...)
				refusals += min(p.Unsent(), 1)
			}
			b.Uncork()
		}
		if refusals == 0 {
			t.Fatal("the kernel took everything")
		}
		failures := make(chan error, len(pairs))
		for i, p := range pairs {
			b.Remove(p.Socket)
			next.Add(p.Socket)
			go func() {
				got := make([]byte, len(sent[i]))
				_, err := io.ReadFull(p.peer, got)
				if err == nil && !bytes.Equal(got, sent[i]) {
					err = fmt.Errorf("peer %d read other bytes than were written", i)
				}
				failures <- err
			}()
		}
		for len(failures) < len(pairs) {
			next.Uncork()
			time.Sleep(time.Millisecond)
		}
		for _, p := range pairs {
			if err := <-failures; err != nil {
				t.Error(err)
			}
			if next.Remove(p.Socket); p.Unsent() != 0 || cap(p.out) > 8*maxCorked {
				t.Errorf("%d bytes are unsent, in a buffer of %d", p.Unsent(), cap(p.out))
			}
		}
	})
}

func TestCorkedWritesLeaveInOnePacket(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		var b Batch
		pairs := connect(t, &b, 4)
		b.Cork()
		for _, word := range []string{"one", "two"} {
			for _, p := range pairs {
				p.Write([]byte(word))
			}
		}
		b.Remove(pairs[1].Socket)
		b.Uncork()
		for i, p := range pairs {
			got := make([]byte, 6)
			must(io.ReadFull(p.peer, got))
			info := must(unix.GetsockoptTCPInfo(p.Descriptor(), unix.IPPROTO_TCP, unix.TCP_INFO))
			if string(got) != "onetwo" || info.Data_segs_out-info.Total_retrans > 1 {
				t.Errorf("peer %d got %q in %d packets", i, got, info.Data_segs_out)
			}
		}
	})
}

// BenchmarkSend writes a patch's worth to each socket of a room.
func BenchmarkSend(bench *testing.B) {
	for _, way := range []string{"ring", "calls"} {
		bench.Run(way, func(bench *testing.B) {
			defer refused.Store(refused.Swap(way == "calls"))
			var b Batch
			pairs, patch := connect(bench, &b, 16), make([]byte, 64)
			for bench.Loop() {
				b.Cork()
				for _, p := range pairs {
					p.Write(patch)
				}
				b.Uncork()
				bench.StopTimer()
				for _, p := range pairs {
					must(io.ReadFull(p.peer, patch))
				}
				bench.StartTimer()
			}
		})
	}
}
