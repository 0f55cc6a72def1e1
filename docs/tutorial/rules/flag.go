package rules

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Flag is at its team's base, or with an enemy.
type Flag struct {
	entity.Base
	Motion  entity.Motion `sync:"motion"`
	Carrier entity.ID     `sync:"carrier"`
}

// Score counts a team's captures.
type Score struct {
	entity.Base
	Captures uint8 `sync:"captures"`
}

func create(w *sim.World) {
	for team := red; team <= blue; team++ {
		sim.Spawn(w, Flag{Base: entity.Base{Team: team}, Motion: entity.Motion{Pos: base(team)}})
		sim.Spawn(w, Score{Base: entity.Base{Team: team}})
	}
}

// Collider is there only while nobody has the flag.
func (f *Flag) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Pos: f.Motion.Pos, Shape: collide.Circle(fixed.Int(10)), Sensor: true}, f.Carrier == 0
}

func take(_ *sim.World, r *Runner, f *Flag) {
	if r.Team != f.Team && f.Carrier == 0 {
		f.Carrier = r.ID
	}
}

// Update follows the carrier, and scores when they reach their base.
func (f *Flag) Update(w *sim.World, _ fixed.Num) {
	r, ok := sim.Get[Runner](w, f.Carrier)
	switch {
	case ok && r.Motion.Pos.Within(base(r.Team), fixed.Int(30)):
		capture(w, r.Team)
		f.reset()
	case ok:
		f.Motion = r.Motion
	case f.Carrier != 0: // The carrier has left the room.
		f.reset()
	}
}

func (f *Flag) reset() {
	f.Carrier, f.Motion.Vel = 0, fixed.Vec{}
	f.Motion.Teleport(base(f.Team))
}

func capture(w *sim.World, team entity.Team) {
	for s := range sim.All[Score](w) {
		if s.Team == team {
			if s.Captures++; s.Captures == sim.Options[Options](w).Goal {
				w.End(Result{Winner: team})
			}
		}
	}
}

// Result is what clients are told when the round ends.
type Result struct {
	Winner entity.Team `json:"winner"`
}

// Tagged tells a team that one of its runners was caught.
type Tagged struct{ Name string }

func tag(w *sim.World, a, b *Runner) {
	// An earlier tag in this step may have sent one of them home.
	if a.Team == b.Team || !a.Motion.Pos.Within(b.Motion.Pos, fixed.Int(28)) {
		return
	}
	caught := a
	if inHalf(a.Team, a.Motion.Pos.Add(b.Motion.Pos)) {
		caught = b
	}
	for f := range sim.All[Flag](w) {
		if f.Carrier == caught.ID {
			f.reset()
		}
	}
	caught.respawn(w)
	sim.EmitTo(w, sim.ToTeam(caught.Team), Tagged{Name: caught.Name})
}
