// Package gdscript writes a game's types as one script for the Godot add-on.
package gdscript

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tickhall/tickhall/internal/schema"
)

// reserved has the words that cannot name a property: the language's, Object's and the add-on's own.
const reserved = `and as assert await bool break breakpoint class class_name const continue elif else enum extends false
float for func if in int is match namespace not null or pass preload return self signal static super trait true var
void when while yield
call callv connect disconnect free get init_ref new notification reference script set to_string tr unreference
all destroyed field fields get_position has_changed id mine of on player previous room send spawned team type`

// A scope makes identifiers that differ from each other.
type scope map[string]bool

func (s scope) claim(name string) string {
	if name == "" || name[0] >= '0' && name[0] <= '9' {
		name = "n" + name
	}
	for s[name] {
		name += "_"
	}
	s[name] = true
	return name
}

// Names are kept to ASCII, since Godot refuses letters that could be taken for others.
var words = regexp.MustCompile(`[A-Z]*[a-z0-9]+|[A-Z]+`)

func pascal(name string) (joined string) {
	for _, word := range words.FindAllString(name, -1) {
		joined += strings.ToUpper(word[:1]) + word[1:]
	}
	return joined
}

func snake(name string) string {
	return strings.ToLower(strings.Join(words.FindAllString(name, -1), "_"))
}

func quoted(s string) string {
	text, _ := json.Marshal(s) // A string always encodes.
	return string(text)
}

type writer struct {
	notes                 func(*schema.Field) []string
	names                 scope
	kinds, classes, types strings.Builder
}

// Types returns the script. The sentences that notes gives for a field become its comment.
func Types(g *schema.Game, notes func(*schema.Field) []string) string {
	// A class may not have the name of one of the engine's or the project's, so each gets a suffix.
	w := &writer{notes: notes, names: scope{"InputEvent": true, "TickhallEntity": true, "TickhallGame": true}}
	game := w.names.claim(pascal(g.Name) + "Game")
	for _, t := range g.Entities {
		if len(t.Fields) > 0 {
			w.entity(t)
		}
	}
	for _, t := range g.Commands {
		if !t.Server {
			w.command(t)
		}
	}
	for _, t := range g.Events {
		w.open("event "+t.Name, pascal(t.Name), "Event", t.Fields)
		fmt.Fprintf(&w.types, "\n\tstatic func on(world: TickhallWorld) -> Signal:\n\t\treturn world.events(%s)\n", quoted(t.Name))
	}
	return fmt.Sprintf(`class_name %s
extends TickhallGame
## The types of the game %s, rules version %d. Written by the "types" command: do not edit.

@warning_ignore_start("shadowed_global_identifier", "shadowed_variable", "shadowed_variable_base_class")


func _init() -> void:
	_game = %[2]s
	_kinds = {
%[4]s	}
	_classes = {
%[5]s	}
%[6]s`, game, quoted(g.Name), g.Version, &w.kinds, &w.classes, &w.types)
}

func (w *writer) entity(t schema.Type) {
	class, _ := w.open("entity "+t.Name, pascal(t.Name), "Entity", t.Fields)
	fmt.Fprintf(&w.types, `
	static func of(world: TickhallWorld) -> TickhallEntities:
		return world.of(%[1]s)

	static func all(world: TickhallWorld) -> Array[%[2]s]:
		return Array(of(world).all(), TYPE_OBJECT, &"RefCounted", %[2]s)

	static func mine(world: TickhallWorld) -> %[2]s:
		return world.mine(%[1]s)
`, quoted(t.Name), class)
}

func (w *writer) command(t schema.Type) {
	_, properties := w.open("command "+t.Name, pascal(t.Name), "Command", t.Fields)
	parameters, entries := "room: TickhallRoom", []string{}
	for i, p := range properties {
		parameters += ", " + p.name + ": " + p.typ
		entries = append(entries, quoted(t.Fields[i].Name)+": "+p.name)
	}
	w.types.WriteString("\n")
	if t.Held {
		w.types.WriteString("\t## Held input: send it on every frame, and it goes when it changes.\n")
	}
	fmt.Fprintf(&w.types, "\tstatic func send(%s) -> TickhallResult:\n\t\treturn room.send(%s, {%s})\n",
		parameters, quoted(t.Name), strings.Join(entries, ", "))
}

type property struct{ name, typ string }

// open writes the classes of any structs within the fields, and then a class up to its last property.
func (w *writer) open(path, stem, suffix string, fields []schema.Field) (class string, properties []property) {
	class = w.names.claim(stem + suffix)
	if suffix != "Struct" {
		w.kind(path, "type")
	}
	fmt.Fprintf(&w.classes, "\t\t%s: %s,\n", quoted(path), class)
	taken := scope{}
	for word := range strings.FieldsSeq(reserved) {
		taken[word] = true
	}
	for i := range fields {
		f := &fields[i]
		properties = append(properties, property{taken.claim(snake(f.Name)), w.typeOf(f, path+"."+f.Name, stem+pascal(f.Name))})
	}
	base := "TickhallRecord"
	if suffix == "Entity" {
		base = "TickhallEntity"
	}
	fmt.Fprintf(&w.types, "\n\nclass %s:\n\textends %s\n", class, base)
	for i, p := range properties {
		w.types.WriteString("\n")
		if notes := w.notes(&fields[i]); len(notes) > 0 {
			fmt.Fprintf(&w.types, "\t## %s\n", strings.Join(notes, " "))
		}
		fmt.Fprintf(&w.types, "\tvar %s: %s:\n\t\tget:\n\t\t\treturn field(%s)\n\t\tset(value):\n\t\t\tfields[%[3]s] = value\n",
			p.name, p.typ, quoted(fields[i].Name))
	}
	return class, properties
}

func (w *writer) kind(path, kind string) {
	fmt.Fprintf(&w.kinds, "\t\t%s: %s,\n", quoted(path), quoted(kind))
}

var leafTypes = map[schema.Kind]string{
	schema.Bool: "bool", schema.String: "String", schema.Num: "float", schema.Angle: "float",
	schema.Vec: "Vector2", schema.Motion: "TickhallMotion",
}

// typeOf also records the field's kind, and writes the classes that its type needs.
func (w *writer) typeOf(f *schema.Field, path, stem string) string {
	if f.Map {
		w.kind(path, "map")
		w.kind(path+"[]", "struct")
		key := w.typeOf(&f.Elem.Fields[0], path+"[].key", stem)
		return "Dictionary[" + key + ", " + element(w.typeOf(&f.Elem.Fields[1], path+"[].value", stem)) + "]"
	}
	w.kind(path, f.Kind.String())
	switch {
	case f.Kind == schema.Array:
		return "Array[" + element(w.typeOf(f.Elem, path+"[]", stem)) + "]"
	case f.Kind == schema.Struct:
		return w.structure(f, path, stem)
	case leafTypes[f.Kind] != "":
		return leafTypes[f.Kind]
	}
	return "int"
}

// structure gives each field a zero, so that a struct made for a command can be filled in place.
func (w *writer) structure(f *schema.Field, path, stem string) string {
	class, properties := w.open(path, stem, "Struct", f.Fields)
	if len(properties) > 0 {
		w.types.WriteString("\n\tfunc _init() -> void:\n")
	}
	for _, p := range properties {
		zero, ok := zeros[element(p.typ)]
		if !ok {
			zero = p.typ + ".new()"
		}
		fmt.Fprintf(&w.types, "\t\t%s = %s\n", p.name, zero)
	}
	return class
}

var zeros = map[string]string{
	"bool": "false", "String": `""`, "int": "0", "float": "0.0", "Vector2": "Vector2.ZERO", "Array": "[]", "Dictionary": "{}",
}

// element drops the inner type of a collection, since GDScript cannot nest them.
func element(typ string) string {
	outer, _, _ := strings.Cut(typ, "[")
	return outer
}
