package play

import "github.com/tickhall/tickhall/internal/wire"

func (c call) predict(id uint64, req wire.Predict) error {
	switch info := c.match.Info(); {
	case c.from.Follows() || c.from.seat == nil && !c.game.Lockstep:
		return wire.Errorf(wire.CodeForbidden, "only a player with a seat can predict")
	case !info.Predicts && !c.game.Lockstep:
		return wire.Errorf(wire.CodeForbidden, "%s marks no entity as sim.Predicted", info.Name)
	case req.Build != info.Build:
		return wire.Errorf(wire.CodeRules, "the client's copy of %s is not the room's, which has rules version %d: build both from the same source", info.Name, info.Version)
	}
	if c.game.Lockstep {
		c.from.startLockstep()
	} else {
		c.from.wantsExact = true
	}
	return c.done(id)
}

// predictAgain gives a returning player exact values from the first snapshot on. Without those, their client could
// not tell which of its entities and events it has shown already.
func (r *Room) predictAgain(m *Member, build uint32) {
	if info := r.match.Info(); info.Predicts && !r.game.Lockstep && build == info.Build {
		m.viewer.Predict()
	}
}

// addressExact is address for a member who predicts. Their exact values are worked out from the snapshot or
// patch that starts at from, and must reach them before it.
func (b *batch) addressExact(m *Member, from int, kind Kind) {
	end := len(b.buf)
	if end == from {
		return
	}
	b.buf = m.viewer.AppendExact(b.buf)
	b.address(m, end, kind)
	b.letters = append(b.letters, letter{to: m, from: int32(from), end: int32(end), kind: kind})
}
