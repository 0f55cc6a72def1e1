// Package server is Tickhall's front: it accepts WebSockets, finds out who is on them, and hands
// them to a [rooms.Hub]. It also serves the pages, health checks, metrics and the admin API.
//
// A [Server] is an [http.Handler] and opens no listener of its own. Mount it in your own service,
// whose HTTP server you give to [Server.Guard], or let package cli run it.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tickhall/tickhall/internal/build"
	"github.com/tickhall/tickhall/internal/logqueue"
	"github.com/tickhall/tickhall/internal/modules"
	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/net/server/internal/ws"
	"github.com/tickhall/tickhall/net/web"
	"github.com/tickhall/tickhall/rooms"
)

// Server serves the pages at "/", the WebSocket at "/ws", games' modules under "/modules/", and "/healthz" and "/readyz".
// To mount it under a prefix, use [http.StripPrefix]. It is safe for concurrent use.
type Server struct {
	cfg       Config
	log       *slog.Logger
	flushLog  func()
	hub       *rooms.Hub
	transport *ws.Transport
	identity  *identity
	origins   origins
	bots      *botPool
	pages     http.Handler
	modules   *modules.Server
	admin     http.Handler
	tasks     *tasks
	reached   atomic.Bool // the program listens, as a request or a guarded HTTP server has shown

	warnProxy  sync.Once
	warnOrigin rate.Sometimes
	warnGate   rate.Sometimes
	warnAccept rate.Sometimes
}

// Validate reports a mistake in c without starting anything. It does not look at the store.
func (c *Config) Validate() error {
	_, _, _, err := c.parse(nil)
	if len(c.Games) > 0 {
		err = errors.Join(err, (&rooms.Config{Games: c.Games, Options: c.Options, Presets: c.Presets, Queues: c.Queues}).Validate())
	}
	return err
}

// parse gives the settings in the form that the server uses, and every mistake in them.
func (c *Config) parse(log *slog.Logger) (Limits, origins, *verifier, error) {
	limits, badLimits := c.Limits.withDefaults()
	allowed, badOrigins := parseOrigins(c.Origins)
	jwt, badJWT := newVerifier(c.JWT, log)
	return limits, allowed, jwt, errors.Join(badLimits, badOrigins, badJWT, checkAdminToken(c.AdminToken), checkPublicURL(c.PublicURL))
}

// New starts a server, and resumes the rooms that the store holds. The context bounds only the start.
func New(ctx context.Context, cfg Config) (*Server, error) {
	switch {
	case cfg.Store == nil:
		return nil, errors.New("the server has no store: set Config.Store, for example to store.OpenDisk(\"tickhall-data\", nil)")
	case cfg.Store.Shared() && cfg.PublicURL == "":
		return nil, errors.New("a cluster's nodes send clients to each other: set Config.PublicURL to where clients reach this one, such as wss://node1.game.example/ws")
	}
	s := &Server{pages: web.Play(cfg.Static), tasks: newTasks()}
	s.log, s.flushLog = logqueue.Wrap(cmp.Or(cfg.Logger, slog.Default()))
	s.warnOrigin.Interval, s.warnGate.Interval, s.warnAccept.Interval = time.Minute, time.Minute, 10*time.Second
	limits, allowed, jwt, err := cfg.parse(s.log)
	if err == nil {
		err = jwt.open(ctx)
	}
	if err != nil {
		return nil, err
	}
	cfg.Limits, s.origins = limits, allowed
	s.identity = &identity{hook: cfg.Authenticate, jwt: jwt, guests: jwt == nil || cfg.JWT.Guests, signingKey: cfg.Store.SigningKey}
	s.cfg = cfg
	s.transport = ws.New(ws.Limits{
		Message: cfg.Limits.MessageSize, Hello: cfg.Limits.MessageSize + maxToken, Backlog: cfg.Limits.Backlog,
		Ping: cfg.Limits.Ping, Silence: cfg.Limits.Silence,
		Connections: cfg.Limits.Connections, PerAddress: cfg.Limits.PerAddress,
	}, cfg.PortableReader, s.acceptFailed)
	s.bots = newBotPool(s)
	s.hub, err = rooms.New(ctx, rooms.Config{
		Games: cfg.Games, Options: cfg.Options, Presets: cfg.Presets, Queues: cfg.Queues,
		Store: cfg.Store, NoResume: cfg.NoResume, CrashFile: cfg.CrashFile,
		URL: cfg.PublicURL, Build: build.Version(), MessageSize: cfg.Limits.MessageSize,
		NewPoller: func() (socket.Poller, error) { return s.transport.NewPoller(), nil },
		Limits:    cfg.RoomLimits, Hooks: s.bots.addTo(cfg.Hooks), Logger: s.log,
		Reachable: s.reached.Load, ReviveBot: s.bots.revive, SpareBots: s.bots.spare,
	})
	close(s.bots.started)
	if err != nil {
		jwt.close()
		s.flushLog()
		return nil, err
	}
	s.admin = s.adminHandler()
	s.modules = serveModules(cfg, s.log)
	return s, nil
}

// Hub gives a back end the server's rooms: to list and inspect them, and to send them commands.
func (s *Server) Hub() *rooms.Hub { return s.hub }

// Admin is the handler for the monitor, metrics, profiles and the admin API. Keep it off the
// internet. All of it but "/metrics" needs [Config.AdminToken].
func (s *Server) Admin() http.Handler { return s.admin }

// Shutdown moves the rooms to other nodes or saves them, and closes every WebSocket, which
// [http.Server.Shutdown] does not. It returns when that is done, or soon after ctx ends.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.hub.Shutdown(ctx)
	s.modules.Close()
	s.identity.jwt.close()
	s.tasks.stop(ctx)
	s.transport.Shutdown(ctx)
	s.flushLog()
	return err
}

// ServeHTTP serves players.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.reached.Store(true)
	switch strings.TrimPrefix(r.URL.Path, "/") {
	case "ws":
		if s.admitOrigin(w, r) {
			s.accept(w, r, s.identity.authenticator)
		}
	case "healthz":
		health(w, nil)
	case "readyz":
		health(w, s.hub.Ready())
	default:
		if isUpgrade(r) {
			http.Error(w, `the WebSocket is at "ws": add /ws to the address`, http.StatusNotFound)
			return
		}
		if s.modules.Has(r.URL.Path) {
			s.modules.ServeHTTP(w, r)
			return
		}
		s.pages.ServeHTTP(w, r)
	}
}

// accept upgrades a request and gives the connection to the lobby.
func (s *Server) accept(w http.ResponseWriter, r *http.Request, auth func(*http.Request, netip.AddrPort) rooms.Authenticator) {
	if !isUpgrade(r) {
		w.Header().Set("Upgrade", "websocket")
		http.Error(w, "this address takes WebSocket connections; a proxy in front must pass on the Upgrade and Connection headers",
			http.StatusUpgradeRequired)
		return
	}
	addr := s.clientAddr(r)
	conn, err := s.transport.Accept(w, r, addr.Addr())
	if err != nil {
		s.log.Debug("connection refused", "addr", addr.Addr(), "error", err)
		return
	}
	s.hub.Accept(conn, addr.Addr(), auth(r, addr))
}

// acceptFailed tells the operator of a connection that could not be taken, or only in a costlier way.
func (s *Server) acceptFailed(err error) {
	s.warnAccept.Do(func() {
		s.log.Error("cannot take connections properly: if file descriptors have run out, raise their limit (ulimit -Hn) or lower limits.connections", "error", err)
	})
}

func isUpgrade(r *http.Request) bool {
	return strings.Contains(strings.ToLower(r.Header.Get("Upgrade")), "websocket")
}

func health(w http.ResponseWriter, err error) {
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
