// Package playback runs a log through a game's rules: to verify it, to show
// it, and to resume its room. It reads only what it is handed, and never
// calls an output's hook.
package playback

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
)

// ErrNoRules means that a build lacks the game, the rules version or the engine revision of a log.
var ErrNoRules = errors.New("this build lacks the rules")

// Games is the rules that a build has.
type Games []engine.Rules

// GamesOf checks each *sim.Game.
func GamesOf[G any](games []G) (Games, error) {
	var all Games
	for _, g := range games {
		rules, err := engine.RulesOf(g)
		if err != nil {
			return nil, err
		}
		all = append(all, rules)
	}
	return all, nil
}

// Newest returns a game's highest rules version, or nil.
func (g Games) Newest(game string) (newest engine.Rules) {
	for _, rules := range g {
		if info := rules.Info(); info.Name == game && (newest == nil || info.Version > newest.Info().Version) {
			newest = rules
		}
	}
	return newest
}

// For returns the rules that recorded a segment, or says why they are not here.
func (g Games) For(h *thlog.Header) (engine.Rules, error) {
	if err := CheckRevision(h); err != nil {
		return nil, err
	}
	var have []string
	for _, rules := range g {
		info := rules.Info()
		if info.Name == h.Game && info.Version == h.Version {
			return rules, sameRules(info, h)
		}
		have = append(have, fmt.Sprintf("%s %d", info.Name, info.Version))
	}
	return nil, fmt.Errorf("%w of %q version %d, which recorded the log (build %q); it has %q: use the program that has that game and version", ErrNoRules, h.Game, h.Version, h.Build, have)
}

// CheckRevision refuses a segment that a later engine recorded.
func CheckRevision(h *thlog.Header) error {
	if h.Revision() > engine.LatestRevision {
		return fmt.Errorf("%w of engine revision %d, which recorded the log (build %q); it has those up to %d: use a newer Tickhall",
			ErrNoRules, h.Revision(), h.Build, engine.LatestRevision)
	}
	return nil
}

func sameRules(info *engine.Info, h *thlog.Header) error {
	if physics := info.Physics(); physics != h.Physics {
		return fmt.Errorf("the log's physics fingerprint is %q (%s) and this build's is %q, so rigid bodies would move differently: "+
			"build both with -gcflags=all=-d=fmahash=qn, or use the build that recorded it", h.Physics, h.Platform, physics)
	}
	for _, want := range h.Assets {
		if want.Packed == nil && !slices.ContainsFunc(info.Assets, func(a engine.Asset) bool { return a.Hash == want.Hash }) {
			return fmt.Errorf("the asset %q is not the one that the log was recorded with (SHA-256 %.12s), and the log does not hold that one: "+
				"restore it, or raise the rules version of %s above %d", want.Name, want.Hash, h.Game, h.Version)
		}
	}
	return nil
}

// Restore makes a match from a keyframe's state, under the header's rules or
// a later version of them.
func Restore(rules engine.Rules, h *thlog.Header, state []byte) (engine.Match, error) {
	setup, err := h.Setup(rules)
	if err != nil {
		return nil, fmt.Errorf("the log's options: %w", err)
	}
	return rules.Restore(setup, state)
}
