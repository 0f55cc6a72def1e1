package patch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

// maxCells bounds the memory that a server can make a mirror take, since a few bytes can add a large, empty entity.
const (
	maxCells      = 1 << 25
	cellsOverhead = 16 // what an entity or event costs beside its values
)

// ErrNoSnapshot refuses a patch that has nothing to build on.
var ErrNoSnapshot = errors.New("a patch came before a snapshot")

// Apply applies a snapshot or a patch. After an error the mirror can still be read, but may hold part of the message,
// and it takes no patch until it has had a snapshot.
func (m *Mirror) Apply(message []byte) (*Update, error) {
	msg, err := wire.Open(message)
	if err != nil {
		return nil, err
	}
	for _, e := range m.retired {
		m.free[e.shape.index] = append(m.free[e.shape.index], e)
	}
	m.retired = m.retired[:0]
	m.scratch.reset()
	u := &m.update
	*u = Update{Added: u.Added[:0], Changed: u.Changed[:0], Removed: u.Removed[:0], Events: u.Events[:0]}

	r := reader{Message: msg}
	switch {
	case msg.Op == wire.OpSnapshot:
		m.applySnapshot(&r)
	case msg.Op != wire.OpPatch:
		return nil, fmt.Errorf("opcode %d is neither a snapshot nor a patch", msg.Op)
	case !m.synced:
		return nil, ErrNoSnapshot
	default:
		m.applyPatch(&r)
	}
	err = r.Done()
	if m.synced = err == nil; !m.synced {
		return nil, err
	}
	return u, nil
}

func (m *Mirror) applySnapshot(r *reader) {
	r.Expect(6, 7)
	m.tick = entity.Tick(r.Count())
	m.ack = wire.Ack{Seq: r.Count(), Early: r.early()}
	m.update.Snapshot, m.update.Lost = true, r.Bool()
	m.top, r.tick = 0, m.tick

	old := m.all
	for _, e := range old {
		e.gone = true
	}
	m.all, m.spare = m.spare[:0], old
	m.readAdded(r, old)
	for _, e := range old {
		if e.gone {
			m.retire(Removal{Entity: e, Tick: m.tick})
		}
	}
	m.readEvents(r)
	if m.grid = (entity.Grid{}); r.N == 7 {
		m.readGrid(r)
	}
}

func (m *Mirror) applyPatch(r *reader) {
	r.Expect(3, math.MaxInt32)
	m.tick += entity.Tick(r.IntIn(0, wire.MaxInt-int64(m.tick)))
	r.tick = m.tick
	seq := int64(m.ack.Seq)
	if acks, early := r.IntIn(-seq, wire.MaxInt-seq), r.early(); acks != 0 {
		m.ack = wire.Ack{Seq: uint64(seq + acks), Early: early}
	}
	for part := range r.N - 3 {
		switch part {
		case 0:
			m.readAdded(r, m.all)
		case 1:
			m.readChanged(r)
		case 2:
			m.readRemoved(r)
		case 3:
			m.readEvents(r)
		case 4:
			m.readGrid(r)
		default:
			r.Raw()
		}
	}
}

// make returns an entity with undefined values, or nil if the mirror is full.
func (m *Mirror) make(r *reader, s *shape) *Entity {
	if free := m.free[s.index]; len(free) > 0 {
		m.free[s.index] = free[:len(free)-1]
		return free[len(free)-1]
	}
	if !r.affords(m.cells + s.size()) {
		return nil
	}
	m.cells += s.size()
	return &Entity{Value: Value{s, s.newValues()}}
}

func (s *shape) size() int { return cellsOverhead + len(s.zero.cells) + 2*len(s.zero.texts) }

// remember returns a copy of e that lasts until the next Apply, or nil if the mirror is full.
func (m *Mirror) remember(r *reader, e *Entity) *Entity {
	old := m.make(r, e.shape)
	if old != nil {
		old.Base, old.Level = e.Base, e.Level
		old.copyFrom(e.values)
		m.retired = append(m.retired, old)
	}
	return old
}

func (m *Mirror) retire(removal Removal) {
	m.update.Removed = append(m.update.Removed, removal)
	m.retired = append(m.retired, removal.Entity)
}

// readAdded reads adds, some of which may replace entities in held.
func (m *Mirror) readAdded(r *reader, held []*Entity) {
	id, least, ordered := m.top, entity.ID(1), true
	for r.open(); r.more(); least = id + 1 {
		id += entity.ID(r.int(int64(least-id), wire.MaxInt-int64(id)))
		s, form := r.code(m.entities)
		if s == nil {
			break
		}
		if len(s.fields) == 0 {
			r.Fail(fmt.Errorf("entity %d is a %s, which is never sent", id, s.Name))
			break
		}
		e := search(held, id)
		if e != nil && e.shape != s {
			// Only a snapshot can bring this: after a crash, a room may give a lost ID to another entity.
			if e = nil; !m.update.Snapshot {
				r.Fail(fmt.Errorf("entity %d changes its type", id))
				break
			}
		}
		var old *Entity
		if e != nil {
			old = m.remember(r, e)
		} else {
			e = m.make(r, s)
		}
		if r.Err() != nil {
			break
		}
		if old == nil || m.update.Snapshot {
			ordered = ordered && (len(m.all) == 0 || m.all[len(m.all)-1].ID < id)
			m.all = append(m.all, e)
		}
		m.top = max(m.top, id)
		r.entity(e, id, form%flagRange)
		if old != nil {
			m.noteReplaced(e, old, r.jumped)
		} else if when := form / flagRange; when > 0 {
			m.update.Added = append(m.update.Added, Addition{e, true, r.ago(when - 1)})
		} else {
			m.update.Added = append(m.update.Added, Addition{e, false, m.tick})
		}
	}
	if !ordered {
		slices.SortFunc(m.all, func(a, b *Entity) int { return cmp.Compare(a.ID, b.ID) })
	}
}

func (r *reader) entity(e *Entity, id entity.ID, flags int64) {
	e.Base, e.Level, e.gone = entity.Base{ID: id}, schema.Everyone, false
	if flags&hasPlayer != 0 {
		e.Player = entity.PlayerID(r.int(0, math.MaxUint32))
	}
	if flags&hasTeam != 0 {
		n := r.int(0, math.MaxUint8*audienceRange+int64(schema.Owner))
		e.Team, e.Level = entity.Team(n/audienceRange), min(schema.Audience(n%audienceRange), schema.Owner)
	}
	r.ages, r.jumped = flags&hasAges != 0, false
	e.copyFrom(e.shape.zero)
	r.whole(e.Value, e.Level)
}

func (m *Mirror) noteReplaced(e, old *Entity, jumped bool) {
	c := Change{Entity: e, Old: old, Teleported: jumped}
	for i := range e.shape.leaves {
		if l := &e.shape.leaves[i]; !l.same(old.values, e.values) {
			c.Fields |= 1 << l.Field
		}
	}
	if c.Fields != 0 || jumped || e.Base != old.Base {
		m.update.Changed = append(m.update.Changed, c)
	}
}

func (m *Mirror) held(r *reader, id entity.ID) *Entity {
	e := m.Get(id)
	if e == nil {
		r.Fail(fmt.Errorf("entity %d is not in the view", id))
	}
	return e
}

func (m *Mirror) readChanged(r *reader) {
	id := entity.ID(0)
	for r.open(); r.more(); {
		id += entity.ID(r.int(1, wire.MaxInt))
		e := m.held(r, id)
		if e == nil {
			return
		}
		c := Change{Entity: e, Old: m.remember(r, e), Fields: uint32(r.int(1, 1<<len(e.shape.fields)-1))}
		r.ages, r.jumped = false, false
		for i := range e.shape.fields {
			if f := &e.shape.fields[i]; c.Fields>>i&1 != 0 {
				if f.audience > e.Level {
					r.Fail(fmt.Errorf("a change to a hidden field of entity %d", id))
				}
				r.field(f, e.values)
			}
		}
		c.Teleported = r.jumped
		m.update.Changed = append(m.update.Changed, c)
	}
}

func (m *Mirror) readRemoved(r *reader) {
	id, least := m.top, int64(0)
	for r.open(); r.more(); least = 1 {
		id -= entity.ID(r.int(least, int64(id)))
		code, e := r.int(0, wire.MaxInt), m.held(r, id)
		if r.Err() != nil {
			break
		}
		e.gone = true
		m.retire(Removal{e, code > 0, r.ago(max(code-1, 0))})
	}
	if len(m.update.Removed) > 0 {
		slices.Reverse(m.update.Removed)
		m.all = slices.DeleteFunc(m.all, func(e *Entity) bool { return e.gone })
	}
}

func (m *Mirror) readEvents(r *reader) {
	size := 0
	for r.open(); r.more(); {
		s, ago := r.code(m.events)
		if s == nil {
			return
		}
		if size += s.size(); !r.affords(size) {
			return
		}
		ev := Event{Value{s, m.scratch.clone(s.zero)}, r.ago(ago)}
		r.ages = false
		r.whole(ev.Value, schema.Everyone)
		m.update.Events = append(m.update.Events, ev)
	}
}
