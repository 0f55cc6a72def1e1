package cli

import (
	"encoding/json"
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// saveLevel saves a map whose tileset is in the folder above it.
func saveLevel(t *testing.T) string {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "maps"), 0o700); err != nil {
		t.Fatal(err)
	}
	saveAs(t, filepath.Join(dir, "land.tsx"), `<tileset tilewidth="10" tileheight="10"><tile id="1" type="rock"/></tileset>`)
	return saveAs(t, filepath.Join(dir, "maps", "keep.tmx"), `<map orientation="orthogonal" width="3" height="1" tilewidth="10" tileheight="10">
		<tileset firstgid="1" source="../land.tsx"/>
		<group name="solid">
			<layer name="a, b" width="3" height="1"><data encoding="csv">1,2,2</data></layer>
			<objectgroup name="props">
				<object x="-5" width="10" height="10"/><object x="25" width="10" height="10"><ellipse/></object>
				<object y="20"><polyline points="0,0 9000,0"/></object>
			</objectgroup>
		</group>
		<objectgroup name="actors"><object id="8" template="guard.tx"/></objectgroup></map>`)
}

func TestLevelListsLayers(t *testing.T) {
	status, out, errs := invoke(t, arenaApp(), "level", saveLevel(t))
	words := strings.Join(strings.Fields(out), " ")
	for _, want := range []string{"3 by 1 cells", "solid group - solid/a, b tiles 3 solid/props objects 3", `object 8: the template "guard.tx"`} {
		if status != exitOK || !strings.Contains(words, want) {
			t.Errorf("got status %d, and no %q in:\n%s%s", status, want, out, errs)
		}
	}
}

func TestLevelMeasuresAndDrawsWalls(t *testing.T) {
	file, drawing := saveLevel(t), filepath.Join(t.TempDir(), "out.svg")
	for _, c := range []struct {
		args   []string
		bodies int
		area   float64
	}{
		{[]string{"--walls", "a, b"}, 1, 300},
		{[]string{"--walls", "solid", "--where", "rock"}, 1, 200},
		{[]string{"--walls", "a, b", "--tiles", "shapes"}, 0, 0},
		{[]string{"--walls", "a, b", "--walls", "props"}, 4, 300 + 50 + 25*math.Pi/2},
	} {
		var got struct {
			Bodies *int
			Area   float64 `json:"solid_area"`
		}
		_, out, errs := invoke(t, arenaApp(), append([]string{"level", file, "--json", "--svg", drawing}, c.args...)...)
		if err := json.Unmarshal([]byte(out), &got); err != nil || got.Bodies == nil || *got.Bodies != c.bodies || math.Abs(got.Area-c.area) > 0.01 {
			t.Errorf("%q: got %s%s", c.args, out, errs)
		}
		var svg struct {
			Polygons []struct{} `xml:"g>polygon"`
			Circles  []struct{} `xml:"g>circle"`
		}
		data, _ := os.ReadFile(drawing)
		if err := xml.Unmarshal(data, &svg); err != nil || len(svg.Polygons)+len(svg.Circles) != c.bodies {
			t.Errorf("%q: %v in %s", c.args, err, data)
		}
	}
}

func TestLevelRefusals(t *testing.T) {
	file := saveLevel(t)
	for want, args := range map[string][]string{
		`keep.tmx: layer "actors", object 8`: {file, "--walls", "actors"},
		`no layer named "Solid"`:             {file, "--walls", "Solid"},
		"would overwrite the map":            {file, "--walls", "solid", "--svg", file},
		"say which with --walls":             {file, "--svg", file + ".svg"},
		"does not exist":                     {file + "x"},
		"not a plain file":                   {filepath.Dir(file)},
	} {
		if status, out, errs := invoke(t, arenaApp(), append([]string{"level"}, args...)...); status == exitOK || out != "" || !strings.Contains(errs, want) {
			t.Errorf("%q: got status %d, %q and %q", args, status, out, errs)
		}
	}
}
