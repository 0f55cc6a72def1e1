package conformance

import (
	"math/rand/v2"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// Record gives the snapshot and the 2,000 patches that player 1 gets among 16, for the clients' benchmarks. Twice a
// second each player sends what turn makes of a random direction and aim: one value for each of the game's commands.
func Record(t testing.TB, game *sim.Game, turn func(move fixed.Vec, aim fixed.Angle) []any) (schemaJSON []byte, messages [][]byte) {
	const players = 16
	rules, err := engine.RulesOf(game)
	must(t, err)
	config, err := rules.Configure("", nil, nil)
	must(t, err)
	match, err := rules.New(engine.Setup{Seed: 1, Config: config})
	must(t, err)
	encoder := patch.NewEncoder(match)
	viewer := encoder.NewViewer(engine.Viewer{Player: 1})
	var inputs []engine.Input
	for i := range entity.PlayerID(players) {
		inputs = append(inputs, engine.Input{Kind: engine.InputJoin, Player: i + 1, Join: &engine.Join{Account: "a", Name: "Bot"}})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for tick := 1; len(messages) <= 2000; tick++ {
		must(t, match.Step(inputs))
		encoder.Observe()
		if tick%3 == 0 {
			encoder.Diff()
			messages = append(messages, viewer.AppendPatch(nil, wire.Ack{Seq: uint64(tick)}))
		}
		inputs = nil
		if player := tick*7%30 + 1; player <= players {
			aim := fixed.AngleFromRaw(random.Uint32())
			for i, command := range turn(fixed.AngleFromRaw(random.Uint32()).Dir(), aim) {
				values := match.Info().Commands[i].AppendValues(nil, schema.MemOf(command))
				inputs = append(inputs, engine.Input{Player: entity.PlayerID(player), Type: i, Values: values})
			}
		}
	}
	return match.Info().SchemaJSON, messages
}
