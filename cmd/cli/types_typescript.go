package cli

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tickhall/tickhall/internal/schema"
)

// A typeWriter writes declarations in the shapes that the TypeScript client gives and takes.
type typeWriter struct {
	strings.Builder
	taken map[string]bool
}

func typeScript(g *schema.Game) string {
	w := &typeWriter{taken: map[string]bool{}}
	fmt.Fprintf(w, "// The types of the game %s, rules version %d. Written by the \"types\" command: do not edit.\n", quoted(g.Name), g.Version)
	game := w.name(g.Name, "")

	var index strings.Builder
	for _, group := range []struct {
		key, suffix string
		types       []schema.Type
	}{{"entities", "Entity", g.Entities}, {"events", "Event", g.Events}, {"commands", "Command", g.Commands}} {
		var entries string
		for _, t := range group.types {
			var base string
			if group.key == "entities" {
				base = "  readonly $type: " + quoted(t.Name) + ";\n  readonly id: number;\n  readonly player: number;\n  readonly team: number;\n"
			}
			if t.Server || base != "" && len(t.Fields) == 0 {
				continue
			}
			name := w.name(t.Name, group.suffix)
			if t.Held {
				w.WriteString("\n/** Held input: send it when it changes. */")
			}
			w.declare(name, base, t.Fields, asMap)
			entries += fmt.Sprintf("    %s: %s;\n", property(t.Name), name)
		}
		fmt.Fprintf(&index, "  %s: {\n%s  };\n", group.key, entries)
	}
	if len(g.Options) > 0 {
		w.declare(w.name(game+"Options", ""), "", g.Options, asObject)
	}
	if len(g.Params) > 0 {
		w.declare(w.name(game+"Params", ""), "", g.Params, asObject)
	}
	fmt.Fprintf(w, "\n/** Use it as in client.joinOrCreate<%s>(...). */\nexport interface %[1]s {\n%s}\n", game, index.String())
	return w.String()
}

// name makes an identifier that no other declaration has. Its capital keeps it clear of reserved words.
func (w *typeWriter) name(from, suffix string) string {
	var name string
	for _, word := range strings.FieldsFunc(from, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		name += string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	if !identifier.MatchString(name) {
		name = "_" + name
	}
	if w.taken[name] {
		name += suffix
	}
	for w.taken[name] {
		name += "_"
	}
	w.taken[name] = true
	return name
}

// A mapForm says how a map reaches TypeScript.
type mapForm bool

const (
	asMap    mapForm = false // in entities, events and commands
	asObject mapForm = true  // in options and join parameters, which are plain data
)

func (w *typeWriter) declare(name, base string, fields []schema.Field, form mapForm) {
	if base == "" && len(fields) == 0 {
		fmt.Fprintf(w, "\nexport type %s = { [key: string]: never };\n", name)
		return
	}
	fmt.Fprintf(w, "\nexport interface %s {\n%s%s}\n", name, base, members(fields, "  ", form))
}

func members(fields []schema.Field, indent string, form mapForm) (text string) {
	for i := range fields {
		f := &fields[i]
		if notes := notesOn(f); len(notes) > 0 {
			text += indent + "/** " + strings.Join(notes, " ") + " */\n"
		}
		text += indent + property(f.Name) + ": " + typeOf(f, indent, form) + ";\n"
	}
	return text
}

func typeOf(f *schema.Field, indent string, form mapForm) string {
	const vec = "{ x: number; y: number }"
	switch f.Kind {
	case schema.Bool:
		return "boolean"
	case schema.String:
		return "string"
	case schema.Int64, schema.Uint64:
		return "bigint"
	case schema.Vec:
		return vec
	case schema.Motion:
		return "{ pos: " + vec + "; vel: " + vec + " }"
	case schema.Array:
		if !f.Map {
			return typeOf(f.Elem, indent, form) + "[]"
		}
		value := typeOf(&f.Elem.Fields[1], indent, form)
		if form == asObject {
			return "{ [key: string]: " + value + " }"
		}
		// A game's entity may be named Map, which would hide the built-in type.
		return "globalThis.Map<" + typeOf(&f.Elem.Fields[0], indent, form) + ", " + value + ">"
	case schema.Struct:
		return "{\n" + members(f.Fields, indent+"  ", form) + indent + "}"
	}
	return "number"
}

// notesOn says what a field's TypeScript type does not.
func notesOn(f *schema.Field) (notes []string) {
	switch {
	case f.Kind == schema.Angle:
		notes = []string{"In radians."}
	case f.Kind == schema.Tick:
		notes = []string{"In ticks."}
	case f.Kind == schema.Ref:
		notes = []string{"An entity's ID, or 0 for none in view."}
	case f.Kind == schema.String:
		notes = []string{fmt.Sprintf("At most %d characters.", f.Len)}
	case f.Map:
		notes = slices.Concat([]string{fmt.Sprintf("At most %d entries.", f.Len)}, notesOn(&f.Elem.Fields[1]))
	case f.List:
		notes = slices.Concat([]string{fmt.Sprintf("At most %d items.", f.Len)}, notesOn(f.Elem))
	case f.Kind == schema.Array:
		notes = slices.Concat([]string{fmt.Sprintf("Exactly %d items.", f.Len)}, notesOn(f.Elem))
	}
	if f.Min != nil {
		notes = append(notes, fmt.Sprintf("At least %v.", f.Min))
	}
	if f.Max != nil {
		notes = append(notes, fmt.Sprintf("At most %v.", f.Max))
	}
	if f.Client {
		notes = append(notes, "A client may set it.")
	}
	if who := [...]string{schema.Team: "its team and its owner", schema.Owner: "its owner"}[f.Audience]; who != "" {
		notes = append(notes, "Zero or empty for all but "+who+".")
	}
	return notes
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_]*$`)

func property(name string) string {
	if identifier.MatchString(name) {
		return name
	}
	return quoted(name)
}

func quoted(s string) string {
	text, _ := json.Marshal(s) // a string always encodes
	return string(text)
}
