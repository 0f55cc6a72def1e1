package sim

import (
	"cmp"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/internal/nav"
)

// DefaultPathWork is the default of Game.PathWork.
const DefaultPathWork = 280_000

// PathQuery asks for a way round the static walls and the grid's solid cells. Entities are not in the way.
type PathQuery struct {
	From, To fixed.Vec
	// Radius is that of the body that will walk it.
	Radius fixed.Num
	// Mask names the layers that are in the way, by default all.
	Mask collide.Layers
	// MaxPoints is how many of the path's points to work out, by default 16.
	MaxPoints int
}

// PathStatus is how a [PathQuery] came out.
type PathStatus uint8

const (
	// PathPending means that this tick's work on paths is spent. Ask again in the next tick, with the
	// same To: the search goes on from where it stopped, and those who wait take turns.
	PathPending PathStatus = iota
	// PathFound means that there is a way.
	PathFound
	// NoPath means that there is none.
	NoPath
)

// Path is the answer to a [PathQuery].
type Path struct {
	Status PathStatus
	// Points are the ends of straight legs, from the first after From. The last is To or, if the body
	// does not fit there, a place beside it. They last until the next call of FindPath.
	Points []fixed.Vec
	// Partial is set if there are more points than MaxPoints.
	Partial bool
	// Length is that of the whole way before smoothing, which can only shorten it.
	Length fixed.Num
}

// FindPath looks for the shortest way. Queries with the same goal, radius and mask share one search.
// To have an entity walk somewhere, a [Route] is less work.
func (w *World) FindPath(q PathQuery) Path {
	w.mustChange()
	a := w.finder().Find(w.tick, nav.Query{
		From: q.From, To: q.To, Radius: fixed.Clamp(q.Radius, fixed.Num{}, nav.MaxRadius),
		Mask: cmp.Or(q.Mask, collide.All), MaxPoints: cmp.Or(max(q.MaxPoints, 0), 16),
	})
	switch {
	case !a.Done:
		return Path{Status: PathPending}
	case !a.Found:
		return Path{Status: NoPath}
	}
	return Path{Status: PathFound, Points: a.Points, Partial: a.Partial, Length: a.Length}
}

func (w *World) finder() *nav.Finder {
	if w.paths == nil {
		world := nav.World{Walls: w.space.walls, WallIndex: w.space.wallGrid}
		world.Sweep = func(from, to fixed.Vec, radius fixed.Num, mask collide.Layers) (met bool, looked, tested int) {
			hit := w.sweepWalls(&Probe{Shape: collide.Circle(radius), Pos: from, Mask: mask}, to.Sub(from))
			return hit.met, hit.looked, hit.tested
		}
		if g := w.grid; g != nil {
			world.Cells, world.Changes, world.Layers = g.shared.Now, &g.shared.Changes, g.layers
		}
		w.paths = nav.New(world, cmp.Or(w.rules.PathWork, DefaultPathWork))
	}
	return w.paths
}

// Route walks an entity along a path, and asks for a new one when it needs to. It is a field of that
// entity, so it is saved and replayed with the rest. The zero Route is ready for use.
type Route struct {
	points      [8]fixed.Vec
	next, count uint8
	partial     bool
	status      PathStatus
	// goal is what the points lead to or, while waiting is set, what has been asked for.
	goal    fixed.Vec
	waiting bool
	// The path is good until the tick due, and for the walls that solidHash stands for.
	due       Tick
	solidHash uint64
}

// Step returns this tick's move from q.From along the way to q.To, which is no longer than distance.
// The move is zero once the body has arrived, and while it knows no way. Call Step in every tick.
//
// It asks for a path once a second, and sooner if the goal has moved far or a wall has come in the way.
// While it waits for the answer it keeps to the last one.
func (r *Route) Step(w *World, q PathQuery, distance fixed.Num) (fixed.Vec, PathStatus) {
	var solidHash uint64
	if w.grid != nil {
		solidHash = w.grid.solidHash
	}
	if r.next < r.count && solidHash != r.solidHash {
		body := Probe{Shape: collide.Circle(q.Radius), Pos: q.From, Mask: q.Mask}
		if _, blocked := w.SweepWalls(body, r.points[r.next].Sub(q.From)); blocked {
			r.count, r.status = 0, PathPending
		}
	}
	if r.next >= r.count && r.partial {
		r.status = PathPending
	}
	strayed := q.To != r.goal && !q.To.Within(r.goal, q.From.Dist(q.To).DivInt(4))
	if r.waiting || strayed || r.status == PathPending || w.tick >= r.due {
		if !r.waiting || strayed {
			r.goal = q.To
		}
		q.To, q.MaxPoints = r.goal, len(r.points)
		path := w.FindPath(q)
		if r.waiting = path.Status == PathPending; !r.waiting {
			*r = Route{partial: path.Partial, status: path.Status, goal: r.goal, due: w.tick + Second, solidHash: solidHash}
			r.count = uint8(copy(r.points[:], path.Points))
		} else if strayed && (r.next >= r.count || r.status == NoPath) {
			r.status = PathPending
		}
	}
	if r.next >= r.count {
		return fixed.Vec{}, r.status
	}
	way := r.points[r.next].Sub(q.From)
	if way.Within(fixed.Vec{}, distance) {
		r.next++
	}
	return way.Limit(distance), r.status
}
