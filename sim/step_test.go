package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

type Note struct{ Text string }

func note(w *sim.World, format string, args ...any) { sim.Emit(w, Note{fmt.Sprintf(format, args...)}) }

func wantNotes(t *testing.T, m *simtest.Match, want string) {
	t.Helper()
	var got []string
	for _, n := range simtest.Events[Note](m) {
		got = append(got, n.Text)
	}
	if got := strings.Join(got, "; "); got != want {
		t.Fatalf("happened: %s\n    want: %s", got, want)
	}
}

// Talker says when it is updated, and may remove another.
type Talker struct {
	entity.Base
	Victim entity.ID
}

func (e *Talker) Update(w *sim.World, _ fixed.Num) {
	note(w, "update %d", e.ID)
	w.Remove(e.Victim)
}

type Poke struct{ Fail bool }

func talkGame() *sim.Game {
	g := ballGame()
	sim.RegisterEntity[Talker](g)
	sim.RegisterEvent[Note](g)
	sim.RegisterCommand(g, "poke", func(w *sim.World, p sim.Player, c Poke) error {
		if c.Fail {
			return errors.New("no")
		}
		note(w, "poke %s", p.Name)
		return nil
	})
	hook := func(name string) func(*sim.World, sim.Player) {
		return func(w *sim.World, p sim.Player) { note(w, "%s %s", name, p.Name) }
	}
	g.OnJoin, g.OnDrop, g.OnReconnect, g.OnLeave = hook("join"), hook("drop"), hook("reconnect"), hook("leave")
	g.OnCreate = func(w *sim.World) { note(w, "create") }
	return g
}

func TestTheOrderOfAStep(t *testing.T) {
	g := talkGame()
	g.AfterStep = func(w *sim.World) { note(w, "after %d", w.Tick()) }
	sim.OnContact(g, func(w *sim.World, _ *Ball, _ *Plate) { note(w, "contact") })
	m := simtest.New(t, g, simtest.Setup{})
	ann := m.Join("ann")
	m.Edit(func(w *sim.World) {
		sim.Spawn(w, Talker{Victim: 3})
		sim.Spawn(w, Talker{})
		sim.Spawn(w, Talker{})
	})
	m.Step(1)
	ann.Send(Poke{})
	m.Join("bob").Send(Poke{})
	ann.Leave()
	m.Edit(func(w *sim.World) {
		sim.Spawn(w, Talker{})
		sim.Spawn(w, ball(0, 0))
		sim.Spawn(w, Plate{})
	})
	m.Step(1)
	wantNotes(t, m, "create; join ann; after 1; poke ann; join bob; poke bob; leave ann; update 1; update 2; contact; after 2")
}

func TestAWaitingRoomCallsNoGameCodeUntilTheStart(t *testing.T) {
	g := talkGame()
	g.Room.WaitingRoom = true
	m := simtest.New(t, g, simtest.Setup{})
	ann, bob, cy := m.Join("ann"), m.Join("bob"), m.Join("cy")
	ann.Send(Poke{})
	bob.Drop()
	cy.Leave()
	m.Step(5)
	wantNotes(t, m, "")
	m.Start()
	bob.Reconnect()
	m.Step(1)
	wantNotes(t, m, "create; join ann; join bob; drop bob; reconnect bob")
	if want := []string{"no round is being played"}; !slices.Equal(ann.Refusals(), want) {
		t.Errorf("refusals %q", ann.Refusals())
	}
}

func TestEndFreezesTheWorldUntilARematch(t *testing.T) {
	m := simtest.New(t, talkGame(), simtest.Setup{})
	ann := m.Join("ann")
	m.Edit(func(w *sim.World) { sim.Spawn(w, moving(ball(0, 0), 60, 0)) })
	m.Step(10)
	m.Edit(func(w *sim.World) { w.End("first"); w.End("second") })
	m.Step(20)
	var result string
	b, _ := entity.Get[Ball](ann.View(), 1)
	if !m.Result(&result) || result != "first" || b.Motion.Pos != fixed.V(10, 0) || !b.Motion.Vel.IsZero() {
		t.Fatalf("result %q, ball %+v", result, b)
	}
	m.Rematch()
	m.Edit(func(w *sim.World) { sim.Spawn(w, ball(0, 0)) })
	m.Step(1)
	if balls := simtest.All[Ball](m); len(balls) != 1 || balls[0].ID != 2 || m.Result(&result) {
		t.Fatalf("after the rematch: %+v", balls)
	}
	wantNotes(t, m, "create; join ann; create; join ann")
}

func TestAHandlersErrorGoesBackWithItsSequenceNumber(t *testing.T) {
	m := newMatch(t, talkGame(), engine.Setup{})
	step(t, m, join(1), engine.Input{Player: 1, Seq: 77, Values: []byte{0xc3}})
	if want := []engine.Refusal{{Player: 1, Seq: 77, Code: "refused", Message: "no"}}; !slices.Equal(m.Refusals(), want) {
		t.Fatalf("refusals %+v", m.Refusals())
	}
}

func TestPointersLastAcrossSpawnsAndIDsAreNeverReused(t *testing.T) {
	m := simtest.New(t, ballGame(), simtest.Setup{})
	m.Edit(func(w *sim.World) {
		first := sim.Spawn(w, ball(0, 0))
		for range 5000 {
			w.Remove(sim.Spawn(w, ball(0, 0)).ID)
		}
		first.Updates = 42
		if n := sim.Count[Ball](w); n != 1 {
			t.Errorf("counted %d", n)
		}
	})
	m.Step(1)
	m.Edit(func(w *sim.World) { sim.Spawn(w, ball(0, 0)) })
	m.Step(1)
	if b := simtest.All[Ball](m); len(b) != 2 || b[0].Updates != 43 || b[1].ID != 5002 || b[1].Updates != 0 {
		t.Fatalf("%+v", b)
	}
}

func TestALeaverTakesOnlyWhatTheyStillOwn(t *testing.T) {
	g := ballGame()
	g.OnJoin = func(w *sim.World, p sim.Player) {
		sim.SpawnFor(w, p, ball(0, 0))
		sim.SpawnFor(w, p, Plate{})
	}
	g.OnLeave = func(w *sim.World, p sim.Player) {
		plate, _ := sim.Of[Plate](w, p)
		plate.Player = 0
	}
	m := simtest.New(t, g, simtest.Setup{})
	ann, bob := m.Join("ann"), m.Join("bob")
	ann.Leave()
	m.Step(1)
	if balls := simtest.All[Ball](m); len(balls) != 1 || balls[0].Player != bob.ID || len(simtest.All[Plate](m)) != 2 {
		t.Fatalf("balls %+v, plates %+v", balls, simtest.All[Plate](m))
	}
}

func TestTheEntityLimit(t *testing.T) {
	g := ballGame()
	sim.RegisterCommand(g, "spawn", func(w *sim.World, _ sim.Player, _ struct{}) error {
		sim.Spawn(w, ball(0, 0)).Updates = 1
		return nil
	})
	m := newMatch(t, g, engine.Setup{MaxEntities: 2})
	step(t, m, join(1), engine.Input{Player: 1, Seq: 1}, engine.Input{Player: 1, Seq: 2})
	if len(m.Refusals()) != 0 {
		t.Fatalf("at the limit: %+v", m.Refusals())
	}
	step(t, m, engine.Input{Player: 1, Seq: 3})
	want := []engine.Refusal{{Player: 1, Seq: 3, Code: "entity_limit", Message: "the room is at its limit of 2 entities"}}
	if !slices.Equal(m.Refusals(), want) || len(m.Store().All()) != 2 {
		t.Fatalf("over the limit: %+v, with %d entities", m.Refusals(), len(m.Store().All()))
	}
}

func TestMisuseEndsTheMatchAndNamesTheFix(t *testing.T) {
	type Stranger struct{ entity.Base }
	for want, misuse := range map[string]func(w *sim.World){
		"boom":                   func(*sim.World) { panic("boom") },
		"to sim.RegisterEntity":  func(w *sim.World) { sim.Spawn(w, Stranger{}) },
		"to sim.RegisterEvent":   func(w *sim.World) { sim.Emit(w, Note{}) },
		"to sim.RegisterOptions": func(w *sim.World) { sim.Options[Note](w) },
		"keep its Base":          func(w *sim.World) { *sim.Spawn(w, ball(0, 0)) = ball(1, 1) },
		"see sim.RegisterAsset":  func(w *sim.World) { sim.Parsed[int](w, "level") },
		"named type":             func(w *sim.World) { w.Output(map[string]int{}) },
	} {
		g := ballGame()
		g.AfterStep = misuse
		m := newMatch(t, g, engine.Setup{})
		err := m.Step(nil)
		wantError(t, err, "tick 1", want)
		if p := (*engine.Panic)(nil); !errors.As(m.Step(nil), &p) || m.Tick() != 1 {
			t.Errorf("%s: the match went on", want)
		}
	}
}

func TestAnInputThatNoRoomWouldGiveIsAnError(t *testing.T) {
	for want, in := range map[string]engine.Input{
		"no command number 9":   {Player: 1, Type: 9},
		"command poke: fail":    {Player: 1, Values: []byte{0xa1, 'x'}},
		"from player 0":         {Values: []byte{0xc2}},
		"player 1 cannot join":  join(1),
		"unknown kind of input": {Kind: 99},
	} {
		m := newMatch(t, talkGame(), engine.Setup{})
		wantError(t, m.Step([]engine.Input{join(1), in}), "input 2", want)
	}
}

func TestTheHashCoversEverything(t *testing.T) {
	type Deep struct {
		entity.Base
		hidden [2]struct {
			flag bool
			n    int64
			s    string
		}
	}
	seen := map[uint64]string{}
	for name, change := range map[string]func(w *sim.World, d *Deep){
		"nothing":      func(*sim.World, *Deep) {},
		"a bool":       func(_ *sim.World, d *Deep) { d.hidden[1].flag = true },
		"a high bit":   func(_ *sim.World, d *Deep) { d.hidden[1].n = 1 << 62 },
		"a string":     func(_ *sim.World, d *Deep) { d.hidden[0].s = "a" },
		"the other":    func(_ *sim.World, d *Deep) { d.hidden[1].s = "a" },
		"the owner":    func(_ *sim.World, d *Deep) { d.Player = 1 },
		"a team":       func(w *sim.World, _ *Deep) { w.SetTeam(1, 2) },
		"random state": func(w *sim.World, _ *Deep) { w.Rand().Uint64() },
		"the next ID":  func(w *sim.World, _ *Deep) { w.Remove(sim.Spawn(w, Deep{}).ID) },
		"the result":   func(w *sim.World, _ *Deep) { w.End(1) },
	} {
		g := sim.NewGame("deep", 1)
		sim.RegisterEntity[Deep](g)
		g.AfterStep = func(w *sim.World) { change(w, sim.Spawn(w, Deep{})) }
		m := newMatch(t, g, engine.Setup{})
		step(t, m, join(1))
		if other, same := seen[m.Hash()]; same {
			t.Errorf("changing %s hashes like changing %s", name, other)
		}
		seen[m.Hash()] = name
	}
}

func TestALongOrBrokenStringIsMended(t *testing.T) {
	type Sign struct {
		entity.Base
		Text string `sync:"text,max=4"`
	}
	g := sim.NewGame("signs", 1)
	sim.RegisterEntity[Sign](g)
	g.OnCreate = func(w *sim.World) {
		for _, text := range []string{"日本語で", "日本語です", "a\xffb"} {
			sim.Spawn(w, Sign{Text: text})
		}
	}
	m := newMatch(t, g, engine.Setup{})
	step(t, m)
	var got []string
	for _, e := range m.Store().All() {
		got = append(got, e.Value.(*Sign).Text)
	}
	if want := []string{"日本語で", "日本語で", "a\uFFFDb"}; !slices.Equal(got, want) {
		t.Fatalf("%q", got)
	}
}

func TestATimerFiresOnce(t *testing.T) {
	type Alarm struct {
		entity.Base
		Timer sim.Timer
	}
	g := talkGame()
	sim.RegisterEntity[Alarm](g)
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Alarm{}).Timer.Start(w, 70) }
	g.AfterStep = func(w *sim.World) {
		if a, _ := sim.Get[Alarm](w, 1); a.Timer.Fired(w) {
			note(w, "fired on %d", w.Tick())
		}
	}
	m := simtest.New(t, g, simtest.Setup{})
	m.Step(1)
	m.Restart(g)
	m.Step(100)
	wantNotes(t, m, "fired on 71")
}
