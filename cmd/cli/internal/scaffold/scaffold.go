// Package scaffold writes a small working game as a module of its own.
// The game is the package coins beside it, so that it is built and tested like any other.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

//go:embed coins
var template embed.FS

// ErrOccupied means that the folder has something in it already.
var ErrOccupied = errors.New("is not an empty folder: name a new one")

var notInModulePath = regexp.MustCompile(`[^a-z0-9]+`)

// Write puts the game into dir, which must be new or empty, and has it use Tickhall from source.
func Write(dir string, source Source) error {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s %w", dir, ErrOccupied)
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	game, err := fs.Sub(template, "coins")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, game); err != nil {
		return err
	}
	// The dot keeps the path apart from the standard library's, whatever the folder is called.
	name := strings.Trim(notInModulePath.ReplaceAllString(strings.ToLower(filepath.Base(abs)), "-"), "-")
	if name == "" {
		name = "game"
	}
	mod := fmt.Sprintf("module example.com/%s\n\ngo 1.26.0\n\nrequire %s %s\n", name, module, source.version)
	files := map[string]string{".gitignore": "/tickhall-data/\n/" + name + "\n"}
	if files["main.go"], err = mainFile("example.com/" + name); err != nil {
		return err
	}
	if source.dir != "" {
		mod += fmt.Sprintf("\nreplace %s => %s\n", module, strconv.Quote(filepath.ToSlash(source.dir)))
		sums, err := os.ReadFile(filepath.Join(source.dir, "go.sum"))
		if err != nil {
			return err
		}
		files["go.sum"] = string(sums)
	}
	files["go.mod"] = mod
	for file, text := range files {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// mainFile gives the template's main.go, importing the rules of the new module.
func mainFile(path string) (string, error) {
	text, err := template.ReadFile("coins/main.go")
	if err == nil {
		text, err = format.Source(bytes.ReplaceAll(text, []byte(module+"/cmd/cli/internal/scaffold/coins"), []byte(path)))
	}
	return string(text), err
}

// Tidy completes the game's go.mod and go.sum.
func Tidy(ctx context.Context, dir string) error {
	private, _ := exec.CommandContext(ctx, "go", "env", "GONOSUMDB").Output() // With no Go, the next command says so.
	cmd := exec.CommandContext(ctx, "go", "mod", "tidy")
	// The public checksum database knows only published modules.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GONOSUMDB="+module+","+strings.TrimSpace(string(private)))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("the game is written, but \"go mod tidy\" failed: %w\n%sWith Go 1.26 or later on PATH, run it in %s", err, out, dir)
	}
	return nil
}
