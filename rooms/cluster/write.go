package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/tickhall/tickhall/internal/storage"
)

// A writer implements storage.Log. Each of its messages names the one that it must
// follow, and NATS refuses it if the log ends otherwise. That is the fence: a
// new owner's claim is a message, so nothing of the old owner's can follow it.
// The same check makes a retry harmless, so messages need no IDs.
type writer struct {
	subject
	at      position
	ended   error // why nothing more can be written
	payload []byte
}

var errClosed = errors.New("the writer is closed")

func (ls *logs) Claim(ctx context.Context, room string, epoch uint64) (storage.Log, error) {
	if err := checkRoomID(room); err != nil {
		return nil, err
	}
	w := &writer{subject: ls.subject(room)}
	nonce := []byte(rand.Text())
	err := retry(ctx, func(ctx context.Context) error {
		claim := envelope{kind: claimKind}
		switch last, err := w.ask(ctx, query{Last: w.String()}); {
		case errors.Is(err, storage.ErrNotFound):
		case err != nil:
			return err
		case last.kind == claimKind && bytes.Equal(last.Data, nonce):
			w.at = last.position()
			return nil
		case last.kind == finishKind:
			return storage.ErrFinished
		case last.before.epoch >= epoch:
			return storage.ErrFenced
		default:
			claim.before = last.position()
		}
		claim.before.epoch = epoch
		err := w.publish(ctx, claim, nonce)
		if errors.Is(err, errRefused) {
			return errAgain
		}
		return err
	})
	if err != nil {
		return nil, w.fail(err)
	}
	return w, nil
}

// publish makes one attempt to store a message.
func (w *writer) publish(ctx context.Context, e envelope, data []byte) error {
	w.payload = append(e.append(w.payload[:0]), data...)
	seq, err := w.link.publishAfter(ctx, &nats.Msg{Subject: w.String(), Data: w.payload}, e.before.seq)
	if err == nil {
		w.at = e.after(seq, len(data))
	}
	return err
}

// write stores a message, or finds that an earlier attempt did. It reports
// whether the stored one ends a chunk, since the size of a part can change
// with the server.
func (w *writer) write(ctx context.Context, e envelope, data []byte) (last bool, err error) {
	if w.ended != nil {
		return false, w.ended
	}
	e.before, last = w.at, e.last
	err = retry(ctx, func(ctx context.Context) error {
		if err := w.publish(ctx, e, data); !errors.Is(err, errRefused) {
			return err
		}
		switch tail, err := w.ask(ctx, query{Last: w.String()}); {
		case errors.Is(err, storage.ErrNotFound):
			// A later owner finished the log, and it has been pruned since.
			return storage.ErrFenced
		case err != nil:
			return err
		case tail.before.epoch > w.at.epoch:
			return storage.ErrFenced
		case tail.Seq <= w.at.seq:
			// An earlier attempt or a claim is still being replicated.
			return errAgain
		case tail.before == w.at && tail.kind == e.kind:
			w.at, last = tail.position(), tail.last
			return nil
		}
		return storage.ErrFenced
	})
	if errors.Is(err, storage.ErrFenced) {
		w.ended = err
	}
	return last, err
}

func (w *writer) Append(ctx context.Context, c storage.Chunk) error {
	for {
		// After a failure the same chunk comes again, and goes on where it stopped.
		if w.at.partial > uint64(len(c.Data)) {
			return w.fail(errors.New("another chunk was appended after a failure"))
		}
		rest := c.Data[w.at.partial:]
		n := min(len(rest), w.link.partSize())
		last, err := w.write(ctx, envelope{kind: kind(c.Kind), last: n == len(rest)}, rest[:n])
		if last || err != nil {
			return w.fail(err)
		}
	}
}

// Sync has nothing to wait for: what NATS has acknowledged is on other machines.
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
