package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/rooms/cluster"
)

type replayCmd struct {
	Info   replayInfoCmd   `cmd:"" help:"Describe a log: its game, players, length and result."`
	Verify replayVerifyCmd `cmd:"" help:"Replay logs and check the hash of every tick."`
	Dump   replayDumpCmd   `cmd:"" help:"Print the state on a tick, or the inputs and events of a range, as JSON."`
	Diff   replayDiffCmd   `cmd:"" help:"Find the first tick, entity and field at which two logs or dumps differ, or a log and its rerun."`
	Cut    replayCutCmd    `cmd:"" help:"Write a small log of the seconds around a tick, for a test."`
	View   replayViewCmd   `cmd:"" help:"Watch a log in the browser."`
	Follow replayFollowCmd `cmd:"" help:"Simulate a live room in lockstep, and check every hash."`
	Export replayExportCmd `cmd:"" help:"Copy a room's log from a cluster into a file."`
}

// logSource turns an argument into a log: a file, or with --nats a room's ID.
type logSource struct {
	NATS      string `group:"Cluster" name:"nats" placeholder:"URL" help:"Read from the cluster on these NATS servers. A room's ID then stands for its log."`
	NATSCreds string `group:"Cluster" name:"nats-creds" placeholder:"FILE" help:"A NATS credentials file."`
	NATSCA    string `group:"Cluster" name:"nats-ca" placeholder:"FILE" help:"The PEM authority that signed the NATS servers' certificates."`
	NATSCert  string `group:"Cluster" name:"nats-cert" placeholder:"FILE" help:"A PEM client certificate for NATS."`
	NATSKey   string `group:"Cluster" name:"nats-key" placeholder:"FILE" help:"Its PEM private key."`
	NATSName  string `group:"Cluster" name:"nats-name" default:"tickhall" help:"The cluster's name."`

	once       sync.Once
	logs       cluster.Logs
	disconnect func()
	err        error
}

func (s *logSource) connect(ctx context.Context) (cluster.Logs, error) {
	s.once.Do(func() {
		s.logs, s.disconnect, s.err = cluster.OpenLogs(ctx, cluster.Config{
			URL: s.NATS, Credentials: s.NATSCreds, CA: s.NATSCA, Cert: s.NATSCert, Key: s.NATSKey, Name: s.NATSName,
			Logger: slog.New(slog.DiscardHandler),
		})
	})
	return s.logs, s.err
}

func (s *logSource) close() {
	if s.disconnect != nil {
		s.disconnect()
	}
}

// open gives a stream whose reads fail once ctx has ended.
func (s *logSource) open(ctx context.Context, arg string) (io.ReadCloser, error) {
	info, err := os.Stat(arg)
	switch {
	case errors.Is(err, fs.ErrNotExist) && s.NATS != "":
		logs, err := s.connect(ctx)
		if err != nil {
			return nil, err
		}
		return logs.Read(ctx, arg)
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("there is no such file")
	case err == nil && info.IsDir():
		return nil, errors.New("this is a folder: name a .thlog file in it")
	}
	f, err := os.Open(arg)
	if err != nil {
		return nil, err
	}
	return &logFile{ctx: ctx, file: f}, nil
}

type logFile struct {
	ctx  context.Context
	file *os.File
}

func (f *logFile) Read(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	return f.file.Read(p)
}

func (f *logFile) Seek(offset int64, whence int) (int64, error) { return f.file.Seek(offset, whence) }

func (f *logFile) Close() error { return f.file.Close() }

// use calls f with a log that can be sought, and names the log in f's error.
func (s *logSource) use(ctx context.Context, arg string, f func(io.ReadSeeker) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", arg, err)
		}
	}()
	in, err := s.open(ctx, arg)
	if err != nil {
		return err
	}
	defer in.Close()
	if file, ok := in.(io.ReadSeeker); ok {
		if _, err := file.Seek(0, io.SeekStart); err == nil {
			return f(file)
		}
	}
	data, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	return f(bytes.NewReader(data))
}

// expand puts the logs that each folder holds in its place.
func expand(args []string) ([]string, error) {
	var all []string
	for _, arg := range args {
		if info, err := os.Stat(arg); err != nil || !info.IsDir() {
			all = append(all, arg)
			continue
		}
		before := len(all)
		// The separator makes the walk enter a folder that is a link.
		err := filepath.WalkDir(arg+string(filepath.Separator), func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && filepath.Ext(path) == ".thlog" {
				all = append(all, path)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(all) == before {
			return nil, fmt.Errorf("there is no .thlog file in %s", arg)
		}
	}
	return all, nil
}

// playTime is how long ticks take to play.
func playTime(ticks int64) time.Duration {
	seconds := float64(ticks) / float64(entity.Second)
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond)
}

// jsonLines writes one value a line.
func jsonLines(w io.Writer) *json.Encoder {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	return out
}

// shownDifferences is how many differences a person gets to read.
const shownDifferences = 20

func printDifferences(w io.Writer, diffs []playback.Difference, inA, inB string) {
	for _, d := range diffs[:min(len(diffs), shownDifferences)] {
		fmt.Fprintln(w, printable(fmt.Sprintf("  %s: %.200s %s, %.200s %s", d.Where(), d.A, inA, d.B, inB)))
	}
	if more := len(diffs) - shownDifferences; more > 0 {
		fmt.Fprintf(w, "  and %d more, which --json lists\n", more)
	}
}

// printable keeps text from a log from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

type replayExportCmd struct {
	Room   string `arg:"" help:"The room's ID."`
	Output string `short:"o" placeholder:"FILE" help:"The file to write, which must not exist. By default ROOM.thlog."`
	logSource
}

func (c *replayExportCmd) Run(ctx context.Context, e *env) error {
	if c.NATS == "" {
		return usagef("export needs --nats: a single server's logs are files already, in its data folder")
	}
	defer c.close()
	logs, err := c.connect(ctx)
	if err != nil {
		return err
	}
	in, err := logs.Read(ctx, c.Room)
	if err != nil {
		return err
	}
	defer in.Close()
	path := cmp.Or(c.Output, c.Room+".thlog")
	if err := writeNew(path, in); err != nil {
		return err
	}
	fmt.Fprintln(e.stdout, path)
	return nil
}

// writeNew leaves a file that exists alone, and leaves no part of one behind.
func writeNew(path string, in io.Reader) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err = errors.Join(err, out.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
