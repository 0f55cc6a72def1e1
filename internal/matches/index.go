package matches

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

const (
	// idleEvery is how often the index catches up while nobody asks.
	idleEvery = 5 * time.Minute
	// restFactor is how many times as long as a slow listing took the index waits before the next.
	restFactor = 10
	// storeTimeout bounds a listing, and the reading of one log.
	storeTimeout = 2 * time.Minute
)

// Store is the part of storage.Logs that an index reads. If it is also a storage.IndexCache,
// what has been read outlasts the process.
type Store interface {
	List(ctx context.Context) ([]storage.LogInfo, error)
	Read(ctx context.Context, room string) (io.ReadCloser, error)
}

// An Index is safe for concurrent use. It answers only while Run runs.
type Index struct {
	store Store
	log   *slog.Logger
	wake  chan struct{}
	// listed is closed once there is a listing to answer from, or an error.
	listed chan struct{}

	mu sync.RWMutex
	// logs has the finished ones, newest first, and known their descriptions by room. Only Run changes them.
	logs  []entry
	known map[string]*description
	err   error
	// next is closed at the end of the next pass to start.
	next chan struct{}
	// slow is set if the last listing took longer than a search would wait for one.
	slow bool

	// unsaved counts the descriptions that the store's cache lacks. It belongs to Run.
	unsaved int
}

type entry struct {
	storage.LogInfo
	description *description
}

// New returns an index that has read nothing yet.
func New(store Store, log *slog.Logger) *Index {
	return &Index{store: store, log: log, wake: make(chan struct{}, 1), listed: make(chan struct{}), next: make(chan struct{})}
}

// Run keeps the index up to date until ctx ends.
func (x *Index) Run(ctx context.Context) {
	markListed := sync.OnceFunc(func() { close(x.listed) })
	defer markListed()
	for behind := false; ctx.Err() == nil; {
		if !behind {
			x.sleep(ctx, idleEvery, x.wake)
		}
		x.mu.Lock()
		done := x.next
		x.next = make(chan struct{})
		x.mu.Unlock()
		if x.known == nil {
			x.load(ctx)
		}
		began := time.Now()
		err := x.list(ctx)
		rest := restFactor * time.Since(began)
		markListed()
		behind = err == nil && x.read(ctx, max(rest, time.Second))
		close(done)
		if !behind {
			x.save(ctx)
		}
		// A store that takes long to list is not kept at it by a page that polls.
		if !behind && err == nil && x.slow {
			x.sleep(ctx, min(rest, time.Minute), nil)
		}
	}
}

func (*Index) sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// refresh asks for a pass, and waits for it as long as patience allows, or until there is a first listing.
func (x *Index) refresh(ctx context.Context, patience time.Duration) error {
	x.mu.RLock()
	next, slow := x.next, x.slow
	x.mu.RUnlock()
	select {
	case x.wake <- struct{}{}:
	default:
	}
	select {
	case <-x.listed:
	case <-ctx.Done():
		return ctx.Err()
	}
	if !slow || patience > searchPatience {
		x.sleep(ctx, patience, next)
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.err
}

func (x *Index) list(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	infos, err := x.store.List(ctx)
	logs, known := make([]entry, 0, len(infos)), make(map[string]*description, len(infos))
	for _, info := range infos {
		if d := x.known[info.Room]; info.Finished && d.describes(info) {
			logs, known[info.Room] = append(logs, entry{info, d}), d
		} else if info.Finished {
			logs = append(logs, entry{LogInfo: info})
		}
	}
	slices.SortFunc(logs, func(a, b entry) int { return cursorOf(a.LogInfo).compare(cursorOf(b.LogInfo)) })
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.err = err; err == nil {
		x.logs, x.known, x.slow = logs, known, time.Since(began) > searchPatience
	}
	return err
}

// read describes the logs that are new, newest first. It reports whether time ran out with more to read.
func (x *Index) read(ctx context.Context, budget time.Duration) (behind bool) {
	deadline, progress := time.Now().Add(budget), false
	for i := range x.logs {
		log := &x.logs[i]
		if log.description != nil {
			continue
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return progress
		}
		d, err := x.readOne(ctx, log.LogInfo)
		if err != nil {
			// The log may have been pruned since the listing. Any other is tried again in the next pass.
			if !errors.Is(err, storage.ErrNotFound) && ctx.Err() == nil {
				x.log.Debug("cannot read a log for the list of matches", "room", log.Room, "error", err)
			}
			continue
		}
		x.mu.Lock()
		log.description, x.known[log.Room] = d, d
		x.mu.Unlock()
		x.unsaved, progress = x.unsaved+1, true
	}
	return false
}

func (x *Index) readOne(ctx context.Context, log storage.LogInfo) (*description, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	in, err := x.store.Read(ctx, log.Room)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return describe(log, in)
}
