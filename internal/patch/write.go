package patch

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
)

// A run is a sequence of encoded values that will become part of an array.
type run struct {
	b []byte
	n int
}

func (r *run) reset()      { r.b, r.n = r.b[:0], 0 }
func (r *run) int(v int64) { r.b, r.n = pack.AppendInt(r.b, v), r.n+1 }
func (r *run) bool(v bool) { r.b, r.n = pack.AppendBool(r.b, v), r.n+1 }
func (r *run) add(o run)   { r.b, r.n = append(r.b, o.b...), r.n+o.n }

// since returns what was written after r was mark. It stays valid until a reset.
func (r *run) since(mark run) run { return run{r.b[len(mark.b):], r.n - mark.n} }

func (r *run) appendArray(dst []byte) []byte { return append(pack.AppendArray(dst, r.n), r.b...) }

// A delta is the way from one state of an entity or event to another, as an audience gets it.
type delta struct {
	*shape
	level    schema.Audience
	tick     entity.Tick
	was, now values
	// whole codes now against zeros, and uses was only to tell a teleport.
	whole bool
	ages  bool
}

func (d *delta) jumped(l *leaf) bool {
	return l.Kind == schema.Motion && d.was.cells[l.at+cellJumps] != d.now.cells[l.at+cellJumps]
}

func (d *delta) differs(l *leaf) bool {
	switch {
	case l.Audience > d.level:
		return false
	case !d.whole:
		return !l.same(d.was, d.now)
	case l.Kind == schema.Motion:
		return d.jumped(l) || !slices.Equal(l.of(d.now)[:cellJumps], l.of(d.zero)[:cellJumps])
	}
	return !l.same(d.zero, d.now)
}

func (d *delta) count(f *field) (n int64) {
	for i := range f.leaves {
		if d.differs(&f.leaves[i]) {
			n++
		}
	}
	return n
}

// writeChange writes a mask and the fields in it, or nothing if the audience sees no difference.
func (d *delta) writeChange(out *run) {
	mask := int64(0)
	for i := range d.fields {
		if f := &d.fields[i]; f.audience <= d.level && d.count(f) > 0 {
			mask |= 1 << i
		}
	}
	if mask == 0 {
		return
	}
	out.int(mask)
	for i := range d.fields {
		if mask>>i&1 != 0 {
			d.writeField(out, &d.fields[i])
		}
	}
}

// writeWhole writes every field that the audience gets.
func (d *delta) writeWhole(out *run) {
	d.whole = true
	for i := range d.fields {
		if f := &d.fields[i]; f.audience <= d.level {
			d.writeField(out, f)
		}
	}
}

func (d *delta) writeField(out *run, f *field) {
	if !f.nested {
		d.writeLeaf(out, &f.leaves[0])
		return
	}
	out.int(d.count(f))
	next := 0
	for i := range f.leaves {
		if l := &f.leaves[i]; d.differs(l) {
			out.int(int64(i - next))
			d.writeLeaf(out, l)
			next = i + 1
		}
	}
}

func (d *delta) writeLeaf(out *run, l *leaf) {
	if l.Kind == schema.String {
		out.b, out.n = pack.AppendString(out.b, d.now.texts[l.at]), out.n+1
		return
	}
	was, now := l.of(d.was), l.of(d.now)
	if d.whole {
		was = l.of(d.zero)
	}
	switch l.Kind {
	case schema.Bool:
		out.bool(now[0] != 0)
	case schema.Uint64:
		out.b, out.n = pack.AppendUint(out.b, uint64(now[0])), out.n+1
	case schema.Int64, schema.Ref:
		out.int(now[0])
	case schema.Angle:
		out.int(modulo(now[0]-was[0]+l.Scale/2, l.Scale) - l.Scale/2)
	case schema.Motion:
		if d.jumped(l) {
			out.bool(true)
		}
		out.int(now[cellX] - predict(was, 0, d.tick))
		out.int(now[cellY] - predict(was, 1, d.tick))
		out.int(now[cellVX])
		out.int(now[cellVY])
		if d.ages && moving(now) {
			out.int(int64(d.tick) - now[cellSince])
		}
	default:
		for i := range now {
			out.int(now[i] - was[i])
		}
	}
}
