package patch

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

// A binding joins a Go struct to a type in the server's schema, leaf by leaf. The two may differ, as they do when
// the server is upgraded under a running client.
type binding struct {
	pointer reflect.Type
	shape   *shape
	local   []*schema.Leaf // parallel to shape.leaves; nil where the struct has none of that path and kind
}

type layoutKey struct {
	t    reflect.Type
	role schema.Role
}

var layouts sync.Map // layoutKey to *schema.Layout

// LayoutOf is schema.Of, remembered.
func LayoutOf(t reflect.Type, role schema.Role) (*schema.Layout, error) {
	if l, ok := layouts.Load(layoutKey{t, role}); ok {
		return l.(*schema.Layout), nil
	}
	l, err := schema.Of(t, role)
	if err == nil {
		layouts.Store(layoutKey{t, role}, l)
	}
	return l, err
}

func layoutBehind(pointer reflect.Type, role schema.Role) (*schema.Layout, error) {
	if pointer == nil || pointer.Kind() != reflect.Pointer {
		return nil, fmt.Errorf("want a pointer to a struct, not %v", pointer)
	}
	return LayoutOf(pointer.Elem(), role)
}

// integer reports whether a kind is a plain number, which any other such kind can stand for.
func integer(k schema.Kind) bool { return k >= schema.Int8 && k <= schema.Uint64 }

func (m *Mirror) bind(pointer reflect.Type, s *shape, role schema.Role) (*binding, error) {
	for _, b := range m.bindings {
		if b.pointer == pointer && b.shape == s {
			return b, nil
		}
	}
	layout, err := layoutBehind(pointer, role)
	if err != nil {
		return nil, err
	}
	byPath := make(map[string]*schema.Leaf, len(layout.Sent))
	for i := range layout.Sent {
		byPath[layout.Sent[i].Path] = &layout.Sent[i]
	}
	b := &binding{pointer, s, make([]*schema.Leaf, len(s.leaves))}
	for i, l := range s.leaves {
		if local := byPath[l.Path]; local != nil && (local.Kind == l.Kind || integer(local.Kind) && integer(l.Kind)) {
			b.local[i] = local
		}
	}
	m.bindings = append(m.bindings, b)
	return b, nil
}

// fill overwrites the struct that dst points to if its type has the value's name. A struct that could not be
// registered in a game is a mistake in the program, so it panics.
func (m *Mirror) fill(dst any, v Value, role schema.Role, tick entity.Tick) bool {
	pointer := reflect.TypeOf(dst)
	if pointer != nil && pointer.Kind() == reflect.Pointer && pointer.Elem().Name() != v.shape.Name {
		return false
	}
	b, err := m.bind(pointer, v.shape, role)
	if err != nil {
		panic(fmt.Errorf("cannot read a %s: %w", v.shape.Name, err))
	}
	reflect.ValueOf(dst).Elem().SetZero()
	mem := schema.MemOf(dst)
	for i, local := range b.local {
		switch l := &v.shape.leaves[i]; {
		case local == nil:
		case l.Kind == schema.String:
			local.SetText(mem, v.texts[l.at])
		case l.Kind == schema.Motion:
			motion := l.of(v.values)
			for axis := range 2 {
				local.SetRaw(mem, axis, fixed.Ratio(reckon(motion, axis, tick), subSteps*l.Scale).Raw())
				local.SetRaw(mem, cellVX+axis, l.FromWire(cellVX+axis, motion[cellVX+axis]))
			}
		case local.Len > 0:
			local.SetRaw(mem, 0, min(v.cells[l.at], int64(local.Len)))
		default:
			for c, cell := range l.of(v.values) {
				local.SetRaw(mem, c, l.FromWire(c, cell))
			}
		}
	}
	return true
}

// Read copies an entity into the struct that dst points to, if the mirror holds one of that ID and type.
func (m *Mirror) Read(id entity.ID, dst any) bool {
	e := m.Get(id)
	return e != nil && m.ReadEntity(e, m.tick, dst)
}

// ReadEntity copies e, with its motions reckoned to a tick, if dst points to a struct of its type's name.
func (m *Mirror) ReadEntity(e *Entity, tick entity.Tick, dst any) bool {
	if !m.fill(dst, e.Value, schema.AsEntity, tick) {
		return false
	}
	*dst.(entity.Any).Entity() = e.Base
	return true
}

// ReadEvent copies ev, if dst points to a struct of its type's name.
func (m *Mirror) ReadEvent(ev Event, dst any) bool {
	return m.fill(dst, ev.Value, schema.AsMessage, ev.Tick)
}

// Options decodes the room's public options into the struct that dst points to. The other fields become zero.
func (m *Mirror) Options(dst any) error {
	pointer := reflect.TypeOf(dst)
	layout, err := layoutBehind(pointer, schema.AsOptions)
	if err != nil {
		return err
	}
	if m.decoded == nil || reflect.TypeOf(m.decoded) != pointer {
		fresh := reflect.New(layout.Go).Interface()
		if err := layout.AssignJSON(schema.MemOf(fresh), m.options, schema.FromLog); err != nil {
			return fmt.Errorf("the room's options: %w", err)
		}
		m.decoded = fresh
	}
	reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(m.decoded).Elem())
	layout.Renew(schema.MemOf(dst))
	return nil
}

// Command encodes a command as the server's schema has it, appending its values to buf. The value points to a struct.
// Fields that the struct lacks are sent as zero, and fields that the server lacks are not sent.
func (m *Mirror) Command(buf []byte, name string, value any) (wire.Command, *schema.Type, error) {
	index := slices.IndexFunc(m.commands, func(s *shape) bool { return s.Name == name })
	if index < 0 {
		var names []string
		for _, s := range m.commands {
			if !s.Server {
				names = append(names, s.Name)
			}
		}
		return wire.Command{}, nil, fmt.Errorf("the game has no command %q: use one of %v", name, names)
	}
	s := m.commands[index]
	b, err := m.bind(reflect.TypeOf(value), s, schema.AsMessage)
	if err != nil {
		return wire.Command{}, nil, fmt.Errorf("command %q: %w", name, err)
	}
	mem, out := schema.MemOf(value), run{b: buf}
	for i, local := range b.local {
		l := &s.leaves[i]
		if l.Kind == schema.String {
			text := ""
			if local != nil {
				text = local.Text(mem)
			}
			out.b, out.n = pack.AppendString(out.b, string([]rune(text))), out.n+1
		}
		for c := range l.Kind.Width() {
			n := int64(0)
			if local != nil {
				n = l.ToWire(c, local.Raw(mem, c))
			}
			switch l.Kind {
			case schema.Bool:
				out.bool(n != 0)
			case schema.Uint64:
				out.b, out.n = pack.AppendUint(out.b, uint64(n)), out.n+1
			default:
				out.int(n)
			}
		}
	}
	return wire.Command{Type: index, N: out.n, Values: out.b}, s.Type, nil
}
