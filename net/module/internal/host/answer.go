package host

import (
	"slices"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/schema"
)

func appendNews(b []byte, news predict.News) []byte {
	b = pack.AppendArray(pack.AppendArray(b, 4), 2*len(news.Matches))
	for _, m := range news.Matches {
		b = pack.AppendUint(pack.AppendUint(b, uint64(m.Key)), uint64(m.ID))
	}
	b = pack.AppendArray(b, len(news.Echoes))
	for _, i := range news.Echoes {
		b = pack.AppendInt(b, int64(i))
	}
	return pack.AppendBytes(pack.AppendBytes(b, news.Reply), news.Instead)
}

// appendFrame writes an entity as [key, type, player, team, teleported, leaves], and an event as [type, tick, leaves].
// The error is nil unless a patch has been compared with the prediction.
func appendFrame(b []byte, f *predict.Frame) []byte {
	if !f.Active {
		return pack.AppendNil(b)
	}
	b = pack.AppendArray(pack.AppendFloat(pack.AppendArray(b, 6), f.At), len(f.Entities))
	for i := range f.Entities {
		e := &f.Entities[i]
		base := e.Value.Entity()
		b = pack.AppendUint(pack.AppendArray(b, 6), uint64(e.Key))
		b = pack.AppendInt(pack.AppendInt(pack.AppendInt(b, int64(e.Type)), int64(base.Player)), int64(base.Team))
		b = appendLeaves(pack.AppendBool(b, e.Teleported), e.Layout, e.Mem)
	}
	b = pack.AppendArray(b, len(f.Hidden))
	for _, id := range f.Hidden {
		b = pack.AppendUint(b, uint64(id))
	}
	b = pack.AppendArray(b, len(f.Events))
	for _, e := range f.Events {
		b = pack.AppendInt(pack.AppendInt(pack.AppendArray(b, 3), int64(e.Type)), int64(e.Tick))
		b = appendLeaves(b, e.Layout, e.Mem)
	}
	mistaken := slices.DeleteFunc(f.Corrections, func(c predict.Correction) bool { return c.Field != "" })
	b = pack.AppendArray(b, len(mistaken))
	for _, c := range mistaken {
		b = pack.AppendUint(b, uint64(c.Key))
	}
	if !f.Checked {
		return pack.AppendNil(b)
	}
	return pack.AppendFloat(b, f.Error)
}

// appendLeaves writes one array of each sent leaf's components, in wire steps that are not rounded.
func appendLeaves(b []byte, l *schema.Layout, m schema.Mem) []byte {
	n := 0
	for i := range l.Sent {
		n += max(l.Sent[i].Kind.Width(), 1)
	}
	b = pack.AppendArray(b, n)
	for i := range l.Sent {
		switch leaf := &l.Sent[i]; {
		case leaf.Kind == schema.String:
			b = pack.AppendString(b, leaf.Text(m))
		case leaf.Kind == schema.Bool:
			b = pack.AppendBool(b, leaf.Raw(m, 0) != 0)
		case leaf.Kind == schema.Uint64:
			b = pack.AppendUint(b, uint64(leaf.Raw(m, 0)))
		case leaf.Kind.Whole():
			b = pack.AppendInt(b, leaf.Raw(m, 0))
		default:
			for c := range leaf.Kind.Width() {
				// A motion's velocity, in components 2 and 3, goes in half steps.
				b = pack.AppendFloat(b, float64(leaf.Raw(m, c))/(1<<32)*float64(leaf.Scale<<(c/2)))
			}
		}
	}
	return b
}
