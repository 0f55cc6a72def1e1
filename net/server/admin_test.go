package server

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim/replay"
)

// watch spectates through the admin's WebSocket. The game allows no ordinary spectators.
func (r *rig) watch(room string) *player {
	p := &player{Peer: ws.Dial(r.t, r.http, "/admin/ws", asAdmin...), t: r.t}
	p.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
	p.must(wire.MethodJoinByID, wire.JoinByID{Room: room, Spectate: true}, &p.Joined)
	return p
}

func TestAdminNeedsItsToken(t *testing.T) {
	r := newRig(t, Config{})
	p := r.seat("room")
	for _, request := range []string{
		"GET /", "GET /?token=", "GET /?token=wrong", "GET /monitor.js", "GET /ws", "GET /api/rooms", "GET /api/rooms/ID", "GET /api/players",
		"GET /api/rooms?token=" + url.QueryEscape(adminToken), "GET /api/stats", "GET /api/logs", "GET /api/logs/ID",
		"GET /replay/ID/", "GET /replay/ID/ws", "GET /debug/pprof/", "GET /debug/pprof/heap", "GET /metrics/%2e%2e/api/rooms",
		"POST /api/rooms/ID/kick", "POST /api/rooms/ID/close", "POST /api/rooms/ID/command", "POST /api/drain",
	} {
		request = strings.NewReplacer(" /", " /admin/", "ID", p.Room).Replace(request)
		for _, header := range []string{"", "Bearer", "Bearer wrong", "Bearer " + adminToken + "x", "Basic " + adminToken, adminToken} {
			if status, text := r.do(request, `{"player": 1}`, "Authorization", header); status != 401 || !strings.Contains(text, "Authorization: Bearer") {
				t.Errorf("%s with %q: %d %s", request, header, status, text)
			}
		}
	}
	p.stillPlays()
}

func TestAdminRightsComeOnlyFromTheAdminListener(t *testing.T) {
	r := newRig(t, Config{})
	watch := wire.JoinByID{Room: r.seat("room").Room, Spectate: true}
	hello := func(token string) wire.Hello { return wire.Hello{Protocol: wire.Version, Admin: token} }

	public := r.dial(asAdmin...)
	right, wrong := public.ask(wire.MethodHello, hello(adminToken), nil), public.ask(wire.MethodHello, hello("wrong"), nil)
	if right == nil || wrong == nil || *right != *wrong || !strings.Contains(right.Message, "only on the admin listener") {
		t.Fatalf("on the public port, the right token got %v and a wrong one %v", right, wrong)
	}
	public.must(wire.MethodHello, hello(""), nil)
	public.refused(wire.CodeForbidden, wire.MethodJoinByID, watch)

	private := &player{Peer: ws.Dial(t, r.http, "/admin/ws"), t: t}
	private.refused(wire.CodeUnauthorized, wire.MethodHello, hello(""))
	private.refused(wire.CodeUnauthorized, wire.MethodHello, hello("wrong"))
	if private.ask(wire.MethodJoinByID, watch, nil) == nil {
		t.Fatal("watching with no hello")
	}
	private.must(wire.MethodHello, hello(adminToken), nil)
	private.must(wire.MethodJoinByID, watch, nil)
	if status := ws.Dial(t, r.http, "/admin/ws", "Origin", "https://other.example").Status; status != http.StatusForbidden {
		t.Errorf("a foreign page got the status %d", status)
	}
}

func TestWithNoTokenNobodyIsAdmin(t *testing.T) {
	guarded := new(Server).adminOnly(http.NotFoundHandler())
	req, answer := httptest.NewRequest(http.MethodGet, "/?token=", nil), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer ")
	if guarded.ServeHTTP(answer, req); answer.Code != http.StatusUnauthorized {
		t.Errorf("status %d", answer.Code)
	}
}

func TestTheLinkSignsABrowserIn(t *testing.T) {
	r := newRig(t, Config{})
	jar := must(cookiejar.New(nil))
	r.http.Client().Jar = jar
	if status, text := r.do("GET /admin/?token="+url.QueryEscape(adminToken), ""); status != 200 || !strings.Contains(text, "<title>") {
		t.Fatalf("the link gave %d %q", status, text)
	}
	cookies := jar.Cookies(must(url.Parse(r.http.URL + "/admin/ws")))
	if outside := jar.Cookies(must(url.Parse(r.http.URL + "/game/"))); len(cookies) != 1 || len(outside) != 0 {
		t.Fatalf("cookies: %v, and outside the prefix %v", cookies, outside)
	}
	for _, c := range []struct {
		header, value string
		allowed       bool
	}{
		{"Origin", r.http.URL, true}, {"Sec-Fetch-Site", "same-origin", true},
		{"Origin", "http://127.0.0.1:5173", false}, {"Origin", "null", false}, {"Sec-Fetch-Site", "same-site", false},
	} {
		status, _ := r.do("GET /admin/api/rooms", "", c.header, c.value)
		socket := ws.Dial(t, r.http, "/admin/ws", "Cookie", cookies[0].String(), c.header, c.value)
		welcomed := socket.Status == 101 && (&player{Peer: socket, t: t}).ask(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil) == nil
		if (status == 200) != c.allowed || welcomed != c.allowed {
			t.Errorf("with %s: %s, the API gave %d, and the socket's hello was welcomed: %v", c.header, c.value, status, welcomed)
		}
	}
}

func TestAdminAPI(t *testing.T) {
	r := newRig(t, Config{})
	if _, text := r.do("GET /admin/api/rooms", "", asAdmin...); text != "[]\n" {
		t.Errorf("no rooms are listed as %q", text)
	}
	stays, kicked := r.seat("<b>部屋</b>"), r.seat("<b>部屋</b>")
	room := "/admin/api/rooms/" + stays.Room
	var list []rooms.Info
	ws.Eventually(t, "the listing", func() bool { r.api("GET /admin/api/rooms", "", &list); return len(list) == 1 && list[0].Players == 2 })
	if got := list[0]; got.ID != stays.Room || got.Game != "clock" || got.Phase != wire.PhasePlaying || got.Name != "<b>部屋</b>" {
		t.Errorf("listed as %+v", got)
	}
	r.watch(stays.Room).stillPlays()

	r.api("POST "+room+"/command", "\uFEFF"+`{"name": "grant", "params": {"amount": 4711}}`, nil)
	var detail rooms.Detail
	if r.api("GET "+room, "", &detail); len(detail.Roster) != 2 || !strings.Contains(string(detail.State), ":4711") {
		t.Errorf("after the command: %+v, %s", detail.Roster, detail.State)
	}
	for _, c := range []struct {
		request, body string
		status        int
		text          string
	}{
		{"POST " + room + "/command", `{"name": "grant", "params": {"amount": -1}}`, 409, "no debts"},
		{"POST " + room + "/command", `{"name": "poke"}`, 400, "poke"},
		{"POST " + room + "/command", ``, 400, "name a server-only command"},
		{"POST " + room + "/kick", `{"id": 1}`, 400, "unknown field"},
		{"POST " + room + "/kick", `{"player": 1} x`, 400, "more follows"},
		{"POST " + room + "/kick", `player=1`, 400, "must be JSON like"},
		{"POST " + room + "/kick", `{"player": 99}`, 404, "99"},
		{"GET /admin/api/rooms?timeout=5", ``, 400, "with its unit"},
		{"GET " + room + "/kick", ``, 405, ""},
		{"GET /admin/api/rooms/none", ``, 404, "no such room"},
		{"GET /admin/api/logs/none", ``, 404, "none"},
		{"GET /admin/api/logs/..%2Fsigning.key", ``, 404, "no log"},
		{"GET /admin/api/stats", ``, 200, `"rooms":1`},
		{"GET /admin/debug/pprof", ``, 200, "goroutine?debug=1"},
		{"GET /admin/debug/pprof/goroutine?debug=1", ``, 200, "goroutine profile"},
		{"GET /admin/debug/pprof/profile?seconds=0.01", ``, 200, "\x1f\x8b"},
		{"GET /admin/debug/pprof/profile?seconds=ten", ``, 400, "give a number"},
	} {
		if status, text := r.do(c.request, c.body, asAdmin...); status != c.status || !strings.Contains(text, c.text) {
			t.Errorf("%s %s: %d %.200s", c.request, c.body, status, text)
		}
	}

	r.api("POST "+room+"/kick", fmt.Sprintf(`{"player": %d, "reason": "cheating"}`, kicked.Player), nil)
	r.api("POST "+room+"/close", "", nil)
	if a, b := kicked.left(), stays.left(); a != (wire.Left{Reason: wire.LeftKicked, Message: "cheating"}) || b.Reason != wire.LeftClosed {
		t.Errorf("left with %+v and %+v", a, b)
	}

	var logs []storage.LogInfo
	ws.Eventually(t, "the finished log", func() bool { r.api("GET /admin/api/logs", "", &logs); return len(logs) == 1 })
	_, log := r.do("GET /admin/api/logs/"+logs[0].Room, "", asAdmin...)
	if report, err := replay.Verify(strings.NewReader(log), clockGame()); err != nil || report.Room != stays.Room {
		t.Errorf("the downloaded log: %+v, %v", report, err)
	}
	if status, text := r.do("GET /admin/replay/"+stays.Room, "", asAdmin...); status != 200 || !strings.Contains(text, "<title>") {
		t.Errorf("the viewer's page: %d %q", status, text)
	}
	viewer := &player{Peer: ws.Dial(t, r.http, "/admin/replay/"+stays.Room+"/ws", asAdmin...), t: t}
	viewer.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
	viewer.must(wire.MethodJoinOrCreate, wire.Join{}, nil)
	viewer.await(wire.OpSnapshot)

	r.shutDown() // with the viewer still open
}
