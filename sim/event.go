package sim

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
)

// An outbox holds what one step sends out of the world.
type outbox struct {
	events   []engine.Event
	outputs  []engine.Output
	refusals []engine.Refusal
	losses   []engine.Loss
	// spare holds, by type, event values that earlier steps have used.
	spare [][]any
	// result is set from the call of End until the next round.
	result json.RawMessage
}

func (o *outbox) clear() {
	for _, e := range o.events {
		o.spare[e.Type] = append(o.spare[e.Type], e.Value)
	}
	o.events, o.outputs, o.refusals, o.losses = o.events[:0], o.outputs[:0], o.refusals[:0], o.losses[:0]
}

// Audience says who gets an event.
type Audience struct{ to engine.Audience }

// ToPlayer is one player.
func ToPlayer(id entity.PlayerID) Audience {
	return Audience{engine.Audience{Kind: engine.ToPlayer, ID: uint64(id)}}
}

// ToTeam is the players of one side.
func ToTeam(team entity.Team) Audience {
	return Audience{engine.Audience{Kind: engine.ToTeam, ID: uint64(team)}}
}

// ToViewers is those who see an entity, or saw it until it was removed. One into whose view it
// comes after this step does not get the event.
func ToViewers(id entity.ID) Audience {
	return Audience{engine.Audience{Kind: engine.ToViewers, ID: uint64(id)}}
}

// Emit tells everyone in the room of an event, with the next patch.
// An event is not state: a client that is away misses it.
func Emit[T any](w *World, event T) { EmitTo(w, Audience{}, event) }

// EmitTo is [Emit] for some of the room.
func EmitTo[T any](w *World, to Audience, event T) {
	w.mustChange()
	w.checkAudience(to)
	o := &w.outbox
	for i, t := range w.rules.events {
		if t.Go != reflect.TypeFor[T]() {
			continue
		}
		var v any
		if n := len(o.spare[i]); n > 0 {
			v, o.spare[i] = o.spare[i][n-1], o.spare[i][:n-1]
		} else {
			v = t.new()
		}
		*v.(*T) = event
		m := schema.MemOf(v)
		w.clip(t.Layout, m)
		ev := engine.Event{Type: i, Mem: m, Value: v, To: to.to}
		// A client's random numbers are not the room's, so what follows one is left for the room to tell.
		if t.Predicted && (w.settling == nil || w.rand == w.dice) {
			ev.Origin = w.origin()
		}
		o.events = append(o.events, ev)
		return
	}
	panic(unregistered[T]("RegisterEvent"))
}

// Output hands a value to the server's output hook, off the tick: a player's inventory to store, say.
// The hook gets it as JSON, under the name of its Go type. Clients never see it.
func (w *World) Output(value any) {
	t := reflect.TypeOf(value)
	if t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.Name() == "" {
		panic("sim: an output must be of a named type, so that the hook can tell what it is")
	}
	w.output(t.Name(), value)
}

// End finishes the round when this step is over. The entities then stand still until a rematch.
// The result goes as JSON to every client, and to the output hook under the name "result".
// Only a round's first call counts.
func (w *World) End(result any) {
	if w.outbox.result == nil {
		w.outbox.result = w.output("result", result)
	}
}

func (w *World) output(name string, value any) json.RawMessage {
	w.mustChange()
	b, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("sim: the output %s cannot be written as JSON: %v", name, err))
	}
	w.outbox.outputs = append(w.outbox.outputs, engine.Output{Name: name, Value: b})
	return b
}
