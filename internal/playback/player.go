package playback

import (
	"errors"
	"fmt"
	"io"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A Mismatch is the first tick on which a replay leaves the log.
type Mismatch struct {
	Tick   entity.Tick
	Reason string
	// At is the tick of the next keyframe and Differences what differs there,
	// the log's value first. Explain fills them in.
	At          entity.Tick
	Differences []Difference
}

func (m *Mismatch) Error() string { return fmt.Sprintf("tick %d: %s", m.Tick, m.Reason) }

// A Player runs a log and checks every hash.
type Player struct {
	// Header is that of the current segment.
	Header *thlog.Header
	// Match is nil before the first keyframe, and is replaced by each segment,
	// gap and seek. Only the player may step it.
	Match engine.Match
	// Failure is set once the log's panic has been reproduced, with the stack
	// of the replay.
	Failure *thlog.Failure

	games Games
	in    io.Reader
	log   *thlog.Reader
	// current is set while Match stands where the reader does, and restore
	// while the next keyframe must replace it all the same.
	current, restore bool
	// culprit is a keyframe that did not match.
	culprit *thlog.Keyframe
	index   []stretch
}

// NewPlayer reads a log from its start. Seek needs an io.ReadSeeker.
func NewPlayer(in io.Reader, games Games) *Player {
	return &Player{games: games, in: in, log: thlog.NewReader(in, 0)}
}

// Log returns the reader, which stands after the last item.
func (p *Player) Log() *thlog.Reader { return p.log }

// Next reads one item and applies it. The error is io.EOF at the end of the
// log, and a *Mismatch where the replay leaves it; the item then comes too.
func (p *Player) Next() (thlog.Item, error) {
	item, err := p.log.Next()
	switch item := item.(type) {
	case *thlog.Header:
		p.Header, p.restore = item, true
	case *thlog.Keyframe:
		err = p.keyframe(item)
	case *thlog.Step:
		if !p.current {
			return nil, errors.New("there is no match to step")
		}
		p.Failure, err = Apply(p.Match, item)
	}
	return item, err
}

// Start reads up to the first keyframe.
func (p *Player) Start() error {
	for !p.current {
		if _, err := p.Next(); errors.Is(err, io.EOF) {
			return ErrEmpty
		} else if err != nil {
			return err
		}
	}
	return nil
}

// ErrEmpty means that a log has nothing to replay.
var ErrEmpty = errors.New("the log ends before its first keyframe")

// Advance reads up to the next tick, or the keyframe after a gap, for which
// the step is nil.
func (p *Player) Advance() (*thlog.Step, error) {
	if err := p.Start(); err != nil {
		return nil, err
	}
	for before := p.Match.Tick(); ; {
		item, err := p.Next()
		if step, ok := item.(*thlog.Step); ok || err != nil || p.Match.Tick() != before {
			return step, err
		}
	}
}

// Apply runs a logged step and checks its outcome. It returns the failure if
// the log has one and the match failed in the same way.
func Apply(m engine.Match, s *thlog.Step) (*thlog.Failure, error) {
	if s.Failure != nil && m.Info().Filtered {
		// The game may have panicked while the room asked what its players see.
		m.Visible(nil, engine.Viewer{}, nil)
		for _, player := range m.Players() {
			m.Visible(nil, engine.Viewer{Player: player.ID}, nil)
		}
	}
	var reason string
	switch err := m.Step(s.Inputs); {
	case err != nil:
		failure := thlog.FailureOf(err)
		if s.Failure != nil && failure.Message == s.Failure.Message {
			return failure, nil
		}
		reason = fmt.Sprintf("the replay fails where the log does not, or not like this: %s", failure.Message)
	case s.Failure != nil:
		reason = fmt.Sprintf("the game panicked when it was recorded, and does not now: %s", s.Failure.Message)
	case thlog.ShortHash(m.Hash()) != s.Hash:
		reason = fmt.Sprintf("the state's hash ends in %06x in the log and in %06x in the replay", s.Hash, thlog.ShortHash(m.Hash()))
	default:
		return nil, nil
	}
	return nil, &Mismatch{Tick: s.Tick, Reason: reason}
}

func (p *Player) keyframe(k *thlog.Keyframe) error {
	// The end of a room that was closed without running has no state, and so no hash.
	if p.Failure != nil || k.End && (k.Gap || k.Hash == 0) {
		return nil
	}
	if p.current && !k.Gap && p.Match.Info().Version == p.Header.Version {
		if err := p.check(k); err != nil || !p.restore {
			return err
		}
	}
	p.current = false
	rules, err := p.games.For(p.Header)
	if err != nil {
		return err
	}
	var match engine.Match
	if h := p.Header; h.Cause == thlog.CauseCreate && k.Tick == h.Tick {
		// Starting from the seed puts OnCreate to the test too.
		var setup engine.Setup
		if setup, err = h.Setup(rules); err == nil {
			match, err = rules.New(setup)
		}
	} else {
		var body thlog.Body
		if body, err = k.Body(); err == nil {
			match, err = Restore(rules, h, body.State)
		}
	}
	if err != nil {
		return fmt.Errorf("load the state of tick %d: %w", k.Tick, err)
	}
	p.Match, p.current, p.restore = match, true, false
	return p.check(k)
}

func (p *Player) check(k *thlog.Keyframe) error {
	if p.Match.Hash() == k.Hash && p.Match.Tick() == k.Tick {
		return nil
	}
	p.culprit = k.Clone()
	return &Mismatch{Tick: k.Tick, Reason: fmt.Sprintf("the keyframe's hash is %016x and the replay's is %016x", k.Hash, p.Match.Hash())}
}

// Explain plays on from a mismatch to the next keyframe, and notes what
// differs there. It leaves m alone if the replay cannot get that far.
func (p *Player) Explain(m *Mismatch) {
	k := p.culprit
	for k == nil {
		item, err := p.log.Next()
		if err != nil {
			return
		}
		switch item := item.(type) {
		case *thlog.Step:
			if p.Match.Step(item.Inputs) != nil {
				return
			}
		case *thlog.Keyframe:
			k = item
		}
	}
	logged, err := StateOfKeyframe(k)
	if err != nil || logged.Tick != p.Match.Tick() || logged.Version != p.Match.Info().Version {
		return
	}
	if replayed, err := StateOf(p.Match); err == nil {
		m.At, m.Differences = k.Tick, Diff(logged, replayed)
	}
}
