// Package ws carries rooms' messages over WebSockets without ever blocking a tick.
//
// The WebSocket library does the handshake, reads control frames and fragmented messages, and
// writes pongs and close frames. It never touches the socket: it is handed complete frames,
// and what it writes is queued (library.go). A whole binary frame, which is nearly all
// traffic, bypasses it.
//
// Bytes move through a link. On Linux that is a bare socket, which its owner reads when
// it polls, with TLS over it if need be. Elsewhere it is a net.Conn with a goroutine each way.
package ws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/addrkey"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/server/internal/poll"
)

// Limits are what the transport enforces. All must be positive.
type Limits struct {
	Message     int           // payload bytes in one message from a client
	Hello       int           // payload bytes in a hello; at least Message
	Backlog     int           // unsent bytes beyond which one more message ends the connection
	Ping        time.Duration // of silence before a ping, and between pings
	Silence     time.Duration // before a drop; longer than Ping
	Connections int
	PerAddress  int // loopback is exempt; an IPv6 /64 is one address
}

const (
	// linger is how long a closed connection may take to read its last bytes and hang up.
	linger = 2 * time.Second
	// maxRefusing bounds the refused connections that are kept open to hear why.
	maxRefusing = 256
	// sendBuffer keeps the kernel from queueing megabytes of stale patches for a slow
	// reader, where a room cannot see or skip them.
	sendBuffer = 128 << 10
)

// A Cause is why the transport itself refused or ended a connection.
type Cause uint8

// The causes, and their number.
const (
	TooMany Cause = iota
	TooManyFromAddress
	TooBig
	BadFrame
	ControlFlood
	Silent
	Backlogged
	Causes
)

var causes = [Causes]struct{ name, code string }{
	TooMany:            {"connections", wire.CodeLimit},
	TooManyFromAddress: {"connections_per_address", wire.CodeLimit},
	TooBig:             {"message_size", wire.CodeTooLarge},
	BadFrame:           {"bad_frame", wire.CodeMalformed},
	ControlFlood:       {"control_flood", wire.CodeRateLimit},
	Silent:             {"silence", wire.CodeTimeout},
	Backlogged:         {"backlog", wire.CodeTooSlow},
}

func (c Cause) String() string { return causes[c].name }

// reason words a close reason as the protocol does, behind an error code.
func (c Cause) reason(text string) string { return causes[c].code + ": " + text }

// Transport accepts connections and counts them. It is safe for concurrent use.
type Transport struct {
	limits    Limits
	portable  bool
	onTrouble func(error)
	epoch     time.Time
	cut       [Causes]atomic.Int64

	stopped context.Context // ends when lingering connections must go at once
	stop    context.CancelFunc
	live    sync.WaitGroup

	mu        sync.Mutex
	closing   bool
	open      int
	refusing  int
	byAddress map[netip.Addr]int
}

// New returns a transport. With portable set, it uses reader goroutines on Linux too. It calls
// onTrouble when a connection has to fall back on those, as for want of a descriptor.
func New(limits Limits, portable bool, onTrouble func(error)) *Transport {
	t := &Transport{limits: limits, portable: portable, onTrouble: onTrouble, epoch: time.Now(), byAddress: map[netip.Addr]int{}}
	t.stopped, t.stop = context.WithCancel(context.Background())
	return t
}

// NewPoller returns a poller for one owner, on the clock that this transport's connections go by.
func (t *Transport) NewPoller() *poll.Poller { return poll.New(t.now, t.limits.Ping/16) }

// Open is the number of sockets held, those that are closing included.
func (t *Transport) Open() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open
}

// Cut is how many connections were refused or ended for the cause.
func (t *Transport) Cut(c Cause) int64 { return t.cut[c].Load() }

// Accept upgrades a request from the client at addr; the caller has checked its origin.
// On an error the client has been answered.
func (t *Transport) Accept(w http.ResponseWriter, r *http.Request, addr netip.Addr) (*Conn, error) {
	release, refusal := t.admit(addrkey.Of(addr))
	if release == nil {
		w.Header().Set("Connection", "close")
		w.Header().Set("Retry-After", "5")
		http.Error(w, refusal.Error(), http.StatusServiceUnavailable)
		return nil, refusal
	}
	h, err := handshake(w, r, t.limits.Hello)
	if err != nil {
		release()
		return nil, err
	}
	c := &Conn{t: t, lib: h.lib, release: release, in: h.early, unread: len(h.early) > 0, heard: t.now()}
	c.link, c.socket = t.newLink(h.socket)
	if refusal != nil {
		// A browser hides an HTTP status from its page, but shows a close code and reason.
		c.Close(int(websocket.StatusTryAgainLater), TooMany.reason(refusal.Error()))
		return nil, refusal
	}
	return c, nil
}

// admit reserves room for a socket. With both results set, the socket may live only to be
// told of its refusal.
func (t *Transport) admit(key netip.Addr) (release func(), refusal error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.closing:
		return nil, errors.New("the server is shutting down")
	case t.open >= t.limits.Connections:
		t.cut[TooMany].Add(1)
		refusal = fmt.Errorf("the server is at its limit of %d connections", t.limits.Connections)
	case key.IsValid() && t.byAddress[key] >= t.limits.PerAddress:
		t.cut[TooManyFromAddress].Add(1)
		refusal = fmt.Errorf("your address is at its limit of %d connections", t.limits.PerAddress)
	}
	count := func(n int) {
		if refusal != nil {
			t.refusing += n
		} else {
			t.open += n
			if t.byAddress[key] += n; t.byAddress[key] == 0 {
				delete(t.byAddress, key)
			}
		}
		t.live.Add(n)
	}
	if refusal != nil && t.refusing >= maxRefusing {
		return nil, refusal
	}
	count(1)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		count(-1)
	}, refusal
}

// Shutdown refuses new connections and waits until the others, which their owners must close,
// are gone. When ctx ends it stops waiting for their peers.
func (t *Transport) Shutdown(ctx context.Context) {
	t.mu.Lock()
	t.closing = true
	t.mu.Unlock()
	gone := make(chan struct{})
	go func() {
		t.live.Wait()
		close(gone)
	}()
	select {
	case <-gone:
	case <-ctx.Done():
	}
	t.stop()
}

// now reads the monotonic clock.
func (t *Transport) now() time.Duration { return time.Since(t.epoch) }
