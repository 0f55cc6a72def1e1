package load

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

// Tickhall is Tickhall's protocol, for a game with a command "steer" and perhaps a command "fire".
type Tickhall struct {
	Game, Preset string
	// OnChange sends a held input only when it changes, as real clients do.
	OnChange bool
}

func (p Tickhall) seat(d dialer, room string) (*client, string, error) {
	var joined wire.Joined
	c, err := d.dial("/ws", func(c *client) error {
		hello := wire.Hello{Protocol: wire.Version, Name: fmt.Sprint("player", rand.N(100))}
		var welcome wire.Welcome
		err := c.request(wire.MethodHello, hello, &welcome)
		switch {
		case err != nil:
		case room == "":
			err = c.request(wire.MethodCreate, wire.Join{Game: p.Game, Preset: p.Preset}, &joined)
		default:
			err = c.request(wire.MethodJoinByID, wire.JoinByID{Room: room}, &joined)
		}
		if err != nil {
			return err
		}
		var game schema.Game
		if err := json.Unmarshal(joined.Schema, &game); err != nil {
			return err
		}
		s := &seat{onChange: p.OnChange, short: welcome.ShortCommands, steer: findCommand(game, "steer"), fire: findCommand(game, "fire")}
		if c.dialect = s; s.steer == nil {
			return fmt.Errorf("%s has no command \"steer\"", game.Name)
		}
		return nil
	})
	return c, joined.Room, err
}

// request blocks until the answer.
func (c *client) request(method string, params, result any) error {
	msg, err := wire.AppendRequest(nil, 1, method, params)
	if err == nil {
		err = c.send(binaryFrame, msg)
	}
	for err == nil {
		if msg, err = c.await(); err != nil {
			break
		}
		var m wire.Message
		switch m, err = wire.Open(msg); m.Op {
		case wire.OpResult:
			if _, msg, err = m.ReadResult(); err == nil {
				return pack.Unmarshal(msg, result)
			}
		case wire.OpError:
			var refusal *wire.Error
			if _, refusal, err = m.ReadError(); err == nil {
				err = refusal
			}
		}
	}
	return fmt.Errorf("%s: %w", method, err)
}

type command struct {
	index  int
	fields []schema.Field
}

func findCommand(game schema.Game, name string) *command {
	for i, t := range game.Commands {
		if t.Name == name {
			return &command{i, t.Fields}
		}
	}
	return nil
}

// A seat is the dialect of one of Tickhall's clients.
type seat struct {
	onChange    bool
	short       bool // whether the server takes short commands
	base        wire.CommandBase
	steer, fire *command
	steered     input

	seq, acked uint64
	sentAt     [64]time.Duration // by sequence number; further back than a Histogram reaches
	values     []byte
}

// encode sends one command at most, so a turn that falls on a shot waits for the next Period.
func (s *seat) encode(b []byte, in input, now time.Duration) []byte {
	cmd := s.fire
	if !in.fire || cmd == nil {
		if in.fire = false; s.onChange && in == s.steered {
			return b
		}
		cmd, s.steered = s.steer, in
	}
	s.seq++
	s.sentAt[s.seq%uint64(len(s.sentAt))] = now
	c := wire.Command{Seq: s.seq, Type: cmd.index, Values: s.values[:0]}
	for _, f := range cmd.fields {
		scale := float64(f.Scale)
		if f.Kind == schema.Vec {
			sin, cos := math.Sincos(radians(in.move))
			c.Values = pack.AppendInt(pack.AppendInt(c.Values, int64(cos*scale)), int64(sin*scale))
			c.N += 2
		} else {
			c.Values = pack.AppendInt(c.Values, int64(in.aim*scale))
			c.N++
		}
	}
	s.values = c.Values
	if s.short {
		return s.base.Append(b, c)
	}
	return wire.AppendCommand(b, c)
}

func (s *seat) decode(msg []byte, now time.Duration, counts *Counts) (patch bool, answer []byte, err error) {
	m, err := wire.Open(msg)
	if err != nil {
		return false, nil, err
	}
	switch m.Op {
	case wire.OpRefusal:
		counts.Refusals++
	case wire.OpSnapshot:
		m.Count()
		s.acked = m.Count()
	case wire.OpPatch:
		counts.Ticks += int(m.Count())
		for range m.IntIn(0, int64(s.seq-s.acked)) {
			s.acked++
			oldest := max(s.acked, s.seq-min(s.seq, uint64(len(s.sentAt)-1)))
			counts.Acks.add(now - s.sentAt[oldest%uint64(len(s.sentAt))])
		}
	}
	return m.Op == wire.OpPatch, nil, m.Err()
}
