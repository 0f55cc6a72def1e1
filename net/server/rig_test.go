package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Clock changes on every tick, so that every patch has something in it.
type Clock struct {
	entity.Base
	Ticks   uint32 `sync:"ticks"`
	Granted int32
	Pokes   uint32
}

func (c *Clock) Update(*sim.World, fixed.Num) { c.Ticks++ }

type (
	Poke    struct{}
	Grant   struct{ Amount int32 }
	Options struct {
		Seats      uint16
		Persistent bool `sync:",client"`
	}
)

func clockGame() *sim.Game {
	g := sim.NewGame("clock", 1)
	sim.RegisterOptions(g, Options{Seats: 8})
	sim.RegisterRoom(g, func(o Options) (sim.Room, error) { return sim.Room{Seats: int(o.Seats), Persistent: o.Persistent}, nil })
	sim.RegisterEntity[Clock](g)
	sim.RegisterCommand(g, "poke", func(w *sim.World, _ sim.Player, _ Poke) error {
		for c := range sim.All[Clock](w) {
			c.Pokes++
		}
		return nil
	})
	sim.RegisterServerCommand(g, "grant", func(w *sim.World, grant Grant) error {
		if grant.Amount < 0 {
			return errors.New("no debts")
		}
		for c := range sim.All[Clock](w) {
			c.Granted += grant.Amount
		}
		return nil
	})
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Clock{}) }
	g.NewBot = func(*sim.Rand) sim.Bot {
		return func(_ entity.View, _ sim.Tick, send func(any)) { send(Poke{}) }
	}
	return g
}

const adminToken = "the admin's token"

// A rig is a server that is mounted under the prefixes /game and /admin of a real listener.
type rig struct {
	*Server
	t    *testing.T
	http *httptest.Server
}

// onEveryPath runs a test on epoll (where there is one), on reader goroutines, and under TLS.
func onEveryPath(t *testing.T, cfg Config, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, path := range []string{"native", "portable", "tls"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			cfg := cfg
			cfg.PortableReader = path == "portable"
			test(t, startRig(t, cfg, path == "tls"))
		})
	}
}

func newRig(t *testing.T, cfg Config) *rig {
	t.Parallel()
	return startRig(t, cfg, false)
}

func startRig(t *testing.T, cfg Config, tls bool) *rig {
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	cfg.Logger = cmp.Or(cfg.Logger, log)
	if cfg.AdminToken = adminToken; cfg.Games == nil {
		cfg.Games = []*sim.Game{clockGame()}
	}
	cfg.Store = must(store.OpenDisk(t.TempDir(), log))
	// Test peers answer no pings, and the machine may be slow.
	cfg.Limits.Ping, cfg.Limits.Silence = cmp.Or(cfg.Limits.Ping, time.Hour), cmp.Or(cfg.Limits.Silence, 2*time.Hour)
	cfg.RoomLimits.Hello = ws.Patience
	r := &rig{Server: must(New(t.Context(), cfg)), t: t}
	mux := http.NewServeMux()
	mux.Handle("/game/", http.StripPrefix("/game", r.Server))
	mux.Handle("/admin/", http.StripPrefix("/admin/", r.Admin()))
	if r.http = httptest.NewUnstartedServer(mux); tls {
		r.http.StartTLS()
	} else {
		r.http.Start()
	}
	t.Cleanup(func() {
		r.shutDown()
		r.http.Close()
		cfg.Store.Close()
	})
	return r
}

func (r *rig) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), ws.Patience)
	defer cancel()
	if err := r.Shutdown(ctx); err != nil || r.transport.Open() != 0 {
		r.t.Errorf("shutting down: %v, with %d sockets left", err, r.transport.Open())
	}
}

// do makes a request such as "GET /game/". The headers are names and values in turn.
func (r *rig) do(request, body string, headers ...string) (status int, answer string) {
	r.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequest(method, r.http.URL+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp := must(r.http.Client().Do(req))
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

var asAdmin = []string{"Authorization", "Bearer " + adminToken}

// api makes an admin's request that must succeed, and decodes the answer into dst unless it is nil.
func (r *rig) api(request, body string, dst any) {
	r.t.Helper()
	status, answer := r.do(request, body, asAdmin...)
	if status != http.StatusOK || dst != nil && json.Unmarshal([]byte(answer), dst) != nil {
		r.t.Fatalf("%s: %d %s", request, status, answer)
	}
}

// metrics gives the value of each of the server's own series, and the names of the gauges.
func (r *rig) metrics() (values map[string]float64, gauges []string) {
	_, text := r.do("GET /admin/metrics", "")
	values = map[string]float64{}
	for line := range strings.Lines(text) {
		if f := strings.Fields(line); strings.HasPrefix(line, "tickhall_") {
			values[f[0]] = must(strconv.ParseFloat(f[1], 64))
		} else if strings.HasPrefix(line, "# TYPE tickhall_") && f[3] == "gauge" && f[2] != "tickhall_build_info" {
			gauges = append(gauges, f[2])
		}
	}
	return values, gauges
}

func (r *rig) awaitMetric(name string, want float64) {
	r.t.Helper()
	ws.Eventually(r.t, fmt.Sprint(name, " to be ", want), func() bool {
		values, _ := r.metrics()
		got, ok := values[name]
		return ok && got == want
	})
}

// A player speaks the protocol by hand.
type player struct {
	*ws.Peer
	t      *testing.T
	lastID uint64
	wire.Joined
}

func (r *rig) dial(headers ...string) *player {
	return &player{Peer: ws.Dial(r.t, r.http, "/game/ws", headers...), t: r.t}
}

// seat connects a guest, and has it join or create the room of that name.
func (r *rig) seat(room string, headers ...string) *player {
	r.t.Helper()
	p := r.dial(headers...)
	p.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
	p.must(wire.MethodJoinOrCreate, wire.Join{Name: room}, &p.Joined)
	return p
}

// await passes over messages until one has one of the opcodes.
func (p *player) await(ops ...wire.Op) wire.Message {
	p.t.Helper()
	for {
		switch first, payload := p.Next(); first {
		case ws.Close:
			p.t.Fatalf("closed with %q", payload)
		case ws.Ping:
			p.Send(ws.Frame(ws.Pong, payload))
		default:
			if m := must(wire.Open(payload)); slices.Contains(ops, m.Op) {
				return m
			}
		}
	}
}

// ask makes a request, and returns its refusal if it gets one.
func (p *player) ask(method string, params, result any) *wire.Error {
	p.t.Helper()
	p.lastID++
	p.Send(ws.Message(must(wire.AppendRequest(nil, p.lastID, method, params))))
	m := p.await(wire.OpResult, wire.OpError)
	if m.Op == wire.OpError {
		_, refused, _ := m.ReadError()
		return refused
	}
	if _, value, err := m.ReadResult(); err != nil || result != nil && pack.Unmarshal(value, result) != nil {
		p.t.Fatalf("%s answered %x", method, value)
	}
	return nil
}

func (p *player) must(method string, params, result any) {
	p.t.Helper()
	if refused := p.ask(method, params, result); refused != nil {
		p.t.Fatalf("%s: %s: %s", method, refused.Code, refused.Message)
	}
}

func (p *player) refused(code, method string, params any) {
	p.t.Helper()
	if got := p.ask(method, params, nil); got == nil || got.Code != code {
		p.t.Fatalf("%s: got the refusal %#v, want %s", method, got, code)
	}
}

// stillPlays checks that the room reads the player, and goes on patching after that.
func (p *player) stillPlays() {
	p.t.Helper()
	p.Send(ws.Message(wire.AppendPing(nil, 1)))
	p.await(wire.OpPong)
	p.await(wire.OpPatch)
	p.await(wire.OpPatch)
}

func (p *player) closedWith(code int, reason string) {
	p.t.Helper()
	if gotCode, gotReason := p.Goodbye(); gotCode != code || !strings.HasPrefix(gotReason, reason) {
		p.t.Errorf("closed with %d %q, want %d %q", gotCode, gotReason, code, reason)
	}
}

func (p *player) left() (why wire.Left) {
	p.t.Helper()
	for {
		m := p.await(wire.OpNotice)
		if name, value, _ := m.ReadNotice(); name == wire.NoticeLeft && pack.Unmarshal(value, &why) == nil {
			return why
		}
	}
}
