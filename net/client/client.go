// Package client connects a Go program to a Tickhall server.
//
// [Dial] gives a [Client], which lists rooms and enters one at a time. A [Room] mirrors the entities that the player
// may see, and calls callbacks, when its owner calls [Room.Poll], [Room.Until] or [Room.Run]. So a game loop reads
// the world without locks, and nothing changes in the middle of a frame.
//
// In the background the client follows redirects within a cluster, checks its mirror against the server's checksum,
// and takes its seat back after a lost link. No command is applied twice.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
)

// Config says where to connect, and as whom. Only URLs is needed.
type Config struct {
	// URLs are the addresses of a server, or of some nodes of a cluster, such as "ws://127.0.0.1:7360/ws".
	URLs []string

	// Name is a guest's nickname, and Token is [Client.Token] from an earlier visit, to be the same guest again.
	Name, Token string
	// JWT comes from a studio's own back end. If NewJWT is set it is asked instead, for every connection, so that a
	// seat can outlast a token. While the client is reconnecting, an error from it only fails that attempt.
	JWT    string
	NewJWT func(context.Context) (string, error)
	// Admin is the server's admin token, which lets a client watch any room and see all of it.
	// It is good only on the admin listener, so URLs must name that.
	Admin string
	// Rules names, by game, the only rules version that this program can play.
	Rules map[string]int

	// Retry is how long to go on reconnecting without success: by default a minute, and if negative not at all.
	Retry time.Duration
	// Dial opens connections. It defaults to WebSocket(nil).
	Dial Dialer
}

// A Client is one player's connection. Its methods are safe for concurrent use. A request waits while the client is
// reconnecting, and fails with [ErrLinkLost] if the link goes after it was sent.
type Client struct {
	cfg    Config
	ctx    context.Context // ends when the client does, with the cause
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup

	handshake atomic.Int64 // how long the last connection took to open and be greeted, as a time.Duration
	tooBig    atomic.Int64 // the size of a message for which a link was closed, or 0

	subscribing sync.Mutex // keeps an unsubscription from overtaking the next subscription

	matchmaking matchmaking

	mu        sync.Mutex
	link      *link         // nil while reconnecting
	up        chan struct{} // closed while link is set
	welcome   welcome
	entering  bool
	place     place // nil in the lobby
	lobby     *subscription
	mailboxes []*mailbox
	hearing   *link // the one whose messages from the back end count
}

// A place is a room that the client plays in, watches or follows.
type place interface {
	// receive is called on a link's goroutine, so it must not wait.
	receive(m wire.Message, whole []byte) error
	end(err error)
}

type welcome struct {
	Account string      `json:"account"`
	Name    string      `json:"name"`
	Token   string      `json:"token"`
	Games   []Game      `json:"games"`
	Limits  wire.Limits `json:"limits"`

	ShortCommands bool `json:"shortCommands"`
}

const attemptTimeout = 10 * time.Second

// Dial connects to the first of the addresses that answers, and logs in. The context bounds only this call.
func Dial(ctx context.Context, cfg Config) (*Client, error) {
	if len(cfg.URLs) == 0 {
		return nil, errors.New(`no address to connect to: set Config.URLs, for example to "ws://127.0.0.1:7360/ws"`)
	}
	if cfg.Dial == nil {
		cfg.Dial = WebSocket(nil)
	}
	cfg.URLs, cfg.Retry = slices.Clone(cfg.URLs), cmp.Or(cfg.Retry, time.Minute)
	c := &Client{cfg: cfg, up: make(chan struct{})}
	c.matchmaking.rejoining, c.matchmaking.changed = make(chan struct{}, 1), make(chan struct{})
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	var errs []error
	for _, url := range cfg.URLs {
		l, err := c.connect(ctx, url, attemptTimeout)
		if err == nil {
			c.adopt(l, false)
			return c, nil
		}
		if errs = append(errs, err); !passing(err) || ctx.Err() != nil {
			break
		}
	}
	c.Close()
	return nil, errors.Join(errs...)
}

// Close gives up the client's seat, party and search, if it has a link, and frees the client.
func (c *Client) Close() {
	c.fail(ErrClosed)
	c.tasks.Wait()
}

// fail ends the client. Each link closes itself when it sees that.
func (c *Client) fail(err error) {
	c.mu.Lock()
	c.cancel(err)
	c.mu.Unlock()
	c.exit(nil, context.Cause(c.ctx))
}

// exit returns to the lobby from p, or from anywhere if p is nil.
func (c *Client) exit(p place, err error) {
	c.mu.Lock()
	if p == nil || p == c.place {
		p, c.place = c.place, nil
	}
	c.mu.Unlock()
	if p != nil {
		p.end(err)
	}
}

func (c *Client) self() welcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.welcome
}

// Account is the player's lasting ID.
func (c *Client) Account() string { return c.self().Account }

// Name is the player's name, as the server took it.
func (c *Client) Name() string { return c.self().Name }

// Token brings a guest's account back, as [Config.Token]. Keep it secret.
func (c *Client) Token() string { return c.self().Token }

// Games lists what the server runs.
func (c *Client) Games() []Game { return c.self().Games }

// connect opens a link and says hello. The timeout begins once there is a JWT.
func (c *Client) connect(ctx context.Context, url string, timeout time.Duration) (_ *link, err error) {
	hello := wire.Hello{
		Protocol: wire.Version, Name: c.cfg.Name, Token: cmp.Or(c.Token(), c.cfg.Token),
		JWT: c.cfg.JWT, Admin: c.cfg.Admin, Rules: c.cfg.Rules, PongWaits: true,
	}
	if c.cfg.NewJWT != nil {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		if hello.JWT, err = c.cfg.NewJWT(ctx); err != nil {
			return nil, fmt.Errorf("%w: %w", errNoJWT, err)
		}
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := c.cfg.Dial(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: check that a server runs, and that this is its address for players: %w", url, err)
	}
	l, err := c.newLink(conn, url)
	if err != nil {
		return nil, err
	}
	var w welcome
	if err := l.fetch(ctx, wire.MethodHello, hello, &w); err != nil {
		l.cut(err)
		return nil, fmt.Errorf("hello to %s: %w", url, err)
	}
	c.handshake.Store(int64(time.Since(start)))
	l.short.Store(w.ShortCommands)
	l.allowance.Store(newAllowance(w.Limits, int(c.tooBig.Load())))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.welcome = w
	return l, nil
}

// adopt makes l the link for requests. A redirect can race with reconnecting to the lobby: then the link that has a
// seat stays.
func (c *Client) adopt(l *link, seated bool) {
	c.mu.Lock()
	if c.link == nil || seated {
		c.install(l)
	} else {
		l.cut(errMoved)
	}
	c.mu.Unlock()
	// It may have ended before anyone would have noticed.
	if l.ctx.Err() != nil {
		c.lost(l)
	}
}

// install needs c.mu.
func (c *Client) install(l *link) {
	if c.link == nil {
		close(c.up)
	} else {
		c.link.cut(errMoved)
	}
	c.link = l
	if s := c.lobby; s != nil {
		c.tasks.Go(func() { s.renew(l) })
	}
	c.tasks.Go(func() { c.keepStanding(l) })
}

// current waits for a link.
func (c *Client) current(ctx context.Context) (*link, error) {
	for c.ctx.Err() == nil {
		c.mu.Lock()
		l, up := c.link, c.up
		c.mu.Unlock()
		if l != nil && l.ctx.Err() == nil {
			return l, nil
		} else if l != nil {
			c.lost(l)
			continue
		}
		select {
		case <-up:
		case <-c.ctx.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, context.Cause(c.ctx)
}

func (c *Client) call(ctx context.Context, method string, params, result any) error {
	l, err := c.current(ctx)
	if err != nil {
		return err
	}
	return l.fetch(ctx, method, params, result)
}
