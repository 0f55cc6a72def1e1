package entity

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"
)

// MaxKeyLength is the most characters in a string that is a key of a [Map]. Any account fits.
const MaxKeyLength = 256

// An Entry is one place of a [Map].
type Entry[K cmp.Ordered, V any] struct {
	Key   K
	Value V
}

// A Map holds up to a fixed number of values by key, in ascending order of their keys. A key is a
// string, a sized integer or an [ID]. A is the array of entries that stores them, and so gives the bound:
//
//	Ammo entity.Map[string, uint16, [8]entity.Entry[string, uint16]] `sync:"ammo"`
//
// The zero Map is empty. A Map is a value, like an array: assigning one copies it, and == compares the entries.
// A look-up takes time in proportion to Len.
type Map[K cmp.Ordered, V, A any] struct {
	// Package schema knows a Map by this field's name.
	entries List[Entry[K, V], A]
}

// index does not rely on the order, which a client's copy lacks where a key is the ID of an entity out of view.
func (m *Map[K, V, A]) index(key K) int {
	entries := m.entries.Items()
	for i := range entries {
		if entries[i].Key == key {
			return i
		}
	}
	return -1
}

// Len is the number of entries.
func (m *Map[K, V, A]) Len() int { return m.entries.Len() }

// Cap is the most entries that the map can hold.
func (m *Map[K, V, A]) Cap() int { return m.entries.Cap() }

// Get returns the value for a key, or the zero V and false.
func (m *Map[K, V, A]) Get(key K) (value V, ok bool) {
	if i := m.index(key); i >= 0 {
		return m.entries.Items()[i].Value, true
	}
	return value, false
}

// Set stores a value. It reports false, and changes nothing, if the key is new and the map is full,
// or if the key is a string that is not UTF-8 or is longer than [MaxKeyLength].
func (m *Map[K, V, A]) Set(key K, value V) bool {
	entries := m.entries.Items()
	i, found := slices.BinarySearchFunc(entries, key, func(e Entry[K, V], key K) int { return cmp.Compare(e.Key, key) })
	if found {
		entries[i].Value = value
		return true
	}
	// Such a key would be cut at the end of the step, and could then equal another.
	if k := reflect.ValueOf(key); k.Kind() == reflect.String && (!utf8.ValidString(k.String()) || utf8.RuneCountInString(k.String()) > MaxKeyLength) {
		return false
	}
	return m.entries.Insert(i, Entry[K, V]{key, value})
}

// Delete takes out a key, and reports whether it was there.
func (m *Map[K, V, A]) Delete(key K) bool {
	_, ok := m.entries.Remove(m.index(key))
	return ok
}

// Clear takes out every entry.
func (m *Map[K, V, A]) Clear() { m.entries.Clear() }

// All yields the entries as they are when the loop starts, in order. The loop may set and delete.
func (m *Map[K, V, A]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		entries := m.entries
		for _, e := range entries.Items() {
			if !yield(e.Key, e.Value) {
				return
			}
		}
	}
}

// MarshalJSON writes the entries as an object.
func (m Map[K, V, A]) MarshalJSON() ([]byte, error) { return json.Marshal(maps.Collect(m.All())) }

// UnmarshalJSON reads an object, and refuses one that the map cannot hold.
func (m *Map[K, V, A]) UnmarshalJSON(text []byte) error {
	var object map[K]V
	if err := json.Unmarshal(text, &object); err != nil {
		return err
	}
	if len(object) > m.Cap() {
		return fmt.Errorf("%d entries are more than the map holds, %d", len(object), m.Cap())
	}
	var read Map[K, V, A]
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !read.Set(key, object[key]) {
			return fmt.Errorf("the key %.32q is longer than %d characters", fmt.Sprint(key), MaxKeyLength)
		}
	}
	*m = read
	return nil
}
