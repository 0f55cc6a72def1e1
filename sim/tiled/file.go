package tiled

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tickhall/tickhall/entity/fixed"
)

// These types mirror the parts of Tiled's formats that matter to a simulation. Their fields are
// named as in JSON. The readers of JSON and XML both fill them in.

type fileMap struct {
	Orientation           string
	Width, Height         int32
	TileWidth, TileHeight int32
	Properties            Properties

	layers   []fileLayer
	tilesets []fileTileset
}

type fileLayer struct {
	Type, Name, Class     string
	OffsetX, OffsetY      fixed.Num
	Properties            Properties
	Encoding, Compression string

	layers  []fileLayer
	objects []fileObject
	chunks  []fileChunk // a finite layer has one
	noData  bool
}

// fileChunk is a rectangle of cells. It has their text in the layer's encoding, or else their GIDs.
type fileChunk struct {
	X, Y, Width, Height int32

	text []byte
	gids []uint32
}

type fileObject struct {
	ID                          int32
	Name, Type, Class, Template string
	X, Y, Width, Height         fixed.Num
	Rotation                    *fixed.Num // nil leaves it to the template
	GID                         uint32
	Ellipse, Capsule, Point     bool
	Text                        *struct{}
	Polygon, Polyline           []fixed.Vec
	Properties                  Properties
}

type fileTileset struct {
	FirstGID                      uint32
	Name, Source, ObjectAlignment string
	TileRenderSize, FillMode      string
	TileWidth, TileHeight         int32
	TileOffset                    fixed.Vec
	Grid                          fileGrid

	tiles []fileTile
}

type fileGrid struct {
	Orientation   string
	Width, Height int32
}

type fileTile struct {
	ID                      uint32
	Type, Class             string
	Width, Height           int32 // of the part of its image that it uses
	ImageWidth, ImageHeight int32
	Properties              Properties

	objects []fileObject
}

type fileTemplate struct {
	object  fileObject
	tileset *fileTileset
}

// over returns p, with the properties of defaults that it lacks.
func (p Properties) over(defaults Properties) Properties {
	if len(defaults) == 0 {
		return p
	}
	all := maps.Clone(defaults)
	maps.Copy(all, p)
	return all
}

// over returns o, with what it leaves to its template, but for the tile.
func (o fileObject) over(t *fileObject) fileObject {
	o.Name, o.Class = cmp.Or(o.Name, t.Name), cmp.Or(o.Class, o.Type, t.Class, t.Type)
	o.Rotation, o.Properties = cmp.Or(o.Rotation, t.Rotation), o.Properties.over(t.Properties)
	if o.size().IsZero() {
		o.Width, o.Height = t.Width, t.Height
	}
	if !o.Ellipse && !o.Capsule && !o.Point && o.Text == nil && o.Polygon == nil && o.Polyline == nil {
		o.Ellipse, o.Capsule, o.Point, o.Text, o.Polygon, o.Polyline = t.Ellipse, t.Capsule, t.Point, t.Text, t.Polygon, t.Polyline
	}
	return o
}

func (o *fileObject) origin() fixed.Vec { return fixed.Vec{X: o.X, Y: o.Y} }

func (o *fileObject) size() fixed.Vec { return fixed.Vec{X: o.Width, Y: o.Height} }

func (o *fileObject) angle() fixed.Angle {
	if o.Rotation == nil {
		return fixed.Angle{}
	}
	return fixed.Degrees(*o.Rotation)
}

// decode reads a file in either format. Kind is "map", "tileset" or "template".
func decode[T any](data []byte, kind string, fromXML func(*element) T, fromJSON func([]byte) (T, error)) (none T, err error) {
	if len(data) > maxFileSize {
		return none, errTooLarge
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return none, err
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	line := 0
	for text := range bytes.Lines(data) {
		if line++; !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return none, fmt.Errorf("line %d is not UTF-8 text: save the %s as UTF-8, as Tiled does", line, kind)
		}
	}
	switch text := bytes.TrimSpace(data); {
	case len(text) == 0:
		return none, fmt.Errorf("the %s is empty", kind)
	case text[0] != '<':
		if err := checkJSON(data, kind); err != nil {
			return none, err
		}
		return fromJSON(data)
	}
	root, err := readXML(data, kind)
	if err != nil {
		return none, err
	}
	return fromXML(root), *root.err
}

func (f *fileMap) check() error {
	switch {
	case f.Orientation == "":
		return errors.New(`this is not a Tiled map, as it lacks "orientation"`)
	case f.Orientation != "orthogonal" && f.Orientation != "isometric":
		return fmt.Errorf("the orientation %q is not supported: make the map orthogonal or isometric", f.Orientation)
	case f.TileWidth <= 0 || f.TileHeight <= 0 || f.Width < 0 || f.Height < 0:
		return fmt.Errorf("the map is %d by %d tiles of %d by %d pixels: sizes must be positive", f.Width, f.Height, f.TileWidth, f.TileHeight)
	}
	return nil
}
