package rooms

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
	"github.com/tickhall/tickhall/rooms/internal/play"
	"github.com/tickhall/tickhall/rooms/internal/queue"
)

// A Candidate is a player who is entering a queue, alone or with a party.
type Candidate struct {
	Game    string `json:"game"`
	Queue   string `json:"queue"`
	Account string `json:"account"`
	Name    string `json:"name"`
}

// A Rating is what matching knows of a player. No client is told of it.
type Rating struct {
	Value float64 `json:"value"`
	// Attributes must be equal among all the players of a match, such as a region.
	// There may be 8, each of up to 64 bytes with its name.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// A Ticket is a player or a party that waits in a queue.
type Ticket struct {
	Accounts   []string
	Rating     float64 // the mean of its players'
	Attributes map[string]string
	Waited     time.Duration
}

// A Match has the tickets of each of its queue's teams. The game's bots take the seats that are left.
type Match [][]Ticket

// A Matcher makes matches of the tickets that wait in a queue, which it gets oldest
// first, whatever their attributes. It runs four times a second, on one node of a
// cluster. The tickets that it leaves out wait on.
type Matcher func(ctx context.Context, tickets []Ticket) []Match

// QueueInfo describes a queue.
type QueueInfo struct {
	Game  string `json:"game"`
	Name  string `json:"name"`
	Teams []int  `json:"teams"`
	// Waiting counts the players in it, on all nodes. Only the node that makes the matches knows that; the others say 0.
	Waiting int `json:"waiting"`
}

// Queues lists the queues of all games.
func (h *Hub) Queues() (infos []QueueInfo) {
	waiting := h.coordinator.Waiting()
	for _, q := range h.games.Queues {
		infos = append(infos, QueueInfo{Game: q.Game, Name: q.Name, Teams: slices.Clone(q.Teams), Waiting: waiting[queue.Key(q.Game, q.Name)]})
	}
	return infos
}

func (h *Hub) setUpQueues() error {
	rules := map[string]*queue.Rule{}
	for _, q := range h.games.Queues {
		rule := &queue.Rule{Queue: q.Queue, HasBot: q.Rules.Info().HasBot}
		if matcher := h.cfg.Hooks.Matchers[q.Name]; matcher != nil {
			rule.Custom = h.customRule(matcher)
		}
		rules[queue.Key(q.Game, q.Name)] = rule
	}
	for _, name := range slices.Sorted(maps.Keys(h.cfg.Hooks.Matchers)) {
		if _, err := h.games.Queue("", name); err != nil {
			return fmt.Errorf("Hooks.Matchers: %w", err)
		}
	}
	h.desk = queue.NewDesk(h.dir.Node, h.exchange)
	h.coordinator = queue.NewCoordinator(queue.Config{
		Rules: rules, Party: h.limits.Party, Clustered: h.dir.Clustered, MatchOf: h.matchOf, Book: h.bookMatch, Decline: h.decline, Logger: h.log,
		Leads: func(ctx context.Context) bool { return h.coordinatorNode(ctx) == h.dir.Node && h.unable() == nil },
	})
	return nil
}

func (h *Hub) coordinatorNode(ctx context.Context) string {
	if !h.dir.Clustered {
		return h.dir.Node
	}
	nodes, _ := h.dir.Callable(ctx) // without the list, no other node is known
	return nodes[0]
}

func (h *Hub) exchange(ctx context.Context, x *queue.Exchange) (*queue.Reply, error) {
	answer, err := h.callNode(ctx, h.coordinatorNode(ctx), nodeCall{Exchange: x})
	return answer.Reply, err
}

// customRule gives a user's matcher copies of the tickets, and finds the ones that it gives back.
func (h *Hub) customRule(matcher Matcher) func(context.Context, []queue.Ticket) ([]queue.Teams, error) {
	return func(ctx context.Context, waiting []queue.Ticket) (all []queue.Teams, err error) {
		ctx, cancel := context.WithTimeout(ctx, h.limits.Hook)
		defer cancel()
		tickets, index := make([]Ticket, len(waiting)), make(map[string]int, len(waiting))
		for i, t := range waiting {
			tickets[i], index[t.Accounts[0]] = Ticket{slices.Clone(t.Accounts), t.Rating, maps.Clone(t.Attributes), t.Waited}, i
		}
		matches, err := callHook(ctx, h, "matcher", func() ([]Match, error) { return matcher(ctx, tickets), nil })
		for _, match := range matches {
			teams := make(queue.Teams, len(match))
			for team := range match {
				for _, t := range match[team] {
					i, ok := index[cmp.Or(t.Accounts...)]
					if !ok {
						return nil, fmt.Errorf("a match has a ticket of %q, which is not in the queue", t.Accounts)
					}
					teams[team] = append(teams[team], i)
				}
			}
			all = append(all, teams)
		}
		return all, err
	}
}

// matchOf finds the unfinished match in which an account has a seat or a reservation.
func (h *Hub) matchOf(account string) (room, key string) {
	for _, c := range h.dir.RoomsOf(account) {
		if c.Queue != "" && c.Phase != wire.PhaseOver && c.Entry.State != storage.SetAside {
			return c.ID, queue.Key(c.Game, c.Queue)
		}
	}
	return "", ""
}

// bookMatch makes the room of a match, and waits until this node's copy of the directory shows it.
func (h *Hub) bookMatch(ctx context.Context, key string, teams [][]*queue.Search) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, h.limits.Hook)
	defer cancel()
	game, name, _ := strings.Cut(key, "/")
	q, err := h.games.Queue(game, name)
	if err != nil {
		return "", err
	}
	room, err := h.book(ctx, booking{Game: game, Preset: q.Preset, Queue: name, Guests: guestsOf(q, teams), Within: h.limits.Arrival})
	for deadline := time.Now().Add(time.Second); err == nil && h.dir.Card(room) == nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	return room, err
}

// An absence is a player who will not come to their match. It may travel to another node.
type absence struct{ Room, Account string }

// decline tells a match's room of an absence. If that fails, the room finds out by waiting.
func (h *Hub) decline(ctx context.Context, room, account string) {
	ctx, cancel := context.WithTimeout(ctx, h.limits.Hook)
	defer cancel()
	if c := h.dir.Card(room); c != nil {
		_, _ = h.callNode(ctx, c.Entry.Node, nodeCall{Decline: &absence{room, account}})
	}
}

func (h *Hub) declineHere(a absence) {
	if r := h.rooms.get(a.Room); r != nil {
		r.mail.post(func() {
			if r.door.Load() != nil && r.fate == running {
				r.play.Decline(a.Account)
			}
		})
	}
}

// equipBots asks the join hook for the data of a match's bots, who are seated before they connect.
func (h *Hub) equipBots(ctx context.Context, b booking, plan *games.Plan) ([]play.Guest, error) {
	guests, errs := slices.Clone(b.Guests), make([]error, len(b.Guests))
	var asking sync.WaitGroup
	for i := range guests {
		if g := &guests[i]; g.Bot != "" && h.cfg.Hooks.Join != nil {
			asking.Go(func() {
				g.Data, errs[i] = h.askJoinHook(ctx, plan, Join{Player: Identity{Account: g.Account, Name: g.Bot, Bot: true}, Room: b.ID})
			})
		}
	}
	if asking.Wait(); cmp.Or(errs...) != nil {
		return nil, wire.Errorf(wire.CodeForbidden, "the join hook did not let a bot in: %v", cmp.Or(errs...))
	}
	return guests, nil
}

func guestsOf(q *games.Queue, teams [][]*queue.Search) (guests []play.Guest) {
	bots := 0
	for t, searches := range teams {
		first, team := len(guests), entity.Team(t+1)
		if len(teams) == 1 {
			team = 0
		}
		for _, s := range searches {
			party := len(guests) + 1
			for _, m := range s.Members {
				guests = append(guests, play.Guest{Account: m.Account, Team: team, Party: party})
			}
		}
		for len(guests)-first < q.Teams[t] {
			bots++
			guests = append(guests, play.Guest{Account: wire.BuiltInBot + matchmake.NewRoomID(), Team: team, Bot: fmt.Sprint("Bot ", bots)})
		}
	}
	return guests
}
