package client

import (
	"time"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/wire"
)

// awaitKeyframe takes the room's consent to predict. In a lockstep room a keyframe follows, which may be large.
func awaitKeyframe(l *link, _ pack.Raw) error {
	if r, ok := l.place.(*Room); ok && r.seat.joined.Load().Lockstep {
		l.loading.Store(true)
	}
	return nil
}

// applyInputs applies the snapshot or patch that the core has made of a lockstep room's message.
func (r *Room) applyInputs(at time.Time, news predict.News) error {
	if news.Checked {
		r.stats.Checks++
	}
	if news.Differed {
		r.stats.Desyncs++
		r.joined.link.loading.Store(true)
	}
	if m := news.Repaired; m != nil && r.OnMismatch != nil {
		r.OnMismatch(m.Tick, m.Field)
	}
	if news.Instead == nil {
		return nil
	}
	m, err := wire.Open(news.Instead)
	if err != nil {
		return err
	}
	return r.apply(m.Op, news.Instead, at, news)
}
