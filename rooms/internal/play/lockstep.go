package play

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
)

// At most maxReports of a room's mismatches reach the server's log in each reportPeriod. A limit for
// each member would not do, since a client can leave and come back.
const (
	maxReports   = 3
	reportPeriod = 600 * entity.Second
)

// A stepper is what a room knows of a member that has asked to run the world itself.
type stepper struct {
	on    bool   // it has not asked for a snapshot since
	fed   bool   // it has had a keyframe, and gets inputs in place of patches
	acked uint64 // as of its last message

	wantsKeyframe bool
	nextKeyframe  entity.Tick
	// repaired is set while the member may report what its last keyframe mended.
	repaired bool
}

// startLockstep gives a member a keyframe, and from then on inputs in place of patches, until it asks for a snapshot.
func (m *Member) startLockstep() {
	if m.stepper == nil {
		m.stepper = &stepper{}
	}
	m.stepper.on, m.stepper.wantsKeyframe = true, true
}

// WantKeyframe asks for a keyframe, since the member's run of the world has gone wrong.
func (m *Member) WantKeyframe() {
	if m.stepper != nil {
		m.stepper.wantsKeyframe = true
	}
}

// Mismatch counts a member's report of what a keyframe repaired, and says whether it is worth a line in the server's log.
func (r *Room) Mismatch(m *Member) bool {
	s := m.stepper
	if s == nil || !s.repaired {
		return false
	}
	r.counts.Desyncs++
	if tick := r.match.Tick(); tick >= r.reportsUntil {
		r.reports, r.reportsUntil = 0, tick+reportPeriod
	}
	s.repaired, r.reports = false, r.reports+1
	return r.reports <= maxReports
}

// feedOne is patchOne for a member that has a stepper.
func (r *Room) feedOne(b *batch, m *Member, tick entity.Tick) {
	s := m.stepper
	var ack wire.Ack
	if m.seat != nil {
		ack = m.seat.ack
	}
	if m.wantsRepair && tick >= m.nextRepair {
		s.on, s.fed = false, false
	}
	// One that has missed inputs gets a snapshot, as any slow client does, and starts again from a keyframe.
	if m.missed {
		s.fed, s.wantsKeyframe = false, true
	}
	// The interval comes before its keyframe, so that the client misses no event and has its own state to compare.
	if s.fed {
		from := len(b.buf)
		b.buf = r.feed.AppendInputs(b.buf, ack, s.acked)
		b.address(m, from, 0)
	} else {
		r.patchOne(b, m, tick)
	}
	s.acked = ack.Seq
	if s.on && s.wantsKeyframe && tick >= s.nextKeyframe {
		s.repaired, s.fed, s.wantsKeyframe, s.nextKeyframe = s.fed, true, false, tick+serveEvery
		from := len(b.buf)
		b.buf = r.feed.AppendKeyframe(b.buf, r.match, ack)
		b.address(m, from, Keyframe)
	}
}
