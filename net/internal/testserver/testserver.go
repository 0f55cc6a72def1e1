// Package testserver runs a real server on loopback, with its logs on disk, for the tests and examples of clients.
package testserver

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/rooms/store"
)

// A Server keeps its address and its data across restarts. Its methods panic on an error.
type Server struct {
	URL string // of the WebSocket
	Dir string

	front   *httptest.Server
	running atomic.Pointer[server.Server]
	disk    store.Store
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Start runs a server, for which it supplies the store and the logger.
func Start(cfg server.Config) *Server {
	dir, err := os.MkdirTemp("", "tickhall")
	check(err)
	s := &Server{Dir: dir}
	s.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if running := s.running.Load(); running != nil {
			running.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	s.URL = "ws" + strings.TrimPrefix(s.front.URL, "http") + "/ws"
	s.Restart(cfg)
	return s
}

// Hub is that of the running server.
func (s *Server) Hub() *rooms.Hub { return s.running.Load().Hub() }

// Restart stops the server if it is running, and starts another on the same data.
func (s *Server) Restart(cfg server.Config) {
	s.Stop()
	var err error
	cfg.Logger = slog.New(slog.DiscardHandler)
	s.disk, err = store.OpenDisk(s.Dir, cfg.Logger)
	check(err)
	cfg.Store = s.disk
	running, err := server.New(context.Background(), cfg)
	check(err)
	s.running.Store(running)
}

// Stop saves the rooms, and leaves the address refusing WebSockets.
func (s *Server) Stop() {
	if running := s.running.Swap(nil); running != nil {
		check(running.Shutdown(context.Background()))
		check(s.disk.Close())
	}
}

// Close stops the server for good, and deletes its data.
func (s *Server) Close() {
	s.Stop()
	s.front.Close()
	check(os.RemoveAll(s.Dir))
}
