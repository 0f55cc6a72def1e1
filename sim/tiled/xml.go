package tiled

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tickhall/tickhall/entity/fixed"
)

// element is a node of an XML file. Its methods keep the file's first error in err, and go on.
type element struct {
	name     string
	line     int
	attrs    []xml.Attr
	text     []byte
	children []*element
	gids     []uint32 // of the <tile> elements in <data> or <chunk>, which are too many to keep
	err      *error
}

// readXML returns the root of a file, which must be of the given kind.
func readXML(data []byte, kind string) (*element, error) {
	d := xml.NewDecoder(bytes.NewReader(data))
	// The text is UTF-8 by now, whatever its first line says.
	d.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	file := &element{err: new(error)}
	for open := []*element{file}; *file.err == nil; {
		line, _ := d.InputPos()
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			line, _ = d.InputPos()
			if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
				err = errors.New(syntax.Msg)
			}
			return nil, fmt.Errorf("the %s is not valid XML at line %d: %w", kind, line, err)
		}
		parent := open[len(open)-1]
		switch t := token.(type) {
		case xml.StartElement:
			e := &element{name: t.Name.Local, line: line, attrs: t.Attr, err: file.err}
			switch open = append(open, e); {
			case len(open) > 4*maxDepth:
				e.failf("elements are nested more than %d deep", 4*maxDepth)
			case parent == file && file.children != nil:
				e.failf("<%s> follows the end of the %s", e.name, kind)
			case e.name == "tile" && (parent.name == "data" || parent.name == "chunk"):
				parent.gids = append(parent.gids, e.uint("gid"))
			default:
				parent.children = append(parent.children, e)
			}
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if parent.name == "data" || parent.name == "chunk" || parent.name == "property" || parent.name == "item" {
				parent.text = append(parent.text, t...)
			} else if text := bytes.TrimLeft(t, " \t\n"); len(text) > 0 && holdsNoText(parent.name) {
				return nil, fmt.Errorf("line %d: the text %.20q is out of place", line+bytes.Count(t[:len(t)-len(text)], []byte("\n")), text)
			}
		}
	}
	if *file.err == nil && file.child(kind) == nil {
		return nil, fmt.Errorf("this is not a Tiled %s, as it lacks <%s>", kind, kind)
	}
	return file.child(kind), *file.err
}

// holdsNoText tells the elements in which text is the remains of a damaged tag, or of a merge conflict.
func holdsNoText(name string) bool {
	switch name {
	case "map", "group", "layer", "objectgroup", "object", "tileset", "tile", "properties", "template":
		return true
	}
	return false
}

func (e *element) failf(format string, args ...any) {
	if *e.err == nil {
		*e.err = fmt.Errorf("line %d: %w", e.line, fmt.Errorf(format, args...))
	}
}

// child returns the first child with the given name, or nil.
func (e *element) child(name string) *element {
	for _, c := range e.children {
		if c.name == name {
			return c
		}
	}
	return nil
}

func (e *element) attr(name string) (string, bool) {
	for _, a := range e.attrs {
		if a.Name.Local == name {
			return a.Value, true
		}
	}
	return "", false
}

func (e *element) string(name string) string {
	text, _ := e.attr(name)
	return text
}

func (e *element) whole(name string, least, most int64) int64 {
	n, err := strconv.ParseInt(cmp.Or(strings.TrimSpace(e.string(name)), "0"), 10, 64)
	if err != nil || n < least || n > most {
		e.failf("the %s of <%s> is %.40q, not a whole number from %d to %d", name, e.name, e.string(name), least, most)
	}
	return n
}

func (e *element) int(name string) int32 { return int32(e.whole(name, -1<<31, 1<<31-1)) }

func (e *element) uint(name string) uint32 { return uint32(e.whole(name, 0, 1<<32-1)) }

func (e *element) num(name string) fixed.Num {
	if text := strings.TrimSpace(e.string(name)); text != "" {
		return e.parse(name, text)
	}
	return fixed.Num{}
}

func (e *element) parse(name, text string) fixed.Num {
	x, err := fixed.Parse(text)
	if err != nil {
		e.failf("the %s of <%s>: %w", name, e.name, err)
	}
	return x
}

func (e *element) points() []fixed.Vec {
	points := []fixed.Vec{}
	for pair := range strings.FieldsSeq(e.string("points")) {
		x, y, _ := strings.Cut(pair, ",")
		points = append(points, fixed.Vec{X: e.parse("points", x), Y: e.parse("points", y)})
	}
	return points
}

func (e *element) properties() Properties {
	if e.child("properties") == nil {
		return nil
	}
	p := Properties{}
	e.addMembers(p, "")
	return p
}

func (e *element) addMembers(p Properties, outer string) {
	members := e.children
	if list := e.child("properties"); list != nil {
		members = list.children
	}
	for i, c := range members {
		name, err := memberName(outer, cmp.Or(c.string("name"), strconv.Itoa(i)))
		value, inline := c.attr("value")
		switch kind := c.string("type"); {
		case err != nil:
			c.failf("%w", err)
		case kind == "class" || kind == "list":
			c.addMembers(p, name)
		case inline:
			p[name] = value
		default:
			p[name] = string(c.text)
		}
	}
}

func mapFromXML(e *element) *fileMap {
	f := &fileMap{
		Orientation: e.string("orientation"), Width: e.int("width"), Height: e.int("height"),
		TileWidth: e.int("tilewidth"), TileHeight: e.int("tileheight"), Properties: e.properties(),
	}
	for _, c := range e.children {
		if c.name == "tileset" {
			f.tilesets = append(f.tilesets, *tilesetFromXML(c))
		}
	}
	f.layers = layersFromXML(e, 0, e.string("infinite") == "1")
	return f
}

func layersFromXML(parent *element, depth int, infinite bool) (layers []fileLayer) {
	for _, e := range parent.children {
		f := fileLayer{Type: e.name, Name: e.string("name"), Class: e.string("class")}
		switch e.name {
		case "layer":
			f.Type = "tilelayer"
			f.readData(e, infinite)
		case "objectgroup":
			f.objects = objectsFromXML(e)
		case "group":
			if depth == maxDepth {
				e.failf("layer %q: %w", f.Name, errTooDeep)
			}
			f.layers = layersFromXML(e, depth+1, infinite)
		case "imagelayer":
		default:
			if f.Name == "" || e.name == "tileset" {
				continue
			}
		}
		f.OffsetX, f.OffsetY, f.Properties = e.num("offsetx"), e.num("offsety"), e.properties()
		layers = append(layers, f)
	}
	return layers
}

func (f *fileLayer) readData(layer *element, infinite bool) {
	data := layer.child("data")
	if f.noData = data == nil; f.noData {
		return
	}
	f.Encoding, f.Compression = data.string("encoding"), data.string("compression")
	for _, c := range data.children {
		f.chunks = append(f.chunks, fileChunk{c.int("x"), c.int("y"), c.int("width"), c.int("height"), c.text, c.gids})
	}
	if f.chunks == nil && (!infinite || data.gids != nil || len(bytes.TrimSpace(data.text)) > 0) {
		f.chunks = []fileChunk{{0, 0, layer.int("width"), layer.int("height"), data.text, data.gids}}
	}
}

func objectsFromXML(group *element) (objects []fileObject) {
	for _, e := range group.children {
		if e.name != "object" {
			continue
		}
		o := fileObject{
			ID: e.int("id"), Name: e.string("name"), Type: e.string("type"), Class: e.string("class"), Template: e.string("template"),
			X: e.num("x"), Y: e.num("y"), Width: e.num("width"), Height: e.num("height"), GID: e.uint("gid"), Properties: e.properties(),
		}
		if _, ok := e.attr("rotation"); ok {
			o.Rotation = new(e.num("rotation"))
		}
		for _, c := range e.children {
			switch c.name {
			case "ellipse":
				o.Ellipse = true
			case "capsule":
				o.Capsule = true
			case "point":
				o.Point = true
			case "text":
				o.Text = &struct{}{}
			case "polygon":
				o.Polygon = c.points()
			case "polyline":
				o.Polyline = c.points()
			}
		}
		objects = append(objects, o)
	}
	return objects
}

func tilesetFromXML(e *element) *fileTileset {
	f := &fileTileset{
		FirstGID: e.uint("firstgid"), Name: e.string("name"), Source: e.string("source"),
		ObjectAlignment: e.string("objectalignment"), TileRenderSize: e.string("tilerendersize"), FillMode: e.string("fillmode"),
		TileWidth: e.int("tilewidth"), TileHeight: e.int("tileheight"),
	}
	for _, c := range e.children {
		switch c.name {
		case "tileoffset":
			f.TileOffset = fixed.Vec{X: c.num("x"), Y: c.num("y")}
		case "grid":
			f.Grid = fileGrid{c.string("orientation"), c.int("width"), c.int("height")}
		case "tile":
			t := fileTile{
				ID: c.uint("id"), Type: c.string("type"), Class: c.string("class"),
				Width: c.int("width"), Height: c.int("height"), Properties: c.properties(),
			}
			if image := c.child("image"); image != nil {
				t.ImageWidth, t.ImageHeight = image.int("width"), image.int("height")
			}
			if group := c.child("objectgroup"); group != nil {
				t.objects = objectsFromXML(group)
			}
			f.tiles = append(f.tiles, t)
		}
	}
	return f
}

func templateFromXML(e *element) *fileTemplate {
	var f fileTemplate
	if objects := objectsFromXML(e); objects != nil {
		f.object = objects[0]
	} else {
		e.failf("the template has no <object>")
	}
	if set := e.child("tileset"); set != nil {
		f.tileset = tilesetFromXML(set)
	}
	return &f
}
