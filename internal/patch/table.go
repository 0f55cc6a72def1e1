// Package patch keeps clients' copies of a match in step with it. docs/protocol.md specifies the bytes.
//
// An [Encoder] holds what clients believe of each entity, and diffs the match against that. A [Viewer] turns each
// diff into one client's patch. A [Mirror] is the other end. None of them does I/O, reads a clock or is safe for
// concurrent use.
package patch

import (
	"fmt"
	"math"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
)

// The cells of a motion. Its position at tick t is x + vx*(t-since)/subSteps.
const (
	cellX = iota
	cellY
	cellVX
	cellVY
	cellSince // 0 at rest
	cellJumps // never sent: only a change in it is
	motionCells
)

// subSteps is twice the tick rate, since a velocity is per second and at twice the position's scale.
const subSteps = 2 * int64(entity.Second)

// maxTick bounds a tick field, so that JavaScript holds the difference of any two.
const maxTick = 1<<52 - 1

// An add's code is type + types*(flags + flagRange*when).
const (
	hasPlayer = 1 << iota
	hasTeam   // and an audience, as team*audienceRange + audience
	hasAges
	flagRange

	audienceRange = 4
)

// values are the wire values of one entity or event.
type values struct {
	cells []int64
	texts []string
}

func (v values) copyFrom(from values) {
	copy(v.cells, from.cells)
	copy(v.texts, from.texts)
}

// A leaf knows where its value lies in values.
type leaf struct {
	*schema.Leaf
	at    int // in texts for a string, and otherwise in cells
	width int // in cells

	perRaw float64 // wire steps in one raw unit
	limit  float64 // the square of the threshold, in wire steps
}

func (l *leaf) of(v values) []int64 { return v.cells[l.at : l.at+l.width] }

func (l *leaf) same(a, b values) bool {
	if l.Kind == schema.String {
		return a.texts[l.at] == b.texts[l.at]
	}
	return slices.Equal(l.of(a), l.of(b))
}

// A field is one bit of a change's mask.
type field struct {
	leaves   []leaf
	audience schema.Audience // some of the leaves may have a narrower one
	nested   bool            // an array or a struct, which is sent leaf by leaf
}

// A shape is an entity or event type, laid out for coding.
type shape struct {
	*schema.Type
	index         int
	fields        []field
	leaves        []leaf
	refs, motions []*leaf
	zero          values
	// exact is set if no leaf has a threshold, so that what clients believe never depends on the past.
	exact bool
	// levels maps a viewer's right to the narrowest audience that gets the same fields.
	levels [schema.Owner + 1]schema.Audience
}

func newShape(t *schema.Type, index int, leaves []schema.Leaf) *shape {
	s := &shape{Type: t, index: index, exact: true, fields: make([]field, len(t.Fields)), leaves: make([]leaf, len(leaves))}
	cells, texts := 0, 0
	for i := range leaves {
		l := &s.leaves[i]
		*l = leaf{Leaf: &leaves[i], at: cells, width: leaves[i].Kind.Width(), perRaw: float64(leaves[i].Scale) / (1 << 32)}
		// The margin covers rounding in the floats that measure an error.
		limit := l.Threshold.Float64() * float64(l.Scale) * (1 - 1e-6)
		switch l.Kind {
		case schema.String:
			l.at = texts
			texts++
		case schema.Ref:
			s.refs = append(s.refs, l)
		case schema.Angle:
			limit /= 2 * math.Pi
		case schema.Motion:
			// A correction cannot do better than half a step on each axis.
			l.width, limit = motionCells, max(limit, 0.71)
			s.motions = append(s.motions, l)
		}
		l.limit = limit * limit
		s.exact = s.exact && limit == 0
		cells += l.width

		f, kind := &s.fields[l.Field], t.Fields[l.Field].Kind
		*f = field{s.leaves[i-len(f.leaves) : i+1], t.Fields[l.Field].Audience, kind == schema.Array || kind == schema.Struct}
		for right := l.Audience; right <= schema.Owner; right++ {
			s.levels[right] = max(s.levels[right], l.Audience)
		}
	}
	s.zero = values{make([]int64, cells), make([]string, texts)}
	return s
}

func (s *shape) private() bool { return s.levels[schema.Owner] != schema.Everyone }

// jumped reports whether any motion teleported between two states.
func (s *shape) jumped(was, now values) bool {
	return slices.ContainsFunc(s.motions, func(l *leaf) bool { return was.cells[l.at+cellJumps] != now.cells[l.at+cellJumps] })
}

func (s *shape) newValues() values {
	return values{make([]int64, len(s.zero.cells)), make([]string, len(s.zero.texts))}
}

// maxSchemaLeaves bounds the memory that a peer's schema can ask for.
const maxSchemaLeaves = 4 * schema.MaxLeaves

// shapesOf lays out types that came from a peer.
func shapesOf(types []schema.Type) ([]*shape, error) {
	shapes, total := make([]*shape, len(types)), 0
	for i := range types {
		leaves, err := types[i].Leaves()
		if err != nil {
			return nil, err
		}
		if total += len(leaves); total > maxSchemaLeaves {
			return nil, fmt.Errorf("the schema has more than %d values", maxSchemaLeaves)
		}
		shapes[i] = newShape(&types[i], i, leaves)
	}
	return shapes, nil
}

// reckon gives one axis of a motion's position at a tick, in subSteps of a wire step.
func reckon(motion []int64, axis int, tick entity.Tick) int64 {
	return motion[cellX+axis]*subSteps + motion[cellVX+axis]*(int64(tick)-motion[cellSince])
}

// predict rounds reckon to a wire step, halves upwards. A correction is sent as a difference from it.
func predict(motion []int64, axis int, tick entity.Tick) int64 {
	n := reckon(motion, axis, tick) + subSteps/2
	return (n - modulo(n, subSteps)) / subSteps
}

func moving(motion []int64) bool { return motion[cellVX]|motion[cellVY] != 0 }

// anchor says on which tick a motion's position holds.
func anchor(motion []int64, tick entity.Tick) {
	motion[cellSince] = 0
	if moving(motion) {
		motion[cellSince] = int64(tick)
	}
}

// reanchor moves a motion's anchor along its line.
func reanchor(motion []int64, tick entity.Tick) {
	motion[cellX], motion[cellY] = predict(motion, 0, tick), predict(motion, 1, tick)
	anchor(motion, tick)
}

// modulo is never negative.
func modulo(n, m int64) int64 {
	if n %= m; n < 0 {
		n += m
	}
	return n
}
