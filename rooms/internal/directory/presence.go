package directory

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

// remotePresenceEvery is how often other nodes are asked for subscribers' sake.
const remotePresenceEvery = time.Second

// Presence is the list of who is online at any node. It is rebuilt only when
// someone wants it, and only by Refresh. Pages and changes come from the same
// builds, so a subscriber's copy cannot drift.
type Presence struct {
	// Changed is the lobby's to set when its players have.
	Changed atomic.Bool
	// Watchers is the lobby's count of subscribers.
	Watchers atomic.Int64

	d     *Directory
	local func(context.Context) ([]wire.Online, error)

	mu      sync.Mutex
	waiting []chan<- PlayerList // for the next build

	// Only Refresh touches these.
	list  []wire.Online // by account
	built time.Time
}

// A PlayerList is who is online, by account, or why that is not known.
type PlayerList struct {
	Players []wire.Online
	Err     error
}

// NewPresence takes a function that lists this node's players.
func (d *Directory) NewPresence(local func(context.Context) ([]wire.Online, error)) *Presence {
	return &Presence{d: d, local: local}
}

// Next gives the list that the next Refresh builds.
func (p *Presence) Next() <-chan PlayerList {
	next := make(chan PlayerList, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, next)
	return next
}

// Refresh does whatever is due, and gives publish what has changed. One goroutine calls it at intervals.
func (p *Presence) Refresh(ctx context.Context, publish func(Change)) {
	p.mu.Lock()
	waiting := p.waiting
	p.waiting = nil
	p.mu.Unlock()

	watched := p.Watchers.Load() > 0
	var err error
	told := (len(waiting) > 0 || watched || p.d.Clustered) && p.Changed.Swap(false)
	if told {
		if err = p.tell(ctx); err != nil {
			p.Changed.Store(true)
		}
	}
	if err == nil && (len(waiting) > 0 || watched && (told || p.d.Clustered && time.Since(p.built) >= remotePresenceEvery)) {
		err = p.rebuild(ctx, publish)
	}
	for _, w := range waiting {
		w <- PlayerList{p.list, err}
	}
}

// tell gives the store this node's players.
func (p *Presence) tell(ctx context.Context) error {
	online, err := p.local(ctx)
	if err != nil {
		return err
	}
	players := make([]storage.Player, len(online))
	for i, o := range online {
		players[i] = storage.Player(o)
	}
	return p.d.store.SetPlayers(ctx, players)
}

func (p *Presence) rebuild(ctx context.Context, publish func(Change)) error {
	players, err := p.d.store.Players(ctx)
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
	publish(difference(p.list, list))
	p.list, p.built = list, time.Now()
	return nil
}

func difference(old, list []wire.Online) (change Change) {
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
	return change
}
