package sim

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/assetfs"
	"github.com/tickhall/tickhall/internal/engine"
)

// Levels is the maps that a room picks from. O is the type given to [RegisterOptions].
type Levels[O any] struct {
	// Files holds the levels, and any files that they refer to.
	Files fs.FS
	// Pattern matches one file for each level, as in [fs.Glob]. A level's name is its file's,
	// without folder and extension.
	Pattern string
	// Choose returns the name of a room's level. Any other name refuses those options.
	// It may be nil if there is one level.
	Choose func(options O) string
	// Public lets clients fetch the files by their paths, and bots read the level.
	Public bool
}

type levels struct {
	*parser
	pattern string
	all     []parsed
	choose  func(options any) string
}

// RegisterLevels parses each level. A room's log holds the files that parse read for its level, so
// levels can be edited, added and removed without a new rules version.
//
// All rooms share a result, so game code must not change it. Parse is called again for the files in
// an older log, so it must depend on them alone, and change nothing else. It can read files, but not list them.
func RegisterLevels[O, T any](g *Game, l Levels[O], parse func(files fs.FS, name string) (T, error)) {
	if engine.InModule && !l.Public {
		return
	}
	if g.levels != nil || l.Files == nil {
		g.failf("RegisterLevels must be called once, and needs Files")
		return
	}
	names, err := fs.Glob(l.Files, l.Pattern)
	if err != nil || len(names) == 0 {
		g.failf("the pattern %q of RegisterLevels matches no file: write it like \"maps/*.tmx\"", l.Pattern)
		return
	}
	set := &levels{pattern: l.Pattern, parser: &parser{public: l.Public, parse: func(files []engine.Asset, _ engine.Revision) (any, error) {
		return parse(assetfs.Func(func(name string) ([]byte, error) { return readFrom(files, name) }), files[0].Name)
	}}}
	switch {
	case l.Choose == nil && len(names) == 1:
		set.choose = func(any) string { return levelName(names[0]) }
	case l.Choose == nil:
		g.failf("RegisterLevels needs Choose, since there are %d levels", len(names))
	case hasOptions[O](g, "RegisterLevels"):
		set.choose = func(options any) string { return l.Choose(*options.(*O)) }
	}
	packed := map[string]engine.Asset{}
	for _, file := range names {
		level := parsed{name: levelName(file)}
		if level.name == "" || set.find(level.name) != nil {
			g.failf("the level %s needs a name of its own, apart from its folder and extension", file)
		}
		record := func(name string) ([]byte, error) {
			if data, err := readFrom(level.files, name); err == nil {
				return data, nil
			}
			a, ok := packed[name]
			if !ok {
				data, err := fs.ReadFile(l.Files, name)
				if err != nil {
					return nil, err
				}
				a = engine.NewAsset(name, data, l.Public)
				packed[name] = a
			}
			a.Level = level.name
			level.files = append(level.files, a)
			return bytes.Clone(a.Data), nil
		}
		if _, err = record(file); err == nil {
			level.value, err = parse(assetfs.Func(record), file)
		}
		if err != nil {
			g.failf("level %s: %w", level.name, err)
		}
		set.all = append(set.all, level)
	}
	g.levels = set
}

// Level returns what [RegisterLevels] made of the room's level.
func Level[T any](w *World) T {
	v, ok := w.assets.level.(T)
	if !ok {
		panic(fmt.Sprintf("sim: no level was parsed into a %T: see sim.RegisterLevels", v))
	}
	return v
}

func levelName(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

func readFrom(files []engine.Asset, name string) ([]byte, error) {
	for _, f := range files {
		if f.Name == name {
			return bytes.Clone(f.Data), nil
		}
	}
	return nil, fs.ErrNotExist
}

func (l *levels) find(name string) *parsed {
	if i := slices.IndexFunc(l.all, func(p parsed) bool { return p.name == name }); i >= 0 {
		return &l.all[i]
	}
	return nil
}

// chosen returns this build's level for a pointer to options.
func (l *levels) chosen(options any) (level *parsed, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the Choose function of RegisterLevels panicked: %v", p)
		}
	}()
	name := l.choose(options)
	if level = l.find(name); level != nil {
		return level, nil
	}
	var names []string
	for _, p := range l.all {
		names = append(names, p.name)
	}
	return nil, fmt.Errorf("there is no level %.64q: the levels are %q", name, names)
}

func (r *rules) levelFor(options any, setup engine.Setup, revision engine.Revision) (parsed, error) {
	recorded := slices.DeleteFunc(slices.Clone(setup.Assets), func(a engine.Asset) bool { return a.Level == "" })
	own, err := r.levels.chosen(options)
	switch {
	case len(recorded) > 0 && (!setup.NewAssets || err != nil):
		name := recorded[0].Level
		return r.levels.load(name, recorded, r.levels.find(name), r.info.Assets, revision)
	case err != nil:
		return parsed{}, fmt.Errorf("options of %s: %w", r.name, err)
	}
	return *own, nil
}
