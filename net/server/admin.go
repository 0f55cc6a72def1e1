package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/web"
	"github.com/tickhall/tickhall/rooms"
)

const (
	maxAdminBody = 1 << 20
	// These bound a request that waits on a room or the store, unless it gives a time-out of its own.
	adminTimeout = 10 * time.Second
	drainTimeout = 2 * time.Minute
)

func (s *Server) adminHandler() http.Handler {
	mux := http.NewServeMux()
	for pattern, f := range map[string]apiFunc{
		"GET /api/rooms":               s.listRooms,
		"POST /api/rooms":              s.createRoom,
		"POST /api/notices":            s.notify,
		"GET /api/queues":              s.listQueues,
		"GET /api/rooms/{id}":          s.inspectRoom,
		"POST /api/rooms/{id}/kick":    s.kick,
		"POST /api/rooms/{id}/close":   s.closeRoom,
		"POST /api/rooms/{id}/command": s.command,
		"POST /api/rooms/{id}/retry":   s.retryRoom,
		"GET /api/nodes":               s.listNodes,
		"GET /api/players":             s.listPlayers,
		"GET /api/stats":               s.stats,
	} {
		mux.Handle(pattern, s.api(f, adminTimeout))
	}
	mux.Handle("POST /api/drain", s.api(s.drain, drainTimeout))
	s.routeLogs(mux)
	mux.HandleFunc("GET /ws", func(w http.ResponseWriter, r *http.Request) { s.acceptAdmin(w, r, true) })
	mux.HandleFunc("GET /debug/pprof", func(w http.ResponseWriter, _ *http.Request) { redirect(w, "./pprof/") })
	mux.HandleFunc("GET /debug/pprof/{name...}", serveProfile)
	mux.Handle("GET /{$}", web.Monitor())
	mux.Handle("GET /{file}", web.Monitor())

	guarded, metrics := s.admitFramedPages(s.adminOnly(mux)), s.metricsHandler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/") { // a prefix was stripped with its slash
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = "/"+r.URL.Path, "/"+r.URL.EscapedPath()
		}
		if r.URL.Path == "/metrics" {
			metrics.ServeHTTP(w, r)
			return
		}
		guarded.ServeHTTP(w, r)
	})
}

// An apiFunc answers a request with a value that encodes as JSON.
type apiFunc func(ctx context.Context, r *http.Request) (any, error)

func (s *Server) api(f apiFunc, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		timeout := timeout
		if given := r.URL.Query().Get("timeout"); given != "" {
			if timeout, _ = time.ParseDuration(given); timeout <= 0 {
				writeError(w, refusal(wire.CodeBadRequest, `timeout is %q: give a length of time with its unit, like "30s"`, given))
				return
			}
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, maxAdminBody)
		value, err := f(ctx, r)
		if r.Method == http.MethodPost {
			if _, refused := errors.AsType[*rooms.Error](err); !refused && errors.Is(err, context.DeadlineExceeded) {
				err = refusal(wire.CodeTimeout, "the request was not confirmed within %v, and may or may not have taken effect", timeout)
			}
			s.log.Info("admin request", "path", r.URL.Path, "addr", r.RemoteAddr, "ok", err == nil)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, value)
	})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // only the client's going can fail it
}

var statuses = map[string]int{
	wire.CodeUnauthorized: http.StatusUnauthorized,
	wire.CodeForbidden:    http.StatusForbidden,
	wire.CodeNotFound:     http.StatusNotFound,
	wire.CodeRefused:      http.StatusConflict,
	wire.CodeWrongPhase:   http.StatusConflict,
	wire.CodeLimit:        http.StatusTooManyRequests,
	wire.CodeUnavailable:  http.StatusServiceUnavailable,
	wire.CodeTimeout:      http.StatusGatewayTimeout,
	wire.CodeInternal:     http.StatusInternalServerError,
}

func writeError(w http.ResponseWriter, err error) {
	code := wire.CodeInternal
	if refused, ok := errors.AsType[*rooms.Error](err); ok {
		code = refused.Code
	} else if errors.Is(err, context.DeadlineExceeded) {
		code = wire.CodeTimeout
	}
	writeJSON(w, cmp.Or(statuses[code], http.StatusBadRequest),
		map[string]any{"error": map[string]string{"code": code, "message": err.Error()}})
}

// readJSON decodes a request's body, which may be empty. The example shows its right shape.
func readJSON(r *http.Request, dst any, example string) error {
	body, err := io.ReadAll(r.Body)
	// PowerShell starts a file with a byte-order mark.
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); err == nil && len(body) > 0 {
		dec := json.NewDecoder(bytes.NewReader(body))
		dec.DisallowUnknownFields()
		if err = dec.Decode(dst); err == nil && dec.InputOffset() < int64(len(body)) {
			err = errors.New("more follows the object")
		}
	}
	if err != nil {
		return refusal(wire.CodeBadRequest, "the body must be JSON like %s: %v", example, err)
	}
	return nil
}

// nothing is the answer to a request that has no result.
var nothing = struct{}{}

// array makes an empty list encode as [], not null.
func array[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// listRooms lists this node's running rooms, or with "?all" every room that the service has.
func (s *Server) listRooms(_ context.Context, r *http.Request) (any, error) {
	if r.URL.Query().Has("all") {
		return array(s.hub.AllRooms()), nil
	}
	return array(s.hub.Rooms()), nil
}

func (s *Server) listNodes(ctx context.Context, _ *http.Request) (any, error) {
	return s.hub.Operator().Nodes(ctx)
}

// inspectRoom wakes a room that sleeps. With "?peek" it does not, and reaches a room on any node.
func (s *Server) inspectRoom(ctx context.Context, r *http.Request) (any, error) {
	if r.URL.Query().Has("peek") {
		return s.hub.Operator().Peek(ctx, r.PathValue("id"))
	}
	return s.hub.Inspect(ctx, r.PathValue("id"))
}

func (s *Server) kick(ctx context.Context, r *http.Request) (any, error) {
	const example = `{"player": 3, "reason": "cheating"}`
	var body struct {
		Player entity.PlayerID
		Reason string
	}
	if err := readJSON(r, &body, example); err != nil {
		return nil, err
	}
	if body.Player == 0 {
		return nil, refusal(wire.CodeBadRequest, "name a player from the room's roster, as in %s", example)
	}
	return nothing, s.hub.Operator().Kick(ctx, r.PathValue("id"), body.Player, body.Reason)
}

func (s *Server) closeRoom(ctx context.Context, r *http.Request) (any, error) {
	var body struct{ Reason string }
	if err := readJSON(r, &body, `{"reason": "maintenance"}`); err != nil {
		return nil, err
	}
	return nothing, s.hub.Operator().CloseRoom(ctx, r.PathValue("id"), body.Reason)
}

func (s *Server) retryRoom(ctx context.Context, r *http.Request) (any, error) {
	var body struct{ FromKeyframe bool }
	if err := readJSON(r, &body, `{"fromKeyframe": true}`); err != nil {
		return nil, err
	}
	if body.FromKeyframe {
		return s.hub.RewindRoom(ctx, r.PathValue("id"))
	}
	return nothing, s.hub.RetryRoom(ctx, r.PathValue("id"))
}

func (s *Server) command(ctx context.Context, r *http.Request) (any, error) {
	const example = `{"name": "grant", "params": {"amount": 5}}`
	body := struct {
		Name   string
		Params json.RawMessage
	}{Params: json.RawMessage("{}")}
	if err := readJSON(r, &body, example); err != nil {
		return nil, err
	}
	if body.Name == "" {
		return nil, refusal(wire.CodeBadRequest, "name a server-only command, as in %s", example)
	}
	return nothing, s.hub.Command(ctx, r.PathValue("id"), body.Name, body.Params)
}

func (s *Server) listPlayers(ctx context.Context, _ *http.Request) (any, error) {
	players, err := s.hub.Operator().Players(ctx)
	return array(players), err
}

func (s *Server) drain(ctx context.Context, _ *http.Request) (any, error) {
	moved, err := s.hub.Drain(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = refusal(wire.CodeTimeout, "time ran out with %d rooms moved and %d still here: the node takes no new rooms, so drain it again or stop it", moved, s.hub.Stats().Rooms)
	}
	return map[string]int{"moved": moved}, err
}
