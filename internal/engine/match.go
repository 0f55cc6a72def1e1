package engine

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/internal/tiles"
)

// Match is one room's simulation, for the room's whole life. One goroutine at a time may use it.
// Slices that it returns are its own, and last until the next Step.
type Match interface {
	Info() *Info
	Config() Config
	Revision() Revision
	MaxEntities() int
	// Assets are those that the match runs on. They never change.
	Assets() []Asset

	// Step runs tick Tick()+1, with the inputs in order. It keeps nothing that they point to.
	// The error is a *Panic if game code panicked, and otherwise says that an input is one that no
	// room would have given. After an error, the match is over and every Step returns the same.
	Step(inputs []Input) error
	// Prefetch asks the processor for what the next Step will touch. It changes nothing.
	Prefetch()
	// Tick is the last tick that has run, and Hash the hash of the state after it.
	Tick() entity.Tick
	Hash() uint64
	Phase() Phase
	// Result is what the game passed to End, while the phase is Over.
	Result() json.RawMessage
	// Players lists the seated players in ID order.
	Players() []Player
	// NextPlayer is above every player ID that has joined. Joins must use rising IDs.
	NextPlayer() entity.PlayerID
	// Team is a player's side.
	Team(entity.PlayerID) entity.Team
	Store() *state.Store

	// Events, Outputs, Refusals and Losses are those of the last step, in order.
	// What an upgrade hook emits counts to the step after it.
	Events() []Event
	Outputs() []Output
	Refusals() []Refusal
	Losses() []Loss
	// NoteCauses has each later step overwrite the list with its causes, in order. A copy does not take that over.
	NoteCauses(list *[]Cause)
	// Teleported lists the entities, removed ones too, with a motion that teleported in the last step.
	Teleported() []*state.Entity

	// Predictor is the player who may predict an entity and know its exact values, or 0.
	Predictor(e *state.Entity) entity.PlayerID
	// Origin is zero for an entity that no client can have foreseen, and for all after a restore.
	Origin(e *state.Entity) Origin

	// CheckCommand reads the values of a client's command of this type from r, checks them, and
	// appends their canonical form, for Input.Values, to dst. It allocates only for strings and errors.
	// The error is ErrServerOnly, or says what is wrong with the values. It does not call r.End.
	CheckCommand(dst []byte, commandType int, r *pack.Reader) ([]byte, error)

	// AppendKeyframe appends the whole state. With rigid bodies, restoring it is exact only if Tick is a
	// multiple of KeyframeEvery; on other ticks it still serves to show the state.
	AppendKeyframe(dst []byte) []byte
	// CopyFrom makes this match the same as src, a match of the same Rules, so that the same inputs give both the
	// same hashes. That also mends a match that has failed. An entity that both have keeps its address, and once
	// the match has had room for as much, nothing is allocated. What the last step spawned, removed and emitted is
	// not copied. The error says why src cannot be copied exactly, and then nothing has changed.
	// The caller must own both matches during the call.
	CopyFrom(src Match) error
	// Clone returns a new match that has been through CopyFrom.
	Clone() (Match, error)

	// Visible appends, in order, the indices in Store().All() of what v may see now. held lists, in order, the
	// IDs that it sees so far: those stay a margin beyond the edge of its view.
	// If game code panics here, the viewer sees nothing and the next Step returns the *Panic.
	Visible(dst []int, v Viewer, held []entity.ID) []int
	// Sees reports whether v may see e, which the last step may have removed.
	Sees(v Viewer, e *state.Entity) bool
	// Grid returns nil if the game has none. v sees those of its cells in GridSight for which SeesCell is true.
	Grid() *Grid
	GridSight(v Viewer) tiles.Area
	SeesCell(v Viewer, c entity.Cell) bool
	// Trace overwrites dst with e, which the last step may have removed, for a later Saw.
	Trace(dst *Trace, e *state.Entity)
	// Saw judges a trace by v's last call of Visible: whether it lies in v's sight and, if so, whether the game's own
	// rule allows it. If v held the entity, the margin counts, and so does v's sight at the call before.
	// v needs a Gaze, and must not see All.
	Saw(v Viewer, t *Trace, held bool) (inSight, allowed bool)
	// Shapes lists the colliders that v may see, for a debug overlay.
	Shapes(v Viewer) []Shape

	// WipeScratch drops the game's scratch memory, to show that it holds no state.
	WipeScratch()
}

// ErrServerOnly refuses a client's attempt at a server-only command.
var ErrServerOnly = errors.New("only the server may send this command")

// Phase is the stage of a match.
type Phase uint8

// The phases.
const (
	// Waiting has players and no entities, and calls no game code.
	Waiting Phase = iota
	Playing
	// Over keeps the entities, at rest, and calls only the hooks that tell of players.
	Over
)

func (p Phase) String() string { return [...]string{"waiting", "playing", "over"}[p] }

// InputKind says what an Input is. Logs hold these numbers.
type InputKind uint8

// The kinds of input.
const (
	InputCommand InputKind = iota
	InputJoin
	InputLeave
	// InputDrop and InputReconnect do nothing if the player is in that state already.
	InputDrop
	InputReconnect
	// InputStart takes Waiting to Playing, and does nothing in another phase.
	InputStart
	// InputReset removes every entity. A room with a waiting room goes to Waiting, and any other
	// starts a new round at once.
	InputReset
)

// Input is something from outside that a step takes in.
type Input struct {
	Kind InputKind
	// Player is zero for a server-only command, a start and a reset.
	Player entity.PlayerID

	// Seq is a command's sequence number. The simulation only hands it back in a Refusal.
	Seq uint64
	// Seen is the tick that the player was looking at, or 0. The simulation clamps it, and takes no
	// notice of it unless Info.Rewinds.
	Seen entity.Tick
	// Type is the command's index in the schema, and Values its checked values.
	Type   int
	Values []byte

	// Join is set for InputJoin, and Reason for InputLeave.
	Join   *Join
	Reason LeaveReason
}

// LeaveReason says why a player's seat is gone. Logs hold these numbers.
type LeaveReason uint8

// The reasons. A log of format 1 gives none, so every leave in it is a Quit.
const (
	Quit LeaveReason = iota
	TimedOut
	Kicked
	RoomClosed
)

func (r LeaveReason) String() string {
	return [...]string{"left", "timed out", "kicked", "room closed"}[r]
}

// Join says who takes a seat. Params and Data come from Rules.JoinParams and Rules.JoinData.
type Join struct {
	Account string          `json:"account"`
	Name    string          `json:"name"`
	Params  json.RawMessage `json:"params,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"`
	// StartTeam is the team that the player has at the start of each round.
	StartTeam entity.Team `json:"startTeam,omitempty"`
}

// Player is a seated player, as the simulation knows them.
type Player struct {
	ID        entity.PlayerID `json:"id"`
	Team      entity.Team     `json:"team"`
	Connected bool            `json:"connected"`
	Join
}

// Event is something that happened in the last step.
type Event struct {
	// Type is the event's index in the schema. Info.Events[Type] reads Mem.
	Type int
	Mem  schema.Mem
	// Value points to the game's struct.
	Value any
	To    Audience
	// Origin is zero unless the type is predicted.
	Origin Origin
}

// Audience says who gets an event. The zero Audience is everyone. Viewers with All get every event.
type Audience struct {
	Kind AudienceKind
	// ID is the team, the player or the entity.
	ID uint64
}

// AudienceKind is the kind of an Audience.
type AudienceKind uint8

// The kinds of audience. A zero ID is nobody.
const (
	ToEveryone AudienceKind = iota
	ToTeam
	ToPlayer
	// ToViewers is those who see the entity, or saw it until it was removed.
	ToViewers
)

// Output is a value that the game hands to the outside world.
type Output struct {
	// Name is the name of the value's Go type, or "result" for what End was given.
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// Refusal is a command that had no effect, or not its whole effect.
type Refusal struct {
	Player entity.PlayerID
	Seq    uint64
	// Code is one of the Refused constants.
	Code    string
	Message string
}

// The codes of a Refusal.
const (
	RefusedByGame      = "refused"
	RefusedNotPlaying  = "not_playing"
	RefusedEntityLimit = "entity_limit"
)

// Viewer is someone who watches a match: a player, or a spectator if Player is zero.
type Viewer struct {
	Player entity.PlayerID
	// All shows every sent entity, field and event.
	All bool
	// Gaze, if set, is where Match.Visible notes what the viewer's sight was.
	Gaze *Gaze
}

// Shape is a collider: a circle, or a polygon with Points around Pos.
type Shape struct {
	// ID is zero for a static collider.
	ID     entity.ID    `json:"id"`
	Pos    [2]fixed.Num `json:"pos"`
	Angle  fixed.Angle  `json:"angle"`
	Radius fixed.Num    `json:"radius"`
	// Points are x and y by turns.
	Points []fixed.Num `json:"points,omitempty"`
}

// Panic is a panic in game code.
type Panic struct {
	Tick entity.Tick
	// Message is the panic's value as text. It is the same in a replay, and Stack is not.
	Message string
	Stack   string
}

func (p *Panic) Error() string {
	return fmt.Sprintf("the game panicked on tick %d: %s", p.Tick, p.Message)
}
