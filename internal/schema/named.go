package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tickhall/tickhall/entity/fixed"
)

// Export gives the sent fields by name, ready for encoding/json, which keeps them exact.
// With public set it leaves out the options tagged "-".
func (l *Layout) Export(m Mem, public bool) map[string]any {
	out := map[string]any{}
	for i := range l.Fields {
		if f := &l.Fields[i]; !public || f.Audience == Everyone {
			out[f.Name] = f.export(m, 0)
		}
	}
	return out
}

func (f *Field) export(m Mem, parent uintptr) any {
	at, cell := parent+f.offset, f.cell(parent)
	vec := func(i int) any {
		return map[string]any{"x": Num.Value(cell.component(i).Raw(m)), "y": Num.Value(cell.component(i + 1).Raw(m))}
	}
	if f.collection != nil {
		return f.exportCollection(m, parent)
	}
	switch f.Kind {
	case Struct:
		out := map[string]any{}
		for i := range f.Fields {
			out[f.Fields[i].Name] = f.Fields[i].export(m, at)
		}
		return out
	case Array:
		n := int64(f.Len)
		if f.List {
			n = min(n, f.count.at(parent).Raw(m))
		}
		out := make([]any, n)
		for i := range out {
			out[i] = f.Elem.export(m, at+uintptr(i)*f.stride)
		}
		return out
	case String:
		return cell.Text(m)
	case Vec:
		return vec(0)
	case Motion:
		return map[string]any{"pos": vec(0), "vel": vec(2)}
	}
	return f.Kind.Value(cell.Raw(m))
}

// Source says where named values come from, and so how far they are trusted.
type Source uint8

// The sources.
const (
	// FromOperator may set any field.
	FromOperator Source = iota
	// FromClient may set only the options tagged client.
	FromClient
	// FromLog may name fields that the struct no longer has. They are passed over.
	FromLog
)

// Assign sets the fields that values names, and checks each against its declared range.
// The values are as JSON, TOML or MessagePack decoders give them. Case, - and _ in names do not matter.
func (l *Layout) Assign(m Mem, values map[string]any, from Source) error {
	return assignFields(l.Fields, m, 0, values, from)
}

// AssignJSON is Assign for a JSON object. Empty input sets nothing.
func (l *Layout) AssignJSON(m Mem, object []byte, from Source) error {
	if len(object) == 0 {
		return nil
	}
	var values map[string]any
	d := json.NewDecoder(bytes.NewReader(object))
	d.UseNumber()
	if err := d.Decode(&values); err != nil {
		return fmt.Errorf("not a JSON object: %w", err)
	}
	return l.Assign(m, values, from)
}

var separators = strings.NewReplacer("_", "", "-", "")

func findField(fields []Field, name string) int {
	if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	name = separators.Replace(name)
	return slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(separators.Replace(f.Name), name) })
}

func assignFields(fields []Field, m Mem, at uintptr, values map[string]any, from Source) error {
	allowed, inner := fields, from
	if from == FromClient {
		allowed, inner = slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return !f.Client }), FromOperator
	}
	seen := map[int]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := findField(allowed, name)
		if i < 0 && from == FromLog {
			continue
		}
		if i < 0 && len(allowed) == 0 && from == FromClient {
			return fmt.Errorf("%.64q cannot be set: the game lets clients set nothing here", name)
		}
		if i < 0 {
			names := make([]string, len(allowed))
			for i := range allowed {
				names[i] = allowed[i].Name
			}
			return fmt.Errorf("%.64q is not one of the fields that can be set here: %v", name, names)
		}
		if other, twice := seen[i]; twice {
			return fmt.Errorf("%.64q and %.64q name the same field: keep one", other, name)
		}
		seen[i] = name
		if err := allowed[i].assign(m, at, values[name], inner); err != nil {
			return fmt.Errorf("%s: %w", allowed[i].Name, err)
		}
	}
	return nil
}

func (f *Field) assign(m Mem, parent uintptr, value any, from Source) error {
	if f.Map {
		return f.assignMap(m, parent, value, from)
	} else if f.collection != nil {
		return f.assignList(m, parent, value, from)
	}
	at, cell := parent+f.offset, f.cell(parent)
	switch f.Kind {
	case Struct, Vec:
		object, ok := value.(map[string]any)
		if !ok {
			return fmt.Errorf("want an object with named fields, not %s", describe(value))
		}
		fields := f.Fields
		if f.Kind == Vec {
			fields = []Field{{Name: "x", Kind: Num, Min: f.Min, Max: f.Max}, {Name: "y", Kind: Num, Min: f.Min, Max: f.Max, offset: 8}}
		}
		return assignFields(fields, m, at, object, from)
	case Array:
		list, ok := value.([]any)
		switch {
		case !ok:
			return fmt.Errorf("want a list, not %s", describe(value))
		case len(list) > f.Len || len(list) < f.Len && !f.List:
			return fmt.Errorf("the list has %d items, for %d places", len(list), f.Len)
		case f.List:
			f.count.at(parent).SetRaw(m, int64(len(list)))
		}
		for i, item := range list {
			if err := f.Elem.assign(m, at+uintptr(i)*f.stride, item, from); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	case String:
		s, ok := value.(string)
		if !ok {
			return fmt.Errorf("want text, not %s", describe(value))
		}
		cell.SetText(m, s)
		return checkText(s, f.Len)
	}
	raw, err := f.Kind.parse(value)
	if err != nil {
		return err
	}
	cell.SetRaw(m, raw)
	return checkNumber(f.Kind, raw, f.Min, f.Max)
}

// parse gives the raw value of a cell of this kind. Numbers go by way of their decimal digits, so
// the float 0.1 and the text "0.1" come out alike.
func (k Kind) parse(value any) (int64, error) {
	var digits string
	switch v := value.(type) {
	case bool:
		if k == Bool && v {
			return 1, nil
		} else if k == Bool {
			return 0, nil
		}
	case float64:
		digits = strconv.FormatFloat(v, 'f', -1, 64)
	case int, int64, uint64, json.Number, fixed.Num:
		digits = fmt.Sprint(v)
	}
	switch {
	case k == Bool:
		return 0, fmt.Errorf("want true or false, not %s", describe(value))
	case digits == "":
		return 0, fmt.Errorf("want a number, not %s", describe(value))
	case k == Num:
		n, err := fixed.Parse(digits)
		return n.Raw(), err
	case k == Angle:
		var a fixed.Angle
		err := a.UnmarshalJSON([]byte(digits))
		return int64(a.Raw()), err
	}
	if whole, fraction, _ := strings.Cut(digits, "."); strings.Trim(fraction, "0") == "" {
		digits = whole
	}
	raw, err := strconv.ParseInt(digits, 10, 64)
	if k == Uint64 {
		var u uint64
		u, err = strconv.ParseUint(digits, 10, 64)
		raw = int64(u)
	}
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%.32s does not fit in %s", digits, k)
	} else if err != nil {
		return 0, fmt.Errorf("want a whole number (%s), not %.32s", k, digits)
	}
	return raw, nil
}

func describe(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return fmt.Sprintf("the text %.32q", v)
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return fmt.Sprintf("%.32s", fmt.Sprint(value))
}
