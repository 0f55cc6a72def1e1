package server

import (
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

func TestRoutesUnderAPrefix(t *testing.T) {
	r := newRig(t, Config{Static: fstest.MapFS{"index.html": {Data: []byte("my own page")}}})
	for path, want := range map[string]struct {
		status int
		text   string
	}{
		"/game/":          {200, "my own page"},
		"/game/healthz":   {200, "ok"},
		"/game/readyz":    {200, "ok"},
		"/game/ws":        {426, "a proxy in front must pass on"},
		"/game/metrics":   {404, ""},
		"/game/api/rooms": {404, ""},
	} {
		if status, text := r.do("GET "+path, ""); status != want.status || !strings.Contains(text, want.text) {
			t.Errorf("%s: %d %q", path, status, text)
		}
	}
	if status, text := r.do("GET /game/", "", "Upgrade", "websocket"); status != 404 || !strings.Contains(text, "add /ws") {
		t.Errorf("a WebSocket at the root: %d %q", status, text)
	}
	for origin, want := range map[string]int{"http://localhost:5173": 101, "https://other.example": 403} {
		if got := r.dial("Origin", origin).Status; got != want {
			t.Errorf("a page from %s: status %d", origin, got)
		}
	}
}

func TestJWTsShutOutGuestsUnlessAsked(t *testing.T) {
	t.Parallel()
	for _, guests := range []bool{false, true} {
		r := startRig(t, Config{JWT: JWT{Secret: secret, Audience: "game", NameClaim: "name", Guests: guests}}, false)
		var welcome wire.Welcome
		r.dial().must(wire.MethodHello, wire.Hello{Protocol: wire.Version, JWT: signed(jwt.SigningMethodHS256, secret, jwt.MapClaims{"name": "Зоя"})}, &welcome)
		if welcome.Account != "u1" || welcome.Name != "Зоя" {
			t.Errorf("welcomed as %+v", welcome)
		}
		r.dial().refused(wire.CodeUnauthorized, wire.MethodHello, wire.Hello{Protocol: wire.Version, JWT: "x"})
		if refused := r.dial().ask(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil); (refused == nil) != guests {
			t.Errorf("with guests %v, a guest got %v", guests, refused)
		}
	}
}

func TestTheHookSeesTheRequest(t *testing.T) {
	r := newRig(t, Config{
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")},
		Authenticate: func(_ context.Context, req *http.Request, _ rooms.Credentials) (rooms.Identity, error) {
			login, err := req.Cookie("login")
			if err != nil {
				return rooms.Identity{}, &rooms.Error{Code: "log_in", Message: "log in first"}
			}
			return rooms.Identity{Account: login.Value, Name: req.RemoteAddr}, nil
		},
	})
	var welcome wire.Welcome
	r.dial("Cookie", "login=u7", "X-Forwarded-For", "192.0.2.7").must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, &welcome)
	if welcome.Account != "u7" || welcome.Name != "192.0.2.7:0" {
		t.Errorf("welcomed as %+v", welcome)
	}
	r.dial().refused("log_in", wire.MethodHello, wire.Hello{Protocol: wire.Version})
}

func TestTheManualListsEveryMetric(t *testing.T) {
	values, _ := newRig(t, Config{}).metrics()
	manual := string(must(os.ReadFile("../../docs/server.md")))
	for series := range values {
		name, _, _ := strings.Cut(series, "{")
		if strings.HasPrefix(name, "tickhall_tick_seconds_") {
			name = "tickhall_tick_seconds"
		}
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("%s is not in the manual", name)
		}
	}
	if len(values) == 0 {
		t.Error("there are no metrics")
	}
}

func (p *player) callBots(params string) (added int) {
	p.t.Helper()
	var answer struct {
		Added int `json:"added"`
	}
	p.must(wire.MethodCall, wire.Call{Name: "bots", Params: json.RawMessage(params)}, &answer)
	return answer.Added
}

func TestBotsFillARoomAndLeaveWithTheLastPerson(t *testing.T) {
	r := newRig(t, Config{})
	bots := wire.Call{Name: "bots"}
	host := r.dial()
	host.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
	host.refused(wire.CodeNotInRoom, wire.MethodCall, bots)
	host.must(wire.MethodCreate, wire.Join{Private: true}, &host.Joined)
	guest := r.dial()
	guest.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
	guest.must(wire.MethodJoinByID, wire.JoinByID{Room: host.Room}, nil)
	guest.refused(wire.CodeNotHost, wire.MethodCall, bots)
	host.refused(wire.CodeBadRequest, wire.MethodCall, wire.Call{Name: "bots", Params: []byte(`{"count": -1}`)})

	if some, rest := host.callBots(`{"count": 2}`), host.callBots(`{}`); some != 2 || rest != 4 {
		t.Fatalf("added %d, then %d", some, rest)
	}
	host.refused(wire.CodeFull, wire.MethodCall, bots)
	ws.Eventually(t, "the bots to play", func() bool { return r.hub.Stats().Commands > 20 })
	roster := must(r.hub.Inspect(t.Context(), host.Room)).Roster
	names := map[string]bool{}
	for i, seat := range roster {
		if names[seat.Name] = true; seat.Bot != (i >= 2) {
			t.Errorf("seat %d is %+v", i, seat)
		}
	}
	if len(names) != 8 {
		t.Errorf("the roster is %+v", roster)
	}

	host.must(wire.MethodKick, wire.Kick{Player: roster[7].Player}, nil)
	host.must(wire.MethodLeave, nil, nil)
	r.awaitMetric("tickhall_bots", 5)
	guest.must(wire.MethodLeave, nil, nil)
	r.awaitMetric("tickhall_bots", 0)
	r.awaitMetric("tickhall_rooms", 0)
	r.awaitMetric("tickhall_clients", 2)
}

func TestBotsAreBounded(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{Bots: 5, RoomBots: 3}})
	for i, want := range []int{3, 2} {
		host := r.seat(strings.Repeat("r", i+1))
		if got := host.callBots(`{}`); got != want {
			t.Errorf("room %d got %d bots, want %d", i, got, want)
		}
		host.refused(wire.CodeLimit, wire.MethodCall, wire.Call{Name: "bots"})
	}
	startRig(t, Config{NoBots: true}, false).seat("room").refused(wire.CodeUnknownMethod, wire.MethodCall, wire.Call{Name: "bots"})
}

func TestAQueueSeatsOnlyBotsThatWillPlay(t *testing.T) {
	queues := map[string]map[string]sim.Queue{"clock": {"trio": {Teams: []int{1, 2}, BotsAfter: 1}}}
	enter := func(r *rig) {
		p := r.dial()
		p.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
		p.must(wire.MethodQueue, wire.Queue{Queue: "trio"}, nil)
	}
	off, few := startRig(t, Config{Queues: queues, NoBots: true}, false), startRig(t, Config{Queues: queues, Limits: Limits{Bots: 1}}, false)
	enough := newRig(t, Config{Queues: queues, Limits: Limits{RoomBots: 1}})
	for _, r := range []*rig{off, few, enough} {
		enter(r)
	}
	enough.awaitMetric("tickhall_bots", 2)
	for _, r := range []*rig{off, few} {
		if rooms := r.Hub().Rooms(); len(rooms) > 0 {
			t.Errorf("a server that cannot run the bots made %+v", rooms)
		}
	}
}
