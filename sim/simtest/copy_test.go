package simtest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/blobs"
	"github.com/tickhall/tickhall/sim/games/brawl"
	"github.com/tickhall/tickhall/sim/games/tanks"
	"github.com/tickhall/tickhall/sim/games/yard"
)

// Digger walks to random places, over many ticks of searching, while the walls change.
type Digger struct {
	entity.Base
	Pos   fixed.Vec `sync:"pos"`
	Goal  fixed.Vec
	Route sim.Route
	Rest  sim.Timer
}

func (d *Digger) Update(w *sim.World, _ fixed.Num) {
	cell := func() entity.Cell { return entity.Cell{X: int32(w.Rand().Int(40)), Y: int32(w.Rand().Int(40))} }
	if !d.Rest.Running(w) {
		c := cell()
		d.Goal = fixed.V(c.X, c.Y)
		d.Rest.Start(w, sim.Tick(20+w.Rand().Int(60)))
	}
	if w.Rand().OneIn(40) {
		w.Grid().Set(cell(), entity.Tile(w.Rand().Int(2)))
	}
	move, _ := d.Route.Step(w, sim.PathQuery{From: d.Pos, To: d.Goal, Radius: fixed.Ratio(1+int64(d.ID%3), 8)}, fixed.Ratio(1, 4))
	d.Pos = d.Pos.Add(move)
}

func diggers() *sim.Game {
	g := sim.NewGame("diggers", 1)
	sim.RegisterEntity[Digger](g)
	g.PathWork = 1500
	g.Grid.Start = func(*sim.World) entity.Grid {
		grid := entity.Grid{GridLayout: entity.GridLayout{Width: 40, Height: 40, CellSize: fixed.V(1, 1)}, Tiles: make([]entity.Tile, 1600)}
		for i := range grid.Tiles {
			if i%40%6 == 5 && i/40%13 != 6 {
				grid.Tiles[i] = 1
			}
		}
		return grid
	}
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Digger{Pos: fixed.V(2, 2)}) }
	g.AfterStep = func(w *sim.World) {
		if w.Tick()%400 == 0 {
			w.End("over")
		}
	}
	return g
}

// stray takes a match down a way that the room never went, and sometimes into a failure.
func stray(m engine.Match, r *rand.Rand) {
	for range r.IntN(12) {
		var inputs []engine.Input
		switch players := m.Players(); r.IntN(12) {
		case 0, 1:
			inputs = append(inputs, engine.Input{Kind: engine.InputJoin, Player: m.NextPlayer(), Join: &engine.Join{Name: "stray"}})
		case 2:
			if len(players) > 0 {
				inputs = append(inputs, engine.Input{Kind: engine.InputLeave, Player: players[r.IntN(len(players))].ID})
			}
		case 3:
			inputs = append(inputs, engine.Input{Kind: engine.InputReset}, engine.Input{Kind: engine.InputStart})
		case 4:
			inputs = append(inputs, engine.Input{Kind: engine.InputReset}, engine.Input{Type: -1})
		}
		if m.Step(inputs) != nil {
			return
		}
	}
}

func TestACopyStepsToTheSameHashes(t *testing.T) {
	for _, game := range []*sim.Game{arena.Game(), blobs.Game(), brawl.Game(), tanks.Game(), yard.Game(), diggers()} {
		for seed := range uint64(2) {
			t.Run(fmt.Sprint(game.Name(), seed), func(t *testing.T) {
				m := &Match{t: t}
				m.open(game, Setup{Seed: seed + 1})
				r, copies := rand.New(rand.NewPCG(seed, 1)), 0
				other, err := m.match.Clone()
				m.must(err)
				m.step = func(inputs []engine.Input) error {
					rigid := game.Physics.New != nil
					if rigid && m.Tick()%sim.Second == 0 || !rigid && r.IntN(25) == 0 {
						stray(other, r)
						// A lockstep client restores a keyframe of any tick, and copies from that.
						from := m.match
						if r.IntN(4) == 0 {
							from, err = m.rules.Restore(m.setup, from.AppendKeyframe(nil))
							m.must(err)
						}
						if err := other.CopyFrom(from); err != nil {
							return err
						}
						if copies++; other.Hash() != m.match.Hash() || !bytes.Equal(other.AppendKeyframe(nil), m.match.AppendKeyframe(nil)) {
							return errors.New("the copy is not the same")
						}
					}
					if err := m.match.Step(inputs); err != nil {
						return err
					}
					return follow(m.match, other, inputs)
				}
				newMonkey(m).play(15 * sim.Second)
				if copies < 15 {
					t.Errorf("only %d copies were made", copies)
				}
			})
		}
	}
}

func played(t testing.TB, game *sim.Game, ticks sim.Tick) engine.Match {
	m := &Match{t: t}
	m.open(game, Setup{Seed: 1})
	m.step = m.match.Step
	newMonkey(m).play(ticks)
	return m.match
}

func TestCopyingAllocatesNothing(t *testing.T) {
	for _, game := range []*sim.Game{arena.Game(), blobs.Game(), brawl.Game(), tanks.Game(), diggers()} {
		m := played(t, game, 301)
		other, _ := m.Clone()
		later, _ := m.Clone()
		for range 20 {
			_ = later.Step(nil)
		}
		if n := testing.AllocsPerRun(20, func() {
			if err := errors.Join(other.CopyFrom(later), other.CopyFrom(m)); err != nil {
				t.Fatal(err)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", game.Name(), n)
		}
	}
}

func TestWhatCannotBeCopiedIsRefused(t *testing.T) {
	failed := played(t, arena.Game(), 10)
	_ = failed.Step([]engine.Input{{Type: -1}})
	_, ofFailed := failed.Clone()
	_, ofRigid := played(t, yard.Game(), 121).Clone()
	for want, err := range map[string]error{
		"middle of a step": ofFailed, "rigid bodies": ofRigid,
		"same rules": played(t, arena.Game(), 1).CopyFrom(played(t, blobs.Game(), 1)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// BenchmarkCopy sets a copy in place beside the other way to go back: restoring a keyframe.
func BenchmarkCopy(b *testing.B) {
	for _, game := range []*sim.Game{arena.Game(), blobs.Game(), tanks.Game()} {
		m := &Match{t: b}
		m.open(game, Setup{Seed: 1})
		m.step = m.match.Step
		newMonkey(m).play(10 * sim.Second)
		other, _ := m.match.Clone()
		keyframe := m.match.AppendKeyframe(nil)
		b.Run(game.Name()+"/copy", func(b *testing.B) {
			for b.Loop() {
				if err := other.CopyFrom(m.match); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(game.Name()+"/restore", func(b *testing.B) {
			for b.Loop() {
				_, err := m.rules.Restore(m.setup, keyframe)
				m.must(err)
			}
		})
	}
}
