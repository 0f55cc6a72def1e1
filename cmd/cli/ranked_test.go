package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestBotsFillAQueueOfTheConfigFile(t *testing.T) {
	config := saveAs(t, filepath.Join(t.TempDir(), "game.toml"), "[Queues.Duel]\r\nBots-After = '100ms'\r\n[games.arena.presets.classic]\r\ndamage = 100\r\n[queues.trios]\r\nteams = [3, 3]\r\n")
	s := startServe(t, arenaApp(), t.TempDir(), "--config", config)
	if queues := visit(t, s.play, nil, wire.Hello{}).welcome.Games[0].Queues; fmt.Sprint(queues) != "[{duel [1 1]} {trios [3 3]}]" {
		t.Errorf("the queues are %v", queues)
	}
	c, err := client.Dial(t.Context(), client.Config{URLs: []string{"ws://" + s.play.Host + "/ws"}})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	room, err := c.Queue(t.Context(), client.Ticket{Queue: "duel"})
	if err != nil {
		t.Fatal(err)
	}
	// Only a bot that plays can end the duel.
	for deadline := time.Now().Add(2 * time.Minute); room.State().Phase != client.Over; time.Sleep(20 * time.Millisecond) {
		if err := room.Poll(); err != nil || time.Now().After(deadline) {
			t.Fatalf("%v, in %+v", err, room.State())
		}
	}
	if result := string(room.State().Result); !strings.Contains(result, "Bot 1") {
		t.Errorf("the result is %s", result)
	}
}

func TestResumeSaysWhatARoomLoses(t *testing.T) {
	world := func(version int) App {
		g := tally.Game(tally.Variant{Version: version})
		g.Room.Persistent = true
		return App{Name: "tickhall", Games: []*sim.Game{g}}
	}
	data, crashed := t.TempDir(), t.TempDir()
	var joined wire.Joined
	visit(t, startServe(t, world(1), data).play, nil, wire.Hello{}).ask(wire.MethodJoinOrCreate, wire.Join{}, &joined)
	if err := os.CopyFS(crashed, os.DirFS(data)); err != nil {
		t.Fatal(err)
	}

	s := startServe(t, world(2), crashed)
	resume := []string{"resume", joined.Room, "--admin-url", s.monitor.Host, "--data", crashed}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		status, _, errs := invoke(t, world(2), resume...)
		if status == 1 && strings.Contains(errs, "--from-keyframe") {
			break
		} else if status != 1 || time.Now().After(deadline) {
			t.Fatalf("without the flag: status %d, %s", status, errs)
		}
	}
	status, out, errs := invoke(t, world(2), append(resume, "--from-keyframe")...)
	if status != 0 || !strings.Contains(out, "keyframe of tick 0") || !strings.Contains(out, "Joins undone: 1") {
		t.Fatalf("status %d, %s%s", status, out, errs)
	}
	room := joined.Room
	if visit(t, s.play, nil, wire.Hello{}).ask(wire.MethodJoinOrCreate, wire.Join{}, &joined); joined.Room != room || joined.Version != 2 {
		t.Errorf("a player is in room %s under version %d", joined.Room, joined.Version)
	}
}
