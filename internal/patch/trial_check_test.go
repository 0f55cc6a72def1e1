package patch_test

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/internal/wire"
)

var marks = regexp.MustCompile(`«\d+»`)

func (tr *trial) deliver(w *watcher, message []byte) {
	u := &patch.Update{}
	if len(message) > 0 {
		var err error
		if u, err = w.mirror.Apply(message); err != nil {
			tr.failf(w, "%v in %x", err, message)
		}
		if err := msgpack.Unmarshal(message, new([]any)); err != nil {
			tr.failf(w, "a stock decoder says %v", err)
		}
	}
	if u.Lost != w.missed || (w.missed || !w.started) && !u.Snapshot {
		tr.failf(w, "missed is %v, but got %+v", w.missed, u)
	}
	if got := w.mirror.Ack(); got != w.ack {
		tr.failf(w, "acknowledged %+v, want %+v", got, w.ack)
	}
	if tr.match.Tick()-w.mirror.Tick() >= entity.Second {
		tr.failf(w, "no heartbeat since tick %d", w.mirror.Tick())
	}
	w.started, w.missed = true, false

	old, allowed := maps.Clone(w.held), map[string]bool{}
	tr.checkReports(w, u, allowed)
	tr.checkEntities(w, u, old, allowed)
	tr.checkEvents(w, u, old, allowed)
	w.eye, w.team = tr.eyeOf(w), tr.match.Team(w.Player)
	for _, m := range marks.FindAll(message, -1) {
		if !allowed[string(m)] {
			tr.failf(w, "%s is not for this client", m)
		}
	}
	msg := must(wire.Open(w.viewer.AppendChecksum(nil)))
	if want := must(msg.ReadChecksum()); w.mirror.Checksum() != want {
		tr.failf(w, "checksum %+v, want %+v", w.mirror.Checksum(), want)
	}
	if tr.sent != nil && len(message) > 0 {
		tr.sent(w, message, u)
	}
}

// checkReports checks what the mirror says was added, changed and removed.
func (tr *trial) checkReports(w *watcher, u *patch.Update, allowed map[string]bool) {
	since := tr.match.Tick() - tr.every
	for _, a := range u.Added {
		fresh := tr.spawned[a.ID] > since && !u.Snapshot
		if fresh && tr.spawned[a.ID] != tr.removed[a.ID] && !tr.sees(w, tr.first[a.ID], false) {
			fresh = false
			tr.seen["spawned out of sight"]++
		}
		if w.held[a.ID] || a.Spawned != fresh || fresh && a.Tick != tr.spawned[a.ID] {
			tr.failf(w, "added %+v, which was spawned on tick %d", a, tr.spawned[a.ID])
		}
		w.held[a.ID] = true
		if _, dead := tr.removed[a.ID]; dead {
			if !w.glimpse[a.ID] {
				tr.failf(w, "entity %d lived and died out of sight", a.ID)
			}
			tr.seen["lived between patches"]++
			for _, m := range marks.FindAllString(fmt.Sprint(a.Leaves(a.Level)), -1) {
				allowed[m] = true
			}
		} else if !a.Spawned && !u.Snapshot {
			tr.seen["came into view"]++
		}
	}
	for id, saw := range w.glimpse {
		if saw && !u.Snapshot && !w.held[id] {
			tr.failf(w, "never heard of entity %d", id)
		}
	}
	for _, c := range u.Changed {
		if c.Level != c.Old.Level {
			tr.seen["changed level"]++
		}
	}
	w.ended = map[entity.ID]bool{}
	for _, r := range u.Removed {
		tick, dead := tr.removed[r.ID]
		if dead && !u.Snapshot && !w.glimpse[r.ID] {
			dead = tr.checkEnd(w, r, allowed)
		}
		w.ended[r.ID] = r.Destroyed
		if !w.held[r.ID] || !u.Snapshot && (r.Destroyed != dead || dead && r.Tick != tick) {
			tr.failf(w, "removed %+v, which was destroyed on tick %d", r, tick)
		}
		delete(w.held, r.ID)
	}
	for id := range w.held {
		e := tr.match.Store().Get(id)
		if e == nil || u.Snapshot || slices.ContainsFunc(u.Added, func(a patch.Addition) bool { return a.ID == id }) {
			continue
		}
		want := tr.teleported[id]
		if got := slices.ContainsFunc(u.Changed, func(c patch.Change) bool { return c.ID == id && c.Teleported }); got != want {
			tr.failf(w, "entity %d teleported: %v, want %v", id, got, want)
		} else if got {
			tr.seen["teleported"]++
		}
	}
}

// checkEnd checks the last values of an entity that was held, and reports whether the client may know of its end.
func (tr *trial) checkEnd(w *watcher, r patch.Removal, allowed map[string]bool) bool {
	last := tr.last[r.ID]
	near, lurking := tr.spots(w, last, tr.eyeOf(w), true)
	if before, _ := tr.spots(w, last, w.eye, true); !near && !before {
		tr.seen["destroyed out of sight"]++
		return false
	}
	if lurking {
		return !tr.teleported[r.ID]
	}
	got := reflect.New(last.Layout.Go).Interface()
	w.mirror.ReadEntity(r.Entity, r.Tick, got)
	team := tr.match.Team(w.Player)
	if team != w.team {
		team = 0
	}
	for i := range last.Layout.Sent {
		l, truth := &last.Layout.Sent[i], last.Mem
		if l.Audience > rightTo(w, last, team) {
			truth = schema.MemOf(reflect.New(last.Layout.Go).Interface())
		}
		if l.Kind == schema.String {
			allowed[l.Text(truth)] = true
		}
		// A motion is rounded once more on its way to the patch's tick.
		if problem := differs(l, schema.MemOf(got), truth, 1.5); problem != "" && l.Kind != schema.Ref {
			tr.failf(w, "the last %s of entity %d: %s", l.Path, r.ID, problem)
		}
	}
	tr.seen["last values"]++
	return true
}

func rightTo(w *watcher, e *state.Entity, team entity.Team) schema.Audience {
	if w.All || w.owns(e) {
		return schema.Owner
	} else if team != 0 && e.Base.Team == team {
		return schema.Team
	}
	return schema.Everyone
}

func (w *watcher) owns(e *state.Entity) bool { return w.Player != 0 && e.Base.Player == w.Player }

func (tr *trial) eyeOf(w *watcher) fixed.Vec {
	beasts := tr.match.Store().OfType(0)
	if i := slices.IndexFunc(beasts, w.owns); i >= 0 {
		return beasts[i].Value.(*Beast).Motion.Pos
	}
	return fixed.Vec{}
}

// sees says who sees what without asking the engine.
func (tr *trial) sees(w *watcher, e *state.Entity, held bool) bool {
	near, lurking := tr.spots(w, e, tr.eyeOf(w), held)
	return near && !lurking
}

func (tr *trial) spots(w *watcher, e *state.Entity, eye fixed.Vec, held bool) (near, lurking bool) {
	var at fixed.Vec
	switch v := e.Value.(type) {
	case *Keeper:
		return false, false
	case *Beast:
		at, lurking = v.Motion.Pos, v.Lurking
	case *Spark:
		at = v.Motion.Pos
	}
	if w.All || w.owns(e) || !tr.match.Info().Filtered {
		return true, false
	}
	reach := fixed.Int(sightRadius)
	if held {
		reach = fixed.Int(sightRadius + sightRadius/8)
	}
	return fixed.Max(at.X.Sub(eye.X).Abs(), at.Y.Sub(eye.Y).Abs()).Less(reach), lurking
}

func (tr *trial) checkEntities(w *watcher, u *patch.Update, old map[entity.ID]bool, allowed map[string]bool) {
	var want []entity.ID
	for _, e := range tr.match.Store().All() {
		if tr.sees(w, e, old[e.ID]) {
			want = append(want, e.ID)
		}
	}
	if got := slices.Collect(w.mirror.IDs(0)); !slices.Equal(got, want) || !slices.Equal(slices.Sorted(maps.Keys(w.held)), want) {
		tr.failf(w, "holds %v and was told of %v, want %v", got, w.held, want)
	}
	for _, id := range want {
		e := tr.match.Store().Get(id)
		got := reflect.New(e.Layout.Go).Interface().(entity.Any)
		if !w.mirror.ReadEntity(w.mirror.Get(id), tr.match.Tick(), got) || *got.Entity() != *e.Base {
			tr.failf(w, "holds %+v, want %+v", got.Entity(), e.Base)
		}
		right := rightTo(w, e, tr.match.Team(w.Player))
		// That it stood still until it came into view is not for this client to know.
		entered := tr.match.Info().Filtered && !w.All && (u.Snapshot || !old[id])
		for i := range e.Layout.Sent {
			l, truth := &e.Layout.Sent[i], e.Mem
			if l.Audience > right {
				truth = schema.MemOf(reflect.New(e.Layout.Go).Interface())
			}
			if l.Kind == schema.String {
				allowed[l.Text(truth)] = true
			}
			if problem := tr.compare(w, leafKey{id, i}, l, schema.MemOf(got), truth, entered); problem != "" {
				tr.failf(w, "entity %d, %s: %s", id, l.Path, problem)
			}
		}
	}
}

// differs says how a client's value is further from the truth than its threshold, or than so many wire steps.
func differs(l *schema.Leaf, got, truth schema.Mem, steps float64) string {
	if l.Kind == schema.String {
		if l.Text(got) != l.Text(truth) {
			return fmt.Sprintf("got %q, want %q", l.Text(got), l.Text(truth))
		}
		return ""
	}
	have, want := place(l, got), place(l, truth)
	if l.Kind == schema.Tick {
		want[0] = min(max(want[0], 1-1<<52), 1<<52-1)
	}
	if l.Kind.Whole() {
		if have != want {
			return fmt.Sprintf("got %d, want %d", have[0], want[0])
		}
		return ""
	}
	off, step := math.Hypot(float64(have[0]-want[0]), float64(have[1]-want[1]))/(1<<32), 1/float64(l.Scale)
	if l.Kind == schema.Angle {
		off, step = 2*math.Pi*math.Abs(float64(int32(have[0]-want[0])))/(1<<32), 2*math.Pi*step
	}
	if most := max(l.Threshold.Float64(), steps*step); off > most {
		return fmt.Sprintf("off by %v, which is more than %v", off, most)
	}
	return ""
}

func (tr *trial) compare(w *watcher, key leafKey, l *schema.Leaf, got, truth schema.Mem, entered bool) string {
	if l.Kind == schema.Ref && !w.held[entity.ID(l.Raw(truth, 0))] {
		if tr.match.Store().Get(entity.ID(l.Raw(truth, 0))) != nil {
			tr.seen["hidden reference"]++
		}
		if ref := l.Raw(got, 0); ref != 0 {
			return fmt.Sprintf("got %d, want 0", ref)
		}
		return ""
	}
	if problem := differs(l, got, truth, 0.72); problem != "" || l.Kind.Whole() || l.Kind == schema.String {
		return problem
	}
	if before, known := tr.before[key]; known && before == place(l, truth) && before == place(l, tr.match.Store().Get(key.id).Mem) {
		for c := range l.Kind.Width() {
			if c < 2 && l.Wire(got, c) != l.Wire(truth, c) || c >= 2 && l.Raw(got, c) != 0 && !entered {
				return fmt.Sprintf("at rest, but component %d is %d and not %d", c, l.Wire(got, c), l.Wire(truth, c))
			}
		}
	}
	return ""
}

func (tr *trial) checkEvents(w *watcher, u *patch.Update, old map[entity.ID]bool, allowed map[string]bool) {
	filtered := tr.match.Info().Filtered && !w.All
	knows := func(id entity.ID) bool {
		if !filtered {
			e := tr.match.Store().Get(id)
			return e != nil && e.Type != 1 || tr.removed[id] > tr.match.Tick()-tr.every
		}
		return w.held[id] || !u.Snapshot && (old[id] || w.glimpse[id])
	}
	var got, want []cry
	for _, c := range tr.cries {
		id := entity.ID(c.to.ID)
		witnessed := knows(id)
		if filtered && witnessed {
			stayed := !u.Snapshot && old[id]
			witnessed = (w.held[id] || w.ended[id]) && (stayed || c.subject == nil || c.tick == tr.match.Tick() || tr.sees(w, c.subject, false))
		}
		if w.All || c.to.Kind == engine.ToEveryone ||
			c.to.Kind == engine.ToPlayer && id != 0 && id == entity.ID(w.Player) ||
			c.to.Kind == engine.ToTeam && slices.Contains(c.team, w.Player) ||
			c.to.Kind == engine.ToViewers && witnessed {
			if !knows(c.By) {
				c.By = 0
			}
			allowed[c.Mark] = true
			want = append(want, c)
			tr.seen[fmt.Sprint("event for audience ", c.to.Kind)]++
		}
	}
	for _, ev := range u.Events {
		if c := (cry{tick: ev.Tick}); w.mirror.ReadEvent(ev, &c.Cry) {
			got = append(got, c)
		}
	}
	if !slices.EqualFunc(got, want, func(a, b cry) bool {
		near := a.Where.Within(b.Where, fixed.Ratio(1, 1000)) && a.Way.Diff(b.Way).Abs().Less(fixed.Ratio(1, 1000))
		a.Where, a.Way = b.Where, b.Way
		return near && a.Cry == b.Cry && a.tick == b.tick
	}) {
		tr.failf(w, "events\n%+v, want\n%+v", got, want)
	}
}
