//go:build unix && !race

package repotest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// guides are the pages whose every block is checked, each with the folder that its code comes from.
var guides = map[string]string{
	"README.md":        "cmd/cli/internal/scaffold/coins",
	"docs/tutorial.md": "docs/tutorial",
}

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// sourceFiles lists the checkout's files from its root, without what tools and servers leave in it.
func sourceFiles(t *testing.T) (files []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && slices.Contains([]string{".git", ".build", "node_modules", "tickhall-data"}, d.Name()):
			return fs.SkipDir
		case d.Type().IsRegular() && path != ".git" && path != "tickhall":
			files = append(files, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTheGuidesShowRealCode(t *testing.T) {
	for page, folder := range guides {
		shown := map[string]bool{}
		for _, block := range fenced.FindAllStringSubmatch(read(t, root, page), -1) {
			language, code := block[1], block[2]
			if language == "sh" {
				continue
			}
			shown[language] = true
			files, _ := filepath.Glob(filepath.Join(root, folder, "*."+language))
			rules, _ := filepath.Glob(filepath.Join(root, folder, "rules", "*."+language))
			if !slices.ContainsFunc(append(files, rules...), func(file string) bool { return strings.Contains("\n"+read(t, file), "\n"+code) }) {
				t.Errorf("%s shows lines that are in no %s/*.%s:\n%s", page, folder, language, code)
			}
		}
		if !shown["go"] || !shown["js"] {
			t.Errorf("%s should show Go and JavaScript, and shows %v", page, shown)
		}
	}
}
