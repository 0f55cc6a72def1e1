package rules

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

// newBot runs for the enemy's flag and back. It veers at random, which gets it round the walls.
func newBot(rand *sim.Rand) sim.Bot {
	var next sim.Tick
	return func(view entity.View, now sim.Tick, send func(command any)) {
		me, ok := entity.Mine[Runner](view)
		if !ok || now < next {
			return
		}
		next = now + sim.Second/2
		goal := base(enemy(me.Team))
		for f := range entity.All[Flag](view) {
			if f.Carrier == me.ID {
				goal = base(me.Team)
			}
		}
		veer := fixed.Degrees(rand.Num(fixed.Int(-60), fixed.Int(60)))
		send(Move{Dir: goal.Sub(me.Motion.Pos).Rotate(veer)})
		if me.Dashes > 0 && rand.OneIn(8) {
			send(Dash{})
		}
	}
}
