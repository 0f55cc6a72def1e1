package storetest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
)

// Chunk frames some text as the records that a chunk of that kind starts with.
func Chunk(kind storage.ChunkKind, text string) storage.Chunk {
	c := storage.Chunk{Kind: kind}
	if kind == storage.Segment {
		c.Data = thlog.AppendRecord(c.Data, thlog.KindHeader, []byte(text))
	}
	if kind != storage.Plain {
		c.Data = thlog.AppendRecord(c.Data, thlog.KindKeyframe, []byte(text))
	}
	c.Data = thlog.AppendRecord(c.Data, thlog.KindTicks, []byte(text))
	return c
}

func (r *rig) claim(s storage.Store, room string, epoch uint64) storage.Log {
	r.Helper()
	log, err := s.Claim(r.Context(), room, epoch)
	r.must(err)
	r.Cleanup(func() { log.Close() })
	return log
}

// write appends a chunk of each kind, all different, and returns their bytes.
func (r *rig) write(log storage.Log, label string, kinds ...storage.ChunkKind) []byte {
	r.Helper()
	var all []byte
	for i, kind := range kinds {
		c := Chunk(kind, fmt.Sprint(label, i))
		all = append(all, c.Data...)
		r.must(log.Append(r.Context(), c))
		clear(c.Data)
	}
	return all
}

func (r *rig) slurp(open func(context.Context, string) (io.ReadCloser, error), room string) []byte {
	r.Helper()
	in, err := open(r.Context(), room)
	r.must(err)
	defer in.Close()
	data, err := io.ReadAll(in)
	r.must(err)
	return data
}

func (r *rig) holds(s storage.Store, room string, parts ...[]byte) {
	r.Helper()
	if got, want := r.slurp(s.Read, room), slices.Concat(parts...); !bytes.Equal(got, want) {
		r.Fatalf("log %s has %d bytes, want %d:\n got %.300q\nwant %.300q", room, len(got), len(want), got, want)
	}
}

func appendAndRead(r *rig) {
	_, err := r.Read(r.Context(), "a")
	r.refused("reading an absent log", err, storage.ErrNotFound)
	a, b := r.claim(r.Store, "a", 1), r.claim(r.Store, "a-b_C", 1)
	_, err = r.Tail(r.Context(), "a")
	r.refused("reading an empty log", err, storage.ErrNotFound)
	first := r.write(a, "first", storage.Segment, storage.Plain, storage.Checkpoint)
	other := r.write(b, "other", storage.Segment, storage.Plain)
	second := r.write(a, "second", storage.Plain, storage.Segment, storage.Plain)
	r.must(a.Sync(r.Context()))
	r.holds(r.Store, "a", first, second)
	r.holds(r.rival(), "a-b_C", other)
}

func largeChunk(r *rig) {
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	log := r.claim(r.Store, "a", 1)
	head := r.write(log, "head", storage.Segment)
	big := thlog.AppendRecord(nil, thlog.KindKeyframe, noise)
	r.must(log.Append(r.Context(), storage.Chunk{Kind: storage.Checkpoint, Data: big}))
	rest := r.write(log, "rest", storage.Plain)
	r.holds(r.Store, "a", head, big, rest)
	if !bytes.HasSuffix(r.slurp(r.Tail, "a"), slices.Concat(big, rest)) {
		r.Fatal("the tail lacks part of the large keyframe")
	}
}

func tail(r *rig) {
	log := r.claim(r.Store, "a", 1)
	r.write(log, "old", storage.Segment, storage.Plain, storage.Checkpoint, storage.Plain)
	head := r.write(log, "head", storage.Segment)
	early := r.write(log, "early", storage.Plain, storage.Plain)
	if got := r.slurp(r.Tail, "a"); !bytes.Equal(got, slices.Concat(head, early)) {
		r.Fatalf("the tail of a segment with no checkpoint is %q", got)
	}
	middle := r.write(log, "middle", storage.Checkpoint, storage.Plain)
	last := r.write(log, "last", storage.Checkpoint, storage.Plain, storage.Plain)
	got := r.slurp(r.Tail, "a")
	rest, ok := bytes.CutPrefix(got, head)
	if !ok || !bytes.HasSuffix(rest, last) || !bytes.HasSuffix(slices.Concat(early, middle, last), rest) {
		r.Fatalf("the tail is %q", got)
	}
}

func fencing(r *rig) {
	old, rival := r.claim(r.Store, "a", 5), r.rival()
	before := r.write(old, "before", storage.Segment, storage.Plain)
	_, err := rival.Claim(r.Context(), "a", 4)
	r.refused("a claim with a lower epoch", err, storage.ErrFenced)
	_, err = rival.Claim(r.Context(), "a", 5)
	r.refused("a claim with the same epoch", err, storage.ErrFenced)
	still := r.write(old, "still", storage.Plain)

	next := r.claim(rival, "a", 6)
	r.refused("the old writer's append", old.Append(r.Context(), Chunk(storage.Plain, "late")), storage.ErrFenced)
	after := r.write(next, "after", storage.Plain)
	r.refused("the old writer's retry", old.Append(r.Context(), Chunk(storage.Plain, "late")), storage.ErrFenced)
	r.refused("the old writer's finish", old.Finish(r.Context()), storage.ErrFenced)
	r.holds(rival, "a", before, still, after, r.write(next, "more", storage.Plain))
}

// fencingUnderLoad claims a log in the middle of a run of appends.
func fencingUnderLoad(r *rig) {
	old, rival := r.claim(r.Store, "a", 1), r.rival()
	acknowledged := r.write(old, "head", storage.Segment)
	started, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for i := 0; err == nil; i++ {
			c := Chunk(storage.Plain, fmt.Sprint(i))
			if err = old.Append(r.Context(), c); err == nil {
				acknowledged = append(acknowledged, c.Data...)
			}
			if i == 0 {
				close(started)
			}
		}
		stopped <- err
	}()
	<-started
	r.claim(rival, "a", 2)
	atClaim := r.slurp(rival.Read, "a")
	r.refused("the old writer", <-stopped, storage.ErrFenced)
	r.holds(rival, "a", atClaim)
	r.holds(rival, "a", acknowledged)
}

func (r *rig) listed() (rooms []string, infos []storage.LogInfo) {
	r.Helper()
	infos, err := r.List(r.Context())
	r.must(err)
	for _, info := range infos {
		rooms = append(rooms, info.Room)
	}
	return rooms, infos
}

func finishAndList(r *rig) {
	done, live := r.claim(r.Store, "done", 1), r.claim(r.Store, "live", 1)
	r.claim(r.Store, "empty", 1)
	data := r.write(done, "done", storage.Segment, storage.Plain, storage.Segment)
	r.must(done.Finish(r.Context()))
	r.write(live, "live", storage.Segment)
	_, err := r.Claim(r.Context(), "done", 2)
	r.refused("claiming a finished log", err, storage.ErrFinished)
	r.holds(r.Store, "done", data)
	r.eventually("both logs are listed, the later first", func() bool {
		rooms, infos := r.listed()
		return slices.Equal(rooms, []string{"live", "done"}) &&
			!infos[0].Finished && infos[1].Finished && infos[1].Size == int64(len(data)) && !infos[1].Modified.IsZero()
	})
}

func prune(r *rig) {
	for _, room := range []string{"a", "b"} {
		log := r.claim(r.Store, room, 1)
		r.write(log, room, storage.Segment, storage.Plain)
		r.must(log.Finish(r.Context()))
	}
	var size int64
	_, infos := r.listed()
	for _, info := range infos {
		size += info.Stored
	}
	live := r.claim(r.Store, "c", 1)
	needed := r.write(live, "c", storage.Segment, storage.Plain, storage.Checkpoint)
	pruned := func(keep int64, want ...string) {
		r.Helper()
		r.eventually(fmt.Sprint("only ", want, " are left"), func() bool {
			r.must(r.Prune(r.Context(), keep))
			rooms, _ := r.listed()
			return slices.Equal(rooms, want)
		})
	}
	pruned(size, "c", "b", "a")
	pruned(size-1, "c", "b")
	pruned(0, "c")
	r.holds(r.Store, "c", needed)
	_, err := r.Read(r.Context(), "a")
	r.refused("reading a pruned log", err, storage.ErrNotFound)

	needed = r.write(live, "rolled", storage.Segment, storage.Plain)
	r.eventually("the old segment is pruned", func() bool {
		r.must(r.Prune(r.Context(), 0))
		return bytes.Equal(r.slurp(r.Read, "c"), needed)
	})
	r.holds(r.Store, "c", needed, r.write(live, "more", storage.Plain))
}
