package patch_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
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
	Secret  struct{ Code uint64 } `sync:"-"`
}

// An Ember belongs to nobody. So does a Stash, whose spawner has no right to its contents.
type (
	Ember struct {
		entity.Base
		Hidden bool `sync:"hidden"`
		Heat   uint8
	}
	Stash struct {
		entity.Base
		Gold uint8 `sync:"gold,audience=owner"`
	}
)

func (s *Ember) Update(w *sim.World, _ fixed.Num) {
	if s.Heat, s.Hidden = s.Heat+1, w.Rand().OneIn(4); w.Rand().OneIn(6) {
		w.Remove(s.ID)
	}
}

func (r *Buggy) Update(w *sim.World, dt fixed.Num) {
	dice := w.Rand()
	r.Trailer.Advance(dt)
	r.Motion.MoveTo(r.Motion.Next(dt), dt)
	switch dice.Int(24) {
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
			embers += len(exact.Births)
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
		_, ember := e.Value.(*Ember)
		mine := mirror.Get(e.ID) != nil && (e.Base.Player == 1 || ember && match.Origin(e).Player == 1)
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
