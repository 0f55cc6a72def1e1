package tiled_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/tiled"
)

// randomOutline returns a simple polygon: a star, or a skyline with many points in line.
func randomOutline(r *rand.Rand) (ring [][2]float64) {
	n := 4 + r.IntN(40)
	if r.IntN(2) == 0 {
		spikes := float64(r.IntN(3)) * 45
		for i := range n {
			sin, cos := math.Sincos((float64(i) + r.Float64()/2) / float64(n) * 2 * math.Pi)
			radius := 100 - spikes*r.Float64()
			ring = append(ring, [2]float64{radius * cos, radius * sin})
		}
	} else {
		for i := range n {
			height := float64(r.IntN(4) * 16)
			ring = append(ring, [2]float64{float64(i*4 - 90), height}, [2]float64{float64(i*4 - 86), height})
		}
		ring = append(ring, [2]float64{float64(n*4 - 90), -16}, [2]float64{-90, -16})
	}
	if r.IntN(2) == 0 {
		slices.Reverse(ring)
	}
	return ring
}

func encloses(ring [][2]float64, x, y float64) (inside bool) {
	for i, a := range ring {
		if b := ring[(i+1)%len(ring)]; (a[1] > y) != (b[1] > y) && x < a[0]+(y-a[1])/(b[1]-a[1])*(b[0]-a[0]) {
			inside = !inside
		}
	}
	return inside
}

func TestConvexPartsCoverAPolygonExactlyOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		ring := randomOutline(r)
		var points []string
		for _, p := range ring {
			points = append(points, fmt.Sprintf(`{"x":%.15g,"y":%.15g}`, p[0], p[1]))
		}
		m, err := tiled.ParseTiles(mapWith(`"polygon":[` + strings.Join(points, ",") + "]"))
		if err != nil {
			t.Fatalf("%v: %v", ring, err)
		}
		for range 200 {
			p := fixed.Vec{X: fixed.FromRaw(r.Int64N(8<<32) - 4<<32), Y: fixed.FromRaw(r.Int64N(8<<32) - 4<<32)}
			got, want := 0, 0
			for _, part := range m.Layers[0].Objects[0].Bodies {
				if collide.Overlap(collide.Body{Pos: p}, part) {
					got++
				}
			}
			if encloses(ring, 24*p.X.Float64(), 24*p.Y.Float64()) {
				want = 1
			}
			if got != want {
				t.Fatalf("%v: %v is in %d parts, want %d", ring, p, got, want)
			}
		}
	}
}
