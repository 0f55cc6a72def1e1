// Package tiled reads levels made in the Tiled editor (mapeditor.org), saved as
// TMX or JSON. It turns an orthogonal or isometric map into static colliders,
// spawn points and tile data, without floats, so that a level is the same on
// every CPU. It reads no files but those of the [fs.FS] that it is given.
//
// A damaged map is refused. What is merely unsupported or missing, such as a
// tangled polygon or a tileset's file, is an error only from a call that needs it.
//
// Hidden layers and objects count like any other. As in Tiled, Y points down
// and angles run clockwise. An isometric map is given in logical coordinates,
// in which each cell is a square as wide as a tile is high.
package tiled

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
)

// Map is a level. Rooms may share one, as long as none changes it.
type Map struct {
	Size       fixed.Vec // from the origin; an infinite map's contents may lie beyond it
	TileSize   fixed.Vec // of a cell
	Isometric  bool
	Properties Properties
	Layers     []Layer // the object layers, in the file's order
	AllLayers  []Layer // the layers of every kind, with each group before its members

	space    space
	tilesets tilesets
}

// Kind tells layers apart.
type Kind string

// The kinds of layer.
const (
	TileLayer   Kind = "tiles"
	ObjectLayer Kind = "objects"
	ImageLayer  Kind = "image"
	GroupLayer  Kind = "group"
)

// Layer is one layer of a map.
type Layer struct {
	Name       string
	Kind       Kind
	Class      string
	Groups     []string   // the group layers around it, outermost first
	Properties Properties // its own, over those of its groups
	Objects    []Object
	TileCount  int // how many of its cells hold a tile; see [Map.Tiles]
	// Err is the first thing on the layer that is unsupported or needs a missing file.
	Err error

	offset fixed.Vec // in pixels
	strips []strip
	unread error // why nothing is known of its contents
}

// Object is something placed on an object layer. Its coordinates are the
// map's: the offsets of its layer and groups are included. It takes what it
// lacks from its template, and then from its tile.
type Object struct {
	ID         int32
	Name       string
	Class      string    // "type" in most versions of Tiled
	Pos        fixed.Vec // its centre; for a polygon or polyline, its origin
	Size       fixed.Vec // before it is turned; zero for a point, polygon or polyline
	Angle      fixed.Angle
	Points     []fixed.Vec // of a polygon or polyline
	GID        uint32      // of its tile, without flips; 0 if it has none, or one that the map's tilesets lack
	Bodies     []collide.Body
	Properties Properties
	// Err says why the object has no bodies, if its shape is unsupported or a file is missing.
	// Without its file, an object has only what the map says of it, and is aligned as by default.
	Err error

	lacks  lack
	tile   *tile
	whole  []collide.Body   // the box around its tile
	shapes [][]collide.Body // parallel to tile.shapes
}

// lack says what kind of file an object needs and does not have.
type lack uint8

const (
	lacksNothing lack = iota
	lacksTileset
	lacksTemplate
)

// Properties holds custom properties as text: "true", "2.5", "#ff00ff00", the ID of an object.
// The members of a class property are named "outer.inner", and the items of a list "outer.0".
type Properties map[string]string

// Num returns the named number, or fallback if there is no such property.
func (p Properties) Num(name string, fallback fixed.Num) (fixed.Num, error) {
	text, ok := p[name]
	if !ok {
		return fallback, nil
	}
	x, err := fixed.Parse(text)
	if err != nil {
		return x, fmt.Errorf("property %q: %w", name, err)
	}
	return x, nil
}

// Spawns returns the positions of the objects with the given name or class, on
// any layer, in the file's order. Finding none is an error, and so is an object
// that may be one of them but needs a missing file.
func (m *Map) Spawns(name string) ([]fixed.Vec, error) {
	var points []fixed.Vec
	for _, l := range m.Layers {
		for _, o := range l.Objects {
			named := o.Name == name || o.Class == name
			switch {
			case o.lacks == lacksTemplate && (named || o.Name == "" || o.Class == ""),
				o.lacks == lacksTileset && (named || o.Class == "") && !withoutFiles(o.Err):
				return nil, l.objectError(&o, o.Err)
			case named:
				points = append(points, o.Pos)
			}
		}
	}
	if points == nil {
		return nil, fmt.Errorf("the map has no object with the name or class %q: add a point with that name to an object layer", name)
	}
	return points, nil
}

// Path returns the names of the layer's groups and its own, with slashes between.
func (l Layer) Path() string { return strings.Join(append(slices.Clip(l.Groups), l.Name), "/") }

// find returns the tile and object layers that have the given name or path, or are in a group that has.
func (m *Map) find(name string) ([]*Layer, error) {
	var found []*Layer
	var paths []string
	exists, image := false, false
	for i := range m.AllLayers {
		l := &m.AllLayers[i]
		path := l.Path()
		paths = append(paths, path)
		switch {
		case l.Name != name && !slices.Contains(l.Groups, name) && !strings.HasPrefix(path+"/", name+"/"):
		case l.Kind == ImageLayer:
			image = true
		case l.Kind == GroupLayer:
			exists = true
		default:
			found, exists = append(found, l), true
		}
	}
	switch {
	case exists:
		return found, nil
	case image:
		return nil, fmt.Errorf("the layer %q is an image, which has no tiles or objects: the map's layers are %q", name, paths)
	}
	return nil, fmt.Errorf("the map has no layer named %q: its layers are %q", name, paths)
}

func (l *Layer) error(err error) error { return fmt.Errorf("layer %q: %w", l.Name, err) }

func (l *Layer) cellError(x, y int, err error) error {
	return fmt.Errorf("layer %q, column %d, row %d: %w", l.Name, x, y, err)
}

func (l *Layer) objectError(o *Object, err error) error {
	return fmt.Errorf("layer %q, %s: %w", l.Name, objectLabel(o.ID, o.Name), err)
}

func objectLabel(id int32, name string) string {
	if name == "" {
		return fmt.Sprintf("object %d", id)
	}
	return fmt.Sprintf("object %d (%q)", id, name)
}
