package sim

import (
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/schema"
)

// lose counts one loss. A step has few different ones, however often each happens.
func (o *outbox) lose(loss engine.Loss) {
	for i := range o.losses {
		if l := &o.losses[i]; l.Kind == loss.Kind && l.Type == loss.Type && l.Field == loss.Field {
			l.Count++
			return
		}
	}
	loss.Count = 1
	o.losses = append(o.losses, loss)
}

// clip holds the strings of an entity or an event to their bounds.
func (w *World) clip(l *schema.Layout, m schema.Mem) {
	untagged := schema.GameChars
	if w.revision < engine.Revision2 {
		untagged = schema.InputChars
	}
	for _, cut := range l.Clip(nil, m, untagged) {
		kind := engine.LostCharacters
		if cut.Max == 0 {
			kind = engine.LostBytes
		}
		w.outbox.lose(engine.Loss{Kind: kind, Type: l.Name, Field: cut.Path, Limit: cut.Max})
	}
}
