package nav

import "slices"

// CopyFrom brings f to where o is, in f's own memory. Their worlds must have the same walls and cells.
func (f *Finder) CopyFrom(o *Finder) {
	f.tick, f.work, f.spent, f.turn = o.tick, o.work, o.spent, o.turn
	if f.world.Cells != nil {
		f.cells.CopyFrom(&o.cells)
		// Each world counts its own changes, and all that matters is whether any are still to be taken in.
		if f.changes = *f.world.Changes; o.changes != *o.world.Changes {
			f.changes--
		}
	}

	for len(f.lattices) < len(o.lattices) {
		f.lattices = append(f.lattices, &lattice{})
	}
	f.lattices = f.lattices[:len(o.lattices)]
	for i, l := range f.lattices {
		from := o.lattices[i]
		moves, free, built := append(l.moves[:0], from.moves...), append(l.free[:0], from.free...), append(l.built[:0], from.built...)
		*l = *from
		l.moves, l.free, l.built = moves, free, built
	}

	f.spare, f.searches = append(f.spare, f.searches...), f.searches[:0]
	for _, from := range o.searches {
		if len(f.spare) == 0 {
			f.spare = append(f.spare, &search{})
		}
		s := f.spare[len(f.spare)-1]
		f.searches, f.spare = append(f.searches, s), f.spare[:len(f.spare)-1]
		marks, entries := append(s.marks[:0], from.marks...), append(s.open.entries[:0], from.open.entries...)
		*s = *from
		s.lattice, s.marks, s.open.entries = f.lattices[slices.Index(o.lattices, from.lattice)], marks, entries
	}
}
