package rooms

import (
	"time"

	"github.com/tickhall/tickhall/entity"
)

// A room runs in turns. It wakes, reads its sockets once, runs the steps that have fallen due since
// its last turn, and sends a patch. Nobody sees the ticks between two patches, and a core that has
// many rooms has lost each from its caches by the next wake, so three steps in one turn cost little
// more than one. A command still runs on the tick that followed its arrival.

const (
	// maxSteps is the most steps in one turn, and how many slots rooms spread their turns over.
	maxSteps = 3
	// maxCatchUp is how many missed steps a room makes up for.
	maxCatchUp = 15
	// costlyStep is the time from which steps get a turn each, since they would hold up their patch.
	costlyStep = 500 * time.Microsecond
	// promptFor is how long steps get a turn each after a ping whose sender would take a wait for lag.
	promptFor = 2 * time.Second
)

// pace is how a room divides its steps into turns.
type pace struct {
	steps       entity.Tick   // in this turn, or the one that is next
	late        time.Duration // how long after its slot this turn began
	stepCost    time.Duration // a moving average
	promptUntil time.Duration
}

// chooseLane sets the timer for a room's first turn, so that rooms' patches fall on different slots.
// That turn is a whole one, since those who made the room are waiting for its first patch.
func (r *room) chooseLane() {
	r.steps = r.stepsToPatch()
	first, lane := slotAt(r.now)+1, r.hub.lanes.Add(1)
	for (first+lane)%maxSteps != int64(r.match.Tick()+r.steps)%maxSteps {
		first++
	}
	r.aim(first)
}

func (r *room) stepsToPatch() entity.Tick {
	return min(maxSteps, r.patchEvery-r.match.Tick()%r.patchEvery)
}

// beginTurn drops the steps that are too late to make up for.
func (r *room) beginTurn() {
	r.readClock()
	behind := slotAt(r.now) - r.slot
	if behind > 0 {
		r.tally[ticksLate] += int64(r.steps)
	}
	if behind += int64(r.steps) - 1; behind > maxCatchUp {
		// Whole patch intervals are dropped, so the room stays in its lane.
		dropped := (behind - maxCatchUp + maxSteps - 1) / maxSteps * maxSteps
		r.tally[ticksDropped] += dropped
		r.slot += dropped
	}
	r.late = r.now - due(r.slot)
}

// tickAfter is the tick of this turn that followed a moment so long before the turn began.
func (r *room) tickAfter(age time.Duration) entity.Tick {
	back := entity.Tick(max(age-r.late, 0) / tickTime)
	return r.match.Tick() + max(r.steps-back, 1)
}

// noteCost takes the time of a turn's steps. One stall does not make a room costly.
func (r *room) noteCost(d time.Duration) {
	r.stepCost += (min(d/time.Duration(r.steps), 4*costlyStep) - r.stepCost) / 8
}

func (r *room) endTurn() {
	began := r.now
	if r.readClock(); !r.paused {
		r.tally.timed((r.now - began) / time.Duration(r.steps))
	}
	r.planTurn()
}

// planTurn sets the timer for the slot of the next turn's last step.
func (r *room) planTurn() {
	r.steps = r.stepsToPatch()
	if r.paused || r.stepCost >= costlyStep || r.now < r.promptUntil {
		r.steps = 1
	}
	r.aim(r.slot + int64(r.steps))
}
