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

// botPool runs the bots that hosts ask for. Each is an ordinary client on a pipe, and ends when
// it loses its seat, which its room sees to once the last person has left.
type botPool struct {
	s *Server

	mu     sync.Mutex
	total  int
	byRoom map[string]map[int]bool // the numbers of a room's bots, which choose their names
}

func newBotPool(s *Server) *botPool {
	return &botPool{s: s, byRoom: map[string]map[int]bool{}}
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
	game := p.s.cfg.Games[slices.IndexFunc(p.s.cfg.Games, func(g *sim.Game) bool { return g.Name() == room.Game && g.Version() == room.Version })]
	free := room.Seats - room.Players
	switch {
	case game.NewBot == nil:
		return result, refusal(wire.CodeNotFound, "the game %s has no bot", room.Game)
	case free <= 0:
		return result, refusal(wire.CodeFull, "the room has no free seat")
	}
	numbers := p.reserve(room.ID, min(free, cmp.Or(int(params.Count), free)))
	if len(numbers) == 0 {
		limits := p.s.cfg.Limits
		return result, refusal(wire.CodeLimit, "this server runs at most %d bots, and %d in a room", limits.Bots, limits.RoomBots)
	}

	outcomes := make(chan error, len(numbers))
	for _, n := range numbers {
		go p.play(game, room.ID, n, outcomes)
	}
	for range numbers {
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

// reserve makes room for up to n more bots, within the limits.
func (p *botPool) reserve(room string, n int) (numbers []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	limits := p.s.cfg.Limits
	n = min(n, limits.Bots-p.total, limits.RoomBots-len(p.byRoom[room]))
	if n > 0 && p.byRoom[room] == nil {
		p.byRoom[room] = map[int]bool{}
	}
	for number := 0; len(numbers) < n; number++ {
		if !p.byRoom[room][number] {
			p.byRoom[room][number], numbers = true, append(numbers, number)
		}
	}
	p.total += n
	return numbers
}

func (p *botPool) release(room string, number int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total--
	if delete(p.byRoom[room], number); len(p.byRoom[room]) == 0 {
		delete(p.byRoom, room)
	}
}

// play runs one bot to its end, and sends the outcome of its join.
func (p *botPool) play(game *sim.Game, room string, number int, outcomes chan<- error) {
	ctx, done := p.s.tasks.start(context.Background())
	defer done()
	who := rooms.Identity{Account: botPrefix + randomID(), Name: botNames[number%len(botNames)], Bot: true}
	if round := number / len(botNames); round > 0 {
		who.Name = fmt.Sprint(who.Name, " ", round+1)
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
	p.release(room, number)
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
