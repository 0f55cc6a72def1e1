package patch_test

import (
	"fmt"
	"math"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// The zoo is a game with every kind of field, audience and mishap. Each of its strings is a mark that is used once,
// so finding one in a message shows exactly what was sent.

type Beast struct {
	entity.Base
	Motion entity.Motion                                         `sync:"motion"`
	Facing fixed.Angle                                           `sync:"facing"`
	Dial   fixed.Angle                                           `sync:"dial,threshold=0,precision=0.9"`
	Mood   fixed.Num                                             `sync:"mood,threshold=0.5"`
	Exact  fixed.Num                                             `sync:"exact"`
	Den    fixed.Vec                                             `sync:"den,threshold=2,precision=0.1"`
	Name   string                                                `sync:"name"`
	Prey   entity.ID                                             `sync:"prey"`
	Awake  bool                                                  `sync:"awake"`
	Plan   string                                                `sync:"plan,audience=team"`
	Rally  entity.Motion                                         `sync:"rally,audience=team,threshold=1"`
	Sizes  Sizes                                                 `sync:"sizes"`
	Wakes  sim.Tick                                              `sync:"wakes"`
	Items  [3]Item                                               `sync:"items,count=Held"`
	Cubs   [2]entity.Motion                                      `sync:"cubs,threshold=0"`
	Secret string                                                `sync:"secret,audience=owner"`
	Grudge entity.ID                                             `sync:"grudge,audience=owner"`
	Pouch  entity.List[Charm, [3]Charm]                          `sync:"pouch"`
	Debts  entity.Map[int8, Charm, [2]entity.Entry[int8, Charm]] `sync:"debts,audience=team"`

	Held      uint8
	Unsent    string
	Lurking   bool
	Jumped    sim.Tick
	Spin, Tug fixed.Num
}

type Sizes struct {
	I8  int8   `sync:"i8"`
	I16 int16  `sync:"i16"`
	I32 int32  `sync:"i32"`
	I64 int64  `sync:"i64"`
	U8  uint8  `sync:"u8"`
	U16 uint16 `sync:"u16"`
	U32 uint32 `sync:"u32"`
	U64 uint64 `sync:"u64"`
}

type Item struct {
	Label string    `sync:"label"`
	From  entity.ID `sync:"from"`
	Wear  fixed.Num `sync:"wear,threshold=0.25"`
}

// A Charm shows more of itself to each narrower audience.
type Charm struct {
	Look  string        `sync:"look"`
	Orbit entity.Motion `sync:"orbit,audience=team"`
	Curse string        `sync:"curse,audience=owner"`
}

type Spark struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	From   entity.ID     `sync:"from"`
	Name   string        `sync:"name"`
	Dies   sim.Tick
}

// Keeper is never sent, and neither is a reference to it.
type Keeper struct {
	entity.Base
	Marks uint32
	Calm  bool
}

type Cry struct {
	Mark  string
	By    entity.ID
	Where fixed.Vec
	Way   fixed.Angle
	Notes [3]int16
	Loud  bool
}

type Yawn struct{}

type Poke struct {
	Dir   fixed.Vec
	Aim   fixed.Angle
	Say   string
	Hard  bool
	Big   uint64
	Marks [2]int8 `sync:"marks,count=N"`
	N     uint8
}

type zooOptions struct {
	Cage fixed.Num
	Code uint32 `sync:"-"`
}

func keeper(w *sim.World) *Keeper {
	for k := range sim.All[Keeper](w) {
		return k
	}
	panic("no keeper")
}

func mark(w *sim.World) string {
	k := keeper(w)
	k.Marks++
	return fmt.Sprintf("«%d»", k.Marks)
}

// anyID may name an entity that is alive, dead, unsent or yet to come.
func anyID(w *sim.World) entity.ID {
	var ids []entity.ID
	for e := range sim.All[entity.Base](w) {
		ids = append(ids, e.ID, e.ID, e.ID+1)
	}
	return ids[w.Rand().Int(len(ids))]
}

func anyPlayer(w *sim.World) entity.PlayerID {
	ids := []entity.PlayerID{0}
	for p := range w.Players() {
		ids = append(ids, p.ID)
	}
	return ids[w.Rand().Int(len(ids))]
}

func anyVec(w *sim.World, most int) fixed.Vec {
	return w.Rand().Point(collide.Rect{Min: fixed.V(-most, -most), Max: fixed.V(most, most)})
}

func newBeast(w *sim.World) Beast {
	return Beast{Motion: entity.Motion{Pos: anyVec(w, 100)}, Name: mark(w), Plan: mark(w), Secret: mark(w), Unsent: mark(w)}
}

func (s *Spark) Update(w *sim.World, dt fixed.Num) {
	if s.Motion.Advance(dt); w.Tick() >= s.Dies {
		sim.EmitTo(w, sim.ToViewers(s.ID), Cry{Mark: mark(w), By: s.ID})
		w.Remove(s.ID)
	}
}

func (b *Beast) Update(w *sim.World, dt fixed.Num) {
	if keeper(w).Calm {
		b.Motion.Vel = fixed.Vec{}
		return
	}
	// Slow drift, which a diff against the last true value would lose.
	b.Motion.Vel = b.Motion.Vel.Sub(b.Motion.Pos.Scale(b.Tug))
	b.Facing, b.Dial = b.Facing.Add(fixed.Radians(b.Spin)), b.Dial.Sub(fixed.Radians(b.Spin))
	b.Mood, b.Den.X, b.Items[0].Wear = b.Mood.Add(b.Spin), b.Den.X.Add(b.Spin), b.Items[0].Wear.Sub(b.Spin)
	for _, m := range []*entity.Motion{&b.Motion, &b.Rally, &b.Cubs[1]} {
		m.Advance(dt)
	}
	b.misbehave(w)
}

func (b *Beast) misbehave(w *sim.World) {
	r := w.Rand()
	switch n := r.Uint64(); r.Int(150) {
	case 0, 1, 2:
		b.Motion.Vel, b.Tug = anyVec(w, 150).Sub(b.Motion.Pos), r.Num(fixed.Num{}, fixed.Ratio(1, 50))
	case 3:
		b.Motion.Vel, b.Tug, b.Spin, b.Rally.Vel, b.Cubs[1].Vel = fixed.Vec{}, fixed.Num{}, fixed.Num{}, fixed.Vec{}, fixed.Vec{}
	case 4:
		b.Motion.Vel, b.Tug = anyVec(w, 1), fixed.Num{}
	case 5:
		// The reset also wipes whatever the motion keeps of earlier teleports.
		b.Motion, b.Jumped = entity.Motion{Vel: b.Motion.Vel}, w.Tick()
		b.Motion.Teleport(anyVec(w, 100))
	case 6:
		b.Spin = r.Num(fixed.Ratio(-1, 50), fixed.Ratio(1, 50))
	case 7:
		b.Facing, b.Mood, b.Exact, b.Den = r.Angle(), anyVec(w, 9).X, fixed.FromRaw(int64(n)>>r.Int(40)), anyVec(w, 50)
	case 8:
		b.Name, b.Plan, b.Secret, b.Awake = mark(w), mark(w), mark(w), !b.Awake
	case 9, 10:
		b.Prey, b.Grudge = anyID(w), anyID(w)
	case 11:
		b.Sizes = Sizes{int8(n), int16(n), int32(n), int64(n), uint8(n), uint16(n), uint32(n), n}
	case 12:
		b.Sizes.U16++
		b.Wakes = []sim.Tick{w.Tick(), 0, -1, math.MaxInt64, math.MinInt64}[r.Int(5)]
	case 13, 14:
		b.Held, b.Items[r.Int(3)] = uint8(r.Int(4)), Item{mark(w), anyID(w), anyVec(w, 5).X}
	case 15:
		b.Rally.Vel, b.Cubs[1].Vel = anyVec(w, 30), anyVec(w, 30)
	case 16:
		b.Cubs[0].Teleport(fixed.Vec{})
		b.Jumped = w.Tick()
	case 17:
		b.Lurking = r.OneIn(3)
	case 18:
		b.Player = anyPlayer(w)
	case 19:
		b.Team = entity.Team(r.Int(3))
	case 20:
		if p := anyPlayer(w); p != 0 {
			w.SetTeam(p, entity.Team(r.Int(3)))
		}
	case 21, 22, 23, 24:
		motion := entity.Motion{Pos: b.Motion.Pos, Vel: anyVec(w, 200)}
		spark := sim.Spawn(w, Spark{Motion: motion, From: b.ID, Name: mark(w), Dies: w.Tick() + sim.Tick(r.Int(1+r.Int(30)))})
		if r.OneIn(8) {
			w.Remove(spark.ID)
		}
	case 25, 26, 27:
		to := []sim.Audience{{}, sim.ToTeam(entity.Team(r.Int(3))), sim.ToPlayer(anyPlayer(w)), sim.ToViewers(anyID(w))}
		sim.EmitTo(w, to[r.Int(4)], Cry{mark(w), anyID(w), anyVec(w, 100), r.Angle(), [3]int16{2: int16(n)}, r.OneIn(2)})
	case 28:
		sim.Emit(w, Yawn{})
	case 29:
		if r.OneIn(3) {
			w.Remove(b.ID)
		}
	case 30, 31, 32:
		charm := Charm{mark(w), entity.Motion{Pos: fixed.V(int(n>>8%9), 1)}, mark(w)}
		b.Pouch.Insert(int(n%uint64(b.Pouch.Len()+1)), charm)
		b.Debts.Set(int8(n%4)-2, charm)
	case 33, 34:
		b.Pouch.Remove(int(n % 3))
		b.Debts.Delete(int8(n%4) - 2)
	}
}

const sightRadius = 64

func sightFrom(at fixed.Vec) collide.Rect {
	return collide.Rect{Min: at, Max: at}.Grow(fixed.Int(sightRadius))
}

// zoo returns the game, in which each player sees either everything or only what is near and not lurking.
func zoo(views bool) *sim.Game {
	g := sim.NewGame("zoo", 1)
	sim.RegisterOptions(g, zooOptions{Cage: fixed.Ratio(5, 2), Code: 1234})
	sim.RegisterEntity[Beast](g)
	sim.RegisterEntity[Keeper](g)
	sim.RegisterEntity[Spark](g)
	sim.RegisterEvent[Cry](g)
	sim.RegisterEvent[Yawn](g)
	sim.RegisterCommand(g, "poke", func(*sim.World, sim.Player, Poke) error { return nil })
	sim.RegisterServerCommand(g, "calm", func(w *sim.World, _ struct{}) error {
		keeper(w).Calm = true
		return nil
	})
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Keeper{}) }
	g.OnJoin = func(w *sim.World, p sim.Player) {
		sim.SpawnFor(w, p, newBeast(w))
		sim.EmitTo(w, sim.ToPlayer(p.ID), Cry{Mark: mark(w)})
	}
	g.AfterStep = func(w *sim.World) {
		if sim.Count[Beast](w) < 5 {
			sim.Spawn(w, newBeast(w))
		}
	}
	if views {
		g.Sight = func(w *sim.World, p sim.Player) collide.Rect {
			if b, ok := sim.Of[Beast](w, p); ok {
				return sightFrom(b.Motion.Pos)
			}
			return sightFrom(fixed.Vec{})
		}
		g.CanSee = func(_ *sim.World, _ sim.Player, e entity.Any) bool {
			b, ok := e.(*Beast)
			return !ok || !b.Lurking
		}
	}
	return g
}
