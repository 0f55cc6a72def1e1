package simtest

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// A Correction is a value that a player's client predicted, and that a patch then changed.
type Correction struct {
	Tick sim.Tick
	// Type is the name of the entity's type. Field is a path such as "motion.pos" or "reload.at". It is
	// empty if the entity was wrongly there, or wrongly gone.
	Type, Field       string
	Predicted, Actual string
	// Distance is in units, for a position. Teleport says that the game moved it by Motion.Teleport.
	Distance float64
	Teleport bool
}

func (c Correction) String() string {
	name := c.Type
	if c.Field != "" {
		name += "." + c.Field
	}
	return fmt.Sprintf("tick %d: %s was predicted as %s, and is %s", c.Tick, name, c.Predicted, c.Actual)
}

// A line is a player's connection. Messages take whole ticks each way.
type line struct {
	up, down sim.Tick
	commands []parcel[engine.Input]
	patches  []parcel[delivery]
	// seq is the last command that was sent, and ack the last that has run.
	seq, ack uint64
}

type parcel[T any] struct {
	due   sim.Tick
	value T
}

// A delivery is what a room sends on one patch tick. Each message may be empty.
type delivery struct {
	tick                   sim.Tick
	exact, patch, checksum []byte
}

func newLine(roundTrip time.Duration) line {
	ticks := sim.Tick((roundTrip*time.Duration(sim.Second) + time.Second - 1) / time.Second)
	return line{up: ticks - ticks/2, down: ticks / 2}
}

// arrived takes what is due by a tick from the front of a queue.
func arrived[T any](queue *[]parcel[T], tick sim.Tick) (values []T) {
	for len(*queue) > 0 && (*queue)[0].due <= tick {
		values, *queue = append(values, (*queue)[0].value), (*queue)[1:]
	}
	return values
}

func (p *Player) lags() bool { return p.line.up > 0 }

// post sends a command on its way, meant for the tick on which it will arrive.
func (p *Player) post(in engine.Input) {
	l := &p.line
	l.seq++
	in.Seq = l.seq
	due := p.m.Tick() + l.up + 1
	l.commands = append(l.commands, parcel[engine.Input]{due, in})
	if p.core != nil {
		p.foresee(l.commands[len(l.commands)-1])
	}
}

func (p *Player) foresee(c parcel[engine.Input]) {
	p.core.Command(wire.Command{Seq: c.value.Seq, Tick: c.due, Seen: c.value.Seen, Type: c.value.Type, Values: c.value.Values})
}

// dueInputs lists the commands that reach the room for its next step.
func (m *Match) dueInputs() (inputs []engine.Input) {
	for _, p := range m.clients {
		if p.dropped {
			continue // its client sends them again when it is back
		}
		for _, in := range arrived(&p.line.commands, m.Tick()+1) {
			inputs, p.line.ack = append(inputs, in), in.Seq
		}
	}
	return inputs
}

// startPredicting gives a new connection what a real client would have.
func (p *Player) startPredicting() {
	m, info := p.m, p.m.rules.Info()
	m.t.Helper()
	cfg := predict.Config{
		Game: info.Name, Version: info.Version, Preset: m.preset, Player: p.ID, Options: m.setup.Config.Public,
		Assets: map[string]string{}, Fetched: map[string][]byte{},
	}
	for _, a := range m.match.Assets() {
		if a.Public {
			cfg.Assets[a.Name], cfg.Fetched[a.Name] = a.Hash, a.Data
		}
	}
	var err error
	p.core, err = predict.New(m.rules, cfg)
	m.must(err)
	p.frame = nil
	p.viewer.Predict()
	for _, c := range p.line.commands {
		p.foresee(c)
	}
}

// draw runs the client's frame for this tick.
func (p *Player) draw() {
	p.m.t.Helper()
	p.frame = p.core.Frame(float64(p.m.Tick() + p.line.up))
	if err := p.core.Err(); err != nil {
		p.m.must(fmt.Errorf("in the prediction of player %d, who has only what a client is sent: %w", p.ID, err))
	}
	for _, e := range p.frame.Events {
		p.events = append(p.events, reflect.ValueOf(e.Value).Elem().Interface())
	}
	for _, c := range p.frame.Corrections {
		p.corrections = append(p.corrections, Correction{c.Tick, c.Type, c.Field, c.Predicted, c.Actual, c.Distance, c.Teleport})
	}
}

// Predicted is what the player's client draws: their own predicted entities as of the tick on which a command
// sent now would arrive, and the rest as in [Player.View]. What the client spawned ahead of the room keeps an ID
// of its own, which a command may name once the room has told of the entity.
func (p *Player) Predicted() entity.View {
	p.mustPredict()
	return predict.View{Mirror: p.mirror, Core: p.core, Frame: p.frame, At: p.heard}
}

// Corrections lists where the player's prediction has been wrong so far.
func (p *Player) Corrections() []Correction {
	p.mustPredict()
	return slices.Clone(p.corrections)
}

func (p *Player) mustPredict() {
	if p.m.t.Helper(); p.core == nil {
		p.m.t.Fatalf("player %d does not predict: set Join.Latency, mark an entity type as sim.Predicted, and use a room without Lockstep", p.ID)
	}
}

// serverIDs returns a command with the room's IDs in place of those of predicted spawns.
func (p *Player) serverIDs(command any) any {
	v := reflect.Indirect(reflect.ValueOf(command))
	own := reflect.New(v.Type())
	own.Elem().Set(v)
	predict.Rename(own.Interface(), schema.AsMessage, p.core.ID)
	return own.Interface()
}
