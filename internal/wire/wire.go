// Package wire names every message that passes between a client and a server, and codes all of them but patches and
// snapshots, which belong to package patch. docs/protocol.md is the specification. The package does no I/O.
//
// To read a message, call [Open] and then the Read function for its opcode. Each Read function consumes the whole
// message and is safe on hostile bytes.
package wire

import (
	"errors"
	"fmt"

	"github.com/tickhall/tickhall/internal/pack"
)

// Version is the version of the protocol, which a hello names.
const Version = 1

// MaxInt bounds IDs, ticks and sequence numbers, so that JavaScript holds them exactly.
const MaxInt = 1<<53 - 1

// An Op is the first element of a message.
type Op uint8

// From a client.
const (
	OpRequest Op = 1 // [op, id, method, params]
	OpCommand Op = 2 // [op, seq, tick, seen, type, values...]
	OpCheck   Op = 3 // [op]: asks for a checksum
	OpResync  Op = 4 // [op]: reports a mismatch and asks for a snapshot
	OpPing    Op = 5 // [op, time]

	OpShortCommand Op = 6 // [op, tick, seen, type, values...], relative to a [CommandBase]
)

// From a server.
const (
	OpResult   Op = 16 // [op, id, value]
	OpError    Op = 17 // [op, id, code, message, data?]
	OpNotice   Op = 18 // [op, name, value]
	OpSnapshot Op = 19
	OpPatch    Op = 20
	OpChecksum Op = 21 // [op, tick, sum]
	OpPong     Op = 22 // [op, time, tick, thousandths, waited?]
	OpRefusal  Op = 23 // [op, seq, code, message]
	OpLog      Op = 24 // [op, bytes]: the next part of a followed room's log
	OpExact    Op = 25 // [op, bytes]: what a predicting client needs beside the snapshot or patch that follows
)

// WebSocket close codes. The reason starts with an error code and a colon where one applies.
const (
	CloseLeft     = 4000 // on purpose: the client gives up its seat, or the server has taken it
	CloseShutdown = 4001 // the server is stopping; the seat is saved, so resume
	CloseError    = 4002 // the client broke the protocol
	CloseRefused  = 4003 // the seat was resumed on another connection, or cannot be resumed
	CloseLimit    = 4004 // the client went past a limit; the seat is kept, so resume
	CloseRetry    = 4010 // resume, at the address of the last redirect notice if there was one
)

// A Message is an opened message, whose elements after the opcode are still to be read.
type Message struct {
	Op Op
	N  int // elements after the opcode
	pack.Reader
}

// Open reads a message's length and opcode. What is read from the Message aliases b.
func Open(b []byte) (Message, error) {
	m := Message{Reader: pack.NewReader(b)}
	m.N = m.Array() - 1
	if m.N < 0 {
		m.Fail(errors.New("the array is empty"))
	}
	m.Op = Op(m.IntIn(0, 127))
	if err := m.Err(); err != nil {
		return m, fmt.Errorf("a message must be a MessagePack array that starts with an opcode: %w", err)
	}
	return m, nil
}

// Begin starts a message with n elements after its opcode.
func Begin(b []byte, op Op, n int) []byte {
	return append(pack.AppendArray(b, n+1), byte(op))
}

// Expect fails the message unless it has from lo to hi elements after its opcode.
func (m *Message) Expect(lo, hi int) {
	if m.N < lo || m.N > hi {
		m.Fail(fmt.Errorf("it has the wrong number of elements, %d", m.N+1))
	}
}

// Count reads an ID, a tick or a sequence number.
func (m *Message) Count() uint64 { return uint64(m.IntIn(0, MaxInt)) }

// Done returns the first error in reading the message, or an error if any of it is left.
func (m *Message) Done() error {
	if err := m.End(); err != nil {
		return fmt.Errorf("malformed message with opcode %d: %w", m.Op, err)
	}
	return nil
}
