package patch

import (
	"math/bits"
	"slices"
)

// A bitCoder writes or reads a stream of bits, lowest first, so that one function describes a coding for both ends.
// Each method returns the value in the stream. A reader ignores the one that it is given, and after a fault gets zeros.
type bitCoder struct {
	b            []byte
	at           int // in bits
	reading, bad bool
}

func (c *bitCoder) fail() { c.b, c.at, c.bad = nil, 0, true }

// done reports whether a reader has met no fault, and has only the last byte's padding left.
func (c *bitCoder) done() bool {
	return !c.bad && (c.at+7)/8 == len(c.b) && (c.at%8 == 0 || c.b[c.at/8]>>(c.at%8) == 0)
}

func (c *bitCoder) bits(v uint64, n int) (got uint64) {
	if c.reading && c.at+n > 8*len(c.b) {
		c.fail()
		return 0
	}
	for i := 0; i < n; {
		used := c.at % 8
		take := min(8-used, n-i)
		mask := byte(1<<take - 1)
		if !c.reading {
			if used == 0 {
				c.b = append(c.b, 0)
			}
			c.b[c.at/8] |= byte(v>>i) & mask << used
		}
		got |= uint64(c.b[c.at/8]>>used&mask) << i
		i, c.at = i+take, c.at+take
	}
	return got
}

func (c *bitCoder) flag(set bool) bool {
	if set {
		return c.bits(1, 1) != 0
	}
	return c.bits(0, 1) != 0
}

// uint takes one bit for 0, two for 1, five up to 5, and otherwise eight more than the number has.
func (c *bitCoder) uint(v uint64) uint64 {
	switch {
	case !c.flag(v > 0):
		return 0
	case !c.flag(v > 1):
		return 1
	case !c.flag(v > 5):
		return 2 + c.bits(v-2, 2)
	}
	n := int(c.bits(uint64(bits.Len64(v)-1), 6))
	return 1<<n | c.bits(v, n)
}

func zigzag(v int64) uint64 { return uint64(v<<1 ^ v>>63) }

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

func (c *bitCoder) int(v int64) int64 { return unzigzag(c.uint(zigzag(v))) }

// intBits is how many bits int takes.
func intBits(v int64) int {
	switch u := zigzag(v); {
	case u <= 1:
		return 1 + int(u)
	case u <= 5:
		return 5
	default:
		return 8 + bits.Len64(u)
	}
}

// upTo is uint for a number that a reader must not trust.
func (c *bitCoder) upTo(v, most int) int {
	n := c.uint(uint64(v))
	if most < 0 || n > uint64(most) {
		c.fail()
		return 0
	}
	return int(n)
}

func (c *bitCoder) text(s string) string {
	if !c.reading {
		c.uint(uint64(len(s)))
		for i := range len(s) {
			c.bits(uint64(s[i]), 8)
		}
		return s
	}
	b := make([]byte, c.upTo(0, len(c.b)))
	for i := range b {
		b[i] = byte(c.bits(0, 8))
	}
	return string(b)
}

// flags codes a list in which most are clear. A long one is halved, and a half that is all clear takes one bit.
func (c *bitCoder) flags(set []bool) {
	if len(set) <= 16 {
		for i := range set {
			set[i] = c.flag(set[i])
		}
		return
	}
	for _, half := range [...][]bool{set[:len(set)/2], set[len(set)/2:]} {
		if c.flag(slices.Contains(half, true)) {
			c.flags(half)
		}
	}
}
