package cli

import (
	"io"

	"github.com/tickhall/tickhall/internal/csharpgen"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/gdscript"
	"github.com/tickhall/tickhall/internal/schema"
)

// languages has a writer for each value of --lang.
var languages = map[string]func(*schema.Game) string{
	"typescript": typeScript,
	"gdscript":   func(g *schema.Game) string { return gdscript.Types(g, notesOn) },
	"csharp":     csharpgen.Source,
}

type typesCmd struct {
	Game string `placeholder:"NAME" help:"The game. By default, this program's first."`
	Lang string `default:"typescript" enum:"typescript,csharp,gdscript" help:"The language: ${enum}."`
	JSON bool   `help:"Print the schema that clients get at a join, for other languages."`
}

func (c *typesCmd) Run(e *env) error {
	game, err := e.game(c.Game)
	if err != nil {
		return err
	}
	rules, err := engine.RulesOf(game)
	if err != nil {
		return err
	}
	if c.JSON {
		out := jsonLines(e.stdout)
		out.SetIndent("", "  ")
		return out.Encode(rules.Info().Schema)
	}
	_, err = io.WriteString(e.stdout, languages[c.Lang](rules.Info().Schema))
	return err
}
