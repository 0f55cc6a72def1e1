package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
)

// These tests run on a fake clock, against nodes that share one seat and keep a record of what they are sent.

const nodeSchema = `{"entities":[{"name":"Counter","fields":[{"name":"count","kind":"uint32"}]}],"commands":[
	{"name":"aim","held":true,"fields":[{"name":"n","kind":"uint32"},{"name":"down","kind":"bool"}]},
	{"name":"jump"},
	{"name":"say","fields":[{"name":"text","kind":"string","len":4000}]}]}`

type (
	Aim struct {
		N    uint32
		Down bool
	}
	Say struct {
		Text string `sync:",max=4000"`
	}
)

const aimType, jumpType, sayType = 0, 1, 2

type arrival struct {
	at   time.Duration
	seq  uint64
	kind int
	aim  Aim
}

type network struct {
	*testing.T
	start time.Time

	mu     sync.Mutex
	limits wire.Limits
	// maxSize is a limit that the nodes do not state, and handshake how long they take to answer a dial.
	maxSize   int
	handshake time.Duration
	frozen    map[string]bool
	// owner is where the others send a client that asks for the room.
	owner    string
	conn     *nodeConn
	commands []arrival
	times    []time.Duration // of all messages after the hello
	taken    uint64
}

func onNetwork(t *testing.T, test func(n *network)) {
	synctest.Test(t, func(t *testing.T) {
		test(&network{T: t, start: time.Now(), frozen: map[string]bool{}, owner: "entry"})
	})
}

func (n *network) with(f func()) {
	synctest.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *network) join(cfg client.Config) *client.Room {
	cfg.URLs, cfg.Dial = append(cfg.URLs, "entry"), n.dial
	c, err := client.Dial(n.Context(), cfg)
	if err != nil {
		n.Fatal(err)
	}
	n.Cleanup(c.Close)
	room, err := c.JoinOrCreate(n.Context(), client.Match{})
	if err != nil {
		n.Fatal(err)
	}
	return room
}

func (n *network) send(room *client.Room, name string, value any) {
	n.Helper()
	if _, err := room.Send(name, value); err != nil {
		n.Fatal(err)
	}
}

// comeBack waits for the next resume, and returns how long that took.
func (n *network) comeBack(room *client.Room) time.Duration {
	n.Helper()
	ctx, cancel := context.WithTimeout(n.Context(), 10*time.Minute)
	defer cancel()
	start, before := time.Now(), room.Stats().Reconnects
	if err := room.Until(ctx, func() bool { return room.Stats().Reconnects > before }); err != nil {
		n.Fatal(err)
	}
	return time.Since(start)
}

// received gives the commands so far, once a second has passed for those that wait.
func (n *network) received() (commands []arrival) {
	time.Sleep(time.Second)
	n.with(func() { commands, n.commands = n.commands, nil })
	return commands
}

// keptTo fails unless the messages would have passed a server's token bucket.
func (n *network) keptTo(rate, burst time.Duration) {
	n.Helper()
	n.with(func() {
		var paid time.Duration
		for i, at := range n.times {
			if paid = max(paid, at) + time.Second/rate; paid-at > burst*time.Second/rate {
				n.Fatalf("message %d, at %v, is past the limit", i, at)
			}
		}
	})
}

func (n *network) dial(ctx context.Context, url string) (client.Conn, error) {
	n.mu.Lock()
	wait := n.handshake
	if n.frozen[url] {
		wait = time.Hour
	}
	n.mu.Unlock()
	select {
	case <-time.After(wait):
		return &nodeConn{n: n, url: url, down: make(chan []byte, 1000), closed: make(chan struct{})}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type nodeConn struct {
	n      *network
	url    string
	down   chan []byte
	closed chan struct{}
	end    *client.CloseError
}

func (c *nodeConn) say(parts ...any) {
	msg, _ := pack.Marshal(parts)
	c.down <- msg
}

func (c *nodeConn) hangUp(code int, reason string) {
	c.end = &client.CloseError{Code: code, Reason: reason}
	c.down <- nil
}

func (c *nodeConn) Close(int, string) { close(c.closed) }

func (c *nodeConn) Read() ([]byte, error) {
	select {
	case msg := <-c.down:
		if msg == nil {
			return nil, c.end
		}
		return msg, nil
	case <-c.closed:
		return nil, io.ErrClosedPipe
	}
}

func (c *nodeConn) Write(msg []byte) error {
	n := c.n
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.frozen[c.url] || c.end != nil {
		return nil
	}
	if n.maxSize > 0 && len(msg) > n.maxSize {
		c.hangUp(1009, "")
		return nil
	}
	n.times = append(n.times, time.Since(n.start))
	switch m, _ := wire.Open(bytes.Clone(msg)); m.Op {
	case wire.OpPing:
		c.say(wire.OpPong, 0, 0, 0)
	case wire.OpCommand:
		cmd, _ := m.ReadCommand()
		got := arrival{at: time.Since(n.start), seq: cmd.Seq, kind: cmd.Type}
		if r := pack.NewReader(cmd.Values); cmd.Type == aimType {
			got.aim = Aim{uint32(r.Int()), r.Bool()}
		}
		if cmd.Seq <= n.taken {
			n.Errorf("command %d came after %d", cmd.Seq, n.taken)
		}
		n.commands, n.taken = append(n.commands, got), cmd.Seq
		c.say(wire.OpSnapshot, 60, cmd.Seq, 0, false, []int{}, []int{})
	case wire.OpRequest:
		r, _ := m.ReadRequest()
		c.request(r)
	}
	return nil
}

func (c *nodeConn) request(r wire.Request) {
	switch n := c.n; {
	case r.Method == wire.MethodHello:
		c.say(wire.OpResult, r.ID, map[string]any{"token": "guest", "limits": n.limits})
	case r.Method == wire.MethodAsset:
		// It is still on its way.
	case r.Method != wire.MethodResume && r.Method != wire.MethodJoinOrCreate:
		c.say(wire.OpResult, r.ID, nil)
	case c.url != n.owner:
		c.down <- wire.AppendError(nil, r.ID, &wire.Error{Code: wire.CodeRedirect, Redirect: &wire.Redirect{URL: n.owner}})
	default:
		n.conn = c
		c.say(wire.OpResult, r.ID, wire.Joined{
			Room: "r", Player: 1, ResumeToken: "token", LastSeq: n.taken, Schema: []byte(nodeSchema), Assets: map[string]string{"map": "hash"},
		})
		c.say(wire.OpSnapshot, 60, n.taken, 0, false, []int{}, []int{})
	}
}

func TestHeldCommandsAreMergedToOneATick(t *testing.T) {
	onNetwork(t, func(n *network) {
		room := n.join(client.Config{})
		for i := range uint32(2400) {
			n.send(room, "aim", Aim{N: i})
			time.Sleep(time.Second / 240)
		}
		got := n.received()
		if first, last := got[0], got[len(got)-1]; len(got) < 595 || len(got) > 602 || first.at != 0 || last.aim.N != 2399 || last.at > 10020*time.Millisecond {
			n.Errorf("%d commands, from %+v to %+v", len(got), first, last)
		}
	})
}

func TestMergingKeepsTapsAndOrder(t *testing.T) {
	onNetwork(t, func(n *network) {
		room := n.join(client.Config{})
		for _, aim := range []Aim{{1, false}, {2, false}, {3, true}, {4, false}, {5, false}} {
			n.send(room, "aim", aim)
		}
		const tick = time.Second / 60
		want := []arrival{{0, 1, aimType, Aim{1, false}}, {tick, 2, aimType, Aim{3, true}}, {2 * tick, 3, aimType, Aim{5, false}}}
		if got := n.received(); !slices.Equal(got, want) {
			n.Errorf("a tap within a tick went as %v", got)
		}

		n.send(room, "aim", Aim{N: 6})
		n.send(room, "aim", Aim{N: 7})
		n.send(room, "jump", nil)
		n.send(room, "aim", Aim{N: 8})
		want = []arrival{{time.Second, 4, aimType, Aim{N: 6}}, {time.Second, 5, aimType, Aim{N: 7}}, {time.Second, 6, jumpType, Aim{}}, {time.Second + tick, 7, aimType, Aim{N: 8}}}
		if got := n.received(); !slices.Equal(got, want) {
			n.Errorf("a jump between aims went as %v", got)
		}

		for i := range 1001 {
			n.send(room, "aim", Aim{Down: i%2 == 0})
		}
		if got := n.received(); len(got) > 5 || !got[len(got)-1].aim.Down {
			n.Errorf("a flutter went as %v", got)
		}
	})
}

func TestEverythingKeepsToTheStatedRate(t *testing.T) {
	onNetwork(t, func(n *network) {
		n.limits = wire.Limits{Rate: 20, Burst: 30}
		room := n.join(client.Config{})
		n.with(func() { n.frozen["entry"] = true })
		for i := range uint32(480) {
			if n.send(room, "aim", Aim{N: i}); i%5 == 0 {
				n.send(room, "jump", nil)
			}
			time.Sleep(time.Second / 60)
		}
		n.with(func() { n.frozen["entry"] = false })
		n.comeBack(room)
		for range 50 {
			if err := room.Ready(n.Context(), true); err != nil {
				n.Fatal(err)
			}
		}
		n.keptTo(20, 30)
		got := n.received()
		last := got[len(got)-1]
		if jumps := slices.DeleteFunc(got, func(a arrival) bool { return a.kind != jumpType }); len(jumps) != 96 || last.aim.N != 479 {
			n.Errorf("%d jumps, and last %+v", len(jumps), last)
		}
	})
}

func TestACloseForALimitIsADrop(t *testing.T) {
	for code, reason := range map[int]string{4004: "rate_limit: too fast", 1008: "too_slow: read", 1009: "", 4002: "timeout: no hello"} {
		onNetwork(t, func(n *network) {
			room := n.join(client.Config{})
			n.with(func() { n.conn.hangUp(code, reason) })
			n.comeBack(room)
		})
	}
	onNetwork(t, func(n *network) {
		room := n.join(client.Config{})
		n.with(func() { n.conn.hangUp(4002, "malformed: no") })
		if _, ok := errors.AsType[*client.CloseError](room.Run(n.Context())); !ok {
			n.Errorf("a breach of the protocol ends with %v", room.Poll())
		}
	})
}

func TestACommandThatWasTooBigIsNotSentAgain(t *testing.T) {
	onNetwork(t, func(n *network) {
		n.maxSize = 1000
		room := n.join(client.Config{})
		var refused []uint64
		room.OnRefusal = func(seq uint64, err *client.Error) {
			if err.Code == wire.CodeTooLarge {
				refused = append(refused, seq)
			}
		}
		n.send(room, "say", Say{strings.Repeat("x", 2000)})
		n.send(room, "say", Say{strings.Repeat("x", 900)})
		n.comeBack(room)
		got := n.received()
		if err := room.Poll(); err != nil || len(got) != 1 || got[0].seq != 2 || got[0].kind != sayType || !slices.Equal(refused, []uint64{1}) || room.Stats().Reconnects != 1 {
			n.Errorf("got %v, refused %v, %+v, %v", got, refused, room.Stats(), err)
		}
	})
}

func TestAFrozenNodeIsLeftBehind(t *testing.T) {
	for name, c := range map[string]struct {
		urls           []string
		takeOver, most time.Duration
	}{
		"through the entry":          {nil, 1500 * time.Millisecond, 2600 * time.Millisecond},
		"which was the entry":        {[]string{"frozen"}, 1500 * time.Millisecond, 2600 * time.Millisecond},
		"while it is still the room": {nil, 3 * time.Second, 4 * time.Second},
	} {
		onNetwork(t, func(n *network) {
			n.owner = "frozen"
			room := n.join(client.Config{URLs: c.urls})
			n.with(func() { n.frozen["frozen"] = true })
			time.AfterFunc(c.takeOver, func() {
				n.mu.Lock()
				defer n.mu.Unlock()
				n.owner = "entry"
			})
			if took := n.comeBack(room); took > c.most {
				n.Errorf("%s: back after %v", name, took)
			}
		})
	}
}

func TestASlowNetworkIsWaitedFor(t *testing.T) {
	onNetwork(t, func(n *network) {
		room := n.join(client.Config{})
		n.with(func() {
			n.handshake = 4 * time.Second
			n.conn.hangUp(1001, "")
		})
		if took := n.comeBack(room); took > 20*time.Second {
			n.Errorf("back after %v", took)
		}
		n.with(func() { n.conn.hangUp(1001, "") })
		if took := n.comeBack(room); took > 4200*time.Millisecond {
			n.Errorf("back after %v, on a network that is known to be slow", took)
		}
	})
}

func TestADownloadIsNotTakenForSilence(t *testing.T) {
	onNetwork(t, func(n *network) {
		room := n.join(client.Config{})
		go func() { _, _ = room.Asset(n.Context(), "map") }()
		n.with(func() { n.frozen["entry"] = true })
		time.Sleep(8 * time.Second)
		room.OnDrop = func(err error) { n.Error(err) }
		_ = room.Poll()
	})
}

func TestAFailedJWTCostsOneAttempt(t *testing.T) {
	onNetwork(t, func(n *network) {
		asked := 0
		room := n.join(client.Config{NewJWT: func(context.Context) (string, error) {
			if asked++; asked == 2 {
				return "", client.ErrUnauthorized
			}
			return "jwt", nil
		}})
		n.with(func() { n.conn.hangUp(1001, "") })
		if n.comeBack(room); asked != 3 {
			n.Errorf("asked %d times", asked)
		}
	})
}

func TestAPauseIsToldAndEndsWithItsLink(t *testing.T) {
	onNetwork(t, func(n *network) {
		room := n.join(client.Config{})
		var told []bool
		room.OnPause = func(paused bool) { told = append(told, paused) }
		for _, paused := range []bool{true, false, true} {
			n.with(func() { n.conn.say(wire.OpNotice, wire.NoticePaused, wire.Paused{Paused: paused}) })
		}
		time.Sleep(time.Minute)
		if err := room.Poll(); err != nil || !room.Paused() {
			n.Fatalf("paused is %v: %v", room.Paused(), err)
		}
		n.with(func() { n.conn.hangUp(wire.CloseRetry, "") })
		if n.comeBack(room); room.Paused() || !slices.Equal(told, []bool{true, false, true, false}) {
			n.Errorf("told %v", told)
		}
	})
}
