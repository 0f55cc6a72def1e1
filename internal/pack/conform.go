package pack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A conformer copies an encoded value between the protocol's form and the msgpack library's, led by its Go type.
//
// On the way in, it lets through only what the library decodes safely and exactly. Left alone, the library allocates
// what a length claims, nests without end, truncates an integer, refuses a whole float, and names no field in an error.
// On the way out, it turns JSON text into its value, a nil list into an empty one, and any string into valid UTF-8.
type conformer struct {
	Reader
	outward bool
}

var (
	rawType       = reflect.TypeFor[Raw]()
	jsonMarshaler = reflect.TypeFor[json.Marshaler]()
)

// value appends the next value, which is a t. On the way out, v is what it was encoded from, to tell what an interface
// holds. On the way in there is none.
func (c *conformer) value(b []byte, t reflect.Type, v reflect.Value, depth int) []byte {
	switch {
	case t.Kind() == reflect.Pointer && c.Nil():
		return AppendNil(b)
	case t.Kind() == reflect.Pointer:
		return c.value(b, t.Elem(), reflect.Indirect(v), depth)
	case t.Kind() == reflect.Interface && v.IsValid() && !v.IsNil():
		return c.value(b, v.Elem().Type(), v.Elem(), depth)
	case t.Kind() == reflect.Interface, t == rawType:
		return append(b, c.rawAt(depth)...)
	case t.Implements(jsonMarshaler):
		return c.jsonText(b, depth)
	case c.Nil():
		return c.empty(b, t)
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return AppendBool(b, c.Bool())
	case zero.CanInt():
		n := c.Int()
		c.mustFit(n, t, t.OverflowInt(n))
		return AppendInt(b, n)
	case zero.CanUint():
		n := c.Uint()
		c.mustFit(n, t, t.OverflowUint(n))
		return AppendUint(b, n)
	case t.Kind() == reflect.Float64:
		return AppendFloat(b, c.Float())
	case t.Kind() == reflect.String:
		return AppendString(b, string(c.text()))
	case isBytes(t):
		return AppendBytes(b, c.Bytes())
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return c.list(b, t, v, depth)
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return c.pairs(b, t, v, depth)
	}
	c.Fail(fmt.Errorf("a message cannot hold a %v", t))
	return b
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func (c *conformer) mustFit(n any, t reflect.Type, overflows bool) {
	if overflows {
		c.Fail(fmt.Errorf("%d does not fit %v", n, t.Kind()))
	}
}

// text aliases the input where it can, since most of a message's strings are keys, which nobody keeps.
func (c *conformer) text() []byte {
	if !c.outward {
		return c.StringBytes()
	}
	text := c.uncheckedString()
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

// jsonText converts a value that the library takes for binary data: its JSON text.
func (c *conformer) jsonText(b []byte, depth int) []byte {
	if c.Nil() {
		return AppendNil(b)
	}
	if !c.outward {
		return AppendBytes(b, c.json(nil, depth))
	}
	text := c.Bytes()
	if len(text) == 0 {
		return AppendNil(b)
	}
	b, err := AppendJSON(b, text)
	c.Fail(err)
	return b
}

// empty appends what stands for a nil t.
func (c *conformer) empty(b []byte, t reflect.Type) []byte {
	switch {
	case !c.outward:
		return AppendNil(b)
	case isBytes(t):
		return AppendBytes(b, nil)
	case t.Kind() == reflect.Map:
		return AppendMap(b, 0)
	}
	return AppendArray(b, 0)
}

func (c *conformer) list(b []byte, t reflect.Type, v reflect.Value, depth int) []byte {
	n := c.Array()
	if t.Kind() == reflect.Array && n != t.Len() {
		c.Fail(fmt.Errorf("want %d elements, got %d", t.Len(), n))
	}
	b = AppendArray(b, n)
	for i := 0; i < n && c.within(depth); i++ {
		var element reflect.Value
		if v.IsValid() {
			element = v.Index(i)
		}
		b = c.value(b, t.Elem(), element, depth+1)
	}
	return b
}

func (c *conformer) pairs(b []byte, t reflect.Type, v reflect.Value, depth int) []byte {
	start, kept, fields := len(b), 0, fieldsOf(t)
	for n := c.Map(); n > 0 && c.within(depth); n-- {
		key := c.text()
		if c.err != nil {
			break
		}
		m, known := fields[string(key)]
		if t.Kind() == reflect.Map {
			m, known = member{typ: t.Elem()}, true
		}
		// On the way in, nil is as good as absent.
		if !known || c.Peek() == Nil && (m.omitNil || !c.outward) {
			c.rawAt(depth + 1)
		} else {
			b, kept = c.value(AppendString(b, string(key)), m.typ, m.of(v, key), depth+1), kept+1
		}
		if c.err != nil {
			c.err = fmt.Errorf("%.64s: %w", key, c.err)
		}
	}
	var head [5]byte
	return slices.Insert(b, start, AppendMap(head[:0], kept)...)
}

// A member is a struct's field or a map's element.
type member struct {
	typ   reflect.Type
	index []int
	// omitNil is for the tag omitzero, which the library does not know.
	omitNil bool
}

func (m member) of(parent reflect.Value, key []byte) reflect.Value {
	switch parent.Kind() {
	case reflect.Struct:
		return parent.FieldByIndex(m.index)
	case reflect.Map:
		return parent.MapIndex(reflect.ValueOf(string(key)).Convert(parent.Type().Key()))
	}
	return reflect.Value{}
}

var members sync.Map // a struct's reflect.Type to map[string]member

// fieldsOf gives a struct's fields by key, and nil for a map.
func fieldsOf(t reflect.Type) map[string]member {
	if t.Kind() == reflect.Map {
		return nil
	}
	cached, ok := members.Load(t)
	if !ok {
		byKey := map[string]member{}
		for _, f := range reflect.VisibleFields(t) {
			if tag := strings.Split(f.Tag.Get("json"), ","); f.IsExported() && !f.Anonymous {
				byKey[cmp.Or(tag[0], f.Name)] = member{f.Type, f.Index, slices.Contains(tag[1:], "omitzero")}
			}
		}
		cached, _ = members.LoadOrStore(t, byKey)
	}
	return cached.(map[string]member)
}
