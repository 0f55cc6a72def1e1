package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// maxUnread is how many messages may wait for one reader.
const maxUnread = 256

type mailbox struct {
	name   string
	values chan json.RawMessage // closed when it overflows
}

// Messages yields what the server's own code sends to the client's account under a name, from this call on, decoded
// as JSON into a T. A message that is sent while the link is down is not kept.
//
// One that does not fit T yields an error, and the rest go on. The sequence ends with the context, and after an error
// if the client ends or 256 messages were left unread. Range over it once.
func Messages[T any](ctx context.Context, c *Client, name string) iter.Seq2[T, error] {
	box := &mailbox{name, make(chan json.RawMessage, maxUnread)}
	c.mu.Lock()
	c.mailboxes = append(c.mailboxes, box)
	c.mu.Unlock()
	remove := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.mailboxes = slices.DeleteFunc(c.mailboxes, func(other *mailbox) bool { return other == box })
	}
	stop := context.AfterFunc(ctx, remove)
	return func(yield func(T, error) bool) {
		defer remove()
		defer stop()
		for {
			var value T
			select {
			case text, ok := <-box.values:
				if !ok {
					yield(value, fmt.Errorf("%w: %d %q messages were not read", ErrBacklog, maxUnread, name))
					return
				}
				var err error
				if text != nil {
					err = json.Unmarshal(text, &value)
				}
				if !yield(value, err) {
					return
				}
			case <-c.ctx.Done():
				yield(value, context.Cause(c.ctx))
				return
			case <-ctx.Done():
				return
			}
		}
	}
}

func (c *Client) deliver(l *link, value pack.Raw) error {
	var msg wire.BackEndMessage
	if err := pack.Unmarshal(value, &msg); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// During a redirect the client has two links, and each is sent the message.
	if c.hearing == nil || c.hearing.ctx.Err() != nil {
		c.hearing = l
	}
	if c.hearing != l {
		return nil
	}
	c.mailboxes = slices.DeleteFunc(c.mailboxes, func(box *mailbox) (overflowed bool) {
		if box.name != msg.Name {
			return false
		}
		select {
		case box.values <- msg.Value:
			return false
		default:
			close(box.values)
			return true
		}
	})
	return nil
}
