// Package engine is the side of a game that rooms, replays and tests drive, and that game code
// never sees: stepping, hashing, saving and restoring. Package sim implements it. Nothing here
// does I/O, reads a clock or starts a goroutine.
package engine

import (
	"encoding/json"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/build"
	"github.com/tickhall/tickhall/internal/schema"
)

// TickRate is the number of steps in a second.
const TickRate = int(entity.Second)

// KeyframeEvery divides every tick on which a keyframe may be taken.
const KeyframeEvery entity.Tick = 60

// RulesOf checks a *sim.Game's registrations and returns its rules. Package sim sets it, so that
// the floors above can run a game while sim exports no way to do so.
var RulesOf func(game any) (Rules, error)

// Rules is one version of one game. It is immutable, and safe for concurrent use.
type Rules interface {
	Info() *Info

	// Configure works out a room's options: the preset ("" for the defaults), then each layer of the
	// operator's values, then the client's, which may name only the options tagged for clients.
	Configure(preset string, operator []map[string]any, client map[string]any) (Config, error)
	// LoadConfig reads a Config's Options again. They may come from another rules version:
	// options that are gone are passed over, and new ones take their defaults.
	LoadConfig(options json.RawMessage) (Config, error)
	// CarryOptions fits an older rules version's options to this one, for LoadConfig. An array that
	// has changed its length keeps what fits. It lists the options that do not fit, which it leaves out.
	CarryOptions(older json.RawMessage) (carried json.RawMessage, reset []string, err error)
	// JoinParams checks what a client passes at its join, and gives Join.Params.
	JoinParams(params map[string]any) (json.RawMessage, error)
	// JoinData checks what a hook knows of a player against the type that the game registered,
	// and gives Join.Data. Nil gives nil.
	JoinData(data any) (json.RawMessage, error)
	// ServerCommand checks a server-only command, and gives the Input for it. The value is the
	// registered struct, a map[string]any or a json.RawMessage.
	ServerCommand(name string, value any) (Input, error)

	// New starts a match. A drop-in game is Playing at once. The error may be a *Panic.
	New(Setup) (Match, error)
	// Restore goes on from a keyframe, with the same hashes as the match that wrote it.
	// A keyframe of an older rules version is loaded by field name and passed through the game's
	// upgrade hook. One of a newer version, or of this version with other fields, is refused.
	Restore(setup Setup, keyframe []byte) (Match, error)

	// NewForecast makes the small world of a client that predicts.
	NewForecast(ForecastSetup) (Forecast, error)

	// NewBot returns a bot with its own memory and random numbers, or nil if the game has none.
	// Assets are the public ones of its room, and need Data only if Info lacks their hashes. Without
	// any, the bot reads this build's.
	NewBot(seed uint64, assets ...Asset) Bot
}

// Bot plays through a client's view. Call it about 20 times a second, with the client's estimate of
// the room's tick. It sends values of the Go types in Info.Commands.
type Bot = func(view entity.View, now entity.Tick, send func(command any))

// Info describes a game.
type Info struct {
	Name    string
	Version int
	Schema  *schema.Game
	// SchemaJSON is Schema, encoded once.
	SchemaJSON json.RawMessage
	// Entities, Commands and Events run parallel to Schema's lists.
	Entities, Commands, Events []*schema.Layout
	Presets                    []string
	Queues                     map[string]Queue
	// Assets are all that this build has. Match.Assets says which a room uses.
	Assets []Asset
	// Origin is the calls that led to sim.NewGame. One of them is what the game's module calls.
	Origin []build.Call
	// Physics returns the fingerprint of this build's floating-point results, or "" if the game uses
	// none. A log whose fingerprint differs cannot be verified or resumed here.
	Physics func() string
	// Filtered is set if the game hides entities from some viewers. Otherwise everyone sees every
	// entity that has sent fields, and Match.Visible need not be called.
	Filtered bool
	// Rewinds is set if the game looks at Input.Seen. Otherwise a room should not record it.
	Rewinds bool
	HasBot  bool
	// Predicts is set if the game marks an entity type as predicted.
	Predicts bool
	// Lockstep is set if the defaults or a preset make a lockstep room, whose clients run the rules without any mark.
	Lockstep bool
	// Build stands for all that a predicting client and its server must agree on: the name, the rules
	// version, the schema, the unsent fields and the marks.
	Build uint32
}

// Config is a room's checked options, and the kind of room that they ask for.
type Config struct {
	// Options is canonical: equal options give equal bytes. Public is the part that clients get.
	Options, Public json.RawMessage

	Seats int
	// MinPlayers is how many must be seated before a waiting room can start.
	MinPlayers  int
	WaitingRoom bool
	// These are as in sim.Room.
	Host                       Hosting
	StartWhenFull, RematchVote bool
	Countdown                  entity.Tick
	// Spectators allows them, and SpectatorsSeeAll gives them Viewer.All.
	Spectators, SpectatorsSeeAll bool
	// Followers lets any client follow the live log, hidden state and all.
	Followers bool
	// Lockstep lets any client have the whole state and every input, in place of patches.
	Lockstep bool
	// Persistent rooms sleep when empty, and are not disposed of.
	Persistent bool
	// PatchEvery is the patch interval in ticks. It divides 60.
	PatchEvery int
}

// Hosting is sim.Hosting, which says what the values mean.
type Hosting uint8

// The kinds of hosting.
const (
	HostUnlessMade Hosting = iota
	NoHost
	AlwaysHost
)

// Setup is all that a match depends on besides its rules and inputs, so a log must record it.
type Setup struct {
	Seed   uint64
	Config Config
	// Assets are those that a log recorded, which take the place of this build's. With NewAssets,
	// they supply only a level that this build lacks.
	Assets    []Asset
	NewAssets bool
	// MaxEntities bounds the entities in the room. Zero means DefaultMaxEntities.
	MaxEntities int
	// Gather gives the room a waiting room, even if its game lets players drop in.
	Gather bool
	// Revision says how steps are computed. Zero means LatestRevision.
	Revision Revision
	// FirstTick (a multiple of KeyframeEvery) and FirstID let a test start just below a power of two.
	// Restore takes no notice of them, or of Seed.
	FirstTick entity.Tick
	FirstID   entity.ID
}

// DefaultMaxEntities is the default of Setup.MaxEntities.
const DefaultMaxEntities = 250_000

// EditCommand names the server command that package simtest adds to a game, and that no room has.
const EditCommand = "simtest-edit"
