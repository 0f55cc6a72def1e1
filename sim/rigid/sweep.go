package rigid

import (
	"math"
	"slices"

	"github.com/ByteArena/box2d"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
)

// sweepPasses bounds how often a stop is passed on: from one wall of a corner to the other, or from a
// fast body to one that follows it.
const sweepPasses = 4

// sweep takes each fast body back to where it first met something in the substep. The body keeps its velocity, and
// the next substep solves the contact. box2d's continuous physics would do this, but writes to global counters, on
// which rooms would race.
func (e *engine) sweep(dt float64) {
	e.fast = e.fast[:0]
	for _, p := range e.parts {
		if p.Kind == Static || p.collider.Sensor {
			continue
		}
		e.cover(p)
		if math.Abs(p.body.M_sweep.A-p.from.angle)*(p.outer-p.inner) > p.inner/2 {
			e.stopTips(p)
		}
		// A body that goes less far ends with its centre well short of whatever it has met.
		if p.travel().Length() > p.inner/2 {
			e.fast = append(e.fast, p)
			// A body in flight that is stopped short has not fallen for the whole substep.
			if lost := 1 - e.stopAtWalls(p); len(p.surfaces) == 0 && p.body.M_jointList == nil {
				p.body.M_linearVelocity.OperatorMinusInplace(box2d.B2Vec2MulScalar(lost*dt, e.world.M_gravity))
			}
		} else if p.sunk() && p.body.IsAwake() {
			e.stopAtWalls(p)
		}
	}
	for range sweepPasses {
		stopped := false
		for _, p := range e.fast {
			stopped = e.stopAtBodies(p) || stopped
		}
		if !stopped {
			return
		}
	}
}

func (p *part) travel() box2d.B2Vec2 { return box2d.B2Vec2Sub(p.body.M_sweep.C, p.from.centre) }

// path bounds all that the body has passed over in the substep, however it has turned.
func (p *part) path() box2d.B2AABB {
	from, to := p.from.centre, p.body.M_sweep.C
	return grown(box2d.B2AABB{LowerBound: box2d.B2Vec2Min(from, to), UpperBound: box2d.B2Vec2Max(from, to)}, p.outer)
}

func grown(area box2d.B2AABB, by float64) box2d.B2AABB {
	margin := box2d.B2Vec2{X: by, Y: by}
	return box2d.B2AABB{LowerBound: box2d.B2Vec2Sub(area.LowerBound, margin), UpperBound: box2d.B2Vec2Add(area.UpperBound, margin)}
}

// obstacles lists the static bodies, or else the others, that are near p's path and can block it.
func (e *engine) obstacles(p *part, static bool) (found []*part) {
	e.world.QueryAABB(func(f *box2d.B2Fixture) bool {
		o := partOf(f)
		// A body of several fixtures is listed for the first that is found.
		again := o.body.M_fixtureCount > 1 && slices.Contains(found, o)
		if o != p && !again && (o.Kind == Static) == static && p.blocks(o) && p.body.ShouldCollide(o.body) {
			found = append(found, o)
		}
		return true
	}, p.path())
	return found
}

// stopAtWalls returns the fraction of its path that the body keeps.
func (e *engine) stopAtWalls(p *part) float64 {
	kept := 1.0
	for pass, turned := 1, true; turned; pass++ {
		turned = false
		for _, wall := range e.obstacles(p, true) {
			switch m, met := e.meet(p, wall); {
			case !met:
			case m.sunk && pass < sweepPasses:
				// Going back would undo the turning and sliding by which box2d gets the body out.
				p.rewind(1, m.excess(p.travel()))
				turned = true
			default:
				p.rewind(m.when, box2d.B2Vec2{})
				kept *= m.when
			}
		}
		e.cover(p)
	}
	return kept
}

// stopTips takes a long body that turns fast back to where a corner first went some way into a wall. Otherwise its
// end could pass a thin wall, and leave it skewered.
func (e *engine) stopTips(p *part) {
	// The corners' arcs are followed by chords of at most this many radians.
	const chord = 0.2
	walls, turn := e.obstacles(p, true), p.body.M_sweep.A-p.from.angle
	chords := math.Ceil(math.Abs(turn) / chord)
	at := func(arm box2d.B2Vec2, when float64) fixed.Vec {
		centre := box2d.B2Vec2Add(p.from.centre, box2d.B2Vec2MulScalar(when, p.travel()))
		return e.fromVec(box2d.B2Vec2Add(centre, box2d.B2RotVec2Mul(box2d.MakeB2RotFromAngle(p.from.angle+when*turn), arm)))
	}
	first, centre := 1.0, e.fromVec(p.from.centre)
	for i := 0.0; i < chords && first == 1 && len(walls) > 0; i++ {
		for _, tip := range p.tips {
			ray := collide.Body{Pos: at(tip, i/chords)}
			delta := at(tip, (i+1)/chords).Sub(ray.Pos)
			for _, wall := range walls {
				// A corner that is in the wall or past it must be free to come back.
				if hit, ok := collide.Sweep(ray, delta, wall.collider); ok && hit.Fraction.Sign() > 0 && centre.Sub(hit.Pos).Dot(hit.Normal).Sign() > 0 {
					first = min(first, (i+hit.Fraction.Float64())/chords)
				}
			}
		}
	}
	if first < 1 {
		p.rewind(first, box2d.B2Vec2{})
	}
}

func (e *engine) stopAtBodies(p *part) (stopped bool) {
	for _, o := range e.obstacles(p, false) {
		// a is the one that gives way: the faster, unless that is kinematic.
		a, b := p, o
		if a.Kind == Kinematic || b.Kind == Dynamic && b.travel().LengthSquared() > a.travel().LengthSquared() {
			a, b = b, a
		}
		switch m, met := e.meet(a, b); {
		case !met:
			continue
		case m.sunk:
			a.rewind(1, m.excess(box2d.B2Vec2Sub(a.travel(), b.travel())))
		case b.Kind == Dynamic && box2d.B2Vec2Dot(b.travel(), m.normal) > 0:
			a.rewind(m.when, box2d.B2Vec2{})
			b.rewind(m.when, box2d.B2Vec2{})
		default:
			// b is kinematic or is getting away, so it keeps its path, and a goes along with it from where they met.
			a.rewind(m.when, box2d.B2Vec2MulScalar(1-m.when, b.travel()))
		}
		stopped = true
		e.cover(a)
		e.stopAtWalls(a)
	}
	return stopped
}

// A meeting is where a body's path first meets another body.
type meeting struct {
	// when is a fraction of the substep, and normal points out of the other body.
	when   float64
	normal box2d.B2Vec2
	// sunk is set if it is a circle within the body that meets the other.
	sunk bool
}

// excess is the move that takes back as much of the travel as goes into the surface after the meeting.
func (m meeting) excess(travel box2d.B2Vec2) box2d.B2Vec2 {
	return box2d.B2Vec2MulScalar((m.when-1)*box2d.B2Vec2Dot(travel, m.normal), m.normal)
}

// meet finds where a first meets b in the substep. Turning is left out.
func (e *engine) meet(a, b *part) (m meeting, met bool) {
	travel := box2d.B2Vec2Sub(a.travel(), b.travel())
	if travel.Length() <= (a.inner+b.inner)/2 && (b.Kind != Static || !a.sunk()) {
		return m, false
	}
	// A body that is in b already, or slides on a surface that b is part of, would be stopped where it stands.
	// So a circle at its centre stands in for it, and failing that a smaller one.
	centre, obstacle := e.fromVec(a.from.centre), e.startOf(b)
	core := collide.Body{Pos: centre, Shape: collide.Circle(toNum(a.inner / 2 * float64(e.units)))}
	pin := collide.Body{Pos: centre, Shape: collide.Circle(core.Shape.Radius().DivInt(4))}
	for i, mover := range [...]collide.Body{e.startOf(a), core, pin} {
		if i == 0 && a.slidesOn(b) || collide.Overlap(mover, obstacle) {
			continue
		}
		hit, ok := collide.Sweep(mover, e.fromVec(travel), obstacle)
		m = meeting{hit.Fraction.Float64(), units(1).toVec(hit.Normal), i > 0}
		// box2d sees a contact between two circles only once they overlap.
		if closing := -box2d.B2Vec2Dot(travel, m.normal); closing > 0 && a.round() && b.round() {
			m.when += min(box2d.B2_linearSlop, a.inner) / 4 / closing
		}
		return m, ok && m.when < 1-1e-6
	}
	return m, false
}

// sunk reports whether the body began the substep deep in something, as one that spins fast can. However slow it is
// then, its centre must not cross a wall, or box2d would push it out on the far side.
func (p *part) sunk() bool {
	return len(p.surfaces) > 0 && p.surfaces[len(p.surfaces)-1].gap < -p.inner/4-box2d.B2_polygonRadius
}

func (p *part) round() bool { return p.body.M_fixtureList.GetType() == box2d.B2Shape_Type.E_circle }

// startOf is the part's collider as it stood when the substep began.
func (e *engine) startOf(p *part) collide.Body {
	start := p.collider
	if p.Kind != Static {
		start.Pos, start.Angle = e.fromVec(p.from.xf.P), fixed.Radians(toNum(p.from.angle))
	}
	return start
}

// slidesOn reports whether p began the substep on o, or on a surface that hides it.
func (p *part) slidesOn(o *part) bool {
	return slices.ContainsFunc(p.surfaces, func(s surface) bool {
		hidden := true
		for f := o.body.M_fixtureList; f != nil; f = f.M_next {
			hidden = hidden && s.hides(f, o.from.xf)
		}
		return hidden || s.of == o
	})
}

// rewind puts the body where it was at a fraction of the substep, plus an offset.
func (p *part) rewind(when float64, offset box2d.B2Vec2) {
	centre := box2d.B2Vec2Add(box2d.B2Vec2Add(p.from.centre, box2d.B2Vec2MulScalar(when, p.travel())), offset)
	angle := p.from.angle + when*(p.body.M_sweep.A-p.from.angle)
	p.body.SetTransform(box2d.B2Vec2Sub(centre, box2d.B2RotVec2Mul(box2d.MakeB2RotFromAngle(angle), p.body.M_sweep.LocalCenter)), angle)
	p.body.SetAwake(true)
	p.slept = false
}

// measure finds the largest circle about the body's centre of mass that fits in it, and the smallest that holds it.
func (e *engine) measure(p *part) {
	corners := p.collider.Shape.Points()
	if corners == nil {
		p.inner = p.body.M_fixtureList.M_shape.GetRadius()
		p.outer = p.inner
		return
	}
	p.inner = math.Inf(1)
	for i, corner := range corners {
		arm := box2d.B2Vec2Sub(e.toVec(corner), p.body.M_sweep.LocalCenter)
		side := e.toVec(corners[(i+1)%len(corners)].Sub(corner))
		p.inner, p.outer = min(p.inner, math.Abs(box2d.B2Vec2Cross(arm, side))/side.Length()), max(p.outer, arm.Length())
	}
	p.inner = max(p.inner, box2d.B2_linearSlop)
	for _, corner := range corners {
		arm := box2d.B2Vec2Sub(e.toVec(corner), p.body.M_sweep.LocalCenter)
		p.tips = append(p.tips, box2d.B2Vec2MulScalar(1-p.inner/2/max(p.outer, p.inner), arm))
	}
}
