package lockstep

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
)

// A keyframe is the message of that name. Its state points into the message.
type keyframe struct {
	ack     wire.Ack
	version int
	setup   engine.Setup
	hash    uint64
	state   []byte
}

func readKeyframe(m *wire.Message) (k keyframe, err error) {
	m.Expect(11, 11)
	m.Count()
	k.ack = wire.Ack{Seq: m.Count(), Early: int(m.IntIn(math.MinInt32, math.MaxInt32))}
	k.version, k.setup.Revision = int(m.IntIn(1, math.MaxInt32)), engine.Revision(m.IntIn(1, math.MaxInt32))
	k.setup.Config.Options, k.setup.MaxEntities, k.setup.Gather = bytes.Clone(m.Bytes()), int(m.IntIn(1, math.MaxInt32)), m.Bool()
	for n := m.Array(); n > 0 && m.Err() == nil; n -= 3 {
		k.setup.Assets = append(k.setup.Assets, engine.Asset{Name: m.String(), Hash: m.String(), Level: m.String(), Public: true})
	}
	k.hash, k.state = m.Uint(), m.Bytes()
	return k, m.Done()
}

// An interval is a message of inputs. It points into the message.
type interval struct {
	acks   uint64
	early  int
	hashes []byte
	inputs []engine.Input
	// ends has, for each tick, the number of inputs up to and including that tick's.
	ends []int
}

// read takes a message that follows the tick after.
func (in *interval) read(m *wire.Message, after entity.Tick) error {
	m.Expect(4, math.MaxInt32)
	ticks := int64(m.Count())
	in.acks, in.early, in.hashes = m.Count(), int(m.IntIn(math.MinInt32, math.MaxInt32)), m.Bytes()
	if int64(len(in.hashes)) != hashSize*ticks {
		m.Fail(fmt.Errorf("%d bytes of hashes for %d ticks", len(in.hashes), ticks))
	}
	in.inputs, in.ends = in.inputs[:0], in.ends[:0]
	for m.Len() > 0 && m.Err() == nil {
		step := m.IntIn(int64(len(in.ends)), ticks-1)
		for m.Err() == nil && int64(len(in.ends)) < step {
			in.ends = append(in.ends, len(in.inputs))
		}
		in.inputs = append(in.inputs, readInput(m, after+1+entity.Tick(step)))
	}
	for m.Err() == nil && int64(len(in.ends)) < ticks {
		in.ends = append(in.ends, len(in.inputs))
	}
	return m.Done()
}

func readInput(m *wire.Message, tick entity.Tick) engine.Input {
	code := m.IntIn(1, math.MaxInt32)
	in := engine.Input{Player: entity.PlayerID(m.IntIn(0, math.MaxUint32))}
	if code >= firstCommand {
		if code%2 == 1 {
			in.Seen = tick - entity.Tick(m.Int())
		}
		in.Type, in.Values = int(code-firstCommand)/2, m.Bytes()
		return in
	}
	switch in.Kind = engine.InputKind(code); in.Kind {
	case engine.InputJoin:
		in.Join = &engine.Join{Account: m.String(), Name: m.String(), Params: m.Bytes(), Data: m.Bytes(), StartTeam: entity.Team(m.IntIn(0, math.MaxUint8))}
	case engine.InputLeave:
		in.Reason = engine.LeaveReason(m.IntIn(0, int64(engine.RoomClosed)))
	case engine.InputDrop, engine.InputReconnect, engine.InputStart, engine.InputReset:
	default:
		m.Fail(errors.New("an input is of an unknown kind"))
	}
	return in
}

// step returns the inputs of the interval's i-th tick.
func (in *interval) step(i int) []engine.Input {
	if i == 0 {
		return in.inputs[:in.ends[0]]
	}
	return in.inputs[in.ends[i-1]:in.ends[i]]
}
