package bots_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/bots"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/internal/testserver"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/replay"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, game *sim.Game) *testserver.Server {
	t.Parallel()
	s := testserver.Start(server.Config{Games: []*sim.Game{game}})
	t.Cleanup(s.Close)
	return s
}

// play runs bots until enough has happened, however long a busy machine takes over that.
func play(t *testing.T, s *testserver.Server, cfg bots.Config, enough func(bots.Report) bool) bots.Report {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cfg.URLs = []string{s.URL}
	cfg.Progress = func(r bots.Report) {
		if enough(r) {
			cancel()
		}
	}
	report, err := bots.Run(ctx, cfg)
	if err != nil || ctx.Err() == context.DeadlineExceeded {
		t.Fatalf("%+v, %v, %v", report, err, ctx.Err())
	}
	return report
}

func never(bots.Report) bool { return false }

func TestTwentyFullRooms(t *testing.T) {
	s := serve(t, arena.Game())
	r := play(t, s, bots.Config{Game: arena.Game(), Rooms: 20, Players: 16}, func(r bots.Report) bool {
		if r.Seconds < 3 || r.Checks < 640 {
			return false
		}
		for _, room := range s.Hub().Rooms() {
			if room.Players != 16 {
				t.Errorf("room %+v", room)
			}
		}
		return true
	})
	if r.Err() != nil || r.Clients != 320 || r.Joined != 320 || r.Rooms != 20 || r.DownBytes <= 0 || r.DownBytes > 1600 {
		t.Errorf("%+v", r)
	}
	s.Stop()
	logs, _ := filepath.Glob(filepath.Join(s.Dir, "logs", "*.thlog"))
	if len(logs) != 20 {
		t.Errorf("logs %v", logs)
	}
	for _, name := range logs {
		f, err := os.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		if report, err := replay.Verify(f, arena.Game()); err != nil || !report.Finished {
			t.Errorf("%s: %+v, %v", name, report, err)
		}
		f.Close()
	}
}

func TestBadLinksLoseNoSeat(t *testing.T) {
	s := serve(t, arena.Game())
	cfg := bots.Config{Game: arena.Game(), Players: 16, Lag: 150 * time.Millisecond, Jitter: 50 * time.Millisecond, CutEvery: 2 * time.Second}
	r := play(t, s, cfg, func(r bots.Report) bool { return r.Reconnects >= 32 && r.Checks >= 32 })
	if r.Err() != nil || r.Joined != 16 || r.LostTicks != 0 || r.InputLatencyP50 < 100 {
		t.Errorf("%+v", r)
	}
	if stats := s.Hub().Stats(); stats.Joins != 16 || stats.Desyncs != 0 {
		t.Errorf("the server counts %+v", stats)
	}
}

type Pawn struct {
	entity.Base
	Alive bool `sync:"alive"`
}

type Resign struct{}

// quick needs three players in a waiting room, and ends on any bot's first move.
func quick(rounds *atomic.Int32, move func(send func(any))) *sim.Game {
	g := sim.NewGame("quick", 1)
	g.Room = sim.Room{Seats: 3, WaitingRoom: true}
	sim.RegisterEntity[Pawn](g)
	sim.RegisterCommand(g, "resign", func(w *sim.World, _ sim.Player, _ Resign) error {
		w.End(nil)
		return nil
	})
	g.OnCreate = func(w *sim.World) {
		if len(slices.Collect(w.Players())) == 3 {
			rounds.Add(1)
		}
	}
	g.NewBot = func(*sim.Rand) sim.Bot { return func(_ entity.View, _ sim.Tick, send func(any)) { move(send) } }
	return g
}

func TestBotsGetReadyStartAndRematch(t *testing.T) {
	var rounds atomic.Int32
	game := quick(&rounds, func(send func(any)) { send(Resign{}) })
	r := play(t, serve(t, game), bots.Config{Game: game, Players: 3}, func(bots.Report) bool { return rounds.Load() >= 3 })
	if r.Err() != nil {
		t.Error(r.Err())
	}
}

func TestFailuresAreNamed(t *testing.T) {
	for want, c := range map[string]struct {
		players int
		move    func(send func(any))
	}{
		"2 of 5 bots: could not join: full":    {5, func(func(any)) {}},
		"bot panicked: oops":                   {3, func(func(any)) { panic("oops") }},
		"a string, which is not a registered ": {3, func(send func(any)) { send("resign") }},
	} {
		t.Run(want, func(t *testing.T) {
			game := quick(new(atomic.Int32), c.move)
			var joins atomic.Int32
			cfg := bots.Config{Game: game, Players: c.players, OnJoin: func(error) { joins.Add(1) }}
			r := play(t, serve(t, game), cfg, func(r bots.Report) bool { return r.Errors >= 2 && r.Joined == 3 })
			if r.Err() == nil || !strings.Contains(r.Err().Error(), want) || int(joins.Load()) != c.players {
				t.Errorf("%d joins, error %v", joins.Load(), r.Err())
			}
		})
	}
}

func TestBotsThatShareAnAccountAreToldSo(t *testing.T) {
	s := serve(t, arena.Game())
	guest, err := client.Dial(t.Context(), client.Config{URLs: []string{s.URL}})
	if err != nil {
		t.Fatal(err)
	}
	defer guest.Close()
	dial := spying(func(m wire.Message, msg []byte) []byte {
		if r, _ := m.ReadRequest(); m.Op == wire.OpRequest && r.Method == wire.MethodHello {
			msg, _ = wire.AppendRequest(nil, r.ID, r.Method, wire.Hello{Protocol: wire.Version, Name: "Twin", Token: guest.Token()})
		}
		return msg
	})
	r := play(t, s, bots.Config{Game: arena.Game(), Players: 2, Dial: dial}, func(r bots.Report) bool { return r.Joined+r.Errors >= 2 })
	if r.Joined != 1 || r.Err() == nil || !strings.Contains(r.Err().Error(), "its own subject") {
		t.Errorf("%+v", r)
	}
}

func TestBotsEndWithTheirRoom(t *testing.T) {
	s := serve(t, arena.Game())
	var once sync.Once
	r := play(t, s, bots.Config{Game: arena.Game(), Players: 2}, func(r bots.Report) bool {
		if r.Joined == 2 {
			once.Do(func() { _ = s.Hub().CloseRoom(t.Context(), s.Hub().Rooms()[0].ID, "enough") })
		}
		return false
	})
	if r.Errors != 2 || !strings.Contains(r.Err().Error(), "lost its seat: enough") {
		t.Errorf("%+v", r)
	}
	r = play(t, s, bots.Config{Game: arena.Game(), Room: "gone"}, never)
	if r.Joined != 0 || !strings.Contains(r.Err().Error(), "not_found") {
		t.Errorf("%+v", r)
	}
}

// A spy shows each message, up and down, to a function that may change it.
type spy struct {
	client.Conn
	see func(m wire.Message, msg []byte) []byte
}

func spying(see func(wire.Message, []byte) []byte) client.Dialer {
	return func(ctx context.Context, url string) (client.Conn, error) {
		conn, err := client.WebSocket(nil)(ctx, url)
		return spy{conn, see}, err
	}
}

func (s spy) show(msg []byte) []byte {
	m, _ := wire.Open(msg)
	return s.see(m, msg)
}

func (s spy) Write(msg []byte) error { return s.Conn.Write(s.show(msg)) }

func (s spy) Read() ([]byte, error) {
	msg, err := s.Conn.Read()
	return s.show(msg), err
}

func TestAMismatchFailsTheRun(t *testing.T) {
	dial := spying(func(m wire.Message, msg []byte) []byte {
		if m.Op == wire.OpChecksum {
			msg[len(msg)-1] ^= 1
		}
		return msg
	})
	r := play(t, serve(t, arena.Game()), bots.Config{Game: arena.Game(), Dial: dial}, func(r bots.Report) bool { return r.Checks > 0 })
	if r.Desyncs == 0 || r.Err() == nil {
		t.Errorf("%+v", r)
	}
}

// A copy of the log from earlier on stands for what a crash leaves.
func TestLostTicks(t *testing.T) {
	s := serve(t, arena.Game())
	var (
		saved   []byte
		name    string
		savedAt entity.Tick
	)
	r := play(t, s, bots.Config{Game: arena.Game()}, func(r bots.Report) bool {
		switch rooms := s.Hub().Rooms(); {
		case r.Joined == 0 || r.Reconnects > 0:
		case name == "":
			name, savedAt = filepath.Join(s.Dir, "logs", rooms[0].ID+".thlog"), rooms[0].Tick
			saved, _ = os.ReadFile(name)
		case saved != nil && rooms[0].Tick > savedAt+240:
			s.Stop()
			if err := os.WriteFile(name, saved, 0o644); err != nil {
				t.Error(err)
			}
			saved = nil
			s.Restart(server.Config{Games: []*sim.Game{arena.Game()}})
		}
		return r.Reconnects > 0 && r.Checks > 4
	})
	if r.Err() != nil || r.LostTicks <= 0 {
		t.Errorf("%+v", r)
	}
}

func TestInputRate(t *testing.T) {
	for _, rate := range []float64{2, 20, 50} {
		t.Run("", func(t *testing.T) {
			var commands, pings atomic.Int32
			dial := spying(func(m wire.Message, msg []byte) []byte {
				switch m.Op {
				case wire.OpCommand, wire.OpShortCommand:
					commands.Add(1)
				case wire.OpPing:
					pings.Add(1)
				}
				return msg
			})
			cfg := bots.Config{Game: arena.Game(), InputRate: rate, Dial: dial}
			r := play(t, serve(t, arena.Game()), cfg, func(r bots.Report) bool { return r.Seconds >= 3 })
			// A stalled bot sends fewer, so only the upper bound is tight.
			if sent, due := r.UpMessages*r.Seconds, rate*r.Seconds; r.Err() != nil || sent > due+2 || sent < due/3 || commands.Load() <= pings.Load() {
				t.Errorf("at %v a second: %d commands, %d pings, %+v", rate, commands.Load(), pings.Load(), r)
			}
		})
	}
}

func TestBadConfigs(t *testing.T) {
	game, urls := arena.Game(), []string{"unused"}
	for want, cfg := range map[string]bots.Config{
		"need a game":       {URLs: urls},
		"cannot be negativ": {Game: game, URLs: urls, Lag: -1},
		"input rate is -1":  {Game: game, URLs: urls, InputRate: -1},
		"either join one":   {Game: game, URLs: urls, Room: "r", Rooms: 2},
		"has no bot":        {Game: sim.NewGame("empty", 1), URLs: urls},
	} {
		if _, err := bots.Run(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBotsGoThroughAQueueMatchAfterMatch(t *testing.T) {
	game := quick(new(atomic.Int32), func(send func(any)) { send(Resign{}) })
	sim.RegisterQueue(game, "three", sim.Queue{Teams: []int{3}})
	cfg := bots.Config{Game: game, Queue: "three", Rooms: 2, Players: 3}
	if r := play(t, serve(t, game), cfg, func(r bots.Report) bool { return r.Rooms >= 5 }); r.Err() != nil || r.Joined != 6 || r.Rooms < 5 {
		t.Errorf("%+v", r)
	}
}

func TestBotsVoteForARematch(t *testing.T) {
	var rounds atomic.Int32
	game := quick(&rounds, func(send func(any)) { send(Resign{}) })
	game.Room.Host, game.Room.RematchVote = sim.NoHost, true
	if r := play(t, serve(t, game), bots.Config{Game: game, Players: 3}, func(bots.Report) bool { return rounds.Load() >= 3 }); r.Err() != nil {
		t.Error(r.Err())
	}
}
