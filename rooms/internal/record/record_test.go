package record_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/internal/record"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/testdata/tally"
)

// pace plays in the bubble's time, and does not wait for the store.
func (r *rig) pace(ticks entity.Tick) {
	for range ticks {
		time.Sleep(time.Second / 60)
		r.step()
		synctest.Wait()
		r.Released(r.match.Tick())
	}
}

func TestOneAppendAPatchAndASyncASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, thlogtest.Script{5: tally.Add{N: 1}}).create(counter)
		r.pace(300)
		if appends, syncs := r.store.appends.Load(), r.store.syncs.Load(); appends != 1+100 || syncs != 5 {
			t.Fatalf("five seconds took %d appends and %d syncs", appends, syncs)
		}
		must(t, r.Finish(t.Context(), "empty"))
		if s := r.verify(v1); s.Last != 300 || s.Hash != r.match.Hash() || s.Reason != "empty" || !r.finished() {
			t.Fatalf("the log: %+v", s)
		}
	})
}

func TestPatchWaitsForItsInputsAndAtMost100ms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil).create(counter)
		r.pace(3)
		release := block(&r.store.append)
		r.pace(3)
		flushed := time.Now()
		for !r.Released(6) {
			select {
			case <-r.Wake():
			case <-time.After(time.Second/60 - time.Millisecond):
			}
		}
		if held := time.Since(flushed); held != 100*time.Millisecond || !r.Degraded() || r.Written() != 3 {
			t.Fatalf("the patch was held for %v; degraded %v", held, r.Degraded())
		}
		r.said("the room is degraded")
		r.pace(120)
		release()
		r.pace(6)
		if s := r.verify(v1); r.Degraded() || s.Last != 132 || s.Gaps != nil {
			t.Fatalf("after a short stall, degraded is %v and the log is %+v", r.Degraded(), s)
		}
	})
}

func TestSlowSyncHoldsNoPatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil).create(counter)
		release := block(&r.store.sync)
		r.pace(300)
		if r.Degraded() || r.Written() != 300 {
			t.Fatalf("degraded %v, written %d", r.Degraded(), r.Written())
		}
		release()
		time.Sleep(time.Second)
		if syncs := r.store.syncs.Load(); syncs != 2 {
			t.Fatalf("%d syncs, want the slow one and one for all that came after", syncs)
		}
	})
}

func TestFullDiskLeavesAMarkedGap(t *testing.T) {
	for _, end := range []string{"recover", "suspend", "finish"} {
		synctest.Test(t, func(t *testing.T) {
			var hook hook
			r := newRig(t, thlogtest.Script{900: tally.Add{N: 7}, 901: tally.Pay{}})
			r.cfg.Deliver = hook.deliver
			r.create(counter).pace(60)
			r.store.append.Store(new(func(context.Context) error { return syscall.ENOSPC }))
			r.pace(1440)
			r.said("the log will have a gap")
			hook.want(t)
			r.store.append.Store(nil)
			want := playback.Gap{After: 663, Until: 1500}
			switch end {
			case "recover":
				if r.pace(120); r.Degraded() {
					t.Fatal("still degraded")
				}
				want.Until = 1560
			case "suspend":
				must(t, r.Suspend(t.Context()))
			case "finish":
				must(t, r.Finish(t.Context(), ""))
			}
			if s := r.verify(v1); !slices.Equal(s.Gaps, []playback.Gap{want}) {
				t.Fatalf("%s: the gaps are %v, want %v", end, s.Gaps, want)
			}
			hook.want(t, `room-901-0 {"total":7}`)
		})
	}
}

func TestInAClusterPatchesWaitAndTheRoomPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.store.shared = true
		r.cfg.Policy = record.PolicyFor(r.store)
		r.create(counter).pace(60)
		if appends := r.store.appends.Load(); appends != 1+20 || r.store.syncs.Load() != 0 {
			t.Fatalf("a second took %d appends", appends)
		}
		release := block(&r.store.append)
		for !r.Stalled() {
			r.pace(1)
		}
		time.Sleep(time.Hour)
		if shown, safe := r.Progress(); shown != 60 || safe != 60 || r.match.Tick() != 94 || r.Degraded() {
			t.Fatalf("the room played to tick %d, may show %d and may confirm %d", r.match.Tick(), shown, safe)
		}
		release()
		for r.Stalled() {
			time.Sleep(10 * time.Millisecond)
		}
		r.pace(26)
		must(t, r.Suspend(t.Context()))
		if s := r.verify(v1); s.Last != r.match.Tick() || s.Gaps != nil {
			t.Fatalf("the log: %+v", s)
		}
	})
}

func TestABackEndWaitsForASyncAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil).create(counter)
		r.pace(5)
		release := block(&r.store.sync)
		r.Hurry()
		r.pace(1)
		if shown, safe := r.Progress(); shown != 6 || safe >= 5 {
			t.Fatalf("before the sync, shown is %d and safe is %d", shown, safe)
		}
		release()
		synctest.Wait()
		if _, safe := r.Progress(); safe != 6 {
			t.Fatalf("after the sync, safe is %d", safe)
		}
	})
}

func TestALogThatTheStoreLostGoesOnFromMemory(t *testing.T) {
	for _, c := range []string{"append", "sync", "shared", "stop", "end"} {
		synctest.Test(t, func(t *testing.T) {
			var hook hook
			r := newRig(t, thlogtest.Script{70: tally.Add{N: 7}, 71: tally.Pay{}})
			r.store.shared = c == "shared"
			r.cfg.Policy, r.cfg.Deliver = record.PolicyFor(r.store), hook.deliver
			fault := map[bool]*atomic.Pointer[func(context.Context) error]{false: &r.store.append, true: &r.store.sync}[c == "sync"]
			r.cfg.Reclaim = func(context.Context) (uint64, error) {
				fault.Store(nil)
				return 2, nil
			}
			r.create(counter).pace(66)
			fault.Store(new(func(context.Context) error { return storage.ErrRewound }))
			if r.pace(51); c == "shared" && r.Released(69) {
				t.Fatal("a tick that no log has may be shown")
			}
			hook.want(t)
			switch c {
			case "end":
				must(t, r.Finish(t.Context(), ""))
			case "stop":
				r.pace(3)
				must(t, r.Suspend(t.Context()))
			default:
				r.pace(9)
			}
			hook.want(t, `room-71-0 {"total":7}`)
			if c == "end" {
				return
			}
			hash := r.match.Hash()
			r.epoch = 2
			if r.resume(v1); r.match.Hash() != hash || len(r.verify(v1).Gaps) != 1 {
				t.Fatalf("%s: resumed on tick %d, from %+v", c, r.match.Tick(), r.verify(v1))
			}
		})
	}
}

func TestFencedWriterLearnsIt(t *testing.T) {
	r := newRig(t, nil).create(counter)
	r.play(9)
	res, err := r.load(v1)
	must(t, err)
	defer res.Abandon()
	for r.match.Tick() < 12 {
		r.step()
	}
	for !r.Fenced() {
		<-r.Wake()
	}
	if err := r.Finish(t.Context(), ""); !errors.Is(err, storage.ErrFenced) || r.verify(v1).Last != 9 {
		t.Fatalf("finishing a lost log: %v", err)
	}
}

func TestSuspendGivesUpOnAStuckDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		block(&r.store.append)
		r.create(counter).pace(30)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := r.Suspend(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	})
}

func TestSegmentsRollAndStandAlone(t *testing.T) {
	r := newRig(t, thlogtest.Script{100: tally.Add{N: 1}})
	r.cfg.SegmentSize = 5000
	r.create(counter).play(1500)
	r.resume(v1)
	r.play(2100)
	must(t, r.Finish(t.Context(), ""))
	whole := r.verify(v1)
	files, err := filepath.Glob(filepath.Join(r.dir, "logs", "*.thlog"))
	must(t, err)
	var ticks int64
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		s, err := playback.Verify(bytes.NewReader(data), r.games(v1))
		must(t, err)
		ticks += s.Ticks
	}
	if n := len(files); n < 3 || len(whole.Headers) != n || whole.Headers[n-1].Segment != n || ticks != 2100 || whole.Ticks != 2100 {
		t.Fatalf("%d files hold %d ticks; together they are %+v", n, ticks, whole)
	}
}

func TestFollowerGetsAStreamThatVerifies(t *testing.T) {
	script := thlogtest.Script{}
	for tick := range entity.Tick(700) {
		script[tick] = tally.Add{N: 1}
	}
	r := newRig(t, script).create(counter)
	r.play(70)
	var stream []byte
	r.Follow(func(b []byte) bool {
		stream = append(stream, b...)
		return true
	})
	calls := 0
	r.Follow(func([]byte) bool {
		calls++
		return calls < 3
	})
	r.play(699)
	s, err := playback.Verify(bytes.NewReader(stream), r.games(v1))
	must(t, err)
	if s.First != 120 || s.Last != 699 || s.Hash != r.match.Hash() || calls != 3 || r.verify(v1).Last != 699 {
		t.Fatalf("the stream is %+v, and the follower that left was called %d times", s, calls)
	}
}

// played has an arena room's inputs and hashes ready, so that only the
// recorder is measured.
type played struct {
	engine.Match
	tick entity.Tick
}

func (p *played) Step([]engine.Input) error { p.tick++; return nil }
func (p *played) Tick() entity.Tick         { return p.tick }

// interval returns a function that records three ticks of 16 bots.
func interval(t testing.TB) func() {
	r, bots := newRig(t, nil), thlogtest.Bots(t, arena.Game(), 16)
	match, setup := thlogtest.NewMatch(t, arena.Game())
	var inputs [][]engine.Input
	for range 600 {
		inputs = append(inputs, bots(match))
		must(t, match.Step(inputs[len(inputs)-1]))
	}
	r.match = &played{Match: match}
	r.Recorder = record.Create(r.cfg, "room", 1, r.match, setup, func() []byte { return nil })
	return func() {
		for range 3 {
			_ = r.Step(inputs[1+r.match.Tick()%599])
		}
		for r.Flush(); !r.Released(r.match.Tick()) || r.Written() < r.match.Tick(); {
			<-r.Wake()
		}
	}
}

func TestRecordingAllocatesNothing(t *testing.T) {
	run := interval(t)
	for range 210 {
		run()
	}
	if allocs := testing.AllocsPerRun(150, run); allocs != 0 {
		t.Fatalf("%v allocations in a patch interval", allocs)
	}
}

// BenchmarkRecord is a patch interval's encoding and its write to a file, with
// its share of keyframes.
func BenchmarkRecord(b *testing.B) {
	b.ReportAllocs()
	for run := interval(b); b.Loop(); {
		run()
	}
}
