package tiled

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/entity/fixed"
)

// filter is a [Solid.Where]. The zero filter lets everything through.
type filter struct {
	name, value string
	hasValue    bool
}

func newFilter(where string) filter {
	name, value, hasValue := strings.Cut(where, "=")
	return filter{strings.TrimSpace(name), strings.TrimSpace(value), hasValue}
}

// judge reports whether a thing passes. If it says nothing on the matter, the answer is that of
// what holds it.
func (f filter) judge(holder bool, class string, properties Properties) bool {
	value, has := properties[f.name]
	switch {
	case f == filter{}:
		return true
	case has && f.hasValue:
		return sameValue(value, f.value)
	case has:
		return !sameValue(value, "false") && !sameValue(value, "0")
	}
	return holder || !f.hasValue && class == f.name
}

// sameValue allows for the ways in which people, and Tiled's two formats, spell a value.
func sameValue(a, b string) bool {
	x, errX := fixed.Parse(a)
	y, errY := fixed.Parse(b)
	return strings.EqualFold(strings.TrimSpace(a), b) || errX == nil && errY == nil && x == y
}

// check refuses a filter whose name is nowhere in the map, since that is a slip.
func (f filter) check(m *Map) error {
	names := map[string]bool{}
	note := func(class string, properties Properties) {
		names[class] = true
		for name := range maps.Keys(properties) {
			names[name] = true
		}
	}
	for _, l := range m.AllLayers {
		note(l.Class, l.Properties)
		for _, o := range l.Objects {
			if note(o.Class, o.Properties); o.tile != nil {
				o.tile.noteNames(note)
			}
		}
	}
	for _, set := range m.tilesets {
		if set.first != set.FirstGID {
			continue // The map lists this file twice.
		}
		for t := range maps.Values(set.byID) {
			t.noteNames(note)
		}
	}
	if delete(names, ""); names[f.name] {
		return nil
	}
	return fmt.Errorf("nothing in the map has the class or property %q: its classes and properties are %q", f.name, slices.Sorted(maps.Keys(names)))
}

func (t *tile) noteNames(note func(class string, properties Properties)) {
	note(t.class, t.properties)
	for _, s := range t.shapes {
		note(s.class, s.properties)
	}
}
