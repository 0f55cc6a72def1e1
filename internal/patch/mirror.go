package patch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Mirror is a client's copy of what it may see. It is an [entity.View], and is safe on hostile bytes.
type Mirror struct {
	entities, events, commands []*shape
	player                     entity.PlayerID
	options                    json.RawMessage

	synced bool // a snapshot has been applied, and no error has followed
	tick   entity.Tick
	ack    wire.Ack
	top    entity.ID
	all    []*Entity // in ID order
	cells  int       // in all entities that the mirror has made
	grid   entity.Grid

	update  Update
	spare   []*Entity
	free    [][]*Entity // by type
	retired []*Entity   // free after the next Apply
	scratch interval    // the events' values

	bindings []*binding
	decoded  any // the options, as last asked for
}

// An Entity is one entity in a Mirror.
type Entity struct {
	entity.Base
	// Level is the narrowest audience whose fields the client gets.
	Level schema.Audience
	Value

	gone bool
}

// A Value is the fields of an entity or an event.
type Value struct {
	shape *shape
	values
}

// Type describes the value.
func (v Value) Type() *schema.Type { return v.shape.Type }

// Index is the place of the value's type in the schema.
func (v Value) Index() int { return v.shape.index }

// An Update is what one snapshot or patch did. It and all that it points to last until the next Apply.
type Update struct {
	Snapshot bool
	Lost     bool // events were lost before this snapshot
	Grid     bool // it had news of the grid
	Added    []Addition
	Changed  []Change
	Removed  []Removal
	Events   []Event
}

// An Addition is an entity that was spawned or came into view.
type Addition struct {
	*Entity
	Spawned bool
	Tick    entity.Tick
}

// A Change is to an entity that the mirror held already.
type Change struct {
	*Entity
	Old *Entity
	// Fields has a bit for each top-level field that differs. It is 0 if only the player or the team does.
	Fields     uint32
	Teleported bool
}

// A Removal is an entity that was destroyed or left the view.
type Removal struct {
	*Entity
	Destroyed bool
	Tick      entity.Tick
}

// An Event is something that happened on a tick.
type Event struct {
	Value
	Tick entity.Tick
}

// NewMirror returns an empty mirror for what a join gave: the schema, the client's player and the public options.
func NewMirror(game *schema.Game, player entity.PlayerID, options json.RawMessage) (*Mirror, error) {
	m := &Mirror{player: player, options: options, free: make([][]*Entity, len(game.Entities))}
	var errs [3]error
	m.entities, errs[0] = shapesOf(game.Entities)
	m.events, errs[1] = shapesOf(game.Events)
	m.commands, errs[2] = shapesOf(game.Commands)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("bad schema: %w", err)
	}
	return m, nil
}

// Tick is the tick of the last snapshot or patch.
func (m *Mirror) Tick() entity.Tick { return m.tick }

// Player is the client's player.
func (m *Mirror) Player() entity.PlayerID { return m.player }

// Ack is the last acknowledgement.
func (m *Mirror) Ack() wire.Ack { return m.ack }

// Entities lists what the mirror holds, in ID order. The slice lasts until the next Apply.
func (m *Mirror) Entities() []*Entity { return m.all }

// Get returns an entity, or nil.
func (m *Mirror) Get(id entity.ID) *Entity { return search(m.all, id) }

func search(sorted []*Entity, id entity.ID) *Entity {
	lo, hi := 0, len(sorted)
	for lo < hi {
		if mid := (lo + hi) / 2; sorted[mid].ID < id {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	if lo == len(sorted) || sorted[lo].ID != id {
		return nil
	}
	return sorted[lo]
}

// IDs yields the IDs of one player's entities, or of all if player is 0.
func (m *Mirror) IDs(player entity.PlayerID) iter.Seq[entity.ID] {
	return func(yield func(entity.ID) bool) {
		for _, e := range m.all {
			if (player == 0 || e.Player == player) && !yield(e.ID) {
				return
			}
		}
	}
}

// Checksum is what the server's checksum should be, after the messages applied so far.
func (m *Mirror) Checksum() wire.Checksum {
	c := wire.Checksum{Tick: m.tick}
	for _, e := range m.all {
		c.Sum += e.shape.digest(e.Base, e.Level, e.values)
	}
	return c
}

// Leaves gives the wire values by leaf path, without the top-level fields above an audience: a bool, a string, an int64, a uint64,
// or an []int64 for a vec (x, y) or a motion (x, y, vx, vy, and the tick of x and y, which is 0 at rest).
func (v Value) Leaves(level schema.Audience) map[string]any {
	out := map[string]any{}
	for i := range v.shape.leaves {
		switch l := &v.shape.leaves[i]; {
		case v.shape.fields[l.Field].audience > level:
		case l.Kind == schema.String:
			out[l.Path] = v.texts[l.at]
		case l.Kind == schema.Bool || l.Kind == schema.Uint64:
			out[l.Path] = l.Kind.Value(v.cells[l.at])
		case l.width == 1:
			out[l.Path] = v.cells[l.at]
		default:
			out[l.Path] = slices.Clone(l.of(v.values)[:min(l.width, cellJumps)])
		}
	}
	return out
}
