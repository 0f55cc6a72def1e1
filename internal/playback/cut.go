package playback

import (
	"errors"
	"io"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
)

// Cut writes a log of its own with the ticks from the whole second at or before from, up to to. It keeps to the
// stretch around tick that has no gap and no change of rules, and returns the range that it wrote.
// The result has no chat, and nothing else of the room's but its match.
func (p *Player) Cut(out io.Writer, from, tick, to entity.Tick) (first, last entity.Tick, err error) {
	// The tick of a panic has inputs, but no state to locate.
	if _, err := p.locate(tick); err != nil {
		if s, _ := p.Index(); s.Failure == nil || tick != s.Last+1 {
			return 0, 0, err
		}
	}
	// A keyframe's tick belongs to the stretch that played it.
	lo := p.find(tick - 1)
	if p.index[lo].last < tick {
		lo = p.find(tick)
	}
	hi := lo
	for lo > 0 && continues(p.index[lo-1], p.index[lo]) {
		lo--
	}
	for hi+1 < len(p.index) && continues(p.index[hi], p.index[hi+1]) {
		hi++
	}
	first = max(from-from%engine.KeyframeEvery, p.index[lo].first)
	if hi+1 < len(p.index) {
		to = min(to, p.index[hi].last)
	}
	if err := p.Seek(first); err != nil {
		return 0, 0, err
	}
	rules, err := p.games.For(p.Header)
	if err != nil {
		return 0, 0, err
	}
	twin, err := Restore(rules, p.Header, p.Match.AppendKeyframe(nil))
	if err != nil {
		return 0, 0, err
	}
	header := *p.Header
	header.Segment, header.Cause, header.Tick = 1, thlog.CauseCut, first
	w := thlog.NewWriter(out, header, twin)
	for last = first; last < to && p.Failure == nil; {
		step, err := p.Advance()
		if errors.Is(err, io.EOF) || err == nil && step == nil {
			break
		} else if err != nil {
			return 0, 0, err
		}
		if err := w.Step(step.Inputs); err != nil && step.Failure == nil {
			return 0, 0, err
		}
		if last = step.Tick; step.Failure == nil && twin.Hash() != p.Match.Hash() {
			return 0, 0, &Mismatch{Tick: last, Reason: "a second run comes out differently, so the game keeps state outside its entities"}
		}
	}
	return first, last, w.End(thlog.CauseCut)
}

func continues(a, b stretch) bool {
	return a.last == b.first && a.header.Version == b.header.Version && a.header.Revision() == b.header.Revision()
}
