package thlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
)

// An Item is a *Header, *Keyframe, *Step, *Output, *Note or *Delivered. A
// Keyframe and a Step last until the next item is read.
type Item any

// A Step is one tick: its inputs, and the short hash of the state after it or
// the failure that they caused.
type Step struct {
	Tick    entity.Tick
	Inputs  []engine.Input
	Hash    uint32
	Failure *Failure
}

// A Note is a record of the room's own, made after Tick.
type Note struct {
	Tick entity.Tick
	Name string
	Data json.RawMessage
}

// Delivered says that the outputs up to its mark have reached their hook.
type Delivered struct{ Mark }

// A Reader decodes a log, and checks that its records follow on from each other.
type Reader struct {
	*Scanner

	rec     Record
	entries cursor // what is left of a ticks record
	stage   stage
	tick    entity.Tick
	started bool // a keyframe has set tick
	outputs int  // of that tick so far
	seqs    map[entity.PlayerID]uint64

	step     Step
	keyframe Keyframe
}

type stage uint8

const (
	wantKeyframe stage = iota
	running
	failed
	ended
)

// NewReader reads from in, which stands at the given offset of a log: 0, or
// where a header or a keyframe starts.
func NewReader(in io.Reader, offset int64) *Reader {
	return &Reader{Scanner: NewScanner(in, offset), seqs: map[entity.PlayerID]uint64{}}
}

// Record returns the record that the last item came from.
func (r *Reader) Record() Record { return r.rec }

// Next returns the next item, or io.EOF after the last whole record.
func (r *Reader) Next() (Item, error) {
	for len(r.entries.b) == 0 {
		var err error
		if r.rec, err = r.Scanner.Next(); err != nil {
			return nil, err
		}
		if r.rec.Kind != KindTicks {
			return r.stopAt(r.single())
		}
		r.entries = cursor{b: r.rec.Payload}
		if after := r.entries.tick(); r.entries.bad || r.stage != running || after != r.tick {
			return r.stopAt(nil, r.misplaced(after))
		}
	}
	item := r.entry()
	if r.entries.bad {
		return r.stopAt(nil, r.rec.Damaged(fmt.Sprintf("what follows tick %d cannot be decoded", r.tick)))
	}
	return item, nil
}

// stopAt makes an error stick.
func (r *Reader) stopAt(item Item, err error) (Item, error) {
	if err != nil {
		r.err, r.entries.b = err, nil
		return nil, err
	}
	return item, nil
}

func (r *Reader) misplaced(tick entity.Tick) error {
	switch r.stage {
	case wantKeyframe:
		return r.rec.Damaged("a keyframe must come first")
	case running:
		return r.rec.Damaged(fmt.Sprintf("it goes on from tick %d, but the record before it ends on tick %d", tick, r.tick))
	}
	return r.rec.Damaged("it comes after the end of the match")
}

// single decodes a record that is one item.
func (r *Reader) single() (Item, error) {
	switch r.rec.Kind {
	case KindHeader:
		h := &Header{Format: r.format}
		if err := errors.Join(json.Unmarshal(r.rec.Payload, h), h.check()); err != nil {
			return nil, r.rec.Damaged("the header: " + err.Error())
		}
		if r.stage > running {
			return nil, r.misplaced(h.Tick)
		}
		r.stage = wantKeyframe
		return h, nil
	case KindDelivered:
		c := cursor{b: r.rec.Payload}
		d := &Delivered{Mark{Tick: c.tick(), Index: int(c.upTo(maxIndex))}}
		if c.bad || len(c.b) > 0 {
			return nil, r.rec.Damaged("the mark cannot be decoded")
		}
		return d, nil
	}
	k := &r.keyframe
	if err := k.decode(r.rec); err != nil {
		return nil, err
	}
	skips := k.Tick > r.tick && k.Gap
	if r.stage == ended || r.stage == failed && !k.End || r.stage == wantKeyframe && k.End {
		return nil, r.misplaced(k.Tick)
	}
	if r.started && k.Tick != r.tick && !skips {
		r.stage = running
		return nil, r.misplaced(k.Tick)
	}
	r.tick, r.started, r.stage = k.Tick, true, running
	if k.End {
		r.stage = ended
	}
	clear(r.seqs)
	return k, nil
}

func (h *Header) check() error {
	if h.Game == "" || h.Version < 0 || h.Engine < 0 || h.Tick < 0 || h.Tick > maxTick || h.FirstID > maxTick || h.MaxEntities < 0 {
		return errors.New("its game is missing, or a number is out of range")
	}
	return nil
}

func (r *Reader) entry() Item {
	c := &r.entries
	switch c.b[0] {
	case tagOutput:
		c.byte()
		r.outputs++
		return &Output{Mark: Mark{Tick: r.tick, Index: r.outputs - 1}, Name: string(c.field()), Value: c.json()}
	case tagNote:
		c.byte()
		return &Note{Tick: r.tick, Name: string(c.field()), Data: c.json()}
	}
	if r.stage != running {
		c.fail()
	}
	s := &r.step
	*s = Step{Tick: r.tick + 1, Inputs: s.Inputs[:0]}
	for !c.bad {
		switch tag := c.byte(); {
		case tag&tagCommand != 0:
			s.Inputs = append(s.Inputs, r.command(tag))
		case tag == tagStep:
			s.Hash = uint32(c.fixed(3))
			r.tick, r.outputs = s.Tick, 0
			return s
		case tag == tagFailure:
			s.Failure = &Failure{Message: string(c.field()), Stack: string(c.field())}
			r.stage = failed
			return s
		case tag == tagDetail:
			detail := c.byte()
			s.Inputs = append(s.Inputs, r.seatInput(c.byte(), detail))
		case tag >= byte(engine.InputJoin) && tag <= byte(engine.InputReset):
			s.Inputs = append(s.Inputs, r.seatInput(tag, 0))
		default:
			c.fail()
		}
	}
	return nil
}

func (r *Reader) seatInput(tag, detail byte) engine.Input {
	c := &r.entries
	in := engine.Input{Kind: engine.InputKind(tag), Player: c.player()}
	switch {
	case in.Kind == engine.InputJoin:
		in.Join = &engine.Join{Account: string(c.field()), Name: string(c.field()), Params: c.json(), Data: c.json(), StartTeam: entity.Team(detail)}
	case in.Kind == engine.InputLeave && detail <= byte(engine.RoomClosed):
		in.Reason = engine.LeaveReason(detail)
	case detail != 0 || in.Kind == engine.InputCommand || in.Kind > engine.InputReset:
		c.fail()
	}
	return in
}

func (r *Reader) command(tag byte) engine.Input {
	c := &r.entries
	in := engine.Input{Type: int(tag & typeMask)}
	if in.Type == typeMask {
		in.Type = int(c.upTo(maxIndex))
	}
	in.Player = c.player()
	if tag&nextSeq == 0 {
		in.Seq = c.upTo(math.MaxUint64)
	} else if last, known := r.seqs[in.Player]; known {
		in.Seq = last + 1
	} else {
		c.fail()
	}
	r.seqs[in.Player] = in.Seq
	if tag&hasSeen != 0 {
		in.Seen = r.tick + 1 - entity.Tick(c.signed())
	}
	in.Values = c.field()
	return in
}
