package patch

import (
	"cmp"
	"encoding/binary"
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

	body, part []byte // scratch
}

// An exactBelief is what a predicting client holds beyond its mirror.
type exactBelief struct {
	// restart is set by a snapshot, and eventless if that carried no events.
	restart, eventless bool
	tick               entity.Tick
	phase              engine.Phase
	team               entity.Team
	held, old, spare   []*exactValues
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
	b := append(e.claims.body[:0], 0)
	if x.restart {
		x.spare, x.held = append(x.spare, x.held...), x.held[:0]
		b = v.appendJoin(b)
	}
	if phase, team := e.match.Phase(), e.match.Team(v.who.Player); x.restart || phase != x.phase || team != x.team {
		x.phase, x.team = phase, team
		b = append(b, byte(phase), byte(team))
		b[0] |= exactStanding
	}
	if !x.eventless {
		b = v.appendEchoes(v.appendBirths(b))
	}
	b = v.appendEntities(b)
	x.restart, x.eventless, x.tick, e.claims.body = false, false, e.tick, b
	if len(b) == 1 {
		return dst
	}
	return pack.AppendBytes(wire.Begin(dst, wire.OpExact, 1), b)
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// appendJoin leaves out the join's data, which is the server's own.
func (v *Viewer) appendJoin(b []byte) []byte {
	var join engine.Join
	players := v.enc.match.Players()
	if i := slices.IndexFunc(players, func(p engine.Player) bool { return p.ID == v.who.Player }); i >= 0 {
		join = players[i].Join
	}
	b[0] |= exactRestart
	return appendText(appendText(appendText(b, join.Account), join.Name), string(join.Params))
}

// appendOrigin ends an entry in the list of births or of echoes.
func (v *Viewer) appendOrigin(b []byte, o engine.Origin) []byte {
	if o.Seq != 0 {
		return binary.AppendUvarint(b, (v.seq-o.Seq)<<1)
	}
	return binary.AppendUvarint(b, uint64(o.By)<<1|1)
}

// closeList ends a list that began at from, if it has an entry. No entry starts with 0.
func closeList(b []byte, from int, bit byte) []byte {
	if len(b) == from {
		return b
	}
	b[0] |= bit
	return append(b, 0)
}

func (v *Viewer) appendBirths(b []byte) []byte {
	from := len(b)
	for _, born := range v.enc.last.births {
		if born.origin.Player != v.who.Player {
			continue
		}
		r := v.enc.find(born.id)
		if !r.dead && v.holds(born.id) || r.dead && !v.exact.restart && (!v.filtered || has(r.seenBy, v.who.Player)) {
			b = v.appendOrigin(binary.AppendUvarint(b, uint64(1+v.top-born.id)), born.origin)
		}
	}
	return closeList(b, from, exactBirths)
}

func (v *Viewer) appendEchoes(b []byte) []byte {
	from, events := len(b), v.enc.last.events
	if !slices.ContainsFunc(events, func(ev event) bool { return ev.origin.Player == v.who.Player }) {
		return b
	}
	sent := uint64(0)
	for i := range events {
		if ev := &events[i]; v.gets(ev) {
			if sent++; ev.origin.Player == v.who.Player {
				b = v.appendOrigin(binary.AppendUvarint(b, sent), ev.origin)
			}
		}
	}
	return closeList(b, from, exactEchoes)
}

// holds reports whether the client holds an entity after the message just written.
func (v *Viewer) holds(id entity.ID) bool {
	if v.filtered {
		return has(v.held, id)
	}
	return v.enc.live(int64(id)) != 0
}

func (v *Viewer) appendEntities(b []byte) []byte {
	e, x := v.enc, v.exact
	old, last := x.held, entity.ID(0)
	x.held, x.old = x.old[:0], old
	entry := func(id entity.ID, code int) {
		b, last = binary.AppendUvarint(binary.AppendUvarint(b, uint64(id-last)), uint64(code)), id
	}
	// A client drops by itself what its mirror drops.
	drop := func() {
		if v.holds(old[0].id) {
			entry(old[0].id, 0)
		}
		x.spare, old = append(x.spare, old[0]), old[1:]
	}
	for _, c := range e.claimsOf(v.who.Player) {
		if !v.holds(c.src.ID) {
			continue
		}
		for len(old) > 0 && old[0].id < c.src.ID {
			drop()
		}
		var values *exactValues
		known := len(old) > 0 && old[0].id == c.src.ID
		if known {
			values, old = old[0], old[1:]
			values.advance(e.tick - x.tick)
		} else {
			values = takeValues(&x.spare)
			values.blank(c.src.ID, c.src.Layout)
		}
		x.held = append(x.held, values)
		turn := values.findTurn(c.src.Mem)
		if runs := v.diffExact(values, c.src.Mem); runs > 0 || !known {
			entry(c.src.ID, 1+int(turn)+turnRange*runs)
			b = append(b, e.claims.part...)
		}
	}
	for len(old) > 0 {
		drop()
	}
	return b
}

func takeValues(spare *[]*exactValues) (x *exactValues) {
	n := len(*spare)
	if n == 0 {
		return &exactValues{}
	}
	x, *spare = (*spare)[n-1], (*spare)[:n-1]
	return x
}

// findTurn makes the turn, if there is one, that explains where the first motion is. That spares sending its position.
func (x *exactValues) findTurn(mem schema.Mem) int64 {
	if len(x.layout.MotionCells) == 0 {
		return 0
	}
	i := x.layout.MotionCells[0]
	c := x.layout.Cells[i:]
	offX, offY := c[cellX].Raw(mem)-x.cells[i+cellX], c[cellY].Raw(mem)-x.cells[i+cellY]
	if c[0].Secret || offX|offY == 0 {
		return 0
	}
	from, to := x.strides(), [2]int64{stride(c[cellVX].Raw(mem)), stride(c[cellVY].Raw(mem))}
	for ticks := int64(1); ticks < turnRange; ticks++ {
		if offX == ticks*(to[0]-from[0]) && offY == ticks*(to[1]-from[1]) {
			x.turn(ticks, from, to)
			return ticks
		}
	}
	return 0
}

// diffExact brings a belief up to date. It leaves the runs of cells that differed in the scratch part, and counts them.
func (v *Viewer) diffExact(x *exactValues, mem schema.Mem) (runs int) {
	b, next, head := v.enc.claims.part[:0], baseCells, 0
	include := func(i int) {
		// A run's length lies in the low bits of its first byte.
		if runs > 0 && i == next && b[head]%runRange < runRange-1 {
			b[head]++
		} else {
			runs, head = runs+1, len(b)
			b = binary.AppendUvarint(b, uint64(i-next)*runRange)
		}
		next = i + 1
	}
	for i := baseCells; i < len(x.cells); i++ {
		switch c := &x.layout.Cells[i]; {
		case c.Secret:
		case c.Kind == schema.String:
			if text := c.Text(mem); text != x.texts[i] {
				include(i)
				b, x.texts[i] = appendText(b, text), text
			}
		default:
			raw := c.Raw(mem)
			if c.Kind == schema.Ref && raw != 0 && !v.holds(entity.ID(raw)) {
				raw = 0
			}
			if raw != x.cells[i] {
				include(i)
				b, x.cells[i] = binary.AppendVarint(b, raw-x.cells[i]), raw
			}
		}
	}
	v.enc.claims.part = b
	return runs
}
