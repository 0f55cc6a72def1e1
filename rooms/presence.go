package rooms

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// presence is the list of who is online at any node. It is rebuilt only when
// someone wants it, and at most once in listEvery. Pages and changes come from
// the same builds, so a subscriber's copy cannot drift.
type presence struct {
	changed  atomic.Bool  // since the store was last told
	watchers atomic.Int64 // subscribers

	mu      sync.Mutex
	waiting []chan<- playerList // for the next build

	// Only keepPresence touches these.
	list  []wire.Online // by account
	built time.Time
}

type playerList struct {
	players []wire.Online
	err     error
}

// remotePresenceEvery is how often other nodes are asked for subscribers' sake.
const remotePresenceEvery = time.Second

// Players lists who is online at any node, by account. Bots and admins are left out.
func (h *Hub) Players(ctx context.Context) ([]storage.Player, error) {
	online, err := h.online(ctx)
	players := make([]storage.Player, len(online))
	for i, p := range online {
		players[i] = storage.Player(p)
	}
	return players, public(err)
}

func (h *Hub) online(ctx context.Context) ([]wire.Online, error) {
	next := make(chan playerList, 1)
	h.presence.mu.Lock()
	h.presence.waiting = append(h.presence.waiting, next)
	h.presence.mu.Unlock()
	select {
	case l := <-next:
		return l.players, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-h.ctx.Done():
		return nil, errStopping
	}
}

func (h *Hub) playerPage(ctx context.Context, p wire.Page) (wire.PlayerPage, error) {
	all, err := h.online(ctx)
	players, next := paginate(all, p.After, p.Limit, func(p wire.Online) string { return p.Account })
	return wire.PlayerPage{Players: append([]wire.Online{}, players...), Next: next, Total: len(all)}, err
}

func (h *Hub) keepPresence(ctx context.Context) {
	p := &h.presence
	p.mu.Lock()
	waiting := p.waiting
	p.waiting = nil
	p.mu.Unlock()

	watched := p.watchers.Load() > 0
	var err error
	told := (len(waiting) > 0 || watched || h.store.Shared()) && p.changed.Swap(false)
	if told {
		if err = h.tellPlayers(ctx); err != nil {
			p.changed.Store(true)
		}
	}
	if err == nil && (len(waiting) > 0 || watched && (told || h.store.Shared() && time.Since(p.built) >= remotePresenceEvery)) {
		err = h.listPlayers(ctx)
	}
	for _, w := range waiting {
		w <- playerList{p.list, err}
	}
}

// tellPlayers gives the store this node's players.
func (h *Hub) tellPlayers(ctx context.Context) error {
	var players []storage.Player
	done := make(chan struct{})
	h.lobby.mail.post(func() {
		for _, p := range h.lobby.online {
			players = append(players, storage.Player(p))
		}
		close(done)
	})
	if err := await(ctx, done); err != nil {
		return err
	}
	return h.store.SetPlayers(ctx, players)
}

// listPlayers rebuilds the list, and tells subscribers the difference.
func (h *Hub) listPlayers(ctx context.Context) error {
	players, err := h.store.Players(ctx)
	if err != nil {
		return err
	}
	list := make([]wire.Online, len(players))
	for i, p := range players {
		list[i] = wire.Online(p)
	}
	// Of an account's several connections, one in a room is shown.
	slices.SortFunc(list, func(a, b wire.Online) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(b.Room, a.Room), cmp.Compare(a.Name, b.Name))
	})
	list = slices.CompactFunc(list, func(a, b wire.Online) bool { return a.Account == b.Account })

	var change lobbyChange
	old := h.presence.list
	for _, p := range list {
		for ; len(old) > 0 && old[0].Account < p.Account; old = old[1:] {
			change.PlayersGone = append(change.PlayersGone, old[0].Account)
		}
		if len(old) == 0 || old[0] != p {
			change.Players = append(change.Players, p)
		}
		if len(old) > 0 && old[0].Account == p.Account {
			old = old[1:]
		}
	}
	for _, p := range old {
		change.PlayersGone = append(change.PlayersGone, p.Account)
	}
	h.presence.list, h.presence.built = list, time.Now()
	h.lobby.mail.post(func() { h.lobby.publish(change) })
	return nil
}
