package server

import (
	"log/slog"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/modules"
	_ "github.com/tickhall/tickhall/net/module" // Each game's module imports it, so "go mod vendor" must keep it.
)

// serveModules takes a config whose games the hub has checked.
func serveModules(cfg Config, log *slog.Logger) *modules.Server {
	var games []*engine.Info
	for _, g := range cfg.Games {
		if rules, err := engine.RulesOf(g); err == nil {
			games = append(games, rules.Info())
		}
	}
	s := modules.NewServer(games, log)
	if cfg.NoResume {
		// The source is about to be edited, and is then no longer this program's.
		s.BuildAll()
	}
	return s
}
