package yard

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
)

// Action is what a walker is seen to do.
type Action uint8

// The actions.
const (
	Idle Action = iota
	Move
	Attack
	Death
)

// Walker is a player's body.
type Walker struct {
	entity.Base
	Name   string        `sync:"name,max=32"`
	Motion entity.Motion `sync:"motion,threshold=0.5"`
	Facing fixed.Angle   `sync:"facing"`
	Action Action        `sync:"action"`
	HP     uint16        `sync:"hp"`
	// Load is the crate that the walker carries.
	Load entity.ID `sync:"load"`

	Purse    uint32    `sync:"purse,audience=owner"`
	Cooldown sim.Timer `sync:"cooldown,audience=owner"`
	// New is set if the yard did not remember this player.
	New bool `sync:"new,audience=owner"`

	// Heading is the held direction, of length 1 or 0.
	Heading     fixed.Vec
	Swing, Down sim.Timer
	Physics     rigid.State
}

// Steer is the direction that a player holds. Its length does not count.
type Steer struct {
	Move fixed.Vec `sync:"move,min=-1,max=1"`
}

func steer(w *sim.World, p sim.Player, c Steer) error {
	if k, ok := sim.Of[Walker](w, p); ok {
		k.Heading = c.Move.Unit()
	}
	return nil
}

// Collider lets walkers pass through each other, so that nobody can block a gate.
// One who is down is in nothing's way.
func (k *Walker) Collider(w *sim.World) (collide.Body, bool) {
	shape := collide.Circle(sim.Options[Options](w).Radius)
	return collide.Body{Shape: shape, Pos: k.Motion.Pos, Layer: layerWalkers, Mask: layerWalls | layerCrates | layerCoins}, k.HP > 0
}

// Rigid has no friction, so a walker slides along walls.
func (k *Walker) Rigid(*sim.World) rigid.Body {
	return rigid.Body{Motion: &k.Motion, State: &k.Physics}
}

// Update sets the velocity that the walker wants. Physics then takes off what walls and crates resist.
func (k *Walker) Update(w *sim.World, _ fixed.Num) {
	o := sim.Options[Options](w)
	if k.Down.Fired(w) {
		k.HP = o.HP
	}
	k.Motion.Vel = k.Heading.Scale(o.Speed)
	switch {
	case k.HP == 0:
		k.Action, k.Motion.Vel = Death, fixed.Vec{}
	case k.Swing.Running(w):
		k.Action = Attack
	case k.Heading.IsZero():
		k.Action = Idle
	default:
		k.Action, k.Facing = Move, k.Heading.Angle()
	}
}

// Hit is the event of a thrown crate striking a walker.
type Hit struct {
	Target, By entity.ID
	Damage     uint16
}

// Kill is the event of a walker losing their last hit point.
type Kill struct{ Victim, By entity.ID }

func (k *Walker) hurt(w *sim.World, by entity.ID) {
	o := sim.Options[Options](w)
	sim.Emit(w, Hit{Target: k.ID, By: by, Damage: o.Damage})
	if k.HP -= min(o.Damage, k.HP); k.HP == 0 {
		k.Action, k.Motion.Vel = Death, fixed.Vec{}
		k.Down.Start(w, o.Downtime)
		sim.Emit(w, Kill{Victim: k.ID, By: by})
		k.letGo(w)
	}
}
