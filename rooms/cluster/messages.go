package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/tickhall/tickhall/internal/storage"
)

// errorHeader says why a reply is not the handler's.
const errorHeader = "Tickhall-Error"

func (d *directory) messageSubject(node string) string { return d.bucket.name + ".node." + node }

func (d *directory) Send(ctx context.Context, node string, msg []byte) (_ []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("send to node %q: %w", node, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, operationWait)
	defer cancel()
	if node == d.id {
		return d.Deliver(ctx, msg)
	} else if !validToken.MatchString(node) {
		return nil, storage.ErrNotFound
	}
	reply, err := d.bucket.conn.RequestWithContext(ctx, d.messageSubject(node), msg)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, storage.ErrNotFound
	} else if err != nil {
		return nil, err
	} else if refusal := reply.Header.Get(errorHeader); refusal != "" {
		return nil, errors.New(refusal)
	}
	return reply.Data, nil
}

// listen answers other nodes' messages until the connection is closed. Their handlers end with ctx.
func (d *directory) listen(ctx context.Context) error {
	_, err := d.bucket.conn.Subscribe(d.messageSubject(d.id), func(request *nats.Msg) {
		go func() {
			ctx, cancel := context.WithTimeout(ctx, operationWait)
			defer cancel()
			reply, err := d.Deliver(ctx, request.Data)
			if err == nil {
				err = request.Respond(reply)
			}
			if err != nil {
				// Should this fail too, the sender runs out of time.
				_ = request.RespondMsg(&nats.Msg{Header: nats.Header{errorHeader: {err.Error()}}})
			}
		}()
	})
	return err
}
