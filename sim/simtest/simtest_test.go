package simtest_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

type recorder struct {
	testing.TB
	message string
}

func (r *recorder) Fatal(args ...any) { r.Fatalf("%s", fmt.Sprint(args...)) }
func (r *recorder) Fatalf(format string, args ...any) {
	r.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func wantFailure(t *testing.T, want string, script func(t testing.TB)) {
	t.Helper()
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		script(r)
	}()
	<-done
	if !strings.Contains(r.message, want) {
		t.Errorf("the script failed with %q, want %q", r.message, want)
	}
}

type Counter struct {
	entity.Base
	Count int32 `sync:"count"`
}

func counterGame(next func(w *sim.World) int32) *sim.Game {
	g := sim.NewGame("counter", 1)
	sim.RegisterEntity[Counter](g)
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Counter{}) }
	g.AfterStep = func(w *sim.World) {
		c, _ := sim.Get[Counter](w, 1)
		c.Count = next(w)
	}
	return g
}

func TestCheckDeterminismNamesTheTickAndTheField(t *testing.T) {
	var global int32
	firstTicks := map[*sim.World]sim.Tick{}
	for want, next := range map[string]func(*sim.World) int32{
		"a second run with the same inputs differs on tick 100: Counter 1 count is 2, not 1": func(w *sim.World) int32 {
			if w.Tick() >= 100 {
				global++
			}
			return global
		},
		"a second run with the same inputs differs on tick 2: Counter 1 count is 2, not 1": func(w *sim.World) int32 {
			*sim.Scratch[int32](w)++
			return *sim.Scratch[int32](w)
		},
		"a run restored from a keyframe differs on tick 61: Counter 1 count is 61, not 1": func(w *sim.World) int32 {
			if firstTicks[w] == 0 {
				firstTicks[w] = w.Tick()
			}
			return int32(firstTicks[w])
		},
	} {
		wantFailure(t, want, func(t testing.TB) { simtest.CheckDeterminism(t, counterGame(next), simtest.Setup{}, 200) })
	}
}

func TestGoldenRecordsOnceAndThenCatchesAChange(t *testing.T) {
	path := filepath.Join(t.TempDir(), "testdata", "counter-1.thlog")
	until := func(last sim.Tick) *sim.Game {
		return counterGame(func(w *sim.World) int32 { return int32(min(w.Tick(), last)) })
	}
	wantFailure(t, "commit it", func(t testing.TB) { simtest.Golden(t, until(500), simtest.Setup{}, 200, path) })
	simtest.Golden(t, until(500), simtest.Setup{}, 200, path)
	wantFailure(t, "tick 151", func(t testing.TB) { simtest.Golden(t, until(150), simtest.Setup{}, 200, path) })
	wantFailure(t, "holds 200 ticks", func(t testing.TB) { simtest.Golden(t, until(500), simtest.Setup{}, 300, path) })
}

func TestAMistakeInAScriptFailsTheTest(t *testing.T) {
	for want, script := range map[string]func(m *simtest.Match){
		"is not a command of counter": func(m *simtest.Match) { m.Join("ann").Send(fixed.Vec{}) },
		"has no simtest_test.Counter": func(m *simtest.Match) { simtest.Of[Counter](m.Join("ann")) },
		"not done after 5 ticks":      func(m *simtest.Match) { m.StepUntil(5, func() bool { return false }) },
		"allows no spectators":        func(m *simtest.Match) { m.Spectate() },
		"panicked on tick 1: boom":    func(m *simtest.Match) { m.Edit(func(*sim.World) { panic("boom") }); m.Step(1) },
	} {
		wantFailure(t, want, func(t testing.TB) {
			script(simtest.New(t, counterGame(func(*sim.World) int32 { return 0 }), simtest.Setup{}))
		})
	}
}

type Sign struct {
	entity.Base
	Text string `sync:"text,max=4"`
}

func TestALossFailsTheTest(t *testing.T) {
	for want, edit := range map[string]func(w *sim.World){
		"tick 1: Sign.text was cut to 4 characters": func(w *sim.World) { sim.Spawn(w, Sign{Text: "hello"}) },
		"Sign.text was not valid UTF-8":             func(w *sim.World) { sim.Spawn(w, Sign{Text: "é"[:1]}) },
		"a Sign was not spawned": func(w *sim.World) {
			for range 250_001 {
				sim.Spawn(w, Sign{})
			}
		},
	} {
		g := sim.NewGame("signs", 1)
		sim.RegisterEntity[Sign](g)
		g.OnCreate = edit
		wantFailure(t, want, func(t testing.TB) { simtest.New(t, g, simtest.Setup{}).Step(1) })
	}
}
