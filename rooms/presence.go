package rooms

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
)

// A Player is an account that is online.
type Player struct {
	Account string `json:"account"`
	Name    string `json:"name"`
	Room    string `json:"room,omitempty"` // empty in the lobby and in a private room
}

// Players lists who is online at any node, by account. Bots and admins are left out.
func (h *Hub) Players(ctx context.Context) ([]Player, error) {
	online, err := h.online(ctx)
	players := make([]Player, len(online))
	for i, p := range online {
		players[i] = Player(p)
	}
	return players, public(err)
}

func (h *Hub) online(ctx context.Context) ([]wire.Online, error) {
	select {
	case l := <-h.presence.Next():
		return l.Players, l.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-h.ctx.Done():
		return nil, matchmake.ErrStopping
	}
}

// onlineHere asks the lobby for this node's players.
func (h *Hub) onlineHere(ctx context.Context) ([]wire.Online, error) {
	answer := make(chan []wire.Online, 1)
	h.lobby.mail.post(func() { answer <- slices.Collect(maps.Values(h.lobby.online)) })
	select {
	case players := <-answer:
		return players, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (h *Hub) playerPage(ctx context.Context, p wire.Page) (wire.PlayerPage, error) {
	all, err := h.online(ctx)
	players, next := wire.Paginate(all, p.After, p.Limit, func(p wire.Online) string { return p.Account })
	return wire.PlayerPage{Players: append([]wire.Online{}, players...), Next: next, Total: len(all)}, err
}

// listEvery is how often subscribers hear of changes.
const listEvery = 250 * time.Millisecond

func (h *Hub) keepLists() {
	publish := func(change directory.Change) { h.lobby.mail.post(func() { h.lobby.publish(change) }) }
	h.every(listEvery, func(ctx context.Context) {
		if change, some := h.dir.TakeChange(); some {
			publish(change)
		}
		h.presence.Refresh(ctx, publish)
	})
}
