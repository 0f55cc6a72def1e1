package rigid

import (
	"math"

	"github.com/ByteArena/box2d"
)

const (
	// topSpeed, in metres a second, takes 60 substeps.
	topSpeed = 7200
	// spinSubsteps bounds the substeps that spin alone can ask for, since a steady torque spins a body up without end.
	spinSubsteps = 4
)

// A pose is where a body's centre of mass is, how the body is turned, and the transform that follows.
type pose struct {
	centre box2d.B2Vec2
	angle  float64
	xf     box2d.B2Transform
}

func poseOf(b *box2d.B2Body) pose { return pose{b.M_sweep.C, b.M_sweep.A, b.M_xf} }

// advance moves the world on by one tick. It calls the stages of box2d's Step itself, to work between them.
func (e *engine) advance(iterations int) {
	n := float64(e.substeps())
	step := box2d.B2TimeStep{
		Dt: stepSeconds / n, Inv_dt: n / stepSeconds, WarmStarting: true,
		VelocityIterations: iterations, PositionIterations: positionIterations,
	}
	for range int(n) {
		e.findContacts()
		e.world.M_contactManager.Collide()
		for _, p := range e.parts {
			p.from = poseOf(p.body)
			if p.Kind == Dynamic && p.body.IsAwake() {
				p.smoothSeams()
			}
		}
		e.noteTouches()
		e.noteRebounds(step.Dt)
		step.DtRatio = e.world.M_inv_dt0 * step.Dt
		e.world.Solve(step)
		e.world.M_inv_dt0 = step.Inv_dt
		e.rebound()
		e.sweep(step.Dt)
	}
	e.findContacts()
}

func (e *engine) findContacts() {
	e.world.M_contactManager.FindNewContacts()
	e.world.M_flags &^= box2d.B2World_Flags.E_newFixture
}

// substeps is the number of parts to cut a tick into, since box2d slows a body that would go more than 2 m or a
// quarter of a turn in one.
func (e *engine) substeps() int {
	var speed, spin float64
	for _, p := range e.parts {
		speed, spin = max(speed, p.body.M_linearVelocity.Length()), max(spin, math.Abs(p.body.M_angularVelocity))
	}
	// A bounce off a heavy body that comes the other way triples a speed.
	speed = min(3*speed+e.world.M_gravity.Length()*stepSeconds, e.toMetres(e.config.MaxSpeed))
	n := 1
	for speed*stepSeconds > float64(n)*box2d.B2_maxTranslation || n < spinSubsteps && 1.5*spin*stepSeconds > float64(n)*box2d.B2_maxRotation {
		n++
	}
	return n
}

// A rebound is a point of contact between bodies that can bounce.
type rebound struct {
	contact box2d.B2ContactInterface
	normal  box2d.B2Vec2
	// armA and armB lead from the centres of mass to the point.
	armA, armB box2d.B2Vec2
	// speed is how fast the bodies are to part, and given is the impulse so far.
	speed, given float64
}

// noteRebounds finds the slow impacts. box2d bounces nothing below 1 m/s, so that what lies on the ground comes to
// rest. Here a contact bounces unless it bears a load already, or gravity would end the hop within a few ticks.
func (e *engine) noteRebounds(dt float64) {
	e.rebounds = e.rebounds[:0]
	impact := false
	for c := e.world.GetContactList(); c != nil; c = c.GetNext() {
		a, b := c.GetFixtureA().M_body, c.GetFixtureB().M_body
		bounce := max(c.GetFixtureA().M_restitution, c.GetFixtureB().M_restitution)
		if bounce == 0 || !pushes(c) || !moves(a) && !moves(b) && loaded(c) {
			continue
		}
		at := manifoldOf(c)
		pull := box2d.B2Vec2Dot(e.world.M_gravity, at.Normal)
		least, fastest := 3*stepSeconds*math.Abs(pull)+1e-6, 0.0
		for _, point := range at.Points[:c.GetManifold().PointCount] {
			closing := box2d.B2Vec2Dot(box2d.B2Vec2Sub(draggedVelocity(a, point, dt), draggedVelocity(b, point, dt)), at.Normal)
			// A contact that does not bounce is listed too, to pass a rebound on along a row of balls.
			r := rebound{contact: c, normal: at.Normal, armA: box2d.B2Vec2Sub(point, a.M_sweep.C), armB: box2d.B2Vec2Sub(point, b.M_sweep.C)}
			// The band reaches past box2d's threshold, which is measured after gravity has acted.
			if speed := closing * bounce; !loaded(c) && speed > least && closing < 2*box2d.B2_velocityThreshold {
				r.speed, impact = speed, true
			}
			e.rebounds, fastest = append(e.rebounds, r), max(fastest, closing)
		}
		// box2d would also throw back what gravity adds in this substep, and so a ball would bounce ever higher.
		if gain := pull * dt * (falls(a) - falls(b)); gain > 0 {
			bounce *= fastest / (fastest + gain)
		}
		c.SetRestitution(bounce)
	}
	if !impact {
		e.rebounds = e.rebounds[:0]
	}
}

// rebound adds what the bodies lack of their parting speed, once the solver has stopped them and applied friction.
func (e *engine) rebound() {
	for range velocityIterations {
		for i := range e.rebounds {
			r := &e.rebounds[i]
			a, b := r.contact.GetFixtureA().M_body, r.contact.GetFixtureB().M_body
			if !loaded(r.contact) || !moves(a) && !moves(b) {
				continue
			}
			leverA, leverB := box2d.B2Vec2Cross(r.armA, r.normal), box2d.B2Vec2Cross(r.armB, r.normal)
			parting := box2d.B2Vec2Dot(box2d.B2Vec2Sub(b.M_linearVelocity, a.M_linearVelocity), r.normal) + b.M_angularVelocity*leverB - a.M_angularVelocity*leverA
			impulse := max((r.speed-parting)/(a.M_invMass+b.M_invMass+a.M_invI*leverA*leverA+b.M_invI*leverB*leverB), -r.given)
			r.given += impulse
			a.M_linearVelocity.OperatorMinusInplace(box2d.B2Vec2MulScalar(impulse*a.M_invMass, r.normal))
			b.M_linearVelocity.OperatorPlusInplace(box2d.B2Vec2MulScalar(impulse*b.M_invMass, r.normal))
			a.M_angularVelocity -= impulse * a.M_invI * leverA
			b.M_angularVelocity += impulse * b.M_invI * leverB
		}
	}
}

// draggedVelocity is the velocity of a point of the body after drag has acted for dt.
func draggedVelocity(b *box2d.B2Body, point box2d.B2Vec2, dt float64) box2d.B2Vec2 {
	dt *= falls(b)
	turning := box2d.B2Vec2CrossScalarVector(b.M_angularVelocity/(1+dt*b.M_angularDamping), box2d.B2Vec2Sub(point, b.M_sweep.C))
	return box2d.B2Vec2Add(box2d.B2Vec2MulScalar(1/(1+dt*b.M_linearDamping), b.M_linearVelocity), turning)
}

// falls is 1 for a body that gravity and drag act on, and otherwise 0.
func falls(b *box2d.B2Body) float64 {
	if b.M_type == box2d.B2BodyType.B2_dynamicBody {
		return 1
	}
	return 0
}

func moves(b *box2d.B2Body) bool { return b.IsAwake() && b.M_type != box2d.B2BodyType.B2_staticBody }

// pushes reports whether the solver takes the contact into account.
func pushes(c box2d.B2ContactInterface) bool { return c.IsTouching() && c.IsEnabled() }

// loaded reports whether the contact held its bodies apart when it was last solved.
func loaded(c box2d.B2ContactInterface) bool {
	m := c.GetManifold()
	return m.PointCount > 0 && m.Points[0].NormalImpulse > 0 || m.PointCount > 1 && m.Points[1].NormalImpulse > 0
}

// manifoldOf gives a contact's points, and its normal from the first body to the second, in the world.
func manifoldOf(c box2d.B2ContactInterface) (at box2d.B2WorldManifold) {
	a, b := c.GetFixtureA(), c.GetFixtureB()
	at.Initialize(c.GetManifold(), a.M_body.M_xf, a.M_shape.GetRadius(), b.M_body.M_xf, b.M_shape.GetRadius())
	return at
}

// facing is manifoldOf with the normal pointing at p. It also gives p's fixture and the other.
func (p *part) facing(c box2d.B2ContactInterface) (at box2d.B2WorldManifold, own, other *box2d.B2Fixture) {
	at, own, other = manifoldOf(c), c.GetFixtureB(), c.GetFixtureA()
	if own.M_body != p.body {
		at.Normal, own, other = at.Normal.OperatorNegate(), other, own
	}
	return at, own, other
}
