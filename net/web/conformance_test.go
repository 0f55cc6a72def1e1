//go:build unix && !race

package web_test

import (
	"os/exec"
	"testing"

	"github.com/tickhall/tickhall/net/internal/conformance"
)

// TestConformance leaves out live play, which the browser tests cover.
func TestConformance(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skipf("the TypeScript tests need Node 20 or later: %v", err)
	}
	installPackages(t)
	touch(t, "src", "test")
	conformance.Run(t, conformance.Start(t, exec.Command("node", "test/run.mjs", "test/support/driver.ts")), 0)
}
