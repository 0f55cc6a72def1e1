package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/net/viewer"
)

type replayViewCmd struct {
	Log    string `arg:"" help:"A .thlog file, or with --nats a room's ID."`
	Listen string `default:"127.0.0.1:0" placeholder:"HOST:PORT" help:"Where to serve the viewer. By default, a free port on loopback."`
	Static string `placeholder:"DIR" help:"Draw the match with the page in this folder, as given to serve."`
	logSource
}

func (c *replayViewCmd) Run(ctx context.Context, e *env) error {
	defer c.close()
	games, err := playback.GamesOf(e.app.Games)
	if err != nil {
		return err
	}
	if err := c.use(ctx, c.Log, func(in io.ReadSeeker) error { return playback.NewPlayer(in, games).Start() }); err != nil {
		return err
	}
	static := e.app.Static
	if c.Static != "" {
		if err := checkStatic(c.Static, c.NATSCreds, c.NATSKey); err != nil {
			return err
		}
		static = publicFiles{os.DirFS(c.Static)}
	}
	listener, err := listen("--listen", c.Listen)
	if err != nil {
		return err
	}
	// A log shows hidden state and chat, so only who has the link may watch.
	prefix := "/" + rand.Text()
	open := func(ctx context.Context) (io.ReadCloser, error) { return c.open(ctx, c.Log) }
	mux := http.NewServeMux()
	mux.Handle(prefix+"/", http.StripPrefix(prefix, viewer.HandlerWithPage(open, e.app.Games, static)))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { server.Close() })()

	fmt.Fprintf(e.stdout, "http://%s%s/\n", browsable(listener), prefix)
	fmt.Fprintln(e.stderr, "Open that link to watch. Press Ctrl-C to stop.")
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
