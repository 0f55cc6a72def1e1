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

// crowdWait is how long a line that has begun to form gets to grow to a whole room.
const crowdWait = 20 * time.Millisecond

// fills reports whether the one whose turn it is, and those who wait, are enough for so many seats.
func (l *line) fills(ctx context.Context, seats int) bool {
	for began := time.Now(); l.waiting.Load() > 0 && ctx.Err() == nil; time.Sleep(crowdWait / 10) {
		if int(l.waiting.Load())+1 >= seats {
			return true
		} else if time.Since(began) >= crowdWait {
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
