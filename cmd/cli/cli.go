// Package cli is the tickhall command as a library: a main function that calls
// [Main] with its own games gets serve, bots, replay and the other commands for them.
// It imports no game.
//
// Results go to standard output, logs and progress to standard error. The exit status is
// 0 when all is well, 1 when the job failed and 2 for wrong usage. Every flag can also be
// given as a TICKHALL_* variable.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

// App is what a binary brings to the commands.
type App struct {
	// Name is the command's name in help and messages. It defaults to the executable's.
	Name string
	// Games are what the commands work on. The first is the default. To keep old logs
	// replayable, list a game's earlier rules versions too.
	Games []*sim.Game

	// Authenticate, Hooks and Static are as in [server.Config].
	Authenticate func(ctx context.Context, r *http.Request, c rooms.Credentials) (rooms.Identity, error)
	Hooks        rooms.Hooks
	Static       fs.FS

	// Config points to a struct into which serve decodes the [app] section of the config file.
	// What the file leaves out keeps its value, and a key that is no field is an error.
	Config any
	// Setup runs when serve has read its settings and opened the store, before any room or
	// hook runs. It may change the server's config. An error ends the command.
	Setup func(ctx context.Context, cfg *server.Config) error
	// Started runs on a goroutine of its own once serve takes players. The context ends when
	// the server begins to stop.
	Started func(ctx context.Context, s *server.Server)
}

// commands is the command line. Each command has a method Run(context.Context, *env) error,
// whose context ends on the first SIGINT or SIGTERM.
type commands struct {
	Serve   serveCmd   `cmd:"" help:"Run a server."`
	Bots    botsCmd    `cmd:"" help:"Load a server with a game's bots, and check what they see."`
	Replay  replayCmd  `cmd:"" help:"Verify, inspect, compare and watch recorded matches."`
	Drain   drainCmd   `cmd:"" help:"Move a cluster node's rooms to the other nodes."`
	Resume  resumeCmd  `cmd:"" help:"Run a room that is set aside again."`
	Types   typesCmd   `cmd:"" help:"Print a game's TypeScript types, or its schema."`
	Level   levelCmd   `cmd:"" help:"List the layers of a Tiled map, and show what is solid."`
	New     newCmd     `cmd:"" help:"Start a game of your own, in a new folder."`
	Build   buildCmd   `cmd:"" help:"Build this program for a release, with its games' modules for browsers inside."`
	Version versionCmd `cmd:"" help:"Print the version of this build and of its games."`
}

// env is what a command may touch.
type env struct {
	app            App
	stdout, stderr io.Writer
}

// game is the latest rules version of the named game, or of the first game if name is empty.
func (e *env) game(name string) (*sim.Game, error) {
	var latest *sim.Game
	var names []string
	name = cmp.Or(name, e.app.Games[0].Name())
	for _, g := range e.app.Games {
		if !slices.Contains(names, g.Name()) {
			names = append(names, g.Name())
		}
		if fold(g.Name()) == fold(name) && (latest == nil || g.Version() > latest.Version()) {
			latest = g
		}
	}
	if latest == nil {
		return nil, usagef("there is no game %q: this program has %s", name, strings.Join(names, ", "))
	}
	return latest, nil
}

// check finds a mistake in the games before any command meets it.
func (app App) check() error {
	if len(app.Games) == 0 || slices.Contains(app.Games, nil) {
		return errors.New("cli.App.Games must list at least one game, and no nil")
	}
	for _, g := range app.Games {
		if _, err := engine.RulesOf(g); err != nil {
			return err
		}
	}
	return nil
}

const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake in a flag, a variable or the config file.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// Main runs the command that os.Args names, and exits. The first SIGINT or SIGTERM asks
// the command to finish; a second one ends the process at once.
func Main(app App) {
	// By default an endless recursion takes a gigabyte before Go reports it. In a small container
	// the kernel would kill the process first, and the room at fault would never be found.
	debug.SetMaxStack(64 << 20)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, app, os.Args[1:], os.Stdout, os.Stderr))
}

// Run is [Main] without the process: it runs the command in args until it is done or ctx ends,
// and returns the exit status.
func Run(ctx context.Context, app App, args []string, stdout, stderr io.Writer) int {
	if app.Name == "" {
		app.Name = strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	}
	err := run(ctx, &env{app: app, stdout: stdout, stderr: stderr}, args)
	if err == nil {
		return exitOK
	}
	fmt.Fprintf(stderr, "%s: %v\n", app.Name, err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

func run(ctx context.Context, e *env, args []string) error {
	helped := false
	parser, err := kong.New(new(commands),
		kong.Name(e.app.Name),
		kong.Description("An authoritative state-sync server for real-time multiplayer games."),
		kong.Writers(e.stdout, e.stderr),
		kong.Exit(func(int) { helped = true }),
		kong.DefaultEnvars("TICKHALL"),
		limitDefaults(),
		kong.PostBuild(ignoreEmptyVariables),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.BindFor(ctx),
		kong.Bind(e),
	)
	if err != nil {
		return err
	}
	switch {
	case len(args) == 0:
		parser.Stdout = e.stderr
		_, _ = parser.Parse([]string{"--help"})
		return usagef("name a command, such as %q", e.app.Name+" serve")
	case args[0] == "help":
		args = append(args[1:len(args):len(args)], "--help")
	case args[0] == "--version":
		args = append([]string{"version"}, args[1:]...)
	}
	parsed, err := parser.Parse(args)
	if helped {
		return nil
	}
	if err != nil {
		return usagef("%w\nRun \"%s --help\" for usage.", err, failedCommand(parser, err))
	}
	if err := e.app.check(); err != nil {
		return err
	}
	return parsed.Run()
}

// ignoreEmptyVariables makes an empty variable count as unset, which is what a container's
// template means by one.
func ignoreEmptyVariables(parser *kong.Kong) error {
	return kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error {
		if f, ok := node.(*kong.Flag); ok && len(f.Envs) > 0 && os.Getenv(f.Envs[0]) == "" {
			if _, set := os.LookupEnv(f.Envs[0]); set {
				f.Tag.Envs = nil
			}
		}
		return next(nil)
	})
}

// failedCommand is as much of the command as was understood, such as "tickhall replay".
func failedCommand(parser *kong.Kong, err error) string {
	var failed *kong.ParseError
	if errors.As(err, &failed) && failed.Context != nil && failed.Context.Selected() != nil {
		return failed.Context.Selected().FullPath()
	}
	return parser.Model.Name
}
