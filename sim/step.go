package sim

import (
	"encoding/binary"
	"fmt"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/prefetch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/zeebo/xxh3"
)

var stepSeconds = fixed.Ratio(1, int64(Second))

func (m *match) Step(inputs []engine.Input) error {
	if m.failure == nil {
		m.step(inputs)
	}
	return m.failure
}

func (m *match) step(inputs []engine.Input) {
	defer m.catch()
	m.tick++
	m.stepping = true
	for _, e := range m.teleported {
		e.Layout.ClearTeleports(e.Mem)
	}
	m.teleported = m.teleported[:0]
	m.store.BeginStep()
	if !m.keepOutbox {
		m.outbox.clear()
	}
	m.keepOutbox = false
	m.refreshAll()

	// What is spawned from here on is first updated in the next step.
	existing := m.store.All()
	if m.causes != nil {
		*m.causes = append((*m.causes)[:0], engine.Cause{})
	}
	if m.phase == engine.Waiting && !m.room.WaitingRoom {
		m.beginRound()
	}
	for i := range inputs {
		if m.causes != nil {
			m.noteCause(engine.Cause{Input: i + 1})
		}
		if err := m.apply(&inputs[i]); err != nil {
			m.failure = fmt.Errorf("tick %d, input %d: %w", m.tick, i+1, err)
			return
		}
	}
	if m.phase == engine.Playing {
		for _, e := range existing {
			if m.rules.entities[e.Type].updates && !e.Removed {
				if m.causes != nil {
					m.noteCause(engine.Cause{Entity: e.ID, Owner: e.Base.Player})
				}
				m.touch(e)
				m.cause.slot = e.Slot + 1
				e.Value.(updater).Update(&m.World, stepSeconds)
				m.settle()
			}
		}
		if m.causes != nil {
			m.noteCause(engine.Cause{})
		}
		m.cause = cause{}
		m.stepPhysics()
		m.findContacts()
		m.tellContacts()
		m.run(m.rules.AfterStep)
	}
	m.endRemovedContacts()
	if m.outbox.result != nil {
		m.phase = engine.Over
		m.standStill()
	}
	m.checkOptions()
	m.remember()
	m.conclude()
}

// Prefetch goes through one level of pointers after another.
func (m *match) Prefetch() {
	all := m.store.All()
	if len(all) > prefetch.Most {
		return
	}
	prefetch.Slice(all)
	prefetch.Slice(m.roster.ids)
	prefetch.Slice(m.roster.extras)
	prefetch.Slice(m.roster.players)
	for _, e := range all {
		prefetch.Value(e)
	}
	for i := range m.roster.extras {
		prefetch.Slice(m.roster.extras[i].owned)
	}
	for _, e := range all {
		if e.Layout.Prefetch(e.Mem); e.Layout.Collider && int(e.Slot) < len(m.space.bodies) {
			prefetch.Value(&m.space.bodies[e.Slot])
		}
	}
	for _, e := range all {
		e.Layout.PrefetchTexts(e.Mem)
	}
	prefetch.Slice(m.hashed)
}

func (m *match) stepPhysics() {
	if m.rules.Physics.New == nil {
		return
	}
	if m.physics == nil {
		m.physics = m.rules.Physics.New()
	}
	m.physics(&m.World, m.physicsTouch)
	m.settle()
}

func (m *match) run(hook func(*World)) {
	if hook != nil {
		hook(&m.World)
		m.settle()
	}
}

// standStill zeroes every velocity, or clients would go on extrapolating what no longer moves.
func (m *match) standStill() {
	for _, e := range m.store.All() {
		for i := range e.Layout.Sent {
			if leaf := &e.Layout.Sent[i]; leaf.Kind == schema.Motion {
				leaf.SetRaw(e.Mem, 2, 0)
				leaf.SetRaw(e.Mem, 3, 0)
			}
		}
	}
}

// conclude brings the world to the form that a keyframe holds, and hashes it. History is left out of
// the hash: it follows from states that were hashed in their time.
func (m *match) conclude() {
	m.store.EndStep()
	m.stepping = false

	b := m.hashed[:0]
	for _, v := range m.rand.state {
		b = appendWord(b, v)
	}
	for _, v := range [...]uint64{
		uint64(m.tick), uint64(m.phase), uint64(m.nextID), uint64(m.nextPlayer),
		uint64(len(m.outbox.result)), uint64(len(m.roster.players)), uint64(len(m.contacts)),
	} {
		b = appendWord(b, v)
	}
	b = append(b, m.outbox.result...)
	for i := range m.roster.players {
		p, extra := &m.roster.players[i], &m.roster.extras[i]
		b = append(appendWord(appendWord(b, uint64(p.ID)), extra.joinHash), byte(p.Team), 0)
		if p.Connected {
			b[len(b)-1] = 1
		}
		extra.owned = extra.owned[:0]
	}
	for _, c := range m.contacts {
		b = appendWord(appendWord(b, uint64(c.a.ID)), uint64(c.b.ID))
	}
	for _, e := range m.store.All() {
		if e.Base.ID != e.ID {
			panic(fmt.Sprintf("sim: the ID of %s %d was overwritten: when you assign a whole entity, keep its Base", e.Layout.Name, e.ID))
		}
		if m.roster.own(e); e.Base.Player != 0 && e.Layout.Predicted {
			m.noteOwner(e)
		}
		// Few entities have anything to finish, and these tests cost less than a call.
		if e.Layout.HasText() || e.Layout.Teleported(e.Mem) {
			m.finish(e)
		}
		b = e.Layout.AppendState(binary.LittleEndian.AppendUint16(b, uint16(e.Type)), e.Mem)
	}
	b = m.hashGrid(b)
	for _, v := range m.physicsMemory {
		b = appendWord(b, uint64(v))
	}
	m.hashed, m.hash = b, xxh3.Hash(b)
	// Clients get the last values of these.
	for _, e := range m.store.Removed() {
		m.finish(e)
	}
}

// finish makes an entity fit to be sent.
func (m *match) finish(e *state.Entity) {
	m.clip(e.Layout, e.Mem)
	if e.Layout.Teleported(e.Mem) {
		m.teleported = append(m.teleported, e)
	}
}

func appendWord(b []byte, v uint64) []byte { return binary.LittleEndian.AppendUint64(b, v) }
