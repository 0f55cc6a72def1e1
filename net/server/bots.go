package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/bots"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server/internal/pipe"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

const botsCall = "bots"

var botNames = []string{
	"Aster", "Birch", "Cinder", "Dune", "Ember", "Flint", "Gale", "Hazel",
	"Indigo", "Juniper", "Kestrel", "Lichen", "Moss", "Nettle", "Onyx", "Pebble",
}

// botPool runs the bots that hosts ask for. Each is an ordinary client on a pipe, and ends with that
// pipe. If its seat is still there, as after a restart or a move, its room asks for it again.
type botPool struct {
	s *Server
	// started is closed once the server has its hub. Rooms begin to load before that.
	started chan struct{}

	mu     sync.Mutex
	total  int
	byRoom map[string][]rooms.Identity
}

func newBotPool(s *Server) *botPool {
	return &botPool{s: s, started: make(chan struct{}), byRoom: map[string][]rooms.Identity{}}
}

// addTo adds the "bots" call, unless it is turned off or the user has one of that name.
func (p *botPool) addTo(hooks rooms.Hooks) rooms.Hooks {
	if !p.s.cfg.NoBots {
		calls := map[string]rooms.Handler{botsCall: rooms.Handle(p.fill)}
		maps.Copy(calls, hooks.Calls)
		hooks.Calls = calls
	}
	return hooks
}

func (p *botPool) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.total
}

func (p *botPool) spare() int {
	if p.s.cfg.NoBots {
		return 0
	}
	return p.s.cfg.Limits.Bots - p.count()
}

type botsParams struct {
	Count uint16 `json:"count"` // 0 for every free seat
}

type botsResult struct {
	Added int `json:"added"`
}

// fill answers once each bot has a seat or has been refused one.
func (p *botPool) fill(ctx context.Context, caller rooms.Caller, params botsParams) (result botsResult, err error) {
	if caller.Room != "" && !caller.Host && !caller.Admin {
		return result, refusal(wire.CodeNotHost, "only the host may add bots")
	}
	running := p.s.hub.Rooms()
	i := slices.IndexFunc(running, func(r rooms.Info) bool { return r.ID == caller.Room })
	if i < 0 {
		return result, refusal(wire.CodeNotInRoom, "join a room before you ask for bots")
	}
	room := running[i]
	game, free := p.gameOf(room), room.Seats-room.Players
	switch {
	case game.NewBot == nil:
		return result, refusal(wire.CodeNotFound, "the game %s has no bot", room.Game)
	case free <= 0:
		return result, refusal(wire.CodeFull, "the room has no free seat")
	}
	added := p.reserve(room.ID, min(free, cmp.Or(int(params.Count), free)))
	if len(added) == 0 {
		limits := p.s.cfg.Limits
		return result, refusal(wire.CodeLimit, "this server runs at most %d bots, and %d in a room", limits.Bots, limits.RoomBots)
	}

	outcomes := make(chan error, len(added))
	for _, who := range added {
		go p.play(game, room.ID, who, outcomes)
	}
	for range added {
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case outcome := <-outcomes:
			if outcome == nil {
				result.Added++
			}
			err = cmp.Or(err, outcome)
		}
	}
	if result.Added > 0 {
		return result, nil
	}
	return result, err
}

// gameOf gives a room's game, with the bot that plays against people as its NewBot.
func (p *botPool) gameOf(room rooms.Info) *sim.Game {
	games := p.s.cfg.Games
	game := games[slices.IndexFunc(games, func(g *sim.Game) bool { return g.Name() == room.Game && g.Version() == room.Version })]
	if game.NewOpponent != nil && game.NewBot != nil {
		game = new(*game)
		game.NewBot = game.NewOpponent
	}
	return game
}

// revive connects a bot to the seat that it has, unless it is on its way there already.
func (p *botPool) revive(room rooms.Info, seat rooms.Seat) {
	game, who := p.gameOf(room), rooms.Identity{Account: seat.Account, Name: seat.Name, Bot: true}
	p.mu.Lock()
	defer p.mu.Unlock()
	running := slices.ContainsFunc(p.byRoom[room.ID], func(b rooms.Identity) bool { return b.Account == who.Account })
	if !running && !p.s.cfg.NoBots && game.NewBot != nil && p.add(room.ID, who) {
		go p.play(game, room.ID, who, make(chan error, 1))
	}
}

// reserve makes up to n more bots, within the limits, with names that the room's other bots do not have.
func (p *botPool) reserve(room string, n int) (added []rooms.Identity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for number := 0; len(added) < n && len(p.byRoom[room]) < p.s.cfg.Limits.RoomBots; number++ {
		who := rooms.Identity{Account: botPrefix + randomID(), Name: botNames[number%len(botNames)], Bot: true}
		if round := number / len(botNames); round > 0 {
			who.Name = fmt.Sprint(who.Name, " ", round+1)
		}
		if slices.ContainsFunc(p.byRoom[room], func(b rooms.Identity) bool { return b.Name == who.Name }) {
			continue
		}
		if !p.add(room, who) {
			break
		}
		added = append(added, who)
	}
	return added
}

// add counts a bot, if the node's limit allows it. The caller holds the lock.
func (p *botPool) add(room string, who rooms.Identity) bool {
	if p.total >= p.s.cfg.Limits.Bots {
		return false
	}
	p.total++
	p.byRoom[room] = append(p.byRoom[room], who)
	return true
}

func (p *botPool) release(room, account string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total--
	if p.byRoom[room] = slices.DeleteFunc(p.byRoom[room], func(b rooms.Identity) bool { return b.Account == account }); len(p.byRoom[room]) == 0 {
		delete(p.byRoom, room)
	}
}

// play runs one bot to its end, and sends the outcome of its join.
func (p *botPool) play(game *sim.Game, room string, who rooms.Identity, outcomes chan<- error) {
	ctx, done := p.s.tasks.start(context.Background())
	defer done()
	if <-p.started; p.s.hub == nil {
		return // the server failed to start
	}
	seated := false
	report, err := bots.Run(ctx, bots.Config{
		Game: game, Room: room, Seed: rand.Uint64(), URLs: []string{"ws://pipe/ws"},
		Dial: func(context.Context, string) (client.Conn, error) {
			serverEnd, clientEnd := pipe.New(p.s.cfg.Limits.Backlog)
			p.s.hub.Accept(serverEnd, netip.Addr{}, func(context.Context, rooms.Credentials) (rooms.Identity, error) { return who, nil })
			return final{clientEnd}, nil
		},
		OnJoin: func(err error) {
			if seated = err == nil; seated {
				outcomes <- nil
			}
		},
	})
	p.release(room, who.Account)
	err = errors.Join(err, report.Err())
	switch {
	case !seated:
		outcomes <- refusal(wire.CodeUnavailable, "%v", err)
	case err != nil && strings.Contains(err.Error(), "the game's bot"): // it panicked or sent nonsense; losing a seat is normal
		p.s.log.Warn("a bot failed", "room", room, "error", err)
	}
}

// final keeps a bot from trying to resume: a pipe ends only when its room has stopped or moved away.
type final struct{ client.Conn }

func (f final) Read() ([]byte, error) {
	msg, err := f.Conn.Read()
	if err != nil {
		return nil, &client.CloseError{Code: wire.CloseLeft, Reason: err.Error()}
	}
	return msg, nil
}
