package sim

import (
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/zeebo/xxh3"
)

// A cause is a predicted command, or an entity whose Update or contact is running. It holds no pointer, since it is
// set for every Update.
type cause struct {
	seq    uint64
	player entity.PlayerID
	// slot is one more than the entity's, or 0 for none.
	slot int32
}

// cause chooses by what the clients of both entities can see, so that they and the room agree.
func (c *contact) cause() cause {
	if !c.a.Layout.Predicted || c.a.Base.Player == 0 && c.b.Layout.Predicted && c.b.Base.Player != 0 {
		return cause{slot: c.b.Slot + 1}
	}
	return cause{slot: c.a.Slot + 1}
}

// origin describes the running code, if some client predicts it.
func (w *World) origin() engine.Origin {
	if w.cause.slot == 0 {
		return engine.Origin{Player: w.cause.player, Seq: w.cause.seq}
	}
	e := w.store.BySlot(w.cause.slot - 1)
	if p := w.predictor(e); p != 0 {
		return engine.Origin{Player: p, By: e.ID}
	}
	return engine.Origin{}
}

func (w *World) setOrigin(e *state.Entity, o engine.Origin) {
	if n := w.store.Slots(); n > len(w.origins) {
		w.origins = append(w.origins, make([]engine.Origin, n-len(w.origins))...)
	}
	w.origins[e.Slot] = o
}

// noteOwner ends a spawner's claim on an entity that another player has got. If that one lets go of it, its unsent
// fields may still hold what is theirs.
func (w *World) noteOwner(e *state.Entity) {
	if p := w.originOf(e).Player; p != 0 && p != e.Base.Player {
		w.origins[e.Slot] = engine.Origin{}
	}
}

func (w *World) originOf(e *state.Entity) engine.Origin {
	if !e.Layout.Predicted || int(e.Slot) >= len(w.origins) {
		return engine.Origin{}
	}
	return w.origins[e.Slot]
}

func (w *World) predictor(e *state.Entity) entity.PlayerID {
	switch {
	case !e.Layout.Predicted:
		return 0
	case e.Base.Player != 0:
		return e.Base.Player
	case w.rules.entities[e.Type].private:
		// Its spawner has no right to the fields that are for an owner or a team.
		return 0
	}
	return w.originOf(e).Player
}

func (m *match) Predictor(e *state.Entity) entity.PlayerID { return m.predictor(e) }
func (m *match) Origin(e *state.Entity) engine.Origin      { return m.originOf(e) }

func isPrivate(l *schema.Layout) bool {
	return slices.ContainsFunc(l.Sent, func(leaf schema.Leaf) bool { return leaf.Audience != schema.Everyone })
}

func (r *rules) checkMarks() {
	if slices.ContainsFunc(r.entities, func(t entityType) bool { return t.Predicted }) {
		return
	}
	for _, c := range r.commands {
		if c.Predicted {
			r.failf("command %q is Predicted, and no entity is: pass sim.Predicted to RegisterEntity for those that it changes", c.Name)
		}
	}
}

func buildOf(info *engine.Info) uint32 {
	b := slices.Clone(info.SchemaJSON)
	for _, l := range slices.Concat(info.Entities, info.Commands, info.Events) {
		if !l.Predicted {
			continue
		}
		b = append(b, l.Name...)
		for _, c := range l.Cells {
			b = fmt.Append(b, c.Path, c.Kind, c.Secret)
		}
	}
	return uint32(xxh3.Hash(b))
}
