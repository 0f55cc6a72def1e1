package thlog

import (
	"encoding/binary"
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
)

// The first byte of an entry in a ticks record. Inputs other than commands
// use their engine.InputKind.
const (
	tagStep    = 0x10
	tagOutput  = 0x11
	tagNote    = 0x12
	tagFailure = 0x13

	tagCommand = 0x80
	hasSeen    = 0x40
	nextSeq    = 0x20
	typeMask   = 0x1f // all ones: the type follows
)

// ShortHash is the part of a tick's hash that a log keeps.
func ShortHash(hash uint64) uint32 { return uint32(hash) & 0xffffff }

// An Encoder gathers ticks into a record. Once warm it does not allocate.
type Encoder struct {
	tick entity.Tick // the last one encoded
	buf  []byte      // the open record, or empty
	// seqs lets a command leave out a sequence number that is its player's
	// last plus one. It may forget what a reader still knows, never the reverse.
	seqs map[entity.PlayerID]uint64
}

// Restart goes on after a tick without regard to what came before, as it must
// wherever a reader may start. No record may be open.
func (e *Encoder) Restart(tick entity.Tick) {
	e.tick = tick
	if e.seqs == nil {
		e.seqs = map[entity.PlayerID]uint64{}
	}
	clear(e.seqs)
}

// Tick is the last one added that did not fail.
func (e *Encoder) Tick() entity.Tick { return e.tick }

func (e *Encoder) open() []byte {
	if len(e.buf) > 0 {
		return e.buf
	}
	return binary.AppendUvarint(beginRecord(e.buf), uint64(e.tick))
}

// Step adds the step that m has just taken: its inputs, and then its hash and
// outputs, or its error.
func (e *Encoder) Step(m engine.Match, inputs []engine.Input, err error) {
	s := Step{Inputs: inputs}
	if err != nil {
		s.Failure = FailureOf(err)
		e.Add(&s)
		return
	}
	s.Hash = ShortHash(m.Hash())
	e.Add(&s)
	for _, o := range m.Outputs() {
		e.Output(o.Name, o.Value)
	}
}

// Add adds the next tick, whatever s.Tick says.
func (e *Encoder) Add(s *Step) {
	b := e.open()
	for i := range s.Inputs {
		b = e.appendInput(b, &s.Inputs[i])
	}
	if f := s.Failure; f != nil {
		e.buf = appendField(appendField(append(b, tagFailure), f.Message), f.Stack)
		return
	}
	e.buf = append(b, tagStep, byte(s.Hash), byte(s.Hash>>8), byte(s.Hash>>16))
	e.tick++
}

// Output adds an output of the tick just added, in the same record.
func (e *Encoder) Output(name string, value []byte) {
	e.buf = appendField(appendField(append(e.buf, tagOutput), name), value)
}

// Note adds a record of the room's own, between two ticks. Its data is JSON.
func (e *Encoder) Note(name string, data []byte) {
	e.buf = appendField(appendField(append(e.open(), tagNote), name), data)
}

// Seal returns the record, or nothing if nothing was added. The bytes last
// until the next is begun.
func (e *Encoder) Seal() []byte {
	if len(e.buf) == 0 {
		return nil
	}
	record := sealRecord(e.buf, 0, KindTicks)
	e.buf = record[:0]
	return record
}

// tagDetail comes before a join that has a starting team, or a leave that is no quit. One byte follows it.
const tagDetail = 0x07

func detailOf(in *engine.Input) byte {
	if in.Join != nil {
		return byte(in.Join.StartTeam)
	}
	return byte(in.Reason)
}

func (e *Encoder) appendInput(b []byte, in *engine.Input) []byte {
	if in.Kind != engine.InputCommand {
		if detail := detailOf(in); detail != 0 {
			b = append(b, tagDetail, detail)
		}
		b = binary.AppendUvarint(append(b, byte(in.Kind)), uint64(in.Player))
		if in.Kind == engine.InputJoin {
			var j engine.Join
			if in.Join != nil {
				j = *in.Join
			}
			b = appendField(appendField(appendField(appendField(b, j.Account), j.Name), j.Params), j.Data)
		}
		return b
	}
	tag := tagCommand | byte(min(uint(in.Type), typeMask))
	if last, known := e.seqs[in.Player]; known && in.Seq == last+1 {
		tag |= nextSeq
	}
	e.seqs[in.Player] = in.Seq
	if in.Seen != 0 {
		tag |= hasSeen
	}
	b = append(b, tag)
	if tag&typeMask == typeMask {
		b = binary.AppendUvarint(b, uint64(in.Type))
	}
	b = binary.AppendUvarint(b, uint64(in.Player))
	if tag&nextSeq == 0 {
		b = binary.AppendUvarint(b, in.Seq)
	}
	if tag&hasSeen != 0 {
		b = binary.AppendVarint(b, int64(e.tick+1-in.Seen))
	}
	return appendField(b, in.Values)
}

func appendField[T ~string | ~[]byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// A Failure is the error that ended a match, most likely a game's panic.
type Failure struct {
	// Message is the same in a replay, and Stack is not.
	Message string
	Stack   string
}

// FailureOf describes an error of Match.Step.
func FailureOf(err error) *Failure {
	if p, ok := errors.AsType[*engine.Panic](err); ok {
		return &Failure{Message: p.Message, Stack: p.Stack}
	}
	return &Failure{Message: err.Error()}
}
