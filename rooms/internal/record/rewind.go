package record

import (
	"bytes"
	"fmt"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A Loss is what a log holds after its last keyframe.
type Loss struct {
	From, To                         entity.Tick
	Commands, Joins, Leaves, Outputs int
}

// rewind loads the last keyframe under the newest rules, and steps without inputs
// until the log's last tick is past. So ticks never run backwards, in the log or for a client.
func (res *Resumed) rewind(games playback.Games, state []byte, lost *Loss) error {
	h := res.tail.header
	newest := games.Newest(h.Game)
	if err := playback.CheckRevision(h); err != nil {
		return err
	} else if newest == nil || newest.Info().Version < h.Version {
		return fmt.Errorf("%w of %q version %d or later", playback.ErrNoRules, h.Game, h.Version)
	}
	*lost = Loss{From: res.tail.keyframe.Tick, To: res.last}
	if err := res.tail.each(lost.count); err != nil {
		return err
	}
	if err := res.upgrade(newest, state); err != nil {
		return err
	}
	for m := res.Match; m.Tick() < res.last || m.Tick()%engine.KeyframeEvery != 0; {
		if err := m.Step(nil); err != nil {
			return err
		}
		// The log has the outputs of the ticks that were played before.
		for i, o := range m.Outputs() {
			if m.Tick() > res.last {
				res.outputs = append(res.outputs, thlog.Output{Mark: thlog.Mark{Tick: m.Tick(), Index: i}, Name: o.Name, Value: bytes.Clone(o.Value)})
			}
		}
	}
	res.gap = true
	return nil
}

func (l *Loss) count(item thlog.Item) error {
	switch item := item.(type) {
	case *thlog.Output:
		l.Outputs++
	case *thlog.Step:
		for _, in := range item.Inputs {
			switch in.Kind {
			case engine.InputCommand:
				l.Commands++
			case engine.InputJoin:
				l.Joins++
			case engine.InputLeave:
				l.Leaves++
			default:
			}
		}
	}
	return nil
}
