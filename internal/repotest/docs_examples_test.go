//go:build unix && !race

package repotest

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/testbed"
)

// examples gives, for a page's first blocks of Go, the test file that runs each.
var examples = map[string][]string{
	"games.md":       {"docs/examples/games_test.go", "docs/examples/games_test.go"},
	"determinism.md": {"docs/examples/determinism_test.go", "docs/examples/determinism_test.go"},
	"interest.md":    {"docs/examples/interest_test.go"},
	"collision.md":   {"docs/examples/collision_test.go", "sim/collide/example_test.go"},
	"physics.md":     {"docs/examples/physics_test.go"},
	"grid.md":        {"sim/grid_example_test.go"},
	"rooms.md":       {"docs/examples/rooms_test.go", "rooms/example_test.go"},
	"go-client.md":   {"net/client/example_test.go"},
}

var indentation = regexp.MustCompile(`(?m)^\t+`)

func TestThePagesBeginWithTestedCode(t *testing.T) {
	for page, files := range examples {
		for _, block := range fenced.FindAllStringSubmatch(read(t, root, "docs", page), -1) {
			if block[1] != "go" || len(files) == 0 {
				continue
			}
			source := indentation.ReplaceAllString(read(t, root, files[0]), "")
			for paragraph := range strings.SplitSeq(indentation.ReplaceAllString(block[2], ""), "\n\n") {
				if !strings.Contains(source, "\n"+paragraph) {
					t.Errorf("%s shows lines that are not in %s:\n%s", page, files[0], paragraph)
				}
			}
			files = files[1:]
		}
		if len(files) > 0 {
			t.Errorf("%s shows nothing of %v", page, files)
		}
	}
}

// commandsOn gives the arguments of each tickhall command in a page's first block of shell.
func commandsOn(t *testing.T, page string) (commands [][]string) {
	t.Helper()
	_, block, _ := strings.Cut(read(t, root, "docs", page), "```sh\n")
	block, _, _ = strings.Cut(block, "```")
	for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", "")) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 && words[0] == "tickhall" {
			commands = append(commands, words[1:])
		}
	}
	if len(commands) == 0 {
		t.Fatalf("%s begins with no command", page)
	}
	return commands
}

func TestThePagesBeginWithCommandsThatWork(t *testing.T) {
	program := filepath.Join(t.TempDir(), "tickhall")
	run(t, root, "go", "build", "-o", program, "./cmd/tickhall")

	// serve starts a page's servers, and returns what moves its other commands to their ports.
	serve := func(t *testing.T, commands [][]string, nats string) *strings.Replacer {
		t.Helper()
		swaps := []string{"nats://127.0.0.1:4222", nats}
		for _, port := range []string{"7360", "7361", "7370", "7371"} {
			swaps = append(swaps, "127.0.0.1:"+port, testbed.FreeAddr(t))
		}
		moved := strings.NewReplacer(swaps...)
		t.Setenv("TICKHALL_ADDR", moved.Replace("127.0.0.1:7360"))
		t.Setenv("TICKHALL_ADMIN_ADDR", moved.Replace("127.0.0.1:7361"))
		t.Setenv("TICKHALL_URL", moved.Replace("ws://127.0.0.1:7360/ws"))
		for _, args := range commands {
			args = strings.Fields(moved.Replace(strings.Join(args, " ")))
			startServing(t, program, append(args, "--data", t.TempDir())...)
		}
		return moved
	}

	t.Run("server.md and bots.md", func(t *testing.T) {
		serve(t, commandsOn(t, "server.md"), "")
		for _, args := range commandsOn(t, "bots.md") {
			run(t, root, program, append(args, "--duration", "500ms")...)
		}
	})
	t.Run("cluster.md", func(t *testing.T) {
		commands := commandsOn(t, "cluster.md")
		last := len(commands) - 1
		moved := serve(t, commands[:last], testbed.StartNATS(t, 1).URL())
		run(t, root, program, strings.Fields(moved.Replace(strings.Join(commands[last], " "))+" --duration 500ms")...)
	})
}
