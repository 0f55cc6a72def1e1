package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// A cluster takes a room over within briskFor, so until then the wait between attempts is kept short.
	briskFor     = 4 * time.Second
	briskBackoff = 200 * time.Millisecond
	maxBackoff   = 500 * time.Millisecond
	// skipFor is how long an address that did not answer is passed over, if there are others.
	skipFor      = 3 * time.Second
	maxRedirects = 12
)

// A rotation chooses the address for each attempt to reconnect.
type rotation struct {
	urls     []string
	turn     int
	failedAt map[string]time.Time
}

func newRotation(urls ...string) *rotation {
	r := &rotation{failedAt: map[string]time.Time{}}
	for _, url := range urls {
		if url != "" && !slices.Contains(r.urls, url) {
			r.urls = append(r.urls, url)
		}
	}
	return r
}

func (r *rotation) skip(url string) { r.failedAt[url] = time.Now() }

// next passes over the addresses that have just failed, unless all have.
func (r *rotation) next() (url string) {
	for range len(r.urls) + 1 {
		url = r.urls[r.turn%len(r.urls)]
		if r.turn++; time.Since(r.failedAt[url]) >= skipFor {
			break
		}
	}
	return url
}

// patience bounds a connection to an address that may be frozen, in a search that began at start. It is short at
// first, so that another address gets its turn, and grows for the sake of a network that has become slow.
func (c *Client) patience(start time.Time) time.Duration {
	return min(max(time.Second, 2*time.Duration(c.handshake.Load()))+time.Since(start)/3, attemptTimeout)
}

// lost starts reconnecting, if l has ended and is the client's link.
func (c *Client) lost(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != l || c.ctx.Err() != nil {
		return
	}
	c.link, c.up = nil, make(chan struct{})
	c.tasks.Go(func() {
		<-l.drained
		if err := c.reconnect(l); err != nil {
			c.fail(err)
		}
	})
}

func (c *Client) reconnect(old *link) error {
	cause := context.Cause(old.ctx)
	if !passing(cause) || c.cfg.Retry < 0 {
		return cause
	}
	room, _ := old.place.(*Room)
	if room != nil && !old.quit.Load() {
		_ = room.inbox.add(item{dropped: cause}, nil) // a full inbox ends the room at its next message
	} else if old.place != nil {
		c.exit(old.place, cause)
	}

	urls := newRotation(append([]string{old.movedTo, old.url}, c.cfg.URLs...)...)
	backoff := 100 * time.Millisecond // spreads out the clients of a server that has just gone
	closed, _ := errors.AsType[*CloseError](cause)
	switch {
	case errors.Is(cause, errSilent), errors.Is(cause, ErrUnavailable):
		urls.skip(old.url)
	case closed == nil:
	case closed.Code == wire.CloseRetry:
		if backoff = 1; old.movedTo != old.url {
			urls.skip(old.url)
		}
	case closed.Code == closeTooBig:
		c.learnTooBig(old)
	}
	start := time.Now()
	deadline := start.Add(c.cfg.Retry)
	for {
		select {
		case <-time.After(rand.N(backoff)):
		case <-c.ctx.Done():
			return nil
		}
		c.mu.Lock()
		overtaken := c.link != nil && room == nil
		c.mu.Unlock()
		if overtaken {
			return nil
		}
		url := urls.next()
		l, err := c.connect(c.ctx, url, c.patience(start))
		if err == nil {
			err = c.comeBack(l, room, start)
		} else if !errors.Is(err, errNoJWT) {
			urls.skip(url)
		}
		switch {
		case err == nil || !passing(err):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("%w, and %v of reconnecting failed: %w", ErrLinkLost, c.cfg.Retry, err)
		}
		if backoff = min(2*backoff+20*time.Millisecond, maxBackoff); time.Since(start) < briskFor {
			backoff = min(backoff, briskBackoff)
		}
	}
}

// comeBack makes a new link the client's, after one attempt at a place in the room if there is one.
func (c *Client) comeBack(l *link, room *Room, start time.Time) (err error) {
	if room != nil && room.inbox.ended() == nil {
		// There is time for one redirect. A node that is cut off from its cluster may say hello and then nothing.
		ctx, cancel := context.WithTimeout(c.ctx, 2*c.patience(start))
		defer cancel()
		first := l
		if l, err = room.resume(ctx, first, start); l != first {
			first.cut(errMoved)
		}
		if err != nil && passing(err) {
			l.cut(err)
			<-l.drained
			return err
		} else if err != nil {
			c.exit(room, err)
		} else if room.inbox.ended() != nil {
			// Leave gave up waiting while the seat was being resumed.
			l.abandon(errMoved)
		}
	}
	c.adopt(l, room != nil && room.inbox.ended() == nil)
	return nil
}

// pursue makes a request that a cluster may send on to another node. It returns the link on which it stopped, and has
// closed any other that it opened.
func (c *Client) pursue(ctx context.Context, first *link, start time.Time, method string, params func(ticket string) any, on handler) (*link, error) {
	l, ticket := first, ""
	for hops := 0; ; hops++ {
		err := l.call(ctx, method, params(ticket), on)
		refusal, ok := errors.AsType[*Error](err)
		if !ok || refusal.redirect == nil {
			return l, err
		}
		if hops == maxRedirects {
			return l, &Error{Code: wire.CodeUnavailable, Message: "the cluster's nodes keep sending this request to each other: try again"}
		}
		next, err := c.connect(ctx, refusal.redirect.URL, c.patience(start))
		ticket = refusal.redirect.Ticket
		if err != nil {
			if !passing(err) || ctx.Err() != nil {
				return l, err
			}
			// A cluster goes on naming a dead node for a few seconds. A resume has a loop of its own for that.
			if method == wire.MethodResume || hops == maxRedirects-1 {
				return l, &Error{Code: wire.CodeUnavailable, Message: "the room's node does not answer: " + err.Error()}
			}
			select {
			case <-time.After(maxBackoff):
			case <-ctx.Done():
			}
			next, ticket = first, ""
		}
		if l != first {
			l.cut(errMoved)
		}
		l = next
	}
}
