package examples

import (
	"errors"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

// Miner is an entity. Clients get Gems, which has a sync tag, and not Rest.
type Miner struct {
	entity.Base
	Gems uint8 `sync:"gems"`
	Rest sim.Timer
}

// Dig is a command, and Found is an event.
type Dig struct{}
type Found struct{ By entity.ID }

func dig(w *sim.World, p sim.Player, _ Dig) error {
	miner, ok := sim.Of[Miner](w, p)
	if !ok || miner.Rest.Running(w) {
		return errors.New("catch your breath")
	}
	miner.Rest.Start(w, sim.Second)
	sim.Emit(w, Found{By: miner.ID})
	if miner.Gems++; miner.Gems == 10 {
		w.End(p.Name)
	}
	return nil
}

func mine() *sim.Game {
	g := sim.NewGame("mine", 1)
	sim.RegisterEntity[Miner](g)
	sim.RegisterCommand(g, "dig", dig)
	sim.RegisterEvent[Found](g)
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Miner{}) }
	return g
}

func TestAMinerMustRest(t *testing.T) {
	m := simtest.New(t, mine(), simtest.Setup{})
	ann := m.Join("ann")
	ann.Send(Dig{})
	ann.Send(Dig{})
	m.Step(sim.Second)

	seen, _ := entity.Mine[Miner](ann.View())
	if seen.Gems != 1 || len(ann.Refusals()) != 1 {
		t.Errorf("ann sees %d gems, and was refused %v", seen.Gems, ann.Refusals())
	}
}

func TestTheTenthGemWins(t *testing.T) {
	m := simtest.New(t, mine(), simtest.Setup{})
	ann := m.Join("ann")
	for range 10 {
		ann.Send(Dig{})
		m.Step(2 * sim.Second)
	}
	var winner string
	if found := simtest.Received[Found](ann); !m.Result(&winner) || winner != "ann" || len(found) != 10 {
		t.Errorf("the winner is %q, after %d finds", winner, len(found))
	}
}
