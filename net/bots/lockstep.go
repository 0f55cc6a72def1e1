package bots

import (
	"slices"

	"github.com/tickhall/tickhall/internal/engine"
)

// hasLockstep reports whether the game's defaults or a preset make a lockstep room, where a client needs no marks to predict.
func hasLockstep(rules engine.Rules) bool {
	return slices.ContainsFunc(append([]string{""}, rules.Info().Presets...), func(preset string) bool {
		config, err := rules.Configure(preset, nil, nil)
		return err == nil && config.Lockstep
	})
}
