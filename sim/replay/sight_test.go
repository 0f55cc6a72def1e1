package replay_test

import (
	"bytes"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/brawl"
	"github.com/tickhall/tickhall/sim/replay"
)

func TestAPanicInCanSeeIsReproduced(t *testing.T) {
	game := brawl.Game()
	game.CanSee = func(*sim.World, sim.Player, entity.Any) bool { panic("blinded") }
	rules, err := engine.RulesOf(game)
	if err != nil {
		t.Fatal(err)
	}
	match, err := rules.New(engine.Setup{})
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	w := thlog.NewWriter(&log, thlog.NewHeader("room", match, engine.Setup{}), match)
	if err := w.Step([]engine.Input{{Kind: engine.InputJoin, Player: 1, Join: &engine.Join{}}}); err != nil {
		t.Fatal(err)
	}
	match.Visible(nil, engine.Viewer{}, nil)
	if w.Step(nil) == nil || w.Flush() != nil {
		t.Fatal("the panic was not logged")
	}
	if report, err := replay.Verify(&log, game); err != nil || report.Panic == nil || report.Panic.Message != "blinded" {
		t.Fatalf("the replay gives %+v, %v", report, err)
	}
}
