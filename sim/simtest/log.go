package simtest

import (
	"os"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/sim"
)

// FromLog starts from a recorded match, to turn a bug into a test. It loads the log's last keyframe up to
// tick, and plays the recorded inputs up to that tick. Each further step takes the recorded inputs of its
// tick, and then the script's. They stop at the log's end, or at a gap in it.
//
// All of that runs under game, which need not be the rules that recorded the log, so no hash is checked.
// Commands and their fields are paired by name, and a later rules version loads the keyframe through OnUpgrade.
// The options are the log's.
func FromLog(t testing.TB, game *sim.Game, path string, tick sim.Tick) *Match {
	t.Helper()
	m := &Match{t: t}
	var err error
	m.rules, err = engine.RulesOf(m.editable(game))
	m.must(err)
	log, err := os.Open(path)
	m.must(err)
	defer log.Close()
	if m.recording, err = playback.Load(log, m.rules, tick); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	m.setup = m.recording.Setup
	m.adopt(m.recording.Match, nil)
	m.joins = max(int(m.match.NextPlayer())-1, 0)
	for _, p := range m.match.Players() {
		c := m.addClient(p.ID, line{})
		c.name, c.dropped = p.Name, !p.Connected
		c.receive()
	}
	m.Step(tick - m.Tick())
	return m
}

// StepToEnd steps until the inputs of the log that [FromLog] loaded have all been played.
func (m *Match) StepToEnd() {
	m.t.Helper()
	if m.recording == nil {
		m.t.Fatal("StepToEnd needs a match from FromLog")
	}
	m.Step(m.recording.Last - m.Tick())
}

// Player returns the seated player of this name. It fails the test unless there is exactly one.
func (m *Match) Player(name string) *Player {
	m.t.Helper()
	var found []*Player
	var names []string
	for _, p := range m.Players() {
		if names = append(names, p.name); p.name == name {
			found = append(found, p)
		}
	}
	if len(found) != 1 {
		m.t.Fatalf("%d players are named %q on tick %d, and the seated ones are %q: Players lists them by ID", len(found), name, m.Tick(), names)
	}
	return found[0]
}

// Players lists those who have a seat, in ID order.
func (m *Match) Players() []*Player {
	return slices.DeleteFunc(slices.Clone(m.clients), func(p *Player) bool { return p.ID == 0 })
}

// recorded gives the log's inputs for the next step, and has the clients come and go with them.
func (m *Match) recorded() (inputs []engine.Input) {
	if m.recording == nil {
		return nil
	}
	for _, in := range m.recording.Inputs[m.Tick()+1] {
		p := m.client(in.Player)
		switch {
		case in.Kind == engine.InputJoin:
			if int(in.Player) <= m.joins {
				m.t.Fatalf("tick %d: the log's %q joins after a player whom the script added: add yours after the log's last join", m.Tick()+1, in.Join.Name)
			}
			m.joins, m.addClient(in.Player, line{}).name = int(in.Player), in.Join.Name
		case in.Player == 0:
			in.Seq = recordedSeq
		case p == nil:
			continue // The script has had this player leave.
		case in.Kind == engine.InputLeave:
			m.removeClient(p)
		case in.Kind == engine.InputDrop:
			p.dropped = true
		case in.Kind == engine.InputReconnect:
			p.dropped = false
			p.connect()
		}
		inputs = append(inputs, in)
	}
	return inputs
}

// recordedSeq marks the log's server commands, whose refusal is no mistake of the script's.
const recordedSeq = 1

func (m *Match) client(id entity.PlayerID) *Player {
	if i := slices.IndexFunc(m.clients, func(p *Player) bool { return p.ID == id }); i >= 0 {
		return m.clients[i]
	}
	return nil
}
