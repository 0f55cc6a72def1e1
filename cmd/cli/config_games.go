package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tickhall/tickhall/internal/engine"
)

// games reads [games.NAME], which holds a game's options, and [games.NAME.presets.PRESET].
func (r *configReader) games(prefix string, table map[string]any) {
	if r.options == nil {
		r.options, r.presets = map[string]json.RawMessage{}, map[string]map[string]json.RawMessage{}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := prefix + "." + name
		options, isTable := table[name].(map[string]any)
		rules, err := r.rules(name)
		switch {
		case !isTable:
			r.fail(key, "an option belongs under its game, as in [games.NAME]")
		case err != nil:
			r.fail(key, "%v", err)
		case r.claim("game "+rules.Info().Name, key):
			r.game(key, rules, options)
		}
	}
}

func (r *configReader) rules(name string) (engine.Rules, error) {
	game, err := (&env{app: r.app}).game(name)
	if err != nil {
		return nil, err
	}
	return engine.RulesOf(game)
}

func (r *configReader) game(key string, rules engine.Rules, options map[string]any) {
	game := rules.Info().Name
	r.presets[game] = map[string]json.RawMessage{}
	sections := map[string]map[string]any{}
	for section, value := range options {
		if presets, isTable := value.(map[string]any); isTable && fold(section) == "presets" {
			sections[section] = presets
			delete(options, section)
		}
	}
	if _, err := rules.Configure("", []map[string]any{options}, nil); err != nil {
		// Each preset is then checked without them, so that the mistake is reported once.
		r.fail(key, "%v", err)
		options = nil
	}
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		presets := sections[section]
		for _, name := range slices.Sorted(maps.Keys(presets)) {
			key := key + "." + section + "." + name
			values, isTable := presets[name].(map[string]any)
			base := ""
			if i := slices.IndexFunc(rules.Info().Presets, func(p string) bool { return fold(p) == fold(name) }); i >= 0 {
				base = rules.Info().Presets[i]
				name = base
			}
			if !isTable {
				r.fail(key, "an option belongs under its preset, as in [games.%s.presets.NAME]", game)
			} else if r.claim("preset "+game+" "+fold(name), key) {
				r.presets[game][name] = r.checkOptions(key, rules, base, options, values)
			}
		}
	}
	r.options[game] = r.checkOptions(key, rules, "", nil, options)
}

// checkOptions tries values on top of under, whose rows they may change.
func (r *configReader) checkOptions(key string, rules engine.Rules, preset string, under, values map[string]any) json.RawMessage {
	_, err := rules.Configure(preset, []map[string]any{under, values}, nil)
	encoded, bad := json.Marshal(values)
	if err == nil {
		err = bad
	}
	if err != nil {
		r.fail(key, "%v", err)
	}
	return encoded
}

// printSettings answers --check with what the server would run with, in the config file's keys.
func (c *serveCmd) printSettings(e *env, parsed *kong.Context, file *configFile) error {
	var out strings.Builder
	for _, f := range settings(parsed) {
		value := f.Target.Interface()
		if text, ok := value.(fmt.Stringer); ok {
			value = text.String()
		} else if f.Tag.Has("secret") && !f.Target.IsZero() {
			value = "(hidden)"
		} else if f.Target.Kind() == reflect.Slice && f.Target.Len() == 0 {
			value = []string{}
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		fmt.Fprintf(&out, "%s = %s\n", keyOf(f), encoded)
	}
	for _, game := range slices.Sorted(maps.Keys(file.options)) {
		fmt.Fprintf(&out, "# games.%s: %s\n", game, folded(file.options[game]))
		for _, preset := range slices.Sorted(maps.Keys(file.presets[game])) {
			fmt.Fprintf(&out, "# games.%s.presets.%s: %s\n", game, preset, folded(file.presets[game][preset]))
		}
	}
	for _, game := range slices.Sorted(maps.Keys(file.queues)) {
		for _, name := range slices.Sorted(maps.Keys(file.queues[game])) {
			fmt.Fprintf(&out, "# queues.%s of %s: %+v\n", name, game, file.queues[game][name])
		}
	}
	_, err := fmt.Fprint(e.stdout, out.String())
	return err
}

// folded shows options the same way however their names were spelled. What lies within one stays as it
// is, since the keys of a map are exact.
func folded(options json.RawMessage) []byte {
	var values map[string]json.RawMessage
	if json.Unmarshal(options, &values) != nil {
		return options
	}
	out := map[string]json.RawMessage{}
	for name, value := range values {
		out[fold(name)] = value
	}
	encoded, _ := json.Marshal(out) // every value is valid JSON
	return encoded
}
