package play

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// serveEvery is the least time between two checksums, or two repairs, for one
// client. It is under a second so that a client's timer may wobble.
const serveEvery = entity.Second * 3 / 4

// Patch writes every client's messages for this patch interval, and seals them
// into the exit. Call it straight after each Step whose tick is a multiple of PatchEvery.
func (r *Room) Patch() {
	tick := r.match.Tick()
	r.enc.Diff()
	r.tellNews(tick)
	b := r.exit.open
	for _, m := range r.members {
		switch {
		case m.viewer == nil:
		case m.Behind:
			m.missed = true
			r.counts.Skipped++
		case m.stepper != nil:
			r.feedOne(b, m, tick)
		default:
			r.patchOne(b, m, tick)
		}
	}
	if r.feed != nil {
		r.feed.Reset()
	}
	r.Seal()
}

// Seal closes the messages so far, to be released once the last tick is durable.
// Patch does so by itself.
func (r *Room) Seal() {
	r.tellAnswers()
	r.tellDepartures()
	r.exit.seal(r.match.Tick())
}

func (r *Room) patchOne(b *batch, m *Member, tick entity.Tick) {
	var kind Kind
	if !m.greeted {
		kind = Snapshot | Entry
		b.answer(m, m.entry, r.joined(m), Entry)
	} else if m.missed {
		kind = Snapshot
		b.add(m, wire.Notice(wire.NoticeRoom, r.state(m)), 0)
	}
	m.greeted, m.missed = true, false

	var ack wire.Ack
	if m.seat != nil {
		ack = m.seat.ack
	}
	from := len(b.buf)
	if (m.wantsRepair || m.wantsExact) && tick >= m.nextRepair {
		kind |= Snapshot
		if m.wantsRepair {
			r.counts.Desyncs++
		}
		if m.wantsExact {
			m.viewer.Predict()
		}
		m.wantsRepair, m.wantsExact, m.nextRepair = false, false, tick+serveEvery
		b.buf = m.viewer.AppendSnapshot(b.buf, ack, false)
	} else {
		b.buf = m.viewer.AppendPatch(b.buf, ack)
	}
	if m.viewer.Predicts() {
		b.addressExact(m, from, kind)
	} else {
		b.address(m, from, kind)
	}
	if m.wantsChecksum && tick >= m.nextChecksum {
		m.wantsChecksum, m.nextChecksum = false, tick+serveEvery
		from := len(b.buf)
		b.buf = m.viewer.AppendChecksum(b.buf)
		b.address(m, from, 0)
	}
}

// packedJoined is a wire.Joined whose schema and state are packed already.
type packedJoined struct {
	// The msgpack library lets a field hide an embedded one only if it comes first.
	Schema      pack.Raw `json:"schema"`
	State       pack.Raw `json:"state"`
	wire.Joined `msgpack:",inline"`
}

func (r *Room) joined(m *Member) packedJoined {
	info := r.match.Info()
	j := wire.Joined{
		Room: r.cfg.ID, Game: info.Name, Version: info.Version, Preset: r.spec.Preset, Name: r.spec.Name,
		TickRate: engine.TickRate, PatchEvery: r.game.PatchEvery, Options: r.game.Public,
		Assets: map[string]string{}, Chat: r.chat, Lockstep: r.game.Lockstep, Predicts: info.Predicts || r.game.Lockstep,
	}
	for _, a := range r.match.Assets() {
		if a.Public {
			j.Assets[a.Name] = a.Hash
		}
	}
	if s := m.seat; s != nil {
		j.Player, j.LastSeq, j.ResumeToken = s.Player, s.ack.Seq, r.cfg.Token(s.Player, s.nonce)
	}
	return packedJoined{Schema: r.cfg.Schema, State: r.packedState(m), Joined: j}
}
