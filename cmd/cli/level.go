package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tickhall/tickhall/sim/tiled"
)

type levelCmd struct {
	File  string   `arg:"" help:"A map from Tiled, as TMX or JSON."`
	Walls []string `placeholder:"LAYER" sep:"none" help:"Say what is solid on this layer or group. Repeat it for several."`
	Where string   `placeholder:"PROPERTY" help:"Keep only what has this class or property, or NAME=VALUE. Without --walls, look in every layer."`
	Tiles string   `enum:"auto,shapes,whole" default:"auto" help:"How much of a tile is solid: the shapes drawn on it, the whole tile, or (auto) the whole tile if it has no shapes."`
	SVG   string   `name:"svg" placeholder:"OUT" help:"Draw the walls in this file."`
	JSON  bool     `name:"json" help:"Print JSON."`
}

// levelReport is what the command prints. Its lengths are in pixels.
type levelReport struct {
	Orientation string        `json:"orientation"`
	Width       float64       `json:"width"`
	Height      float64       `json:"height"`
	TileWidth   float64       `json:"tile_width"`
	TileHeight  float64       `json:"tile_height"`
	Layers      []layerReport `json:"layers"`
	*wallsReport
}

type layerReport struct {
	Name    string     `json:"name"`
	Path    string     `json:"path"`
	Kind    tiled.Kind `json:"kind"`
	Tiles   int        `json:"tiles"`
	Objects int        `json:"objects"`
	Problem string     `json:"problem,omitempty"`
}

type wallsReport struct {
	Bodies    int     `json:"bodies"`
	SolidArea float64 `json:"solid_area"`
	// Bounds is the left, top, right and bottom.
	Bounds *[4]float64 `json:"bounds,omitempty"`
}

func (c *levelCmd) Run(e *env) error {
	asked := len(c.Walls) > 0 || c.Where != "" || c.Tiles != "auto"
	if c.SVG != "" && !asked {
		return usagef("--svg draws walls: say which with --walls LAYER or --where PROPERTY")
	}
	m, err := loadLevel(c.File)
	if err != nil {
		return err
	}
	report := describeLevel(m)
	if asked {
		if report.wallsReport, err = c.measure(m); err != nil {
			return err
		}
	}
	if c.JSON {
		out := json.NewEncoder(e.stdout)
		out.SetIndent("", "  ")
		return out.Encode(report)
	}
	return report.print(e.stdout)
}

// loadLevel reads a map from the root of its volume, since its tilesets may be in any folder.
func loadLevel(file string) (*tiled.Map, error) {
	abs, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	root := filepath.VolumeName(abs) + string(filepath.Separator)
	return tiled.Load(os.DirFS(root), filepath.ToSlash(strings.TrimPrefix(abs, root)))
}

func describeLevel(m *tiled.Map) levelReport {
	r := levelReport{
		Orientation: "orthogonal", Width: m.Size.X.Float64(), Height: m.Size.Y.Float64(),
		TileWidth: m.TileSize.X.Float64(), TileHeight: m.TileSize.Y.Float64(), Layers: []layerReport{},
	}
	if m.Isometric {
		r.Orientation = "isometric"
	}
	for _, l := range m.AllLayers {
		layer := layerReport{Name: l.Name, Path: l.Path(), Kind: l.Kind, Tiles: l.TileCount, Objects: len(l.Objects)}
		if l.Err != nil {
			layer.Problem = l.Err.Error()
		}
		r.Layers = append(r.Layers, layer)
	}
	return r
}

func (c *levelCmd) measure(m *tiled.Map) (*wallsReport, error) {
	parts := map[string]tiled.TilePart{"auto": tiled.ShapesOrWhole, "shapes": tiled.ShapesOnly, "whole": tiled.Whole}
	bodies, err := m.Walls(tiled.Solid{Layers: c.Walls, Where: c.Where, Tiles: parts[c.Tiles]})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(c.File), err)
	}
	r := &wallsReport{Bodies: len(bodies), SolidArea: thousandths(solidArea(bodies, m.TileSize.X))}
	if len(bodies) > 0 {
		b := boundsOf(bodies[0].Bounds(), bodies)
		r.Bounds = &[4]float64{pixels(b.Min.X), pixels(b.Min.Y), pixels(b.Max.X), pixels(b.Max.Y)}
	}
	if c.SVG == "" {
		return r, nil
	}
	if out, err := os.Stat(c.SVG); err == nil {
		if in, err := os.Stat(c.File); err == nil && os.SameFile(in, out) {
			return nil, usagef("--svg %s would overwrite the map: name another file", c.SVG)
		}
	}
	var svg bytes.Buffer
	drawLevel(&svg, m, bodies)
	return r, os.WriteFile(c.SVG, svg.Bytes(), 0o666)
}

func thousandths(x float64) float64 { return math.Round(x*1000)/1000 + 0 }

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

func (r *levelReport) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "An %s map of %s by %s cells, each %s by %s pixels.\n\n", r.Orientation,
		decimal(r.Width/r.TileWidth), decimal(r.Height/r.TileHeight), decimal(r.TileWidth), decimal(r.TileHeight))
	if r.wallsReport != nil {
		fmt.Fprintf(w, "Bodies\t%d\nSolid area\t%s square pixels\n", r.Bodies, decimal(r.SolidArea))
		if b := r.Bounds; b != nil {
			fmt.Fprintf(w, "Bounds\t(%s, %s) to (%s, %s)\n", decimal(b[0]), decimal(b[1]), decimal(b[2]), decimal(b[3]))
		}
		return w.Flush()
	}
	fmt.Fprintln(w, "LAYER\tKIND\tCOUNT")
	for _, l := range r.Layers {
		count := "-"
		if l.Kind == tiled.TileLayer || l.Kind == tiled.ObjectLayer {
			count = strconv.Itoa(l.Tiles + l.Objects)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", oneLine(l.Path), oneLine(string(l.Kind)), count)
	}
	heading := "\nThese matter only to a game that asks for the layer:\n"
	for _, l := range r.Layers {
		if l.Problem != "" {
			fmt.Fprintf(w, "%s  %s\n", heading, oneLine(l.Problem))
			heading = ""
		}
	}
	return w.Flush()
}

// oneLine keeps a name from a map within its cell of a table.
func oneLine(text string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(printable(text))
}
