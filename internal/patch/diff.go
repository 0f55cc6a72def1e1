package patch

import (
	"math"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
)

// capture rounds a struct's true values to the wire.
func (e *Encoder) capture(s *shape, mem schema.Mem, into values) {
	for i := range s.leaves {
		switch l := &s.leaves[i]; l.Kind {
		case schema.String:
			into.texts[l.at] = l.Text(mem)
		case schema.Motion:
			motion := l.of(into)
			for c := range cellSince {
				motion[c] = l.Wire(mem, c)
			}
			anchor(motion, e.observed)
			motion[cellJumps] = 0
		case schema.Tick:
			into.cells[l.at] = clampTick(l.Raw(mem, 0))
		default:
			for c := range l.width {
				into.cells[l.at+c] = l.Wire(mem, c)
			}
		}
	}
}

func clampTick(t int64) int64 { return min(max(t, -maxTick), maxTick) }

// believe makes a new record as true as the wire allows.
func (e *Encoder) believe(r *record) {
	r.base.Player, r.base.Team = r.src.Base.Player, r.src.Base.Team
	e.capture(r.shape, r.src.Mem, r.now)
	clear(r.raw)
	for i := range r.shape.leaves {
		if l := &r.shape.leaves[i]; !l.Kind.Whole() {
			for c := range l.Kind.Width() {
				r.raw[l.at+c] = l.Raw(r.src.Mem, c)
			}
		}
	}
}

// touch must come before any change to what is believed.
func (e *Encoder) touch(r *record) {
	if r.changed != e.round {
		r.changed, r.summed = e.round, 0
		e.draftOf(r).was = e.last.clone(r.now)
	}
}

func (e *Encoder) diff(r *record) {
	renew := schema.Everyone
	if base := r.src.Base; base.Player != r.base.Player || base.Team != r.base.Team || e.sides.changed {
		renew = e.rebase(r, base)
	}
	mem, unsettled := r.src.Mem, r.unsettled
	r.unsettled = false
	for i := range r.shape.leaves {
		switch l := &r.shape.leaves[i]; l.Kind {
		case schema.String:
			if text := l.Text(mem); text != r.now.texts[l.at] {
				e.touch(r)
				r.now.texts[l.at] = text
			}
		case schema.Motion:
			e.diffMotion(r, l, unsettled, l.within(renew))
		case schema.Num, schema.Angle, schema.Vec:
			if moved := r.sample(l, l.width); moved || unsettled {
				e.diffRounded(r, l, moved && !l.within(renew))
			}
		default:
			v := l.Raw(mem, 0)
			switch l.Kind {
			case schema.Ref:
				v = e.live(v)
			case schema.Tick:
				v = clampTick(v)
			}
			if v != r.now.cells[l.at] {
				e.touch(r)
				r.now.cells[l.at] = v
			}
		}
	}
}

// sample reads a leaf's first n true values, and reports whether they differ from those at the last diff.
func (r *record) sample(l *leaf, n int) (moved bool) {
	raw := r.raw[l.at : l.at+n]
	for c := range raw {
		if v := l.Raw(r.src.Mem, c); v != raw[c] {
			raw[c], moved = v, true
		}
	}
	return moved
}

// diffRounded corrects a num, an angle or a vec that has passed its threshold or come to rest.
func (e *Encoder) diffRounded(r *record, l *leaf, moved bool) {
	var nearest [2]int64
	held, differs, square := l.of(r.now), false, 0.0
	for c := range held {
		raw := r.raw[l.at+c]
		nearest[c] = l.ToWire(c, raw)
		differs = differs || nearest[c] != held[c]
		off := float64(raw)*l.perRaw - float64(held[c])
		if l.Kind == schema.Angle {
			off = math.Remainder(off, float64(l.Scale))
		}
		square += off * off
	}
	switch {
	case !differs:
	case moved && square < l.limit:
		r.unsettled = true
	default:
		e.touch(r)
		copy(held, nearest[:])
	}
}

// diffMotion corrects a motion that has teleported, strayed from where clients reckon it to be, or come to rest.
// With renew it corrects any.
func (e *Encoder) diffMotion(r *record, l *leaf, unsettled, renew bool) {
	mem, held := r.src.Mem, l.of(r.now)
	moved, jumps := r.sample(l, cellVX), r.raw[l.at+cellJumps]
	correct := renew || jumps != held[cellJumps]
	if !correct && !moved && !unsettled && !moving(held) {
		return
	}
	raw := r.raw[l.at:]
	correct = correct || l.strays(held, raw, e.tick)
	if moved && !correct {
		r.unsettled = true
		return
	}
	nearest := [cellSince]int64{l.ToWire(cellX, raw[cellX]), l.ToWire(cellY, raw[cellY])}
	if moved || jumps != held[cellJumps] {
		// What stands still is at rest whatever its Vel says: it may be pressed against a wall, or the match over.
		nearest[cellVX], nearest[cellVY] = l.Wire(mem, cellVX), l.Wire(mem, cellVY)
	}
	if correct || nearest != [cellSince]int64(held) {
		e.touch(r)
		copy(held, nearest[:])
		anchor(held, e.tick)
		held[cellJumps] = jumps
	}
}

// strays reports whether a motion's true position on a tick is beyond its threshold from the line that clients hold.
func (l *leaf) strays(held, raw []int64, tick entity.Tick) bool {
	dx := float64(raw[cellX])*l.perRaw - float64(reckon(held, 0, tick))/float64(subSteps)
	dy := float64(raw[cellY])*l.perRaw - float64(reckon(held, 1, tick))/float64(subSteps)
	return dx*dx+dy*dy > l.limit
}
