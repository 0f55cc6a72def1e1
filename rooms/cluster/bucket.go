package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
)

const (
	// markerLife is how long the trace of a deleted key lasts, in NATS and in memory.
	markerLife = time.Minute
	// leaderLag is how far the leader's answers may be behind a watch, which
	// can be on a replica that applies writes sooner.
	leaderLag = time.Second

	operationHeader = "KV-Operation"
	// writeHeader is unique to a write, which so recognises itself on a retry.
	writeHeader = "Tickhall-Write"
)

// An entry is a key's state as last heard.
type entry struct {
	value    []byte    // nil once deleted
	revision uint64    // 0 if NATS has no message for it, or none that it still vouches for
	heard    time.Time // when this node learned of the revision
}

// A bucket is the key-value bucket and this node's copy of it. The copy learns
// from a watch, from this node's writes and from reads, and keeps whichever
// revision is highest, until it finds that NATS has gone back in time.
type bucket struct {
	*connection
	stream string
	// changed is told of each change to the copy, in order, with mu held.
	changed func(key string, e entry)
	loaded  chan struct{} // closed once the copy is whole
	reload  chan struct{} // asks for the watch to start again

	mu      sync.Mutex
	entries map[string]entry
	highest uint64    // of the revisions in the copy
	watched uint64    // the highest revision that a watch has given
	awaited uint64    // a revision that exists, and that the watch owes
	since   time.Time // when it began to owe it, or last made progress
	// rewinds counts the times that NATS was found to have lost writes. An answer
	// to a request from before the last of them is not believed.
	rewinds int
	// lost holds the values from before a rewind, until they are back in NATS.
	lost map[string][]byte
}

func newBucket(c *connection) *bucket {
	return &bucket{
		connection: c, stream: "KV_" + c.name, changed: func(string, entry) {},
		loaded: make(chan struct{}), reload: make(chan struct{}, 1), entries: map[string]entry{},
	}
}

func (b *bucket) create(ctx context.Context, replicas int, maxBytes int64) error {
	_, err := b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: b.name, Description: "Tickhall directory", Replicas: replicas, MaxBytes: maxBytes, LimitMarkerTTL: markerLife,
	})
	return err
}

func (b *bucket) subject(key string) string { return "$KV." + b.name + "." + key }

// learn records a key's state unless a later one is known. The caller holds mu.
func (b *bucket) learn(key string, value []byte, revision uint64) {
	old, known := b.entries[key]
	if known && (revision < old.revision || revision == old.revision && (value != nil || old.value == nil)) {
		return
	}
	// The settings never change in a bucket that has lasted.
	if key == settingsKey && old.revision > 0 && old.value != nil && !bytes.Equal(value, old.value) {
		b.rewind()
		return
	}
	e := entry{value: value, revision: revision, heard: time.Now()}
	b.entries[key], b.highest = e, max(b.highest, revision)
	b.changed(key, e)
}

// A baseline is what the copy knew when a request was sent.
type baseline struct {
	entry
	key     string
	highest uint64
	rewinds int
}

func (b *bucket) baseline(key string) baseline {
	b.mu.Lock()
	defer b.mu.Unlock()
	return baseline{b.entries[key], key, b.highest, b.rewinds}
}

// note is learn for the answer to a request. rewound says that NATS could not
// have given that answer had it kept all that the baseline knew.
func (b *bucket) note(before baseline, value []byte, revision uint64, rewound bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if before.rewinds != b.rewinds {
		return
	}
	if rewound {
		b.rewind()
	}
	b.learn(before.key, value, revision)
	if b.awaited <= b.watched {
		b.awaited, b.since = revision, time.Now()
	}
}

// read returns a key from the copy, or else from the leader: a client can be
// quicker than the watch. An absent key gives storage.ErrNotFound.
func (b *bucket) read(ctx context.Context, key string) (entry, error) {
	if e := b.baseline(key).entry; e.value != nil && e.revision > 0 {
		return e, nil
	}
	var e entry
	err := retry(ctx, func(ctx context.Context) (err error) {
		owed := b.owes(key)
		if e, _, err = b.refresh(ctx, key); err == nil && e.value == nil && owed {
			return errAgain
		}
		return err
	})
	if err == nil && e.value == nil {
		err = storage.ErrNotFound
	}
	return e, err
}

// refresh asks the leader for a key, and for the mark of the write that made it.
func (b *bucket) refresh(ctx context.Context, key string) (e entry, write string, err error) {
	before := b.baseline(key)
	settled := time.Since(before.heard) > leaderLag
	m, err := b.askLeader(ctx, b.stream, query{Last: b.subject(key)})
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return entry{}, "", err
	}
	e.revision = m.Seq
	if len(m.Data) > 0 {
		e.value = m.Data
	}
	behind := before.conflicts(e)
	if behind && !settled {
		return entry{}, "", errAgain
	}
	if err != nil {
		// This proves no rewind, since the trace of a deletion does not last.
		if before.value != nil {
			b.note(before, nil, before.revision, false)
		}
		return entry{}, "", nil
	}
	var header nats.Header
	if len(m.Header) > 0 {
		if header, err = nats.DecodeHeadersMsg(m.Header); err != nil {
			return entry{}, "", err
		}
	}
	b.note(before, e.value, e.revision, behind)
	return e, header.Get(writeHeader), nil
}

// conflicts reports whether a key that was once e cannot be later by now, unless
// it was deleted long ago or NATS has lost writes.
func (e entry) conflicts(later entry) bool {
	switch {
	case e.revision == 0, e.value == nil && later.value == nil:
		return false
	case later.revision == e.revision:
		return !bytes.Equal(later.value, e.value)
	}
	return later.revision < e.revision
}

// message is a write in the form that key-value clients use. A nil value deletes.
func (b *bucket) message(key string, value []byte) *nats.Msg {
	m := nats.NewMsg(b.subject(key))
	m.Data = value
	if value == nil {
		m.Header.Set(operationHeader, "PURGE")
		m.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		m.Header.Set(jetstream.MsgTTLHeader, markerLife.String())
	}
	return m
}

// put writes a key whatever it holds, in one attempt.
func (b *bucket) put(ctx context.Context, key string, value []byte) error {
	before := b.baseline(key)
	seq, err := b.publish(ctx, b.message(key, value))
	if err == nil {
		b.note(before, value, seq, seq <= before.highest)
	}
	return err
}

// swap writes a key that is at the given revision, or absent if that is 0. A
// nil value deletes it; any other is not empty. After storage.ErrConflict the
// copy holds what was in the way.
func (b *bucket) swap(ctx context.Context, key string, value []byte, revision uint64) (written uint64, err error) {
	m, mark := b.message(key, value), rand.Text()
	m.Header.Set(writeHeader, mark)
	after := revision
	err = retry(ctx, func(ctx context.Context) error {
		before := b.baseline(key)
		seq, err := b.publishAfter(ctx, m, after)
		if err == nil {
			written = seq
			b.note(before, value, seq, seq <= before.highest)
		}
		if !errors.Is(err, errRefused) {
			return err
		}
		switch now, write, err := b.refresh(ctx, key); {
		case err != nil:
			return err
		case write == mark:
			written = now.revision
			return nil
		case now.revision == after:
			// Another write is still being replicated. It may yet fail.
			return errAgain
		case revision == 0 && now.value == nil:
			// To NATS the trace of a deleted key is a message like any other.
			after = now.revision
			return errAgain
		}
		return storage.ErrConflict
	})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", strings.Replace(key, ".", " ", 1), err)
	}
	return written, nil
}
