package cli

import (
	"context"
	"fmt"
	"regexp"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/modules"
)

type buildCmd struct {
	Output string   `short:"o" default:"./" placeholder:"FILE" help:"The program's file, or a folder for it. By default, the current folder."`
	Target string   `placeholder:"SYSTEM/CPU" help:"What the program is to run on, such as linux/arm64. By default, this machine."`
	Flags  []string `arg:"" optional:"" help:"More flags for \"go build\", after --."`
}

var buildTarget = regexp.MustCompile(`^(\w+/\w+)?$`)

func (c *buildCmd) Run(ctx context.Context, e *env) error {
	if !buildTarget.MatchString(c.Target) {
		return usagef("--target is %q: give a system and a CPU, such as linux/arm64", c.Target)
	}
	release := modules.Release{Output: c.Output, Target: c.Target, Flags: c.Flags}
	release.Built = func(game *engine.Info, m modules.Module) {
		fmt.Fprintf(e.stderr, "The module of %s, rules version %d, is %.2f MB with Brotli and %.2f MB with gzip.\n",
			game.Name, game.Version, float64(len(m.Brotli))/1e6, float64(len(m.Gzip))/1e6)
	}
	for _, g := range e.app.Games {
		rules, err := engine.RulesOf(g)
		if err != nil {
			return err
		}
		release.Games = append(release.Games, rules.Info())
	}
	return release.Build(ctx)
}
