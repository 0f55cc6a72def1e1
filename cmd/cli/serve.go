package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms/cluster"
	"github.com/tickhall/tickhall/rooms/store"
)

// off, as the admin address, means no admin listener.
const off = "off"

func (c *serveCmd) Run(ctx context.Context, e *env, parsed *kong.Context) error {
	file, err := applyConfig(c.Config, parsed, e.app)
	if err != nil {
		return err
	}
	log, flushLog := c.logger(e)
	defer flushLog()
	warnOfMisspeltVariables(parsed, log)
	cfg, err := c.serverConfig(e.app, file)
	if err != nil {
		return usageError{err}
	}
	cfg.Logger = log
	tlsConfig, err := loadTLS(c.TLSCert, c.TLSKey, log)
	if err != nil {
		return usageError{err}
	}
	if c.Check {
		return c.printSettings(e, parsed, file)
	}

	// Ports come first: a second server started by mistake must not resume the first one's rooms.
	public, err := listen("--addr", c.Addr)
	if err != nil {
		return err
	}
	defer public.Close()
	var admin net.Listener
	if c.AdminAddr != off {
		if admin, err = listen("--admin-addr", c.AdminAddr); err != nil {
			return err
		}
		defer admin.Close()
	}
	if cfg.Store, err = c.openStore(ctx, log); err != nil {
		return err
	}
	stopBy := time.Now().Add(time.Duration(c.ShutdownTimeout))
	defer func(s store.Store) { closeStore(s, stopBy, log) }(cfg.Store)
	var keptToken string
	if cfg.AdminToken == "" {
		if keptToken, err = makeAdminToken(c.Data); err != nil {
			return err
		}
		cfg.AdminToken = keptToken
	}
	if e.app.Setup != nil {
		if err := e.app.Setup(ctx, &cfg); err != nil {
			return err
		}
	}
	srv, err := server.New(ctx, cfg)
	if err != nil {
		return err
	}

	failed := make(chan error, 2)
	defer serveHTTP(public, srv, srv, tlsConfig, failed)()
	play := url.URL{Scheme: "http", Host: browsable(public), Path: "/"}
	if tlsConfig != nil {
		play.Scheme = "https"
	}
	banner := fmt.Sprintf("Play:    %s\n", &play)
	if admin != nil {
		defer serveHTTP(admin, srv, srv.Admin(), nil, failed)()
		if cfg.AdminToken != keptToken { // Setup chose another
			keptToken = ""
		}
		banner += monitorBanner(e.stdout, admin, c.Data, keptToken)
	}
	log.Info("serving", "addr", public.Addr().String(), "data", c.Data, "node", cfg.Store.NodeID())
	flushLog()
	fmt.Fprint(e.stdout, banner)
	trimCtx, stopTrimming := context.WithCancel(ctx)
	defer stopTrimming()
	go trimMemory(trimCtx)
	if e.app.Started != nil {
		go e.app.Started(ctx, srv)
	}

	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	log.Info("stopping")
	stopBy = time.Now().Add(time.Duration(c.ShutdownTimeout))
	stopCtx, cancel := context.WithDeadline(context.WithoutCancel(ctx), stopBy)
	defer cancel()
	if stopErr := srv.Shutdown(stopCtx); stopErr != nil {
		err = errors.Join(err, fmt.Errorf("stopping within --shutdown-timeout %v: %w", c.ShutdownTimeout, stopErr))
	}
	return err
}

// warnOfMisspeltVariables passes over names that are far from any flag's, since Kubernetes makes
// up its own for a service called tickhall.
func warnOfMisspeltVariables(parsed *kong.Context, log *slog.Logger) {
	const prefix = "TICKHALL_"
	var known []string
	for _, f := range parsed.Selected().Flags {
		for _, name := range f.Envs {
			known = append(known, strings.TrimPrefix(name, prefix))
		}
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if rest, ours := strings.CutPrefix(name, prefix); ours && value != "" && !slices.Contains(known, rest) && rest != "ADMIN_URL" {
			if near := nearest(rest, known); near != "" {
				log.Warn("serve does not read the variable " + name + ": did you mean " + prefix + near + "?")
			}
		}
	}
}

func (c *serveCmd) openStore(ctx context.Context, log *slog.Logger) (store.Store, error) {
	// A cluster's node keeps its admin token and crash notes there too.
	if err := os.MkdirAll(c.Data, 0o700); err != nil {
		return nil, fmt.Errorf("%w: give --data a folder that this user can write to", err)
	}
	if c.NATS == "" {
		return store.OpenDisk(c.Data, log)
	}
	return cluster.Open(ctx, cluster.Config{
		URL: c.NATS, Credentials: c.NATSCreds, CA: c.NATSCA, Cert: c.NATSCert, Key: c.NATSKey,
		Name: c.NATSName, Replicas: c.NATSReplicas, Streams: c.NATSStreams, Logger: log,
	})
}

// closeStore waits until the deadline, or half a second if that is later. A store that does not
// answer must not hold up the exit: its lock goes with the process, and its lease runs out.
func closeStore(s store.Store, deadline time.Time, log *slog.Logger) {
	closed := make(chan error, 1)
	go func() { closed <- s.Close() }()
	select {
	case err := <-closed:
		if err != nil {
			log.Warn("closing the store", "error", err)
		}
	case <-time.After(max(time.Until(deadline), 500*time.Millisecond)):
	}
}

// serverConfig checks the settings, and turns them into all of a server's config but its store and logger.
func (c *serveCmd) serverConfig(app App, file *configFile) (server.Config, error) {
	cfg := server.Config{
		Games: app.Games, Options: file.options, Presets: file.presets, Queues: file.queues,
		NoResume: c.Dev, CrashFile: filepath.Join(c.Data, "crash.txt"), PublicURL: c.PublicURL,
		Authenticate: app.Authenticate, Hooks: app.Hooks, AdminToken: c.AdminToken,
		JWT: server.JWT{
			Secret: []byte(c.JWTSecret), JWKS: c.JWTJWKS, Issuer: c.JWTIssuer, Audience: c.JWTAudience,
			NameClaim: c.JWTNameClaim, Guests: c.JWTGuests,
		},
		Static: app.Static, Origins: c.Origins, NoBots: !c.Bots, PortableReader: c.PortableReader,
	}
	cfg.Limits, cfg.RoomLimits = c.Limits.split()
	for _, p := range c.TrustedProxies {
		cfg.TrustedProxies = append(cfg.TrustedProxies, p.Prefix)
	}
	if c.JWTPublicKey != "" {
		cfg.JWT.ReadPublicKeys = func() ([]byte, error) { return readText(c.JWTPublicKey) }
	}
	if c.Static != "" {
		if err := checkStatic(c.Static, c.Data, c.Config, c.TLSKey, c.NATSCreds, c.NATSKey); err != nil {
			return cfg, err
		}
		cfg.Static = publicFiles{os.DirFS(c.Static)}
	}
	return cfg, errors.Join(c.checkAddresses(), cfg.Validate())
}

func (c *serveCmd) checkAddresses() error {
	err := checkAddr("--addr", c.Addr)
	if c.AdminAddr != off {
		err = errors.Join(err, checkAddr("--admin-addr", c.AdminAddr))
	}
	switch {
	case err != nil:
		return err
	case c.Data == "":
		return errors.New("--data is empty: name a folder, such as ./tickhall-data")
	case c.NATS != "" && c.PublicURL == "":
		return errors.New("--nats needs --public-url: the address at which clients reach this node, such as wss://node1.game.example/ws")
	case c.NATS != "" && c.Dev:
		return errors.New("--dev resumes no rooms, and a cluster's nodes must resume each other's: leave out --dev or --nats")
	}
	return nil
}

// serveHTTP serves until the function that it returns is called.
func serveHTTP(l net.Listener, s *server.Server, h http.Handler, tlsConfig *tls.Config, failed chan<- error) (stop func()) {
	srv := &http.Server{Handler: h, ReadTimeout: 30 * time.Second}
	s.Guard(srv)
	if tlsConfig != nil {
		l = server.NewTLSListener(l, tlsConfig)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		failed <- srv.Serve(l)
	}()
	return func() {
		srv.Close()
		<-done
	}
}
