package playback

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A Summary describes a log, or as much of it as could be read.
type Summary struct {
	// Headers has one for each segment.
	Headers     []*thlog.Header
	First, Last entity.Tick
	// Ticks counts those recorded, so it leaves out the gaps.
	Ticks     int64
	Gaps      []Gap
	Keyframes int
	Inputs    int64
	// Players lists everyone who had a seat, in ID order. Verify leaves it out.
	Players []Seat
	// Name is the room's, if it has one. Verify leaves it out.
	Name string
	// Result is the last round's. Verify leaves it out.
	Result json.RawMessage
	// Failure is the panic that ended the match on tick Last+1.
	Failure *thlog.Failure
	// Finished says that there is an end record, which gives a Reason.
	Finished bool
	Reason   string
	// Torn says that the log ends inside a record, after Size whole bytes.
	Torn bool
	Size int64
	// Hash is that of the last tick, from Verify only.
	Hash uint64
}

// A Gap is a run of ticks that was played and not recorded.
type Gap struct {
	// After is the last tick before it, and Until the keyframe that ends it.
	After entity.Tick `json:"after"`
	Until entity.Tick `json:"until"`
}

// A Seat is a player of a logged match.
type Seat struct {
	Player  entity.PlayerID `json:"player"`
	Account string          `json:"account"`
	Name    string          `json:"name"`
}

// Summarize reads a log without any game's code.
func Summarize(in io.Reader) (*Summary, error) {
	log := thlog.NewReader(in, 0)
	return summarize(log, true, log.Next)
}

// Verify replays a whole log. Its memory does not grow with the ticks. A
// *Mismatch comes explained.
func Verify(in io.Reader, games Games) (*Summary, error) {
	p := NewPlayer(in, games)
	var hash uint64
	s, err := summarize(p.log, false, func() (thlog.Item, error) {
		item, err := p.Next()
		if k, ok := item.(*thlog.Keyframe); ok && err == nil {
			err = p.audit(k)
		}
		if err == nil && p.current && p.Failure == nil {
			hash = p.Match.Hash()
		}
		return item, err
	})
	if m, ok := errors.AsType[*Mismatch](err); ok {
		p.Explain(m)
	}
	s.Failure, s.Hash = p.Failure, hash
	return s, err
}

// audit checks that a keyframe holds the state that its hash stands for,
// since a seek or a resume would start from it.
func (p *Player) audit(k *thlog.Keyframe) error {
	body, err := k.Body()
	if err != nil || k.End {
		return err
	}
	rules, err := p.games.For(p.Header)
	if err != nil {
		return err
	}
	restored, err := Restore(rules, p.Header, body.State)
	if err != nil {
		return &Mismatch{Tick: k.Tick, Reason: "the keyframe cannot be loaded: " + err.Error()}
	}
	if restored.Hash() != k.Hash {
		p.culprit = k.Clone()
		return &Mismatch{Tick: k.Tick, Reason: "the keyframe's state is not the one that its hash stands for"}
	}
	return nil
}

func summarize(log *thlog.Reader, detail bool, next func() (thlog.Item, error)) (*Summary, error) {
	s := &Summary{}
	for {
		item, err := next()
		if err == nil {
			err = s.add(item, detail)
		}
		if err == nil {
			continue
		}
		s.Size, s.Torn = log.Offset(), log.Torn()
		if !errors.Is(err, io.EOF) {
			return s, err
		}
		if s.Keyframes == 0 {
			return s, ErrEmpty
		}
		return s, nil
	}
}

func (s *Summary) add(item thlog.Item, detail bool) error {
	switch item := item.(type) {
	case *thlog.Header:
		s.Headers = append(s.Headers, item)
	case *thlog.Keyframe:
		return s.addKeyframe(item, detail)
	case *thlog.Output:
		if detail && item.Name == "result" {
			s.Result = item.Value
		}
	case *thlog.Step:
		if s.Failure = item.Failure; s.Failure == nil {
			s.Last = item.Tick
			s.Ticks++
		}
		s.Inputs += int64(len(item.Inputs))
		for i := range item.Inputs {
			if in := &item.Inputs[i]; detail && in.Join != nil {
				s.seat(in.Player, in.Join)
			}
		}
	}
	return nil
}

func (s *Summary) addKeyframe(k *thlog.Keyframe, detail bool) error {
	first := s.Keyframes == 0
	if first {
		s.First = k.Tick
	} else if k.Tick > s.Last {
		s.Gaps = append(s.Gaps, Gap{After: s.Last, Until: k.Tick})
	}
	if s.Finished = k.End; !k.End {
		s.Last = k.Tick
		s.Keyframes++
	}
	// Other keyframes tell nothing that the inputs have not.
	if !k.End && (!detail || !first && !k.Gap) {
		return nil
	}
	body, err := k.Body()
	s.Reason = body.Reason
	if err != nil || !detail || body.State == nil {
		return err
	}
	var room struct {
		Name string `json:"name"`
	}
	if !k.End && json.Unmarshal(body.Room, &room) == nil {
		s.Name = room.Name
	}
	state, err := engine.ReadKeyframe(body.State)
	if err != nil {
		return err
	}
	for i := range state.Players {
		s.seat(state.Players[i].ID, &state.Players[i].Join)
	}
	if state.Result != nil {
		s.Result = state.Result
	}
	return nil
}

// seat relies on player IDs rising with each join.
func (s *Summary) seat(id entity.PlayerID, j *engine.Join) {
	if n := len(s.Players); n == 0 || s.Players[n-1].Player < id {
		s.Players = append(s.Players, Seat{Player: id, Account: j.Account, Name: j.Name})
	}
}

// Versions lists the rules versions that recorded the log, in order.
func (s *Summary) Versions() []int {
	var versions []int
	for _, h := range s.Headers {
		versions = append(versions, h.Version)
	}
	return slices.Compact(versions)
}
