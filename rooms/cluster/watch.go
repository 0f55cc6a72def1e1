package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// watchWait is how far a watch may lag behind this node's own writes before it
// counts as lost with its server.
const watchWait = 2 * time.Second

// follow keeps the copy current until ctx ends.
func (b *bucket) follow(ctx context.Context) {
	loaded := sync.OnceFunc(func() { close(b.loaded) })
	for {
		err := b.watch(ctx, loaded)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			b.askForRepair()
		}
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
	select {
	case <-b.reload:
	default:
	}
	drops, rewinds := b.drops.Load(), b.baseline(settingsKey).rewinds
	// The library has one context for both the start of a watch and its life.
	impatient := time.AfterFunc(watchWait, cancel)
	defer impatient.Stop()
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
	load := map[string]entry{} // nil once loaded
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-b.reload:
			return errors.New("NATS may have lost writes")
		case <-check.C:
			// The library would go on from where it was, and miss deletions that have left no trace.
			if b.drops.Load() != drops {
				return errors.New("the connection was lost")
			}
			if b.tidy(load != nil) && len(w.Updates()) == 0 {
				return errors.New("the watch has stalled")
			}
		case update, open := <-w.Updates():
			if !open {
				return errors.New("the watch was closed")
			}
			if update == nil {
				if err := b.reconcile(ctx, load, rewinds); err != nil {
					return err
				}
				load = nil
				loaded()
				continue
			}
			e := entry{revision: update.Revision()}
			if len(update.Value()) > 0 {
				e.value = update.Value()
			}
			if load != nil {
				load[update.Key()] = e
			}
			b.apply(update.Key(), e, rewinds)
		}
	}
}

func (b *bucket) apply(key string, e entry, rewinds int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if rewinds == b.rewinds {
		b.watched, b.since = max(b.watched, e.revision), time.Now()
		b.learn(key, e.value, e.revision)
	}
}

// reconcile asks the leader about the keys for which a fresh load has less than
// the copy. A deletion may have left no trace by now, the load may be the one
// behind, or NATS may have lost writes.
func (b *bucket) reconcile(ctx context.Context, load map[string]entry, rewinds int) error {
	var older, missing []string
	b.mu.Lock()
	for key, e := range b.entries {
		if loaded, present := load[key]; !e.conflicts(loaded) {
			continue
		} else if present || key == settingsKey {
			older = append(older, key)
		} else {
			missing = append(missing, key)
		}
	}
	restoring := b.restoring()
	b.mu.Unlock()
	if restoring {
		return b.restore(ctx, rewinds)
	}
	// What can prove a rewind goes first, so that the copy still has all to restore.
	for _, key := range slices.Concat(older, missing) {
		if b.baseline(key).rewinds != rewinds {
			return errBucketRewound
		}
		err := retry(ctx, func(ctx context.Context) error {
			_, _, err := b.refresh(ctx, key)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// tidy forgets old deletions, and reports whether the watch is overdue.
func (b *bucket) tidy(loading bool) (overdue bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, e := range b.entries {
		if e.value == nil && e.revision <= b.watched && time.Since(e.heard) > markerLife && !b.restoring() {
			delete(b.entries, key)
		}
	}
	return (loading || b.awaited > b.watched) && time.Since(b.since) > watchWait
}
