package cluster

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

func (ls *logs) indexStream() stream {
	return stream{ls.server, ls.server.name + "_index", ls.server.name + ".index."}
}

// SaveIndex implements storage.IndexCache. A cache needs one copy, and its stream is made when it is first needed.
func (ls *logs) SaveIndex(ctx context.Context, parts [][]byte) error {
	s := ls.indexStream()
	js, err := s.server.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: s.name, Description: "Tickhall index of finished matches", Subjects: []string{s.prefix + "*"}, MaxMsgsPerSubject: 1,
	})
	if err != nil {
		return err
	}
	var first uint64
	for i, part := range parts {
		ack, err := s.server.js.Publish(ctx, s.prefix+strconv.Itoa(i), part)
		if err != nil {
			return err
		}
		if i == 0 {
			first = ack.Sequence
		}
	}
	return js.Purge(ctx, jetstream.WithPurgeSequence(first))
}

// LoadIndex implements storage.IndexCache.
func (ls *logs) LoadIndex(ctx context.Context) (data []byte, err error) {
	s := ls.indexStream()
	js, err := s.server.js.Stream(ctx, s.name)
	for i := 0; err == nil; i++ {
		var part *jetstream.RawStreamMsg
		if part, err = js.GetLastMsgForSubject(ctx, s.prefix+strconv.Itoa(i)); err == nil {
			data = append(data, part.Data...)
		}
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		err = nil
	}
	return data, err
}
