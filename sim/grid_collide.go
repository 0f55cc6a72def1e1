package sim

import (
	"cmp"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
)

// skin is more than the distance at which package collide can count two shapes as meeting.
var skin = fixed.Ratio(1, 1<<14)

// Bodies appends boxes that cover the solid cells which touch the area, and no other cells. Each box
// is a run of one row's cells that are on the same layers.
func (g *Grid) Bodies(dst []collide.Body, area collide.Rect) []collide.Body {
	a := g.areaOf(area.Grow(skin))
	for y := a.Min.Y; y <= a.Max.Y; y++ {
		for x := a.Min.X; x <= a.Max.X; {
			first, cells := entity.Cell{X: x, Y: y}, int32(0)
			layers := g.Solid(first)
			for ; x <= a.Max.X && g.Solid(entity.Cell{X: x, Y: y}) == layers; x++ {
				cells++
			}
			if layers != 0 {
				dst = append(dst, g.body(first, cells, layers))
			}
		}
	}
	return dst
}

func (g *Grid) body(first entity.Cell, cells int32, layers collide.Layers) collide.Body {
	pos := g.Center(first)
	pos.X = pos.X.Add(g.CellSize.X.MulInt(int64(cells - 1)).DivInt(2))
	return collide.Body{Shape: collide.Box(g.CellSize.X.MulInt(int64(cells)), g.CellSize.Y), Pos: pos, Layer: layers}
}

// SweepGrid moves the probe by delta, and returns the first solid cell that it meets, unless a wall
// of Game.Walls comes first.
func (w *World) SweepGrid(p Probe, delta fixed.Vec) (entity.Cell, collide.Hit, bool) {
	hit := w.sweepWalls(&p, delta)
	if !hit.inGrid {
		return entity.Cell{}, collide.Hit{}, false
	}
	return hit.cell, hit.Hit, true
}

// A wallHit is what a sweep found among the static walls and the grid, and what it took to find.
type wallHit struct {
	collide.Hit
	met, inGrid bool
	cell        entity.Cell
	// looked counts the cells that were looked at, and tested the bodies that were swept against.
	looked, tested int
}

// sweep improves on first. It goes through the grid in slices across the longer axis of the move, in
// the order in which the probe reaches them, and stops at the first that lies beyond a hit.
func (g *Grid) sweep(p *Probe, delta fixed.Vec, first *wallHit) {
	// Below, x is the longer axis.
	turned := delta.X.Abs().Less(delta.Y.Abs())
	turn := func(v fixed.Vec) fixed.Vec {
		if turned {
			return fixed.Vec{X: v.Y, Y: v.X}
		}
		return v
	}
	body, move := p.body(), turn(delta)
	length := move.X.Abs()
	// The slope's rounding error grows with the length.
	bounds := body.Bounds().Grow(skin.Add(length.DivInt(1 << 30)))
	lo, hi := turn(bounds.Min), turn(bounds.Max)
	layout := entity.GridLayout{Width: g.Width, Height: g.Height, Origin: turn(g.Origin), CellSize: turn(g.CellSize)}
	if turned {
		layout.Width, layout.Height = g.Height, g.Width
	}
	var slope fixed.Num
	if !length.IsZero() {
		slope = move.Y.Div(length)
	}
	x := max(layout.CellAt(lo.Add(fixed.Vec{X: fixed.Min(move.X, fixed.Num{})})).X, 0)
	last := min(layout.CellAt(hi.Add(fixed.Vec{X: fixed.Max(move.X, fixed.Num{})})).X, layout.Width-1)
	count, step := last-x+1, int32(1)
	if move.X.Sign() < 0 {
		x, step = last, -1
	}

	mask, best := cmp.Or(p.Mask, collide.All), first.Fraction
	for ; count > 0; x, count = x+step, count-1 {
		// The probe is in this slice from when it has gone as far as enter until it has gone as far as leave.
		left := layout.Origin.X.Add(layout.CellSize.X.MulInt(int64(x)))
		enter, leave := left.Sub(hi.X), left.Add(layout.CellSize.X).Sub(lo.X)
		if step < 0 {
			enter, leave = leave.Neg(), enter.Neg()
		}
		if first.met && length.Mul(best).Less(enter) {
			return
		}
		a, b := slope.Mul(fixed.Max(enter, fixed.Num{})), slope.Mul(fixed.Min(leave, length))
		top := max(layout.CellAt(fixed.Vec{Y: lo.Y.Add(fixed.Min(a, b))}).Y, 0)
		bottom := min(layout.CellAt(fixed.Vec{Y: hi.Y.Add(fixed.Max(a, b))}).Y, layout.Height-1)
		first.looked += 4 + int(max(bottom-top, 0))
		for y := top; y <= bottom; y++ {
			c := entity.Cell{X: x, Y: y}
			if turned {
				c = entity.Cell{X: y, Y: x}
			}
			layers := g.layers(g.shared.Now.At(c))
			if layers&mask == 0 {
				continue
			}
			first.tested++
			hit, ok := collide.Sweep(body, delta, g.body(c, 1, layers))
			if !ok {
				continue
			}
			rank := hit.Fraction
			if g.inSeam(c, hit.Normal, mask) {
				rank = rank.Add(seamHandicap)
			}
			if !first.met || rank.Less(best) {
				first.Hit, first.met, first.inGrid, first.cell, best = hit, true, true, c, rank
			}
		}
	}
}

// seamHandicap lets a wall's true face win over a seam that is met at the same time, but for rounding.
var seamHandicap = fixed.Ratio(1, 1<<24)

// inSeam reports whether the face of c that has this normal lies against another solid cell.
func (g *Grid) inSeam(c entity.Cell, normal fixed.Vec, mask collide.Layers) bool {
	return !normal.X.IsZero() && g.Solid(entity.Cell{X: c.X + int32(normal.X.Sign()), Y: c.Y})&mask != 0 ||
		!normal.Y.IsZero() && g.Solid(entity.Cell{X: c.X, Y: c.Y + int32(normal.Y.Sign())})&mask != 0
}
