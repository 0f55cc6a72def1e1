package tiled_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/tiled"
)

// courtyard returns a map as Tiled 1.8.2 exported it.
func courtyard(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/courtyard.json")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustParse(t *testing.T, data []byte) *tiled.Map {
	t.Helper()
	m, err := tiled.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// mapWith returns a map whose layer "walls" holds one object with these fields.
func mapWith(fields string) []byte {
	return []byte(`{"orientation":"orthogonal","width":4,"height":4,"tilewidth":24,"tileheight":24,
		"tilesets":[{"firstgid":5,"source":"props.tsj"},{"firstgid":9,"tilewidth":8,"tileheight":6,"tiles":{"0":{"type":"old"}}}],
		"layers":[{"type":"objectgroup","name":"walls","objects":[{` + fields + `,"id":7,"name":"it"}]}]}`)
}

// outline describes an object by its position and the bounds of its bodies.
func outline(o tiled.Object) string {
	text := o.Pos.String()
	for _, b := range o.Bodies {
		r := b.Bounds()
		text += fmt.Sprintf(" [%d %d %d %d]", r.Min.X.Round(), r.Min.Y.Round(), r.Max.X.Round(), r.Max.Y.Round())
	}
	return text
}

func TestMapFromTiled(t *testing.T) {
	m := mustParse(t, courtyard(t))
	got, objects := map[string]string{}, map[string]tiled.Object{}
	for _, l := range m.Layers {
		for _, o := range l.Objects {
			got[o.Name], objects[o.Name] = outline(o), o
		}
	}
	want := map[string]string{
		"north":  "(96, 40) [16 32 176 48]",
		"door":   "(72, 80) [64 64 80 96]",
		"pillar": "(128, 96) [112 80 144 112]",
		"nook":   "(176, 64) [176 64 224 80] [176 64 192 112]",
		"fence":  "(16, 128) [16 128 80 128] [80 128 80 144]",
		"note":   "(56, 61.5)",
		"box":    "(248, 24) [240 16 256 32]",
		"oak":    "(272, 84) [256 68 288 100]",
		"red":    "(24, 8.5)",
		"blue":   "(296, 136) [288 128 304 144]",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	spawns, _ := m.Spawns("spawn")
	walls, _ := m.Colliders("walls")
	solid, _ := m.Colliders("solid")
	for i, c := range [][2]any{
		{m.Size, fixed.V(320, 160)},
		{m.Properties, tiled.Properties{"title": "Cour d'été", "gravity": "9.8", "night": "true"}},
		{m.Layers[1].Groups, []string{"solid"}},
		{m.Layers[1].Properties, tiled.Properties{"friction": "0.5"}},
		{objects["pillar"].Bodies[0].Shape.Radius(), fixed.Int(16)},
		{objects["fence"].Points, []fixed.Vec{fixed.V(16, 128), fixed.V(80, 128), fixed.V(80, 144)}},
		{objects["box"].Class, "crate"},
		{objects["box"].Properties, tiled.Properties{"health": "3", "loot": "coin"}},
		{objects["red"].Properties, tiled.Properties{"opens": "2", "kit.ammo": "12"}},
		{spawns, []fixed.Vec{objects["red"].Pos, objects["blue"].Pos}},
		{[]int{len(walls), len(solid)}, []int{7, 9}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("check %d: got %v, want %v", i, c[0], c[1])
		}
	}
}

func TestParseTilesScalesEverything(t *testing.T) {
	pixels := mustParse(t, courtyard(t))
	tiles, err := tiled.ParseTiles(courtyard(t))
	if err != nil || tiles.Size != fixed.V(20, 10) || tiles.TileSize != fixed.V(1, 1) {
		t.Fatalf("got %v, %v", tiles, err)
	}
	large, _ := pixels.Colliders("solid")
	small, _ := tiles.Colliders("solid")
	scaled := func(large, small fixed.Vec) bool {
		return small.Scale(fixed.Int(16)).Within(large, fixed.Ratio(1, 1000))
	}
	if !slices.EqualFunc(large, small, func(a, b collide.Body) bool {
		return scaled(a.Bounds().Min, b.Bounds().Min) && scaled(a.Bounds().Max, b.Bounds().Max)
	}) {
		t.Errorf("%v is not a sixteenth of %v", small, large)
	}
}

func TestWindowsText(t *testing.T) {
	data := append([]byte("\uFEFF"), bytes.ReplaceAll(courtyard(t), []byte("\n"), []byte("\r\n"))...)
	if !reflect.DeepEqual(mustParse(t, data), mustParse(t, courtyard(t))) {
		t.Error("a byte order mark and CRLF changed the map")
	}
}

func TestObjects(t *testing.T) {
	for fields, want := range map[string]string{
		`"x":3,"y":-7.105427357601e-15`:                        "(3, 0)",
		`"width":10,"height":4,"rotation":-90`:                 "(2, -5) [0 -10 4 0]",
		`"width":10,"height":10.0078125,"ellipse":true`:        "(5, 5.00390625) [0 0 10 10]",
		`"width":10,"height":4,"capsule":true`:                 "(5, 2) [6 0 10 4] [2 0 8 4] [0 0 4 4]",
		`"width":4,"height":10,"capsule":true`:                 "(2, 5) [0 6 4 10] [0 2 4 8] [0 0 4 4]",
		`"gid":9`:                                              "(4, -3) [0 -6 8 0]",
		`"gid":9,"width":8,"height":6,"rotation":90`:           "(3, 4) [0 0 6 8]",
		`"gid":6,"width":8,"height":6`:                         "(4, -3)",
		`"rotation":90,"polygon":[{},{"x":8},{"x":8},{"y":2}]`: "(0, 0) [-2 0 0 8]",
	} {
		if got := outline(mustParse(t, mapWith(fields)).Layers[0].Objects[0]); got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
	o := mustParse(t, mapWith(`"class":"door","properties":{"speed":"1/2","key":"gold"}`)).Layers[0].Objects[0]
	speed, _ := o.Properties.Num("speed", fixed.Int(9))
	absent, _ := o.Properties.Num("absent", fixed.Int(9))
	if o.Class != "door" || speed != fixed.Ratio(1, 2) || absent != fixed.Int(9) {
		t.Errorf("got class %q, speed %v and fallback %v", o.Class, speed, absent)
	}
	_, err := o.Properties.Num("key", fixed.Num{})
	wantError(t, err, `property "key": "gold" is not a number`)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error saying %q", err, part)
		}
	}
}

// badObjects cannot be walls, and are otherwise harmless.
var badObjects = map[string]string{
	`"template":"door.tx"`: `template "door.tx"`,
	`"gid":5`:              `tileset "props.tsj"`,
	`"polygon":[{},{"x":4,"y":4},{"x":4},{"y":4}]`:      "crosses or touches itself",
	`"polygon":[{},{"x":4}]`:                            "at least 3",
	`"polygon":[` + strings.Repeat("{},", 1000) + `{}]`: "this has 1001",
	`"x":1e9`:    "beyond the limit",
	`"width":-1`: "negative",
}

var damagedObjects = map[string]string{
	`"polygon":7`:    "cannot be a JSON number",
	`"x":1e99`:       "out of range",
	`"x":"left"`:     "not a number",
	`"gid":2`:        "none of the map's tilesets",
	`"properties":3`: "must be a list",
	`"properties":` + strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40): "nested",
}

func TestErrorsNameTheObject(t *testing.T) {
	for fields, want := range damagedObjects {
		_, err := tiled.Parse(mapWith(fields))
		wantError(t, err, `layer "walls", object 7 ("it")`, want)
	}
	for fields, want := range badObjects {
		m := mustParse(t, bytes.Replace(mapWith(fields), []byte(`"layers":[`),
			[]byte(`"layers":[{"type":"objectgroup","name":"other","objects":[{"width":2,"height":2}]},`), 1))
		_, err := m.Colliders("walls")
		wantError(t, err, `layer "walls", object 7 ("it")`, want)
		wantError(t, m.Layers[1].Err, want)
		wantError(t, m.Layers[1].Objects[0].Err, want)
		if bodies, err := m.Colliders("other"); len(bodies) != 1 || err != nil {
			t.Errorf("%.40s: another layer gave %v, %v", fields, bodies, err)
		}
	}
	m := mustParse(t, mapWith(`"gid":5`))
	_, err := m.Colliders("Walls")
	wantError(t, err, `no layer named "Walls"`, `["walls"]`)
	_, err = m.Spawns("start")
	wantError(t, err, `name or class "start"`)
}

func TestErrorsNameWhatTheFileIs(t *testing.T) {
	edited := func(from, to string) string { return strings.Replace(string(mapWith(`"x":0`)), from, to, 1) }
	nested := strings.Repeat(`{"type":"group","layers":[`, 40) + strings.Repeat("]}", 40)
	for text, want := range map[string]string{
		" \n":                                 "empty",
		`<?xml version="1.0"?><map/>`:         `lacks "orientation"`,
		`<tileset/>`:                          "lacks <map>",
		"{\n\"caf\xe9\":1}":                   "line 2 is not UTF-8",
		"{\n\n\"layers\":[":                   "line 3",
		`[]`:                                  "a JSON array",
		`{"name":"game"}`:                     "not a Tiled map",
		`{"type":"tileset"}`:                  `type is "tileset"`,
		edited("orthogonal", "hexagonal"):     `"hexagonal" is not supported`,
		edited(`width":24`, `width":0`):       "must be positive",
		edited(`width":4`, `width":99999999`): "the map's size",
		edited(`"layers":[`, `"layers":[`+nested+","): "nested",
		"<map>" + strings.Repeat("<group>", 1000):     "nested",
	} {
		_, err := tiled.Parse([]byte(text))
		wantError(t, err, want)
	}
	_, err := mustParse(t, []byte(edited("objectgroup", "fog"))).Colliders("walls")
	wantError(t, err, `layer "walls": the type "fog"`)
}

func FuzzParse(f *testing.F) {
	f.Add(courtyard(f))
	f.Add(mapWith(`"polygon":[{},{"x":9},{"x":9,"y":9},{"x":5,"y":2},{"y":9}]`))
	for fields := range badObjects {
		f.Add(mapWith(fields))
	}
	for _, format := range formats {
		f.Add(tmx(`width="3" height="2"`, `<layer name="walls" width="3" height="2">`+format.xml([]uint32{1, 2, 3, 4, 5, 6}, "")+`</layer>`))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := tiled.ParseTiles(data)
		again, errAgain := tiled.ParseTiles(data)
		if (m == nil) == (err == nil) || fmt.Sprint(err) != fmt.Sprint(errAgain) || !reflect.DeepEqual(m, again) {
			t.Errorf("got %v, %v, and then %v, %v", m, err, again, errAgain)
		}
		if m != nil {
			_, _ = m.Walls(tiled.Solid{})
			_, _ = m.Grid("walls", nil)
		}
	})
}
