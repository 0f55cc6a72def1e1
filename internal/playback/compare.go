package playback

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A Divergence is where two logs part.
type Divergence struct {
	Tick entity.Tick `json:"tick"`
	// Differences are those on tick At. That is Tick if replaying shows them,
	// and otherwise the next keyframe that both logs have, if there is one.
	At          entity.Tick  `json:"at,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	// Unsure counts the ticks before Tick that could not be compared.
	Unsure entity.Tick `json:"unsure,omitempty"`
	// Only is 1 or 2 if the logs agree until one ends, and that one goes on.
	Only int `json:"only,omitempty"`
}

// A side is one of two logs, read a state at a time.
type side struct {
	*Player
	name string
	// blind is set once only the recorded hashes and keyframes are of use.
	blind    bool
	tick     entity.Tick
	hash     uint32
	keyframe *thlog.Keyframe // if that is what gave the hash
	ended    bool
}

func (s *side) advanceIf(due bool) error {
	for due {
		var item thlog.Item
		var err error
		if s.blind {
			item, err = s.log.Next()
		} else if item, err = s.Next(); item != nil && err != nil {
			// A replay that leaves its own log still shows what its inputs do.
			_, strayed := errors.AsType[*Mismatch](err)
			s.blind, err = !strayed || !s.current, nil
		}
		if s.ended = errors.Is(err, io.EOF); s.ended {
			return nil
		} else if err != nil {
			return fmt.Errorf("the %s log: %w", s.name, err)
		}
		switch item := item.(type) {
		case *thlog.Step:
			if s.ended = item.Failure != nil; !s.ended {
				s.tick, s.hash, s.keyframe = item.Tick, item.Hash, nil
			}
			return nil
		case *thlog.Keyframe:
			s.tick, s.hash, s.keyframe = item.Tick, thlog.ShortHash(item.Hash), item
			return nil
		}
	}
	return nil
}

// Compare finds the first tick that both logs have and on which their states
// differ, as recorded or as replayed. It returns nil if there is none and the
// logs end together. Without the game's rules it goes by what is recorded.
func Compare(first, second io.Reader, games Games) (*Divergence, error) {
	a, b := &side{Player: NewPlayer(first, games), name: "first"}, &side{Player: NewPlayer(second, games), name: "second"}
	var found *Divergence
	shared := entity.Tick(-1)
	for moveA, moveB := true, true; ; moveA, moveB = lagging(a, b) {
		if err := cmp.Or(a.advanceIf(moveA), b.advanceIf(moveB)); err != nil {
			return nil, err
		}
		if a.ended || b.ended {
			break
		}
		if a.tick != b.tick {
			continue
		}
		shared = a.tick
		replayed := !a.blind && !b.blind && a.Match.Hash() != b.Match.Hash()
		if found == nil && (replayed || a.hash != b.hash) {
			if found = (&Divergence{Tick: a.tick}); replayed {
				x, errA := StateOf(a.Match)
				y, errB := StateOf(b.Match)
				return found.between(x, y, errA, errB)
			}
			a.blind, b.blind = true, true
		}
		if found != nil && a.keyframe != nil && b.keyframe != nil {
			x, errA := StateOfKeyframe(a.keyframe)
			y, errB := StateOfKeyframe(b.keyframe)
			return found.between(x, y, errA, errB)
		}
	}
	if found != nil {
		return found, nil
	}
	if shared < 0 {
		return nil, errors.New("the logs have no tick in common")
	}
	return longer(a, b, shared)
}

// lagging says which sides to advance. A keyframe comes after its tick's step.
func lagging(a, b *side) (moveA, moveB bool) {
	if a.tick != b.tick {
		return a.tick < b.tick, b.tick < a.tick
	}
	return a.keyframe == nil || b.keyframe != nil, b.keyframe == nil || a.keyframe != nil
}

func (d *Divergence) between(a, b *State, errs ...error) (*Divergence, error) {
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	d.At, d.Differences = a.Tick, Diff(a, b)
	return d, nil
}

// longer reports a log that has ticks after the last that both have.
func longer(a, b *side, shared entity.Tick) (*Divergence, error) {
	for i, s := range []*side{a, b} {
		for !s.ended && s.tick <= shared {
			if err := s.advanceIf(true); err != nil {
				return nil, err
			}
		}
		if s.tick > shared {
			return &Divergence{Tick: shared + 1, Only: i + 1}, nil
		}
	}
	return nil, nil
}
