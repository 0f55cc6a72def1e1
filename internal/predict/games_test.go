package predict_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/blobs"
	"github.com/tickhall/tickhall/sim/games/brawl"
	"github.com/tickhall/tickhall/sim/games/tanks"
	"github.com/tickhall/tickhall/sim/games/yard"
	"github.com/tickhall/tickhall/sim/simtest"
)

const latency = 150 * time.Millisecond

func playBots(t testing.TB, game *sim.Game, players int, latency time.Duration, ticks sim.Tick) []*simtest.Player {
	m := simtest.New(t, game, simtest.Setup{Seed: 1})
	for i := range players {
		m.JoinAs(simtest.Join{Name: fmt.Sprint("bot ", i), Bot: true, Latency: latency})
	}
	m.Step(ticks)
	return m.Players()
}

func TestAPlayerWhoIsAloneIsHardlyCorrected(t *testing.T) {
	// Others' entities are known only to their thresholds: blobs eat food, and walkers push crates.
	for game, most := range map[*sim.Game]float64{arena.Game(): 0, brawl.Game(): 0, tanks.Game(): 0, blobs.Game(): 1, yard.Game(): 0.1} {
		p := playBots(t, game, 1, latency, 20*sim.Second)[0]
		for _, c := range p.Corrections() {
			if c.Distance > most || most == 0 {
				t.Errorf("%s: %v", game.Name(), c)
			}
		}
	}
}

func TestPredictionAddsLittleTraffic(t *testing.T) {
	for _, room := range []struct {
		game    *sim.Game
		players int
	}{{arena.Game(), 2}, {arena.Game(), 4}, {arena.Game(), 16}, {tanks.Game(), 8}} {
		var bytes [2]int
		for i, latency := range []time.Duration{0, latency} {
			for _, p := range playBots(t, room.game, room.players, latency, 15*sim.Second) {
				if bytes[i] += p.Bytes(); latency == 0 {
					continue
				}
				for _, c := range p.Corrections() {
					if c.Type == "Fighter" && c.Distance > 0 && !c.Teleport {
						t.Error(c)
					}
				}
			}
		}
		if t.Logf("%s for %d: %d bytes without prediction, and %d with", room.game.Name(), room.players, bytes[0], bytes[1]); bytes[1] > bytes[0]*135/100 {
			t.Error("that is over 35% more")
		}
	}
}
