package sim

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/sim/collide"
)

// interest indexes the entities by where they are seen. It is no part of the state: it is brought
// up to date only on ticks when someone looks.
type interest struct {
	built bool
	tick  Tick
	atlas atlas
	marks marks
	pins  []pin
	// ids gives each rank's ID, and ranks each slot's rank.
	ids   []entity.ID
	ranks []uint32
	// everywhere lists the ranks that are in everyone's sight.
	everywhere []uint32
}

// areaOf reports false for an entity that is in everyone's sight.
func (m *match) areaOf(e *state.Entity) (collide.Rect, bool) {
	t := &m.rules.entities[e.Type]
	if t.alwaysVisible {
		return collide.Rect{}, false
	}
	if t.Collider {
		// A removed entity has left the space, so it is asked for its last body.
		if body := m.space.body(e.Slot); body != nil {
			return body.Bounds(), true
		} else if body, ok := e.Value.(collider).Collider(&m.World); ok {
			return body.Bounds(), true
		}
	}
	if t.place == nil {
		// Without this, hiding a body would show the entity to the whole room.
		return collide.Rect{Min: nowhere, Max: nowhere}, t.Collider
	}
	at := fixed.Vec{X: fixed.FromRaw(t.place.Raw(e.Mem, 0)), Y: fixed.FromRaw(t.place.Raw(e.Mem, 1))}
	return collide.Rect{Min: at, Max: at}, true
}

var nowhere = fixed.V(1<<30, 1<<30)

func (m *match) index(sight collide.Rect) {
	in := &m.interest
	if in.built && in.tick == m.tick {
		return
	}
	in.pins, in.ids, in.everywhere = in.pins[:0], in.ids[:0], in.everywhere[:0]
	in.ranks = append(in.ranks, make([]uint32, m.store.Slots()-len(in.ranks))...)
	for i, e := range m.store.All() {
		rank := uint32(i)
		in.ids, in.ranks[e.Slot] = append(in.ids, e.ID), rank
		if len(e.Layout.Sent) == 0 {
			continue
		}
		if area, placed := m.areaOf(e); !placed {
			in.everywhere = append(in.everywhere, rank)
		} else if area.Min != nowhere {
			in.pins = append(in.pins, pin{area, rank})
		}
	}
	in.marks.fit(len(in.ids))
	in.atlas.build(in.pins, extent(sight))
	in.built, in.tick = true, m.tick
}

func (m *match) allows(p Player, e *state.Entity) bool {
	return m.rules.CanSee == nil || owns(p, e) || m.rules.CanSee(&m.World, p, e.Value)
}

func owns(p Player, e *state.Entity) bool { return p.ID != 0 && e.Base.Player == p.ID }

func (m *match) Visible(dst []int, v engine.Viewer, held []entity.ID) []int {
	out, all := dst, m.store.All()
	if v.Gaze != nil {
		v.Gaze.Before = v.Gaze.Now
	}
	p, seated := m.Player(v.Player)
	if v.Player != 0 && !seated && !v.All || len(all) == 0 {
		return dst
	}
	m.read(func() {
		if v.All || m.rules.Sight == nil {
			for rank, e := range all {
				if len(e.Layout.Sent) > 0 && (v.All || m.allows(p, e)) {
					out = append(out, rank)
				}
			}
			return
		}
		sight := m.rules.Sight(&m.World, p)
		if v.Gaze != nil {
			v.Gaze.Now = engine.Area(sight)
		}
		out = m.inSight(dst, p, sight, held)
		if m.rules.CanSee != nil {
			allowed := slices.DeleteFunc(out[len(dst):], func(rank int) bool { return !m.allows(p, all[rank]) })
			out = out[:len(dst)+len(allowed)]
		}
	})
	if m.failure != nil {
		return dst
	}
	return out
}

// withMargin is the area in which an entity that was seen stays so.
func withMargin(sight collide.Rect) collide.Rect {
	return sight.Grow(sight.Max.X.Sub(sight.Min.X).DivInt(16))
}

// inSight appends, in order, the ranks of what is in the player's sight or belongs to them.
func (m *match) inSight(dst []int, p Player, sight collide.Rect, held []entity.ID) []int {
	in := &m.interest
	m.index(sight)
	in.atlas.look(&in.marks, sight, withMargin(sight))
	for _, rank := range in.everywhere {
		in.marks.mark(rank, 1, 1)
	}
	for _, e := range m.roster.owned(p.ID) {
		if len(e.Layout.Sent) > 0 {
			in.marks.mark(in.ranks[e.Slot], 1, 1)
		}
	}
	in.marks.drain(func(rank int, inner bool) {
		if !inner {
			for len(held) > 0 && held[0] < in.ids[rank] {
				held = held[1:]
			}
			if len(held) == 0 || held[0] != in.ids[rank] {
				return
			}
		}
		dst = append(dst, rank)
	})
	return dst
}

func (m *match) Sees(v engine.Viewer, e *state.Entity) (sees bool) {
	p, seated := m.Player(v.Player)
	switch {
	case len(e.Layout.Sent) == 0:
		return false
	case v.All || owns(p, e):
		return true
	case v.Player != 0 && !seated || m.phase == engine.Waiting && m.rules.info.Filtered:
		return false
	}
	m.read(func() {
		if m.rules.Sight != nil {
			if area, placed := m.areaOf(e); placed && !area.Overlaps(m.rules.Sight(&m.World, p)) {
				return
			}
		}
		sees = m.allows(p, e)
	})
	return sees
}

func (m *match) Shapes(v engine.Viewer) []engine.Shape {
	shapes := []engine.Shape{}
	add := func(id entity.ID, b *collide.Body) {
		s := engine.Shape{ID: id, Pos: [2]fixed.Num{b.Pos.X, b.Pos.Y}, Angle: b.Angle, Radius: b.Shape.Radius()}
		for _, p := range b.Shape.Points() {
			s.Points = append(s.Points, p.X, p.Y)
		}
		shapes = append(shapes, s)
	}
	// Walls may come from an asset or an option, which must stay as private as it is.
	publicOptions := len(m.rules.info.Schema.Options) == len(m.rules.options.layout.Fields)
	if v.All || publicOptions && !slices.ContainsFunc(m.assets.files, func(a engine.Asset) bool { return !a.Public }) {
		for i := range m.space.walls {
			add(0, &m.space.walls[i])
		}
	}
	for _, rank := range m.Visible(nil, v, nil) {
		e := m.store.All()[rank]
		if body := m.space.body(e.Slot); body != nil && m.knowsPlace(v, e) {
			add(e.ID, body)
		}
	}
	return shapes
}

// knowsPlace reports whether patches tell a viewer where an entity in its view is.
func (m *match) knowsPlace(v engine.Viewer, e *state.Entity) bool {
	place := m.rules.entities[e.Type].place
	switch {
	case v.All:
		return true
	case place == nil:
		return false
	case place.Audience == schema.Everyone, v.Player != 0 && e.Base.Player == v.Player:
		return true
	}
	return place.Audience == schema.Team && e.Base.Team != 0 && e.Base.Team == m.Team(v.Player)
}
