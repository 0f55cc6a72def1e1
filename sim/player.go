package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/zeebo/xxh3"
)

// Player is a copy of what the world knows of someone in a seat.
type Player struct {
	// ID is new for each join, and Account is the same whenever that person comes back.
	ID      entity.PlayerID
	Account string
	Name    string
	Team    entity.Team
	// Connected is false between a drop and the reconnection.
	Connected bool
	// Left says, in [Game.OnLeave], why the player's seat is gone. Before that it is zero.
	Left LeaveReason
}

// A LeaveReason says why a player's seat is gone.
type LeaveReason uint8

const (
	// Quit is the player's own doing.
	Quit LeaveReason = iota + 1
	// TimedOut follows a drop from which the player did not come back.
	TimedOut
	// Kicked is the doing of a host or an operator. A built-in bot is also kicked when a person needs its seat.
	Kicked
	// RoomClosed is the reason of all who are still seated when a room ends or goes to sleep.
	RoomClosed
)

func (r LeaveReason) String() string {
	if r < Quit || r > RoomClosed {
		return "seated"
	}
	return engine.LeaveReason(r - Quit).String()
}

// A roster lists the players in ID order.
type roster struct {
	players []engine.Player
	// ids and extras run parallel to players.
	ids    []entity.PlayerID
	extras []playerExtra
}

type playerExtra struct {
	joinHash uint64
	left     LeaveReason // only while OnLeave runs
	// owned is built afresh after each step, so it holds no history that a keyframe lacks.
	owned []*state.Entity
}

func (r *roster) index(id entity.PlayerID) (int, bool) {
	// IDs rise by one for each join, so unless someone in between has left, the last one tells the place.
	if n := len(r.ids); n > 0 {
		if i := n - 1 - int(r.ids[n-1]-id); uint(i) < uint(n) && r.ids[i] == id {
			return i, true
		}
	}
	return slices.BinarySearch(r.ids, id)
}

func (r *roster) at(i int) Player {
	p := &r.players[i]
	return Player{ID: p.ID, Account: p.Account, Name: p.Name, Team: p.Team, Connected: p.Connected, Left: r.extras[i].left}
}

func (r *roster) add(p engine.Player) {
	p.Params, p.Data = bytes.Clone(p.Params), bytes.Clone(p.Data)
	r.players, r.ids = append(r.players, p), append(r.ids, p.ID)
	r.extras = append(r.extras, playerExtra{joinHash: xxh3.Hash(appendJoin(nil, &p.Join))})
}

func (r *roster) delete(i int) {
	r.players, r.ids, r.extras = slices.Delete(r.players, i, i+1), slices.Delete(r.ids, i, i+1), slices.Delete(r.extras, i, i+1)
}

func (r *roster) team(id entity.PlayerID) entity.Team {
	if i, ok := r.index(id); ok {
		return r.players[i].Team
	}
	return 0
}

func (r *roster) own(e *state.Entity) {
	if e.Base.Player == 0 {
		return
	}
	if i, ok := r.index(e.Base.Player); ok {
		r.extras[i].owned = append(r.extras[i].owned, e)
	}
}

func (r *roster) owned(id entity.PlayerID) []*state.Entity {
	if i, ok := r.index(id); ok {
		return r.extras[i].owned
	}
	return nil
}

// Player returns the seated player with this ID.
func (w *World) Player(id entity.PlayerID) (Player, bool) {
	if i, ok := w.roster.index(id); ok {
		return w.roster.at(i), true
	}
	return Player{}, false
}

// Players yields the seated players in the order of their joins.
func (w *World) Players() iter.Seq[Player] {
	return func(yield func(Player) bool) {
		for i := range w.roster.players {
			if !yield(w.roster.at(i)) {
				return
			}
		}
	}
}

// SetTeam puts a player, and the entities that they own, on a side. A new round clears the teams,
// but for those that came with a reserved seat.
func (w *World) SetTeam(id entity.PlayerID, team entity.Team) {
	w.mustChange()
	i, ok := w.roster.index(id)
	if !ok {
		return
	}
	w.roster.players[i].Team = team
	for _, e := range w.store.All() {
		if e.Base.Player == id && !e.Removed {
			e.Base.Team = team
			w.touch(e)
		}
	}
}

// RegisterJoinParams declares the struct T as what a client may pass when it joins, such as a
// choice of class. It is checked like a command. What a client leaves out is zero, and must be in range too.
func RegisterJoinParams[T any](g *Game) { g.params = layoutOf[T](g, schema.AsMessage) }

// RegisterJoinData declares T as what the server's join hook knows of a player, such as a loadout
// from a database. It travels, and is recorded, as JSON.
func RegisterJoinData[T any](g *Game) { g.joinData = reflect.TypeFor[T]() }

// JoinParams returns what the player's client passed at the join. It decodes on each call.
func JoinParams[T any](w *World, p Player) T {
	if w.rules.params.Go != reflect.TypeFor[T]() {
		panic(unregistered[T]("RegisterJoinParams"))
	}
	var params T
	if i, ok := w.roster.index(p.ID); ok {
		// Only an older rules version can have let in a value that this one refuses.
		if w.rules.params.AssignJSON(schema.MemOf(&params), w.roster.players[i].Params, schema.FromLog) != nil {
			return *new(T)
		}
	}
	return params
}

// JoinData returns what the server's join hook gave for the player, and whether it gave a T.
// It decodes on each call.
func JoinData[T any](w *World, p Player) (T, bool) {
	if w.rules.joinData != reflect.TypeFor[T]() {
		panic(unregistered[T]("RegisterJoinData"))
	}
	var data T
	i, ok := w.roster.index(p.ID)
	ok = ok && json.Unmarshal(w.roster.players[i].Data, &data) == nil
	return data, ok
}

func (r *rules) JoinParams(params map[string]any) (json.RawMessage, error) {
	m := schema.MemOf(reflect.New(r.params.Go).Interface())
	err := r.params.Assign(m, params, schema.FromOperator)
	if err == nil {
		// This pass checks the fields that were left out.
		err = r.params.AssignJSON(m, mustJSON(r.params.Export(m, false)), schema.FromOperator)
	}
	if err != nil {
		return nil, fmt.Errorf("join parameters of %s: %w", r.name, err)
	}
	if len(r.params.Fields) == 0 {
		return nil, nil
	}
	return mustJSON(r.params.Export(m, false)), nil
}

func (r *rules) JoinData(data any) (json.RawMessage, error) {
	if data == nil {
		return nil, nil
	}
	if r.joinData == nil {
		return nil, fmt.Errorf("%s takes no join data: declare its type with sim.RegisterJoinData", r.name)
	}
	b, err := json.Marshal(data)
	if err == nil {
		d := json.NewDecoder(bytes.NewReader(b))
		d.DisallowUnknownFields()
		err = d.Decode(reflect.New(r.joinData).Interface())
	}
	if err != nil {
		return nil, fmt.Errorf("the join data is not a %s: %w", r.joinData, err)
	}
	return b, nil
}
