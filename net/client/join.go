package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Match says what kind of room to look for or to make.
type Match struct {
	Game   string // empty for the server's first
	Preset string
	// Options sets those of the game's options that clients may. Like Params, it is a struct or a map that encodes
	// as a JSON object, or nil.
	Options any
	// Name picks out one room among the game's.
	Name string
	// Private keeps a new room out of lists and matchmaking. Others enter by its ID.
	Private bool
	// Params are what the game takes from a player who joins.
	Params any
}

// Create makes a room and takes a seat in it.
func (c *Client) Create(ctx context.Context, m Match) (*Room, error) {
	return c.match(ctx, wire.MethodCreate, m)
}

// Join takes a seat in a room that matches.
func (c *Client) Join(ctx context.Context, m Match) (*Room, error) {
	return c.match(ctx, wire.MethodJoin, m)
}

// JoinOrCreate takes a seat in a room that matches, and makes one if there is none.
func (c *Client) JoinOrCreate(ctx context.Context, m Match) (*Room, error) {
	return c.match(ctx, wire.MethodJoinOrCreate, m)
}

func (c *Client) match(ctx context.Context, method string, m Match) (*Room, error) {
	options, err := toJSON("options", m.Options)
	params, paramsErr := toJSON("parameters", m.Params)
	if err := cmp.Or(err, paramsErr); err != nil {
		return nil, err
	}
	return c.enterRoom(ctx, method, func(ticket string) any {
		return wire.Join{Game: m.Game, Preset: m.Preset, Options: options, Name: m.Name, Private: m.Private, Params: params, Ticket: ticket}
	})
}

// JoinByID takes a seat in one room. The parameters are as in [Match].
func (c *Client) JoinByID(ctx context.Context, room string, params any) (*Room, error) {
	text, err := toJSON("parameters", params)
	if err != nil {
		return nil, err
	}
	return c.enterRoom(ctx, wire.MethodJoinByID, func(ticket string) any { return wire.JoinByID{Room: room, Params: text, Ticket: ticket} })
}

// Spectate watches a room without a seat.
func (c *Client) Spectate(ctx context.Context, room string) (*Room, error) {
	return c.enterRoom(ctx, wire.MethodJoinByID, spectating(room))
}

func spectating(room string) func(string) any {
	return func(ticket string) any { return wire.JoinByID{Room: room, Spectate: true, Ticket: ticket} }
}

// Resume takes back a seat with its [Room.ResumeToken], as after a restart of this program. The client must have
// logged in to the same account. A running client resumes by itself.
func (c *Client) Resume(ctx context.Context, token string) (*Room, error) {
	return c.enterRoom(ctx, wire.MethodResume, resuming(token, 0))
}

func resuming(token string, build uint32) func(string) any {
	return func(ticket string) any { return wire.Resume{Token: token, Ticket: ticket, Build: build} }
}

func (c *Client) enterRoom(ctx context.Context, method string, params func(ticket string) any) (*Room, error) {
	r := &Room{client: c, inbox: newInbox(), settled: make(chan struct{})}
	r.seat.inbox, r.seat.due = r.inbox, map[string]time.Time{}
	if err := c.enter(ctx, r, method, params, r.seated); err != nil {
		return nil, err
	}
	return r, nil
}

// enter makes a request that takes the client from the lobby to p.
func (c *Client) enter(ctx context.Context, p place, method string, params func(ticket string) any, on handler) error {
	c.mu.Lock()
	busy := c.entering || c.place != nil
	c.entering = c.entering || !busy
	c.mu.Unlock()
	if busy {
		return &Error{Code: wire.CodeInRoom, Message: "the client is in a room, or on its way into one: leave it first"}
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.entering = false
	}()

	first, err := c.current(ctx)
	if err != nil {
		return err
	}
	l, err := c.pursue(ctx, first, time.Now(), method, params, func(l *link, value pack.Raw) error {
		if err := on(l, value); err != nil {
			return err
		}
		l.place = p
		c.mu.Lock()
		defer c.mu.Unlock()
		// In one move, or the loss of the link that is being left behind would be taken for a drop.
		if c.place = p; l != first {
			c.install(l)
		}
		return nil
	})
	if _, refused := errors.AsType[*Error](err); err != nil && (!refused || l != first) {
		// The seat may be granted yet, to a caller who has gone.
		l.abandon(err)
		<-l.drained
		c.exit(p, err)
	}
	if err == nil && c.ctx.Err() != nil {
		c.exit(p, context.Cause(c.ctx))
	}
	return err
}
