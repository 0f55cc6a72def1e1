package patch_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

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
	teleported       map[entity.ID]bool          // since the last patch
	first, last      map[entity.ID]*state.Entity // copies, from the ticks of the spawn and the removal
	seen             map[string]int              // how often each rare case came up
}

type leafKey struct {
	id   entity.ID
	leaf int
}

type cry struct {
	Cry
	tick    entity.Tick
	to      engine.Audience
	team    []entity.PlayerID
	subject *state.Entity // a copy of the entity whose viewers get it, if that outlived the step
}

func copyOf(e *state.Entity) *state.Entity {
	c, v := *e, reflect.New(e.Layout.Go)
	v.Elem().Set(reflect.ValueOf(e.Value).Elem())
	c.Value = v.Interface().(entity.Any)
	c.Mem, c.Base = schema.MemOf(c.Value), c.Value.Entity()
	return &c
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
	eye     fixed.Vec          // at the last message
	team    entity.Team
	ended   map[entity.ID]bool // what the last message said was destroyed
}

func newTrial(t testing.TB, views bool, seed, first uint64, every entity.Tick) *trial {
	match := newMatch(zoo(views), engine.Setup{Seed: seed, FirstTick: entity.Tick(first / 60 * 60), FirstID: entity.ID(first + 1)})
	return &trial{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), match: match, enc: patch.NewEncoder(match), every: every, firstSeq: first,
		spawned: map[entity.ID]entity.Tick{}, removed: map[entity.ID]entity.Tick{}, seen: map[string]int{},
		teleported: map[entity.ID]bool{}, first: map[entity.ID]*state.Entity{}, last: map[entity.ID]*state.Entity{},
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
		tr.spawned[e.ID], tr.first[e.ID] = tick, copyOf(e)
	}
	for _, e := range tr.match.Store().Removed() {
		tr.removed[e.ID], tr.last[e.ID] = tick, copyOf(e)
		for _, w := range tr.watchers {
			w.glimpse[e.ID] = tr.spawned[e.ID] > tr.enc.Tick() && tr.match.Sees(w.Viewer, e)
		}
	}
	for _, e := range slices.Concat(tr.match.Store().All(), tr.match.Store().Removed()) {
		if b, ok := e.Value.(*Beast); ok && b.Jumped == tick {
			tr.teleported[e.ID] = true
		}
	}
	for _, ev := range tr.match.Events() {
		if value, ok := ev.Value.(*Cry); ok {
			c := cry{Cry: *value, tick: tick, to: ev.To}
			if e := tr.match.Store().Get(entity.ID(ev.To.ID)); e != nil {
				c.subject = copyOf(e)
			}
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
