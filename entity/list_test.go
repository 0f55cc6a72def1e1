package entity_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tickhall/tickhall/entity"
)

type (
	bag   = entity.List[uint8, [4]uint8]
	stock = entity.Map[string, int32, [3]entity.Entry[string, int32]]
)

func ExampleList() {
	var bag entity.List[string, [2]string]
	fmt.Println(bag.Add("mine"), bag.Add("shield"), bag.Add("boost"))
	used, _ := bag.Remove(0)
	fmt.Println(used, bag.Items())
	// Output:
	// true true false
	// mine [shield]
}

func ExampleMap() {
	var ammo entity.Map[string, uint16, [8]entity.Entry[string, uint16]]
	ammo.Set("shell", 20)
	ammo.Set("mine", 3)
	for kind, n := range ammo.All() {
		fmt.Println(kind, n)
	}
	// Output:
	// mine 3
	// shell 20
}

// roundTrip gives the value that has the same items and none of v's history.
func roundTrip[T any](t *rapid.T, v T) (back T) {
	text, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(text, &back)
	}
	if err != nil {
		t.Fatal(err)
	}
	return back
}

func TestAListActsAsABoundedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l bag
		var want []uint8
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				i, v, room := rapid.IntRange(0, len(want)).Draw(t, "i"), rapid.Uint8().Draw(t, "v"), len(want) < 4
				if l.Insert(i, v) != room {
					t.Fatalf("Insert did not report %v", room)
				} else if room {
					want = slices.Insert(want, i, v)
				}
			},
			"remove": func(t *rapid.T) {
				i := rapid.IntRange(-1, 4).Draw(t, "i")
				if v, ok := l.Remove(i); ok != (i >= 0 && i < len(want)) || ok && v != want[i] {
					t.Fatalf("Remove gave %v, %v", v, ok)
				} else if ok {
					want = slices.Delete(want, i, i+1)
				}
			},
			"remove odd": func(*rapid.T) {
				odd := func(v uint8) bool { return v%2 == 1 }
				l.RemoveFunc(odd)
				want = slices.DeleteFunc(want, odd)
			},
			"": func(t *rapid.T) {
				if !slices.Equal(l.Items(), want) || l.Len() != len(want) || l != roundTrip(t, l) {
					t.Fatalf("got %v, want %v", l, want)
				}
			},
		})
	})
}

func TestAMapActsAsABoundedMapInKeyOrder(t *testing.T) {
	keys := rapid.SampledFrom([]string{"", "a", "B", "é", "z"})
	rapid.Check(t, func(t *rapid.T) {
		var m stock
		want := map[string]int32{}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				key, v := keys.Draw(t, "key"), rapid.Int32().Draw(t, "v")
				if _, known := want[key]; m.Set(key, v) != (known || len(want) < 3) {
					t.Fatal("Set reported wrongly")
				} else if known || len(want) < 3 {
					want[key] = v
				}
			},
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				old, known := want[key]
				if v, ok := m.Get(key); v != old || ok != known || m.Delete(key) != known {
					t.Fatalf("Get gave %v, %v", v, ok)
				}
				delete(want, key)
			},
			"": func(t *rapid.T) {
				var order []string
				for key := range m.All() {
					order = append(order, key)
				}
				if !maps.Equal(maps.Collect(m.All()), want) || !slices.IsSorted(order) || m != roundTrip(t, m) {
					t.Fatalf("got %v, want %v", m, want)
				}
			},
		})
	})
}

func TestALoopOverAMapMayDelete(t *testing.T) {
	var m stock
	for _, key := range []string{"a", "b", "c"} {
		m.Set(key, 1)
	}
	for key := range m.All() {
		m.Delete(key)
	}
	if m.Len() != 0 {
		t.Errorf("%v is left", m)
	}
}

func TestCollectionsRefuseWhatTheyCannotHold(t *testing.T) {
	var m stock
	if m.Set(strings.Repeat("é", 257), 1) || m.Set("\xff", 1) || !m.Set(strings.Repeat("é", 256), 1) {
		t.Error("a key must be UTF-8, of at most 256 characters")
	}
	for want, err := range map[string]error{
		"5 items are more than the list holds, 4":  json.Unmarshal([]byte("[1,2,3,4,5]"), new(bag)),
		"4 entries are more than the map holds, 3": json.Unmarshal([]byte(`{"a":1,"b":2,"c":3,"d":4}`), &m),
	} {
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	var l bag
	l.Add(7)
	if text, _ := json.Marshal(l); string(text) != "[7]" {
		t.Errorf("a list of bytes is written as %s", text)
	}
}

func TestCollectionsDoNotAllocate(t *testing.T) {
	l, m, sum := new(bag), new(stock), int32(0)
	if n := testing.AllocsPerRun(10, func() {
		l.Add(1)
		l.Remove(0)
		m.Set("a", 1)
		for _, v := range m.All() {
			sum += v
		}
		m.Delete("a")
	}); n != 0 || sum == 0 {
		t.Errorf("%v allocations", n)
	}
}
