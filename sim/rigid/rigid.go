// Package rigid makes entities slide, spin, bounce and push each other, on box2d.
//
// The truth stays in the entities' fixed-point fields, which game code reads and writes as usual.
// The box2d world is a cache of them, built afresh once a second, so rooms are saved, restored and
// replayed like any other. Contacts go to sim.OnContactStart, sim.OnContact and sim.OnContactEnd,
// and to an entity that is a [Toucher]. One that is [Jointed] has joints.
//
// This is the only floating point in a simulation. A build for a CPU that fuses multiply-add (arm64,
// GOAMD64=v3) gives other results, and cannot replay the logs of other builds, unless it is built with
//
//	-gcflags=all=-d=fmahash=qn
package rigid

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Config describes a game's physical world, in the game's own units.
type Config struct {
	// Gravity is in units a second squared. A game seen from above has none.
	Gravity fixed.Vec
	// Metre is the number of units in a metre, by default 1. Bodies that move should measure from
	// 0.1 to 10 metres, so a game in pixels sets it to about the size of a character.
	Metre fixed.Num
	// MaxSpeed caps every body's speed, by default at 20 metres a second, and may be up to 7,200.
	// While a body goes faster than 40, a higher cap than 120 makes the whole step cost more.
	MaxSpeed fixed.Num
}

// Entity is a pointer to an entity that takes part in physics.
type Entity interface {
	entity.Any
	// Collider gives the body's shape and layers. Without one, the entity is out of the physical
	// world for now. A sensor moves, but blocks nothing and is never blocked.
	Collider(w *sim.World) (collide.Body, bool)
	// Rigid gives the rest. It is called in each step, and must change nothing.
	Rigid(w *sim.World) Body
}

// Type is an entity type for [Enable].
type Type struct {
	collect func(w *sim.World, into []Entity) []Entity
}

// Of names the entity type T, which the game also passes to sim.RegisterEntity.
func Of[T any, P interface {
	*T
	Entity
}]() Type {
	mustImplement[P, Toucher](reflect.TypeFor[P]().MethodByName("OnTouch"))
	mustImplement[P, Jointed](reflect.TypeFor[P]().MethodByName("Joints"))
	return Type{func(w *sim.World, into []Entity) []Entity {
		for e := range sim.All[T](w) {
			into = append(into, P(e))
		}
		return into
	}}
}

// mustImplement panics if P has a method that is plainly meant for the interface I, and does not fit it.
func mustImplement[P, I any](m reflect.Method, found bool) {
	t, want := reflect.TypeFor[P](), reflect.TypeFor[I]()
	if found && strings.Contains(m.Type.String(), "rigid.") && !t.Implements(want) {
		panic(fmt.Sprintf("rigid: %s.%s would never be called: declare it as in %s", t.Elem().Name(), m.Name, want))
	}
}

// Enable moves the entities of these types by physics, after each step's updates. The game's Walls
// and the solid cells of its grid stop them.
func Enable(g *sim.Game, config Config, types ...Type) {
	config.Metre = cmp.Or(config.Metre, fixed.Int(1))
	config.MaxSpeed = cmp.Or(config.MaxSpeed, config.Metre.MulInt(20))
	if config.Metre.Sign() < 0 || config.MaxSpeed.Sign() < 0 {
		panic("rigid: Config.Metre and Config.MaxSpeed cannot be negative")
	}
	if most := config.Metre.MulInt(topSpeed); most.Less(config.MaxSpeed) {
		panic(fmt.Sprintf("rigid: Config.MaxSpeed is above %d metres a second: make it at most %s, or set Config.Metre", topSpeed, most))
	}
	g.Physics = sim.Physics{
		New: func() func(*sim.World, func(a, b entity.ID)) {
			return (&engine{units: units(config.Metre.Float64()), config: config, types: types, walls: g.Walls}).step
		},
		Fingerprint: func() string { return fingerprint },
	}
}

// Kind says what moves a body.
type Kind uint8

const (
	// Dynamic bodies are moved by gravity, forces and collisions.
	Dynamic Kind = iota
	// Kinematic bodies keep the velocity that the game gives them, through walls too, and push
	// dynamic bodies aside.
	Kinematic
	// Static bodies stay where the game puts them.
	Static
)

// Body points to the fields of an entity that physics changes, and says what it is made of.
// The fields are the entity's own so that its tags decide how they are sent.
type Body struct {
	// Motion is where the entity's collider is, and the velocity of its centre of mass.
	Motion *entity.Motion
	// Angle is how its collider is turned. If it is nil, physics never turns the body.
	Angle *fixed.Angle
	State *State

	Kind Kind
	// Mass is by default 1, and is spread evenly over the shape.
	Mass fixed.Num
	// Friction (about 0 to 1) between two bodies is the geometric mean of theirs, and a wall's is 1.
	// Bounce (0 to 1) is the greater of the two, and a wall's is 0.
	Friction, Bounce fixed.Num
	// Drag and SpinDrag slow the body: at 2, it loses half its speed in about a third of a second.
	Drag, SpinDrag fixed.Num
}

// State is a field of each rigid entity, and needs no sync tag.
type State struct {
	// Spin is in radians a second.
	Spin fixed.Num

	// impulse and twist wait for the next step of physics.
	impulse fixed.Vec
	twist   fixed.Num
	// still counts the ticks for which the body has hardly moved.
	still uint8
	// bed is 0 while the body is awake, and then a hash of where it lies and what it touches.
	bed uint32
}

// Resting reports whether the body has come to rest. It then stays exactly as it is, and costs no
// bytes, until something touches it or the game changes it.
func (s *State) Resting() bool { return s.bed != 0 }

// Impulse gives the body's centre of mass a blow, which changes its velocity by impulse / mass.
func (s *State) Impulse(impulse fixed.Vec) { s.impulse = s.impulse.Add(impulse) }

// ImpulseAt is [State.Impulse] at an offset from the centre of mass, along the world's axes.
// It also sets the body spinning.
func (s *State) ImpulseAt(impulse, offset fixed.Vec) {
	s.Impulse(impulse)
	s.twist = s.twist.Add(offset.Cross(impulse))
}

// Force pushes the body's centre of mass for one step. Call it from Update for as long as it lasts.
func (s *State) Force(force fixed.Vec) {
	s.Impulse(fixed.Vec{X: force.X.DivInt(int64(sim.Second)), Y: force.Y.DivInt(int64(sim.Second))})
}

// Torque turns the body for one step, from the X axis towards the Y axis.
func (s *State) Torque(torque fixed.Num) { s.twist = s.twist.Add(torque.DivInt(int64(sim.Second))) }
