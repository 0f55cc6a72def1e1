package predict

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
)

// compare notes how the running replay, which has reached a tick, differs from the one before it.
func (f *forecast) compare(tick entity.Tick) {
	teleported := slices.ContainsFunc(f.actors, func(a *actor) bool { return a.jumped })
	for _, a := range f.actors {
		// What an entity spawned before its teleport was known has gone along with it.
		a.jumped = a.jumped || teleported && a.key >= FirstKey && a.origin.tick+slack >= f.mirror.Tick()
		note := func(c Correction) {
			c.Key, c.Type, c.Tick = a.key, a.layout.Name, tick
			if f.due.Corrections = append(f.due.Corrections, c); !c.Teleport {
				f.due.Error = max(f.due.Error, c.Distance)
			}
		}
		present := a.run == f.run
		switch alive := present && a.ended == 0; {
		case a.wasAlive && alive:
			f.due.Checked = true
			a.compare(note, f.holds)
		case a.wasAlive && (!present || a.fate != engine.Lost):
			note(Correction{Predicted: "there", Actual: "gone"})
		case a.wasGone && alive:
			note(Correction{Predicted: "gone", Actual: "there"})
		case a.wasResting && alive:
			// It has waited for the server's word, so catching up is no error.
			a.catchUp()
		}
		a.jumped = false
	}
}

// holds reports whether the last patch left the client with an entity.
func (f *forecast) holds(key entity.ID) bool { return f.mirror.Get(f.aliases.id(key)) != nil }

// shift hides a change of a place, to be faded out, and returns its length in units.
func (a *actor) shift(i int) (distance float64, teleport bool) {
	p := a.places[i]
	cells := a.layout.Cells[p.x:]
	was, is := vecAt(cells, a.was.mem), vecAt(cells, a.next.mem)
	if was == is {
		return 0, false
	}
	dx, dy := was.X.Float64()-is.X.Float64(), was.Y.Float64()-is.Y.Float64()
	if teleport = a.jumped || p.motion && cells[4].Raw(a.was.mem) != cells[4].Raw(a.next.mem); teleport {
		a.offsets[i], a.teleported = [2]float64{}, true
	} else {
		a.offsets[i][0] += dx * (1 << 32)
		a.offsets[i][1] += dy * (1 << 32)
	}
	return math.Hypot(dx, dy), teleport
}

func (a *actor) catchUp() {
	for i := range a.places {
		a.shift(i)
	}
}

func (a *actor) compare(note func(Correction), holds func(entity.ID) bool) {
	cells, was, is := a.layout.Cells, a.was.mem, a.next.mem
	for i := 0; i < len(cells); i++ {
		c := &cells[i]
		if p := a.placeAt(i); p >= 0 {
			if distance, teleport := a.shift(p); distance > 0 {
				note(Correction{
					Field: a.places[p].path, Predicted: vecAt(cells[i:], was).String(), Actual: vecAt(cells[i:], is).String(),
					Distance: distance, Teleport: teleport,
				})
			}
			i++
			continue
		}
		if c.Secret || c.Kind == schema.String && c.Text(was) == c.Text(is) || c.Kind != schema.String && c.Raw(was) == c.Raw(is) {
			continue
		}
		// The server withholds a reference to what the client does not hold.
		if c.Kind == schema.Ref && c.Raw(is) == 0 && !holds(entity.ID(c.Raw(was))) {
			continue
		}
		note(Correction{Field: c.Path, Predicted: format(c, was), Actual: format(c, is)})
	}
}

func vecAt(cells []schema.Cell, m schema.Mem) fixed.Vec {
	return fixed.Vec{X: fixed.FromRaw(cells[0].Raw(m)), Y: fixed.FromRaw(cells[1].Raw(m))}
}

func format(c *schema.Cell, m schema.Mem) string {
	switch c.Kind {
	case schema.String:
		return strconv.Quote(c.Text(m))
	case schema.Num:
		return fixed.FromRaw(c.Raw(m)).String()
	case schema.Angle:
		return fixed.AngleFromRaw(uint32(c.Raw(m))).Radians().String()
	}
	return fmt.Sprint(c.Kind.Value(c.Raw(m)))
}
