package cli

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/tiled"
)

func pixels(x fixed.Num) float64 { return thousandths(x.Float64()) }

// boundsOf returns the smallest rectangle that holds r and the bodies.
func boundsOf(r collide.Rect, bodies []collide.Body) collide.Rect {
	for _, body := range bodies {
		b := body.Bounds()
		r.Min = fixed.Vec{X: fixed.Min(r.Min.X, b.Min.X), Y: fixed.Min(r.Min.Y, b.Min.Y)}
		r.Max = fixed.Vec{X: fixed.Max(r.Max.X, b.Max.X), Y: fixed.Max(r.Max.Y, b.Max.Y)}
	}
	return r
}

// drawLevel writes an SVG of the bodies over the map's cells. Each body is outlined, so that seams show.
func drawLevel(w io.Writer, m *tiled.Map, bodies []collide.Body) {
	view := boundsOf(collide.Rect{Max: m.Size}, bodies).Grow(m.TileSize.X.DivInt(2))
	size := view.Max.Sub(view.Min)
	width, height := pixels(size.X), pixels(size.Y)
	zoom := 1200 / max(width, height)
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="%v %v %v %v" stroke-width="%.3g">
<pattern id="cell" width="%[8]v" height="%[9]v" patternUnits="userSpaceOnUse"><rect width="%[8]v" height="%[9]v" fill="#fff" stroke="#ccc"/></pattern>
<rect x="%[3]v" y="%[4]v" width="%[5]v" height="%[6]v" fill="#eee"/>
<rect width="%[10]v" height="%[11]v" fill="url(#cell)" stroke="#888"/>
<g fill="#3b7dd8" fill-opacity="0.6" stroke="#12305c">
`, max(width*zoom, 1), max(height*zoom, 1), pixels(view.Min.X), pixels(view.Min.Y), width, height, 1.5/zoom,
		pixels(m.TileSize.X), pixels(m.TileSize.Y), pixels(m.Size.X), pixels(m.Size.Y))
	for _, b := range bodies {
		if b.Shape.Points() == nil {
			fmt.Fprintf(w, "<circle cx=\"%v\" cy=\"%v\" r=\"%v\"/>\n", pixels(b.Pos.X), pixels(b.Pos.Y), pixels(b.Shape.Radius()))
			continue
		}
		fmt.Fprint(w, `<polygon points="`)
		for _, p := range outlineOf(b, fixed.Vec{}) {
			fmt.Fprintf(w, " %v,%v", thousandths(p.x), thousandths(p.y))
		}
		fmt.Fprintln(w, `"/>`)
	}
	fmt.Fprintln(w, "</g>\n</svg>")
}

type point struct{ x, y float64 }

// outline is a convex polygon, wound from X toward Y.
type outline []point

// outlineOf returns a body's corners, from an origin. A circle becomes a polygon of the same area.
func outlineOf(b collide.Body, origin fixed.Vec) (o outline) {
	pos := b.Pos.Sub(origin)
	for _, p := range b.Shape.Points() {
		p = pos.Add(p.Rotate(b.Angle))
		o = append(o, point{p.X.Float64(), p.Y.Float64()})
	}
	if o == nil {
		const corners, step = 64, 2 * math.Pi / 64
		radius := b.Shape.Radius().Float64() * math.Sqrt(step/math.Sin(step))
		for i := range corners {
			sin, cos := math.Sincos(float64(i) * step)
			o = append(o, point{pos.X.Float64() + radius*cos, pos.Y.Float64() + radius*sin})
		}
	}
	return o
}

// side is positive if p is on the inner side of the line from a to b.
func side(a, b, p point) float64 { return (b.x-a.x)*(p.y-a.y) - (b.y-a.y)*(p.x-a.x) }

func (o outline) area() (sum float64) {
	for i := 2; i < len(o); i++ {
		sum += side(o[0], o[i-1], o[i]) / 2
	}
	return sum
}

// clip returns the part of o on the inner side of the line from a to b.
func (o outline) clip(a, b point) (part outline) {
	for i, p := range o {
		q := o[(i+1)%len(o)]
		sp, sq := side(a, b, p), side(a, b, q)
		if sp >= 0 {
			part = append(part, p)
		}
		if sp*sq < 0 {
			t := sp / (sp - sq)
			part = append(part, point{p.x + t*(q.x-p.x), p.y + t*(q.y-p.y)})
		}
	}
	return part
}

// appendOutside appends the parts of o that are outside the hole.
func (o outline) appendOutside(parts []outline, hole outline) []outline {
	const dust = 1e-9
	before, rest := len(parts), o
	for i, a := range hole {
		b := hole[(i+1)%len(hole)]
		if part := rest.clip(b, a); part.area() > dust {
			parts = append(parts, part)
		}
		if rest = rest.clip(a, b); rest.area() <= dust {
			return append(parts[:before], o)
		}
	}
	return parts
}

// solidArea returns the area that the bodies cover, counting an overlap once and a thin wall as nothing.
func solidArea(bodies []collide.Body, tile fixed.Num) (sum float64) {
	earlier := collide.NewGrid(tile.MulInt(4))
	hair := fixed.Ratio(1, 1<<14)
	var near []int32
	for i, b := range bodies {
		if size := (collide.Body{Shape: b.Shape}).Bounds(); fixed.Min(size.Max.X.Sub(size.Min.X), size.Max.Y.Sub(size.Min.Y)).Less(hair) {
			continue
		}
		parts := []outline{outlineOf(b, b.Pos)}
		near = earlier.Query(near[:0], b.Bounds())
		slices.Sort(near)
		for _, j := range near {
			if len(parts) == 0 || !collide.Overlap(b, bodies[j]) {
				continue
			}
			var left []outline
			hole := outlineOf(bodies[j], b.Pos)
			for _, part := range parts {
				left = part.appendOutside(left, hole)
			}
			parts = left
		}
		for _, part := range parts {
			sum += part.area()
		}
		if len(parts) > 0 {
			earlier.Set(int32(i), b.Bounds())
		}
	}
	return sum
}
