package patch

import (
	"cmp"
	"encoding/binary"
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

// A varints reads numbers until one is missing or out of range, and from then on zeros.
type varints struct {
	b   []byte
	bad bool
}

func (r *varints) fail() { r.b, r.bad = nil, true }

func (r *varints) upTo(most uint64) uint64 {
	v, n := binary.Uvarint(r.b)
	if n <= 0 || v > most {
		r.fail()
		return 0
	}
	r.b = r.b[n:]
	return v
}

func (r *varints) any() uint64 { return r.upTo(1<<64 - 1) }

func (r *varints) text() string {
	n := r.any()
	if n > uint64(len(r.b)) {
		r.fail()
		return ""
	}
	s := string(r.b[:n])
	r.b = r.b[n:]
	return s
}

// Apply follows each Apply of the mirror, with the bytes of the exact values that came ahead of that message, if
// any did. After an error, only a snapshot's can be applied.
func (x *Exact) Apply(body []byte, u *Update) error {
	m, r := x.mirror, &varints{b: body}
	var parts uint64
	if len(body) > 0 {
		parts = r.upTo(2*exactEchoes - 1)
	}
	if u.Snapshot != (parts&exactRestart != 0) {
		return errExact
	}
	x.held = slices.DeleteFunc(x.held, func(v *exactValues) bool {
		if u.Snapshot || m.Get(v.id) == nil {
			x.spare = append(x.spare, v)
			return true
		}
		v.advance(m.tick - x.Scene.Tick)
		return false
	})
	x.Scene.Tick, x.Births, x.Echoes = m.tick, x.Births[:0], x.Echoes[:0]
	if p := &x.Scene.Player; u.Snapshot {
		p.Account, p.Name, p.Params = r.text(), r.text(), []byte(r.text())
	}
	if parts&exactStanding != 0 && len(r.b) >= 2 {
		x.Scene.Phase, x.Scene.Player.Team, r.b = min(engine.Phase(r.b[0]), engine.Over), entity.Team(r.b[1]), r.b[2:]
	}
	if parts&exactBirths != 0 {
		x.readBirths(r, u)
	}
	if parts&exactEchoes != 0 {
		for n := r.upTo(uint64(len(u.Events))); n != 0; n = r.upTo(uint64(len(u.Events))) {
			x.Echoes = append(x.Echoes, Echo{int(n - 1), x.readOrigin(r)})
		}
	}
	for id := entity.ID(0); len(r.b) > 0; {
		id += entity.ID(r.upTo(uint64(m.top)))
		x.readEntity(r, id)
	}
	if r.bad {
		return errExact
	}
	return nil
}

func (x *Exact) readOrigin(r *varints) engine.Origin {
	n := r.any()
	if n&1 == 0 {
		return engine.Origin{Player: x.mirror.player, Seq: x.mirror.ack.Seq - n>>1}
	}
	return engine.Origin{Player: x.mirror.player, By: entity.ID(n >> 1)}
}

func (x *Exact) readBirths(r *varints, u *Update) {
	top := x.mirror.top
	for n := r.upTo(uint64(top)); n != 0; n = r.upTo(uint64(top)) {
		id, origin := top+1-entity.ID(n), x.readOrigin(r)
		if i, ok := slices.BinarySearchFunc(u.Added, id, func(a Addition, id entity.ID) int { return cmp.Compare(a.ID, id) }); ok {
			x.Births = append(x.Births, Birth{u.Added[i], origin})
		}
	}
}

func (x *Exact) find(id entity.ID) (int, bool) {
	return slices.BinarySearchFunc(x.held, id, func(v *exactValues, id entity.ID) int { return cmp.Compare(v.id, id) })
}

func (x *Exact) readEntity(r *varints, id entity.ID) {
	e, code := x.mirror.Get(id), r.any()
	i, known := x.find(id)
	switch {
	case e == nil || !x.layouts[e.Index()].Predicted || code == 0 && !known:
		r.fail()
		return
	case code == 0:
		x.spare = append(x.spare, x.held[i])
		x.held = slices.Delete(x.held, i, i+1)
		return
	case !known:
		x.held = slices.Insert(x.held, i, takeValues(&x.spare))
		x.held[i].blank(id, x.layouts[e.Index()])
	}
	v, cell := x.held[i], baseCells
	turn, before := int64((code-1)%turnRange), v.strides()
	for runs := (code - 1) / turnRange; runs > 0 && !r.bad; runs-- {
		head := int(r.upTo(runRange * schema.MaxLeaves))
		cell += head / runRange
		for range head%runRange + 1 {
			v.readCell(r, cell)
			cell++
		}
	}
	if len(v.layout.MotionCells) > 0 {
		v.turn(turn, before, v.strides())
	}
}

func (x *exactValues) readCell(r *varints, i int) {
	if i >= len(x.cells) {
		r.fail()
	} else if c := &x.layout.Cells[i]; c.Kind == schema.String {
		x.texts[i] = r.text()
	} else {
		zigzag := r.any()
		if x.cells[i] += int64(zigzag>>1) ^ -int64(zigzag&1); c.Most > 0 && uint64(x.cells[i]) > uint64(c.Most) {
			r.fail()
		}
	}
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
