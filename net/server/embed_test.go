package server

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
)

type clusterStore struct{ storage.Store }

func (clusterStore) Shared() bool { return true }

func TestAClusterNeedsAPublicURL(t *testing.T) {
	data := must(store.OpenDisk(t.TempDir(), nil))
	defer data.Close()
	for address, want := range map[string]string{"": "set Config.PublicURL", "http://node1.example/ws": "WebSocket address", "wss://node1.example": "WebSocket address"} {
		_, err := New(t.Context(), Config{Games: []*sim.Game{clockGame()}, Store: clusterStore{data}, PublicURL: address})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q: %v", address, err)
		}
	}
}

func TestAStuckLogStopsNoRoom(t *testing.T) {
	stuck, w := io.Pipe()
	defer stuck.Close()
	r := newRig(t, Config{Logger: slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	bystander, p := r.seat("room"), r.seat("room")
	r.dial("Origin", "https://other.example") // this is logged before it is answered
	r.api("POST /admin/api/rooms/"+p.Room+"/command", `{"name": "grant"}`, nil)
	p.Send(ws.Message(nil))
	p.closedWith(wire.CloseError, "")
	bystander.stillPlays()
}

func TestAGuardedServerBoundsIdleConnections(t *testing.T) {
	r := newRig(t, Config{Limits: Limits{Connections: 2}})
	var seen atomic.Int32
	own := httptest.NewUnstartedServer(r.Server)
	own.Config.ReadHeaderTimeout = time.Hour
	own.Config.ConnState = func(net.Conn, http.ConnState) { seen.Add(1) }
	if r.Guard(own.Config); r.reached.Load() {
		t.Error("seats' timers run before anyone can connect")
	}
	own.Start()
	defer own.Close()
	ws.Eventually(t, "seats' timers to run", r.reached.Load)

	const admitted = 1025 // 1,024, and half of the limit
	var last net.Conn
	for range admitted + 1 {
		last = must(net.Dial("tcp", own.Listener.Addr().String()))
		defer last.Close()
	}
	_ = last.SetReadDeadline(time.Now().Add(ws.Patience))
	if _, err := last.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) || seen.Load() < admitted {
		t.Errorf("the connection past the bound gave %v, and the program's own hook ran %d times", err, seen.Load())
	}
}
