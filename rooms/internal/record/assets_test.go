package record_test

import (
	"testing"

	"github.com/tickhall/tickhall/testdata/tally"
)

func TestARoomKeepsItsAssetsUntilItsRulesAreUpgraded(t *testing.T) {
	r := newRig(t, nil).create(tally.Game(tally.Variant{Level: "old"}))
	r.play(30)
	r.crash()
	edited, upgraded := tally.Variant{Level: "new"}, tally.Variant{Version: 2, Level: "newer"}
	if got := string(r.resume(edited).Match.Assets()[0].Data); got != "old" {
		t.Errorf("after an edit, the room has the %s level", got)
	}
	r.play(60)
	must(t, r.Suspend(t.Context()))
	if got := string(r.resume(upgraded).Match.Assets()[0].Data); got != "newer" {
		t.Errorf("after an upgrade, the room has the %s level", got)
	}
	r.play(70)
	must(t, r.Finish(t.Context(), ""))
	if s := r.verify(edited, tally.Variant{Version: 2, Level: "newest"}); s.Ticks != 70 || len(s.Headers) != 2 {
		t.Errorf("the log: %+v", s)
	}
}
