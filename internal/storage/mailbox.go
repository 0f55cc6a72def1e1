package storage

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
)

// MaxHandlers is how many messages a node answers at once. It refuses more.
const MaxHandlers = 256

// A Handler answers a message that a node has sent. It must return once ctx ends.
type Handler = func(ctx context.Context, msg []byte) (reply []byte)

// A Mailbox is the receiving end of Directory.Send, for a store to embed.
type Mailbox struct {
	handler atomic.Pointer[Handler]
	running atomic.Int32
}

// Receive implements Directory.
func (m *Mailbox) Receive(h Handler) { m.handler.Store(&h) }

// Deliver gives the handler a copy of a message, and returns its reply.
func (m *Mailbox) Deliver(ctx context.Context, msg []byte) ([]byte, error) {
	h := m.handler.Load()
	if h == nil {
		return nil, errors.New("the node takes no messages")
	}
	defer m.running.Add(-1)
	if m.running.Add(1) > MaxHandlers {
		return nil, errors.New("the node has too many messages to answer")
	}
	return (*h)(ctx, bytes.Clone(msg)), nil
}
