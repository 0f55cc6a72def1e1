package tanks

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

// canSee shows a team all that is its own, never the enemy's mines, and the rest where the fog has lifted.
func canSee(w *sim.World, p sim.Player, e entity.Any) bool {
	if e.Entity().Team == p.Team {
		return true
	}
	switch e := e.(type) {
	case *Round, *Score:
		return true
	case *Tank:
		return sees(w, p.Team, e.Motion.Pos)
	case *Shell:
		return sees(w, p.Team, e.Motion.Pos)
	case *Drone:
		return sees(w, p.Team, e.Motion.Pos)
	case *Crate:
		return sees(w, p.Team, e.Pos)
	}
	return false
}

// sees reports whether one of a team's tanks, wrecks or drones has a line of sight to a place.
func sees(w *sim.World, team entity.Team, at fixed.Vec) bool {
	sight := sim.Options[Options](w).Sight
	for t := range sim.All[Tank](w) {
		if t.Team == team && inSight(w, t.Motion.Pos, at, sight) {
			return true
		}
	}
	for d := range sim.All[Drone](w) {
		if d.Team == team && inSight(w, d.Motion.Pos, at, sight.DivInt(2)) {
			return true
		}
	}
	return false
}

// inSight does not let a wall hide the place that it stands on.
func inSight(w *sim.World, eye, at fixed.Vec, reach fixed.Num) bool {
	if !eye.Within(at, reach) {
		return false
	}
	wall, _, blocked := w.SweepGrid(sim.Probe{Pos: eye, Mask: layerWalls}, at.Sub(eye))
	return !blocked || wall == w.Grid().CellAt(at)
}
