package ws

import (
	"bytes"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
)

// pass moves the transport's clock on, and polls.
func (r *rig) pass(d time.Duration) {
	r.epoch = r.epoch.Add(-d)
	r.Poll()
}

func TestSilence(t *testing.T) {
	limits := roomy
	limits.Ping, limits.Silence = 3*time.Hour, 10*time.Hour
	const step = 20 * time.Minute
	onEveryPath(t, limits, func(t *testing.T, r *rig) {
		silent, silentEnd := r.dial()
		answering, answeringEnd := r.dial()
		talking, talkingEnd := r.dial()
		for now := step; now < limits.Silence; now += step {
			pinged := answeringEnd.lastPing
			talking.Send(ws.Message(nil))
			r.pollUntil("the talker", func() bool { return len(talkingEnd.got) == int(now/step) })
			if r.pass(step); answeringEnd.lastPing != pinged {
				if first, _ := answering.Next(); first != ws.Ping || now%limits.Ping != 0 {
					t.Fatalf("a frame of kind %#x after %v", first, now)
				}
				answering.Send(ws.Frame(ws.Pong, nil))
				r.pollUntil("the pong", func() bool { return answeringEnd.heard > answeringEnd.lastPing })
			}
		}
		if r.Poll(); silentEnd.closed != 0 {
			t.Fatal("dropped before the limit")
		}
		r.pass(step)
		if r.Poll(); silentEnd.closed != 1 || answeringEnd.closed != 0 || talkingEnd.closed != 0 {
			t.Fatalf("dropped at the limit: the silent %d, the answering %d, the talking %d", silentEnd.closed, answeringEnd.closed, talkingEnd.closed)
		}
		if code, reason := silent.Goodbye(); code != 1001 || !strings.HasPrefix(reason, "timeout: ") {
			t.Errorf("closed with %d %q", code, reason)
		}
		if talkingEnd.lastPing != 0 || answeringEnd.lastPing == 0 {
			t.Errorf("last pinged: the talking at %v, the answering at %v", talkingEnd.lastPing, answeringEnd.lastPing)
		}
	})
}

func TestTheServersOwnStallDropsNobody(t *testing.T) {
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		peer, e := r.dial()
		r.pass(10 * roomy.Silence)
		r.pass(roomy.Ping / 2)
		if first, _ := peer.Next(); first != ws.Ping || e.closed != 0 {
			t.Errorf("a frame of kind %#x, closed %d times", first, e.closed)
		}
	})
}

func TestBacklog(t *testing.T) {
	limits := roomy
	limits.Backlog = 1 << 20
	onEveryPath(t, limits, func(t *testing.T, r *rig) {
		peer, e := r.dial()
		other, bystander := r.dial()
		msg := make([]byte, 1000)
		for e.closed == 0 {
			// On a stream the count can fall at any time, but only Send raises it.
			before := e.Unsent()
			if e.Send(msg); e.ended && before <= limits.Backlog || e.Unsent() > limits.Backlog+len(msg)+maxHeader {
				t.Fatalf("with %d bytes unsent: ended %v, now %d unsent", before, e.ended, e.Unsent())
			}
			r.Poll()
		}
		bystander.Send([]byte("patch"))
		if _, got := other.Next(); string(got) != "patch" {
			t.Errorf("the bystander got %q", got)
		}
		if code, reason := peer.Goodbye(); code != 1008 || !strings.HasPrefix(reason, "too_slow: ") || e.code != wire.CloseLimit {
			t.Errorf("closed with %d %q, and the receiver was given %d", code, reason, e.code)
		}
	})
}

func TestControlFramesAtOnce(t *testing.T) {
	for pings, want := range map[int]int{8 * controlRate: 1, controlBurst: 1, controlBurst + 1: 0} {
		r := newRig(t, roomy, "native")
		_, e := r.dial()
		// Put there as if by one read, so that the clock stands still among them.
		e.in, e.unread = append(bytes.Repeat(ws.Frame(ws.Ping, nil), pings), ws.Message(nil)...), true
		if r.Poll(); len(e.got) != want || e.closed != 1-want {
			t.Errorf("after %d pings: %d messages, closed %d times", pings, len(e.got), e.closed)
		}
	}
}

func TestWhatPiledUpInAStallIsDelivered(t *testing.T) {
	limits := roomy
	limits.Ping, limits.Silence = 3*time.Hour, 10*time.Hour // an hour for each second of the defaults
	onEveryPath(t, limits, func(t *testing.T, r *rig) {
		peer, e := r.dial()
		for range 8 {
			r.pass(time.Hour)
		}
		const commands = 8 * 240
		pile := append(bytes.Repeat(ws.Frame(ws.Ping, nil), 8*controlRate), bytes.Repeat(ws.Message(make([]byte, 60)), commands)...)
		r.pollDuring(func() { peer.Send(pile) })
		r.pollUntil("the commands", func() bool { return len(e.got) == commands || e.closed > 0 })
		if e.closed > 0 {
			t.Errorf("closed after %d commands: %s", len(e.got), e.faultReason)
		}
	})
}

func TestOnlyAHelloMayPassTheSizeLimit(t *testing.T) {
	request := func(method string, size int) []byte {
		encode := func(pad int) []byte {
			msg, _ := wire.AppendRequest(nil, 1, method, wire.Hello{JWT: strings.Repeat("x", pad)})
			return msg
		}
		return encode(1000 + size - len(encode(1000)))
	}
	hello, ping := request(wire.MethodHello, roomy.Hello), ws.Message(wire.AppendPing(nil, 1))
	onEveryPath(t, roomy, func(t *testing.T, r *rig) {
		for name, c := range map[string]struct {
			frames    [][]byte
			delivered int
		}{
			"hellos around a ping":  {[][]byte{ws.Message(hello), ping, ws.Message(hello)}, 3},
			"a hello in fragments":  {[][]byte{ws.Frame(ws.Binary, hello[:5000]), ws.Frame(ws.Fin, hello[5000:])}, 1},
			"too long a hello":      {[][]byte{ws.Message(request(wire.MethodHello, roomy.Hello+1))}, 0},
			"another request":       {[][]byte{ws.Message(hello), ws.Message(request(wire.MethodChat, roomy.Message+1))}, 1},
			"a hello after another": {[][]byte{ws.Message(request(wire.MethodChat, roomy.Message)), ws.Message(hello)}, 1},
		} {
			peer, e := r.dial()
			peer.Send(append(c.frames, ws.Message(make([]byte, roomy.Message+1)))...)
			r.pollUntil(name, func() bool { return e.closed > 0 })
			if code, _ := peer.Goodbye(); code != 1009 || len(e.got) != c.delivered {
				t.Errorf("%s: %d messages, then the code %d", name, len(e.got), code)
			}
		}
	})
}

func TestConnectionLimits(t *testing.T) {
	limits := roomy
	limits.Connections, limits.PerAddress = 8, 2
	onEveryPath(t, limits, func(t *testing.T, r *rig) {
		var first *ws.Peer
		for _, c := range []struct{ from, refusal string }{
			{"192.0.2.1", ""}, {"::ffff:192.0.2.1", ""}, {"192.0.2.1", "limit: your address is at its limit of 2"},
			{"2001:db8::1", ""}, {"2001:db8::2", ""}, {"2001:db8::3", "limit: your address"}, {"2001:db8:0:1::1", ""},
			{"127.0.0.1", ""}, {"127.0.0.1", ""}, {"127.0.0.1", ""}, {"127.0.0.1", "limit: the server is at its limit of 8"},
		} {
			peer, e := r.dialFrom(c.from)
			if first == nil {
				first = peer
			}
			if (e == nil) != (c.refusal != "") {
				t.Fatalf("from %s: accepted %v", c.from, e != nil)
			}
			if e == nil {
				if code, reason := peer.Goodbye(); code != 1013 || !strings.HasPrefix(reason, c.refusal) {
					t.Errorf("from %s: closed with %d %q", c.from, code, reason)
				}
			}
		}
		if r.Cut(TooMany) != 1 || r.Cut(TooManyFromAddress) != 2 {
			t.Errorf("counted %d and %d refusals", r.Cut(TooMany), r.Cut(TooManyFromAddress))
		}
		first.Close()
		r.pollUntil("a free place", func() bool { return r.Open() == 7 })
		if _, e := r.dialFrom("192.0.2.1"); e == nil {
			t.Error("the place that came free is refused")
		}
	})
}

func TestRefusedSocketsAreBoundedToo(t *testing.T) {
	limits := roomy
	limits.Connections = 1
	r := newRig(t, limits, "native")
	r.dial()
	for range maxRefusing {
		release, _ := r.admit(netip.Addr{})
		defer release()
	}
	if peer, _ := r.dial(); peer.Status != http.StatusServiceUnavailable {
		t.Errorf("status %d", peer.Status)
	}
}

// counter is a receiver that keeps nothing.
type counter struct{ n int }

func (c *counter) Receive([]byte, time.Duration) { c.n++ }
func (c *counter) Closed(int)                    {}

// roundTrips returns a function in which each client sends a command and gets a patch.
func roundTrips(r *rig, clients int) func() {
	var peers []*ws.Peer
	var conns []*Conn
	got := new(counter)
	for range clients {
		peer, e := r.dial()
		r.Remove(e.Conn)
		r.Add(e.Conn, got)
		peers, conns = append(peers, peer), append(conns, e.Conn)
	}
	command, patch := ws.Message(make([]byte, 12)), make([]byte, 102)
	return func() {
		for _, p := range peers {
			_, _ = p.Write(command)
		}
		for got.n = 0; got.n < clients; runtime.Gosched() {
			r.Poll()
		}
		for i, c := range conns {
			c.Send(patch[:100])
			_, _ = peers[i].Read(patch)
		}
	}
}

func TestWholeFramesAllocateNothing(t *testing.T) {
	for _, path := range []string{"native", "portable"} {
		if n := testing.AllocsPerRun(200, roundTrips(newRig(t, roomy, path), 4)); n != 0 {
			t.Errorf("%s: %v allocations", path, n)
		}
	}
}

// BenchmarkRoundTrip times both ends of 16 connections.
func BenchmarkRoundTrip(b *testing.B) {
	for _, path := range []string{"native", "portable", "tls"} {
		b.Run(path, func(b *testing.B) {
			trips := roundTrips(newRig(b, roomy, path), 16)
			b.ReportAllocs()
			for b.Loop() {
				trips()
			}
		})
	}
}

// BenchmarkIdleMemory reports the heap and stacks that the server's end of a connection holds.
func BenchmarkIdleMemory(b *testing.B) {
	inUse := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	for _, path := range []string{"native", "portable"} {
		b.Run(path, func(b *testing.B) {
			r, before := newRig(b, roomy, path), inUse()
			for range roomy.Connections {
				r.dial()
			}
			b.ReportMetric((inUse()-before)/float64(roomy.Connections), "B/conn")
			b.ReportMetric(0, "ns/op")
		})
	}
}
