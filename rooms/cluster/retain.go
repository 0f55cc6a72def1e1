package cluster

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
)

// parallelRequests is how many logs or keys are dealt with together.
const parallelRequests = 16

const (
	// recordBytes is what NATS's file store adds to a message's subject, headers and data.
	recordBytes = 34

	// A full NATS is relieved of one part in spaceShare of what the logs take, or of minSpace bytes.
	spaceShare = 10
	minSpace   = 1 << 20
	// spacePause lets the servers of an account learn of each other's freed space,
	// so that one shortage is not answered twice.
	spacePause = 3 * time.Second
)

// A summary is a log's size and age, and what of it may be deleted.
type summary struct {
	storage.LogInfo
	messages uint64
	spare    []stretch // oldest first
}

// A stretch is a finished log, or a segment that a later one has replaced.
type stretch struct {
	subject
	end    uint64 // the stream sequence of its last message
	stored int64  // bytes on each replica
	ended  time.Time
}

func (ls *logs) List(ctx context.Context) ([]storage.LogInfo, error) {
	all, err := ls.survey(ctx)
	if err != nil {
		return nil, err
	}
	var infos []storage.LogInfo
	for _, s := range all {
		if s.Size > 0 {
			infos = append(infos, s.LogInfo)
		}
	}
	slices.SortFunc(infos, func(a, b storage.LogInfo) int { return b.Modified.Compare(a.Modified) })
	return infos, nil
}

func (ls *logs) Prune(ctx context.Context, keep int64) error {
	held, limit, err := usage(ctx, ls.streams())
	// Rooms pause while a full stream is pruned, so a quarter of it is left to them.
	if keep = min(keep, limit/4*3); err != nil || held <= keep {
		return err
	}
	spare, err := ls.spare(ctx)
	if err != nil {
		return err
	}
	excess := -keep
	for _, old := range spare {
		excess += old.stored
	}
	_, err = purge(ctx, spare, excess)
	return err
}

// usage gives the bytes that some streams hold, and the most that they may.
func usage(ctx context.Context, streams []stream) (held, limit int64, err error) {
	limited := true
	for _, s := range streams {
		info, err := s.info(ctx)
		if err != nil {
			return 0, 0, err
		}
		held, limit, limited = held+int64(info.State.Bytes), limit+info.Config.MaxBytes, limited && info.Config.MaxBytes > 0
	}
	if !limited {
		limit = math.MaxInt64
	}
	return held, limit, nil
}

// spare lists what may be deleted, oldest first.
func (ls *logs) spare(ctx context.Context) ([]stretch, error) {
	all, err := ls.survey(ctx)
	var spare []stretch
	for _, s := range all {
		spare = append(spare, s.spare...)
	}
	slices.SortStableFunc(spare, func(a, b stretch) int { return a.ended.Compare(b.ended) })
	return spare, err
}

// purge deletes stretches in order, until it has freed want bytes.
func purge(ctx context.Context, spare []stretch, want int64) (freed int64, err error) {
	for _, old := range spare {
		if freed >= want {
			break
		}
		err := old.with(ctx, func(ctx context.Context, js jetstream.Stream) error {
			return js.Purge(ctx, jetstream.WithPurgeSubject(old.String()), jetstream.WithPurgeSequence(old.end+1))
		})
		if err != nil {
			return freed, old.fail(err)
		}
		freed += old.stored
	}
	return freed, nil
}

// keepSpace prunes whenever a write finds no space, until ctx ends. Any node does
// so, for in a full NATS a dead leader's lease cannot be ended.
func (ls *logs) keepSpace(ctx context.Context) {
	var reported time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case full := <-ls.server.needsSpace:
			freed, err := ls.makeSpace(ctx, full)
			switch log := ls.server.log; {
			case freed > 0:
				log.Warn("NATS is full, so the oldest finished logs were deleted: give it more space, or lower limits.logs", "bytes", freed)
			case time.Since(reported) < time.Minute || ctx.Err() != nil:
			case err != nil:
				reported = time.Now()
				log.Error("NATS is full, and old logs cannot be deleted", "error", err)
			default:
				reported = time.Now()
				log.Error("NATS is full, and holds no finished log to delete: rooms are paused until it has more space")
			}
		}
		sleep(ctx, spacePause)
		select {
		case <-ls.server.needsSpace:
		default:
		}
	}
}

// makeSpace prunes the stream of the given name, or with "" all of them.
func (ls *logs) makeSpace(ctx context.Context, name string) (freed int64, err error) {
	other := func(s stream) bool { return name != "" && s.name != name }
	held, _, err := usage(ctx, slices.DeleteFunc(ls.streams(), other))
	if err != nil {
		return 0, err
	}
	spare, err := ls.spare(ctx)
	if err != nil {
		return 0, err
	}
	return purge(ctx, slices.DeleteFunc(spare, func(s stretch) bool { return other(s.stream) }), max(held/spaceShare, minSpace))
}

func (s stream) with(ctx context.Context, attempt func(context.Context, jetstream.Stream) error) error {
	return retry(ctx, func(ctx context.Context) error {
		js, err := s.server.js.Stream(ctx, s.name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			s.server.askForRepair()
		}
		if err != nil {
			return err
		}
		return attempt(ctx, js)
	})
}

func (s stream) info(ctx context.Context, options ...jetstream.StreamInfoOpt) (info *jetstream.StreamInfo, err error) {
	err = s.with(ctx, func(ctx context.Context, js jetstream.Stream) (err error) {
		info, err = js.Info(ctx, options...)
		return err
	})
	return info, err
}

// survey summarises every log.
func (ls *logs) survey(ctx context.Context) ([]summary, error) {
	ls.surveying.Lock()
	defer ls.surveying.Unlock()
	var all []summary
	var unknown []subject
	messages := map[subject]uint64{}
	for _, s := range ls.streams() {
		info, err := s.info(ctx, jetstream.WithSubjectFilter(s.prefix+"*"))
		if err != nil {
			return nil, err
		}
		for name, n := range info.State.Subjects {
			room := strings.TrimPrefix(name, s.prefix)
			if known, ok := ls.finished[room]; ok && known.messages == n {
				all = append(all, known)
			} else {
				unknown = append(unknown, subject{s, room})
				messages[subject{s, room}] = n
			}
		}
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	found := make([]summary, len(unknown))
	var looking sync.WaitGroup
	for first := range parallelRequests {
		looking.Go(func() {
			for i := first; i < len(unknown) && ctx.Err() == nil; i += parallelRequests {
				s, err := unknown[i].summarise(ctx, messages[unknown[i]])
				switch {
				case err == nil:
					found[i] = s
				case errors.Is(err, errForeign):
					unknown[i].server.log.Warn("ignoring a log", "error", unknown[i].fail(err))
				case !errors.Is(err, storage.ErrNotFound): // Another node may be pruning.
					cancel(unknown[i].fail(err))
				}
			}
		})
	}
	looking.Wait()
	all = append(all, found...)
	ls.finished = map[string]summary{}
	for _, s := range all {
		if s.Finished {
			ls.finished[s.Room] = s
		}
	}
	return all, context.Cause(ctx)
}

func (s subject) summarise(ctx context.Context, messages uint64) (summary, error) {
	last, err := s.last(ctx)
	if err != nil {
		return summary{}, err
	}
	at := last.position()
	sum := summary{messages: messages, LogInfo: storage.LogInfo{
		Room: s.room, Size: int64(at.chunk.offset), Modified: last.Time, Finished: last.kind == finishKind,
	}}
	var pruned uint64
	if at.segment.offset > 0 {
		first, err := s.next(ctx, 0)
		if err != nil {
			return sum, err
		}
		pruned = first.before.chunk.offset
		sum.Size -= int64(pruned)
	}
	// The numbers in a log's headers and envelopes only grow, so the last are the longest.
	overhead := recordBytes + len(s.String()) + len(last.Header) + len(last.append(nil))
	sum.Stored = sum.Size + int64(messages)*int64(overhead)
	if sum.Finished {
		sum.spare = []stretch{{s, last.Seq, sum.Stored, last.Time}}
		return sum, nil
	}
	// A segment's first message still names the segment before it.
	for segment := at.segment; segment.offset > pruned; {
		first, err := s.next(ctx, segment.after)
		if err != nil {
			return sum, err
		}
		previous := first.before.segment
		if previous.offset >= segment.offset {
			break // It has just been pruned.
		}
		// NATS counts messages by subject, so a segment gets its share of them.
		share := float64(segment.offset-previous.offset) / float64(sum.Size)
		sum.spare = append(sum.spare, stretch{s, segment.after, int64(share * float64(sum.Stored)), first.Time})
		segment = previous
	}
	slices.Reverse(sum.spare)
	return sum, nil
}
