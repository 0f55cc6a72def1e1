package sim

import (
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/sim/collide"
)

type pastBody struct {
	id   entity.ID
	body collide.Body
}

// A frame is the colliders of the Rewound entities after one tick.
type frame struct {
	bodies []pastBody
	// index has the bodies' bounds once probes is past scannedProbes. Only speed depends on it.
	index  *collide.Grid
	cell   fixed.Num
	probes int
	// stamp is the same in a frame and its copies, and in no other. It is zero in one that a keyframe held.
	stamp frameStamp
}

type frameStamp struct {
	by *space
	n  uint64
}

// scannedProbes is how many probes look at the bounds of every body in a frame before it is indexed.
// Indexing costs about as much as they do, and most frames are probed less often than that.
const scannedProbes = 4

// query appends the indices of the bodies that a shape with these bounds might meet on its way.
func (f *frame) query(dst []int32, bounds collide.Rect, delta fixed.Vec, cell fixed.Num) []int32 {
	bounds = bounds.Grow(skin)
	if f.probes++; f.probes <= scannedProbes {
		back := fixed.Vec{X: fixed.Min(delta.X, fixed.Num{}), Y: fixed.Min(delta.Y, fixed.Num{})}
		area := collide.Rect{Min: bounds.Min.Add(back), Max: bounds.Max.Add(delta.Sub(back))}
		for i := range f.bodies {
			if f.bodies[i].body.Bounds().Overlaps(area) {
				dst = append(dst, int32(i))
			}
		}
		return dst
	}
	if f.probes == scannedProbes+1 {
		f.buildIndex(cell)
	}
	return f.index.QuerySegment(dst, bounds, delta)
}

func (f *frame) buildIndex(cell fixed.Num) {
	if f.index == nil || f.cell != cell {
		f.index, f.cell = collide.NewGrid(cell), cell
	}
	f.index.Clear()
	for i := range f.bodies {
		f.index.Set(int32(i), f.bodies[i].body.Bounds())
	}
}

// Seen is the tick that the sender of the running command was looking at, no further back than
// Room.Rewind. As [Probe].At, it judges a shot by what the shooter saw. Outside a command's handler,
// or if the client named no tick, it is the current tick.
func (w *World) Seen() Tick {
	if w.seen <= 0 {
		return w.tick
	}
	return min(max(w.seen, w.tick-Tick(len(w.space.history))), w.tick)
}

// frameAt returns nil for the present.
func (w *World) frameAt(t Tick) *frame {
	h := w.space.history
	if t <= 0 || t >= w.tick || len(h) == 0 {
		return nil
	}
	newest := w.tick
	if w.stepping {
		newest--
	}
	return &h[max(Tick(len(h)-1)-(newest-t), 0)]
}

// remember adds this tick's frame, in the memory of the one that is now too old.
func (w *World) remember() {
	s := &w.space
	if w.room.Rewind == 0 || !w.rules.info.Rewinds {
		return
	}
	var f frame
	if Tick(len(s.history)) == w.room.Rewind {
		f = s.history[0]
		f.bodies, f.probes = f.bodies[:0], 0
		s.history = append(s.history[:0], s.history[1:]...)
	}
	for t := range w.rules.entities {
		if !w.rules.entities[t].rewound {
			continue
		}
		for _, e := range w.store.OfType(t) {
			if body := s.body(e.Slot); body != nil {
				f.bodies = append(f.bodies, pastBody{e.ID, *body})
			}
		}
	}
	s.frames++
	f.stamp = frameStamp{s, s.frames}
	s.history = append(s.history, f)
}

// bodyValues is the number of integers that a past body starts with: its entity, x, y, angle, layer,
// mask, sensor, radius and number of corners. Each corner's x and y follow.
const bodyValues = 9

func appendFrame(b []byte, f frame) []byte {
	var values []int64
	for _, p := range f.bodies {
		var sensor int64
		if p.body.Sensor {
			sensor = 1
		}
		corners := p.body.Shape.Points()
		values = append(values, int64(p.id), p.body.Pos.X.Raw(), p.body.Pos.Y.Raw(), int64(p.body.Angle.Raw()),
			int64(p.body.Layer), int64(p.body.Mask), sensor, p.body.Shape.Radius().Raw(), int64(len(corners)))
		for _, c := range corners {
			values = append(values, c.X.Raw(), c.Y.Raw())
		}
	}
	b = pack.AppendArray(b, len(values))
	for _, v := range values {
		b = pack.AppendInt(b, v)
	}
	return b
}

func parseFrame(v []int64) (frame, error) {
	vec := func(xy []int64) fixed.Vec { return fixed.Vec{X: fixed.FromRaw(xy[0]), Y: fixed.FromRaw(xy[1])} }
	var f frame
	for len(v) > 0 {
		if len(v) < bodyValues || v[8] < 0 || v[8] > int64(len(v)-bodyValues)/2 {
			return f, errors.New("a past collider is cut short")
		}
		p := pastBody{entity.ID(v[0]), collide.Body{
			Pos: vec(v[1:]), Angle: fixed.AngleFromRaw(uint32(v[3])), Layer: collide.Layers(v[4]), Mask: collide.Layers(v[5]),
			Sensor: v[6] != 0, Shape: collide.Circle(fixed.FromRaw(v[7])),
		}}
		corners := make([]fixed.Vec, v[8])
		v = v[bodyValues:]
		for i := range corners {
			corners[i], v = vec(v), v[2:]
		}
		if len(corners) > 0 {
			var err error
			if p.body.Shape, err = collide.Polygon(corners...); err != nil {
				return f, err
			}
		}
		f.bodies = append(f.bodies, p)
	}
	return f, nil
}
