// Server is the tickhall command with the tally game, for tests that need
// other builds of a game. Variables choose the build:
//
//	TALLY_RULES    a JSON list of tally.Variant
//	TALLY_SLOW     how long each append and sync takes
//	TALLY_OUTPUTS  a file to which outputs are added
//	TALLY_DIE      if set, the process dies in the hook, having added one
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"time"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/testdata/tally"
)

func main() {
	debug.SetMaxStack(32 << 20) // so that overflowing it is quick
	var variants []tally.Variant
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv("TALLY_RULES"), "[{}]")), &variants); err != nil {
		log.Fatal(err)
	}
	app := cli.App{Name: "tally"}
	for _, v := range variants {
		app.Games = append(app.Games, tally.Game(v))
	}
	if os.Getenv("TALLY_OUTPUTS") != "" {
		app.Hooks.Output = output
	}
	if delay, err := time.ParseDuration(os.Getenv("TALLY_SLOW")); err == nil {
		app.Setup = func(_ context.Context, cfg *server.Config) error {
			cfg.Store = slowStore{cfg.Store, delay}
			return nil
		}
	}
	cli.Main(app)
}

func output(_ context.Context, o rooms.Output) error {
	f, err := os.OpenFile(os.Getenv("TALLY_OUTPUTS"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "%s %s\n", o.ID, o.Value)
	if os.Getenv("TALLY_DIE") != "" {
		os.Exit(9)
	}
	return errors.Join(err, f.Close())
}

type slowStore struct {
	store.Store
	delay time.Duration
}

type slowLog struct {
	storage.Log
	delay time.Duration
}

func (s slowStore) Claim(ctx context.Context, room string, epoch uint64) (storage.Log, error) {
	l, err := s.Store.Claim(ctx, room, epoch)
	if err != nil {
		return nil, err
	}
	return slowLog{l, s.delay}, nil
}

func (l slowLog) Append(ctx context.Context, c storage.Chunk) error {
	time.Sleep(l.delay)
	return l.Log.Append(ctx, c)
}

func (l slowLog) Sync(ctx context.Context) error {
	time.Sleep(l.delay)
	return l.Log.Sync(ctx)
}
