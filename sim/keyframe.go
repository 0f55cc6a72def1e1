package sim

import (
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
)

// AppendKeyframe writes what engine.ReadKeyframe reads.
func (m *match) AppendKeyframe(b []byte) []byte {
	key := pack.AppendString
	b = pack.AppendMap(b, 12+m.gridKeys()+min(len(m.physicsMemory), 1))
	b = pack.AppendString(key(b, "game"), m.rules.name)
	b = pack.AppendInt(key(b, "version"), int64(m.rules.version))
	b = pack.AppendInt(key(b, "tick"), int64(m.tick))
	b = pack.AppendUint(key(b, "phase"), uint64(m.phase))
	b = pack.AppendBytes(key(b, "result"), m.outbox.result)
	b = pack.AppendUint(key(b, "nextId"), uint64(m.nextID))
	b = pack.AppendUint(key(b, "nextPlayer"), uint64(m.nextPlayer))

	b = pack.AppendArray(key(b, "rand"), len(m.rand.state))
	for _, v := range m.rand.state {
		b = pack.AppendUint(b, v)
	}
	b = pack.AppendArray(key(b, "players"), len(m.roster.players))
	for i := range m.roster.players {
		p := &m.roster.players[i]
		b = pack.AppendUint(pack.AppendArray(b, 7+min(int(p.StartTeam), 1)), uint64(p.ID))
		b = appendJoin(pack.AppendBool(pack.AppendUint(b, uint64(p.Team)), p.Connected), &p.Join)
	}
	b = pack.AppendArray(key(b, "tables"), len(m.rules.entities))
	for t := range m.rules.entities {
		b = m.appendTable(b, t)
	}
	b = pack.AppendArray(key(b, "contacts"), 2*len(m.contacts))
	for _, c := range m.contacts {
		b = pack.AppendUint(pack.AppendUint(b, uint64(c.a.ID)), uint64(c.b.ID))
	}
	b = pack.AppendArray(key(b, "history"), len(m.space.history))
	for _, frame := range m.space.history {
		b = appendFrame(b, frame)
	}
	if len(m.physicsMemory) > 0 {
		b = pack.AppendArray(key(b, "physics"), len(m.physicsMemory))
		for _, v := range m.physicsMemory {
			b = pack.AppendInt(b, v)
		}
	}
	return m.appendGrid(b)
}

func appendJoin(b []byte, j *engine.Join) []byte {
	b = pack.AppendString(pack.AppendString(b, j.Account), j.Name)
	if b = pack.AppendBytes(pack.AppendBytes(b, j.Params), j.Data); j.StartTeam != 0 {
		b = pack.AppendUint(b, uint64(j.StartTeam))
	}
	return b
}

func (m *match) appendTable(b []byte, t int) []byte {
	l, rows := m.rules.entities[t].Layout, m.store.OfType(t)
	b = pack.AppendString(pack.AppendArray(b, 3), l.Name)
	b = pack.AppendArray(b, 2*len(l.Cells))
	for _, c := range l.Cells {
		b = pack.AppendString(pack.AppendString(b, c.Path), c.Kind.String())
	}
	b = pack.AppendArray(b, len(rows)*len(l.Cells))
	for _, e := range rows {
		for _, c := range l.Cells {
			if c.Kind == schema.String {
				b = pack.AppendString(b, c.Text(e.Mem))
			} else {
				b = pack.AppendInt(b, c.Raw(e.Mem))
			}
		}
	}
	return b
}
