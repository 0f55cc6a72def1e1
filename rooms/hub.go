package rooms

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/addrkey"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
	"github.com/tickhall/tickhall/rooms/internal/queue"
	"github.com/tickhall/tickhall/rooms/internal/record"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
)

// Config is what package net/server makes a [Hub] from. Games, Store and NewPoller are required.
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
	// Queues are the operator's, by game and then by name. One may replace the game's own of that name.
	Queues map[string]map[string]sim.Queue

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

	// Reachable, if set, reports whether clients can connect yet. Until they can,
	// nobody who dropped in an earlier run loses their seat.
	Reachable func() bool
	// ReviveBot, if set, is asked about once a second to connect a built-in bot whose
	// seat is empty, as after a restart. It must not block.
	ReviveBot func(room Info, bot Seat)
	// SpareBots, if set, is how many more built-in bots can run. A queue's match that needs more is not made.
	SpareBots func() int

	Limits Limits
	Hooks  Hooks
	Logger *slog.Logger // nil for slog.Default; rooms log from their ticks, so it should not block

	// Where new rooms start counting. Tests start just below a power of two.
	firstTick entity.Tick
	firstID   entity.ID
}

// Validate reports a mistake in the games, or in their options, presets or queues.
func (c *Config) Validate() error {
	_, err := games.NewLibrary(c.Games, c.Options, c.Presets, c.Queues)
	return err
}

// A Hub is one node's lobby and rooms. It is safe for concurrent use.
type Hub struct {
	cfg    Config
	limits Limits
	log    *slog.Logger
	logs   storage.Logs
	policy record.Policy
	games  *games.Library
	epoch  time.Time // of the grid on which all ticks fall

	ctx    context.Context // ends once the rooms have stopped
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	lobby       *lobby
	rooms       *registry
	dir         *directory.Directory
	presence    *directory.Presence
	matcher     *matchmake.Matcher
	desk        *queue.Desk
	coordinator *queue.Coordinator
	count       counters
	lanes       atomic.Int64 // deals rooms out over the ticks of a patch interval

	draining atomic.Bool
	stopping atomic.Bool
	stopOnce sync.Once
	stopped  chan struct{}
	// impatient ends a little after stopping begins, and with it the wait for
	// the hook of outputs.
	impatient context.Context
	hurry     context.CancelFunc
}

const (
	// outputsWait is how long a stopping hub waits for the outputs of rooms that
	// have ended. What is left goes out after the next start.
	outputsWait = 3 * time.Second
	// announceEvery is how often other nodes are told of a change in load.
	announceEvery = 2 * time.Second
)

// New starts a hub. It returns at once, and loads the rooms that an earlier
// process left unfinished side by side. ctx bounds only the start.
func New(ctx context.Context, cfg Config) (*Hub, error) {
	if cfg.Store == nil || cfg.NewPoller == nil {
		return nil, errors.New("rooms: Config needs a Store and a NewPoller")
	}
	limits, err := cfg.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	library, err := games.NewLibrary(cfg.Games, cfg.Options, cfg.Presets, cfg.Queues)
	if err != nil {
		return nil, err
	}
	h := &Hub{
		cfg: cfg, limits: limits, log: cmp.Or(cfg.Logger, slog.Default()), games: library,
		logs: cfg.Store, policy: record.PolicyFor(cfg.Store), epoch: time.Now(), stopped: make(chan struct{}),
	}
	h.dir = directory.New(directory.Config{
		Store: cfg.Store, Clustered: cfg.Store.Shared(), URL: cfg.URL, Games: library.All(), NoResume: cfg.NoResume,
		Go: h.tasks.Go, Patient: h.patient, Logger: h.log,
	})
	h.rooms, h.presence = newRegistry(h), h.dir.NewPresence(h.onlineHere)
	h.matcher = matchmake.New(h.rooms, h.dir, limits.Rooms, limits.RoomsPerAddress)
	if err := h.setUpQueues(); err != nil {
		return nil, err
	}
	if h.lobby, err = newLobby(h); err != nil {
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancel(context.WithoutCancel(ctx))
	h.impatient, h.hurry = context.WithCancel(h.ctx)
	go h.lobby.run()
	go h.watchSteps()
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
	h.dir.Answer(h.receive)
	if err := h.announce(ctx); err != nil {
		return fmt.Errorf("announcing this node: %w", err)
	}
	entries, err := h.dir.Watch(ctx, h.ctx, h.entryChanged)
	if err != nil {
		return err
	}
	h.resumeAll(entries)
	h.tasks.Go(h.keepRooms)
	h.tasks.Go(h.keepLists)
	h.tasks.Go(h.keepLogs)
	h.tasks.Go(func() { h.desk.Run(h.ctx) })
	h.tasks.Go(func() { h.coordinator.Run(h.ctx) })
	h.tasks.Go(func() { h.every(time.Minute, func(context.Context) { h.matcher.Sweep() }) })
	if h.dir.Clustered {
		h.tasks.Go(func() { h.every(announceEvery, h.announceOrWarn) })
	}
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
func (h *Hub) Ready() error { return public(h.unready()) }

func (h *Hub) unready() error {
	if err := h.unable(); err != nil || !h.draining.Load() {
		return err
	}
	return wire.Errorf(wire.CodeUnavailable, "this node is draining")
}

// unable is why the hub cannot even send a client on to its room, or nil.
func (h *Hub) unable() error {
	switch {
	case h.stopping.Load():
		return matchmake.ErrStopping
	case h.dir.CutOff():
		return matchmake.ErrCutOff
	}
	return nil
}

func (h *Hub) announce(ctx context.Context) error {
	return h.dir.Announce(ctx, func() directory.Load {
		return directory.Load{Rooms: int(h.count.rooms.Load()), Clients: int(h.count.clients.Load()), Draining: h.stopping.Load() || h.draining.Load()}
	})
}

func (h *Hub) announceOrWarn(ctx context.Context) {
	if err := h.announce(ctx); err != nil {
		h.log.Warn("cannot tell other nodes of this one", "error", err)
	}
}

// Shutdown stops every room at its next keyframe, which is at most a second
// away. A room goes to another node if one can take it, and otherwise stays in
// the store for the next start. Clients are told to resume, and every
// connection is closed. If ctx ends first, Shutdown gives up on the rooms that
// are still saving, which then resume as after a crash.
func (h *Hub) Shutdown(ctx context.Context) error {
	h.stopOnce.Do(func() { go h.stop(ctx) })
	if err := await(ctx, h.stopped); err != nil {
		return fmt.Errorf("stopped waiting for hooks and for %d rooms to save: %w", len(h.rooms.all()), err)
	}
	return nil
}

func (h *Hub) stop(ctx context.Context) {
	defer close(h.stopped)
	h.stopping.Store(true)
	defer time.AfterFunc(outputsWait, h.hurry).Stop()
	var announced sync.WaitGroup
	announced.Go(func() { h.announceOrWarn(ctx) })
	rooms := h.rooms.all()
	for _, r := range rooms {
		r.stopping.Store(true)
	}
	for _, r := range rooms {
		_ = await(ctx, r.done) // Shutdown reports an expired ctx
	}
	for _, e := range h.rooms.allEnding() {
		_ = await(ctx, e.done)
	}
	announced.Wait()
	h.cancel()
	<-h.lobby.done
	h.tasks.Wait()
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
		if !h.dir.Leads(ctx) {
			return
		}
		if err := h.logs.Prune(h.ctx, h.limits.Logs); err != nil && h.ctx.Err() == nil {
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

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
