package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tickhall/tickhall/internal/storage"
)

// A writer implements storage.Log. Each of its messages names the one that it must
// follow, and NATS refuses it if the log ends otherwise. That is the fence: a
// new owner's claim is a message, so nothing of the old owner's can follow it.
// The same check makes a retry harmless, so messages need no IDs.
type writer struct {
	subject
	logs  *logs
	node  *directory
	at    position
	ended error // why nothing more can be written
	msg   nats.Msg

	// streams and drops are the service's number of streams and the connection's
	// count of drops when the log was last known to end at at.
	streams uint32
	drops   uint64
	// unsure is set after an attempt that failed. Sequence numbers repeat in a NATS
	// that has lost data, so the fence alone could then take another's message for this writer's.
	unsure bool
	// behindSince is when the leader began to say that the log lacks this writer's messages.
	behindSince time.Time
}

// behindWait is how long the leader must say so, since a server that has just
// been voted out still answers for a moment.
const behindWait = 300 * time.Millisecond

var errClosed = errors.New("the writer is closed")

func (n *node) Claim(ctx context.Context, room string, epoch uint64) (storage.Log, error) {
	if err := checkRoomID(room); err != nil {
		return nil, err
	}
	w := &writer{logs: n.logs, node: n.directory, streams: n.count.Load(), drops: n.server.drops.Load()}
	w.subject = n.subject(room)
	w.msg.Subject = w.String()
	// A room's first owner expects no log, and the fence says so if there is one.
	blind := epoch == 1
	err := retry(ctx, func(ctx context.Context) error {
		for range claimTries {
			err := w.claim(ctx, epoch, blind)
			if blind = false; !errors.Is(err, errRefused) {
				return err
			}
		}
		return errAgain
	})
	if err != nil {
		return nil, w.fail(err)
	}
	return w, nil
}

// claimTries is how often a claim is tried without a pause. It has to fall between two
// appends of an owner that may still be writing, and waiting makes that no likelier.
const claimTries = 16

// claim makes one try. Unless it is blind, it first asks how the log ends.
func (w *writer) claim(ctx context.Context, epoch uint64, blind bool) error {
	claim, claimant := envelope{kind: claimKind}, []byte(w.node.id)
	if !blind {
		switch last, err := w.ask(ctx, query{Last: w.String()}); {
		case errors.Is(err, storage.ErrNotFound):
		case err != nil:
			return err
		case last.kind == claimKind && last.before.epoch == epoch && bytes.Equal(last.Data, claimant):
			// An earlier attempt, or an earlier call that gave up, was stored after all.
			w.at = last.position()
			return nil
		case last.kind == finishKind:
			return storage.ErrFinished
		case last.before.epoch >= epoch:
			return storage.ErrFenced
		default:
			claim.before = last.position()
		}
	}
	claim.before.epoch = epoch
	return w.publish(ctx, claim, claimant)
}

// publish makes one attempt to store a message.
func (w *writer) publish(ctx context.Context, e envelope, data []byte) error {
	w.msg.Data = append(e.append(w.msg.Data[:0]), data...)
	seq, err := w.server.publishAfter(ctx, &w.msg, e.before.seq)
	if err == nil {
		w.at = e.after(seq, len(data))
	} else if hasCode(err, codeStoreFailed) && strings.Contains(err.Error(), "maximum") {
		signal(w.server.needsSpace, w.name)
		return fmt.Errorf("%w: %w", errFull, err)
	}
	return err
}

// write stores a message, or finds that an earlier attempt did. It reports
// whether the stored one ends a chunk, since the size of a part can change
// with the server.
func (w *writer) write(ctx context.Context, e envelope, data []byte) (last bool, err error) {
	if w.ended == nil && w.streams != w.logs.count.Load() {
		w.ended = storage.ErrRewound // The log belongs in another stream.
	}
	if w.ended != nil {
		return false, w.ended
	}
	e.before, last = w.at, e.last
	err = retry(ctx, func(ctx context.Context) error {
		if drops := w.server.drops.Load(); w.unsure || drops != w.drops {
			tail, err := w.checkTail(ctx, e.kind)
			if err != nil {
				return err
			}
			w.unsure, w.drops = false, drops
			if tail.position() != w.at {
				w.at, last = tail.position(), tail.last
				return nil
			}
		}
		err := w.publish(ctx, e, data)
		w.unsure = err != nil
		if errors.Is(err, errRefused) {
			return errAgain
		}
		return err
	})
	if errors.Is(err, storage.ErrFenced) || errors.Is(err, storage.ErrRewound) {
		w.ended = err
	}
	return last, err
}

// checkTail returns the log's last message if that is this writer's last, or one
// of the given kind that follows it.
func (w *writer) checkTail(ctx context.Context, next kind) (message, error) {
	since := w.behindSince
	w.behindSince = time.Time{}
	tail, err := w.ask(ctx, query{Last: w.String()})
	empty := errors.Is(err, storage.ErrNotFound)
	switch {
	case empty:
	case err != nil:
		return tail, err
	case tail.before.epoch > w.at.epoch:
		return tail, storage.ErrFenced
	case tail.position() == w.at, tail.before == w.at && tail.kind == next:
		return tail, nil
	}
	if since.IsZero() {
		since = time.Now()
	}
	if w.behindSince = since; time.Since(since) < behindWait {
		return tail, errAgain
	}
	if empty {
		return tail, w.whyEmpty(ctx)
	}
	return tail, storage.ErrRewound
}

// whyEmpty judges a log that has no messages. NATS may have lost them. Or a later
// owner finished the log and it was pruned, and then the match must not come back.
func (w *writer) whyEmpty(ctx context.Context) error {
	// Pruning leaves a hole in the stream's sequence, and nothing else does.
	info, err := w.info(ctx)
	if err != nil {
		return err
	} else if info.State.LastSeq < w.at.seq {
		return storage.ErrRewound
	}
	if _, err := w.server.askLeader(ctx, w.name, query{Seq: w.at.seq}); err == nil {
		return storage.ErrRewound
	} else if !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	// A later owner would have written the entry. If none has, the log was purged by hand.
	e, _, err := w.node.bucket.refresh(ctx, roomPrefix+w.room)
	if err != nil {
		return err
	}
	if r, err := decodeRoom(e); err == nil && r.Node == w.node.id && r.Epoch <= w.at.epoch {
		return storage.ErrRewound
	}
	return storage.ErrFenced
}

func (w *writer) Append(ctx context.Context, c storage.Chunk) error {
	for {
		// After a failure the same chunk comes again, and goes on where it stopped.
		if w.at.partial > uint64(len(c.Data)) {
			return w.fail(errors.New("another chunk was appended after a failure"))
		}
		rest := c.Data[w.at.partial:]
		n := min(len(rest), w.server.partSize())
		last, err := w.write(ctx, envelope{kind: kind(c.Kind), last: n == len(rest)}, rest[:n])
		if last || err != nil {
			return w.fail(err)
		}
	}
}

// Sync has nothing to wait for: NATS's own settings say what an acknowledgement is worth.
func (w *writer) Sync(context.Context) error { return w.fail(w.ended) }

func (w *writer) Finish(ctx context.Context) error {
	_, err := w.write(ctx, envelope{kind: finishKind}, nil)
	if err == nil {
		w.ended = storage.ErrFinished
	}
	return w.fail(err)
}

func (w *writer) Close() error {
	if w.ended == nil {
		w.ended = errClosed
	}
	return nil
}
