package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"
)

const asCommand = "TICKHALL_VET_TEST_AS_COMMAND"

// TestMain lets the test binary stand in for the command, which saves building it.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

func TestAnalyzer(t *testing.T) {
	analysistest.Run(t, analysistest.TestData(), analyzer, "toy/game", "toy/server")
}

func TestCommandAloneAndUnderGoVet(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	const imports = "import (\"toy/help\"; \"" + module + "/sim\")\n\n"
	for name, text := range map[string]string{
		"go.mod":       "module toy\n\ngo 1.26\n\nrequire " + module + " v0.0.0\n\nreplace " + module + " => " + strconv.Quote(filepath.Join(analysistest.TestData(), "tickhall")),
		"help/help.go": "package help\n\nvar steps int\n\nfunc Count() { steps++ }\n",
		"good/good.go": "package good\n\n" + imports + "func Step(*sim.World) {}\n\nfunc Hook() { help.Count() }\n",
		"bad/bad.go":   "package bad\n\n" + imports + "func Step(*sim.World) { help.Count() }\n",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, command := range [][]string{{self}, {"go", "vet", "-vettool=" + self}} {
		vet := func(pkg string) (string, error) {
			cmd := exec.CommandContext(t.Context(), command[0], append(command[1:], pkg)...)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), asCommand+"=1", "GOFLAGS=") // With -v there, vet would name each package.
			out, err := cmd.CombinedOutput()
			return string(out), err
		}
		if out, err := vet("./good"); err != nil || out != "" {
			t.Errorf("%v on good code: %v\n%s", command, err, out)
		}
		if out, err := vet("./bad"); err == nil || !strings.Contains(out, "bad.go:5:30: help.Count reaches help.go:5, where the package variable steps") {
			t.Errorf("%v on bad code: %v\n%s", command, err, out)
		}
	}
}
