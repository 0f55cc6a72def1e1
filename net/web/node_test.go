//go:build !race

package web_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tickhall/tickhall/cmd/cli"
	"github.com/tickhall/tickhall/net/web/testdata/gallery"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/blobs"
	"github.com/tickhall/tickhall/sim/games/brawl"
	"github.com/tickhall/tickhall/sim/games/tanks"
	"github.com/tickhall/tickhall/sim/games/yard"
)

// binaryVariable tells the Node tests where the tickhall command is, and this test binary to be that command.
const binaryVariable = "TICKHALL_TEST_BINARY"

func builtInGames() []*sim.Game {
	return []*sim.Game{arena.Game(), blobs.Game(), brawl.Game(), brawl.Version1(), yard.Game(), tanks.Game()}
}

func TestMain(m *testing.M) {
	if os.Getenv(binaryVariable) != "" {
		games := builtInGames()
		if os.Getenv("TICKHALL_TEST_GALLERY") != "" {
			games = append(games, gallery.Game())
		}
		cli.Main(cli.App{Name: "tickhall", Games: games})
	}
	os.Exit(m.Run())
}

// TestNode runs each file of TypeScript tests. Those named *.browser.test.ts drive Chromium.
func TestNode(t *testing.T) {
	for _, program := range []string{"node", "npm"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("the TypeScript tests need Node 20 or later: %v", err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	installPackages(t)
	touch(t, "src", "test", "../../docs/cocos.md", "../../testdata/vectors", "../../docs/tutorial", "../../cmd/cli/internal/scaffold/coins")
	run(t, nil, "npx", "--no", "--", "tsc", "-p", "test")

	var modules sync.Once
	buildModules := func(t *testing.T) {
		for _, game := range []*sim.Game{arena.Game(), blobs.Game(), brawl.Game(), yard.Game(), tanks.Game()} {
			buildModule(t, game, "br")
		}
	}

	files, _ := filepath.Glob("test/*.test.ts")
	if len(files) == 0 {
		t.Fatal("there are no tests in test/")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".test.ts"), func(t *testing.T) {
			env := []string{binaryVariable + "=" + self}
			if strings.HasSuffix(file, ".browser.test.ts") {
				env = append(env, "TICKHALL_TEST_CHROMIUM="+findChromium(t))
				modules.Do(func() { buildModules(t) })
			}
			if _, err := exec.LookPath("nats-server"); err != nil && (strings.Contains(file, "viewer") || strings.Contains(file, "tools")) {
				t.Skipf("the viewer and the monitor are tested on a cluster too, which needs nats-server: %v", err)
			}
			run(t, env, "node", "--test-reporter=spec", "test/run.mjs", file)
		})
	}
}

func run(t testing.TB, env []string, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	t.Logf("%s", out)
	return out
}

func installPackages(t testing.TB) {
	t.Helper()
	lock, err := os.Stat("package-lock.json")
	if err != nil {
		t.Fatal(err)
	}
	if installed, err := os.Stat("node_modules/.package-lock.json"); err != nil || installed.ModTime().Before(lock.ModTime()) {
		run(t, nil, "npm", "ci", "--no-audit", "--no-fund")
	}
}

// touch looks at the files that only Node reads, so that go test does not reuse a result after they change.
func touch(t *testing.T, folders ...string) {
	t.Helper()
	for _, folder := range folders {
		err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err == nil {
				_, err = os.Stat(path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{
		os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome", "chrome",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
		`C:\Program Files\Google\Chrome\Application\chrome.exe`,
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("the browser tests need Chromium or Chrome: put it on PATH, or set CHROMIUM to its path")
	return ""
}
