package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// exportCollection gives a list as an array, and a map as an object.
func (f *Field) exportCollection(m Mem, parent uintptr) any {
	list, object := []any{}, map[string]any{}
	for _, item := range f.items(m, parent).Seq2() {
		if mem := memOfItem(item); f.Map {
			object[f.keyOf(mem)] = f.Elem.Fields[1].export(mem, 0)
		} else {
			list = append(list, f.Elem.export(mem, 0))
		}
	}
	if f.Map {
		return object
	}
	return list
}

func (f *Field) keyOf(entry Mem) string { return fmt.Sprint(f.Elem.Fields[0].export(entry, 0)) }

// assignList replaces the whole of a list. What an item leaves out is zero.
func (f *Field) assignList(m Mem, parent uintptr, value any, from Source) error {
	list, ok := value.([]any)
	if !ok {
		return fmt.Errorf("want a list, not %s", describe(value))
	}
	if len(list) > f.Len {
		return fmt.Errorf("the list has %d items, for %d places", len(list), f.Len)
	}
	items := reflect.MakeSlice(reflect.SliceOf(f.collection.item), len(list), len(list))
	for i, item := range list {
		if err := f.Elem.assign(memOfItem(items.Index(i)), 0, item, from); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	f.setItems(m, parent, items)
	return nil
}

// assignMap changes, adds and removes the rows that value names, and keeps the others. A log names every row that
// its room had, so from a log the others go.
func (f *Field) assignMap(m Mem, parent uintptr, value any, from Source) error {
	object, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("want an object with a value for each key, not %s", describe(value))
	}
	old, unnamed := map[string]reflect.Value{}, map[string]string{}
	for _, entry := range f.items(m, parent).Seq2() {
		key := f.keyOf(memOfItem(entry))
		old[key] = entry
		if _, named := object[key]; !named {
			unnamed[foldKey(key)] = key
		}
	}
	rows := map[string]reflect.Value{}
	if from != FromLog {
		maps.Copy(rows, old)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		entry, known := old[key]
		removes := object[key] == nil || object[key] == false && f.Elem.Fields[1].Kind != Bool
		var err error
		switch like, similar := unnamed[foldKey(key)]; {
		case !known && similar && from != FromLog && f.Elem.Fields[0].Kind == String:
			err = fmt.Errorf("keys are matched exactly: write %q", like)
		case removes && !known:
			err = fmt.Errorf("there is no such row to remove: the rows are %.200s", keysOf(old))
		case removes:
			delete(rows, key)
			continue
		case !known:
			entry, err = f.newRow(key)
			if missing := f.Elem.Fields[1].missing(object[key]); err == nil && missing != nil && from != FromLog {
				err = fmt.Errorf("there is no such row among %.200s, and a new row needs every field: add %v", keysOf(old), missing)
			}
		}
		if err == nil {
			err = f.Elem.Fields[1].assign(memOfItem(entry), 0, object[key], from)
		}
		if err != nil {
			return fmt.Errorf("row %.64q: %w", key, err)
		}
		rows[key] = entry
	}
	if len(rows) > f.Len {
		return fmt.Errorf("the map has %d rows, for %d places", len(rows), f.Len)
	}
	f.setItems(m, parent, reflect.Append(reflect.Zero(reflect.SliceOf(f.collection.item)), slices.Collect(maps.Values(rows))...))
	return nil
}

func foldKey(key string) string { return strings.ToLower(separators.Replace(key)) }

func keysOf(rows map[string]reflect.Value) string { return fmt.Sprint(slices.Sorted(maps.Keys(rows))) }

// newRow makes an entry with this key and a zero value.
func (f *Field) newRow(key string) (reflect.Value, error) {
	entry, field := reflect.New(f.collection.item).Elem(), &f.Elem.Fields[0]
	var value any = key
	if field.Kind != String {
		value = json.Number(key)
	}
	if err := field.assign(memOfItem(entry), 0, value, FromOperator); err != nil {
		return entry, err
	}
	if plain := f.keyOf(memOfItem(entry)); plain != key {
		return entry, fmt.Errorf("write this key as %s", plain)
	}
	return entry, nil
}

// missing lists the fields of a struct that value, if it is an object, does not name.
func (f *Field) missing(value any) (names []string) {
	object, ok := value.(map[string]any)
	named := map[int]bool{}
	for name := range object {
		named[findField(f.Fields, name)] = true
	}
	for i := range f.Fields {
		if ok && !named[i] {
			names = append(names, f.Fields[i].Name)
		}
	}
	return names
}
