package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/playback"
)

type replayCutCmd struct {
	Log    string        `arg:"" help:"A .thlog file, or with --nats a room's ID."`
	Tick   entity.Tick   `required:"" placeholder:"N" help:"The tick of interest."`
	Before time.Duration `default:"2s" help:"How much play to keep before it, at least."`
	After  time.Duration `default:"2s" help:"How much to keep after it."`
	Output string        `short:"o" required:"" placeholder:"FILE" help:"The file to write, which must not exist. Its folder is made if need be."`
	logSource
}

func (c *replayCutCmd) Run(ctx context.Context, e *env) error {
	if c.Before < 0 || c.After < 0 {
		return usagef("--before and --after must not be negative")
	}
	defer c.close()
	games, err := playback.GamesOf(e.app.Games)
	if err != nil {
		return err
	}
	ticks := func(d time.Duration) entity.Tick { return entity.Tick(d.Seconds() * float64(entity.Second)) }
	var cut bytes.Buffer
	var first, last entity.Tick
	err = c.use(ctx, c.Log, func(in io.ReadSeeker) (err error) {
		first, last, err = playback.NewPlayer(in, games).Cut(&cut, c.Tick-ticks(c.Before), c.Tick, c.Tick+ticks(c.After))
		if _, strayed := errors.AsType[*playback.Mismatch](err); strayed {
			return fmt.Errorf("%w\nCut a log before you change the rules that recorded it. simtest.FromLog also takes the whole log", err)
		}
		return err
	})
	if err != nil {
		return err
	}
	size := cut.Len()
	if err := os.MkdirAll(filepath.Dir(c.Output), 0o755); err != nil {
		return err
	}
	if err := writeNew(c.Output, &cut); err != nil {
		return err
	}
	fmt.Fprintf(e.stdout, "%s: ticks %d to %d, %d bytes\n", c.Output, first, last, size)
	return nil
}
