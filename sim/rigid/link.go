package rigid

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ByteArena/box2d"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
)

// A link is a joint in the box2d world. It is known by its entity and its place in that entity's list.
type link struct {
	spec
	index      int
	own, other *part
	joint      box2d.B2JointInterface
	// impulses and limit point to what the joint carries from one step to the next.
	impulses []*float64
	limit    *uint8
}

func (l *link) compare(id entity.ID, index int) int {
	return cmp.Or(cmp.Compare(l.own.id, id), cmp.Compare(l.index, index))
}

func (e *engine) link(id entity.ID, index int) *link {
	if i, ok := slices.BinarySearchFunc(e.links, id, func(l *link, id entity.ID) int { return l.compare(id, index) }); ok {
		return e.links[i]
	}
	return nil
}

// followJoints adds, replaces and removes joints to match what the entities list.
func (e *engine) followJoints(w *sim.World) {
	old, next := e.links, e.spareLinks[:0]
	for _, p := range e.parts {
		if p.jointed == nil {
			continue
		}
		for i, j := range p.jointed.Joints(w) {
			now, present := e.describeJoint(p, i, j)
			for ; len(old) > 0 && old[0].compare(p.id, i) < 0; old = old[1:] {
				e.unlink(old[0])
			}
			if !present {
				continue
			}
			var was *link
			if len(old) > 0 && old[0].compare(p.id, i) == 0 {
				was, old = old[0], old[1:]
			}
			next = append(next, e.relink(was, now))
		}
	}
	for _, l := range old {
		e.unlink(l)
	}
	e.links, e.spareLinks = next, e.links
}

func (e *engine) describeJoint(p *part, index int, j Joint) (l link, present bool) {
	if j == nil {
		return l, false
	}
	l = link{spec: j.spec(), index: index, own: p, other: e.ground}
	if mistake := l.mistake(p.id); mistake != "" {
		panic(fmt.Sprintf("rigid: a %T of %T: %s", j, p.jointed, mistake))
	}
	if l.to != 0 {
		l.other = e.part(l.to)
	}
	return l, l.other != nil && (p.Kind == Dynamic || l.other.Kind == Dynamic)
}

// relink keeps the link was, which may be nil, if it can serve for now. Otherwise it replaces it.
func (e *engine) relink(was *link, now link) *link {
	if was != nil && was.spec == now.spec && was.own == now.own && was.other == now.other {
		return was
	}
	l := new(link)
	*l = now
	if was != nil {
		e.unlink(was)
	}
	e.join(l)
	// A motor may be given a new speed in every step, and the joint must not sag for that.
	if was != nil && was.kind == l.kind && was.to == l.to {
		*l.limit = *was.limit
		for i, impulse := range was.impulses {
			*l.impulses[i] = *impulse
		}
	}
	return l
}

func (e *engine) unlink(l *link) {
	// box2d destroys a body's joints with it.
	if !l.own.gone && !l.other.gone {
		e.world.DestroyJoint(l.joint)
	}
	// Without this box2d would not look at the pair again until one of them had moved some way.
	for f := l.own.body.M_fixtureList; f != nil; f = f.M_next {
		f.Refilter()
	}
}

// join makes the box2d joint, whose first body is the other one.
func (e *engine) join(l *link) {
	a, b := l.other.body, l.own.body
	def := box2d.B2JointDef{BodyA: a, BodyB: b, CollideConnected: l.collide, UserData: l}
	onA, onB, limited, driven := e.toVec(l.toAnchor), e.toVec(l.anchor), !l.min.IsZero() || !l.max.IsZero(), !l.strength.IsZero()
	// An entity's angle wraps and box2d's does not, so this counts the whole turns between the two bodies.
	angle, middle := l.angle.Radians().Float64(), 0.0
	if l.kind == revolute {
		middle = l.min.Add(l.max).Float64() / 2
	}
	angle += 2 * math.Pi * math.Round((b.GetAngle()-a.GetAngle()-angle-middle)/(2*math.Pi))

	l.limit = new(uint8)
	switch l.kind {
	case distance:
		def.Type = box2d.B2JointType.E_distanceJoint
		j := e.world.CreateJoint(&box2d.B2DistanceJointDef{
			B2JointDef: def, LocalAnchorA: onA, LocalAnchorB: onB,
			Length: e.toMetres(l.length), FrequencyHz: l.frequency.Float64(), DampingRatio: l.damping.Float64(),
		}).(*box2d.B2DistanceJoint)
		l.joint, l.impulses = j, []*float64{&j.M_impulse}
	case revolute:
		def.Type = box2d.B2JointType.E_revoluteJoint
		j := e.world.CreateJoint(&box2d.B2RevoluteJointDef{
			B2JointDef: def, LocalAnchorA: onA, LocalAnchorB: onB, ReferenceAngle: angle,
			EnableLimit: limited, LowerAngle: l.min.Float64(), UpperAngle: l.max.Float64(),
			EnableMotor: driven, MotorSpeed: l.speed.Float64(), MaxMotorTorque: e.toMetres(l.strength) / float64(e.units),
		}).(*box2d.B2RevoluteJoint)
		l.joint, l.limit, l.impulses = j, &j.M_limitState, []*float64{&j.M_impulse.X, &j.M_impulse.Y, &j.M_impulse.Z, &j.M_motorImpulse}
	case prismatic:
		def.Type = box2d.B2JointType.E_prismaticJoint
		j := e.world.CreateJoint(&box2d.B2PrismaticJointDef{
			B2JointDef: def, LocalAnchorA: onA, LocalAnchorB: onB, ReferenceAngle: angle, LocalAxisA: e.toVec(l.axis),
			EnableLimit: limited, LowerTranslation: e.toMetres(l.min), UpperTranslation: e.toMetres(l.max),
			EnableMotor: driven, MotorSpeed: e.toMetres(l.speed), MaxMotorForce: e.toMetres(l.strength),
		}).(*box2d.B2PrismaticJoint)
		l.joint, l.limit, l.impulses = j, &j.M_limitState, []*float64{&j.M_impulse.X, &j.M_impulse.Y, &j.M_impulse.Z, &j.M_motorImpulse}
	case weld:
		def.Type = box2d.B2JointType.E_weldJoint
		j := e.world.CreateJoint(&box2d.B2WeldJointDef{B2JointDef: def, LocalAnchorA: onA, LocalAnchorB: onB, ReferenceAngle: angle}).(*box2d.B2WeldJoint)
		l.joint, l.impulses = j, []*float64{&j.M_impulse.X, &j.M_impulse.Y, &j.M_impulse.Z}
	}
	a.SetAwake(true)
	b.SetAwake(true)
}

// creeps reports whether the motor is so slow that box2d would take its bodies to be at rest.
func (e *engine) creeps(l *link) bool {
	speed := e.toMetres(l.speed) / box2d.B2_linearSleepTolerance
	if l.kind == revolute {
		speed = l.speed.Float64() / box2d.B2_angularSleepTolerance
	}
	return !l.strength.IsZero() && speed != 0 && math.Abs(speed) < 2
}

// hash stands for the joint and the poses of its bodies, in the bed of each.
func (l *link) hash() uint64 {
	return l.own.pose() + l.other.pose() + hashOf(
		int64(l.kind), l.anchor.X.Raw(), l.anchor.Y.Raw(), l.toAnchor.X.Raw(), l.toAnchor.Y.Raw(), int64(l.angle.Raw()), l.axis.X.Raw(), l.axis.Y.Raw(),
		l.length.Raw(), l.frequency.Raw(), l.damping.Raw(), l.min.Raw(), l.max.Raw(), l.speed.Raw(), l.strength.Raw(),
	)
}
