package patch

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
)

// A fork is an entity as those believe it into whose view it came on one tick.
//
// A record holds its entity's past: the point where it last turned, values that are within their threshold of the
// present ones, and so the time of its next correction. A client that did not see that past must get none of it. So
// it starts from the present values, and is diffed against those until it believes the same as other clients.
type fork struct {
	record
	of   *record
	used int64 // the last round in which a viewer held it
	// merged says that it believes the same as into, or as of if into is nil. Its viewers move there.
	merged bool
	into   *fork
}

// forks holds those of an Encoder.
type forks struct {
	all  []*fork
	free [][]*fork // by type
}

// believes reports whether two records of one entity hold the same.
func (r *record) believes(other *record) bool {
	return r.base == other.base && slices.Equal(r.now.cells, other.now.cells) && slices.Equal(r.now.texts, other.now.texts)
}

// entry returns what a viewer is to believe of a live entity that comes into view, or nil for r itself.
func (e *Encoder) entry(r *record) *fork {
	if e.tick != e.match.Tick() {
		// The viewer sees what is in sight now, and r holds the values of an earlier tick.
		return e.keep(e.newFork(r))
	}
	if r.born == e.round || r.shape.exact {
		return nil
	}
	d := e.draftOf(r)
	if !d.entered {
		d.entered = true
		// An add from r would tell of a teleport, which began out of sight.
		if f := e.newFork(r); f.believes(r) && !r.shape.jumped(e.was(r), r.now) {
			e.release(f)
		} else {
			d.entry = e.keep(f)
		}
	}
	return d.entry
}

func (e *Encoder) newFork(r *record) *fork {
	var f *fork
	if free := e.forks.free[r.shape.index]; len(free) > 0 {
		f, e.forks.free[r.shape.index] = free[len(free)-1], free[:len(free)-1]
	} else {
		f = &fork{record: record{now: r.shape.newValues(), raw: make([]int64, len(r.raw))}}
	}
	*f = fork{record: record{base: entity.Base{ID: r.base.ID}, shape: r.shape, src: r.src, now: f.now, raw: f.raw}, of: r, used: e.round}
	e.believe(&f.record)
	e.forgetDead(&f.record)
	for _, l := range r.shape.motions {
		motion := l.of(f.now)
		reanchor(motion, e.tick)
		motion[cellJumps] = r.raw[l.at+cellJumps]
	}
	return f
}

func (e *Encoder) keep(f *fork) *fork {
	e.forks.all = append(e.forks.all, f)
	return f
}

func (e *Encoder) release(f *fork) {
	e.forks.free[f.shape.index] = append(e.forks.free[f.shape.index], f)
}

// diffForks follows the diff of the records. A viewer that misses a round starts again from a snapshot, so a fork that
// nobody held in the last one can go.
func (e *Encoder) diffForks() {
	kept := e.forks.all[:0]
	for _, f := range e.forks.all {
		if f.used < e.round-1 || f.merged || f.dead {
			e.release(f)
			continue
		}
		kept = append(kept, f)
		if f.of.dead {
			f.dead = true
			e.diffRemains(&f.record, f.of)
			continue
		}
		for _, l := range f.shape.motions {
			f.raw[l.at+cellJumps] = f.of.raw[l.at+cellJumps]
		}
		e.diff(&f.record)
		e.merge(f)
	}
	e.forks.all = kept
}

// merge looks for another belief that equals f's. A sharp turn corrects all of an entity's forks alike, so it is enough
// to try the record and the first fork that this round corrected.
func (e *Encoder) merge(f *fork) {
	if f.merged = f.believes(f.of); f.merged || f.changed != e.round {
		return
	}
	if d := e.draftOf(f.of); d.corrected == nil {
		d.corrected = f
	} else if f.believes(&d.corrected.record) {
		f.merged, f.into = true, d.corrected
	}
}

// hold notes that the viewer goes on believing f, which may be nil, and returns its record or else r.
func (v *Viewer) hold(f *fork, r *record) *record {
	if f == nil {
		return r
	}
	next := f
	if f.merged {
		next = f.into
	}
	if next != nil {
		next.used, v.forks = v.enc.round, append(v.forks, next)
	}
	return &f.record
}

// takeFork takes the entity's fork, if it has one, from the front of a list in ID order.
func takeFork(list *[]*fork, id entity.ID) (f *fork) {
	if len(*list) > 0 && (*list)[0].base.ID == id {
		f, *list = (*list)[0], (*list)[1:]
	}
	return f
}
