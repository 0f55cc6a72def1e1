//go:build !race

package patch_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Two worlds play one script. In the second, whatever player 1 cannot see is changed at random.

type Ghost struct {
	entity.Base
	Motion  entity.Motion `sync:"motion,threshold=2"`
	Facing  fixed.Angle   `sync:"facing,threshold=0.5"`
	Heat    fixed.Num     `sync:"heat,threshold=3"`
	Lair    fixed.Vec     `sync:"lair,threshold=5"`
	HP      uint8         `sync:"hp"`
	Word    string        `sync:"word"`
	Foe     entity.ID     `sync:"foe"`
	Rally   entity.Motion `sync:"rally,audience=team,threshold=2"`
	Nerve   fixed.Num     `sync:"nerve,audience=team,threshold=3"`
	Errand  entity.Motion `sync:"errand,audience=owner,threshold=2"`
	Lurking bool
}

type Wail struct{ From fixed.Vec }

// A frame is a ghost on one tick.
type frame struct {
	Ghost
	jumps, wails bool
}

// A life is a ghost's frames from its spawn on. It is removed on the tick of the last.
type life struct {
	born   entity.Tick
	frames []frame
}

type haunting struct {
	views bool
	every entity.Tick
	lives []life // the index is the ID less one
	// spyAt is where player 2 looks.
	spyAt fixed.Vec
}

const (
	hauntedTicks = 900
	// Each ghost is spawned within its own stretch of ticks, so both worlds give it the same ID.
	spawnEvery = 12
)

// eyeAt is where player 1 looks, which moves by at most 1.5 between patches.
func eyeAt(tick entity.Tick) fixed.Vec { return fixed.Vec{X: fixed.Ratio(int64(tick-450), 8).Abs()} }

// teamAt is player 1's team. It changes on patch ticks only.
func teamAt(tick entity.Tick) entity.Team { return entity.Team(1 + tick/60%2) }

func (h *haunting) far(f *frame, tick entity.Tick) bool {
	off := f.Motion.Pos.Sub(eyeAt(tick))
	return h.views && fixed.Int(sightRadius+sightRadius/8+2).Less(fixed.Max(off.X.Abs(), off.Y.Abs()))
}

func (h *haunting) hidden(f *frame, tick entity.Tick) bool {
	return f.Player != 1 && (h.far(f, tick) || h.views && f.Lurking)
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }
func (d dice) num(most int) fixed.Num {
	return fixed.Ratio(int64(d.IntN(200*most+1)-100*most), 100)
}
func (d dice) vec(most int) fixed.Vec { return fixed.Vec{X: d.num(most), Y: d.num(most)} }

func (d dice) life(born entity.Tick) life {
	f := frame{Ghost: Ghost{Motion: entity.Motion{Pos: d.vec(110), Vel: d.vec(90)}, Lurking: d.oneIn(3)}}
	f.Team = entity.Team(d.IntN(3))
	l, tug := life{born: born}, fixed.Vec{}
	for range 1 + d.IntN([]int{4, 30, 300}[d.IntN(3)]) {
		f.jumps, f.wails = false, d.oneIn(6)
		switch d.IntN(100) {
		case 0, 1:
			f.Motion.Vel, tug = d.vec(60).Sub(f.Motion.Pos), d.vec(1)
		case 2:
			f.Motion.Vel, tug, f.Rally.Vel = fixed.Vec{}, fixed.Vec{}, fixed.Vec{}
		case 3, 4, 5:
			f.Motion.Pos, f.jumps = d.vec(130), true
		case 6, 7, 8, 9:
			f.Lurking = d.oneIn(3)
		case 10, 11:
			f.Rally.Vel, f.Errand.Vel = d.vec(20), d.vec(20)
		case 12, 13:
			f.HP, f.Word, f.Foe = uint8(d.IntN(99)), fmt.Sprint(d.IntN(99)), entity.ID(d.IntN(int(born/spawnEvery)+2))
		case 14:
			f.Player, f.Team = entity.PlayerID(d.IntN(3)), entity.Team(d.IntN(3))
		}
		f.Motion.Vel, f.Facing = f.Motion.Vel.Add(tug), f.Facing.Add(fixed.Radians(tug.X.DivInt(20)))
		f.Heat, f.Nerve, f.Lair = f.Heat.Add(tug.Y), f.Nerve.Add(tug.X), f.Lair.Add(tug)
		for _, m := range []*entity.Motion{&f.Motion, &f.Rally, &f.Errand} {
			m.Advance(fixed.Ratio(1, 60))
		}
		l.frames = append(l.frames, f)
	}
	if last := &l.frames[len(l.frames)-1]; d.oneIn(2) {
		last.Motion.Pos, last.jumps = d.vec(130), true
	}
	return l
}

func newHaunting(d dice, views bool, every entity.Tick) *haunting {
	h := &haunting{views: views, every: every}
	for tick := entity.Tick(1); tick < hauntedTicks; tick += spawnEvery {
		h.lives = append(h.lives, d.life(tick+entity.Tick(spawnEvery/2+d.IntN(spawnEvery/2))))
	}
	return h
}

// twin returns a world that differs in all that player 1 cannot see. With earlier, that includes when ghosts are spawned.
func (h *haunting) twin(d dice, earlier bool) *haunting {
	twin := &haunting{views: h.views, every: h.every, spyAt: d.vec(100)}
	for _, l := range h.lives {
		other := life{l.born, slices.Clone(l.frames)}
		for i := range other.frames {
			// The player may hold a ghost that was not hidden at the last patch.
			tick := l.born + entity.Tick(i)
			patched := (tick - 1) / h.every * h.every
			held := patched >= l.born && !h.hidden(&l.frames[patched-l.born], patched)
			h.scramble(d, &other.frames[i], tick, held)
		}
		end := l.born + entity.Tick(len(l.frames)-1)
		if last := other.frames[len(l.frames)-1]; h.hidden(&last, end) && h.far(&last, end) {
			// One that ends far away lives on there.
			last.Motion.Pos.Y, last.wails = fixed.Int(500), false
			other.frames = append(other.frames, slices.Repeat([]frame{last}, d.IntN(20))...)
		}
		if first := other.frames[0]; earlier && h.hidden(&first, l.born) && entity.Tick(len(l.frames)) > h.every {
			n := d.IntN(spawnEvery / 2)
			first.Motion.Pos.Y, first.wails = fixed.Int(500), false
			other = life{l.born - entity.Tick(n), append(slices.Repeat([]frame{first}, n), other.frames...)}
		}
		twin.lives = append(twin.lives, other)
	}
	return twin
}

func (h *haunting) scramble(d dice, f *frame, tick entity.Tick, held bool) {
	if f.Player != 1 {
		f.Errand = entity.Motion{Pos: f.Errand.Pos.Add(d.vec(1)), Vel: d.vec(20)}
	}
	if f.Player != 1 && f.Team != teamAt(tick) {
		f.Rally, f.Nerve = entity.Motion{Pos: f.Rally.Pos.Add(d.vec(1)), Vel: d.vec(20)}, f.Nerve.Add(d.num(2))
	}
	if !held && h.views {
		f.jumps = d.oneIn(3)
	}
	if !h.hidden(f, tick) {
		return
	}
	// Small changes stay within the thresholds, where a client could be left believing them.
	f.Facing, f.Heat, f.Lair = f.Facing.Add(fixed.Radians(d.num(1).DivInt(4))), f.Heat.Add(d.num(2)), f.Lair.Add(d.vec(3))
	f.HP, f.Word, f.Foe = uint8(d.IntN(99)), "hidden", entity.ID(d.IntN(9))
	f.Motion.Vel = f.Motion.Vel.Add(d.vec(3))
	if !held {
		was := *f
		if f.Motion.Pos, f.wails = f.Motion.Pos.Add(d.vec([]int{1, 1, 200}[d.IntN(3)])), d.oneIn(3); !h.hidden(f, tick) || h.far(f, tick) != h.far(&was, tick) {
			f.Motion.Pos = was.Motion.Pos
		}
	}
}

func (h *haunting) game() *sim.Game {
	g := sim.NewGame("haunting", 1)
	sim.RegisterEntity[Ghost](g)
	sim.RegisterEvent[Wail](g)
	g.AfterStep = func(w *sim.World) {
		w.SetTeam(1, teamAt(w.Tick()))
		for i, l := range h.lives {
			age := int(w.Tick() - l.born)
			if age < 0 || age >= len(l.frames) {
				continue
			}
			if age == 0 {
				sim.Spawn(w, Ghost{})
			}
			ghost, _ := sim.Get[Ghost](w, entity.ID(i+1))
			f := l.frames[age]
			f.ID = ghost.ID
			if *ghost = f.Ghost; f.jumps {
				ghost.Motion.Teleport(f.Motion.Pos)
			}
			if f.wails {
				sim.EmitTo(w, sim.ToViewers(f.ID), Wail{f.Motion.Pos})
			}
			if age == len(l.frames)-1 {
				w.Remove(f.ID)
			}
		}
	}
	if h.views {
		g.Sight = func(w *sim.World, p sim.Player) collide.Rect {
			if p.ID == 1 {
				return sightFrom(eyeAt(w.Tick()))
			}
			return sightFrom(h.spyAt)
		}
		g.CanSee = func(_ *sim.World, p sim.Player, e entity.Any) bool { return p.ID != 1 || !e.(*Ghost).Lurking }
	}
	return g
}

// play returns, for each tick, the bytes for player 1 and those for someone who sees all.
// With between, a new client of player 1 also gets a snapshot on each tick that has no patch.
func (h *haunting) play(t *testing.T, between bool) (player, all [][]byte) {
	match := newMatch(h.game(), engine.Setup{})
	enc := patch.NewEncoder(match)
	first, spy, admin := enc.NewViewer(engine.Viewer{Player: 1}), enc.NewViewer(engine.Viewer{Player: 2}), enc.NewViewer(engine.Viewer{All: true})
	inputs := []engine.Input{join(match, 0), join(match, 1)}
	for tick := entity.Tick(1); tick <= hauntedTicks; tick, inputs = tick+1, nil {
		if err := match.Step(inputs); err != nil {
			t.Fatal(err)
		}
		enc.Observe()
		var mine, whole []byte
		if tick%h.every == 0 {
			enc.Diff()
			spy.AppendPatch(nil, wire.Ack{})
			if tick%210 == 0 {
				mine = first.AppendSnapshot(nil, wire.Ack{}, false)
			}
			mine, whole = first.AppendChecksum(first.AppendPatch(mine, wire.Ack{})), admin.AppendPatch(nil, wire.Ack{})
		} else if between {
			mine = enc.NewViewer(engine.Viewer{Player: 1}).AppendSnapshot(nil, wire.Ack{}, false)
		}
		player, all = append(player, mine), append(all, whole)
	}
	return player, all
}

func TestWorldsThatDifferOutOfSightSendTheSameBytes(t *testing.T) {
	for _, views := range []bool{true, false} {
		t.Run(fmt.Sprint("views=", views), func(t *testing.T) {
			for seed := range uint64(30) {
				d, between := dice{rand.New(rand.NewPCG(seed, 10))}, seed%2 == 0
				h := newHaunting(d, views, []entity.Tick{3, 1, 6}[seed%3])
				got, truth := h.play(t, between)
				twinGot, twinTruth := h.twin(d, !between).play(t, between)
				differ := 0
				for i := range got {
					if !bytes.Equal(got[i], twinGot[i]) {
						t.Fatalf("seed %d, tick %d: the player got\n%x in one world and\n%x in the other", seed, i+1, got[i], twinGot[i])
					}
					if !bytes.Equal(truth[i], twinTruth[i]) {
						differ++
					}
				}
				if sent := len(bytes.Join(got, nil)); differ < hauntedTicks/int(h.every)/2 || sent < 3000 {
					t.Fatalf("seed %d shows little: the worlds differ in %d patches, and the player got %d bytes", seed, differ, sent)
				}
			}
		})
	}
}
