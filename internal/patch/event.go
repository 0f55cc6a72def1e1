package patch

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
)

type event struct {
	shape *shape
	tick  entity.Tick
	to    engine.Audience
	team  []entity.PlayerID // its members on that tick
	trace int32             // in a filtered game, of the entity whose viewers get it
	now   values
	coded run

	origin engine.Origin
}

// noTrace stands for an entity that was gone by the end of the step.
const noTrace = -1

// noteEvent keeps an event of the last step until the next diff.
func (e *Encoder) noteEvent(ev engine.Event) {
	in, s := e.pending, e.events[ev.Type]
	noted := event{shape: s, tick: e.observed, to: ev.To, origin: ev.Origin, now: in.clone(s.zero)}
	e.capture(s, ev.Mem, noted.now)
	if ev.To.Kind == engine.ToTeam && ev.To.ID != 0 {
		start := len(in.players)
		for _, p := range e.match.Players() {
			if uint64(p.Team) == ev.To.ID {
				in.players = append(in.players, p.ID)
			}
		}
		noted.team = in.players[start:]
	}
	if e.filtered && ev.To.Kind == engine.ToViewers {
		if src := e.match.Store().Get(entity.ID(ev.To.ID)); e.recordOf(src) != nil {
			noted.trace = e.trace(src)
		} else {
			noted.trace = noTrace
		}
	}
	in.events = append(in.events, noted)
}

func (e *Encoder) encodeEvent(ev *event) {
	e.forgetStrangers(ev.shape, ev.now)
	if ev.to.Kind == engine.ToViewers && e.find(entity.ID(ev.to.ID)) == nil {
		ev.to.ID = 0
	}
	e.uniform = e.uniform && (ev.to.Kind == engine.ToEveryone || ev.to.Kind == engine.ToViewers && ev.to.ID != 0)
	mark := e.coded
	e.writeEvent(&e.coded, ev, ev.now)
	ev.coded = e.coded.since(mark)
}

func (e *Encoder) writeEvent(out *run, ev *event, now values) {
	out.int(int64(ev.shape.index) + int64(len(e.events))*int64(e.tick-ev.tick))
	d := delta{shape: ev.shape, was: now, now: now}
	d.writeWhole(out)
}

func (v *Viewer) writeEvents() {
	e, b := v.enc, &v.enc.body
	for i := range e.last.events {
		ev := &e.last.events[i]
		if !v.gets(ev) {
			continue
		}
		if now, masked := v.mask(&b.now, ev.shape, ev.now, v.held, v.oldHeld); masked {
			e.writeEvent(&b.events, ev, now)
		} else {
			b.events.add(ev.coded)
		}
	}
}

func (v *Viewer) gets(ev *event) bool {
	switch {
	case v.who.All || ev.to.Kind == engine.ToEveryone:
		return true
	case ev.to.ID == 0:
		return false
	case ev.to.Kind == engine.ToPlayer:
		return ev.to.ID == uint64(v.who.Player)
	case ev.to.Kind == engine.ToTeam:
		return has(ev.team, v.who.Player)
	}
	return !v.filtered || v.witnessed(ev)
}

// witnessed reports whether a filtered viewer saw the entity that an event is tied to, when it happened.
func (v *Viewer) witnessed(ev *event) bool {
	id := entity.ID(ev.to.ID)
	switch {
	case !has(v.held, id):
		return has(v.enc.views.ended, id)
	case has(v.oldHeld, id), ev.trace == noTrace, ev.tick == v.enc.match.Tick():
		return true
	}
	return v.saw(ev.trace)
}
