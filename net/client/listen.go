package client

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/schema"
)

type listeners struct {
	add      []func(subject, Arrival)
	change   []func(patch.Change)
	event    []func(patch.Event)
	foreseen []func(*predict.Event)
	remove   []func(subject, Departure)
}

// A subject is an entity of the mirror's, with the tick to reckon it to, or else a predicted one.
type subject struct {
	held  *patch.Entity
	tick  entity.Tick
	ahead *predict.Entity
}

func (s subject) is(name string) bool {
	if s.ahead != nil {
		return s.ahead.Layout.Name == name
	}
	return s.held.Type().Name == name
}

// tell puts events before removals, so that an event can still be matched to what it is about.
func (l *listeners) tell(u *patch.Update, tick entity.Tick) {
	for _, a := range u.Added {
		l.tellAdd(subject{held: a.Entity, tick: tick}, Arrival{Spawned: a.Spawned, Tick: a.Tick})
	}
	tellEach(l.change, u.Changed)
	tellEach(l.event, u.Events)
	for _, gone := range u.Removed {
		l.tellRemove(subject{held: gone.Entity, tick: gone.Tick}, Departure{Destroyed: gone.Destroyed, Tick: gone.Tick})
	}
}

func (l *listeners) tellAdd(s subject, how Arrival) {
	for _, f := range l.add {
		f(s, how)
	}
}

func (l *listeners) tellRemove(s subject, how Departure) {
	for _, f := range l.remove {
		f(s, how)
	}
}

func tellEach[T any](listeners []func(T), items []T) {
	for _, item := range items {
		for _, f := range listeners {
			f(item)
		}
	}
}

// mustLayout panics at registration, and not when the first T arrives.
func mustLayout[T any](role schema.Role) *schema.Layout {
	layout, err := patch.LayoutOf(reflect.TypeFor[T](), role)
	if err != nil {
		panic(fmt.Errorf("client: %w", err))
	}
	return layout
}

// An Arrival says how an entity came to be in view.
type Arrival struct {
	Spawned bool // and did not just come into view
	Tick    entity.Tick
	// Predicted is set for what [Room.Frame] tells of ahead of the server. Tick is then the last patch's.
	Predicted bool
}

// A Change is an entity before and after a patch, both with positions as of that patch's tick.
type Change[T any] struct {
	Old, New T
	// Teleported says not to draw the way between the two.
	Teleported bool
}

// A Departure says how an entity came to be out of view.
type Departure struct {
	Destroyed bool // and did not just leave the view
	Tick      entity.Tick
	// Predicted is as in [Arrival]. It is also set for a predicted spawn that the server has refused.
	Predicted bool
}

// OnAdd calls f for each T that is spawned or comes into view from now on.
//
// T stands for the game's entity type of the same name, as in [entity.View]. It must be a struct that a game could
// register, or OnAdd panics. Within a patch, callbacks hear of adds, then changes, then events and then removals. By
// then the view holds the whole patch.
func OnAdd[T any](r *Room, f func(e T, how Arrival)) {
	name := mustLayout[T](schema.AsEntity).Name
	r.listeners.add = append(r.listeners.add, func(s subject, how Arrival) {
		if s.is(name) {
			f(read[T](r, s), how)
		}
	})
}

// OnChange calls f when a T changes, or only when one of the named fields does. The names are those in T's sync tags.
// Straight flight is no change.
func OnChange[T any](r *Room, f func(Change[T]), fields ...string) {
	layout := mustLayout[T](schema.AsEntity)
	var names []string
	for _, field := range layout.Fields {
		names = append(names, field.Name)
	}
	for _, name := range fields {
		if !slices.Contains(names, name) {
			panic(fmt.Sprintf("client: %s has no sent field %q: use one of %v", layout.Name, name, names))
		}
	}
	r.listeners.change = append(r.listeners.change, func(c patch.Change) {
		if c.Type().Name != layout.Name {
			return
		}
		wanted := len(fields) == 0
		for i := range c.Type().Fields {
			wanted = wanted || c.Fields>>i&1 != 0 && slices.Contains(fields, c.Type().Fields[i].Name)
		}
		if tick := r.mirror.Tick(); wanted {
			f(Change[T]{read[T](r, subject{held: c.Old, tick: tick}), read[T](r, subject{held: c.Entity, tick: tick}), c.Teleported})
		}
	})
}

// OnRemove calls f for each T that is destroyed or leaves the view. Its position is as of that tick.
func OnRemove[T any](r *Room, f func(e T, how Departure)) {
	name := mustLayout[T](schema.AsEntity).Name
	r.listeners.remove = append(r.listeners.remove, func(s subject, how Departure) {
		if s.is(name) {
			f(read[T](r, s), how)
		}
	})
}

// OnEvent calls f for each event of the game's type that has T's name.
func OnEvent[T any](r *Room, f func(event T, tick entity.Tick)) {
	name := mustLayout[T](schema.AsMessage).Name
	r.listeners.event = append(r.listeners.event, func(ev patch.Event) {
		if ev.Type().Name == name {
			var event T
			r.mirror.ReadEvent(ev, &event)
			if p := r.predicting(); p != nil {
				predict.Rename(&event, schema.AsMessage, p.core.Key)
			}
			f(event, ev.Tick)
		}
	})
	r.listeners.foreseen = append(r.listeners.foreseen, func(ev *predict.Event) {
		var event T
		if ev.Read(&event) {
			f(event, ev.Tick)
		}
	})
}

func read[T any](r *Room, s subject) (value T) {
	if s.ahead != nil {
		s.ahead.Read(&value)
		return value
	}
	r.mirror.ReadEntity(s.held, s.tick, &value)
	if p := r.predicting(); p != nil {
		predict.Rename(&value, schema.AsEntity, p.core.Key)
	}
	return value
}
