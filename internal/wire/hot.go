package wire

import (
	"math"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
)

// A Command is a player's input.
type Command struct {
	Seq  uint64      // from 1, rising, for as long as the seat lasts
	Tick entity.Tick // that it is meant for; 0 for the next
	Seen entity.Tick // that the player was looking at; 0 for none
	Type int         // index among the schema's commands

	N      int    // how many values follow
	Values []byte // the values, encoded one after another with no array around them
}

// AppendCommand appends c.
func AppendCommand(b []byte, c Command) []byte {
	b = pack.AppendUint(Begin(b, OpCommand, 4+c.N), c.Seq)
	b = pack.AppendInt(b, int64(c.Tick))
	b = pack.AppendInt(b, int64(c.Seen))
	b = pack.AppendInt(b, int64(c.Type))
	return append(b, c.Values...)
}

// ReadCommand reads a command. It checks that Values is N well-formed values, not that they suit the type.
func (m *Message) ReadCommand() (Command, error) {
	m.Expect(4, math.MaxInt32)
	c := Command{
		Seq:  uint64(m.IntIn(1, MaxInt)),
		Tick: entity.Tick(m.Count()),
		Seen: entity.Tick(m.Count()),
		Type: int(m.IntIn(0, math.MaxInt32)),
		N:    m.N - 4,
	}
	c.Values = m.Rest()
	for range c.N {
		m.Raw()
	}
	return c, m.Done()
}

// An Ack tells a client how far its commands have been applied.
type Ack struct {
	Seq   uint64 // the last command applied or refused
	Early int    // ticks that it waited for its tick; negative if it came late
}

// A Refusal says why a command had no effect.
type Refusal struct {
	Seq     uint64
	Code    string
	Message string
}

// AppendRefusal appends r.
func AppendRefusal(b []byte, r Refusal) []byte {
	b = pack.AppendUint(Begin(b, OpRefusal, 3), r.Seq)
	return appendText(appendText(b, r.Code), r.Message)
}

// ReadRefusal reads a refusal.
func (m *Message) ReadRefusal() (Refusal, error) {
	m.Expect(3, 3)
	r := Refusal{Seq: m.Count(), Code: m.String(), Message: m.String()}
	return r, m.Done()
}

// AppendBare appends a message that is only an opcode: OpCheck, OpResync or OpLockstep.
func AppendBare(b []byte, op Op) []byte { return Begin(b, op, 0) }

// ReadBare checks that a message is only an opcode.
func (m *Message) ReadBare() error {
	m.Expect(0, 0)
	return m.Done()
}

// AppendPing appends a ping. The time is in any unit that the client likes.
func AppendPing(b []byte, time int64) []byte { return pack.AppendInt(Begin(b, OpPing, 1), time) }

// ReadPing reads a ping.
func (m *Message) ReadPing() (time int64, err error) {
	m.Expect(1, 1)
	time = m.Int()
	return time, m.Done()
}

// A Pong answers a ping with the room's clock, which is zero in the lobby.
type Pong struct {
	Time        int64       // from the ping
	Tick        entity.Tick // the last one stepped
	Thousandths int         // of a tick, since that one was due: 0 to 999
	// Waited is the thousandths of a tick for which the ping lay unread. It must be 0 unless the hello had PongWaits.
	Waited int
}

// AppendPong appends p.
func AppendPong(b []byte, p Pong) []byte {
	b = pack.AppendInt(Begin(b, OpPong, 3+min(p.Waited, 1)), p.Time)
	b = pack.AppendInt(b, int64(p.Tick))
	b = pack.AppendInt(b, int64(min(max(p.Thousandths, 0), 999)))
	if p.Waited > 0 {
		b = pack.AppendInt(b, int64(p.Waited))
	}
	return b
}

// ReadPong reads a pong.
func (m *Message) ReadPong() (Pong, error) {
	m.Expect(3, 4)
	p := Pong{Time: m.Int(), Tick: entity.Tick(m.Count()), Thousandths: int(m.IntIn(0, 999))}
	if m.N == 4 {
		p.Waited = int(m.IntIn(0, math.MaxInt32))
	}
	return p, m.Done()
}

// A Checksum sums what a client should hold once it has applied everything sent before.
type Checksum struct {
	Tick entity.Tick // of the last patch or snapshot
	Sum  uint32
}

// AppendChecksum appends c.
func AppendChecksum(b []byte, c Checksum) []byte {
	return pack.AppendUint(pack.AppendInt(Begin(b, OpChecksum, 2), int64(c.Tick)), uint64(c.Sum))
}

// ReadChecksum reads a checksum.
func (m *Message) ReadChecksum() (Checksum, error) {
	m.Expect(2, 2)
	c := Checksum{Tick: entity.Tick(m.Count()), Sum: uint32(m.IntIn(0, math.MaxUint32))}
	return c, m.Done()
}

// AppendLog appends the next bytes of a followed room's log.
func AppendLog(b, log []byte) []byte { return pack.AppendBytes(Begin(b, OpLog, 1), log) }

// ReadLog reads the next bytes of a followed room's log.
func (m *Message) ReadLog() ([]byte, error) {
	m.Expect(1, 1)
	log := m.Bytes()
	return log, m.Done()
}
