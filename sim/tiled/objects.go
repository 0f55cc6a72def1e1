package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim/collide"
)

func (p *parser) readObjects(l *Layer, list []fileObject) error {
	l.Objects = make([]Object, len(list))
	for i, f := range list {
		o := &l.Objects[i]
		if o.Err = p.readObject(o, f, l.offset); o.Err == nil {
			continue
		}
		err := l.objectError(o, o.Err)
		if errors.Is(err, errNoTileset) || errors.Is(err, errTooManyParts) {
			return err
		}
		o.Bodies, l.Err = nil, cmp.Or(l.Err, err)
	}
	return nil
}

func (p *parser) readObject(o *Object, f fileObject, offset fixed.Vec) error {
	gid, sets := f.GID, p.tilesets
	var missing error
	if f.Template != "" {
		t, err := p.template(p.name, f.Template)
		if missing = err; err != nil {
			o.lacks = lacksTemplate
		} else if missing = p.spend(t.object.parts()); missing == nil {
			f = f.over(&t.object)
			if gid == 0 && t.tileset != nil {
				gid, sets = t.object.GID, p.tilesetsOf(t)
			}
		}
	}
	o.ID, o.Name, o.Class, o.Properties, o.Angle = f.ID, f.Name, cmp.Or(f.Class, f.Type), f.Properties, f.angle()
	f.X, f.Y = offset.X.Add(f.X), offset.Y.Add(f.Y)
	o.Pos = p.space.scaled(f.origin())
	var id uint32
	if gid != 0 {
		if o.tile, id = sets.tile(gid); o.tile == nil {
			return errNoTileset
		}
		o.Class, o.Properties = cmp.Or(o.Class, o.tile.class), o.Properties.over(o.tile.properties)
		if o.GID = f.GID &^ flips; f.GID == 0 && o.tile.set.FirstGID != 0 {
			o.GID = o.tile.set.FirstGID + id
		}
		if o.tile.set.err != nil {
			o.lacks = max(o.lacks, lacksTileset)
		}
		missing = cmp.Or(p.spend(len(o.tile.properties)), missing)
	}
	switch err := cmp.Or(missing, f.check()); {
	case err != nil:
		return err
	case o.tile != nil:
		return p.placeTile(o, &f, gid)
	}
	return p.placeShape(o, &f)
}

// tilesetsOf returns the one tileset by which a template numbers its tile.
func (p *parser) tilesetsOf(t *template) tilesets {
	if t.sets == nil {
		t.sets = tilesets{p.tileset(t.name, t.tileset)}
	}
	return t.sets
}

// placeShape places an object that is not a tile. It turns about its origin, which is the top left
// corner of its bounds if it has a size.
func (p *parser) placeShape(o *Object, f *fileObject) error {
	s, origin, size, angle := p.space, f.origin(), f.size(), o.Angle
	switch {
	case f.Point:
	case f.Polygon != nil || f.Polyline != nil:
		for _, v := range slices.Concat(f.Polygon, f.Polyline) {
			o.Points = append(o.Points, o.Pos.Add(s.turn(s.scaled(v), angle)))
		}
	default:
		o.Pos, o.Size = s.scaled(origin.Add(s.turn(half(size), angle))), s.scaled(size)
	}
	sheared := s.isometric && angle.Raw() != 0
	if sheared || f.Ellipse && roundEnough.Less(size.X.Sub(size.Y).Abs()) {
		if sheared {
			o.Angle = s.turn(fixed.V(1, 0), angle).Angle()
		}
		pieces, err := p.pieces(f)
		if err == nil {
			o.Bodies, err = s.appendBodies(nil, moved(pieces, func(v fixed.Vec) fixed.Vec { return origin.Add(s.turn(v, angle)) })...)
		}
		return err
	}
	switch {
	case f.Point:
	case f.Polygon != nil:
		parts, err := p.convexParts(f.Polygon, s.unit)
		if err != nil {
			return err
		}
		for _, part := range parts {
			shape, _ := collide.Polygon(part...) // convexParts has checked it
			o.addBody(shape, fixed.Vec{})
		}
	case f.Polyline != nil:
		o.setPolyline()
	case size.IsZero() || f.Text != nil:
	case f.Ellipse:
		o.addBody(collide.Circle(o.Size.X.DivInt(2)), fixed.Vec{})
	case f.Capsule:
		o.setCapsule()
	default:
		o.addBody(collide.Box(o.Size.X, o.Size.Y), fixed.Vec{})
	}
	return nil
}

func (o *Object) addBody(shape collide.Shape, offset fixed.Vec) {
	o.Bodies = append(o.Bodies, collide.Body{Shape: shape, Pos: o.Pos.Add(offset.Rotate(o.Angle)), Angle: o.Angle})
}

func (o *Object) setCapsule() {
	diameter := fixed.Min(o.Size.X, o.Size.Y)
	shaft := o.Size.Sub(fixed.Vec{X: diameter, Y: diameter})
	end := half(shaft)
	o.addBody(collide.Circle(diameter.DivInt(2)), end)
	switch {
	case shaft.IsZero():
		return
	case shaft.Y.IsZero():
		o.addBody(collide.Box(shaft.X, diameter), fixed.Vec{})
	default:
		o.addBody(collide.Box(diameter, shaft.Y), fixed.Vec{})
	}
	o.addBody(collide.Circle(diameter.DivInt(2)), end.Neg())
}

func (o *Object) setPolyline() {
	for i := 1; i < len(o.Points); i++ {
		if from, to := o.Points[i-1], o.Points[i]; from != to {
			o.Bodies = append(o.Bodies, thinWall(from, to))
		}
	}
}

// centres gives, for each alignment, the way from a tile's origin to its
// centre, in halves of its size.
var centres = map[string][2]int64{
	"topleft": {1, 1}, "top": {0, 1}, "topright": {-1, 1},
	"left": {1, 0}, "center": {0, 0}, "right": {-1, 0},
	"bottomleft": {1, -1}, "bottom": {0, -1}, "bottomright": {-1, -1},
}

// placeTile places a tile object, which is an image on the screen whatever the map's orientation.
func (p *parser) placeTile(o *Object, f *fileObject, gid uint32) error {
	s, t, origin, angle := p.space, o.tile, f.origin(), o.Angle
	alignment := t.set.ObjectAlignment
	if alignment == "" || alignment == "unspecified" {
		if alignment = "bottomleft"; s.isometric {
			alignment = "bottom"
		}
	}
	halves, ok := centres[alignment]
	if !ok {
		return fmt.Errorf("its tileset's object alignment %q is not supported", alignment)
	}
	size := cmp.Or(f.size(), t.size)
	aligned := fixed.Vec{X: size.X.MulInt(halves[0]).DivInt(2), Y: size.Y.MulInt(halves[1]).DivInt(2)}
	// The tileset's drawing offset stretches with the object.
	stretch := t.stretch(size)
	centre := aligned.Add(times(t.set.TileOffset, stretch))
	if err := checkRange(size, centre); err != nil {
		return err
	}
	onMap := func(v fixed.Vec) fixed.Vec { return origin.Add(s.fromScreen(v.Rotate(angle))) }
	o.Pos, o.Size = s.scaled(onMap(centre)), s.scaled(size)
	if s.isometric {
		// The image stands on a diamond as wide as itself, as a tile does on its cell.
		side := mulDiv(size.X, s.height, s.width)
		square, foot := fixed.Vec{X: side, Y: side}, onMap(aligned.Add(fixed.Vec{Y: size.Y.DivInt(2)}))
		o.Pos, o.Size, o.Angle = s.scaled(foot.Sub(half(square))), s.scaled(square), fixed.Angle{}
	}
	if t.set.err != nil {
		return t.set.err
	}
	if !size.IsZero() {
		o.addBody(collide.Box(o.Size.X, o.Size.Y), fixed.Vec{})
	}
	if o.whole = o.Bodies; len(t.shapes) == 0 {
		return nil
	}
	o.Bodies = nil
	for _, shape := range t.shapes {
		bodies, err := s.appendBodies(nil, moved(shape.pieces, func(v fixed.Vec) fixed.Vec { return onMap(centre.Add(t.fromCentre(v, stretch, gid))) })...)
		if err := cmp.Or(p.spend(1+len(bodies)), err); err != nil {
			return err
		}
		o.shapes, o.Bodies = append(o.shapes, bodies), append(o.Bodies, bodies...)
	}
	return t.err
}
