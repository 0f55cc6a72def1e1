package record_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/internal/record"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestResumeGivesTheRoomBack(t *testing.T) {
	r := newRig(t, thlogtest.Script{5: tally.Add{N: 1}, 610: tally.Add{N: 2}, 611: tally.Add{N: 3}, 631: tally.Add{N: 4}}).create(counter)
	r.Note("host", []byte("1"))
	r.play(615)
	r.Note("chat", []byte(`"hello"`))
	r.play(630)
	hash := r.match.Hash()
	res := r.resume(v1)
	if res.Match.Hash() != hash || string(res.State) != "state of 600" || res.Seqs[1] != 611 ||
		len(res.Notes) != 1 || res.Notes[0].Tick != 615 || res.Notes[0].Name != "chat" {
		t.Fatalf("resumed %+v", res)
	}
	r.play(661)
	must(t, r.Suspend(t.Context()))
	if res := r.resume(v1); res.Match.Tick() != 661 {
		t.Fatalf("resumed on tick %d", res.Match.Tick())
	}
	must(t, r.Finish(t.Context(), ""))
	if s := r.verify(v1); s.Ticks != 661 || len(s.Headers) != 1 {
		t.Fatalf("the log: %+v", s)
	}
	if _, err := r.load(v1); !errors.Is(err, storage.ErrFinished) {
		t.Fatalf("resuming a finished log: %v", err)
	}
}

func (r *rig) file() string { return filepath.Join(r.dir, "logs", "room.thlog") }

func TestResumeAfterACutAtAnyByte(t *testing.T) {
	r := newRig(t, thlogtest.Script{598: tally.Add{N: 1}, 602: tally.Add{N: 1}}).create(counter)
	r.play(594)
	from := len(r.bytes())
	r.play(606)
	log := r.bytes()
	last := entity.Tick(594)
	for cut := from; cut <= len(log); cut++ {
		r.crash()
		must(t, os.WriteFile(r.file(), log[:cut], 0o600))
		if tick := r.resume(v1).Match.Tick(); tick < last {
			t.Fatalf("cut at %d, it resumes on tick %d, and before on %d", cut, tick, last)
		}
		last = r.match.Tick()
		r.play(609)
		if s := r.verify(v1); s.Ticks != 609 || s.Torn {
			t.Fatalf("cut at %d and resumed: %+v", cut, s)
		}
	}
	if last != 606 {
		t.Fatalf("the whole log resumes on tick %d", last)
	}
}

// A match keeps its rules where it can, so these rooms are persistent.
func TestUpgrade(t *testing.T) {
	for name, c := range map[string]struct {
		stopAt, resumeAt entity.Tick
		rules            []tally.Variant
	}{
		"after a clean stop":                  {120, 120, []tally.Variant{v2}},
		"after a crash, with both versions":   {129, 180, []tally.Variant{v2, v1}},
		"after a crash that fell on keyframe": {600, 600, []tally.Variant{v2}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, thlogtest.Script{125: tally.Add{N: 1}}).create(counter)
			if r.play(c.stopAt); c.stopAt == 120 {
				must(t, r.Suspend(t.Context()))
			}
			r.persistent = true
			res := r.resume(c.rules...)
			if res.Match.Tick() != c.resumeAt || res.Rules.Info().Version != 2 || len(res.Match.Store().All()) != 2 {
				t.Fatalf("resumed on tick %d under version %d", res.Match.Tick(), res.Rules.Info().Version)
			}
			r.play(c.resumeAt + 30)
			r.resume(v2)
			if s := r.verify(v1, v2); s.Ticks != int64(c.resumeAt+30) || !slices.Equal(s.Versions(), []int{1, 2}) || s.Headers[1].Cause != thlog.CauseUpgrade {
				t.Fatalf("the log: %+v", s)
			}
		})
	}
}

func TestAnotherBuildStartsASegment(t *testing.T) {
	r := newRig(t, nil).create(counter)
	r.play(30)
	r.cfg.Build = "second"
	r.resume(v1)
	r.play(90)
	if h := r.verify(v1).Headers; len(h) != 2 || h[1].Tick != 60 || h[1].Build != "second" || h[1].Created != h[0].Created {
		t.Fatalf("the headers: %+v", h)
	}
}

func TestAnotherFingerprintGoesOnFromAKeyframe(t *testing.T) {
	plain, fused := tally.Variant{Physics: "plain"}, tally.Variant{Physics: "fused"}
	r := newRig(t, thlogtest.Script{25: tally.Add{N: 1}}).create(tally.Game(plain))
	r.play(120)
	hash := r.match.Hash()
	must(t, r.Suspend(t.Context()))
	if res := r.resume(fused); res.Match.Tick() != 120 || res.Match.Hash() != hash {
		t.Fatalf("resumed on tick %d, or with another hash", res.Match.Tick())
	}
	// What it records from there is under its own fingerprint, so it alone recovers from a crash.
	r.play(150)
	r.crash()
	if _, err := r.load(plain); !errors.Is(err, record.ErrUnfit) || !strings.Contains(err.Error(), `fingerprint is "fused"`) {
		t.Errorf("the first build after a crash: %v", err)
	}
	if res := r.resume(fused); res.Match.Tick() != 150 {
		t.Errorf("resumed on tick %d", res.Match.Tick())
	}
}

func TestUnfitLogIsLeftAlone(t *testing.T) {
	recorded := tally.Variant{Version: 2, Physics: "plain", Level: "old"}
	r := newRig(t, nil).create(tally.Game(recorded))
	r.play(30)
	r.crash()
	log := append(r.bytes(), 1, 2, 3) // with a torn tail
	must(t, os.WriteFile(r.file(), log, 0o600))
	refused := func(want string, variants ...tally.Variant) {
		t.Helper()
		if _, err := r.load(variants...); !errors.Is(err, record.ErrUnfit) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if !bytes.Equal(r.bytes(), log) {
			t.Fatalf("%s: the log was changed", want)
		}
	}
	refused("lacks the rules")
	refused(`"tally" version 2`, v1)
	refused("the last 30 ticks", tally.Variant{Version: 3})
	refused("higher version", tally.Variant{Version: 2, Physics: "plain", Level: "old", Changed: true})
	refused("fmahash", tally.Variant{Version: 2, Physics: "fused", Level: "old"})
	log[20]++
	must(t, os.WriteFile(r.file(), log, 0o600))
	refused("damaged", recorded)
	log[20]--
	must(t, os.WriteFile(r.file(), log, 0o600))
	r.resume(recorded)
}

func TestLogThatNeverReachedTheDisk(t *testing.T) {
	r := newRig(t, nil).create(counter)
	r.play(3)
	r.crash()
	must(t, os.Truncate(r.file(), 0))
	if _, err := r.load(v1); !errors.Is(err, storage.ErrNotFound) || !r.finished() {
		t.Fatalf("resuming an empty log: %v", err)
	}
}
