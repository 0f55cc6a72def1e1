package sim_test

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
)

func TestAMarkThatCannotWorkIsRefused(t *testing.T) {
	type Unsent struct{ entity.Base }
	nothing := func(*sim.World, sim.Player, struct{}) error { return nil }
	for want, register := range map[string]func(*sim.Game){
		"give one of its fields a sync tag":    func(g *sim.Game) { sim.RegisterEntity[Unsent](g, sim.Predicted) },
		"pass sim.Predicted to RegisterEntity": func(g *sim.Game) { sim.RegisterCommand(g, "go", nothing, sim.Predicted) },
		"its only trait can be sim.Predicted":  func(g *sim.Game) { sim.RegisterHeldCommand(g, "go", nothing, sim.Rewound) },
	} {
		g := sim.NewGame("bad", 1)
		register(g)
		_, err := engine.RulesOf(g)
		wantError(t, err, want)
	}
}
