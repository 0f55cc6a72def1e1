package rooms

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/addrkey"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
)

// Config is what a [Hub] is made from. Games, Store and NewPoller are required.
type Config struct {
	// Games may hold several rules versions of one game. New rooms use the
	// highest, unless a client asks for another.
	Games []*sim.Game
	// Options are the operator's, by game: a JSON object laid over the game's
	// defaults and presets.
	Options map[string]json.RawMessage
	// Presets are the operator's, by game and then by name: a JSON object laid
	// over Options. A name may be new, or one of the game's own.
	Presets map[string]map[string]json.RawMessage

	// Store stays the caller's, to close after [Hub.Shutdown].
	Store     store.Store
	NewPoller func() (socket.Poller, error)

	// URL is where other nodes send clients to reach this one.
	URL string
	// Build names this program in the logs that it records.
	Build string
	// CrashFile is where the runtime is told to report a fatal error, so that
	// the next start can tell which room caused it. The setting is the whole
	// process's. Without it, a room that kills the process is always resumed.
	CrashFile string
	// NoResume leaves the rooms of earlier runs as they are in the store.
	NoResume bool

	// MessageSize is the transport's limit on a client's message, in bytes. Clients are told of it.
	MessageSize int

	Limits Limits
	Hooks  Hooks
	Logger *slog.Logger // nil for slog.Default; rooms log from their ticks, so it should not block

	// Where new rooms start counting. Tests start just below a power of two.
	firstTick entity.Tick
	firstID   entity.ID
}

// A Hub is one node's lobby and rooms. It is safe for concurrent use.
type Hub struct {
	cfg    Config
	limits Limits
	log    *slog.Logger
	store  store.Store
	node   string
	signer signer
	games  library
	epoch  time.Time // of the grid on which all ticks fall

	ctx    context.Context // ends once the rooms have stopped
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	lobby    *lobby
	catalog  *catalog
	presence presence
	matching keyLocks
	quota    quota
	count    counters
	lanes    atomic.Int64 // deals rooms out over the ticks of a patch interval

	draining atomic.Bool
	stopping atomic.Bool // set with mu held
	stopOnce sync.Once
	// impatient ends a little after stopping begins, and with it the wait for
	// the hook of outputs.
	impatient context.Context
	hurry     context.CancelFunc

	announcing sync.Mutex
	announced  storage.Node
	stopped    chan struct{}

	mu      sync.Mutex
	rooms   map[string]*room     // from the start of loading to the end of saving
	ended   map[string]time.Time // lately, so that a late ticket does not make them again
	tending map[string]*errand   // rooms that this node is finding a home for
}

// outputsWait is how long a stopping hub waits for the outputs of rooms that
// have ended. What is left goes out after the next start.
const outputsWait = 3 * time.Second

// New starts a hub. On a store that is not shared it returns once the rooms
// that an earlier process left unfinished are running again. ctx bounds only
// the start.
func New(ctx context.Context, cfg Config) (*Hub, error) {
	if cfg.Store == nil || cfg.NewPoller == nil {
		return nil, errors.New("rooms: Config needs a Store and a NewPoller")
	}
	limits, err := cfg.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	games, err := newLibrary(cfg)
	if err != nil {
		return nil, err
	}
	h := &Hub{
		cfg: cfg, limits: limits, log: cmp.Or(cfg.Logger, slog.Default()), games: games,
		store: cfg.Store, node: cfg.Store.NodeID(), signer: cfg.Store.SigningKey(), epoch: time.Now(),
		catalog: newCatalog(), matching: keyLocks{locks: map[string]*keyLock{}}, stopped: make(chan struct{}),
		rooms: map[string]*room{}, ended: map[string]time.Time{}, tending: map[string]*errand{},
	}
	h.quota = quota{limit: limits.RoomsPerAddress, exists: h.catalog.has, made: map[netip.Addr][]madeRoom{}}
	if h.lobby, err = newLobby(h); err != nil {
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancel(context.WithoutCancel(ctx))
	h.impatient, h.hurry = context.WithCancel(h.ctx)
	go h.lobby.run()
	if err := h.start(ctx); err != nil {
		return nil, errors.Join(err, h.Shutdown(ctx))
	}
	return h, nil
}

func (h *Hub) start(ctx context.Context) error {
	if h.cfg.CrashFile != "" {
		if err := h.watchCrashes(ctx, h.cfg.CrashFile); err != nil {
			h.log.Error("a room that kills the process will not be noticed", "error", err)
		}
	}
	if err := h.announce(ctx); err != nil {
		return fmt.Errorf("announcing this node: %w", err)
	}
	entries, err := h.store.Rooms(ctx)
	if err != nil {
		return fmt.Errorf("reading the room directory: %w", err)
	}
	for _, e := range entries {
		h.list(e)
	}
	changes, err := h.store.WatchRooms(h.ctx)
	if err != nil {
		return fmt.Errorf("watching the room directory: %w", err)
	}
	h.tasks.Go(func() { h.watch(changes) })
	if err := h.resumeAll(ctx, entries); err != nil {
		return err
	}
	h.tasks.Go(h.keepRooms)
	h.tasks.Go(h.keepLists)
	h.tasks.Go(h.keepLogs)
	h.tasks.Go(func() { h.every(countsAtLeast, func(context.Context) { h.quota.sweep() }) })
	return nil
}

// Accept takes over a new connection, whose hello auth will judge. The rooms
// that it makes count toward the limit for its address, unless that is loopback
// or the zero Addr.
func (h *Hub) Accept(conn socket.Conn, from netip.Addr, auth Authenticator) {
	h.count.clients.Add(1)
	c := &client{hub: h, conn: conn, from: addrkey.Of(from), auth: auth}
	if !h.lobby.mail.post(func() { h.lobby.greet(c) }) {
		c.close(wire.CloseShutdown, reasonStopping)
	}
}

// Ready is nil while the hub takes new players and rooms.
func (h *Hub) Ready() error {
	if err := h.unready(); err != nil {
		return public(err)
	}
	return nil
}

func (h *Hub) unready() *wire.Error {
	switch {
	case h.stopping.Load():
		return errStopping
	case h.draining.Load():
		return wire.Errorf(wire.CodeUnavailable, "this node is draining")
	}
	return nil
}

// Shutdown stops every room at its next keyframe, which is at most a second
// away. A room goes to another node if one can take it, and otherwise stays in
// the store for the next start. Clients are told to resume, and every
// connection is closed. If ctx ends first, Shutdown gives up on the rooms that
// are still saving, which then resume as after a crash.
func (h *Hub) Shutdown(ctx context.Context) error {
	h.stopOnce.Do(func() { go h.stop(ctx) })
	select {
	case <-h.stopped:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("stopped waiting for hooks and for %d rooms to save: %w", len(h.running()), ctx.Err())
	}
}

func (h *Hub) stop(ctx context.Context) {
	defer close(h.stopped)
	h.mu.Lock()
	h.stopping.Store(true)
	h.mu.Unlock()
	defer time.AfterFunc(outputsWait, h.hurry).Stop()
	var announced sync.WaitGroup
	announced.Go(func() { h.announceOrWarn(ctx) })
	rooms := h.running()
	for _, r := range rooms {
		r.mail.post(func() { r.stopping = true })
	}
	for _, r := range rooms {
		_ = await(ctx, r.done) // Shutdown reports an expired ctx
	}
	announced.Wait()
	h.cancel()
	<-h.lobby.done
	h.tasks.Wait()
}

// running lists this node's rooms, in no order.
func (h *Hub) running() []*room {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.rooms))
}

func (h *Hub) local(id string) *room {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.rooms[id]
}

// patient bounds one call to a hook or the store.
func (h *Hub) patient() (context.Context, context.CancelFunc) {
	return context.WithTimeout(h.ctx, h.limits.Hook)
}

// every calls f at each interval until the hub has stopped.
func (h *Hub) every(interval time.Duration, f func(context.Context)) {
	t := time.NewTicker(interval)
	defer t.Stop()
	for await(h.ctx, t.C) == nil {
		ctx, cancel := h.patient()
		f(ctx)
		cancel()
	}
}

func (h *Hub) keepLogs() {
	prune := func(ctx context.Context) {
		// Looking at every log is work, and in a cluster one node's is enough.
		if nodes, _ := h.store.Nodes(ctx); slices.ContainsFunc(nodes, func(n storage.Node) bool { return n.ID < h.node }) {
			return
		}
		if err := h.store.Prune(h.ctx, h.limits.Logs); err != nil && h.ctx.Err() == nil {
			h.log.Warn("cannot delete old logs", "error", err)
		}
	}
	prune(h.ctx)
	h.every(time.Minute, prune)
}

func await[T any](ctx context.Context, c <-chan T) error {
	select {
	case <-c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
