package schema

// entity.Motion.Teleport sets a mark in its motion. The mark is in no Layout's Cells, so it is neither
// hashed nor saved, and the engine clears it before each step.

// Teleported reports whether any motion in the struct has its mark set.
func (l *Layout) Teleported(m Mem) bool {
	for _, motion := range l.motions {
		if *m.flag(motion + teleportedOffset) {
			return true
		}
	}
	return false
}

// ClearTeleports clears the mark of every motion in the struct.
func (l *Layout) ClearTeleports(m Mem) {
	for _, motion := range l.motions {
		*m.flag(motion + teleportedOffset) = false
	}
}

// Teleported reports whether a motion has its mark set.
func (l *Leaf) Teleported(m Mem) bool {
	return !l.hidden(m) && *m.flag(l.cell.offset + teleportedOffset)
}
