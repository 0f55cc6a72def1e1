package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
)

// One request fetches at most this much.
const (
	batchMessages = 512
	batchBytes    = 1 << 20
)

var errPruned = errors.New("part of it was deleted while it was being read")

func (ls *logs) Read(ctx context.Context, room string) (io.ReadCloser, error) {
	r, _, err := ls.open(ctx, room)
	if err != nil {
		return nil, err
	}
	first, err := r.next(ctx, 0)
	if err != nil {
		return nil, r.fail(err)
	}
	r.seq = first.before.seq
	return r, nil
}

func (ls *logs) Tail(ctx context.Context, room string) (io.ReadCloser, error) {
	r, at, err := ls.open(ctx, room)
	if err != nil {
		return nil, err
	}
	r.seq, r.skipTo = at.segment.after, at.checkpoint
	return r, nil
}

func (ls *logs) open(ctx context.Context, room string) (*reader, position, error) {
	s := ls.subject(room)
	if checkRoomID(room) != nil {
		return nil, position{}, s.fail(storage.ErrNotFound)
	}
	last, err := s.last(ctx)
	at := last.position()
	if err == nil && at.chunk.offset == 0 {
		err = storage.ErrNotFound
	}
	if err != nil {
		return nil, at, s.fail(err)
	}
	return &reader{subject: s, ctx: ctx, end: at.chunk.after}, at, nil
}

// A reader gives a log's whole chunks. The leader says where the log ends, and
// any replica supplies the messages: since each names the one before it, a
// replica that lags can delay the reader and never mislead it.
//
// It uses no consumer, for making one takes a decision of the whole NATS
// cluster, and a take-over would make one for each room.
type reader struct {
	subject
	ctx    context.Context
	seq    uint64 // of the last message taken
	end    uint64 // of the last one to take
	skipTo uint64 // where to go on after the first chunk, if that is further

	batch  []message
	chunk  []byte // being gathered
	unread []byte // of a whole chunk
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.seq >= r.end {
			return 0, io.EOF
		}
		if len(r.batch) == 0 {
			if err := retry(r.ctx, r.fetch); err != nil {
				return 0, r.fail(err)
			}
		}
		m := r.batch[0]
		r.batch, r.seq = r.batch[1:], m.Seq
		if m.kind >= claimKind {
			continue
		}
		if m.before.partial == 0 {
			r.chunk = r.chunk[:0]
		}
		r.chunk = append(r.chunk, m.Data...)
		if m.last {
			r.unread = r.chunk
			if r.skipTo > r.seq {
				r.seq, r.batch = r.skipTo, nil
			}
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// fetch gets at least one of the messages that follow r.seq.
func (r *reader) fetch(ctx context.Context) error {
	q := query{Next: r.String(), Seq: r.seq + 1, Batch: batchMessages, MaxBytes: batchBytes}
	if r.skipTo > r.seq {
		q.Batch = 2
	}
	request, err := json.Marshal(q)
	if err != nil {
		return err
	}
	follows := r.seq
	err = r.server.askForMany(ctx, jetstream.DefaultAPIPrefix+"DIRECT.GET."+r.name, request, func(reply *nats.Msg) bool {
		// The reply that ends a batch has no sequence.
		seq, _ := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
		m, err := decodeMessage(stored{Seq: seq, Data: reply.Data})
		if err != nil || m.before.seq != follows {
			return false
		}
		r.batch, follows = append(r.batch, m), seq
		return seq < r.end
	})
	if len(r.batch) > 0 {
		return nil
	} else if err != nil {
		return err
	}

	// The replica is behind, or something is wrong. The leader knows which.
	m, err := r.ask(ctx, query{Next: q.Next, Seq: q.Seq})
	if errors.Is(err, storage.ErrNotFound) || err == nil && m.before.seq != r.seq {
		return errPruned
	} else if err == nil {
		r.batch = append(r.batch, m)
	}
	return err
}

func (r *reader) Close() error { return nil }
