package engine

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
)

// Keyframe is a match's whole state, in a form that needs none of the game's code.
//
// Encoded, it is a MessagePack map with these fields' names in lower camel case. A player is the
// array [id, team, connected, account, name, params, data], the last two as JSON in a bin, and
// then the starting team if there is one. A table
// is [type, [name, kind, ...], [value, ...]], whose values are its rows one after another.
type Keyframe struct {
	Game       string
	Version    int
	Tick       entity.Tick
	Phase      Phase
	Result     json.RawMessage
	Rand       [4]uint64
	NextID     entity.ID
	NextPlayer entity.PlayerID
	Players    []Player
	// Tables has one table for each entity type.
	Tables []Table
	// Contacts lists the touching pairs of entities, each as two IDs.
	Contacts []int64
	// History holds past colliders for lag compensation: a list of integers for each tick, oldest first.
	History [][]int64
	// Grid and Paths are nil unless the game has a tile grid, or has asked for a path. They are still encoded:
	// tiles.Decode reads the first.
	Grid, Paths []byte
	// Physics is what the physics engine needs, beyond the entities, to go on. It is left out if it is empty.
	Physics []int64
}

// PhysicsMemoryOf gives a *sim.World's Keyframe.Physics, which is hashed and saved with the entities. The physics
// engine fills it on each tick that is a multiple of KeyframeEvery, and empties it on the next. Package sim sets it.
var PhysicsMemoryOf func(world any) *[]int64

// Table holds the entities of one type, in ID order. Its first columns are id, player and team.
type Table struct {
	Type    string
	Columns []schema.Cell
	values  []byte
	// Rows is the number of entities.
	Rows int
}

// Value is a cell's value: Text for a string, and otherwise Raw, which Kind.Value makes readable.
type Value struct {
	Raw  int64
	Text string
}

// Each calls f with every row. The slice is used again for the next row.
func (t *Table) Each(f func(row []Value) error) error {
	r := pack.NewReader(t.values)
	r.Array()
	row := make([]Value, len(t.Columns))
	for range t.Rows {
		for i, c := range t.Columns {
			var err error
			if c.Kind == schema.String {
				row[i].Text = r.String()
			} else {
				row[i].Raw = r.Int()
				err = c.Kind.Check(row[i].Raw)
			}
			if err = errors.Join(r.Err(), err); err != nil {
				return fmt.Errorf("%s.%s: %w", t.Type, c.Path, err)
			}
		}
		if err := f(row); err != nil {
			return err
		}
	}
	return nil
}

// ReadKeyframe decodes and checks a keyframe. The result points into b. It is safe on damaged
// bytes, and allocates only as it reads, in proportion to their length.
func ReadKeyframe(b []byte) (*Keyframe, error) {
	k := &Keyframe{}
	r := pack.NewReader(b)
	for n := r.Map(); n > 0 && r.Err() == nil; n-- {
		k.readField(&r)
	}
	if err := r.End(); err != nil {
		return nil, fmt.Errorf("keyframe: %w", err)
	}
	if k.Game == "" || k.NextID == 0 || len(k.Contacts)%2 != 0 {
		return nil, errors.New("keyframe: its game, next ID or half of a contact is missing")
	}
	for i := range k.Tables {
		if err := k.Tables[i].Each(func([]Value) error { return nil }); err != nil {
			return nil, fmt.Errorf("keyframe: %w", err)
		}
	}
	return k, nil
}

func (k *Keyframe) readField(r *pack.Reader) {
	switch r.String() {
	case "game":
		k.Game = r.String()
	case "version":
		k.Version = int(upTo(r, 1<<31-1))
	case "tick":
		k.Tick = entity.Tick(upTo(r, 1<<53))
	case "phase":
		k.Phase = Phase(upTo(r, uint64(Over)))
	case "result":
		k.Result = readJSON(r)
	case "rand":
		tuple(r, len(k.Rand))
		for i := range k.Rand {
			k.Rand[i] = r.Uint()
		}
	case "nextId":
		k.NextID = entity.ID(upTo(r, 1<<53))
	case "nextPlayer":
		k.NextPlayer = entity.PlayerID(upTo(r, 1<<32-1))
	case "players":
		k.Players = list(r, readPlayer)
	case "tables":
		k.Tables = list(r, readTable)
	case "contacts":
		k.Contacts = list(r, (*pack.Reader).Int)
	case "physics":
		k.Physics = list(r, (*pack.Reader).Int)
	case "history":
		k.History = list(r, func(r *pack.Reader) []int64 { return list(r, (*pack.Reader).Int) })
	case "grid":
		k.Grid = r.Raw()
	case "paths":
		k.Paths = r.Raw()
	default:
		r.Raw()
	}
}

func readPlayer(r *pack.Reader) Player {
	n := r.Array()
	if n != 7 && n != 8 {
		r.Fail(fmt.Errorf("a player has %d values, where 7 or 8 belong", n))
	}
	p := Player{
		ID: entity.PlayerID(upTo(r, 1<<32-1)), Team: entity.Team(upTo(r, 255)), Connected: r.Bool(),
		Join: Join{Account: r.String(), Name: r.String(), Params: readJSON(r), Data: readJSON(r)},
	}
	if n == 8 {
		p.StartTeam = entity.Team(upTo(r, 255))
	}
	return p
}

func readTable(r *pack.Reader) Table {
	tuple(r, 3)
	t := Table{Type: r.String()}
	for n := r.Array(); n > 0 && r.Err() == nil; n -= 2 {
		c := schema.Cell{Path: r.String()}
		if err := c.Kind.UnmarshalText([]byte(r.String())); err != nil {
			r.Fail(err)
		} else if c.Kind >= schema.Vec && c.Kind != schema.String {
			r.Fail(fmt.Errorf("%s.%s cannot be a %s", t.Type, c.Path, c.Kind))
		}
		t.Columns = append(t.Columns, c)
	}
	t.values = r.Raw()
	values := pack.NewReader(t.values)
	n := values.Array()
	if len(t.Columns) < 3 || t.Columns[0].Kind != schema.Ref || values.Err() != nil || n%len(t.Columns) != 0 {
		r.Fail(fmt.Errorf("the table of %q does not hold whole rows that start with an ID", t.Type))
		return t
	}
	t.Rows = n / len(t.Columns)
	return t
}

func list[T any](r *pack.Reader, read func(*pack.Reader) T) []T {
	var out []T
	for n := r.Array(); n > 0 && r.Err() == nil; n-- {
		out = append(out, read(r))
	}
	return out
}

func tuple(r *pack.Reader, want int) {
	if n := r.Array(); n != want {
		r.Fail(fmt.Errorf("an array of %d values where %d belong", n, want))
	}
}

func upTo(r *pack.Reader, most uint64) uint64 {
	n := r.Uint()
	if n > most {
		r.Fail(fmt.Errorf("%d is above %d", n, most))
		return 0
	}
	return n
}

func readJSON(r *pack.Reader) json.RawMessage {
	b := r.Bytes()
	if len(b) == 0 {
		return nil
	}
	if !json.Valid(b) {
		r.Fail(errors.New("a value that should be JSON is not"))
	}
	return b
}
