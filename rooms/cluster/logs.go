package cluster

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
)

// logs implements storage.Logs.
type logs struct {
	server *connection
	count  atomic.Uint32 // of streams, as the service's settings say

	surveying sync.Mutex
	finished  map[string]summary // by room; a finished log does not change
}

// A stream holds some of the logs, each on its own subject.
type stream struct {
	server *connection
	name   string
	prefix string // of its subjects
}

func (ls *logs) stream(i uint32) stream {
	service := ls.server.name
	return stream{ls.server, fmt.Sprintf("%s_logs_%d", service, i), fmt.Sprintf("%s.log.%d.", service, i)}
}

func (ls *logs) streams() []stream {
	all := make([]stream, ls.count.Load())
	for i := range all {
		all[i] = ls.stream(uint32(i))
	}
	return all
}

func (s stream) create(ctx context.Context, replicas int, maxBytes int64) error {
	_, err := s.server.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:        s.name,
		Description: "Tickhall input logs",
		Subjects:    []string{s.prefix + "*"},
		Replicas:    replicas,
		MaxBytes:    maxBytes,
		// At a limit NATS must not drop old messages, since rooms may need them.
		Discard:     jetstream.DiscardNew,
		DenyDelete:  true,
		AllowDirect: true,
	})
	return err
}

// A subject is where one room's log is.
type subject struct {
	stream
	room string
}

func (ls *logs) subject(room string) subject {
	return subject{ls.stream(crc32.ChecksumIEEE([]byte(room)) % ls.count.Load()), room}
}

func (s subject) String() string { return s.prefix + s.room }

// fail says which log an error is about. It leaves nil as it is.
func (s subject) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("log of room %s: %w", s.room, err)
}

func (s subject) ask(ctx context.Context, q query) (message, error) {
	m, err := s.server.askLeader(ctx, s.name, q)
	if err != nil {
		return message{}, err
	}
	return decodeMessage(m)
}

// last returns the log's last message, or storage.ErrNotFound.
func (s subject) last(ctx context.Context) (message, error) {
	return s.get(ctx, query{Last: s.String()})
}

// next returns the log's first message after seq, or storage.ErrNotFound.
func (s subject) next(ctx context.Context, seq uint64) (message, error) {
	return s.get(ctx, query{Next: s.String(), Seq: seq + 1})
}

func (s subject) get(ctx context.Context, q query) (m message, err error) {
	err = retry(ctx, func(ctx context.Context) (err error) {
		m, err = s.ask(ctx, q)
		return err
	})
	return m, err
}
