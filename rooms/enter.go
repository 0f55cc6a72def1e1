package rooms

import (
	"context"
	"encoding/json"
	"net/netip"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// A role is what a client enters a room as.
type role uint8

const (
	asPlayer role = iota
	asReturning
	asSpectator
	asFollower
)

// A wish is a request to enter a room, on its way from the lobby through
// matchmaking to the room. One goroutine at a time has it.
type wish struct {
	request  uint64
	who      *Identity
	from     netip.Addr // what a room that it makes is counted under, or zero
	versions map[string]int
	role     role
	params   json.RawMessage
	token    resumeToken // of one who returns

	// A wish has a room's ID, or else a plan.
	room               string
	plan               *plan
	mayJoin, mayCreate bool

	ticket ticket          // that it came with, if any
	passed map[string]bool // rooms that would not have it
	tries  int
	join   *engine.Join // once a seat is held
}

// maxTries bounds how often a room may close or fill between holding a place
// for a client and letting it in.
const maxTries = 5

func (c *client) join(id uint64, method string, j wire.Join) error {
	if j.Name != "" {
		if err := checkText(wire.CodeBadName, "the room's name", j.Name, c.hub.limits.RoomName); err != nil {
			return err
		}
	}
	p, err := c.hub.games.plan(j, c.versions)
	if err != nil {
		return err
	}
	if _, err := joinParams(p.rules, j.Params); err != nil {
		return err
	}
	// A private room is found only by its name or its ID.
	hidden := j.Private && j.Name == ""
	w := &wish{params: j.Params, plan: p, mayJoin: method != wire.MethodCreate && !hidden, mayCreate: method != wire.MethodJoin}
	return c.enter(id, w, j.Ticket)
}

func (c *client) joinByID(id uint64, j wire.JoinByID) error {
	w := &wish{room: j.Room, params: j.Params}
	if j.Spectate {
		w.role = asSpectator
	}
	return c.enter(id, w, "")
}

func (c *client) resume(id uint64, r wire.Resume) error {
	w := &wish{role: asReturning}
	if !c.hub.signer.open(forResume, r.Token, &w.token) {
		return wire.Errorf(wire.CodeResumeRefused, "that is not a resume token of this server")
	}
	w.room = w.token.Room
	return c.enter(id, w, "")
}

func (c *client) follow(id uint64, f wire.Follow) error {
	return c.enter(id, &wish{role: asFollower, room: f.Room}, "")
}

func (c *client) enter(id uint64, w *wish, sealed string) error {
	if c.link != nil || c.entering {
		return errInRoom
	}
	if err := c.affordAnswer(); err != nil {
		return err
	}
	w.request, w.who, w.versions, w.passed = id, c.who, c.versions, map[string]bool{}
	if !c.who.Admin {
		w.from = c.from
	}
	// A ticket that is stale or meant for another request costs only a new match.
	var t ticket
	if c.hub.signer.open(forTicket, sealed, &t) && t.Account == w.who.Account && t.Wish == w.digest() && time.Now().Unix() <= t.Expires {
		w.ticket = t
	}
	return c.pursue(w)
}

// pursue finds and holds a place off the tick, and then hands the client to
// the room. It runs in the lobby.
func (c *client) pursue(w *wish) error {
	h := c.hub
	if h.stopping.Load() {
		return errStopping
	}
	if w.tries++; w.tries > maxTries {
		return wire.Errorf(wire.CodeUnavailable, "every room closed before this client could enter: try again")
	}
	err := c.offTick(func(ctx context.Context) func() {
		r, err := h.reserve(ctx, w)
		return func() {
			c.entering = false
			switch {
			case err != nil:
				c.answer(w.request, nil, err)
			case c.closed:
				r.door.release(w.role)
			case !h.lobby.handOver(c, r, func() { r.admit(c, w) }):
				c.retry(w)
			}
		}
	})
	c.entering = err == nil
	return err
}

// retry starts over for a client that its room did not let in after all.
func (c *client) retry(w *wish) {
	if c.closed {
		return
	}
	if err := c.pursue(w); err != nil {
		c.answer(w.request, nil, err)
	}
}

// reserve returns a room of this node that holds a place for the wish.
func (h *Hub) reserve(ctx context.Context, w *wish) (*room, error) {
	r, err := h.match(ctx, w)
	if err != nil {
		if w.role == asReturning && isGone(err) {
			err = errSeatGone
		}
		return nil, err
	}
	if w.role != asReturning {
		if err := h.vet(ctx, w, r); err != nil {
			r.door.release(w.role)
			return nil, err
		}
	}
	return r, nil
}

// vet asks the join hook, and works out what the game is told of the player.
func (h *Hub) vet(ctx context.Context, w *wish, r *room) (err error) {
	w.join = &engine.Join{Account: w.who.Account, Name: w.who.Name}
	if w.role == asPlayer {
		if w.join.Params, err = joinParams(r.rules, w.params); err != nil {
			return err
		}
	}
	hook := h.cfg.Hooks.Join
	if hook == nil || w.role != asPlayer && w.who.Admin {
		return nil
	}
	j := Join{
		Player: *w.who, Game: r.rules.Info().Name, Room: r.id, RoomName: r.charter.Name,
		Spectate: w.role != asPlayer, Params: w.params,
	}
	w.join.Data, err = callHook(ctx, h, "join", func() (json.RawMessage, error) {
		data, err := hook(ctx, j)
		if err != nil || j.Spectate {
			return nil, err
		}
		return r.rules.JoinData(data)
	})
	return err
}

func joinParams(rules engine.Rules, raw json.RawMessage) (checked json.RawMessage, err error) {
	params, err := object(raw)
	if err == nil {
		checked, err = rules.JoinParams(params)
	}
	if err != nil {
		return nil, wire.Errorf(wire.CodeBadParams, "%v", err)
	}
	return checked, nil
}

// nameKey is the directory's key for the room of a game that has that name.
// Keyboards differ in how they compose accents, so the name is normalised.
func nameKey(game, name string) string { return "name/" + game + "/" + norm.NFC.String(name) }

// kindKey is the directory's key for the room of a kind that is being filled.
func kindKey(kind string) string { return "kind/" + kind }

// keyOf is the one key that may name a room.
func keyOf(e storage.Room) string {
	if e.Name != "" {
		return nameKey(e.Rules.Game, e.Name)
	}
	return kindKey(readCard(e).Kind)
}

// key is what matchmaking must agree on for the wish, or "" if nothing.
func (w *wish) key() string {
	switch {
	case w.plan.Name != "":
		return nameKey(w.plan.rules.Info().Name, w.plan.Name)
	case w.mayJoin:
		return kindKey(w.plan.Kind)
	}
	return ""
}

// digest ties a ticket to the request that it was given for.
func (w *wish) digest() string {
	if w.plan == nil {
		return w.room
	}
	return digest("%q %q %t %t", w.plan.Kind, w.plan.Name, w.plan.Private, w.mayJoin)
}
