package sim

import (
	"errors"
	"fmt"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
)

// apply fails only for an input that no room would give, such as one from a damaged log.
func (m *match) apply(in *engine.Input) error {
	switch in.Kind {
	case engine.InputCommand:
		return m.command(in)
	case engine.InputJoin:
		if in.Join == nil || in.Player < m.nextPlayer || in.Player+1 == 0 {
			return fmt.Errorf("player %d cannot join: the next player is %d", in.Player, m.nextPlayer)
		}
		m.nextPlayer = in.Player + 1
		m.roster.add(engine.Player{ID: in.Player, Team: in.Join.StartTeam, Connected: true, Join: *in.Join})
		m.tell(m.rules.OnJoin, len(m.roster.players)-1)
	case engine.InputLeave, engine.InputDrop, engine.InputReconnect:
		m.changeSeat(in)
	case engine.InputStart:
		if m.phase == engine.Waiting {
			m.beginRound()
		}
	case engine.InputReset:
		m.reset()
	default:
		return fmt.Errorf("unknown kind of input %d", in.Kind)
	}
	return nil
}

// tell runs a hook for the player at this place in the roster.
func (m *match) tell(hook func(*World, Player), i int) {
	if hook != nil && m.phase != engine.Waiting {
		hook(&m.World, m.roster.at(i))
		m.settle()
	}
}

func (m *match) changeSeat(in *engine.Input) {
	i, seated := m.roster.index(in.Player)
	if !seated {
		return
	}
	switch p := &m.roster.players[i]; {
	case in.Kind == engine.InputLeave:
		m.roster.extras[i].left = Quit + LeaveReason(in.Reason)
		m.tell(m.rules.OnLeave, i)
		m.roster.delete(i)
		for _, e := range m.store.All() {
			if e.Base.Player == in.Player && !e.Removed {
				m.remove(e)
			}
		}
	case in.Kind == engine.InputDrop && p.Connected:
		p.Connected = false
		m.tell(m.rules.OnDrop, i)
	case in.Kind == engine.InputReconnect && !p.Connected:
		p.Connected = true
		m.tell(m.rules.OnReconnect, i)
	}
}

func (m *match) beginRound() {
	m.phase, m.physics = engine.Playing, nil
	m.run(m.rules.OnCreate)
	for i := range m.roster.players {
		m.tell(m.rules.OnJoin, i)
		if !m.roster.players[i].Connected {
			m.tell(m.rules.OnDrop, i)
		}
	}
}

func (m *match) reset() {
	m.resetGrid()
	for _, e := range m.store.All() {
		if !e.Removed {
			m.remove(e)
		}
	}
	for i := range m.roster.players {
		m.roster.players[i].Team = m.roster.players[i].StartTeam
	}
	m.phase, m.outbox.result, m.contacts = engine.Waiting, nil, m.contacts[:0]
	m.physicsMemory = nil
	if !m.room.WaitingRoom {
		m.beginRound()
	}
}

func (m *match) command(in *engine.Input) error {
	if in.Type < 0 || in.Type >= len(m.commands) {
		return fmt.Errorf("the game has no command number %d", in.Type)
	}
	c, value := &m.rules.commands[in.Type], m.commands[in.Type]
	if c.Server != (in.Player == 0) {
		return fmt.Errorf("command %s cannot come from player %d", c.Name, in.Player)
	}
	if err := c.decode(in.Values, schema.MemOf(value)); err != nil {
		return fmt.Errorf("command %s: %w", c.Name, err)
	}
	refuse := func(code, message string) {
		m.outbox.refusals = append(m.outbox.refusals, engine.Refusal{Player: in.Player, Seq: in.Seq, Code: code, Message: message})
	}
	p, seated := m.Player(in.Player)
	if m.phase != engine.Playing || !seated && !c.Server {
		refuse(engine.RefusedNotPlaying, "no round is being played")
		return nil
	}
	m.seen, m.overfull = in.Seen, false
	if c.Predicted {
		m.cause = cause{player: in.Player, seq: in.Seq}
	}
	err := c.handle(&m.World, p, value)
	m.seen, m.cause = 0, cause{}
	m.settle()
	if err != nil {
		refuse(engine.RefusedByGame, err.Error())
	} else if m.overfull {
		refuse(engine.RefusedEntityLimit, fmt.Sprintf("the room is at its limit of %d entities", m.maxEntities))
	}
	return nil
}

func (c *commandType) decode(values []byte, into schema.Mem) error {
	r := pack.NewReader(values)
	if err := c.ReadValues(&r, into); err != nil {
		return err
	}
	return r.End()
}

func (m *match) CheckCommand(dst []byte, commandType int, r *pack.Reader) ([]byte, error) {
	if commandType < 0 || commandType >= len(m.commands) {
		return dst, errors.New("the game has no command of that number")
	}
	c, mem := &m.rules.commands[commandType], schema.MemOf(m.commands[commandType])
	if c.Server {
		return dst, engine.ErrServerOnly
	}
	if err := c.ReadValues(r, mem); err != nil {
		return dst, fmt.Errorf("command %s: %w", c.Name, err)
	}
	return c.AppendValues(dst, mem), nil
}
