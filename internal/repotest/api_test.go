//go:build unix && !race

package repotest

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/sim"
)

var record = flag.Bool("record", false, "for a release: write what its manual shows into testdata/api")

// An api maps each name, spelled as a changelog would spell it, to its declaration.
type api map[string]string

func (a api) add(name, declaration string) {
	if earlier, overloaded := a[name]; overloaded {
		declaration = earlier + " | " + declaration
	}
	a[name] = declaration
}

// parseAPI reads lines that hold a name, a tab and a declaration.
func parseAPI(text string) api {
	a := api{}
	for line := range strings.Lines(text) {
		name, declaration, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		a.add(name, declaration)
	}
	return a
}

// breaks lists the released names that are gone or changed without a word in the changelog's part
// for the next release. A changed name may stand anywhere in it, as a wider signature needs no step.
func breaks(released, now api, changelog string) (found []string) {
	_, next, _ := strings.Cut(changelog, "\n## Unreleased\n")
	next, _, _ = strings.Cut(next, "\n## ")
	_, steps, _ := strings.Cut(next, "\n### Upgrading\n")
	steps, _, _ = strings.Cut(steps, "\n### ")
	for name, was := range released {
		switch is, exists := now[name]; {
		case !exists && !strings.Contains(steps, "`"+name+"`"):
			found = append(found, "`"+name+"` is gone, and has no step under Upgrading in CHANGELOG.md")
		case strings.Contains(is, "internal/"):
			found = append(found, "`"+name+"` shows users a type that they cannot name: "+is)
		case exists && is != was && !strings.Contains(next, "`"+name+"`"):
			found = append(found, "`"+name+"` changed, and CHANGELOG.md does not name it\n\twas: "+was+"\n\t is: "+is)
		}
	}
	slices.Sort(found)
	return found
}

// manualCode gives the code that users are shown: in the pages, the tutorial and a new game.
func manualCode(t *testing.T) string {
	t.Helper()
	var code []string
	for _, name := range sourceFiles(t) {
		switch {
		case name == "README.md" || name == "net/web/README.md" || filepath.Dir(name) == "docs" && filepath.Ext(name) == ".md":
			code = append(code, fenced.FindAllString(read(t, root, name), -1)...)
			code = append(code, codeSpan.FindAllString(prose(t, filepath.Join(root, name)), -1)...)
		case filepath.Dir(name) == guides["README.md"] || filepath.Dir(name) == guides["docs/tutorial.md"]:
			code = append(code, read(t, root, name))
		}
	}
	return strings.Join(code, "\n")
}

// shownIn keeps the names whose last part occurs in the code.
func shownIn(code string, all api) api {
	words, shown := regexp.MustCompile(`[\w$]+`).FindAllString(code, -1), api{}
	for name, declaration := range all {
		if slices.Contains(words, name[strings.LastIndex(name, ".")+1:]) {
			shown[name] = declaration
		}
	}
	return shown
}

// keep holds today's API to the release's record.
func keep(t *testing.T, file string, now api, shown func(code string, all api) api) {
	t.Helper()
	path := filepath.Join(root, "testdata/api", file)
	if *record {
		var lines []string
		for name, declaration := range shown(manualCode(t), now) {
			lines = append(lines, name+"\t"+declaration+"\n")
		}
		slices.Sort(lines)
		if err := os.WriteFile(path, []byte(strings.Join(lines, "")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	released := parseAPI(read(t, path))
	if len(released) < 50 {
		t.Fatalf("%s holds only %d names", path, len(released))
	}
	for _, b := range breaks(released, now, read(t, root, "CHANGELOG.md")) {
		t.Error(b)
	}
}

func TestGoAPI(t *testing.T) { keep(t, "go.txt", goAPI(t), shownIn) }

func TestClientAPI(t *testing.T) {
	web := filepath.Join(root, "net/web")
	if _, err := os.Stat(filepath.Join(web, "node_modules")); err != nil {
		t.Skip("needs Node, and npm ci in net/web")
	}
	keep(t, "client.txt", parseAPI(run(t, web, "node", "api.mjs")), shownIn)
}

func TestCommandLineAPI(t *testing.T) {
	help := func(command ...string) string {
		var out bytes.Buffer
		app := cli.App{Name: "tickhall", Games: []*sim.Game{sim.NewGame("game", 1)}}
		if status := cli.Run(t.Context(), app, append(command, "--help"), &out, &out); status != 0 {
			t.Fatalf("%v --help: %s", command, &out)
		}
		// Where a flag's text wraps is no part of the API.
		return regexp.MustCompile(`\n {8,}([^ -])`).ReplaceAllString(out.String(), " $1")
	}
	flags := regexp.MustCompile(`(?m)^ +((?:-\w, )?--(?:\[no-\])?([\w-]+)\S*).*?(\$TICKHALL_\w+)?(?:\)\.)?$`)
	now := api{}
	_, list, _ := strings.Cut(help(), "\nCommands:\n")
	for _, m := range regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)?)  `).FindAllStringSubmatch(list, -1) {
		page := help(strings.Fields(m[1])...)
		usage, _, _ := strings.Cut(page, "\n")
		now.add("tickhall "+m[1], strings.TrimSuffix(usage, " [flags]"))
		for _, f := range flags.FindAllStringSubmatch(page, -1) {
			now.add(m[1]+" --"+f[2], strings.TrimSpace(f[1]+" "+f[3]))
		}
	}
	// The help is itself part of the manual, so all of it counts as shown.
	keep(t, "help.txt", now, func(_ string, all api) api { return all })
}

func TestTheAPICheckWantsAnUpgradeStepForEachBreak(t *testing.T) {
	released := shownIn("`sim.Spawn` and `w.Tick()`", api{"sim.Spawn": "func()", "sim.World.Tick": "func() int", "sim.Hidden": "var"})
	removed, changed := api{"sim.World.Tick": "func() int"}, api{"sim.Spawn": "func(int)", "sim.World.Tick": "func() int"}
	const next = "# Changelog\n\n## Unreleased\n"
	for name, c := range map[string]struct {
		now       api
		changelog string
		want      string
	}{
		"an addition, and a name that was never shown": {api{"sim.Spawn": "func()", "sim.World.Tick": "func() int", "sim.New": "var"}, next, ""},
		"a removal":                          {removed, next, "`sim.Spawn` is gone"},
		"a removal with its step":            {removed, next + "\n### Upgrading\n- Replace `sim.Spawn`.\n", ""},
		"a removal that is only mentioned":   {removed, next + "- `sim.Spawn`\n\n### Upgrading\n", "`sim.Spawn` is gone"},
		"a step for a longer name":           {removed, next + "\n### Upgrading\n- `sim.SpawnAll`\n", "`sim.Spawn` is gone"},
		"a step that is an older release's":  {removed, next + "\n## 0.2\n\n### Upgrading\n- `sim.Spawn`\n", "`sim.Spawn` is gone"},
		"an internal type":                   {api{"sim.Spawn": "func(internal/engine.Match)", "sim.World.Tick": "func() int"}, next + "- `sim.Spawn`\n", "`sim.Spawn` shows users"},
		"a change":                           {changed, next, "`sim.Spawn` changed"},
		"a change that the changelog covers": {changed, next + "- `sim.Spawn` takes a count.\n", ""},
	} {
		got := strings.Join(breaks(released, c.now, c.changelog), "\n")
		if (got == "") != (c.want == "") || !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
