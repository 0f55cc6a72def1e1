// Package games holds the games that a node offers, with the operator's options and
// presets, and turns a client's description of a room into a plan for one.
package games

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// A game is every rules version of one name, with the operator's settings.
type game struct {
	name     string
	versions []engine.Rules // highest first
	options  map[string]any
	presets  map[string]map[string]any
}

// A Library is the games that a node runs, in the order given. It never changes.
type Library struct {
	// Infos describe the games to clients.
	Infos []wire.GameInfo
	// Assets are the public ones, by hash.
	Assets map[string][]byte
	// Schemas are packed once, since every join sends one from within a tick.
	Schemas map[engine.Rules]pack.Raw
	// Queues are in the order of their games.
	Queues []*Queue

	games []*game
}

// NewLibrary checks the games, and the operator's options, presets and queues for them.
func NewLibrary(games []*sim.Game, options map[string]json.RawMessage, presets map[string]map[string]json.RawMessage, queues map[string]map[string]sim.Queue) (*Library, error) {
	l := &Library{Assets: map[string][]byte{}, Schemas: map[engine.Rules]pack.Raw{}}
	if len(games) == 0 {
		return nil, errors.New("rooms: Config needs at least one game")
	}
	for _, g := range games {
		rules, err := engine.RulesOf(g)
		if err == nil {
			err = l.add(rules)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(options)), slices.Sorted(maps.Keys(presets)), slices.Sorted(maps.Keys(queues))) {
		if err := l.Check(name); err != nil {
			return nil, fmt.Errorf("options: %w", err)
		}
	}
	for _, g := range l.games {
		info, err := g.setUp(options[g.name], presets[g.name])
		if err != nil {
			return nil, fmt.Errorf("options of %s: %w", g.name, err)
		}
		if info.Queues, err = l.addQueues(g, queues[g.name]); err != nil {
			return nil, err
		}
		l.Infos = append(l.Infos, info)
	}
	return l, nil
}

func (l *Library) add(rules engine.Rules) (err error) {
	info := rules.Info()
	g, err := l.find(info.Name)
	if err != nil {
		g = &game{name: info.Name}
		l.games = append(l.games, g)
	}
	if g.version(info.Version) != nil {
		return fmt.Errorf("version %d of the game %s is given twice", info.Version, info.Name)
	}
	g.versions = append(g.versions, rules)
	slices.SortFunc(g.versions, func(a, b engine.Rules) int { return cmp.Compare(b.Info().Version, a.Info().Version) })
	for _, a := range info.Assets {
		if a.Public {
			l.Assets[a.Hash] = a.Data
		}
	}
	l.Schemas[rules], err = pack.AppendJSON(nil, info.SchemaJSON)
	return err
}

// All lists every rules version of every game.
func (l *Library) All() (all []engine.Rules) {
	for _, g := range l.games {
		all = append(all, g.versions...)
	}
	return all
}

// Check refuses the name of a game that the library lacks.
func (l *Library) Check(name string) error {
	_, err := l.find(name)
	return err
}

// find gives the game of that name, or the first for no name.
func (l *Library) find(name string) (*game, error) {
	var names []string
	for _, g := range l.games {
		if g.name == name || name == "" {
			return g, nil
		}
		names = append(names, g.name)
	}
	return nil, wire.Errorf(wire.CodeNotFound, "there is no game %q: this server has %s", name, strings.Join(names, ", "))
}

// version gives those rules, or the highest for 0, or nil.
func (g *game) version(v int) engine.Rules {
	for _, rules := range g.versions {
		if v == 0 || rules.Info().Version == v {
			return rules
		}
	}
	return nil
}

// setUp takes in the operator's settings, and tries each so that a bad one
// stops the start and not a player's join.
func (g *game) setUp(options json.RawMessage, presets map[string]json.RawMessage) (info wire.GameInfo, err error) {
	if g.options, err = object(options); err != nil {
		return info, err
	}
	g.presets = map[string]map[string]any{}
	for name, raw := range presets {
		if g.presets[name], err = object(raw); err != nil {
			return info, fmt.Errorf("preset %s: %w", name, err)
		}
	}
	rules := g.version(0)
	cfg, err := g.configure(rules, "", nil, nil)
	if err != nil {
		return info, err
	}
	info = wire.GameInfo{Name: g.name, Version: rules.Info().Version, Presets: g.presetNames(rules), Spectators: cfg.Spectators}
	for _, name := range info.Presets {
		if _, err := g.configure(rules, name, nil, nil); err != nil {
			return info, fmt.Errorf("preset %s: %w", name, err)
		}
	}
	return info, nil
}

func (g *game) presetNames(rules engine.Rules) []string {
	names := slices.AppendSeq(append([]string{}, rules.Info().Presets...), maps.Keys(g.presets))
	slices.Sort(names)
	return slices.Compact(names)
}

// configure works out a room's options from all who have a say.
func (g *game) configure(rules engine.Rules, preset string, backEnd, client map[string]any) (engine.Config, error) {
	own, isOwn := g.presets[preset]
	if preset != "" && !slices.Contains(rules.Info().Presets, preset) {
		if !isOwn {
			return engine.Config{}, wire.Errorf(wire.CodeNotFound, "%s has no preset %q: it has %q", g.name, preset, g.presetNames(rules))
		}
		preset = ""
	}
	cfg, err := rules.Configure(preset, []map[string]any{g.options, own, backEnd}, client)
	if err != nil {
		return cfg, wire.Errorf(wire.CodeBadOptions, "%v", err)
	}
	return cfg, nil
}

// object decodes a JSON object, or nothing, and keeps its numbers exact.
func object(raw json.RawMessage) (map[string]any, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	var m map[string]any
	d := json.NewDecoder(bytes.NewReader(raw))
	d.UseNumber()
	if d.Decode(&m) != nil {
		return nil, errors.New("it must be a map of names to values")
	}
	return m, nil
}
