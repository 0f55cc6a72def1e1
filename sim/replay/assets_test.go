package replay_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/replay"
	"github.com/tickhall/tickhall/sim/simtest"
	"github.com/tickhall/tickhall/sim/tiled"
)

type signOptions struct {
	Map string `sync:"map,client"`
}

// Sign shows what its room's assets hold.
type Sign struct {
	entity.Base
	Text string `sync:"text"`
}

// signs is a game whose levels are pairs of names and texts. Each names another file, and the
// level is that file's text.
func signs(version int, motto string, files ...string) *sim.Game {
	all := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		all[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	g := sim.NewGame("signs", version)
	sim.RegisterEntity[Sign](g)
	sim.RegisterOptions(g, signOptions{Map: strings.TrimSuffix(files[0], ".map")})
	sim.RegisterAsset(g, sim.Asset{Name: "motto", Data: []byte(motto)}, func(data []byte) (string, error) { return string(data[:min(len(data), 9)]), nil })
	sim.RegisterLevels(g, sim.Levels[signOptions]{Files: all, Pattern: "*.map", Public: true, Choose: func(o signOptions) string { return o.Map }},
		func(files fs.FS, name string) (string, error) {
			other, _ := fs.ReadFile(files, name)
			text, err := fs.ReadFile(files, string(other))
			return string(text), err
		})
	g.AfterStep = func(w *sim.World) {
		for s := range sim.All[Sign](w) {
			w.Remove(s.ID)
		}
		sim.Spawn(w, Sign{Text: fmt.Sprintf("%s %q", sim.Level[string](w), sim.Parsed[string](w, "motto"))})
	}
	return g
}

var cave = []string{"cave.map", "a.set", "a.set", "dark", "hill.map", "b.set", "b.set", "windy"}

// headerOf returns a log's first header, and the log with that header as edit leaves it.
func headerOf(t *testing.T, log []byte, edit func(*thlog.Header)) (*thlog.Header, []byte) {
	t.Helper()
	item, err := thlog.NewReader(bytes.NewReader(log), 0).Next()
	must(t, err)
	h := item.(*thlog.Header)
	rest := log[len(h.Append(nil)):]
	edit(h)
	return h, append(h.Append(nil), rest...)
}

func wantRefusal(t *testing.T, log []byte, game *sim.Game, want string) {
	t.Helper()
	if _, err := replay.Verify(bytes.NewReader(log), game); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestALogReplaysAfterItsAssetsAreEditedOrRemoved(t *testing.T) {
	log := thlogtest.Record(t, signs(1, "old", cave...), 610, thlogtest.Script{}.Inputs)
	h, _ := headerOf(t, log, func(*thlog.Header) {})
	var names []string
	for _, a := range h.Assets {
		names = append(names, a.Name)
	}
	if got := strings.Join(names, " "); got != "cave.map a.set motto" {
		t.Errorf("the log holds %s", got)
	}
	for name, game := range map[string]*sim.Game{
		"another asset":    signs(1, "new", cave...),
		"another map":      signs(1, "old", "cave.map", "b.set", "b.set", "windy"),
		"another tileset":  signs(1, "old", "cave.map", "a.set", "a.set", "bright"),
		"no such map left": signs(1, "old", cave[4:]...),
	} {
		if _, err := replay.Verify(bytes.NewReader(log), game); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if h.HideAssets(); h.Assets[0].Packed == nil || h.Assets[2].Packed != nil {
		t.Errorf("a follower would get %+v", h.Assets)
	}
}

func TestALogWithoutTheBytesNeedsTheSameAssets(t *testing.T) {
	noise := make([]byte, engine.MaxPacked)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, size := range []int{engine.MaxPacked, engine.MaxPacked / 2} {
		game := signs(1, string(noise[:size]), cave...)
		if size < engine.MaxPacked {
			// Each of these fits, and both do not.
			sim.RegisterAsset(game, sim.Asset{Name: "more", Data: noise[size:]}, func([]byte) (int, error) { return 0, nil })
		}
		log := thlogtest.Record(t, game, 3, thlogtest.Script{}.Inputs)
		if _, err := replay.Verify(bytes.NewReader(log), game); err != nil || len(log) > engine.MaxPacked {
			t.Errorf("a log of %d bytes: %v", len(log), err)
		}
		wantRefusal(t, log, signs(1, "new", cave...), "the log does not hold that one")
	}
}

func TestADamagedAssetInALogIsRefused(t *testing.T) {
	log := thlogtest.Record(t, signs(1, "old", cave...), 3, thlogtest.Script{}.Inputs)
	_, swapped := headerOf(t, log, func(h *thlog.Header) { h.Assets[2].Packed = h.Assets[0].Packed })
	wantRefusal(t, swapped, signs(1, "new", cave...), `the log's copy of the asset "motto" is damaged`)
	_, partial := headerOf(t, log, func(h *thlog.Header) { h.Assets = h.Assets[:1] })
	wantRefusal(t, partial, signs(1, "old", cave...), `version of the asset "cave.map"`)
}

func TestARoomPicksItsLevelAndKeepsIt(t *testing.T) {
	m := simtest.New(t, signs(1, "old", cave...), simtest.Setup{Options: map[string]any{"map": "hill"}})
	shows := func(want string) {
		t.Helper()
		if m.Step(1); simtest.All[Sign](m)[0].Text != want {
			t.Errorf("got %s, want %s", simtest.All[Sign](m)[0].Text, want)
		}
	}
	shows(`windy "old"`)
	m.Restart(signs(1, "new", "hill.map", "b.set", "b.set", "calm"))
	shows(`windy "old"`)
	m.Restart(signs(2, "new", "hill.map", "b.set", "b.set", "calm"))
	shows(`calm "new"`)
	m.Restart(signs(3, "newer", cave[:4]...))
	shows(`calm "newer"`)

	_, err := thlogtest.Rules(t, signs(1, "", cave...)).Configure("", nil, map[string]any{"map": "moon"})
	_, errGone := engine.RulesOf(signs(1, "", "a.map", "gone"))
	_, errNone := engine.RulesOf(signs(1, "", "a.txt", ""))
	for want, err := range map[string]error{`no level "moon": the levels are ["cave" "hill"]`: err, "level a: open gone": errGone, "matches no file": errNone} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestABotReadsOnlyPublicAssets(t *testing.T) {
	g := signs(1, "secret", cave...)
	sim.RegisterAsset(g, sim.Asset{Name: "prices", Data: []byte{7}, Public: true}, func(data []byte) (byte, error) { return data[0], nil })
	var got string
	g.NewBot = func(*sim.Rand) sim.Bot {
		return func(view entity.View, _ sim.Tick, _ func(any)) {
			defer func() { got += fmt.Sprint(" ", recover()) }()
			got = fmt.Sprint(sim.BotLevel[string](view), sim.BotAsset[byte](view, "prices"))
			got = sim.BotAsset[string](view, "motto")
		}
	}
	m := simtest.New(t, g, simtest.Setup{Options: map[string]any{"map": "hill"}})
	m.JoinAs(simtest.Join{Name: "bot", Bot: true})
	if m.Step(10); !strings.HasPrefix(got, `windy7 sim: no public asset "motto"`) {
		t.Errorf("got %q", got)
	}
}

func TestALogOfTheFirstRevisionGetsTheWallsThatItHad(t *testing.T) {
	const level = `{"orientation":"orthogonal","tilewidth":1,"tileheight":1,"tilesets":[{"firstgid":1}],"layers":[{"type":"group","name":"walls","layers":[
		{"type":"tilelayer","width":1,"height":1,"data":[1]},{"type":"objectgroup","objects":[{"x":5,"width":1,"height":1}]}]}]}`
	g := sim.NewGame("walls", 1)
	sim.RegisterEntity[Sign](g)
	sim.RegisterAsset(g, sim.Asset{Name: "level", Data: []byte(level)}, tiled.Parse)
	var counts []int
	g.OnCreate = func(w *sim.World) {
		walls, _ := sim.Parsed[*tiled.Map](w, "level").Colliders("walls")
		counts = append(counts, len(walls))
	}
	h, _ := headerOf(t, thlogtest.Record(t, g, 1, thlogtest.Script{}.Inputs), func(h *thlog.Header) { h.Engine, h.Assets[0].Packed = 0, nil })
	rules, err := playback.Games{thlogtest.Rules(t, g)}.For(h)
	must(t, err)
	setup, err := h.Setup(rules)
	match, errNew := rules.New(setup)
	must(t, errors.Join(err, errNew))
	if must(t, match.Step(nil)); fmt.Sprint(counts) != "[2 1]" {
		t.Errorf("the latest revision and the first have %v walls", counts)
	}
}
