package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
)

// surveyors is how many logs are looked at together.
const surveyors = 16

// A summary is a log's size and age, and what of it may be deleted.
type summary struct {
	storage.LogInfo
	spare []stretch // oldest first
}

// A stretch is a finished log, or a segment that a later one has replaced.
type stretch struct {
	room  string
	end   uint64 // the stream sequence of its last message
	size  int64
	ended time.Time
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
	var held uint64
	for _, s := range ls.streams {
		state, err := s.state(ctx)
		if err != nil {
			return err
		}
		held += state.Bytes
	}
	if int64(held) <= keep {
		return nil
	}

	all, err := ls.survey(ctx)
	if err != nil {
		return err
	}
	var spare []stretch
	var size int64
	for _, s := range all {
		for _, old := range s.spare {
			spare, size = append(spare, old), size+old.size
		}
	}
	slices.SortStableFunc(spare, func(a, b stretch) int { return a.ended.Compare(b.ended) })
	for _, old := range spare {
		if size <= keep {
			break
		}
		s := ls.subject(old.room)
		err := s.with(ctx, func(ctx context.Context, js jetstream.Stream) error {
			return js.Purge(ctx, jetstream.WithPurgeSubject(s.String()), jetstream.WithPurgeSequence(old.end+1))
		})
		if err != nil {
			return s.fail(err)
		}
		size -= old.size
	}
	return nil
}

func (s stream) with(ctx context.Context, attempt func(context.Context, jetstream.Stream) error) error {
	return retry(ctx, func(ctx context.Context) error {
		js, err := s.link.js.Stream(ctx, s.name)
		if err != nil {
			return err
		}
		return attempt(ctx, js)
	})
}

func (s stream) state(ctx context.Context, options ...jetstream.StreamInfoOpt) (state jetstream.StreamState, err error) {
	err = s.with(ctx, func(ctx context.Context, js jetstream.Stream) error {
		info, err := js.Info(ctx, options...)
		if err == nil {
			state = info.State
		}
		return err
	})
	return state, err
}

// survey summarises every log.
func (ls *logs) survey(ctx context.Context) ([]summary, error) {
	ls.surveying.Lock()
	defer ls.surveying.Unlock()
	var all []summary
	var unknown []subject
	for _, s := range ls.streams {
		state, err := s.state(ctx, jetstream.WithSubjectFilter(s.prefix+"*"))
		if err != nil {
			return nil, err
		}
		for name := range state.Subjects {
			room := strings.TrimPrefix(name, s.prefix)
			if known, ok := ls.finished[room]; ok {
				all = append(all, known)
			} else {
				unknown = append(unknown, subject{s, room})
			}
		}
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	found := make([]summary, len(unknown))
	var looking sync.WaitGroup
	for first := range surveyors {
		looking.Go(func() {
			for i := first; i < len(unknown) && ctx.Err() == nil; i += surveyors {
				s, err := unknown[i].summarise(ctx)
				switch {
				case err == nil:
					found[i] = s
				case errors.Is(err, errForeign):
					unknown[i].link.log.Warn("ignoring a log", "error", unknown[i].fail(err))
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

func (s subject) summarise(ctx context.Context) (summary, error) {
	last, err := s.last(ctx)
	if err != nil {
		return summary{}, err
	}
	at := last.position()
	sum := summary{LogInfo: storage.LogInfo{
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
	if sum.Finished {
		sum.spare = []stretch{{s.room, last.Seq, sum.Size, last.Time}}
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
		sum.spare = append(sum.spare, stretch{s.room, segment.after, int64(segment.offset - previous.offset), first.Time})
		segment = previous
	}
	slices.Reverse(sum.spare)
	return sum, nil
}
