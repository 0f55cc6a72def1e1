package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tickhall/tickhall/net/server/internal/ws"
)

// Guard prepares an HTTP server that will serve s or [Server.Admin]. Call it before h serves.
//
// It bounds the connections that are not WebSockets, or not yet, which a handler never sees. Where
// h leaves them unset, it also bounds a request's headers and an idle connection's life, and sends
// h's errors to the log, running out of file descriptors among them.
func (s *Server) Guard(h *http.Server) {
	g, theirs := newGate(s.cfg.Limits, s.cfg.TrustedProxies), h.ConnState
	h.ConnState = func(conn net.Conn, state http.ConnState) {
		if !g.track(conn, state) {
			s.warnGate.Do(func() {
				s.log.Warn("turning away connections: too many are open that are not WebSockets", "addr", conn.RemoteAddr().String())
			})
		}
		if theirs != nil {
			theirs(conn, state)
		}
	}
	// This is the one call that net/http makes when it starts to listen. Resumed seats' timers wait for that.
	base := h.BaseContext
	h.BaseContext = func(l net.Listener) context.Context {
		s.reached.Store(true)
		if base == nil {
			return context.Background()
		}
		return base(l)
	}
	h.ReadHeaderTimeout = cmp.Or(h.ReadHeaderTimeout, 5*time.Second)
	h.IdleTimeout = cmp.Or(h.IdleTimeout, 30*time.Second)
	h.MaxHeaderBytes = cmp.Or(h.MaxHeaderBytes, 32<<10)
	h.ErrorLog = cmp.Or(h.ErrorLog, log.New(httpErrors{s}, "", 0))
}

// httpErrors sorts what net/http logs, which it gives only as text.
type httpErrors struct{ s *Server }

func (e httpErrors) Write(line []byte) (int, error) {
	switch text := strings.TrimSpace(string(line)); {
	case strings.HasPrefix(text, "http: Accept error"):
		e.s.acceptFailed(errors.New(text))
	case strings.HasPrefix(text, "http: panic"):
		message, stack, _ := strings.Cut(text, "\n")
		e.s.log.Error(message, "stack", stack)
	default: // mostly failed TLS handshakes, which scanners cause all day
		e.s.log.Debug(text)
	}
	return len(line), nil
}

// NewTLSListener takes the place of [tls.NewListener]. Rooms read and write its connections
// themselves, where those of any other TLS listener need two goroutines each and far more CPU.
func NewTLSListener(inner net.Listener, config *tls.Config) net.Listener {
	return ws.NewTLSListener(inner, config)
}
