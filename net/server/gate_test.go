package server

import (
	"net"
	"net/http"
	"net/netip"
	"testing"
)

// claimedConn is a connection that only says where it is from.
type claimedConn struct {
	net.Conn
	from   string
	closed bool
}

func (c *claimedConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.from), Port: 1} }
func (c *claimedConn) Close() error         { c.closed = true; return nil }

func TestPlainConnectionsAreBounded(t *testing.T) {
	g := newGate(Limits{}, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")})
	var all []*claimedConn
	admitted := func(from string, tries int) (n int) {
		for range tries {
			c := &claimedConn{from: from}
			if g.track(c, http.StateNew); !c.closed {
				n++
			}
			all = append(all, c)
		}
		return n
	}
	if one, proxy, local := admitted("192.0.2.1", 257), admitted("10.0.0.1", 300), admitted("127.0.0.1", 469); one != 256 || proxy != 300 || local != 468 {
		t.Errorf("admitted %d from one address, %d from a proxy and %d from loopback", one, proxy, local)
	}
	g.track(all[0], http.StateIdle)
	g.track(all[1], http.StateHijacked)
	if n := admitted("192.0.2.1", 2); n != 1 {
		t.Errorf("one became a WebSocket, and %d took its place", n)
	}
	for _, c := range all {
		g.track(c, http.StateClosed)
	}
	if len(g.open)+len(g.byAddress) != 0 {
		t.Errorf("%d connections and the addresses %v are left", len(g.open), g.byAddress)
	}
}
