package playback

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A Recording is a log's state on one keyframe and the inputs after it, for rules that need not be
// those that recorded it. Nothing in it checks a hash.
type Recording struct {
	Setup engine.Setup
	Match engine.Match
	// Inputs holds those of each tick that has any.
	Inputs map[entity.Tick][]engine.Input
	// Last is the last tick with recorded inputs: the end of the log, its panic, or the start of a gap.
	Last entity.Tick
}

// Load restores the last keyframe up to a tick under these rules, and reads the inputs that follow it.
func Load(in io.ReadSeeker, rules engine.Rules, tick entity.Tick) (*Recording, error) {
	p := NewPlayer(in, nil)
	s, err := p.locate(tick)
	if err != nil {
		return nil, err
	}
	if err := p.rewind(s.offset); err != nil {
		return nil, err
	}
	r := &Recording{Inputs: map[entity.Tick][]engine.Input{}}
	translate, err := newTranslator(s.header, rules.Info())
	for err == nil {
		var item thlog.Item
		if item, err = p.log.Next(); err != nil && r.Match != nil && r.Last >= tick {
			break // What comes before damage is of use, as it is to a seek.
		}
		switch item := item.(type) {
		case *thlog.Header:
			translate, err = newTranslator(item, rules.Info())
		case *thlog.Keyframe:
			if r.Match == nil {
				r.Setup, r.Match, err = restoreUnder(rules, s.header, item)
				r.Last = item.Tick
			} else if item.Tick != r.Last {
				return r, nil
			}
		case *thlog.Step:
			if r.Last = item.Tick; len(item.Inputs) > 0 {
				r.Inputs[item.Tick] = translate.inputs(cloneInputs(item.Inputs))
			}
		}
	}
	if err != nil && (r.Match == nil || r.Last < tick) {
		return nil, err
	}
	return r, nil
}

func cloneInputs(inputs []engine.Input) []engine.Input {
	inputs = slices.Clone(inputs)
	for i := range inputs {
		in := &inputs[i]
		if in.Values = slices.Clone(in.Values); in.Join != nil {
			in.Join = &engine.Join{Account: in.Join.Account, Name: in.Join.Name, Params: slices.Clone(in.Join.Params), Data: slices.Clone(in.Join.Data)}
		}
	}
	return inputs
}

func restoreUnder(rules engine.Rules, h *thlog.Header, k *thlog.Keyframe) (setup engine.Setup, m engine.Match, err error) {
	if name := rules.Info().Name; name != h.Game {
		return setup, nil, fmt.Errorf("the log is of the game %q, not %q", h.Game, name)
	}
	if err := CheckRevision(h); err != nil {
		return setup, nil, err
	}
	body, err := k.Body()
	carried := *h
	if err == nil && rules.Info().Version > h.Version {
		carried.Options, _, err = rules.CarryOptions(h.Options)
	}
	if err == nil {
		setup, err = carried.Setup(rules)
	}
	if err == nil {
		m, err = rules.Restore(setup, body.State)
	}
	if err != nil {
		err = fmt.Errorf("load the state of tick %d: %w", k.Tick, err)
	}
	return setup, m, err
}

// A rerun plays a log's inputs under a build's newest rules, beside what the log recorded.
type rerun struct {
	games     Games
	header    *thlog.Header
	translate *translator
	match     engine.Match
	// original runs the rules that recorded the segment. It is nil unless the build has them as an older version.
	original engine.Match
	// hashed is set if equal states have equal hashes under both rules.
	hashed bool
	// fresh is set until the segment's first keyframe.
	fresh bool
	// agreed is the last tick on which the two were seen to agree.
	agreed entity.Tick
	found  *Divergence
}

// Rerun plays a log's inputs under the newest rules of its game, and returns the first difference from
// what was recorded, or nil. It passes over the fields that only one of the two rules has. Each segment,
// and what follows each gap, starts again from its own keyframe.
func Rerun(in io.Reader, games Games) (*Divergence, error) {
	r, log := &rerun{games: games}, thlog.NewReader(in, 0)
	for r.found == nil || r.found.Differences == nil {
		item, err := log.Next()
		switch item := item.(type) {
		case *thlog.Header:
			r.header, r.fresh = item, true
		case *thlog.Keyframe:
			err = r.keyframe(item)
		case *thlog.Step:
			err = r.step(item)
		}
		switch {
		case err == nil:
		case r.found != nil:
			return r.found, nil
		case !errors.Is(err, io.EOF):
			return nil, err
		case r.match == nil:
			return nil, ErrEmpty
		default:
			return nil, nil
		}
	}
	return r.found, nil
}

func (r *rerun) keyframe(k *thlog.Keyframe) error {
	switch {
	case k.End && (k.Gap || k.Hash == 0):
		return nil
	case !r.fresh && !k.Gap:
		logged, err := StateOfKeyframe(k)
		if err != nil {
			return err
		}
		return r.compare(logged)
	case r.found != nil:
		return io.EOF // The two will not meet again.
	}
	return r.start(k)
}

func (r *rerun) start(k *thlog.Keyframe) (err error) {
	h := r.header
	rules := r.games.Newest(h.Game)
	if rules == nil {
		return fmt.Errorf("%w of %q: use the program that has that game", ErrNoRules, h.Game)
	}
	if r.translate, err = newTranslator(h, rules.Info()); err != nil {
		return err
	}
	var setup engine.Setup
	if setup, r.match, err = restoreUnder(rules, h, k); err != nil {
		return err
	}
	r.hashed, r.fresh, r.agreed, r.original = sameFields(k, r.match), false, k.Tick, nil
	if old, err := r.games.For(h); err == nil && old.Info() != rules.Info() {
		if _, r.original, err = restoreUnder(old, h, k); err != nil {
			return err
		}
	}
	if h.Cause != thlog.CauseCreate || k.Tick != h.Tick {
		return nil
	}
	// A match from its start is made from the seed, so that a change to OnCreate shows too.
	if r.match, err = rules.New(setup); err != nil {
		return err
	}
	return r.keyframe(k)
}

// sameFields reports whether a match has the entity types and the fields that a keyframe was written with.
func sameFields(k *thlog.Keyframe, m engine.Match) bool {
	body, _ := k.Body() // If it cannot be read, neither can its state.
	logged, errLogged := engine.ReadKeyframe(body.State)
	now, errNow := engine.ReadKeyframe(m.AppendKeyframe(nil))
	return errLogged == nil && errNow == nil && slices.EqualFunc(logged.Tables, now.Tables, func(a, b engine.Table) bool {
		return a.Type == b.Type && slices.EqualFunc(a.Columns, b.Columns, func(x, y schema.Cell) bool { return x.Path == y.Path && x.Kind == y.Kind })
	})
}

func (r *rerun) step(s *thlog.Step) error {
	if err := r.match.Step(r.translate.inputs(s.Inputs)); err != nil || s.Failure != nil {
		var logged, now any
		if s.Failure != nil {
			logged = s.Failure.Message
		}
		if err != nil {
			now = thlog.FailureOf(err).Message
		}
		if logged != now {
			r.note(s.Tick, []Difference{{Field: "panic", A: encode(logged), B: encode(now)}})
		}
		return io.EOF
	}
	if r.original != nil {
		if _, err := Apply(r.original, s); err != nil {
			return err
		}
	}
	switch {
	case r.found != nil:
	case r.hashed && thlog.ShortHash(r.match.Hash()) == s.Hash:
		r.agreed = s.Tick
	case r.original != nil:
		logged, err := StateOf(r.original)
		if err != nil {
			return err
		}
		return r.compare(logged)
	case r.hashed:
		r.found = &Divergence{Tick: s.Tick}
	}
	return nil
}

func (r *rerun) compare(logged *State) error {
	now, err := StateOf(r.match)
	if err != nil {
		return err
	}
	now.Version = logged.Version
	diffs := slices.DeleteFunc(Diff(logged, now), func(d Difference) bool {
		return d.Entity != 0 && d.Field != "" && (string(d.A) == "null" || string(d.B) == "null")
	})
	if len(diffs) > 0 {
		r.note(logged.Tick, diffs)
	} else if r.found == nil {
		r.agreed = logged.Tick
	}
	return nil
}

func (r *rerun) note(tick entity.Tick, diffs []Difference) {
	if r.found == nil {
		r.found = &Divergence{Tick: tick, Unsure: max(tick-r.agreed-1, 0)}
	}
	r.found.At, r.found.Differences = tick, diffs
}
