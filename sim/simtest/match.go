// Package simtest plays a game in a test, with no sockets and no clock.
//
// A script queues inputs, steps, and then looks at the true state, at the events, or at what one
// player's client holds. Players' views go through the same patches as on a server, and are checked
// against the server's checksum. Any mistake in a script fails the test. So does a panic in the game,
// a string that is cut to its bound, and a spawn that the limit of entities turns away.
package simtest

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/sim"
)

// Setup chooses a room. The zero Setup has the game's defaults.
type Setup struct {
	Seed   uint64
	Preset string
	// Options are laid over the preset, by name, as in a config file.
	Options map[string]any
}

// Match is a scripted room. Its inputs take effect, in order, in the next step.
type Match struct {
	t       testing.TB
	rules   engine.Rules
	setup   engine.Setup
	preset  string
	match   engine.Match
	step    func([]engine.Input) error
	encoder *patch.Encoder
	// recording is set by FromLog.
	recording *playback.Recording

	clients []*Player
	joins   int
	inputs  []engine.Input
	edits   []func(*sim.World)
	events  []any
	outputs []engine.Output
}

// edit is the server command that carries an [Match.Edit] into a step.
type edit struct{ Index int32 }

// New starts a room at tick 0. A game without a waiting room begins in the first step.
func New(t testing.TB, game *sim.Game, setup Setup) *Match {
	t.Helper()
	m := &Match{t: t}
	m.open(m.editable(game), setup)
	return m
}

func (m *Match) editable(game *sim.Game) *sim.Game {
	g := *game
	sim.RegisterServerCommand(&g, engine.EditCommand, func(w *sim.World, e edit) error {
		m.edits[e.Index](w)
		return nil
	})
	return &g
}

func (m *Match) open(game *sim.Game, setup Setup) {
	m.t.Helper()
	var err error
	m.rules, err = engine.RulesOf(game)
	m.must(err)
	m.setup.Seed, m.preset = setup.Seed, setup.Preset
	m.setup.Config, err = m.rules.Configure(setup.Preset, []map[string]any{setup.Options}, nil)
	m.must(err)
	m.adopt(m.rules.New(m.setup))
}

func (m *Match) adopt(match engine.Match, err error) {
	m.t.Helper()
	m.must(err)
	m.match, m.step, m.encoder = match, match.Step, patch.NewEncoder(match)
	for _, c := range m.clients {
		c.connect()
	}
}

func (m *Match) must(err error) {
	m.t.Helper()
	if p := (*engine.Panic)(nil); errors.As(err, &p) {
		m.t.Fatalf("%v\n%s", p, p.Stack)
	} else if err != nil {
		m.t.Fatal(err)
	}
}

// Tick is the last tick that has run.
func (m *Match) Tick() sim.Tick { return m.match.Tick() }

// Hash is the hash of the whole state.
func (m *Match) Hash() uint64 { return m.match.Hash() }

// Start ends the waiting, as the host would.
func (m *Match) Start() { m.inputs = append(m.inputs, engine.Input{Kind: engine.InputStart}) }

// Rematch clears the world, and goes back to the waiting room or on to a new round.
func (m *Match) Rematch() { m.inputs = append(m.inputs, engine.Input{Kind: engine.InputReset}) }

// Send sends a server-only command. If the game refuses it, the test fails.
func (m *Match) Send(command any) {
	m.t.Helper()
	in, err := m.rules.ServerCommand(m.rules.Info().Commands[m.commandType(command)].Name, command)
	m.must(err)
	m.inputs = append(m.inputs, in)
}

func (m *Match) commandType(command any) int {
	m.t.Helper()
	goType := reflect.Indirect(reflect.ValueOf(command)).Type()
	i := slices.IndexFunc(m.rules.Info().Commands, func(l *schema.Layout) bool { return l.Go == goType })
	if i < 0 {
		m.t.Fatalf("%s is not a command of %s", goType, m.rules.Info().Name)
	}
	return i
}

// Edit runs f among the next step's inputs, to arrange a scene or to query the world.
func (m *Match) Edit(f func(w *sim.World)) {
	m.t.Helper()
	m.edits = append(m.edits, f)
	m.Send(edit{int32(len(m.edits) - 1)})
}

// Step runs that many ticks. Before each, it wipes the game's scratch memory.
func (m *Match) Step(ticks sim.Tick) {
	m.t.Helper()
	for range ticks {
		m.match.WipeScratch()
		inputs := slices.Concat(m.recorded(), m.inputs, m.dueInputs())
		m.inputs = nil
		m.must(m.step(inputs))
		m.collect()
		m.encoder.Observe()
		if m.onPatch() {
			m.encoder.Diff()
		}
		for _, c := range m.clients {
			c.receive()
		}
	}
}

func (m *Match) onPatch() bool { return m.Tick()%sim.Tick(m.setup.Config.PatchEvery) == 0 }

func (m *Match) collect() {
	m.t.Helper()
	for _, loss := range m.match.Losses() {
		m.t.Fatalf("tick %d: %s", m.Tick(), loss)
	}
	for _, e := range m.match.Events() {
		m.events = append(m.events, reflect.ValueOf(e.Value).Elem().Interface())
	}
	m.outputs = append(m.outputs, m.match.Outputs()...)
	for _, r := range m.match.Refusals() {
		if r.Player == 0 && r.Seq != recordedSeq {
			m.t.Fatalf("tick %d: an edit or a server command was refused: %s", m.Tick(), r.Message)
		}
		for _, c := range m.clients {
			if c.ID == r.Player && c.ID != 0 {
				c.refusals = append(c.refusals, r.Message)
			}
		}
	}
}

// Sync steps, at least once, until a patch has reached the players.
func (m *Match) Sync() {
	m.t.Helper()
	m.Step(1)
	for !m.onPatch() {
		m.Step(1)
	}
}

// StepUntil steps until done reports true, and fails the test if that takes more than limit ticks.
func (m *Match) StepUntil(limit sim.Tick, done func() bool) {
	m.t.Helper()
	for end := m.Tick() + limit; !done(); m.Step(1) {
		if m.Tick() >= end {
			m.t.Fatalf("still not done after %d ticks, on tick %d", limit, m.Tick())
		}
	}
}

// Restart plays on to the next whole second, saves the room and restores it under game, as a deploy
// would. That may be the same rules version or a later one.
func (m *Match) Restart(game *sim.Game) {
	m.t.Helper()
	for len(m.inputs) > 0 || m.Tick()%engine.KeyframeEvery != 0 {
		m.Step(1)
	}
	var err error
	m.rules, err = engine.RulesOf(m.editable(game))
	m.must(err)
	m.setup.Config, err = m.rules.LoadConfig(m.setup.Config.Options)
	m.must(err)
	m.setup.Assets, m.setup.NewAssets = m.match.Assets(), m.rules.Info().Version != m.match.Info().Version
	m.adopt(m.rules.Restore(m.setup, m.match.AppendKeyframe(nil)))
}

// Result decodes what the game gave to End into dst, and reports whether the round is over.
func (m *Match) Result(dst any) bool {
	m.t.Helper()
	if m.match.Phase() != engine.Over {
		return false
	}
	m.must(json.Unmarshal(m.match.Result(), dst))
	return true
}
