package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// A link that is silent for so many beats is pinged, and then given up: sooner in a room or a queue, which go on
// elsewhere. Counting beats, and not reading the clock, keeps a stall of this process from passing for the server's.
const (
	beatEvery = 500 * time.Millisecond

	pingAfter, giveUpAfter         = 6, 20
	roomPingAfter, roomGiveUpAfter = 2, 5
)

// A link is one connection, with a goroutine that reads it and one that beats.
type link struct {
	client  *Client
	conn    Conn
	url     string
	ctx     context.Context // ends when the link does, with the cause
	cancel  context.CancelCauseFunc
	drained chan struct{} // closed when the reader has stopped

	writing sync.Mutex // guards base and command too
	base    wire.CommandBase
	command []byte // the message of the last one

	short     atomic.Bool               // whether the server takes short commands
	quiet     atomic.Int32              // beats since the last message
	checks    atomic.Bool               // whether to ask for checksums
	searching atomic.Bool               // whether the client waits in a queue or a party
	loading   atomic.Bool               // whether a snapshot is due
	allowance atomic.Pointer[allowance] // nil until the hello is answered
	largest   atomic.Int64              // the size of the largest message since then
	quit      atomic.Bool               // whether closing gives up the seat
	lead      atomic.Pointer[lead]      // set if pings are timed, for a prediction

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]request

	// The reader's own, until drained.
	place   place
	movedTo string
}

// A handler takes a result on the link's goroutine, before the next message is read.
type handler func(l *link, value pack.Raw) error

type request struct {
	on    handler
	done  chan error
	bulky bool // whether the answer may be large
}

func ignore(*link, pack.Raw) error { return nil }

func (c *Client) newLink(conn Conn, url string) (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		conn.Close(0, "")
		return nil, context.Cause(c.ctx)
	}
	l := &link{client: c, conn: conn, url: url, drained: make(chan struct{}), waiting: map[uint64]request{}}
	l.ctx, l.cancel = context.WithCancelCause(c.ctx)
	c.tasks.Go(l.read)
	c.tasks.Go(l.beat)
	return l, nil
}

// cut ends the link and keeps the seat.
func (l *link) cut(cause error) { l.cancel(fmt.Errorf("%w: %w", ErrLinkLost, cause)) }

// abandon ends the link and gives up any seat that it has, or is about to get.
func (l *link) abandon(cause error) {
	l.quit.Store(true)
	l.cut(cause)
}

// beat watches for silence, asks for checksums, and closes the connection when the link ends.
func (l *link) beat() {
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	check, ping := wire.AppendBare(nil, wire.OpCheck), wire.AppendPing(nil, 0)
	var busy atomic.Bool
	for beats := 1; ; beats++ {
		select {
		case <-l.ctx.Done():
			if l.quit.Load() || l.client.ctx.Err() != nil {
				l.conn.Close(wire.CloseLeft, "")
			} else {
				l.conn.Close(0, "")
			}
			return
		case <-ticker.C:
		}
		var msg []byte
		lead := l.lead.Load()
		timed := lead != nil && l.checks.Load() && lead.wantsPing()
		quiet, inRoom := l.quiet.Add(1), l.checks.Load()
		switch brisk := inRoom || l.searching.Load(); {
		case quiet > giveUpAfter, brisk && quiet >= roomGiveUpAfter && !l.downloading():
			l.cut(errSilent)
		case inRoom && beats%2 == 0:
			msg = check
		case quiet > pingAfter, brisk && quiet >= roomPingAfter:
			msg = ping
		}
		// A write to a full socket blocks, and this goroutine must stay free to close it.
		if (msg != nil || timed) && busy.CompareAndSwap(false, true) {
			l.client.tasks.Go(func() {
				if timed {
					l.ping()
				}
				if msg != nil {
					l.write(msg)
				}
				busy.Store(false)
			})
		}
	}
}

// ping sends the time in milliseconds, which is never 0.
func (l *link) ping() {
	if lead := l.lead.Load(); lead != nil {
		l.write(wire.AppendPing(nil, max(lead.now().Milliseconds(), 1)))
	}
}

// downloading reports whether a large message may be on its way. On a slow link that sounds like silence.
func (l *link) downloading() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.waiting {
		if r.bulky {
			return true
		}
	}
	return l.loading.Load()
}

// write sends a message or loses it with the link. It leaves noticing that to the reader, which may yet get a close
// code or a redirect.
func (l *link) write(msg []byte) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.writeLocked(msg)
}

// writeCommand is write for a command, which is coded under the lock so that the base follows the order on the wire.
func (l *link) writeCommand(c wire.Command) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.short.Load() {
		l.command = l.base.Append(l.command[:0], c)
	} else {
		l.command = wire.AppendCommand(l.command[:0], c)
	}
	l.writeLocked(l.command)
}

func (l *link) writeLocked(msg []byte) {
	if size := int64(len(msg)); size > l.largest.Load() && l.allowance.Load() != nil {
		l.largest.Store(size)
	}
	if l.ctx.Err() == nil {
		_ = l.conn.Write(msg)
	}
}

// send makes a request whose outcome will come on the channel, unless the link ends first.
func (l *link) send(method string, params any, on handler) (<-chan error, error) {
	l.mu.Lock()
	l.lastID++
	r := request{on, make(chan error, 1), method == wire.MethodAsset || method == wire.MethodCall}
	msg, err := wire.AppendRequest(nil, l.lastID, method, params)
	if a := l.allowance.Load(); err == nil && a != nil {
		err = a.checkSize(len(msg))
	}
	if err == nil {
		l.waiting[l.lastID] = r
	}
	l.mu.Unlock()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	l.write(msg)
	return r.done, nil
}

func (l *link) call(ctx context.Context, method string, params any, on handler) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if a := l.allowance.Load(); a != nil {
		if err := l.sleep(ctx, a.pace.Reserve().Delay()); err != nil {
			return err
		}
	}
	done, err := l.send(method, params, on)
	if err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-l.drained:
	}
	select {
	case err := <-done:
		return err
	default:
		return context.Cause(l.ctx)
	}
}

// sleep ends early if the link does, and with an error if the context does.
func (l *link) sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-l.ctx.Done():
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// fetch decodes on the caller's goroutine, so that a result that comes too late touches nothing of the caller's.
func (l *link) fetch(ctx context.Context, method string, params, result any) error {
	var raw pack.Raw
	err := l.call(ctx, method, params, func(_ *link, value pack.Raw) error {
		raw = bytes.Clone(value)
		return nil
	})
	if err != nil || result == nil {
		return err
	}
	if err := pack.Unmarshal(raw, result); err != nil {
		return fmt.Errorf("%w in its answer to %s: %w", errProtocol, method, err)
	}
	return nil
}

func (l *link) read() {
	for {
		msg, err := l.conn.Read()
		if err != nil {
			l.cut(err)
			break
		}
		l.quiet.Store(0)
		if l.ctx.Err() != nil {
			continue
		}
		if err := l.receive(msg); errors.Is(err, ErrBacklog) {
			l.abandon(err)
		} else if err != nil {
			l.abandon(fmt.Errorf("%w: %w", errProtocol, err))
		}
	}
	close(l.drained)
	l.client.lost(l)
}

func (l *link) receive(msg []byte) error {
	m, err := wire.Open(msg)
	if err != nil {
		return err
	}
	switch m.Op {
	case wire.OpResult:
		id, value, err := m.ReadResult()
		if err == nil {
			l.answer(id, value, nil)
		}
		return err
	case wire.OpError:
		id, e, err := m.ReadError()
		if err == nil {
			l.answer(id, nil, &Error{e.Code, e.Message, e.Redirect})
		}
		return err
	case wire.OpNotice:
		peek := m
		name, value, err := peek.ReadNotice()
		if err != nil {
			return err
		}
		if handled, err := l.notice(name, value); handled {
			return err
		}
	}
	if l.place == nil {
		return nil
	}
	return l.place.receive(m, msg)
}

func (l *link) answer(id uint64, value pack.Raw, err error) {
	l.mu.Lock()
	r, ok := l.waiting[id]
	delete(l.waiting, id)
	l.mu.Unlock()
	if !ok {
		return
	}
	if err == nil {
		err = r.on(l, value)
	}
	r.done <- err
}

// notice handles those that are about the connection, and not about what goes on in a room.
func (l *link) notice(name string, value pack.Raw) (handled bool, err error) {
	switch name {
	case wire.NoticeLobby:
		return true, l.client.lobbyChanged(value)
	case wire.NoticeMatchmaking:
		return true, l.client.standingChanged(l, value)
	case wire.NoticeMessage:
		return true, l.client.deliver(l, value)
	case wire.NoticeRedirect:
		var to wire.Redirect
		err := pack.Unmarshal(value, &to)
		l.movedTo = to.URL
		return true, err
	case wire.NoticeLeft:
		var left wire.Left
		err := pack.Unmarshal(value, &left)
		l.leave(&Error{Code: left.Reason, Message: left.Message})
		return true, err
	}
	return false, nil
}

// leave is for the reader's goroutine.
func (l *link) leave(cause error) {
	if p := l.place; p != nil {
		l.place = nil
		l.checks.Store(false)
		l.lead.Store(nil)
		l.client.exit(p, cause)
	}
}
