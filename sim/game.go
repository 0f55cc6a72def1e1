// Package sim is what a game is written on: a [Game] declares entities, commands, events and hooks,
// and its code changes a [World] 60 times a second.
//
// A room's state must be a pure function of its seed, options, assets and inputs. So game code keeps
// all changing state in entities, takes random numbers from [World.Rand] and time from [World.Tick],
// and uses no floats, map order, goroutines or I/O. This package keeps to the same rules.
package sim

import (
	"fmt"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/build"
	"github.com/tickhall/tickhall/sim/collide"
)

// Tick numbers the steps of a room. It also serves as a duration.
type Tick = entity.Tick

// Second is one second in ticks.
const Second = entity.Second

// Game is one version of a game's rules. Fill it in with the Register functions and its fields, all
// of which are optional, and then leave it unchanged. A mistake in it is reported when a server,
// a replay or a test first loads the game.
type Game struct {
	// Room is the kind of room that the game is played in. [RegisterRoom] lets options choose it.
	Room Room

	// OnCreate begins a round, in a world without entities. OnJoin follows for each seated player.
	OnCreate func(w *World)
	// OnJoin, OnDrop, OnReconnect and OnLeave tell of players, except in a waiting room. A dropped
	// player has lost their link and keeps their seat. After OnLeave, the entities that the player
	// still owns are removed.
	OnJoin, OnDrop, OnReconnect, OnLeave func(w *World, p Player)
	// AfterStep runs last in each step of play.
	AfterStep func(w *World)
	// OnUpgrade runs when a room saved by an older rules version has been loaded by field name.
	OnUpgrade func(w *World, old Old)

	// Walls returns the static colliders. It may depend on options and assets only.
	Walls func(w *World) []collide.Body
	// Grid gives the game a tile grid, whose cells can change and may be walls.
	Grid GridRules
	// PathWork bounds what [World.FindPath] does in a tick, by default to [DefaultPathWork]. A search
	// spends about 3 units on each cell that it covers.
	PathWork int
	// Physics plugs in a physics engine. Package rigid sets it.
	Physics Physics

	// Sight returns the area that a player sees. An entity is in sight when its collider, or else its
	// first sent Motion or Vec, reaches into the area, and stays so until it is a sixteenth of the
	// area's width beyond. One with no place, or registered as [AlwaysVisible], is in everyone's sight.
	Sight func(w *World, p Player) collide.Rect
	// CanSee may hide an entity that is in sight. Players always see their own entities.
	//
	// It may get a copy of the entity from an earlier tick since the last patch, even of one that is gone.
	//
	// Sight and CanSee must change nothing. For a spectator, they get the zero Player.
	CanSee func(w *World, p Player, e entity.Any) bool

	// NewBot makes a bot, for load tests and to fill seats. The generator is the bot's own.
	NewBot func(rand *Rand) Bot
	// NewOpponent fills seats in place of NewBot, which must be set too. With it, the bots that people
	// meet can get better while a load test's workload stays the same.
	NewOpponent func(rand *Rand) Bot

	name    string
	version int
	origin  []build.Call
	registry
}

// NewGame starts a game's declaration. Raise the rules version, from 1, with each change that would
// give old inputs another result.
func NewGame(name string, version int) *Game {
	return &Game{name: name, version: version, origin: build.Callers()}
}

// Name is what clients ask for to play the game.
func (g *Game) Name() string { return g.name }

// Version is the rules version.
func (g *Game) Version() int { return g.version }

func (g *Game) failf(format string, args ...any) {
	g.mistakes = append(g.mistakes, fmt.Errorf(format, args...))
}

// Room describes how players come together. The zero Room has 16 seats, which players take and
// leave at any time.
type Room struct {
	Seats int
	// WaitingRoom gathers players until all are ready and the host starts. MinPlayers is how many
	// that takes, by default 1.
	WaitingRoom bool
	MinPlayers  int
	// StartWhenFull starts a waiting room once every seat is taken. Countdown starts it that long
	// after it has MinPlayers. Both work with a host and without.
	StartWhenFull bool
	Countdown     Tick
	// RematchVote plays again when most of the people in the room ask for it.
	RematchVote bool
	Host        Hosting
	Spectators  Spectators
	// Followers lets any client receive the room's inputs and run the simulation itself, which
	// reveals all hidden state.
	Followers bool
	// Lockstep gives the clients that can run the rules inputs in place of patches. Each of them then has the
	// whole world, with its unsent fields and its generator, so a game that hides anything is refused.
	// So is one with join parameters, join data or server commands, unless PublicInputs says that
	// every client may read those.
	Lockstep, PublicInputs bool
	// Persistent rooms sleep when they are empty and wake on a join, across restarts too.
	Persistent bool
	// PatchEvery is the time between patches, by default 3 ticks. It must divide a second.
	PatchEvery Tick
	// Rewind is how far back a [Probe] can look at [Rewound] entities, at most a second.
	Rewind Tick
}

// Hosting says whether the first person in a room may start, kick, lock and call a rematch.
// A waiting room without a host also starts when everyone is ready.
type Hosting uint8

const (
	// HostUnlessMade gives a room a host unless the back end or a queue made it.
	HostUnlessMade Hosting = iota
	// NoHost gives no room one.
	NoHost
	// AlwaysHost gives every room one.
	AlwaysHost
)

// Spectators says whether clients may watch a room without a seat, and what they see.
type Spectators uint8

const (
	// NoSpectators refuses them.
	NoSpectators Spectators = iota
	// SpectatePublic shows what is sent to everyone, as far as Sight and CanSee allow.
	SpectatePublic
	// SpectateAll shows every sent entity, field and event, whoever it is meant for.
	SpectateAll
)

// Bot plays through a client's view. It is called about 20 times a second with the client's
// estimate of the room's tick, and sends values of the registered command types.
// It runs outside the simulation, so it may keep state of its own.
type Bot func(view entity.View, now Tick, send func(command any))

// Physics is how a physics engine takes part in a step.
type Physics struct {
	// New makes one room's engine, for each round and after a restore. The step function runs after
	// the updates, and calls touch for each pair of entities in contact. Whatever it remembers, it
	// must build afresh from the entities in each step that follows a multiple of 60 ticks.
	New func() (step func(w *World, touch func(a, b entity.ID)))
	// Fingerprint names this build's floating-point results. Logs record it. A build with
	// another fingerprint can go on from their keyframes, and cannot replay them.
	Fingerprint func() string
}
