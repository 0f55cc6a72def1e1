package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
)

// MaxItems bounds a Go slice or map, which only options may hold.
const MaxItems = 4096

// A collection is an entity.List, an entity.Map, or a Go slice or map. To clients each is a list, and the elements
// of a map are structs of a key and a value.
type collection struct {
	// item is the type of an element.
	item reflect.Type
	// native is the type of a Go slice or map, and is nil for the others, which lie in the struct itself.
	native reflect.Type
}

// bounded returns the entity.List that stores t, if t is a List or a Map or is defined as one.
func bounded(t reflect.Type) (list reflect.Type, isMap bool) {
	if t.Kind() != reflect.Struct || t.NumField() == 0 || t.Field(0).PkgPath != baseType.PkgPath() {
		return nil, false
	}
	switch first := t.Field(0); first.Name {
	case "_":
		return t, false
	case "entries":
		return first.Type, true
	}
	return nil, false
}

// bounded reads an entity.List or an entity.Map.
func (p *parser) bounded(list reflect.Type, isMap bool, at place, tg tag) (Field, error) {
	item, length, array := list.Field(0).Type.Elem(), list.Field(1), list.Field(2)
	if array.Type.Kind() != reflect.Array || array.Type.Len() == 0 || array.Type.Elem() != item {
		return Field{}, fmt.Errorf("%s: the last type argument must be an array of the items, as in entity.List[Item, [4]Item] "+
			"or entity.Map[K, V, [4]entity.Entry[K, V]], not %s", at.where, array.Type)
	}
	f := Field{
		Kind: Array, List: true, Map: isMap, Len: array.Type.Len(), collection: &collection{item: item},
		offset: array.Offset, stride: item.Size(), count: Cell{Kind: Uint32, offset: length.Offset},
	}
	p.layout.addCell(Cell{Path: at.path + ".length", Kind: Uint32, Most: int64(f.Len), offset: at.offset + length.Offset}, 4)
	at.offset, at.inList = at.offset+array.Offset, true
	err := p.elements(&f, item, at, tg)
	return f, err
}

// native reads a Go slice or map. Its elements lie outside the struct, so they add no cells to the layout.
func (p *parser) native(t reflect.Type, at place, tg tag) (Field, error) {
	if at.inList {
		return Field{}, fmt.Errorf("%s: an entity.List or entity.Map cannot hold a %s: make the outer one a slice or a map", at.where, t)
	}
	if slices.Contains(at.within, t) {
		return Field{}, fmt.Errorf("%s: %s holds itself: refer to other items by their key or index", at.where, t)
	}
	f := Field{Kind: Array, List: true, Map: t.Kind() == reflect.Map, Len: MaxItems, collection: &collection{t.Elem(), t}}
	if f.Map {
		f.collection.item = reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Value", Type: t.Elem()}})
	}
	p.layout.Refers = true
	inner := parser{role: p.role, layout: &Layout{}}
	at.within, at.offset = append(slices.Clip(at.within), t), 0
	elem, err := inner.element(&f, f.collection.item, at, tg)
	f.Elem = &elem
	return f, err
}

// element reads one element, of type t, of the array f. The tag of a map applies to its values.
func (p *parser) element(f *Field, t reflect.Type, at place, tg tag) (Field, error) {
	if !f.Map {
		return p.value(t, at, tg)
	}
	kind, err := kindOf(t.Field(0).Type)
	if err == nil && (kind == Bool || !kind.Whole() && kind != String) {
		err = errors.New("use a string, a sized integer or an entity.ID")
	}
	if err != nil {
		return Field{}, fmt.Errorf("%s: the map's key: %w", at.where, err)
	}
	var keyTag tag
	if kind == String {
		longest := fixed.Int(entity.MaxKeyLength)
		keyTag.max = &longest
	}
	entry := Field{Kind: Struct}
	for i, tg := range []tag{keyTag, tg} {
		sf, in := t.Field(i), at
		in.path, in.offset = at.path+"."+wireName(sf.Name), at.offset+sf.Offset
		part, err := p.value(sf.Type, in, tg)
		if err != nil {
			return entry, err
		}
		part.Name = wireName(sf.Name)
		part.move(sf.Offset)
		entry.Fields = append(entry.Fields, part)
	}
	return entry, nil
}

// items returns a slice with a shallow copy of each of a collection's elements, in order.
func (f *Field) items(m Mem, parent uintptr) reflect.Value {
	c := f.collection
	items := reflect.MakeSlice(reflect.SliceOf(c.item), 0, 0)
	if c.native == nil {
		n := int(min(f.count.at(parent).Raw(m), int64(f.Len)))
		return reflect.AppendSlice(items, m.value(parent+f.offset, reflect.ArrayOf(f.Len, c.item)).Slice(0, n))
	}
	v := m.value(parent+f.offset, c.native)
	if !f.Map {
		return reflect.AppendSlice(items, v)
	}
	for key, value := range v.Seq2() {
		entry := reflect.New(c.item).Elem()
		entry.Field(0).Set(key)
		entry.Field(1).Set(value)
		items = reflect.Append(items, entry)
	}
	return byKey(items)
}

// setItems makes items, of which there are at most f.Len, the whole of a collection. It writes to no slice or map
// that the struct held before, so a shallow copy of a struct can be assigned to.
func (f *Field) setItems(m Mem, parent uintptr, items reflect.Value) {
	if f.Map {
		items = byKey(items)
	}
	switch c := f.collection; {
	case c.native == nil:
		array := m.value(parent+f.offset, reflect.ArrayOf(f.Len, c.item))
		array.SetZero()
		f.count.at(parent).SetRaw(m, int64(reflect.Copy(array, items)))
	case f.Map:
		v := reflect.MakeMapWithSize(c.native, items.Len())
		for _, entry := range items.Seq2() {
			v.SetMapIndex(entry.Field(0), entry.Field(1))
		}
		m.value(parent+f.offset, c.native).Set(v)
	default:
		m.value(parent+f.offset, c.native).Set(items.Slice3(0, items.Len(), items.Len()))
	}
}

// byKey sorts a map's entries. Of those with the same key it keeps the last.
func byKey(entries reflect.Value) reflect.Value {
	var order []reflect.Value
	for _, entry := range entries.Seq2() {
		order = append(order, entry)
	}
	compare := func(a, b reflect.Value) int {
		switch a, b = a.Field(0), b.Field(0); {
		case a.CanInt():
			return cmp.Compare(a.Int(), b.Int())
		case a.CanUint():
			return cmp.Compare(a.Uint(), b.Uint())
		}
		return cmp.Compare(a.String(), b.String())
	}
	slices.Reverse(order)
	slices.SortStableFunc(order, compare)
	order = slices.CompactFunc(order, func(a, b reflect.Value) bool { return compare(a, b) == 0 })
	return reflect.Append(reflect.MakeSlice(entries.Type(), 0, len(order)), order...)
}

func memOfItem(item reflect.Value) Mem { return MemOf(item.Addr().Interface()) }

// Renew gives each collection in a struct a fresh copy of its elements. Afterwards the struct shares no slice or map
// with another, the places past the end of a List are zero, and a Map is in order and has no key twice.
func (l *Layout) Renew(m Mem) {
	if !l.collections {
		return
	}
	for i := range l.Fields {
		l.Fields[i].renew(m, 0)
	}
}

func (f *Field) renew(m Mem, parent uintptr) {
	switch at := parent + f.offset; {
	case f.collection != nil:
		items := f.items(m, parent)
		for _, item := range items.Seq2() {
			f.Elem.renew(memOfItem(item), 0)
		}
		f.setItems(m, parent, items)
	case f.Kind == Array:
		for i := range f.Len {
			f.Elem.renew(m, at+uintptr(i)*f.stride)
		}
	default:
		for i := range f.Fields {
			f.Fields[i].renew(m, at)
		}
	}
}
