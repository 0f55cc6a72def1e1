package cluster

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/tickhall/tickhall/internal/storage"
)

// NATS may come back with an older store or an empty one. The nodes that were
// running then know more than the bucket does, so each writes back from its copy
// what is missing there. The rooms see to their own logs: see storage.ErrRewound.

var errBucketRewound = errors.New("NATS has lost writes to the directory")

// restoring reports whether a rewind has yet to be made good. The caller holds mu.
func (b *bucket) restoring() bool { return b.lost != nil }

// owes reports whether a key may be missing from NATS only because it has yet to be written back.
func (b *bucket) owes(key string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lost[key] != nil
}

// rewind saves the copy's values for restore, and voids its revisions, which
// NATS will give out again. The caller holds mu.
func (b *bucket) rewind() {
	if !b.restoring() {
		b.log.Error("NATS has lost part of the directory, which is being written back from this node's copy")
		b.lost = map[string][]byte{}
	}
	for key, e := range b.entries {
		if e.value != nil && b.lost[key] == nil && key != settingsKey {
			b.lost[key] = e.value
		}
		e.revision = 0
		b.entries[key] = e
	}
	b.rewinds++
	b.highest, b.watched, b.awaited = 0, 0, 0
	signal(b.reload, struct{}{})
	b.askForRepair()
}

// restore writes back what a fresh load lacks, and then reports every key as changed.
func (b *bucket) restore(ctx context.Context, rewinds int) error {
	leases, rest := map[string][]byte{}, map[string][]byte{}
	b.mu.Lock()
	for key, value := range b.lost {
		if strings.HasPrefix(key, nodePrefix) {
			leases[key] = value
		} else {
			rest[key] = value
		}
	}
	b.mu.Unlock()
	// Leases go first, for a room whose node has none is there for the taking.
	for _, values := range []map[string][]byte{leases, rest} {
		if err := b.writeBack(ctx, values); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rewinds != rewinds {
		return errBucketRewound
	}
	b.lost = nil
	for key, e := range b.entries {
		if strings.HasPrefix(key, roomPrefix) {
			b.changed(key, e)
		}
	}
	return nil
}

func (b *bucket) writeBack(ctx context.Context, values map[string][]byte) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var writing sync.WaitGroup
	slots := make(chan struct{}, parallelRequests)
	for key, value := range values {
		slots <- struct{}{}
		writing.Go(func() {
			defer func() { <-slots }()
			if err := b.writeBackKey(ctx, key, value); err != nil {
				cancel(err)
			}
		})
	}
	writing.Wait()
	return context.Cause(ctx)
}

func (b *bucket) writeBackKey(ctx context.Context, key string, value []byte) error {
	for {
		now := b.baseline(key).entry
		if now.revision > 0 && !earlierOwner(key, now, entry{value: value}) {
			return nil
		}
		if _, err := b.swap(ctx, key, value, now.revision); !errors.Is(err, storage.ErrConflict) {
			return err
		}
	}
}

// earlierOwner reports whether a and b are a room's entries, and a has the lower epoch.
func earlierOwner(key string, a, b entry) bool {
	if !strings.HasPrefix(key, roomPrefix) {
		return false
	}
	first, errFirst := decodeRoom(a)
	second, errSecond := decodeRoom(b)
	return errFirst == nil && errSecond == nil && first.Epoch < second.Epoch
}
