package engine

// A Revision numbers the ways in which the engine has computed a step. Each segment of a log names
// its own, so that it replays as it was recorded. A state has the same hash under every revision.
type Revision int

// The revisions. docs/determinism.md lists what sets them apart.
const (
	// Revision1 recorded the segments whose header names no revision.
	Revision1 Revision = 1
	Revision2 Revision = 2

	// LatestRevision is the one that rooms play under.
	LatestRevision = Revision2
)

// RevisionOf gives the revision that a *sim.World steps under. Package sim sets it, so that its
// sibling packages can ask while games cannot.
var RevisionOf func(world any) Revision
