//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Modes []string `arg:"" optional:"" name:"mode" default:"compare" enum:"compare,tls,capacity,scale,variants,nats,bots,soak" help:"What to measure: ${enum}."`

	Quick  bool          `help:"Run one short round."`
	JSON   bool          `name:"json" help:"Print one JSON object for each mode, in place of tables."`
	Rounds int           `default:"5" help:"How often to run each server."`
	Rooms  int           `default:"40" help:"Rooms of 16 players."`
	Warm   time.Duration `default:"4s" help:"How long to play before measuring."`
	Window time.Duration `default:"10s" help:"How long to measure."`
	Soak   time.Duration `default:"10m" help:"How long the soak lasts."`

	Node    string   `default:"node" placeholder:"PATH" help:"The Node for Colyseus, version 22 or later."`
	Cache   string   `placeholder:"DIR" help:"Where Colyseus is installed and the servers write. By default, under the user's cache folder."`
	Chart   string   `placeholder:"FILE" help:"Draw the comparison into this SVG file."`
	Against []string `placeholder:"PATH" help:"In place of a mode, set this tree's server beside another tickhall binary. May be repeated."`
	Profile string   `placeholder:"FILE" help:"Save a CPU profile of Tickhall's last window, which adds to its CPU."`
}

// Validate also keeps the load within bounds.
func (o *options) Validate() error {
	switch {
	case o.Rounds < 1 || o.Rounds > 100:
		return fmt.Errorf("--rounds is %d: give 1 to 100", o.Rounds)
	case o.Rooms < 1 || o.Rooms > maxRooms:
		return fmt.Errorf("--rooms is %d: give 1 to %d", o.Rooms, maxRooms)
	case o.Window < time.Second || o.Window > 5*time.Minute:
		return fmt.Errorf("--window is %v: give 1s to 5m", o.Window)
	case o.Warm < 0 || o.Warm > 5*time.Minute:
		return fmt.Errorf("--warm is %v: give 0s to 5m", o.Warm)
	case o.Soak < minSoak || o.Soak > 24*time.Hour:
		return fmt.Errorf("--soak is %v: give %v to 24h", o.Soak, minSoak)
	case o.Chart != "" && !slices.Contains(o.Modes, "compare"):
		return errors.New("--chart draws the mode compare: add that mode")
	}
	return nil
}

// A report is what a mode found.
type report struct {
	tables []table
	// figures are the headlines, and runs every run's readings by server, for --json.
	figures map[string]float64
	runs    []series
}

var modes = map[string]func(*bench, context.Context) (report, error){
	"compare": (*bench).compare, "capacity": (*bench).capacity, "scale": (*bench).scale, "variants": (*bench).variants,
	"tls": (*bench).tls, "nats": (*bench).nats, "bots": (*bench).bots, "soak": (*bench).soak, "against": (*bench).against,
}

func main() {
	var o options
	parser := kong.Must(&o, kong.Name("bench"), kong.Description("Measure Tickhall beside Colyseus and a server that does nothing."))
	if _, err := parser.Parse(os.Args[1:]); err != nil {
		parser.Errorf("%v", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		parser.Errorf("%v", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, stdout, stderr io.Writer) error {
	if o.Quick {
		o.Rounds, o.Window, o.Soak = 1, min(o.Window, 5*time.Second), minSoak
	}
	if len(o.Against) > 0 {
		o.Modes = []string{"against"}
	}
	b, err := newBench(ctx, o, stderr)
	if err != nil {
		return err
	}
	defer b.close()
	if err := b.cores.pinSelf(); err != nil {
		return err
	}
	if !o.JSON {
		fmt.Fprintf(stdout, "%s\n\n", b.machine)
	}
	for _, mode := range o.Modes {
		r, err := modes[mode](b, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", mode, err)
		}
		if err := r.print(stdout, o.JSON, mode, b.machine); err != nil {
			return err
		}
	}
	return nil
}

func (r report) print(w io.Writer, asJSON bool, mode, machine string) error {
	if !asJSON {
		for _, t := range r.tables {
			fmt.Fprintln(w, t)
		}
		return nil
	}
	runs := map[string][]reading{}
	for _, s := range r.runs {
		runs[s.name] = s.readings
	}
	object := map[string]any{"mode": mode, "machine": machine, "runs": runs}
	for name, v := range r.figures {
		object[name] = v
	}
	return json.NewEncoder(w).Encode(object)
}
