package lockstep

import (
	"maps"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/state"
)

// slack is how many ticks an entity's spawn or event may move in a rollback and still be the same one.
const slack = 6

// LeadConfig is what a lead needs of the client that draws it.
//
// IDs go by the order of spawning, so a rollback may give an unconfirmed entity another. Such an entity has a key,
// which it keeps for life. Any other's key is its ID.
type LeadConfig struct {
	// FirstKey is above every ID.
	FirstKey entity.ID
	// Matched hears of the ID with which the server has confirmed the entity of a key.
	Matched func(key, id entity.ID)
	// Emitted hears, once, of each event that the player's commands and entities cause ahead of the server. If it
	// reports true the event has been shown, and the replica's patch leaves it out. It must not keep the value.
	Emitted func(ev engine.Event, tick entity.Tick) bool
}

// An origin is what made an entity or an event, in terms that outlast a rollback.
type origin struct {
	// seq is the player's own command, and spawner the key of an entity. A hook has neither.
	seq     uint64
	spawner entity.ID
	event   bool
	typ     int
}

// A guess is an entity or an event of some run that the server has yet to confirm.
type guess struct {
	tick entity.Tick
	// current is set if it is part of the latest run, in which an entity has this ID.
	current bool
	key, id entity.ID
}

// fits reports whether what the origin makes on a tick can be the guess.
func (o origin) fits(g guess, tick entity.Tick) bool {
	return o.seq != 0 || g.tick == tick || o.spawner != 0 && max(g.tick-tick, tick-g.tick) <= slack
}

// guesses recognises, from one run to the next and at last in the confirmed world, what has been shown already.
type guesses struct {
	LeadConfig
	player entity.PlayerID
	causes []engine.Cause

	open    map[origin][]guess // each oldest first
	nextKey entity.ID
	// These give keys by ID: for the latest run's own spawns, and for the confirmed entities that have one.
	unconfirmed, matched map[entity.ID]entity.ID
	// acked is the last command whose guesses have had their chance.
	acked uint64
	// events are those of the last confirmed step that have not been shown.
	events []engine.Event
	shown  []int
}

func newGuesses(player entity.PlayerID, cfg LeadConfig) guesses {
	return guesses{
		LeadConfig: cfg, player: player, nextKey: cfg.FirstKey,
		open: map[origin][]guess{}, unconfirmed: map[entity.ID]entity.ID{}, matched: map[entity.ID]entity.ID{},
	}
}

// Key returns the key of the entity that has an ID in the lead's worlds.
func (g *guesses) Key(id entity.ID) entity.ID {
	if key, ok := g.unconfirmed[id]; ok {
		return key
	}
	return g.confirmedKey(id)
}

func (g *guesses) confirmedKey(id entity.ID) entity.ID {
	if key, ok := g.matched[id]; ok {
		return key
	}
	return id
}

// trace visits what m's last step spawned, with a nil event, and what the player caused it to emit, with a nil entity.
// It passes over what other players' inputs did, which no run can have guessed.
func (g *guesses) trace(m engine.Match, inputs []engine.Input, keyOf func(entity.ID) entity.ID, visit func(o origin, e *state.Entity, event int)) {
	spawns, events := m.Store().Spawned(), m.Events()
	for i, c := range g.causes {
		end := engine.Cause{Spawns: len(spawns), Events: len(events)}
		if i+1 < len(g.causes) {
			end = g.causes[i+1]
		}
		o := origin{spawner: keyOf(c.Entity)}
		if c.Input > 0 {
			if o.seq = inputs[c.Input-1].Seq; o.seq == 0 {
				continue
			}
		}
		for _, e := range spawns[c.Spawns:end.Spawns] {
			o.typ = e.Type
			visit(o, e, 0)
		}
		for j := c.Events; j < end.Events && (o.seq != 0 || c.Owner == g.player); j++ {
			o.event, o.typ = true, events[j].Type
			visit(o, nil, j)
		}
	}
}

// guess follows a step of the lead.
func (g *guesses) guess(m engine.Match, inputs []engine.Input) {
	tick := m.Tick()
	g.trace(m, inputs, g.Key, func(o origin, e *state.Entity, event int) {
		list := g.open[o]
		i := slices.IndexFunc(list, func(old guess) bool { return !old.current && o.fits(old, tick) })
		if i < 0 {
			if e == nil && !g.Emitted(m.Events()[event], tick) {
				return
			}
			i, list = len(list), append(list, guess{key: g.nextKey})
			g.open[o] = list
			g.nextKey++
		}
		if list[i].tick, list[i].current = tick, true; e != nil {
			list[i].id, g.unconfirmed[e.ID] = e.ID, list[i].key
		}
	})
}

// withdraw takes what came after a tick out of the latest run.
func (g *guesses) withdraw(after entity.Tick) {
	if after == 0 {
		clear(g.unconfirmed)
	}
	for _, list := range g.open {
		for i := range list {
			if old := &list[i]; old.current && old.tick > after {
				old.current = false
				delete(g.unconfirmed, old.id)
			}
		}
	}
}

// settle follows a confirmed step.
func (g *guesses) settle(m engine.Match, inputs []engine.Input) {
	tick := m.Tick()
	g.shown = g.shown[:0]
	g.trace(m, inputs, g.confirmedKey, func(o origin, e *state.Entity, event int) {
		list := g.open[o]
		i := slices.IndexFunc(list, func(old guess) bool { return o.fits(old, tick) })
		if i < 0 {
			return
		}
		if e == nil {
			g.shown = append(g.shown, event)
		} else {
			g.matched[e.ID] = list[i].key
			g.Matched(list[i].key, e.ID)
		}
		g.open[o] = slices.Delete(list, i, i+1)
	})
	g.events = g.events[:0]
	for i, ev := range m.Events() {
		if !slices.Contains(g.shown, i) {
			g.events = append(g.events, ev)
		}
	}
	// If the lead was right about a spawn it does not roll back, and still has the ID among its own.
	for _, e := range m.Store().Removed() {
		delete(g.matched, e.ID)
		delete(g.unconfirmed, e.ID)
	}
}

// expire drops the guesses that no tick after this one can confirm. It comes before the steps that bring acked.
func (g *guesses) expire(tick entity.Tick, acked uint64) {
	for o, list := range g.open {
		list = slices.DeleteFunc(list, func(old guess) bool { return o.seq == 0 && old.tick+slack <= tick })
		if g.open[o] = list; len(list) == 0 || o.seq != 0 && o.seq <= g.acked {
			delete(g.open, o)
		}
	}
	g.acked = acked
}

// forget follows a keyframe. The steps before it are unknown, and with them what became of their guesses.
func (g *guesses) forget(m engine.Match, acked uint64) {
	g.acked, g.events = acked, g.events[:0]
	g.expire(m.Tick()+slack, acked)
	maps.DeleteFunc(g.matched, func(id, _ entity.ID) bool { return m.Store().Get(id) == nil })
}

// unheard is a confirmed match without the events that the lead has shown.
type unheard struct {
	engine.Match
	guesses *guesses
}

func (u unheard) Events() []engine.Event { return u.guesses.events }
