package server

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

func TestTheAdminAPIMakesARoomAndTellsItsPlayer(t *testing.T) {
	r := newRig(t, Config{Queues: map[string]map[string]sim.Queue{"clock": {"pairs": {Teams: []int{2, 2}}}}})
	p, stranger := r.dial(), r.seat("elsewhere")
	var who wire.Welcome
	p.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, &who)

	var made, again struct{ ID string }
	request := fmt.Sprintf(`{"game": "clock", "options": {"seats": 3}, "key": "final", "reserveFor": "5m", "seats": [{"account": %q, "team": 2}]}`, who.Account)
	r.api("POST /admin/api/rooms", request, &made)
	if r.api("POST /admin/api/rooms", request, &again); made.ID == "" || again != made {
		t.Errorf("the rooms are %v and %v", made, again)
	}
	r.wantStatus("POST /admin/api/notices", fmt.Sprintf(`{"account": %q, "name": "match", "value": %q}`, who.Account, made.ID), http.StatusOK, `{"connections":1}`)
	var invitation struct {
		Value string `json:"value"`
	}
	m := p.await(wire.OpNotice)
	if _, value, err := m.ReadNotice(); err != nil || pack.Unmarshal(value, &invitation) != nil {
		t.Fatalf("the notice is %x", value)
	}
	p.must(wire.MethodJoinByID, wire.JoinByID{Room: invitation.Value}, &p.Joined)
	if s := p.State; s.Host != 0 || s.Seats != 3 || s.Roster[0].Team != 2 {
		t.Errorf("the room is %+v", s)
	}
	stranger.must(wire.MethodLeave, nil, nil)
	stranger.refused(wire.CodeForbidden, wire.MethodJoinByID, wire.JoinByID{Room: made.ID})

	stranger.must(wire.MethodQueue, wire.Queue{Queue: "pairs"}, nil)
	r.awaitMetric("tickhall_players_queued", 1)
	r.wantStatus("GET /admin/api/queues", "", http.StatusOK, `[{"game":"clock","name":"pairs","teams":[2,2],"waiting":1}]`)

	r.wantStatus("POST /admin/api/rooms", `{}`, http.StatusBadRequest, "name a game")
	r.wantStatus("POST /admin/api/rooms", `{"game": "chess"}`, http.StatusNotFound, "no game")
	r.wantStatus("POST /admin/api/rooms", `{"game": "clock", "reserveFor": "60"}`, http.StatusBadRequest, "with its unit")
	r.wantStatus("POST /admin/api/rooms", `{"game": "clock", "seats": [{"acount": "a"}]}`, http.StatusBadRequest, "acount")
	r.wantStatus("POST /admin/api/notices", `{"name": "gift"}`, http.StatusBadRequest, "name an account")
}
