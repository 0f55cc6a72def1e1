package sim_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

type Deed struct {
	entity.Base
	Holder string
	Shown  string `sync:"shown"`
	Title  string `sync:"title,max=3"`
}

type Sale struct {
	Buyer string
	Note  string `sync:"note,max=2"`
}

type Convey struct{ To string }

func deedGame(afterStep func(*sim.World)) *sim.Game {
	g := sim.NewGame("deeds", 1)
	sim.RegisterEntity[Deed](g)
	sim.RegisterEvent[Sale](g)
	sim.RegisterServerCommand(g, "convey", func(w *sim.World, c Convey) error {
		sim.Spawn(w, Deed{Holder: c.To, Shown: c.To})
		sim.Emit(w, Sale{Buyer: c.To})
		return nil
	})
	g.AfterStep = afterStep
	return g
}

func TestTheLongestAccountFits(t *testing.T) {
	account := strings.Repeat("名", 256)
	m := simtest.New(t, deedGame(nil), simtest.Setup{})
	ann := m.JoinAs(simtest.Join{Name: "ann", Account: account})
	m.Send(Convey{account})
	m.Restart(deedGame(nil))
	m.Sync()
	kept, seen := simtest.All[Deed](m)[0], slices.Collect(entity.All[Deed](ann.View()))[0]
	if sale := simtest.Events[Sale](m)[0]; kept.Holder != account || seen.Shown != account || sale.Buyer != account {
		t.Fatalf("of %d bytes, the state has %d, the client %d and the event %d", len(account), len(kept.Holder), len(seen.Shown), len(sale.Buyer))
	}
}

func TestTheFirstRevisionCutsAt64(t *testing.T) {
	g := deedGame(func(w *sim.World) { sim.Spawn(w, Deed{Holder: strings.Repeat("a", 128)}) })
	m := newMatch(t, g, engine.Setup{Revision: engine.Revision1})
	// A build that writes log format 1 gives this hash.
	if step(t, m); m.Hash() != 0xbea54fa78cec4c35 {
		t.Fatalf("the hash is %#x, with %+v", m.Hash(), m.Store().All()[0].Value)
	}
}

func TestLossesAreCounted(t *testing.T) {
	m := newMatch(t, deedGame(func(w *sim.World) {
		if w.Tick() > 1 {
			return
		}
		w.Remove(sim.Spawn(w, Deed{Title: "gone at once"}).ID)
		sim.Emit(w, Sale{Note: "long"})
		sim.Spawn(w, Deed{Title: "ééé", Shown: "a\xff"})
		for range 3 {
			sim.Spawn(w, Deed{Title: "four", Holder: strings.Repeat("a", 257)})
		}
	}), engine.Setup{MaxEntities: 2})
	want := []engine.Loss{
		{Kind: engine.LostCharacters, Type: "Sale", Field: "note", Limit: 2, Count: 1},
		{Kind: engine.LostSpawn, Type: "Deed", Limit: 2, Count: 2},
		{Kind: engine.LostBytes, Type: "Deed", Field: "shown", Count: 1},
		{Kind: engine.LostCharacters, Type: "Deed", Field: "holder", Limit: 256, Count: 1},
		{Kind: engine.LostCharacters, Type: "Deed", Field: "title", Limit: 3, Count: 2},
	}
	if step(t, m); !slices.Equal(m.Losses(), want) {
		t.Fatalf("got %#v", m.Losses())
	}
	if step(t, m); len(m.Losses()) != 0 {
		t.Fatalf("the next step has %v", m.Losses())
	}
}

func TestACutInAnUpgradeIsCounted(t *testing.T) {
	old := newMatch(t, deedGame(func(w *sim.World) { sim.Spawn(w, Deed{Shown: "eleven long"}) }), engine.Setup{})
	step(t, old)
	type Deed struct {
		entity.Base
		Shown string `sync:"shown,max=6"`
	}
	g := sim.NewGame("deeds", 2)
	sim.RegisterEntity[Deed](g)
	m, err := rulesOf(t, g).Restore(engine.Setup{}, old.AppendKeyframe(nil))
	if err != nil {
		t.Fatal(err)
	}
	if step(t, m); len(m.Losses()) != 1 || m.Losses()[0].Field != "shown" {
		t.Fatalf("got %v", m.Losses())
	}
}

func TestANumOutOfRangeIsRefused(t *testing.T) {
	type Aim struct {
		Range fixed.Num
		At    fixed.Vec
	}
	g := sim.NewGame("aim", 1)
	sim.RegisterCommand(g, "aim", func(*sim.World, sim.Player, Aim) error { return nil })
	m := newMatch(t, g, engine.Setup{})
	const most = 1000 << 31
	for wire, want := range map[[3]int64]string{
		{1.7e15, 0, 0}:      "range: 1.7e+12 does not fit in num",
		{0, most + 1, 0}:    "at: 2.147483648001e+09 does not fit in num",
		{0, 0, -most - 1}:   "at: -2.147483648001e+09 does not fit in num",
		{most, -most, most}: "",
	} {
		r := pack.NewReader(pack.AppendInt(pack.AppendInt(pack.AppendInt(nil, wire[0]), wire[1]), wire[2]))
		if _, err := m.CheckCommand(nil, 0, &r); want != "" {
			wantError(t, err, want)
		} else if err != nil {
			t.Errorf("the ends of the range: %v", err)
		}
	}
}
