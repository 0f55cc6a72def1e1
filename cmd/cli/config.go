package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"

	"github.com/tickhall/tickhall/sim"
)

// A configFile is what a config file holds besides the values of flags.
type configFile struct {
	options map[string]json.RawMessage
	presets map[string]map[string]json.RawMessage
	queues  map[string]map[string]sim.Queue
}

// A configReader applies one file to the flags of a parsed command.
//
// A key is a flag's name, in any case, with or without hyphens and underscores, and split over
// tables at will: admin_token, AdminToken and token under [admin] are all --admin-token.
type configReader struct {
	configFile
	dir    string
	app    App
	flags  map[string]*kong.Flag // by folded name
	given  map[*kong.Flag]bool   // on the command line or in a variable
	seen   map[string]string     // keys as written, by what they set
	faults []error
}

// applyConfig gives each flag that neither the command line nor a variable set its value from the file.
func applyConfig(path string, parsed *kong.Context, app App) (*configFile, error) {
	if path == "" {
		return new(configFile), nil
	}
	text, err := readText(path)
	if err != nil {
		return nil, usagef("--config must name a TOML file: %w", err)
	}
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		return nil, usageError{syntaxError(path, text, err)}
	}

	r := &configReader{dir: filepath.Dir(path), app: app,
		flags: map[string]*kong.Flag{}, given: map[*kong.Flag]bool{}, seen: map[string]string{}}
	for _, f := range settings(parsed) {
		r.flags[fold(f.Name)] = f
		r.given[f] = len(f.Envs) > 0 && os.Getenv(f.Envs[0]) != ""
	}
	r.flags["natsurl"] = r.flags["nats"] // under [nats], the URL needs a key of its own
	for _, step := range parsed.Path {
		r.given[step.Flag] = true
	}
	r.table("", tree)
	for i, fault := range r.faults {
		r.faults[i] = fmt.Errorf("%s: %w", path, fault)
	}
	if len(r.faults) > 0 {
		return nil, usageError{errors.Join(r.faults...)}
	}
	return &r.configFile, nil
}

// settings are the command's flags that a config file may set.
func settings(parsed *kong.Context) []*kong.Flag {
	return slices.DeleteFunc(slices.Clone(parsed.Selected().Flags), func(f *kong.Flag) bool {
		return f.Name == "config" || f.Name == "check"
	})
}

// keyOf is the spelling of a flag's key that the manual uses.
func keyOf(f *kong.Flag) string {
	return strings.Replace(strings.ReplaceAll(f.Name, "-", "_"), "limits_", "limits.", 1)
}

func syntaxError(path string, text []byte, err error) error {
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	row, column := located.Position()
	var line string // not shown, since it may hold a secret
	if lines := strings.Split(string(text), "\n"); row >= 1 && row <= len(lines) {
		line = lines[row-1]
	}
	var hint string
	switch {
	case strings.Contains(err.Error(), "already"):
	case strings.ContainsAny(line, "\u00a0\u202f\u3000\u200b"):
		hint = "; the line holds a no-break or other unusual space: type it again with plain ones"
	case strings.ContainsAny(line, "“”‘’"):
		hint = `; use straight quotes (")`
	case strings.Contains(line, `\`):
		hint = "; " + backslashHint
	case !strings.ContainsAny(line, `"'[`) || !strings.ContainsAny(line, "=["):
		hint = `; a line is key = value, with text, durations and sizes in quotes, as in hello = "5s"`
	}
	return fmt.Errorf("%s:%d:%d: %s%s", path, row, column, strings.TrimPrefix(err.Error(), "toml: "), hint)
}

const backslashHint = `put a value with backslashes in single quotes, as in 'C:\new'`

func (r *configReader) fail(key, format string, args ...any) {
	r.faults = append(r.faults, fmt.Errorf("%s: %s", key, fmt.Sprintf(format, args...)))
}

// claim reports whether key is the first to set what.
func (r *configReader) claim(what, key string) bool {
	first, again := r.seen[what]
	if again {
		r.fail(key, "it sets the same as %s: keep one of them", first)
	}
	r.seen[what] = key
	return !again
}

func (r *configReader) table(prefix string, table map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key, value := prefix+name, table[name]
		inner, isTable := value.(map[string]any)
		switch flag := r.flags[fold(key)]; {
		case isTable && fold(key) == "games":
			r.games(key, inner)
		case isTable && fold(key) == "queues":
			r.readQueues(key, inner)
		case isTable && fold(key) == "app":
			r.appSection(key, inner)
		case isTable && (len(inner) > 0 || r.isSection(key)):
			r.table(key+".", inner)
		case flag == nil:
			r.unknown(key, name)
		case r.claim(flag.Name, key):
			if err := r.set(flag, value); err != nil {
				r.fail(key, "%v", err)
			}
		}
	}
}

func (r *configReader) isSection(key string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.flags)), func(name string) bool { return strings.HasPrefix(name, fold(key)) })
}

func (r *configReader) unknown(key, name string) {
	var keys []string
	for _, f := range r.flags {
		keys = append(keys, keyOf(f))
	}
	slices.Sort(keys)
	misplaced := slices.IndexFunc(keys, func(k string) bool { return fold(strings.TrimPrefix(k, "limits.")) == fold(name) })
	switch near := nearest(key, keys); {
	case r.flags[fold(name)] != nil:
		r.fail(key, "unknown key: %s belongs at the top of the file, before any [section]", name)
	case misplaced >= 0:
		r.fail(key, "unknown key: %s belongs under [limits]", name)
	case near != "":
		r.fail(key, "unknown key: did you mean %s?", near)
	default:
		r.fail(key, `unknown key: "%s serve --check" lists the keys, and a game's options go under [games.NAME]`, r.app.Name)
	}
}

// set parses a value as its flag would. It checks the value even if the flag overrides it.
func (r *configReader) set(flag *kong.Flag, value any) error {
	items, isList := value.([]any)
	takesList := flag.Target.Kind() == reflect.Slice || flag.Name == "nats"
	if !isList {
		items = []any{value}
	} else if !takesList {
		return errors.New("it takes one value, not a list")
	}
	texts := make([]string, len(items))
	for i, item := range items {
		switch item := item.(type) {
		case string:
			if texts[i] = item; strings.ContainsFunc(item, unicode.IsControl) {
				return errors.New("it holds a control character: " + backslashHint)
			}
		case int64, float64, bool:
			if flag.Target.Kind() == reflect.String && flag.Name != "admin-addr" {
				return errors.New("it takes text: put the value in quotes")
			}
			encoded, _ := json.Marshal(item)
			texts[i] = string(encoded)
		default:
			return fmt.Errorf("it takes text, a number, true or false, not %v", item)
		}
	}
	text := strings.Join(texts, ",")
	switch {
	case flag.Tag.Has("path") && text != "" && !filepath.IsAbs(text):
		text = filepath.Join(r.dir, text)
	case flag.Name == "admin-addr" && text == "false":
		text = off
	case flag.Enum != "":
		if text = strings.ToLower(text); !flag.EnumMap()[text] {
			return fmt.Errorf("%q is not one of %s", text, strings.Join(flag.EnumSlice(), ", "))
		}
	}

	parsed := reflect.New(flag.Target.Type()).Elem()
	scanner := kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: text})
	if err := flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scanner}, parsed); err != nil {
		return err
	}
	if !r.given[flag] {
		flag.Target.Set(parsed)
	}
	return nil
}

// appSection decodes [app] into the user's own struct.
func (r *configReader) appSection(key string, table map[string]any) {
	if r.app.Config == nil {
		r.fail(key, "this program has no settings of its own: remove the section, or set cli.App.Config")
		return
	}
	if !r.claim("app", key) {
		return
	}
	text, err := toml.Marshal(respell(table, reflect.TypeOf(r.app.Config)))
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(r.app.Config)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, e := range unknown.Errors {
			r.fail(key+"."+strings.Join(e.Key(), "."), "unknown key: it is no field of %T", r.app.Config)
		}
	} else if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		r.fail(strings.Join(append([]string{key}, located.Key()...), "."), "%s", strings.TrimPrefix(err.Error(), "toml: "))
	} else if err != nil {
		r.fail(key, "%v", err)
	}
}

// respell renames a table's keys to the fields of t that they fold to.
func respell(table map[string]any, t reflect.Type) map[string]any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return table
	}
	out := maps.Clone(table)
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "" {
			name = field.Name
		}
		for key, value := range table {
			if _, taken := out[name]; fold(key) != fold(name) || taken && key != name {
				continue
			}
			if inner, ok := value.(map[string]any); ok {
				value = respell(inner, field.Type)
			}
			delete(out, key)
			out[name] = value
		}
	}
	return out
}
