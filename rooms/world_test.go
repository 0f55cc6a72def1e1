package rooms_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/replay"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDir); dir != "" {
		os.Exit(child(dir))
	}
	if err := warmUp(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

// A world is a data folder and the nodes that use it.
type world struct {
	t   testing.TB
	dir string
	*fleet
	logs syncBuffer

	mu   sync.Mutex
	hubs map[string]*node // by URL
	next atomic.Int64
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// fake runs a test on a fake clock, where a minute takes milliseconds.
func fake(t *testing.T, f func(t *testing.T, w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { f(t, newWorld(t)) })
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, dir: t.TempDir(), hubs: map[string]*node{}}
	disk, err := store.OpenDisk(w.dir, w.logger())
	check(t, err)
	w.fleet = &fleet{disk: disk, nodes: map[string]storage.Node{}, players: map[string][]storage.Player{}, gone: map[string]bool{}, views: map[string]*view{}}
	t.Cleanup(func() {
		check(t, disk.Close())
		if t.Failed() {
			t.Log(w.logs.String())
		}
	})
	return w
}

func (w *world) logger() *slog.Logger { return slog.New(slog.NewTextHandler(&w.logs, nil)) }

// A node is a hub on connections in memory.
type node struct {
	*rooms.Hub
	*world
	view    *view
	url     string
	auth    rooms.Authenticator
	pollers atomic.Int64
	pipes   []*pipe // guarded by world.mu
	dead    atomic.Bool
}

// trusting takes a client's name as its account.
func trusting(_ context.Context, c rooms.Credentials) (rooms.Identity, error) {
	return rooms.Identity{Account: cmp.Or(c.Token, c.Name), Name: c.Name, Admin: c.Admin == "yes", Bot: strings.HasPrefix(c.Name, "bot")}, nil
}

type option = func(*rooms.Config)

func games(games ...*sim.Game) option { return func(c *rooms.Config) { c.Games = games } }
func limits(l rooms.Limits) option    { return func(c *rooms.Config) { c.Limits = l } }
func hooks(h rooms.Hooks) option      { return func(c *rooms.Config) { c.Hooks = h } }

func (w *world) config(options ...option) (*node, rooms.Config) {
	id := fmt.Sprint("node", w.next.Add(1))
	n := &node{world: w, url: "ws://" + id, auth: trusting, view: &view{Store: w.disk, fleet: w.fleet, id: id}}
	cfg := rooms.Config{Games: []*sim.Game{toy(1)}, Store: n.view, URL: n.url, Logger: w.logger()}
	cfg.NewPoller = func() (socket.Poller, error) {
		n.pollers.Add(1)
		return &poller{open: &n.pollers}, nil
	}
	for _, o := range options {
		o(&cfg)
	}
	return n, cfg
}

// start runs a node until the test ends, when every gauge must be back at zero.
func (w *world) start(options ...option) *node {
	w.t.Helper()
	n := w.begin(options...)
	n.AwaitLoaded()
	return n
}

// begin is start without the wait for the rooms of an earlier run.
func (w *world) begin(options ...option) *node {
	w.t.Helper()
	n, cfg := w.config(options...)
	var err error
	n.Hub, err = rooms.New(context.Background(), cfg)
	check(w.t, err)
	w.mu.Lock()
	w.hubs[n.url] = n
	w.mu.Unlock()
	w.t.Cleanup(func() {
		n.stop()
		if s := n.Stats(); s.Rooms != 0 || s.Degraded != 0 || s.Paused != 0 || s.Outputs != 0 || s.Ended != 0 || s.Clients != 0 || s.Players != 0 || s.Spectators != 0 || n.pollers.Load() != 0 {
			w.t.Errorf("after shutdown there are %d pollers, and %+v", n.pollers.Load(), s)
		}
	})
	return n
}

func (n *node) stop() {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	check(n.t, n.Shutdown(ctx))
	n.dead.Store(true)
	n.setGone(n.view.id, true)
}

// kill ends a node as SIGKILL would: nothing more reaches its store or its clients.
func (n *node) kill() {
	n.view.cut.Store(true)
	n.mu.Lock()
	for _, p := range n.pipes {
		p.hangUp(0)
	}
	n.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := n.Shutdown(ctx); err != nil && !errors.Is(err, context.Canceled) {
		n.t.Error(err)
	}
	n.stop()
}

func (n *node) dial() *peer { return n.dialFrom(netip.Addr{}) }

func (n *node) dialFrom(from netip.Addr) *peer {
	p := newPeer(n.t)
	p.node, p.pipe = n, &pipe{peer: p}
	p.line = p.pipe
	n.mu.Lock()
	n.pipes = append(n.pipes, p.pipe)
	n.mu.Unlock()
	n.Accept(p.pipe, from, n.auth)
	return p
}

// guest connects and says hello.
func (n *node) guest(name string) *peer {
	n.t.Helper()
	return n.dial().hello(wire.Hello{Name: name})
}

// player joins or creates a room with these options.
func (n *node) player(name, options string) *peer {
	n.t.Helper()
	return n.guest(name).must(wire.MethodJoinOrCreate, join(options))
}

func join(options string) wire.Join { return wire.Join{Options: []byte(options)} }

func (w *world) at(url string) *node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hubs[url]
}

func (w *world) log(room string) []byte {
	w.t.Helper()
	r, err := w.disk.Read(context.Background(), room)
	check(w.t, err)
	defer r.Close()
	log, err := io.ReadAll(r)
	check(w.t, err)
	return log
}

func (w *world) verify(room string) replay.Report {
	w.t.Helper()
	report, err := replay.Verify(bytes.NewReader(w.log(room)), toy(1), toy(2))
	check(w.t, err)
	return report
}

func (w *world) entries() []storage.Room {
	entries, err := w.disk.Rooms(context.Background())
	check(w.t, err)
	return entries
}

const (
	patience = time.Minute
	tick     = time.Second / 60
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func within[T cmp.Ordered](t testing.TB, what string, got, lo, hi T) {
	t.Helper()
	if got < lo || got > hi {
		t.Errorf("%s: got %v, want %v to %v", what, got, lo, hi)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %q", part, text)
	}
}

func eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for start := time.Now(); !cond(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("waited in vain for %s", what)
		}
	}
	// The tick that made it so may be halfway through its clients. A fake clock moves only once that has ended.
	time.Sleep(time.Nanosecond)
}

// code is that of a refusal, or "" for nil.
func code(err error) string {
	if e, ok := errors.AsType[*wire.Error](err); ok {
		return e.Code
	}
	if e, ok := errors.AsType[*rooms.Error](err); ok {
		return e.Code
	}
	if err != nil {
		return "untyped: " + err.Error()
	}
	return ""
}

// together runs f n times at once.
func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}
