package replay_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/replay"
	"github.com/tickhall/tickhall/testdata/tally"
)

var (
	must    = thlogtest.Must
	counter = tally.Game(tally.Variant{})
)

func arenaLog(t testing.TB, ticks entity.Tick) []byte {
	return thlogtest.Record(t, arena.Game(), ticks, thlogtest.Bots(t, arena.Game(), 16))
}

func mismatch(t *testing.T, log []byte, game *sim.Game) *replay.MismatchError {
	t.Helper()
	_, err := replay.Verify(bytes.NewReader(log), game)
	m, ok := errors.AsType[*replay.MismatchError](err)
	if !ok {
		t.Fatalf("got %v, want a mismatch", err)
	}
	return m
}

func TestVerifyAndSeekAgreeWithTheMatch(t *testing.T) {
	bots, hashes := thlogtest.Bots(t, arena.Game(), 16), []uint64{}
	log := thlogtest.Record(t, arena.Game(), 1301, func(m engine.Match) []engine.Input {
		hashes = append(hashes, m.Hash())
		return bots(m)
	})
	r, err := replay.Open(bytes.NewReader(log), counter, arena.Game())
	must(t, err)
	for _, tick := range []entity.Tick{1250, 0, 600, 599, 601, 1, 1200, 1300} {
		must(t, r.Seek(tick))
		if r.Tick() != tick || r.Hash() != hashes[tick] {
			t.Fatalf("a seek to %d is on tick %d with hash %x, want %x", tick, r.Tick(), r.Hash(), hashes[tick])
		}
	}
	must(t, r.Step())
	if err := r.Step(); !errors.Is(err, io.EOF) || len(slices.Collect(replay.All[arena.Fighter](r))) != 16 {
		t.Fatalf("the last tick is %d, and then: %v", r.Tick(), err)
	}
	report, err := replay.Verify(bytes.NewReader(log), arena.Game())
	must(t, err)
	if report.Last != 1301 || report.Hash != r.Hash() || !report.Finished || report.Truncated || report.Game != "arena" {
		t.Fatalf("report: %+v", report)
	}
	if err := r.Seek(1302); err == nil || !strings.Contains(err.Error(), "from 0 to 1301") || r.Tick() != 1301 {
		t.Fatalf("a seek past the end: %v", err)
	}
}

func TestArenaLogIsSmall(t *testing.T) {
	if size := len(arenaLog(t, 60*entity.Second)); size >= 100_000 {
		t.Fatalf("a minute of 16 bots takes %d bytes", size)
	}
}

func TestChangedInputFailsOnItsTick(t *testing.T) {
	var changed entity.Tick
	var player entity.PlayerID
	match, _ := thlogtest.NewMatch(t, arena.Game())
	log := thlogtest.Rewrite(t, arenaLog(t, 1300), func(item thlog.Item) bool {
		if s, ok := item.(*thlog.Step); ok && s.Tick > 700 && changed == 0 && len(s.Inputs) == 1 && s.Inputs[0].Type == 0 {
			changed, player = s.Tick, s.Inputs[0].Player
			s.Inputs[0] = thlogtest.Command(match, player, s.Inputs[0].Seq, arena.Steer{})
		}
		return true
	})
	m := mismatch(t, log, arena.Game())
	if m.Tick != changed || m.Keyframe != 1200 || !slices.ContainsFunc(m.Differences, func(d replay.Difference) bool {
		return d.Type == "Fighter" && d.Entity == entity.ID(player) && strings.Contains(d.Field, "pos")
	}) {
		t.Fatalf("changed player %d's input on tick %d, and got %v: %+v", player, changed, m, m.Differences)
	}
}

func TestStateInAGlobalIsNamed(t *testing.T) {
	// The short match has no keyframe after the fault, but for its end record.
	for length, keyframe := range map[entity.Tick]entity.Tick{700: 600, 100: 100} {
		m := mismatch(t, thlogtest.Record(t, counter, length, thlogtest.Script{77: tally.Leak{}}.Inputs), counter)
		if m.Tick != 77 || m.Keyframe != keyframe || len(m.Differences) != 1 || m.Differences[0].Type != "Counter" || m.Differences[0].Field != "total" {
			t.Fatalf("got %v at %d: %+v", m, m.Keyframe, m.Differences)
		}
	}
}

func TestKeyframeMustHoldWhatItsHashSays(t *testing.T) {
	var other *thlog.Keyframe
	swap := func(item thlog.Item) bool {
		if k, ok := item.(*thlog.Keyframe); ok && k.Tick == 600 && other == nil {
			other = k.Clone()
		} else if ok && k.Tick == 600 {
			other.Hash = k.Hash
			*k = *other
		}
		return true
	}
	thlogtest.Rewrite(t, thlogtest.Record(t, counter, 700, thlogtest.Script{9: tally.Add{N: 1}}.Inputs), swap)
	m := mismatch(t, thlogtest.Rewrite(t, thlogtest.Record(t, counter, 700, thlogtest.Script{}.Inputs), swap), counter)
	if m.Tick != 600 || len(m.Differences) != 1 {
		t.Fatalf("got %v: %+v", m, m.Differences)
	}
}

func TestPanicIsReproduced(t *testing.T) {
	log := thlogtest.Record(t, counter, 100, thlogtest.Script{50: tally.Panic{}}.Inputs)
	report, err := replay.Verify(bytes.NewReader(log), counter)
	must(t, err)
	if p := report.Panic; p == nil || p.Tick != 50 || p.Message != "as requested" || !strings.Contains(p.Stack, "replay.Verify") {
		t.Fatalf("the panic: %+v", p)
	}
	r, err := replay.Open(bytes.NewReader(log), counter)
	for err == nil {
		err = r.Step()
	}
	if !errors.As(err, new(*replay.PanicError)) {
		t.Fatal(err)
	}

	cured := thlogtest.Rewrite(t, log, func(item thlog.Item) bool {
		if s, ok := item.(*thlog.Step); ok && s.Failure != nil {
			s.Inputs = nil
		}
		return true
	})
	if m := mismatch(t, cured, counter); m.Tick != 50 || !strings.Contains(m.Error(), "does not now") {
		t.Fatal(m)
	}
}

func TestGap(t *testing.T) {
	script := thlogtest.Script{50: tally.Add{N: 1}, 300: tally.Add{N: 10}, 650: tally.Add{N: 100}}
	log := thlogtest.WithGap(t, thlogtest.Record(t, counter, 700, script.Inputs), 100, 600)
	report, err := replay.Verify(bytes.NewReader(log), counter)
	must(t, err)
	if !slices.Equal(report.Gaps, [][2]entity.Tick{{100, 600}}) || report.Last != 700 {
		t.Fatalf("report: %+v", report)
	}
	r, err := replay.Open(bytes.NewReader(log), counter)
	must(t, err)
	if err := r.Seek(300); err == nil || !strings.Contains(err.Error(), "gap") {
		t.Fatalf("a seek into the gap: %v", err)
	}
	must(t, errors.Join(r.Seek(100), r.Step()))
	if counters := slices.Collect(replay.All[tally.Counter](r)); r.Tick() != 600 || counters[0].Total != 11 {
		t.Fatalf("after the gap, tick %d has %+v", r.Tick(), counters)
	}
}

func TestOtherRulesAreRefused(t *testing.T) {
	log := thlogtest.Record(t, tally.Game(tally.Variant{Physics: "plain", Level: "old"}), 10, thlogtest.Script{}.Inputs)
	for want, game := range map[string]*sim.Game{
		`lacks the rules of "tally" version 1`: tally.Game(tally.Variant{Version: 2}),
		`it has ["arena 1"]`:                   arena.Game(),
		"-gcflags=all=-d=fmahash=qn":           tally.Game(tally.Variant{Physics: "fused", Level: "old"}),
		"tick 1:":                              tally.Game(tally.Variant{Physics: "plain", Level: "old", Changed: true}),
	} {
		if _, err := replay.Verify(bytes.NewReader(log), game); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// mutator returns a short log's payloads, and a function that replays the log
// with one of them replaced. The checksums are put right, so that the game's
// engine meets the damage too.
func mutator(t testing.TB) (payloads [][]byte, try func(which int, payload []byte) error) {
	game := arena.Game()
	var kinds []thlog.Kind
	log := thlogtest.Record(t, game, 12, thlogtest.Bots(t, game, 2))
	for s := thlog.NewScanner(bytes.NewReader(log), 0); ; {
		rec, err := s.Next()
		if err != nil {
			break
		}
		kinds, payloads = append(kinds, rec.Kind), append(payloads, slices.Clone(rec.Payload))
	}
	return payloads, func(which int, replacement []byte) error {
		var log []byte
		for i, payload := range payloads {
			if i == which%len(payloads) {
				payload = replacement
			}
			log = thlog.AppendRecord(log, kinds[i], payload)
		}
		if r, err := replay.Open(bytes.NewReader(log), game); err == nil {
			_ = r.Seek(7)
			_, _ = r.State()
		}
		_, err := replay.Verify(bytes.NewReader(log), game)
		return err
	}
}

func TestDamageBehindRightChecksumsNeverPanics(t *testing.T) {
	const tries = 500
	payloads, try := mutator(t)
	rng, refused := rand.New(rand.NewPCG(2, 3)), 0
	for which := range tries {
		payload := slices.Clone(payloads[which%len(payloads)])
		for range 1 + rng.IntN(2) {
			payload[rng.IntN(len(payload))] = byte(rng.Uint32())
		}
		if try(which, payload) != nil {
			refused++
		}
	}
	// Some bytes, such as a sequence number's, have no bearing on the state.
	if refused < tries*3/4 {
		t.Fatalf("only %d of %d logs were refused", refused, tries)
	}
}

func FuzzVerify(f *testing.F) {
	payloads, try := mutator(f)
	for i, payload := range payloads {
		f.Add(uint8(i), payload)
	}
	f.Fuzz(func(_ *testing.T, which uint8, payload []byte) { _ = try(int(which), payload) })
}
