package ws

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

func newStream(socket net.Conn) *stream {
	s := &stream{socket: socket, writable: make(chan struct{}, 1)}
	s.drained.L = &s.mu
	s.running.Go(s.readLoop)
	s.running.Go(s.writeLoop)
	return s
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

func (s *stream) Read(b []byte) (int, int64, bool) {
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
		// Piece by piece, so that Unsent falls as a slow reader gets on with a snapshot.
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

func (s *stream) Write(b []byte) {
	s.mu.Lock()
	if s.broken {
		s.mu.Unlock()
		return
	}
	s.outbox = append(s.outbox, b...)
	s.queued.Add(int64(len(b)))
	s.mu.Unlock()
	notify(s.writable)
}

func (s *stream) Unsent() int { return int(s.queued.Load()) }

func (s *stream) Finish(ctx context.Context) {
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
