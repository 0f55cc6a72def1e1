package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
)

var (
	baseType         = reflect.TypeFor[entity.Base]()
	motionType       = reflect.TypeFor[entity.Motion]()
	jumpsOffset      = motionType.Field(2).Offset
	teleportedOffset = motionType.Field(3).Offset

	namedKinds = map[reflect.Type]Kind{
		reflect.TypeFor[entity.ID]():   Ref,
		reflect.TypeFor[entity.Tick](): Tick,
		reflect.TypeFor[fixed.Num]():   Num,
		reflect.TypeFor[fixed.Angle](): Angle,
		reflect.TypeFor[fixed.Vec]():   Vec,
		motionType:                     Motion,
	}
	plainKinds = map[reflect.Kind]Kind{
		reflect.Bool: Bool, reflect.String: String, reflect.Array: Array, reflect.Struct: Struct,
		reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
		reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
	}
	components = map[Kind][]string{Vec: {".x", ".y"}, Motion: {".pos.x", ".pos.y", ".vel.x", ".vel.y"}}
)

func kindOf(t reflect.Type) (Kind, error) {
	if k, ok := namedKinds[t]; ok {
		return k, nil
	}
	if list, _ := bounded(t); list != nil {
		return Array, nil
	}
	if t.PkgPath() == "time" {
		return 0, fmt.Errorf("%s is wall-clock time, which a replay does not have: use sim.Tick", t)
	}
	if k, ok := plainKinds[t.Kind()]; ok {
		return k, nil
	}
	fix := "cannot be hashed or saved: use bool, sized integers, the fixed types, strings, arrays and structs"
	switch t.Kind() {
	case reflect.Float32, reflect.Float64:
		fix = "rounds differently from one CPU to another: use fixed.Num"
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		fix = "differs in size from one CPU to another: use int32, uint32 or another sized integer"
	case reflect.Slice:
		fix = "has no bound: use an array, or an entity.List"
	case reflect.Map:
		fix = "has no order: use an entity.Map, or one entity for each item"
	case reflect.Pointer, reflect.Interface:
		fix = "points outside the struct: use entity.ID"
	}
	return 0, fmt.Errorf("%s %s", t, fix)
}

// A parser walks a Go struct once. It returns the tree of sent fields, and adds every cell to the layout.
type parser struct {
	role   Role
	layout *Layout
	paths  map[string]bool
}

// A place is where the walk stands.
type place struct {
	where  string  // in Go's names, for messages
	path   string  // in wire names
	offset uintptr // from the start of the outermost struct
	sent   bool
	top    bool
	// borrowed is set within a struct that may also serve as a command or as options, and carry their tags.
	borrowed bool
	inList   bool           // within an entity.List or Map
	within   []reflect.Type // the Go slices and maps around the place
}

func (p *parser) base(t reflect.Type) error {
	if t.NumField() == 0 || t.Field(0).Type != baseType || !t.Field(0).Anonymous {
		return fmt.Errorf("%s must embed entity.Base as its first field", t.Name())
	}
	p.paths = map[string]bool{}
	for i, kind := range []Kind{Ref, Uint32, Uint8} {
		f := baseType.Field(i)
		p.layout.addCell(Cell{Path: wireName(f.Name), Kind: kind, offset: f.Offset}, f.Type.Size())
		p.paths[wireName(f.Name)] = true
	}
	return nil
}

func (p *parser) fields(t reflect.Type, at place, outer tag) ([]Field, error) {
	if p.paths == nil {
		p.paths = map[string]bool{}
	}
	fields := []Field{}
	counts := map[string]bool{}
	for sf := range t.Fields() {
		tg, _ := parseTag(sf.Tag.Lookup("sync"))
		counts[tg.count] = true
	}
	for sf := range t.Fields() {
		if sf.Name == "_" || p.role == AsEntity && sf.Type == baseType && at.offset+sf.Offset == 0 {
			continue
		}
		in := at
		in.where, in.offset, in.borrowed = at.where+"."+sf.Name, at.offset+sf.Offset, p.role == AsEntity && t != p.layout.Go
		tg, err := parseTag(sf.Tag.Lookup("sync"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", in.where, err)
		}
		tg.threshold, tg.precision = cmp.Or(tg.threshold, outer.threshold), cmp.Or(tg.precision, outer.precision)
		if kind, err := kindOf(sf.Type); err == nil && kind == Struct && sf.Anonymous && !tg.present {
			promoted, err := p.fields(sf.Type, in, tg)
			if err != nil {
				return nil, err
			}
			for _, f := range promoted {
				f.move(sf.Offset)
				fields = append(fields, f)
			}
			continue
		}
		in.sent = at.sent && p.sends(sf, tg, counts[sf.Name])
		f, err := p.member(t, sf, in, tg, outer)
		if err != nil {
			return nil, err
		}
		if in.sent {
			fields = append(fields, f)
		}
	}
	return fields, nil
}

func (p *parser) sends(sf reflect.StructField, tg tag, isCount bool) bool {
	if p.role == AsEntity || isCount {
		return tg.present && !tg.skip
	}
	return sf.IsExported() && (!tg.skip || p.role == AsOptions)
}

// member reads one named field of the struct parent.
func (p *parser) member(parent reflect.Type, sf reflect.StructField, at place, tg, outer tag) (Field, error) {
	fail := func(err error) (Field, error) { return Field{}, fmt.Errorf("%s: %w", at.where, err) }
	name := cmp.Or(tg.name, wireName(sf.Name))
	if at.path != "" {
		at.path += "."
	}
	at.path += name
	switch {
	case p.paths[at.path]:
		return fail(fmt.Errorf("the name %q is taken, by another field or by entity.Base: choose another", name))
	case tg.audience != Everyone && p.role != AsEntity:
		return fail(errors.New("audience goes on the fields of an entity only"))
	case tg.client && !at.borrowed && (!at.top || p.role != AsOptions || tg.skip):
		return fail(errors.New("client goes on top-level, public options only"))
	case p.role == AsOptions && !sf.IsExported():
		return fail(errors.New(`a log would not record an unexported option: export it, with the tag sync:"-" to hide it from clients`))
	case tg.skip && p.role == AsOptions && !at.top:
		return fail(errors.New(`"-" hides top-level options only`))
	}
	p.paths[at.path] = true
	at.top = false
	first := len(p.layout.Cells)
	f, err := p.value(sf.Type, at, tg)
	if err != nil {
		return f, err
	}
	for i := first; tg.skip && i < len(p.layout.Cells); i++ {
		p.layout.Cells[i].Secret = true
	}
	if (f.Kind.Whole() || f.Kind == String) && (tg.threshold != outer.threshold || tg.precision != outer.precision) {
		return fail(fmt.Errorf("a %s is always exact: drop threshold and precision, or use fixed.Num", f.Kind))
	}
	f.Name, f.Audience, f.Client = name, tg.audience, tg.client && !at.borrowed
	f.move(sf.Offset)
	if tg.skip {
		f.Audience = Owner
	}
	if tg.count != "" {
		count, ok := parent.FieldByName(tg.count)
		if !ok || len(count.Index) > 1 || sf.Type.Kind() != reflect.Array {
			return fail(fmt.Errorf("count=%s must be on an array, and name a field of the same struct", tg.count))
		}
		kind, err := kindOf(count.Type)
		if err != nil || kind < Uint8 || kind > Uint32 || kind.Check(int64(f.Len)) != nil {
			return fail(fmt.Errorf("the count %s must be a uint8, uint16 or uint32 that can hold %d", tg.count, f.Len))
		}
		f.List, f.count = true, Cell{Kind: kind, offset: count.Offset}
	}
	return f, nil
}

func (p *parser) value(t reflect.Type, at place, tg tag) (f Field, err error) {
	fail := func(err error) (Field, error) { return Field{}, fmt.Errorf("%s: %w", at.where, err) }
	if p.role == AsOptions && (t.Kind() == reflect.Slice || t.Kind() == reflect.Map) {
		p.layout.collections = true
		return p.native(t, at, tg)
	}
	if f.Kind, err = kindOf(t); err != nil {
		return fail(err)
	}
	if len(p.layout.Cells) >= MaxLeaves {
		return fail(fmt.Errorf("more than %d values in one type: use several entities", MaxLeaves))
	}
	switch f.Kind {
	case Struct:
		if tg.min != nil || tg.max != nil {
			return fail(errors.New("put min and max on the struct's own fields"))
		}
		if f.Fields, err = p.fields(t, at, tg); err == nil && at.sent && len(f.Fields) == 0 {
			return fail(fmt.Errorf("none of the fields of %s is sent: export them and give them sync tags", t))
		}
		return f, err
	case Array:
		if list, isMap := bounded(t); list != nil {
			p.layout.collections = true
			return p.bounded(list, isMap, at, tg)
		}
		f.Len, f.stride = t.Len(), t.Elem().Size()
		err := p.elements(&f, t.Elem(), at, tg)
		return f, err
	case Motion:
		if p.role != AsEntity {
			return fail(errors.New("only an entity can hold a Motion: use fixed.Vec"))
		}
	}
	if err := tg.describe(&f, p.role, at.borrowed); err != nil {
		return fail(err)
	}
	p.addCells(&f, at, t.Size())
	return f, nil
}

// elements reads each element, of type t, of the array f.
func (p *parser) elements(f *Field, t reflect.Type, at place, tg tag) error {
	for i := range f.Len {
		in := at
		in.path, in.offset = at.path+"["+strconv.Itoa(i)+"]", at.offset+uintptr(i)*f.stride
		elem, err := p.element(f, t, in, tg)
		if err != nil {
			return err
		}
		f.Elem = &elem
	}
	return nil
}

func (p *parser) addCells(f *Field, at place, size uintptr) {
	l, cell := p.layout, Cell{Path: at.path, Kind: f.Kind, offset: at.offset}
	switch f.Kind {
	case String:
		l.Cells, l.texts = append(l.Cells, cell), append(l.texts, text{cell, f.Len, f.tagged})
	case Vec, Motion:
		for i, suffix := range components[f.Kind] {
			l.addCell(Cell{Path: at.path + suffix, Kind: Num, offset: at.offset + 8*uintptr(i)}, 8)
		}
		if f.Kind == Motion {
			l.addCell(Cell{Path: at.path + ".jumps", Kind: Uint32, offset: at.offset + jumpsOffset}, 4)
			l.motions, l.MotionCells = append(l.motions, at.offset), append(l.MotionCells, len(l.Cells)-5)
		}
	default:
		l.addCell(cell, size)
	}
}
