package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
)

const defaultAdminURL = "ws://127.0.0.1:7361/ws"

// adminDialer keeps a follower on the admin listeners. A cluster redirects to a node's public
// address, where the token must not go, so each redirect tries the next admin listener instead.
type adminDialer struct {
	urls []string

	mu        sync.Mutex
	redirects int
	last      string // the latest redirect's address
}

func (d *adminDialer) dial(ctx context.Context, address string) (client.Conn, error) {
	if !slices.Contains(d.urls, address) {
		d.mu.Lock()
		d.redirects, d.last = d.redirects+1, address
		address = d.urls[d.redirects%len(d.urls)]
		d.mu.Unlock()
	}
	return client.WebSocket(nil)(ctx, address)
}

// missing names the room's node, once every admin listener has been tried. A nil dialer misses none.
func (d *adminDialer) missing() error {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.redirects <= len(d.urls) {
		return nil
	}
	return fmt.Errorf("the room runs on the node at %s: add that node's admin listener to --admin-url", d.last)
}

// follow tries as an ordinary client, unless it was given admin listeners, and then as an admin.
func (c *replayFollowCmd) follow(ctx context.Context, e *env, f *following) error {
	admins := c.AdminURL
	if len(admins) == 0 {
		urls, err := socketURLs(c.URL)
		if err != nil {
			return err
		}
		err = f.run(ctx, e, client.Config{URLs: urls}, nil)
		if f.Streams > 0 || !errors.Is(err, &client.Error{Code: wire.CodeForbidden}) && !errors.Is(err, client.ErrUnauthorized) {
			return err
		}
		if !onLoopback(urls) {
			return fmt.Errorf("%w: give the server's admin listener as --admin-url", err)
		}
		admins = []string{defaultAdminURL}
	}
	urls, err := socketURLs(admins)
	if err != nil {
		return usagef("--admin-url is %q: give the server's admin listener, such as http://127.0.0.1:7361", admins)
	}
	token := c.AdminToken
	if token == "" && onLoopback(urls) {
		token, _ = readAdminToken(c.Data)
	}
	if token == "" {
		return errors.New("following this room needs the admin token: give --admin-token, or --data with the server's data folder")
	}
	dialer := &adminDialer{urls: urls}
	if err = f.run(ctx, e, client.Config{URLs: urls, Admin: token, Dial: dialer.dial}, dialer); err != nil && f.Streams == 0 {
		return fmt.Errorf("following as an admin, through the admin listener that --admin-url names: %w", err)
	}
	return err
}

// onLoopback keeps the local server's token from being sent to another unasked.
func onLoopback(urls []string) bool {
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
			return false
		}
	}
	return true
}
