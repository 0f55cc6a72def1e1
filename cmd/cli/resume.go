package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/rooms"
)

type resumeCmd struct {
	Room         string     `arg:"" help:"The ID of a room that is set aside."`
	FromKeyframe bool       `help:"Give up the play after the room's last keyframe, at most 10 s, if this build cannot replay it."`
	Admin        adminFlags `embed:""`
}

func (c *resumeCmd) Run(ctx context.Context, e *env) error {
	var lost rooms.Loss
	body := map[string]bool{"fromKeyframe": c.FromKeyframe}
	if err := c.Admin.post(ctx, "api/rooms/"+url.PathEscape(c.Room)+"/retry", body, &lost, "the room could not be resumed"); err != nil {
		return err
	}
	report := "The room runs again, and has lost nothing.\n"
	if lost.To > lost.From {
		report = fmt.Sprintf("The room runs again, from its keyframe of tick %d. It has lost the %.1f s of play up to tick %d.\n"+
			"Commands undone: %d. Joins undone: %d. Leaves undone: %d.\nOutputs of that play, which the back end gets all the same: %d.\n",
			lost.From, float64(lost.To-lost.From)/float64(entity.Second), lost.To, lost.Commands, lost.Joins, lost.Leaves, lost.Outputs)
	}
	_, err := fmt.Fprint(e.stdout, report)
	return err
}
