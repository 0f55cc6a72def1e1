package wire

import "github.com/tickhall/tickhall/entity"

// MethodReplay steers the replay viewer: ReplayControl -> ReplayState. The viewer answers any request to enter
// a room with its one log, paused on its first tick.
const MethodReplay = "replay"

// NoticeReplay carries a ReplayState: after the join, on each change, and a few times a second while playing.
const NoticeReplay = "replay"

// ReplayControl changes what it names, in this order. A seek and a change of player bring a snapshot.
type ReplayControl struct {
	Paused *bool            `json:"paused,omitempty"`
	Speed  *float64         `json:"speed,omitempty"`  // times real time, from 1/16 to 64
	Player *entity.PlayerID `json:"player,omitempty"` // whose view to show; 0 for everything
	Seek   *entity.Tick     `json:"seek,omitempty"`   // goes to the nearest recorded tick
	Step   int              `json:"step,omitempty"`   // ticks forward or back; also pauses
}

// ReplayState is where the viewer stands. It pauses by itself on the last tick.
type ReplayState struct {
	Tick    entity.Tick      `json:"tick"`
	First   entity.Tick      `json:"first"`
	Last    entity.Tick      `json:"last"`
	Paused  bool             `json:"paused"`
	Speed   float64          `json:"speed"`
	Player  entity.PlayerID  `json:"player"`
	Players []ReplayPlayer   `json:"players"`           // everyone who ever had a seat
	Gaps    [][2]entity.Tick `json:"gaps,omitempty"`    // the ticks on either side of each
	Problem string           `json:"problem,omitempty"` // damage, a mismatch or the game's panic, to be shown
	Extent  string           `json:"extent,omitempty"`  // says so if the log is not a whole match
	Absent  string           `json:"absent,omitempty"`  // "before" or "after", while Player has no seat
	Page    string           `json:"page,omitempty"`    // the address of the game's own page
	Framed  bool             `json:"framed,omitempty"`  // that page has joined
}

// A ReplayPlayer is someone whose view can be chosen.
type ReplayPlayer struct {
	Player entity.PlayerID `json:"player"`
	Name   string          `json:"name"`
}

// MethodMarks lists what the viewer's timeline marks: MarksRequest -> Marks.
const MethodMarks = "marks"

// A MarksRequest picks the marks of one type, of one player, or both.
type MarksRequest struct {
	Type   string          `json:"type,omitempty"`
	Player entity.PlayerID `json:"player,omitempty"`
	// Around is the tick on either side of which marks are listed.
	Around entity.Tick `json:"around"`
}

// Marks answers a MarksRequest from as much of the log as has been replayed so far.
type Marks struct {
	Types []MarkType `json:"types"` // before any is picked
	Total int        `json:"total"`
	// Ticks has those of the picked marks, thinned out to about one for each pixel.
	Ticks []entity.Tick `json:"ticks"`
	// Near is a run of the picked marks, and Skipped how many come before it.
	Near    []ReplayLine `json:"near"`
	Skipped int          `json:"skipped"`
	Scanned entity.Tick  `json:"scanned"`
	Done    bool         `json:"done"`
}

// A MarkType is an event's name, or a kind of line such as "join".
type MarkType struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Full is the tick after which there were too many of them to mark.
	Full entity.Tick `json:"full,omitempty"`
}

// A ReplayLine is one thing that happened on a tick. Its kinds are those of "replay dump".
type ReplayLine struct {
	Tick entity.Tick `json:"tick"`
	Kind string      `json:"kind"`
	Name string      `json:"name,omitempty"`
	Who  []Role      `json:"who,omitempty"`
	// Value is JSON, which keeps numbers exact.
	Value string `json:"value,omitempty"`
}

// A Role is a player whom a line concerns. As is the event's field that leads to them.
type Role struct {
	Player entity.PlayerID `json:"player"`
	As     string          `json:"as,omitempty"`
}

// MethodMoment explains one tick: MomentRequest -> Moment.
const MethodMoment = "moment"

// A MomentRequest names a tick, and an entity to inspect from the view that is on show.
type MomentRequest struct {
	Tick   entity.Tick `json:"tick"`
	Entity entity.ID   `json:"entity,omitempty"`
}

// A Moment is what happened on a tick, and what led up to it.
type Moment struct {
	Tick  entity.Tick  `json:"tick"`
	Lines []ReplayLine `json:"lines"`
	// Earlier has the latest command of each type from each player whom the tick concerns.
	Earlier []ReplayLine `json:"earlier"`
	Removed []Removed    `json:"removed"`
	// Entities starts with the players' own, and may leave out some of Count.
	Entities []EntityName `json:"entities"`
	Count    int          `json:"count"`
	// Entity is nil if there is no such entity after this tick.
	Entity *Inspection `json:"entity,omitempty"`
}

// An EntityName tells an entity from the others.
type EntityName struct {
	ID     entity.ID       `json:"id"`
	Type   string          `json:"type"`
	Player entity.PlayerID `json:"player,omitempty"`
}

// Removed is an entity that a tick removed, with the tick that spawned it and that tick's commands.
type Removed struct {
	Entity   EntityName   `json:"entity"`
	Spawned  entity.Tick  `json:"spawned,omitempty"`
	Commands []ReplayLine `json:"commands,omitempty"`
}

// An Inspection sets an entity's recorded fields beside what a player's client held.
type Inspection struct {
	Name   EntityName       `json:"name"`
	Fields []InspectedField `json:"fields"`
	// Seen says that the client held the entity, after the patch of tick Patch.
	Seen  bool        `json:"seen"`
	Patch entity.Tick `json:"patch"`
}

// An InspectedField has its values as JSON. Believed is empty if the field does not reach the client.
type InspectedField struct {
	Path     string `json:"path"`
	Value    string `json:"value"`
	Believed string `json:"believed,omitempty"`
}

// MethodChange looks for the next change of a field: ChangeRequest -> Change.
const MethodChange = "change"

// A ChangeRequest names a field, and the tick after which to look.
type ChangeRequest struct {
	Entity entity.ID   `json:"entity"`
	Path   string      `json:"path"`
	After  entity.Tick `json:"after"`
}

// A Change is the tick on which a field changed or its entity was removed. Unless it is Found,
// the search only got that far, and may be asked to go on.
type Change struct {
	Tick  entity.Tick `json:"tick"`
	Found bool        `json:"found"`
}
