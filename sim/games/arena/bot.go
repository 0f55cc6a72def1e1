package arena

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
)

// newBot turns and aims at random about every 500 ms, and fires twice a second.
// It is a benchmark's workload, so a change to it outdates the published figures.
func newBot(rand *sim.Rand) sim.Bot {
	const half = sim.Second / 2
	var (
		held           Steer
		turnAt, fireAt sim.Tick
	)
	return func(view entity.View, now sim.Tick, send func(command any)) {
		if _, alive := entity.Mine[Fighter](view); !alive {
			return
		}
		if now >= turnAt {
			turnAt = now + half - 7 + sim.Tick(rand.Int(13))
			held = Steer{Move: rand.Angle().Dir(), Aim: rand.Angle()}
			send(held)
		}
		if fireAt == 0 || now > fireAt+half {
			fireAt = now + sim.Tick(rand.Int(int(half)))
		}
		if now >= fireAt {
			fireAt += half
			send(Fire{Aim: held.Aim})
		}
	}
}
