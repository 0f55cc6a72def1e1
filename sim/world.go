package sim

import (
	"iter"
	"reflect"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/sim/internal/nav"
)

// World is one room's state. Game code gets it in hooks, handlers and updates, and must not keep it.
//
// A pointer to an entity lasts until the end of the step, whatever is spawned or removed meanwhile.
// Across steps, keep the entity's ID.
type World struct {
	rules   *rules
	options any
	room    Room
	assets  roomAssets
	// revision is older than the latest only while a log that it recorded is replayed.
	revision engine.Revision

	tick   Tick
	rand   Rand
	nextID entity.ID
	store  *state.Store
	roster roster
	space  space
	grid   *Grid
	paths  *nav.Finder
	outbox outbox
	// physicsMemory is described at engine.PhysicsMemoryOf.
	physicsMemory []int64

	// cause is the game code that is running, and origins holds, by slot, what spawned each predicted entity.
	// Neither is state.
	cause   cause
	origins []engine.Origin
	// settling is set in a client's forecast, which looks at what each call of game code has done.
	settling func()
	// dice is a forecast's generator as the running code found it.
	dice Rand

	maxEntities int
	// overfull is set when a spawn is turned away.
	overfull bool
	// seen is what the running command's sender was looking at.
	seen Tick
	// readOnly is set during game code that a replay may not run, or not as often.
	readOnly bool
	// stepping is set while the store still lists the entities that were removed.
	stepping bool
	scratch  []any
}

// Tick is the number of the step that is running.
func (w *World) Tick() Tick { return w.tick }

// Rand returns the room's seeded generator. Its state is saved, and never sent to players.
func (w *World) Rand() *Rand {
	w.mustChange()
	return &w.rand
}

func (w *World) mustChange() {
	if w.readOnly {
		panic("sim: Collider, Walls, Grid.Start, Sight and CanSee may only read the world: make this change in an Update or a hook")
	}
}

// anyType stands for entity.Base, which matches every type.
const anyType = -1

func typeOf[T any](w *World) int {
	t := w.rules.typeIndex(reflect.TypeFor[T]())
	if _, isBase := any((*T)(nil)).(*entity.Base); t < 0 && !isBase {
		panic(unregistered[T]("RegisterEntity"))
	}
	return t
}

// lend hands an entity to game code, which may move it.
func lend[T any](w *World, e *state.Entity) *T {
	w.touch(e)
	if v, ok := any(e.Value).(*T); ok {
		return v
	}
	return any(e.Base).(*T)
}

// Spawn adds an entity with these values and a new ID. It is first updated in the next step.
//
// If the room is at its limit of entities, the result has ID 0 and is not in the world. The
// sender of the running command is told, the server counts and logs it, and a simtest fails.
func Spawn[T any](w *World, values T) *T {
	w.mustChange()
	t := typeOf[T](w)
	if t == anyType {
		panic(unregistered[T]("RegisterEntity"))
	}
	if len(w.store.All())-len(w.store.Removed()) >= w.maxEntities {
		w.overfull = true
		w.outbox.lose(engine.Loss{Kind: engine.LostSpawn, Type: w.rules.entities[t].Name, Limit: w.maxEntities})
		outside := new(T)
		*outside = values
		any(outside).(entity.Any).Entity().ID = 0
		return outside
	}
	e := w.store.Add(t, w.nextID)
	w.nextID++
	v := lend[T](w, e)
	*v = values
	e.Base.ID = e.ID
	w.roster.own(e)
	if e.Layout.Predicted {
		w.setOrigin(e, w.origin())
	}
	return v
}

// SpawnFor is [Spawn] for an entity that belongs to a player, and to their team.
func SpawnFor[T any](w *World, p Player, values T) *T {
	v := Spawn(w, values)
	base := any(v).(entity.Any).Entity()
	base.Player, base.Team = p.ID, w.roster.team(p.ID)
	if e := w.store.Get(base.ID); e != nil {
		w.roster.own(e)
	}
	return v
}

// Remove takes an entity out of the world at once: it gets no more updates, contacts or query hits.
// An ID that is not in the world is passed over.
func (w *World) Remove(id entity.ID) {
	w.mustChange()
	if e := w.store.Get(id); e != nil {
		w.remove(e)
	}
}

func (w *World) remove(e *state.Entity) {
	w.store.Remove(e)
	w.space.drop(e.Slot)
}

// Get returns the entity with this ID, if it is in the world and is a T.
// Here and in the other look-ups and queries, entity.Base as T matches every type.
func Get[T any](w *World, id entity.ID) (*T, bool) {
	t := typeOf[T](w)
	if e := w.store.Get(id); e != nil && (e.Type == t || t == anyType) {
		return lend[T](w, e), true
	}
	return nil, false
}

// Entity returns the entity with this ID, for a type switch, or nil if it is not in the world.
func (w *World) Entity(id entity.ID) entity.Any {
	e := w.store.Get(id)
	if e == nil {
		return nil
	}
	w.touch(e)
	return e.Value
}

// Of returns the player's T: the oldest, if they own several.
func Of[T any](w *World, p Player) (*T, bool) {
	t := typeOf[T](w)
	if p.ID == 0 {
		return nil, false
	}
	// The second list finds an entity that the game gave to the player earlier in this step.
	for _, list := range [...][]*state.Entity{w.roster.owned(p.ID), w.ofType(t)} {
		for _, e := range list {
			if !e.Removed && e.Base.Player == p.ID && (e.Type == t || t == anyType) {
				return lend[T](w, e), true
			}
		}
	}
	return nil, false
}

// All yields every T in ID order. The loop may spawn and remove; what it spawns is not yielded.
func All[T any](w *World) iter.Seq[*T] {
	return func(yield func(*T) bool) { each(w, w.ofType(typeOf[T](w)), yield) }
}

// Count returns how many entities are a T.
func Count[T any](w *World) int {
	t := typeOf[T](w)
	n := len(w.ofType(t))
	for _, e := range w.store.Removed() {
		if w.stepping && (e.Type == t || t == anyType) {
			n--
		}
	}
	return n
}

func each[T any](w *World, list []*state.Entity, yield func(*T) bool) {
	for _, e := range list {
		if !e.Removed && !yield(lend[T](w, e)) {
			return
		}
	}
}

func (w *World) ofType(t int) []*state.Entity {
	if t == anyType {
		return w.store.All()
	}
	return w.store.OfType(t)
}

// Scratch returns the room's one T, for memory that is costly to make, such as a large table.
// It may be replaced by a zero T between any two steps, so it must hold no state.
func Scratch[T any](w *World) *T {
	for _, s := range w.scratch {
		if v, ok := s.(*T); ok {
			return v
		}
	}
	v := new(T)
	w.scratch = append(w.scratch, v)
	return v
}
