package patch

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/schema"
)

// baseCells is the number of cells of entity.Base, which a mirror holds exactly already.
const baseCells = 3

// exactValues is one entity as the client that predicts it believes it to be, parallel to its layout's Cells.
type exactValues struct {
	id     entity.ID
	layout *schema.Layout
	cells  []int64
	texts  []string // empty if the type has none
}

// blank reuses the memory of x.
func (x *exactValues) blank(id entity.ID, l *schema.Layout) {
	x.id, x.layout = id, l
	x.cells, x.texts = zeroed(x.cells, len(l.Cells)), x.texts[:0]
	if l.HasText() {
		x.texts = zeroed(x.texts, len(l.Cells))
	}
}

func zeroed[T any](reused []T, n int) []T {
	reused = slices.Grow(reused[:0], n)[:n]
	clear(reused)
	return reused
}

var tickSeconds = fixed.Ratio(1, int64(entity.Second))

// stride is how far a velocity goes in a tick. Motion.MoveTo divides the way by the time, and Motion.Advance
// multiplies and drops the rest, so the two differ in the last bit. Few velocities but MoveTo's are exact quotients.
func stride(velocity int64) int64 {
	v := fixed.FromRaw(velocity)
	way := v.Mul(tickSeconds).Raw()
	if further := way + int64(v.Sign()); fixed.FromRaw(further).Div(tickSeconds) == v {
		return further
	}
	return way
}

// advance moves each motion on, so that straight flight costs no bytes here either.
func (x *exactValues) advance(ticks entity.Tick) {
	for _, i := range x.layout.MotionCells {
		for axis := range 2 {
			x.cells[i+axis] += stride(x.cells[i+cellVX+axis]) * int64(ticks)
		}
	}
}

func strideOf(velocity pair) pair { return pair{stride(velocity[0]), stride(velocity[1])} }

// velocityOf is what Motion.MoveTo makes of a tick's way.
func velocityOf(way pair) pair {
	return pair{fixed.FromRaw(way[0]).Div(tickSeconds).Raw(), fixed.FromRaw(way[1]).Div(tickSeconds).Raw()}
}

func (x *exactValues) pair(cell int) *pair { return (*pair)(x.cells[cell:]) }

// strides gives a tick's way of the first motion, or zeros.
func (x *exactValues) strides() pair {
	if len(x.layout.MotionCells) == 0 {
		return pair{}
	}
	return strideOf(*x.pair(x.layout.MotionCells[0] + cellVX))
}

// place gives the position of the first motion, or zeros.
func (x *exactValues) place() pair {
	if len(x.layout.MotionCells) == 0 {
		return pair{}
	}
	return *x.pair(x.layout.MotionCells[0])
}

func takeValues(spare *[]*exactValues) (x *exactValues) {
	n := len(*spare)
	if n == 0 {
		return &exactValues{}
	}
	x, *spare = (*spare)[n-1], (*spare)[:n-1]
	return x
}
