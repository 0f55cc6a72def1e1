package faults

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/tickhall/tickhall/internal/socket"
	"github.com/tickhall/tickhall/net/client"
)

// A pipe is a link between a client and a simulated node. It has no delay of its
// own, so a client learns of a thing at the earliest moment that it could.
type pipe struct {
	node *simNode
	wake chan struct{} // has a value when the client may have something to read

	mu       sync.Mutex
	up, down [][]byte
	ended    error // what the client reads after the last message
	hungUp   bool  // whether the node reads the end after the last message
	code     int   // the client's close code

	// These belong to the goroutine whose poller holds the pipe.
	receiver socket.Receiver
	reported bool
}

// sever breaks the link. What the node has sent still arrives.
func (p *pipe) sever() { p.end(io.ErrUnexpectedEOF, 0) }

func (p *pipe) end(err error, code int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended == nil {
		p.ended, p.hungUp, p.code = err, true, code
	}
	signal(p.wake)
}

// nodeEnd implements socket.Conn.
type nodeEnd struct{ *pipe }

func (p nodeEnd) Send(msg []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended == nil && !p.node.dead.Load() {
		p.down = append(p.down, bytes.Clone(msg))
		signal(p.wake)
	}
}

func (p nodeEnd) Unsent() int { return 0 }

func (p nodeEnd) Close(code int, reason string) {
	if !p.node.dead.Load() {
		p.end(&client.CloseError{Code: code, Reason: reason}, 0)
	}
}

// clientEnd implements client.Conn.
type clientEnd struct {
	*pipe
	ctx   context.Context // ends when the client closes
	close context.CancelFunc
}

func (p clientEnd) Read() ([]byte, error) {
	for p.node.awake.wait(p.ctx) == nil {
		p.mu.Lock()
		msg, ok := pop(&p.down)
		ended := p.ended
		p.mu.Unlock()
		if ok {
			return msg, nil
		} else if ended != nil {
			return nil, ended
		}
		<-p.wake
	}
	return nil, io.ErrClosedPipe
}

func (p clientEnd) Write(msg []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended == nil {
		p.up = append(p.up, bytes.Clone(msg))
	}
	return nil
}

func (p clientEnd) Close(code int, _ string) {
	p.close()
	p.end(io.ErrClosedPipe, code)
}

func pop(queue *[][]byte) ([]byte, bool) {
	if len(*queue) == 0 {
		return nil, false
	}
	msg := (*queue)[0]
	*queue = (*queue)[1:]
	return msg, true
}

// A poller implements socket.Poller.
type poller struct {
	node  *simNode
	pipes []*pipe
	round []*pipe // a copy of pipes, which receivers change
}

func (o *poller) Add(c socket.Conn, r socket.Receiver) {
	p := c.(nodeEnd).pipe
	p.receiver, o.pipes = r, append(o.pipes, p)
}

func (o *poller) Remove(c socket.Conn) {
	i := slices.Index(o.pipes, c.(nodeEnd).pipe)
	o.pipes = slices.Delete(o.pipes, i, i+1)
}

func (o *poller) Poll() {
	if !o.node.awake.isOpen() {
		return
	}
	o.round = append(o.round[:0], o.pipes...)
	for _, p := range o.round {
		for slices.Contains(o.pipes, p) && !p.reported {
			p.mu.Lock()
			msg, ok := pop(&p.up)
			hungUp, code := p.hungUp, p.code
			p.mu.Unlock()
			if ok {
				p.receiver.Receive(msg, 0)
			} else if p.reported = hungUp; hungUp {
				p.receiver.Closed(code)
			} else {
				break
			}
		}
	}
}

func (*poller) Cork()   {}
func (*poller) Uncork() {}

func (o *poller) Close() {}

// A gate holds up those who wait at it while it is shut. The zero gate is open.
type gate struct {
	mu     sync.Mutex
	opened chan struct{} // nil while the gate is open
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

func (g *gate) state() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opened
}

func (g *gate) isOpen() bool { return g.state() == nil }

func (g *gate) wait(ctx context.Context) error {
	if opened := g.state(); opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
