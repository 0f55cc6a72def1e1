package state

// CopyFrom makes s hold the same entities as o, a store of the same types that is between steps. An entity
// that both have stays at its address and in its slot. freed is told of each other one that s had.
// Afterwards nothing is listed as spawned or removed.
func (s *Store) CopyFrom(o *Store, freed func(*Entity)) {
	s.EndStep()
	s.BeginStep()

	// The list of spawned entities is empty now, and lends its memory to those that stay.
	kept, theirs := s.spawned, o.all
	for _, e := range s.all {
		for len(theirs) > 0 && theirs[0].ID < e.ID {
			theirs = theirs[1:]
		}
		if len(theirs) > 0 && theirs[0].ID == e.ID && theirs[0].Type == e.Type {
			kept = append(kept, e)
			continue
		}
		e.Removed, s.free[e.Type] = true, append(s.free[e.Type], e)
		freed(e)
	}

	s.ids, s.all, s.spawned = append(s.ids[:0], o.ids...), s.all[:0], kept[:0]
	for t := range s.byType {
		s.byType[t] = s.byType[t][:0]
	}
	for _, from := range o.all {
		var e *Entity
		if len(kept) > 0 && kept[0].ID == from.ID {
			e, kept = kept[0], kept[1:]
		} else {
			e = s.take(from.Type)
			e.ID, e.Removed = from.ID, false
		}
		e.Layout.Overwrite(e.Mem, from.Mem)
		s.all, s.byType[e.Type] = append(s.all, e), append(s.byType[e.Type], e)
	}
}
