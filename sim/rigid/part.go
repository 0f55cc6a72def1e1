package rigid

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/ByteArena/box2d"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/zeebo/xxh3"
)

// A part is an entity or a wall in the box2d world. Its collider, vel and spin are what the entity
// had after the last step, so a difference is game code's doing.
type part struct {
	Body
	id       entity.ID
	collider collide.Body
	vel      fixed.Vec
	spin     fixed.Num
	body     *box2d.B2Body
	// slept is set if the body began this step asleep.
	slept bool
	// cell is the place of a wall that is inGrid.
	cell   entity.Cell
	inGrid bool
	// gone is set once the body has been destroyed.
	gone bool

	jointed Jointed
	// touches are this step's and touched the last one's. Only an entity that listens has any.
	listens          bool
	touches, touched []touch

	// from is where the body began the substep, and surfaces what it was on then.
	from     pose
	surfaces []surface
	// inner and outer are the radii that measure finds, and 0 for a static body.
	inner, outer float64
	// tips lead from the centre of mass to just inside each corner.
	tips []box2d.B2Vec2
	// covered is an area in which every wall has been built.
	covered box2d.B2AABB
}

var wallBody = Body{Kind: Static, Mass: fixed.Int(1), Friction: fixed.Int(1)}

func describe(w *sim.World, e Entity) (part, bool) {
	collider, present := e.Collider(w)
	if !present {
		return part{}, false
	}
	b := e.Rigid(w)
	b.Mass = cmp.Or(b.Mass, fixed.Int(1))
	var mistake string
	switch {
	case b.Motion == nil || b.State == nil:
		mistake = "Rigid must point Motion and State to fields of the entity"
	case collider.Pos != b.Motion.Pos || b.Angle != nil && collider.Angle != *b.Angle:
		mistake = "Collider must return the position and angle that Rigid points to"
	case b.Kind > Static:
		mistake = "its Kind must be Dynamic, Kinematic or Static"
	case min(b.Mass.Sign(), b.Friction.Sign(), b.Bounce.Sign(), b.Drag.Sign(), b.SpinDrag.Sign()) < 0:
		mistake = "its Mass, Friction, Bounce, Drag and SpinDrag cannot be negative"
	default:
		return part{Body: b, id: e.Entity().ID, collider: collider}, true
	}
	panic(fmt.Sprintf("rigid: %T: %s", e, mistake))
}

func (p *part) blocks(o *part) bool {
	return !p.collider.Sensor && !o.collider.Sensor && p.collider.Meets(o.collider)
}

// matches reports whether p's box2d body can serve for o.
func (p *part) matches(o *part) bool {
	a, b := &p.collider, &o.collider
	return p.id == o.id && a.Pos == b.Pos && a.Angle == b.Angle && a.Shape.Equal(b.Shape) &&
		a.Layer == b.Layer && a.Mask == b.Mask && a.Sensor == b.Sensor &&
		p.Kind == o.Kind && (p.Angle == nil) == (o.Angle == nil) &&
		p.Mass == o.Mass && p.Friction == o.Friction && p.Bounce == o.Bounce
}

// build leaves the body standing still, for drive to set in motion.
func (e *engine) build(p *part) {
	def := box2d.MakeB2BodyDef()
	def.Type = [...]uint8{
		Dynamic: box2d.B2BodyType.B2_dynamicBody, Kinematic: box2d.B2BodyType.B2_kinematicBody, Static: box2d.B2BodyType.B2_staticBody,
	}[p.Kind]
	def.Position, def.Angle = e.toVec(p.collider.Pos), p.collider.Angle.Radians().Float64()
	def.FixedRotation, def.UserData = p.Angle == nil, p
	p.body = e.world.CreateBody(&def)

	shapes, area := e.toShapes(p.collider.Shape), 0.0
	for _, s := range shapes {
		var m box2d.B2MassData
		s.ComputeMass(&m, 1)
		area += m.Mass
	}
	for _, s := range shapes {
		p.body.CreateFixtureFromDef(&box2d.B2FixtureDef{
			Shape: s, Density: p.Mass.Float64() / area, Friction: p.Friction.Float64(), Restitution: p.Bounce.Float64(),
		})
	}
	if p.from = poseOf(p.body); p.Kind != Static {
		e.measure(p)
	}
}

// drive hands box2d the velocity and the impulses that game code has given the entity.
func (e *engine) drive(p *part) {
	b, s := p.body, p.State
	if p.Kind == Static {
		p.Motion.Vel, *s = fixed.Vec{}, State{}
		return
	}
	if p.Angle == nil {
		s.Spin, s.twist = fixed.Num{}, fixed.Num{}
	}
	b.SetLinearDamping(p.Drag.Float64())
	b.SetAngularDamping(p.SpinDrag.Float64())
	if p.Motion.Vel != p.vel || s.Spin != p.spin {
		// box2d's setters would restart the wait for sleep, after every rebuild too.
		b.M_linearVelocity, b.M_angularVelocity = e.toVec(p.Motion.Vel), s.Spin.Float64()
		b.M_flags |= box2d.B2Body_Flags.E_awakeFlag
	}
	if !s.impulse.IsZero() || !s.twist.IsZero() {
		b.SetAwake(true)
		b.ApplyLinearImpulseToCenter(e.toVec(s.impulse), true)
		b.ApplyAngularImpulse(e.toMetres(s.twist)/float64(e.units), true)
		s.impulse, s.twist = fixed.Vec{}, fixed.Num{}
	}
	e.limitSpeed(b)
	p.slept = !b.IsAwake()
}

func (e *engine) limitSpeed(b *box2d.B2Body) {
	if speed, most := b.M_linearVelocity.Length(), e.toMetres(e.config.MaxSpeed); speed > most {
		b.M_linearVelocity.OperatorScalarMulInplace(most / speed)
	}
}

// record writes the step's outcome to the entity.
func (e *engine) record(p *part) {
	b := p.body
	if p.Kind == Static {
		return
	}
	solved := b.M_flags&box2d.B2Body_Flags.E_islandFlag != 0
	b.M_flags &^= box2d.B2Body_Flags.E_islandFlag
	if p.slept && !solved {
		// box2d wakes a body when another merely comes near, and would then nudge it.
		b.SetAwake(false)
		return
	}
	e.limitSpeed(b)
	p.collider.Pos, p.vel, p.spin = e.fromVec(b.GetPosition()), e.fromVec(b.GetLinearVelocity()), toNum(b.GetAngularVelocity())
	p.Motion.Pos, p.Motion.Vel, p.State.Spin = p.collider.Pos, p.vel, p.spin
	if p.Angle != nil {
		p.collider.Angle = fixed.Radians(toNum(b.GetAngle()))
		*p.Angle = p.collider.Angle
	}
	p.State.still = uint8(min(math.Round(b.M_sleepTime/stepSeconds), math.MaxUint8))
}

// bed is never 0, and does not depend on the order of the contacts.
func (p *part) bed() uint32 {
	sum := p.pose()
	for edge := p.body.GetContactList(); edge != nil; edge = edge.Next {
		if edge.Contact.IsTouching() {
			sum += edge.Other.GetUserData().(*part).pose()
		}
	}
	for edge := p.body.GetJointList(); edge != nil; edge = edge.Next {
		sum += edge.Joint.GetUserData().(*link).hash()
	}
	return uint32(sum) | 1
}

func (p *part) pose() uint64 {
	r := p.collider.Bounds()
	return hashOf(int64(p.id), int64(p.Kind), int64(p.collider.Angle.Raw()), p.Friction.Raw(), r.Min.X.Raw(), r.Min.Y.Raw(), r.Max.X.Raw(), r.Max.Y.Raw())
}

func hashOf(values ...int64) uint64 {
	b := make([]byte, 0, 128)
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, uint64(v))
	}
	return xxh3.Hash(b)
}
