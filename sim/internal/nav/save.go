package nav

import (
	"errors"
	"math"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/tiles"
	"github.com/tickhall/tickhall/sim/collide"
)

// Append saves the Finder between two ticks, as the "paths" of a keyframe in docs/log-format.md.
func (f *Finder) Append(b []byte) []byte {
	t := &f.turn
	var searching int64
	if t.searching {
		searching = 1
	}
	b = pack.AppendUint(pack.AppendArray(b, 5), f.Spent())
	b = appendInts(b, int64(t.until), t.radius.Raw(), int64(t.mask), t.from.X.Raw(), t.from.Y.Raw(), t.to.X.Raw(), t.to.Y.Raw(), searching)

	var values []int64
	if f.world.Cells != nil {
		f.cells.Diff(f.world.Cells, tiles.Everywhere, func(c entity.Cell, was, now entity.Tile) {
			if f.world.Layers(was) != f.world.Layers(now) {
				values = append(values, int64(c.X), int64(c.Y), int64(was))
			}
		})
	}
	b = pack.AppendArray(appendInts(b, values...), len(f.lattices))
	for _, l := range f.lattices {
		values = append(values[:0], l.radius.Raw(), int64(l.mask))
		for _, word := range l.built {
			values = append(values, int64(word))
		}
		b = appendInts(b, values...)
	}
	b = pack.AppendArray(b, len(f.searches))
	for _, s := range f.searches {
		b = appendInts(b, int64(slices.Index(f.lattices, s.lattice)), int64(s.goal), int64(s.aim), int64(s.steps))
	}
	return b
}

func appendInts(b []byte, values ...int64) []byte {
	b = pack.AppendArray(b, len(values))
	for _, v := range values {
		b = pack.AppendInt(b, v)
	}
	return b
}

var errDamaged = errors.New("it does not fit this world")

// Load brings a new Finder to where the saved one was, by doing again the work that it had kept. It is
// safe on damaged bytes.
func (f *Finder) Load(b []byte) error {
	r := pack.NewReader(b)
	expect(&r, r.Array() == 5)
	spent := r.Uint()
	expect(&r, r.Array() == 8)
	vec := func() fixed.Vec { return fixed.Vec{X: fixed.FromRaw(r.Int()), Y: fixed.FromRaw(r.Int())} }
	f.turn = turn{entity.Tick(r.Int()), readClass(&r), vec(), vec(), r.IntIn(0, 1) == 1}

	for n := r.Array(); n > 0 && r.Err() == nil; n -= 3 {
		c := entity.Cell{X: int32(r.IntIn(0, entity.MaxCells)), Y: int32(r.IntIn(0, entity.MaxCells))}
		if tile := entity.Tile(r.IntIn(0, math.MaxUint16)); expect(&r, f.cells.Contains(c)) {
			f.cells.Set(c, tile)
			f.changes = *f.world.Changes - 1
		}
	}
	for n := r.Array(); n > 0 && expect(&r, n <= kept); n-- {
		f.loadLattice(&r)
	}
	for n := r.Array(); n > 0 && expect(&r, n <= kept); n-- {
		f.loadSearch(&r)
	}
	f.spent, f.work = spent, 0
	return r.End()
}

func expect(r *pack.Reader, ok bool) bool {
	if !ok {
		r.Fail(errDamaged)
	}
	return r.Err() == nil
}

func readClass(r *pack.Reader) class {
	return class{fixed.FromRaw(r.IntIn(0, MaxRadius.Raw())), collide.Layers(r.IntIn(0, math.MaxUint32))}
}

func (f *Finder) loadLattice(r *pack.Reader) {
	n := r.Array()
	l := f.newLattice(readClass(r))
	expect(r, n == 2+len(l.built))
	for i := range int32(len(l.built)) {
		word := uint64(r.Int())
		for bit := range int32(64) {
			if page := 64*i + bit; word>>bit&1 != 0 && expect(r, page < l.pages()) {
				f.build(l, page)
			}
		}
	}
	f.lattices = append(f.lattices, l)
}

func (f *Finder) loadSearch(r *pack.Reader) {
	expect(r, r.Array() == 4)
	i := r.IntIn(0, int64(len(f.lattices)-1))
	if r.Err() != nil {
		return
	}
	l, s := f.lattices[i], &search{}
	last := int64(len(l.moves) - 1)
	goal, aim, steps := int32(r.IntIn(0, last)), int32(r.IntIn(0, last)), int(r.IntIn(0, math.MaxInt32))
	if !expect(r, l.has(l.place(goal)) && l.has(l.place(aim))) {
		return
	}
	s.begin(l, goal, aim)
	f.run(s, -1, math.MaxInt, steps)
	expect(r, s.steps == steps)
	f.searches = append(f.searches, s)
}
