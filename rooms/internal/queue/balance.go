package queue

import (
	"math"
	"slices"
)

// exactly is the most tickets for which every way to split them between two teams is tried.
const exactly = 10

// balance moves tickets between teams to bring the teams' mean ratings together.
// A seat that is left for a bot counts as an average player.
func balance(teams [][]*rung, sizes []int) {
	var sum, players float64
	for _, g := range slices.Concat(teams...) {
		sum, players = sum+g.rating*float64(g.size), players+float64(g.size)
	}
	b := balancer{mean: sum / players}
	for range 4 * len(teams) {
		weak, strong := 0, 0
		for t := range teams {
			if s := b.strength(teams[t], sizes[t]); s < b.strength(teams[weak], sizes[weak]) {
				weak = t
			} else if s > b.strength(teams[strong], sizes[strong]) {
				strong = t
			}
		}
		improve := b.swap
		if len(teams[weak])+len(teams[strong]) <= exactly {
			improve = b.split
		}
		if weak == strong || !improve(&teams[weak], &teams[strong], sizes[weak], sizes[strong]) {
			return
		}
	}
}

type balancer struct{ mean float64 }

// surplus is how far a ticket's players are above the match's mean, together.
func (b balancer) surplus(g *rung) float64 { return (g.rating - b.mean) * float64(g.size) }

func (b balancer) strength(team []*rung, seats int) (s float64) {
	for _, g := range team {
		s += b.surplus(g)
	}
	return s / float64(seats)
}

// worthwhile keeps rounding from passing for an improvement.
const worthwhile = 1e-6

// split deals two teams' tickets out in the best way, and reports whether that is better.
func (b balancer) split(x, y *[]*rung, xSeats, ySeats int) bool {
	all := slices.Concat(*x, *y)
	best, least := -1, math.Abs(b.strength(*x, xSeats)-b.strength(*y, ySeats))-worthwhile
	for toY := range 1 << len(all) {
		var players [2]int
		var surplus [2]float64
		for i, g := range all {
			players[toY>>i&1] += g.size
			surplus[toY>>i&1] += b.surplus(g)
		}
		// People who are matched with bots are still to meet each other.
		if players[0] > xSeats || players[1] > ySeats || players[0] == 0 || players[1] == 0 {
			continue
		}
		if apart := math.Abs(surplus[0]/float64(xSeats) - surplus[1]/float64(ySeats)); apart < least {
			best, least = toY, apart
		}
	}
	if best < 0 {
		return false
	}
	*x, *y = nil, nil
	for i, g := range all {
		team := [2]*[]*rung{x, y}[best>>i&1]
		*team = append(*team, g)
	}
	return true
}

// swap exchanges the two tickets of one size that help most, and reports whether any do.
func (b balancer) swap(x, y *[]*rung, xSeats, ySeats int) bool {
	apart := b.strength(*x, xSeats) - b.strength(*y, ySeats)
	weight, least := 1/float64(xSeats)+1/float64(ySeats), math.Abs(apart)-worthwhile
	var from, to **rung
	for i, g := range *x {
		for j, h := range *y {
			if after := math.Abs(apart + (b.surplus(h)-b.surplus(g))*weight); g.size == h.size && after < least {
				from, to, least = &(*x)[i], &(*y)[j], after
			}
		}
	}
	if from != nil {
		*from, *to = *to, *from
	}
	return from != nil
}
