//go:build unix && !race

package csharp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tickhall/tickhall/internal/csharpgen"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/net/internal/conformance"
)

// work is a copy of this folder, so that builds leave nothing in the checkout.
var work string

func TestMain(m *testing.M) {
	var err error
	if work, err = os.MkdirTemp("", "tickhall-csharp"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(work)
	m.Run()
}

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

func write(t testing.TB, dir, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// command keeps .NET from the user's own folders and the network, and from leaving build servers behind.
func command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "DOTNET_CLI_HOME="+filepath.Join(work, "home"), "NUGET_PACKAGES="+filepath.Join(work, "packages"),
		"DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true", "DOTNET_GENERATE_ASPNET_CERTIFICATE=false",
		"DOTNET_NOLOGO=1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", "DOTNET_CLI_USE_MSBUILD_SERVER=0", "MSBUILDDISABLENODEREUSE=1",
		"UseSharedCompilation=false", "NuGetAudit=false", "UseAppHost=false")
	return cmd
}

// run gives a program's output. A short-lived .NET program is quicker for never optimising.
func run(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	cmd := command(dir, program, args...)
	cmd.Env = append(cmd.Env, "DOTNET_TieredPGO=0", "DOTNET_TC_BackgroundWorkerTimeoutMs=0", "DOTNET_TC_CallCounting=0", "DOTNET_gcServer=0", "DOTNET_gcConcurrent=0")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

var (
	building sync.Once
	built    bool
	// tickhall is the command, with the built-in games.
	tickhall string
)

// build packs the library and compiles the tests, once. Warnings, the analyzers' and the formatter's too, are errors.
func build(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("dotnet"); err != nil {
		t.Skip("needs the .NET 8 SDK on PATH: micromamba create -p DIR -c conda-forge dotnet-sdk=8, and then DIR/lib/dotnet")
	}
	building.Do(func() {
		must(t, os.CopyFS(work, os.DirFS(".")))
		tickhall = conformance.Build(t, work)
		for _, game := range append(conformance.Games, "script") {
			generate(t, "", run(t, work, tickhall, "types", "--json", "--game", game))
		}
		generate(t, "", read(t, "Tests/odd.json"))
		for name, file := range vectors(t) {
			var vector struct{ Schema json.RawMessage }
			must(t, json.Unmarshal([]byte(read(t, file)), &vector))
			generate(t, name, string(vector.Schema))
		}
		blocks := manual(t)
		write(t, work, "Tests/Manual.g.cs", "using Tickhall; using Tickhall.Games; using Tickhall.Unity; using UnityEngine;\n"+
			"namespace Manual { static class Predicting { static void Run(Room room) {\n"+blocks[1]+"} }\n"+blocks[2]+"}")
		run(t, work, "dotnet", "pack", "Tickhall.csproj", "--output", "feed")
		run(t, work, "dotnet", "build", "Tests", "--configuration", "Release", "--output", "out")
		built = true
	})
	if !built {
		t.Fatal("the build failed")
	}
}

// manual gives the page's code: a whole program, and two parts that are compiled with the tests.
func manual(t testing.TB) (blocks []string) {
	for _, block := range regexp.MustCompile("(?s)```csharp\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/csharp.md"), -1) {
		blocks = append(blocks, block[1])
	}
	if len(blocks) != 3 {
		t.Fatalf("the manual has %d blocks of C#, and these tests know 3", len(blocks))
	}
	return blocks
}

// generate gives the tests a game's types and its schema, under another name if there is one.
func generate(t testing.TB, name, text string) {
	var game schema.Game
	must(t, json.Unmarshal([]byte(text), &game))
	if name != "" {
		game.Name = name
	}
	compact, err := json.Marshal(game)
	must(t, err)
	write(t, work, game.Name+".json", string(compact))
	write(t, work, "Tests/"+game.Name+".g.cs", csharpgen.Source(&game))
}

func vectors(t testing.TB) map[string]string {
	folder, err := filepath.Abs("../../testdata/vectors")
	must(t, err)
	files, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	if len(files) == 0 {
		t.Fatalf("%s has no vectors", folder)
	}
	named := map[string]string{}
	for _, file := range files {
		named[fmt.Sprint("zoo ", strings.TrimSuffix(filepath.Base(file), ".json"))] = file
	}
	return named
}

const tests = "out/Tickhall.Tests.dll"
