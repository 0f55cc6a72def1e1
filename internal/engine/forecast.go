package engine

import (
	"encoding/json"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/state"
)

// An Origin says which of a player's predicted code spawned an entity or emitted an event. Their client
// knows its own forecast of it by that.
type Origin struct {
	Player entity.PlayerID
	// Seq is the number of a command. If it is 0, By is the entity whose Update or contact ran.
	Seq uint64
	By  entity.ID
}

// FirstForecastID is the lowest ID of what a Forecast spawns. No room gets so far.
const FirstForecastID entity.ID = 1 << 52

// ForecastSetup is what a client knows of its room.
type ForecastSetup struct {
	Preset string
	// Options are the public ones. The others are as in the preset.
	Options json.RawMessage
	// Assets are the public ones, and need Data only if Info lacks their hashes.
	Assets []Asset
}

// Scene is what a Forecast starts from, beside its entities.
type Scene struct {
	Tick  entity.Tick
	Phase Phase
	// Player is the client's own, without Data.
	Player Player
}

// Forecast is the small world in which a client predicts. The player's own entities get their Update and
// their contacts. The others only follow their motions. Its random numbers are not the room's.
type Forecast interface {
	// SetGrid gives the grid that each Begin starts from.
	SetGrid(*entity.Grid)
	// Begin empties the world.
	Begin(Scene)
	// Add puts in an entity, whose ID must be above those before it. The caller overwrites its whole value.
	Add(entityType int, id entity.ID, own bool) *state.Entity
	// Step runs the next tick, and passes over commands that are not predicted or not valid.
	// The error is a *Panic, after which the Forecast is of no more use.
	Step(commands []Input) error

	Tick() entity.Tick
	Store() *state.Store
	// Events are the last step's predicted ones that the player caused, and would be sent.
	Events() []Event
	Predictor(e *state.Entity) entity.PlayerID
	Origin(e *state.Entity) Origin
	// Fate says what to make of an entity of the player's that the last step removed.
	Fate(e *state.Entity) Fate
}

// Fate is how far a Forecast trusts a removal.
type Fate uint8

// The fates.
const (
	// Destroyed follows from the player's own entities and the level.
	Destroyed Fate = iota
	// Disputed involves a random number, or an entity of which the client has only an estimate.
	Disputed
	// Lost is for an entity that teleported on the strength of a random number. Its last values are
	// a guess, so the Forecast has taken it out.
	Lost
)
