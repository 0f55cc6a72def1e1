package tiled

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
)

// Solid says which parts of a map are walls.
type Solid struct {
	// Layers are names or paths of layers and groups. None means the whole map.
	Layers []string
	// Where keeps only what has a class ("Fixture"), a property that is not false or 0 ("collides"),
	// or a property with a value ("bodyType=static"). A tile or object that does not have the
	// property follows its layer, and a shape drawn on a tile follows its tile.
	Where string
	// Tiles says how much of a tile is solid.
	Tiles TilePart
}

// TilePart says how much of a tile is solid.
type TilePart uint8

const (
	// ShapesOrWhole takes the shapes drawn on a tile, or the whole tile if it has none.
	ShapesOrWhole TilePart = iota
	// ShapesOnly takes nothing of a tile without shapes.
	ShapesOnly
	// Whole takes no notice of shapes. On a tile layer, and without Where, it needs no tileset.
	Whole
)

// Colliders returns the bodies of everything on the named layer, or in the named group.
// It is short for [Map.Walls] with that one layer.
func (m *Map) Colliders(layer string) ([]collide.Body, error) {
	return m.Walls(Solid{Layers: []string{layer}})
}

// Walls returns the bodies of what is solid. Those of objects come in the file's order. Tiles that
// adjoin are merged into boxes, as are the rectangles drawn on them. If something that may be solid
// cannot be read, the error names it.
func (m *Map) Walls(solid Solid) ([]collide.Body, error) {
	asked := map[*Layer]bool{}
	for _, name := range solid.Layers {
		found, err := m.find(name)
		if err != nil {
			return nil, err
		}
		for _, l := range found {
			asked[l] = true
		}
	}
	if solid.Tiles > Whole {
		return nil, fmt.Errorf("%d is not a TilePart", solid.Tiles)
	}
	w := walls{Map: m, filter: newFilter(solid.Where), part: solid.Tiles, stamps: map[stampKey]*stamp{}}
	for i := range m.AllLayers {
		if l := &m.AllLayers[i]; asked[l] || len(solid.Layers) == 0 {
			if err := w.addLayer(l); err != nil {
				return nil, err
			}
		}
	}
	for _, r := range mergeRects(w.rects) {
		w.bodies = append(w.bodies, m.space.box(r))
	}
	if len(w.bodies) == 0 && w.filter != (filter{}) {
		return nil, w.filter.check(m)
	}
	return w.bodies, nil
}

// walls gathers the answer of one call of [Map.Walls].
type walls struct {
	*Map
	filter filter
	part   TilePart
	stamps map[stampKey]*stamp
	parts  int

	bodies []collide.Body
	rects  []collide.Rect // in pixels, yet to be merged
}

// stamp is the solid parts of a tile, from the corner of any cell that holds it.
type stamp struct {
	whole  bool
	rects  []collide.Rect
	bodies []collide.Body
}

type stampKey struct {
	gid         uint32
	layerPasses bool
}

func (w *walls) addLayer(l *Layer) error {
	if l.unread != nil {
		return l.unread
	}
	passes := w.filter.judge(false, l.Class, l.Properties)
	for i := range l.Objects {
		if err := w.addObject(&l.Objects[i], passes); err != nil {
			return l.objectError(&l.Objects[i], err)
		}
	}
	for _, s := range l.strips {
		var last *stamp
		for i, gid := range s.gids {
			if gid == 0 {
				continue
			}
			var err error
			if i == 0 || gid != s.gids[i-1] {
				last, err = w.stamp(stampKey{gid, passes})
			}
			if err == nil {
				err = w.addCell(last, w.corner(l, int(s.x)+i, int(s.y)))
			}
			if err != nil {
				return l.cellError(int(s.x)+i, int(s.y), err)
			}
		}
	}
	return nil
}

func (w *walls) addObject(o *Object, layerPasses bool) error {
	passes := w.filter.judge(layerPasses, o.Class, o.Properties)
	switch {
	case o.lacks != lacksNothing && w.filter.judge(true, o.Class, o.Properties):
		return o.Err
	case o.tile == nil || o.whole == nil || len(o.shapes) < len(o.tile.shapes):
		if !passes {
			return nil
		}
		w.bodies = append(w.bodies, o.Bodies...)
		return o.Err
	}
	whole, shapes, err := w.choose(o.tile, passes)
	if whole {
		w.bodies = append(w.bodies, o.whole...)
	}
	for _, i := range shapes {
		w.bodies = append(w.bodies, o.shapes[i]...)
	}
	return err
}

// choose says whether a whole tile is solid, or else which of its shapes are.
func (w *walls) choose(t *tile, passes bool) (whole bool, shapes []int, err error) {
	if w.part == Whole || len(t.shapes) == 0 {
		return passes && w.part != ShapesOnly, nil, nil
	}
	for i, s := range t.shapes {
		if w.filter.judge(passes, s.class, s.properties) {
			shapes, err = append(shapes, i), cmp.Or(err, s.err)
		}
	}
	return false, shapes, err
}

func (w *walls) stamp(key stampKey) (*stamp, error) {
	if s := w.stamps[key]; s != nil {
		return s, nil
	}
	t, _ := w.tilesets.tile(key.gid)
	switch {
	case t.set.err == nil:
	case w.filter != filter{}:
		return nil, t.set.err
	case w.part != Whole:
		return nil, fmt.Errorf("the tile may have shapes drawn on it (ask for whole tiles if it has none), and they are in %w", t.set.err)
	}
	if t == &t.set.plain {
		// Any number of GIDs lead here, so they are not remembered.
		if whole, _, _ := w.choose(t, key.layerPasses); whole {
			return &wholeCell, nil
		}
		return &emptyCell, nil
	}
	whole, shapes, err := w.choose(t, w.filter.judge(key.layerPasses, t.class, t.properties))
	if err != nil {
		return nil, err
	}
	s := &stamp{whole: whole}
	for _, i := range shapes {
		for _, p := range moved(t.shapes[i].pieces, t.inCell(w.space, key.gid)) {
			if r, ok := p.rect(); ok && checkRange(r.Min, r.Max) == nil {
				s.rects = append(s.rects, r)
			} else if s.bodies, err = w.space.appendBodies(s.bodies, p); err != nil {
				return nil, err
			}
		}
	}
	w.stamps[key] = s
	return s, nil
}

var wholeCell, emptyCell = stamp{whole: true}, stamp{}

func (w *walls) addCell(s *stamp, corner fixed.Vec) error {
	if s.whole {
		cell := collide.Rect{Min: corner, Max: corner.Add(w.space.cell())}
		if n := len(w.rects); n == 0 || !joinAcross(&w.rects[n-1], cell) {
			w.rects, w.parts = append(w.rects, cell), w.parts+1
		}
	}
	if w.parts += len(s.rects) + len(s.bodies); w.parts > maxParts {
		return errTooManyParts
	}
	for _, r := range s.rects {
		w.rects = append(w.rects, collide.Rect{Min: r.Min.Add(corner), Max: r.Max.Add(corner)})
	}
	for _, b := range s.bodies {
		b.Pos = b.Pos.Add(w.space.scaled(corner))
		w.bodies = append(w.bodies, b)
	}
	return nil
}

// joinAcross widens a to take in b, if they have the same top and bottom, and b starts within a.
func joinAcross(a *collide.Rect, b collide.Rect) bool {
	if a.Min.Y != b.Min.Y || a.Max.Y != b.Max.Y || b.Min.X.Less(a.Min.X) || a.Max.X.Less(b.Min.X) {
		return false
	}
	a.Max.X = fixed.Max(a.Max.X, b.Max.X)
	return true
}

// mergeRects joins rectangles into rows, and then stacks rows of the same width. Rows come first
// so that a floor is one box.
func mergeRects(rects []collide.Rect) []collide.Rect {
	for range 2 {
		slices.SortFunc(rects, func(a, b collide.Rect) int {
			if a.Min.Y != b.Min.Y {
				return a.Min.Y.Cmp(b.Min.Y)
			}
			return cmp.Or(a.Max.Y.Cmp(b.Max.Y), a.Min.X.Cmp(b.Min.X))
		})
		merged := rects[:0]
		for _, r := range rects {
			if n := len(merged); n == 0 || !joinAcross(&merged[n-1], r) {
				merged = append(merged, r)
			}
		}
		// Swapping the axes turns the second pass on the columns, and then restores them.
		for i, r := range merged {
			merged[i] = collide.Rect{Min: fixed.Vec{X: r.Min.Y, Y: r.Min.X}, Max: fixed.Vec{X: r.Max.Y, Y: r.Max.X}}
		}
		rects = merged
	}
	return rects
}
