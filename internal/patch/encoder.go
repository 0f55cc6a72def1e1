package patch

import (
	"cmp"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/prefetch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
)

// An Encoder holds what the clients of one match believe. Those who have seen the same of an entity believe the same
// of any field that they get, so a change is encoded once for each audience.
//
// Call Observe after every step. On each patch tick, with viewers or without, call Diff and then, before the next
// step, each viewer's AppendPatch.
type Encoder struct {
	match            engine.Match
	filtered, teams  bool
	entities, events []*shape

	all    []*record // in ID order, from the step that spawns each until the diff after the one that removes it
	bySlot []*record
	free   [][]*record // by type

	observed entity.Tick
	pending  *interval // since the last diff

	// The last diff.
	round   int64
	tick    entity.Tick
	last    *interval
	touched []*record // spawned or changed, in ID order
	dead    []*record
	brief   []*record // both spawned and dead
	uniform bool      // whether all viewers of the whole world get the same
	drafts  []draft
	coded   run // holds the drafts' and events' bytes

	body  body
	views views
	grid  gridState
	forks forks
	sides sides

	claims claims
}

// A record is one entity as clients believe it.
type record struct {
	base  entity.Base
	shape *shape
	// The rounds in which it was first believed, last changed, last changed hands, and last got a draft.
	// Every viewer reads the first two, so they share a cache line with the ID.
	born, changed, rebased, drafted int64
	draft                           int32
	// noted is its place in an interval: among the traces until it is born, and among the remains once it is removed.
	noted int32

	src *state.Entity // nil once removed
	now values
	raw []int64 // the true values at the last diff, to tell what has come to rest, and the teleports so far

	unsettled bool // some value is within its threshold, but may not be the nearest
	dead      bool // a diff has told of its removal
	summed    uint8
	sums      [schema.Owner + 1]uint32 // by level, where summed has the bit

	spawned, removed entity.Tick
	seenBy           []entity.PlayerID // if it lived between two diffs; 0 stands for spectators
}

// A draft holds the encodings of one record in one round, each made when a viewer first needs it.
type draft struct {
	was         values
	add, change [schema.Owner + 1]cached

	entry, corrected *fork // for those who first see it in this round, and the first that this round corrected
	entered          bool  // entry has been worked out
}

type cached struct {
	run
	flags int64
	ok    bool
}

// An interval holds what happened between two diffs. Its slices only grow, so parts of them stay valid.
type interval struct {
	events  []event
	values  values
	players []entity.PlayerID
	remains []remains
	traces  []engine.Trace
	births  []birth
}

// keptTraces is the most that an interval keeps memory for. A round may begin with far more spawns than follow.
const keptTraces = 1 << 14

func (in *interval) reset() {
	in.events, in.players, in.remains, in.traces = in.events[:0], in.players[:0], in.remains[:0], in.traces[:0]
	in.births = in.births[:0]
	if cap(in.traces) > keptTraces {
		in.traces = nil
	}
	in.values = values{in.values.cells[:0], in.values.texts[:0]}
}

func (in *interval) clone(v values) values {
	all := &in.values
	cells, texts := len(all.cells), len(all.texts)
	all.cells, all.texts = append(all.cells, v.cells...), append(all.texts, v.texts...)
	return values{all.cells[cells:], all.texts[texts:]}
}

// NewEncoder starts from the match as it is now, which it has diffed when it returns.
func NewEncoder(match engine.Match) *Encoder {
	info := match.Info()
	e := &Encoder{
		match: match, filtered: info.Filtered, observed: match.Tick(),
		free: make([][]*record, len(info.Entities)), pending: &interval{}, last: &interval{},
		forks: forks{free: make([][]*fork, len(info.Entities))},
	}
	for i, layout := range info.Entities {
		s := newShape(&layout.Type, i, layout.Sent)
		e.entities = append(e.entities, s)
		e.teams = e.teams || s.levels[schema.Team] == schema.Team
		e.sides.followed = e.sides.followed || slices.ContainsFunc(s.leaves, func(l leaf) bool { return l.Audience == schema.Team && l.limit > 0 })
	}
	for i, layout := range info.Events {
		e.events = append(e.events, newShape(&layout.Type, i, layout.Sent))
	}
	for _, src := range match.Store().All() {
		e.spawn(src)
	}
	e.Diff()
	return e
}

// Tick is the tick of the last diff.
func (e *Encoder) Tick() entity.Tick { return e.tick }

// Observe notes the spawns, removals and events of the last step.
func (e *Encoder) Observe() {
	if e.observed == e.match.Tick() {
		return
	}
	e.observed = e.match.Tick()
	store := e.match.Store()
	for _, src := range store.Spawned() {
		if e.spawn(src); e.filtered && e.recordOf(src) != nil {
			e.recordOf(src).noted = e.trace(src)
		}
		if e.claims.wanted && src.Layout.Predicted {
			e.noteBirth(src)
		}
	}
	for _, src := range e.match.Teleported() {
		if r := e.recordOf(src); r != nil {
			for _, l := range r.shape.motions {
				if l.Teleported(src.Mem) {
					r.raw[l.at+cellJumps]++
				}
			}
		}
	}
	for _, src := range store.Removed() {
		e.remove(src)
	}
	for _, ev := range e.match.Events() {
		e.noteEvent(ev)
	}
}

// trace notes an entity as the last step left it, and returns its place in the pending interval's list.
func (e *Encoder) trace(src *state.Entity) int32 {
	in := e.pending
	n := len(in.traces)
	// An earlier trace's copy of its entity is used again.
	in.traces = slices.Grow(in.traces, 1)[:n+1]
	e.match.Trace(&in.traces[n], src)
	return int32(n)
}

// recordOf returns nil for an entity that is never sent.
func (e *Encoder) recordOf(src *state.Entity) *record {
	if src == nil || int(src.Slot) >= len(e.bySlot) {
		return nil
	}
	return e.bySlot[src.Slot]
}

// find also returns records that the last diff removed.
func (e *Encoder) find(id entity.ID) *record {
	i, ok := slices.BinarySearchFunc(e.all, id, func(r *record, id entity.ID) int { return cmp.Compare(r.base.ID, id) })
	if !ok {
		return nil
	}
	return e.all[i]
}

func (e *Encoder) spawn(src *state.Entity) {
	s := e.entities[src.Type]
	if len(s.fields) == 0 || e.recordOf(src) != nil {
		return
	}
	free := e.free[s.index]
	if len(free) == 0 {
		free = appendRecords(free, s)
	}
	r := free[len(free)-1]
	e.free[s.index] = free[:len(free)-1]
	*r = record{base: entity.Base{ID: src.ID}, shape: s, src: src, now: r.now, raw: r.raw, spawned: e.observed}
	for int(src.Slot) >= len(e.bySlot) {
		e.bySlot = append(e.bySlot, nil)
	}
	e.bySlot[src.Slot] = r
	e.all = append(e.all, r)
}

// appendRecords makes a block of records, and lists the first one last.
func appendRecords(free []*record, s *shape) []*record {
	c, t := len(s.zero.cells), len(s.zero.texts)
	block := make([]record, state.BlockLen(16*(c+t+1)))
	cells, texts := make([]int64, 2*c*len(block)), make([]string, t*len(block))
	for i := len(block) - 1; i >= 0; i-- {
		own := cells[2*c*i:]
		block[i] = record{now: values{own[:c], texts[t*i:][:t]}, raw: own[c : 2*c]}
		free = append(free, &block[i])
	}
	return free
}

func (e *Encoder) remove(src *state.Entity) {
	r := e.recordOf(src)
	if r == nil {
		return
	}
	if r.born == 0 {
		// No diff has seen it, and the next step will use its memory for another.
		e.believe(r)
		if in := e.pending; e.filtered {
			start := len(in.players)
			if e.match.Sees(engine.Viewer{}, src) {
				in.players = append(in.players, 0)
			}
			players := e.match.Players()
			for i := range players {
				if e.match.Sees(engine.Viewer{Player: players[i].ID}, src) {
					in.players = append(in.players, players[i].ID)
				}
			}
			r.seenBy = in.players[start:]
		}
	} else {
		e.keepRemains(r)
	}
	r.src, r.removed, e.bySlot[src.Slot] = nil, e.observed, nil
}

// Diff brings what clients believe to within its thresholds of the match.
func (e *Encoder) Diff() {
	e.Observe()
	e.round++
	e.tick = e.observed
	e.last, e.pending = e.pending, e.last
	e.pending.reset()
	e.touched, e.dead, e.brief, e.drafts = e.touched[:0], e.dead[:0], e.brief[:0], e.drafts[:0]
	e.coded.reset()
	e.uniform = true
	e.diffGrid()
	e.prefetch()
	if e.sides.followed {
		e.followSides()
	}

	kept := e.all[:0]
	for i, r := range e.all {
		if len(e.all) > prefetch.Most {
			prefetchAhead(e.all[i:])
		}
		if r.dead {
			e.free[r.shape.index] = append(e.free[r.shape.index], r)
			continue
		}
		kept = append(kept, r)
		switch {
		case r.src == nil:
			r.dead, e.dead = true, append(e.dead, r)
			if r.born == 0 {
				r.born, e.brief = e.round, append(e.brief, r)
			} else {
				e.diffRemains(r, r)
			}
		case r.born == 0:
			r.born = e.round
			e.believe(r)
			e.forgetDead(r)
		default:
			e.diff(r)
		}
		if r.born == e.round || r.changed == e.round {
			e.touched = append(e.touched, r)
			e.uniform = e.uniform && !r.shape.private()
		}
	}
	e.all = kept
	e.diffForks()

	for _, r := range e.brief {
		e.forgetStrangers(r.shape, r.now)
	}
	for i := range e.last.events {
		e.encodeEvent(&e.last.events[i])
	}
}

func (e *Encoder) prefetch() {
	if len(e.all) > prefetch.Most {
		return
	}
	for _, r := range e.all {
		prefetch.Value(r)
	}
	for _, r := range e.all {
		prefetch.Slice(r.now.cells)
		prefetch.Slice(r.now.texts)
		prefetch.Slice(r.raw)
	}
}

// prefetchAhead is prefetch for a long list: it stays a few records ahead, one level of pointers after another.
func prefetchAhead(rest []*record) {
	const lead = 8
	if len(rest) > 2*lead {
		prefetch.Value(rest[2*lead])
		r := rest[lead]
		prefetch.Value(r.src)
		prefetch.Slice(r.raw)
	}
}

// live returns a reference if it is to an entity that clients can hold, and otherwise 0.
func (e *Encoder) live(ref int64) int64 {
	if ref == 0 || e.recordOf(e.match.Store().Get(entity.ID(ref))) == nil {
		return 0
	}
	return ref
}

// forgetDead zeroes the references of a new belief that are to no live entity which clients can hold.
func (e *Encoder) forgetDead(r *record) {
	for _, l := range r.shape.refs {
		r.now.cells[l.at] = e.live(r.now.cells[l.at])
	}
}

// forgetStrangers zeroes references to entities that no client can hold, either before this patch or after it.
func (e *Encoder) forgetStrangers(s *shape, v values) {
	for _, l := range s.refs {
		if e.find(entity.ID(v.cells[l.at])) == nil {
			v.cells[l.at] = 0
		}
	}
}

// draftOf returns a pointer that lasts until the next call.
func (e *Encoder) draftOf(r *record) *draft {
	if r.drafted != e.round {
		r.drafted, r.draft = e.round, int32(len(e.drafts))
		e.drafts = append(e.drafts, draft{was: r.now})
	}
	return &e.drafts[r.draft]
}

// was returns what was believed before the last diff.
func (e *Encoder) was(r *record) values {
	if r.changed != e.round {
		return r.now
	}
	return e.drafts[r.draft].was
}
