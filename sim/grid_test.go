package sim_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/simtest"
)

func cell[T int | int32](x, y T) entity.Cell { return entity.Cell{X: int32(x), Y: int32(y)} }

func emptyGrid(width, height int) entity.Grid {
	layout := entity.GridLayout{Width: int32(width), Height: int32(height), CellSize: fixed.V(1, 1)}
	return entity.Grid{GridLayout: layout, Tiles: make([]entity.Tile, width*height)}
}

// drawn has tile 1 for each # and tile 2 for each ~.
func drawn(rows ...string) entity.Grid {
	g := emptyGrid(len(rows[0]), len(rows))
	for i, c := range strings.Join(rows, "") {
		g.Tiles[i] = entity.Tile(strings.IndexRune("#~", c) + 1)
	}
	return g
}

func scattered(random *rand.Rand, width, height, percent int) entity.Grid {
	g := emptyGrid(width, height)
	for i := range g.Tiles {
		if random.IntN(100) < percent {
			g.Tiles[i] = 1
		}
	}
	return g
}

func gridGame(start entity.Grid) *sim.Game {
	g := ballGame()
	sim.RegisterEntity[Crawler](g)
	g.Grid.Start = func(*sim.World) entity.Grid { return start }
	return g
}

func somewhere(random *rand.Rand, l entity.GridLayout) fixed.Vec {
	along := func(size fixed.Num, cells int32) fixed.Num {
		// Half of all places are on a cell's edge or in its middle.
		steps := []int64{2, 1000}[random.IntN(2)]
		return size.MulInt(random.Int64N(steps*int64(cells+4)) - 2*steps).DivInt(steps)
	}
	return l.Origin.Add(fixed.Vec{X: along(l.CellSize.X, l.Width), Y: along(l.CellSize.Y, l.Height)})
}

func TestTheGridsHashFollowsItsCellsAndNotHowTheyGotThere(t *testing.T) {
	hash := func(edit func(g *sim.Grid)) uint64 {
		game := gridGame(emptyGrid(40, 40))
		game.OnCreate = func(w *sim.World) { edit(w.Grid()) }
		m := newMatch(t, game, engine.Setup{})
		step(t, m)
		return m.Hash()
	}
	a, b := cell(3, 20), cell(20, 3)
	direct := hash(func(g *sim.Grid) { g.Set(a, 7) })
	if hash(func(g *sim.Grid) { g.Set(b, 2); g.Set(a, 1); g.Set(a, 7); g.Set(b, 0); g.Set(cell(-1, 40), 5) }) != direct {
		t.Error("equal grids have different hashes")
	}
	for i, other := range []func(*sim.Grid){func(*sim.Grid) {}, func(g *sim.Grid) { g.Set(a, 8) }, func(g *sim.Grid) { g.Set(b, 7) }} {
		if hash(other) == direct {
			t.Errorf("grid %d differs, and has the same hash", i)
		}
	}
}

func TestAKeyframeHoldsTheGridAndADiffNamesTheCell(t *testing.T) {
	game := gridGame(scattered(rand.New(rand.NewPCG(1, 1)), 37, 21, 40))
	game.AfterStep = func(w *sim.World) { w.Grid().Set(cell(int(w.Tick())%37, 20), entity.Tile(1000+w.Tick())) }
	m := newMatch(t, game, engine.Setup{})
	for range 60 {
		step(t, m)
	}
	restored, err := rulesOf(t, game).Restore(engine.Setup{}, m.AppendKeyframe(nil))
	if err != nil || restored.Hash() != m.Hash() {
		t.Fatalf("the restored room has another hash, or the error %v", err)
	}
	step(t, m)
	before, _ := playback.StateOf(restored)
	after, _ := playback.StateOf(m)
	if d := playback.Diff(before, after)[0]; d.Where() != "cell (24, 20)" || string(d.A) != "1024" || string(d.B) != "1061" {
		t.Errorf("the first difference is %s: %s and %s", d.Where(), d.A, d.B)
	}
	game.Grid.Start = nil
	_, err = rulesOf(t, game).Restore(engine.Setup{}, m.AppendKeyframe(nil))
	wantError(t, err, "grid", "higher version")
}

func TestARoundKeepsItsGridAcrossAnUpgradeAndARematchStartsAnew(t *testing.T) {
	version := func(n int, start entity.Grid) *sim.Game {
		g := sim.NewGame("cave", n)
		g.Grid = sim.GridRules{Start: func(*sim.World) entity.Grid { return start }, Revealed: true}
		return g
	}
	m := simtest.New(t, version(1, drawn("#.", "..")), simtest.Setup{})
	ann := m.Join("ann")
	want := func(tiles ...entity.Tile) {
		t.Helper()
		m.Sync()
		if g, _ := entity.GridOf(ann.View()); !slices.Equal(g.Tiles, tiles) {
			t.Errorf("the client holds %v, want %v", g.Tiles, tiles)
		}
	}
	m.Edit(func(w *sim.World) { w.Grid().Set(cell(1, 1), 9) })
	want(1, 0, 0, 9)
	m.Restart(version(2, drawn("~#~")))
	want(1, 0, 0, 9)
	m.Rematch()
	want(2, 1, 2)
}

func TestAMistakeInTheGridIsNamed(t *testing.T) {
	short, flat := emptyGrid(4, 4), emptyGrid(4, 4)
	short.Tiles, flat.CellSize.Y = short.Tiles[1:], fixed.Num{}
	huge := entity.Grid{GridLayout: entity.GridLayout{Width: 1 << 16, Height: 1 << 16, CellSize: fixed.V(1, 1)}}
	for want, start := range map[string]entity.Grid{"15 tiles for 4 by 4": short, "CellSize": flat, "65536 by 65536": huge} {
		_, err := rulesOf(t, gridGame(start)).New(engine.Setup{})
		wantError(t, err, want)
	}
	foggy := gridGame(emptyGrid(4, 4))
	foggy.CanSee = func(*sim.World, sim.Player, entity.Any) bool { return false }
	_, err := engine.RulesOf(foggy)
	wantError(t, err, "Grid.CanSee")
}

// The same cells, each a static wall of its own, are the reference.
func TestASweepMeetsSolidCellsAsItWouldWalls(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 2))
		start := scattered(random, 5+random.IntN(30), 5+random.IntN(30), 2+random.IntN(20))
		start.Origin, start.CellSize = fixed.V(-random.IntN(50), random.IntN(50)), fixed.V(1+random.IntN(3), 1+random.IntN(3))
		var boxes []collide.Body
		for c := range start.Cells(fixed.V(-1000, -1000), fixed.V(1000, 1000)) {
			if start.At(c) != 0 {
				boxes = append(boxes, collide.Body{Shape: collide.Box(start.CellSize.X, start.CellSize.Y), Pos: start.Center(c)})
			}
		}
		shapes := []collide.Shape{{}, collide.Circle(fixed.Ratio(1, 2)), collide.Circle(fixed.Int(2)), collide.Box(fixed.Int(1), fixed.Int(3))}
		inWorld(t, gridGame(start), func(w *sim.World) {
			for range 300 {
				p := sim.Probe{Shape: shapes[random.IntN(len(shapes))], Pos: somewhere(random, start.GridLayout)}
				delta := somewhere(random, start.GridLayout).Sub(p.Pos).Scale(fixed.Int([]int{0, 1, 1, 1, 1000}[random.IntN(5)]))
				body, want := collide.Body{Shape: p.Shape, Pos: p.Pos}, fixed.Int(2)
				for _, box := range boxes {
					if hit, ok := collide.Sweep(body, delta, box); ok {
						want = fixed.Min(want, hit.Fraction)
					}
				}
				c, hit, met := w.SweepGrid(p, delta)
				if met != want.Less(fixed.Int(2)) || met && (start.At(c) == 0 || fixed.Ratio(1, 1<<23).Less(hit.Fraction.Sub(want).Abs())) {
					t.Fatalf("seed %d: from %v by %v: met %v at %v in %v, want the fraction %v", seed, p.Pos, delta, met, hit.Fraction, c, want)
				}
			}
		})
	}
}

func TestNothingCatchesOnASeamBetweenCells(t *testing.T) {
	for _, shape := range []collide.Shape{{}, collide.Circle(fixed.Ratio(1, 2)), collide.Box(fixed.Int(1), fixed.Int(1))} {
		upright := emptyGrid(8, 40)
		for y := range 40 {
			upright.Tiles[y*8+4], upright.Tiles[y*8+5] = 1, 1
		}
		inWorld(t, gridGame(upright), func(w *sim.World) {
			for half := range 40 {
				for _, rise := range []int{-8, -4, 0, 4, 8, 24} {
					from := fixed.Vec{X: fixed.Int(2), Y: fixed.Ratio(int64(16+half), 2)}
					if hit, ok := w.SweepWalls(sim.Probe{Shape: shape, Pos: from}, fixed.V(8, rise)); !ok || hit.Normal != fixed.V(-1, 0) {
						t.Fatalf("from %v, rising by %d: the wall's normal is %v", from, rise, hit.Normal)
					}
				}
			}
			b := sim.Spawn(w, Crawler{Pos: fixed.V(3, 2), Square: shape.Points() != nil})
			for range 128 {
				b.Pos = w.Slide(b.ID, fixed.Vec{X: fixed.Ratio(1, 4), Y: fixed.Ratio(1, 4)})
			}
			if want := (fixed.Vec{X: fixed.Ratio(7, 2), Y: fixed.Int(34)}); !b.Pos.Within(want, fixed.Ratio(1, 1000)) {
				t.Errorf("the slide along the wall ends at %v, want %v", b.Pos, want)
			}
		})
	}
}

// Crawler is one unit across.
type Crawler struct {
	entity.Base
	Pos    fixed.Vec `sync:"pos"`
	Square bool
	Route  sim.Route
}

func (c *Crawler) Collider(*sim.World) (collide.Body, bool) {
	if c.Square {
		return collide.Body{Shape: collide.Box(fixed.Int(1), fixed.Int(1)), Pos: c.Pos}, true
	}
	return collide.Body{Shape: collide.Circle(fixed.Ratio(1, 2)), Pos: c.Pos, Sensor: true}, true
}

func TestACellBlocksByItsLayersFromTheMomentItIsSet(t *testing.T) {
	game := gridGame(drawn("..~.#....."))
	game.Grid.Solid = []collide.Layers{1: 1, 2: 2}
	game.Walls = func(*sim.World) []collide.Body {
		return []collide.Body{{Shape: collide.Box(fixed.Int(2), fixed.Int(9)), Pos: fixed.V(20, 0)}}
	}
	inWorld(t, game, func(w *sim.World) {
		sim.Spawn(w, ball(8, 0))
		all, way := sim.Probe{Pos: w.Grid().Center(cell(0, 0))}, fixed.V(30, 0)
		shot := all
		shot.Mask = 1
		first, _, _ := w.SweepGrid(all, way)
		second, _, _ := w.SweepGrid(shot, way)
		if _, _, hit := sim.Sweep[Ball](w, shot, way); hit || first != cell(2, 0) || second != cell(4, 0) {
			t.Errorf("the probes met %v and %v, and hit the ball: %v", first, second, hit)
		}
		solids := w.Grid().SolidHash()
		if w.Grid().Set(cell(0, 0), 3); w.Grid().SolidHash() != solids {
			t.Error("an open tile changed the solid hash")
		}
		w.Grid().Set(second, 0)
		if _, _, hit := sim.Sweep[Ball](w, shot, way); !hit || w.Grid().SolidHash() == solids {
			t.Error("a cleared cell is still solid")
		}
		w.Grid().Set(cell(9, 0), 1)
		shot.Pos.X = fixed.Int(30)
		if c, _, met := w.SweepGrid(shot, way.Neg()); met {
			t.Errorf("the probe met %v through a static wall", c)
		}
	})
}

// sightedGame shows each player the cells within 3 units of their ball, but for those of row 11.
func sightedGame(start entity.Grid, revealed bool) *sim.Game {
	g := gridGame(start)
	g.Room.Spectators, g.Grid.Revealed = sim.SpectateAll, revealed
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, ball(10, 10)) }
	g.Sight = func(w *sim.World, p sim.Player) collide.Rect {
		b, _ := sim.Of[Ball](w, p)
		return collide.Rect{Min: b.Motion.Pos, Max: b.Motion.Pos}.Grow(fixed.Int(3))
	}
	g.Grid.CanSee = func(_ *sim.World, _ sim.Player, c entity.Cell) bool { return c.Y != 11 }
	return g
}

func TestAChangeOutOfSightAddsNoByteToAPlayersPatches(t *testing.T) {
	bytes := func(changed ...entity.Cell) int {
		m := simtest.New(t, sightedGame(emptyGrid(64, 64), false), simtest.Setup{})
		ann := m.Join("ann")
		m.Sync()
		m.Edit(func(w *sim.World) {
			for _, c := range changed {
				w.Grid().Set(c, 5)
			}
		})
		m.Step(sim.Second / 2)
		ann.Drop()
		m.Step(1)
		ann.Reconnect()
		m.Sync()
		return ann.Bytes()
	}
	if quiet := bytes(); bytes(cell(14, 10), cell(6, 10), cell(10, 11), cell(60, 60)) != quiet || bytes(cell(13, 10)) <= quiet {
		t.Error("the bytes do not follow what is in sight")
	}
}

func TestAClientHoldsEachCellAsItLastSawIt(t *testing.T) {
	for _, revealed := range []bool{false, true} {
		random := rand.New(rand.NewPCG(3, 3))
		start := scattered(random, 45, 35, 50)
		m := simtest.New(t, sightedGame(start, revealed), simtest.Setup{})
		ann, judge := m.Join("ann"), m.Spectate()
		truth, seen := slices.Clone(start.Tiles), make([]entity.Tile, len(start.Tiles))
		if revealed {
			copy(seen, truth)
		}
		for round := range 150 {
			at := somewhere(random, start.GridLayout)
			m.Edit(func(w *sim.World) {
				for b := range sim.All[Ball](w) {
					b.Motion.Teleport(at)
				}
				for range random.IntN(40) {
					i, tile := random.IntN(len(truth)), entity.Tile(random.IntN(3)*30000)
					for end := min(i+random.IntN(5), len(truth)); i < end; i++ {
						w.Grid().Set(cell(i%45, i/45), tile)
						truth[i] = tile
					}
				}
			})
			m.Sync()
			for c := range start.Cells(at.Sub(fixed.V(3, 3)), at.Add(fixed.V(3, 3))) {
				if c.Y != 11 {
					seen[c.Y*45+c.X] = truth[c.Y*45+c.X]
				}
			}
			mine, _ := entity.GridOf(ann.View())
			all, _ := entity.GridOf(judge.View())
			if !slices.Equal(mine.Tiles, seen) || !slices.Equal(all.Tiles, truth) || mine.GridLayout != start.GridLayout {
				t.Fatalf("revealed %v, round %d: the player holds\n%v\nand saw\n%v", revealed, round, mine.Tiles, seen)
			}
		}
	}
}

// BenchmarkStillGrid is a tick and a third of a patch for 16 players, with and without a grid that does not change.
func BenchmarkStillGrid(b *testing.B) {
	for _, name := range []string{"none", "512x512"} {
		b.Run(name, func(b *testing.B) {
			game := sightedGame(scattered(rand.New(rand.NewPCG(1, 1)), 512, 512, 50), true)
			if name == "none" {
				game.Grid = sim.GridRules{}
			}
			m := newMatch(b, game, engine.Setup{})
			encoder := patch.NewEncoder(m)
			var viewers []*patch.Viewer
			for id := range entity.PlayerID(16) {
				step(b, m, join(id+1))
				encoder.Observe()
				viewers = append(viewers, encoder.NewViewer(engine.Viewer{Player: id + 1}))
			}
			var buf []byte
			b.ReportAllocs()
			for b.Loop() {
				if err := m.Step(nil); err != nil {
					b.Fatal(err)
				}
				if encoder.Observe(); m.Tick()%3 == 0 {
					encoder.Diff()
					for _, v := range viewers {
						buf = v.AppendPatch(buf[:0], wire.Ack{})
					}
				}
			}
		})
	}
}
