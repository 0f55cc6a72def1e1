//go:build unix && !race

package repotest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tickhall/tickhall/internal/testbed"
)

func checkout(t *testing.T) string {
	t.Helper()
	dir, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	b, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func startServing(t *testing.T, program string, args ...string) *testbed.Process {
	t.Helper()
	p := testbed.Start(t, "serve", program, args...)
	testbed.Until(t, func() error {
		if !strings.Contains(p.Output(), "Play:") {
			return fmt.Errorf("not serving: %s", p.Output())
		}
		return nil
	})
	return p
}

// serveAndReplay has a program serve rooms of bots, stop on SIGTERM, and verify the logs that it left.
func serveAndReplay(t *testing.T, program string, rooms, players int) {
	t.Helper()
	dir, addr := t.TempDir(), testbed.FreeAddr(t)
	server := startServing(t, program, "serve", "--addr", addr, "--admin-addr", "off", "--data", dir)
	var report struct{ Joined, Errors, Checks, Desyncs int }
	out := run(t, dir, program, "bots", "--url", "ws://"+addr+"/ws", "--json", "--duration", "3s",
		"--rooms", fmt.Sprint(rooms), "--players", fmt.Sprint(players))
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.Joined != rooms*players || report.Checks == 0 || report.Errors+report.Desyncs > 0 {
		t.Fatalf("the bots report %s (%v)", out, err)
	}
	if err := server.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if status, err := server.Wait(); status != 0 || err != nil {
		t.Fatalf("serve ended with %d, %v", status, err)
	}
	if out := run(t, dir, program, "replay", "verify", "--json", dir); strings.Count(out, `"ok":true`) != rooms {
		t.Fatalf("want %d good logs:\n%s", rooms, out)
	}
}

// wantModule has a program serve a game's module for browsers.
func wantModule(t *testing.T, program, game string) {
	t.Helper()
	addr := testbed.FreeAddr(t)
	server := startServing(t, program, "serve", "--addr", addr, "--admin-addr", "off", "--data", t.TempDir())
	for status := http.StatusAccepted; status == http.StatusAccepted; {
		res, err := http.Head("http://" + addr + "/modules/" + game + "/1.wasm")
		if err != nil {
			t.Fatal(err)
		}
		res.Body.Close()
		if status = res.StatusCode; status != http.StatusOK && status != http.StatusAccepted {
			t.Fatalf("the module of %s gives %s:\n%s", game, res.Status, server.Output())
		}
	}
}

// startGame does what a new user does, and returns the game's folder.
func startGame(t *testing.T, tickhall string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "My Game")
	run(t, filepath.Dir(dir), tickhall, "new", "My Game")
	if out := run(t, dir, "go", "test", "./..."); !strings.Contains(out, "ok  \texample.com/my-game/rules") {
		t.Fatalf("go test says:\n%s", out)
	}
	run(t, dir, "go", "build")
	serveAndReplay(t, filepath.Join(dir, "my-game"), 1, 3)
	wantModule(t, filepath.Join(dir, "my-game"), "coins")
	return dir
}

func TestANewGameWorksFromACheckout(t *testing.T) {
	tickhall := filepath.Join(t.TempDir(), "tickhall")
	run(t, root, "go", "build", "-o", tickhall, "./cmd/tickhall")
	dir := startGame(t, tickhall)

	if mod := read(t, dir, "go.mod"); !strings.Contains(mod, checkout(t)) {
		t.Errorf("go.mod does not point at the checkout:\n%s", mod)
	}
	if linked := run(t, dir, "go", "version", "-m", "my-game"); strings.Contains(linked, "box2d") || !strings.Contains(linked, "nats.go") {
		t.Errorf("the game should link NATS's client and not box2d:\n%s", linked)
	}
	for file, limit := range map[string]int{"rules/game.go": 80, "game.js": 40} {
		if n := strings.Count(read(t, dir, file), "\n"); n >= limit {
			t.Errorf("%s has %d lines, and a first game should take under %d", file, n, limit)
		}
	}

	for want, args := range map[string][]string{
		"is not an empty folder":        {"new", dir},
		"is not a checkout of Tickhall": {"new", filepath.Join(dir, "other"), "--source", dir},
	} {
		p := testbed.Start(t, "new", tickhall, args...)
		if status, _ := p.Wait(); status != 2 || !strings.Contains(p.Output(), want) {
			t.Errorf("%v ended with %d: %s", args, status, p.Output())
		}
	}
}

func TestAGameInAnotherModulePlaysOnThePublicAPI(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(root, "testdata/toy"))); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "go.sum"), []byte(read(t, root, "go.sum")), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, dir, "go", "mod", "edit", "-replace", strings.TrimSuffix(module, "/")+"="+checkout(t))
	if out := run(t, dir, "go", "run", "-mod=mod", ".", "data"); out != "the winner is \"ann\"\n" {
		t.Fatalf("the toy says %q", out)
	}
}
