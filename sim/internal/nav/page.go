package nav

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
)

// A draft is a page being built, with a rim of one node all round.
type draft struct {
	// corner is the node at [0][0].
	corner entity.Cell
	free   [draftSide][draftSide]bool
	// cut has a bit for each move that a static wall is in the way of.
	cut [draftSide][draftSide]uint8
}

const draftSide = pageSide + 2

// need builds the page that holds a node, unless that has been done.
func (f *Finder) need(l *lattice, c entity.Cell) {
	if page := l.pageOf(c); !l.isBuilt(page) {
		f.build(l, page)
	}
}

func (f *Finder) build(l *lattice, page int32) {
	a := l.nodesOf(page)
	d := draft{corner: entity.Cell{X: a.Min.X - 1, Y: a.Min.Y - 1}}
	f.markCells(l, &d)
	if f.walled {
		f.markWalls(l, &d)
	}
	for y := int32(1); y <= a.Max.Y-d.corner.Y; y++ {
		for x := int32(1); x <= a.Max.X-d.corner.X; x++ {
			node := l.node(entity.Cell{X: d.corner.X + x, Y: d.corner.Y + y})
			if l.free[node] = d.free[y][x]; !l.free[node] {
				continue
			}
			var moves uint8
			for i, way := range &directions {
				// A slanting move passes over both of the nodes beside it.
				if d.free[y+way.Y][x+way.X] && d.free[y][x+way.X] && d.free[y+way.Y][x] {
					moves |= 1 << i
				}
			}
			l.moves[node] = moves &^ d.cut[y][x]
		}
	}
	l.built[page/64] |= 1 << (page % 64)
	f.work += pageWork
}

// markCells frees the nodes whose blocks are inside the lattice and have no solid square. It counts
// those from a table of sums, so a large body costs little more than a small one.
func (f *Finder) markCells(l *lattice, d *draft) {
	first := entity.Cell{X: d.corner.X - l.block.X/2, Y: d.corner.Y - l.block.Y/2}
	columns, rows := draftSide+l.block.X, draftSide+l.block.Y
	f.sums = append(f.sums[:0], make([]int32, columns*rows)...)
	for y := int32(1); y < rows; y++ {
		var inRow int32
		for x := int32(1); x < columns; x++ {
			c := entity.Cell{X: first.X + x - 1, Y: first.Y + y - 1}
			if !l.has(c) || f.world.Cells != nil && f.world.Layers(f.cells.At(entity.Cell{X: c.X / l.split, Y: c.Y / l.split}))&l.mask != 0 {
				inRow++
			}
			f.sums[y*columns+x] = f.sums[(y-1)*columns+x] + inRow
		}
	}
	for y := range int32(draftSide) {
		above, below := f.sums[y*columns:], f.sums[(y+l.block.Y)*columns:]
		for x := range int32(draftSide) {
			d.free[y][x] = below[x+l.block.X]-below[x] == above[x+l.block.X]-above[x]
		}
	}
	f.work += squareWork * len(f.sums)
}

func (f *Finder) markWalls(l *lattice, d *draft) {
	// No move takes a body further from its node than this.
	reach := l.radius.Add(l.spacing().MulInt(3).DivInt(2))
	last := entity.Cell{X: d.corner.X + draftSide - 1, Y: d.corner.Y + draftSide - 1}
	f.keys = f.world.WallIndex.Query(f.keys[:0], collide.Rect{Min: l.pos(d.corner), Max: l.pos(last)}.Grow(reach))
	for _, key := range f.keys {
		wall := &f.world.Walls[key]
		if f.work += testWork; wall.Sensor || max(wall.Layer, 1)&l.mask == 0 {
			continue
		}
		near := wall.Bounds().Grow(reach)
		lo, hi := l.square(near.Min), l.square(near.Max)
		for y := max(lo.Y, d.corner.Y); y <= min(hi.Y, last.Y); y++ {
			for x := max(lo.X, d.corner.X); x <= min(hi.X, last.X); x++ {
				f.markNode(l, d, entity.Cell{X: x, Y: y}, wall, reach)
			}
		}
	}
}

func (f *Finder) markNode(l *lattice, d *draft, c entity.Cell, wall *collide.Body, reach fixed.Num) {
	x, y := c.X-d.corner.X, c.Y-d.corner.Y
	if !d.free[y][x] {
		return
	}
	body := collide.Body{Shape: collide.Circle(l.radius), Pos: l.pos(c)}
	if f.work += testWork; collide.Overlap(body, *wall) {
		d.free[y][x] = false
		return
	}
	if f.work += testWork; !collide.Overlap(collide.Body{Shape: collide.Circle(reach), Pos: body.Pos}, *wall) {
		return
	}
	// Each move is tried from one end only, so that it is open both ways or neither.
	for i := 0; i < len(directions); i += 2 {
		way := directions[i]
		toX, toY := x+way.X, y+way.Y
		if toX < 0 || toX >= draftSide || toY >= draftSide || !d.free[toY][toX] {
			continue
		}
		f.work += testWork
		if _, met := collide.Sweep(body, l.pos(entity.Cell{X: c.X + way.X, Y: c.Y + way.Y}).Sub(body.Pos), *wall); met {
			d.cut[y][x] |= 1 << i
			d.cut[toY][toX] |= 1 << (i ^ 1)
		}
	}
}
