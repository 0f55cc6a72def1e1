package tiled

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Layers, objects, tilesets and tiles are decoded one by one, so that an error can name its place.

// checkJSON checks a file's syntax, and that it is of the given kind.
func checkJSON(data []byte, kind string) error {
	var f struct{ Type string }
	err := json.Unmarshal(data, &f)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := data[:syntax.Offset]
		line, column := 1+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n')-1
		return fmt.Errorf("the %s is not valid JSON at line %d, column %d: %w", kind, line, column, err)
	}
	switch {
	case err != nil:
		return fmt.Errorf("this is not a %s as Tiled saves it: %w", kind, plain(err))
	case f.Type != "" && f.Type != kind:
		return fmt.Errorf("this file's type is %q, not a Tiled %s", f.Type, kind)
	}
	return nil
}

func mapFromJSON(data []byte) (*fileMap, error) {
	var f struct {
		fileMap
		Layers, Tilesets []json.RawMessage
	}
	err := json.Unmarshal(data, &f)
	if err != nil {
		return nil, fmt.Errorf("this is not a map as Tiled saves it: %w", plain(err))
	}
	if f.Layers == nil {
		return nil, errors.New(`this is not a Tiled map, as it lacks "layers"`)
	}
	for i, data := range f.Tilesets {
		set, err := tilesetFromJSON(data)
		if err != nil {
			return nil, fmt.Errorf("tileset %d of the map: %w", i+1, err)
		}
		f.tilesets = append(f.tilesets, *set)
	}
	f.layers, err = layersFromJSON(f.Layers, 0)
	return &f.fileMap, err
}

type jsonChunk struct {
	fileChunk
	Data json.RawMessage
}

func layersFromJSON(list []json.RawMessage, depth int) ([]fileLayer, error) {
	layers := make([]fileLayer, len(list))
	for i, data := range list {
		var f struct {
			fileLayer
			Width, Height   int32
			Data            json.RawMessage
			Chunks          []jsonChunk
			Layers, Objects []json.RawMessage
		}
		err := json.Unmarshal(data, &f)
		if err != nil {
			return nil, fmt.Errorf("layer %q: %w", labelOf(data).Name, plain(err))
		}
		if f.Type == "group" && depth == maxDepth {
			return nil, fmt.Errorf("layer %q: %w", f.Name, errTooDeep)
		}
		if f.Type == "group" {
			if f.layers, err = layersFromJSON(f.Layers, depth+1); err != nil {
				return nil, err
			}
		}
		if f.objects, err = objectsFromJSON(f.Objects); err != nil {
			return nil, fmt.Errorf("layer %q, %w", f.Name, err)
		}
		if f.noData = f.Chunks == nil && f.Data == nil; f.Chunks == nil {
			f.Chunks = []jsonChunk{{fileChunk{Width: f.Width, Height: f.Height}, f.Data}}
		}
		f.Encoding = cmp.Or(f.Encoding, "csv")
		for _, c := range f.Chunks {
			var text string
			if list, ok := bytes.CutPrefix(c.Data, []byte("[")); ok {
				c.text, f.Encoding = list[:len(list)-1], "csv"
			} else if json.Unmarshal(c.Data, &text) == nil {
				c.text = []byte(text)
			}
			f.chunks = append(f.chunks, c.fileChunk)
		}
		layers[i] = f.fileLayer
	}
	return layers, nil
}

type label struct {
	ID   int32
	Name string
}

// labelOf finds what it can to name a thing that did not decode.
func labelOf(data []byte) (l label) {
	_ = json.Unmarshal(data, &l)
	return l
}

func objectsFromJSON(list []json.RawMessage) ([]fileObject, error) {
	objects := make([]fileObject, len(list))
	for i, data := range list {
		if err := json.Unmarshal(data, &objects[i]); err != nil {
			l := labelOf(data)
			return nil, fmt.Errorf("%s: %w", objectLabel(l.ID, l.Name), plain(err))
		}
	}
	return objects, nil
}

func tilesetFromJSON(data []byte) (*fileTileset, error) {
	var f struct {
		fileTileset
		Tiles json.RawMessage
		// Before 1.2, Tiled saved tiles as a table by ID, and their properties apart.
		TileProperties map[uint32]Properties
	}
	var list []json.RawMessage
	table := map[uint32]json.RawMessage{}
	err := json.Unmarshal(data, &f)
	switch {
	case err != nil || f.Tiles == nil:
	case f.Tiles[0] == '{':
		err = json.Unmarshal(f.Tiles, &table)
	default:
		err = json.Unmarshal(f.Tiles, &list)
	}
	if err != nil {
		return nil, plain(err)
	}
	for id := range f.TileProperties {
		if table[id] == nil {
			table[id] = []byte("{}")
		}
	}
	ids := slices.Sorted(maps.Keys(table))
	for _, id := range ids {
		list = append(list, table[id])
	}
	for i, data := range list {
		tile, err := tileFromJSON(data)
		if ids != nil && i >= len(list)-len(ids) {
			tile.ID = ids[i-len(list)+len(ids)]
			tile.Properties = tile.Properties.over(f.TileProperties[tile.ID])
		}
		if err != nil {
			return nil, fmt.Errorf("tile %d: %w", tile.ID, err)
		}
		f.tiles = append(f.tiles, tile)
	}
	return &f.fileTileset, nil
}

func tileFromJSON(data []byte) (fileTile, error) {
	var f struct {
		fileTile
		ObjectGroup struct{ Objects []json.RawMessage }
	}
	err := json.Unmarshal(data, &f)
	if err != nil {
		return fileTile{ID: uint32(labelOf(data).ID)}, plain(err)
	}
	f.objects, err = objectsFromJSON(f.ObjectGroup.Objects)
	return f.fileTile, err
}

func templateFromJSON(data []byte) (*fileTemplate, error) {
	var f struct {
		Object  *fileObject
		Tileset *fileTileset
	}
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, plain(err)
	}
	if f.Object == nil {
		return nil, errors.New(`this is not a Tiled template, as it lacks "object"`)
	}
	return &fileTemplate{*f.Object, f.Tileset}, nil
}

// UnmarshalJSON reads Tiled's list of properties, or the table by name of Tiled before 1.2.
func (p *Properties) UnmarshalJSON(data []byte) error {
	*p = Properties{}
	if bytes.HasPrefix(data, []byte("{")) {
		return p.add("", data, 0)
	}
	var list []struct {
		Name  string
		Value json.RawMessage
	}
	if err := json.Unmarshal(data, &list); err != nil {
		return errors.New(`"properties" must be a list, each with a name and a value`)
	}
	for _, property := range list {
		if err := p.add(property.Name, property.Value, 0); err != nil {
			return err
		}
	}
	return nil
}

func (p Properties) add(name string, value json.RawMessage, depth int) error {
	var text string
	var members map[string]json.RawMessage
	var items []struct{ Value json.RawMessage }
	switch {
	case depth > maxDepth:
		return fmt.Errorf("property %.40q is nested more than %d deep", name, maxDepth)
	case json.Unmarshal(value, &text) == nil:
		p[name] = text
		return nil
	case json.Unmarshal(value, &members) == nil:
	case json.Unmarshal(value, &items) == nil:
		members = map[string]json.RawMessage{}
		for i, item := range items {
			members[strconv.Itoa(i)] = item.Value
		}
	default:
		p[name] = string(value)
		return nil
	}
	for _, member := range slices.Sorted(maps.Keys(members)) {
		inner, err := memberName(name, member)
		if err == nil {
			err = p.add(inner, members[member], depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// memberName bounds the name of a class property, which each of its members repeats.
func memberName(outer, member string) (string, error) {
	switch {
	case outer == "":
		return member, nil
	case len(outer) > maxName:
		return "", fmt.Errorf("property %.40q has members, and a name of more than %d bytes", outer, maxName)
	}
	return outer + "." + member, nil
}

// plain rewords a JSON type error without the names of this package's types.
func plain(err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return err
	case wrong.Field == "":
		return fmt.Errorf("found a JSON %s in place of an object", wrong.Value)
	}
	field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
	return fmt.Errorf("the field %s cannot be a JSON %s", strings.ToLower(field), wrong.Value)
}
