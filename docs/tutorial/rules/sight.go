package rules

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

func canSee(w *sim.World, p sim.Player, e entity.Any) bool {
	switch e := e.(type) {
	case *Runner:
		return e.Team == p.Team || inSight(w, p, e.Motion.Pos)
	case *Flag:
		// A flag on the move would give its carrier away.
		carrier, carried := sim.Get[Runner](w, e.Carrier)
		return !carried || canSee(w, p, carrier)
	}
	return true
}

func inSight(w *sim.World, p sim.Player, pos fixed.Vec) bool {
	me, ok := sim.Of[Runner](w, p)
	if !ok || !pos.Within(me.Motion.Pos, fixed.Int(260)) {
		return false
	}
	_, blocked := w.SweepWalls(sim.Probe{Pos: me.Motion.Pos}, pos.Sub(me.Motion.Pos))
	return !blocked
}
