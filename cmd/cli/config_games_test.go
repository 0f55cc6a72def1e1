package cli

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim"
)

func TestTheConfigChangesRowsOfATable(t *testing.T) {
	t.Parallel()
	type Gun struct{ Damage, Reload int32 }
	type Options struct{ Guns map[string]Gun }
	g := sim.NewGame("war", 1)
	sim.RegisterOptions(g, Options{Guns: map[string]Gun{"Big_Gun": {40, 60}, "rifle": {5, 6}}})
	app, dir := App{Games: []*sim.Game{g}}, t.TempDir()
	file := saveAs(t, filepath.Join(dir, "war.toml"), `
[games.war.guns]
Big_Gun.damage = 50
sling = { damage = 1, reload = 30 }
rifle = false

[games.war.presets.fast.guns]
sling.reload = 3
`)
	if status, stdout, stderr := invoke(t, app, "serve", "--config", file, "--check"); status != exitOK || !strings.Contains(stdout, `"Big_Gun":{"damage":50}`) {
		t.Errorf("status %d, %s%s", status, stdout, stderr)
	}

	c, err := client.Dial(t.Context(), client.Config{URLs: []string{startServe(t, app, dir, "--config", file).play.JoinPath("ws").String()}})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	room, err := c.Create(t.Context(), client.Match{Game: "war", Preset: "fast"})
	if err != nil {
		t.Fatal(err)
	}
	var got Options
	if err := room.View().Options(&got); err != nil || !maps.Equal(got.Guns, map[string]Gun{"Big_Gun": {50, 60}, "sling": {1, 3}}) {
		t.Errorf("got %v, %v", got, err)
	}
}
