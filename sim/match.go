package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime/debug"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/sim/collide"
)

// match is the driver's side of a World. It implements engine.Match.
type match struct {
	World
	config     engine.Config
	phase      engine.Phase
	nextPlayer entity.PlayerID
	hash       uint64
	hashed     []byte
	// pristine is a copy of options that hold slices or maps, which game code never gets.
	pristine any
	// failure ends the match.
	failure error
	// keepOutbox carries what a restore and its upgrade hook emitted into the next step.
	keepOutbox bool
	teleported []*state.Entity
	// causes is nil but in a lockstep client.
	causes *[]engine.Cause

	// commands holds one value of each type, to decode into.
	commands []any
	// contacts is the last step's, and touching the one being gathered.
	contacts, touching []contact
	physics            func(w *World, touch func(a, b entity.ID))
	physicsTouch       func(a, b entity.ID)
	interest           interest
}

func init() {
	engine.RevisionOf = func(world any) engine.Revision { return world.(*World).revision }
	engine.PhysicsMemoryOf = func(world any) *[]int64 { return &world.(*World).physicsMemory }
}

func (r *rules) New(setup engine.Setup) (engine.Match, error) {
	m, err := r.newMatch(setup)
	if err != nil {
		return nil, err
	}
	m.tick, m.nextID, m.rand = setup.FirstTick, max(setup.FirstID, 1), seeded(setup.Seed)
	m.conclude()
	return m, nil
}

func (r *rules) newMatch(setup engine.Setup) (*match, error) {
	options, room, err := r.loadOptions(setup.Config.Options)
	if err != nil {
		return nil, err
	}
	room.WaitingRoom = room.WaitingRoom || setup.Gather
	cell := fixed.Int(64)
	m := &match{nextPlayer: 1, config: r.config(options, room), World: World{
		rules: r, options: options, room: room, store: state.New(r.storeTypes),
		revision:    cmp.Or(setup.Revision, engine.LatestRevision),
		maxEntities: cmp.Or(setup.MaxEntities, engine.DefaultMaxEntities),
		space:       space{cell: cell, grid: collide.NewGrid(cell)},
		outbox:      outbox{spare: make([][]any, len(r.events))},
	}}
	if r.options.layout.Refers {
		m.pristine, _, _ = r.loadOptions(setup.Config.Options) // the same bytes have just loaded
	}
	if m.assets, err = r.assetsFor(options, setup, m.revision); err != nil {
		return nil, err
	}
	for _, c := range r.commands {
		m.commands = append(m.commands, c.new())
	}
	m.physicsTouch = m.physicalContact
	m.read(func() {
		var walls []collide.Body
		if r.Walls != nil {
			walls = r.Walls(&m.World)
		}
		m.space.setWalls(walls)
		m.newGrid()
	})
	return m, m.failure
}

// catch is deferred around game code, and turns its panic into the match's failure.
func (m *match) catch() {
	if p := recover(); p != nil && m.failure == nil {
		m.failure = &engine.Panic{Tick: m.tick, Message: fmt.Sprint(p), Stack: string(debug.Stack())}
	}
	m.readOnly = false
}

// read runs game code that may not change the world.
func (m *match) read(f func()) {
	defer m.catch()
	m.readOnly = true
	f()
}

func (m *match) Phase() engine.Phase {
	// A game without a waiting room begins in its first step, where a panic is logged like any other.
	if m.phase == engine.Waiting && !m.room.WaitingRoom {
		return engine.Playing
	}
	return m.phase
}

func (m *match) Info() *engine.Info                  { return &m.rules.info }
func (m *match) Config() engine.Config               { return m.config }
func (m *match) Revision() engine.Revision           { return m.revision }
func (m *match) Assets() []engine.Asset              { return m.assets.files }
func (m *match) Hash() uint64                        { return m.hash }
func (m *match) Result() json.RawMessage             { return m.outbox.result }
func (m *match) Players() []engine.Player            { return m.roster.players }
func (m *match) NextPlayer() entity.PlayerID         { return m.nextPlayer }
func (m *match) Team(id entity.PlayerID) entity.Team { return m.roster.team(id) }
func (m *match) Store() *state.Store                 { return m.store }
func (m *match) Events() []engine.Event              { return m.outbox.events }
func (m *match) Outputs() []engine.Output            { return m.outbox.outputs }
func (m *match) Refusals() []engine.Refusal          { return m.outbox.refusals }
func (m *match) Losses() []engine.Loss               { return m.outbox.losses }
func (m *match) Teleported() []*state.Entity         { return m.teleported }
func (m *match) WipeScratch()                        { m.scratch = nil }
