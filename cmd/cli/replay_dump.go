package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/playback"
)

type replayDumpCmd struct {
	Log  string       `arg:"" help:"A .thlog file, or with --nats a room's ID."`
	Tick *entity.Tick `placeholder:"N" help:"Print the whole state after this tick. By default, the last."`
	From *entity.Tick `placeholder:"N" help:"Print the inputs and events from this tick on, one a line, in place of a state."`
	To   *entity.Tick `placeholder:"N" help:"Print those up to this tick."`
	logSource
}

func (c *replayDumpCmd) Run(ctx context.Context, e *env) error {
	ranged := c.From != nil || c.To != nil
	from, to := *cmp.Or(c.From, new(entity.Tick)), *cmp.Or(c.To, new(entity.Tick(math.MaxInt64)))
	switch {
	case ranged && c.Tick != nil:
		return usagef("give --tick for a state, or --from and --to for a range, not both")
	case from < 0 || to < from:
		return usagef("--from must be 0 or more, and --to at least as much")
	}
	defer c.close()
	games, err := playback.GamesOf(e.app.Games)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(e.stdout)
	out := jsonLines(buffered)
	err = c.use(ctx, c.Log, func(in io.ReadSeeker) error {
		p := playback.NewPlayer(in, games)
		if ranged {
			return dumpRange(p, out, from, to)
		}
		state, err := stateAt(p, c.Tick)
		if err != nil {
			return err
		}
		out.SetIndent("", "  ")
		return out.Encode(state)
	})
	return errors.Join(err, buffered.Flush())
}

func dumpRange(p *playback.Player, out *json.Encoder, from, to entity.Tick) error {
	s, err := p.Index()
	if s.Keyframes == 0 {
		return err
	}
	if last := s.Last + 1; from > last || from == last && s.Failure == nil {
		return cmp.Or(err, fmt.Errorf("the log has no tick %d: it runs from %d to %d", from, s.First, s.Last))
	}
	if err := p.Seek(p.Nearest(from - 1)); err != nil {
		return err
	}
	return p.Lines(out, from, to)
}

// stateAt prefers what a keyframe recorded, for which the game is not needed.
// A nil tick means the last.
func stateAt(p *playback.Player, tick *entity.Tick) (*playback.State, error) {
	s, err := p.Index()
	if s.Keyframes == 0 || err != nil && (tick == nil || *tick > s.Last) {
		return nil, err
	}
	tick = cmp.Or(tick, &s.Last)
	if state, _ := p.LoggedState(*tick); state != nil {
		return state, nil
	}
	if err := p.Seek(*tick); errors.Is(err, playback.ErrNoRules) {
		return nil, fmt.Errorf("%w; without them only keyframes can be shown, as on each 600th tick", err)
	} else if err != nil {
		return nil, err
	}
	return playback.StateOf(p.Match)
}

type replayDiffCmd struct {
	First  string `arg:"" help:"A log, or a state that dump printed."`
	Second string `arg:"" optional:"" help:"Another. A log that is set against a state is taken on that state's tick."`
	Rerun  bool   `help:"Set the one log against a rerun of its inputs under this build's newest rules."`
	JSON   bool   `help:"Print one JSON object."`
	logSource
}

func (c *replayDiffCmd) Run(ctx context.Context, e *env) error {
	if c.Rerun == (c.Second != "") {
		return usagef("name two logs or dumps, or one log with --rerun")
	}
	defer c.close()
	games, err := playback.GamesOf(e.app.Games)
	if err != nil {
		return err
	}
	var found *playback.Divergence
	var unopened, failure error // these name the log at fault themselves
	err = c.use(ctx, c.First, func(a io.ReadSeeker) (err error) {
		if c.Rerun {
			found, err = playback.Rerun(a, games)
			return err
		}
		unopened = c.use(ctx, c.Second, func(b io.ReadSeeker) error {
			found, failure = c.compare(games, a, b)
			return nil
		})
		return nil
	})
	if err = cmp.Or(err, unopened, failure); err != nil {
		return err
	}
	c.print(e.stdout, found)
	if found != nil {
		return errors.New("they differ")
	}
	return nil
}

func (c *replayDiffCmd) compare(games playback.Games, inputs ...io.ReadSeeker) (*playback.Divergence, error) {
	names := []string{c.First, c.Second}
	var states [2]*playback.State
	for i, in := range inputs {
		var err error
		if states[i], err = readDump(in); err != nil {
			return nil, fmt.Errorf("%s: %w", names[i], err)
		}
	}
	if states[0] == nil && states[1] == nil {
		return playback.Compare(inputs[0], inputs[1], games)
	}
	if i := slices.Index(states[:], nil); i >= 0 {
		var err error
		if states[i], err = stateAt(playback.NewPlayer(inputs[i], games), &states[1-i].Tick); err != nil {
			return nil, fmt.Errorf("%s: %w", names[i], err)
		}
	}
	if diffs := playback.Diff(states[0], states[1]); diffs != nil {
		return &playback.Divergence{Tick: states[0].Tick, At: states[0].Tick, Differences: diffs}, nil
	}
	return nil, nil
}

// readDump returns nil, and rewinds, if the input starts like a log.
func readDump(in io.ReadSeeker) (*playback.State, error) {
	r := bufio.NewReader(in)
	if start, _ := r.Peek(1); string(start) == "T" {
		_, err := in.Seek(0, io.SeekStart)
		return nil, err
	}
	var state playback.State
	err := json.NewDecoder(r).Decode(&state)
	if err == nil && state.Game == "" {
		err = errors.New("it names no game")
	}
	if err != nil {
		return nil, fmt.Errorf("this is neither a log nor a state that dump printed: %w", err)
	}
	slices.SortFunc(state.Entities, func(a, b playback.Entity) int { return cmp.Compare(a.ID, b.ID) })
	return &state, nil
}

func (c *replayDiffCmd) print(w io.Writer, d *playback.Divergence) {
	switch {
	case c.JSON:
		_ = jsonLines(w).Encode(struct {
			Same bool `json:"same"`
			*playback.Divergence
		}{d == nil, d})
	case d == nil:
		fmt.Fprintln(w, "no difference")
	case d.Only > 0:
		fmt.Fprintf(w, "they agree up to tick %d, after which only %s goes on\n", d.Tick-1, []string{c.First, c.Second}[d.Only-1])
	default:
		if d.Unsure > 0 {
			fmt.Fprintf(w, "they first differ between ticks %d and %d; keep the log's rules version in the build to learn which\n", d.Tick-d.Unsure, d.Tick)
		} else {
			fmt.Fprintf(w, "they first differ on tick %d\n", d.Tick)
		}
		if d.At > d.Tick {
			fmt.Fprintf(w, "at the next keyframe, on tick %d:\n", d.At)
		}
		if c.Rerun {
			printDifferences(w, d.Differences, "in the log", "in the rerun")
		} else {
			printDifferences(w, d.Differences, "in the first", "in the second")
		}
	}
}
