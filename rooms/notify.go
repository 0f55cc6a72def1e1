package rooms

import (
	"context"
	"errors"
	"sync"

	"github.com/tickhall/tickhall/internal/wire"
)

// A notification is a back end's message on its way to an account's connections.
type notification struct {
	Account string
	Message wire.BackEndMessage
}

const (
	maxNoticeName = 64
	maxNotice     = 16 << 10
)

// Notify sends a named value to every connection of an account, on whichever node
// and in whichever room, and returns how many there were. The value must encode
// as at most 16 KiB of JSON. Nothing is kept for an account that is offline. The
// error says that some node could not be asked, and the count then holds for the others.
func (h *Hub) Notify(ctx context.Context, account, name string, value any) (connections int, err error) {
	n := notification{Account: account, Message: wire.BackEndMessage{Name: name}}
	if err := wire.CheckText(wire.CodeBadRequest, "the notice's name", name, maxNoticeName); err != nil {
		return 0, public(err)
	}
	if n.Message.Value, err = optionalJSON(value); err == nil {
		_, err = wire.AppendNotice(nil, wire.NoticeMessage, n.Message)
	}
	if err != nil {
		return 0, &Error{Code: wire.CodeBadRequest, Message: "the notice's value cannot be sent: " + err.Error()}
	}
	if size := len(n.Message.Value); size > maxNotice {
		return 0, public(wire.Errorf(wire.CodeTooLarge, "the notice's value has %d bytes, and the most allowed is %d", size, maxNotice))
	}
	nodes, err := h.dir.Callable(ctx)
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range nodes {
		asking.Go(func() {
			answer, failure := h.callNode(ctx, node, nodeCall{Notify: &n})
			mu.Lock()
			defer mu.Unlock()
			connections, err = connections+answer.Delivered, errors.Join(err, failure)
		})
	}
	if asking.Wait(); err != nil {
		return connections, &Error{Code: wire.CodeUnavailable, Message: err.Error()}
	}
	return connections, nil
}

// notify gives a message to this node's connections of an account, and counts them.
func (l *lobby) notify(ctx context.Context, n notification) (int, error) {
	msg, err := wire.AppendNotice(nil, wire.NoticeMessage, n.Message)
	if err != nil {
		return 0, err
	}
	count := make(chan int, 1)
	l.mail.post(func() {
		for _, c := range l.accounts[n.Account] {
			c.post(func() { c.send(msg) })
		}
		count <- len(l.accounts[n.Account])
	})
	select {
	case n := <-count:
		return n, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}
