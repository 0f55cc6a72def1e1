package server

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	ws "github.com/tickhall/tickhall/net/server/internal/wstest"
	"github.com/tickhall/tickhall/rooms"
)

func TestMalformedMessagesCloseOnlyTheirSender(t *testing.T) {
	cfg := Config{Options: map[string]json.RawMessage{"clock": []byte(`{"seats": 32}`)}}
	onEveryPath(t, cfg, func(_ *testing.T, r *rig) {
		bystander := r.seat("room")
		for _, c := range []struct {
			frame []byte
			code  int
		}{
			{ws.Message(nil), wire.CloseError},
			{ws.Message([]byte{0xdd, 0xff, 0xff, 0xff, 0xff}), wire.CloseError},
			{ws.Message([]byte{0x94, 0x01, 0x01, 0xdb, 0xff, 0xff, 0xff, 0xff}), wire.CloseError},
			{ws.Message([]byte("\x94\x01\x01\xa4chat" + strings.Repeat("\x91", 4000))), wire.CloseError},
			{ws.Message([]byte{0x91, 0x7f}), wire.CloseError},
			{ws.Frame(ws.Fin|ws.Text, []byte("{}")), 1003},
			{[]byte("GET / HTTP/1.1\r\n\r\n" + strings.Repeat(" ", 100)), 1002},
		} {
			for _, p := range []*player{r.dial(), r.seat("room")} {
				p.Send(c.frame)
				p.closedWith(c.code, "")
			}
		}
		bystander.stillPlays()
	})
}

func TestMessageSizeLimit(t *testing.T) {
	onEveryPath(t, Config{}, func(_ *testing.T, r *rig) {
		bystander, p := r.seat("room"), r.seat("room")
		padded := func(size int) []byte {
			request := func(pad int) []byte {
				return must(wire.AppendRequest(nil, 9, wire.MethodRooms, map[string]string{"pad": strings.Repeat("x", pad)}))
			}
			return ws.Message(request(1000 + size - len(request(1000))))
		}
		p.Send(padded(4096))
		p.await(wire.OpResult)
		p.Send(padded(4097))
		p.closedWith(1009, "too_large: a message may hold at most 4096 bytes")
		bystander.stillPlays()
		r.awaitMetric(`tickhall_sockets_cut_total{cause="message_size"}`, 1)
	})
}

func TestConnectionLimits(t *testing.T) {
	cfg := Config{Limits: Limits{Connections: 6, PerAddress: 2}, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	onEveryPath(t, cfg, func(_ *testing.T, r *rig) {
		const from = "X-Forwarded-For"
		first := r.seat("room", from, "192.0.2.1")
		r.seat("room", from, "192.0.2.1")
		r.dial(from, "127.0.0.1, 192.0.2.1").closedWith(1013, "limit: your address is at its limit of 2 connections")
		r.seat("room", from, "192.0.2.2")
		for range 3 {
			r.seat("room")
		}
		r.dial().closedWith(1013, "limit: the server is at its limit of 6 connections")
		first.stillPlays()
	})
}

func TestRoomsAreCountedByTheAddressBehindAProxy(t *testing.T) {
	r := newRig(t, Config{RoomLimits: rooms.Limits{RoomsPerAddress: 2}, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	const from = "X-Forwarded-For"
	first := r.seat("first", from, "192.0.2.1")
	r.seat("second", from, "192.0.2.1")
	over := r.dial(from, "127.0.0.1, 192.0.2.1")
	over.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
	over.refused(wire.CodeLimit, wire.MethodCreate, wire.Join{})
	over.must(wire.MethodJoinOrCreate, wire.Join{Name: "first"}, nil)
	r.seat("another's", from, "192.0.2.2")
	for i := range 3 {
		r.seat(fmt.Sprint("local ", i))
	}
	first.stillPlays()
}

func TestOnlyTheSilentAreDropped(t *testing.T) {
	onEveryPath(t, Config{Limits: Limits{Ping: 200 * time.Millisecond, Silence: 3 * time.Second}}, func(t *testing.T, r *rig) {
		answering, silent := r.seat("room"), r.seat("room")
		for r.hub.Stats().Drops == 0 {
			answering.await(wire.OpPatch)
		}
		silent.closedWith(1001, "timeout: nothing heard for 3s")
		answering.stillPlays()
		if stats := r.hub.Stats(); stats.Drops != 1 || stats.Players != 2 {
			t.Errorf("%d drops, %d seats kept", stats.Drops, stats.Players)
		}
	})
}

// A close that waited for each peer would hold the room for minutes.
func TestKickingPeersThatNeverAnswer(t *testing.T) {
	for _, portable := range []bool{false, true} {
		t.Run(fmt.Sprint("portable=", portable), func(t *testing.T) {
			r := startRig(t, Config{PortableReader: portable, Options: map[string]json.RawMessage{"clock": []byte(`{"seats": 101}`)}}, false)
			host := r.seat("room")
			goroutines := runtime.NumGoroutine()
			peers := make([]*player, 100)
			for i := range peers {
				peers[i] = r.dial()
				peers[i].Send(ws.Message(must(wire.AppendRequest(nil, 1, wire.MethodHello, wire.Hello{Protocol: wire.Version}))))
			}
			for _, p := range peers {
				p.await(wire.OpResult)
				p.Send(ws.Message(must(wire.AppendRequest(nil, 2, wire.MethodJoinByID, wire.JoinByID{Room: host.Room}))))
			}
			for _, p := range peers {
				p.await(wire.OpSnapshot)
			}
			// Half are kicked, and half are thrown out. All stall in the middle of a frame.
			half := ws.Message(make([]byte, 100))[:50]
			late := r.hub.Stats().TicksLate
			for i, p := range peers {
				if i%2 == 0 {
					p.Send(ws.Message(nil))
				}
				p.Send(half)
			}
			var kicks [][]byte
			for _, seat := range must(r.hub.Inspect(t.Context(), host.Room)).Roster[1:] {
				kicks = append(kicks, ws.Message(must(wire.AppendRequest(nil, 9, wire.MethodKick, wire.Kick{Player: seat.Player}))))
			}
			host.Send(kicks...)
			host.stillPlays()
			r.awaitMetric("tickhall_players", 1)
			r.awaitMetric("tickhall_sockets", 51) // the kicked are back in the lobby
			t.Logf("%d ticks were late", r.hub.Stats().TicksLate-late)

			r.shutDown()
			ws.Eventually(t, "the goroutines to go", func() bool { return runtime.NumGoroutine() < goroutines })
		})
	}
}

func TestGaugesReturnToZero(t *testing.T) {
	cfg := Config{Limits: Limits{Connections: 40}, RoomLimits: rooms.Limits{SeatKept: 200 * time.Millisecond}}
	onEveryPath(t, cfg, func(t *testing.T, r *rig) {
		var players []*player
		for i := range 10 {
			players = append(players, r.seat(fmt.Sprint("room ", i%3)))
		}
		players[0].must(wire.MethodCall, wire.Call{Name: "bots"}, nil)
		watcher := r.watch(players[1].Room)
		values, gauges := r.metrics()
		for _, name := range gauges {
			unusual := strings.HasPrefix(name, "tickhall_rooms_") || name == "tickhall_outputs_waiting" || name == "tickhall_players_queued"
			if values[name] <= 0 && !unusual {
				t.Errorf("%s is %v with everyone there", name, values[name])
			}
		}
		r.do("GET /game/ws", "", "Upgrade", "websocket") // a handshake that fails
		for i, p := range append(players, watcher, r.dial()) {
			switch i % 4 {
			case 0:
				p.must(wire.MethodLeave, nil, nil)
			case 1:
				p.Send(ws.Frame(ws.Close, []byte{0x0f, 0xa0}))
			case 2:
				p.Send(ws.Message(nil))
			}
			p.Close()
		}
		for _, name := range gauges {
			r.awaitMetric(name, 0)
		}
	})
}

func TestShutdownTellsEveryone(t *testing.T) {
	onEveryPath(t, Config{}, func(t *testing.T, r *rig) {
		seated, inLobby := r.seat("room"), r.dial()
		seated.must(wire.MethodCall, wire.Call{Name: "bots"}, nil)
		inLobby.must(wire.MethodHello, wire.Hello{Protocol: wire.Version}, nil)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			r.shutDown()
		}()
		seated.closedWith(wire.CloseShutdown, "")
		inLobby.closedWith(wire.CloseShutdown, "")
		<-stopped
		if status, _ := r.do("GET /game/readyz", ""); status != 503 || r.dial().Status != 503 || r.bots.count() != 0 {
			t.Errorf("after the shutdown: readyz is %d, and %d bots run", status, r.bots.count())
		}
	})
}
