package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
)

type optionsType struct {
	layout *schema.Layout
	// presets starts with the defaults, named "".
	presets []preset
	room    func(options any) (Room, error)
}

type preset struct {
	name string
	// new returns a pointer to a copy of the values.
	new func() any
}

// RegisterOptions declares the struct T as the room's options, with its defaults. Operators may set
// any of them, and clients those tagged client. Clients are told all but those tagged "-".
// T may hold slices and maps, which game code may read and must not change.
// A log records its options, so changing a default needs no new rules version.
func RegisterOptions[T any](g *Game, defaults T) {
	if g.options.presets != nil {
		g.failf("RegisterOptions is called twice: put all options in one struct")
		return
	}
	g.options.layout = layoutOf[T](g, schema.AsOptions)
	g.options.presets = []preset{{"", copier(defaults)}}
}

// RegisterPreset names a whole set of options, which a client can choose in place of the defaults.
func RegisterPreset[T any](g *Game, name string, options T) {
	if !isName(name) || slices.ContainsFunc(g.options.presets, func(p preset) bool { return p.name == name }) {
		g.failf("preset %q needs a name of its own, in letters, digits, - and _", name)
	} else if hasOptions[T](g, "RegisterPreset") {
		g.options.presets = append(g.options.presets, preset{name, copier(options)})
	}
}

// RegisterRoom makes the kind of room depend on its options, in place of Game.Room.
// An error from room refuses those options.
func RegisterRoom[T any](g *Game, room func(options T) (Room, error)) {
	if hasOptions[T](g, "RegisterRoom") {
		g.options.room = func(options any) (Room, error) { return room(*options.(*T)) }
	}
}

func copier[T any](v T) func() any { return func() any { c := v; return &c } }

func hasOptions[T any](g *Game, caller string) bool {
	if g.options.presets != nil {
		if _, ok := g.options.presets[0].new().(*T); ok {
			return true
		}
	}
	g.failf("%s needs RegisterOptions to be called first, with the same type %s", caller, reflect.TypeFor[T]())
	return false
}

// Options returns the room's options. T is the type given to [RegisterOptions].
// Its slices and maps are the room's own: a change to one ends the room within a second.
func Options[T any](w *World) T {
	o, ok := w.options.(*T)
	if !ok {
		panic(unregistered[T]("RegisterOptions"))
	}
	return *o
}

// checkOptions catches game code that has changed a slice or a map of the options. No keyframe would hold the
// change, so the room would go another way after a restart.
func (m *match) checkOptions() {
	if m.pristine != nil && m.tick%Second == 0 && !reflect.DeepEqual(m.options, m.pristine) {
		panic("sim: a slice or a map in the options was changed: work on a copy, and keep what must last in an entity")
	}
}

func (r *rules) Configure(presetName string, operator []map[string]any, client map[string]any) (engine.Config, error) {
	o := &r.options
	i := slices.IndexFunc(o.presets, func(p preset) bool { return p.name == presetName })
	if i < 0 {
		return engine.Config{}, fmt.Errorf("%s has no preset %.64q: its presets are %v", r.name, presetName, r.info.Presets)
	}
	m := schema.MemOf(o.presets[i].new())
	var err error
	for _, layer := range operator {
		err = errors.Join(err, o.layout.Assign(m, layer, schema.FromOperator))
	}
	if err := errors.Join(err, o.layout.Assign(m, client, schema.FromClient)); err != nil {
		return engine.Config{}, fmt.Errorf("options of %s: %w", r.name, err)
	}
	// A room gets its options by way of the very bytes that its log will hold.
	options, room, err := r.loadOptions(mustJSON(o.layout.Export(m, false)))
	if err == nil && r.levels != nil {
		// Only a new room needs its level to be in this build. Any other has it in its log.
		_, err = r.levelFor(options, engine.Setup{}, engine.LatestRevision)
	}
	if err != nil {
		return engine.Config{}, err
	}
	return r.config(options, room), nil
}

func (r *rules) LoadConfig(encoded json.RawMessage) (engine.Config, error) {
	options, room, err := r.loadOptions(encoded)
	if err != nil {
		return engine.Config{}, err
	}
	return r.config(options, room), nil
}

func (r *rules) config(options any, room Room) engine.Config {
	m := schema.MemOf(options)
	return engine.Config{
		Options: mustJSON(r.options.layout.Export(m, false)), Public: mustJSON(r.options.layout.Export(m, true)),
		Seats: room.Seats, MinPlayers: room.MinPlayers, WaitingRoom: room.WaitingRoom,
		Host: engine.Hosting(room.Host), StartWhenFull: room.StartWhenFull, Countdown: room.Countdown, RematchVote: room.RematchVote,
		Spectators: room.Spectators != NoSpectators, SpectatorsSeeAll: room.Spectators == SpectateAll,
		Followers: room.Followers, Persistent: room.Persistent, PatchEvery: int(room.PatchEvery), Lockstep: room.Lockstep,
	}
}

func (r *rules) loadOptions(encoded json.RawMessage) (options any, room Room, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the function given to RegisterRoom panicked: %v", p)
		}
		if err != nil {
			err = fmt.Errorf("options of %s: %w", r.name, err)
		}
	}()
	options, room = r.options.presets[0].new(), r.Room
	if err = r.options.layout.AssignJSON(schema.MemOf(options), encoded, schema.FromLog); err != nil {
		return nil, room, err
	}
	// What the log does not name is still shared with the defaults, and so with other rooms.
	r.options.layout.Renew(schema.MemOf(options))
	if r.options.room != nil {
		if room, err = r.options.room(options); err != nil {
			return nil, room, err
		}
	}
	if err = room.complete(); err != nil {
		return nil, room, err
	}
	return options, room, r.checkLockstep(room)
}

// complete fills in the defaults and checks the rest.
func (r *Room) complete() error {
	if r.Seats == 0 {
		r.Seats = 16
	}
	if r.PatchEvery == 0 {
		r.PatchEvery = 3
	}
	r.MinPlayers = max(r.MinPlayers, 1)
	switch {
	case r.Seats < r.MinPlayers:
		return fmt.Errorf("a room of %d seats cannot hold the %d players that it needs", r.Seats, r.MinPlayers)
	case r.Countdown < 0 || r.Host > AlwaysHost:
		return errors.New("a Countdown cannot be negative, and Host must be one of the Hosting constants")
	case r.PatchEvery < 0 || Second%r.PatchEvery != 0:
		return fmt.Errorf("PatchEvery is %d ticks, which does not divide 60", r.PatchEvery)
	case r.Rewind < 0 || r.Rewind > Second:
		return fmt.Errorf("a Rewind of %d ticks is not between 0 and 60", r.Rewind)
	}
	return nil
}

// mustJSON is for values that the schema has made, which always marshal.
func mustJSON(v any) json.RawMessage {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}
