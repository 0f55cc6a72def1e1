package viewer

import (
	"context"
	"crypto/rand"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/web"
)

// A game's own page draws the replay in a frame. It shows players' text, and the viewer may share its origin
// with the admin API, so it runs in a sandbox. From there it can send no cookie. A random key in its
// address admits it instead, to that one replay, for as long as the viewer's page is open.
const (
	pagePrefix = "page/"
	sandbox    = "sandbox allow-scripts allow-forms"
)

// framed holds a *framing for each key.
var framed sync.Map

type framing struct {
	ctx   context.Context
	files http.Handler
	inbox chan<- delivery
}

// offerPage returns the address of the game's page, from the viewer's. It is good until ctx ends.
func offerPage(ctx context.Context, static fs.FS, inbox chan<- delivery) string {
	key := rand.Text()
	framed.Store(key, &framing{ctx, web.Play(static), inbox})
	context.AfterFunc(ctx, func() { framed.Delete(key) })
	return pagePrefix + key + "/"
}

// servePage takes a path that starts with the key.
func servePage(w http.ResponseWriter, r *http.Request, path string) {
	key, file, _ := strings.Cut(path, "/")
	found, ok := framed.Load(key)
	if !ok {
		http.Error(w, "this address lasts only while its replay is open: reload the viewer", http.StatusNotFound)
		return
	}
	f := found.(*framing)
	if file == "ws" {
		f.serveSocket(w, r)
		return
	}
	h := w.Header()
	h.Del("X-Frame-Options")
	h.Set("Content-Security-Policy", sandbox)
	h.Set("Referrer-Policy", "no-referrer")
	// To a sandboxed page, its own scripts are of another origin.
	h.Set("Access-Control-Allow-Origin", "*")
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = "/"+file, ""
	f.files.ServeHTTP(w, r)
}

func (f *framing) serveSocket(w http.ResponseWriter, r *http.Request) {
	// The sandbox has no origin to check.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // There is nobody left to tell.
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	page := newScreen(ctx, cancel, conn)
	page.framed = true
	receive(f.ctx, ctx, conn, page, f.inbox)
}

// settle starts the game's pages afresh on the tick that is shown. They keep a live room's clock, which a jump would upset.
func (s *session) settle() {
	for _, page := range s.screens {
		if page.framed {
			page.notify(wire.NoticeJoined, s.describe())
			s.snapshot(page)
		}
	}
}

// hold tells the game's pages that the room is paused whenever it does not run at its own speed.
// They then draw what they were last sent, and guess nothing beyond it.
func (s *session) hold() {
	held := s.state.Paused || s.state.Speed != 1
	for _, page := range s.screens {
		if page.framed && page.held != held {
			page.held = held
			page.notify(wire.NoticePaused, wire.Paused{Paused: held})
		}
	}
}
