package patch

import (
	"cmp"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/internal/wire"
)

// A birth is a spawn that its player's client may have foreseen.
type birth struct {
	id     entity.ID
	origin engine.Origin
}

// A claim is an entity that a player may predict.
type claim struct {
	player entity.PlayerID
	src    *state.Entity
}

// claims is what predicting viewers share. A room that has had none spends nothing on it.
type claims struct {
	wanted bool
	round  int64
	all    []claim // by player, and then by ID

	// These are scratch.
	body  []byte
	truth exactValues
}

// An exactBelief is what a predicting client holds beyond its mirror.
type exactBelief struct {
	// restart is set by a snapshot, and eventless if that carried no events.
	restart, eventless bool
	tick               entity.Tick
	phase              engine.Phase
	team               entity.Team
	held, old, spare   []*exactValues
	coder              exactCoder
}

// Predict makes the viewer one whose client predicts. Its next message must be a snapshot.
func (v *Viewer) Predict() { v.exact, v.enc.claims.wanted = &exactBelief{}, true }

// Predicts reports whether Predict has been called.
func (v *Viewer) Predicts() bool { return v.exact != nil }

func (e *Encoder) noteBirth(src *state.Entity) {
	if o := e.match.Origin(src); o.Player != 0 && o.Player == e.match.Predictor(src) {
		e.pending.births = append(e.pending.births, birth{src.ID, o})
	}
}

// claimsOf lists a player's entities in ID order.
func (e *Encoder) claimsOf(player entity.PlayerID) []claim {
	c := &e.claims
	if c.round != e.round {
		c.round, c.all = e.round, c.all[:0]
		for t, l := range e.match.Info().Entities {
			if !l.Predicted {
				continue
			}
			for _, src := range e.match.Store().OfType(t) {
				if p := e.match.Predictor(src); p != 0 {
					c.all = append(c.all, claim{p, src})
				}
			}
		}
		slices.SortFunc(c.all, func(a, b claim) int { return cmp.Or(cmp.Compare(a.player, b.player), cmp.Compare(a.src.ID, b.src.ID)) })
	}
	from, _ := slices.BinarySearchFunc(c.all, player, func(c claim, p entity.PlayerID) int { return cmp.Compare(c.player, p) })
	end := from
	for end < len(c.all) && c.all[end].player == player {
		end++
	}
	return c.all[from:end]
}

// AppendExact appends the exact values that go with the snapshot or patch just written, or nothing if the client
// can work them out. Call it on the tick of the diff, once for each such message, and send it ahead of that.
func (v *Viewer) AppendExact(dst []byte) []byte {
	e, x := v.enc, v.exact
	c := &x.coder
	c.bitCoder, c.tick = bitCoder{b: e.claims.body[:0]}, e.tick
	if x.restart {
		x.spare, x.held = append(x.spare, x.held...), x.held[:0]
		c.restart()
		v.writeJoin()
	}
	phase, team := e.match.Phase(), e.match.Team(v.who.Player)
	if c.flag(x.restart || phase != x.phase || team != x.team) {
		x.phase, x.team = phase, team
		c.bits(uint64(phase), 8)
		c.bits(uint64(team), 8)
	}
	v.writeBirths()
	v.writeEchoes()
	v.writeEntities()
	x.restart, x.eventless, x.tick, e.claims.body = false, false, e.tick, c.b
	if len(c.b) == 1 && c.b[0] == 0 {
		return dst
	}
	return pack.AppendBytes(wire.Begin(dst, wire.OpExact, 1), c.b)
}

// writeJoin leaves out the join's data, which is the server's own.
func (v *Viewer) writeJoin() {
	var join engine.Join
	players := v.enc.match.Players()
	if i := slices.IndexFunc(players, func(p engine.Player) bool { return p.ID == v.who.Player }); i >= 0 {
		join = players[i].Join
	}
	for _, s := range [...]string{join.Account, join.Name, string(join.Params)} {
		v.exact.coder.text(s)
	}
}

// foresees reports whether the client can have predicted what has this cause. An entity that it is not sent may be
// the player's, but the client must learn neither its ID nor what it does.
func (v *Viewer) foresees(o engine.Origin) bool {
	if o.Player != v.who.Player {
		return false
	}
	if o.Seq != 0 {
		return true
	}
	r := v.enc.find(o.By)
	return r != nil && (!v.filtered || has(v.held, o.By) || has(v.oldHeld, o.By) || !v.exact.restart && has(r.seenBy, v.who.Player))
}

// writeCause writes an entry in the list of births or of echoes.
func (v *Viewer) writeCause(of uint64, o engine.Origin) {
	c := &v.exact.coder
	c.flag(true)
	if c.uint(of); c.flag(o.Seq != 0) {
		c.uint(v.seq - o.Seq)
	} else {
		c.uint(uint64(o.By))
	}
}

func (v *Viewer) writeBirths() {
	e, c := v.enc, &v.exact.coder
	if v.exact.restart {
		// The client may have missed the patch that added an entity, and still show it as a spawn of its own.
		for _, claim := range e.claimsOf(v.who.Player) {
			if id, o := claim.src.ID, e.match.Origin(claim.src); v.holds(id) && v.foresees(o) {
				v.writeCause(uint64(v.top-id), o)
				c.uint(uint64(e.tick - e.find(id).spawned))
			}
		}
		c.flag(false)
		return
	}
	for _, born := range e.last.births {
		if !v.foresees(born.origin) {
			continue
		}
		if r := e.find(born.id); !r.dead && v.holds(born.id) || r.dead && (!v.filtered || has(r.seenBy, v.who.Player)) {
			v.writeCause(uint64(v.top-born.id), born.origin)
		}
	}
	c.flag(false)
}

func (v *Viewer) writeEchoes() {
	events, sent := v.enc.last.events, uint64(0)
	if !v.exact.eventless && slices.ContainsFunc(events, func(ev event) bool { return v.foresees(ev.origin) }) {
		for i := range events {
			if ev := &events[i]; v.gets(ev) {
				if v.foresees(ev.origin) {
					v.writeCause(sent, ev.origin)
				}
				sent++
			}
		}
	}
	v.exact.coder.flag(false)
}

// holds reports whether the client holds an entity after the message just written.
func (v *Viewer) holds(id entity.ID) bool {
	if v.filtered {
		return has(v.held, id)
	}
	return v.enc.live(int64(id)) != 0
}

func (v *Viewer) writeEntities() {
	e, x := v.enc, v.exact
	c, old, next := &x.coder, x.held, 0
	x.held, x.old = x.old[:0], old
	// entry names an entity that the client holds, by how many lie between it and the last that was named.
	entry := func(dropped bool) {
		c.flag(true)
		c.flag(false)
		c.uint(uint64(len(x.held) - next))
		c.flag(dropped)
	}
	// A client drops by itself what its mirror drops.
	drop := func() {
		if v.holds(old[0].id) {
			entry(true)
			next = len(x.held)
		}
		x.spare, old = append(x.spare, old[0]), old[1:]
	}
	for _, claim := range e.claimsOf(v.who.Player) {
		src := claim.src
		if !v.holds(src.ID) {
			continue
		}
		for len(old) > 0 && old[0].id < src.ID {
			drop()
		}
		var values *exactValues
		truth, isNew := v.truthOf(src), len(old) == 0 || old[0].id != src.ID
		if isNew {
			values = takeValues(&x.spare)
			c.begin(values, src.ID, src.Layout)
			c.flag(true)
			c.flag(true)
			c.uint(uint64(v.top - src.ID))
		} else {
			values, old = old[0], old[1:]
			if values.advance(e.tick - x.tick); slices.Equal(values.cells, truth.cells) && slices.Equal(values.texts, truth.texts) {
				x.held = append(x.held, values)
				continue
			}
			entry(false)
		}
		c.entity(values, truth, x.held, isNew)
		x.held = append(x.held, values)
		next = len(x.held)
	}
	for len(old) > 0 {
		drop()
	}
	c.flag(false)
}

// truthOf reads as much of an entity as the viewer may know. The result lasts until the next call.
func (v *Viewer) truthOf(src *state.Entity) *exactValues {
	x := &v.enc.claims.truth
	x.blank(src.ID, src.Layout)
	for i := baseCells; i < len(x.cells); i++ {
		switch c := &x.layout.Cells[i]; {
		case c.Secret:
		case c.Kind == schema.String:
			x.texts[i] = c.Text(src.Mem)
		case c.Kind != schema.Ref || c.Raw(src.Mem) != 0 && v.holds(entity.ID(c.Raw(src.Mem))):
			x.cells[i] = c.Raw(src.Mem)
		}
	}
	return x
}
