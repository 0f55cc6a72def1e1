package simtest_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
	"github.com/tickhall/tickhall/testdata/tally"
)

func saveLog(t *testing.T, log []byte) string {
	path := filepath.Join(t.TempDir(), "match.thlog")
	thlogtest.Must(t, os.WriteFile(path, log, 0o600))
	return path
}

func TestFromLogPlaysRecordedInputsUnderChangedRules(t *testing.T) {
	script := thlogtest.Script{5: tally.Add{N: 1}, 650: tally.Add{N: 10}, 690: tally.Add{N: 100}}
	path := saveLog(t, thlogtest.Record(t, tally.Game(tally.Variant{}), 700, func(m engine.Match) []engine.Input {
		switch m.Tick() + 1 {
		case 660:
			return []engine.Input{thlogtest.Join(2)}
		case 670:
			return []engine.Input{{Kind: engine.InputLeave, Player: 2}}
		}
		return script.Inputs(m)
	}))

	m := simtest.FromLog(t, tally.Game(tally.Variant{Version: 2, Changed: true}), path, 649)
	p := m.Players()[0]
	// The changed rules age a counter twice in each of the 49 ticks since the keyframe.
	if c := simtest.Of[tally.Counter](p); m.Tick() != 649 || c.Total != 1 || c.Age != 599+2*49 || len(simtest.All[tally.Banner](m)) != 1 {
		t.Fatalf("on tick %d the counter is %+v", m.Tick(), c)
	}
	p.Send(tally.Add{N: 1000})
	m.Step(11)
	if got := simtest.Received[tally.Added](p); !slices.Equal(got, []tally.Added{{Total: 11}, {Total: 1011}}) || len(m.Players()) != 2 {
		t.Fatalf("the player was told %v, and %d are seated", got, len(m.Players()))
	}
	m.StepToEnd()
	late := m.Join("late")
	m.Sync()
	if c, _ := entity.Mine[tally.Counter](p.View()); c.Total != 1111 || len(m.Players()) != 2 || m.Player("late") != late || late.ID != 3 {
		t.Fatalf("at the end the counter is %+v, and the newcomer is player %d", c, late.ID)
	}
}

func TestFromLogPairsCommandsAndFieldsByName(t *testing.T) {
	type before struct {
		Gone  fixed.Vec
		N     int32
		Label string
		At    fixed.Vec `sync:"at,precision=0.5"`
	}
	type after struct {
		At    fixed.Vec `sync:"at,precision=0.25"`
		New   bool
		Label string
		N     int8
	}
	type dropped struct{}
	old := sim.NewGame("g", 1)
	sim.RegisterCommand(old, "dropped", func(*sim.World, sim.Player, dropped) error { return nil })
	sim.RegisterCommand(old, "go", func(*sim.World, sim.Player, before) error { return nil })
	path := saveLog(t, thlogtest.Record(t, old, 10, thlogtest.Script{
		3: dropped{}, 4: before{Gone: fixed.V(9, 9), N: -7, Label: "a", At: fixed.V(3, -4)}, 5: before{N: 300},
	}.Inputs))

	var got []after
	now := sim.NewGame("g", 1)
	sim.RegisterCommand(now, "go", func(_ *sim.World, _ sim.Player, c after) error {
		got = append(got, c)
		return errors.New("not today")
	})
	m := simtest.FromLog(t, now, path, 10)
	if want := []after{{At: fixed.V(3, -4), Label: "a", N: -7}}; !slices.Equal(got, want) || len(m.Players()[0].Refusals()) != 1 {
		t.Fatalf("the rules got %+v, want %+v", got, want)
	}
}
