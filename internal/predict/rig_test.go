package predict_test

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// An Archer walks along x at a unit a tick. Player n starts at y = 100n.
type Archer struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Coins  uint8         `sync:"coins"`
	Last   entity.ID     `sync:"last"`

	Way     int8
	Volleys uint8
	Reach   uint8
	Rests   bool
	// Jammed is the server's secret, so a client predicts shots that are refused.
	Jammed bool `sync:"-"`
}

// An Arrow belongs to nobody. It flies along y, and breaks on an archer or after its range.
type Arrow struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	By     entity.ID     `sync:"by"`
	Range  sim.Timer
}

type Coin struct {
	entity.Base
	Pos fixed.Vec `sync:"pos"`
}

type (
	Walk   struct{ Way int8 }
	Shoot  struct{ Arrows, Range uint8 }
	Volley struct{ Count, Range uint8 }
	Blink  struct{}
	Crash  struct{}
	Rest   struct{}

	Twang struct{ Arrow entity.ID }
	Ouch  struct{}
)

func disc(at fixed.Vec) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Int(2)), Pos: at}, true
}

func (a *Archer) Collider(*sim.World) (collide.Body, bool) { return disc(a.Motion.Pos) }
func (c *Coin) Collider(*sim.World) (collide.Body, bool)   { return disc(c.Pos) }

func (a *Archer) Update(w *sim.World, dt fixed.Num) {
	a.Motion.MoveTo(a.Motion.Pos.Add(fixed.V(a.Way, 0)), dt)
	if a.Rests = !a.Rests && a.Volleys > 0; a.Rests {
		a.Volleys--
		a.loose(w, sim.Tick(cmp.Or(a.Reach, 40)))
	}
}

func (a *Archer) loose(w *sim.World, reach sim.Tick) {
	arrow := sim.Spawn(w, Arrow{By: a.ID, Motion: entity.Motion{Pos: a.Motion.Pos, Vel: fixed.V(0, 240)}})
	arrow.Range.Start(w, reach)
	a.Last = arrow.ID
	sim.Emit(w, Twang{arrow.ID})
}

func (a *Arrow) Update(w *sim.World, dt fixed.Num) {
	_, _, hit := sim.Sweep[Archer](w, sim.Probe{Pos: a.Motion.Pos, Ignore: a.By}, a.Motion.Vel.Scale(dt))
	if a.Motion.Advance(dt); hit {
		sim.Emit(w, Ouch{})
	}
	if hit || a.Range.Fired(w) {
		w.Remove(a.ID)
	}
}

func does[T any](f func(w *sim.World, a *Archer, c T) error) func(*sim.World, sim.Player, T) error {
	return func(w *sim.World, p sim.Player, c T) error {
		a, _ := sim.Of[Archer](w, p)
		return f(w, a, c)
	}
}

func archery(marks ...sim.Trait) *sim.Game {
	g := sim.NewGame("archery", 1)
	sim.RegisterEntity[Archer](g, marks...)
	sim.RegisterEntity[Arrow](g, marks...)
	sim.RegisterEntity[Coin](g)
	sim.RegisterEvent[Twang](g, marks...)
	sim.RegisterEvent[Ouch](g)
	sim.RegisterAsset(g, sim.Asset{Name: "odds", Data: []byte("secret")}, func(b []byte) (int, error) { return len(b), nil })
	sim.RegisterHeldCommand(g, "walk", does(func(_ *sim.World, a *Archer, c Walk) error { a.Way = c.Way; return nil }), marks...)
	sim.RegisterCommand(g, "volley", does(func(_ *sim.World, a *Archer, c Volley) error { a.Volleys, a.Reach = c.Count, c.Range; return nil }), marks...)
	sim.RegisterCommand(g, "shoot", does(func(w *sim.World, a *Archer, c Shoot) error {
		if a.Jammed {
			return errors.New("jammed")
		}
		for range c.Arrows {
			a.loose(w, sim.Tick(c.Range))
		}
		return nil
	}), marks...)
	sim.RegisterCommand(g, "blink", does(func(w *sim.World, a *Archer, _ Blink) error {
		a.Motion.Teleport(fixed.V(1000+w.Rand().Int(1000), 0))
		return nil
	}), marks...)
	sim.RegisterCommand(g, "crash", does(func(w *sim.World, _ *Archer, _ Crash) error { sim.Parsed[int](w, "odds"); return nil }), marks...)
	sim.RegisterCommand(g, "rest", does(func(_ *sim.World, a *Archer, _ Rest) error { a.Way = 0; return nil }))
	sim.OnContactStart(g, func(_ *sim.World, a *Archer, _ *Coin) { a.Coins++ })
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Coin{Pos: fixed.V(-30, 100)}) }
	g.OnJoin = func(w *sim.World, p sim.Player) {
		sim.SpawnFor(w, p, Archer{Motion: entity.Motion{Pos: fixed.V(0, 100*p.ID)}})
	}
	return g
}

// oneWay is the ticks that a message takes.
const oneWay = 5

// A rig is a room with two players, and the first one's client. It keeps the books of a host.
type rig struct {
	testing.TB
	rules   engine.Rules
	match   engine.Match
	encoder *patch.Encoder
	viewer  *patch.Viewer
	core    *predict.Core
	mirror  *patch.Mirror
	frame   *predict.Frame

	// late delays each command beyond the tick that it is meant for.
	late     sim.Tick
	seq, ack uint64
	up       map[sim.Tick][]engine.Input
	down     map[sim.Tick][][]byte

	// adds counts how often each key came into the predicted view, and most how many arrows that held at once.
	adds        map[entity.ID]int
	visible     []entity.ID
	most        int
	twangs      []Twang
	corrections []predict.Correction
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRig(t testing.TB, game *sim.Game) *rig {
	r := &rig{TB: t, rules: must(engine.RulesOf(game)), up: map[sim.Tick][]engine.Input{}, down: map[sim.Tick][][]byte{}, adds: map[entity.ID]int{}}
	config := must(r.rules.Configure("", nil, nil))
	r.match = must(r.rules.New(engine.Setup{Seed: 7, Config: config}))
	r.encoder = patch.NewEncoder(r.match)
	r.viewer = r.encoder.NewViewer(engine.Viewer{Player: 1})
	r.viewer.Predict()
	r.mirror = must(patch.NewMirror(r.rules.Info().Schema, 1, config.Public))
	r.core = must(predict.New(r.rules, predict.Config{Game: game.Name(), Version: game.Version(), Player: 1, Options: config.Public}))
	for _, p := range []entity.PlayerID{1, 2} {
		r.up[1] = append(r.up[1], engine.Input{Kind: engine.InputJoin, Player: p, Join: &engine.Join{}})
	}
	r.step(4 * oneWay)
	return r
}

func (r *rig) encode(command any) (int, []byte) {
	commands := r.rules.Info().Commands
	i := slices.IndexFunc(commands, func(l *schema.Layout) bool { _, err := l.Copy(command); return err == nil })
	return i, commands[i].AppendValues(nil, must(commands[i].Copy(command)))
}

// send gives a command, and draws the next frame.
func (r *rig) send(command any) {
	r.seq++
	c := wire.Command{Seq: r.seq, Tick: r.match.Tick() + oneWay + 1}
	c.Type, c.Values = r.encode(command)
	r.up[c.Tick+r.late] = append(r.up[c.Tick+r.late], engine.Input{Player: 1, Seq: c.Seq, Type: c.Type, Values: c.Values})
	r.core.Command(c)
	r.draw()
}

func (r *rig) step(ticks int) {
	for range ticks {
		if msgs := r.stepRoom(); msgs != nil {
			r.receive(msgs[0], msgs[1])
		}
		r.draw()
	}
}

// stepRoom runs a tick, and returns the exact values and the patch that then reach the client, if any do.
func (r *rig) stepRoom() [][]byte {
	tick := r.match.Tick() + 1
	for _, in := range r.up[tick] {
		r.ack = max(r.ack, in.Seq)
	}
	if err := r.match.Step(r.up[tick]); err != nil {
		r.Fatal(err)
	}
	if r.encoder.Observe(); tick%3 == 0 {
		r.encoder.Diff()
		if msg := r.viewer.AppendPatch(nil, wire.Ack{Seq: r.ack}); len(msg) > 0 && r.viewer.Predicts() {
			r.down[tick+oneWay] = [][]byte{r.viewer.AppendExact(nil), msg}
		} else if len(msg) > 0 {
			r.down[tick+oneWay] = [][]byte{nil, msg}
		}
	}
	defer delete(r.down, tick)
	delete(r.up, tick)
	return r.down[tick]
}

func (r *rig) receive(exact, msg []byte) {
	r.core.Receive(exact)
	news := r.core.Receive(msg)
	if news.Reply != nil {
		r.Fatal("the core asks for a snapshot")
	}
	u := must(r.mirror.Apply(msg))
	for i, ev := range u.Events {
		if twang := (Twang{}); r.mirror.ReadEvent(ev, &twang) && !slices.Contains(news.Echoes, i) {
			r.twangs = append(r.twangs, twang)
		}
	}
	// No frame shows what one patch both adds and removes, but a host tells of it unless it was matched.
	for _, a := range u.Added {
		if r.mirror.Get(a.ID) == nil && r.core.Key(a.ID) == a.ID {
			r.adds[a.ID]++
		}
	}
}

func (r *rig) draw() {
	r.frame = r.core.Frame(float64(r.match.Tick()+oneWay) + 0.5)
	r.corrections = append(r.corrections, r.frame.Corrections...)
	for _, ev := range r.frame.Events {
		r.twangs = append(r.twangs, *ev.Value.(*Twang))
	}
	var visible []entity.ID
	for _, a := range r.arrows() {
		if visible = append(visible, a.ID); !slices.Contains(r.visible, a.ID) {
			r.adds[a.ID]++
		}
	}
	r.visible, r.most = visible, max(r.most, len(visible))
}

func (r *rig) view() entity.View {
	return predict.View{Mirror: r.mirror, Core: r.core, Frame: r.frame, At: r.mirror.Tick()}
}

func (r *rig) arrows() []Arrow { return slices.Collect(entity.All[Arrow](r.view())) }

func (r *rig) archer() Archer {
	a, _ := entity.Mine[Archer](r.view())
	return a
}

// truth is the room's own struct for a player's archer.
func (r *rig) truth(p entity.PlayerID) *Archer { return r.match.Store().OfType(0)[p-1].Value.(*Archer) }

// wantOnce checks that so many arrows were added and twangs fired, each once.
func (r *rig) wantOnce(n int) {
	r.Helper()
	for key, times := range r.adds {
		if times != 1 || key < predict.FirstKey {
			r.Errorf("arrow %d was added %d times", key, times)
		}
	}
	if len(r.adds) != n || len(r.twangs) != n || r.most > n {
		r.Errorf("%d arrows were added, %d at once, with %d twangs: want %d", len(r.adds), r.most, len(r.twangs), n)
	}
}
