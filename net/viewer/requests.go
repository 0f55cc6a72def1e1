package viewer

import (
	"cmp"
	"reflect"
	"slices"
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
func (s *session) handle(page *screen, message []byte) error {
	m, err := wire.Open(message)
	switch {
	case err != nil:
		return err
	case m.Op == wire.OpRequest:
		r, err := m.ReadRequest()
		if err == nil {
			s.answer(page, r)
		}
		return err
	case m.Op == wire.OpPing:
		pong := wire.Pong{}
		if pong.Time, err = m.ReadPing(); page.view != nil {
			pong.Tick = s.player.Match.Tick()
		}
		page.send(wire.AppendPong(nil, pong))
		return err
	case m.Op == wire.OpCheck && page.view != nil:
		page.send(page.view.AppendChecksum(nil))
	case m.Op == wire.OpResync && page.view != nil:
		s.snapshot(page)
	}
	return nil
}

func (s *session) answer(page *screen, r wire.Request) {
	value, refusal := s.result(page, r)
	if refusal == nil {
		message, err := wire.AppendResult(nil, r.ID, value)
		if err == nil {
			page.send(message)
			if _, entered := value.(wire.Joined); entered {
				s.enter(page)
			}
			return
		}
		refusal = wire.Errorf(wire.CodeInternal, "%v", err)
	}
	page.send(wire.AppendError(nil, r.ID, refusal))
}

func (s *session) enter(page *screen) {
	if s.leave(page); s.encoder == nil {
		s.show(false)
	}
	s.screens, page.held = append(s.screens, page), false
	s.snapshot(page)
	s.report()
}

func (s *session) leave(page *screen) {
	s.screens, page.view = slices.DeleteFunc(s.screens, func(other *screen) bool { return other == page }), nil
}

// serve decodes a request's parameters for f, whose error says why the log cannot answer.
func serve[P, R any](params []byte, f func(P) (R, error)) (any, *wire.Error) {
	var p P
	if err := pack.Unmarshal(params, &p); err != nil {
		return nil, wire.Errorf(wire.CodeBadRequest, "%v", err)
	}
	result, err := f(p)
	if err != nil {
		return nil, wire.Errorf(wire.CodeRefused, "%v", err)
	}
	return result, nil
}

func (s *session) result(page *screen, r wire.Request) (any, *wire.Error) {
	switch r.Method {
	case wire.MethodHello:
		welcome := wire.Welcome{Account: "viewer", Name: "viewer", Games: []wire.GameInfo{}, ShortCommands: true}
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
	if page.view == nil {
		return nil, wire.Errorf(wire.CodeNotInRoom, "join the replay first")
	}
	switch r.Method {
	case wire.MethodShapes:
		return s.player.Match.Shapes(s.who()), nil
	case wire.MethodAsset:
		return s.asset(r.Params)
	case wire.MethodLeave:
		s.leave(page)
		return nil, nil
	}
	if page.framed {
		return nil, wire.Errorf(wire.CodeForbidden, "this is a replay, so a page can only watch")
	}
	switch r.Method {
	case wire.MethodReplay:
		return s.control(r.Params)
	case wire.MethodMoment:
		return serve(r.Params, s.moment)
	case wire.MethodChange:
		return serve(r.Params, s.change)
	case wire.MethodMarks:
		return serve(r.Params, func(want wire.MarksRequest) (wire.Marks, error) {
			return s.timeline.find(want, s.state.First, s.state.Last), nil
		})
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
	if rejoin || c.Seek != nil {
		s.seek(*cmp.Or(c.Seek, new(s.player.Match.Tick())), rejoin)
	}
	if s.state.Paused = s.state.Paused || c.Step != 0; c.Step > 0 && c.Step <= engine.TickRate {
		s.playTo(s.player.Match.Tick() + entity.Tick(c.Step))
	} else if c.Step != 0 {
		s.seek(s.player.Match.Tick()+min(entity.Tick(c.Step), wire.MaxInt), false)
	}
	if rejoin || c.Seek != nil || c.Step != 0 {
		s.settle()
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
