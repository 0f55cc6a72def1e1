package wire

import (
	"errors"
	"math"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
)

// maxBack is how far a tick may go back in a short command. One byte holds that, so the short form is never the
// longer, and a check of a command's size holds for both.
const maxBack = 32

var errNoBase = errors.New("a value is nil, and the command before has no integer in that place")

// A CommandBase is what a short command is relative to: the commands before it on its connection. Each end keeps one
// for as long as the connection lasts, and passes every command through it in order, whatever becomes of that command.
// The zero value suits a new connection. It must not be copied once used.
type CommandBase struct {
	seq        uint64
	tick, seen entity.Tick // the last that were not 0
	values     []byte
	// inline backs values while they fit, which spares a room a cache miss for each command.
	inline [40]byte
}

// Append appends c as a short command if it can be one, and otherwise in full.
func (base *CommandBase) Append(b []byte, c Command) []byte {
	defer base.advance(c)
	if c.Seq != base.seq+1 || !isNear(c.Tick, base.tick) || !isNear(c.Seen, base.seen) {
		return AppendCommand(b, c)
	}
	b = appendTick(Begin(b, OpShortCommand, 3+c.N), c.Tick, base.tick)
	b = pack.AppendInt(appendTick(b, c.Seen, base.seen), int64(c.Type))
	before, values := pack.NewReader(base.values), pack.NewReader(c.Values)
	for range c.N {
		if was, is := nextNumber(&before), values.Raw(); string(was) == string(is) {
			b = pack.AppendNil(b)
		} else {
			b = append(b, is...)
		}
	}
	return b
}

// Read reads a command of either form. Its Values are valid until the next call, and only while m's bytes are.
func (base *CommandBase) Read(m *Message) (Command, error) {
	if m.Op == OpCommand {
		c, err := m.ReadCommand()
		if err == nil {
			base.advance(c)
		}
		return c, err
	}
	m.Expect(3, math.MaxInt32)
	if base.seq == MaxInt {
		m.Fail(errors.New("the sequence numbers are used up"))
	}
	c := Command{
		Seq:  base.seq + 1,
		Tick: m.tickAfter(base.tick),
		Seen: m.tickAfter(base.seen),
		Type: int(m.IntIn(0, math.MaxInt32)),
		N:    m.N - 3,
	}
	// The new values are put together behind the old ones, and then take their place.
	before, both := pack.NewReader(base.values), base.buffer()
	for range c.N {
		was, repeats := nextNumber(&before), m.Peek() == pack.Nil
		value := m.Raw()
		if repeats {
			if value = was; was == nil {
				m.Fail(errNoBase)
			}
		}
		both = append(both, value...)
	}
	if err := m.Done(); err != nil {
		return Command{}, err
	}
	c.Values, base.values = both[len(base.values):], both
	base.advance(c)
	c.Values = base.values
	return c, nil
}

func (base *CommandBase) buffer() []byte {
	if base.values == nil {
		return base.inline[:0]
	}
	return base.values
}

func (base *CommandBase) advance(c Command) {
	base.seq, base.values = c.Seq, append(base.buffer()[:0], c.Values...)
	if c.Tick != 0 {
		base.tick = c.Tick
	}
	if c.Seen != 0 {
		base.seen = c.Seen
	}
}

// nextNumber passes over a value, and returns it if it is a number. Only numbers are repeated, since with strings
// each message could add its length to the command, without bound.
func nextNumber(r *pack.Reader) []byte {
	if r.Len() == 0 {
		return nil
	}
	if kind, value := r.Peek(), r.Raw(); kind == pack.Int || kind == pack.Float {
		return value
	}
	return nil
}

func isNear(tick, base entity.Tick) bool { return tick == 0 || tick >= base-maxBack }

func appendTick(b []byte, tick, base entity.Tick) []byte {
	if tick == 0 {
		return pack.AppendNil(b)
	}
	return pack.AppendInt(b, int64(tick-base))
}

func (m *Message) tickAfter(base entity.Tick) entity.Tick {
	if m.Peek() == pack.Nil {
		m.Raw()
		return 0
	}
	return base + entity.Tick(m.IntIn(-int64(base), MaxInt-int64(base)))
}
