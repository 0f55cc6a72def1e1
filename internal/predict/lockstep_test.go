package predict_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/lockstep"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Pawn has no mark, which a lockstep room does not need.
type Pawn struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	Child  entity.ID     `sync:"child"`
}

func (p *Pawn) Update(_ *sim.World, dt fixed.Num) { p.Motion.Advance(dt) }

func (p *Pawn) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Int(1)), Pos: p.Motion.Pos}, true
}

type (
	// Order is one of the constants below.
	Order struct{ What uint8 }
	Born  struct{ Child entity.ID }
)

const (
	walk = iota
	jump
	breed
	die
	// trip panics if the first pawn is at rest.
	trip
)

func pawns(speed byte, crowd int) *sim.Game {
	g := sim.NewGame("pawns", 1)
	g.Room = sim.Room{Lockstep: true, Rewind: 20}
	sim.RegisterEntity[Pawn](g, sim.Rewound)
	sim.RegisterEvent[Born](g, sim.Predicted)
	sim.RegisterAsset(g, sim.Asset{Name: "speed", Data: []byte{speed}, Public: true}, func(b []byte) (byte, error) { return b[0], nil })
	g.OnJoin = func(w *sim.World, p sim.Player) {
		sim.SpawnFor(w, p, Pawn{})
		for i := range crowd {
			sim.SpawnFor(w, p, Pawn{Motion: entity.Motion{Pos: fixed.V(10*i, 10*int(p.ID)), Vel: fixed.V(1, 1)}})
		}
	}
	sim.RegisterCommand(g, "order", func(w *sim.World, p sim.Player, o Order) error {
		switch pawn, _ := sim.Of[Pawn](w, p); o.What {
		case walk:
			pawn.Motion.Vel = fixed.V(int(sim.Parsed[byte](w, "speed")), 0)
		case jump:
			pawn.Motion.Teleport(fixed.V(500*int(w.Tick()), int(w.Tick()-w.Seen())))
		case breed:
			pawn.Child = sim.Spawn(w, Pawn{}).ID
			sim.Emit(w, Born{pawn.Child})
		case die:
			w.Remove(pawn.ID)
		case trip:
			if first, _ := sim.Get[Pawn](w, 1); first.Motion.Vel.IsZero() {
				panic("tripped")
			}
		}
		return nil
	})
	return g
}

// A duel is a lockstep room of two, and the core of player 2, which draws ahead ticks past what it has been told.
type duel struct {
	testing.TB
	match engine.Match
	feed  lockstep.Feed
	core  *predict.Core
	ack   wire.Ack
	frame *predict.Frame
	news  predict.News
}

const ahead = 10

func (d *duel) must(err error) {
	if d.Helper(); err != nil {
		d.Fatal(err)
	}
}

// newDuel gives the client another version of the asset than the room has, so it must use what it has fetched.
func newDuel(tb testing.TB, crowd int) *duel {
	d := &duel{TB: tb}
	rules, err := engine.RulesOf(pawns(60, crowd))
	d.must(err)
	own, err := engine.RulesOf(pawns(1, crowd))
	d.must(err)
	d.match, err = rules.New(engine.Setup{})
	d.must(err)
	d.must(d.match.Step([]engine.Input{{Kind: engine.InputJoin, Player: 1, Join: &engine.Join{}}, {Kind: engine.InputJoin, Player: 2, Join: &engine.Join{}}}))
	asset := d.match.Assets()[0]
	d.core, err = predict.New(own, predict.Config{
		Game: "pawns", Version: 1, Player: 2, Options: d.match.Config().Public,
		Assets: map[string]string{asset.Name: asset.Hash}, Fetched: map[string][]byte{asset.Name: asset.Data},
	})
	d.must(err)
	d.core.Receive(d.feed.AppendKeyframe(nil, d.match, d.ack))
	d.step()
	return d
}

func order(player entity.PlayerID, what byte) engine.Input {
	return engine.Input{Player: player, Values: []byte{what}}
}

// step runs a tick in the room, tells the client and draws.
func (d *duel) step(inputs ...engine.Input) {
	d.Helper()
	before := d.ack.Seq
	for _, in := range inputs {
		if in.Player == 2 {
			d.ack.Seq++
		}
	}
	d.must(d.match.Step(inputs))
	d.feed.Reset()
	d.feed.Add(d.match, inputs)
	if d.news = d.core.Receive(d.feed.AppendInputs(nil, d.ack, before)); d.news.Differed || !d.news.Checked {
		d.Fatalf("tick %d gave %+v", d.match.Tick(), d.news)
	}
	d.draw()
}

func (d *duel) draw() { d.frame = d.core.Frame(float64(d.match.Tick() + ahead)) }

func (d *duel) command(what byte) {
	d.core.Command(wire.Command{Seq: d.ack.Seq + 1, Values: []byte{what}})
	d.draw()
}

func (d *duel) pawn(i int) *Pawn { return d.frame.Entities[i].Value.(*Pawn) }

func TestLockstepFadesInAnotherPlayersInput(t *testing.T) {
	d := newDuel(t, 0)
	d.step(order(1, walk))
	// The pawn goes a unit a tick, and has truly gone eleven.
	last := 0.0
	for range 60 {
		x := d.pawn(0).Motion.Pos.X.Float64()
		if x < last || x > last+3 || len(d.frame.Corrections) > 0 {
			t.Fatalf("the pawn went from %v to %v, with the corrections %v", last, x, d.frame.Corrections)
		}
		last = x
		d.step()
	}
	if x := d.pawn(0).Motion.Pos.X.Float64(); math.Abs(x-71) > 0.01 {
		t.Errorf("the pawn is drawn at %v, want 71", x)
	}

	looking := order(1, jump)
	looking.Seen = d.match.Tick() - 6
	d.step(looking)
	if e := d.frame.Entities[0]; !e.Teleported || d.pawn(0).Motion.Pos.X.Less(fixed.Int(500)) || d.pawn(0).Motion.Pos.Y != fixed.Int(7) {
		t.Errorf("a teleport is drawn as %+v, %+v", e, d.pawn(0))
	}
}

func TestLockstepReportsACorrectionOfThePlayersOwn(t *testing.T) {
	d := newDuel(t, 0)
	d.command(walk)
	for range ahead + 2 {
		d.step()
	}
	if c := d.frame.Corrections; len(c) != 1 || c[0].Field != "motion.pos" || math.Abs(d.frame.Error-1) > 0.01 || !d.frame.Checked {
		t.Errorf("a command that is a tick later than before gave %+v", d.frame)
	}
}

func TestLockstepTakesANewCommandForNoCorrection(t *testing.T) {
	d := newDuel(t, 0)
	d.core.Command(wire.Command{Seq: 1, Values: []byte{walk}})
	if d.step(order(1, walk)); len(d.frame.Corrections) > 0 || d.pawn(1).Motion.Vel.IsZero() {
		t.Errorf("a command just before a rollback gave %+v, with %+v", d.frame, d.pawn(1))
	}
}

func TestLockstepDrawsNoWayBetweenTwoEndsOfATeleport(t *testing.T) {
	d := newDuel(t, 0)
	d.command(jump)
	d.step()
	d.step(order(2, jump))
	if e := d.frame.Entities[1]; !e.Teleported || d.frame.Error != 0 || d.pawn(1).Motion.Pos.X != fixed.Int(500*int64(d.match.Tick())) {
		t.Errorf("the frame is %+v, with %+v", d.frame, d.pawn(1))
	}
}

func TestLockstepNamesASpawnByItsKey(t *testing.T) {
	d := newDuel(t, 0)
	d.command(breed)
	if events := d.frame.Events; len(events) != 1 || len(d.frame.Entities) != 3 || events[0].Value.(*Born).Child != predict.FirstKey {
		t.Fatalf("the next frame is %+v", d.frame)
	}
	d.step(order(1, breed))
	if len(d.frame.Events) > 0 || d.pawn(0).Child != 3 || d.pawn(1).Child != predict.FirstKey || d.frame.Entities[3].ID != 0 {
		t.Errorf("after another's spawn the frame is %+v", d.frame)
	}
	d.step(order(2, breed))
	if want := []predict.Match{{Key: predict.FirstKey, ID: 4}}; !slices.Equal(d.news.Matches, want) || len(d.frame.Events) > 0 {
		t.Errorf("the confirmation gave %+v and %+v", d.news, d.frame)
	}
	if len(d.frame.Entities) != 4 || d.core.ID(predict.FirstKey) != 4 || d.core.Key(4) != predict.FirstKey || d.pawn(1).Child != predict.FirstKey {
		t.Errorf("after it the frame is %+v", d.frame)
	}
	if d.command(die); !slices.Equal(d.frame.Hidden, []entity.ID{2}) || len(d.frame.Entities) != 3 {
		t.Errorf("a removal gave %+v", d.frame)
	}
}

func TestLockstepOutlivesAPanicOnAWrongGuess(t *testing.T) {
	d := newDuel(t, 0)
	d.command(trip)
	d.step()
	d.step(order(1, walk))
	d.step(order(2, trip))
	for range 60 {
		d.step()
	}
	if x := d.pawn(0).Motion.Pos.X.Float64(); d.core.Err() != nil || math.Abs(x-72) > 0.01 {
		t.Errorf("the pawn is drawn at %v, want 72, and the error is %v", x, d.core.Err())
	}
}

// BenchmarkLockstepFrame is a tick of 2,000 moving units with colliders and a history: the room's step, and then
// with it a client's work, when its guess was right and when it rolls back.
func BenchmarkLockstepFrame(b *testing.B) {
	for _, name := range []string{"room", "guessed", "rollback"} {
		b.Run(name, func(b *testing.B) {
			d := newDuel(b, 999)
			for range 30 {
				d.step()
			}
			for b.Loop() {
				switch name {
				case "room":
					d.must(d.match.Step(nil))
				case "guessed":
					d.step()
				default:
					d.step(order(1, jump))
				}
			}
		})
	}
}
