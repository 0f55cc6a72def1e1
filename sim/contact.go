package sim

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/sim/collide"
)

type contactStage uint8

const (
	contactStarts contactStage = iota
	contactLasts
	contactEnds
)

type contactHandler struct {
	a, b  reflect.Type
	stage contactStage
	call  func(w *World, a, b *state.Entity)
}

// OnContactStart calls f once when an A and a B begin to overlap, if their layers let them meet.
// Contacts are found after the updates, and handled in ID order. If A is B, a is the older.
func OnContactStart[A, B any](g *Game, f func(w *World, a *A, b *B)) { onContact(g, contactStarts, f) }

// OnContact calls f in every step in which an A and a B overlap, the first included.
func OnContact[A, B any](g *Game, f func(w *World, a *A, b *B)) { onContact(g, contactLasts, f) }

// OnContactEnd calls f once when a contact is over. If that is because a or b was removed, the call
// comes later in the same step, and the removed one holds its last values.
func OnContactEnd[A, B any](g *Game, f func(w *World, a *A, b *B)) { onContact(g, contactEnds, f) }

func onContact[A, B any](g *Game, stage contactStage, f func(*World, *A, *B)) {
	g.contacts = append(g.contacts, contactHandler{
		a: reflect.TypeFor[A](), b: reflect.TypeFor[B](), stage: stage,
		call: func(w *World, a, b *state.Entity) { f(w, lend[A](w, a), lend[B](w, b)) },
	})
}

// A pairType is two entity types whose contacts the game wants, with a <= b.
type pairType struct {
	a, b     int
	handlers []contactHandler
}

func (r *rules) compilePairs() {
	for _, h := range r.contacts {
		a, b := r.typeIndex(h.a), r.typeIndex(h.b)
		if a < 0 || b < 0 {
			r.failf("a contact handler takes %s and %s: pass both to RegisterEntity", h.a, h.b)
			continue
		}
		if r.Physics.New == nil && (!r.entities[a].Collider || !r.entities[b].Collider) {
			r.failf("%s and %s can never be in contact: give both a Collider method", h.a, h.b)
		}
		if call := h.call; b < a {
			a, b, h.call = b, a, func(w *World, a, b *state.Entity) { call(w, b, a) }
		}
		i := r.pairIndex(a, b)
		if i < 0 {
			i, r.pairs = len(r.pairs), append(r.pairs, pairType{a: a, b: b})
		}
		r.pairs[i].handlers = append(r.pairs[i].handlers, h)
	}
}

func (r *rules) pairIndex(a, b int) int {
	return slices.IndexFunc(r.pairs, func(p pairType) bool { return p.a == a && p.b == b })
}

// A contact has the entity of the lower type first, or else the older one.
type contact struct {
	a, b *state.Entity
	pair *pairType
	// physical is set if the physics engine reported it.
	physical bool
}

func compareContacts(x, y contact) int { return cmp.Or(byID(x.a, y.a), byID(x.b, y.b)) }

func (c *contact) gone() bool { return c.a.Removed || c.b.Removed }

// contactOf reports false if the game does not care about the pair.
func (m *match) contactOf(a, b *state.Entity) (contact, bool) {
	if a == nil || b == nil || a == b {
		return contact{}, false
	}
	if cmp.Or(cmp.Compare(a.Type, b.Type), byID(a, b)) > 0 {
		a, b = b, a
	}
	i := m.rules.pairIndex(a.Type, b.Type)
	if i < 0 {
		return contact{}, false
	}
	return contact{a: a, b: b, pair: &m.rules.pairs[i]}, true
}

func (m *match) physicalContact(a, b entity.ID) {
	if c, ok := m.contactOf(m.store.Get(a), m.store.Get(b)); ok {
		c.physical = true
		m.touching = append(m.touching, c)
	}
}

func (m *match) overlap(a, b *state.Entity) bool {
	x, y := m.space.body(a.Slot), m.space.body(b.Slot)
	return x != nil && y != nil && x.Meets(*y) && collide.Overlap(*x, *y)
}

// findContacts adds the overlapping pairs to those that physics reported, and puts all in order.
func (m *match) findContacts() {
	for t := range m.rules.entities {
		m.findContactsOf(t)
	}
	m.orderContacts()
}

func (m *match) orderContacts() {
	// Being stable, the sort keeps a physical contact ahead of its geometric twin.
	slices.SortStableFunc(m.touching, compareContacts)
	m.touching = slices.CompactFunc(m.touching, func(x, y contact) bool { return compareContacts(x, y) == 0 })
}

// findContactsOf looks around each entity of type t once, for all the pairs in which t is the rarer type.
func (m *match) findContactsOf(t int) {
	s := &m.space
	partners := make([]int, 0, 8)
	for _, pair := range m.rules.pairs {
		few, many := pair.a, pair.b
		if len(m.store.OfType(many)) < len(m.store.OfType(few)) {
			few, many = many, few
		}
		if few == t {
			partners = append(partners, many)
		}
	}
	if len(partners) == 0 {
		return
	}
	for _, e := range m.store.OfType(t) {
		body := s.body(e.Slot)
		if body == nil {
			continue
		}
		s.keys = s.grid.Query(s.keys[:0], body.Bounds())
		for _, slot := range s.keys {
			if o := m.store.BySlot(slot); slices.Contains(partners, o.Type) && (o.Type != t || e.ID < o.ID) && m.overlap(e, o) {
				c, _ := m.contactOf(e, o)
				m.touching = append(m.touching, c)
			}
		}
	}
}

// tellContacts tells the game of the contacts that ended, and then of those that hold.
func (m *match) tellContacts() {
	for _, c := range m.contacts {
		if _, holds := slices.BinarySearchFunc(m.touching, c, compareContacts); !holds {
			m.notify(c, contactEnds)
		}
	}
	kept := m.touching[:0]
	for _, c := range m.touching {
		_, old := slices.BinarySearchFunc(m.contacts, c, compareContacts)
		// An earlier handler may have removed one of the two, or moved it away.
		holds := !c.gone() && (c.physical || m.overlap(c.a, c.b))
		if holds && !old {
			m.notify(c, contactStarts)
		}
		if holds {
			m.notify(c, contactLasts)
		}
		if holds || old {
			kept = append(kept, c)
		}
	}
	m.contacts, m.touching = kept, m.contacts[:0]
}

// endRemovedContacts leaves only contacts between live entities, which is all that a keyframe can name.
func (m *match) endRemovedContacts() {
	// A handler may remove more.
	for removed := 0; removed < len(m.store.Removed()); {
		removed = len(m.store.Removed())
		m.contacts = slices.DeleteFunc(m.contacts, func(c contact) bool {
			gone := c.gone()
			if gone {
				m.notify(c, contactEnds)
			}
			return gone
		})
	}
}

func (m *match) notify(c contact, stage contactStage) {
	for _, h := range c.pair.handlers {
		if h.stage == stage && (stage == contactEnds || !c.gone()) {
			m.cause = c.cause()
			h.call(&m.World, c.a, c.b)
			m.cause = cause{}
			m.settle()
		}
	}
}
