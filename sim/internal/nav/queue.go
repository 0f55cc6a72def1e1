package nav

import "math/bits"

// A queue holds a search's open nodes. Estimates are small whole numbers that never fall, so the nodes wait
// in a ring of stacks, one for each estimate.
type queue struct {
	// tops has each stack's top entry, and filled a bit for each stack but at that is not empty. Entry 0
	// stands for none.
	tops    [ring]int32
	filled  [ring / 64]uint64
	entries []entry
	unused  int32
	// at is the stack with the lowest estimate, or an empty one before it.
	at   uint8
	size int
}

type entry struct {
	node, below int32
	worthTrying uint8
}

// ring is more than a move can add to an estimate, which is twice its cost.
const ring = 256

func (q *queue) push(node int32, worthTrying, estimate uint8) {
	i := q.unused
	if i == 0 {
		i, q.entries = int32(len(q.entries)), append(q.entries, entry{})
	}
	e := &q.entries[i]
	q.unused, *e, q.tops[estimate] = e.below, entry{node, q.tops[estimate], worthTrying}, i
	q.filled[estimate/64] |= 1 << (estimate % 64)
	q.size++
}

// pop takes a node with the lowest estimate. There must be one.
func (q *queue) pop() (node int32, worthTrying uint8) {
	if q.tops[q.at] == 0 {
		q.advance()
	}
	i := q.tops[q.at]
	e := &q.entries[i]
	q.tops[q.at], e.below, q.unused = e.below, q.unused, i
	q.size--
	return e.node, e.worthTrying
}

// advance leaves an empty stack for the next that is not.
func (q *queue) advance() {
	at := q.at
	q.filled[at/64] &^= 1 << (at % 64)
	for q.filled[at/64]>>(at%64) == 0 {
		at = at&^63 + 64
	}
	q.at = at + uint8(bits.TrailingZeros64(q.filled[at/64]>>(at%64)))
}
