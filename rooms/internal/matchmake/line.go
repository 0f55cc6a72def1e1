package matchmake

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/rooms/internal/directory"
)

// lines let one of this node's joiners at a time work on a key, so that only
// nodes contend for it in the directory.
type lines struct {
	mu    sync.Mutex
	byKey map[string]*line
}

type line struct {
	head    chan struct{} // holds a value while someone has their turn
	users   int
	waiting atomic.Int64
	// spare is for whoever has their turn. Its Left counts the seats taken for those who wait.
	spare directory.Promise
}

// A line gets time to grow to a whole room for as long as it does grow. That is
// quicker for most of its joiners than a redirect, which takes a new connection.
const (
	// crowdPause is how long it may stand still: a little over the time between two polls of the lobby.
	crowdPause = 25 * time.Millisecond
	crowdWait  = 100 * time.Millisecond
	// crowdPoll is how often its length is looked at.
	crowdPoll = 2 * time.Millisecond
)

// fills reports whether the one whose turn it is, and those who wait, are enough for so many seats.
func (l *line) fills(ctx context.Context, seats int) bool {
	began, longest := time.Now(), 0
	// One who seems to be alone looks twice, since the first of a crowd gets here just before the rest.
	until := began.Add(crowdPoll)
	for ; ctx.Err() == nil; time.Sleep(crowdPoll) {
		now, waiting := time.Now(), int(l.waiting.Load())
		if waiting+1 >= seats {
			return true
		}
		if waiting > longest {
			longest, until = waiting, now.Add(crowdPause)
		}
		if !now.Before(until) || now.Sub(began) >= crowdWait {
			break
		}
	}
	return false
}

// enter waits for a turn, which lasts until leave is first called.
func (k *lines) enter(ctx context.Context, key string) (_ *line, leave func(), err error) {
	if key == "" {
		return &line{}, func() {}, nil
	}
	k.mu.Lock()
	l := k.byKey[key]
	if l == nil {
		l = &line{head: make(chan struct{}, 1)}
		k.byKey[key] = l
	}
	l.users++
	k.mu.Unlock()
	forget := func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(k.byKey, key)
		}
	}
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	select {
	case l.head <- struct{}{}:
		return l, sync.OnceFunc(func() {
			<-l.head
			forget()
		}), nil
	case <-ctx.Done():
		forget()
		return nil, nil, ctx.Err()
	}
}
