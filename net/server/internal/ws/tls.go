package ws

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// NewTLSListener is [tls.NewListener] for connections that a [Transport] can poll.
func NewTLSListener(inner net.Listener, config *tls.Config) net.Listener {
	return tls.NewListener(underlayListener{inner}, config)
}

type underlayListener struct{ net.Listener }

func (l underlayListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &underlay{Conn: conn}, nil
}

// An underlay is the net.Conn below a tls.Conn. While net/http has it, it is the accepted
// connection. Once it has a raw link it never blocks, and it queues what the link does not
// take, since TLS gives up for good after a write that fails.
type underlay struct {
	net.Conn
	raw     link
	budget  int   // bytes that may still be read in this turn
	arrived int64 // when the last of them came
	queued  []byte
	broken  bool
}

// wouldBlock is a temporary net.Error, which is the one kind that a tls.Conn can read on after.
type wouldBlock struct{}

func (wouldBlock) Error() string   { return "nothing more has arrived" }
func (wouldBlock) Timeout() bool   { return true }
func (wouldBlock) Temporary() bool { return true }

func (u *underlay) Read(b []byte) (int, error) {
	if u.raw == nil {
		return u.Conn.Read(b)
	}
	if u.budget <= 0 {
		return 0, wouldBlock{}
	}
	n, at, up := u.raw.read(b)
	if u.budget -= n; n < len(b) {
		u.budget = 0 // the socket is empty, and asking again would cost a system call
	}
	switch {
	case n > 0:
		u.arrived = at
		return n, nil
	case up:
		return 0, wouldBlock{}
	}
	return 0, io.EOF
}

func (u *underlay) Write(b []byte) (int, error) {
	if u.raw == nil {
		return u.Conn.Write(b)
	}
	sent := 0
	if len(u.queued) == 0 {
		sent = u.send(b)
	}
	u.queued = append(u.queued, b[sent:]...)
	return len(b), nil
}

// send returns how much of b is dealt with. A broken link swallows all of it.
func (u *underlay) send(b []byte) int {
	n, up := u.raw.write(b)
	if !up {
		u.broken, n = true, len(b)
	}
	return n
}

// flush reports whether nothing is queued any more.
func (u *underlay) flush() bool {
	if len(u.queued) > 0 {
		if u.queued = u.queued[u.send(u.queued):]; len(u.queued) == 0 {
			u.queued = nil
		}
	}
	return len(u.queued) == 0
}

// maxRecord is the most text in one TLS record.
const maxRecord = 16 << 10

// A secureLink runs crypto/tls over a polled socket, on its owner's goroutine.
type secureLink struct {
	tls   *tls.Conn
	under *underlay
	// sealed is how much text is behind the underlay's queue. It counts as not taken until that
	// has been sent, so the connection goes on offering it, and the room sees it as backlog.
	sealed int
}

func (s *secureLink) read(b []byte) (n int, at int64, up bool) {
	// TLS answers a request for new keys by itself, and a peer might ask without ever reading.
	if len(s.under.queued) > 4*maxRecord {
		return 0, 0, false
	}
	// Records that hold no text must not keep a turn going.
	s.under.budget = 2 * len(b)
	var err error
	for n < len(b) && err == nil {
		var more int
		more, err = s.tls.Read(b[n:])
		n += more
	}
	return n, s.under.arrived, n > 0 || errors.Is(err, wouldBlock{})
}

func (s *secureLink) write(b []byte) (n int, up bool) {
	for s.under.flush() {
		if n, s.sealed = n+s.sealed, 0; n == len(b) {
			break
		}
		var err error
		if s.sealed, err = s.tls.Write(b[n:min(len(b), n+maxRecord)]); err != nil {
			s.sealed = 0
			return n, false
		}
	}
	return n, !s.under.broken
}

func (s *secureLink) unsent() int     { return 0 }
func (s *secureLink) descriptor() int { return s.under.raw.descriptor() }

func (s *secureLink) finish(ctx context.Context, rest []byte) {
	// Neither call can fail unless TLS has already, and then its alert is the last word.
	_, _ = s.tls.Write(rest[s.sealed:])
	_ = s.tls.CloseWrite()
	s.under.raw.finish(ctx, s.under.queued)
}
