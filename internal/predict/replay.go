package predict

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
)

// advance brings the actors to a tick that is not before the head.
func (f *forecast) advance(head entity.Tick) {
	// The tick before the old head is the last that no newer command can have changed.
	checked, replaying := f.head-1, f.stale || f.dirty
	if !f.stale || checked < f.mirror.Tick() {
		checked = -1
	}
	if replaying {
		f.rewind()
	}
	for f.err == nil {
		if f.world.Tick() == checked {
			f.compare(checked)
		}
		if f.world.Tick() >= head {
			break
		}
		f.step()
	}
	if replaying {
		f.actors = slices.DeleteFunc(f.actors, func(a *actor) bool { return a.run != f.run && !f.awaits(a) })
	}
	f.head = head
}

// awaits keeps a spawn that a late command may only have put off until after the head. Unless it is gone, it rests.
func (f *forecast) awaits(a *actor) bool {
	if a.id != 0 || a.origin.seq != 0 || a.origin.tick <= f.mirror.Tick() {
		return false
	}
	a.rest()
	a.layout.Overwrite(a.prev.mem, a.next.mem)
	return true
}

func (f *forecast) find(key entity.ID) (int, bool) {
	return slices.BinarySearchFunc(f.actors, key, func(a *actor, key entity.ID) int { return cmp.Compare(a.key, key) })
}

func (f *forecast) actor(key entity.ID) *actor {
	if i, ok := f.find(key); ok {
		return f.actors[i]
	}
	return nil
}

// rewind builds the world as of the last patch.
func (f *forecast) rewind() {
	f.run++
	f.stale, f.dirty, f.applied, f.spawned = false, false, 0, f.spawned[:0]
	for _, a := range f.actors {
		a.setAside(f.head - 1)
	}
	f.world.Begin(f.exact.Scene)
	for _, held := range f.mirror.Entities() {
		own := f.exact.Has(held.ID)
		e := f.world.Add(held.Index(), held.ID, own)
		if !own {
			f.mirror.ReadEntity(held, f.mirror.Tick(), e.Value)
			continue
		}
		f.exact.Read(e.ID, e.Value, e.Mem)
		key := f.aliases.key(e.ID)
		i, known := f.find(key)
		if !known {
			f.actors = slices.Insert(f.actors, i, newActor(f.kinds[e.Type], e.Type, key))
		} else if f.actors[i].typ != e.Type {
			// After a crash, a room may give a lost ID to another entity.
			f.actors[i] = newActor(f.kinds[e.Type], e.Type, key)
		}
		f.actors[i].id = e.ID
		f.enter(f.actors[i], e, 0)
	}
}

// enter gives an actor its entity in this replay.
func (f *forecast) enter(a *actor, e *state.Entity, born entity.Tick) {
	a.src, a.run, a.born, a.ended, a.gone = e, f.run, born, 0, false
	f.capture(a)
	a.layout.Overwrite(a.prev.mem, a.next.mem)
}

func (f *forecast) capture(a *actor) {
	a.layout.Overwrite(a.next.mem, a.src.Mem)
	a.next.value.Entity().ID = a.key
	for _, c := range a.refs {
		c.SetRaw(a.next.mem, int64(f.keyOf(entity.ID(c.Raw(a.next.mem)))))
	}
}

func (f *forecast) step() {
	tick := f.world.Tick() + 1
	f.inputs = f.inputs[:0]
	// As in the room, a command waits for its tick and for those before it.
	for ; f.applied < len(f.pending) && f.pending[f.applied].Tick <= tick; f.applied++ {
		c := &f.pending[f.applied]
		f.inputs = append(f.inputs, engine.Input{Player: f.player, Seq: c.Seq, Seen: c.Seen, Type: c.Type, Values: c.Values})
	}
	if f.err = f.world.Step(f.inputs); f.err != nil {
		return
	}
	first := tick > f.furthest
	if first {
		f.furthest = tick
		f.due.Steps++
	}
	for _, e := range f.world.Store().Spawned() {
		f.cast(e, tick)
	}
	for _, a := range f.actors {
		if a.run == f.run {
			f.follow(a, tick, first)
		}
	}
	for _, ev := range f.world.Events() {
		f.fire(ev, tick)
	}
}

// cast finds the actor that an earlier replay made for a spawn, or makes one.
func (f *forecast) cast(e *state.Entity, tick entity.Tick) {
	origin := f.world.Origin(e)
	if origin.Player != f.player || f.world.Predictor(e) != f.player {
		f.spawned = append(f.spawned, 0)
		return
	}
	d := f.deed(e.Type, origin, tick)
	i := slices.IndexFunc(f.actors, func(a *actor) bool { return a.id == 0 && a.run != f.run && a.origin.is(d) })
	if i < 0 {
		i, f.actors = len(f.actors), append(f.actors, newActor(f.kinds[e.Type], e.Type, f.nextKey))
		f.nextKey++
	}
	a := f.actors[i]
	a.origin, f.spawned = d, append(f.spawned, a.key)
	f.enter(a, e, tick)
}

// follow notes what a step has made of an actor.
func (f *forecast) follow(a *actor, tick entity.Tick, first bool) {
	a.layout.Overwrite(a.prev.mem, a.next.mem)
	if a.src == nil {
		a.gone = a.fate == engine.Destroyed
		return
	}
	if !a.src.Removed || f.world.Fate(a.src) != engine.Lost {
		f.capture(a)
		if a.born == tick {
			a.layout.Overwrite(a.prev.mem, a.next.mem)
		}
		a.teleported = a.teleported || first && a.layout.Teleported(a.next.mem)
	}
	if a.src.Removed {
		// It is drawn on its way to its last place, and from the next tick on it is gone or at rest.
		a.fate, a.src, a.ended = f.world.Fate(a.src), nil, tick
		a.rest()
	}
}

// fire passes on an event, unless an earlier replay has.
func (f *forecast) fire(ev engine.Event, tick entity.Tick) {
	now := firing{f.deed(ev.Type, ev.Origin, tick), f.run}
	if i := slices.IndexFunc(f.fired, func(e firing) bool { return e.run != f.run && e.is(now.deed) }); i >= 0 {
		f.fired[i] = now
		return
	}
	f.fired = append(f.fired, now)
	f.due.Events = append(f.due.Events, copyEvent(f.info.Events[ev.Type], ev, tick, f.keyOf))
}

// copyEvent returns an event that outlasts its step, with keys for its references.
func copyEvent(l *schema.Layout, ev engine.Event, tick entity.Tick, keyOf func(entity.ID) entity.ID) Event {
	own := reflect.New(l.Go)
	own.Elem().Set(reflect.ValueOf(ev.Value).Elem())
	mem := schema.MemOf(own.Interface())
	for i := range l.Sent {
		if leaf := &l.Sent[i]; leaf.Kind == schema.Ref {
			leaf.SetRaw(mem, 0, int64(keyOf(entity.ID(leaf.Raw(mem, 0)))))
		}
	}
	return Event{Type: ev.Type, Tick: tick, Layout: l, Value: own.Interface(), Mem: mem}
}
