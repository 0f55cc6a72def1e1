package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
)

func init() {
	engine.RulesOf = func(game any) (engine.Rules, error) {
		g, _ := game.(*Game)
		if g == nil {
			return nil, errors.New("a game is nil: make one with sim.NewGame")
		}
		r := &rules{Game: *g}
		if err := r.compile(); err != nil {
			return nil, fmt.Errorf("game %q: %w", g.name, err)
		}
		return r, nil
	}
}

// rules is a checked copy of a Game. It implements engine.Rules.
type rules struct {
	Game
	info       engine.Info
	storeTypes []state.Type
	pairs      []pairType
}

func isName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return s != "" && len(s) <= 32 && strings.Trim(s, allowed) == ""
}

func (r *rules) compile() error {
	r.mistakes = slices.Clone(r.mistakes)
	if !isName(r.name) || r.version < 1 {
		r.failf("NewGame needs a name of up to 32 letters, digits, - and _, and a rules version of 1 or more")
	}
	if r.options.presets == nil {
		RegisterOptions(&r.Game, struct{}{})
	}
	if r.params == nil {
		RegisterJoinParams[struct{}](&r.Game)
	}
	r.compilePairs()
	r.compileGrid()
	r.checkMarks()
	if len(r.mistakes) > 0 {
		return errors.Join(r.mistakes...)
	}
	r.describe()
	for _, p := range r.options.presets {
		config, err := r.Configure(p.name, nil, nil)
		if err != nil && p.name != "" {
			return fmt.Errorf("preset %s: %w", p.name, err)
		} else if err != nil {
			return err
		}
		r.info.Lockstep = r.info.Lockstep || config.Lockstep
	}
	return nil
}

func (r *rules) describe() {
	s := &schema.Game{
		Name: r.name, Version: r.version, Params: r.params.Fields,
		Entities: []schema.Type{}, Commands: []schema.Type{}, Events: []schema.Type{},
		Options: slices.DeleteFunc(slices.Clone(r.options.layout.Fields), func(f schema.Field) bool { return f.Audience != schema.Everyone }),
	}
	info := &r.info
	*info = engine.Info{
		Name: r.name, Version: r.version, Schema: s, Physics: r.Physics.Fingerprint,
		Filtered: r.Sight != nil || r.CanSee != nil, HasBot: r.Game.NewBot != nil, Queues: maps.Clone(r.queues),
	}
	if info.Physics == nil {
		info.Physics = func() string { return "" }
	}
	for _, t := range r.entities {
		s.Entities, info.Entities = append(s.Entities, t.Type), append(info.Entities, t.Layout)
		r.storeTypes = append(r.storeTypes, state.Type{Layout: t.Layout, Make: t.make})
		info.Rewinds, info.Predicts = info.Rewinds || t.rewound, info.Predicts || t.Predicted
	}
	for _, t := range r.commands {
		s.Commands, info.Commands = append(s.Commands, t.Type), append(info.Commands, t.Layout)
	}
	for _, t := range r.events {
		s.Events, info.Events = append(s.Events, t.Type), append(info.Events, t.Layout)
	}
	for _, p := range r.options.presets[1:] {
		info.Presets = append(info.Presets, p.name)
	}
	info.Assets, info.Origin = r.allFiles(), r.origin
	info.SchemaJSON = mustJSON(s)
	info.Build = buildOf(info)
}

func (r *rules) Info() *engine.Info { return &r.info }

// typeIndex returns -1 for a type that is not registered. Games have few types, so a scan beats a map.
func (r *rules) typeIndex(t reflect.Type) int {
	for i := range r.entities {
		if r.entities[i].Go == t {
			return i
		}
	}
	return -1
}

func unregistered[T any](register string) string {
	return fmt.Sprintf("sim: the game does not know %s: pass that type to sim.%s", reflect.TypeFor[T](), register)
}

func (r *rules) ServerCommand(name string, value any) (engine.Input, error) {
	var names []string
	for i, c := range r.commands {
		if !c.Server {
			continue
		}
		if names = append(names, c.Name); c.Name != name {
			continue
		}
		m := schema.MemOf(c.new())
		var err error
		switch v := value.(type) {
		case nil:
		case map[string]any:
			err = c.Assign(m, v, schema.FromOperator)
		case json.RawMessage:
			err = c.AssignJSON(m, v, schema.FromOperator)
		default:
			m, err = c.Copy(value)
		}
		if err == nil {
			values := c.AppendValues(nil, m)
			if err = c.decode(values, m); err == nil {
				return engine.Input{Kind: engine.InputCommand, Type: i, Values: values}, nil
			}
		}
		return engine.Input{}, fmt.Errorf("command %s: %w", name, err)
	}
	return engine.Input{}, fmt.Errorf("%s has no server command %.64q: it has %v", r.name, name, names)
}

func (r *rules) NewBot(seed uint64, assets ...engine.Asset) engine.Bot {
	if r.Game.NewBot == nil {
		return nil
	}
	rand := seeded(seed)
	return r.withAssets(r.Game.NewBot(&rand), assets)
}
