package sim

import "github.com/tickhall/tickhall/internal/engine"

// Rehash does again what ends a step.
func Rehash(m engine.Match) { m.(*match).conclude() }

// PathWorkSpent is all the work that a match has done on paths.
func PathWorkSpent(m engine.Match) uint64 {
	if paths := m.(*match).paths; paths != nil {
		return paths.Spent()
	}
	return 0
}
