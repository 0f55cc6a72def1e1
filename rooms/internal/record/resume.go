package record

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
)

// ErrUnfit means that this build cannot resume the log, however often it
// tries. Another build may.
var ErrUnfit = errors.New("cannot resume the room")

// A Note is what Recorder.Note logged, with the tick that it came after.
type Note = thlog.Note

// Resumed is a room as its log left it. The caller must Start or Abandon it.
type Resumed struct {
	// Match stands at the last tick in the log, or after an upgrade at the
	// next multiple of engine.KeyframeEvery. Rules are the match's.
	Match engine.Match
	Rules engine.Rules
	// State is what the StateFunc gave at the last keyframe. Notes came after
	// it, and so did the commands whose last numbers are in Seqs.
	State []byte
	Notes []Note
	Seqs  map[entity.PlayerID]uint64
	// Ended says that the room had closed or panicked, and must not play
	// again. Only Finish is left to do, and there is no Match.
	Ended bool
	// Summary and Reason are from the end record, if there is one.
	Summary []byte
	Reason  string

	cfg     Config
	log     storage.Log
	last    entity.Tick // in the log
	closed  bool        // the log has its end record
	tail    *tail
	cause   string
	gap     bool   // the match does not follow from the log
	filler  []byte // ticks that were played to reach a keyframe
	outputs []thlog.Output
}

// Resume claims a room's log, and replays it from its last keyframe. The match
// keeps its rules if they are among those given, unless it is persistent; otherwise it
// moves to the newest. With lost, it gives up the inputs after the keyframe, and counts them there.
// It changes nothing in the log. The error is ErrUnfit or the store's:
// storage.ErrNotFound and storage.ErrFinished mean that there is nothing to resume.
func Resume(ctx context.Context, cfg Config, room string, epoch uint64, rules []engine.Rules, lost *Loss) (*Resumed, error) {
	return open(ctx, cfg, room, epoch, func(res *Resumed) error {
		state, steps, err := res.read()
		if err != nil || res.Ended {
			return err
		}
		if lost != nil {
			return res.rewind(rules, state, lost)
		}
		return res.revive(rules, state, steps)
	})
}

// Reopen claims the log of a room that will not play again, and runs none of its
// game's code. Only End and Finish are left to do. The errors are those of Resume.
func Reopen(ctx context.Context, cfg Config, room string, epoch uint64) (*Recorder, error) {
	res, err := open(ctx, cfg, room, epoch, func(res *Resumed) error {
		_, _, err := res.read()
		return err
	})
	if err != nil {
		return nil, err
	}
	res.Ended, res.cause = true, ""
	return res.Start(nil), nil
}

func open(ctx context.Context, cfg Config, room string, epoch uint64, load func(*Resumed) error) (*Resumed, error) {
	log, err := cfg.Store.Claim(ctx, room, epoch)
	if err != nil {
		return nil, err
	}
	res := &Resumed{cfg: cfg, log: log, Seqs: map[entity.PlayerID]uint64{}}
	if res.tail, err = readTail(ctx, cfg.Store, room); err == nil {
		if err = load(res); err != nil {
			err = fmt.Errorf("%w: %w", ErrUnfit, err)
		}
	}
	if errors.Is(err, storage.ErrNotFound) {
		cmp.Or(cfg.Logger, slog.Default()).Error("the room is lost: its log is missing or empty", "room", room)
		_ = log.Finish(ctx) // so that what there is of it can be pruned
	}
	if err != nil {
		log.Close()
		return nil, err
	}
	return res, nil
}

// read takes in the tail. It returns the state at its keyframe, and how many steps follow.
func (res *Resumed) read() (state []byte, steps int, err error) {
	var delivered thlog.Mark
	err = res.tail.eachSinceOutputs(func(item thlog.Item) error {
		switch item := item.(type) {
		case *thlog.Keyframe:
			body, err := item.Body()
			if !item.Partial {
				res.outputs = body.Outputs
			}
			if res.last = item.Tick; item.End {
				res.Ended, res.closed, res.Summary, res.Reason = true, true, body.Room, body.Reason
			} else {
				state, steps, res.State, res.Notes = body.State, 0, body.Room, nil
				clear(res.Seqs)
			}
			return err
		case *thlog.Step:
			if res.Ended = item.Failure != nil; !res.Ended {
				steps, res.last = steps+1, item.Tick
			}
			for _, in := range item.Inputs {
				if in.Kind == engine.InputCommand && in.Player != 0 {
					res.Seqs[in.Player] = max(in.Seq, res.Seqs[in.Player])
				}
			}
		case *thlog.Note:
			res.Notes = append(res.Notes, *item)
		case *thlog.Output:
			res.outputs = append(res.outputs, *item)
		case *thlog.Delivered:
			delivered = item.Mark
		}
		return nil
	})
	res.outputs = slices.DeleteFunc(res.outputs, func(o thlog.Output) bool { return !o.After(delivered) })
	return state, steps, err
}

// revive finds the rules that the match can go on under.
func (res *Resumed) revive(games playback.Games, state []byte, steps int) error {
	h := res.tail.header
	if err := playback.CheckRevision(h); err != nil {
		return err
	}
	// A keyframe holds no floats, so only the ticks after it need the fingerprint that recorded them.
	wanted := *h
	for _, g := range games {
		if info := g.Info(); steps == 0 && info.Name == h.Game && info.Version == h.Version {
			wanted.Physics = info.Physics()
		}
	}
	recorded, lacking := games.For(&wanted)
	newest := games.Newest(h.Game)
	if lacking == nil && !persistent(recorded, h) {
		newest = recorded // a match finishes under the rules that it began with
	}
	if newest == nil || newest.Info().Version <= h.Version {
		if lacking != nil {
			return lacking
		}
		if h.Revision() == engine.LatestRevision {
			return res.replay(recorded, state)
		}
	}
	if lacking != nil {
		if steps > 0 {
			return fmt.Errorf("the last %d ticks, which come after the last keyframe, replay only under version %d: "+
				"register that version too, run the old build and stop it cleanly, or give those ticks up with \"tickhall resume %s --from-keyframe\": %w", steps, h.Version, h.Room, lacking)
		}
		return res.upgrade(newest, state)
	}
	if err := res.replay(recorded, state); err != nil {
		return err
	}
	kept := len(res.outputs)
	err := res.playToKeyframe()
	if err == nil {
		err = res.upgrade(newest, res.Match.AppendKeyframe(nil))
	}
	if err == nil {
		return nil
	}
	cmp.Or(res.cfg.Logger, slog.Default()).Warn("the room stays on its old rules version", "room", h.Room, "version", h.Version, "error", err)
	res.filler, res.outputs = nil, res.outputs[:kept]
	return res.replay(recorded, state)
}

func (res *Resumed) replay(rules engine.Rules, state []byte) error {
	h, k := res.tail.header, res.tail.keyframe
	m, err := playback.Restore(rules, h, state)
	if err == nil && m.Hash() != k.Hash {
		err = fmt.Errorf("the keyframe of tick %d loads as another state", k.Tick)
	}
	if err == nil {
		err = res.tail.each(func(item thlog.Item) (err error) {
			if s, ok := item.(*thlog.Step); ok {
				_, err = playback.Apply(m, s)
			}
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("this build does not replay what build %q recorded under %s version %d; if the rules have changed, "+
			"run the old build, stop it cleanly, and give the new rules a higher version; while you are editing rules, serve with --dev: %w", h.Build, h.Game, h.Version, err)
	}
	res.Match, res.Rules = m, rules
	if res.tail.repaired {
		res.cause = thlog.CauseRecover
	}
	if h.Build != res.cfg.Build || h.Physics != m.Info().Physics() || !sameJSON(h.Schema, m.Info().SchemaJSON) {
		res.cause = thlog.CauseBuild
	}
	return nil
}

func persistent(rules engine.Rules, h *thlog.Header) bool {
	setup, err := h.Setup(rules)
	return err == nil && setup.Config.Persistent
}

func sameJSON(a, b json.RawMessage) bool {
	x, _ := json.Marshal(a)
	y, _ := json.Marshal(b)
	return bytes.Equal(x, y)
}

// playToKeyframe steps without inputs until a keyframe may be taken.
func (res *Resumed) playToKeyframe() error {
	var enc thlog.Encoder
	enc.Restart(res.Match.Tick())
	for m := res.Match; m.Tick()%engine.KeyframeEvery != 0; {
		if err := m.Step(nil); err != nil {
			return err
		}
		enc.Step(m, nil, nil)
		for i, o := range m.Outputs() {
			res.outputs = append(res.outputs, thlog.Output{Mark: thlog.Mark{Tick: m.Tick(), Index: i}, Name: o.Name, Value: bytes.Clone(o.Value)})
		}
	}
	res.filler = enc.Seal()
	return nil
}

func (res *Resumed) upgrade(rules engine.Rules, state []byte) error {
	h := *res.tail.header
	h.Engine = engine.LatestRevision
	if rules.Info().Version > h.Version {
		options, reset, err := rules.CarryOptions(h.Options)
		if h.Options = options; err != nil {
			return err
		} else if len(reset) > 0 {
			cmp.Or(res.cfg.Logger, slog.Default()).Warn("some of the room's options do not fit its new rules, and take their defaults", "room", h.Room, "options", reset)
		}
	}
	m, err := playback.Restore(rules, &h, state)
	if err != nil {
		return fmt.Errorf("upgrade from version %d to %d: %w", res.tail.header.Version, rules.Info().Version, err)
	}
	res.Match, res.Rules, res.cause = m, rules, thlog.CauseUpgrade
	return nil
}

// Start goes on recording. It may call state at once, so the room must have
// been rebuilt. If the room has ended, state may be nil.
func (res *Resumed) Start(state StateFunc) *Recorder {
	h, tick := *res.tail.header, res.last
	if res.Match != nil {
		tick = res.Match.Tick()
	}
	if res.cause != "" {
		h.Describe(res.Match)
		h.Build = res.cfg.Build
		if res.tail.header.Revision() == engine.Revision1 && h.Revision() > engine.Revision1 {
			h.PlainIDs = tick
		}
	}
	r := newRecorder(res.cfg, h, res.Match, tick, state)
	r.cause, r.failed, r.ended, r.gap = res.cause, res.Ended, res.closed, res.gap
	r.w.log, r.w.segmentSize = res.log, res.tail.size
	r.w.written.Store(int64(res.last))
	for _, o := range res.outputs {
		r.w.outbox.add(o)
	}
	r.w.start()
	r.w.outbox.kick()
	if res.filler != nil {
		r.filling.addRecord(res.filler, tick)
	}
	if r.cause != "" && tick%engine.KeyframeEvery == 0 {
		r.keyframe()
	}
	r.handOver()
	return r
}

// Abandon lets go of the log, unchanged.
func (res *Resumed) Abandon() { res.log.Close() }
