package engine

import "github.com/tickhall/tickhall/entity"

// A Cause is a stretch of a step: one input, one entity's Update, or with neither the hooks before or after them.
// What was spawned or emitted from its start to the next one's is its doing.
type Cause struct {
	// Input counts from 1.
	Input  int
	Entity entity.ID
	Owner  entity.PlayerID // of the entity
	// Spawns and Events are the lengths of Store().Spawned() and of Events() at its start.
	Spawns, Events int
}
