package pipe

// A queue holds messages end to end in one buffer, so that a steady flow allocates nothing.
type queue struct {
	data   []byte
	sizes  []int
	popped int // messages
	offset int // where the next one starts in data
}

func (q *queue) bytes() int { return len(q.data) - q.offset }

func (q *queue) push(msg []byte) {
	q.data, q.sizes = append(q.data, msg...), append(q.sizes, len(msg))
}

// pop returns the oldest message, which is valid until the next pop.
func (q *queue) pop() (msg []byte, ok bool) {
	// Moving no more than was popped keeps the cost of a message constant.
	if q.offset >= q.bytes() && 2*q.popped >= len(q.sizes) {
		q.data, q.sizes = q.data[:copy(q.data, q.data[q.offset:])], q.sizes[:copy(q.sizes, q.sizes[q.popped:])]
		q.popped, q.offset = 0, 0
	}
	if q.popped == len(q.sizes) {
		return nil, false
	}
	start := q.offset
	q.offset += q.sizes[q.popped]
	q.popped++
	return q.data[start:q.offset:q.offset], true
}
