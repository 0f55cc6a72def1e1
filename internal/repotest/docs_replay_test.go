//go:build unix && !race

package repotest

import (
	"strings"
	"testing"
)

// The tutorial's commands are run, and its test with them.
func TestTheReplayPageOpensWithTheTutorialsExample(t *testing.T) {
	example, _, _ := strings.Cut(read(t, root, "docs/replay.md"), "\n## Find the match")
	tutorial := strings.ReplaceAll(read(t, root, "docs/tutorial.md"), "\n+", "\n")
	blocks := fenced.FindAllStringSubmatch(example, -1)
	for _, block := range blocks {
		for line := range strings.Lines(block[2]) {
			if !strings.Contains(tutorial, line) {
				t.Errorf("the tutorial lacks %q", line)
			}
		}
	}
	if len(blocks) == 0 {
		t.Error("the page opens with no example")
	}
}
