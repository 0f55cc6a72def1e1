package viewer_test

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/testdata/tally"
)

// A Drifter speeds up all the time, so a client's estimate of it lags.
type Drifter struct {
	entity.Base
	Motion entity.Motion `sync:"motion,threshold=1"`
	Ammo   int32         `sync:"ammo,audience=owner"`
	Secret int32
}

func (d *Drifter) Update(w *sim.World, dt fixed.Num) {
	d.Motion.MoveTo(fixed.Vec{X: fixed.Ratio(int64(w.Tick()*w.Tick()), 1000)}, dt)
}

// Poked names its victim by entity.
type Poked struct{ Victim entity.ID }

// In drift, tally.Pay pokes the other player, and is refused if there is none.
func drift() *sim.Game {
	g := sim.NewGame("drift", 1)
	sim.RegisterEntity[Drifter](g)
	sim.RegisterEvent[Poked](g)
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Drifter{Ammo: 5, Secret: 7}) }
	sim.RegisterCommand(g, "poke", func(w *sim.World, p sim.Player, _ tally.Pay) error {
		for d := range sim.All[Drifter](w) {
			if d.Player != p.ID {
				d.Secret++
				sim.Emit(w, Poked{Victim: d.ID})
				return nil
			}
		}
		return strconv.ErrRange
	})
	return g
}

// watchDrift has player 2 in the room from tick 100 to 1250, and pokes on ticks 50, 600 and 1201.
func watchDrift(t *testing.T) *page {
	script := thlogtest.Script{50: tally.Pay{}, 600: tally.Pay{}, 1201: tally.Pay{}}
	p, _ := watch(t, thlogtest.Record(t, drift(), 1300, func(m engine.Match) []engine.Input {
		switch m.Tick() + 1 {
		case 100:
			return []engine.Input{thlogtest.Join(2)}
		case 1250:
			return []engine.Input{{Kind: engine.InputLeave, Player: 2}}
		}
		return script.Inputs(m)
	}))
	return p
}

func ask[R any](p *page, method string, params any) (result R) {
	p.Helper()
	value, refusal := p.request(method, params)
	if refusal != nil {
		p.Fatal(refusal)
	}
	must(p, pack.Unmarshal(value, &result))
	return result
}

func TestTheTimelineIsFilteredByTypeAndPlayer(t *testing.T) {
	p := watchDrift(t)
	for done := false; !done; {
		done = ask[wire.Marks](p, wire.MethodMarks, wire.MarksRequest{}).Done
	}
	for want, ticks := range map[wire.MarksRequest][]entity.Tick{
		{}:                         {1, 50, 100, 600, 1201, 1250},
		{Player: 2}:                {100, 600, 1201, 1250},
		{Type: "refusal"}:          {50},
		{Type: "Poked", Player: 1}: {},
	} {
		got := ask[wire.Marks](p, wire.MethodMarks, want)
		if !slices.Equal(got.Ticks, ticks) || len(got.Near) != len(ticks) {
			t.Errorf("%+v marks %+v, want the ticks %v", want, got, ticks)
		}
	}
}

func TestAMomentSetsTheTruthBesideBelief(t *testing.T) {
	p := watchDrift(t)
	ask[wire.ReplayState](p, wire.MethodReplay, wire.ReplayControl{Player: new(entity.PlayerID(1))})
	at := func(tick entity.Tick, id entity.ID) (wire.Moment, map[string]wire.InspectedField) {
		m, fields := ask[wire.Moment](p, wire.MethodMoment, wire.MomentRequest{Tick: tick, Entity: id}), map[string]wire.InspectedField{}
		for _, f := range m.Entity.Fields {
			fields[strings.ToLower(f.Path)] = f
		}
		return m, fields
	}

	// Tick 600 has a keyframe, which holds no events.
	m, fields := at(600, 2)
	if len(m.Lines) != 2 || m.Lines[0].Name != "poke" || !slices.Equal(m.Lines[1].Who, []wire.Role{{Player: 2, As: "victim"}}) || len(m.Earlier) != 1 || m.Earlier[0].Tick != 50 {
		t.Errorf("tick 600 has %+v, after %+v", m.Lines, m.Earlier)
	}
	if secret, ammo := fields["secret"], fields["ammo"]; secret.Value != "8" || secret.Believed != "" || ammo.Value != "5" || ammo.Believed != "" {
		t.Errorf("another's drifter has %+v and %+v", secret, ammo)
	}

	sought, fields := at(1000, 1)
	believed, _ := strconv.ParseFloat(fields["motion.pos.x"].Believed, 64)
	if x := fields["motion.pos.x"]; x.Value != "1000" || believed == 1000 || believed < 998.5 || believed > 1001.5 || fields["ammo"].Believed != "5" || fields["motion.jumps"].Believed != "" {
		t.Errorf("the player's own drifter has %+v", fields)
	}
	for tick := entity.Tick(590); tick < 1000; tick += 41 {
		at(tick, 1)
	}
	if played, _ := at(1000, 1); !reflect.DeepEqual(played, sought) {
		t.Errorf("after playing there, tick 1000 has %+v, and after a seek %+v", played.Entity, sought.Entity)
	}
}

func TestTheNextChangeOfAField(t *testing.T) {
	p := watchDrift(t)
	next := func(id entity.ID, after entity.Tick) (c wire.Change) {
		for c.Tick = after; !c.Found && c.Tick < 1300; {
			c = ask[wire.Change](p, wire.MethodChange, wire.ChangeRequest{Entity: id, Path: "secret", After: c.Tick})
		}
		return c
	}
	for after, want := range map[entity.Tick]entity.Tick{100: 600, 600: 1201, 1201: 1250} {
		if got := next(2, after); got != (wire.Change{Tick: want, Found: true}) {
			t.Errorf("after tick %d it finds %+v, want tick %d", after, got, want)
		}
	}
	if got := next(1, 1); got.Found {
		t.Errorf("a field that never changes gives %+v", got)
	}
	if _, refusal := p.request(wire.MethodChange, wire.ChangeRequest{Entity: 2, Path: "secret", After: 5}); refusal == nil {
		t.Error("an entity was followed before it existed")
	}
}

func TestTheViewerSaysWhoAndWhatIsMissing(t *testing.T) {
	p := watchDrift(t)
	for tick, want := range map[entity.Tick]string{99: "before", 100: "", 1250: "after"} {
		state := ask[wire.ReplayState](p, wire.MethodReplay, wire.ReplayControl{Player: new(entity.PlayerID(2)), Seek: &tick})
		if state.Absent != want || state.Extent != "" {
			t.Errorf("on tick %d the state is %+v", tick, state)
		}
	}
	whole := thlogtest.Record(t, games[0], 700, script.Inputs)
	for _, size := range []int{len(whole) / 2, len(whole) - 1} {
		p, _ = watch(t, whole[:size])
		if state := ask[wire.ReplayState](p, wire.MethodReplay, seek(1)); !strings.HasPrefix(state.Extent, "Cut off after tick "+strconv.Itoa(int(state.Last))) {
			t.Errorf("with %d of %d bytes, the state is %+v", size, len(whole), state)
		}
	}
}
