package modules

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/engine"
)

// A Release is a build of the running program from its source, with its games' modules inside.
type Release struct {
	// Games must not be empty.
	Games []*engine.Info
	// Output is the program's file, or a folder for it if it ends in a slash.
	Output string
	// Target is a system and a CPU, such as "linux/arm64", or "" for this machine.
	Target string
	// Flags go to "go build", after those that every release gets.
	Flags []string
	// Built is told of each module.
	Built func(game *engine.Info, m Module)
}

const embedFile = `package main

import (
	tickhallembed "embed"

	tickhallmodule %q
)

//go:embed %s
var tickhallModules tickhallembed.FS

// This is a variable and no init function, so that it comes before any of those.
var _ = tickhallmodule.Embed(tickhallModules)
`

// Build writes the program, and nothing into its source folders.
func (r Release) Build(ctx context.Context) error {
	source, err := findSource(ctx, r.Games[0].Origin, running())
	if err != nil {
		return fmt.Errorf(`%w: in your game's folder, run "go run . build"`, err)
	}
	// From here on, the current folder decides what is built, as it does for "go build".
	source.dir = "."
	found, err := source.list(ctx, nil, "-find", source.tags(), source.info.Path)
	if err != nil || found[0].Module == nil || !found[0].Module.Main {
		return fmt.Errorf(`this command builds %s again, whose source is not in this folder: in your game's folder, run "go run . build"`, source.info.Path)
	}
	work, err := os.MkdirTemp("", "tickhall-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	files, err := r.modules(ctx, source)
	if err != nil {
		return err
	}
	replace := map[string]string{}
	for name, data := range files {
		replace[filepath.Join(found[0].Dir, name)] = filepath.Join(work, name)
		err = errors.Join(err, os.WriteFile(filepath.Join(work, name), data, 0o600))
	}
	flag, overlayErr := overlay(work, replace)
	if err = errors.Join(err, overlayErr); err != nil {
		return err
	}
	// Another system may need packages that this one has never fetched.
	env := []string{"GOPROXY=" + os.Getenv("GOPROXY")}
	if system, cpu, ok := strings.Cut(r.Target, "/"); ok {
		env = append(env, "GOOS="+system, "GOARCH="+cpu)
	}
	// Without fused multiply-add, logs with rigid bodies replay alike on every CPU.
	args := []string{"build", "-trimpath", "-gcflags=all=-d=fmahash=qn", source.tags(), flag, "-o", r.Output}
	_, err = source.goCommand(ctx, env, slices.Concat(args, r.Flags, []string{source.info.Path})...)
	return err
}

// modules gives the files to add to the main package.
func (r Release) modules(ctx context.Context, source *source) (map[string][]byte, error) {
	games := slices.DeleteFunc(slices.Clone(r.Games), func(g *engine.Info) bool { return !g.Predicts && !g.Lockstep })
	compressed := make([]chan Module, len(games))
	for i, info := range games {
		wasm, err := source.compile(ctx, info)
		if err != nil {
			return nil, fmt.Errorf("the module of %s: %w", info.Name, err)
		}
		compressed[i] = make(chan Module, 1)
		go func() { compressed[i] <- compressForRelease(wasm) }()
	}
	files := map[string][]byte{}
	var names []string
	for i, info := range games {
		m := <-compressed[i]
		r.Built(info, m)
		for name, data := range m.files(fileName(info)) {
			files[name], names = data, append(names, name)
		}
	}
	if len(files) > 0 {
		slices.Sort(names)
		files["tickhall_modules.go"] = fmt.Appendf(nil, embedFile, hostPackage, strings.Join(names, " "))
	}
	return files, nil
}

// compressForRelease keeps its slow work in the cache, for the build for the next target.
func compressForRelease(wasm []byte) Module {
	key := sumOf(wasm)
	m, err := readCached(key)
	if err != nil {
		m = compress(wasm, releaseQuality)
		_ = writeCached(key, m) // Without a cache, the next build takes as long as this one.
	}
	return m
}
