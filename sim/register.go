package sim

import (
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/sim/collide"
)

// A registry holds what the Register functions have been told.
type registry struct {
	mistakes []error
	entities []entityType
	commands []commandType
	events   []eventType
	contacts []contactHandler
	assets   []*asset
	levels   *levels
	options  optionsType
	params   *schema.Layout
	joinData reflect.Type
	queues   map[string]engine.Queue
}

type (
	updater  interface{ Update(w *World, dt fixed.Num) }
	collider interface {
		Collider(w *World) (collide.Body, bool)
	}
)

type entityType struct {
	*schema.Layout
	make                   func(n int) []entity.Any
	place                  *schema.Leaf
	updates                bool
	alwaysVisible, rewound bool
	// private is set if some sent field is not for everyone.
	private bool
}

type commandType struct {
	*schema.Layout
	new    func() any
	handle func(w *World, p Player, command any) error
}

type eventType struct {
	*schema.Layout
	new func() any
}

// layoutOf returns nil, and notes the mistake, if T cannot play the role.
func layoutOf[T any](g *Game, role schema.Role) *schema.Layout {
	l, err := schema.Of(reflect.TypeFor[T](), role)
	if err != nil {
		g.failf("%w", err)
	}
	return l
}

// Trait is an option of [RegisterEntity]. Commands and events take [Predicted] alone.
type Trait uint8

const (
	// AlwaysVisible puts the type in everyone's sight, however far away.
	AlwaysVisible Trait = iota + 1
	// Rewound keeps the type's past colliders, for as long as Room.Rewind says.
	Rewound
	// Predicted lets a player's client run the game's code ahead of the server: the handler of a command,
	// and the Update and contacts of an entity that the player owns or that their predicted code spawned
	// for nobody. An event fires on the client that causes it, at once and not again.
	//
	// That client is sent the entity's exact values, with every field that is not tagged sync:"-".
	// The mark changes no result, so it needs no new rules version.
	Predicted
)

// marked reports whether a command or an event is predicted.
func marked(g *Game, name string, traits []Trait) bool {
	if slices.ContainsFunc(traits, func(t Trait) bool { return t != Predicted }) {
		g.failf("%s is no entity, so its only trait can be sim.Predicted", name)
	}
	return len(traits) > 0
}

// RegisterEntity declares T, a struct that embeds entity.Base, as a type of entity. See package
// entity for its fields and tags. A type with no sync tag is never sent. *T may have these methods:
//
//	Update(w *sim.World, dt fixed.Num)          // called once a step, in ID order
//	Collider(w *sim.World) (collide.Body, bool) // its body, if it has one now; must change nothing
func RegisterEntity[T any](g *Game, traits ...Trait) {
	l := layoutOf[T](g, schema.AsEntity)
	if l == nil {
		return
	}
	t := entityType{
		Layout: l, place: l.Place(), make: makeEntities[T], private: isPrivate(l),
		alwaysVisible: slices.Contains(traits, AlwaysVisible), rewound: slices.Contains(traits, Rewound),
	}
	l.Predicted = slices.Contains(traits, Predicted)
	var p any = new(T)
	_, t.updates = p.(updater)
	_, l.Collider = p.(collider)
	_, isEntity := p.(entity.Any)
	_, hasUpdate := reflect.TypeOf(p).MethodByName("Update")
	_, hasCollider := reflect.TypeOf(p).MethodByName("Collider")
	_, byValue := l.Go.MethodByName("Update")
	switch {
	case !isEntity:
		g.failf("%s has a field or method named Entity, which hides that of entity.Base: rename it", l.Name)
	case byValue:
		g.failf("%s.Update has a value receiver, so its changes would be lost: declare it on *%[1]s", l.Name)
	case hasUpdate && !t.updates:
		g.failf("%s.Update would never be called: declare it as Update(w *sim.World, dt fixed.Num)", l.Name)
	case hasCollider && !l.Collider:
		g.failf("%s.Collider would never be called: declare it as Collider(w *sim.World) (collide.Body, bool)", l.Name)
	case t.rewound && !l.Collider:
		g.failf("%s is Rewound but has no Collider method", l.Name)
	case l.Predicted && len(l.Sent) == 0:
		g.failf("%s is Predicted but is never sent: give one of its fields a sync tag", l.Name)
	case l.Name == "" || slices.ContainsFunc(g.entities, func(o entityType) bool { return o.Name == l.Name }):
		g.failf("%s needs a name that no other entity type has", l.Go)
	default:
		g.entities = append(g.entities, t)
	}
}

// RegisterCommand declares the struct T as something that a player does once, such as a shot.
// Its values are checked against the ranges in its tags before handle sees them. An error from
// handle goes back to the sender; it undoes nothing.
func RegisterCommand[T any](g *Game, name string, handle func(w *World, p Player, command T) error, traits ...Trait) {
	registerCommand(g, name, schema.AsMessage, handle).Predicted = marked(g, name, traits)
}

// RegisterHeldCommand is RegisterCommand for the position of an input, such as the direction to walk
// in. Clients send it when it changes and again after a reconnection, so handle should only store it.
func RegisterHeldCommand[T any](g *Game, name string, handle func(w *World, p Player, command T) error, traits ...Trait) {
	l := registerCommand(g, name, schema.AsMessage, handle)
	l.Held, l.Predicted = true, marked(g, name, traits)
}

// RegisterServerCommand declares a command that only a back end can send, from Go or through the
// admin API. It is recorded like any other.
func RegisterServerCommand[T any](g *Game, name string, handle func(w *World, command T) error) {
	registerCommand(g, name, schema.AsServerMessage, func(w *World, _ Player, command T) error { return handle(w, command) }).Server = true
}

func registerCommand[T any](g *Game, name string, role schema.Role, handle func(*World, Player, T) error) *schema.Layout {
	l := layoutOf[T](g, role)
	if l == nil {
		return &schema.Layout{}
	}
	if !isName(name) || slices.ContainsFunc(g.commands, func(c commandType) bool { return c.Name == name || c.Go == l.Go }) {
		g.failf("command %q needs a type of its own, and a name of its own in letters, digits, - and _", name)
	}
	l.Name = name
	// Clipping lets a copy of a Game, such as simtest makes, add commands of its own.
	g.commands = append(slices.Clip(g.commands), commandType{
		Layout: l,
		new:    func() any { return new(T) },
		handle: func(w *World, p Player, command any) error { return handle(w, p, *command.(*T)) },
	})
	return l
}

// RegisterEvent declares the struct T as something that can happen, for [Emit] and [EmitTo].
// Clients know it by its type's name.
func RegisterEvent[T any](g *Game, traits ...Trait) {
	l := layoutOf[T](g, schema.AsServerMessage)
	if l == nil {
		return
	}
	if l.Name == "" || slices.ContainsFunc(g.events, func(o eventType) bool { return o.Name == l.Name }) {
		g.failf("%s needs a name that no other event has", l.Go)
	}
	l.Predicted = marked(g, l.Name, traits)
	g.events = append(g.events, eventType{l, func() any { return new(T) }})
}

func makeEntities[T any](n int) []entity.Any {
	values, pointers := make([]T, n), make([]entity.Any, n)
	for i := range values {
		pointers[i] = any(&values[i]).(entity.Any)
	}
	return pointers
}
