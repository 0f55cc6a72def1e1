// Package predict runs a game's own rules in a client, ahead of the server. It takes the room's messages and the
// player's commands, and gives what to draw. The Go client, the test kit and the WebAssembly module all drive it,
// so it has no goroutine, clock or socket, and is not safe for concurrent use.
package predict

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

// FirstKey is the lowest key of a predicted spawn. Every ID of the server's is below it.
const FirstKey = engine.FirstForecastID

// Config is what a join's answer says of the room.
type Config struct {
	Game    string
	Version int
	Preset  string
	Player  entity.PlayerID
	Options json.RawMessage
	// Assets gives the hashes of the public ones by name, and Fetched the bytes of those that [Missing] lists.
	Assets  map[string]string
	Fetched map[string][]byte
}

// Missing lists the room's assets that this build does not have.
func Missing(rules engine.Rules, assets map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(assets)), func(name string) bool {
		return slices.ContainsFunc(rules.Info().Assets, func(a engine.Asset) bool { return a.Hash == assets[name] })
	})
}

// News is what a host must know of a message before it applies that to its own mirror.
type News struct {
	// Matches are entities that the message adds, and that are predicted spawns. They need no second add.
	Matches []Match
	// Echoes are the indices of those of the message's events that a Frame has fired.
	Echoes []int
	// Reply, unless it is nil, is a message for the server.
	Reply []byte

	// The rest is for a lockstep room. Instead, unless it is nil, is a snapshot or patch to apply in place of the message.
	Instead []byte
	// Checked says that hashes were compared, and Differed that one was wrong. Repaired comes with the keyframe that mends that.
	Checked, Differed bool
	Repaired          *wire.Mismatch
}

// A Match joins a predicted spawn to the server's entity.
type Match struct{ Key, ID entity.ID }

// A Frame is what to draw in place of the server's word.
type Frame struct {
	// Active is false until the room has begun to send exact values, and after an error.
	Active bool
	// At is the time that is drawn. It differs from the one asked for if that is too early or too far ahead.
	At float64
	// Entities is in the order of their keys.
	Entities []Entity
	// Hidden lists the server's entities that the prediction has destroyed.
	Hidden []entity.ID
	// Events and Corrections are each in one frame only.
	Events      []Event
	Corrections []Correction
	// Checked is set if the prediction was compared with a patch. Error is then the largest Distance of
	// a correction that was no teleport.
	Checked bool
	Error   float64
	// Steps counts the ticks that were predicted for the first time.
	Steps int
}

// An Entity is a predicted one, ready to draw.
type Entity struct {
	// Key names it for its whole life on this client. That is its ID, unless it began as a predicted spawn.
	Key entity.ID
	// ID is the server's, or 0 while that has not told of it.
	ID     entity.ID
	Type   int
	Layout *schema.Layout
	// Value points to a copy of the game's struct, whose ID and references are keys. It is posed between two
	// ticks, with what is left of past corrections.
	Value entity.Any
	Mem   schema.Mem
	// Teleported says not to draw the way from the last frame.
	Teleported bool
}

// An Event is a predicted one. Its references are keys.
type Event struct {
	Type   int
	Tick   entity.Tick
	Layout *schema.Layout
	Value  any
	Mem    schema.Mem
}

// A Correction is a value that a patch changed in what was predicted for a tick.
type Correction struct {
	Key  entity.ID
	Type string
	// Field is a path such as "motion.pos", or empty if the entity's very existence was wrong.
	Field             string
	Tick              entity.Tick
	Predicted, Actual string
	// Distance is in units, for a position.
	Distance float64
	Teleport bool
}

// A source is one way to run ahead of the server.
type source interface {
	receive(m wire.Message, whole []byte, news *News)
	command(wire.Command)
	frame(at float64, f *Frame)
	key(id entity.ID) entity.ID
	id(key entity.ID) entity.ID
	failure() error
}

// A Core predicts for one seat. What its methods return lasts until the next call of Receive or Frame.
type Core struct {
	rules  engine.Rules
	source source
	news   News
	out    Frame
}

// New refuses a room of other rules.
func New(rules engine.Rules, cfg Config) (*Core, error) {
	info := rules.Info()
	if info.Name != cfg.Game || info.Version != cfg.Version {
		return nil, fmt.Errorf("the room plays %s with rules version %d, and this build has %s with version %d", cfg.Game, cfg.Version, info.Name, info.Version)
	}
	// A lockstep room has no hidden options, so the public ones say whether it is one.
	if room, err := rules.LoadConfig(cfg.Options); err == nil && room.Lockstep {
		return &Core{rules: rules, source: newWholeWorld(rules, cfg)}, nil
	}
	setup := engine.ForecastSetup{Preset: cfg.Preset, Options: cfg.Options}
	for _, name := range slices.Sorted(maps.Keys(cfg.Assets)) {
		setup.Assets = append(setup.Assets, engine.Asset{Name: name, Hash: cfg.Assets[name], Public: true, Data: cfg.Fetched[name]})
	}
	f, err := newForecast(rules, setup, cfg.Player)
	if err != nil {
		return nil, fmt.Errorf("a client has only the public options and assets, and cannot run %s on those: %w", info.Name, err)
	}
	return &Core{rules: rules, source: f}, nil
}

// Build is what the request to predict must name.
func (c *Core) Build() uint32 { return c.rules.Info().Build }

// Receive takes the room's messages in order, each before the host applies it. It keeps nothing of msg.
func (c *Core) Receive(msg []byte) News {
	c.news = News{Matches: c.news.Matches[:0], Echoes: c.news.Echoes[:0]}
	if m, err := wire.Open(msg); err == nil {
		c.source.receive(m, msg, &c.news)
	}
	return c.news
}

// Command takes each of the player's commands as it is given. One with the Seq of an earlier one replaces that.
// Its Tick should be the first after the next frame's time, and is taken to be so if it is 0.
func (c *Core) Command(cmd wire.Command) { c.source.command(cmd) }

// Frame predicts up to a time in ticks: that at which a command sent now would reach the room.
func (c *Core) Frame(at float64) *Frame {
	f := &c.out
	*f = Frame{Entities: f.Entities[:0], Hidden: f.Hidden[:0], Events: f.Events[:0], Corrections: f.Corrections[:0]}
	c.source.frame(at, f)
	return f
}

// Key gives the name under which the client knows an entity of the server's.
func (c *Core) Key(id entity.ID) entity.ID { return c.source.key(id) }

// ID is the reverse of Key. It is 0 for a predicted spawn that the server has not told of.
func (c *Core) ID(key entity.ID) entity.ID { return c.source.id(key) }

// Err is what has ended the prediction, if anything: the game's panic, or in lockstep one mismatch too many.
func (c *Core) Err() error { return c.source.failure() }
