package playback

import (
	"errors"
	"fmt"
	"io"
	"sort"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A stretch is a keyframe and the ticks up to the next.
type stretch struct {
	header      *thlog.Header
	offset      int64
	first, last entity.Tick
}

// Index reads the whole log, without simulating, to learn where its keyframes
// are. A Seek must follow. With damage it returns the error too, and the part
// before the damage can be sought.
func (p *Player) Index() (*Summary, error) {
	if err := p.rewind(0); err != nil {
		return &Summary{}, err
	}
	p.index = nil
	var header *thlog.Header
	return summarize(p.log, true, func() (thlog.Item, error) {
		item, err := p.log.Next()
		switch item := item.(type) {
		case *thlog.Header:
			header = item
		case *thlog.Keyframe:
			if !item.End {
				p.index = append(p.index, stretch{header, p.log.Record().Offset, item.Tick, item.Tick})
			}
		case *thlog.Step:
			if item.Failure == nil {
				p.index[len(p.index)-1].last = item.Tick
			}
		}
		return item, err
	})
}

func (p *Player) rewind(offset int64) error {
	seeker, ok := p.in.(io.Seeker)
	if !ok {
		return errors.New("this log is a stream, in which there is no seeking")
	}
	if _, err := seeker.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	p.log = thlog.NewReader(p.in, offset)
	p.current, p.Failure, p.culprit = false, nil, nil
	return nil
}

func (p *Player) find(tick entity.Tick) int {
	return max(sort.Search(len(p.index), func(i int) bool { return p.index[i].first > tick })-1, 0)
}

// Nearest returns the tick itself if an indexed log has it, and otherwise the
// last one before it, or the log's first.
func (p *Player) Nearest(tick entity.Tick) entity.Tick {
	s := p.index[p.find(tick)]
	return min(max(tick, s.first), s.last)
}

// KeyframeAt returns the tick of an indexed log's last keyframe up to a tick, or of its first.
func (p *Player) KeyframeAt(tick entity.Tick) entity.Tick { return p.index[p.find(tick)].first }

// Fork returns a player of its own for an indexed log, which in must read too.
func (p *Player) Fork(in io.ReadSeeker) *Player {
	fork := NewPlayer(in, p.games)
	fork.index = p.index
	return fork
}

// LoggedState returns the state that a keyframe of an indexed log holds, or
// nil if the tick has none. It needs no game's code. A Seek must follow.
func (p *Player) LoggedState(tick entity.Tick) (*State, error) {
	s := p.index[p.find(tick)]
	if tick != s.first && tick != s.last {
		return nil, nil
	}
	if err := p.rewind(s.offset); err != nil {
		return nil, err
	}
	for {
		item, err := p.log.Next()
		if errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		switch item := item.(type) {
		case *thlog.Keyframe:
			if item.Tick == tick {
				return StateOfKeyframe(item)
			} else if item.Tick > tick {
				return nil, nil
			}
		case *thlog.Step:
			if item.Failure != nil {
				return nil, nil
			}
		}
	}
}

// locate finds the stretch that holds a tick, and indexes the log if need be.
func (p *Player) locate(tick entity.Tick) (stretch, error) {
	if p.index == nil {
		if _, err := p.Index(); len(p.index) == 0 || err != nil && tick > p.Nearest(tick) {
			return stretch{}, err
		}
	}
	if first, last := p.index[0].first, p.index[len(p.index)-1].last; tick < first || tick > last {
		return stretch{}, fmt.Errorf("the log has no tick %d: it runs from %d to %d", tick, first, last)
	}
	s := p.index[p.find(tick)]
	if tick > s.last {
		return stretch{}, fmt.Errorf("tick %d falls in a gap: the log has nothing between %d and %d", tick, s.last, p.index[p.find(tick)+1].first)
	}
	return s, nil
}

// Seek goes to the state after a tick, by way of the last keyframe up to it.
func (p *Player) Seek(tick entity.Tick) error {
	s, err := p.locate(tick)
	if err != nil {
		return err
	}
	if err := p.rewind(s.offset); err != nil {
		return err
	}
	p.Header = s.header
	err = p.Start()
	for err == nil && p.Match.Tick() < tick {
		_, err = p.Advance()
	}
	return err
}
