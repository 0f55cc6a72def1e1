package modules

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/engine"
)

const (
	project     = "github.com/tickhall/tickhall"
	hostPackage = project + "/net/module"
	// buildTag is set in a module's build: see engine.InModule.
	buildTag = "tickhall_module"
)

// A WASI reactor needs a few lines of glue, which stay the same from one Go version to the next.
var wasmTarget = []string{"GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"}

const mainFile = `package main

import (
	rules %q

	%q
)

func init() { module.Host(rules.%s()) }

func main() {}
`

// compile builds a game's module, without its private assets.
func (s *source) compile(ctx context.Context, info *engine.Info) ([]byte, error) {
	rules, err := s.constructor(ctx, info.Origin)
	if err != nil {
		return nil, err
	}
	packages, err := s.list(ctx, wasmTarget, "-e", "-deps", s.tags(buildTag), rules.ImportPath, hostPackage)
	if err != nil {
		return nil, err
	}
	if err := checkNoServer(packages); err != nil {
		return nil, err
	}
	if err := s.checkUnchanged(packages); err != nil {
		return nil, err
	}

	work, err := os.MkdirTemp("", "tickhall-module-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	main, output := filepath.Join(work, "main.go"), filepath.Join(work, "module.wasm")
	if err := os.WriteFile(main, fmt.Appendf(nil, mainFile, rules.ImportPath, hostPackage, rules.name), 0o600); err != nil {
		return nil, err
	}
	args := []string{"build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", s.tags(buildTag), "-o", output}
	// A step spends little time in the standard library, but for math/bits. Without inlining there, a module is 6% smaller.
	args = append(args, "-gcflags=std=-l", "-gcflags=math/bits=")
	if slices.Contains(strings.Split(rules.ImportPath, "/"), "internal") {
		// Only a package beside an internal one may import it.
		inside := filepath.Join(rules.Dir, buildTag, "main.go")
		flag, err := overlay(work, map[string]string{inside: main})
		if err != nil {
			return nil, err
		}
		args, main = append(args, flag), inside
	}
	if _, err := s.goCommand(ctx, wasmTarget, append(args, main)...); err != nil {
		return nil, err
	}
	// A file may have been saved during the build.
	if err := s.checkUnchanged(packages); err != nil {
		return nil, err
	}
	wasm, err := os.ReadFile(output)
	if err != nil {
		return nil, err
	}
	return wasm, erasePrivate(wasm, info.Assets)
}

// checkNoServer keeps hooks, and the keys and queries beside them, out of what every player downloads.
func checkNoServer(packages []goPackage) error {
	// A package comes after those that it imports, so the last is the game's own.
	for _, p := range slices.Backward(packages) {
		for _, imported := range p.Imports {
			if slices.Contains([]string{"/rooms", "/net/server", "/cmd/cli"}, strings.TrimPrefix(imported, project)) {
				return fmt.Errorf("%s imports %s, and players must not get the server's code: move what needs it to package main", p.ImportPath, imported)
			}
		}
	}
	return nil
}

// overlay gives the flag with which the go command sees each value's file at the path of its key.
func overlay(work string, files map[string]string) (flag string, err error) {
	text, err := json.Marshal(struct{ Replace map[string]string }{files})
	if err != nil {
		return "", err
	}
	file := filepath.Join(work, "overlay.json")
	return "-overlay=" + file, os.WriteFile(file, text, 0o600)
}
