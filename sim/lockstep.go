package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
)

// checkLockstep refuses a lockstep room to a game that hides anything, or that cannot roll back.
func (r *rules) checkLockstep(room Room) error {
	if !room.Lockstep {
		return nil
	}
	if r.Physics.New != nil {
		return fmt.Errorf("a Lockstep room rolls back on any tick, and %w", errPhysicsCopy)
	}
	if hidden := r.hiddenState(); len(hidden) > 0 {
		return fmt.Errorf("a Lockstep room gives every client the whole world, and the game hides %s: stop hiding that, or leave Lockstep off", strings.Join(hidden, "; "))
	}
	if hidden := r.hiddenInputs(); len(hidden) > 0 && !room.PublicInputs {
		return fmt.Errorf("a Lockstep room gives every client all inputs, and that includes %s: set Room.PublicInputs if they hold no secret", strings.Join(hidden, "; "))
	}
	return nil
}

func (r *rules) hiddenState() (hidden []string) {
	if r.Sight != nil {
		hidden = append(hidden, "what is out of Game.Sight")
	}
	if r.CanSee != nil {
		hidden = append(hidden, "entities with Game.CanSee")
	}
	if r.Grid.CanSee != nil {
		hidden = append(hidden, "cells with Game.Grid.CanSee")
	}
	for _, l := range slices.Concat(r.info.Entities, r.info.Events, r.info.Commands) {
		if i := slices.IndexFunc(l.Sent, func(leaf schema.Leaf) bool { return leaf.Audience != schema.Everyone }); i >= 0 {
			hidden = append(hidden, fmt.Sprintf("the field %s.%s", l.Name, l.Sent[i].Path))
		}
	}
	for _, f := range r.options.layout.Fields {
		if f.Audience != schema.Everyone {
			hidden = append(hidden, "the option "+f.Name)
		}
	}
	if i := slices.IndexFunc(r.info.Assets, func(a engine.Asset) bool { return !a.Public }); i >= 0 {
		hidden = append(hidden, fmt.Sprintf("the file %s, which is not Public", r.info.Assets[i].Name))
	}
	return hidden
}

// hiddenInputs lists the inputs that other rooms show to no client but through their effects.
func (r *rules) hiddenInputs() (hidden []string) {
	if len(r.params.Fields) > 0 {
		hidden = append(hidden, "each player's join parameters")
	}
	if r.joinData != nil {
		hidden = append(hidden, "each player's join data")
	}
	for _, c := range r.commands {
		if c.Server && c.Name != engine.EditCommand {
			hidden = append(hidden, "the server command "+c.Name)
		}
	}
	return hidden
}

// checkAudience catches the one way of hiding that shows only when the game runs.
func (w *World) checkAudience(to Audience) {
	if w.room.Lockstep && (to.to.Kind == engine.ToPlayer || to.to.Kind == engine.ToTeam) {
		panic("sim: every client of a Lockstep room works out every event, so none can be for one player or team: use Emit, and name them in a field")
	}
}

func (m *match) MaxEntities() int { return m.maxEntities }

func (m *match) NoteCauses(list *[]engine.Cause) { m.causes = list }

// noteCause begins a stretch of the step, in the place of the last one if nothing came of that.
func (m *match) noteCause(c engine.Cause) {
	c.Spawns, c.Events = len(m.store.Spawned()), len(m.outbox.events)
	list := *m.causes
	if n := len(list); n > 0 && list[n-1].Spawns == c.Spawns && list[n-1].Events == c.Events {
		list = list[:n-1]
	}
	*m.causes = append(list, c)
}
