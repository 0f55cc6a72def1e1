package games

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/play"
)

// A Plan is a room that has been described, and that may not exist yet.
type Plan struct {
	play.Spec
	Rules  engine.Rules
	Config engine.Config
	Kind   string
}

// Plan checks a description of a room. versions has, by game, the only rules
// version that the client can play. It runs the game's RegisterRoom function,
// so no tick may call it.
func (l *Library) Plan(j wire.Join, versions map[string]int) (*Plan, error) {
	g, err := l.find(j.Game)
	if err != nil {
		return nil, err
	}
	p := &Plan{Spec: play.Spec{Preset: j.Preset, Name: j.Name, Private: j.Private}, Rules: g.version(versions[g.name])}
	if p.Rules == nil {
		return nil, ErrRules(g.name, versions[g.name], g.version(0).Info().Version)
	}
	chosen, err := object(j.Options)
	if err != nil {
		return nil, wire.Errorf(wire.CodeBadOptions, "options: %v", err)
	}
	if p.Config, err = g.configure(p.Rules, j.Preset, nil, chosen); err != nil {
		return nil, err
	}
	if len(chosen) > 0 {
		if p.Options, err = json.Marshal(chosen); err != nil {
			return nil, wire.Errorf(wire.CodeBadOptions, "options: %v", err)
		}
	}
	p.Kind = KindOf(p.Spec, p.Rules.Info(), p.Config)
	return p, nil
}

// PlanMade is Plan for a room that the server itself makes, under the newest rules. Its options may name any of the game's.
func (l *Library) PlanMade(game string, spec play.Spec, options json.RawMessage) (*Plan, error) {
	g, err := l.find(game)
	if err != nil {
		return nil, err
	}
	chosen, err := object(options)
	if err != nil {
		return nil, wire.Errorf(wire.CodeBadOptions, "options: %v", err)
	}
	p := &Plan{Spec: spec, Rules: g.version(0)}
	p.Config, err = g.configure(p.Rules, spec.Preset, chosen, nil)
	return p, err
}

// KindOf is the same for rooms that are interchangeable to a joiner.
func KindOf(spec play.Spec, info *engine.Info, config engine.Config) string {
	if spec.Made {
		return "made" // which is no request's kind
	}
	if config.Persistent {
		// A world must still be found after an upgrade or a change of settings.
		return Digest("%q %q %s", info.Name, spec.Preset, spec.Options)
	}
	return Digest("%q %q %d %s", info.Name, spec.Preset, info.Version, config.Options)
}

// Digest is a short name for the formatted text, and the same on every node.
func Digest(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return hex.EncodeToString(sum[:12])
}

// ErrRules refuses a client that cannot play a room's rules version.
func ErrRules(game string, want, have int) error {
	return wire.Errorf(wire.CodeRules, "the client plays version %d of %s, and here it is version %d", want, game, have)
}

// JoinParams checks what a client passes at its join.
func JoinParams(rules engine.Rules, raw json.RawMessage) (checked json.RawMessage, err error) {
	params, err := object(raw)
	if err == nil {
		checked, err = rules.JoinParams(params)
	}
	if err != nil {
		return nil, wire.Errorf(wire.CodeBadParams, "%v", err)
	}
	return checked, nil
}
