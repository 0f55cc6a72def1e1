package modules

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/tickhall/tickhall/internal/build"
)

// started is close to when "go run" last compared the program with its source.
var started = time.Now()

// errNoSource means that this machine cannot build modules for the program.
var errNoSource = errors.New("this program holds no module, and cannot build one here")

// A source is the folder in which the go command finds what the running program was built from.
type source struct {
	dir  string
	info *debug.BuildInfo
	// built is when the program was known to match the files.
	built time.Time
}

// findSource takes the calls that made a game, and the program's file as it was when it started.
func findSource(ctx context.Context, calls []build.Call, program executable) (*source, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, fmt.Errorf("%w: go is not on PATH", errNoSource)
	}
	info, ok := debug.ReadBuildInfo()
	if !ok || program.err != nil {
		return nil, fmt.Errorf("%w: it cannot tell how it was built", errNoSource)
	}
	s := &source{info: info, built: program.modified}
	// The go command keeps what it runs in a temporary folder, or in its cache with the time of an earlier build.
	byGoRun := strings.Contains(program.path, "go-build") || strings.HasSuffix(filepath.Dir(program.path), "-d")
	if byGoRun {
		s.built = started
	}
	inMain := slices.IndexFunc(calls, func(c build.Call) bool { return strings.HasPrefix(c.Function, "main.") })
	switch file := calls[max(inMain, 0)].File; {
	case info.Main.Sum != "":
		out, err := s.goCommand(ctx, nil, "mod", "download", "-json", info.Main.Path+"@"+info.Main.Version)
		var installed struct{ Dir string }
		if err != nil || json.Unmarshal(out, &installed) != nil {
			return nil, fmt.Errorf("%w: %s@%s is not in Go's module cache", errNoSource, info.Main.Path, info.Main.Version)
		}
		s.dir, s.built = installed.Dir, time.Time{}
	case filepath.IsAbs(file):
		s.dir = filepath.Dir(file)
	case byGoRun:
		s.dir = "."
	default:
		return nil, fmt.Errorf("%w: it was built with -trimpath, so it does not know where its source is", errNoSource)
	}
	if _, err := os.Stat(s.dir); err != nil {
		return nil, fmt.Errorf("%w: its source is not at %s", errNoSource, s.dir)
	}
	return s, nil
}

// goCommand runs go with the network off: a module needs only packages that the program was built from.
func (s *source) goCommand(ctx context.Context, env []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, slices.Concat(os.Environ(), []string{"GOPROXY=off"}, env), &stderr
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], cmp.Or(ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

// tags gives the flag for the program's own build tags and some more.
func (s *source) tags(more ...string) string {
	for _, setting := range s.info.Settings {
		if setting.Key == "-tags" {
			more = append(more, setting.Value)
		}
	}
	return "-tags=" + strings.Join(more, ",")
}

// A goPackage is what "go list" tells of one.
type goPackage struct {
	ImportPath, Dir              string
	Standard                     bool
	GoFiles, EmbedFiles, Imports []string
	Module                       *struct {
		Path, Version, Sum string
		Main               bool
	}
}

func (s *source) list(ctx context.Context, env []string, args ...string) (all []goPackage, err error) {
	out, err := s.goCommand(ctx, env, append([]string{"list", "-json=ImportPath,Dir,Standard,GoFiles,EmbedFiles,Imports,Module"}, args...)...)
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		all = append(all, goPackage{})
		err = decoder.Decode(&all[len(all)-1])
	}
	return all, err
}

// A constructor is an exported function that takes nothing and returns a game.
type constructor struct {
	goPackage
	name string
}

var errNoConstructor = errors.New(`its rules are not a package that a module can import: move them out of package main, ` +
	`into one with an exported function such as "func Game() *sim.Game", and call that`)

// constructor picks the outermost such function among the calls, since it may add to what the inner ones made.
func (s *source) constructor(ctx context.Context, calls []build.Call) (constructor, error) {
	for _, call := range slices.Backward(calls) {
		dot := strings.LastIndexByte(call.Function, '.')
		path, name := call.Function[:max(dot, 0)], call.Function[dot+1:]
		// A method or a closure has a second dot. The linker escapes those in the last part of a package's path.
		if path == "main" || !token.IsExported(name) || strings.Contains(filepath.Base(path), ".") || strings.HasSuffix(call.File, "_test.go") {
			continue
		}
		path, _ = url.PathUnescape(path)
		found, err := s.list(ctx, nil, "-find", s.tags(), path)
		if err != nil {
			return constructor{}, err
		}
		if returnsGame(filepath.Join(found[0].Dir, filepath.Base(call.File)), name) {
			return constructor{found[0], name}, nil
		}
	}
	return constructor{}, errNoConstructor
}

func returnsGame(file, function string) bool {
	parsed, _ := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution) // The compiler reports mistakes.
	return parsed != nil && slices.ContainsFunc(parsed.Decls, func(d ast.Decl) bool {
		f, ok := d.(*ast.FuncDecl)
		if !ok || f.Recv != nil || f.Name.Name != function || f.Type.Params.NumFields() > 0 || f.Type.Results.NumFields() != 1 {
			return false
		}
		_, pointer := f.Type.Results.List[0].Type.(*ast.StarExpr)
		return pointer
	})
}

// checkUnchanged refuses packages that are not the ones in the running program.
func (s *source) checkUnchanged(packages []goPackage) error {
	const advice = "since this program was built: build it again, or start it with \"go run\""
	for _, p := range packages {
		switch {
		case p.Standard || s.built.IsZero():
		case p.Module != nil && p.Module.Sum != "":
			if slices.ContainsFunc(s.info.Deps, func(m *debug.Module) bool { return m.Path == p.Module.Path && m.Version != p.Module.Version }) {
				return fmt.Errorf("the version of %s has changed %s", p.Module.Path, advice)
			}
		default:
			for _, name := range slices.Concat(p.GoFiles, p.EmbedFiles) {
				file := filepath.Join(p.Dir, name)
				// A time in the future came with the file from another machine, and tells of no edit here.
				if info, err := os.Stat(file); err != nil || info.ModTime().After(s.built) && time.Until(info.ModTime()) < time.Minute {
					return fmt.Errorf("%s has changed %s", file, advice)
				}
			}
		}
	}
	return nil
}
