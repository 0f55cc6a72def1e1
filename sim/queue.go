package sim

import (
	"slices"

	"github.com/tickhall/tickhall/internal/engine"
)

// A Queue says how the server puts waiting players into matches.
type Queue struct {
	// Preset chooses the options of the queue's rooms. It is empty for the defaults.
	Preset string `json:"preset,omitempty"`
	// Teams has each team's size. The teams are numbered from 1, but with only one, nobody has a team.
	Teams []int `json:"teams"`
	// Gap is the difference in rating that a player accepts at once, and Widen is what each second
	// of waiting adds to it, up to MaxGap if that is set. If all three are zero, any gap will do.
	Gap    int `json:"gap,omitempty"`
	Widen  int `json:"widen,omitempty"`
	MaxGap int `json:"maxGap,omitempty"`
	// BotsAfter is the wait after which the game's bots fill a match. With zero they never do.
	BotsAfter Tick `json:"botsAfter,omitempty"`
}

// RegisterQueue gives the game a queue. It is no part of the rules, so changing it needs no new version.
func RegisterQueue(g *Game, name string, q Queue) {
	if _, taken := g.queues[name]; taken || !isName(name) {
		g.failf("queue %q needs a name of its own, in letters, digits, - and _", name)
		return
	}
	if g.queues == nil {
		g.queues = map[string]engine.Queue{}
	}
	q.Teams = slices.Clone(q.Teams)
	g.queues[name] = engine.Queue(q)
}
