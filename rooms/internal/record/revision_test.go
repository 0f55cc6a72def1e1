package record_test

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/internal/record"
	"github.com/tickhall/tickhall/testdata/tally"
)

// crashedUnder leaves a log of 129 ticks whose header names the revision.
func crashedUnder(t *testing.T, revision engine.Revision) *rig {
	r := newRig(t, thlogtest.Script{125: tally.Add{N: 1}}).create(counter)
	r.play(129)
	r.crash()
	must(t, os.WriteFile(r.file(), thlogtest.Rewrite(t, r.bytes(), func(item thlog.Item) bool {
		if h, ok := item.(*thlog.Header); ok {
			h.Engine = revision
		}
		return true
	}), 0o600))
	return r
}

func TestResumeMovesToTheLatestEngineRevision(t *testing.T) {
	r := crashedUnder(t, 0)
	if m := r.resume(v1).Match; m.Revision() != engine.LatestRevision || m.Tick() != 180 {
		t.Fatalf("resumed on tick %d under revision %d", m.Tick(), m.Revision())
	}
	r.play(210)
	h := r.verify(v1).Headers
	if len(h) != 2 || h[0].Revision() != engine.Revision1 || h[1].Revision() != engine.LatestRevision || h[1].Tick != 180 {
		t.Fatalf("the headers: %+v", h)
	}
	p := playback.NewPlayer(bytes.NewReader(r.bytes()), r.games(v1))
	for _, h := range h {
		if must(t, p.Seek(h.Tick+1)); p.Match.Revision() != h.Revision() {
			t.Errorf("segment %d replays under revision %d", h.Segment, p.Match.Revision())
		}
	}
}

func TestLaterEngineRevisionIsLeftAlone(t *testing.T) {
	r := crashedUnder(t, engine.LatestRevision+1)
	log := r.bytes()
	for _, rules := range []tally.Variant{v1, v2} {
		if _, err := r.load(rules); !errors.Is(err, record.ErrUnfit) || !strings.Contains(err.Error(), "use a newer Tickhall") {
			t.Errorf("under version %d: %v", rules.Version, err)
		}
	}
	if !bytes.Equal(r.bytes(), log) {
		t.Fatal("the log was changed")
	}
}
