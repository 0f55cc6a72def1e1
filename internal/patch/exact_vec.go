package patch

import (
	"math/bits"

	"github.com/tickhall/tickhall/entity/fixed"
)

// A pair is the raw x and y of a vector. Its sums wrap, so a difference always leads back to the value.
type pair [2]int64

func pairOf(v fixed.Vec) pair { return pair{v.X.Raw(), v.Y.Raw()} }

func (p pair) vec() fixed.Vec { return fixed.Vec{X: fixed.FromRaw(p[0]), Y: fixed.FromRaw(p[1])} }

// plus returns p + n·q.
func (p pair) plus(n int64, q pair) pair { return pair{p[0] + n*q[0], p[1] + n*q[1]} }

func (p pair) bits() int { return intBits(p[0]) + intBits(p[1]) }

const (
	// directions is how many of the latest both ends remember. As an index, it stands for a new one.
	directions = 4
	// unitLength is 1 in the thousandths in which a ray's length is counted.
	unitLength = 1000
)

// A ray is a guess at a vector. Nearly all that a game computes are a direction, which came from a command or lies in
// another field, times a speed or a distance that stays the same. Such a guess is right to the last bit or two.
type ray struct {
	// used is clear if the guess is just the old value.
	used      bool
	direction int
	// slope is a new direction, in small whole numbers.
	slope  pair
	length int64
}

// A vecCoding is what both ends know before a vector is coded.
type vecCoding struct {
	old pair
	// length is that of the field's last ray.
	length *int64
	// perTick says that the vector is a tick's way, and its length a speed.
	perTick bool
}

func (c *exactCoder) unit(r ray) pair {
	if r.direction == directions {
		return pairOf(r.slope.vec().Unit())
	}
	return c.recent[r.direction]
}

func (c *exactCoder) guess(r ray, k vecCoding) pair {
	if !r.used {
		return k.old
	}
	length := fixed.Ratio(r.length, unitLength)
	if k.perTick {
		length = length.Mul(tickSeconds)
	}
	return pairOf(c.unit(r).vec().Scale(length))
}

// remember puts a direction first, in place of its own earlier entry or else of the oldest.
func (c *exactCoder) remember(direction pair) {
	i := 0
	for i < directions-1 && c.recent[i] != direction {
		i++
	}
	copy(c.recent[1:i+1], c.recent[:i])
	c.recent[0] = direction
}

// slopeOf finds the smallest whole numbers that point along v, to within its rounding, by a continued fraction.
func slopeOf(v pair) pair {
	x, y := magnitude(v[0]), magnitude(v[1])
	rounding := 2 + max(x, y)>>31
	was, is := [2]uint64{0, 1}, [2]uint64{1, 0}
	// y is the cross product of the vector and the numbers so far.
	for y > rounding*(is[0]+is[1]) {
		q := x / y
		x, y, was, is = y, x%y, is, [2]uint64{was[0] + q*is[0], was[1] + q*is[1]}
	}
	return pair{int64(is[0]) * (v[0]>>63 | 1), int64(is[1]) * (v[1]>>63 | 1)}
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

func (r ray) slopeWidth() int { return bits.Len64(zigzag(r.slope[0]) | zigzag(r.slope[1])) }

// bestRay finds the guess that codes v in the fewest bits, and about how many those are.
func (c *exactCoder) bestRay(v pair, k vecCoding) (best ray, least int) {
	try := func(r ray, cost int) {
		guess := c.guess(r, k)
		for axis := range v {
			if v[axis] != 0 {
				cost += intBits(v[axis] - guess[axis])
			}
		}
		if !r.used || cost < least {
			best, least = r, cost
		}
	}
	try(ray{}, 0)
	// What any ray takes, beside its slope and its new length.
	const rayBits = 4
	for i := 0; i < directions && least > 2*rayBits; i++ {
		try(ray{used: true, direction: i, length: *k.length}, rayBits)
	}
	if least <= 4*rayBits {
		return best, least
	}
	length := v.vec().Len()
	if k.perTick {
		length = length.Div(tickSeconds)
	}
	r := ray{used: true, slope: slopeOf(v), length: length.MulInt(unitLength).Round()}
	for r.direction = range directions + 1 {
		cost := rayBits + intBits(r.length-*k.length)
		if r.direction == directions {
			cost += 6 + 2*r.slopeWidth()
		}
		try(r, cost)
	}
	return best, least
}

// vec codes a vector as a guess, and what that leaves over on each axis that is not zero.
func (c *exactCoder) vec(v pair, k vecCoding) pair {
	var zero [2]bool
	if c.flag(v[0] == 0 || v[1] == 0) {
		if zero[0] = c.flag(v[0] == 0); zero[0] && c.flag(v[1] == 0) {
			return pair{}
		}
		zero[1] = !zero[0]
	}
	var r ray
	if !c.reading {
		r, _ = c.bestRay(v, k)
	}
	if r.used = c.flag(r.used); r.used {
		c.ray(&r, k.length)
	}
	guess := c.guess(r, k)
	for axis := range v {
		if zero[axis] {
			v[axis] = 0
		} else {
			v[axis] = guess[axis] + c.int(v[axis]-guess[axis])
		}
	}
	switch {
	case !r.used:
	case r.direction == directions && r.length == unitLength && !k.perTick:
		// This is the very direction that the game will scale.
		c.remember(v)
	default:
		c.remember(c.unit(r))
	}
	return v
}

func (c *exactCoder) ray(r *ray, length *int64) {
	if c.flag(r.direction == directions) {
		r.direction = directions
		width := int(c.bits(uint64(r.slopeWidth()), 6))
		for axis, n := range r.slope {
			r.slope[axis] = unzigzag(c.bits(zigzag(n), width))
		}
	} else {
		r.direction = int(c.bits(uint64(r.direction), 2))
	}
	*length += c.int(r.length - *length)
	r.length = *length
}
