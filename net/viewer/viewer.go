// Package viewer shows a recorded match in the browser. It replays the log in
// Go and sends the page what a room would, so the game's own renderer draws it.
//
// It also tells the page what happened on each tick, and each entity's true fields.
//
// The viewer shows hidden state and checks nobody's right to it. Whoever
// mounts it must.
package viewer

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/web"
	"github.com/tickhall/tickhall/sim"
)

const (
	// maxBuffered bounds a log that must be held in memory to be sought.
	maxBuffered  = 256 << 20
	writeTimeout = 30 * time.Second
)

// Handler serves the viewer's page, and its WebSocket at "ws" beside it, under
// any prefix that has been stripped. It calls open once for each socket, and
// reads the log into memory unless it is an io.Seeker. A socket lasts until
// its request's context ends, and is refused to pages of other origins.
func Handler(open func(context.Context) (io.ReadCloser, error), games []*sim.Game) http.Handler {
	return HandlerWithPage(open, games, nil)
}

// HandlerWithPage is [Handler] for a game that has a page of its own, which then draws the replay.
// That page must find its files and its WebSocket by relative addresses.
//
// It runs in a sandbox, from which a browser sends no cookie. So whoever guards the handler
// must let the paths under "page/" through: each holds a key that only the viewer's page was told.
func HandlerWithPage(open func(context.Context) (io.ReadCloser, error), games []*sim.Game, static fs.FS) http.Handler {
	page := web.Viewer()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimPrefix(r.URL.Path, "/")
		if rest, ok := strings.CutPrefix(path, pagePrefix); ok {
			servePage(w, r, rest)
			return
		} else if path != "ws" {
			page.ServeHTTP(w, r)
			return
		}
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow() //nolint:errcheck // There is nobody left to tell.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()

		s, inbox := &session{}, make(chan delivery)
		var log io.ReadCloser
		if log, s.unfit = open(ctx); s.unfit == nil {
			defer log.Close()
			s.unfit = s.load(log, games)
		}
		if static != nil && s.unfit == nil {
			s.state.Page = offerPage(ctx, static, inbox)
		}
		go receive(ctx, ctx, conn, newScreen(ctx, cancel, conn), inbox)
		s.run(ctx, inbox)
	})
}

func (s *session) load(log io.Reader, games []*sim.Game) error {
	rules, err := playback.GamesOf(games)
	if err != nil {
		return err
	}
	if seeker, ok := log.(io.ReadSeeker); ok {
		if size, err := seeker.Seek(0, io.SeekEnd); err == nil {
			return s.start(func() io.ReadSeeker { return io.NewSectionReader(seekingReader{seeker}, 0, size) }, rules)
		}
	}
	data, err := io.ReadAll(io.LimitReader(log, maxBuffered+1))
	if err != nil {
		return err
	}
	if len(data) > maxBuffered {
		return fmt.Errorf("the log has more than %d MiB: download it, and open the file with replay view", maxBuffered>>20)
	}
	return s.start(func() io.ReadSeeker { return bytes.NewReader(data) }, rules)
}

// A seekingReader lets one goroutine read a log in several places.
type seekingReader struct{ io.ReadSeeker }

func (r seekingReader) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := r.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.ReadFull(r, p)
}

// A screen is one socket: the viewer's page, or the game's own in its frame. Only the session's goroutine uses it.
type screen struct {
	send   func([]byte)
	close  func()
	framed bool
	// view is nil unless the page has joined.
	view *patch.Viewer
	// held is whether a framed page was last told that the room is paused.
	held bool
}

func newScreen(ctx context.Context, cancel func(), conn *websocket.Conn) *screen {
	return &screen{close: cancel, send: func(message []byte) {
		timed, done := context.WithTimeout(ctx, writeTimeout)
		defer done()
		if len(message) > 0 && conn.Write(timed, websocket.MessageBinary, message) != nil {
			cancel()
		}
	}}
}

func (c *screen) notify(name string, value any) {
	if message, err := wire.AppendNotice(nil, name, value); err == nil {
		c.send(message)
	}
}

// A delivery is a message from a screen, or the news that it is gone.
type delivery struct {
	from    *screen
	message []byte
	gone    bool
}

// receive hands a socket's messages to its session, until one of them ends.
func receive(session, socket context.Context, conn *websocket.Conn, from *screen, inbox chan<- delivery) {
	for {
		_, message, err := conn.Read(socket)
		select {
		case inbox <- delivery{from, message, err != nil}:
		case <-session.Done():
			return
		}
		if err != nil {
			return
		}
	}
}
