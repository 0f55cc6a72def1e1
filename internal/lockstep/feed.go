// Package lockstep lets a client run a room's whole world from its inputs. A [Feed] writes the server's
// messages, a [Replica] follows them and checks every tick's hash, and a [Lead] runs ahead of the replica and
// rolls back. The package has no clock, goroutine or socket. docs/protocol.md specifies the messages.
package lockstep

import (
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// hashSize is how many bytes of each tick's hash are sent. A difference lasts, so one that a tick misses the next finds.
	hashSize = 3
	// firstCommand is the code of a command of type 0. The codes below it are the other kinds of input.
	firstCommand = 8
)

// A Feed gathers one patch interval's inputs and hashes, once for all clients. When warm it does not allocate.
type Feed struct {
	hashes, inputs []byte
	values         int // in inputs
	// state is the keyframe of the interval's last tick, once someone has asked for it.
	state []byte
}

// Add notes the step that m has just taken.
func (f *Feed) Add(m engine.Match, inputs []engine.Input) {
	for i := range inputs {
		f.addInput(&inputs[i], m)
	}
	f.hashes = appendHash(f.hashes, m.Hash())
}

func appendHash(b []byte, hash uint64) []byte {
	return append(b, byte(hash), byte(hash>>8), byte(hash>>16))
}

// addInput leaves out a command's sequence number, which is no part of the state and nobody else's business.
func (f *Feed) addInput(in *engine.Input, m engine.Match) {
	code := int64(in.Kind)
	if in.Kind == engine.InputCommand {
		code = firstCommand + 2*int64(in.Type)
		if in.Seen != 0 {
			code++
		}
	}
	b := pack.AppendUint(pack.AppendInt(pack.AppendInt(f.inputs, int64(len(f.hashes)/hashSize)), code), uint64(in.Player))
	f.values += 3
	switch j := in.Join; in.Kind {
	case engine.InputCommand:
		if in.Seen != 0 {
			b = pack.AppendInt(b, int64(m.Tick()-in.Seen))
			f.values++
		}
		b = pack.AppendBytes(b, in.Values)
		f.values++
	case engine.InputJoin:
		b = pack.AppendString(pack.AppendString(b, j.Account), j.Name)
		b = pack.AppendUint(pack.AppendBytes(pack.AppendBytes(b, j.Params), j.Data), uint64(j.StartTeam))
		f.values += 5
	case engine.InputLeave:
		b = pack.AppendUint(b, uint64(in.Reason))
		f.values++
	}
	f.inputs = b
}

// Reset begins the next interval.
func (f *Feed) Reset() { f.hashes, f.inputs, f.values, f.state = f.hashes[:0], f.inputs[:0], 0, nil }

// AppendInputs appends the interval's message for a client whose last message acknowledged the command before.
func (f *Feed) AppendInputs(b []byte, ack wire.Ack, before uint64) []byte {
	b = pack.AppendInt(wire.Begin(b, wire.OpInputs, 4+f.values), int64(len(f.hashes)/hashSize))
	b = pack.AppendInt(pack.AppendUint(b, ack.Seq-before), int64(ack.Early))
	return append(pack.AppendBytes(b, f.hashes), f.inputs...)
}

// AppendKeyframe appends all that a client needs to go on from the interval's last tick, on which m must be.
func (f *Feed) AppendKeyframe(b []byte, m engine.Match, ack wire.Ack) []byte {
	if f.state == nil {
		f.state = m.AppendKeyframe(nil)
	}
	b = pack.AppendInt(wire.Begin(b, wire.OpKeyframe, 11), int64(m.Tick()))
	b = pack.AppendInt(pack.AppendUint(b, ack.Seq), int64(ack.Early))
	b = pack.AppendInt(pack.AppendInt(b, int64(m.Info().Version)), int64(m.Revision()))
	b = pack.AppendInt(pack.AppendBytes(b, m.Config().Options), int64(m.MaxEntities()))
	b = pack.AppendArray(pack.AppendBool(b, m.Config().WaitingRoom), 3*len(m.Assets()))
	for _, a := range m.Assets() {
		b = pack.AppendString(pack.AppendString(pack.AppendString(b, a.Name), a.Hash), a.Level)
	}
	return pack.AppendBytes(pack.AppendUint(b, m.Hash()), f.state)
}
