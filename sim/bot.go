package sim

import (
	"fmt"
	"path"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
)

// BotAsset is [Parsed] for a [Bot]. The asset must be public, since a bot knows only what a client can.
func BotAsset[T any](view entity.View, name string) T {
	if v, ok := view.(*botView); ok {
		if value, ok := v.asset(name).(T); ok {
			return value
		}
	}
	panic(fmt.Sprintf("sim: no public asset %q was parsed into a %T for this bot: see sim.RegisterAsset", name, *new(T)))
}

// BotLevel is [Level] for a [Bot]. The levels must be public, and so must the options that choose one.
func BotLevel[T any](view entity.View) T {
	if v, ok := view.(*botView); ok {
		if value, ok := v.level().(T); ok {
			return value
		}
	}
	panic(fmt.Sprintf("sim: no public level was parsed into a %T for this bot: see sim.RegisterLevels", *new(T)))
}

// botView is a client's view, with the assets of its room. They are parsed when first asked for.
type botView struct {
	entity.View
	rules *rules
	files []engine.Asset
	// values has the level under "", which names no asset.
	values map[string]any
}

// withAssets lets a bot read files, or this build's assets if there are none.
func (r *rules) withAssets(bot Bot, files []engine.Asset) Bot {
	if bot == nil || len(r.info.Assets) == 0 {
		return bot
	}
	v := &botView{rules: r, files: files, values: map[string]any{}}
	return func(view entity.View, now Tick, send func(command any)) {
		v.View = view
		bot(v, now, send)
	}
}

// Grid is for [entity.GridOf].
func (v *botView) Grid() *entity.Grid {
	if holder, ok := v.View.(interface{ Grid() *entity.Grid }); ok {
		return holder.Grid()
	}
	return nil
}

func (v *botView) asset(name string) any {
	i := slices.IndexFunc(v.rules.assets, func(a *asset) bool { return a.name == name && a.public })
	if i < 0 {
		return nil
	}
	if v.values[name] == nil {
		a := v.rules.assets[i]
		files := a.files
		if j := slices.IndexFunc(v.files, func(f engine.Asset) bool { return f.Name == name }); j >= 0 {
			files = v.files[j : j+1]
		}
		v.values[name] = must(a.load(name, files, &a.parsed, v.rules.info.Assets, engine.LatestRevision)).value
	}
	return v.values[name]
}

func (v *botView) level() any {
	l := v.rules.levels
	if l == nil || !l.public || v.values[""] != nil {
		return v.values[""]
	}
	options := v.rules.options.presets[0].new()
	if err := v.Options(options); err != nil {
		panic(err)
	}
	// A client is told its room's files by name alone, so the level's own has to be found among them.
	name := l.choose(options)
	i := slices.IndexFunc(v.files, func(f engine.Asset) bool {
		matches, _ := path.Match(l.pattern, f.Name)
		return matches && levelName(f.Name) == name
	})
	switch {
	case i >= 0:
		files := slices.Concat(v.files[i:i+1], v.files[:i], v.files[i+1:])
		v.values[""] = must(l.load(name, files, l.find(name), v.rules.info.Assets, engine.LatestRevision)).value
	case len(v.files) == 0:
		v.values[""] = must(l.chosen(options)).value
	}
	return v.values[""]
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
