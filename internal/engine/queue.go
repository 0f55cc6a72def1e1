package engine

import "github.com/tickhall/tickhall/entity"

// Queue is sim.Queue, which says what the fields mean.
type Queue struct {
	Preset             string
	Teams              []int
	Gap, Widen, MaxGap int
	BotsAfter          entity.Tick
}

// Players is how many one of the queue's matches has.
func (q Queue) Players() (n int) {
	for _, size := range q.Teams {
		n += size
	}
	return n
}
