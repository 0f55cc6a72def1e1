//go:build unix && !race

package csharp_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/csharp"
	"github.com/tickhall/tickhall/net/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	build(t)
	conformance.RunWith(t, conformance.Start(t, command(work, "dotnet", tests, "Driver.Run")), tickhall, time.Minute)
}

func TestVectors(t *testing.T) {
	t.Parallel()
	build(t)
	for name, file := range vectors(t) {
		t.Run(name, func(t *testing.T) { run(t, work, "dotnet", tests, "Vectors.Play", file, name) })
	}
}

func serve(t *testing.T, program string) (url string) {
	addr := testbed.FreeAddr(t)
	conformance.Serve(t, program, addr, t.TempDir())
	return "ws://" + addr + "/ws"
}

// TestLibrary runs each public method of some classes in Tests. One with the parameter url gets a real server.
func TestLibrary(t *testing.T) {
	t.Parallel()
	build(t)
	for _, class := range []string{"Usage", "Drawing", "Speed"} {
		methods := regexp.MustCompile(`public static void (\w+)\((string url)?\)`).FindAllStringSubmatch(read(t, "Tests/"+class+".cs"), -1)
		if len(methods) == 0 {
			t.Errorf("%s has no tests", class)
		}
		for _, method := range methods {
			t.Run(method[1], func(t *testing.T) {
				args := []string{tests, class + "." + method[1]}
				if method[2] != "" {
					args = append(args, serve(t, tickhall))
				}
				run(t, work, "dotnet", args...)
			})
		}
	}
}

const (
	usualURL = "ws://localhost:7360/ws"
	// The analyzers take half of a build's time, and have seen the library already.
	unanalyzed = "--property:RunAnalyzers=false"
)

func TestTheManualsExampleRunsFromThePackage(t *testing.T) {
	t.Parallel()
	build(t)
	example := manual(t)[0]
	if n := strings.Count(example, "\n"); n >= 30 || !strings.Contains(example, usualURL) {
		t.Fatalf("the example has %d lines, and should connect to %s in under 30", n, usualURL)
	}
	dir := filepath.Join(t.TempDir(), "player")
	run(t, work, "dotnet", "new", "console", "--no-restore", "--no-update-check", "--output", dir)
	write(t, dir, "nuget.config", read(t, "nuget.config"))
	run(t, dir, "dotnet", "add", "package", "Tickhall", "--source", filepath.Join(work, "feed"))
	write(t, dir, "Arena.cs", run(t, dir, tickhall, "types", "--lang", "csharp", "--game", "arena"))
	write(t, dir, "Program.cs", strings.Replace(example, usualURL, serve(t, tickhall), 1))
	out := run(t, dir, "dotnet", "run", unanalyzed)
	if !strings.Contains(out, "Ada is here") || !strings.Contains(out, "Ada is at (") || strings.Contains(out, "warning") {
		t.Errorf("the example printed:\n%s", out)
	}
}

func TestANewGamesClientTakesACoin(t *testing.T) {
	t.Parallel()
	build(t)
	dir := filepath.Join(t.TempDir(), "game")
	run(t, work, tickhall, "new", "--client", "csharp", dir)
	run(t, dir, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "game")
	game := filepath.Join(dir, "game")
	if run(t, dir, game, "types", "--lang", "csharp") != read(t, filepath.Join(dir, "client/Coins.cs")) {
		t.Error("the scaffold's Coins.cs is stale: generate it again")
	}
	write(t, dir, "nuget.config", read(t, "nuget.config"))
	if out := run(t, dir, "dotnet", "run", unanalyzed, "--project", "client", "--", serve(t, game), "1"); !strings.Contains(out, "has 1") || strings.Contains(out, "warning") {
		t.Errorf("the client printed:\n%s", out)
	}
}

func TestTheWebGLSocket(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("needs Node 20.10 or later on PATH")
	}
	build(t)
	run(t, work, "node", "--experimental-websocket", "Tests/webgl.mjs", serve(t, tickhall))
}

func TestTheUnityPackageIsWhole(t *testing.T) {
	guids := map[string]bool{}
	must(t, fs.WalkDir(csharp.Package, "Tickhall", func(path string, _ fs.DirEntry, err error) error {
		if of, isMeta := strings.CutSuffix(path, ".meta"); isMeta {
			_, err = os.Stat(of)
		} else if path != "Tickhall" && !strings.Contains(path, "~") {
			// Unity leaves a file with no .meta out of a package that comes from git.
			guid := regexp.MustCompile(`guid: [0-9a-f]{32}\n`).FindString(read(t, path+".meta"))
			if guid == "" || guids[guid] {
				t.Errorf("%s.meta needs a guid of its own", path)
			}
			guids[guid] = true
		}
		if strings.HasSuffix(path, ".cs") && regexp.MustCompile(`Reflection|Activator|Expressions|\bdynamic\b|MakeGeneric`).MatchString(read(t, path)) {
			t.Errorf("%s uses reflection or makes code, which IL2CPP may not compile", path)
		}
		return err
	}))
	build(t)
	if run(t, work, tickhall, "types", "--lang", "csharp", "--game", "brawl") != read(t, "Tickhall/Samples~/Brawl/Brawl.cs") {
		t.Error("the sample's Brawl.cs is stale: generate it again")
	}
}
