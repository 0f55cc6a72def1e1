package record_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/rooms/internal/record"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var must = thlogtest.Must

// A faulty store is a real data folder whose calls a test can hold up or fail.
type faulty struct {
	storage.Store
	shared       bool
	append, sync atomic.Pointer[func(context.Context) error]
	appends      atomic.Int64
	syncs        atomic.Int64
}

type faultyLog struct {
	storage.Log
	f *faulty
}

func (f *faulty) Shared() bool { return f.shared }

func (f *faulty) Claim(ctx context.Context, room string, epoch uint64) (storage.Log, error) {
	log, err := f.Store.Claim(ctx, room, epoch)
	if err != nil {
		return nil, err
	}
	return faultyLog{log, f}, nil
}

func (l faultyLog) Append(ctx context.Context, c storage.Chunk) error {
	if fault := l.f.append.Load(); fault != nil {
		if err := (*fault)(ctx); err != nil {
			return err
		}
	}
	l.f.appends.Add(1)
	return l.Log.Append(ctx, c)
}

func (l faultyLog) Sync(ctx context.Context) error {
	if fault := l.f.sync.Load(); fault != nil {
		if err := (*fault)(ctx); err != nil {
			return err
		}
	}
	defer l.f.syncs.Add(1)
	return l.Log.Sync(ctx)
}

// block makes calls wait until the function that it returns is called.
func block(fault *atomic.Pointer[func(context.Context) error]) (release func()) {
	released := make(chan struct{})
	fault.Store(new(func(ctx context.Context) error {
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}))
	return func() { close(released) }
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

// A rig plays the part of a room.
type rig struct {
	testing.TB
	*record.Recorder
	dir        string
	store      *faulty
	cfg        record.Config
	output     lockedBuffer
	epoch      uint64
	match      engine.Match
	script     thlogtest.Script
	persistent bool // the games that it resumes with
}

func newRig(t testing.TB, script thlogtest.Script) *rig {
	r := &rig{TB: t, dir: t.TempDir(), script: script}
	disk, err := store.OpenDisk(r.dir, nil)
	must(t, err)
	r.store = &faulty{Store: disk}
	r.cfg = record.Config{Store: r.store, Policy: record.PolicyFor(r.store), Build: "first", Logger: slog.New(slog.NewTextHandler(&r.output, nil))}
	t.Cleanup(func() {
		r.crash()
		disk.Close()
	})
	return r
}

func (r *rig) state() []byte { return fmt.Append(nil, "state of ", r.match.Tick()) }

func (r *rig) create(game any) *rig {
	match, setup := thlogtest.NewMatch(r, game)
	r.match, r.epoch = match, 1
	r.Recorder = record.Create(r.cfg, "room", r.epoch, match, setup, r.state)
	return r
}

func (r *rig) crash() {
	if r.Recorder != nil {
		r.Discard()
	}
}

func (r *rig) games(variants ...tally.Variant) (rules []engine.Rules) {
	for _, v := range variants {
		g := tally.Game(v)
		g.Room.Persistent = r.persistent
		rules = append(rules, thlogtest.Rules(r, g))
	}
	return rules
}

func (r *rig) load(variants ...tally.Variant) (*record.Resumed, error) {
	r.epoch++
	return record.Resume(r.Context(), r.cfg, "room", r.epoch, r.games(variants...), nil)
}

func (r *rig) resume(variants ...tally.Variant) *record.Resumed {
	r.Helper()
	r.crash()
	res, err := r.load(variants...)
	must(r, err)
	r.match = res.Match
	r.Recorder = res.Start(r.state)
	return res
}

func (r *rig) Step(inputs []engine.Input) error {
	err := r.match.Step(inputs)
	r.Record(inputs, err)
	return err
}

func (r *rig) Released(tick entity.Tick) bool {
	shown, _ := r.Progress()
	return shown >= tick
}

func (r *rig) Suspend(ctx context.Context) error {
	r.Stop()
	return r.Close(ctx)
}

func (r *rig) Finish(ctx context.Context, reason string) error {
	r.End(reason, nil)
	return r.Recorder.Finish(ctx)
}

// step runs a tick, and reports whether it was a patch's.
func (r *rig) step() bool {
	r.Helper()
	must(r, r.Step(r.script.Inputs(r.match)))
	if r.match.Tick()%3 != 0 {
		return false
	}
	r.Flush()
	return true
}

// play waits for the store after each patch, however long it takes.
func (r *rig) play(until entity.Tick) {
	r.Helper()
	for r.match.Tick() < until {
		if r.step() {
			r.settle()
		}
	}
}

func (r *rig) settle() {
	r.Helper()
	for tick := r.match.Tick(); !r.Released(tick) || r.Written() < tick; {
		select {
		case <-r.Wake():
		case <-time.After(time.Minute):
			r.Fatalf("tick %d was not written", tick)
		}
	}
}

func (r *rig) bytes() []byte {
	r.Helper()
	in, err := r.store.Read(r.Context(), "room")
	must(r, err)
	defer in.Close()
	data, err := io.ReadAll(in)
	must(r, err)
	return data
}

func (r *rig) verify(variants ...tally.Variant) *playback.Summary {
	r.Helper()
	s, err := playback.Verify(bytes.NewReader(r.bytes()), r.games(variants...))
	must(r, err)
	return s
}

func (r *rig) said(text string) {
	r.Helper()
	r.output.Lock()
	defer r.output.Unlock()
	if !strings.Contains(r.output.String(), text) {
		r.Fatalf("the log output lacks %q:\n%s", text, &r.output.Buffer)
	}
}

func (r *rig) finished() bool {
	logs, err := r.store.List(r.Context())
	must(r, err)
	return logs[0].Finished
}

var (
	v1      = tally.Variant{}
	v2      = tally.Variant{Version: 2}
	counter = tally.Game(v1)
)
