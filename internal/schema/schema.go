// Package schema turns Go structs into the one table of fields that drives patches, snapshots,
// hashes and keyframes. It holds no state of a room.
//
// A [Type] is what clients learn: a tree of named fields, which flattens to [Leaf] values.
// A [Layout] binds a Type to the memory of a Go struct.
package schema

import (
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity/fixed"
)

// Game is the schema that a client gets at its join. Messages name a type by its index.
type Game struct {
	Name     string `json:"name"`
	Version  int    `json:"version"`
	Entities []Type `json:"entities"`
	Commands []Type `json:"commands"`
	Events   []Type `json:"events"`
	// Options are the public room options, and Params what a client may pass at its join.
	Options []Field `json:"options"`
	Params  []Field `json:"params"`
}

// Type describes an entity, a command or an event. An entity without fields is never sent.
type Type struct {
	Name   string  `json:"name"`
	Fields []Field `json:"fields"`
	// Held marks a command that states an input's position, so that only the latest one matters.
	Held bool `json:"held,omitempty"`
	// Server marks a command that no client may send.
	Server bool `json:"server,omitempty"`
	// Collider marks an entity that declares a collider.
	Collider bool `json:"collider,omitempty"`
}

// MaxFields bounds a type's top-level fields, so that a field mask suits JavaScript's bit operators.
const MaxFields = 30

// MaxLeaves bounds the values in one type, array elements included.
const MaxLeaves = 1 << 16

// Field is one node of a type's tree.
type Field struct {
	Name string `json:"name,omitempty"`
	Kind Kind   `json:"kind"`
	// Scale is the number of wire steps in one unit, or in a full turn for an angle.
	// A motion's velocity has twice this scale, per second.
	Scale int64 `json:"scale,omitempty"`
	// Threshold is a distance for a vec or a motion, and in radians for an angle.
	Threshold fixed.Num `json:"threshold,omitzero"`
	// Audience holds for all within the field, where another may narrow it.
	Audience Audience   `json:"audience,omitempty"`
	Min      *fixed.Num `json:"min,omitempty"`
	Max      *fixed.Num `json:"max,omitempty"`
	// Client marks an option that a client may set.
	Client bool `json:"client,omitempty"`
	// Len is an array's length, or the most characters in a string.
	Len int `json:"len,omitempty"`
	// List marks an array whose first leaf is a count. Elements past the count read as zero.
	List bool `json:"list,omitempty"`
	// Map marks a list whose elements are structs of a key and a value, in the order of their keys.
	Map    bool    `json:"map,omitempty"`
	Elem   *Field  `json:"elem,omitempty"`
	Fields []Field `json:"fields,omitempty"`

	// The place in a Go struct, relative to the parent. Zero in a schema that came over the wire.
	offset, stride uintptr
	count          Cell
	// tagged is set for a string whose Len comes from its tag.
	tagged     bool
	collection *collection
}

// move shifts the field's place within its parent.
func (f *Field) move(by uintptr) { f.offset, f.count = f.offset+by, f.count.at(by) }

// Kind is the type of a field.
type Kind uint8

// The kinds. Those before Vec are single integers.
const (
	Bool Kind = iota
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Tick
	Ref
	Num
	Angle
	Vec
	Motion
	String
	Array
	Struct
)

var kindNames = []string{
	"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
	"tick", "ref", "num", "angle", "vec", "motion", "string", "array", "struct",
}

func (k Kind) String() string { return kindNames[k] }

// MarshalText gives the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(text []byte) error { return parseName(k, "kind", kindNames, text) }

// Width is the number of integers in a leaf of this kind on the wire: x and y for a Vec;
// x, y and the velocity's x and y for a Motion; none for a String.
func (k Kind) Width() int {
	switch k {
	case Vec:
		return 2
	case Motion:
		return 4
	case String, Array, Struct:
		return 0
	}
	return 1
}

// Whole reports whether values of this kind are plain integers, with no scale.
func (k Kind) Whole() bool { return k < Num }

// Audience says who gets a field. Each audience also gets the fields of those before it.
type Audience uint8

// The audiences.
const (
	Everyone Audience = iota
	Team
	Owner
)

var audienceNames = []string{"everyone", "team", "owner"}

// MarshalText gives the audience's name.
func (a Audience) MarshalText() ([]byte, error) { return []byte(audienceNames[a]), nil }

// UnmarshalText reads an audience's name.
func (a *Audience) UnmarshalText(text []byte) error {
	return parseName(a, "audience", audienceNames, text)
}

func parseName[T ~uint8](dst *T, what string, names []string, text []byte) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("unknown %s %q: use one of %v", what, text, names)
	}
	*dst = T(i)
	return nil
}
