package patch

import (
	"cmp"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/prefetch"
)

// A sighting is what a viewer needs to know of most entities in its view, so that it need not fetch their records.
type sighting struct {
	id     entity.ID
	record *record // nil if clients cannot hold the entity
	still  bool    // the last diff has nothing for those who hold it
}

// views is what filtered viewers share.
type views struct {
	// ranked has an element for each entity in the match, as of this round and tick.
	ranked []sighting
	round  int64
	tick   entity.Tick

	ranks []int       // scratch
	shown []sighting  // by the last look
	ended []entity.ID // what the viewer of the last look held and saw destroyed, in ID order
}

func (e *Encoder) ranked() []sighting {
	vs := &e.views
	if vs.round == e.round && vs.tick == e.match.Tick() {
		return vs.ranked
	}
	vs.ranked, vs.round, vs.tick = vs.ranked[:0], e.round, e.match.Tick()
	for _, src := range e.match.Store().All() {
		var s sighting
		if r := e.recordOf(src); r != nil && r.born != 0 {
			s = sighting{r.base.ID, r, r.changed != e.round && len(r.shape.refs) == 0}
		}
		vs.ranked = append(vs.ranked, s)
	}
	return vs.ranked
}

// look asks the game what the viewer sees, and makes that the held list.
func (v *Viewer) look(withBrief bool) []sighting {
	e, vs := v.enc, &v.enc.views
	prefetch.Slice(v.held)
	prefetch.Slice(v.oldHeld)
	ranked, shown := e.ranked(), vs.shown[:0]
	vs.ranks = e.match.Visible(vs.ranks[:0], v.who, v.held)
	for _, rank := range vs.ranks {
		if s := ranked[rank]; s.record != nil {
			shown = append(shown, s)
		}
	}
	live := len(shown)
	for _, r := range e.brief {
		if withBrief && has(r.seenBy, v.who.Player) {
			shown = append(shown, sighting{id: r.base.ID, record: r})
		}
	}
	if len(shown) > live {
		slices.SortFunc(shown, func(a, b sighting) int { return cmp.Compare(a.id, b.id) })
	}
	held := v.oldHeld[:0]
	for i := range shown {
		held = append(held, shown[i].id)
	}
	v.held, v.oldHeld, vs.shown, vs.ended = held, v.held, shown, vs.ended[:0]
	v.forks, v.oldForks = v.oldForks[:0], v.forks
	return shown
}

// dropBrief takes the entities that a patch both added and removed out of the held list.
func (v *Viewer) dropBrief() {
	if !v.filtered || len(v.enc.brief) == 0 {
		return
	}
	v.held = v.held[:0]
	for _, s := range v.enc.views.shown {
		if s.still || !s.record.dead {
			v.held = append(v.held, s.id)
		}
	}
}

// writeView merges what a viewer held with what it sees now.
func (v *Viewer) writeView() {
	shown := v.look(true)
	old, forks := v.oldHeld, v.oldForks
	for _, s := range shown {
		for ; len(old) > 0 && old[0] < s.id; old = old[1:] {
			v.writeGone(old[0], takeFork(&forks, old[0]))
		}
		if len(old) == 0 || old[0] != s.id {
			v.writeEntry(s.record)
			continue
		}
		old = old[1:]
		if f := takeFork(&forks, s.id); f != nil || !s.still || v.team != v.oldTeam {
			v.writeHeld(v.hold(f, s.record))
		}
	}
	for _, id := range old {
		v.writeGone(id, takeFork(&forks, id))
	}
	v.enc.body.writeRemovals()
}

// saw reports whether the viewer could see a traced entity that it did not hold.
func (v *Viewer) saw(trace int32) bool {
	_, allowed := v.enc.match.Saw(v.who, &v.enc.last.traces[trace], false)
	return allowed
}

// writeEntry adds an entity to the view. One that was spawned out of sight only comes into view.
func (v *Viewer) writeEntry(r *record) {
	e, when := v.enc, int64(0)
	if r.born == e.round && (r.spawned == e.tick || r.spawned == r.removed || v.saw(r.noted)) {
		when = e.when(r)
	}
	v.writeAdd(v.hold(e.entry(r), r), when)
	if r.dead {
		e.noteDestroyed(r)
	}
}

// writeGone takes an entity out of the view. f is the viewer's fork of it, or nil.
//
// The game's own rule may hide a destroyed entity just because it ended, as a line of sight does a shot that went into a
// wall. So unless the entity had teleported, the rule withholds only its last values.
func (v *Viewer) writeGone(id entity.ID, f *fork) {
	e := v.enc
	if r := e.find(id); r.dead {
		last := &e.last.remains[r.noted]
		inSight, allowed := e.match.Saw(v.who, &e.last.traces[last.trace], true)
		if allowed && f != nil {
			v.writeHeld(&f.record)
		} else if allowed {
			v.writeHeld(r)
		}
		if allowed || inSight && !last.jumped {
			e.noteDestroyed(r)
			e.views.ended = append(e.views.ended, id)
			return
		}
	}
	e.body.removals = append(e.body.removals, removal{id: id})
}
