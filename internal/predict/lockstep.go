package predict

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/lockstep"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/internal/wire"
)

// A wholeWorld is the source in a lockstep room. Its actors are all the entities that clients are sent.
type wholeWorld struct {
	info    *engine.Info
	player  entity.PlayerID
	kinds   []*kind
	replica *lockstep.Replica
	lead    *lockstep.Lead // nil for a spectator, who has no reason to run ahead
	stopped error

	actors  []*actor // in the order of their keys
	byKey   map[entity.ID]*actor
	aliases aliases
	// jumps has, by key, the tick by which each entity had made a teleport that the server has yet to confirm. A rollback
	// may send it elsewhere, and then the way between the two places must not be drawn.
	jumps map[entity.ID]entity.Tick
	news  *News // of the message being received

	// head is the tick that the actors are at, or 0. run counts how often they were brought to one.
	head entity.Tick
	run  int
	at   float64
	// heard is set by a message since the last frame, and commanded by a command.
	heard, commanded bool
	due              Frame
}

func newWholeWorld(rules engine.Rules, cfg Config) *wholeWorld {
	w := &wholeWorld{
		info: rules.Info(), player: cfg.Player, replica: lockstep.NewReplica(rules, cfg.Player, cfg.Fetched),
		byKey: map[entity.ID]*actor{}, aliases: newAliases(), jumps: map[entity.ID]entity.Tick{},
	}
	for _, l := range w.info.Entities {
		w.kinds = append(w.kinds, newKind(l))
	}
	if cfg.Player != 0 {
		w.lead = lockstep.NewLead(w.replica, lockstep.LeadConfig{FirstKey: FirstKey, Matched: w.match, Emitted: w.fire})
	}
	return w
}

func (w *wholeWorld) receive(m wire.Message, _ []byte, news *News) {
	switch m.Op {
	case wire.OpSnapshot:
		w.replica.Stop()
	case wire.OpKeyframe, wire.OpInputs:
		if m := w.replica.Match(); m != nil {
			w.aliases.keep(func(id entity.ID) bool { return m.Store().Get(id) != nil })
		}
		w.news, w.heard = news, true
		res := w.replica.Receive(m)
		news.Instead, news.Reply = res.Local, res.Reply
		news.Checked, news.Differed, news.Repaired = res.Checked > 0, res.Differed, res.Repaired
		if m.Op == wire.OpKeyframe || res.Err != nil {
			w.stopped = res.Err
		}
	}
}

func (w *wholeWorld) match(key, id entity.ID) {
	w.aliases.add(Match{key, id})
	w.news.Matches = append(w.news.Matches, Match{key, id})
}

func (w *wholeWorld) fire(ev engine.Event, tick entity.Tick) bool {
	l := w.info.Events[ev.Type]
	if l.Predicted {
		w.due.Events = append(w.due.Events, copyEvent(l, ev, tick, w.lead.Key))
	}
	return l.Predicted
}

func (w *wholeWorld) key(id entity.ID) entity.ID { return w.aliases.key(id) }
func (w *wholeWorld) id(key entity.ID) entity.ID { return w.aliases.id(key) }
func (w *wholeWorld) failure() error             { return w.stopped }

func (w *wholeWorld) command(c wire.Command) {
	if w.lead != nil {
		c.Tick, w.commanded = cmp.Or(c.Tick, w.head), true
		w.lead.Command(c)
	}
}

func (w *wholeWorld) frame(at float64, out *Frame) {
	confirmed := w.replica.Match()
	if w.lead == nil || confirmed == nil {
		w.actors, w.head = nil, 0
		clear(w.byKey)
		return
	}
	corrected := w.lead.Correct()
	if _, now := w.lead.Worlds(); corrected && now.Tick() == w.head {
		w.compare(now)
	}
	if math.IsNaN(at) {
		at = 0
	}
	at = min(max(at, 0), float64(confirmed.Tick()+lockstep.MaxLead))
	w.lead.RunTo(entity.Tick(at) + 1)
	before, now := w.lead.Worlds()
	if w.head != 0 {
		out.Steps, out.Checked = int(max(now.Tick()-w.head, 0)), w.heard
	}
	if w.heard || w.commanded || now.Tick() != w.head {
		w.cast(before, now)
	}
	maps.DeleteFunc(w.jumps, func(_ entity.ID, by entity.Tick) bool { return by <= confirmed.Tick() })
	w.head, w.heard, w.commanded = now.Tick(), false, false

	at = min(max(at, float64(w.head-1)), float64(w.head))
	kept := math.Exp(-max(at-w.at, 0) / fadeTicks)
	w.at, out.At, out.Active = at, at, true
	for _, a := range w.actors {
		out.Entities = append(out.Entities, a.show(at-float64(w.head-1), kept))
	}
	for _, e := range confirmed.Store().All() {
		if len(e.Layout.Sent) > 0 && w.byKey[w.key(e.ID)] == nil {
			out.Hidden = append(out.Hidden, e.ID)
		}
	}
	due := &w.due
	out.Events, out.Corrections, out.Error = append(out.Events, due.Events...), append(out.Corrections, due.Corrections...), due.Error
	*due = Frame{Events: due.Events[:0], Corrections: due.Corrections[:0]}
}

// capture copies an entity to a pose, with keys for its IDs.
func (w *wholeWorld) capture(a *actor, p pose, e *state.Entity) {
	a.layout.Overwrite(p.mem, e.Mem)
	p.value.Entity().ID = a.key
	for _, c := range a.refs {
		c.SetRaw(p.mem, int64(w.lead.Key(entity.ID(c.Raw(p.mem)))))
	}
}

// compare hides what a rollback has changed on the tick that was last drawn. Only the player's own entities count
// as corrections: that others move without warning is the nature of lockstep.
func (w *wholeWorld) compare(now engine.Match) {
	for _, e := range now.Store().All() {
		a := w.byKey[w.lead.Key(e.ID)]
		if a == nil || a.typ != e.Type {
			continue
		}
		if jumped(a, e.Mem) {
			w.jumps[a.key] = w.head
		}
		_, a.jumped = w.jumps[a.key]
		a.was, a.next = a.next, a.was
		if w.capture(a, a.next, e); e.Base.Player != w.player {
			a.catchUp()
			continue
		}
		a.compare(func(c Correction) {
			c.Key, c.Type, c.Tick = a.key, a.layout.Name, w.head
			if w.due.Corrections = append(w.due.Corrections, c); !c.Teleport {
				w.due.Error = max(w.due.Error, c.Distance)
			}
		}, func(entity.ID) bool { return true })
	}
}

// cast gives each entity of the lead its actor, and drops the actors that have none.
func (w *wholeWorld) cast(before, now engine.Match) {
	w.run++
	known, earlier := len(w.actors), before.Store().All()
	for _, e := range now.Store().All() {
		if len(e.Layout.Sent) == 0 {
			continue
		}
		key := w.lead.Key(e.ID)
		a := w.byKey[key]
		// After a crash, a room may give a lost ID to an entity of another type.
		if a == nil || a.typ != e.Type {
			a = newActor(w.kinds[e.Type], e.Type, key)
			w.actors, w.byKey[key] = append(w.actors, a), a
		} else if jumped(a, e.Mem) {
			a.teleported, w.jumps[key] = true, now.Tick()
			clear(a.offsets)
		}
		a.run, a.id = w.run, w.id(key)
		w.capture(a, a.next, e)
		for len(earlier) > 0 && earlier[0].ID < e.ID {
			earlier = earlier[1:]
		}
		if len(earlier) > 0 && earlier[0].ID == e.ID {
			e = earlier[0]
		}
		a.layout.Overwrite(a.prev.mem, e.Mem)
	}
	if len(w.actors) > known {
		slices.SortFunc(w.actors, func(a, b *actor) int { return cmp.Compare(a.key, b.key) })
	}
	w.actors = slices.DeleteFunc(w.actors, func(a *actor) bool {
		if a.run != w.run && w.byKey[a.key] == a {
			delete(w.byKey, a.key)
		}
		return a.run != w.run
	})
}

// jumped reports whether an entity has been teleported since its actor last copied it. A motion's fifth cell counts that.
func jumped(a *actor, now schema.Mem) bool {
	return slices.ContainsFunc(a.places, func(p place) bool {
		return p.motion && a.layout.Cells[p.x+4].Raw(now) != a.layout.Cells[p.x+4].Raw(a.next.mem)
	})
}
