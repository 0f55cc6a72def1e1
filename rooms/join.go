package rooms

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
	"github.com/tickhall/tickhall/rooms/internal/play"
)

// A joinRequest is on its way from the lobby, through matchmaking, to a room. One goroutine at a time has it.
type joinRequest struct {
	matchmake.Request
	who    *Identity
	params json.RawMessage
	// wanted describes the room, unless the request has its ID.
	wanted *wire.Join
	tries  int
	door   *matchmake.Door // that holds its place
	barred error           // the join hook's refusal, in a queue's room
}

func (c *client) join(id uint64, method string, j wire.Join) error {
	if j.Name != "" {
		if err := wire.CheckText(wire.CodeBadName, "the room's name", j.Name, c.hub.limits.RoomName); err != nil {
			return err
		}
	}
	return c.enter(id, &joinRequest{Request: matchmake.Request{Method: method}, params: j.Params, wanted: &j}, play.Player)
}

func (c *client) joinByID(id uint64, j wire.JoinByID) error {
	role := play.Player
	if j.Spectate {
		role = play.Spectator
	}
	return c.enter(id, &joinRequest{Request: matchmake.Request{Room: j.Room}, params: j.Params}, role)
}

func (c *client) resume(id uint64, r wire.Resume) error {
	var token resumeToken
	if !c.hub.signer().open(forResume, r.Token, &token) {
		return wire.Errorf(wire.CodeResumeRefused, "that is not a resume token of this server")
	}
	j := &joinRequest{}
	j.Room, j.Seat, j.Nonce, j.Build = token.Room, token.Player, token.Nonce, r.Build
	return c.enter(id, j, play.Returning)
}

func (c *client) follow(id uint64, f wire.Follow) error {
	return c.enter(id, &joinRequest{Request: matchmake.Request{Room: f.Room}}, play.Follower)
}

func (c *client) enter(id uint64, j *joinRequest, role play.Role) error {
	if c.room != nil || c.entering {
		return errInRoom
	}
	if err := c.affordAnswer(); err != nil {
		return err
	}
	j.who, j.Versions, j.Role, j.Entrant.Request = c.who, c.versions, role, id
	j.Account, j.Name, j.Admin, j.Bot = c.who.Account, c.who.Name, c.who.Admin, c.who.Bot
	if role == play.Player {
		j.Nonce = uint32(random())
	}
	if !c.who.Admin {
		j.From = c.from
	}
	return c.seek(j)
}

// seek finds and holds a place off the tick, and then hands the client to the
// room. It runs in the lobby.
func (c *client) seek(j *joinRequest) error {
	h := c.hub
	if err := h.unable(); err != nil {
		return err
	}
	if j.tries++; j.tries > maxTries {
		return wire.Errorf(wire.CodeUnavailable, "every room closed before this client could enter: try again")
	}
	err := c.offTick(func(ctx context.Context) func() {
		r, err := h.reserve(ctx, j)
		return func() {
			c.entering, c.asked.barred = false, j.barred
			switch {
			case err != nil:
				c.answer(j.Entrant.Request, nil, err)
			case c.closed:
				j.door.Release(&j.Request)
			case !h.lobby.handOver(c, r, j.door.Private, func() { r.admit(c, j) }):
				c.retry(j)
			}
		}
	})
	c.entering = err == nil
	return err
}

// retry starts over for a client that its room did not let in after all.
func (c *client) retry(j *joinRequest) {
	if c.closed {
		return
	}
	if err := c.seek(j); err != nil {
		c.answer(j.Entrant.Request, nil, err)
	}
}

// reserve returns a room of this node that holds a place for the request.
func (h *Hub) reserve(ctx context.Context, j *joinRequest) (r *room, err error) {
	if j.wanted != nil && j.Plan == nil {
		if err := h.plan(ctx, j); err != nil {
			return nil, err
		}
	}
	err = h.matcher.Match(ctx, &j.Request, func(p directory.Promise) (err error) {
		r, err = h.visit(ctx, j, p)
		return err
	})
	switch {
	case j.Role != play.Returning && err == nil:
		if err = h.vet(ctx, j); err != nil {
			j.door.Release(&j.Request)
		}
	case j.Role != play.Returning:
	case errors.Is(err, matchmake.ErrSetAside):
		err = wire.Errorf(wire.CodeResumeRefused, "%v", err)
	case wire.CodeOf(err) == wire.CodeNotFound:
		err = play.ErrSeatGone
	}
	return r, err
}

// loadingWait is how long after a room began to load joiners of its kind wait for it.
const loadingWait = 2 * time.Second

// plan works out which kind of room a request is for.
func (h *Hub) plan(ctx context.Context, j *joinRequest) (err error) {
	j.Plan, err = callHook(ctx, h, "RegisterRoom", func() (*games.Plan, error) { return h.games.Plan(*j.wanted, j.Versions) })
	if err != nil {
		return err
	}
	if _, err := games.JoinParams(j.Plan.Rules, j.params); err != nil {
		return err
	}
	var ticket matchmake.Ticket
	if h.signer().open(forTicket, j.wanted.Ticket, &ticket) {
		j.Present(ticket)
	}
	// After a crash, only the log says who has a seat in a room.
	for _, r := range h.rooms.loading() {
		if c := h.dir.Card(r.id); c != nil && c.Kind == j.Plan.Kind {
			wait, cancel := context.WithDeadline(ctx, r.opened.Add(loadingWait))
			_ = await(wait, r.ready)
			cancel()
		}
	}
	return nil
}

// visit holds a place in one room, or fails with a redirect to its node.
func (h *Hub) visit(ctx context.Context, j *joinRequest, p directory.Promise) (*room, error) {
	r, err := h.reach(ctx, p, j.Plan, func(r *room) error {
		if j.door = r.door.Load(); j.door == nil {
			return errLeaving
		}
		return j.door.Hold(&j.Request)
	})
	if away, ok := errors.AsType[*elsewhere](err); ok {
		to := &wire.Redirect{URL: away.url}
		if j.Plan != nil {
			to.Ticket = h.signer().seal(forTicket, j.TicketTo(p.Room, away.unmade))
		}
		return nil, &wire.Error{Code: wire.CodeRedirect, Message: away.Error(), Redirect: to}
	}
	return r, err
}

// vet asks the join hook, and works out what the game is told of the player.
func (h *Hub) vet(ctx context.Context, j *joinRequest) (err error) {
	rules, plays := j.door.Rules, j.Role == play.Player
	j.Join = &engine.Join{Account: j.Account, Name: j.Name}
	if plays {
		if j.Join.Params, err = games.JoinParams(rules, j.params); err != nil {
			return err
		}
	}
	if h.cfg.Hooks.Join == nil || !plays && j.Admin {
		return nil
	}
	status := j.door.Status()
	j.Seated = plays && status.Seats(j.Account)
	j.Join.Data, err = h.askJoinHook(ctx, &j.door.Plan, Join{Player: *j.who, Room: j.door.ID, Spectate: !plays, Returning: j.Seated, Params: j.params})
	if j.barred = barring(j.door.Queue, err); j.barred != nil && plays {
		h.declineHere(absence{j.door.ID, j.Account})
	}
	return err
}

// askJoinHook fills in what a join has from its room's plan, and returns the game's join data.
func (h *Hub) askJoinHook(ctx context.Context, plan *games.Plan, join Join) (json.RawMessage, error) {
	join.Game, join.RoomName, join.Preset, join.Queue = plan.Rules.Info().Name, plan.Name, plan.Preset, plan.Queue
	join.Options = bytes.Clone(plan.Config.Options)
	return callHook(ctx, h, "join", func() (json.RawMessage, error) {
		data, err := h.cfg.Hooks.Join(ctx, join)
		if err != nil || join.Spectate {
			return nil, err
		}
		return plan.Rules.JoinData(data)
	})
}
