package tiled_test

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim/tiled"
)

// project is a map that refers to tilesets and templates in both formats, and in other folders.
func project() fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"maps/keep.tmx": `<?xml version="1.0" encoding="UTF-8"?>
<map orientation="orthogonal" width="2" height="1" tilewidth="16" tileheight="16">
<properties>
	<property name="story">One
Two</property>
	<property name="kit" type="class"><properties><property name="ammo" type="int" value="12"/></properties></property>
	<property name="waves" type="list"><item type="int" value="3"/><item value="boss"/></property>
</properties>
<tileset firstgid="11" source="../sets/land.tsx"/><tileset firstgid="31" source="..\sets\old.tsj"/>
` + tileLayer("walls", 2, 10+ledge, 10+ledge) + tileLayer("decor", 1, 31) + `
<objectgroup name="actors">
	<object id="1" template="../things/rock.tx" y="32"/>
	<object id="2" template="../things/rock.tx" name="big" x="32" y="32" width="8" height="8" rotation="0">
		<properties><property name="hp" value="9"/></properties></object>
	<object id="3" template="../things/pad.tj" x="64"/>
</objectgroup></map>`,
		"sets/land.tsx": tilesetXML,
		"sets/old.tsj":  `{"tilewidth":16,"tileheight":16,"tileproperties":{"0":{"collides":true}}}`,
		"things/rock.tx": `<template><tileset firstgid="1" source="../sets/land.tsx"/>
			<object name="small" gid="2" width="4" height="4" rotation="90"><properties><property name="loot" value="ore"/></properties></object></template>`,
		"things/pad.tj": `{"type":"template","object":{"type":"spawn","ellipse":true,"width":6,"height":6}}`,
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func mustLoad(t *testing.T, files fs.FS) *tiled.Map {
	t.Helper()
	m, err := tiled.Load(files, "maps/keep.tmx")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestLoadFollowsTilesetsAndTemplates(t *testing.T) {
	m := mustLoad(t, project())
	wantWalls(t, m, on("walls"), "[0 8 32 16]")
	wantWalls(t, m, on("actors"), "[0 32 4 36] [32 24 40 32] [o64 0 70 6]")
	wantWalls(t, m, tiled.Solid{Where: "collides"}, "[0 32 4 36] [32 24 40 32] [0 0 16 16]")
	small, big := m.Layers[0].Objects[0], m.Layers[0].Objects[1]
	spawns, _ := m.Spawns("spawn")
	for i, c := range [][2]any{
		{m.Properties, tiled.Properties{"story": "One\nTwo", "kit.ammo": "12", "waves.0": "3", "waves.1": "boss"}},
		{[]string{small.Name, small.Class, big.Name}, []string{"small", "Rock", "big"}},
		{small.GID, uint32(10 + rock)},
		{big.Properties, tiled.Properties{"collides": "true", "hp": "9", "loot": "ore"}},
		{spawns, []fixed.Vec{fixed.V(67, 3)}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("check %d: got %v, want %v", i, c[0], c[1])
		}
	}
}

func TestLineEndingsAndMarksChangeNothing(t *testing.T) {
	for name, save := range map[string]func([]byte) []byte{
		"CRLF": func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) },
		"CR":   func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r")) },
		"mark": func(b []byte) []byte { return append([]byte("\uFEFF"), b...) },
		"UTF-16": func(b []byte) []byte {
			b, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(b, []byte("UTF-8"), []byte("UTF-16")))
			return b
		},
	} {
		files := project()
		for file := range maps.Values(files) {
			file.Data = save(file.Data)
		}
		if !reflect.DeepEqual(mustLoad(t, files), mustLoad(t, project())) {
			t.Errorf("%s changed the map", name)
		}
	}
}

func TestAMissingFileMattersOnlyWhereItIsNeeded(t *testing.T) {
	files := project()
	delete(files, "sets/old.tsj")
	files["things/pad.tj"].Data = []byte("{\n{")
	m := mustLoad(t, files)
	wantWalls(t, m, on("walls"), "[0 8 32 16]")
	wantWalls(t, m, tiled.Solid{Layers: []string{"decor"}, Tiles: tiled.Whole}, "[0 0 16 16]")
	if _, err := m.Grid("decor", nil); err != nil {
		t.Error(err)
	}
	_, errShapes := m.Colliders("decor")
	_, errWhere := m.Walls(tiled.Solid{Where: "collides", Tiles: tiled.Whole})
	_, errTiles := m.Tiles("decor")
	for _, err := range []error{errShapes, errWhere, errTiles} {
		wantError(t, err, `layer "decor", column 0, row 0`, `old.tsj": file does not exist`)
	}
	_, errWalls := m.Walls(tiled.Solid{Layers: []string{"actors"}, Where: "Rock"})
	_, errSpawns := m.Spawns("big")
	for _, err := range []error{errWalls, errSpawns} {
		wantError(t, err, `layer "actors", object 3: the template "../things/pad.tj"`, "line 2")
	}

	folder, _ := fs.Sub(project(), "maps")
	m, _ = tiled.Load(folder, "keep.tmx")
	_, err := m.Colliders("walls")
	wantError(t, err, "outside the files")
	_, err = mustParse(t, project()["maps/keep.tmx"].Data).Colliders("walls")
	wantError(t, err, "tiled.Load")
	_, err = tiled.Load(folder, "gone.tmx")
	wantError(t, err, "gone.tmx: file does not exist")
}

func TestParsePlacesASpawnWithoutItsTileset(t *testing.T) {
	spawns, err := mustParse(t, mapWith(`"gid":5,"width":8,"height":6`)).Spawns("it")
	if err != nil || !reflect.DeepEqual(spawns, []fixed.Vec{fixed.V(4, -3)}) {
		t.Errorf("got %v, %v", spawns, err)
	}
}

func TestTMXAndJSONAgree(t *testing.T) {
	m, err := tiled.Load(os.DirFS("testdata"), "courtyard.tmx")
	if err != nil {
		t.Fatal(err)
	}
	if want := mustParse(t, courtyard(t)); !reflect.DeepEqual(m.AllLayers, want.AllLayers) || !maps.Equal(m.Properties, want.Properties) {
		t.Errorf("got  %+v\nwant %+v", m, want)
	}
}

func TestLogsOfTheFirstRevisionGetNoWallsFromTiles(t *testing.T) {
	data := tmx("", `<group name="walls">`+strings.Replace(tileLayer("a", 1, plain), "7", "7,7", 1)+`<objectgroup><object gid="3" y="48"/></objectgroup></group>`)
	wantWalls(t, mustParse(t, engine.MarkRevision1(data)), on("walls"), "[0 32 16 48]")
	wantWalls(t, mustParse(t, bytes.Replace(data, []byte("7,7"), []byte("7"), 1)), on("walls"), "[0 0 16 16] [0 40 16 48]")
}
