package blobs

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Blob is a player's body.
type Blob struct {
	entity.Base
	Name   string        `sync:"name,max=32"`
	Motion entity.Motion `sync:"motion"`
	Weight int32         `sync:"weight"`

	// Radius and Speed follow from Weight, so clients work them out.
	Radius, Speed fixed.Num
	// Heading is the held direction, of length 1 or 0.
	Heading fixed.Vec
}

// Steer is the direction that a player holds. Its length does not count.
type Steer struct {
	Move fixed.Vec `sync:"move,min=-1,max=1"`
}

// Swallowed is the event of one blob eating another. It goes to the victim, who is then elsewhere.
type Swallowed struct {
	// By is the eater's name.
	By            string `sync:"by,max=32"`
	Eater, Victim entity.PlayerID
}

func steer(w *sim.World, p sim.Player, c Steer) error {
	if b, ok := sim.Of[Blob](w, p); ok {
		b.Heading = c.Move.Unit()
	}
	return nil
}

// Collider is the blob's disc.
func (b *Blob) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(b.Radius), Pos: b.Motion.Pos}, true
}

// Update moves until the blob's centre is at the map's edge, so that the corners' food is in reach.
func (b *Blob) Update(w *sim.World, dt fixed.Num) {
	area := sim.Options[Options](w).area()
	b.Motion.MoveTo(b.Motion.Pos.Add(b.Heading.Scale(b.Speed.Mul(dt))).Clamp(area.Min, area.Max), dt)
}

func (o Options) radius(weight int32) fixed.Num {
	return o.BirthRadius.Mul(fixed.Int(weight).Sqrt()).Div(fixed.Int(o.BirthWeight).Sqrt())
}

func (b *Blob) weigh(w *sim.World, weight int32) {
	o := sim.Options[Options](w)
	b.Weight = min(weight, o.MaxWeight)
	b.Radius, b.Speed = o.radius(b.Weight), fixed.Max(o.Thrust.DivInt(int64(b.Weight)), o.MinSpeed)
}

// birth starts the blob afresh, clear of the others if a few tries find such a place.
func (b *Blob) birth(w *sim.World) {
	o := sim.Options[Options](w)
	b.weigh(w, o.BirthWeight)
	place := sim.Probe{Shape: collide.Circle(b.Radius.MulInt(3)), Ignore: b.ID}
	for range 8 {
		place.Pos = w.Rand().Point(o.area())
		if _, _, taken := sim.Sweep[Blob](w, place, fixed.Vec{}); !taken {
			break
		}
	}
	b.Motion.Teleport(place.Pos)
}

func swallow(w *sim.World, a, b *Blob) {
	if a.Weight == b.Weight {
		return
	}
	if a.Weight < b.Weight {
		a, b = b, a
	}
	a.weigh(w, a.Weight+b.Weight)
	sim.EmitTo(w, sim.ToPlayer(b.Player), Swallowed{By: a.Name, Eater: a.Player, Victim: b.Player})
	b.birth(w)
}

// Food lies still until it is eaten.
type Food struct {
	entity.Base
	Pos fixed.Vec `sync:"pos,threshold=1,precision=1"`
	// Corners is 3, 4 or 6. It matters only to the eye.
	Corners uint8 `sync:"corners"`
}

// Collider is the circle around the piece's corners.
func (f *Food) Collider(w *sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(sim.Options[Options](w).FoodRadius), Pos: f.Pos}, true
}

func eat(w *sim.World, b *Blob, f *Food) {
	b.weigh(w, b.Weight+sim.Options[Options](w).FoodWeight)
	w.Remove(f.ID)
}

func (r *Round) refill(w *sim.World) {
	o := sim.Options[Options](w)
	r.Refill.Start(w, o.Refill)
	for range int(o.Food) - sim.Count[Food](w) {
		sim.Spawn(w, Food{Pos: w.Rand().Point(o.area()), Corners: [...]uint8{3, 4, 6}[w.Rand().Int(3)]})
	}
}
