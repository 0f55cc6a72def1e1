//go:build unix && !race

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/rooms"
)

// An adminAPI is the URL of a node's admin listener. It implements admin and archive.
type adminAPI string

func get[T any](ctx context.Context, a adminAPI, path string) (value T, err error) {
	body, err := request(ctx, http.MethodGet, string(a)+path, nil)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

func (a adminAPI) post(ctx context.Context, path string, body map[string]any) error {
	_, err := request(ctx, http.MethodPost, string(a)+path, body)
	return err
}

func (a adminAPI) Command(ctx context.Context, room, name string, value any) error {
	return a.post(ctx, "/api/rooms/"+room+"/command", map[string]any{"name": name, "params": value})
}

func (a adminAPI) Kick(ctx context.Context, room string, player entity.PlayerID, reason string) error {
	return a.post(ctx, "/api/rooms/"+room+"/kick", map[string]any{"player": player, "reason": reason})
}

func (a adminAPI) CloseRoom(ctx context.Context, room, reason string) error {
	return a.post(ctx, "/api/rooms/"+room+"/close", map[string]any{"reason": reason})
}

func (a adminAPI) Inspect(ctx context.Context, room string) (rooms.Detail, error) {
	return get[rooms.Detail](ctx, a, "/api/rooms/"+room)
}

func (a adminAPI) CreateRoom(ctx context.Context, spec rooms.RoomSpec) (string, error) {
	var made struct{ ID string }
	body, err := request(ctx, http.MethodPost, string(a)+"/api/rooms",
		map[string]any{"game": spec.Game, "key": spec.Key, "seats": spec.Seats, "reserveFor": spec.ReserveFor.String()})
	if err == nil {
		err = json.Unmarshal(body, &made)
	}
	return made.ID, err
}

func (a adminAPI) rooms(ctx context.Context) ([]rooms.Info, error) {
	return get[[]rooms.Info](ctx, a, "/api/rooms")
}

func (a adminAPI) List(ctx context.Context) ([]storage.LogInfo, error) {
	return get[[]storage.LogInfo](ctx, a, "/api/logs?all")
}

func (a adminAPI) Read(ctx context.Context, room string) (io.ReadCloser, error) {
	log, err := request(ctx, http.MethodGet, string(a)+"/api/logs/"+room, nil)
	return io.NopCloser(bytes.NewReader(log)), err
}
