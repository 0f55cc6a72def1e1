package faults

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/rooms"
)

var (
	errUnreachable = errors.New("the store cannot be reached")
	errReplyLost   = errors.New("the store's reply was lost")
	errDead        = errors.New("the node is dead")
)

// operationWait is how long a store keeps trying one call.
const operationWait = 5 * time.Second

// A simNode is a real hub, with all its ways to the outside in the simulation's hands.
//
// Goroutines cannot be killed or frozen. So a killed hub is one of which nothing
// reaches the store, a client or the back end any more, and a paused hub is one
// for which all of that waits. Its rooms tick on meanwhile, as a room does that
// has yet to notice.
type simNode struct {
	sim   *simulation
	url   string
	store *memStore
	hub   *rooms.Hub

	dead        atomic.Bool
	awake       gate         // shut during a pause
	linked      gate         // shut while the store is out of reach
	slowBy      atomic.Int64 // added to each append
	losesAnswer atomic.Bool  // half of all writes are stored and report an error

	mu    sync.Mutex
	pipes []*pipe
}

func (s *simulation) newNode(url string) (*simNode, error) {
	n := &simNode{sim: s, url: url}
	n.store = s.memory.open(n.route)
	var err error
	n.hub, err = rooms.New(context.Background(), rooms.Config{
		Games: theGames, Store: n.store, URL: url, Logger: s.logger(n).With("node", n.store.id),
		NewPoller: func() (socket.Poller, error) { return &poller{node: n}, nil },
		Hooks:     rooms.Hooks{Output: hookOf(n, s.witness.output), End: hookOf(n, s.witness.ended)},
	})
	return n, err
}

// Level keeps a dead node out of the log.
func (n *simNode) Level() slog.Level {
	if n.dead.Load() {
		return slog.LevelError + 1
	}
	return slog.LevelInfo
}

// leg takes a request to the store, or an answer from it.
func (n *simNode) leg(ctx context.Context, extra time.Duration) error {
	if !sleep(ctx, n.sim.delay()+extra) {
		return ctx.Err()
	}
	if n.awake.isOpen() && n.linked.isOpen() {
		return nil
	}
	if err := n.awake.wait(ctx); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, operationWait)
	defer cancel()
	if n.linked.wait(limited) != nil {
		return errors.Join(errUnreachable, ctx.Err())
	}
	return nil
}

func (n *simNode) route(ctx context.Context, o op, do func() error) error {
	sent := !n.dead.Load()
	var extra time.Duration
	if o == opAppend {
		extra = time.Duration(n.slowBy.Load()) / 2
	}
	if err := n.leg(ctx, extra); err != nil {
		return err
	}
	// A request that is on the network may arrive after its sender has died.
	if n.dead.Load() && (!sent || !n.store.shared || n.sim.coin()) {
		sleep(ctx, 100*time.Millisecond)
		return errDead
	}
	result := do()
	if err := n.leg(ctx, extra); err != nil {
		return err
	}
	if o != opRead && n.losesAnswer.Load() && n.sim.coin() {
		return errReplyLost
	}
	return result
}

// hookOf passes a node's calls of a hook on to the back end.
func hookOf[T any](n *simNode, take func(T)) func(context.Context, T) error {
	return func(ctx context.Context, value T) error {
		if err := n.awake.wait(ctx); err != nil {
			return err
		}
		if n.dead.Load() {
			return errDead
		}
		if take(value); n.sim.hookFails.Load() {
			return errors.New("the back end is down")
		}
		return nil
	}
}

func (n *simNode) accept(ctx context.Context) (client.Conn, error) {
	if err := n.awake.wait(ctx); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.dead.Load() {
		return nil, errDead
	}
	p := &pipe{node: n, wake: make(chan struct{}, 1)}
	n.pipes = append(n.pipes, p)
	n.hub.Accept(nodeEnd{p}, netip.Addr{}, func(_ context.Context, c rooms.Credentials) (rooms.Identity, error) {
		return rooms.Identity{Account: c.Name, Name: c.Name}, nil
	})
	life, end := context.WithCancel(context.Background())
	return clientEnd{p, life, end}, nil
}

func (n *simNode) severLinks() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.pipes {
		p.sever()
	}
	n.pipes = nil
}

func (n *simNode) kill() {
	if n.dead.Swap(true) {
		return
	}
	n.store.setSilent(true)
	n.severLinks()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = n.hub.Shutdown(ctx) // This only frees its goroutines, and has no time to save anything.
}

// stop does what SIGTERM does.
func (n *simNode) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
	defer cancel()
	err := errors.Join(n.hub.Shutdown(ctx), n.store.Close())
	n.kill()
	return err
}

// serve makes a call as if over the admin API, whose request and answer a fault can hold up or lose.
func (n *simNode) serve(ctx context.Context, call func() error) error {
	if err := n.awake.wait(ctx); err != nil {
		return err
	}
	result := call()
	if err := n.awake.wait(ctx); err != nil {
		return err
	}
	if n.dead.Load() {
		return errDead
	}
	return result
}

func (n *simNode) Command(ctx context.Context, room, name string, value any) error {
	return n.serve(ctx, func() error { return n.hub.Command(ctx, room, name, value) })
}

func (n *simNode) Kick(ctx context.Context, room string, player entity.PlayerID, reason string) error {
	return n.serve(ctx, func() error { return n.hub.Kick(ctx, room, player, reason) })
}

func (n *simNode) CloseRoom(ctx context.Context, room, reason string) error {
	return n.serve(ctx, func() error { return n.hub.CloseRoom(ctx, room, reason) })
}

func (n *simNode) Inspect(ctx context.Context, room string) (d rooms.Detail, err error) {
	err = n.serve(ctx, func() (err error) {
		d, err = n.hub.Inspect(ctx, room)
		return err
	})
	return d, err
}

func (n *simNode) CreateRoom(ctx context.Context, spec rooms.RoomSpec) (id string, err error) {
	err = n.serve(ctx, func() (err error) {
		id, err = n.hub.CreateRoom(ctx, spec)
		return err
	})
	return id, err
}
