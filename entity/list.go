package entity

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// A List holds up to a fixed number of items, in the order that they were put in. A is the array
// of T that stores them, and so gives the bound:
//
//	Bag entity.List[Item, [4]Item] `sync:"bag"`
//
// The zero List is empty. A List is a value, like an array: assigning one copies it, and == compares the items.
type List[T, A any] struct {
	// Package schema reads these three fields. The places past length are zero, so that equal lists hash alike.
	_      [0]T
	length uint32
	places A
}

// all returns every place. Go cannot say that A is an array of T of any length, so this checks it before the cast.
func (l *List[T, A]) all() []T {
	array, item := reflect.TypeFor[A](), reflect.TypeFor[T]()
	if array.Kind() != reflect.Array || array.Elem() != item {
		panic(fmt.Sprintf("entity: %s cannot store items of type %s: use [N]%[2]s", array, item))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&l.places)), array.Len())
}

// Len is the number of items.
func (l *List[T, A]) Len() int { return int(l.length) }

// Cap is the most items that the list can hold.
func (l *List[T, A]) Cap() int { return len(l.all()) }

// Items returns the list's own items, to range over, search, sort or change in place.
// The slice holds until an item is added or removed.
func (l *List[T, A]) Items() []T { return l.all()[:l.length:l.length] }

// Add puts an item at the end, and reports whether there was room.
func (l *List[T, A]) Add(item T) bool { return l.Insert(l.Len(), item) }

// Insert puts an item at index i, from 0 to Len, and reports whether there was room.
func (l *List[T, A]) Insert(i int, item T) bool {
	all, n := l.all(), l.Len()
	if i < 0 || i > n {
		panic(fmt.Sprintf("entity: cannot insert at index %d in a list of %d items", i, n))
	}
	if n == len(all) {
		return false
	}
	copy(all[i+1:], all[i:n])
	all[i] = item
	l.length++
	return true
}

// Remove takes out the item at index i, and closes the gap. It reports false if there is no such
// item, so the index may come straight from a command or from slices.Index.
func (l *List[T, A]) Remove(i int) (item T, ok bool) {
	items := l.Items()
	if i < 0 || i >= len(items) {
		return item, false
	}
	item = items[i]
	l.length = uint32(len(slices.Delete(items, i, i+1)))
	return item, true
}

// RemoveFunc takes out every item for which gone reports true. The others keep their order.
func (l *List[T, A]) RemoveFunc(gone func(T) bool) {
	l.length = uint32(len(slices.DeleteFunc(l.Items(), gone)))
}

// Clear takes out every item.
func (l *List[T, A]) Clear() { *l = List[T, A]{} }

// MarshalJSON writes the items as an array.
func (l List[T, A]) MarshalJSON() ([]byte, error) {
	// A slice of pointers keeps encoding/json from writing a list of uint8 as base64.
	items, pointers := l.Items(), make([]*T, l.length)
	for i := range items {
		pointers[i] = &items[i]
	}
	return json.Marshal(pointers)
}

// UnmarshalJSON reads an array, and refuses one with more items than the list holds.
func (l *List[T, A]) UnmarshalJSON(text []byte) error {
	var items []T
	if err := json.Unmarshal(text, &items); err != nil {
		return err
	}
	if len(items) > l.Cap() {
		return fmt.Errorf("%d items are more than the list holds, %d", len(items), l.Cap())
	}
	l.Clear()
	l.length = uint32(copy(l.all(), items))
	return nil
}
