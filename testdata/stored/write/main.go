// Write plays on a server of this build, kills it, and keeps what it stored in
// the folder that its argument names. See the README beside it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/yard"
	"github.com/tickhall/tickhall/testdata/tally"
)

const (
	addr     = "127.0.0.1:19360"
	url      = "ws://" + addr + "/ws"
	natsPort = "19222"
	// settling is ample time for a program to start, or for a room to be saved.
	settling = 3 * time.Second
)

// A visit is what a player knew of a room when the server died.
type visit struct {
	Room, Token, ResumeToken string
	Player                   entity.PlayerID
	Tick                     entity.Tick
}

func main() {
	if len(os.Args) > 2 {
		cli.Main(cli.App{Games: []*sim.Game{arena.Game(), yard.Game(), tally.Game(tally.Variant{})}, Hooks: rooms.Hooks{
			Output: func(_ context.Context, o rooms.Output) error {
				if o.Game == "tally" {
					return errors.New("the back end is down")
				}
				return nil
			},
		}})
		return
	}
	if len(os.Args) < 2 {
		log.Fatal("name a folder to write")
	}
	out := os.Args[1]
	record(filepath.Join(out, "disk.json"), "--data", filepath.Join(out, "disk"))

	data := must(os.MkdirTemp("", "node"))
	defer os.RemoveAll(data)
	nats := start("nats-server", "--jetstream", "--addr", "127.0.0.1", "--port", natsPort, "--store_dir", filepath.Join(out, "nats"))
	record(filepath.Join(out, "nats.json"), "--data", data, "--nats", "127.0.0.1:"+natsPort, "--public-url", url)
	check(nats.Process.Signal(os.Interrupt))
	must(nats.Process.Wait())
}

func start(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	check(cmd.Start())
	time.Sleep(settling)
	return cmd
}

func record(file string, args ...string) {
	server := start(must(os.Executable()), append([]string{"serve", "--addr", addr, "--admin-addr", "off", "--admin-token", "not-a-secret-but-long-enough"}, args...)...)
	ctx, clients, places := context.Background(), map[string]*client.Client{}, map[string]*client.Room{}
	for name, game := range map[string]string{"running": "arena", "sleeping": "yard", "finished": "arena", "owing": "tally", "ended": "tally"} {
		clients[name] = must(client.Dial(ctx, client.Config{URLs: []string{url}, Name: name}))
		places[name] = must(clients[name].Create(ctx, client.Match{Game: game, Name: name}))
	}
	check(clients["running"].Call(ctx, "bots", map[string]int{"count": 3}, nil))
	check(places["running"].Chat(ctx, "before the crash"))
	for name, amounts := range map[string][]int16{"owing": {5, 1}, "ended": {9}} {
		for _, n := range amounts {
			must(places[name].Send("add", tally.Add{N: n}))
			must(places[name].Send("pay", nil))
		}
	}
	time.Sleep(time.Second)
	for _, name := range []string{"sleeping", "finished", "ended"} {
		check(places[name].Leave(ctx))
	}
	// The rooms that run pass their first regular keyframe, which then holds the outputs that wait.
	time.Sleep(10400 * time.Millisecond)

	visits := map[string]visit{}
	for name, room := range places {
		_ = room.Poll() // Some have been left.
		visits[name] = visit{room.ID(), clients[name].Token(), room.ResumeToken(), room.Player(), room.View().Tick()}
	}
	time.Sleep(300 * time.Millisecond) // A cluster's append follows its patch.
	check(server.Process.Kill())
	must(server.Process.Wait())
	for _, c := range clients {
		c.Close()
	}
	check(os.WriteFile(file, append(must(json.MarshalIndent(visits, "", "  ")), '\n'), 0o600))
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
