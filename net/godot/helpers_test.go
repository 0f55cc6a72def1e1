//go:build unix && !race

package godot_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/gdscript"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/testbed"
)

const vectors = "../../testdata/vectors"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(text), 0o666))
}

func absolute(t testing.TB, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

// needGodot also keeps Godot's settings and logs out of the user's home.
func needGodot(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("godot"); err != nil {
		t.Skipf("these tests need Godot 4.6 as \"godot\" on PATH: %v", err)
	}
	t.Setenv("XDG_DATA_HOME", t.TempDir())
}

// A project is the folder of a Godot project.
type project string

func (p project) path(name string) string { return filepath.Join(string(p), name) }

func (p project) flags(more ...string) []string {
	return append([]string{"--headless", "--no-header", "--max-fps", "60", "--path", string(p)}, more...)
}

// faults matches an error in a script, a failed check, and objects that hold each other at the exit.
var faults = regexp.MustCompile(`SCRIPT ERROR|FAULT|leaked at exit|still in use at exit`)

// try runs Godot to its end.
func (p project) try(t testing.TB, flags ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*testbed.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "godot", p.flags(flags...)...)
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+t.TempDir(), "XDG_CACHE_HOME="+t.TempDir())
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (p project) run(t testing.TB, flags ...string) string {
	t.Helper()
	out, err := p.try(t, flags...)
	if err != nil || faults.MatchString(out) {
		t.Fatalf("godot %s: %v\n%.6000s", flags, err, out)
	}
	return out
}

// suite runs a script of tests, all of which must reach their end.
func (p project) suite(t *testing.T, script, argument string) {
	t.Helper()
	out := p.run(t, "--script", script, "--", argument)
	if ran, want := strings.Count(out, "ran test_"), strings.Count(read(t, script), "\nfunc test_"); ran != want {
		t.Errorf("%d of %d tests ran:\n%s", ran, want, out)
	}
}

// play runs a project's main scene until it prints something.
func (p project) play(t *testing.T, want string) {
	t.Helper()
	game := testbed.Start(t, "the project", "godot", p.flags()...)
	testbed.Until(t, func() error {
		if out := game.Output(); !strings.Contains(out, want) && !strings.Contains(out, "ERROR") {
			return os.ErrDeadlineExceeded
		}
		return nil
	})
	if out := game.Output(); strings.Contains(out, "ERROR") {
		t.Error(out)
	}
}

// copyProject copies the add-on, the demo and the tests, so that Godot's cache stays out of the checkout.
// It adds the types of the vectors' games and of one with awkward names.
func copyProject(t testing.TB) project {
	t.Helper()
	p := project(t.TempDir())
	for _, folder := range []string{"addons", "demo", "test"} {
		must(t, os.CopyFS(p.path(folder), os.DirFS(folder)))
	}
	must(t, os.Remove(p.path("test/.gdignore")))
	write(t, p.path("project.godot"), read(t, "project.godot"))
	generate := func(name string, game *schema.Game) {
		game.Name = name
		write(t, p.path("test/types/"+name+".gd"), gdscript.Types(game, func(*schema.Field) []string { return nil }))
	}
	var odd schema.Game
	must(t, json.Unmarshal([]byte(read(t, "test/odd.json")), &odd))
	generate("odd", &odd)
	files, err := filepath.Glob(vectors + "/*.json")
	must(t, err)
	for _, file := range files {
		var vector struct{ Schema schema.Game }
		must(t, json.Unmarshal([]byte(read(t, file)), &vector))
		generate(strings.TrimSuffix(filepath.Base(file), ".json"), &vector.Schema)
	}
	return p
}

func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}
