package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/tickhall/tickhall/entity/fixed"
)

// The top bits of a GID say how its tile is flipped. The fourth is for hexagonal maps.
const (
	flipX        = 1 << 31
	flipY        = 1 << 30
	flipDiagonal = 1 << 29
	flips        = 0xF << 28
)

type tileset struct {
	fileTileset
	byID  map[uint32]*tile // those that the file says something about
	plain tile             // any other
	err   error            // why its file could not be read
}

type tile struct {
	set        *tileset
	class      string
	properties Properties
	size       fixed.Vec
	shapes     []shape
	err        error // its tileset's, or that of the first of its shapes to have one
}

// shape is a collision shape drawn on a tile, in pixels from the top left of the tile's image.
type shape struct {
	class      string
	properties Properties
	pieces     []piece
	err        error
}

// tilesets is the tilesets of a map, in the order of their GIDs.
type tilesets []numbered

type numbered struct {
	first uint32
	*tileset
}

var errNoTileset = errors.New("its tile is in none of the map's tilesets")

// tile returns the tile with a GID, and its ID in its tileset. It returns nil if there is none.
func (all tilesets) tile(gid uint32) (*tile, uint32) {
	gid &^= flips
	i := sort.Search(len(all), func(i int) bool { return all[i].first > gid }) - 1
	if i < 0 {
		return nil, 0
	}
	id := gid - all[i].first
	if t := all[i].byID[id]; t != nil {
		return t, id
	}
	return &all[i].plain, id
}

func (p *parser) readTilesets(list []fileTileset) {
	for i := range list {
		set := p.tileset(p.name, &list[i])
		set.FirstGID = set.first // for the objects of templates, which number tiles their own way
		p.tilesets = append(p.tilesets, set)
	}
	slices.SortStableFunc(p.tilesets, func(a, b numbered) int { return cmp.Compare(a.first, b.first) })
	p.tilesets = slices.CompactFunc(p.tilesets, func(a, b numbered) bool { return a.first == b.first })
}

// tileset reads a tileset that the file named from holds, or refers to.
func (p *parser) tileset(from string, f *fileTileset) numbered {
	if f.Source == "" {
		return numbered{f.FirstGID, p.newTileset(from, f)}
	}
	name := resolve(from, f.Source)
	if p.external[name] == nil {
		var file *fileTileset
		data, err := p.open(name)
		if err == nil {
			file, err = decode(data, "tileset", tilesetFromXML, tilesetFromJSON)
		}
		if err == nil && file.TileWidth <= 0 && file.tiles == nil {
			err = errors.New(`this is not a Tiled tileset, as it lacks "tilewidth"`)
		}
		if err != nil {
			file, err = &fileTileset{}, fmt.Errorf("the tileset %q: %w", f.Source, err)
		}
		file.FirstGID = 0
		p.external[name] = p.newTileset(name, file)
		p.external[name].err, p.external[name].plain.err = err, err
	}
	return numbered{f.FirstGID, p.external[name]}
}

func (p *parser) newTileset(name string, f *fileTileset) *tileset {
	set := &tileset{fileTileset: *f, byID: map[uint32]*tile{}}
	set.tiles, set.plain = nil, tile{set: set, size: fixed.V(f.TileWidth, f.TileHeight)}
	for _, ft := range f.tiles {
		if p.revision1 {
			ft.Width, ft.Height, ft.objects = 0, 0, nil
		}
		t := &tile{
			set: set, class: cmp.Or(ft.Class, ft.Type), properties: ft.Properties,
			size: fixed.V(cmp.Or(ft.Width, ft.ImageWidth, f.TileWidth), cmp.Or(ft.Height, ft.ImageHeight, f.TileHeight)),
		}
		for _, o := range ft.objects {
			s := p.readShape(name, t, o)
			if s.err != nil {
				s.err = fmt.Errorf("the tileset %q, tile %d, %s: %w", f.Name, ft.ID, objectLabel(o.ID, o.Name), s.err)
			}
			if s.err != nil || len(s.pieces) > 0 {
				t.shapes, t.err = append(t.shapes, s), cmp.Or(t.err, s.err)
			}
		}
		set.byID[ft.ID] = t
	}
	return set
}

func (p *parser) readShape(from string, t *tile, f fileObject) shape {
	if f.Template != "" {
		template, err := p.template(from, f.Template)
		if err == nil {
			err = p.spend(template.object.parts())
		}
		if err != nil {
			return shape{properties: f.Properties, err: err}
		}
		f = f.over(&template.object)
		f.GID = cmp.Or(f.GID, template.object.GID)
	}
	s := shape{class: cmp.Or(f.Class, f.Type), properties: f.Properties}
	switch {
	case f.GID != 0:
		s.err = errors.New("a tile cannot be the shape of a tile: draw a rectangle or a polygon")
	case t.size.X.Sign() <= 0 || t.size.Y.Sign() <= 0:
		s.err = errors.New("its tile has no size")
	default:
		s.pieces, s.err = p.pieces(&f)
	}
	// On a tileset with an isometric grid, shapes are drawn in one cell at the foot of the image.
	var grid space
	var corner fixed.Vec
	if g := t.set.Grid; g.Orientation == "isometric" && g.Width > 0 && g.Height > 0 {
		grid = space{isometric: true, width: int64(g.Width), height: int64(g.Height)}
		corner = fixed.Vec{X: fixed.Ratio(grid.width, 2), Y: t.size.Y.Sub(fixed.Int(g.Height))}
	}
	origin, angle := corner.Add(grid.toScreen(f.origin())), f.angle()
	s.pieces = moved(s.pieces, func(v fixed.Vec) fixed.Vec { return origin.Add(grid.toScreen(v).Rotate(angle)) })
	return s
}

// stretch returns how much a tile's image is enlarged on each axis when it is drawn at a size.
func (t *tile) stretch(size fixed.Vec) fixed.Vec {
	k := fixed.Vec{X: size.X.Div(t.size.X), Y: size.Y.Div(t.size.Y)}
	if t.set.FillMode == "preserve-aspect-fit" {
		k.X = fixed.Min(k.X, k.Y)
		k.Y = k.X
	}
	return k
}

// fromCentre takes a point of a tile's image to where it is drawn, from the centre of the image.
func (t *tile) fromCentre(v, stretch fixed.Vec, gid uint32) fixed.Vec {
	v = times(v.Sub(half(t.size)), stretch)
	if gid&flipDiagonal != 0 {
		v.X, v.Y = v.Y, v.X
	}
	if gid&flipX != 0 {
		v.X = v.X.Neg()
	}
	if gid&flipY != 0 {
		v.Y = v.Y.Neg()
	}
	return v
}

// inCell returns the function that takes a point of a tile's image to the map, from its cell's corner.
func (t *tile) inCell(s space, gid uint32) func(fixed.Vec) fixed.Vec {
	size := t.size
	if t.set.TileRenderSize == "grid" {
		size = fixed.V(s.width, s.height)
	}
	stretch := t.stretch(size)
	if gid&flipDiagonal != 0 {
		size.X, size.Y = size.Y, size.X
	}
	// The image stands on the bottom left of the cell's bounds.
	centre := fixed.Vec{X: size.X.DivInt(2), Y: fixed.Int(s.height).Sub(size.Y.DivInt(2))}.Add(times(t.set.TileOffset, stretch))
	if s.isometric {
		centre.X = centre.X.Sub(fixed.Ratio(s.width, 2))
	}
	return func(v fixed.Vec) fixed.Vec { return s.fromScreen(centre.Add(t.fromCentre(v, stretch, gid))) }
}
