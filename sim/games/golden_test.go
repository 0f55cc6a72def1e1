package games_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/blobs"
	"github.com/tickhall/tickhall/sim/games/brawl"
	"github.com/tickhall/tickhall/sim/games/tanks"
	"github.com/tickhall/tickhall/sim/games/yard"
	"github.com/tickhall/tickhall/sim/simtest"
)

const length = 40 * sim.Second

// path names a log by game, rules version, preset and log format. A released log is never recorded again.
func path(g *sim.Game, preset string, format int) string {
	return fmt.Sprintf("../../testdata/golden/%s-%d-%s-format%d.thlog", g.Name(), g.Version(), preset, format)
}

func TestGoldenLogs(t *testing.T) {
	for _, c := range []struct {
		game   *sim.Game
		name   string
		preset string
		format int
	}{
		{arena.Game(), "default", "", 1},
		{arena.Game(), "classic", "classic", 1},
		{blobs.Game(), "default", "", 1},
		{brawl.Version1(), "default", "", 1},
		{brawl.Game(), "default", "", 2},
		{tanks.Game(), "default", "", 2},
	} {
		t.Run(c.game.Name()+"-"+c.name, func(t *testing.T) {
			simtest.Golden(t, c.game, simtest.Setup{Seed: 1, Preset: c.preset}, length, path(c.game, c.name, c.format))
		})
	}
}

// Where the compiler fuses multiply-add, yard's log must be refused, with the cure. CI says in
// TICKHALL_TEST_FLOATS which outcome each of its builds must have.
func TestGoldenLogWithRigidBodies(t *testing.T) {
	game, floats := yard.Game(), "plain"
	games, err := playback.GamesOf([]*sim.Game{game})
	if err != nil {
		t.Fatal(err)
	}
	log, _ := os.ReadFile(path(game, "default", 1))
	if _, err := playback.Verify(bytes.NewReader(log), games); err != nil && strings.Contains(err.Error(), "-gcflags=all=-d=fmahash=qn") {
		floats = "fused"
		t.Logf("refused: %v", err)
	} else {
		simtest.Golden(t, game, simtest.Setup{Seed: 1}, length, path(game, "default", 1))
	}
	if want := os.Getenv("TICKHALL_TEST_FLOATS"); want != "" && floats != want {
		t.Fatalf("this build's floats are %s, and should be %s", floats, want)
	}
}
