package patch

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
)

// A body is the lists of the message being written, and the scratch space to write them. Viewers take turns with it.
type body struct {
	added, changed, removed, events run
	lastAdded, lastChanged          entity.ID
	oldTop, top                     entity.ID // the highest ID added since the snapshot, before this message and after
	sharedIn                        int64     // the round in which other viewers with the same oldTop can use it

	removals []removal
	was, now []int64
	own      run // what only this viewer gets
}

// A removal's code is 0 for leaving the view, or 1 + the ticks since the entity was destroyed.
type removal struct {
	id   entity.ID
	code int64
}

func (b *body) reset(top entity.ID) {
	b.added.reset()
	b.changed.reset()
	b.removed.reset()
	b.events.reset()
	b.removals = b.removals[:0]
	b.lastAdded, b.lastChanged, b.oldTop, b.top, b.sharedIn = top, 0, top, top, 0
}

// writeRemovals goes down from the top, since what dies is mostly young.
func (b *body) writeRemovals() {
	last := b.top
	for _, r := range slices.Backward(b.removals) {
		b.removed.int(int64(last - r.id))
		b.removed.int(r.code)
		last = r.id
	}
}

func (e *Encoder) noteDestroyed(r *record) {
	e.body.removals = append(e.body.removals, removal{r.base.ID, 1 + int64(e.tick-r.removed)})
}

// writeWorld writes the entities of a viewer who sees them all.
func (v *Viewer) writeWorld() {
	e := v.enc
	records := e.touched
	if v.team != v.oldTeam {
		records = e.all
	}
	for _, r := range records {
		if r.born == e.round {
			v.writeAdd(r, e.when(r))
		} else {
			v.writeHeld(r)
		}
	}
	for _, r := range e.dead {
		e.noteDestroyed(r)
	}
	e.body.writeRemovals()
}

// when is the part of an add's code that tells of a spawn since the diff before the last.
func (e *Encoder) when(r *record) int64 { return 1 + int64(e.tick-r.spawned) }

func (v *Viewer) writeHeld(r *record) {
	e, b := v.enc, &v.enc.body
	if r.changed != e.round && v.team == v.oldTeam && len(r.shape.refs) == 0 {
		return
	}
	level := v.levelNow(r)
	if r.rebased == e.round || level != v.level(r, v.oldTeam) {
		v.writeAdd(r, 0)
		return
	}
	was, wasMasked := v.mask(&b.was, r.shape, e.was(r), v.oldHeld, nil)
	now, nowMasked := v.mask(&b.now, r.shape, r.now, v.held, v.leaving(r))
	d := delta{shape: r.shape, level: level, tick: e.tick, was: was, now: now}
	var change run
	if wasMasked || nowMasked {
		b.own.reset()
		d.writeChange(&b.own)
		change = b.own
	} else if r.changed == e.round {
		c := &e.draftOf(r).change[level]
		if !c.ok {
			mark := e.coded
			d.writeChange(&e.coded)
			*c = cached{run: e.coded.since(mark), ok: true}
		}
		change = c.run
	}
	if change.n > 0 {
		b.changed.int(int64(r.base.ID - b.lastChanged))
		b.changed.add(change)
		b.lastChanged = r.base.ID
	}
}

func (v *Viewer) writeAdd(r *record, when int64) {
	e, b := v.enc, &v.enc.body
	level := v.levelNow(r)
	var add cached
	if now, masked := v.mask(&b.now, r.shape, r.now, v.held, v.leaving(r)); masked {
		b.own.reset()
		add = e.encodeAdd(&b.own, r, level, now)
	} else {
		c := &e.draftOf(r).add[level]
		if !c.ok {
			*c = e.encodeAdd(&e.coded, r, level, now)
		}
		add = *c
	}
	id := r.base.ID
	b.added.int(int64(id - b.lastAdded))
	b.added.int(int64(r.shape.index) + int64(len(e.entities))*(add.flags+flagRange*when))
	b.added.add(add.run)
	b.lastAdded, b.top = id, max(b.top, id)
}

// encodeAdd writes what follows an add's code.
func (e *Encoder) encodeAdd(out *run, r *record, level schema.Audience, now values) cached {
	mark, flags := *out, int64(0)
	if r.base.Player != 0 {
		flags |= hasPlayer
		out.int(int64(r.base.Player))
	}
	if r.base.Team != 0 || level != schema.Everyone {
		flags |= hasTeam
		out.int(int64(r.base.Team)*audienceRange + int64(level))
	}
	d := delta{shape: r.shape, level: level, tick: e.tick, was: e.was(r), now: now}
	for _, l := range r.shape.motions {
		if motion := l.of(now); l.Audience <= level && moving(motion) && motion[cellSince] != int64(e.tick) {
			flags, d.ages = flags|hasAges, true
		}
	}
	d.writeWhole(out)
	return cached{out.since(mark), flags, true}
}
