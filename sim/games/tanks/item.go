package tanks

import (
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Item is something that a crate or a tank's bag holds.
type Item uint8

// The items.
const (
	NoItem Item = iota
	MineItem
	DroneItem
	BoostItem
	RepairItem
)

// Crate stands on a pad, and gets a new item a while after its last was taken.
type Crate struct {
	entity.Base
	Pos     fixed.Vec `sync:"pos"`
	Item    Item      `sync:"item"`
	Restock sim.Timer
}

// Collider is a sensor, so tanks drive over crates.
func (c *Crate) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Ratio(1, 2)), Pos: c.Pos, Layer: layerItems, Sensor: true}, c.Item != NoItem
}

// Update restocks the crate.
func (c *Crate) Update(w *sim.World, _ fixed.Num) {
	if c.Restock.Fired(w) {
		c.Item = MineItem + Item(w.Rand().Int(int(RepairItem)))
	}
}

func collect(w *sim.World, t *Tank, c *Crate) {
	if t.Bag.Add(c.Item) {
		c.Item = NoItem
		c.Restock.Start(w, sim.Options[Options](w).Restock)
	}
}

// Use spends the item in a slot of the bag. Those after it move up.
type Use struct {
	Slot uint8 `sync:"slot,max=3"`
}

func use(w *sim.World, p sim.Player, c Use) error {
	t, ok := sim.Of[Tank](w, p)
	if !ok || int(c.Slot) >= t.Bag.Len() {
		return errors.New("that slot is empty")
	}
	o := sim.Options[Options](w)
	switch item, _ := t.Bag.Remove(int(c.Slot)); item {
	case MineItem:
		sim.SpawnFor(w, p, Mine{Pos: t.Motion.Pos}).Life.Start(w, o.MineLife)
	case DroneItem:
		sim.SpawnFor(w, p, Drone{Motion: entity.Motion{Pos: t.Motion.Pos}}).Life.Start(w, o.DroneLife)
	case BoostItem:
		t.Boost.Start(w, o.BoostTime)
	case RepairItem:
		t.HP = o.HP
	}
	return nil
}

// Mine lies in wait for an enemy tank. Only its own team is sent it.
type Mine struct {
	entity.Base
	Pos  fixed.Vec `sync:"pos"`
	Life sim.Timer
}

// Collider meets the enemy alone.
func (m *Mine) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Ratio(2, 5)), Pos: m.Pos, Layer: layerItems, Mask: layerOf(enemyOf(m.Team)), Sensor: true}, true
}

// Update clears away an old mine.
func (m *Mine) Update(w *sim.World, _ fixed.Num) {
	if m.Life.Fired(w) {
		w.Remove(m.ID)
	}
}

// Drone flies over water and round walls to the nearest enemy that its team can see, or else to their base.
type Drone struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Life   sim.Timer
	Route  sim.Route
}

// Collider meets the enemy alone, and lets their shells find it.
func (d *Drone) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(droneRadius), Pos: d.Motion.Pos, Layer: layerOf(d.Team), Mask: layerOf(enemyOf(d.Team)), Sensor: true}, true
}

// Update flies the drone, until its time is up.
func (d *Drone) Update(w *sim.World, dt fixed.Num) {
	query := sim.PathQuery{From: d.Motion.Pos, To: levelOf(w).spawns[enemyOf(d.Team)][0], Radius: droneRadius, Mask: layerWalls}
	found := false
	for t := range sim.All[Tank](w) {
		nearer := !found || query.From.Dist(t.Motion.Pos).Less(query.From.Dist(query.To))
		if t.Team != d.Team && t.HP > 0 && nearer && sees(w, d.Team, t.Motion.Pos) {
			query.To, found = t.Motion.Pos, true
		}
	}
	move, _ := d.Route.Step(w, query, sim.Options[Options](w).DroneSpeed.Mul(dt))
	d.Motion.MoveTo(query.From.Add(move), dt)
	if d.Life.Fired(w) {
		explode(w, d.Base, d.Motion.Pos)
	}
}

// Blast is the event of a mine or a drone going off. It reaches the teams that can see the place.
type Blast struct{ Pos fixed.Vec }

// explode hurts the enemies in reach that no wall shelters, and then brings down the brick there.
func explode(w *sim.World, bomb entity.Base, at fixed.Vec) {
	o, grid := sim.Options[Options](w), w.Grid()
	for team := Red; team <= Blue; team++ {
		if team == bomb.Team || sees(w, team, at) {
			sim.EmitTo(w, sim.ToTeam(team), Blast{Pos: at})
		}
	}
	w.Remove(bomb.ID)
	for t := range sim.All[Tank](w) {
		if t.Team != bomb.Team && inSight(w, at, t.Motion.Pos, o.BlastRadius.Add(tankRadius)) {
			t.hurt(w, bomb, o.BlastDamage)
		}
	}
	reach := fixed.Vec{X: o.BlastRadius, Y: o.BlastRadius}
	for c := range grid.Cells(at.Sub(reach), at.Add(reach)) {
		if grid.Center(c).Within(at, o.BlastRadius) && chip(w, c) {
			chip(w, c)
		}
	}
}
