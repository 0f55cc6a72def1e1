package patch

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
)

// Exact holds the true values of the entities that a client predicts. It is safe on hostile bytes.
type Exact struct {
	// Scene is as of the last snapshot or patch.
	Scene engine.Scene
	// Births and Echoes are what that message has of the player's own predicted code.
	Births []Birth
	Echoes []Echo

	mirror      *Mirror
	layouts     []*schema.Layout
	held, spare []*exactValues
	coder       exactCoder
}

// A Birth is an added entity, with what caused it.
type Birth struct {
	Addition
	Origin engine.Origin
}

// An Echo is an event, by its index in the update, with what caused it.
type Echo struct {
	Index  int
	Origin engine.Origin
}

// NewExact goes with a mirror of the game that has these entity types.
func NewExact(m *Mirror, layouts []*schema.Layout) *Exact {
	x := &Exact{mirror: m, layouts: layouts}
	x.Scene.Player = engine.Player{ID: m.player, Connected: true}
	return x
}

var errExact = errors.New("the exact values do not fit the view")

// Apply follows each Apply of the mirror, with the bytes of the exact values that came ahead of that message, if
// any did. After an error, only a snapshot's can be applied.
func (x *Exact) Apply(body []byte, u *Update) error {
	m, c := x.mirror, &x.coder
	x.held = slices.DeleteFunc(x.held, func(v *exactValues) bool {
		if u.Snapshot || m.Get(v.id) == nil {
			x.spare = append(x.spare, v)
			return true
		}
		v.advance(m.tick - x.Scene.Tick)
		return false
	})
	x.Scene.Tick, x.Births, x.Echoes = m.tick, x.Births[:0], x.Echoes[:0]
	if len(body) == 0 && !u.Snapshot {
		return nil
	}
	c.bitCoder, c.tick = bitCoder{b: body, reading: true}, m.tick
	if p := &x.Scene.Player; u.Snapshot {
		c.restart()
		p.Account, p.Name, p.Params = c.text(""), c.text(""), []byte(c.text(""))
	}
	if c.flag(false) {
		x.Scene.Phase, x.Scene.Player.Team = min(engine.Phase(c.bits(0, 8)), engine.Over), entity.Team(c.bits(0, 8))
	}
	for c.flag(false) {
		x.readBirth(u)
	}
	for c.flag(false) {
		x.Echoes = append(x.Echoes, Echo{c.upTo(0, len(u.Events)-1), x.readOrigin()})
	}
	for next := 0; c.flag(false); {
		next = x.readEntity(next)
	}
	if !c.done() {
		return errExact
	}
	return nil
}

// readBirth passes over an entity that the mirror held before a snapshot.
func (x *Exact) readBirth(u *Update) {
	id, origin := x.mirror.top-entity.ID(x.coder.uint(0)), x.readOrigin()
	var age entity.Tick
	if u.Snapshot {
		age = entity.Tick(x.coder.uint(0))
	}
	if i, ok := slices.BinarySearchFunc(u.Added, id, func(a Addition, id entity.ID) int { return cmp.Compare(a.ID, id) }); ok {
		born := Birth{u.Added[i], origin}
		born.Tick -= age
		x.Births = append(x.Births, born)
	}
}

func (x *Exact) readOrigin() engine.Origin {
	c := &x.coder
	if c.flag(false) {
		return engine.Origin{Player: x.mirror.player, Seq: x.mirror.ack.Seq - c.uint(0)}
	}
	return engine.Origin{Player: x.mirror.player, By: entity.ID(c.uint(0))}
}

func (x *Exact) find(id entity.ID) (int, bool) {
	return slices.BinarySearchFunc(x.held, id, func(v *exactValues, id entity.ID) int { return cmp.Compare(v.id, id) })
}

// readEntity takes and returns the place in the held list that follows the last entity named.
func (x *Exact) readEntity(next int) int {
	c := &x.coder
	i, isNew := 0, c.flag(false)
	if isNew {
		e := x.mirror.Get(x.mirror.top - entity.ID(c.uint(0)))
		if e == nil || !x.layouts[e.Index()].Predicted || x.Has(e.ID) {
			c.fail()
			return next
		}
		i, _ = x.find(e.ID)
		x.held = slices.Insert(x.held, i, takeValues(&x.spare))
		c.begin(x.held[i], e.ID, x.layouts[e.Index()])
	} else if i = next + c.upTo(0, len(x.held)-next-1); c.bad {
		return next
	} else if c.flag(false) {
		x.spare = append(x.spare, x.held[i])
		x.held = slices.Delete(x.held, i, i+1)
		return i
	}
	c.entity(x.held[i], x.held[i], x.held[:i], isNew)
	return i + 1
}

// Has reports whether the client predicts an entity.
func (x *Exact) Has(id entity.ID) bool {
	_, ok := x.find(id)
	return ok
}

// Read overwrites the game's struct for an entity of which Has is true.
func (x *Exact) Read(id entity.ID, dst entity.Any, mem schema.Mem) {
	i, _ := x.find(id)
	v := x.held[i]
	*dst.Entity() = x.mirror.Get(id).Base
	v.layout.ClearTeleports(mem)
	for i := baseCells; i < len(v.cells); i++ {
		if c := &v.layout.Cells[i]; c.Kind == schema.String {
			c.SetText(mem, v.texts[i])
		} else {
			c.SetRaw(mem, v.cells[i])
		}
	}
}
