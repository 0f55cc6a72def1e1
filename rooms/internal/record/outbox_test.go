package record_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/internal/record"
	"github.com/tickhall/tickhall/testdata/tally"
)

type hook struct {
	mu   sync.Mutex
	fail func() error
	got  []string
}

func (h *hook) deliver(_ context.Context, o record.Output) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fail != nil {
		return h.fail()
	}
	h.got = append(h.got, fmt.Sprintf("%s %s", o.ID, o.Value))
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
