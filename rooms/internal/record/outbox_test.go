package record_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/internal/record"
	"github.com/tickhall/tickhall/testdata/tally"
)

type hook struct {
	mu   sync.Mutex
	fail func() error
	got  []string
	ids  []string
}

func (h *hook) deliver(_ context.Context, o record.Output) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fail != nil {
		return h.fail()
	}
	place := o.ID[:strings.LastIndex(o.ID, "-")]
	h.got, h.ids = append(h.got, fmt.Sprintf("%s %s", place, o.Value)), append(h.ids, o.ID)
	return nil
}

func (h *hook) failWith(fail func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fail = fail
}

// want checks what was delivered since the last call, in a bubble.
func (h *hook) want(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(h.got, want) {
		t.Fatalf("delivered %q, want %q", h.got, want)
	}
	h.got = nil
}

func paying(t *testing.T) (*rig, *hook) {
	r := newRig(t, thlogtest.Script{4: tally.Pay{}, 10: tally.Add{N: 5}, 20: tally.Pay{}, 610: tally.Pay{}, 700: tally.Panic{}})
	h := &hook{}
	r.cfg.Deliver = h.deliver
	return r.create(counter), h
}

const first, second, third = `room-4-0 {"total":0}`, `room-20-0 {"total":5}`, `room-610-0 {"total":5}`

func TestOutputWaitsUntilItIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h := paying(t)
		release := block(&r.store.sync)
		r.pace(120)
		h.want(t)
		release()
		h.want(t, first, second)
	})
}

func TestOutputsKeepTheirOrderThroughAFailingHook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h := paying(t)
		for _, fail := range []func() error{func() error { return storage.ErrFenced }, func() error { panic("in the hook") }} {
			h.failWith(fail)
			r.pace(60)
		}
		r.said("cannot deliver an output")
		h.failWith(nil)
		r.pace(180)
		h.want(t, first, second)
	})
}

func TestOutputsCrossACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h := paying(t)
		r.pace(9)
		h.want(t, first)
		h.failWith(func() error { return errors.New("down") })
		r.pace(621) // the second is now in a keyframe, and the third after it
		r.crash()
		h.failWith(nil)
		r.resume(v1)
		h.want(t, second, third)

		r.resume(v1)
		r.verify(v1)
		h.want(t)
	})
}

// A store that is put back from a backup plays the same ticks again.
func TestAnotherOutputOnTheSameTickHasAnotherID(t *testing.T) {
	var h hook
	for _, n := range []int16{5, 5, 6} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, thlogtest.Script{2: tally.Add{N: n}, 4: tally.Pay{}})
			r.cfg.Deliver = h.deliver
			r.create(counter).pace(9)
		})
	}
	if len(h.ids) != 3 || h.ids[0] != h.ids[1] || h.ids[0] == h.ids[2] {
		t.Fatalf("the IDs are %q", h.ids)
	}
}

func TestKeyframesDoNotRepeatALongBacklog(t *testing.T) {
	sizeAfter := func(keyframes entity.Tick) (size int) {
		synctest.Test(t, func(t *testing.T) {
			script, h, ticks := thlogtest.Script{}, &hook{}, keyframes*600+30
			var want []string
			for tick := entity.Tick(2); tick < ticks; tick += 2 {
				script[tick], want = tally.Pay{}, append(want, fmt.Sprintf(`room-%d-0 {"total":0}`, tick))
			}
			r := newRig(t, script)
			r.cfg.Deliver = h.deliver
			h.failWith(func() error { return errors.New("down") })
			r.create(counter).play(ticks)
			r.crash()
			size = len(r.bytes())
			h.failWith(nil)
			r.resume(v1)
			h.want(t, want...)
			if s := r.verify(v1); s.Last != ticks || r.match.Tick() != ticks {
				t.Fatalf("the log: %+v", s)
			}
		})
		return size
	}
	if short, long := sizeAfter(2), sizeAfter(12); long > 6*short {
		t.Fatalf("six times the outage took %d bytes, against %d", long, short)
	}
}

func TestLogIsNotFinishedBeforeItsOutputs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h := paying(t)
		h.failWith(func() error { return errors.New("down") })
		r.pace(30)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := r.Finish(ctx, "closed"); !errors.Is(err, record.ErrUndelivered) || r.finished() {
			t.Fatalf("finishing with the hook down: %v", err)
		}
		h.failWith(nil)
		if res := r.resume(); !res.Ended {
			t.Fatal("a closed room would play again")
		}
		must(t, r.Finish(t.Context(), ""))
		h.want(t, first, second)
		if s := r.verify(v1); s.Reason != "closed" || !r.finished() {
			t.Fatalf("the log: %+v", s)
		}
	})
}

func TestPanickedRoomIsNotResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := paying(t)
		r.pace(699)
		if r.Step(r.script.Inputs(r.match)) == nil {
			t.Fatal("no panic")
		}
		synctest.Wait()
		if res := r.resume(v1); !res.Ended || res.Match != nil {
			t.Fatal("a room that panicked would play again")
		}
		must(t, r.Finish(t.Context(), ""))
		if s := r.verify(v1); s.Failure == nil || s.Last != 699 || !s.Finished {
			t.Fatalf("the log: %+v", s)
		}
	})
}
