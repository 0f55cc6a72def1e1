package simtest

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// Player is someone in a [Match], with their client.
type Player struct {
	// ID is zero for a spectator.
	ID entity.PlayerID

	m        *Match
	name     string
	dropped  bool
	viewer   *patch.Viewer
	mirror   *patch.Mirror
	bot      engine.Bot
	events   []any
	refusals []string
	bytes    int

	line line
	// heard is the last patch tick that the client knows of.
	heard sim.Tick
	// core is nil unless the client predicts.
	core        *predict.Core
	frame       *predict.Frame
	corrections []Correction
}

// Join describes who takes a seat.
type Join struct {
	Name string
	// Account is the name, if it is left empty.
	Account string
	// Params is what the client passes, and Data what the server's join hook gives.
	Params map[string]any
	Data   any
	// Team is as in a reserved seat.
	Team entity.Team
	// Bot has the game's bot play.
	Bot bool
	// Latency is the round trip of the player's connection, which is rounded up to whole ticks. With any, their
	// client predicts what the game marks as sim.Predicted.
	Latency time.Duration
}

// Join seats a player.
func (m *Match) Join(name string) *Player {
	m.t.Helper()
	return m.JoinAs(Join{Name: name})
}

// JoinAs is Join with more to say.
func (m *Match) JoinAs(j Join) *Player {
	m.t.Helper()
	if m.seated() >= m.setup.Config.Seats {
		m.t.Fatalf("%s cannot join: all %d seats are taken", j.Name, m.setup.Config.Seats)
	}
	params, err := m.rules.JoinParams(j.Params)
	m.must(err)
	data, err := m.rules.JoinData(j.Data)
	m.must(err)
	m.joins++
	p := m.addClient(entity.PlayerID(m.joins), newLine(j.Latency))
	if p.name = j.Name; j.Bot {
		if p.bot = m.rules.NewBot(m.setup.Seed<<16 + uint64(p.ID)); p.bot == nil {
			m.t.Fatalf("%s has no bot: set Game.NewBot", m.rules.Info().Name)
		}
	}
	m.inputs = append(m.inputs, engine.Input{Kind: engine.InputJoin, Player: p.ID, Join: &engine.Join{
		Account: cmp.Or(j.Account, j.Name), Name: j.Name, Params: params, Data: data, StartTeam: j.Team,
	}})
	return p
}

// Spectate adds a client without a seat.
func (m *Match) Spectate() *Player {
	m.t.Helper()
	if !m.setup.Config.Spectators {
		m.t.Fatalf("%s allows no spectators: set Room.Spectators", m.rules.Info().Name)
	}
	return m.addClient(0, line{})
}

func (m *Match) seated() (n int) {
	for _, c := range m.clients {
		if c.ID != 0 {
			n++
		}
	}
	return n
}

func (m *Match) addClient(id entity.PlayerID, l line) *Player {
	p := &Player{ID: id, m: m, line: l}
	p.connect()
	m.clients = append(m.clients, p)
	return p
}

func (p *Player) connect() {
	m, config := p.m, p.m.setup.Config
	var err error
	p.mirror, err = patch.NewMirror(m.rules.Info().Schema, p.ID, config.Public)
	m.must(err)
	p.viewer = m.encoder.NewViewer(engine.Viewer{Player: p.ID, All: p.ID == 0 && config.SpectatorsSeeAll})
	p.line.patches, p.heard = nil, m.encoder.Tick()
	// A lockstep client would run each Match.Edit a second time, on a world of its own.
	if p.lags() && m.rules.Info().Predicts && !config.Lockstep {
		p.startPredicting()
	}
}

// receive runs the player's client after a step.
func (p *Player) receive() {
	m := p.m
	m.t.Helper()
	if p.dropped {
		return
	}
	if m.onPatch() {
		d := delivery{tick: m.Tick(), patch: p.viewer.AppendPatch(nil, wire.Ack{Seq: p.line.ack})}
		if p.core != nil && len(d.patch) > 0 {
			d.exact = p.viewer.AppendExact(nil)
		}
		d.checksum = p.viewer.AppendChecksum(nil)
		p.line.patches = append(p.line.patches, parcel[delivery]{m.Tick() + p.line.down, d})
	}
	deliveries := arrived(&p.line.patches, m.Tick())
	for _, d := range deliveries {
		p.apply(d)
	}
	if p.core != nil {
		p.draw()
	}
	if len(deliveries) > 0 && p.bot != nil && m.match.Phase() == engine.Playing {
		p.bot(p.View(), p.heard, func(command any) { p.SendSeen(p.heard, command) })
	}
}

func (p *Player) apply(d delivery) {
	m := p.m
	m.t.Helper()
	if p.heard = d.tick; len(d.patch) > 0 {
		var news predict.News
		if p.core != nil {
			p.core.Receive(d.exact)
			if news = p.core.Receive(d.patch); news.Reply != nil {
				m.t.Fatalf("tick %d: the exact values of player %d do not fit their view", d.tick, p.ID)
			}
		}
		update, err := p.mirror.Apply(d.patch)
		m.must(err)
		p.bytes += len(d.exact) + len(d.patch)
		for i, e := range update.Events {
			v := reflect.New(m.rules.Info().Events[e.Index()].Go)
			if p.mirror.ReadEvent(e, v.Interface()) && !slices.Contains(news.Echoes, i) {
				p.events = append(p.events, v.Elem().Interface())
			}
		}
	}
	if !slices.Equal(d.checksum, wire.AppendChecksum(nil, p.mirror.Checksum())) {
		m.t.Fatalf("tick %d: the view of player %d does not match the server's checksum", d.tick, p.ID)
	}
}

// Send sends a command. It is rounded to its wire precision. If it is out of its declared range,
// it is refused at once.
func (p *Player) Send(command any) {
	p.m.t.Helper()
	p.SendSeen(0, command)
}

// SendSeen is Send by a player who is looking at an earlier tick.
func (p *Player) SendSeen(seen sim.Tick, command any) {
	m := p.m
	m.t.Helper()
	if p.ID == 0 {
		m.t.Fatal("a spectator cannot send commands")
	}
	t := m.commandType(command)
	layout := m.rules.Info().Commands[t]
	if p.core != nil {
		command = p.serverIDs(command)
	}
	mem, err := layout.Copy(command)
	m.must(err)
	p.sendValues(t, seen, layout.AppendValues(nil, mem))
}

func (p *Player) sendValues(commandType int, seen sim.Tick, values []byte) {
	r := pack.NewReader(values)
	values, err := p.m.match.CheckCommand(nil, commandType, &r)
	if err != nil {
		p.refusals = append(p.refusals, err.Error())
		return
	}
	if in := (engine.Input{Player: p.ID, Seen: seen, Type: commandType, Values: values}); p.lags() {
		p.post(in)
	} else {
		p.m.inputs = append(p.m.inputs, in)
	}
}

// Drop cuts the player's link. They keep their seat, and get no patches.
func (p *Player) Drop() {
	p.dropped = true
	p.queue(engine.InputDrop)
}

// Reconnect brings a dropped player back, with a snapshot.
func (p *Player) Reconnect() {
	p.dropped = false
	p.connect()
	p.queue(engine.InputReconnect)
}

// Leave gives up the seat.
func (p *Player) Leave() { p.Lose(sim.Quit) }

// Lose takes the seat away, for that reason.
func (p *Player) Lose(why sim.LeaveReason) {
	p.m.removeClient(p)
	if p.ID != 0 {
		p.m.inputs = append(p.m.inputs, engine.Input{Kind: engine.InputLeave, Player: p.ID, Reason: engine.LeaveReason(max(why, sim.Quit) - sim.Quit)})
	}
}

func (m *Match) removeClient(p *Player) {
	m.clients = slices.DeleteFunc(m.clients, func(c *Player) bool { return c == p })
}

func (p *Player) queue(kind engine.InputKind) {
	if p.ID != 0 {
		p.m.inputs = append(p.m.inputs, engine.Input{Kind: kind, Player: p.ID})
	}
}

// View is what the player's client holds as of the last patch. Read it with entity.Get, entity.All
// and entity.Mine, after [Match.Sync].
func (p *Player) View() entity.View { return view{p.mirror, p} }

// A view reckons motions up to the last patch, even if that patch had nothing to say and was not sent.
type view struct {
	*patch.Mirror
	p *Player
}

func (v view) Tick() sim.Tick { return v.p.heard }

func (v view) Read(id entity.ID, dst any) bool {
	e := v.Get(id)
	return e != nil && v.ReadEntity(e, v.Tick(), dst)
}

// Refusals lists the messages with which the player's commands were refused so far.
func (p *Player) Refusals() []string { return p.refusals }

// Bytes is the size of all the snapshots, patches and exact values that the player has received.
func (p *Player) Bytes() int { return p.bytes }
