package rooms

import (
	"context"
	"slices"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/queue"
)

// deskRequests is the part of a client that keeps its requests about queues and parties in order.
type deskRequests struct {
	last chan struct{} // closed once the latest is done
	// withdrawn ends when the client cancels, and with it the requests to queue that came before.
	withdrawn context.Context
	withdraw  context.CancelFunc
	// barred is the join hook's refusal, if that is what kept the client out of its match.
	barred error
}

var errCancelled = wire.Errorf(wire.EndedCancelled, "the search was cancelled")

// inTurn answers a request with work, which runs off the tick once the client's earlier ones are done. Otherwise a
// cancellation would overtake the search that it is for, while that waits for its ratings.
func (c *client) inTurn(req wire.Request, work func(context.Context) error) error {
	d := &c.asked
	if req.Method == wire.MethodCancelQueue && d.withdrawn != nil {
		d.withdraw()
		d.withdrawn = nil
	} else if req.Method == wire.MethodQueue && d.withdrawn == nil {
		d.withdrawn, d.withdraw = context.WithCancel(context.Background())
	}
	earlier, done, withdrawn := d.last, make(chan struct{}), d.withdrawn
	err := c.offTick(func(ctx context.Context) func() {
		defer close(done)
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		if req.Method == wire.MethodQueue {
			defer context.AfterFunc(withdrawn, func() { cancel(errCancelled) })()
		}
		if earlier != nil {
			<-earlier // its deadline is before this one's
		}
		err := work(ctx)
		if err != nil && req.Method == wire.MethodQueue && withdrawn.Err() != nil {
			err = errCancelled
		}
		return func() { c.answer(req.ID, nil, err) }
	})
	if err == nil {
		d.last = done
	}
	return err
}

// barring is the join hook's error if it turns a player away from a queue's match, and nil if the hook only failed.
// Such a player must not go back to the queue, where they would have one match after another called off.
func barring(queue string, err error) error {
	passing := []string{wire.CodeInternal, wire.CodeTimeout, wire.CodeUnavailable, wire.CodeLimit, wire.CodeRateLimit}
	if queue == "" || slices.Contains(passing, wire.CodeOf(err)) {
		return nil
	}
	return err
}

// awaitListings gives the directory a moment to show that players are done with their last match.
// Players hear of its end first, and one who queues at once would be sent back to it.
func (h *Hub) awaitListings(ctx context.Context, members []queue.Person) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for slices.ContainsFunc(members, h.listedInOldMatch) && ctx.Err() == nil {
		_ = await(ctx, time.After(10*time.Millisecond))
	}
}

// listedInOldMatch reports whether the directory has a player in a match of this node that is over for them.
func (h *Hub) listedInOldMatch(p queue.Person) bool {
	id, _ := h.matchOf(p.Account)
	if r := h.rooms.get(id); r != nil {
		if door := r.door.Load(); door != nil {
			s := door.Status()
			return s.Phase == engine.Over || !s.Seats(p.Account) && !slices.Contains(s.Expected(), p.Account)
		}
	}
	return h.rooms.Ended(id)
}
