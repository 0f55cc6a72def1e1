package engine

import "fmt"

// A Loss is something that game code wrote in a step and the engine could not keep. Play goes on,
// so whoever drives the match must make it known.
type Loss struct {
	Kind LossKind
	// Type names the entity or event type, and Field the string within it.
	Type, Field string
	// Limit is the bound that was passed, in characters or entities.
	Limit int
	// Count is how often it happened in the step.
	Count int
}

// LossKind says what was lost. It suits a metric's label.
type LossKind string

// The kinds of loss.
const (
	LostCharacters LossKind = "string_cut"
	LostBytes      LossKind = "invalid_utf8"
	LostSpawn      LossKind = "spawn_refused"
)

// String names the cause and the fix. It never holds the value, which may be a secret.
func (l Loss) String() string {
	switch l.Kind {
	case LostCharacters:
		return fmt.Sprintf("%s.%s was cut to %d characters: shorten the string, or raise max= in its sync tag", l.Type, l.Field, l.Limit)
	case LostBytes:
		return fmt.Sprintf("%s.%s was not valid UTF-8, and its bad bytes were replaced: slice strings by runes, and keep bytes in an array", l.Type, l.Field)
	}
	return fmt.Sprintf("a %s was not spawned, because the room is at its limit of %d entities: remove some, or raise limits.entities", l.Type, l.Limit)
}
