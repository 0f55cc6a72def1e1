package schema

import (
	"encoding/binary"
	"fmt"
	"reflect"
)

// Layout binds a Type to a Go struct. It is immutable, and shared by all rooms.
type Layout struct {
	Type
	Go reflect.Type
	// Sent lists what goes on the wire, in the order of Type.Leaves. Options go by name, and have none.
	Sent []Leaf
	// Cells lists everything that an entity holds, sent or not, starting with id, player and team.
	Cells []Cell
	// MotionCells gives each motion's place in Cells, where it has x, y, the velocity's x and y, and its teleports.
	MotionCells []int
	// Predicted is the game's mark on an entity, a command or an event.
	Predicted bool
	// Refers is set for options that hold a Go slice or map, which a copy of the struct shares.
	Refers bool

	collections bool
	size        uintptr
	runs        []run
	texts       []text
	motions     []uintptr // the offset of each, sent or not
}

// Role is what a struct is used as. It decides which fields are sent, and their default precision.
type Role uint8

// The roles.
const (
	// AsEntity sends tagged fields alone.
	AsEntity Role = iota
	// AsMessage is for a client's command or a join's parameters, and sends every exported field.
	AsMessage
	// AsOptions is like AsMessage, but a field tagged "-" can still be set by the operator.
	AsOptions
	// AsServerMessage is AsMessage for an event or a server command, whose strings hold more by default.
	AsServerMessage
)

// Of reads a struct's fields and tags. Its error names the field and what to use instead.
func Of(t reflect.Type, role Role) (*Layout, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s is not a struct", t)
	}
	l := &Layout{Type: Type{Name: t.Name()}, Go: t, size: t.Size()}
	p := parser{role: role, layout: l}
	if role == AsEntity {
		if err := p.base(t); err != nil {
			return nil, err
		}
	}
	var err error
	if l.Fields, err = p.fields(t, place{where: t.Name(), sent: true, top: true}, tag{}); err != nil {
		return nil, err
	}
	if role == AsOptions {
		return l, nil
	}
	if l.Sent, err = l.Leaves(); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Layout) addCell(c Cell, size uintptr) {
	l.Cells = append(l.Cells, c)
	if n := len(l.runs); n > 0 && l.runs[n-1].offset+l.runs[n-1].size == c.offset {
		l.runs[n-1].size += size
		return
	}
	l.runs = append(l.runs, run{c.offset, size})
}

// Copy returns the memory of a copy of value, which must be the layout's struct or a pointer to one.
func (l *Layout) Copy(value any) (Mem, error) {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() || v.Type() != l.Go {
		return Mem{}, fmt.Errorf("want a %s, not a %T", l.Go, value)
	}
	c := reflect.New(l.Go)
	c.Elem().Set(v)
	return MemOf(c.Interface()), nil
}

// AppendState appends the bytes that stand for the struct in a hash. They leave out padding, so
// they are the same on every little-endian CPU.
func (l *Layout) AppendState(b []byte, m Mem) []byte {
	for _, r := range l.runs {
		b = append(b, r.bytes(m)...)
	}
	for i := range l.texts {
		s := m.text(l.texts[i].offset)
		b = append(binary.LittleEndian.AppendUint32(b, uint32(len(s))), s...)
	}
	return b
}

// Place returns the leaf that says where an entity is: its first top-level Motion, or else its
// first top-level Vec, among the sent fields. It returns nil if there is neither.
func (l *Layout) Place() *Leaf {
	for _, kind := range []Kind{Motion, Vec} {
		for i := range l.Sent {
			if leaf := &l.Sent[i]; l.Fields[leaf.Field].Kind == kind {
				return leaf
			}
		}
	}
	return nil
}
