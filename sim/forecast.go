package sim

import (
	"encoding/json"
	"path"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/internal/tiles"
)

// forecast implements engine.Forecast. It is a match that steps only what one player predicts, and is never hashed.
type forecast struct {
	*match
	me entity.PlayerID
	// begun is set by the first step after a Begin.
	begun bool
	// fates is by slot, and judged is how many of the step's removals have one.
	fates  []engine.Fate
	judged int

	// cells is the grid that the client holds, and rows the same as it was last given.
	cells *tiles.Map
	rows  []entity.Tile
}

func (r *rules) NewForecast(setup engine.ForecastSetup) (engine.Forecast, error) {
	// A client has no private asset, and is sent its grid.
	public := *r
	public.assets = slices.DeleteFunc(slices.Clone(r.assets), func(a *asset) bool { return !a.public })
	if r.levels != nil && !r.levels.public {
		public.levels = nil
	}
	if r.Grid.Start != nil {
		public.Grid.Start = func(*World) entity.Grid {
			return entity.Grid{GridLayout: entity.GridLayout{Width: 1, Height: 1, CellSize: fixed.V(1, 1)}}
		}
	}
	options, encoded, err := r.clientOptions(setup)
	if err != nil {
		return nil, err
	}
	m, err := public.newMatch(engine.Setup{Config: engine.Config{Options: encoded}, Assets: public.clientAssets(options, setup.Assets)})
	if err != nil {
		return nil, err
	}
	f := &forecast{match: m}
	m.settling = f.judge
	return f, nil
}

// clientOptions lays a room's public options over its preset.
func (r *rules) clientOptions(setup engine.ForecastSetup) (options any, encoded json.RawMessage, err error) {
	o := &r.options
	options = o.presets[max(slices.IndexFunc(o.presets, func(p preset) bool { return p.name == setup.Preset }), 0)].new()
	if err := o.layout.AssignJSON(schema.MemOf(options), setup.Options, schema.FromLog); err != nil {
		return nil, nil, err
	}
	return options, mustJSON(o.layout.Export(schema.MemOf(options), false)), nil
}

// clientAssets makes the files that a client was told of, by name alone, into what a log would hold.
func (r *rules) clientAssets(options any, files []engine.Asset) (assets []engine.Asset) {
	var level []engine.Asset
	for _, f := range files {
		if slices.ContainsFunc(r.assets, func(a *asset) bool { return a.name == f.Name }) {
			assets = append(assets, f)
		}
		if r.levels == nil {
			continue
		}
		f.Level = r.levels.choose(options)
		if matches, _ := path.Match(r.levels.pattern, f.Name); matches && levelName(f.Name) == f.Level {
			level = slices.Insert(level, 0, f)
		} else {
			level = append(level, f)
		}
	}
	return append(level, assets...)
}

func (f *forecast) SetGrid(g *entity.Grid) {
	if g == nil || f.grid == nil {
		return
	}
	if f.cells == nil || f.cells.GridLayout != g.GridLayout {
		f.cells, f.rows = tiles.From(*g), slices.Clone(g.Tiles)
		f.grid.fill(f.cells)
		return
	}
	for i, t := range g.Tiles {
		if t != f.rows[i] {
			f.rows[i] = t
			f.cells.Set(entity.Cell{X: int32(i) % g.Width, Y: int32(i) / g.Width}, t)
		}
	}
}

func (f *forecast) Begin(s engine.Scene) {
	for _, e := range f.store.All() {
		f.remove(e)
	}
	f.store.EndStep()
	f.store.BeginStep()
	f.tick, f.phase, f.me, f.begun = s.Tick, s.Phase, s.Player.ID, false
	f.nextID, f.rand = engine.FirstForecastID, Rand{}
	f.contacts, f.physics, f.physicsMemory, f.paths = f.contacts[:0], nil, nil, nil
	f.outbox.clear()
	if len(f.roster.players) == 0 {
		f.roster.add(s.Player)
	}
	f.roster.players[0], f.roster.ids[0] = s.Player, f.me
	if f.cells != nil {
		g := f.grid
		g.shared.Now.Diff(f.cells, tiles.Everywhere, g.rehash)
		g.shared.Now.CopyFrom(f.cells)
		g.shared.Changes++
	}
}

func (f *forecast) Add(entityType int, id entity.ID, own bool) *state.Entity {
	e := f.store.Add(entityType, id)
	if own {
		f.setOrigin(e, engine.Origin{Player: f.me})
	} else {
		f.setOrigin(e, engine.Origin{})
	}
	return e
}

func (f *forecast) owns(e *state.Entity) bool { return f.predictor(e) == f.me }

func (f *forecast) Step(commands []engine.Input) error {
	if f.failure == nil {
		f.step(commands)
	}
	return f.failure
}

func (f *forecast) step(commands []engine.Input) {
	defer f.catch()
	f.store.BeginStep()
	f.outbox.clear()
	f.outbox.result, f.judged = nil, 0
	if !f.begun {
		f.recallContacts()
	}
	f.tick++
	if f.phase != engine.Playing {
		return
	}
	f.stepping = true
	existing, owned := f.store.All(), &f.roster.extras[0].owned
	*owned = (*owned)[:0]
	for _, e := range existing {
		f.roster.own(e)
		if e.Layout.ClearTeleports(e.Mem); !f.owns(e) {
			drift(e)
		}
	}
	f.refreshAll()
	f.dice = f.rand
	for i := range commands {
		if in := &commands[i]; in.Type >= 0 && in.Type < len(f.commands) && f.rules.commands[in.Type].Predicted {
			_ = f.command(in) // the room refuses it too
		}
	}
	for _, e := range existing {
		if f.rules.entities[e.Type].updates && !e.Removed && f.owns(e) {
			f.touch(e)
			f.cause.slot = e.Slot + 1
			e.Value.(updater).Update(&f.World, stepSeconds)
			f.settle()
		}
	}
	f.cause = cause{}
	f.stepPhysics()
	f.findOwnContacts()
	f.tellContacts()
	f.endRemovedContacts()
	f.store.EndStep()
	f.stepping = false
	f.outbox.events = slices.DeleteFunc(f.outbox.events, func(ev engine.Event) bool { return !f.hears(ev) })
}

// drift moves an entity on by a tick, as its client draws it.
func drift(e *state.Entity) {
	for _, i := range e.Layout.MotionCells {
		c := e.Layout.Cells[i:]
		for axis := range 2 {
			if v := c[2+axis].Raw(e.Mem); v != 0 {
				c[axis].SetRaw(e.Mem, c[axis].Raw(e.Mem)+v/int64(Second))
			}
		}
	}
}

// recallContacts takes what overlaps at the outset to have been in contact, so that no contact starts twice.
func (f *forecast) recallContacts() {
	if f.begun = true; len(f.rules.pairs) == 0 {
		return
	}
	f.refreshAll()
	f.findOwnContacts()
	f.contacts, f.touching = f.touching, f.contacts[:0]
}

func (f *forecast) findOwnContacts() {
	if len(f.rules.pairs) == 0 {
		return
	}
	f.touching = slices.DeleteFunc(f.touching, func(c contact) bool { return !f.owns(c.a) && !f.owns(c.b) })
	s := &f.space
	for _, e := range f.store.All() {
		body := s.body(e.Slot)
		if body == nil || !f.owns(e) {
			continue
		}
		s.keys = s.grid.Query(s.keys[:0], body.Bounds())
		for _, slot := range s.keys {
			if c, ok := f.contactOf(e, f.store.BySlot(slot)); ok && f.overlap(c.a, c.b) {
				f.touching = append(f.touching, c)
			}
		}
	}
	f.orderContacts()
}

// judge follows each call of game code, and decides how far to trust what it did to the player's entities.
func (f *forecast) judge() {
	doubted := slices.ContainsFunc(f.space.touched, func(e *state.Entity) bool { return !f.owns(e) })
	if n := f.store.Slots(); n > len(f.fates) {
		f.fates = append(f.fates, make([]engine.Fate, n-len(f.fates))...)
	}
	for _, e := range f.store.Removed()[f.judged:] {
		if f.fates[e.Slot] = engine.Destroyed; doubted || f.rand != f.dice {
			f.fates[e.Slot] = engine.Disputed
		}
	}
	if f.rand != f.dice {
		for _, e := range f.store.All() {
			if !e.Removed && f.owns(e) && e.Layout.Teleported(e.Mem) {
				f.remove(e)
				f.fates[e.Slot] = engine.Lost
			}
		}
	}
	f.judged, f.dice = len(f.store.Removed()), f.rand
}

func (f *forecast) Fate(e *state.Entity) engine.Fate { return f.fates[e.Slot] }

func (f *forecast) hears(ev engine.Event) bool {
	switch {
	case ev.Origin.Player != f.me:
		return false
	case ev.To.Kind == engine.ToPlayer:
		return ev.To.ID == uint64(f.me)
	case ev.To.Kind == engine.ToTeam:
		return ev.To.ID != 0 && ev.To.ID == uint64(f.roster.team(f.me))
	}
	return ev.To.Kind == engine.ToEveryone || ev.To.ID != 0
}
