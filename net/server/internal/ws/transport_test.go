package ws

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
)

func numbered(n, size int) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint32(nil, uint32(n)), size/4+1)[:size]
}

func TestMessagesOfEverySize(t *testing.T) {
	limits := roomy
	limits.Message, limits.Hello = 70_000, 70_000
	onEveryPath(t, limits, func(t *testing.T, r *rig) {
		peer, e := r.dial()
		e.onReceive = func() { e.Send(e.got[len(e.got)-1]) }
		r.pollDuring(func() {
			for _, size := range []int{0, 1, 125, 126, 127, readSize, maxScratch, maxScratch + 1, 65535, 65536, 70_000} {
				want := numbered(size, size)
				peer.Send(ws.Message(want))
				if first, got := peer.Next(); first != wholeBinary || !bytes.Equal(got, want) {
					t.Fatalf("sent %d bytes, and got back %d in a frame of kind %#x", size, len(got), first)
				}
			}
		})
	})
}

func TestFragmentsAroundAPing(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		peer, e := r.dial()
		r.pollDuring(func() {
			peer.Send(ws.Frame(ws.Binary, []byte("frag")), ws.Frame(ws.Ping, []byte("there?")))
			if first, got := peer.Next(); first != ws.Pong || string(got) != "there?" {
				t.Errorf("a ping inside a message got %#x %q", first, got)
			}
		})
		for _, b := range slices.Concat(ws.Frame(ws.Continuation, []byte("men")), ws.Frame(ws.Fin, []byte("ted")), ws.Message([]byte("whole"))) {
			peer.Send([]byte{b})
			r.Poll()
		}
		r.pollUntil("both messages", func() bool { return len(e.got) == 2 })
		if got := fmt.Sprintf("%s", e.got); got != "[fragmented whole]" {
			t.Errorf("got %s", got)
		}
	})
}

func TestBytesRightBehindTheHandshake(t *testing.T) {
	r := newRig(t, roomy, "native")
	conn, err := net.Dial("tcp", r.server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var all bytes.Buffer
	if err := ws.Upgrade(r.server.URL).Write(&all); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Write(append(all.Bytes(), ws.Message([]byte("eager"))...)); err != nil {
		t.Fatal(err)
	}
	e := r.own(<-r.accepted)
	r.pollUntil("the message", func() bool { return len(e.got) == 1 && string(e.got[0]) == "eager" })
}

func TestFaultsCloseOnlyTheirSender(t *testing.T) {
	limit := roomy.Message
	bytewise := slices.Concat(ws.Frame(ws.Binary, nil), bytes.Repeat(ws.Frame(ws.Continuation, []byte{1}), limit))
	last := func(n int) []byte { return ws.Frame(ws.Fin, make([]byte, n)) }
	cases := []struct {
		name   string
		bytes  []byte
		code   int // 0: it is delivered
		reason string
	}{
		{"at the size limit", ws.Message(make([]byte, limit)), 0, ""},
		{"over the size limit", ws.Message(make([]byte, limit+1)), 1009, "too_large: a message may hold at most 4096 bytes"},
		{"at the size limit in fragments", slices.Concat(bytewise, last(0)), 0, ""},
		{"over the size limit in fragments", slices.Concat(bytewise, last(1)), 1009, "too_large"},
		{"a huge length and no payload", []byte{0x82, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0}, 1009, "too_large"},
		{"endless empty fragments", slices.Concat(ws.Frame(ws.Binary, nil), bytes.Repeat(ws.Frame(0, nil), 2*roomy.Hello)), 1009, "too many fragments"},
		{"a flood of pings", bytes.Repeat(ws.Frame(ws.Ping, nil), 20*controlRate), 1008, "rate_limit"},
		{"text", ws.Frame(ws.Fin|ws.Text, []byte("{}")), 1003, "binary"},
		{"no mask", []byte{0x82, 1, 'x'}, 1002, "unmasked"},
		{"a reserved bit", ws.Frame(ws.Fin|0x40|ws.Binary, nil), 1002, "rsv"},
		{"an unknown opcode", ws.Frame(ws.Fin|3, nil), 1002, "opcode"},
		{"a reserved bit in a first fragment", ws.Frame(0x40|ws.Binary, nil), 1002, "rsv"},
		{"no mask on a first fragment", []byte{ws.Binary, 0}, 1002, "unmasked"},
		{"a stray middle fragment", ws.Frame(ws.Continuation, nil), 1002, "continuation"},
		{"a stray continuation", last(1), 1002, "continuation"},
		{"a message inside another", slices.Concat(ws.Frame(ws.Binary, []byte{1}), ws.Message(nil)), 1002, "finishing"},
		{"a long ping", ws.Frame(ws.Ping, make([]byte, 126)), 1002, "125"},
		{"a fragmented ping", ws.Frame(ws.Ping&^ws.Fin, nil), 1002, "fragmented"},
		{"a bad close code", ws.Frame(ws.Close, []byte{0, 1}), 1002, "close"},
	}
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		other, bystander := r.dial()
		for i, c := range cases {
			peer, e := r.dial()
			r.pollDuring(func() { peer.Send(c.bytes) })
			r.pollUntil(c.name, func() bool { return e.closed+len(e.got) > 0 })
			if delivered := c.code == 0; delivered != (len(e.got) == 1) || delivered != (e.closed == 0) {
				t.Fatalf("%s: %d messages, closed %d times", c.name, len(e.got), e.closed)
			}
			if c.code != 0 {
				if forALimit := c.code == 1008 || c.code == 1009; forALimit != (e.code == wire.CloseLimit) {
					t.Errorf("%s: the receiver was given the code %d", c.name, e.code)
				}
				if code, reason := peer.Goodbye(); code != c.code || !strings.Contains(reason, c.reason) {
					t.Errorf("%s: closed with %d %q, want %d %q", c.name, code, reason, c.code, c.reason)
				}
			}
			other.Send(ws.Message(nil))
			r.pollUntil("the bystander", func() bool { return len(bystander.got) == i+1 })
		}
	})
}

func TestPeerEnds(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		for code, frame := range map[int][]byte{4000: ws.Frame(ws.Close, []byte{0x0f, 0xa0}), 0: ws.Frame(ws.Close, nil), -1: nil} {
			peer, e := r.dial()
			peer.Send(ws.Message([]byte("last words")), frame)
			if frame == nil {
				peer.Close()
			}
			r.pollUntil("the end", func() bool { return e.closed > 0 })
			if r.Poll(); len(e.got) != 1 || e.closed != 1 || e.code != max(code, 0) {
				t.Errorf("%d messages, then closed %d times with %d, want %d", len(e.got), e.closed, e.code, code)
			}
			if frame != nil {
				if echo, _ := peer.Goodbye(); echo != code {
					t.Errorf("the close code %d came back as %d", code, echo)
				}
			}
		}
	})
}

func TestCloseSendsTheBacklogFirst(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		peer, e := r.dial()
		want := numbered(7, 1<<20)
		e.Send(want)
		peer.Send(ws.Message([]byte("never read")))
		e.Close(4001, strings.Repeat("語", 100))
		if _, got := peer.Next(); !bytes.Equal(got, want) {
			t.Errorf("got %d bytes of %d", len(got), len(want))
		}
		if code, reason := peer.Goodbye(); code != 4001 || reason != strings.Repeat("語", 41) || !utf8.ValidString(reason) {
			t.Errorf("closed with %d %q", code, reason)
		}
	})
}

func TestCloseFreesPeersThatNeverAnswer(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		for i := range 100 {
			peer, e := r.dial()
			switch i % 10 {
			case 0: // stalled in the middle of a frame
				peer.Send(ws.Message(make([]byte, 100))[:50])
				r.pollUntil("half a frame", func() bool { return len(e.in) > 0 })
			case 1: // not reading
				e.Send(make([]byte, 1<<20))
			}
			e.Close(4000, "kicked")
		}
		ws.Eventually(t, "every socket to go", func() bool { return r.Open() == 0 })
	})
}

func TestShutdownRefusesAndGivesUpOnTime(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		_, e := r.dial()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		r.Shutdown(ctx)
		if peer, e := r.dial(); e != nil || peer.Status != http.StatusServiceUnavailable {
			t.Errorf("a connection after the shutdown got status %d", peer.Status)
		}
		e.Close(4001, "")
	})
}

// Senders reuse their buffer at once, and readers start late, so nearly every write is delayed.
func TestDelayedWritesArriveIntact(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		const clients, messages = 4, 600
		size := func(i int) int { return i * 37 % 5000 }
		var peers []*ws.Peer
		var ends []*end
		for range clients {
			peer, e := r.dial()
			peers, ends = append(peers, peer), append(ends, e)
		}
		var buf []byte
		for i := range messages {
			for k, e := range ends {
				buf = append(buf[:0], numbered(k<<16|i, size(i))...)
				e.Send(buf)
				clear(buf)
			}
			r.Poll()
		}
		if ends[0].Unsent() == 0 {
			t.Fatal("no write was delayed")
		}
		r.pollDuring(func() {
			for k, peer := range peers {
				for i := range messages {
					if _, got := peer.Next(); !bytes.Equal(got, numbered(k<<16|i, size(i))) {
						t.Fatalf("client %d, message %d: got %d bytes that start %x", k, i, len(got), got[:min(len(got), 8)])
					}
				}
			}
		})
		r.pollUntil("an empty backlog", func() bool { return ends[0].Unsent() == 0 })
	})
}

// Two owners pass a connection back and forth from inside Receive, in the middle of a read.
func TestHandoverLosesAndReordersNothing(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		const messages = 3000
		peer, e := r.dial()
		r.Remove(e.Conn)
		inbox := [2]chan *end{make(chan *end, 1), make(chan *end, 1)}
		inbox[0] <- e
		ctx, done := context.WithTimeout(t.Context(), ws.Patience)
		var owners sync.WaitGroup
		defer owners.Wait()
		defer done()
		for i := range inbox {
			owners.Go(func() {
				p, random := r.NewPoller(), rand.New(rand.NewPCG(1, uint64(i)))
				defer p.Close()
				for ctx.Err() == nil {
					select {
					case e := <-inbox[i]:
						e.onReceive = func() {
							if e.Send(e.got[len(e.got)-1]); len(e.got) < messages && random.IntN(30) == 0 {
								p.Remove(e.Conn)
								inbox[1-i] <- e
							}
						}
						p.Add(e.Conn, e)
					case <-time.After(100 * time.Microsecond):
					}
					p.Poll()
				}
			})
		}
		var frames [][]byte
		for i := range messages {
			frames = append(frames, ws.Message(numbered(i, 4+i%40)))
		}
		peer.Send(append(frames, ws.Frame(ws.Close, []byte{0x0f, 0xa0}))...)
		for i := range messages {
			if _, got := peer.Next(); !bytes.Equal(got, numbered(i, 4+i%40)) {
				t.Fatalf("message %d came back as %x", i, got)
			}
		}
		if code, _ := peer.Goodbye(); code != 4000 {
			t.Errorf("closed with %d", code)
		}
	})
}

func TestRemovedWithinAPollHearsNothing(t *testing.T) {
	r := newRig(t, roomy, "native")
	peerA, a := r.dial()
	peerB, b := r.dial()
	a.onReceive = func() { r.Remove(b.Conn) }
	b.onReceive = func() { r.Remove(a.Conn) }
	peerA.Send(ws.Message(nil))
	peerB.Send(ws.Message(nil))
	r.pollUntil("a message", func() bool { return len(a.got)+len(b.got) > 0 })
	if r.Poll(); len(a.got)+len(b.got) != 1 {
		t.Fatal("a removed connection's receiver was called")
	}
	if len(a.got) == 1 {
		a = b
	}
	a.onReceive = nil
	r.Add(a.Conn, a)
	r.pollUntil("the message that waited", func() bool { return len(a.got) == 1 })
}
