package tiled

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
)

const (
	maxDepth    = 32          // of groups, and of class properties
	maxName     = 1000        // in bytes, of a group or a class property
	maxPixels   = 100_000_000 // the range in which collide is correct
	maxFileSize = 256 << 20
	maxCells    = 1 << 25 // in all of a map's layers
	maxParts    = 1 << 21 // the points, bodies and properties that tiles, templates and groups multiply
)

var (
	errTooDeep      = fmt.Errorf("groups are nested more than %d deep", maxDepth)
	errTooLarge     = fmt.Errorf("the file is larger than the limit of %d MiB", maxFileSize>>20)
	errTooManyParts = fmt.Errorf("the map has more than the limit of %d shapes, points and properties", maxParts)
	errNoFiles      = errors.New("it is a file of its own: read the map with tiled.Load, or embed its tilesets and detach its templates")
)

// withoutFiles reports whether err comes from a map that was given no files to look in.
func withoutFiles(err error) bool { return errors.Is(err, errNoFiles) }

// Parse reads a map, with one pixel as one unit. An error names the line, layer or object at fault.
// Use [Load] if the map's tilesets or templates are files of their own.
func Parse(data []byte) (*Map, error) { return parse(nil, "", data, false) }

// ParseTiles is [Parse] with the width of a cell as one unit, on both axes.
func ParseTiles(data []byte) (*Map, error) { return parse(nil, "", data, true) }

// Load reads the named map, and the tilesets and templates that it refers to, with one pixel as
// one unit. It opens no images.
func Load(files fs.FS, name string) (*Map, error) { return load(files, name, false) }

// LoadTiles is [Load] with the width of a cell as one unit, on both axes.
func LoadTiles(files fs.FS, name string) (*Map, error) { return load(files, name, true) }

func load(files fs.FS, name string, inTiles bool) (m *Map, err error) {
	data, err := readFile(files, name)
	if err == nil {
		m, err = parse(files, name, data, inTiles)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Base(name), err)
	}
	return m, nil
}

func readFile(files fs.FS, name string) (data []byte, err error) {
	info, err := fs.Stat(files, name)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a plain file")
	case info.Size() > maxFileSize:
		err = errTooLarge
	default:
		data, err = fs.ReadFile(files, name)
	}
	// Each kind of FS has its own words for this, and the caller names the file.
	if errors.Is(err, fs.ErrNotExist) {
		err = fs.ErrNotExist
	}
	return data, err
}

type parser struct {
	*Map
	files fs.FS
	name  string
	// revision1 reads the map as logs of that engine revision need it: no tile layers, and no shapes on tiles.
	revision1 bool

	inflater     inflater
	cells, parts int
	external     map[string]*tileset  // by path
	templates    map[string]*template // by path
	convex       map[polygonKey]splitResult
}

func parse(files fs.FS, name string, data []byte, inTiles bool) (*Map, error) {
	f, err := decode(data, "map", mapFromXML, mapFromJSON)
	if err == nil {
		err = f.check()
	}
	if err != nil {
		return nil, err
	}
	s := space{isometric: f.Orientation == "isometric", width: int64(f.TileWidth), height: int64(f.TileHeight), unit: 1}
	cell := s.cell()
	if inTiles {
		s.unit = cell.X.Floor()
	}
	size := fixed.Vec{X: cell.X.MulInt(int64(f.Width)), Y: cell.Y.MulInt(int64(f.Height))}
	if err := checkRange(size); err != nil {
		return nil, fmt.Errorf("the map's size: %w", err)
	}
	p := parser{
		Map:   &Map{Size: s.scaled(size), TileSize: s.scaled(cell), Isometric: s.isometric, Properties: f.Properties, space: s},
		files: files, name: name, revision1: engine.ForRevision1(data),
		external: map[string]*tileset{}, templates: map[string]*template{}, convex: map[polygonKey]splitResult{},
	}
	defer p.inflater.close()
	if !p.revision1 {
		if err := p.countCells(f.layers); err != nil {
			return nil, err
		}
	}
	p.readTilesets(f.tilesets)
	if err := p.readLayers(f.layers, Layer{}); err != nil {
		return nil, err
	}
	return p.Map, nil
}

func checkRange(pixels ...fixed.Vec) error {
	for _, v := range pixels {
		if fixed.Int(maxPixels).Less(fixed.Max(v.X.Abs(), v.Y.Abs())) {
			return fmt.Errorf("%v is beyond the limit of %d pixels", v, maxPixels)
		}
	}
	return nil
}

// spend counts parts that cost more memory than their text does.
func (p *parser) spend(parts int) error {
	if p.parts += parts; p.parts > maxParts {
		return errTooManyParts
	}
	return nil
}

// readLayers reads the layers of a group, which hands down its Groups, Properties and offset.
func (p *parser) readLayers(layers []fileLayer, group Layer) error {
	for i := range layers {
		f := &layers[i]
		l := Layer{
			Name: f.Name, Class: f.Class, Groups: group.Groups, Properties: f.Properties.over(group.Properties),
			offset: group.offset.Add(p.space.fromScreen(fixed.Vec{X: f.OffsetX, Y: f.OffsetY})),
		}
		err := p.spend(len(group.Properties))
		switch {
		case err != nil:
			return l.error(err)
		case f.Type == "imagelayer", f.Type == "tilelayer" && p.revision1:
			l.Kind = ImageLayer
		case f.Type == "tilelayer":
			l.Kind = TileLayer
			err = p.readTiles(&l, f)
		case f.Type == "objectgroup":
			l.Kind = ObjectLayer
			err = p.readObjects(&l, f.objects)
			p.Layers = append(p.Layers, l)
		case f.Type == "group" && len(f.Name) > maxName:
			return fmt.Errorf("the group %.40q has a name of more than %d bytes", f.Name, maxName)
		case f.Type == "group":
			l.Kind = GroupLayer
		default:
			l.Kind, l.unread = Kind(f.Type), l.error(fmt.Errorf("the type %q is not supported", f.Type))
			l.Err = l.unread
		}
		if p.AllLayers = append(p.AllLayers, l); l.Kind == GroupLayer {
			l.Groups = slices.Concat(l.Groups, []string{l.Name})
			err = p.readLayers(f.layers, l)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resolve returns the path of the file that the file named from calls source.
func resolve(from, source string) string {
	source = strings.ReplaceAll(source, `\`, "/")
	if path.IsAbs(source) || strings.Index(source, ":") == 1 {
		return "/" + source
	}
	return path.Join(path.Dir(from), source)
}

// open reads a tileset or a template.
func (p *parser) open(name string) ([]byte, error) {
	switch {
	case p.files == nil:
		return nil, errNoFiles
	case path.IsAbs(name):
		return nil, errors.New("its path is absolute: keep the file beside the map, and add it to the map again")
	case !fs.ValidPath(name):
		return nil, errors.New("it is outside the files that the map was loaded from: give tiled.Load a folder that holds both")
	}
	return readFile(p.files, name)
}

type template struct {
	*fileTemplate
	name string
	sets tilesets // read when an object first needs its tile
	err  error
}

// template returns the template that the file named from calls source.
func (p *parser) template(from, source string) (*template, error) {
	name := resolve(from, source)
	t := p.templates[name]
	if t == nil {
		t = &template{name: name}
		var data []byte
		if data, t.err = p.open(name); t.err == nil {
			t.fileTemplate, t.err = decode(data, "template", templateFromXML, templateFromJSON)
		}
		if t.err != nil {
			t.err = fmt.Errorf("the template %q: %w", source, t.err)
		}
		p.templates[name] = t
	}
	return t, t.err
}
