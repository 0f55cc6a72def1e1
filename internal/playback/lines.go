package playback

import (
	"encoding/json"
	"errors"
	"io"
	"reflect"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A Line is one thing that happened on a tick, for people to read as JSON.
type Line struct {
	Tick entity.Tick `json:"tick"`
	// Kind is an input's (command, join, leave, drop, reconnect, start, reset),
	// or event, refusal, output, note, panic or gap.
	Kind   string          `json:"kind"`
	Player entity.PlayerID `json:"player,omitempty"`
	Seq    uint64          `json:"seq,omitempty"`
	Seen   entity.Tick     `json:"seen,omitempty"`
	Name   string          `json:"name,omitempty"`
	Value  any             `json:"value,omitempty"`
}

var inputNames = [...]string{
	engine.InputCommand: "command", engine.InputJoin: "join", engine.InputLeave: "leave", engine.InputDrop: "drop",
	engine.InputReconnect: "reconnect", engine.InputStart: "start", engine.InputReset: "reset",
}

// Lines plays on from where p stands, and writes a Line for all that happens
// from one tick to another.
func (p *Player) Lines(out *json.Encoder, from, to entity.Tick) error {
	for {
		before := p.Match.Tick()
		item, failure := p.Next()
		var lines []Line
		switch item := item.(type) {
		case *thlog.Step:
			if item.Tick > to {
				return nil
			}
			lines = p.StepLines(item)
		case *thlog.Keyframe:
			if item.Tick > before && before < to {
				lines = []Line{{Tick: before + 1, Kind: "gap", Value: Gap{After: before, Until: item.Tick}}}
			}
		case *thlog.Output:
			lines = []Line{{Tick: item.Tick, Kind: "output", Name: item.Name, Value: item.Value}}
		case *thlog.Note:
			lines = []Line{{Tick: item.Tick, Kind: "note", Name: item.Name, Value: item.Data}}
		}
		for _, line := range lines {
			if line.Tick > to {
				return nil
			}
			if line.Tick < from && line.Kind != "gap" {
				continue
			}
			if err := out.Encode(line); err != nil {
				return err
			}
		}
		if errors.Is(failure, io.EOF) {
			return nil
		} else if failure != nil {
			return failure
		}
	}
}

// StepLines describes the step that p has just taken. Its events come last, in the order of Match.Events.
func (p *Player) StepLines(s *thlog.Step) []Line {
	var lines []Line
	info := p.Match.Info()
	for _, in := range s.Inputs {
		lines = append(lines, inputLine(info, s.Tick, in))
	}
	if s.Failure != nil {
		return append(lines, Line{Tick: s.Tick, Kind: "panic", Value: s.Failure.Message})
	}
	for _, r := range p.Match.Refusals() {
		lines = append(lines, Line{Tick: s.Tick, Kind: "refusal", Player: r.Player, Seq: r.Seq, Name: r.Code, Value: r.Message})
	}
	for _, e := range p.Match.Events() {
		lines = append(lines, Line{Tick: s.Tick, Kind: "event", Name: info.Schema.Events[e.Type].Name, Value: info.Events[e.Type].Export(e.Mem, false)})
	}
	return lines
}

func inputLine(info *engine.Info, tick entity.Tick, in engine.Input) Line {
	line := Line{Tick: tick, Kind: inputNames[in.Kind], Player: in.Player, Seq: in.Seq, Seen: in.Seen}
	if in.Join != nil {
		line.Value = in.Join
	} else if in.Kind == engine.InputLeave && in.Reason != engine.Quit {
		line.Value = in.Reason.String()
	} else if in.Kind == engine.InputCommand && in.Type < len(info.Commands) {
		layout := info.Commands[in.Type]
		mem, values := schema.MemOf(reflect.New(layout.Go).Interface()), pack.NewReader(in.Values)
		if line.Name = info.Schema.Commands[in.Type].Name; layout.ReadValues(&values, mem) == nil {
			line.Value = layout.Export(mem, false)
		}
	}
	return line
}

// Commands gives f those of a range of ticks in an indexed log, without simulating. It passes over
// the segments of other rules than info's. A Seek must follow.
func (p *Player) Commands(info *engine.Info, from, to entity.Tick, f func(Line)) error {
	s := p.index[p.find(from-1)]
	if err := p.rewind(s.offset); err != nil {
		return err
	}
	for header, tick := s.header, s.first; tick < to; {
		item, err := p.log.Next()
		if err != nil {
			return err
		}
		switch item := item.(type) {
		case *thlog.Header:
			header = item
		case *thlog.Keyframe:
			tick = item.Tick
		case *thlog.Step:
			tick = item.Tick
			for _, in := range item.Inputs {
				if in.Kind == engine.InputCommand && tick >= from && header.Version == info.Version {
					f(inputLine(info, tick, in))
				}
			}
		}
	}
	return nil
}
