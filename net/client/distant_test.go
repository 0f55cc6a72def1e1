package client_test

import (
	"bytes"
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
)

// A distant server is a real one on a fake clock. Its WebSockets run over pipes, with a round trip of 150 ± 30 ms.
type distant struct {
	*testing.T
	server *server.Server
	conns  chan net.Conn
	closed chan struct{}
	seed   uint64
}

func (d *distant) Accept() (net.Conn, error) {
	select {
	case c := <-d.conns:
		return c, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *distant) Close() error   { close(d.closed); return nil }
func (d *distant) Addr() net.Addr { return &net.TCPAddr{} }

func (d *distant) ok(err error) {
	if d.Helper(); err != nil {
		d.Fatal(err)
	}
}

func atADistance(t *testing.T, game *sim.Game, test func(d *distant)) {
	synctest.Test(t, func(t *testing.T) {
		d, quiet := &distant{T: t, conns: make(chan net.Conn), closed: make(chan struct{})}, slog.New(slog.DiscardHandler)
		disk, err := store.OpenDisk(t.TempDir(), quiet)
		d.ok(err)
		d.server, err = server.New(t.Context(), server.Config{Games: []*sim.Game{game}, Store: disk, Logger: quiet})
		d.ok(err)
		front := &http.Server{Handler: d.server, ReadHeaderTimeout: time.Minute}
		go func() { _ = front.Serve(d) }() // it ends with the listener
		t.Cleanup(func() {
			d.ok(d.server.Shutdown(context.Background()))
			d.ok(front.Close())
			d.ok(disk.Close())
			time.Sleep(time.Minute) // for the sockets to finish closing
		})
		test(d)
	})
}

// A farPlayer is a client of a distant server.
type farPlayer struct {
	*client.Room
	d *distant

	mu   sync.Mutex
	conn *slowConn
	// heard is every message that the socket has delivered.
	heard [][]byte
}

func (d *distant) join() *farPlayer {
	d.Helper()
	p := &farPlayer{d: d}
	pipes := client.WebSocket(&http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		d.conns <- far
		return near, nil
	}}})
	d.seed++
	seed := d.seed
	c, err := client.Dial(d.Context(), client.Config{URLs: []string{"ws://localhost/ws"}, Dial: func(ctx context.Context, url string) (client.Conn, error) {
		conn, err := pipes(ctx, url)
		if err != nil {
			return nil, err
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.conn = newSlowConn(conn, p, seed)
		return p.conn, nil
	}})
	d.ok(err)
	d.Cleanup(c.Close)
	p.Room, err = c.JoinOrCreate(d.Context(), client.Match{})
	d.ok(err)
	return p
}

func (p *farPlayer) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conn.Close(0, "")
}

// messages returns what has been heard since the last call.
func (p *farPlayer) messages() (heard [][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	heard, p.heard = p.heard, nil
	return heard
}

type slowConn struct {
	client.Conn
	p        *farPlayer
	up, down chan delayed
	random   *rand.Rand // for writes
	closed   chan struct{}
	once     sync.Once
}

type delayed struct {
	due time.Time
	msg []byte
	err error
}

func oneWay(random *rand.Rand, msg []byte, err error) delayed {
	return delayed{time.Now().Add(time.Duration(60_000+random.IntN(30_001)) * time.Microsecond), bytes.Clone(msg), err}
}

func newSlowConn(conn client.Conn, p *farPlayer, seed uint64) *slowConn {
	const roomy = 1 << 12
	s := &slowConn{Conn: conn, p: p, up: make(chan delayed, roomy), down: make(chan delayed, roomy), random: rand.New(rand.NewPCG(seed, 1)), closed: make(chan struct{})}
	go func() {
		for random := rand.New(rand.NewPCG(seed, 2)); ; {
			msg, err := conn.Read()
			if s.down <- oneWay(random, msg, err); err != nil {
				return
			}
		}
	}()
	go func() {
		for msg, err := s.next(s.up); err == nil; msg, err = s.next(s.up) {
			_ = conn.Write(msg) // the reader learns of the failure
		}
	}()
	return s
}

func (s *slowConn) next(way chan delayed) ([]byte, error) {
	select {
	case m := <-way:
		time.Sleep(time.Until(m.due))
		return m.msg, m.err
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *slowConn) Read() ([]byte, error) {
	msg, err := s.next(s.down)
	s.p.mu.Lock()
	defer s.p.mu.Unlock()
	s.p.heard = append(s.p.heard, msg)
	return msg, err
}

func (s *slowConn) Write(msg []byte) error {
	s.up <- oneWay(s.random, msg, nil)
	return nil
}

func (s *slowConn) Close(code int, reason string) {
	s.once.Do(func() {
		close(s.closed)
		s.Conn.Close(code, reason)
	})
}
