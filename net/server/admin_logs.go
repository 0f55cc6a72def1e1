package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/matches"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/viewer"
)

// maxSearch is the most bytes in one condition of a search.
const maxSearch = 512

// routeLogs adds the routes that list, download and show logs, and starts the index behind them.
func (s *Server) routeLogs(mux *http.ServeMux) {
	index := matches.New(s.cfg.Store, s.log)
	ctx, done := s.tasks.start(context.Background())
	go func() {
		defer done()
		index.Run(ctx)
	}()
	mux.HandleFunc("GET /api/logs", func(w http.ResponseWriter, r *http.Request) {
		s.api(func(ctx context.Context, r *http.Request) (any, error) {
			return s.listLogs(ctx, index, r.URL.Query(), w.Header())
		}, adminTimeout).ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /api/logs/{id}", s.downloadLog)
	mux.HandleFunc("GET /replay/{id}", func(w http.ResponseWriter, r *http.Request) {
		redirect(w, "./"+strings.TrimPrefix(r.URL.EscapedPath(), "/replay/")+"/")
	})
	mux.HandleFunc("GET /replay/{id}/", s.viewLog)
}

// listLogs lists the finished logs, or with "?all" those of running and sleeping rooms too.
// The answer is an array, so what is known of the other pages goes in its headers.
func (s *Server) listLogs(ctx context.Context, index *matches.Index, params url.Values, header http.Header) ([]matches.Row, error) {
	q, err := parseLogQuery(params)
	switch {
	case err != nil:
		return nil, err
	case q == matches.Query{}:
		return s.allLogs(ctx, index, params.Has("all"))
	case params.Has("all"):
		return nil, refusal(wire.CodeBadRequest, "only finished logs can be searched and paged: leave out \"all\"")
	}
	page, err := index.Search(ctx, q)
	if err != nil {
		return nil, err
	}
	header.Set("X-Total-Count", strconv.Itoa(page.Total))
	header.Set("X-Unread-Count", strconv.Itoa(page.Unread))
	if page.Next != (matches.Cursor{}) {
		params.Set("after", page.Next.String())
		header.Set("Link", fmt.Sprintf(`<logs?%s>; rel="next"`, params.Encode()))
	}
	return page.Rows, nil
}

func (s *Server) allLogs(ctx context.Context, index *matches.Index, unfinished bool) ([]matches.Row, error) {
	rows, err := index.All(ctx, unfinished)
	if !unfinished {
		return rows, err
	}
	games := map[string]string{}
	for _, room := range s.hub.AllRooms() {
		games[room.ID] = room.Game
	}
	for i := range rows {
		if !rows[i].Finished {
			rows[i].Game = games[rows[i].Room]
		}
	}
	return rows, err
}

func parseLogQuery(params url.Values) (q matches.Query, err error) {
	read := func(name, want string, parse func(text string) bool) {
		if text := params.Get(name); len(text) > maxSearch {
			err = refusal(wire.CodeBadRequest, "%s is too long: give at most %d bytes", name, maxSearch)
		} else if text != "" && !parse(text) {
			err = refusal(wire.CodeBadRequest, "%s is %q: give %s", name, text, want)
		}
	}
	for name, dst := range map[string]*string{"q": &q.Words, "game": &q.Game, "name": &q.Name, "player": &q.Player, "result": &q.Result} {
		read(name, "", func(text string) bool {
			*dst = text
			return true
		})
	}
	for name, dst := range map[string]*int64{"min_length": &q.MinTicks, "max_length": &q.MaxTicks} {
		read(name, `a length of time with its unit, like "30s"`, func(text string) bool {
			length, _ := time.ParseDuration(text)
			*dst = int64(length.Seconds() * float64(entity.Second))
			return *dst > 0
		})
	}
	read("limit", "a number of rows, such as 50", func(text string) bool {
		q.Limit, _ = strconv.Atoi(text)
		return q.Limit > 0
	})
	read("after", "what the last page's Link header has", func(text string) (ok bool) {
		q.After, ok = matches.ParseCursor(text)
		return ok
	})
	q.Damaged = params.Has("damaged")
	read("damaged", "true, or leave it out", func(text string) bool { return text == "true" || text == "1" })
	return q, err
}

func (s *Server) openLog(ctx context.Context, room string) (io.ReadCloser, error) {
	log, err := s.cfg.Store.Read(ctx, room)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, refusal(wire.CodeNotFound, "there is no log of room %q: api/logs lists those that are kept", room)
	}
	return log, err
}

func (s *Server) downloadLog(w http.ResponseWriter, r *http.Request) {
	room := strings.TrimSuffix(r.PathValue("id"), ".thlog")
	log, err := s.openLog(r.Context(), room)
	if err != nil {
		writeError(w, err)
		return
	}
	defer log.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": room + ".thlog"}))
	if _, err := io.Copy(w, log); err != nil {
		// A download that ended cleanly would pass for a log with a torn tail.
		panic(http.ErrAbortHandler)
	}
}

// admitFramedPages lets a game's own page into the viewer's frame, where it has no cookie. The viewer
// checks the key in its address. All other requests go to guarded.
func (s *Server) admitFramedPages(guarded http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rest, viewing := strings.CutPrefix(r.URL.Path, "/replay/")
		room, rest, _ := strings.Cut(rest, "/")
		if viewing && r.Method == http.MethodGet && strings.HasPrefix(rest, "page/") {
			r.SetPathValue("id", room)
			s.viewLog(w, r)
			return
		}
		guarded.ServeHTTP(w, r)
	})
}

// viewLog serves the replay viewer's page and socket for one room's log.
func (s *Server) viewLog(w http.ResponseWriter, r *http.Request) {
	ctx, done := s.tasks.start(r.Context())
	defer done()
	room := r.PathValue("id")
	open := func(ctx context.Context) (io.ReadCloser, error) { return s.openLog(ctx, room) }
	http.StripPrefix("/replay/"+room, viewer.HandlerWithPage(open, s.cfg.Games, s.cfg.Static)).ServeHTTP(w, r.WithContext(ctx))
}
