package cluster

import (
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
	// watchWait is how far a watch may lag behind this node's own writes before
	// it counts as lost with its server.
	watchWait = 2 * time.Second

	operationHeader = "KV-Operation"
	// writeHeader is unique to a write, which so recognises itself on a retry.
	writeHeader = "Tickhall-Write"
)

// An entry is a key's state as last heard.
type entry struct {
	value    []byte // nil once deleted
	revision uint64
	heard    time.Time // when this node learned of the revision
}

// A bucket is the key-value bucket and this node's copy of it. The copy learns
// from a watch, from this node's writes and from reads, and keeps whichever
// revision is highest.
type bucket struct {
	*link
	stream string
	// changed is told of each change to the copy, in order, with mu held.
	changed func(key string, e entry)
	loaded  chan struct{} // closed once the copy is whole

	mu      sync.Mutex
	entries map[string]entry
	watched uint64    // the highest revision that a watch has given
	updated time.Time // when a watch last gave any
	awaited uint64    // a revision that exists, and that the watch owes
	since   time.Time // when it began to owe it, or last made progress
}

func newBucket(l *link) *bucket {
	return &bucket{
		link: l, stream: "KV_" + l.name, changed: func(string, entry) {},
		loaded: make(chan struct{}), entries: map[string]entry{},
	}
}

func (b *bucket) create(ctx context.Context, replicas int) error {
	_, err := b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: b.name, Description: "Tickhall directory", Replicas: replicas, LimitMarkerTTL: markerLife,
	})
	return err
}

func (b *bucket) subject(key string) string { return "$KV." + b.name + "." + key }

// learn records a key's state unless a later one is known. The caller holds mu.
func (b *bucket) learn(key string, value []byte, revision uint64) {
	if old, known := b.entries[key]; known && (revision < old.revision || revision == old.revision && (value != nil || old.value == nil)) {
		return
	}
	e := entry{value: value, revision: revision, heard: time.Now()}
	b.entries[key] = e
	b.changed(key, e)
}

// note is learn for what did not come from the watch.
func (b *bucket) note(key string, value []byte, revision uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.learn(key, value, revision)
	if b.awaited <= b.watched {
		b.awaited, b.since = revision, time.Now()
	}
}

// cached returns the copy's entry, and whether anything is known of the key.
func (b *bucket) cached(key string) (entry, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, known := b.entries[key]
	return e, known
}

// read returns a key from the copy, or else from the leader: a client can be
// quicker than the watch. An absent key gives storage.ErrNotFound.
func (b *bucket) read(ctx context.Context, key string) (entry, error) {
	if e, _ := b.cached(key); e.value != nil {
		return e, nil
	}
	var e entry
	err := retry(ctx, func(ctx context.Context) (err error) {
		e, _, err = b.refresh(ctx, key)
		return err
	})
	if err == nil && e.value == nil {
		err = storage.ErrNotFound
	}
	return e, err
}

// refresh asks the leader for a key, and for the mark of the write that made it.
func (b *bucket) refresh(ctx context.Context, key string) (e entry, write string, err error) {
	before, _ := b.cached(key)
	m, err := b.askLeader(ctx, b.stream, query{Last: b.subject(key)})
	if errors.Is(err, storage.ErrNotFound) {
		if before.value != nil {
			b.note(key, nil, before.revision)
		}
		return entry{}, "", nil
	} else if err != nil {
		return entry{}, "", err
	}
	var header nats.Header
	if len(m.Header) > 0 {
		if header, err = nats.DecodeHeadersMsg(m.Header); err != nil {
			return entry{}, "", err
		}
	}
	e.revision = m.Seq
	if len(m.Data) > 0 {
		e.value = m.Data
	}
	b.note(key, e.value, e.revision)
	return e, header.Get(writeHeader), nil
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
	ack, err := b.js.PublishMsg(ctx, b.message(key, value), jetstream.WithRetryAttempts(0))
	if err == nil {
		b.note(key, value, ack.Sequence)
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
		seq, err := b.publishAfter(ctx, m, after)
		if err == nil {
			written = seq
			b.note(key, value, seq)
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

// follow keeps the copy current until ctx ends.
func (b *bucket) follow(ctx context.Context) {
	loaded := sync.OnceFunc(func() { close(b.loaded) })
	for {
		err := b.watch(ctx, loaded)
		if !sleep(ctx, 100*time.Millisecond) {
			return
		}
		b.log.Debug("reloading the directory", "reason", err)
	}
}

// watch loads the whole bucket and applies its changes, until that fails.
func (b *bucket) watch(ctx context.Context, loaded func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The library has one context for both the start of a watch and its life.
	impatient := time.AfterFunc(watchWait, cancel)
	defer impatient.Stop()
	reconnects := b.conn.Stats().Reconnects
	kv, err := b.js.KeyValue(ctx, b.name)
	if err != nil {
		return err
	}
	w, err := kv.WatchAll(ctx)
	if err != nil {
		return err
	}
	impatient.Stop()
	defer func() {
		// Ending the context closes the channel, once the library can send again.
		go func() {
			for range w.Updates() { //nolint:revive // draining is the point
			}
		}()
	}()

	b.mu.Lock()
	b.since = time.Now()
	b.mu.Unlock()
	check := time.NewTicker(watchWait / 4)
	defer check.Stop()
	present := map[string]bool{} // nil once loaded
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-check.C:
			// The library would go on from where it was, and miss deletions that have left no trace.
			if b.conn.Stats().Reconnects != reconnects {
				return errors.New("the connection was lost")
			}
			if b.tidy(present != nil) && len(w.Updates()) == 0 {
				return errors.New("the watch has stalled")
			}
		case update, open := <-w.Updates():
			if !open {
				return errors.New("the watch was closed")
			}
			if update == nil {
				b.dropMissing(ctx, present)
				present = nil
				loaded()
				continue
			}
			if present != nil {
				present[update.Key()] = true
			}
			b.apply(update)
		}
	}
}

func (b *bucket) apply(update jetstream.KeyValueEntry) {
	var value []byte
	if len(update.Value()) > 0 {
		value = update.Value()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watched, b.since = max(b.watched, update.Revision()), time.Now()
	b.updated = b.since
	b.learn(update.Key(), value, update.Revision())
}

// silence is how long the watch has brought nothing.
func (b *bucket) silence() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.updated)
}

// dropMissing looks up the keys that the copy has and a fresh load lacks. Their
// deletion may have left no trace by now, or the load may be the one behind.
func (b *bucket) dropMissing(ctx context.Context, present map[string]bool) {
	var missing []string
	b.mu.Lock()
	for key, e := range b.entries {
		if e.value != nil && !present[key] {
			missing = append(missing, key)
		}
	}
	b.mu.Unlock()
	for _, key := range missing {
		// This fails only once ctx has ended, or for good.
		_ = persist(ctx, func(ctx context.Context) error {
			return retry(ctx, func(ctx context.Context) error {
				_, _, err := b.refresh(ctx, key)
				return err
			})
		})
	}
}

// tidy forgets old deletions, and reports whether the watch is overdue.
func (b *bucket) tidy(loading bool) (overdue bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, e := range b.entries {
		if e.value == nil && e.revision <= b.watched && time.Since(e.heard) > markerLife {
			delete(b.entries, key)
		}
	}
	return (loading || b.awaited > b.watched) && time.Since(b.since) > watchWait
}
