package bots_test

import (
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/net/bots"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/sim"
)

type atlasOptions struct {
	Map string `sync:"map,client"`
}

// atlas is a game whose bots tell what their level holds.
func atlas(read *atomic.Value, levels map[string]string) *sim.Game {
	files := fstest.MapFS{}
	for name, text := range levels {
		files[name+".txt"] = &fstest.MapFile{Data: []byte(text)}
	}
	g := sim.NewGame("atlas", 1)
	g.Room.Persistent = true
	sim.RegisterOptions(g, atlasOptions{Map: "hill"})
	sim.RegisterLevels(g, sim.Levels[atlasOptions]{Files: files, Pattern: "*.txt", Public: true, Choose: func(o atlasOptions) string { return o.Map }}, fs.ReadFile)
	g.NewBot = func(*sim.Rand) sim.Bot {
		return func(view entity.View, _ sim.Tick, _ func(any)) { read.Store(string(sim.BotLevel[[]byte](view))) }
	}
	return g
}

func TestARoomAndItsBotsKeepALevelThatTheNextBuildLacks(t *testing.T) {
	var read atomic.Value
	s := serve(t, atlas(&read, map[string]string{"hill": "windy", "cave": "dark"}))
	c, err := client.Dial(t.Context(), client.Config{URLs: []string{s.URL}})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Create(t.Context(), client.Match{Game: "atlas", Options: atlasOptions{"moon"}}); err == nil {
		t.Error("a room was made on a level that does not exist")
	}
	room, err := c.Create(t.Context(), client.Match{Game: "atlas", Options: atlasOptions{"cave"}})
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Collect(maps.Keys(room.Assets())); !slices.Equal(got, []string{"cave.txt"}) {
		t.Errorf("the room's assets are %q", got)
	}

	next := atlas(&read, map[string]string{"hill": "calm"})
	s.Restart(server.Config{Games: []*sim.Game{next}})
	for id, want := range map[string]string{room.ID(): "dark", "": "calm"} {
		read.Store("")
		r := play(t, s, bots.Config{Game: next, Room: id}, func(bots.Report) bool { return read.Load() != "" })
		if r.Err() != nil || read.Load() != want {
			t.Errorf("in room %q, a bot read %q: %v", id, read.Load(), r.Err())
		}
	}
}
