package ws

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/tickhall/tickhall/net/server/internal/sock"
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
// connection. Once it has a raw socket it never blocks.
type underlay struct {
	net.Conn
	raw     *sock.Socket
	budget  int   // bytes that may still be read in this turn
	arrived int64 // when the last of them came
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
	n, at, up := u.raw.Read(b)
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
	u.raw.Write(b)
	return len(b), nil
}

// A secureLink runs crypto/tls over a polled socket, on its owner's goroutine.
type secureLink struct {
	tls   *tls.Conn
	under *underlay
	// mostUnsent bounds what TLS sends by itself, for a peer that asks for new keys and never reads.
	mostUnsent int
}

func (s *secureLink) Read(b []byte) (n int, at int64, up bool) {
	// Records that hold no text must not keep a turn going.
	s.under.budget = 2 * len(b)
	before := s.Unsent()
	var err error
	for n < len(b) && err == nil {
		var more int
		more, err = s.tls.Read(b[n:])
		n += more
	}
	if s.Unsent() > max(before, s.mostUnsent) {
		return 0, 0, false
	}
	return n, s.under.arrived, n > 0 || errors.Is(err, wouldBlock{})
}

// Write leaves an error for Read to report. There is one only once TLS has failed there.
func (s *secureLink) Write(b []byte) { _, _ = s.tls.Write(b) }

func (s *secureLink) Unsent() int { return s.under.raw.Unsent() }

func (s *secureLink) Finish(ctx context.Context) {
	_ = s.tls.CloseWrite() // if TLS has failed, its alert is the last word
	s.under.raw.Finish(ctx)
}
