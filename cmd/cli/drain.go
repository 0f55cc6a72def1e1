package cli

import (
	"context"
	"fmt"
)

type drainCmd struct {
	Admin adminFlags `embed:""`
}

func (c *drainCmd) Run(ctx context.Context, e *env) error {
	var answer struct{ Moved int }
	if err := c.Admin.post(ctx, "api/drain", struct{}{}, &answer, "the node could not be drained"); err != nil {
		return err
	}
	_, err := fmt.Fprintf(e.stdout, "Drained. Rooms moved: %d. The node takes no new rooms, and can be stopped.\n", answer.Moved)
	return err
}
