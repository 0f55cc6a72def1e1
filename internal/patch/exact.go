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

// advance moves each motion as entity.Motion.Advance would, so that straight flight costs no bytes here either.
func (x *exactValues) advance(ticks entity.Tick) {
	for _, i := range x.layout.MotionCells {
		for axis := range 2 {
			x.cells[i+axis] += fixed.FromRaw(x.cells[i+cellVX+axis]).Mul(tickSeconds).Raw() * int64(ticks)
		}
	}
}
