package tanks

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// A tank needs a gap of two cells, and a drone or a shell of one.
var (
	tankRadius  = fixed.Ratio(7, 10)
	droneRadius = fixed.Ratio(7, 20)
	shellRadius = fixed.Ratio(1, 8)
)

// Tank is a player's body. At 0 hp it is a wreck.
type Tank struct {
	entity.Base
	Name    string        `sync:"name,max=32"`
	Motion  entity.Motion `sync:"motion,threshold=0.05"`
	Aim     fixed.Angle   `sync:"aim,threshold=0.03"`
	HP      uint16        `sync:"hp"`
	Boost   sim.Timer     `sync:"boost"`
	Shield  sim.Timer     `sync:"shield"`
	Reload  sim.Timer     `sync:"reload"`
	Respawn sim.Timer     `sync:"respawn,audience=team"`

	Bag entity.List[Item, [4]Item] `sync:"bag,audience=owner"`

	// Move is the held direction, of length 1 or 0.
	Move fixed.Vec
	// Trigger runs while a shot waits for the reload.
	Trigger sim.Timer
}

// Steer is the direction that a player holds, whose length does not count, and where they aim.
type Steer struct {
	Move fixed.Vec `sync:"move,min=-1,max=1"`
	Aim  fixed.Angle
}

func steer(w *sim.World, p sim.Player, c Steer) error {
	if t, ok := sim.Of[Tank](w, p); ok {
		t.Move, t.Aim = c.Move.Unit(), c.Aim
	}
	return nil
}

// Fire shoots a shell. One that comes just before the reload ends is kept, so that jitter loses no shots.
type Fire struct{ Aim fixed.Angle }

func fire(w *sim.World, p sim.Player, c Fire) error {
	if t, ok := sim.Of[Tank](w, p); ok {
		t.Aim = c.Aim
		t.Trigger.Start(w, sim.Second/6)
	}
	return nil
}

// Collider leaves a wreck in nobody's way.
func (t *Tank) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(tankRadius), Pos: t.Motion.Pos, Layer: layerOf(t.Team)}, t.HP > 0
}

// Update drives and shoots.
func (t *Tank) Update(w *sim.World, dt fixed.Num) {
	o := sim.Options[Options](w)
	if t.Respawn.Fired(w) {
		t.deploy(w)
	}
	if t.HP == 0 {
		return
	}
	speed := o.Speed
	if t.Boost.Running(w) {
		speed = o.BoostSpeed
	}
	t.Motion.MoveTo(w.Slide(t.ID, t.Move.Scale(speed.Mul(dt))), dt)
	if t.Trigger.Running(w) && !t.Reload.Running(w) {
		t.Trigger.Stop()
		t.Reload.Start(w, o.Reload)
		// The shell starts within the hull, so never beyond a wall that the tank is pressed against.
		from := t.Motion.Pos.Add(t.Aim.Dir().Scale(tankRadius.Sub(shellRadius.MulInt(2))))
		sim.Spawn(w, Shell{Base: t.Base, Motion: entity.Motion{Pos: from, Vel: t.Aim.Dir().Scale(o.ShellSpeed)}, Bounces: o.Bounces})
	}
}

// deploy puts a whole tank on one of its team's spawn points: a free one, if there is any.
func (t *Tank) deploy(w *sim.World) {
	o, spawns := sim.Options[Options](w), levelOf(w).spawns[t.Team]
	first, body := w.Rand().Int(len(spawns)), sim.Probe{Shape: collide.Circle(tankRadius)}
	for i := range spawns {
		body.Pos = spawns[(first+i)%len(spawns)]
		if _, _, taken := sim.Sweep[Tank](w, body, fixed.Vec{}); !taken {
			break
		}
	}
	t.Motion.Teleport(body.Pos)
	t.HP = o.HP
	t.Shield.Start(w, o.Shield)
}

func (t *Tank) hurt(w *sim.World, by entity.Base, damage uint16) {
	if t.HP == 0 || t.Shield.Running(w) {
		return
	}
	if t.HP -= min(damage, t.HP); t.HP == 0 {
		t.Motion.Vel = fixed.Vec{}
		t.Bag.Clear()
		t.Boost.Stop()
		t.Respawn.Start(w, sim.Options[Options](w).Respawn)
		credit(w, by, t)
	}
}

// Shell flies until it meets an enemy, brick, or steel with no bounce left. It passes through its own team.
type Shell struct {
	entity.Base
	Motion  entity.Motion `sync:"motion,threshold=0.05"`
	Bounces uint8         `sync:"bounces"`
}

// Update sweeps the tick's whole move, so that no shell is too fast to hit.
func (s *Shell) Update(w *sim.World, dt fixed.Num) {
	probe := sim.Probe{Shape: collide.Circle(shellRadius), Pos: s.Motion.Pos, Mask: layerWalls | layerOf(enemyOf(s.Team))}
	move := s.Motion.Vel.Scale(dt)
	if t, hit, ok := sim.Sweep[Tank](w, probe, move); ok {
		t.hurt(w, s.Base, sim.Options[Options](w).ShellDamage)
		s.end(w, hit)
	} else if d, hit, ok := sim.Sweep[Drone](w, probe, move); ok {
		explode(w, d.Base, d.Motion.Pos)
		s.end(w, hit)
	} else if cell, hit, ok := w.SweepGrid(probe, move); !ok {
		s.Motion.Advance(dt)
	} else if chip(w, cell) || s.Bounces == 0 {
		s.end(w, hit)
	} else {
		s.Bounces--
		s.Motion.Pos = hit.Pos
		s.Motion.Vel = s.Motion.Vel.Sub(hit.Normal.Scale(s.Motion.Vel.Dot(hit.Normal).MulInt(2)))
	}
}

func (s *Shell) end(w *sim.World, hit collide.Hit) {
	s.Motion.Pos = hit.Pos
	w.Remove(s.ID)
}
