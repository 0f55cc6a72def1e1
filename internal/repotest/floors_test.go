package repotest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/tickhall/tickhall/"
	root   = "../.."
)

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// imports gives each package's direct imports on this system, without its tests'. The module's own
// packages are named from its root, with a slash in front.
func imports(t *testing.T) map[string][]string {
	t.Helper()
	all := map[string][]string{}
	list := run(t, root, "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	for line := range strings.Lines(strings.ReplaceAll(list, module, "/")) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	if len(all["/sim"]) == 0 {
		t.Fatalf("go list gave:\n%s", list)
	}
	return all
}

func under(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(f string) bool { return pkg == f || strings.HasPrefix(pkg, f+"/") })
}

func TestAFloorImportsOnlyThoseBelowIt(t *testing.T) {
	floors := []string{"/entity", "/internal", "/sim", "/rooms", "/net", "/cmd"}
	floor := func(pkg string) int { return slices.IndexFunc(floors, func(f string) bool { return under(pkg, f) }) }
	for pkg, deps := range imports(t) {
		if floor(pkg) < 0 && !under(pkg, "/docs") {
			t.Errorf("%s is on no floor", pkg)
		}
		for _, dep := range deps {
			own := strings.HasPrefix(dep, "/")
			switch {
			case floor(pkg) >= 0 && floor(dep) > floor(pkg):
				t.Errorf("%s imports %s, from a floor above it", pkg, dep)
			case pkg == "/sim/collide" && own && !under(dep, "/entity"):
				t.Errorf("%s imports %s, and may import only entity", pkg, dep)
			case under(pkg, "/sim/games", "/docs") && strings.Contains(dep, "/internal") && own:
				t.Errorf("%s imports %s, which is not public", pkg, dep)
			case under(dep, "/sim/games") && !under(pkg, "/cmd/tickhall", "/cmd/bench"):
				t.Errorf("%s imports the game %s", pkg, dep)
			case strings.Contains(dep, "box2d") && pkg != "/sim/rigid":
				t.Errorf("%s imports box2d, which only sim/rigid may", pkg)
			}
		}
	}
}

func TestTheSimulationImportsNoClockIOOrGlobalRandomness(t *testing.T) {
	pure := []string{
		"bytes", "cmp", "crypto/sha256", "embed", "encoding/binary", "encoding/hex", "encoding/json", "errors", "fmt", "iter",
		"maps", "math", "math/big", "math/bits", "reflect", "runtime/debug", "slices", "sort", "strconv", "strings",
		"sync", "unicode", "unicode/utf16", "unicode/utf8", "unsafe", "github.com/zeebo/xxh3", "github.com/ByteArena/box2d",
	}
	// Levels and other assets are decoded from bytes and files that the game hands in.
	decoders := []string{
		"compress/flate", "compress/gzip", "compress/zlib", "encoding/base64", "encoding/xml", "io", "io/fs", "path",
		"github.com/klauspost/compress/zstd", "golang.org/x/text/encoding/unicode", "golang.org/x/text/transform",
	}
	for pkg, deps := range imports(t) {
		if !under(pkg, "/entity", "/sim", "/internal/engine", "/internal/schema", "/internal/state") || under(pkg, "/sim/replay", "/sim/simtest") {
			continue
		}
		for _, dep := range deps {
			if !strings.HasPrefix(dep, "/") && !slices.Contains(pure, dep) && (!slices.Contains([]string{"/sim", "/sim/tiled", "/internal/engine"}, pkg) || !slices.Contains(decoders, dep)) {
				t.Errorf("%s imports %s, which is not known to be free of clocks, I/O and global random numbers", pkg, dep)
			}
		}
	}
}

// What the core imports of the project is held to the same list, so nothing gets in by way of another package.
func TestARoomsCoreImportsNoClockLockStoreOrSocket(t *testing.T) {
	all := imports(t)
	banned := []string{"time", "context", "sync", "os", "io/fs", "net", "syscall", "log", "math/rand", "crypto/rand", "/internal/storage", "/internal/socket", "/internal/thlog", "/rooms"}
	if len(all["/rooms/internal/play"]) == 0 {
		t.Fatal("there is no core")
	}
	for todo := []string{"/rooms/internal/play"}; len(todo) > 0; todo = todo[1:] {
		for _, dep := range all[todo[0]] {
			// A shared table of types is filled under a lock, and never waits for anything else.
			if cache := dep == "sync" && todo[0] != "/rooms/internal/play"; under(dep, banned...) && !cache {
				t.Errorf("%s imports %s", todo[0], dep)
			} else if strings.HasPrefix(dep, "/") {
				todo = append(todo, dep)
			}
		}
	}
}
