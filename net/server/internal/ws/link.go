package ws

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/tickhall/tickhall/net/server/internal/sock"
)

// A link moves a connection's bytes. Only Finish may block.
type link interface {
	// Read returns what has arrived, which may be nothing, and whether the link is still up. The last
	// of it came at a time in Unix nanoseconds, which is 0 if the link cannot tell.
	Read(b []byte) (n int, at int64, up bool)
	// Write takes all of b, and does not keep it.
	Write(b []byte)
	// Unsent is how many of the bytes that Write took wait for the peer to read.
	Unsent() int
	// Finish sends those, waits for the peer to hang up, and frees the link. It gives up
	// when ctx ends. The wait matters: closing a socket with unread input resets it, and a
	// reset can destroy the close frame before the peer has read it.
	Finish(ctx context.Context)
}

// newLink takes over conn. The socket is nil unless the link is polled.
func (t *Transport) newLink(conn net.Conn) (link, *sock.Socket) {
	bare := underlying(conn)
	if tcp, ok := bare.(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(sendBuffer) // a tuning, which the connection works without
	}
	var under *underlay
	secure, isTLS := conn.(*tls.Conn)
	if isTLS {
		under, _ = secure.NetConn().(*underlay)
	}
	if t.portable || isTLS && under == nil {
		return newStream(conn), nil
	}
	raw, err := sock.Detach(bare)
	if err != nil {
		t.onTrouble(err)
	}
	switch {
	case raw == nil:
		return newStream(conn), nil
	case isTLS:
		under.raw = raw
		return &secureLink{tls: secure, under: under, mostUnsent: t.limits.Backlog}, raw
	}
	return raw, raw
}

// underlying strips TLS, whose Close can block on the peer.
func underlying(conn net.Conn) net.Conn {
	if t, ok := conn.(*tls.Conn); ok {
		conn = t.NetConn()
	}
	if u, ok := conn.(*underlay); ok {
		return u.Conn
	}
	return conn
}
