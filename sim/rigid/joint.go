package rigid

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

// Jointed is an [Entity] that is joined to other bodies, or to the world.
type Jointed interface {
	// Joints is called in each step, and must change nothing. A joint lasts for as long as it is
	// listed and both its bodies are in the physical world. Only one of the two lists it.
	Joints(w *sim.World) []Joint
}

// Joint is a [Distance], a [Revolute], a [Prismatic] or a [Weld].
//
// Each ties the point Anchor of the entity that lists it to the point ToAnchor of the entity To. An
// anchor is measured from its body's position, and turns with the body. If To is 0, ToAnchor is a
// point of the world. The two bodies pass through each other unless Collide is set.
type Joint interface{ spec() spec }

// Distance keeps two points a set length apart, like a rod or a spring.
type Distance struct {
	To               entity.ID
	Anchor, ToAnchor fixed.Vec
	Collide          bool

	// Length must be above 0.
	Length fixed.Num
	// Frequency, in swings a second, makes it a spring. At a Damping of 1 the spring does not overshoot.
	Frequency, Damping fixed.Num
}

// Revolute pins two points together, like a hinge or an axle. Its angle is that of the entity, less
// that of To, less Angle.
type Revolute struct {
	To               entity.ID
	Anchor, ToAnchor fixed.Vec
	Collide          bool

	Angle fixed.Angle
	// Min and Max, in radians and less than a turn apart, limit the joint's angle unless both are 0.
	Min, Max fixed.Num
	// The motor drives the angle at MotorSpeed, in radians a second, with at most MotorTorque.
	// At a speed of 0 it is a brake.
	MotorSpeed, MotorTorque fixed.Num
}

// Prismatic lets the entity slide along a line and not turn, like a piston or a lift. Its travel is
// how far Anchor is from ToAnchor along Axis.
type Prismatic struct {
	To               entity.ID
	Anchor, ToAnchor fixed.Vec
	Collide          bool

	// Axis is the line's direction, and turns with To.
	Axis fixed.Vec
	// Angle is the entity's angle less that of To.
	Angle fixed.Angle
	// Min and Max limit the travel unless both are 0.
	Min, Max fixed.Num
	// The motor drives the travel at MotorSpeed with at most MotorForce. At a speed of 0 it is a brake.
	MotorSpeed, MotorForce fixed.Num
}

// Weld holds two bodies together. A long chain of welds bends a little.
type Weld struct {
	To               entity.ID
	Anchor, ToAnchor fixed.Vec
	Collide          bool

	// Angle is the entity's angle less that of To.
	Angle fixed.Angle
}

type jointKind uint8

const (
	distance jointKind = iota
	revolute
	prismatic
	weld
)

// ends is what all joints have.
type ends struct {
	kind             jointKind
	to               entity.ID
	anchor, toAnchor fixed.Vec
	collide          bool
}

// A spec describes a joint of any kind.
type spec struct {
	ends
	angle                      fixed.Angle
	axis                       fixed.Vec
	length, frequency, damping fixed.Num
	min, max, speed, strength  fixed.Num
}

func (j Distance) spec() spec {
	return spec{ends: ends{distance, j.To, j.Anchor, j.ToAnchor, j.Collide}, length: j.Length, frequency: j.Frequency, damping: j.Damping}
}

func (j Revolute) spec() spec {
	return spec{
		ends:  ends{revolute, j.To, j.Anchor, j.ToAnchor, j.Collide},
		angle: j.Angle, min: j.Min, max: j.Max, speed: j.MotorSpeed, strength: j.MotorTorque,
	}
}

func (j Prismatic) spec() spec {
	return spec{
		ends: ends{prismatic, j.To, j.Anchor, j.ToAnchor, j.Collide},
		axis: j.Axis, angle: j.Angle, min: j.Min, max: j.Max, speed: j.MotorSpeed, strength: j.MotorForce,
	}
}

func (j Weld) spec() spec {
	return spec{ends: ends{weld, j.To, j.Anchor, j.ToAnchor, j.Collide}, angle: j.Angle}
}

// mistake says what is wrong with a joint of the entity id, or is empty.
func (s *spec) mistake(id entity.ID) string {
	switch {
	case s.to == id:
		return "To is the entity itself"
	case s.kind == distance && s.length.Sign() <= 0:
		return "its Length must be above 0: use a Revolute to pin two points together"
	case s.kind == prismatic && s.axis.IsZero():
		return "it needs an Axis"
	case s.max.Less(s.min):
		return "its Min is above its Max"
	case s.kind == revolute && fixed.Ratio(628, 100).Less(s.max.Sub(s.min)):
		return "its Min and Max are in radians, and must be less than a turn apart"
	case min(s.frequency.Sign(), s.damping.Sign(), s.strength.Sign()) < 0:
		return "its Frequency, Damping, MotorTorque and MotorForce cannot be negative"
	}
	return ""
}
