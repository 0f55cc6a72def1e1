package engine

import "slices"

// A game's parse function stands between package sim, which knows a log's revision, and package
// tiled, whose results depend on it. All that passes through is an asset's bytes. So the revision
// rides in the spare capacity behind them, where no other parser sees it.
const revision1Mark = "\x00tickhall: engine revision 1\x00"

// MarkRevision1 returns a copy of an asset's bytes for which [ForRevision1] is true.
func MarkRevision1(data []byte) []byte {
	return slices.Clip(slices.Concat(data, []byte(revision1Mark)))[:len(data)]
}

// ForRevision1 reports whether an asset is being parsed for a log of the first engine revision.
func ForRevision1(data []byte) bool {
	return cap(data)-len(data) == len(revision1Mark) && string(data[len(data):cap(data)]) == revision1Mark
}
