package testbed

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A Proxy is a TCP link to a server that a test can break.
type Proxy struct {
	// Addr is where it listens.
	Addr string

	deaf  atomic.Bool
	mute  atomic.Bool
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

// StartProxy forwards connections to target until the test ends.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Addr: l.Addr().String()}
	t.Cleanup(func() {
		l.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go p.forward(client, target)
		}
	}()
	return p
}

func (p *Proxy) forward(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	cut := p.cut
	p.conns = append(p.conns, client)
	p.mu.Unlock()
	if cut {
		return
	}
	go func() {
		relay(server, client, &p.mute)
		server.Close()
	}()
	relay(client, server, &p.deaf)
}

// relay copies until either end fails, and drops what comes while lose is set.
func relay(to, from net.Conn, lose *atomic.Bool) {
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		if err == nil && !lose.Load() {
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			return
		}
	}
}

// Deafen lets requests through and loses their replies.
func (p *Proxy) Deafen() { p.deaf.Store(true) }

// Silence loses everything in both directions and closes nothing, as a pulled cable does.
func (p *Proxy) Silence() {
	p.mute.Store(true)
	p.deaf.Store(true)
}

// Cut closes every connection and refuses new ones.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
	for _, c := range p.conns {
		c.Close()
	}
	p.conns = nil
}

// Mend makes new connections work again.
func (p *Proxy) Mend() {
	p.Cut()
	p.deaf.Store(false)
	p.mute.Store(false)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}
