package rooms_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

// A site is a server on loopback.
type site struct {
	t   *testing.T
	url string
	hub *rooms.Hub // if it is in this process
}

// overSockets runs a test on the real clock, with each way of reading sockets.
func overSockets(t *testing.T, cfg server.Config, f func(t *testing.T, s site)) {
	t.Parallel()
	for name, portable := range map[string]bool{"polled": false, "portable": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, cfg := newWorld(t), cfg
			cfg.Games, cfg.Store, cfg.Logger, cfg.PortableReader = []*sim.Game{toy(1)}, w.disk, w.logger(), portable
			s, err := server.New(t.Context(), cfg)
			check(t, err)
			web := httptest.NewServer(s)
			t.Cleanup(func() {
				ctx, cancel := context.WithTimeout(context.Background(), patience)
				defer cancel()
				check(t, s.Shutdown(ctx))
				web.Close()
			})
			f(t, site{t: t, url: web.URL, hub: s.Hub()})
		})
	}
}

// A webSocket is a real connection whose peer can stop reading, and so stop answering pings.
type webSocket struct {
	ws      *websocket.Conn
	reading sync.RWMutex
}

func (s *webSocket) write(msg []byte) {
	_ = s.ws.Write(context.Background(), websocket.MessageBinary, msg) // the reader reports the close
}

func (s *webSocket) hangUp(code int) {
	if code == 0 {
		_ = s.ws.CloseNow()
	} else {
		_ = s.ws.Close(websocket.StatusCode(code), "")
	}
}

// deafen stops the peer reading, until the test ends or the result is called.
func (p *peer) deafen() (hear func()) {
	s := p.line.(*webSocket)
	s.reading.Lock()
	hear = sync.OnceFunc(s.reading.Unlock)
	p.t.Cleanup(hear)
	return hear
}

func (s site) dial() *peer {
	s.t.Helper()
	transport := &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err == nil {
			err = c.(*net.TCPConn).SetReadBuffer(128 << 10) // so that a deaf peer's fills soon
		}
		return c, err
	}}
	ws, _, err := websocket.Dial(s.t.Context(), s.url+"/ws", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}})
	check(s.t, err)
	ws.SetReadLimit(-1)
	p, line := newPeer(s.t), &webSocket{ws: ws}
	p.line = line
	var reader sync.WaitGroup
	reader.Go(func() {
		for {
			_, msg, err := ws.Read(context.Background())
			if err != nil {
				closed, _ := errors.AsType[websocket.CloseError](err)
				p.closed(int(websocket.CloseStatus(err)), closed.Reason)
				return
			}
			line.reading.RLock()
			p.receive(msg)
			line.reading.RUnlock()
		}
	})
	s.t.Cleanup(func() {
		line.hangUp(0)
		reader.Wait()
	})
	return p
}

func (s site) guest(name string) *peer { return s.dial().hello(wire.Hello{Name: name}) }

func (s site) player(name string) *peer {
	return s.guest(name).must(wire.MethodJoinOrCreate, wire.Join{})
}

func (s site) client() *client.Client {
	c, err := client.Dial(s.t.Context(), client.Config{URLs: []string{"ws" + s.url[len("http"):] + "/ws"}})
	check(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

func TestTheOldSocketCannotHarmAResumedSeat(t *testing.T) {
	for name, code := range map[string]int{"lost": 0, "left": wire.CloseLeft} {
		t.Run(name, func(t *testing.T) {
			overSockets(t, server.Config{}, func(t *testing.T, s site) {
				old := s.player("p")
				old.do("add", 1)
				hear := old.deafen()
				p := old.comeBack(s.dial())
				old.send("add", 100)
				hear()
				old.line.hangUp(code)
				eventually(t, "the old connection to go", func() bool { return s.hub.Stats().Clients == 1 })
				p.do("add", 10)
				p.inSync()
				equal(t, "sum, and pawns", fmt.Sprint(p.pawn().Sum, len(all[Pawn](p))), "11 1")
				equal(t, "the game's view", p.ledger().comings(), "1 joins, 0 drops, 0 reconnects, 0 leaves")
			})
		})
	}
}

func TestANewLinkTakesOverFromASilentOne(t *testing.T) {
	overSockets(t, server.Config{Limits: server.Limits{Silence: time.Hour}}, func(t *testing.T, s site) {
		old := s.player("p")
		hear := old.deafen()
		p := old.comeBack(s.dial())
		p.do("add", 1)
		hear()
		old.closes(wire.CloseRefused, wire.CodeResumeRefused)
		equal(t, "player", p.id(), old.id())
	})
}

func TestAGhostDoesNotLinger(t *testing.T) {
	cfg := server.Config{Limits: server.Limits{Ping: 200 * time.Millisecond, Silence: 3 * time.Second}, RoomLimits: rooms.Limits{SeatKept: time.Second}}
	overSockets(t, cfg, func(t *testing.T, s site) {
		ghost, witness := s.player("ghost"), s.player("witness")
		ghost.do("walk", 5)
		ghost.deafen()
		room, err := s.client().JoinByID(t.Context(), ghost.room(), nil)
		check(t, err)
		var dropped, left entity.Tick
		stood := false
		client.OnChange(room, func(c client.Change[Pawn]) { stood = c.New.Motion.Vel == fixed.Vec{} }, "motion")
		client.OnChange(room, func(c client.Change[Ledger]) { dropped = c.New.Now }, "drops")
		client.OnChange(room, func(c client.Change[Ledger]) { left = c.New.Now }, "leaves")
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		check(t, room.Until(ctx, func() bool { return left != 0 && room.View().Tick() > left+30 }))
		equal(t, "stopped walking", stood, true)
		equal(t, "ticks from the drop to the leave", left-dropped, 60)
		equal(t, "the game's view", witness.ledger().comings(), "3 joins, 1 drops, 0 reconnects, 1 leaves")
	})
}

func TestAReaderThatStopsRecoversByASnapshot(t *testing.T) {
	overSockets(t, server.Config{Limits: server.Limits{Silence: time.Hour}}, func(t *testing.T, s site) {
		noisy, slow := s.player("noisy"), s.player("slow")
		hear := slow.deafen()
		const batch = 20000
		sent := 0
		for ; s.hub.Stats().Skipped == 0; sent += batch {
			noisy.do("beep", batch)
		}
		for range 5 {
			noisy.do("beep", batch)
		}
		noisy.do("add", 1)
		hear()
		eventually(t, "the snapshot", func() bool { return slow.now().lost == 1 })
		slow.inSync()
		equal(t, "sum", slow.pawnOf(noisy.id()).Sum, 1)
		within(t, "events that were kept for the slow reader", len(slow.now().beeps), batch, sent)
		equal(t, "events that the prompt reader got", len(noisy.now().beeps), sent+5*batch)
		equal(t, "its snapshots", noisy.now().snapshots, 1)
	})
}

func TestABurstOfEventsReachesAPromptReader(t *testing.T) {
	overSockets(t, server.Config{}, func(t *testing.T, s site) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		room, err := s.client().JoinOrCreate(ctx, client.Match{})
		check(t, err)
		next, ticks := int32(0), map[entity.Tick]bool{}
		client.OnEvent(room, func(b Beep, tick entity.Tick) {
			equal(t, "event", b.N, next)
			next, ticks[tick] = next+1, true
		})
		_, err = room.Send("beep", Ring{1000})
		check(t, err)
		check(t, room.Until(ctx, func() bool { return next == 1000 }))
		equal(t, "ticks", len(ticks), 1)
		equal(t, "closed, or skipped", s.hub.Stats().Ejected+s.hub.Stats().Skipped, 0)
	})
}

func TestConnectionsGoBetweenLobbyAndRoom(t *testing.T) {
	overSockets(t, server.Config{}, func(t *testing.T, s site) {
		const rounds = 8
		together(10, func(int) {
			p := s.guest("p").must(wire.MethodSubscribe, wire.Subscribe{Rooms: true, Players: true})
			sent := 0
			// Each ping is numbered, and they are on the wire across every handover.
			across := func(method string) {
				c := p.begin(method, wire.Join{Options: []byte(`{"seats":3}`)})
				for range 5 {
					p.line.write(wire.AppendPing(nil, int64(sent)))
					sent++
					time.Sleep(5 * time.Millisecond)
				}
				check(t, c.wait())
			}
			for range rounds {
				across(wire.MethodJoinOrCreate)
				p.seq = 0
				p.send("add", 1)
				eventually(t, "the command", func() bool { return p.now().snapshots > 0 && p.pawn().Sum == 1 })
				across(wire.MethodLeave)
			}
			eventually(t, "every pong", func() bool { return len(p.now().pongs) == sent })
			for i, pong := range p.now().pongs {
				equal(t, "pong", pong.Time, int64(i))
			}
			p.line.hangUp(0)
		})
		eventually(t, "every gauge to be zero", func() bool {
			n := s.hub.Stats()
			return n.Rooms == 0 && n.Clients == 0 && n.Players == 0
		})
		equal(t, "joins", s.hub.Stats().Joins, 10*rounds)
	})
}

func TestSimultaneousClientsShareRooms(t *testing.T) {
	overSockets(t, server.Config{RoomLimits: rooms.Limits{Hello: patience, Hook: patience}}, func(t *testing.T, s site) {
		together(100, func(int) {
			_, err := s.client().JoinOrCreate(t.Context(), client.Match{Options: map[string]any{"seats": 10}})
			check(t, err)
		})
		equal(t, "rooms, and players", fmt.Sprint(len(s.hub.Rooms()), s.hub.Stats().Players), "10 100")
	})
}
