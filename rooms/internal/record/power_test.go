package record_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/internal/record"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestRoomGoesOnInANewSegmentAfterAPowerLoss(t *testing.T) {
	r := newRig(t, thlogtest.Script{5: tally.Add{N: 1}, 80: tally.Add{N: 2}, 130: tally.Add{N: 3}}).create(counter)
	block(&r.store.sync)
	r.play(75)
	good, hash := len(r.bytes()), r.match.Hash()
	r.play(99)
	r.crash()
	r.store.sync.Store(nil)
	log := r.bytes()
	clear(log[good+5 : good+30]) // from inside a head's checksum, with good records after it
	must(t, os.WriteFile(r.file(), log, 0o600))

	if res := r.resume(v1); res.Match.Tick() != 75 || res.Match.Hash() != hash {
		t.Fatalf("resumed on tick %d", res.Match.Tick())
	}
	r.play(150)
	must(t, r.Finish(t.Context(), ""))
	if s := r.verify(v1); s.Ticks != 150 || len(s.Headers) != 2 || s.Headers[1].Cause != thlog.CauseRecover {
		t.Fatalf("the log: %+v", s)
	}
	// The replay commands take each file on its own.
	for _, name := range []string{"room.thlog", "room.2.thlog"} {
		data, err := os.ReadFile(filepath.Join(r.dir, "logs", name))
		must(t, err)
		_, err = playback.Verify(bytes.NewReader(data), r.games(v1))
		must(t, err)
	}
	if kept, err := os.ReadFile(r.file() + ".1.damaged"); err != nil || !bytes.Equal(kept, log) {
		t.Errorf("the damaged file was not kept: %v", err)
	}
}

func TestDamageToASyncedLogStopsTheRoom(t *testing.T) {
	r := newRig(t, nil).create(counter)
	r.play(30)
	must(t, r.Suspend(t.Context()))
	log := r.bytes()
	log[len(log)-17]++
	must(t, os.WriteFile(r.file(), log, 0o600))
	if _, err := r.load(v1); !errors.Is(err, record.ErrUnfit) || !strings.Contains(err.Error(), "damaged") || !bytes.Equal(r.bytes(), log) {
		t.Fatalf("got %v, or the log was changed", err)
	}
}
