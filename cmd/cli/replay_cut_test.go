package cli_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestReplayCut(t *testing.T) {
	r := newReplayer(t)
	whole := r.record("a.thlog", 1500, thlogtest.Script{5: tally.Add{N: 1}, 610: tally.Add{N: 10}})
	r.run("cut a.thlog --tick 610 -o testdata/bug.thlog", 0, "ticks 480 to 730")
	r.run("verify testdata/bug.thlog", 0, "250 ticks")
	r.run("diff a.thlog testdata/bug.thlog", 1, "they agree up to tick 730")
	r.run("dump testdata/bug.thlog --from 610 --to 610", 0, `"name":"add","value":{"n":10}`)
	r.run("cut a.thlog --tick 5 -o testdata/bug.thlog", 1, "exists")
	r.run("cut a.thlog --tick 5 --after 1h -o all.thlog", 0, "ticks 0 to 1500")
	r.run("cut a.thlog --tick 1501 -o none.thlog", 1, "no tick 1501")

	r.save("gap.thlog", thlogtest.WithGap(t, whole, 99, 600))
	r.run("cut gap.thlog --tick 610 -o after.thlog", 0, "ticks 600 to 730")
	r.run("cut gap.thlog --tick 90 -o before.thlog", 0, "ticks 0 to 99")

	r.record("panic.thlog", 700, thlogtest.Script{650: tally.Panic{}})
	r.run("cut panic.thlog --tick 650 -o crash.thlog", 0, "ticks 480 to 650")
	r.run("verify crash.thlog", 0, "reproduced the game's panic on tick 650")

	r.game = tally.Game(tally.Variant{Changed: true})
	r.run("cut a.thlog --tick 610 -o late.thlog", 1, "before you change the rules")
}

func TestReplayDiffAgainstARerun(t *testing.T) {
	r := newReplayer(t)
	r.record("a.thlog", 700, thlogtest.Script{5: tally.Add{N: 1}})
	r.run("diff a.thlog --rerun", 0, "no difference")
	r.run("diff a.thlog", 2, "--rerun")
	r.game = tally.Game(tally.Variant{Changed: true})
	r.run("diff a.thlog --rerun", 1, "first differ on tick 1\n", "on tick 600", "Counter 1 age: 599 in the log, 1199 in the rerun")

	r.game = walkers(1, 1)
	r.record("b.thlog", 700, thlogtest.Script{77: tally.Add{N: 3}})
	r.game = walkers(2, 1)
	r.run("diff b.thlog --rerun", 0, "no difference")
	r.game = walkers(2, 2)
	r.run("diff b.thlog --rerun", 1, "between ticks 1 and 600", "Walker 1 x: 3 in the log, 6 in the rerun")

	var out bytes.Buffer
	both := cli.App{Games: []*sim.Game{walkers(1, 1), r.game}}
	status := cli.Run(t.Context(), both, strings.Fields("replay diff b.thlog --rerun"), &out, &out)
	if want := "they first differ on tick 77\n  Walker 1 x: 3 in the log, 6 in the rerun\n"; status != 1 || !strings.HasPrefix(out.String(), want) {
		t.Fatalf("with both versions, the status is %d and the output:\n%s", status, &out)
	}

	r.game = walkers(1, 0)
	r.run("diff b.thlog --rerun", 1, "first differ on tick 77", `panic: null in the log, "no stride" in the rerun`)
}

// walkers gains a field in version 2, so the hashes of its two versions never agree.
func walkers(version int, stride int32) *sim.Game {
	g := sim.NewGame("walkers", version)
	var walk func(w *sim.World, p sim.Player, by int32)
	if version == 1 {
		type Walker struct {
			entity.Base
			X int32
		}
		sim.RegisterEntity[Walker](g)
		g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Walker{}) }
		walk = func(w *sim.World, p sim.Player, by int32) {
			k, _ := sim.Of[Walker](w, p)
			k.X += by
		}
	} else {
		type Walker struct {
			entity.Base
			X, Steps int32
		}
		sim.RegisterEntity[Walker](g)
		g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Walker{}) }
		walk = func(w *sim.World, p sim.Player, by int32) {
			k, _ := sim.Of[Walker](w, p)
			k.X, k.Steps = k.X+by, k.Steps+1
		}
	}
	sim.RegisterCommand(g, "walk", func(w *sim.World, p sim.Player, c tally.Add) error {
		if stride == 0 {
			panic("no stride")
		}
		walk(w, p, int32(c.N)*stride)
		return nil
	})
	return g
}
