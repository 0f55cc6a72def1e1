package sim

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/tickhall/tickhall/internal/engine"
)

// Asset is bytes that the rules depend on, such as a balance table or a game's only level. A log
// holds its room's assets, so editing one needs no new rules version.
type Asset struct {
	Name string
	Data []byte
	// Public lets clients fetch it, and bots read it.
	Public bool
}

// RegisterAsset parses an asset. All rooms share the result, so game code must not change it.
// Parse is called again for the bytes in an older log, so it must depend on data alone, and change nothing else.
func RegisterAsset[T any](g *Game, a Asset, parse func(data []byte) (T, error)) {
	if engine.InModule && !a.Public {
		return
	}
	if a.Name == "" || slices.ContainsFunc(g.assets, func(o *asset) bool { return o.name == a.Name }) {
		g.failf("asset %q needs a name of its own", a.Name)
	}
	value, err := parse(a.Data)
	if err != nil {
		g.failf("asset %s: %w", a.Name, err)
	}
	g.assets = append(g.assets, &asset{
		parsed: parsed{a.Name, []engine.Asset{engine.NewAsset(a.Name, a.Data, a.Public)}, value},
		parser: &parser{public: a.Public, parse: func(files []engine.Asset, revision engine.Revision) (any, error) {
			if revision == engine.Revision1 {
				return parse(engine.MarkRevision1(files[0].Data))
			}
			return parse(files[0].Data)
		}},
	})
}

// Parsed returns what [RegisterAsset] made of the asset with this name.
func Parsed[T any](w *World, name string) T {
	for i := range w.assets.named {
		if v, ok := w.assets.named[i].value.(T); ok && w.assets.named[i].name == name {
			return v
		}
	}
	panic(fmt.Sprintf("sim: no asset %q was parsed into a %T: see sim.RegisterAsset", name, *new(T)))
}

// parsed is an asset or a level: its files, and what the game made of them.
type parsed struct {
	name  string
	files []engine.Asset
	value any
}

// asset is this build's version of an asset, and the way to read others.
type asset struct {
	parsed
	*parser
}

// parser reads the versions of an asset, or of levels, that logs hold. It keeps its results, so
// that rooms share them as they share the build's own.
type parser struct {
	public bool
	parse  func(files []engine.Asset, revision engine.Revision) (any, error)

	mu   sync.Mutex
	kept map[string]parsed
}

// maxKept bounds a parser's memory in a program that replays the logs of many builds.
const maxKept = 64

// load returns what files stand for. Own is the build's version, if it has one, and have its files of all kinds.
func (p *parser) load(name string, files []engine.Asset, own *parsed, have []engine.Asset, revision engine.Revision) (result parsed, err error) {
	same := func(a, b engine.Asset) bool { return a.Name == b.Name && a.Hash == b.Hash }
	if own != nil && revision != engine.Revision1 && slices.EqualFunc(files, own.files, same) {
		return *own, nil
	}
	key := fmt.Sprint(revision == engine.Revision1, strconv.Quote(name))
	for _, f := range files {
		key += strconv.Quote(f.Name) + strconv.Quote(f.Hash)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if result, ok := p.kept[key]; ok {
		return result, nil
	}
	if files, err = engine.Unpack(files, have); err != nil {
		return result, err
	}
	for i := range files {
		files[i].Public = p.public
	}
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("the game's parse function panicked: %v", problem)
		}
		if err != nil {
			err = fmt.Errorf("the room's version of the asset %q (SHA-256 %.12s): %w", files[0].Name, files[0].Hash, err)
		}
	}()
	value, err := p.parse(files, revision)
	if err != nil {
		return result, err
	}
	if p.kept == nil || len(p.kept) == maxKept {
		p.kept = map[string]parsed{}
	}
	p.kept[key] = parsed{name, files, value}
	return p.kept[key], nil
}

// roomAssets is what one room runs on.
type roomAssets struct {
	level any
	named []parsed
	files []engine.Asset // the level's come first, since a log may not have room for all
}

// assetsFor gives a room the assets that its log recorded, and this build's for the rest.
func (r *rules) assetsFor(options any, setup engine.Setup, revision engine.Revision) (all roomAssets, err error) {
	if r.levels != nil {
		level, err := r.levelFor(options, setup, revision)
		if err != nil {
			return all, err
		}
		all.level, all.files = level.value, slices.Clone(level.files)
	}
	for _, a := range r.assets {
		files := a.files
		i := slices.IndexFunc(setup.Assets, func(o engine.Asset) bool { return o.Level == "" && o.Name == a.name })
		if i >= 0 && !setup.NewAssets {
			files = setup.Assets[i : i+1]
		}
		p, err := a.load(a.name, files, &a.parsed, r.info.Assets, revision)
		if err != nil {
			return all, err
		}
		all.named, all.files = append(all.named, p), append(all.files, p.files...)
	}
	return all, nil
}

// allFiles returns the files of every asset and level.
func (r *rules) allFiles() (files []engine.Asset) {
	for _, a := range r.assets {
		files = append(files, a.files...)
	}
	if r.levels != nil {
		for _, level := range r.levels.all {
			files = append(files, level.files...)
		}
	}
	return files
}
