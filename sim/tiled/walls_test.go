package tiled_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/tiled"
)

func on(layers ...string) tiled.Solid { return tiled.Solid{Layers: layers} }

// wantWalls compares the bounds of the walls, in any order. A circle's start with o.
func wantWalls(t *testing.T, m *tiled.Map, solid tiled.Solid, want string) {
	t.Helper()
	bodies, err := m.Walls(solid)
	var got []string
	for _, b := range bodies {
		r, mark := b.Bounds(), ""
		if b.Shape.Points() == nil {
			mark = "o"
		}
		got = append(got, fmt.Sprintf("[%s%d %d %d %d]", mark, r.Min.X.Round(), r.Min.Y.Round(), r.Max.X.Round(), r.Max.Y.Round()))
	}
	wanted := strings.FieldsFunc(strings.ReplaceAll(want, "] ", "]|"), func(r rune) bool { return r == '|' })
	if slices.Sort(got); err != nil || !slices.Equal(got, slices.Sorted(slices.Values(wanted))) {
		t.Errorf("%+v: got %v, %v; want %s", solid, got, err, want)
	}
}

func TestWhatIsSolid(t *testing.T) {
	m := mustParse(t, tmx("", `<group name="world" offsety="100">`+tileLayer("ground", 6, grass, rock, rock, ledge, ledge, post)+`
		<objectgroup name="props">
			<object type="Rock" y="50" width="4" height="4"/>
			<object gid="3" x="100" y="32" width="32" height="32"><properties><property name="body" value="static"/></properties></object>
			<object gid="2" x="200" y="16"><properties><property name="collides" value="false"/></properties></object>
		</objectgroup><imagelayer name="sky"/></group>
		<group name="marked"><properties><property name="collides" value="true"/></properties>`+tileLayer("ground", 3, plain, grass, rock)+`</group>`))
	const ground, props = "[0 100 48 116] [48 108 80 116] [80 100 96 102] [o82 108 86 112]", "[0 150 4 154] [100 116 132 132] [200 100 216 116]"
	world := []string{"world"}
	for _, c := range []struct {
		solid tiled.Solid
		want  string
	}{
		{on("world/ground"), ground},
		{on("world", "props"), ground + " " + props},
		{on("ground"), ground + " [0 0 48 16]"},
		{tiled.Solid{Layers: world, Where: "collides"}, "[16 100 48 116]"},
		{tiled.Solid{Layers: []string{"marked"}, Where: "collides"}, "[0 0 16 16] [32 0 48 16]"},
		{tiled.Solid{Layers: world, Where: "Rock"}, "[16 100 48 116] [0 150 4 154] [200 100 216 116]"},
		{tiled.Solid{Where: "Trunk"}, "[o82 108 86 112]"},
		{tiled.Solid{Where: "body=static"}, "[100 116 132 132]"},
		{tiled.Solid{Where: "body=dynamic"}, ""},
		{tiled.Solid{Where: "body", Tiles: tiled.Whole}, "[100 100 132 132]"},
		{tiled.Solid{Layers: []string{"world/ground"}, Tiles: tiled.Whole}, "[0 100 96 116]"},
		{tiled.Solid{Layers: []string{"world/ground"}, Tiles: tiled.ShapesOnly}, "[48 108 80 116] [80 100 96 102] [o82 108 86 112]"},
	} {
		wantWalls(t, m, c.solid, c.want)
	}
	_, err := m.Walls(tiled.Solid{Where: "colides"})
	wantError(t, err, `"colides"`, `["Rock" "Trunk" "body" "collides" "hp"]`)
	_, err = m.Colliders("sky")
	wantError(t, err, `"sky" is an image`)
	_, err = m.Tiles("ground")
	wantError(t, err, "names 2 tile layers", `["world/ground" "marked/ground"]`)
}

func TestFlipsMoveATilesShapes(t *testing.T) {
	for flips, want := range map[uint32]string{
		0: "[0 8 4 16]", flipX: "[12 8 16 16]", flipY: "[0 0 4 8]", flipX | flipY: "[12 0 16 8]",
		flipDiagonal: "[8 0 16 4]", flipDiagonal | flipX: "[0 0 8 4]", flipDiagonal | flipY: "[8 12 16 16]", flipDiagonal | flipX | flipY: "[0 12 8 16]",
	} {
		m := mustParse(t, tmx("", tileLayer("a", 1, slope|flips)+fmt.Sprintf(`<objectgroup name="b"><object gid="%d" y="16"/></objectgroup>`, slope|flips)))
		wantWalls(t, m, on("a"), want)
		wantWalls(t, m, on("b"), want)
	}
}

func TestShapesFollowTheirTilesImage(t *testing.T) {
	tall := func(attributes, more string, gid uint32) *tiled.Map {
		return mustParse(t, tmx("", `<tileset firstgid="20" tilewidth="32" tileheight="64" `+attributes+`>`+more+
			`<tile id="0"><objectgroup><object x="8" y="48" width="16" height="16"><ellipse/></object></objectgroup></tile></tileset>`+
			tileLayer("a", 2, 0, gid)+`<objectgroup name="b"><object gid="20" width="64" height="64" rotation="90"/></objectgroup>`))
	}
	wantWalls(t, tall("", "", 20), on("a"), "[o24 0 40 16]")
	wantWalls(t, tall("", "", 21), on("a"), "[16 0 32 16]")
	wantWalls(t, tall("", "", 20|flipDiagonal), on("a"), "[o64 -8 80 8]")
	wantWalls(t, tall("", `<tileoffset x="-8" y="2"/>`, 20), on("a"), "[o16 2 32 18]")
	wantWalls(t, tall(`tilerendersize="grid"`, "", 20), on("a"), "[20 12 28 16]")
	wantWalls(t, tall(`tilerendersize="grid" fillmode="preserve-aspect-fit"`, "", 20), on("a"), "[o22 12 26 16]")
	wantWalls(t, tall("", "", 20), on("b"), "[0 16 16 48]")
}

func TestATangledShapeMattersOnlyIfItsTileIsSolid(t *testing.T) {
	m := mustParse(t, tmx("", tileLayer("a", 2, rock, knot)+`<objectgroup name="b"><object id="4" gid="6"/></objectgroup>`))
	wantWalls(t, m, tiled.Solid{Where: "collides"}, "[0 0 16 16]")
	wantWalls(t, m, tiled.Solid{Tiles: tiled.Whole}, "[0 0 32 16] [0 -16 16 0]")
	_, err := m.Colliders("a")
	wantError(t, err, `layer "a", column 1, row 0: the tileset "land", tile 5, object 9: the polygon crosses`)
	_, err = m.Colliders("b")
	wantError(t, err, `layer "b", object 4: the tileset "land", tile 5`)
}

func TestIsometricMapsAreInLogicalCoordinates(t *testing.T) {
	data := bytes.Replace(tmx(`width="2" height="2"`, `
		<tileset firstgid="20" tilewidth="32" tileheight="48">
			<tile id="0"><objectgroup><object y="32"><polygon points="16,0 32,8 16,16 0,8"/></object></objectgroup></tile></tileset>
		<tileset firstgid="30" tilewidth="32" tileheight="48"><grid orientation="isometric" width="32" height="16"/>
			<tile id="0"><objectgroup><object width="16" height="8"/></objectgroup></tile></tileset>`+
		tileLayer("cells", 2, 0, plain, 0, plain)+tileLayer("diamond", 2, 0, 20)+tileLayer("half", 2, 0, 30)+
		`<group name="shifted" offsetx="16" offsety="8">`+tileLayer("", 1, plain)+`</group>
		<objectgroup name="drawn"><object x="16" width="8" height="8"><ellipse/></object></objectgroup>
		<objectgroup name="turned"><object width="16" height="8" rotation="180"/></objectgroup>
		<objectgroup name="sheared"><object rotation="90"><polyline points="0,0 16,16"/></object></objectgroup>
		<objectgroup name="placed"><object gid="21" x="32" y="16"/><object gid="30" x="64" y="16"/></objectgroup>`),
		[]byte(`"orthogonal" tilewidth="16"`), []byte(`"isometric" tilewidth="32"`), 1)
	m := mustParse(t, data)
	for layer, want := range map[string]string{
		"cells": "[16 0 32 32]", "diamond": "[16 0 32 16]", "half": "[16 0 32 8]", "shifted": "[16 0 32 16]",
		"drawn": "[o16 0 24 8]", "turned": "[-16 -8 0 0]", "sheared": "[-8 0 0 8]", "placed": "[16 0 32 16] [48 0 64 8]",
	} {
		wantWalls(t, m, on(layer), want)
	}
	m, _ = tiled.ParseTiles(data)
	if wantWalls(t, m, on("cells"), "[1 0 2 2]"); !m.Isometric || m.Size != fixed.V(2, 2) || m.TileSize != fixed.V(1, 1) {
		t.Errorf("got a size of %v, and cells of %v", m.Size, m.TileSize)
	}
}

func TestMergedBoxesCoverEachTileOnceAndEachRowWithoutASeam(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		width, density := 1+r.IntN(12), r.IntN(11)
		gids, halves := make([]uint32, width*(1+r.IntN(12))), [2][]uint32{}
		halves[0], halves[1] = slices.Clone(gids), slices.Clone(gids)
		for i := range gids {
			if r.IntN(10) < density {
				gids[i] = []uint32{grass, rock, plain | flipX}[r.IntN(3)]
				halves[r.IntN(2)][i] = gids[i]
			}
		}
		m, _ := tiled.ParseTiles(tmx("", tileLayer("a", width, halves[0]...)+tileLayer("b", width, halves[1]...)))
		bodies, err := m.Walls(on("a", "b"))
		if err != nil || density == 10 && len(bodies) != 1 {
			t.Fatalf("%v: got %d bodies, %v", gids, len(bodies), err)
		}
		before := -1
		for i, gid := range gids {
			centre := collide.Body{Pos: fixed.V(2*(i%width)+1, 2*(i/width)+1).Scale(fixed.Ratio(1, 2))}
			covers := func(b collide.Body) bool { return collide.Overlap(centre, b) }
			box := slices.IndexFunc(bodies, covers)
			if (box >= 0) != (gid != 0) || slices.ContainsFunc(bodies[box+1:], covers) || i%width > 0 && before >= 0 && box >= 0 && box != before {
				t.Fatalf("%v, %d wide: cell %d is in box %d, after one in box %d", gids, width, i, box, before)
			}
			before = box
		}
	}
}

func TestBodiesSlideOverTheSeamsThatRemain(t *testing.T) {
	// Rows of different lengths make one face on the left. Sloped tiles make one ramp.
	data := tmx("", `<tileset firstgid="20" tilewidth="16" tileheight="16">
		<tile id="0"><objectgroup><object><polygon points="0,0 16,16 0,16"/></object></objectgroup></tile></tileset>`+
		tileLayer("face", 2, 7, 7, 7, 0, 7, 7, 7, 0)+tileLayer("ramp", 4, 20, 0, 0, 0, 7, 20, 0, 0, 7, 7, 20, 0, 7, 7, 7, 20))
	m := mustParse(t, data)
	for _, shape := range []collide.Shape{collide.Circle(fixed.Int(3)), collide.Box(fixed.Int(6), fixed.Int(6))} {
		for layer, c := range map[string]struct{ from, push fixed.Vec }{"face": {fixed.V(-3, 4), fixed.V(1, 1)}, "ramp": {fixed.V(8, 2), fixed.V(0, 2)}} {
			walls, _ := m.Colliders(layer)
			body := collide.Body{Shape: shape, Pos: c.from}
			for range 50 {
				body.Pos = collide.Slide(body, c.push, walls)
			}
			if body.Pos.Y.Less(c.from.Y.Add(fixed.Int(49))) {
				t.Errorf("on the %s, a body got only to %v", layer, body.Pos)
			}
		}
	}
}
