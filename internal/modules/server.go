package modules

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/httpcoding"
)

// Embedded holds the modules that [Release] put into the program, if it made it.
var Embedded fs.FS

// Prefix begins the path of each module, which goes on with the game's name and rules version: "modules/arena/1.wasm".
const Prefix = "modules/"

// patience is how long a request waits for a build. Proxies give up on one after half a minute or more.
const patience = 10 * time.Second

// A Server hands out the modules of some games, and builds each in the background when it is first wanted.
type Server struct {
	log    *slog.Logger
	games  map[string]*entry
	ctx    context.Context
	cancel context.CancelFunc
	// building is held for a build, so that rooms keep some of the machine.
	building sync.Mutex
}

type entry struct {
	info  *engine.Info
	start sync.Once
	// The rest may be read once done is closed.
	done   chan struct{}
	module Module
	tag    string
	err    error
}

// NewServer offers the modules of those games that let clients run their rules.
func NewServer(games []*engine.Info, log *slog.Logger) *Server {
	s := &Server{log: log, games: map[string]*entry{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	for _, info := range games {
		if info.Predicts || info.Lockstep {
			s.games[fmt.Sprintf("%s%s/%d.wasm", Prefix, info.Name, info.Version)] = &entry{info: info, done: make(chan struct{})}
		}
	}
	if len(s.games) > 0 && Embedded == nil {
		running()
	}
	return s
}

// BuildAll begins to build every module, without waiting for a player to ask.
func (s *Server) BuildAll() {
	for _, e := range s.games {
		s.begin(e)
	}
}

// Close stops any build, and waits for it to clean up.
func (s *Server) Close() {
	s.cancel()
	s.building.Lock()
	defer s.building.Unlock()
}

func (s *Server) begin(e *entry) {
	e.start.Do(func() {
		go func() {
			defer close(e.done)
			e.module, e.err = s.obtain(e.info)
			e.tag = e.module.sum()
			if errors.Is(e.err, errNoSource) {
				e.err = fmt.Errorf(`%w: make the program with "go run . build", which puts its modules into it`, e.err)
			}
			if e.err != nil && s.ctx.Err() == nil {
				s.log.Warn("browsers will play this game without running its rules, since it has no module", "game", e.info.Name, "error", e.err)
			}
		}()
	})
}

func (s *Server) obtain(info *engine.Info) (Module, error) {
	name, began := fileName(info), time.Now()
	if Embedded != nil {
		return read(Embedded, name)
	}
	program, err := running().hash()
	if err != nil {
		return Module{}, fmt.Errorf("%w: %w", errNoSource, err)
	}
	key := program + "-" + name
	if m, err := readCached(key); err == nil {
		s.log.Debug("the module is cached", "game", info.Name)
		return m, nil
	}
	wasm, err := s.compile(info)
	if err != nil {
		return Module{}, err
	}
	m := compress(wasm, quickQuality)
	s.log.Info("built the module for browsers", "game", info.Name, "bytes", len(m.Brotli), "took", time.Since(began).Round(time.Millisecond))
	if err := writeCached(key, m); err != nil {
		s.log.Warn("cannot cache the module, so the next start builds it again", "game", info.Name, "error", err)
	}
	return m, nil
}

func (s *Server) compile(info *engine.Info) ([]byte, error) {
	s.building.Lock()
	defer s.building.Unlock()
	source, err := findSource(s.ctx, info.Origin, running())
	if err != nil {
		return nil, err
	}
	return source.compile(s.ctx, info)
}

// Has reports whether a request's path is that of a module.
func (s *Server) Has(path string) bool { return s.games[strings.TrimPrefix(path, "/")] != nil }

// ServeHTTP answers a request for a path that the server [Server.Has]: with the module, with 202 while
// that is being built, or with 404 if there will be none.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, h := s.games[strings.TrimPrefix(r.URL.Path, "/")], w.Header()
	// A game's page may be on another host, or have been sent here from another node.
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("Access-Control-Expose-Headers", "ETag")
	h.Set("Cache-Control", "no-store")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		h.Set("Allow", "GET, HEAD")
		http.Error(w, "only GET and HEAD are allowed here", http.StatusMethodNotAllowed)
		return
	}
	s.begin(e)
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	select {
	case <-ctx.Done():
		http.Error(w, "the module is being built: ask again", http.StatusAccepted)
		return
	case <-e.done:
	}
	if e.err != nil {
		// The reason names the server's files, so it stays in the log.
		http.Error(w, "the server has no module for this game, and its log says why", http.StatusNotFound)
		return
	}
	h.Set("Content-Type", "application/wasm")
	h.Set("X-Content-Type-Options", "nosniff")
	// Rules may change under one version while they are edited, so a cache asks before it uses its copy.
	h.Set("Cache-Control", "public, no-cache")
	h.Set("Vary", "Accept-Encoding")
	for _, c := range []struct {
		coding string
		body   []byte
	}{{"br", e.module.Brotli}, {"gzip", e.module.Gzip}} {
		if httpcoding.Accepted(r, c.coding) {
			h.Set("Content-Encoding", c.coding)
			h.Set("ETag", `"`+e.tag+"-"+c.coding+`"`)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(c.body))
			return
		}
	}
	if plain, err := gzip.NewReader(bytes.NewReader(e.module.Gzip)); err == nil {
		_, _ = io.Copy(w, plain) // An error means that the client has gone.
	}
}
