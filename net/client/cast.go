package client

import (
	"maps"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/predict"
)

// A cast is where the callbacks know more than the mirror, so that they hear of each entity's arrival and departure
// once, from whichever of the prediction and the server is first.
type cast struct {
	// shown is the last frame's entities, but for those that the server has removed since.
	shown map[entity.ID]predict.Entity
	// gone has the keys of the mirror's entities whose departure the callbacks have heard of.
	gone map[entity.ID]bool
	// newest is the highest key that a frame has shown.
	newest entity.ID
}

func newCast() cast { return cast{shown: map[entity.ID]predict.Entity{}, gone: map[entity.ID]bool{}} }

// untold returns the part of a patch that no frame has told.
func (p *prediction) untold(u *patch.Update, news predict.News) *patch.Update {
	rest := patch.Update{Added: u.Added, Changed: u.Changed}
	if len(news.Matches) > 0 {
		rest.Added = slices.DeleteFunc(slices.Clone(u.Added), func(a patch.Addition) bool {
			key := p.core.Key(a.ID)
			told := key != a.ID && key <= p.newest
			if _, shown := p.shown[key]; told && !shown {
				p.gone[key] = true
			}
			return told
		})
	}
	if len(p.gone) > 0 {
		rest.Changed = slices.DeleteFunc(slices.Clone(u.Changed), func(c patch.Change) bool { return p.gone[p.core.Key(c.ID)] })
	}
	if rest.Events = u.Events; len(news.Echoes) > 0 {
		rest.Events = nil
		for i, ev := range u.Events {
			if !slices.Contains(news.Echoes, i) {
				rest.Events = append(rest.Events, ev)
			}
		}
	}
	for _, removal := range u.Removed {
		key := p.core.Key(removal.ID)
		if !p.gone[key] {
			rest.Removed = append(rest.Removed, removal)
		}
		delete(p.gone, key)
		delete(p.shown, key)
	}
	return &rest
}

// tellFrame keeps a patch's order: arrivals, events and then departures.
func (r *Room) tellFrame(p *prediction, f *predict.Frame) {
	l, tick := &r.listeners, r.mirror.Tick()
	present := make(map[entity.ID]bool, len(f.Entities))
	for i := range f.Entities {
		e := &f.Entities[i]
		if _, shown := p.shown[e.Key]; p.gone[e.Key] || !shown && e.ID == 0 {
			l.tellAdd(subject{ahead: e}, Arrival{Spawned: !p.gone[e.Key], Tick: tick, Predicted: true})
			delete(p.gone, e.Key)
		}
		p.shown[e.Key], p.newest, present[e.Key] = *e, max(p.newest, e.Key), true
	}
	for _, key := range slices.Sorted(maps.Keys(p.gone)) {
		if held := r.mirror.Get(p.core.ID(key)); held != nil && !slices.Contains(f.Hidden, held.ID) {
			delete(p.gone, key)
			l.tellAdd(subject{held: held, tick: tick}, Arrival{Tick: tick})
		}
	}
	for i := range f.Events {
		for _, tell := range l.foreseen {
			tell(&f.Events[i])
		}
	}
	departure := Departure{Destroyed: true, Tick: tick, Predicted: true}
	for _, id := range f.Hidden {
		key, s := p.core.Key(id), subject{held: r.mirror.Get(id), tick: tick}
		if p.gone[key] || s.held == nil {
			continue
		}
		if last, shown := p.shown[key]; shown {
			s = subject{ahead: &last}
		}
		p.gone[key] = true
		l.tellRemove(s, departure)
	}
	if len(p.shown) == len(present) {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(p.shown)) {
		if last := p.shown[key]; !present[key] {
			if delete(p.shown, key); p.core.ID(key) == 0 {
				l.tellRemove(subject{ahead: &last}, departure)
			}
		}
	}
}
