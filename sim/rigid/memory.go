package rigid

import (
	"slices"

	"github.com/ByteArena/box2d"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
)

// The memory is what one box2d world leaves to the next, and is part of the room's state. The solver starts from
// the last step's forces, and without them a tall stack sways and a chain sags.
//
// It is a flat list of notes: a kind, an entity's ID, a number, and six values, which are fixed.Num in metres.
// A note that matches nothing in the new world is passed over.
const (
	// A contact's number is the other entity, which is the older, or 0 for a wall. Its values are a point, the normal
	// towards the entity, and the forces along and across the normal.
	contactNote = iota
	// A joint's number is its index. Its values are its kind, the state of its limit, and its forces.
	jointNote
	// A touch's number is the other entity or 0. Its values are the normal.
	touchNote

	noteSize = 9
)

type noteValues [noteSize - 3]float64

func appendNote(memory []int64, kind int64, id entity.ID, number int64, values noteValues) []int64 {
	memory = append(memory, kind, int64(id), number)
	for _, v := range values {
		memory = append(memory, toNum(v).Raw())
	}
	return memory
}

// remember appends the notes that recall reads.
func (e *engine) remember(memory []int64) []int64 {
	rate := e.world.M_inv_dt0
	for _, p := range e.parts {
		for edge := p.body.M_contactList; edge != nil; edge = edge.Next {
			c, other := edge.Contact, edge.Other.M_userData.(*part).id
			if other > p.id || !loaded(c) {
				continue
			}
			at, _, _ := p.facing(c)
			for i, point := range c.GetManifold().Points[:c.GetManifold().PointCount] {
				memory = appendNote(memory, contactNote, p.id, int64(other), noteValues{
					at.Points[i].X, at.Points[i].Y, at.Normal.X, at.Normal.Y, point.NormalImpulse * rate, point.TangentImpulse * rate,
				})
			}
		}
		for _, t := range p.touched {
			memory = appendNote(memory, touchNote, p.id, int64(t.Other), noteValues{t.Normal.X.Float64(), t.Normal.Y.Float64()})
		}
	}
	for _, l := range e.links {
		values := noteValues{float64(l.kind), float64(*l.limit)}
		for i, impulse := range l.impulses {
			values[2+i] = *impulse * rate
		}
		memory = appendNote(memory, jointNote, l.own.id, int64(l.index), values)
	}
	return memory
}

// recall hands the memory to a new world, whose contacts have been found.
func (e *engine) recall(memory []int64) {
	e.world.M_inv_dt0 = 1 / stepSeconds
	for note := range slices.Chunk(memory, noteSize) {
		if len(note) < noteSize {
			return
		}
		p, number := e.part(entity.ID(note[1])), note[2]
		var v noteValues
		for i := range v {
			v[i] = fixed.FromRaw(note[3+i]).Float64()
		}
		switch {
		case p == nil:
		case note[0] == touchNote:
			p.touched = append(p.touched, touch{Touch: Touch{Other: entity.ID(number), Normal: fixed.Vec{X: toNum(v[0]), Y: toNum(v[1])}}})
		case note[0] == contactNote:
			if point := p.contactPoint(entity.ID(number), box2d.B2Vec2{X: v[0], Y: v[1]}, box2d.B2Vec2{X: v[2], Y: v[3]}); point != nil {
				point.NormalImpulse += v[4] * stepSeconds
				point.TangentImpulse += v[5] * stepSeconds
			}
		case note[0] == jointNote:
			if l := e.link(p.id, int(int32(number))); l != nil && float64(l.kind) == v[0] {
				*l.limit = uint8(note[4] >> 32)
				for i, impulse := range l.impulses {
					*impulse = v[2+i] * stepSeconds
				}
			}
		}
	}
}

// contactPoint finds the point at which p touches other that is most like a remembered one, if any is. It goes by
// place, since the new world may have the two bodies the other way round, and walls have no IDs.
func (p *part) contactPoint(other entity.ID, near, normal box2d.B2Vec2) (best *box2d.B2ManifoldPoint) {
	const farthest, alike = 0.1, 0.9
	least := farthest * farthest
	for edge := p.body.M_contactList; edge != nil; edge = edge.Next {
		if c := edge.Contact; edge.Other.M_userData.(*part).id == other && pushes(c) {
			at, _, _ := p.facing(c)
			for i, point := range at.Points[:c.GetManifold().PointCount] {
				if d := box2d.B2Vec2DistanceSquared(point, near); d < least && box2d.B2Vec2Dot(at.Normal, normal) > alike {
					best, least = &c.GetManifold().Points[i], d
				}
			}
		}
	}
	return best
}
