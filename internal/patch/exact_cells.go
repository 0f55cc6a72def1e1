package patch

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/schema"
)

// A coding is how one cell, or the two of a vector, is sent. An entity's are sent in this order, since each kind of
// vector is guessed from those before it.
type coding uint8

const (
	asInteger coding = iota
	asText
	asTick
	asAngle
	asVec
	asVelocity
	asPosition
)

// An item is a value of an entity type, with what both ends remember of how it was last sent.
type item struct {
	coding coding
	cell   int
	// last is an integer's value in the last new entity, how far ahead a tick lay, an angle's zero bits or a ray's length.
	last int64
}

func (it *item) width() int {
	if it.coding >= asVec {
		return 2
	}
	return 1
}

// itemsOf leaves out what is secret, which therefore can be neither written nor read.
func itemsOf(l *schema.Layout) (items []item) {
	for i := baseCells; i < len(l.Cells); {
		c, it := &l.Cells[i], item{cell: i}
		switch {
		case slices.Contains(l.MotionCells, i):
			it.coding = asPosition
		case slices.Contains(l.MotionCells, i-cellVX):
			it.coding = asVelocity
		case c.Kind == schema.String:
			it.coding = asText
		case c.Kind == schema.Tick:
			it.coding = asTick
		case c.Kind == schema.Angle:
			it.coding = asAngle
		case c.Kind == schema.Num && strings.HasSuffix(c.Path, ".x") && i+1 < len(l.Cells):
			if y := &l.Cells[i+1]; y.Kind == schema.Num && y.Secret == c.Secret && strings.HasSuffix(y.Path, ".y") {
				it.coding = asVec
			}
		}
		if i += it.width(); !c.Secret {
			items = append(items, it)
		}
	}
	slices.SortStableFunc(items, func(a, b item) int { return int(a.coding) - int(b.coding) })
	return items
}

// An exactCoder codes how entities differ from what a client believes. Both ends keep one, in step.
type exactCoder struct {
	bitCoder
	tick   entity.Tick
	items  map[*schema.Layout][]item
	recent [directions]pair
	// changed is parallel to the items of the entity in hand.
	changed []bool
}

// restart forgets all that earlier messages taught.
func (c *exactCoder) restart() {
	c.recent = [directions]pair{}
	for _, items := range c.items {
		for i := range items {
			items[i].last = 0
		}
	}
}

func (c *exactCoder) itemsOf(l *schema.Layout) []item {
	items, ok := c.items[l]
	if !ok {
		if c.items == nil {
			c.items = map[*schema.Layout][]item{}
		}
		items = itemsOf(l)
		c.items[l] = items
	}
	return items
}

// begin makes x a new entity, whose integers are those of the last of its type.
func (c *exactCoder) begin(x *exactValues, id entity.ID, l *schema.Layout) {
	x.blank(id, l)
	for _, it := range c.itemsOf(l) {
		if it.coding == asInteger {
			x.cells[it.cell] = it.last
		}
	}
}

// entity brings x to the truth, for which a reader passes x itself. before lists the client's entities of lower IDs.
func (c *exactCoder) entity(x, truth *exactValues, before []*exactValues, isNew bool) {
	items := c.itemsOf(x.layout)
	c.changed = c.changed[:0]
	for i := range items {
		it := &items[i]
		from, to := it.cell, it.cell+it.width()
		c.changed = append(c.changed, !slices.Equal(x.cells[from:to], truth.cells[from:to]) || it.coding == asText && x.texts[from] != truth.texts[from])
	}
	c.flags(c.changed)
	was := x.strides()
	for i := range items {
		it := &items[i]
		switch {
		case !c.changed[i]:
		case it.coding == asPosition:
			c.position(it, x, truth, was, before, isNew)
		default:
			c.item(it, x, truth)
		}
		if isNew && it.coding == asInteger {
			it.last = x.cells[it.cell]
		}
	}
}

func (c *exactCoder) item(it *item, x, truth *exactValues) {
	cell, v := &x.cells[it.cell], truth.cells[it.cell]
	switch it.coding {
	case asText:
		x.texts[it.cell] = c.text(truth.texts[it.cell])
	case asTick:
		// A timer is stopped, or started for about as long as the last time.
		if *cell = 0; c.flag(v != 0) {
			it.last += c.int(v - int64(c.tick) - it.last)
			*cell = int64(c.tick) + it.last
		}
	case asAngle:
		// One that came in a command has that command's precision.
		zeros := int64(bits.TrailingZeros32(uint32(v) | 1<<31))
		if c.flag(zeros < it.last || zeros > it.last+6) {
			it.last = int64(c.bits(uint64(zeros), 5))
		}
		*cell = int64(c.bits(uint64(v)>>it.last, 32-int(it.last)) << it.last)
		c.remember(pairOf(fixed.AngleFromRaw(uint32(*cell)).Dir()))
	case asVec:
		*x.pair(it.cell) = c.vec(*truth.pair(it.cell), vecCoding{old: *x.pair(it.cell), length: &it.last})
	case asVelocity:
		// What Motion.MoveTo has set is sent as the tick's way that it came from.
		held, velocity := x.pair(it.cell), *truth.pair(it.cell)
		if way := strideOf(velocity); c.flag(velocityOf(way) == velocity) {
			*held = velocityOf(c.vec(way, vecCoding{strideOf(*held), &it.last, true}))
		} else {
			*held = c.vec(velocity, vecCoding{old: *held, length: &it.last})
		}
	default:
		*cell += c.int(v - *cell)
		if most := x.layout.Cells[it.cell].Most; c.reading && most > 0 && uint64(*cell) > uint64(most) {
			c.fail()
		}
	}
}

const (
	// mostTicks is how far back a turn or a spawn is looked for, and mostParents among how many entities.
	mostTicks   = 6
	mostParents = 4
)

// position codes a motion's place, whose velocity is up to date. was is the first motion's old stride.
func (c *exactCoder) position(it *item, x, truth *exactValues, was pair, before []*exactValues, isNew bool) {
	held, at := x.pair(it.cell), *truth.pair(it.cell)
	way := strideOf(*x.pair(it.cell + cellVX))
	if isNew && len(before) > 0 {
		*held = c.birthplace(at, way, before[:min(len(before), mostParents)], &it.last)
		return
	}
	// It may have gone its last few ticks at the new velocity.
	if turn := way.plus(-1, was); it.cell == x.layout.MotionCells[0] && turn != (pair{}) {
		off, ticks := at.plus(-1, *held), int64(0)
		for n := int64(1); n <= mostTicks; n++ {
			if off.plus(-n, turn).bits() < off.plus(-ticks, turn).bits() {
				ticks = n
			}
		}
		*held = held.plus(int64(c.bits(uint64(ticks), 3)), turn)
	}
	for axis := range held {
		held[axis] += c.int(at[axis] - held[axis])
	}
}

// birthplace codes a new entity's position by where its parent was some ticks ago, and the way that it has come since.
// A command spawns before the parent's move of that tick, and an Update after it.
func (c *exactCoder) birthplace(at, way pair, parents []*exactValues, length *int64) pair {
	guess := func(parent *exactValues, age, early int64) pair {
		return parent.place().plus(-age-early, parent.strides()).plus(age, way)
	}
	k := vecCoding{length: length}
	var parent int
	var age, early int64
	if !c.reading {
		for i, p := range parents {
			if at.plus(-1, p.place()).bits() < at.plus(-1, parents[parent].place()).bits()-mostTicks {
				parent = i
			}
		}
		least := math.MaxInt
		for n := int64(0); n < 2*mostTicks && least > 8; n++ {
			if _, cost := c.bestRay(at.plus(-1, guess(parents[parent], n/2, n%2)), k); cost < least {
				age, early, least = n/2, n%2, cost
			}
		}
	}
	parent = c.upTo(parent, len(parents)-1)
	age, early = int64(c.bits(uint64(age), 3)), int64(c.bits(uint64(early), 1))
	from := guess(parents[parent], age, early)
	return from.plus(1, c.vec(at.plus(-1, from), k))
}
