package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim/replay"
)

type replayFollowCmd struct {
	Room       string        `arg:"" help:"The room's ID."`
	URL        []string      `default:"ws://127.0.0.1:7360/ws" help:"The server, or some nodes of a cluster."`
	AdminURL   []string      `placeholder:"URL" help:"Follow as an admin, through this admin listener or those of a cluster's nodes. By default http://127.0.0.1:7361, if a server on this machine allows no followers."`
	AdminToken string        `placeholder:"TOKEN" help:"Needed unless the game allows followers. With none, the one in the data folder is used."`
	Data       string        `default:"./tickhall-data" help:"The server's data folder."`
	Duration   time.Duration `help:"Stop after this long. By default, when the room ends."`
	JSON       bool          `help:"Print one JSON object at the end."`
}

// A following is what the follower has seen so far.
type following struct {
	Room  string      `json:"room"`
	Ticks int64       `json:"ticks"`
	Tick  entity.Tick `json:"last_tick"`
	Hash  string      `json:"hash"`
	// Streams is above 1 if the link was lost or the room moved.
	Streams      int          `json:"streams"`
	Panic        *loggedPanic `json:"panic,omitempty"`
	OK           bool         `json:"ok"`
	Error        string       `json:"error,omitempty"`
	FirstBadTick *entity.Tick `json:"first_bad_tick,omitempty"`
}

func (c *replayFollowCmd) Run(ctx context.Context, e *env) error {
	if c.Duration < 0 {
		return usagef("--duration must not be negative")
	}
	if c.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Duration)
		defer cancel()
	}

	f := &following{Room: c.Room}
	err := c.follow(ctx, e, f)
	if f.Streams == 0 {
		return cmp.Or(err, errors.New("stopped before the room had sent its first keyframe"))
	}
	if f.OK = err == nil; !f.OK {
		f.Error = err.Error()
	}
	if m, ok := errors.AsType[*replay.MismatchError](err); ok {
		f.FirstBadTick = &m.Tick
	}
	if c.JSON {
		return cmp.Or(jsonLines(e.stdout).Encode(f), err)
	}
	fmt.Fprintf(e.stdout, "%d ticks (%s) matched, up to tick %d, hash %s\n", f.Ticks, playTime(f.Ticks), f.Tick, f.Hash)
	if p := f.Panic; p != nil {
		fmt.Fprintln(e.stdout, printable(fmt.Sprintf("reproduced the game's panic on tick %d: %s\n%s", p.Tick, p.Message, p.Stack)))
	}
	return err
}

// run follows the room across restarts and moves, until it or ctx ends.
func (f *following) run(ctx context.Context, e *env, cfg client.Config, admins *adminDialer) error {
	const (
		pause = 200 * time.Millisecond
		// patience is how long to go without a new stream.
		patience = time.Minute
	)
	cfg.Name = "follower"
	conn, err := client.Dial(ctx, cfg)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	for since := time.Now(); ; {
		streams := f.Streams
		err := f.stream(ctx, e, conn)
		if f.Streams > streams {
			since = time.Now()
		}
		passing := errors.Is(err, client.ErrLinkLost) || errors.Is(err, client.ErrUnavailable)
		switch {
		case errors.As(err, new(*replay.MismatchError)):
			return err
		case ctx.Err() != nil, f.Streams > 0 && errors.Is(err, client.ErrNotFound):
			return nil
		case f.Streams == 0 && admins.missing() != nil:
			return admins.missing()
		case !passing:
			return err
		case time.Since(since) > patience:
			return errors.Join(err, admins.missing())
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (f *following) stream(ctx context.Context, e *env, conn *client.Client) error {
	stream, err := conn.Follow(ctx, f.Room)
	if err != nil {
		return err
	}
	defer stream.Close()
	r, err := replay.Open(stream, e.app.Games...)
	if err != nil {
		return err
	}
	f.Streams++
	fmt.Fprintf(e.stderr, "following room %s from tick %d\n", f.Room, r.Tick())
	for err == nil {
		f.Tick, f.Hash = r.Tick(), fmt.Sprintf("%016x", r.Hash())
		if err = r.Step(); err != nil {
			break
		}
		if f.Ticks++; r.Tick()%(5*entity.Second) == 0 {
			fmt.Fprintf(e.stderr, "tick %d: every hash matches\n", r.Tick())
		}
	}
	if p, ok := errors.AsType[*replay.PanicError](err); ok {
		f.Panic = &loggedPanic{Tick: p.Tick, Message: p.Message, Stack: p.Stack}
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
