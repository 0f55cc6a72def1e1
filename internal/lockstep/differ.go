package lockstep

import (
	"bytes"
	"fmt"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/state"
)

// firstDifference names a value that two matches of one tick do not share. Package playback has a fuller
// comparison, which would bring the log's compression into a browser's download.
func firstDifference(ours, theirs engine.Match) string {
	a, b := ours.Store().All(), theirs.Store().All()
	for ; len(a) > 0 && len(b) > 0 && a[0].ID == b[0].ID && a[0].Type == b[0].Type; a, b = a[1:], b[1:] {
		if path := differingCell(a[0], b[0]); path != "" {
			return fmt.Sprintf("%s %d %s", a[0].Layout.Name, a[0].ID, path)
		}
	}
	if len(a) == 0 || len(b) > 0 && b[0].ID < a[0].ID {
		a = b
	}
	if len(a) > 0 {
		return fmt.Sprintf("%s %d", a[0].Layout.Name, a[0].ID)
	}
	// The rest goes by its key in a keyframe, such as rand or grid.
	x, y := pack.NewReader(ours.AppendKeyframe(nil)), pack.NewReader(theirs.AppendKeyframe(nil))
	for range min(x.Map(), y.Map()) {
		if key := y.String(); x.String() != key || !bytes.Equal(x.Raw(), y.Raw()) {
			return key
		}
	}
	return "a value that has since come to agree"
}

func differingCell(a, b *state.Entity) string {
	for _, c := range a.Layout.Cells {
		if c.Kind == schema.String && c.Text(a.Mem) != c.Text(b.Mem) || c.Kind != schema.String && c.Raw(a.Mem) != c.Raw(b.Mem) {
			return c.Path
		}
	}
	return ""
}
