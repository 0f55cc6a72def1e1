package sim_test

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
)

type (
	Hand struct {
		entity.Base
		Cards [2]struct {
			Rank uint8 `sync:"rank,audience=owner"`
		} `sync:"cards"`
	}
	Ping struct{ N uint8 }
)

func TestALockstepRoomHidesNothing(t *testing.T) {
	for _, c := range []struct {
		says string
		// input is set for what Room.PublicInputs allows.
		input bool
		hide  func(g *sim.Game)
	}{
		{"Game.Sight", false, func(g *sim.Game) { g.Sight = func(*sim.World, sim.Player) collide.Rect { return collide.Rect{} } }},
		{"Game.CanSee", false, func(g *sim.Game) { g.CanSee = func(*sim.World, sim.Player, entity.Any) bool { return true } }},
		{"Game.Grid.CanSee", false, func(g *sim.Game) {
			g.Grid.Start = func(*sim.World) entity.Grid { return entity.Grid{} }
			g.Grid.CanSee = func(*sim.World, sim.Player, entity.Cell) bool { return true }
		}},
		{"the field Hand.cards", false, func(g *sim.Game) { sim.RegisterEntity[Hand](g) }},
		{"the option key", false, func(g *sim.Game) {
			sim.RegisterOptions(g, struct {
				Key string `sync:"-"`
			}{})
		}},
		{"the file answers", false, func(g *sim.Game) {
			sim.RegisterAsset(g, sim.Asset{Name: "answers"}, func(b []byte) ([]byte, error) { return b, nil })
		}},
		{"rigid bodies", false, func(g *sim.Game) { rigid.Enable(g, rigid.Config{}) }},
		{"join parameters", true, sim.RegisterJoinParams[Ping]},
		{"join data", true, sim.RegisterJoinData[Ping]},
		{"the server command grant", true, func(g *sim.Game) {
			sim.RegisterServerCommand(g, "grant", func(*sim.World, Ping) error { return nil })
		}},
	} {
		t.Run(c.says, func(t *testing.T) {
			g := ballGame()
			c.hide(g)
			rulesOf(t, g)
			g.Room.Lockstep = true
			_, err := engine.RulesOf(g)
			wantError(t, err, "Lockstep", c.says)
			g.Room.PublicInputs = true
			if _, err := engine.RulesOf(g); (err == nil) != c.input {
				t.Errorf("with PublicInputs the error is %v", err)
			}
		})
	}
}

func TestALockstepRoomHasNoPrivateEvents(t *testing.T) {
	for _, to := range []sim.Audience{sim.ToPlayer(1), sim.ToTeam(1)} {
		g := ballGame()
		sim.RegisterEvent[Ping](g)
		g.Room.Lockstep = true
		g.OnCreate = func(w *sim.World) { sim.EmitTo(w, sim.ToViewers(1), Ping{}) }
		g.OnJoin = func(w *sim.World, _ sim.Player) { sim.EmitTo(w, to, Ping{}) }
		m := newMatch(t, g, engine.Setup{})
		step(t, m)
		wantError(t, m.Step([]engine.Input{join(1)}), "Lockstep", "use Emit")
	}
}
