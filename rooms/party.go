package rooms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
	"github.com/tickhall/tickhall/rooms/internal/queue"
)

// A partyToken is a member's copy of their party, and a searchToken of their search. With
// them a client can tell any node where it stood. Neither holds a rating, since a client can read them.
type partyToken struct {
	Account string      `json:"a"`
	Group   queue.Group `json:"g"`
}

type searchToken struct {
	Account string `json:"a"`
	ID      string `json:"i"`
	Game    string `json:"g"`
	Queue   string `json:"q"`
	Since   int64  `json:"t"`
	Expires int64  `json:"e"` // Unix seconds
}

const (
	// searchLasts is how long a search's token keeps its waiting time. A client in a queue gets a new one each second.
	searchLasts = 2 * time.Minute

	maxAttributes = 8
	maxAttribute  = 64
)

// askDesk handles a request about queues and parties, in the lobby or in a room.
func (c *client) askDesk(req wire.Request) error {
	h := c.hub
	if err := h.unable(); err != nil {
		return err
	}
	if c.caller == nil {
		account := c.who.Account
		c.caller = h.desk.Open(queue.Person{Account: account, Name: c.who.Name}, func(v queue.View, waiting int) {
			msg := wire.Notice(wire.NoticeMatchmaking, h.standing(account, v, waiting))
			c.post(func() { c.send(msg) })
		}, func() { c.post(c.evict) })
	}
	caller, account, versions := c.caller, c.who.Account, c.versions
	run := func(work func(context.Context) error) error { return c.inTurn(req, work) }
	do := func(verb queue.Verb, target string) error {
		return run(func(ctx context.Context) error {
			return caller.Do(ctx, queue.Op{Verb: verb, Target: wire.Clip(target, maxAccount)})
		})
	}
	switch req.Method {
	case wire.MethodQueue:
		return wire.Handle(req, func(_ uint64, q wire.Queue) error {
			c.asked.barred = nil
			return run(func(ctx context.Context) error { return h.enterQueue(ctx, caller, account, q, versions) })
		})
	case wire.MethodRejoin:
		return wire.Handle(req, func(_ uint64, r wire.Rejoin) error {
			if r.Search != "" && c.asked.barred != nil {
				return c.asked.barred
			}
			return run(func(ctx context.Context) error { return h.rejoin(ctx, caller, account, r) })
		})
	case wire.MethodJoinParty:
		return wire.Handle(req, func(_ uint64, j wire.JoinParty) error { return do(queue.JoinParty, j.Code) })
	case wire.MethodPartyKick:
		return wire.Handle(req, func(_ uint64, k wire.PartyKick) error { return do(queue.Kick, k.Account) })
	case wire.MethodCreateParty:
		return do(queue.CreateParty, "")
	case wire.MethodLeaveParty:
		return do(queue.LeaveParty, "")
	default:
		return do(queue.Cancel, "")
	}
}

// evict closes a client of a node that is cut off. One that is in a room is sent on by that room.
func (c *client) evict() {
	if !c.closed && c.room == nil {
		c.end(wire.CloseRetry, wire.CodeUnavailable+": this node is cut off from its cluster")
	}
}

// standing is a view as its client is told it.
func (h *Hub) standing(account string, v queue.View, waiting int) wire.Matchmaking {
	m := wire.Matchmaking{Ended: v.Ended}
	var search *queue.Search
	if g := v.Group; g != nil {
		search = g.Search
	}
	if g := v.Group; g != nil && g.Code != "" {
		token := partyToken{Account: account, Group: *g}
		token.Group.Search = nil
		m.Party = &wire.Party{Code: g.Code, Leader: g.Leader, Token: h.signer().seal(forParty, token)}
		if limit := h.cfg.MessageSize; limit > 0 && len(m.Party.Token) > limit*2/3 {
			m.Party.Token = "" // the client could not send it back, so only the nodes keep this party
		}
		for i, p := range g.Members {
			m.Party.Members = append(m.Party.Members, wire.PartyMember{Account: p.Account, Name: p.Name, Connected: v.Connected[i]})
		}
	}
	var room string
	if v.Match != nil {
		search, room = v.Match.Search, v.Match.Room
	}
	if s := search; s != nil {
		token := searchToken{Account: account, ID: s.ID, Game: s.Game, Queue: s.Queue, Since: s.Since, Expires: time.Now().Add(searchLasts).Unix()}
		m.Ended, m.Search = "", &wire.Search{
			Game: s.Game, Queue: s.Queue, Waited: max(time.Now().UnixMilli()-s.Since, 0), Waiting: waiting, Room: room, Token: h.signer().seal(forSearch, token),
		}
	}
	return m
}

func (h *Hub) enterQueue(ctx context.Context, caller *queue.Caller, account string, asked wire.Queue, versions map[string]int) error {
	q, err := h.games.Queue(asked.Game, asked.Queue)
	if err != nil {
		return err
	}
	h.awaitListings(ctx, caller.Members())
	// A seat is given back whatever the hook would say, and under the rules that its match began with.
	if _, key := h.matchOf(account); key == queue.Key(q.Game, q.Name) {
		s := &queue.Search{ID: matchmake.NewRoomID(), Game: q.Game, Queue: q.Name, Since: time.Now().UnixMilli()}
		// If the match has just ended, a search with no members is refused.
		if err := caller.Do(ctx, queue.Op{Verb: queue.Enter, Search: s}); wire.CodeOf(err) != queue.ErrPartyChanged.Code {
			return err
		}
	}
	if want, have := versions[q.Game], q.Rules.Info().Version; want != 0 && want != have {
		return games.ErrRules(q.Game, want, have)
	}
	// The desk may learn of a party only from the first refusal, as after a reload.
	for range 2 {
		var s *queue.Search
		if s, err = h.rate(ctx, q, caller.Members()); err != nil {
			return err
		}
		s.ID, s.Since = matchmake.NewRoomID(), time.Now().UnixMilli()
		if err = caller.Do(ctx, queue.Op{Verb: queue.Enter, Search: s}); wire.CodeOf(err) != queue.ErrPartyChanged.Code {
			break
		}
	}
	return err
}

// rejoin passes over a token that is not good, since the coordinator may still know where the client stood.
func (h *Hub) rejoin(ctx context.Context, caller *queue.Caller, account string, r wire.Rejoin) error {
	op := queue.Op{Verb: queue.Attach}
	var party partyToken
	if h.signer().open(forParty, r.Party, &party) && party.Account == account {
		op.Group = &party.Group
	}
	var s searchToken
	if !h.signer().open(forSearch, r.Search, &s) || s.Account != account {
		if op.Lost = r.Search != ""; r == (wire.Rejoin{}) {
			// A page may have been reloaded just as its match was found.
			room, _ := h.matchOf(account)
			c := h.dir.Card(room)
			op.Awaited = c != nil && c.Phase == wire.PhaseWaiting
		}
		return caller.Do(ctx, op)
	}
	q, err := h.games.Queue(s.Game, s.Queue)
	if err != nil {
		return errors.Join(caller.Do(ctx, op), err)
	}
	if time.Now().Unix() > s.Expires {
		s.Since = time.Now().UnixMilli()
	}
	members := caller.Members()
	if op.Group != nil {
		members = op.Group.Members
	}
	if op.Search, err = h.rate(ctx, q, members); err != nil {
		return err
	}
	op.Search.ID, op.Search.Since = s.ID, s.Since
	return caller.Do(ctx, op)
}

// rate asks the hook about each member, and gives the search that they can make together.
func (h *Hub) rate(ctx context.Context, q *games.Queue, members []queue.Person) (*queue.Search, error) {
	if largest := slices.Max(q.Teams); len(members) > largest {
		return nil, wire.Errorf(wire.CodeFull, "the party has %d members, and the queue's largest team has %d seats", len(members), largest)
	}
	s := &queue.Search{Game: q.Game, Queue: q.Name, Members: members}
	hook := h.cfg.Hooks.Rate
	if hook == nil {
		return s, nil
	}
	ratings, errs := make([]Rating, len(members)), make([]error, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() {
			ratings[i], errs[i] = callHook(ctx, h, "rate", func() (Rating, error) {
				r, err := hook(ctx, Candidate{Game: q.Game, Queue: q.Name, Account: m.Account, Name: m.Name})
				r.Attributes = maps.Clone(r.Attributes)
				return r, cmp.Or(err, r.check())
			})
		})
	}
	if asking.Wait(); cmp.Or(errs...) != nil {
		return nil, cmp.Or(errs...)
	}
	s.Attributes = ratings[0].Attributes
	for i, r := range ratings {
		if s.Rating += r.Value / float64(len(ratings)); !maps.Equal(r.Attributes, s.Attributes) {
			return nil, wire.Errorf(wire.CodeForbidden, "%s and %s cannot be matched together in this queue", members[0].Name, members[i].Name)
		}
	}
	return s, nil
}

func (r Rating) check() error {
	if math.IsNaN(r.Value) || math.IsInf(r.Value, 0) || len(r.Attributes) > maxAttributes {
		return fmt.Errorf("a rating must be a finite number with at most %d attributes, not %v with %d", maxAttributes, r.Value, len(r.Attributes))
	}
	for name, value := range r.Attributes {
		if len(name)+len(value) > maxAttribute {
			return fmt.Errorf("the attribute %.64q has more than %d bytes with its value", name, maxAttribute)
		}
	}
	return nil
}
