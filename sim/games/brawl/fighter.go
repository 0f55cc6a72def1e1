package brawl

import (
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Fighter is a player's body.
type Fighter struct {
	entity.Base
	Name string `sync:"name,max=32"`
	// Players aim at what they are sent, so its threshold is a small part of the radius.
	Motion  entity.Motion `sync:"motion,threshold=0.02"`
	Facing  fixed.Angle   `sync:"facing"`
	HP      uint16        `sync:"hp"`
	Attack  sim.Timer     `sync:"attack"`
	Walking bool          `sync:"walking"`
	Goal    fixed.Vec     `sync:"goal,audience=owner"`
}

// Walk sets out for a point, once any attack is over.
type Walk struct {
	To fixed.Vec `sync:"to,min=-1000,max=1000,precision=0.001"`
}

// Attack turns to a point and strikes through it.
type Attack struct {
	At fixed.Vec `sync:"at,min=-1000,max=1000,precision=0.001"`
}

// Strike is the event of an attack. Its ray ends at To, on Target if it hit one.
type Strike struct {
	By, Target entity.ID
	From, To   fixed.Vec
}

var (
	errDead      = errors.New("your fighter is dead")
	errWalking   = errors.New("you cannot attack while walking")
	errAttacking = errors.New("you are already attacking")
)

func walk(w *sim.World, p sim.Player, c Walk) error {
	f, alive := sim.Of[Fighter](w, p)
	if !alive {
		return errDead
	}
	field := square(sim.Options[Options](w).Field)
	f.Goal, f.Walking = c.To.Clamp(field.Min, field.Max), true
	return nil
}

func attack(w *sim.World, p sim.Player, c Attack, onKill func(w *sim.World, by sim.Player)) error {
	f, alive := sim.Of[Fighter](w, p)
	switch {
	case !alive:
		return errDead
	case f.Attack.Running(w):
		return errAttacking
	case f.Walking:
		return errWalking
	}
	o, from := sim.Options[Options](w), f.Motion.Pos
	if c.At != from {
		f.Facing = c.At.Sub(from).Angle()
	}
	f.Attack.Start(w, o.AttackTime)

	ray := f.Facing.Dir().Scale(o.Reach)
	strike := Strike{By: f.ID, From: from, To: from.Add(ray)}
	// At is all that lag compensation takes.
	if target, hit, ok := sim.Sweep[Fighter](w, sim.Probe{Pos: from, Ignore: f.ID, At: w.Seen()}, ray); ok {
		strike.Target, strike.To = target.ID, hit.Pos
		if target.hurt(w, f) {
			onKill(w, p)
		}
	}
	sim.Emit(w, strike)
	return nil
}

// Kill is the event of a fighter losing their last hit point.
type Kill struct{ Victim, By entity.PlayerID }

func (f *Fighter) hurt(w *sim.World, by *Fighter) (killed bool) {
	o := sim.Options[Options](w)
	if f.HP -= min(o.Damage, f.HP); f.HP == 0 {
		sim.Emit(w, Kill{Victim: f.Player, By: by.Player})
		w.Remove(f.ID)
		owner, _ := w.Player(f.Player)
		sim.SpawnFor(w, owner, Grave{Name: f.Name, Killer: by.Name, Pos: f.Motion.Pos}).Mourning.Start(w, o.Mourning)
		return true
	}
	return false
}

// Collider is what rays hit. Fighters pass through each other.
func (f *Fighter) Collider(w *sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(sim.Options[Options](w).Radius), Pos: f.Motion.Pos}, true
}

// Update walks towards the goal.
func (f *Fighter) Update(w *sim.World, dt fixed.Num) {
	o := sim.Options[Options](w)
	f.Walking = f.Walking && !f.Motion.Pos.Within(f.Goal, o.Arrival)
	var step fixed.Vec
	if f.Walking && !f.Attack.Running(w) {
		way := f.Goal.Sub(f.Motion.Pos)
		f.Facing, step = way.Angle(), way.Limit(o.Speed.Mul(dt))
	}
	f.Motion.MoveTo(f.Motion.Pos.Add(step), dt)
}
