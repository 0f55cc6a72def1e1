package patch_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newMatch(game *sim.Game, setup engine.Setup) engine.Match {
	rules := must(engine.RulesOf(game))
	setup.Config = must(rules.Configure("", nil, nil))
	return must(rules.New(setup))
}

// newMirror learns the schema as a client does, from its JSON.
func newMirror(schemaJSON []byte, player entity.PlayerID, options []byte) *patch.Mirror {
	var game schema.Game
	if err := json.Unmarshal(schemaJSON, &game); err != nil {
		panic(err)
	}
	return must(patch.NewMirror(&game, player, options))
}

func join(match engine.Match, n int) engine.Input {
	return engine.Input{Kind: engine.InputJoin, Player: match.NextPlayer() + entity.PlayerID(n), Join: &engine.Join{Account: "a", Name: "Bot 12"}}
}

// A trial plays the zoo, and after each patch compares each watcher's mirror with the true world.
type trial struct {
	t        testing.TB
	rand     *rand.Rand
	match    engine.Match
	enc      *patch.Encoder
	every    entity.Tick
	firstSeq uint64
	watchers []*watcher
	sent     func(w *watcher, message []byte, u *patch.Update)

	spawned, removed map[entity.ID]entity.Tick
	cries            []cry // since the last patch
	before           map[leafKey][2]int64
	teleported       map[entity.ID]bool // since the last patch
	seen             map[string]int     // how often each rare case came up
}

type leafKey struct {
	id   entity.ID
	leaf int
}

type cry struct {
	Cry
	tick entity.Tick
	to   engine.Audience
	team []entity.PlayerID
}

type watcher struct {
	engine.Viewer
	viewer  *patch.Viewer
	mirror  *patch.Mirror
	ack     wire.Ack
	started bool
	missed  bool
	held    map[entity.ID]bool // kept from the mirror's reports alone
	glimpse map[entity.ID]bool // what it could see when it was removed, since the last patch
}

func newTrial(t testing.TB, views bool, seed, first uint64, every entity.Tick) *trial {
	match := newMatch(zoo(views), engine.Setup{Seed: seed, FirstTick: entity.Tick(first / 60 * 60), FirstID: entity.ID(first + 1)})
	return &trial{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), match: match, enc: patch.NewEncoder(match), every: every, firstSeq: first,
		spawned: map[entity.ID]entity.Tick{}, removed: map[entity.ID]entity.Tick{}, seen: map[string]int{},
		teleported: map[entity.ID]bool{},
	}
}

func (tr *trial) watch(who engine.Viewer) *watcher {
	w := &watcher{
		Viewer: who, viewer: tr.enc.NewViewer(who), ack: wire.Ack{Seq: tr.firstSeq},
		mirror: newMirror(tr.match.Info().SchemaJSON, who.Player, tr.match.Config().Public),
		held:   map[entity.ID]bool{}, glimpse: map[entity.ID]bool{},
	}
	tr.watchers = append(tr.watchers, w)
	return w
}

func (tr *trial) step(inputs ...engine.Input) {
	if err := tr.match.Step(inputs); err != nil {
		tr.t.Fatal(err)
	}
	tr.enc.Observe()
	tick := tr.match.Tick()
	for _, e := range tr.match.Store().Spawned() {
		tr.spawned[e.ID] = tick
	}
	for _, e := range tr.match.Store().Removed() {
		tr.removed[e.ID] = tick
		for _, w := range tr.watchers {
			w.glimpse[e.ID] = tr.spawned[e.ID] > tr.enc.Tick() && tr.match.Sees(w.Viewer, e)
		}
	}
	for _, e := range tr.match.Store().OfType(0) {
		if e.Value.(*Beast).Jumped == tick {
			tr.teleported[e.ID] = true
		}
	}
	for _, ev := range tr.match.Events() {
		if value, ok := ev.Value.(*Cry); ok {
			c := cry{Cry: *value, tick: tick, to: ev.To}
			for _, p := range tr.match.Players() {
				if p.Team != 0 && uint64(p.Team) == ev.To.ID {
					c.team = append(c.team, p.ID)
				}
			}
			tr.cries = append(tr.cries, c)
		}
	}
	if tick%tr.every == 0 {
		tr.patch()
	}
}

// play has players come and go, at any offset within a patch.
func (tr *trial) play(ticks int) {
	for range ticks {
		var inputs []engine.Input
		switch n := tr.rand.IntN(200); {
		case n < 4 && len(tr.match.Players()) < 6:
			inputs = append(inputs, join(tr.match, 0))
			tr.watch(engine.Viewer{Player: inputs[0].Player})
		case n == 4 && len(tr.watchers) > 3:
			i := 3 + tr.rand.IntN(len(tr.watchers)-3)
			inputs = append(inputs, engine.Input{Kind: engine.InputLeave, Player: tr.watchers[i].Player})
			tr.watchers = slices.Delete(tr.watchers, i, i+1)
		}
		tr.step(inputs...)
	}
}

// start seats one player, who stays, beside a spectator and someone who sees all.
func (tr *trial) start() {
	first := join(tr.match, 0)
	tr.watch(engine.Viewer{Player: first.Player})
	tr.watch(engine.Viewer{})
	tr.watch(engine.Viewer{All: true})
	tr.step(first)
}

func (tr *trial) patch() {
	tr.enc.Diff()
	for _, w := range tr.watchers {
		if tr.rand.IntN(3) == 0 && !keeperOf(tr.match).Calm {
			w.ack = wire.Ack{Seq: w.ack.Seq + 1 + tr.rand.Uint64N(3), Early: tr.rand.IntN(9) - 4}
		}
		switch n := tr.rand.IntN(40); {
		case n == 0 && !keeperOf(tr.match).Calm:
			w.missed = w.started
		case n == 1 && !keeperOf(tr.match).Calm:
			tr.deliver(w, w.viewer.AppendSnapshot(nil, w.ack, false))
		default:
			tr.deliver(w, w.viewer.AppendPatch(nil, w.ack))
		}
		clear(w.glimpse)
	}
	tr.cries, tr.before = nil, map[leafKey][2]int64{}
	clear(tr.teleported)
	for _, e := range tr.match.Store().All() {
		for i := range e.Layout.Sent {
			if l := &e.Layout.Sent[i]; !l.Kind.Whole() && l.Kind != schema.String {
				tr.before[leafKey{e.ID, i}] = place(l, e.Mem)
			}
		}
	}
}

func keeperOf(match engine.Match) *Keeper { return match.Store().OfType(1)[0].Value.(*Keeper) }

func place(l *schema.Leaf, m schema.Mem) (raw [2]int64) {
	for c := range min(l.Kind.Width(), 2) {
		raw[c] = l.Raw(m, c)
	}
	return raw
}

func (tr *trial) failf(w *watcher, format string, args ...any) {
	tr.t.Helper()
	tr.t.Fatalf("tick %d, %+v: %s", tr.match.Tick(), w.Viewer, fmt.Sprintf(format, args...))
}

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
	tr.checkEntities(w, old, allowed)
	tr.checkEvents(w, u, old, allowed)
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
		if fresh := tr.spawned[a.ID] > since && !u.Snapshot; w.held[a.ID] || a.Spawned != fresh || fresh && a.Tick != tr.spawned[a.ID] {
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
	for _, r := range u.Removed {
		tick, dead := tr.removed[r.ID]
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

// sees says who sees what without asking the engine.
func (tr *trial) sees(w *watcher, e *state.Entity, held bool) bool {
	mine := func(e *state.Entity) bool { return w.Player != 0 && e.Base.Player == w.Player }
	var at, eye fixed.Vec
	lurking := false
	switch v := e.Value.(type) {
	case *Keeper:
		return false
	case *Beast:
		at, lurking = v.Motion.Pos, v.Lurking
	case *Spark:
		at = v.Motion.Pos
	}
	if w.All || mine(e) || !tr.match.Info().Filtered {
		return true
	}
	beasts := tr.match.Store().OfType(0)
	if i := slices.IndexFunc(beasts, mine); i >= 0 {
		eye = beasts[i].Value.(*Beast).Motion.Pos
	}
	reach := fixed.Int(sightRadius)
	if held {
		reach = fixed.Int(sightRadius + sightRadius/8)
	}
	return !lurking && fixed.Max(at.X.Sub(eye.X).Abs(), at.Y.Sub(eye.Y).Abs()).Less(reach)
}

func (tr *trial) checkEntities(w *watcher, old map[entity.ID]bool, allowed map[string]bool) {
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
		right := schema.Everyone
		if w.All || w.Player != 0 && w.Player == e.Base.Player {
			right = schema.Owner
		} else if e.Base.Team != 0 && e.Base.Team == tr.match.Team(w.Player) {
			right = schema.Team
		}
		for i := range e.Layout.Sent {
			l, truth := &e.Layout.Sent[i], e.Mem
			if l.Audience > right {
				truth = schema.MemOf(reflect.New(e.Layout.Go).Interface())
			}
			if l.Kind == schema.String {
				allowed[l.Text(truth)] = true
			}
			if problem := tr.compare(w, leafKey{id, i}, l, schema.MemOf(got), truth); problem != "" {
				tr.failf(w, "entity %d, %s: %s", id, l.Path, problem)
			}
		}
	}
}

func (tr *trial) compare(w *watcher, key leafKey, l *schema.Leaf, got, truth schema.Mem) string {
	if l.Kind == schema.String {
		if l.Text(got) != l.Text(truth) {
			return fmt.Sprintf("got %q, want %q", l.Text(got), l.Text(truth))
		}
		return ""
	}
	have, want := place(l, got), place(l, truth)
	if l.Kind == schema.Ref && !w.held[entity.ID(want[0])] {
		if tr.match.Store().Get(entity.ID(want[0])) != nil {
			tr.seen["hidden reference"]++
		}
		want[0] = 0
	} else if l.Kind == schema.Tick {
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
	if most := max(l.Threshold.Float64(), 0.72*step); off > most {
		return fmt.Sprintf("off by %v, which is more than %v", off, most)
	}
	if before, known := tr.before[key]; known && before == want && before == place(l, tr.match.Store().Get(key.id).Mem) {
		for c := range l.Kind.Width() {
			if c < 2 && l.Wire(got, c) != l.Wire(truth, c) || c >= 2 && l.Raw(got, c) != 0 {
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
		_, dead := tr.removed[id]
		if w.All || c.to.Kind == engine.ToEveryone ||
			c.to.Kind == engine.ToPlayer && id != 0 && id == entity.ID(w.Player) ||
			c.to.Kind == engine.ToTeam && slices.Contains(c.team, w.Player) ||
			c.to.Kind == engine.ToViewers && knows(id) && (dead || w.held[id]) {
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
