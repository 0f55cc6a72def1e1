package levels_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/docs/levels"
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/simtest"
)

func TestEachRoomHasItsOwnMap(t *testing.T) {
	for name, want := range map[string]struct{ spawn, brick int32 }{"hall": {1, 3}, "cave": {4, 2}} {
		m := simtest.New(t, levels.Game(), simtest.Setup{Options: map[string]any{"map": name}})
		p := m.Join("ann")
		m.Step(1)
		if got := simtest.Of[levels.Hero](p).Pos; got != fixed.V(2*want.spawn+1, 3).Scale(fixed.Ratio(1, 2)) {
			t.Errorf("%s: the hero is at %v", name, got)
		}
		var brick, stone entity.Tile
		m.Edit(func(w *sim.World) {
			brick, stone = w.Grid().At(entity.Cell{X: want.brick, Y: 1}), w.Grid().At(entity.Cell{})
		})
		if m.Step(1); brick != 1 || stone != 0 {
			t.Errorf("%s: the grid has %d for a brick and %d for a stone", name, brick, stone)
		}
	}
}

func TestThePageShowsThisGame(t *testing.T) {
	page, err := os.ReadFile("../levels.md")
	code, errCode := os.ReadFile("game.go")
	if err != nil || errCode != nil {
		t.Fatal(err, errCode)
	}
	text := strings.ReplaceAll(string(page), "\r", "")
	if first := regexp.MustCompile("(?s)```go\n(.*?)}\n```").FindStringSubmatch(text); first == nil || !strings.Contains(string(code), first[1]) {
		t.Errorf("the page's first example is not in game.go: %s", first)
	}
	runs := regexp.MustCompile("(?m)^\\$ tickhall (.*)\n([^$`]*)").FindAllStringSubmatch(text, -1)
	if len(runs) == 0 {
		t.Error("the page shows no command")
	}
	for _, run := range runs {
		var out strings.Builder
		cli.Run(t.Context(), cli.App{Games: []*sim.Game{levels.Game()}}, strings.Fields(run[1]), &out, &out)
		if strings.TrimSpace(out.String()) != strings.TrimSpace(run[2]) {
			t.Errorf("%s prints:\n%s", run[1], &out)
		}
	}
}
