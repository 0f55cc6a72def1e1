package schema

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"

	"github.com/tickhall/tickhall/entity/fixed"
)

// Leaf is a value that is sent whole: any field but an array or a struct, or a list's count.
//
// A leaf has Kind.Width components. A component's raw value is what the simulation holds (for a
// fixed.Num or Angle its Raw, for a bool 0 or 1), and its wire value is the integer that is sent.
type Leaf struct {
	// Path names the leaf, as in "items[2].kind". A list's count is "items.length".
	Path      string
	Kind      Kind
	Scale     int64
	Threshold fixed.Num
	Audience  Audience
	Min, Max  *fixed.Num
	// Len is the most characters in a string, and the largest value of a list's count. Otherwise 0.
	Len int
	// Field is the index of the top-level field that holds the leaf.
	Field int

	cell   Cell
	guards []guard
}

// A guard hides a list's element while the list is too short to hold it.
type guard struct {
	count Cell
	index int64
}

// Leaves flattens the type's fields, depth first. It checks the tree, which may come from a peer.
func (t *Type) Leaves() ([]Leaf, error) {
	if len(t.Fields) > MaxFields {
		return nil, fmt.Errorf("%s has %d sent fields and the most is %d: group some in a struct", t.Name, len(t.Fields), MaxFields)
	}
	var f flattener
	for i := range t.Fields {
		top := &t.Fields[i]
		f.index = i
		if err := f.add(top, top.Name, 0, Everyone, nil); err != nil {
			return nil, fmt.Errorf("%s.%s: %w", t.Name, top.Name, err)
		}
	}
	return f.leaves, nil
}

type flattener struct {
	leaves []Leaf
	index  int
}

func (fl *flattener) add(f *Field, path string, parent uintptr, audience Audience, guards []guard) error {
	if len(fl.leaves) >= MaxLeaves {
		return fmt.Errorf("more than %d values in one type: use several entities", MaxLeaves)
	}
	at, audience := parent+f.offset, max(audience, f.Audience)
	leaf := Leaf{Path: path, Audience: audience, Field: fl.index, guards: guards}
	switch f.Kind {
	case Struct:
		if len(f.Fields) == 0 {
			return errors.New("a struct without fields")
		}
		for i := range f.Fields {
			if err := fl.add(&f.Fields[i], path+"."+f.Fields[i].Name, at, audience, guards); err != nil {
				return err
			}
		}
	case Array:
		if f.Elem == nil || f.Len < 1 {
			return errors.New("an array without elements")
		}
		count := f.count.at(parent)
		if f.List {
			leaf.Path, leaf.Kind, leaf.Len, leaf.cell = path+".length", Uint32, f.Len, count
			fl.leaves = append(fl.leaves, leaf)
		}
		for i := range f.Len {
			inner := guards
			if f.List {
				inner = append(slices.Clip(guards), guard{count, int64(i)})
			}
			if err := fl.add(f.Elem, path+"["+strconv.Itoa(i)+"]", at+uintptr(i)*f.stride, audience, inner); err != nil {
				return err
			}
		}
	default:
		if !f.Kind.Whole() && f.Kind != String && (f.Scale < 1 || f.Scale > maxScale) {
			return fmt.Errorf("scale %d is not between 1 and %d", f.Scale, maxScale)
		}
		leaf.Kind, leaf.Scale, leaf.Threshold = f.Kind, f.Scale, f.Threshold
		leaf.Min, leaf.Max, leaf.Len = f.Min, f.Max, f.Len
		leaf.cell = f.cell(parent)
		fl.leaves = append(fl.leaves, leaf)
	}
	return nil
}

// cell gives the place of the field's first component.
func (f *Field) cell(parent uintptr) Cell {
	kind := f.Kind
	if kind == Vec || kind == Motion {
		kind = Num
	}
	return Cell{Kind: kind, offset: parent + f.offset}
}

func (l *Leaf) hidden(m Mem) bool {
	for i := range l.guards {
		if g := &l.guards[i]; m.raw(g.count.Kind, g.count.offset) <= g.index {
			return true
		}
	}
	return false
}

// Raw reads component i. Only a Layout's leaves can read or write memory.
func (l *Leaf) Raw(m Mem, i int) int64 {
	if l.guards != nil && l.hidden(m) {
		return 0
	}
	v := m.raw(l.cell.Kind, l.cell.offset+8*uintptr(i))
	if l.Len > 0 {
		return min(v, int64(l.Len))
	}
	return v
}

// SetRaw writes component i.
func (l *Leaf) SetRaw(m Mem, i int, raw int64) { l.cell.component(i).SetRaw(m, raw) }

// Text reads a string. An entity's or event's strings are valid UTF-8 and within Len after a step.
func (l *Leaf) Text(m Mem) string {
	if l.hidden(m) {
		return ""
	}
	return m.text(l.cell.offset)
}

// SetText writes a string.
func (l *Leaf) SetText(m Mem, s string) { l.cell.SetText(m, s) }

// Wire reads component i as it is sent.
func (l *Leaf) Wire(m Mem, i int) int64 { return l.ToWire(i, l.Raw(m, i)) }

// ToWire rounds a raw value of component i to the nearest wire step. An angle is in [0, Scale).
func (l *Leaf) ToWire(i int, raw int64) int64 {
	switch {
	case l.Kind.Whole():
		return raw
	case l.Kind == Angle:
		return l.turn((raw*l.Scale + 1<<31) >> 32)
	}
	return fixed.FromRaw(raw).RoundScaled(l.scale(i))
}

// FromWire gives the raw value that a wire value of component i stands for.
func (l *Leaf) FromWire(i int, wire int64) int64 {
	switch {
	case l.Kind.Whole():
		return wire
	case l.Kind == Angle:
		steps := uint64(l.turn(wire))
		raw, _ := bits.Div64(0, steps<<32+uint64(l.Scale)/2, uint64(l.Scale))
		return int64(uint32(raw))
	}
	return fixed.Ratio(wire, l.scale(i)).Raw()
}

// turn brings an angle's steps into [0, Scale). Nearly all are there already, and a division is slow.
func (l *Leaf) turn(steps int64) int64 {
	if uint64(steps) < uint64(l.Scale) {
		return steps
	}
	return (steps%l.Scale + l.Scale) % l.Scale
}

func (l *Leaf) scale(component int) int64 {
	if component >= 2 {
		return 2 * l.Scale
	}
	return l.Scale
}
