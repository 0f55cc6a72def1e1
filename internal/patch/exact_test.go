package patch_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// A Buggy changes all that it has at random, its owner too.
type Buggy struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Hidden bool          `sync:"hidden"`

	Trailer entity.Motion
	Word    string
	Load    entity.List[int64, [12]int64]
	Target  entity.ID
	Aim     fixed.Angle
	Heading fixed.Vec
	Fuse    sim.Timer
	Secret  struct{ Code uint64 } `sync:"-"`
}

// An Ember belongs to nobody. So does a Stash, whose spawner has no right to its contents.
type (
	Ember struct {
		entity.Base
		Hidden bool `sync:"hidden"`
		Heat   uint8
		// Handled is set once a player other than its spawner has had it.
		Handled bool
	}
	Stash struct {
		entity.Base
		Gold uint8 `sync:"gold,audience=owner"`
	}
)

func (s *Ember) Update(w *sim.World, _ fixed.Num) {
	if s.Player = 0; w.Rand().OneIn(12) {
		s.Player, s.Handled = 2, true
	}
	if w.Rand().OneIn(10) {
		sim.Spawn(w, Ember{})
	}
	if s.Heat, s.Hidden = s.Heat+1, w.Rand().OneIn(4); w.Rand().OneIn(6) {
		w.Remove(s.ID)
	}
}

func (r *Buggy) Update(w *sim.World, dt fixed.Num) {
	dice := w.Rand()
	r.Trailer.Advance(dt)
	r.Motion.MoveTo(r.Motion.Next(dt), dt)
	switch dice.Int(24) {
	case 13:
		r.Aim = fixed.AngleFromRaw(uint32(dice.Uint64()) << dice.Int(33))
		r.Trailer.Vel = r.Aim.Dir().Scale(fixed.Int(40))
	case 14:
		r.Heading = fixed.V(dice.Int(5)-2, dice.Int(2001)-1000).Unit()
	case 15:
		ends := []int64{math.MinInt64, math.MaxInt64, 0, -1, int64(dice.Uint64()) >> dice.Int(64)}
		r.Heading = fixed.Vec{X: fixed.FromRaw(ends[dice.Int(5)]), Y: fixed.FromRaw(ends[dice.Int(5)])}
		r.Trailer.Vel, r.Fuse.At = r.Heading, sim.Tick(ends[dice.Int(5)])
	case 16:
		r.Fuse.Start(w, 30)
	case 0, 1, 2:
		r.Motion.Vel = dice.Angle().Dir().Scale(fixed.Int(dice.Int(300)))
	case 3:
		r.Trailer.Vel = dice.Angle().Dir()
	case 4:
		r.Motion.Teleport(dice.Angle().Dir())
	case 5:
		r.Word = []string{"", "fog", "Ünï"}[dice.Int(3)]
	case 6:
		r.Load.Clear()
		for range dice.Int(13) {
			r.Load.Add(int64(dice.Uint64()))
		}
	case 7:
		r.Target = entity.ID(dice.Int(12))
	case 8:
		r.Player = entity.PlayerID(dice.Int(3))
	case 9:
		r.Hidden = !r.Hidden
	case 10, 11:
		sim.Spawn(w, Ember{})
	case 12:
		sim.Spawn(w, Stash{Gold: 9})
	}
	r.Secret.Code = dice.Uint64()
}

func buggies(fog bool) *sim.Game {
	g := sim.NewGame("buggies", 1)
	sim.RegisterEntity[Buggy](g, sim.Predicted)
	sim.RegisterEntity[Ember](g, sim.Predicted)
	sim.RegisterEntity[Stash](g, sim.Predicted)
	g.OnJoin = func(w *sim.World, p sim.Player) {
		for range 3 {
			sim.SpawnFor(w, p, Buggy{})
		}
	}
	if fog {
		g.CanSee = func(_ *sim.World, _ sim.Player, e entity.Any) bool {
			hidden := reflect.ValueOf(e).Elem().FieldByName("Hidden")
			return !hidden.IsValid() || !hidden.Bool()
		}
	}
	return g
}

func TestExactValuesAreTheTruthOfWhatAPlayerMayKnowAndNoMore(t *testing.T) {
	for seed := range uint64(8) {
		check := func(err error) {
			if t.Helper(); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		rules, err := engine.RulesOf(buggies(seed%2 == 0))
		check(err)
		config, err := rules.Configure("", nil, nil)
		check(err)
		match, err := rules.New(engine.Setup{Seed: seed, Config: config})
		check(err)
		mirror, err := patch.NewMirror(rules.Info().Schema, 1, nil)
		check(err)
		encoder, exact := patch.NewEncoder(match), patch.NewExact(mirror, rules.Info().Entities)
		viewer, random, embers := encoder.NewViewer(engine.Viewer{Player: 1}), rand.New(rand.NewPCG(seed, 0)), 0
		viewer.Predict()
		seen := map[entity.ID]bool{}
		inputs := []engine.Input{{Kind: engine.InputJoin, Player: 1, Join: &engine.Join{Name: "ann", Data: []byte(`"rating"`)}}, {Kind: engine.InputJoin, Player: 2, Join: &engine.Join{}}}
		for range 300 {
			for range 1 + random.IntN(9) {
				check(match.Step(inputs))
				encoder.Observe()
				inputs = nil
			}
			// A missed diff brings a snapshot.
			if encoder.Diff(); random.IntN(20) == 0 {
				continue
			}
			msg := viewer.AppendPatch(nil, wire.Ack{})
			if len(msg) == 0 {
				continue
			}
			m, _ := wire.Open(viewer.AppendExact(nil))
			body := m.Bytes()
			u, err := mirror.Apply(msg)
			check(err)
			check(exact.Apply(body, u))
			if bytes.Contains(body, []byte("rating")) || exact.Scene.Player.Name != "ann" {
				t.Fatalf("seed %d: the client knows its player as %+v", seed, exact.Scene.Player)
			}
			for _, a := range u.Added {
				seen[a.ID] = true
			}
			for _, born := range exact.Births {
				if embers++; seed%2 == 0 && !seen[born.Origin.By] {
					t.Fatalf("seed %d: the client is told of entity %d, which it has never seen", seed, born.Origin.By)
				}
			}
			checkExact(t, match, mirror, exact)
		}
		if embers < 20 {
			t.Errorf("seed %d: the client heard of only %d spawns of its own", seed, embers)
		}
	}
}

func checkExact(t *testing.T, match engine.Match, mirror *patch.Mirror, exact *patch.Exact) {
	t.Helper()
	for _, e := range match.Store().All() {
		ember, _ := e.Value.(*Ember)
		mine := mirror.Get(e.ID) != nil && (e.Base.Player == 1 || ember != nil && !ember.Handled && match.Origin(e).Player == 1)
		if exact.Has(e.ID) != mine {
			t.Fatalf("tick %d: the client has the exact values of %+v: %v", match.Tick(), e.Value, !mine)
		}
		if !mine {
			continue
		}
		got := reflect.New(e.Layout.Go).Interface().(entity.Any)
		mem := schema.MemOf(got)
		exact.Read(e.ID, got, mem)
		if i := slices.IndexFunc(e.Layout.Cells, func(c schema.Cell) bool {
			switch {
			case c.Kind == schema.String:
				return c.Text(mem) != c.Text(e.Mem)
			case c.Path == "secret.code", c.Path == "target" && mirror.Get(entity.ID(c.Raw(e.Mem))) == nil:
				return c.Raw(mem) != 0
			}
			return c.Raw(mem) != c.Raw(e.Mem)
		}); i >= 0 {
			t.Fatalf("tick %d: %s differs between %+v and %+v", match.Tick(), e.Layout.Cells[i].Path, got, e.Value)
		}
	}
}

func TestExactValuesAllocateNothingOnceARoomIsWarm(t *testing.T) {
	rules, err := engine.RulesOf(buggies(true))
	if err != nil {
		t.Fatal(err)
	}
	config, _ := rules.Configure("", nil, nil)
	match, err := rules.New(engine.Setup{Seed: 1, Config: config})
	if err != nil {
		t.Fatal(err)
	}
	encoder := patch.NewEncoder(match)
	viewer := encoder.NewViewer(engine.Viewer{Player: 1})
	viewer.Predict()
	inputs := []engine.Input{{Kind: engine.InputJoin, Player: 1, Join: &engine.Join{}}}
	var msg []byte
	var before, after runtime.MemStats
	var allocations, sent uint64
	const warm, measured = 1000, 300
	for round := range warm + measured {
		if err := match.Step(inputs); err != nil {
			t.Fatal(err)
		}
		inputs = nil
		encoder.Diff()
		if msg = viewer.AppendPatch(msg[:0], wire.Ack{}); len(msg) == 0 {
			continue
		}
		if round < warm {
			msg = viewer.AppendExact(msg[:0])
			continue
		}
		runtime.ReadMemStats(&before)
		msg = viewer.AppendExact(msg[:0])
		runtime.ReadMemStats(&after)
		allocations, sent = allocations+after.Mallocs-before.Mallocs, sent+uint64(min(len(msg), 1))
	}
	// A pool still grows now and then.
	if sent < measured/2 || allocations > sent/10 {
		t.Errorf("%d allocations for %d messages", allocations, sent)
	}
}
