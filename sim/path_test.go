package sim_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// maze has corridors of the given width between walls of one cell, and one way between any two places.
func maze(random *rand.Rand, side, corridor int) entity.Grid {
	g, pitch := emptyGrid(side, side), corridor+1
	for i := range g.Tiles {
		g.Tiles[i] = 1
	}
	rooms := (side - 1) / pitch
	dig := func(a, b [2]int) {
		for y := min(a[1], b[1])*pitch + 1; y < (max(a[1], b[1])+1)*pitch; y++ {
			for x := min(a[0], b[0])*pitch + 1; x < (max(a[0], b[0])+1)*pitch; x++ {
				g.Tiles[y*side+x] = 0
			}
		}
	}
	for stack := [][2]int{{0, 0}}; len(stack) > 0; {
		at := stack[len(stack)-1]
		next := slices.DeleteFunc([][2]int{{at[0] + 1, at[1]}, {at[0] - 1, at[1]}, {at[0], at[1] + 1}, {at[0], at[1] - 1}}, func(r [2]int) bool {
			return min(r[0], r[1]) < 0 || max(r[0], r[1]) >= rooms || g.At(cell(r[0]*pitch+1, r[1]*pitch+1)) == 0
		})
		if len(next) == 0 {
			stack = stack[:len(stack)-1]
			continue
		}
		stack = append(stack, next[random.IntN(len(next))])
		dig(at, stack[len(stack)-1])
	}
	return g
}

func openPlace(random *rand.Rand, g entity.Grid) fixed.Vec {
	for {
		if c := cell(random.Int32N(g.Width), random.Int32N(g.Height)); g.At(c) == 0 {
			return g.Center(c)
		}
	}
}

// dijkstra gives the distances from one place for a square body, size cells wide, that cuts no corner.
// A place is the body's first cell.
func dijkstra(g entity.Grid, size int32, from entity.Cell) map[entity.Cell]float64 {
	done, open := map[entity.Cell]float64{}, map[entity.Cell]float64{from: 0}
	for len(open) > 0 {
		at, least := from, math.Inf(1)
		for c, d := range open {
			if d < least {
				at, least = c, d
			}
		}
		done[at] = least
		delete(open, at)
		for i := range int32(9) {
			to := cell(at.X+i%3-1, at.Y+i/3-1)
			if _, settled := done[to]; settled || !roomFor(g, size, to) || !roomFor(g, size, cell(to.X, at.Y)) || !roomFor(g, size, cell(at.X, to.Y)) {
				continue
			}
			d := least + g.Center(at).Dist(g.Center(to)).Float64()
			if known, ok := open[to]; !ok || d < known {
				open[to] = d
			}
		}
	}
	return done
}

func roomFor(g entity.Grid, size int32, first entity.Cell) bool {
	for i := range size * size {
		if c := cell(first.X+i%size, first.Y+i/size); !g.Contains(c) || g.At(c) != 0 {
			return false
		}
	}
	return true
}

// walk checks that the body meets no wall on a path, and returns the length of its legs.
func walk(t *testing.T, w *sim.World, q sim.PathQuery, path sim.Path) (length float64) {
	t.Helper()
	at := q.From
	for _, to := range path.Points {
		if hit, met := w.SweepWalls(sim.Probe{Shape: collide.Circle(q.Radius), Pos: at, Mask: q.Mask}, to.Sub(at)); met {
			t.Fatalf("%+v: the leg from %v to %v meets a wall at %v", q, at, to, hit.Pos)
		}
		length, at = length+at.Dist(to).Float64(), to
	}
	if path.Status != sim.PathFound || path.Partial || at != q.To || length > path.Length.Float64()*1.005+1e-6 {
		t.Fatalf("%+v: the path is %+v, and its legs are %v long", q, path, length)
	}
	return length
}

func TestPathsAreAsShortAsDijkstrasWhileTheGridChanges(t *testing.T) {
	var found, cutOff int
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 4))
		size := 1 + int32(seed%3)
		g := scattered(random, 18+random.IntN(20), 18+random.IntN(20), []int{0, 33, 11, 5}[size])
		g.Origin, g.CellSize = fixed.V(-7, 90), fixed.V(2, 2)
		tolerance := 0.0001
		if size == 1 && seed%2 == 0 {
			g.CellSize, tolerance = fixed.V(3, 2), 0.01
		}
		middle := func(c entity.Cell) fixed.Vec {
			return g.Center(c).Lerp(g.Center(cell(c.X+size-1, c.Y+size-1)), fixed.Ratio(1, 2))
		}
		place := func() entity.Cell {
			for {
				if c := cell(random.Int32N(g.Width), random.Int32N(g.Height)); roomFor(g, size, c) {
					return c
				}
			}
		}
		game := gridGame(g)
		game.PathWork = 1 << 30
		// A static wall anywhere makes the finder take smaller steps, which may cut corners closer.
		shortest := 1.0
		if seed%4 == 3 {
			game.Walls, shortest = func(*sim.World) []collide.Body { return []collide.Body{{Pos: fixed.V(-99, 0)}} }, 0.9
		}
		inWorld(t, game, func(w *sim.World) {
			for range 4 {
				goal := place()
				distances := dijkstra(g, size, goal)
				for range 15 {
					from := place()
					q := sim.PathQuery{From: middle(from), To: middle(goal), Radius: fixed.Int(size), MaxPoints: 1000}
					path := w.FindPath(q)
					want, reachable := distances[from]
					_, blocked := w.SweepWalls(sim.Probe{Shape: collide.Circle(q.Radius), Pos: q.From}, q.To.Sub(q.From))
					if !blocked {
						want, reachable = q.From.Dist(q.To).Float64(), true
					}
					if !reachable && path.Status == sim.NoPath {
						cutOff++
						continue
					}
					if found++; !reachable || path.Length.Float64() > want*(1+tolerance) || path.Length.Float64() < want*(shortest-tolerance) {
						t.Fatalf("seed %d, %v to %v: got %+v, want the length %v (reachable: %v)", seed, from, goal, path, want, reachable)
					}
					walk(t, w, q, path)
				}
				for range 12 {
					c := cell(random.Int32N(g.Width), random.Int32N(g.Height))
					tile := entity.Tile(random.IntN(3) / 2)
					g.Tiles[c.Y*g.Width+c.X] = tile
					w.Grid().Set(c, tile)
				}
			}
		})
	}
	if found < 500 || cutOff < 100 {
		t.Errorf("only %d queries had a way, and %d had none", found, cutOff)
	}
}

func TestAPathGoesThroughADoorInStaticWallsOnlyIfTheBodyFits(t *testing.T) {
	wall := func(x, y, width, height int) collide.Body {
		return collide.Body{Shape: collide.Box(fixed.Int(width), fixed.Int(height)), Pos: fixed.V(x, y)}
	}
	// The room's door is 4 wide, and a slanting sheet of no thickness stands in front of it.
	sheet := wall(26, 28, 0, 12)
	sheet.Angle = fixed.Degrees(fixed.Int(60))
	walls := []collide.Body{wall(20, 5, 30, 0), wall(5, 12, 0, 14), wall(35, 12, 0, 14), wall(14, 19, 18, 0), wall(31, 19, 8, 0), sheet}
	coarse := emptyGrid(14, 14)
	coarse.CellSize = fixed.V(3, 3)
	for _, game := range []*sim.Game{ballGame(), gridGame(coarse)} {
		game.Walls, game.PathWork = func(*sim.World) []collide.Body { return walls }, 1<<30
		inWorld(t, game, func(w *sim.World) {
			for _, tenths := range []int64{0, 5, 15} {
				q := sim.PathQuery{From: fixed.V(9, 9), To: fixed.V(28, 36), Radius: fixed.Ratio(tenths, 10)}
				if length := walk(t, w, q, w.FindPath(q)); length > 50 {
					t.Errorf("a radius of %v takes a way of %v", q.Radius, length)
				}
			}
			if path := w.FindPath(sim.PathQuery{From: fixed.V(9, 9), To: fixed.V(28, 36), Radius: fixed.Ratio(21, 10)}); path.Status != sim.NoPath {
				t.Errorf("a body wider than the door got %+v", path)
			}
		})
	}
}

func TestNoPathTouchesAStaticWallAndAThinBodyGoesWhereAFatOneDoes(t *testing.T) {
	detours := 0
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 9))
		area := emptyGrid(30, 30).GridLayout
		var walls []collide.Body
		for range 25 {
			shape := []collide.Shape{collide.Box(fixed.Int(8), fixed.Num{}), collide.Box(fixed.Int(3), fixed.Int(2)), collide.Circle(fixed.Int(1))}[random.IntN(3)]
			walls = append(walls, collide.Body{Shape: shape, Pos: somewhere(random, area), Angle: fixed.AngleFromRaw(random.Uint32())})
		}
		game := ballGame()
		game.Walls, game.PathWork = func(*sim.World) []collide.Body { return walls }, 1<<30
		inWorld(t, game, func(w *sim.World) {
			for range 30 {
				fat := sim.PathQuery{From: somewhere(random, area), To: somewhere(random, area), Radius: fixed.Int(1), MaxPoints: 1000}
				stuck := func(wall collide.Body) bool {
					body := collide.Circle(fat.Radius)
					return collide.Overlap(collide.Body{Shape: body, Pos: fat.From}, wall) || collide.Overlap(collide.Body{Shape: body, Pos: fat.To}, wall)
				}
				path := w.FindPath(fat)
				if slices.ContainsFunc(walls, stuck) || path.Status == sim.NoPath {
					continue
				}
				walk(t, w, fat, path)
				detours += min(len(path.Points)-1, 1)
				thin := fat
				thin.Radius = fixed.Ratio(1, 2)
				walk(t, w, thin, w.FindPath(thin))
			}
		})
	}
	if detours < 30 {
		t.Errorf("only %d paths had to go round a wall", detours)
	}
}

func TestSmoothingMasksAndGoalsAtAWall(t *testing.T) {
	game := gridGame(drawn(
		"............",
		"............",
		"......~.....",
		"......~.....",
		"......~...##",
		"......~...##",
	))
	game.Grid.Solid = []collide.Layers{1: 1, 2: 2}
	inWorld(t, game, func(w *sim.World) {
		g := w.Grid()
		q := sim.PathQuery{From: g.Center(cell(0, 5)), To: g.Center(cell(9, 5)), Radius: fixed.Ratio(2, 5)}
		if path := w.FindPath(q); len(path.Points) > 3 || walk(t, w, q, path) > path.Length.Float64()-0.3 {
			t.Errorf("the way round the water is not smooth: %+v", path)
		}
		short, swimmer, hugging, buried, giant := q, q, q, q, q
		short.MaxPoints, swimmer.Mask, hugging.To.X, buried.To, giant.Radius = 1, 1, fixed.Ratio(99, 10), g.Center(cell(11, 5)), fixed.Int(1<<30)
		if path := w.FindPath(short); len(path.Points) != 1 || !path.Partial {
			t.Errorf("with room for one point: %+v", path)
		}
		if path := w.FindPath(swimmer); !slices.Equal(path.Points, []fixed.Vec{q.To}) || path.Length != fixed.Int(9) {
			t.Errorf("through the water: %+v", path)
		}
		if path := w.FindPath(hugging); path.Status != sim.PathFound || path.Points[len(path.Points)-1] != q.To {
			t.Errorf("to a place too near the wall: %+v", path)
		}
		if a, b := w.FindPath(buried), w.FindPath(giant); a.Status != sim.NoPath || b.Status != sim.NoPath {
			t.Errorf("into the wall: %+v; for a giant: %+v", a, b)
		}
	})
}

// crowd has agents that ask for a path in every tick, and returns the tick of each one's first answer.
func crowd(t *testing.T, agents int, sameGoal bool, each func(w *sim.World)) []sim.Tick {
	random := rand.New(rand.NewPCG(5, 5))
	g := maze(random, 64, 1)
	queries, answered := make([]sim.PathQuery, agents), make([]sim.Tick, agents)
	for i := range queries {
		if queries[i] = (sim.PathQuery{From: openPlace(random, g), To: openPlace(random, g), MaxPoints: 1}); sameGoal {
			queries[i].To = queries[0].To
		}
	}
	game := gridGame(g)
	game.PathWork = 5000
	game.AfterStep = func(w *sim.World) {
		each(w)
		for i, q := range queries {
			switch status := w.FindPath(q).Status; {
			case status == sim.NoPath:
				t.Fatalf("agent %d has no way", i)
			case status == sim.PathFound && answered[i] == 0:
				answered[i] = w.Tick()
			}
		}
	}
	m := newMatch(t, game, engine.Setup{})
	for slices.Contains(answered, 0) {
		before := sim.PathWorkSpent(m)
		step(t, m)
		if work := sim.PathWorkSpent(m) - before; work > 2*5000 || m.Tick() > 500 {
			t.Fatalf("tick %d did %d units of work, and the answers so far came on %v", m.Tick(), work, answered)
		}
	}
	return answered
}

func TestWorkOnPathsIsBoundedAndNobodyStarves(t *testing.T) {
	apart, together := crowd(t, 40, false, func(*sim.World) {}), crowd(t, 40, true, func(*sim.World) {})
	if !slices.IsSorted(apart) || 3*slices.Max(together) > slices.Max(apart) {
		t.Errorf("agents with a goal each were answered on %v, and with one goal on %v", apart, together)
	}
	// Most searches take several ticks, and no two ticks have the same walls.
	crowd(t, 40, false, func(w *sim.World) { w.Grid().Set(cell(0, 0), entity.Tile(w.Tick()%2)) })
}

// Wanderer folds all that it is told into its state.
type Wanderer struct {
	entity.Base
	Pos, Goal fixed.Vec
	Radius    fixed.Num
	Route     sim.Route
	Told      [3]uint32
}

func (a *Wanderer) Update(w *sim.World, _ fixed.Num) {
	if a.Goal.IsZero() || w.Rand().OneIn(50) {
		a.Goal = w.Grid().Center(cell(1+3*w.Rand().Int(4), 1+15*w.Rand().Int(3)))
	}
	move, status := a.Route.Step(w, sim.PathQuery{From: a.Pos, To: a.Goal, Radius: a.Radius}, fixed.Ratio(1, 3))
	a.Pos = a.Pos.Add(move)
	a.Told[status]++
}

func wanderGame() *sim.Game {
	g := maze(rand.New(rand.NewPCG(6, 6)), 48, 2)
	game := gridGame(g)
	sim.RegisterEntity[Wanderer](game)
	game.PathWork = 6000
	game.Walls = func(*sim.World) []collide.Body {
		return []collide.Body{{Shape: collide.Circle(fixed.Ratio(1, 2)), Pos: fixed.V(20, 20)}}
	}
	game.OnCreate = func(w *sim.World) {
		for i := range 18 {
			// Nine sizes are more than the finder keeps.
			radius := fixed.Ratio(int64(2+max(i-9, 0)), 10)
			sim.Spawn(w, Wanderer{Pos: fixed.V(2+3*(i%14), 41), Radius: radius})
		}
	}
	game.AfterStep = func(w *sim.World) {
		if w.Rand().OneIn(6) {
			w.Grid().Set(cell(w.Rand().Int(48), w.Rand().Int(48)), entity.Tile(w.Rand().Int(3)))
		}
	}
	return game
}

func TestARestoredRoomGetsTheSamePathsOnTheSameTicks(t *testing.T) {
	game := wanderGame()
	m, rules := newMatch(t, game, engine.Setup{}), rulesOf(t, game)
	var restored engine.Match
	for range 700 {
		if m.Tick()%7 == 0 {
			var err error
			if restored, err = rules.Restore(engine.Setup{}, m.AppendKeyframe(nil)); err != nil {
				t.Fatal(err)
			}
		}
		step(t, m)
		if step(t, restored); restored.Hash() != m.Hash() {
			t.Fatalf("the rooms part on tick %d", m.Tick())
		}
	}
	var told [3]uint32
	for _, e := range m.Store().All() {
		for status, n := range e.Value.(*Wanderer).Told {
			told[status] += n
		}
	}
	if slices.Contains(told[:], 0) {
		t.Errorf("the agents were told of each status %v times", told)
	}
}

func TestADamagedGridOrPathFinderIsRefusedOrLoadsWithoutAPanic(t *testing.T) {
	game := wanderGame()
	m, rules := newMatch(t, game, engine.Setup{}), rulesOf(t, game)
	for range 60 {
		step(t, m)
	}
	keyframe := m.AppendKeyframe(nil)
	k, _ := engine.ReadKeyframe(keyframe)
	random, refused := rand.New(rand.NewPCG(7, 7)), 0
	for i := range 200 {
		damaged := slices.Clone(keyframe)
		damaged[len(damaged)-1-random.IntN(len(k.Paths)+i%2*len(k.Grid))] = byte(random.Uint32())
		restored, err := rules.Restore(engine.Setup{}, damaged)
		if err != nil {
			refused++
			continue
		}
		step(t, restored)
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestARouteGoesRoundAWallThatComesInItsWayAndWaitsWhileThereIsNoWay(t *testing.T) {
	game := gridGame(drawn(
		"..........",
		".########.",
		".########.",
		"..........",
	))
	var crawler Crawler
	var status sim.PathStatus
	goal, speed := fixed.Vec{X: fixed.Ratio(19, 2), Y: fixed.Ratio(1, 2)}, fixed.Ratio(1, 4)
	game.OnCreate = func(w *sim.World) { sim.Spawn(w, Crawler{Pos: w.Grid().Center(cell(0, 0))}) }
	game.AfterStep = func(w *sim.World) {
		switch w.Tick() {
		case 5:
			w.Grid().Set(cell(6, 0), 1)
		case 30:
			w.Grid().Set(cell(6, 3), 1)
		case 100:
			w.Grid().Set(cell(6, 3), 0)
		}
		for c := range sim.All[Crawler](w) {
			var move fixed.Vec
			move, status = c.Route.Step(w, sim.PathQuery{From: c.Pos, To: goal, Radius: fixed.Ratio(1, 2)}, speed)
			if slid := w.Slide(c.ID, move); !slid.Within(c.Pos.Add(move), fixed.Ratio(1, 1000)) || speed.Less(move.Len()) {
				t.Fatalf("tick %d: the move %v from %v ends at %v", w.Tick(), move, c.Pos, slid)
			}
			c.Pos = c.Pos.Add(move)
			crawler = *c
		}
	}
	m := newMatch(t, game, engine.Setup{})
	for range 99 {
		step(t, m)
	}
	if status != sim.NoPath {
		t.Errorf("with both ways shut, the status is %v at %v", status, crawler.Pos)
	}
	for range 130 {
		step(t, m)
	}
	if status != sim.PathFound || crawler.Pos != goal {
		t.Errorf("the crawler ends at %v, with the status %v", crawler.Pos, status)
	}
}

// BenchmarkPaths is ten seconds in which 200 agents each ask for a new path every second, on a 256 by 256 maze. They
// all ask on the same tick, which is the worst case. Each tick's time is its least over the runs, since the work is
// the same in each and the rest is the machine's doing.
func BenchmarkPaths(b *testing.B) {
	for _, c := range []struct{ corridor, goals int }{{1, 200}, {3, 200}, {1, 1}} {
		b.Run(fmt.Sprintf("corridor=%d/goals=%d", c.corridor, c.goals), func(b *testing.B) {
			g := maze(rand.New(rand.NewPCG(1, 1)), 256, c.corridor)
			times := slices.Repeat([]time.Duration{time.Hour}, int(10*sim.Second))
			var random *rand.Rand
			var waiting []sim.PathQuery
			var longestWait sim.Tick
			game := gridGame(g)
			game.AfterStep = func(w *sim.World) {
				if w.Tick()%sim.Second == 1 {
					if len(waiting) > 0 {
						b.Fatalf("%d agents had no answer within a second", len(waiting))
					}
					waiting = waiting[:0]
					for i := range 200 {
						waiting = append(waiting, sim.PathQuery{From: openPlace(random, g), To: openPlace(random, g), Radius: fixed.Ratio(2, 5)})
						waiting[i].To = waiting[i%c.goals].To
					}
				}
				waiting = slices.DeleteFunc(waiting, func(q sim.PathQuery) bool {
					longestWait = max(longestWait, (w.Tick()-1)%sim.Second)
					return w.FindPath(q).Status == sim.PathFound
				})
			}
			for b.Loop() {
				random, waiting = rand.New(rand.NewPCG(2, 2)), nil
				m := newMatch(b, game, engine.Setup{})
				for i := range times {
					start := time.Now()
					step(b, m)
					times[i] = min(times[i], time.Since(start))
				}
				b.ReportMetric(float64(sim.PathWorkSpent(m))/float64(len(times)), "work/tick")
			}
			var total time.Duration
			for _, d := range times {
				total += d
			}
			b.ReportMetric(total.Seconds()/10, "cores")
			b.ReportMetric(slices.Max(times).Seconds()*1000, "worst-tick-ms")
			b.ReportMetric(float64(longestWait), "longest-wait-ticks")
		})
	}
}
