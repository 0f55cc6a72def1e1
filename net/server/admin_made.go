package server

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
)

func (s *Server) createRoom(ctx context.Context, r *http.Request) (any, error) {
	const example = `{"game": "arena", "key": "match-7", "seats": [{"account": "a", "team": 1}], "reserveFor": "2m"}`
	var body struct {
		Game, Preset, Key, ReserveFor string
		Options                       json.RawMessage
		Seats                         []struct {
			Account string
			Team    entity.Team
			Data    json.RawMessage
		}
	}
	if err := readJSON(r, &body, example); err != nil {
		return nil, err
	}
	if body.Game == "" {
		return nil, refusal(wire.CodeBadRequest, "name a game, as in %s", example)
	}
	spec := rooms.RoomSpec{Game: body.Game, Preset: body.Preset, Key: body.Key, Options: body.Options}
	if body.ReserveFor != "" {
		if spec.ReserveFor, _ = time.ParseDuration(body.ReserveFor); spec.ReserveFor <= 0 {
			return nil, refusal(wire.CodeBadRequest, `reserveFor is %q: give a length of time with its unit, like "30s"`, body.ReserveFor)
		}
	}
	for _, seat := range body.Seats {
		spec.Seats = append(spec.Seats, rooms.Reservation{Account: seat.Account, Team: seat.Team, Data: seat.Data})
	}
	id, err := s.hub.CreateRoom(ctx, spec)
	return map[string]string{"id": id}, err
}

func (s *Server) notify(ctx context.Context, r *http.Request) (any, error) {
	const example = `{"account": "a", "name": "gift", "value": {"coins": 5}}`
	var body struct {
		Account, Name string
		Value         json.RawMessage
	}
	if err := readJSON(r, &body, example); err != nil {
		return nil, err
	}
	if body.Account == "" || body.Name == "" {
		return nil, refusal(wire.CodeBadRequest, "name an account and the notice, as in %s", example)
	}
	n, err := s.hub.Notify(ctx, body.Account, body.Name, body.Value)
	return map[string]int{"connections": n}, err
}

func (s *Server) listQueues(context.Context, *http.Request) (any, error) {
	return array(s.hub.Queues()), nil
}
