//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/tickhall/tickhall/cmd/bench/internal/load"
)

const (
	roomSize = 16
	// maxRooms stays within a server's default limit of connections.
	maxRooms = 600
)

// A bench holds what all modes share.
type bench struct {
	options
	progress io.Writer
	cores    cores
	machine  string
	dir      string // for binaries and data, until close
	peer     peer
}

func newBench(ctx context.Context, o options, progress io.Writer) (b *bench, err error) {
	b = &bench{options: o, progress: progress}
	if b.cores, err = findCores(); err != nil {
		return nil, err
	}
	if b.Cache == "" {
		// Not the temporary folder, which is often in memory: recording should pay for a real disk.
		if b.Cache, err = os.UserCacheDir(); err != nil {
			return nil, fmt.Errorf("%w: name a folder with --cache", err)
		}
		b.Cache = filepath.Join(b.Cache, "tickhall-bench")
	}
	if b.Cache, err = filepath.Abs(b.Cache); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.Cache, 0o700); err != nil {
		return nil, fmt.Errorf("%w: name another folder with --cache", err)
	}
	b.machine = fmt.Sprintf("%s, %s", describeMachine(), runtime.Version())
	if slices.Contains(o.Modes, "compare") || slices.Contains(o.Modes, "tls") || slices.Contains(o.Modes, "capacity") {
		if b.peer, err = installPeer(ctx, o.Node, b.Cache, progress); err != nil {
			return nil, err
		}
		b.machine += ", Node " + b.peer.version
	}
	if b.dir, err = os.MkdirTemp(b.Cache, "run-"); err != nil {
		return nil, err
	}
	const module = "github.com/tickhall/tickhall"
	// The flags are those of .ci/release.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-gcflags=all=-d=fmahash=qn", "-ldflags=-s -w",
		"-o", b.dir, module+"/cmd/tickhall", module+"/cmd/bench/internal/floor")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.close()
		return nil, fmt.Errorf("building the servers, which works only inside Tickhall's repository: %w\n%s", err, out)
	}
	return b, nil
}

func (b *bench) close() { os.RemoveAll(b.dir) }

// A trial is one server under one load.
type trial struct {
	name           string
	start          func(context.Context) (*server, error)
	protocol       load.Protocol
	rooms, players int
}

// alternate runs every trial once a round, each in a new process. Every other round goes backwards, so that a machine
// that speeds up or slows down favours nobody.
func (b *bench) alternate(ctx context.Context, trials ...trial) ([]series, error) {
	return b.inRounds(trials, func(t trial) (reading, error) { return b.runTrial(ctx, t) })
}

func (b *bench) inRounds(trials []trial, measure func(trial) (reading, error)) ([]series, error) {
	all := make([]series, len(trials))
	for round := range b.Rounds {
		for i := range trials {
			if round%2 == 1 {
				i = len(trials) - 1 - i
			}
			r, err := measure(trials[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", trials[i].name, err)
			}
			fmt.Fprintf(b.progress, "round %d of %d, %s: %s\n", round+1, b.Rounds, trials[i].name, r)
			all[i] = series{trials[i].name, append(all[i].readings, r)}
		}
	}
	return all, nil
}

func (b *bench) runTrial(ctx context.Context, t trial) (reading, error) {
	s, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.grow(ctx, t.rooms, b.Warm); err != nil {
		return nil, err
	}
	if b.Profile == "" || s.admin == "" {
		return s.measure(ctx, b.Window)
	}
	saved := make(chan error, 1)
	go func() { saved <- s.saveProfile(ctx, b.Profile, b.Window) }()
	r, err := s.measure(ctx, b.Window)
	return r, errors.Join(err, <-saved)
}

// A session is a trial in progress.
type session struct {
	*server
	generator      *load.Generator
	rooms, players int
}

func (t trial) open(ctx context.Context) (*session, error) {
	s, err := t.start(ctx)
	if err != nil {
		return nil, err
	}
	g, err := load.Start(s.addr, s.tls, t.protocol)
	if err != nil {
		s.stop()
		return nil, err
	}
	return &session{server: s, generator: g, players: t.players}, nil
}

func (s *session) close() {
	s.stop()
	s.generator.Close()
}

// grow brings the session up to a number of rooms, and lets them settle.
func (s *session) grow(ctx context.Context, rooms int, settle time.Duration) error {
	if err := s.generator.AddRooms(ctx, rooms-s.rooms, s.players); err != nil {
		return s.explain(fmt.Errorf("joining: %w", err))
	}
	s.rooms = rooms
	return sleep(ctx, settle)
}

// A moment is the counters that a window starts or ends with.
type moment struct {
	at       time.Time
	cpu      map[int]time.Duration
	counters counters
}

func (s *server) moment(ctx context.Context) (moment, error) {
	c, err := s.counters(ctx)
	if err != nil {
		return moment{}, s.explain(err)
	}
	return moment{time.Now(), cpuOfAll(), c}, nil
}

// since reads what the server has used and done since a moment, under a load from the process loadPID.
func (s *server) since(ctx context.Context, from moment, loadPID, rooms, players int) (reading, error) {
	to, err := s.moment(ctx)
	if err != nil {
		return nil, err
	}
	resident, own, err := residentMiB(s.pid())
	if err != nil {
		return nil, err
	}
	seconds, clients := to.at.Sub(from.at).Seconds(), float64(rooms*players)
	r := reading{
		roomCount: float64(rooms), memory: resident, ownMemory: own, restCore: 0,
		taken:    (to.counters.Inputs - from.counters.Inputs) / clients / seconds,
		tickRate: (to.counters.Ticks - from.counters.Ticks) / float64(rooms) / seconds,
	}
	for pid, used := range to.cpu {
		switch share := max(0, used-from.cpu[pid]).Seconds() / seconds; {
		case pid == s.pid():
			r[core], r[cpu] = 100*share, 1e6*share/clients
		case pid == loadPID:
			r[loadCore] = 100 * share
		case s.beside != nil && pid == s.beside.pid():
			r[natsCPU] = 1e6 * share / clients
		default:
			r[restCore] += 100 * share
		}
	}
	return r, nil
}

// measure fails if any client has lost its connection, since the rest would then have an easier time.
func (s *session) measure(ctx context.Context, window time.Duration) (reading, error) {
	from, err := s.moment(ctx)
	if err != nil {
		return nil, err
	}
	_, _ = s.generator.Take() // a loss is reported again below
	if err := sleep(ctx, window); err != nil {
		return nil, err
	}
	c, err := s.generator.Take()
	if err != nil {
		return nil, s.explain(fmt.Errorf("%d of %d clients were lost: %w", c.Lost, c.Clients, err))
	}
	r, err := s.since(ctx, from, os.Getpid(), s.rooms, s.players)
	if err != nil {
		return nil, err
	}
	each := func(n int) float64 { return float64(n) / float64(c.Clients) / c.Elapsed.Seconds() }
	r[down], r[up], r[patches], r[sent] = each(c.DownBytes), each(c.UpBytes), each(c.Patches), each(c.Sent)
	r[gapP99] = milliseconds(c.Gaps.Quantile(0.99))
	if s.admin != "" {
		// Tickhall's own count of ticks moves once a second, which is too coarse for a short window.
		r[tickRate], r[refusals] = each(c.Ticks), each(c.Refusals)
		r[ackP50], r[ackP99] = milliseconds(c.Acks.Quantile(0.5)), milliseconds(c.Acks.Quantile(0.99))
	}
	return r, nil
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
