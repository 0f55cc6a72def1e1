package client

import (
	"context"
	"errors"
	"io"

	"github.com/tickhall/tickhall/internal/wire"
)

// Follow returns a room's log as it is written, from its last keyframe. Package replay can run it, which
// shows all of the room's state for the cost of its inputs. The game must allow followers, or the client be an admin.
//
// The reader gives io.EOF when the room ends, and [ErrLinkLost] if the link does or the room moves: then follow
// again. Closing it returns the client to the lobby. The context bounds only this call.
func (c *Client) Follow(ctx context.Context, room string) (io.ReadCloser, error) {
	f := &follower{client: c, inbox: newInbox()}
	params := func(ticket string) any { return wire.Follow{Room: room, Ticket: ticket} }
	if err := c.enter(ctx, f, wire.MethodFollow, params, ignore); err != nil {
		return nil, err
	}
	return f, nil
}

type follower struct {
	client *Client
	inbox  *inbox
	batch  batch
	unread []byte
}

func (f *follower) receive(m wire.Message, _ []byte) error {
	if m.Op != wire.OpLog {
		return nil
	}
	log, err := m.ReadLog()
	if err != nil {
		return err
	}
	return f.inbox.add(item{}, log)
}

func (f *follower) end(err error) {
	if errors.Is(err, ErrRoomClosed) || errors.Is(err, &Error{Code: wire.LeftFailed}) {
		err = io.EOF
	}
	f.inbox.end(err)
}

func (f *follower) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		var err error
		if f.batch, err = f.inbox.take(f.batch); len(f.batch.bytes) > 0 {
			f.unread = f.batch.bytes
		} else if err != nil {
			return 0, err
		} else {
			<-f.inbox.wake
		}
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *follower) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	return f.client.leave(ctx, f, f.inbox)
}
