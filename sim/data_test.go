package sim_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

type Loot struct {
	Kind   string `sync:"kind"`
	Cursed bool   `sync:"cursed,audience=owner"`
}

type wishes = entity.Map[int8, string, [3]entity.Entry[int8, string]]

// Orders is a command with ranges, which a Pack also keeps.
type Orders struct {
	Dir    fixed.Vec `sync:"dir,min=-1,max=1,precision=0.5"`
	Slot   uint8     `sync:"slot,max=3"`
	Wishes wishes    `sync:"wishes"`
}

type Pack struct {
	entity.Base
	Bag  entity.List[Loot, [4]Loot] `sync:"bag"`
	Last Orders                     `sync:"last"`
}

func packGame() *sim.Game {
	g := sim.NewGame("packs", 1)
	sim.RegisterEntity[Pack](g)
	sim.RegisterCommand(g, "orders", func(w *sim.World, p sim.Player, o Orders) error {
		pack, _ := sim.Of[Pack](w, p)
		pack.Last = o
		if _, ok := pack.Bag.Remove(int(o.Slot)); !ok && !pack.Bag.Add(Loot{fmt.Sprint("loot", w.Tick()), true}) {
			return errors.New("the bag is full")
		}
		return nil
	})
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Pack{}) }
	return g
}

func TestListsAndMapsReachClientsAndOutliveARestart(t *testing.T) {
	m := simtest.New(t, packGame(), simtest.Setup{})
	ann, bob := m.Join("ann"), m.Join("bob")
	m.Step(1)
	orders := Orders{Dir: fixed.V(1, -1), Slot: 3}
	orders.Wishes.Set(5, "b")
	orders.Wishes.Set(-5, "a")
	for range 3 {
		ann.Send(orders)
		m.Step(1)
	}
	orders.Slot = 1
	ann.Send(orders)
	m.Restart(packGame())
	m.Sync()

	truth := simtest.Of[Pack](ann)
	if want := []Loot{{"loot2", true}, {"loot4", true}}; !slices.Equal(truth.Bag.Items(), want) || truth.Last != orders {
		t.Fatalf("the pack is %+v", truth)
	}
	if own, _ := entity.Mine[Pack](ann.View()); own != truth {
		t.Errorf("the owner sees %+v", own)
	}
	if other, _ := entity.Get[Pack](bob.View(), truth.ID); !slices.Equal(other.Bag.Items(), []Loot{{Kind: "loot2"}, {Kind: "loot4"}}) {
		t.Errorf("another player sees %+v", other)
	}
	simtest.CheckDeterminism(t, packGame(), simtest.Setup{}, 300)
}

func TestAMapInACommandIsPutInOrder(t *testing.T) {
	m := newMatch(t, packGame(), engine.Setup{})
	values := []byte{0, 0, 0, 3}
	for i, key := range []int64{7, -1, 7} {
		values = pack.AppendString(pack.AppendInt(values, key), fmt.Sprint("wish", i))
	}
	step(t, m, join(1), engine.Input{Kind: engine.InputCommand, Player: 1, Values: values})
	var want wishes
	want.Set(-1, "wish1")
	want.Set(7, "wish2")
	if got := m.Store().All()[0].Value.(*Pack).Last.Wishes; got != want {
		t.Errorf("got %v", got)
	}
}

func TestALowerBoundLosesNoItemUnasked(t *testing.T) {
	old := newMatch(t, packGame(), engine.Setup{})
	add := engine.Input{Kind: engine.InputCommand, Player: 1, Values: []byte{0, 0, 3, 0, 0, 0xa0, 0, 0xa0, 0, 0xa0}}
	step(t, old, join(1), add, add, add)

	type Pack struct {
		entity.Base
		Bag entity.List[Loot, [2]Loot] `sync:"bag"`
	}
	g := sim.NewGame("packs", 2)
	sim.RegisterEntity[Pack](g)
	_, err := rulesOf(t, g).Restore(engine.Setup{}, old.AppendKeyframe(nil))
	wantError(t, err, "Pack.bag.length was 3, and the most is 2", "OnUpgrade")

	g.OnUpgrade = func(*sim.World, sim.Old) {}
	m, err := rulesOf(t, g).Restore(engine.Setup{}, old.AppendKeyframe(nil))
	if err != nil || len(m.Store().All()[0].Value.(*Pack).Bag.Items()) != 2 {
		t.Errorf("with a hook: %v", err)
	}
}

func TestMistakenCollectionsAreNamed(t *testing.T) {
	refused[Holder[entity.List[uint8, [4]int8]]](t, ".Field", "must be an array of the items")
	refused[Holder[entity.List[uint8, []uint8]]](t, ".Field", "must be an array of the items")
	refused[Holder[entity.Map[string, bool, [4]bool]]](t, ".Field", "[4]entity.Entry[K, V]")
	refused[Holder[entity.Map[int, bool, [4]entity.Entry[int, bool]]]](t, ".Field: the map's key", "use int32")

	type tree struct{ Branches []tree }
	g := sim.NewGame("bad", 1)
	sim.RegisterOptions(g, tree{})
	sim.RegisterEvent[Loot](g)
	_, err := engine.RulesOf(g)
	wantError(t, err, "holds itself", "Loot.Cursed: audience goes on the fields of an entity only")
}

type Gun struct {
	Damage int32 `sync:",min=1"`
	Bursts []uint8
}

type Balance struct {
	Guns   map[string]Gun
	Prices map[uint8]int32 `sync:"-"`
	Waves  []int32         `sync:",client,max=9"`
}

func balanceGame(defaults Balance) *sim.Game {
	g := sim.NewGame("balance", 1)
	sim.RegisterOptions(g, defaults)
	return g
}

func stockBalance() Balance {
	return Balance{Guns: map[string]Gun{"cannon": {40, []uint8{1}}, "rifle": {5, []uint8{3, 3}}}, Prices: map[uint8]int32{1: 10}, Waves: []int32{1, 2}}
}

func parsed(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestOptionsChangeARowAtATime(t *testing.T) {
	rules := rulesOf(t, balanceGame(stockBalance()))
	const cannon, rifle = `"cannon":{"bursts":[1],"damage":40}`, `"rifle":{"bursts":[3,3],"damage":5}`
	// The last case shows that the others left the defaults alone.
	for _, c := range [][2]string{
		{`{"guns":{"cannon":{"damage":50}}}`, `{"guns":{"cannon":{"bursts":[1],"damage":50},` + rifle + `},"prices":{"1":10},"waves":[1,2]}`},
		{`{"guns":{"rifle":false,"sling":{"damage":1,"bursts":[]}}}`, `{"guns":{` + cannon + `,"sling":{"bursts":[],"damage":1}},"prices":{"1":10},"waves":[1,2]}`},
		{`{"guns":{"rifle":null},"prices":{"20":3},"waves":[7]}`, `{"guns":{` + cannon + `},"prices":{"1":10,"20":3},"waves":[7]}`},
		{`{}`, `{"guns":{` + cannon + `,` + rifle + `},"prices":{"1":10},"waves":[1,2]}`},
	} {
		if config, err := rules.Configure("", []map[string]any{parsed(t, c[0])}, nil); err != nil || string(config.Options) != c[1] {
			t.Errorf("%s gives %s, %v", c[0], config.Options, err)
		}
	}
	for text, want := range map[string]string{
		`{"guns":{"canon":{"damage":50}}}`:  `guns: row "canon": there is no such row among [cannon rifle], and a new row needs every field: add [bursts]`,
		`{"guns":{"Cannon":{"damage":50}}}`: `write "cannon"`,
		`{"guns":{"canon":false}}`:          "no such row to remove",
		`{"guns":{"cannon":{"damage":0}}}`:  `guns: row "cannon": damage: 0 is below the least allowed, 1`,
		`{"guns":[]}`:                       "want an object",
		`{"prices":{"300":1}}`:              "300 does not fit in uint8",
		`{"prices":{"01":1}}`:               "write this key as 1",
		`{"waves":[1,10]}`:                  "waves: item 2: 10 is above",
	} {
		_, err := rules.Configure("", []map[string]any{parsed(t, text)}, nil)
		wantError(t, err, want)
	}
	_, err := rules.Configure("", nil, map[string]any{"waves": slices.Repeat([]any{1}, 4097)})
	wantError(t, err, "4097 items, for 4096 places")
}

func TestALogKeepsItsRowsWhenTheDefaultsChange(t *testing.T) {
	recorded, err := rulesOf(t, balanceGame(stockBalance())).Configure("", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	later := balanceGame(Balance{Guns: map[string]Gun{"Cannon": {Damage: 1}, "laser": {Damage: 9}}})
	if config, err := rulesOf(t, later).LoadConfig(recorded.Options); err != nil || string(config.Options) != string(recorded.Options) {
		t.Errorf("got %s, %v", config.Options, err)
	}
}

func TestClientsReadPublicTables(t *testing.T) {
	m := simtest.New(t, balanceGame(stockBalance()), simtest.Setup{})
	ann := m.Join("ann")
	m.Sync()
	for range 2 {
		var got Balance
		if err := ann.View().Options(&got); err != nil || got.Guns["rifle"].Bursts[1] != 3 || len(got.Prices) != 0 {
			t.Fatalf("got %+v, %v", got, err)
		}
		got.Guns["rifle"].Bursts[1] = 0
	}
}

func TestAChangeToTheOptionsEndsThatRoomAlone(t *testing.T) {
	defaults := stockBalance()
	g := balanceGame(defaults)
	g.OnJoin = func(w *sim.World, _ sim.Player) { sim.Options[Balance](w).Guns["rifle"].Bursts[0]++ }
	careless, other := newMatch(t, g, engine.Setup{}), newMatch(t, g, engine.Setup{})
	err := careless.Step([]engine.Input{join(1)})
	for range sim.Second {
		step(t, other)
		err = careless.Step(nil)
	}
	wantError(t, err, "a slice or a map in the options was changed")
	if !maps.EqualFunc(defaults.Guns, stockBalance().Guns, func(a, b Gun) bool { return slices.Equal(a.Bursts, b.Bursts) }) {
		t.Errorf("the defaults became %v", defaults)
	}
}
