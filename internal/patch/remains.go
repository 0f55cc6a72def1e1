package patch

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
)

// remains is what an entity that clients hold was like when it was removed. Its numbers are in its record's raw.
type remains struct {
	base  entity.Base
	texts []string
	// jumped says that it teleported since the last diff.
	jumped bool
	trace  int32 // in a filtered game
}

// keepRemains reads the last values of a removed entity, whose memory the next step uses for another.
func (e *Encoder) keepRemains(r *record) {
	in, mem := e.pending, r.src.Mem
	last, texts := remains{base: *r.src.Base}, len(in.values.texts)
	for i := range r.shape.leaves {
		l := &r.shape.leaves[i]
		for c := range l.Kind.Width() {
			r.raw[l.at+c] = l.Raw(mem, c)
		}
		switch l.Kind {
		case schema.String:
			in.values.texts = append(in.values.texts, l.Text(mem))
		case schema.Tick:
			r.raw[l.at] = clampTick(r.raw[l.at])
		case schema.Ref:
			if to := e.find(entity.ID(r.raw[l.at])); to == nil || to.dead {
				r.raw[l.at] = 0
			}
		case schema.Motion:
			last.jumped = last.jumped || l.Audience == schema.Everyone && r.raw[l.at+cellJumps] != r.now.cells[l.at+cellJumps]
		}
	}
	last.texts = in.values.texts[texts:]
	if e.filtered {
		last.trace = e.trace(r.src)
	}
	r.noted, in.remains = int32(len(in.remains)), append(in.remains, last)
}

// diffRemains brings r to the last values of the removed entity of. r is that record or a fork of it.
func (e *Encoder) diffRemains(r, of *record) {
	last := &e.last.remains[of.noted]
	renew := e.rebase(r, &last.base)
	for i := range r.shape.leaves {
		l := &r.shape.leaves[i]
		switch l.Kind {
		case schema.String:
			if text := last.texts[l.at]; text != r.now.texts[l.at] {
				e.touch(r)
				r.now.texts[l.at] = text
			}
		case schema.Motion:
			held, raw := l.of(r.now), of.raw[l.at:]
			if raw[cellJumps] != held[cellJumps] || l.strays(held, raw, of.removed) || l.within(renew) {
				e.touch(r)
				for c := range cellSince {
					held[c] = l.ToWire(c, raw[c])
				}
				// A change is anchored on the patch's tick, so it is the line through the last position that is sent.
				anchor(held, of.removed)
				reanchor(held, e.tick)
				held[cellJumps] = raw[cellJumps]
			}
		default:
			for c, cell := range l.of(r.now) {
				if v := l.ToWire(c, of.raw[l.at+c]); v != cell {
					e.touch(r)
					r.now.cells[l.at+c] = v
				}
			}
		}
	}
}
