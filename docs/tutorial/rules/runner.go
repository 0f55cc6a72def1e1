package rules

import (
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Runner is a player's body.
type Runner struct {
	entity.Base
	Name    string        `sync:"name"`
	Motion  entity.Motion `sync:"motion"`
	Dashes  uint8         `sync:"dashes,audience=team"`
	Dashing sim.Timer
	Heading fixed.Vec
}

// Collider is a sensor, so walls stop a runner and other runners do not.
func (r *Runner) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Int(14)), Pos: r.Motion.Pos, Sensor: true}, true
}

// Update is called 60 times a second.
func (r *Runner) Update(w *sim.World, dt fixed.Num) {
	step := r.Heading.Scale(dt.MulInt(160))
	if r.Dashing.Running(w) {
		step = step.Scale(fixed.Int(3))
	}
	r.Motion.MoveTo(w.Slide(r.ID, step).Clamp(field.Min, field.Max), dt)
}

// Move is the direction to run in.
type Move struct{ Dir fixed.Vec }

func move(w *sim.World, p sim.Player, c Move) error {
	if r, ok := sim.Of[Runner](w, p); ok {
		r.Heading = c.Dir.Unit()
	}
	return nil
}

// Dash is a burst of speed.
type Dash struct{}

func dash(w *sim.World, p sim.Player, _ Dash) error {
	r, ok := sim.Of[Runner](w, p)
	if !ok || r.Dashes == 0 {
		return errors.New("no dashes left")
	}
	r.Dashes--
	r.Dashing.Start(w, sim.Second/4)
	return nil
}

func join(w *sim.World, p sim.Player) {
	var size [blue + 1]int
	for other := range w.Players() {
		size[other.Team]++
	}
	team := red
	if size[blue] < size[red] {
		team = blue
	}
	w.SetTeam(p.ID, team)
	sim.SpawnFor(w, p, Runner{Name: p.Name}).respawn(w)
}

func (r *Runner) respawn(w *sim.World) {
	r.Motion.Teleport(base(r.Team).Add(w.Rand().Angle().Dir().Scale(fixed.Int(45))))
	r.Dashes = 3
}

func drop(w *sim.World, p sim.Player) { _ = move(w, p, Move{}) }
