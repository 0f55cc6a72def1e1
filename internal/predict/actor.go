package predict

import (
	"math"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
)

// fadeTicks is the time constant with which a correction fades: 100 ms.
const fadeTicks = float64(entity.Second) / 10

// A kind says which of an entity type's cells need more than copying.
type kind struct {
	layout *schema.Layout
	refs   []schema.Cell
	// places are the sent motions, or else the vec that says where the entity is.
	places []place
	// smooth lists the other cells that are drawn between two ticks.
	smooth []schema.Cell
}

// A place is a position, by the index in the layout's Cells of its x.
type place struct {
	path   string
	x      int
	motion bool
}

func newKind(l *schema.Layout) *kind {
	k := &kind{layout: l}
	cells := map[string]int{}
	for i, c := range l.Cells {
		if cells[c.Path] = i; i > 0 && c.Kind == schema.Ref {
			k.refs = append(k.refs, c)
		}
	}
	for i := range l.Sent {
		switch leaf := &l.Sent[i]; {
		case leaf.Kind == schema.Motion:
			k.places = append(k.places, place{leaf.Path + ".pos", cells[leaf.Path+".pos.x"], true})
		case leaf == l.Place():
			k.places = append(k.places, place{leaf.Path, cells[leaf.Path+".x"], false})
		case leaf.Threshold.IsZero() || l.Fields[leaf.Field].Kind == schema.Array:
		case leaf.Kind == schema.Vec:
			k.smooth = append(k.smooth, l.Cells[cells[leaf.Path+".x"]:][:2]...)
		case leaf.Kind == schema.Num || leaf.Kind == schema.Angle:
			k.smooth = append(k.smooth, l.Cells[cells[leaf.Path]])
		}
	}
	return k
}

// A pose is a copy of an entity.
type pose struct {
	value entity.Any
	mem   schema.Mem
}

// An actor is one predicted entity, through all the replays that have it.
type actor struct {
	*kind
	typ     int
	key, id entity.ID
	origin  deed // of a predicted spawn

	// run is the last replay that had it. There, src is its entity until that is removed, born the tick
	// of its spawn or 0, and ended that of its removal or 0.
	run         int
	src         *state.Entity
	born, ended entity.Tick
	fate        engine.Fate
	gone        bool
	// lasted is the age at which a frame first left out a predicted spawn as destroyed, or 0.
	lasted entity.Tick

	// next is at the world's tick and prev at the one before. was is the replay before's prev.
	prev, next, was, shown        pose
	wasAlive, wasGone, wasResting bool
	// offsets holds what is left of past corrections, in raw units, for each place.
	offsets [][2]float64
	// jumped is set by the server's teleport until the next comparison, and teleported by any until the next frame.
	jumped, teleported bool
}

func newActor(k *kind, typ int, key entity.ID) *actor {
	a := &actor{kind: k, typ: typ, key: key, offsets: make([][2]float64, len(k.places))}
	for _, p := range [...]*pose{&a.prev, &a.next, &a.was, &a.shown} {
		p.value = reflect.New(k.layout.Go).Interface().(entity.Any)
		p.mem = schema.MemOf(p.value)
	}
	return a
}

// setAside keeps what the last replay made of a tick, for the next to be compared with.
func (a *actor) setAside(tick entity.Tick) {
	a.was, a.prev, a.src = a.prev, a.was, nil
	a.wasAlive, a.wasGone = a.born <= tick && (a.ended == 0 || a.ended > tick), a.gone
	a.wasResting = a.ended != 0 && !a.wasAlive && !a.gone
}

// over reports whether a frame is to leave the actor out. A spawn whose command ran late lives on after its end has
// been shown, and comes back only if it clearly outlives the prediction.
func (a *actor) over(head entity.Tick) bool {
	switch age := head - a.origin.tick; {
	case !a.gone && age > a.lasted+slack:
		a.lasted = 0
	case a.gone && a.lasted == 0 && a.key >= FirstKey:
		a.lasted = max(a.ended-a.origin.tick, 1)
	}
	return a.gone || a.lasted != 0
}

func (a *actor) rest() {
	a.layout.ClearTeleports(a.next.mem)
	for _, i := range a.layout.MotionCells {
		a.layout.Cells[i+2].SetRaw(a.next.mem, 0)
		a.layout.Cells[i+3].SetRaw(a.next.mem, 0)
	}
}

// show poses the actor a fraction of the way from prev to next, and keeps a part of its offsets.
func (a *actor) show(fraction, kept float64) Entity {
	l, mem := a.layout, a.shown.mem
	l.Overwrite(mem, a.next.mem)
	l.ClearTeleports(mem)
	if l.Teleported(a.next.mem) {
		fraction = 1
		clear(a.offsets)
	}
	between := func(c schema.Cell) int64 {
		to := c.Raw(a.next.mem)
		way := to - c.Raw(a.prev.mem)
		if c.Kind == schema.Angle {
			way = int64(int32(way))
		}
		return to - int64(float64(way)*(1-fraction))
	}
	for _, c := range a.smooth {
		c.SetRaw(mem, between(c))
	}
	for i, p := range a.places {
		for axis, c := range l.Cells[p.x : p.x+2] {
			a.offsets[i][axis] *= kept
			c.SetRaw(mem, between(c)+int64(math.Round(a.offsets[i][axis])))
		}
	}
	e := Entity{Key: a.key, ID: a.id, Type: a.typ, Layout: l, Value: a.shown.value, Mem: mem, Teleported: a.teleported}
	a.teleported = false
	return e
}

func (k *kind) placeAt(cell int) int {
	return slices.IndexFunc(k.places, func(p place) bool { return p.x == cell })
}
