package server

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/tickhall/tickhall/internal/addrkey"
)

// A gate bounds the connections that are not WebSockets, or not yet, and which the server's own
// limits therefore do not see. Unbounded, they could take the descriptors that logs need.
type gate struct {
	total, perAddress int
	proxies           []netip.Prefix // exempt from perAddress, as loopback is

	mu        sync.Mutex
	open      map[net.Conn]netip.Addr
	byAddress map[netip.Addr]int
}

func newGate(limits Limits, proxies []netip.Prefix) *gate {
	return &gate{
		// With room to spare, so that a client just past a limit gets far enough to be told of it.
		total: limits.Connections/2 + 1024, perAddress: limits.PerAddress/2 + 256, proxies: proxies,
		open: map[net.Conn]netip.Addr{}, byAddress: map[netip.Addr]int{},
	}
}

// track is an http.Server's ConnState. It reports false if it closed the connection.
func (g *gate) track(conn net.Conn, state http.ConnState) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch key, admitted := g.open[conn]; {
	case state == http.StateNew:
		key = g.key(conn)
		if len(g.open) >= g.total || key.IsValid() && g.byAddress[key] >= g.perAddress {
			conn.Close()
			return false
		}
		g.open[conn] = key
		g.byAddress[key]++
	case admitted && (state == http.StateHijacked || state == http.StateClosed):
		delete(g.open, conn)
		if g.byAddress[key]--; g.byAddress[key] == 0 {
			delete(g.byAddress, key)
		}
	}
	return true
}

func (g *gate) key(conn net.Conn) netip.Addr {
	peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	addr := peer.Addr().Unmap()
	if slices.ContainsFunc(g.proxies, func(p netip.Prefix) bool { return p.Contains(addr) }) {
		return netip.Addr{}
	}
	return addrkey.Of(addr)
}
