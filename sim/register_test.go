package sim_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

type Holder[T any] struct {
	entity.Base
	Field T
}

type ByValue struct{ entity.Base }

func (ByValue) Update(*sim.World, fixed.Num) {}

type WrongUpdate struct{ entity.Base }

func (*WrongUpdate) Update(float64) {}

type WrongCollider struct{ entity.Base }

func (*WrongCollider) Collider() {}

func refused[T any](t *testing.T, parts ...string) {
	t.Helper()
	g := sim.NewGame("bad", 1)
	sim.RegisterEntity[T](g)
	_, err := engine.RulesOf(g)
	wantError(t, err, parts...)
}

func TestRegistrationNamesTheFieldAndTheFix(t *testing.T) {
	refused[Holder[float64]](t, ".Field: float64", "use fixed.Num")
	refused[Holder[[2]struct{ x float32 }]](t, ".Field.x: float32", "use fixed.Num")
	refused[Holder[int]](t, ".Field", "use int32")
	refused[Holder[uint]](t, ".Field", "use int32")
	refused[Holder[[]uint8]](t, ".Field", "use an array")
	refused[Holder[map[string]bool]](t, ".Field", "has no order")
	refused[Holder[*Ball]](t, ".Field", "use entity.ID")
	refused[Holder[any]](t, ".Field", "use entity.ID")
	refused[Holder[time.Time]](t, ".Field", "use sim.Tick")
	refused[Holder[time.Duration]](t, ".Field", "use sim.Tick")
	refused[Holder[func()]](t, ".Field", "cannot be hashed")
	refused[Note](t, "must embed entity.Base")
	refused[ByValue](t, "value receiver", "*ByValue")
	refused[WrongUpdate](t, "Update(w *sim.World, dt fixed.Num)")
	refused[WrongCollider](t, "Collider(w *sim.World) (collide.Body, bool)")
}

func TestOtherMistakesInAGame(t *testing.T) {
	poke := func(*sim.World, sim.Player, Poke) error { return nil }
	for want, mistake := range map[string]func(g *sim.Game){
		"no other entity type":        func(g *sim.Game) { sim.RegisterEntity[Ball](g) },
		"a type of its own":           func(g *sim.Game) { sim.RegisterCommand(g, "a", poke); sim.RegisterCommand(g, "b", poke) },
		"RegisterOptions to be":       func(g *sim.Game) { sim.RegisterPreset(g, "x", Note{}) },
		"pass both to RegisterEntity": func(g *sim.Game) { sim.OnContact(g, func(*sim.World, *Ball, *Talker) {}) },
		"does not divide 60":          func(g *sim.Game) { g.Room.PatchEvery = 7 },
		"cannot hold the 3 players":   func(g *sim.Game) { g.Room = sim.Room{Seats: 2, MinPlayers: 3} },
		"has no Collider":             func(g *sim.Game) { sim.RegisterEntity[Talker](g, sim.Rewound) },
		"size: 0 is below":            func(g *sim.Game) { sim.RegisterOptions(g, Settings{}) },
		"asset level: torn": func(g *sim.Game) {
			sim.RegisterAsset(g, sim.Asset{Name: "level"}, func([]byte) (int, error) { return 0, errors.New("torn") })
		},
	} {
		g := ballGame()
		mistake(g)
		_, err := engine.RulesOf(g)
		wantError(t, err, `game "balls"`, want)
	}
	_, err := engine.RulesOf(sim.NewGame("a b", 1))
	wantError(t, err, "NewGame needs a name")
}

type Settings struct {
	Size   uint8     `sync:",min=1,max=9,client"`
	Speed  fixed.Num `sync:"speed"`
	Secret string    `sync:"-"`
}

func settingsGame() *sim.Game {
	g := ballGame()
	sim.RegisterOptions(g, Settings{Size: 2, Secret: "s"})
	sim.RegisterPreset(g, "big", Settings{Size: 9, Speed: fixed.Ratio(1, 3)})
	sim.RegisterRoom(g, func(s Settings) (sim.Room, error) {
		if s.Size == 7 {
			return sim.Room{}, errors.New("7 is unlucky")
		}
		return sim.Room{Seats: int(s.Size)}, nil
	})
	return g
}

func TestAClientIsToldWhenItMaySetNoOption(t *testing.T) {
	g := sim.NewGame("closed", 1)
	sim.RegisterOptions(g, struct{ Size uint8 }{})
	_, err := rulesOf(t, g).Configure("", nil, map[string]any{"size": 1})
	wantError(t, err, `"size" cannot be set: the game lets clients set nothing here`)
}

func TestOptionsAreLaidOverEachOther(t *testing.T) {
	type values = map[string]any
	rules := rulesOf(t, settingsGame())
	c, err := rules.Configure("", []values{{"SPEED": 0.1, "size": 5}}, values{"size": 3.0})
	if err != nil || string(c.Options) != `{"secret":"s","size":3,"speed":0.1}` || string(c.Public) != `{"size":3,"speed":0.1}` || c.Seats != 3 {
		t.Errorf("options %s, public %s, %d seats, %v", c.Options, c.Public, c.Seats, err)
	}
	for want, client := range map[string]values{
		`"speed" is not one of the fields that can be set here: [size]`: {"speed": 1},
		`"secret" is not one`:                   {"secret": "x"},
		"size: 10 is above the most allowed, 9": {"size": 10},
		"size: 300 does not fit in uint8":       {"size": 300},
		"size: want a whole number":             {"size": 1.5},
		`size: want a number, not the text "3"`: {"size": "3"},
		`"Size" and "size" name the same field`: {"size": 1, "Size": 2},
		"7 is unlucky":                          {"size": 7},
	} {
		_, err := rules.Configure("", nil, client)
		wantError(t, err, want)
	}
	_, err = rules.Configure("huge", nil, nil)
	wantError(t, err, `no preset "huge"`, "[big]")

	m := simtest.New(t, settingsGame(), simtest.Setup{Preset: "big"})
	var got Settings
	m.Edit(func(w *sim.World) { got = sim.Options[Settings](w) })
	if m.Step(1); got != (Settings{Size: 9, Speed: fixed.Ratio(1, 3)}) {
		t.Errorf("the game got %+v", got)
	}
}

func TestAJoinCarriesParamsAndData(t *testing.T) {
	type Class struct {
		Class uint8 `sync:",min=1,max=3"`
	}
	type Loadout struct{ Items []string }
	g := talkGame()
	sim.RegisterJoinParams[Class](g)
	sim.RegisterJoinData[Loadout](g)
	g.OnCreate = nil
	g.OnJoin = func(w *sim.World, p sim.Player) {
		data, ok := sim.JoinData[Loadout](w, p)
		note(w, "%s %v %v %v", p.Account, sim.JoinParams[Class](w, p), data, ok)
	}
	m := simtest.New(t, g, simtest.Setup{})
	m.JoinAs(simtest.Join{Account: "a1", Params: map[string]any{"class": 2}, Data: Loadout{[]string{"axe"}}})
	m.JoinAs(simtest.Join{Account: "a2", Params: map[string]any{"class": 3}})
	m.Restart(g)
	m.Rematch()
	m.Step(1)
	wantNotes(t, m, "a1 {2} {[axe]} true; a2 {3} {[]} false; a1 {2} {[axe]} true; a2 {3} {[]} false")

	rules := rulesOf(t, g)
	_, err := rules.JoinParams(nil)
	wantError(t, err, "class: 0 is below")
	_, err = rules.JoinData(Note{"x"})
	wantError(t, err, "not a sim_test.Loadout")
	_, err = rulesOf(t, ballGame()).JoinData(1)
	wantError(t, err, "sim.RegisterJoinData")
}

func TestOnlyTheServerSendsItsCommands(t *testing.T) {
	type Grant struct {
		Coins uint16 `sync:",max=100"`
	}
	g := ballGame()
	var granted []uint16
	sim.RegisterServerCommand(g, "grant", func(_ *sim.World, c Grant) error {
		granted = append(granted, c.Coins)
		return nil
	})
	rules, m := rulesOf(t, g), newMatch(t, g, engine.Setup{})
	for _, value := range []any{Grant{1}, &Grant{2}, map[string]any{"coins": 3}, json.RawMessage(`{"coins":4}`)} {
		in, err := rules.ServerCommand("grant", value)
		if err != nil {
			t.Fatal(err)
		}
		step(t, m, in)
	}
	if len(granted) != 4 || granted[0] != 1 || granted[3] != 4 {
		t.Errorf("granted %v", granted)
	}
	_, err := rules.ServerCommand("grant", Grant{101})
	wantError(t, err, "coins: 101 is above")
	_, err = rules.ServerCommand("grant", Note{})
	wantError(t, err, "want a sim_test.Grant")
	_, err = rules.ServerCommand("take", nil)
	wantError(t, err, "[grant]")
	r := pack.NewReader([]byte{1})
	if _, err := m.CheckCommand(nil, 0, &r); !errors.Is(err, engine.ErrServerOnly) {
		t.Errorf("a client's attempt gave %v", err)
	}
}
