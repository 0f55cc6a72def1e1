// Command ranked is a 2v2 whose ratings come from an HTTP back end.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

var settings struct{ BackEnd string } // [app] in the config file

func main() { cli.Main(app()) }

func app() cli.App {
	game := newGame()
	sim.RegisterQueue(game, "ranked", sim.Queue{Teams: []int{2, 2}, Gap: 100, Widen: 20, MaxGap: 600})
	return cli.App{Games: []*sim.Game{game}, Config: &settings, Hooks: rooms.Hooks{
		Rate: func(ctx context.Context, c rooms.Candidate) (r rooms.Rating, err error) {
			err = post(ctx, "/rating", c, &r) // such as {"value": 1500, "attributes": {"region": "eu"}}
			return r, err
		},
		Output: func(ctx context.Context, o rooms.Output) error { return post(ctx, "/result", o, nil) },
		End:    func(ctx context.Context, e rooms.RoomEnd) error { return post(ctx, "/end", e, nil) },
	}}
}

func post(ctx context.Context, path string, body, answer any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, settings.BackEnd+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", path, resp.Status)
	} else if answer != nil {
		return json.NewDecoder(resp.Body).Decode(answer)
	}
	return nil
}
