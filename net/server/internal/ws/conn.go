package ws

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/prefetch"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/server/internal/poll"
	"github.com/tickhall/tickhall/net/server/internal/sock"
)

// maxScratch is the longest message that is framed in the poller's own buffer.
const maxScratch = 16 << 10

// Conn is a WebSocket, as a [poll.Source]. Only its owner's goroutine may use it.
type Conn struct {
	poll.Entry
	link    link
	greeted bool   // no hello is to come
	ended   bool   // nothing more is read or sent
	unread  bool   // in may hold whole frames
	in      []byte // read from the link and not yet delivered

	fragments []byte // the frames of an unfinished message
	payload   int    // bytes of payload in them

	heard       time.Duration // when bytes last came
	firstPing   time.Duration // the first and
	lastPing    time.Duration // the latest ping; they count only if after heard
	endCode     int           // for the receiver: from the peer's close frame, or wire.CloseLimit
	faultCode   websocket.StatusCode
	faultReason string

	t       *Transport
	socket  *sock.Socket // below the link, unless goroutines serve that
	lib     *library
	release func()
}

// Send gives msg to the link.
func (c *Conn) Send(msg []byte) {
	switch out := c.Scratch(); {
	case c.ended:
	case c.Unsent() > c.t.limits.Backlog:
		c.fail(Backlogged, websocket.StatusPolicyViolation,
			fmt.Sprintf("reading too slowly: over %d bytes are waiting", c.t.limits.Backlog))
	case out == nil || len(msg) > maxScratch:
		c.link.Write(appendFrame(nil, msg))
	default:
		*out = appendFrame((*out)[:0], msg)
		c.link.Write(*out)
	}
}

// Socket implements [poll.Source].
func (c *Conn) Socket() *sock.Socket { return c.socket }

// Prefetch implements [poll.Source].
func (c *Conn) Prefetch() { prefetch.Value(c) }

// Ended implements [poll.Source].
func (c *Conn) Ended() (code int, ended bool) { return c.endCode, c.ended }

// Unsent is the number of bytes that the operating system has not yet taken.
func (c *Conn) Unsent() int { return c.link.Unsent() }

// fail ends c for a fault of the peer's, which its close frame will name.
func (c *Conn) fail(cause Cause, code websocket.StatusCode, reason string) {
	c.t.cut[cause].Add(1)
	c.faultCode, c.faultReason, c.ended = code, cause.reason(reason), true
	if cause == TooBig || cause == ControlFlood || cause == Backlogged {
		c.endCode = wire.CloseLimit
	}
	c.Wake()
}

// Watch pings a silent peer, and drops one that stays silent. The drop is timed from the
// first ping, so a stall of the server's own is not held against the peer.
func (c *Conn) Watch(now time.Duration) {
	limits := &c.t.limits
	pinged := c.lastPing > c.heard
	switch {
	case c.ended:
	case pinged && now-c.firstPing >= limits.Silence-limits.Ping:
		c.fail(Silent, websocket.StatusGoingAway, fmt.Sprintf("nothing heard for %v", limits.Silence))
	case now-max(c.heard, c.lastPing) >= limits.Ping:
		if c.lastPing = now; !pinged {
			c.firstPing = now
		}
		// The library's Ping would park a goroutine until the pong.
		c.link.Write([]byte{pingFrame, 0})
	}
}

// Close hands c to a goroutine that says goodbye and frees it, within a bounded time.
func (c *Conn) Close(code int, reason string) {
	if c.release == nil {
		return
	}
	c.Leave()
	status, release := websocket.StatusCode(code), c.release
	if c.faultCode != 0 {
		status, reason = c.faultCode, c.faultReason
	}
	link, lib := c.link, c.lib
	c.ended, c.release, c.in = true, nil, nil
	ctx, cancel := context.WithTimeout(c.t.stopped, linger)
	go func() {
		defer release()
		defer cancel()
		link.Write(lib.goodbye(status, clip(reason)))
		link.Finish(ctx)
	}()
}

// clip fits reason into a close frame. Browsers fail a connection whose reason is not UTF-8.
func clip(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), maxControl-2)], "")
}
