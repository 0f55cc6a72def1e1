package rigid_test

import (
	"fmt"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
	"github.com/tickhall/tickhall/sim/simtest"
)

// terrain gives the game a grid of cells of this size, from (-8, -4) to (56, 4), that is solid below y = 0.
// Tile 1 is on layer 1, and tile 2 on layer 2.
func terrain(g *sim.Game, size float64) *sim.Game {
	g.Grid.Solid = []collide.Layers{0, 1, 2}
	g.Grid.Start = func(*sim.World) entity.Grid {
		grid := entity.Grid{GridLayout: entity.GridLayout{Width: int32(64 / size), Height: int32(8 / size), Origin: vec(-8, -4), CellSize: vec(size, size)}}
		grid.Tiles = make([]entity.Tile, grid.Width*grid.Height)
		for i := range len(grid.Tiles) / 2 {
			grid.Tiles[i] = 1
		}
		return grid
	}
	return g
}

func gridScene(t *testing.T, config rigid.Config, size float64) *scene {
	g := terrain(game(config), size)
	sim.RegisterEntity[slider](g)
	sim.RegisterEntity[feeler](g)
	sim.RegisterEvent[felt](g)
	rigid.Enable(g, config, rigid.Of[thing](), rigid.Of[slider](), rigid.Of[feeler]())
	return &scene{Match: simtest.New(t, g, simtest.Setup{}), t: t, game: g}
}

func (s *scene) dig(x, y float64, tile entity.Tile) {
	s.Edit(func(w *sim.World) { w.Grid().Set(w.Grid().CellAt(vec(x, y)), tile) })
}

func TestBodiesSlideOverAGrid(t *testing.T) {
	for _, size := range []float64{0.125, 1, 4} {
		for _, shape := range []uint8{box, ball, plank} {
			for _, speed := range []float64{1, 15} {
				s := gridScene(t, gravity, size)
				id := s.slide(0, 1.5, slider{Shape: shape, Motion: moving(speed, 0)})
				s.Step(3 * sim.Second)
				what := fmt.Sprintf("on cells of %v, for shape %d, the", size, shape)
				s.want(what+" speed", s.motion(id).Vel.X, speed, 0.001*speed)
				s.want(what+" height", s.motion(id).Pos.Y, map[uint8]float64{box: 0.515, ball: 0.505, plank: 0.065}[shape], 0.006)
			}
		}
	}
}

func TestARestingBodyFollowsChangesToTheGrid(t *testing.T) {
	for _, offset := range []sim.Tick{0, 1, 59} {
		s := gridScene(t, gravity, 2)
		id := s.add(1, 0.52, thing{Mask: 1})
		s.Step(2*sim.Second + offset)
		before := *s.get(id)
		s.dig(9, -1, 0)
		s.dig(3, -1, 0)
		if s.Step(sim.Second); *s.get(id) != before || !before.Physics.Resting() {
			t.Errorf("other cells changed %+v into %+v", before, s.get(id))
		}
		s.dig(1, -1, 0)
		s.Step(3 * sim.Second)
		s.want("the height in a hole", s.get(id).Motion.Pos.Y, -1.485, 0.01)
		s.dig(1, -3, 2)
		if s.Step(2 * sim.Second); num(-9).Less(s.get(id).Motion.Pos.Y) {
			t.Errorf("a cell on another layer holds it at %v", s.get(id).Motion.Pos)
		}
	}
}

func TestANewCellStopsAFastBodyAndIsNamed(t *testing.T) {
	s := gridScene(t, rigid.Config{MaxSpeed: num(200)}, 0.25)
	s.Edit(func(w *sim.World) {
		sim.Spawn(w, feeler{Body: slider{Shape: pea, Motion: entity.Motion{Pos: vec(0, 1.1), Vel: vec(180, 0)}}})
	})
	s.Step(5)
	s.dig(15.6, 1.1, 1)
	s.Step(5)
	if all := simtest.Events[felt](s.Match); len(all) == 0 || !all[0].InGrid || all[0].Cell != (entity.Cell{X: 94, Y: 20}) {
		t.Errorf("it felt %+v", all)
	}
	s.want("x", simtest.All[feeler](s.Match)[0].Body.Motion.Pos.X, 15.445, 0.006)
}

func TestAHeapOnAChangingGridGoesOnAlikeAfterARestore(t *testing.T) {
	g := terrain(heap(), 0.5)
	rain := g.AfterStep
	g.AfterStep = func(w *sim.World) {
		rain(w)
		w.Grid().Set(w.Grid().CellAt(w.Rand().Point(collide.Rect{Min: vec(-8, -1), Max: vec(8, 1)})), entity.Tile(w.Rand().Int(2)))
	}
	simtest.CheckDeterminism(t, g, simtest.Setup{Seed: 1}, 5*sim.Second)
}
