package playback

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A State is a match's whole state, for people to read as JSON. Its values
// are exact.
type State struct {
	Game       string          `json:"game"`
	Version    int             `json:"version"`
	Tick       entity.Tick     `json:"tick"`
	Hash       string          `json:"hash"`
	Phase      string          `json:"phase"`
	Result     json.RawMessage `json:"result,omitempty"`
	Rand       string          `json:"rand"`
	NextID     entity.ID       `json:"next_id"`
	NextPlayer entity.PlayerID `json:"next_player"`
	Players    []engine.Player `json:"players"`
	// Entities are in ID order.
	Entities []Entity  `json:"entities"`
	Contacts []int64   `json:"contacts,omitempty"`
	History  [][]int64 `json:"history,omitempty"`
	Physics  []int64   `json:"physics,omitempty"`
	Grid     *Grid     `json:"grid,omitempty"`
	// Paths is the path finder's state, as the keyframe has it.
	Paths []byte `json:"paths,omitempty"`
}

// An Entity has its fields by path, such as motion.pos.x, sent or not.
type Entity struct {
	ID     entity.ID                  `json:"id"`
	Type   string                     `json:"type"`
	Fields map[string]json.RawMessage `json:"fields"`
}

// StateOf describes a match as it stands.
func StateOf(m engine.Match) (*State, error) { return decodeState(m.AppendKeyframe(nil), m.Hash()) }

// StateOfKeyframe needs none of the game's code.
func StateOfKeyframe(k *thlog.Keyframe) (*State, error) {
	body, err := k.Body()
	if err != nil {
		return nil, err
	}
	if body.State == nil {
		return nil, errors.New("the match had failed, so its last state is unknown")
	}
	return decodeState(body.State, k.Hash)
}

func decodeState(b []byte, hash uint64) (*State, error) {
	k, err := engine.ReadKeyframe(b)
	if err != nil {
		return nil, err
	}
	s := &State{
		Game: k.Game, Version: k.Version, Tick: k.Tick, Hash: fmt.Sprintf("%016x", hash), Phase: k.Phase.String(), Result: k.Result,
		Rand:   fmt.Sprintf("%016x%016x%016x%016x", k.Rand[0], k.Rand[1], k.Rand[2], k.Rand[3]),
		NextID: k.NextID, NextPlayer: k.NextPlayer, Contacts: k.Contacts, History: k.History, Physics: k.Physics,
		Players: append([]engine.Player{}, k.Players...), Entities: []Entity{}, Paths: k.Paths,
	}
	if s.Grid, err = decodeGrid(k.Grid); err != nil {
		return nil, err
	}
	for _, t := range k.Tables {
		err := t.Each(func(row []engine.Value) error {
			e := Entity{ID: entity.ID(row[0].Raw), Type: t.Type, Fields: make(map[string]json.RawMessage, len(row)-1)}
			for i := 1; i < len(row); i++ {
				if c := t.Columns[i]; c.Kind == schema.String {
					e.Fields[c.Path] = encode(row[i].Text)
				} else {
					e.Fields[c.Path] = encode(c.Kind.Value(row[i].Raw))
				}
			}
			s.Entities = append(s.Entities, e)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(s.Entities, func(a, b Entity) int { return cmp.Compare(a.ID, b.ID) })
	return s, nil
}

// encode is for values that always encode. It also makes JSON compact.
func encode(v any) json.RawMessage {
	b, _ := json.Marshal(v)
	return b
}

// A Difference is one value that two states do not share, as JSON. Entity is
// zero for what belongs to no entity. Field is empty, and a value null, if
// the entity is in only one state.
type Difference struct {
	Entity entity.ID       `json:"entity,omitempty"`
	Type   string          `json:"type,omitempty"`
	Field  string          `json:"field,omitempty"`
	A      json.RawMessage `json:"a"`
	B      json.RawMessage `json:"b"`
}

// Where names the value, as in "Fighter 7 hp".
func (d Difference) Where() string {
	switch {
	case d.Entity == 0:
		return d.Field
	case d.Field == "":
		return fmt.Sprintf("%s %d", d.Type, d.Entity)
	}
	return fmt.Sprintf("%s %d %s", d.Type, d.Entity, d.Field)
}

// Diff lists what differs: entities in ID order, then the rest.
func Diff(a, b *State) []Difference {
	var diffs []Difference
	note := func(e Entity, field string, x, y any) {
		if x, y := encode(x), encode(y); !bytes.Equal(x, y) {
			diffs = append(diffs, Difference{Entity: e.ID, Type: e.Type, Field: field, A: x, B: y})
		}
	}
	for x, y := a.Entities, b.Entities; len(x)+len(y) > 0; {
		switch {
		case len(y) == 0 || len(x) > 0 && x[0].ID < y[0].ID:
			note(x[0], "", "present", nil)
			x = x[1:]
		case len(x) == 0 || y[0].ID < x[0].ID:
			note(y[0], "", nil, "present")
			y = y[1:]
		case x[0].Type != y[0].Type:
			note(x[0], "type", x[0].Type, y[0].Type)
			x, y = x[1:], y[1:]
		default:
			for _, path := range differingPaths(x[0].Fields, y[0].Fields) {
				note(x[0], path, x[0].Fields[path], y[0].Fields[path])
			}
			x, y = x[1:], y[1:]
		}
	}
	var world Entity
	diffGrids(a.Grid, b.Grid, func(field string, x, y any) { note(world, field, x, y) })
	note(world, "game", a.Game, b.Game)
	note(world, "version", a.Version, b.Version)
	note(world, "tick", a.Tick, b.Tick)
	note(world, "phase", a.Phase, b.Phase)
	note(world, "result", a.Result, b.Result)
	note(world, "rand", a.Rand, b.Rand)
	note(world, "next_id", a.NextID, b.NextID)
	note(world, "next_player", a.NextPlayer, b.NextPlayer)
	note(world, "players", a.Players, b.Players)
	note(world, "contacts", a.Contacts, b.Contacts)
	note(world, "physics", a.Physics, b.Physics)
	note(world, "history", a.History, b.History)
	note(world, "paths", a.Paths, b.Paths)
	return diffs
}

func differingPaths(a, b map[string]json.RawMessage) []string {
	all := maps.Clone(a)
	if all == nil {
		all = map[string]json.RawMessage{}
	}
	maps.Copy(all, b)
	maps.DeleteFunc(all, func(path string, _ json.RawMessage) bool { return bytes.Equal(a[path], b[path]) })
	return slices.Sorted(maps.Keys(all))
}
