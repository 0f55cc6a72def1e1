package ws

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// newLink takes over socket.
func (t *Transport) newLink(socket net.Conn) link {
	if tcp, ok := underlying(socket).(*net.TCPConn); ok {
		_ = tcp.SetWriteBuffer(sendBuffer) // a tuning, which the connection works without
	}
	if !t.portable {
		l, err := polled(socket)
		if l != nil {
			return l
		}
		if err != nil {
			t.onTrouble(err)
		}
	}
	s := &stream{socket: socket, writable: make(chan struct{}, 1)}
	s.drained.L = &s.mu
	s.running.Go(s.readLoop)
	s.running.Go(s.writeLoop)
	return s
}

// polled returns a link that needs no goroutine, or nil if socket cannot have one.
func polled(socket net.Conn) (link, error) {
	secure, ok := socket.(*tls.Conn)
	if !ok {
		return detach(socket)
	}
	under, ok := secure.NetConn().(*underlay)
	if !ok {
		return nil, nil
	}
	raw, err := detach(under.Conn)
	if raw == nil {
		return nil, err
	}
	under.raw = raw
	return &secureLink{tls: secure, under: under}, nil
}

// underlying strips TLS, whose Close can block on the peer.
func underlying(socket net.Conn) net.Conn {
	if t, ok := socket.(*tls.Conn); ok {
		socket = t.NetConn()
	}
	if u, ok := socket.(*underlay); ok {
		return u.Conn
	}
	return socket
}

// stream is the portable link: one goroutine reads the socket into inbox, and another writes
// outbox to it. Neither holds mu while it waits.
type stream struct {
	socket   net.Conn
	running  sync.WaitGroup
	writable chan struct{}
	news     atomic.Bool // inbox is not empty, or down is set
	queued   atomic.Int64

	mu        sync.Mutex
	drained   sync.Cond
	inbox     []byte
	arrived   int64 // when the inbox last grew
	outbox    []byte
	down      bool // nothing more will be read
	broken    bool // nothing more can be written
	finishing bool
}

// keepBuffer is the largest buffer that a stream keeps for reuse.
const keepBuffer = 4 << 10

func (s *stream) readLoop() {
	buf := make([]byte, 512)
	for {
		n, err := s.socket.Read(buf)
		s.mu.Lock()
		if !s.finishing {
			s.inbox, s.arrived = append(s.inbox, buf[:n]...), time.Now().UnixNano()
		}
		s.down = err != nil
		s.news.Store(true)
		for len(s.inbox) >= maxReads*readSize && !s.finishing {
			s.drained.Wait()
		}
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (s *stream) read(b []byte) (int, int64, bool) {
	if !s.news.Load() {
		return 0, 0, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n := copy(b, s.inbox)
	s.inbox = s.inbox[:copy(s.inbox, s.inbox[n:])]
	if len(s.inbox) == 0 && cap(s.inbox) > keepBuffer {
		s.inbox = nil
	}
	s.news.Store(len(s.inbox) > 0 || s.down)
	s.drained.Signal()
	return n, s.arrived, n > 0 || !s.down
}

func (s *stream) writeLoop() {
	var batch []byte
	for range s.writable {
		s.mu.Lock()
		batch, s.outbox = s.outbox, batch[:0]
		s.mu.Unlock()
		// Piece by piece, so that unsent falls as a slow reader gets on with a snapshot.
		for rest := batch; len(rest) > 0; {
			n, err := s.socket.Write(rest[:min(len(rest), 32<<10)])
			if err != nil {
				s.mu.Lock()
				s.broken = true
				s.mu.Unlock()
				return
			}
			s.queued.Add(int64(-n))
			rest = rest[n:]
		}
		if cap(batch) > keepBuffer {
			batch = nil
		}
	}
	if half, ok := s.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // the socket is closed in any case
	}
}

func (s *stream) write(b []byte) (int, bool) {
	s.mu.Lock()
	if s.broken {
		s.mu.Unlock()
		return 0, false
	}
	s.outbox = append(s.outbox, b...)
	s.queued.Add(int64(len(b)))
	s.mu.Unlock()
	notify(s.writable)
	return len(b), true
}

func (s *stream) unsent() int     { return int(s.queued.Load()) }
func (s *stream) descriptor() int { return -1 }

func (s *stream) finish(ctx context.Context, rest []byte) {
	s.write(rest)
	close(s.writable)
	s.mu.Lock()
	s.finishing = true
	s.drained.Signal()
	s.mu.Unlock()
	socket := underlying(s.socket)
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	s.running.Wait()
}

// notify leaves a signal in a channel of capacity one.
func notify(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
