package tiles_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/tiles"
)

func small() entity.Grid {
	layout := entity.GridLayout{Width: 4, Height: 3, CellSize: fixed.V(1, 1)}
	return entity.Grid{GridLayout: layout, Tiles: []entity.Tile{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 3}}
}

// The bytes are the example in docs/protocol.md.
func TestChangesAreCodedAsTheProtocolSays(t *testing.T) {
	after := small()
	after.Tiles = []entity.Tile{0, 7, 7, 7, 7, 0, 0, 0, 0, 0, 0, 3}
	var w tiles.Writer
	w.Begin(after.GridLayout, false)
	w.PutDiff(tiles.From(small()), tiles.From(after))
	got := w.Append(nil)
	want := pack.AppendArray(nil, 5)
	for _, code := range []int64{-2, 7, -5, -10, 0} {
		want = pack.AppendInt(want, code)
	}
	g, r := small(), pack.NewReader(got)
	if tiles.Read(&r, &g); !bytes.Equal(got, want) || r.End() != nil || !slices.Equal(g.Tiles, after.Tiles) {
		t.Errorf("wrote % x, want % x; read %v, with the error %v", got, want, g.Tiles, r.Err())
	}
}

func FuzzDecode(f *testing.F) {
	var w tiles.Writer
	w.PutAll(tiles.From(small()))
	whole := w.Append(nil)
	for i := range whole {
		f.Add(whole[:i+1])
		f.Add(slices.Concat(whole[:i], []byte{0xe0}, whole[i+1:]))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		g, err := tiles.Decode(b)
		if err != nil {
			return
		}
		w.PutAll(tiles.From(g))
		if again, err := tiles.Decode(w.Append(nil)); err != nil || again.GridLayout != g.GridLayout || !slices.Equal(again.Tiles, g.Tiles) {
			t.Errorf("the grid does not come back as it was: %v", err)
		}
	})
}
