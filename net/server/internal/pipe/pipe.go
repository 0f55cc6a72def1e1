// Package pipe connects a client in this process to a room, through a queue of messages each way.
// A pipe counts toward no limit on connections, and is never pinged.
package pipe

import (
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server/internal/poll"
	"github.com/tickhall/tickhall/net/server/internal/sock"
)

// maxPerTurn bounds the messages that one Poll takes from a pipe.
const maxPerTurn = 1024

// New returns the two ends of a pipe. The first is a [poll.Source]. The pipe ends when a message
// finds more than backlog bytes waiting ahead of it.
func New(backlog int) (socket.Conn, client.Conn) {
	p := &pipe{backlog: backlog}
	p.readable.L = &p.mu
	return &serverEnd{pipe: p}, clientEnd{p}
}

type pipe struct {
	backlog int

	mu       sync.Mutex
	readable sync.Cond
	up, down queue
	left     bool               // the client has closed
	leftCode int                // with this code
	goodbye  *client.CloseError // set once the server's end has closed
}

type serverEnd struct {
	poll.Entry
	*pipe
	ended bool
	code  int
}

func (s *serverEnd) Send(msg []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended || s.left:
	case s.down.bytes() > s.backlog:
		s.code = wire.CloseLimit
		s.end(wire.CloseLimit, fmt.Sprintf("%s: reading too slowly: over %d bytes are waiting", wire.CodeTooSlow, s.backlog))
	default:
		s.down.push(msg)
		s.readable.Signal()
	}
}

func (s *serverEnd) Unsent() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.down.bytes()
}

func (s *serverEnd) Close(code int, reason string) {
	s.Leave()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end(code, reason)
}

// end needs s.mu. The client hears the first reason only.
func (s *serverEnd) end(code int, reason string) {
	if s.ended = true; s.goodbye == nil {
		s.goodbye = &client.CloseError{Code: code, Reason: reason}
		s.readable.Signal()
	}
}

func (s *serverEnd) Next(t *poll.Turn) ([]byte, bool) {
	if s.ended || t.Reads == maxPerTurn {
		return nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	msg, ok := s.up.pop()
	if !ok {
		s.ended, s.code = s.left, s.leftCode
		return nil, false
	}
	t.Reads++
	t.Buffer = append(t.Buffer[:0], msg...)
	return t.Buffer, true
}

func (s *serverEnd) Ended() (int, bool) { return s.code, s.ended }

// A pipe has no socket and no timer, and leaves what it has not delivered in its queue.

func (*serverEnd) Socket() *sock.Socket { return nil }
func (*serverEnd) Interrupt(*poll.Turn) {}
func (*serverEnd) Watch(time.Duration)  {}
func (*serverEnd) Prefetch()            {}

type clientEnd struct{ *pipe }

func (c clientEnd) Read() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.left {
		if msg, ok := c.down.pop(); ok {
			return msg, nil
		}
		if c.goodbye != nil {
			return nil, c.goodbye
		}
		c.readable.Wait()
	}
	return nil, net.ErrClosed
}

func (c clientEnd) Write(msg []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left || c.goodbye != nil || c.up.bytes() > c.backlog {
		return net.ErrClosed
	}
	c.up.push(msg)
	return nil
}

func (c clientEnd) Close(code int, _ string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.left {
		c.left, c.leftCode = true, code
		c.readable.Signal()
	}
}
