package wire

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
)

// The messages of a lockstep room. Package lockstep codes the two from the server.
const (
	OpLockstep Op = 8 // [op]: asks for another keyframe, since a hash differed
	OpMismatch Op = 9 // [op, tick, field]: says what the last keyframe repaired

	OpKeyframe Op = 28
	OpInputs   Op = 29
)

// A Mismatch is where a client's run of the world left the server's.
type Mismatch struct {
	// Tick is the first whose hash differed.
	Tick entity.Tick
	// Field names a value that differed from the keyframe that followed, as in "Fighter 7 hp".
	Field string
}

// maxField is the most characters in Mismatch.Field.
const maxField = 200

// AppendMismatch appends m.
func AppendMismatch(b []byte, m Mismatch) []byte {
	return pack.AppendString(pack.AppendInt(Begin(b, OpMismatch, 2), int64(m.Tick)), Clip(m.Field, maxField))
}

// ReadMismatch reads a client's report, and makes its text fit for a log.
func (m *Message) ReadMismatch() (Mismatch, error) {
	m.Expect(2, 2)
	report := Mismatch{Tick: entity.Tick(m.Count()), Field: Clip(m.String(), maxField)}
	return report, m.Done()
}
