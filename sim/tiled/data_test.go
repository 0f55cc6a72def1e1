package tiled_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/tiled"
)

// format is one of the ways in which Tiled saves a layer.
type format struct{ encoding, compression string }

var formats = []format{{"", ""}, {"csv", ""}, {"base64", ""}, {"base64", "zlib"}, {"base64", "gzip"}, {"base64", "zstd"}}

func (f format) text(gids []uint32) string {
	if f.encoding != "base64" {
		var out strings.Builder
		for _, gid := range gids {
			fmt.Fprintf(&out, map[string]string{"": `<tile gid="%d"/>`, "csv": "%d,"}[f.encoding], gid)
		}
		return strings.TrimSuffix(out.String(), ",")
	}
	data, _ := binary.Append(nil, binary.LittleEndian, gids)
	var packed bytes.Buffer
	var w io.WriteCloser
	switch f.compression {
	case "":
		return base64.StdEncoding.EncodeToString(data)
	case "zlib":
		w = zlib.NewWriter(&packed)
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "zstd":
		w, _ = zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1))
	}
	_, _ = w.Write(data)
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// xml returns a <data> element with the GIDs, or else with the chunks.
func (f format) xml(gids []uint32, chunks string) string {
	if chunks == "" {
		chunks = f.text(gids)
	}
	return fmt.Sprintf("<data encoding=%q compression=%q>\n  %s\n</data>", f.encoding, f.compression, chunks)
}

// json returns the value of "data".
func (f format) json(gids []uint32) string {
	if f.encoding == "base64" {
		return `"` + f.text(gids) + `"`
	}
	return "[" + format{encoding: "csv"}.text(gids) + "]"
}

// The GIDs of the tileset that tmx embeds.
const (
	grass = 1 + iota // has collides=false
	rock             // has the class Rock, and collides=true
	ledge            // has a box on its lower half
	slope            // has a triangle on its bottom left
	post             // has a circle of the class Trunk, and a box
	knot             // has a tangled polygon
	plain

	flipX, flipY, flipDiagonal = 1 << 31, 1 << 30, 1 << 29
)

const tilesetXML = `<tileset firstgid="1" name="land" tilewidth="16" tileheight="16">
<tile id="0"><properties><property name="collides" type="bool" value="false"/></properties></tile>
<tile id="1" type="Rock"><properties><property name="collides" type="bool" value="true"/><property name="hp" value="3.0"/></properties></tile>
<tile id="2"><objectgroup><object y="8" width="16" height="8"/></objectgroup></tile>
<tile id="3"><objectgroup><object><polygon points="0,8 4,16 0,16"/></object></objectgroup></tile>
<tile id="4"><objectgroup><object type="Trunk" x="2" y="8" width="4" height="4"><ellipse/></object><object width="16" height="2"/></objectgroup></tile>
<tile id="5"><objectgroup><object id="9"><polygon points="0,0 4,4 4,0 0,4"/></object></objectgroup></tile>
</tileset>`

// tmx returns an orthogonal map of 16-pixel cells.
func tmx(attributes, layers string) []byte {
	return []byte(`<?xml version="1.0" encoding="UTF-8"?>
<map ` + attributes + ` orientation="orthogonal" tilewidth="16" tileheight="16">` + tilesetXML + "\n" + layers + "\n</map>\n")
}

func tileLayer(name string, width int, gids ...uint32) string {
	return fmt.Sprintf(`<layer name=%q width="%d" height="%d">%s</layer>`, name, width, len(gids)/width, format{encoding: "csv"}.xml(gids, ""))
}

// bothForms returns a map with one layer, "walls", as TMX and as JSON.
func (f format) bothForms(width, height int, gids []uint32) [][]byte {
	return [][]byte{
		tmx("", fmt.Sprintf(`<layer name="walls" width="%d" height="%d">%s</layer>`, width, height, f.xml(gids, ""))),
		f.jsonMap(fmt.Sprintf(`"width":%d,"height":%d,"data":%s`, width, height, f.json(gids))),
	}
}

func (f format) jsonMap(fields string) []byte {
	return fmt.Appendf(nil, `{"orientation":"orthogonal","tilewidth":16,"tileheight":16,"tilesets":[{"firstgid":1,"name":"land"}],
		"layers":[{"type":"tilelayer","name":"walls","encoding":%q,"compression":%q,%s}]}`, f.encoding, f.compression, fields)
}

func TestEveryEncodingGivesTheSameTiles(t *testing.T) {
	for _, f := range formats {
		for _, data := range f.bothForms(3, 2, []uint32{0, 7, 0, 300 | flipX | flipDiagonal, 0, 8 | flipY}) {
			m := mustParse(t, data)
			tiles, err := m.Tiles("walls")
			if err != nil {
				t.Fatal(f, err)
			}
			grid, err := m.Grid("walls", nil)
			want := tiled.Tile{Y: 1, Pos: fixed.V(8, 24), GID: 300, Tileset: "land", ID: 299, FlipX: true, FlipDiagonal: true}
			if got := tiles.At(0, 1); !reflect.DeepEqual(got, want) || !tiles.At(2, 1).FlipY || tiles.At(3, 0).GID != 0 || tiles.At(-1, 1).GID != 0 {
				t.Errorf("%v: got %+v", f, got)
			}
			if err != nil || grid.Width != 3 || !reflect.DeepEqual(grid.Tiles, []entity.Tile{0, 7, 0, 300, 0, 8}) {
				t.Errorf("%v: got %v, %v", f, grid, err)
			}
		}
	}
}

func TestInfiniteMapsCostOnlyTheirChunks(t *testing.T) {
	gids := []uint32{0, plain, plain, plain}
	for _, f := range formats {
		var xml string
		var json []string
		for _, at := range [][2]int{{1_000_000, 1_000_000}, {0, -2}, {-2, -2}} {
			xml += fmt.Sprintf(`<chunk x="%d" y="%d" width="2" height="2">%s</chunk>`, at[0], at[1], f.text(gids))
			json = append(json, fmt.Sprintf(`{"x":%d,"y":%d,"width":2,"height":2,"data":%s}`, at[0], at[1], f.json(gids)))
		}
		for _, data := range [][]byte{
			tmx(`infinite="1"`, `<layer name="walls" width="9" height="9">`+f.xml(nil, xml)+`</layer><layer width="9" height="9"><data encoding="csv"/></layer>`),
			f.jsonMap(`"chunks":[` + strings.Join(json, ",") + "]"),
		} {
			m := mustParse(t, data)
			wantWalls(t, m, tiled.Solid{}, "[-32 -16 32 0] [-16 -32 0 -16] [16 -32 32 -16] "+
				"[16000000 16000016 16000032 16000032] [16000016 16000000 16000032 16000016]")
			tiles, _ := m.Tiles("walls")
			if tiles.X != -2 || tiles.Height != 1_000_004 || tiles.Origin != fixed.V(-32, -32) || tiles.At(1, -2).GID != plain || tiles.At(5, 5).GID != 0 {
				t.Errorf("%v: got %+v", f, tiles)
			}
			_, err := m.Grid("walls", nil)
			wantError(t, err, `layer "walls"`, "1000004 by 1000004")
		}
	}
}

func TestGridTakesTheKindOfEachTile(t *testing.T) {
	m, _ := tiled.ParseTiles(tmx("", `<group offsetx="8">`+tileLayer("a", 2, rock, grass, 0, 70000)+`</group>`))
	got, err := m.Grid("a", func(t tiled.Tile) entity.Tile {
		if t.Is("hp=3") && t.Class == "Rock" {
			return 5
		}
		return 1
	})
	want := entity.Grid{
		GridLayout: entity.GridLayout{Width: 2, Height: 2, Origin: fixed.Vec{X: fixed.Ratio(1, 2)}, CellSize: fixed.V(1, 1)},
		Tiles:      []entity.Tile{5, 1, 0, 1},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = m.Grid("a", nil)
	wantError(t, err, "column 1, row 1", "70000")
}

func TestDamageNamesThePlace(t *testing.T) {
	good := string(tmx("", tileLayer("walls", 2, 1, 1, 7, 1)))
	edited := func(from, to string) []byte { return []byte(strings.Replace(good, from, to, 1)) }
	chunk := `<chunk x="%d" y="0" width="2" height="1">1,1</chunk>`
	cases := map[string][]byte{
		`layer "walls", column 0, row 1: "x" is not`:          edited("7,1", "x,1"),
		`layer "walls", column 1, row 1: the data ends`:       edited("7,1", "7"),
		`column 0, row 0: its tile is in none`:                edited(`firstgid="1"`, `firstgid="2"`),
		`line 10: the width of <layer> is "two"`:              edited(`width="2"`, `width="two"`),
		`line 6: the points of <polygon>`:                     edited("0,8 ", "0;8 "),
		`not valid XML at line 12`:                            edited("</data>", "</dat>"),
		`not valid XML at line 11`:                            []byte(good[:strings.Index(good, "7,1")]),
		`line 10: the text "=======`:                          edited("<layer", "=======\n<layer"),
		`line 14: <map> follows`:                              []byte(good + "<map/>"),
		`layer "walls", column 1, row 0: two chunks`:          edited("1,1,7,1", fmt.Sprintf(chunk+chunk, 0, 1)),
		`layer "walls": its size of -2 by 2`:                  edited(`width="2"`, `width="-2"`),
		`layer "walls": the field width cannot be a JSON str`: format{}.jsonMap(`"width":"wide"`),
	}
	for want, data := range cases {
		_, err := tiled.Parse(data)
		wantError(t, err, want)
	}
	for _, f := range formats[3:] {
		text := f.text([]uint32{1, 1, 7, 1})
		for _, bad := range []string{text[:len(text)-8], text[:16] + "AAAA" + text[20:], "!" + text} {
			_, err := tiled.Parse(f.jsonMap(`"width":2,"height":2,"data":"` + bad + `"`))
			wantError(t, err, `layer "walls"`, "damaged")
		}
	}
}

func TestAnUnknownEncodingMattersOnlyWhereItIsAskedFor(t *testing.T) {
	m := mustParse(t, tmx("", tileLayer("walls", 1, plain)+
		`<layer name="a" width="1" height="1"><data encoding="base64" compression="lzma">AAAA</data></layer>`))
	wantWalls(t, m, on("walls"), "[0 0 16 16]")
	_, err := m.Colliders("a")
	wantError(t, err, `layer "a": the compression "lzma"`)
	_, err = m.Tiles("a")
	wantError(t, err, `layer "a": the compression "lzma"`)
}

func TestBombsAreRefusedInLittleMemory(t *testing.T) {
	refused := func(data []byte, want string) {
		t.Helper()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := tiled.Parse(data)
		runtime.ReadMemStats(&after)
		wantError(t, err, `layer "walls"`, want)
		if used := after.TotalAlloc - before.TotalAlloc; used > 2<<20 {
			t.Errorf("%v took %d bytes", err, used)
		}
	}
	for _, f := range formats[3:] {
		refused(f.bothForms(2, 2, make([]uint32, 2<<20))[0], "more than its 2 by 2 cells")
		for _, data := range f.bothForms(2_000_000_000, 2_000_000_000, []uint32{1}) {
			refused(data, "past the limit")
		}
	}
	// Each object repeats the thousand bodies of its tile.
	fence := strings.Replace(string(tmx("", `<objectgroup name="walls">`+strings.Repeat(`<object gid="4"/>`, 3000)+`</objectgroup>`)),
		`<polygon points="0,8 4,16 0,16"/></object>`, `<polygon points="0,8 4,16 0,16"/></object>`+strings.Repeat(`<object width="1" height="1"/>`, 999), 1)
	_, err := tiled.Parse([]byte(fence))
	wantError(t, err, "more than the limit")
}

// BenchmarkLoad shows how time and memory grow with ten times the tiles.
func BenchmarkLoad(b *testing.B) {
	for _, f := range []format{formats[1], formats[3]} {
		for _, side := range []int{316, 1000} {
			r, gids := rand.New(rand.NewPCG(1, 2)), make([]uint32, side*side)
			for i := range gids {
				gids[i] = []uint32{0, 0, 0, grass, rock, rock, rock, ledge}[r.IntN(8)]
			}
			data := f.bothForms(side, side, gids)[0]
			b.Run(fmt.Sprintf("%s/%d", f.encoding+f.compression, len(gids)), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					m, err := tiled.Parse(data)
					if err == nil {
						_, err = m.Colliders("walls")
					}
					if err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
