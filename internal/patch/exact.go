package patch

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/schema"
)

// The parts that a message of exact values has before its entities, by their bits in its first byte.
const (
	exactRestart = 1 << iota
	exactStanding
	exactBirths
	exactEchoes
)

// baseCells is the number of cells of entity.Base, which a mirror holds exactly already.
const baseCells = 3

// An entity's code is 1 + turn + turnRange*runs, and a run of cells starts with length - 1 + runRange*skip.
const (
	turnRange = 8
	runRange  = 8
)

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
	x.cells, x.texts = append(x.cells[:0], make([]int64, len(l.Cells))...), x.texts[:0]
	if l.HasText() {
		x.texts = append(x.texts, make([]string, len(l.Cells))...)
	}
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

// strides gives a tick's way of the first motion, or zeros.
func (x *exactValues) strides() (way [2]int64) {
	if motions := x.layout.MotionCells; len(motions) > 0 {
		way = [2]int64{stride(x.cells[motions[0]+cellVX]), stride(x.cells[motions[0]+cellVY])}
	}
	return way
}

// turn puts the first motion where it is if it went its last few ticks at another velocity.
func (x *exactValues) turn(ticks int64, from, to [2]int64) {
	for axis := 0; ticks > 0 && axis < 2; axis++ {
		x.cells[x.layout.MotionCells[0]+axis] += ticks * (to[axis] - from[axis])
	}
}
