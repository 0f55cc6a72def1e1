package sim_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

func rewoundCrowd(random *rand.Rand, balls, side int) *sim.Game {
	g := ballGame(sim.Rewound)
	g.Room.Rewind = 12
	g.OnCreate = func(w *sim.World) {
		for range balls {
			sim.Spawn(w, moving(ball(random.IntN(side), random.IntN(side)), 60*random.IntN(3)-60, 60*random.IntN(3)-60))
		}
	}
	return g
}

func TestAProbeOfThePastFindsWhatALookAtEveryBodyWould(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	game, past, hits := rewoundCrowd(random, 300, 100), map[sim.Tick][]Ball{}, 0
	game.AfterStep = func(w *sim.World) {
		w.Remove(entity.ID(1 + random.IntN(300)))
		for b := range sim.All[Ball](w) {
			past[w.Tick()] = append(past[w.Tick()], *b)
		}
		for i := 0; i < 20 && w.Tick() > 12; i++ {
			// With whole numbers, many probes only just touch a ball, or meet two at once.
			p := sim.Probe{Shape: collide.Circle(fixed.Int(random.IntN(2) * 4)), Pos: fixed.V(random.IntN(100), random.IntN(100)), At: w.Tick() - 1 - sim.Tick(random.IntN(12))}
			delta := fixed.V(random.IntN(3)*40-40, random.IntN(3)*40-40)
			var want, got []entity.ID
			var first entity.ID
			nearest, probe := fixed.Int(2), collide.Body{Shape: p.Shape, Pos: p.Pos}
			for _, b := range past[p.At] {
				if w.Entity(b.ID) == nil {
					continue
				}
				body, _ := b.Collider(w)
				if collide.Overlap(probe, body) {
					want = append(want, b.ID)
				}
				if hit, ok := collide.Sweep(probe, delta, body); ok && hit.Fraction.Less(nearest) {
					first, nearest = b.ID, hit.Fraction
				}
			}
			for b := range sim.Overlapping[Ball](w, p) {
				got = append(got, b.ID)
			}
			b, hit, ok := sim.Sweep[Ball](w, p, delta)
			if !slices.Equal(got, want) || ok != (first != 0) || ok && (b.ID != first || hit.Fraction != nearest) {
				t.Fatalf("%+v by %v: overlaps %v, want %v; meets %+v, want %d", p, delta, got, want, b, first)
			}
			hits += len(got)
		}
	}
	m := newMatch(t, game, engine.Setup{})
	for range 70 {
		step(t, m)
	}
	if hits < 500 {
		t.Errorf("only %d overlaps were compared", hits)
	}
}

// BenchmarkRewoundProbes is a step with 10,000 Rewound entities and 100 shots.
func BenchmarkRewoundProbes(b *testing.B) {
	for _, name := range []string{"now", "past"} {
		b.Run(name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(9, 9))
			game := rewoundCrowd(random, 10_000, 2000)
			game.AfterStep = func(w *sim.World) {
				for range 100 {
					p := sim.Probe{Pos: fixed.V(random.IntN(2000), random.IntN(2000))}
					if name == "past" {
						p.At = w.Tick() - 1 - sim.Tick(random.IntN(12))
					}
					sim.Sweep[Ball](w, p, fixed.V(40, 30))
				}
			}
			m := newMatch(b, game, engine.Setup{})
			for range 30 {
				step(b, m)
			}
			for b.Loop() {
				step(b, m)
			}
		})
	}
}
