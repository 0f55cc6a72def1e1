package sim

import (
	"errors"
	"fmt"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/tiles"
)

// gridKeys is the number of keys that appendGrid adds to a keyframe.
func (m *match) gridKeys() (n int) {
	if m.grid != nil {
		n++
	}
	if m.paths != nil {
		n++
	}
	return n
}

func (m *match) appendGrid(b []byte) []byte {
	if m.grid != nil {
		var w tiles.Writer
		w.PutAll(m.grid.shared.Now)
		b = w.Append(pack.AppendString(b, "grid"))
	}
	if m.paths != nil {
		b = m.paths.Append(pack.AppendString(b, "paths"))
	}
	return b
}

// loadGrid leaves a grid at its start if an older rules version had none.
func (m *match) loadGrid(k *engine.Keyframe) error {
	upgraded := k.Version < m.rules.version
	if !upgraded && (k.Grid != nil) != (m.grid != nil) {
		return errors.New("the game has gained or lost its grid since it was saved: changed rules need a higher version in NewGame")
	}
	if k.Grid != nil && m.grid != nil {
		saved, err := tiles.Decode(k.Grid)
		if err != nil {
			return fmt.Errorf("the grid: %w", err)
		}
		m.grid.fill(tiles.From(saved))
	}
	// Other rules may have other walls, so their searches are of no use.
	if k.Paths != nil && !upgraded {
		if err := m.finder().Load(k.Paths); err != nil {
			return fmt.Errorf("the path finder: %w", err)
		}
	}
	return nil
}
