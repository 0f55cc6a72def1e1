//go:build unix && !race

package godot_test

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/godot"
	"github.com/tickhall/tickhall/net/internal/conformance"
)

// TestGodot's parts share one import of the project and one build of the server.
func TestGodot(t *testing.T) {
	needGodot(t)
	program := conformance.Program(t)
	p := copyProject(t)
	for _, game := range conformance.Games {
		types := output(t, ".", program, "types", "--lang", "gdscript", "--game", game)
		if game != "arena" {
			write(t, p.path("test/types/"+game+".gd"), types)
		} else if types != read(t, "demo/arena_game.gd") {
			t.Error("demo/arena_game.gd is stale: write it again with \"tickhall types --lang gdscript --game arena\"")
		}
	}
	p.run(t, "--import")
	addr := testbed.FreeAddr(t)
	conformance.Serve(t, program, addr, t.TempDir())

	// The others run during the minute of play, which mostly waits.
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { t.Run("Conformance", func(t *testing.T) { conform(t, p, program) }) })
	t.Run("lint", func(t *testing.T) { lint(t, p) })
	t.Run("vectors", func(t *testing.T) { p.suite(t, "test/vectors.gd", absolute(t, vectors)) })
	t.Run("offline", func(t *testing.T) { p.suite(t, "test/offline.gd", absolute(t, "test/odd.json")) })
	t.Run("live", func(t *testing.T) { p.suite(t, "test/live.gd", "ws://"+addr+"/ws") })
	t.Run("manual", func(t *testing.T) { followManual(t, addr) })
	t.Run("new", func(t *testing.T) { playNewGame(t, program) })
}

func conform(t *testing.T, p project, program string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	driver := testbed.Start(t, "the driver", "godot", p.flags("--script", "test/driver.gd", "--", port)...)
	must(t, listener.SetDeadline(time.Now().Add(testbed.Patience)))
	conn, err := listener.Accept()
	must(t, err)
	defer conn.Close()
	conformance.RunWith(t, conformance.Attach(t, conn, conn), program, time.Minute)
	if out := driver.Output(); faults.MatchString(out) {
		t.Errorf("%.6000s", out[faults.FindStringIndex(out)[0]:])
	}
}

func lint(t *testing.T, p project) {
	p.run(t, "--script", "test/lint.gd")
	write(t, p.path("addons/tickhall/careless.gd"), "extends Node\nfunc f(x: Variant):\n\tvar unused := 1\n\tx.go()\n")
	out, err := p.try(t, "--script", "test/lint.gd")
	for _, want := range []string{"no static return type", "never used", "not present on the inferred type"} {
		if err == nil || !strings.Contains(out, want) {
			t.Errorf("a careless script gave %v, want an error with %q:\n%s", err, want, out)
		}
	}
}

// followManual puts the add-on and the manual's first example into an empty project.
func followManual(t *testing.T, addr string) {
	example := regexp.MustCompile("(?s)```gdscript\n(.*?)```").FindStringSubmatch(read(t, "../../docs/godot.md"))[1]
	if lines := strings.Count(example, "\n"); lines >= 30 {
		t.Errorf("the example has %d lines", lines)
	}
	p := project(t.TempDir())
	must(t, os.CopyFS(string(p), godot.Files))
	write(t, p.path("project.godot"), "config_version=5\n[application]\nrun/main_scene=\"res://main.tscn\"\n")
	write(t, p.path("main.gd"), strings.ReplaceAll(example, "localhost:7360", addr))
	write(t, p.path("main.tscn"), `[gd_scene format=3]
[ext_resource type="Script" path="res://main.gd" id="1"]
[node name="Main" type="Node2D"]
script = ExtResource("1")
`)
	p.run(t, "--import")
	p.play(t, "Ada is here")
}

func playNewGame(t *testing.T, program string) {
	dir := filepath.Join(t.TempDir(), "coins")
	output(t, ".", program, "new", "--client", "godot", "--source", absolute(t, "../.."), dir)
	output(t, dir, "go", "build", "-ldflags=-s -w", "-o", "coins")
	coins, p := filepath.Join(dir, "coins"), project(filepath.Join(dir, "godot"))
	if output(t, dir, coins, "types", "--lang", "gdscript") != read(t, p.path("coins_game.gd")) {
		t.Error("the new game's coins_game.gd is not what its \"types\" command writes")
	}
	addr := testbed.FreeAddr(t)
	conformance.Serve(t, coins, addr, t.TempDir())
	write(t, p.path("main.tscn"), strings.ReplaceAll(read(t, p.path("main.tscn")), "localhost:7360", addr))
	p.run(t, "--import")
	p.play(t, "Joined room")
}
