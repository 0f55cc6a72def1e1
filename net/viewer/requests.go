package viewer

import (
	"reflect"
	"strings"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	minSpeed = 1.0 / 16
	maxSpeed = 64
)

// handle answers one message. An error ends the connection.
func (s *session) handle(message []byte) error {
	m, err := wire.Open(message)
	switch {
	case err != nil:
		return err
	case m.Op == wire.OpRequest:
		r, err := m.ReadRequest()
		if err == nil {
			s.answer(r)
		}
		return err
	case m.Op == wire.OpPing:
		pong := wire.Pong{}
		if pong.Time, err = m.ReadPing(); s.joined {
			pong.Tick = s.player.Match.Tick()
		}
		s.send(wire.AppendPong(nil, pong))
		return err
	case m.Op == wire.OpCheck && s.joined:
		if sum := s.view.AppendChecksum(nil); len(sum) > 0 {
			s.send(sum)
		}
	case m.Op == wire.OpResync && s.joined:
		s.show(false)
	}
	return nil
}

func (s *session) answer(r wire.Request) {
	value, refusal := s.result(r)
	if refusal == nil {
		message, err := wire.AppendResult(nil, r.ID, value)
		if err == nil {
			s.send(message)
			if _, entered := value.(wire.Joined); entered {
				s.joined, s.match = true, nil
				s.show(false)
				s.report()
			}
			return
		}
		refusal = wire.Errorf(wire.CodeInternal, "%v", err)
	}
	s.send(wire.AppendError(nil, r.ID, refusal))
}

func (s *session) result(r wire.Request) (any, *wire.Error) {
	switch r.Method {
	case wire.MethodHello:
		welcome := wire.Welcome{Account: "viewer", Name: "viewer", Games: []wire.GameInfo{}}
		if s.unfit == nil {
			welcome.Games = append(welcome.Games, wire.GameInfo{Name: s.player.Header.Game, Version: s.player.Header.Version, Presets: []string{}})
		}
		return welcome, nil
	case wire.MethodCreate, wire.MethodJoin, wire.MethodJoinOrCreate, wire.MethodJoinByID, wire.MethodResume:
		if s.unfit != nil {
			return nil, wire.Errorf(wire.CodeNotFound, "cannot show this log: %v", s.unfit)
		}
		return s.describe(), nil
	}
	if !s.joined {
		return nil, wire.Errorf(wire.CodeNotInRoom, "join the replay first")
	}
	switch r.Method {
	case wire.MethodReplay:
		return s.control(r.Params)
	case wire.MethodShapes:
		return s.player.Match.Shapes(s.who()), nil
	case wire.MethodAsset:
		return s.asset(r.Params)
	case wire.MethodLeave:
		s.joined, s.state.Paused = false, true
		return nil, nil
	}
	return nil, wire.Errorf(wire.CodeUnknownMethod, "a replay has no method %.64q", r.Method)
}

func (s *session) control(params []byte) (any, *wire.Error) {
	var c wire.ReplayControl
	if err := pack.Unmarshal(params, &c); err != nil {
		return nil, wire.Errorf(wire.CodeBadRequest, "%v", err)
	}
	if c.Speed != nil && (*c.Speed < minSpeed || *c.Speed > maxSpeed) {
		return nil, wire.Errorf(wire.CodeBadRequest, "the speed must be from %v to %v", minSpeed, maxSpeed)
	}
	if c.Paused != nil {
		s.state.Paused = *c.Paused
	}
	if c.Speed != nil {
		s.state.Speed = *c.Speed
	}
	rejoin := c.Player != nil && *c.Player != s.state.Player
	if rejoin {
		s.state.Player = *c.Player
	}
	if c.Seek != nil {
		s.seek(*c.Seek)
	}
	if rejoin || c.Seek != nil {
		s.show(rejoin)
	}
	if s.state.Paused = s.state.Paused || c.Step != 0; c.Step > 0 && c.Step <= engine.TickRate {
		s.step(c.Step)
	} else if c.Step != 0 {
		s.seek(s.player.Match.Tick() + min(entity.Tick(c.Step), wire.MaxInt))
		s.show(false)
	}
	s.report()
	return s.state, nil
}

func (s *session) asset(params []byte) (any, *wire.Error) {
	var want wire.AssetRequest
	if err := pack.Unmarshal(params, &want); err != nil {
		return nil, wire.Errorf(wire.CodeBadRequest, "%v", err)
	}
	for _, a := range s.player.Match.Assets() {
		if a.Public && a.Hash == want.Hash {
			return wire.Asset{Data: a.Data}, nil
		}
	}
	return nil, wire.Errorf(wire.CodeNotFound, "the game has no public asset %.64q", want.Hash)
}

func (s *session) describe() wire.Joined {
	info, config := s.player.Match.Info(), s.player.Match.Config()
	s.room = s.roomState()
	joined := wire.Joined{
		Room: s.player.Header.Room, Game: info.Name, Version: info.Version, Schema: info.SchemaJSON,
		TickRate: engine.TickRate, PatchEvery: config.PatchEvery, Options: config.Public,
		Assets: map[string]string{}, Player: s.state.Player, State: s.room,
	}
	for _, a := range s.player.Match.Assets() {
		if a.Public {
			joined.Assets[a.Name] = a.Hash
		}
	}
	return joined
}

func (s *session) roomState() wire.RoomState {
	m := s.player.Match
	state := wire.RoomState{
		Phase: m.Phase().String(), WaitingRoom: m.Config().WaitingRoom, Seats: m.Config().Seats,
		MinPlayers: m.Config().MinPlayers, Result: m.Result(), Roster: []wire.Seat{},
	}
	for _, p := range m.Players() {
		state.Roster = append(state.Roster, wire.Seat{
			Player: p.ID, Account: strings.ToValidUTF8(p.Account, "?"), Name: strings.ToValidUTF8(p.Name, "?"), Team: p.Team, Connected: p.Connected,
		})
	}
	return state
}

// sendRoom tells the page of a change to the phase or the roster.
func (s *session) sendRoom() {
	if state := s.roomState(); !reflect.DeepEqual(state, s.room) {
		s.room = state
		s.notify(wire.NoticeRoom, state)
	}
}
