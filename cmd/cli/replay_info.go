package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/playback"
)

type replayInfoCmd struct {
	Log  string `arg:"" help:"A .thlog file, or with --nats a room's ID."`
	JSON bool   `help:"Print one JSON object."`
	logSource
}

type logDescription struct {
	File      string          `json:"file"`
	Room      string          `json:"room"`
	Game      string          `json:"game"`
	Format    int             `json:"format"`
	Versions  []int           `json:"versions"`
	Segments  []logSegment    `json:"segments"`
	Created   string          `json:"created,omitempty"`
	Seed      uint64          `json:"seed,string"`
	Options   json.RawMessage `json:"options,omitempty"`
	FirstTick entity.Tick     `json:"first_tick"`
	LastTick  entity.Tick     `json:"last_tick"`
	Ticks     int64           `json:"ticks"`
	Inputs    int64           `json:"inputs"`
	Keyframes int             `json:"keyframes"`
	Gaps      []playback.Gap  `json:"gaps,omitempty"`
	Players   []playback.Seat `json:"players"`
	Result    json.RawMessage `json:"result,omitempty"`
	Panic     *loggedPanic    `json:"panic,omitempty"`
	Finished  bool            `json:"finished"`
	Reason    string          `json:"reason,omitempty"`
	Truncated bool            `json:"truncated"`
	Bytes     int64           `json:"bytes"`
	Error     string          `json:"error,omitempty"`
}

type logSegment struct {
	Segment  int         `json:"segment"`
	Cause    string      `json:"cause"`
	Tick     entity.Tick `json:"tick"`
	Version  int         `json:"version"`
	Build    string      `json:"build"`
	Platform string      `json:"platform"`
	Physics  string      `json:"physics,omitempty"`
}

// Run describes a damaged log as far as it can be read, and then fails.
func (c *replayInfoCmd) Run(ctx context.Context, e *env) error {
	defer c.close()
	return c.use(ctx, c.Log, func(in io.ReadSeeker) error {
		s, err := playback.Summarize(in)
		if len(s.Headers) == 0 {
			return err
		}
		d := describeLog(c.Log, s)
		if err != nil {
			d.Error = err.Error()
		}
		if c.JSON {
			_ = jsonLines(e.stdout).Encode(d)
		} else {
			d.print(e.stdout)
		}
		return err
	})
}

func describeLog(file string, s *playback.Summary) *logDescription {
	h := s.Headers[len(s.Headers)-1]
	d := &logDescription{
		File: file, Room: h.Room, Game: h.Game, Format: h.Format, Versions: s.Versions(), Created: h.Created,
		Seed: h.Seed, Options: h.Options, FirstTick: s.First, LastTick: s.Last, Ticks: s.Ticks, Inputs: s.Inputs,
		Keyframes: s.Keyframes, Gaps: s.Gaps, Players: append([]playback.Seat{}, s.Players...), Result: s.Result,
		Panic: panicOf(s), Finished: s.Finished, Reason: s.Reason, Truncated: s.Torn, Bytes: s.Size,
	}
	for _, h := range s.Headers {
		d.Segments = append(d.Segments, logSegment{h.Segment, h.Cause, h.Tick, h.Version, h.Build, h.Platform, h.Physics})
	}
	return d
}

func (d *logDescription) print(w io.Writer) {
	row := func(label, format string, args ...any) {
		fmt.Fprintf(w, "%-9s %s\n", label, printable(fmt.Sprintf(format, args...)))
	}
	row("Room", "%s", d.Room)
	row("Game", "%s, rules version %s", d.Game, strings.ReplaceAll(strings.Trim(fmt.Sprint(d.Versions), "[]"), " ", " then "))
	if d.Created != "" {
		row("Created", "%s", d.Created)
	}
	for _, s := range d.Segments {
		row("Segment", "%d (%s) from tick %d, version %d, build %q on %s", s.Segment, s.Cause, s.Tick, s.Version, s.Build, s.Platform)
	}
	row("Seed", "%d", d.Seed)
	row("Options", "%s", d.Options)
	row("Length", "%s: ticks %d to %d, %d inputs, %d keyframes", playTime(d.Ticks), d.FirstTick, d.LastTick, d.Inputs, d.Keyframes)
	for _, gap := range d.Gaps {
		row("Gap", "ticks %d to %d were not recorded", gap.After+1, gap.Until)
	}
	row("Size", "%d bytes, format %d", d.Bytes, d.Format)
	row("Players", "%d", len(d.Players))
	const shown = 32
	for _, p := range d.Players[:min(len(d.Players), shown)] {
		row("", "%d %q, account %s", p.Player, p.Name, p.Account)
	}
	if more := len(d.Players) - shown; more > 0 {
		row("", "and %d more, whom --json lists", more)
	}
	if d.Result != nil {
		row("Result", "%s", d.Result)
	}
	if d.Panic != nil {
		row("Panic", "on tick %d: %s", d.Panic.Tick, d.Panic.Message)
	}
	switch {
	case d.Error != "":
		row("Status", "damaged after tick %d", d.LastTick)
	case d.Finished:
		row("Status", "finished: %s", d.Reason)
	case d.Truncated:
		row("Status", "not finished; it ends inside a record, as after a crash")
	default:
		row("Status", "not finished: the room is live, waits to be resumed, or goes on in another segment")
	}
}
