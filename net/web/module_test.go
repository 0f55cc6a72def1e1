//go:build !race

package web_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/modules"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// buildModule gives the size of a game's module on the wire, or 0 if it has none. The tests' servers are
// this same program, so they find it in the cache.
func buildModule(t testing.TB, game *sim.Game, coding string) int {
	t.Helper()
	rules, err := engine.RulesOf(game)
	if err != nil {
		t.Fatal(err)
	}
	s := modules.NewServer([]*engine.Info{rules.Info()}, slog.New(slog.NewTextHandler(t.Output(), nil)))
	defer s.Close()
	req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("/modules/%s/%d.wasm", game.Name(), game.Version()), nil)
	req.Header.Set("Accept-Encoding", coding)
	for s.Has(req.URL.Path) {
		res := httptest.NewRecorder()
		if s.ServeHTTP(res, req); res.Code == http.StatusOK {
			return res.Body.Len()
		} else if res.Code != http.StatusAccepted {
			t.Fatalf("%s gives %d", req.URL.Path, res.Code)
		}
	}
	return 0
}

func TestArenasModuleIsSmall(t *testing.T) {
	if size := buildModule(t, arena.Game(), "br"); size == 0 || size > 1_400_000 {
		t.Errorf("the module is %d bytes on the wire, and may be 1.4 MB", size)
	}
}

// BenchmarkModule plays for 15 seconds under Node, whatever the count.
func BenchmarkModule(b *testing.B) {
	b.ReportMetric(float64(buildModule(b, arena.Game(), "br")), "brotli-bytes")
	b.ReportMetric(float64(buildModule(b, arena.Game(), "gzip")), "gzip-bytes")
	self, err := os.Executable()
	if err != nil {
		b.Fatal(err)
	}
	installPackages(b)
	out := run(b, []string{binaryVariable + "=" + self}, "node", "test/run.mjs", "test/module.bench.ts")
	var figures map[string]float64
	if err := json.Unmarshal(regexp.MustCompile(`\{"ms/frame.*\}`).Find(out), &figures); err != nil {
		b.Fatalf("%v in:\n%s", err, out)
	}
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
	b.ReportMetric(0, "ns/op")
}
