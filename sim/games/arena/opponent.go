package arena

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

const (
	// An opponent keeps about duelRange fighters' radii from its foe, and holds its fire beyond fireRange.
	duelRange, fireRange = 10, 22
	// shake is how many degrees a shot may stray to either side, so that a person can win.
	shake = 7
)

// newOpponent closes in on the nearest fighter, circles them, and fires at where they are heading.
func newOpponent(rand *sim.Rand) sim.Bot {
	var (
		o               Options
		lookAt, dodgeAt sim.Tick
		side            fixed.Num
	)
	return func(view entity.View, now sim.Tick, send func(command any)) {
		me, alive := entity.Mine[Fighter](view)
		if !alive || now < lookAt || o.HP == 0 && view.Options(&o) != nil {
			return
		}
		lookAt = now + max(o.Cooldown, sim.Second/4) + sim.Second/10 + sim.Tick(rand.Int(int(sim.Second/4)))
		if now >= dodgeAt {
			dodgeAt, side = now+sim.Second+sim.Tick(rand.Int(int(sim.Second))), fixed.Int(2*rand.Int(2)-1)
		}
		foe, found := nearest(view, me)
		if !found {
			send(Steer{Move: rand.Angle().Dir(), Aim: me.Aim})
			return
		}
		way := foe.Motion.Pos.Sub(me.Motion.Pos)
		far, keep := way.Len(), o.FighterRadius.MulInt(duelRange)
		lead := foe.Motion.Vel.Scale(far.Div(o.BulletSpeed))
		aim := way.Add(lead).Angle().Add(fixed.Degrees(rand.Num(fixed.Int(-shake), fixed.Int(shake))))
		approach := way.Unit().Scale(far.Sub(keep).MulInt(2).Div(keep))
		send(Steer{Move: approach.Add(way.Unit().Perp().Scale(side)).Unit(), Aim: aim})
		if far.Less(o.FighterRadius.MulInt(fireRange)) {
			send(Fire{Aim: aim})
		}
	}
}

func nearest(view entity.View, me Fighter) (foe Fighter, found bool) {
	at := me.Motion.Pos
	for f := range entity.All[Fighter](view) {
		if f.ID != me.ID && (!found || at.Dist(f.Motion.Pos).Less(at.Dist(foe.Motion.Pos))) {
			foe, found = f, true
		}
	}
	return foe, found
}
