package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/tickhall/tickhall/cmd/cli/internal/scaffold"
)

type newCmd struct {
	Dir    string `arg:"" help:"A new or empty folder."`
	Client string `default:"web" enum:"web,csharp,godot" help:"A client to add beside the web page: ${enum}."`
	Source string `placeholder:"DIR" help:"A checkout of Tickhall for the game to use. By default, what this program was built from."`
}

func (c *newCmd) Run(ctx context.Context, e *env) error {
	source, err := scaffold.FindSource()
	if c.Source != "" {
		source, err = scaffold.SourceAt(c.Source)
	}
	if err != nil {
		return usageError{err}
	}
	if err := scaffold.Write(c.Dir, source); errors.Is(err, scaffold.ErrOccupied) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	client := scaffold.Clients[c.Client]
	if err := client.Write(c.Dir); err != nil {
		return err
	}
	if err := scaffold.Tidy(ctx, c.Dir); err != nil {
		return err
	}
	_, err = fmt.Fprintf(e.stdout, "The game is in %s. To play it, run this there:\n\n  go run . serve --dev\n\n%s"+
		"To build the program to deploy, run:\n\n  go run . build\n", c.Dir, client.Hint)
	return err
}
