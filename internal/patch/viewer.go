package patch

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Viewer writes one connection's messages. Each must reach the client, in the order in which it was written. To
// skip a slow client's patches, do not call AppendPatch. A Viewer needs no closing.
type Viewer struct {
	enc      *Encoder
	who      engine.Viewer
	filtered bool

	round         int64 // the last that the client knows; 0 before its snapshot
	tick          entity.Tick
	seq           uint64
	top           entity.ID
	team, oldTeam entity.Team
	// If filtered, what the client holds after the message being written, and before it.
	held, oldHeld []entity.ID
	grid          *gridBelief
	// The forks among those, in ID order.
	forks, oldForks []*fork
	gaze            engine.Gaze
	exact           *exactBelief // nil unless the client predicts
}

// NewViewer returns a viewer whose client holds nothing yet.
func (e *Encoder) NewViewer(who engine.Viewer) *Viewer {
	v := &Viewer{enc: e, who: who, filtered: e.filtered && !who.All}
	v.who.Gaze = &v.gaze
	return v
}

// AppendPatch appends the message that brings the client up to the last diff, or nothing if there is no need. For a
// new viewer, and one that missed a diff, that is a snapshot.
func (v *Viewer) AppendPatch(dst []byte, ack wire.Ack) []byte {
	e := v.enc
	switch {
	case v.round == e.round:
		return dst
	case v.round == 0 || v.round != e.round-1 || e.tick != e.match.Tick():
		return v.AppendSnapshot(dst, ack, false)
	}
	v.advance()
	b := &e.body
	shared := !v.filtered && e.uniform && v.team == v.oldTeam
	if !shared || b.sharedIn != e.round || b.oldTop != v.top {
		b.reset(v.top)
		if v.filtered {
			v.writeView()
		} else {
			v.writeWorld()
		}
		v.writeEvents()
		v.dropBrief()
		if shared {
			b.sharedIn = e.round
		}
	}
	v.top = b.top

	parts := [...]*run{&b.added, &b.changed, &b.removed, &b.events}
	n, grid := len(parts), v.writeGrid(false)
	for n > 0 && grid == 0 && parts[n-1].n == 0 {
		n--
	}
	acks := int64(ack.Seq - v.seq)
	if n == 0 && acks == 0 && e.tick-v.tick < entity.Second {
		return dst
	}
	dst = wire.Begin(dst, wire.OpPatch, 3+n+grid)
	dst = pack.AppendInt(dst, int64(e.tick-v.tick))
	dst = pack.AppendInt(dst, acks)
	dst = pack.AppendInt(dst, int64(ack.Early))
	for _, part := range parts[:n] {
		dst = part.appendArray(dst)
	}
	v.tick, v.seq = e.tick, ack.Seq
	return e.appendGrid(dst, grid)
}

// AppendSnapshot appends all that the client may see, as of the last diff. Called in place of that diff's
// AppendPatch, it also carries the patch's events. It tells the client of lost events if the viewer missed a diff,
// or if lost is set.
func (v *Viewer) AppendSnapshot(dst []byte, ack wire.Ack, lost bool) []byte {
	e, b := v.enc, &v.enc.body
	events := v.round != e.round && e.tick == e.match.Tick()
	lost = lost || v.round != 0 && v.round != e.round && (!events || v.round != e.round-1)
	v.advance()
	if v.exact != nil {
		v.exact.restart, v.exact.eventless = true, !events
	}
	b.reset(0)
	if v.filtered {
		shown := v.look(false)
		v.oldHeld = v.oldHeld[:0]
		for _, s := range shown {
			v.writeAdd(v.hold(e.entry(s.record), s.record), 0)
		}
	} else {
		for _, r := range e.all {
			if r.born != 0 && !r.dead {
				v.writeAdd(r, 0)
			}
		}
	}
	if events {
		v.writeEvents()
	}
	v.tick, v.seq, v.top = e.tick, ack.Seq, b.top

	grid := v.writeGrid(true)
	dst = pack.AppendInt(wire.Begin(dst, wire.OpSnapshot, 6+grid), int64(e.tick))
	dst = pack.AppendInt(pack.AppendUint(dst, ack.Seq), int64(ack.Early))
	return e.appendGrid(b.events.appendArray(b.added.appendArray(pack.AppendBool(dst, lost))), grid)
}

// AppendChecksum appends the checksum of what the client holds after the messages written so far. It appends
// nothing while the viewer is behind the last diff.
func (v *Viewer) AppendChecksum(dst []byte) []byte {
	e, sum := v.enc, uint32(0)
	if v.round != e.round {
		return dst
	}
	if v.filtered {
		forks := v.forks
		for _, id := range v.held {
			if f := takeFork(&forks, id); f != nil {
				sum += v.digest(&f.record)
			} else {
				sum += v.digest(e.find(id))
			}
		}
	} else {
		for _, r := range e.all {
			if r.born != 0 && !r.dead {
				sum += v.digest(r)
			}
		}
	}
	return wire.AppendChecksum(dst, wire.Checksum{Tick: v.tick, Sum: sum})
}

func (v *Viewer) digest(r *record) uint32 {
	level := v.level(r, v.team)
	if now, masked := v.mask(&v.enc.body.now, r.shape, r.now, v.held, nil); masked {
		return r.shape.digest(r.base, level, now)
	}
	if r.summed>>level&1 == 0 {
		r.sums[level] = r.shape.digest(r.base, level, r.now)
		r.summed |= 1 << level
	}
	return r.sums[level]
}

func (v *Viewer) advance() {
	v.round, v.oldTeam = v.enc.round, v.team
	// Between two diffs the records hold values from before the player's last change of team, if any.
	if v.enc.teams && v.who.Player != 0 && (v.filtered || v.enc.tick == v.enc.match.Tick()) {
		v.team = v.enc.match.Team(v.who.Player)
	}
}

// level says which of an entity's fields the viewer gets while on this team.
func (v *Viewer) level(r *record, team entity.Team) schema.Audience {
	switch {
	case v.who.All, r.base.Player != 0 && r.base.Player == v.who.Player:
		return r.shape.levels[schema.Owner]
	case team != 0 && r.base.Team == team:
		return r.shape.levels[schema.Team]
	}
	return schema.Everyone
}

// levelNow is level after the message being written. A destroyed entity's values may be from before a change of team.
func (v *Viewer) levelNow(r *record) schema.Audience {
	if v.team != v.oldTeam && r.dead {
		return v.level(r, 0)
	}
	return v.level(r, v.team)
}

func has[T entity.ID | entity.PlayerID](sorted []T, id T) bool {
	_, ok := slices.BinarySearch(sorted, id)
	return ok
}

// leaving lists what r may refer to beside the held entities: if it is destroyed, those that go with it.
func (v *Viewer) leaving(r *record) []entity.ID {
	if r.dead {
		return v.oldHeld
	}
	return nil
}

// mask zeroes references to entities that are in neither list. If there are any, it returns a copy in scratch.
func (v *Viewer) mask(scratch *[]int64, s *shape, in values, held, also []entity.ID) (out values, masked bool) {
	if !v.filtered {
		return in, false
	}
	for _, l := range s.refs {
		if id := entity.ID(in.cells[l.at]); id != 0 && !has(held, id) && !has(also, id) {
			if !masked {
				*scratch = append((*scratch)[:0], in.cells...)
				in.cells, masked = *scratch, true
			}
			in.cells[l.at] = 0
		}
	}
	return in, masked
}
