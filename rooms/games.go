package rooms

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// A game is every rules version of one name, with the operator's settings.
type game struct {
	name     string
	versions []engine.Rules // highest first
	options  map[string]any
	presets  map[string]map[string]any
}

// A library is the games that a hub runs, in the order given. It never changes.
type library struct {
	games  []*game
	infos  []wire.GameInfo
	offers []storage.Rules
	assets map[string][]byte // the public ones, by hash
	// schemas are packed once, since every join sends one from within a tick.
	schemas map[engine.Rules]pack.Raw
}

func newLibrary(cfg Config) (library, error) {
	l := library{assets: map[string][]byte{}, schemas: map[engine.Rules]pack.Raw{}}
	if len(cfg.Games) == 0 {
		return l, errors.New("rooms: Config needs at least one game")
	}
	for _, g := range cfg.Games {
		rules, err := engine.RulesOf(g)
		if err == nil {
			err = l.add(rules)
		}
		if err != nil {
			return l, err
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(cfg.Options)), slices.Sorted(maps.Keys(cfg.Presets))) {
		if _, err := l.find(name); err != nil {
			return l, fmt.Errorf("options: %w", err)
		}
	}
	for _, g := range l.games {
		info, err := g.setUp(cfg.Options[g.name], cfg.Presets[g.name])
		if err != nil {
			return l, fmt.Errorf("options of %s: %w", g.name, err)
		}
		l.infos = append(l.infos, info)
	}
	return l, nil
}

func (l *library) add(rules engine.Rules) error {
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
	l.schemas[rules] = must(pack.AppendJSON(nil, info.SchemaJSON))
	l.offers = append(l.offers, offer(info))
	for _, a := range info.Assets {
		if a.Public {
			l.assets[a.Hash] = a.Data
		}
	}
	return nil
}

func offer(info *engine.Info) storage.Rules {
	return storage.Rules{Game: info.Name, Version: info.Version, Physics: info.Physics()}
}

// find gives the game of that name, or the first for no name.
func (l *library) find(name string) (*game, error) {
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
	cfg, err := g.configure(rules, "", nil)
	if err != nil {
		return info, err
	}
	info = wire.GameInfo{Name: g.name, Version: rules.Info().Version, Presets: g.presetNames(rules), Spectators: cfg.Spectators}
	for _, name := range info.Presets {
		if _, err := g.configure(rules, name, nil); err != nil {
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
func (g *game) configure(rules engine.Rules, preset string, client map[string]any) (engine.Config, error) {
	own, isOwn := g.presets[preset]
	if preset != "" && !slices.Contains(rules.Info().Presets, preset) {
		if !isOwn {
			return engine.Config{}, wire.Errorf(wire.CodeNotFound, "%s has no preset %q: it has %q", g.name, preset, g.presetNames(rules))
		}
		preset = ""
	}
	operator := map[string]any{}
	for _, layer := range []map[string]any{g.options, own} {
		for name, value := range layer {
			maps.DeleteFunc(operator, func(earlier string, _ any) bool { return strings.EqualFold(earlier, name) })
			operator[name] = value
		}
	}
	cfg, err := rules.Configure(preset, operator, client)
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

// A charter is what a room was created as. It never changes.
type charter struct {
	Preset  string          `json:"preset,omitempty"`
	Name    string          `json:"name,omitempty"`
	Private bool            `json:"private,omitempty"`
	Options json.RawMessage `json:"options,omitempty"` // those that its creator chose
	// Kind is the same in rooms that are interchangeable to a joiner.
	Kind    string `json:"-"`
	Created int64  `json:"created"` // Unix milliseconds
}

// A plan is a room that a client has described, and that may not exist yet.
type plan struct {
	charter
	rules  engine.Rules
	config engine.Config
}

func (l *library) plan(j wire.Join, versions map[string]int) (*plan, error) {
	g, err := l.find(j.Game)
	if err != nil {
		return nil, err
	}
	p := &plan{charter: charter{Preset: j.Preset, Name: j.Name, Private: j.Private}, rules: g.version(versions[g.name])}
	if p.rules == nil {
		return nil, errRules(g.name, versions[g.name], g.version(0).Info().Version)
	}
	chosen, err := object(j.Options)
	if err != nil {
		return nil, wire.Errorf(wire.CodeBadOptions, "options: %v", err)
	}
	if p.config, err = g.configure(p.rules, j.Preset, chosen); err != nil {
		return nil, err
	}
	if len(chosen) > 0 {
		if p.Options, err = json.Marshal(chosen); err != nil {
			return nil, wire.Errorf(wire.CodeBadOptions, "options: %v", err)
		}
	}
	p.classify(p.rules.Info(), p.config)
	return p, nil
}

// classify sets the room's kind.
func (c *charter) classify(info *engine.Info, config engine.Config) {
	if config.Persistent {
		// A world must still be found after an upgrade or a change of settings.
		c.Kind = digest("%q %q %s", info.Name, c.Preset, c.Options)
	} else {
		c.Kind = digest("%q %q %d %s", info.Name, c.Preset, info.Version, config.Options)
	}
}

func digest(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return hex.EncodeToString(sum[:12])
}

func errRules(game string, want, have int) error {
	return wire.Errorf(wire.CodeRules, "the client plays version %d of %s, and here it is version %d", want, game, have)
}
