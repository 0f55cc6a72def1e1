package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

// awaitState waits until the admin API lists the room in that state.
func (r *rig) awaitState(room string, state rooms.Status) rooms.Info {
	r.t.Helper()
	var list []rooms.Info
	i := -1
	ws.Eventually(r.t, "the state "+string(state), func() bool {
		list = nil
		r.api("GET /admin/api/rooms?all", "", &list)
		i = slices.IndexFunc(list, func(info rooms.Info) bool { return info.ID == room && info.Status == state })
		return i >= 0
	})
	return list[i]
}

func (r *rig) wantStatus(request, body string, want int, text string) {
	r.t.Helper()
	if status, answer := r.do(request, body, asAdmin...); status != want || !strings.Contains(answer, text) {
		r.t.Errorf("%s: %d %s, want %d %q", request, status, answer, want, text)
	}
}

func TestAStuckRoomIsShownSetAsideAndRetried(t *testing.T) {
	game, hang := clockGame(), make(chan struct{})
	release := sync.OnceFunc(func() { close(hang) })
	type Hang struct{}
	sim.RegisterServerCommand(game, "block", func(*sim.World, Hang) error {
		<-hang
		return nil
	})
	r := newRig(t, Config{Games: []*sim.Game{game}})
	defer release()
	victim, bystander := r.seat("sick"), r.seat("healthy")
	room := "/admin/api/rooms/" + victim.Room

	r.wantStatus("POST "+room+"/retry", "", http.StatusConflict, "not set aside")
	r.wantStatus("POST "+room+"/command?timeout=3s", `{"name": "block"}`, http.StatusGatewayTimeout, "may or may not")
	r.awaitState(victim.Room, rooms.StatusStuck)
	r.awaitMetric("tickhall_rooms_stuck", 1)
	r.wantStatus("GET /game/readyz", "", http.StatusOK, "ok")
	if why := victim.left(); why.Reason != wire.LeftFailed {
		t.Errorf("the player left with %+v", why)
	}
	if info := r.awaitState(victim.Room, rooms.StatusSetAside); !strings.Contains(info.Reason, "did not return from a step") {
		t.Errorf("the room is listed as %+v", info)
	}
	r.awaitMetric("tickhall_rooms_aside", 1)
	r.wantStatus("GET /admin/api/stats", "", http.StatusOK, `"rooms_set_aside_total":1`)
	bystander.stillPlays()

	release()
	r.awaitMetric("tickhall_rooms_stuck", 0)
	r.api("POST "+room+"/retry", "", nil)
	r.awaitState(victim.Room, rooms.StatusRunning)
	r.awaitMetric("tickhall_rooms_aside", 0)
}

func TestASleepingRoomIsShown(t *testing.T) {
	r := newRig(t, Config{})
	p := r.dial()
	p.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
	p.must(wire.MethodCreate, wire.Join{Name: "home", Options: []byte(`{"persistent": true}`)}, &p.Joined)
	p.must(wire.MethodLeave, nil, nil)
	if info := r.awaitState(p.Room, rooms.StatusAsleep); info.Name != "home" {
		t.Errorf("the room is listed as %+v", info)
	}
	r.awaitMetric("tickhall_rooms_asleep", 1)
	r.wantStatus("GET /admin/api/rooms", "", http.StatusOK, "[]")
	r.api("POST /admin/api/rooms/"+p.Room+"/close", "", nil)
	r.awaitMetric("tickhall_rooms_asleep", 0)
}

func TestOutputsThatWaitForTheirHookAreShown(t *testing.T) {
	type Prize struct{}
	game := clockGame()
	sim.RegisterServerCommand(game, "award", func(w *sim.World, p Prize) error {
		w.Output(p)
		return nil
	})
	var up atomic.Bool
	r := newRig(t, Config{Games: []*sim.Game{game}, RoomLimits: rooms.Limits{Rooms: 1}, Hooks: rooms.Hooks{
		Output: func(context.Context, rooms.Output) error {
			if !up.Load() {
				return errors.New("the database is down")
			}
			return nil
		},
	}})
	defer up.Store(true)
	id := r.seat("first").Room
	for range 2 {
		r.api("POST /admin/api/rooms/"+id+"/command", `{"name": "award"}`, nil)
	}
	r.awaitMetric("tickhall_outputs_waiting", 2)
	r.api("POST /admin/api/rooms/"+id+"/close", "", nil)
	if info := r.awaitState(id, rooms.StatusEnded); info.Outputs != 2 {
		t.Errorf("the room is listed as %+v", info)
	}
	r.awaitMetric("tickhall_rooms_ended", 1)
	r.seat("second").stillPlays()

	up.Store(true)
	r.awaitMetric("tickhall_outputs_waiting", 0)
	r.awaitMetric("tickhall_rooms_ended", 0)
}
