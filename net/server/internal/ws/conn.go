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
)

// maxScratch is the longest message that is framed in the poller's own buffer.
const maxScratch = 16 << 10

// A link moves a connection's bytes. Only finish may block.
type link interface {
	// read returns what has arrived, which may be nothing, and whether the link is still up. The last
	// of it came at a time in Unix nanoseconds, which is 0 if the link cannot tell.
	read(b []byte) (n int, at int64, up bool)
	// write returns how much of b the link took, and whether it is still up. What it did not
	// take must be the start of what it is offered next.
	write(b []byte) (n int, up bool)
	// unsent is how many of the bytes that write took are still in this process.
	unsent() int
	// descriptor is a socket for epoll to watch, or -1.
	descriptor() int
	// finish sends rest, waits for the peer to hang up, and frees the link. It gives up
	// when ctx ends. The wait matters: closing a socket with unread input resets it, and a
	// reset can destroy the close frame before the peer has read it.
	finish(ctx context.Context, rest []byte)
}

// Conn is a WebSocket, as a [poll.Source]. Only its owner's goroutine may use it.
type Conn struct {
	poll.Entry
	link    link
	greeted bool   // no hello is to come
	ended   bool   // nothing more is read or sent
	unread  bool   // in may hold whole frames
	in      []byte // read from the link and not yet delivered
	backlog []byte // whole frames, or their ends, that the link has not taken

	fragments []byte // the frames of an unfinished message
	payload   int    // bytes of payload in them

	heard       time.Duration // when bytes last came
	firstPing   time.Duration // the first and
	lastPing    time.Duration // the latest ping; they count only if after heard
	endCode     int           // for the receiver: from the peer's close frame, or wire.CloseLimit
	faultCode   websocket.StatusCode
	faultReason string

	t       *Transport
	lib     *library
	release func()
}

// Send writes msg at once if the link takes it, and queues the rest.
func (c *Conn) Send(msg []byte) {
	switch out := c.Scratch(); {
	case c.ended:
	case c.Unsent() > c.t.limits.Backlog:
		c.fail(Backlogged, websocket.StatusPolicyViolation,
			fmt.Sprintf("reading too slowly: over %d bytes are waiting", c.t.limits.Backlog))
	case len(c.backlog) > 0:
		c.backlog = appendFrame(c.backlog, msg)
	case out == nil || len(msg) > maxScratch:
		c.backlog = appendFrame(nil, msg)
		c.flush()
	default:
		*out = appendFrame((*out)[:0], msg)
		c.write(*out)
	}
}

// write sends b after the backlog, and does not keep it.
func (c *Conn) write(b []byte) {
	if len(c.backlog) == 0 {
		n, _ := c.link.write(b)
		if n == len(b) {
			return
		}
		b = b[n:]
	}
	c.backlog = append(c.backlog, b...)
	c.Wake()
}

// flush offers the backlog to the link. A broken link is left for read to report, so that
// what the peer sent before it went, its close code too, is still delivered.
func (c *Conn) flush() {
	n, up := c.link.write(c.backlog)
	if c.backlog = c.backlog[n:]; len(c.backlog) == 0 || !up {
		c.backlog = nil
		return
	}
	c.Wake()
}

// Descriptor implements [poll.Source].
func (c *Conn) Descriptor() int { return c.link.descriptor() }

// Prefetch implements [poll.Source].
func (c *Conn) Prefetch() { prefetch.Value(c) }

// Ended implements [poll.Source].
func (c *Conn) Ended() (code int, ended bool) { return c.endCode, c.ended }

// Unsent is the number of bytes that the operating system has not yet taken.
func (c *Conn) Unsent() int { return len(c.backlog) + c.link.unsent() }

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
		c.write([]byte{pingFrame, 0})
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
	link, lib, rest := c.link, c.lib, c.backlog
	c.ended, c.release, c.in, c.backlog = true, nil, nil, nil
	ctx, cancel := context.WithTimeout(c.t.stopped, linger)
	go func() {
		defer release()
		defer cancel()
		link.finish(ctx, append(rest, lib.goodbye(status, clip(reason))...))
	}()
}

// clip fits reason into a close frame. Browsers fail a connection whose reason is not UTF-8.
func clip(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), maxControl-2)], "")
}
