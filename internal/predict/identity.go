package predict

import (
	"cmp"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
)

// aliases joins the server's entities that began as predicted spawns to their keys, both ways.
type aliases struct{ keys, ids map[entity.ID]entity.ID }

func newAliases() aliases { return aliases{map[entity.ID]entity.ID{}, map[entity.ID]entity.ID{}} }

func (a aliases) add(m Match) { a.keys[m.ID], a.ids[m.Key] = m.Key, m.ID }

// keep is called before each message. So an alias outlasts its entity by one, whose events may refer to it.
func (a aliases) keep(held func(id entity.ID) bool) {
	for id, key := range a.keys {
		if !held(id) {
			delete(a.keys, id)
			delete(a.ids, key)
		}
	}
}

func (a aliases) key(id entity.ID) entity.ID { return cmp.Or(a.keys[id], id) }

func (a aliases) id(key entity.ID) entity.ID {
	if key < FirstKey {
		return key
	}
	return a.ids[key]
}

// A deed is a spawn or an event, as far as it is the same in every replay and in the room.
type deed struct {
	typ int
	// The cause is a command's number or, if that is 0, an entity's key.
	seq  uint64
	by   entity.ID
	tick entity.Tick
}

// slack is how far a late command may shift what an entity does, for that still to be the same deed.
const slack = entity.Second / 3

// is does not tell apart deeds of one cause and type. Those are paired in their order.
func (d deed) is(o deed) bool {
	return d.typ == o.typ && d.seq == o.seq && d.by == o.by && (d.seq != 0 || max(d.tick-o.tick, o.tick-d.tick) <= slack)
}

func (f *forecast) deed(typ int, o engine.Origin, tick entity.Tick) deed {
	return deed{typ, o.Seq, f.keyOf(o.By), tick}
}

// keyOf takes an ID of the server's, or of the running replay's.
func (f *forecast) keyOf(id entity.ID) entity.ID {
	if id < FirstKey {
		return f.aliases.key(id)
	}
	if n := id - FirstKey; n < entity.ID(len(f.spawned)) {
		return f.spawned[n]
	}
	return 0
}

// A firing is an event that a frame has fired, and that the server has yet to send.
type firing struct {
	deed
	// run is the last replay that emitted it.
	run int
}
