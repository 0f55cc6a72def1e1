package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
)

// A Queue is one of a game's ways to be matched with others.
type Queue struct {
	Name  string `json:"name"`
	Teams []int  `json:"teams"` // their sizes
}

// A Search is a place in a queue.
type Search struct {
	Game, Queue string
	Waited      time.Duration
	Waiting     int    // players in the queue
	Room        string // once a match is found, and until it starts
}

// A Ticket says which queue to join, and how to take the seat that comes of it.
type Ticket struct {
	Queue string
	Game  string // empty for the first that has the queue
	// Params are as in [Match].
	Params any
	// OnProgress, if set, hears of the search about once a second, on the goroutine that waits for it.
	OnProgress func(Search)
}

// requeueAfter gives a match that was called off the time to leave the directory.
const requeueAfter = 250 * time.Millisecond

// Queue puts the client, or the party that it leads, in a queue, and returns once it is seated in a match that has
// started. As after any join, the room's state and entities follow with the first poll.
//
// The search outlasts a lost link, and a match that is called off because someone did not come. To cancel it, end
// the context. If someone else ends it, the error is [ErrCancelled] or [ErrPartyChanged]. A client that is in another
// room when the match is found leaves that.
func (c *Client) Queue(ctx context.Context, t Ticket) (*Room, error) {
	return c.search(ctx, t, func() error {
		return c.matchmake(ctx, wire.MethodQueue, wire.Queue{Game: t.Game, Queue: t.Queue})
	})
}

// AwaitMatch is [Client.Queue] for a search that the party's leader starts, now or later, or that [Client.Rejoin] has
// found. It does not look at the ticket's Queue and Game.
func (c *Client) AwaitMatch(ctx context.Context, t Ticket) (*Room, error) {
	return c.search(ctx, t, nil)
}

// search follows a search to its end, after start has begun one if it is set.
func (c *Client) search(ctx context.Context, t Ticket, start func() error) (room *Room, err error) {
	if _, err := toJSON("parameters", t.Params); err != nil {
		return nil, err
	}
	m, busy := &c.matchmaking, false
	m.change(func() {
		if busy = m.awaited; busy {
			return
		}
		m.awaited, m.ended = true, nil
		if s := m.standing.Search; start != nil && s != nil && s.Room != "" {
			m.endSearch(nil)
		}
	})
	if busy {
		return nil, &Error{Code: wire.CodeInRoom, Message: "the client is waiting for a match already"}
	}
	defer m.change(func() { m.awaited = false })
	if start != nil {
		// A refusal leaves alone any search that the party has.
		if err = start(); err != nil && ctx.Err() == nil {
			return nil, err
		}
	}
	if err == nil {
		room, err = c.awaitRoom(ctx, t, start == nil)
	}
	if s, _ := c.Standing(); err != nil && (s.Search != nil || start != nil && ctx.Err() != nil) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unhelpfulAfter)
		defer cancel()
		// If this fails, the match is found already or the server will soon forget a client that is away.
		_ = c.matchmake(ctx, wire.MethodCancelQueue, nil)
	}
	m.change(func() { m.endSearch(nil) })
	return room, err
}

func (c *Client) awaitRoom(ctx context.Context, t Ticket, member bool) (*Room, error) {
	m := &c.matchmaking
	var told *Search
	for ctx.Err() == nil {
		m.mu.Lock()
		s, changed, ended := m.standing, m.changed, m.ended
		m.mu.Unlock()
		if s.Search != nil && s.Search != told && t.OnProgress != nil {
			t.OnProgress(*s.Search)
		}
		switch told = s.Search; {
		case ended != nil:
			return nil, ended
		case s.Search == nil && s.Party == nil && member:
			return nil, &Error{Code: wire.EndedPartyChanged, Message: "the client is in no party and no queue"}
		case s.Search != nil && s.Search.Room != "":
			room, err := c.takeSeat(ctx, s.Search.Room, t.Params)
			if err == nil || ctx.Err() != nil || c.ctx.Err() != nil || !calledOff(err) {
				return room, err
			}
			c.requeue(ctx, s.Search.Room)
			continue
		}
		select {
		case <-changed:
		case <-c.ctx.Done():
			return nil, context.Cause(c.ctx)
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// calledOff reports whether a failure to get into a match leaves the client its place in the queue.
func calledOff(err error) bool {
	final := []string{wire.LeftClosed, wire.LeftKicked, wire.CodeBadParams, wire.CodeTooLarge, wire.CodeRules, wire.CodeInRoom}
	if e, ok := errors.AsType[*Error](err); ok {
		return !slices.Contains(final, e.Code)
	}
	return passing(err)
}

// takeSeat joins a match's room, and waits there for the others.
func (c *Client) takeSeat(ctx context.Context, id string, params any) (*Room, error) {
	c.mu.Lock()
	old, _ := c.place.(*Room)
	c.mu.Unlock()
	room := old
	if old == nil || old.ID() != id {
		if old != nil {
			_ = old.Leave(ctx) // whatever the error, the client is out
		}
		var err error
		if room, err = c.joinMatch(ctx, id, params); err != nil {
			return nil, err
		}
	}
	select {
	case <-room.settled:
		if room.started.Load() {
			return room, nil
		}
		return nil, room.inbox.ended()
	case <-ctx.Done():
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), unhelpfulAfter)
		defer cancel()
		_ = room.Leave(leaving)
		return nil, ctx.Err()
	}
}

// joinMatch keeps trying a room that it cannot reach. An answer may have been lost, so the
// match may be on, and a player who queued again would be in two.
func (c *Client) joinMatch(ctx context.Context, id string, params any) (*Room, error) {
	for start := time.Now(); ; c.sleep(ctx, requeueAfter) {
		room, err := c.JoinByID(ctx, id, params)
		if err == nil || !passing(err) || ctx.Err() != nil || c.ctx.Err() != nil || time.Since(start) > c.cfg.Retry {
			return room, err
		}
	}
}

// requeue takes the search up again, with its waiting time.
func (c *Client) requeue(ctx context.Context, room string) {
	c.sleep(ctx, requeueAfter)
	m := &c.matchmaking
	m.change(func() {
		if s := m.standing.Search; s != nil && s.Room == room {
			again := *s
			again.Room = ""
			m.standing.Search, m.rejoined = &again, false
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.link; l != nil && c.ctx.Err() == nil {
		c.tasks.Go(func() { c.keepStanding(l) })
	}
}

// settle notes that a room has started or ended. It does not wait for a poll, which would use up the first callbacks.
func (r *Room) settle(started bool) {
	r.settling.Do(func() {
		r.started.Store(started)
		close(r.settled)
	})
}
