package playback

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A translator gives a segment's inputs to rules that may have changed since. A log names
// a command by its index, which such a change shifts, so commands and fields are paired by name.
type translator struct {
	info     *engine.Info
	commands []translation
}

type translation struct {
	// index is the command's under the new rules, or -1 if they lack it.
	index int
	// logged is nil if the fields have not changed.
	logged []schema.Leaf
}

func newTranslator(h *thlog.Header, info *engine.Info) (*translator, error) {
	var logged schema.Game
	if err := json.Unmarshal(h.Schema, &logged); err != nil {
		return nil, fmt.Errorf("the log's schema: %w", err)
	}
	t := &translator{info: info}
	for _, old := range logged.Commands {
		c := translation{index: slices.IndexFunc(info.Schema.Commands, func(c schema.Type) bool { return c.Name == old.Name && c.Server == old.Server })}
		if c.index >= 0 && !bytes.Equal(encode(old.Fields), encode(info.Schema.Commands[c.index].Fields)) {
			leaves, err := old.Leaves()
			if err != nil {
				return nil, fmt.Errorf("the log's command %q: %w", old.Name, err)
			}
			c.logged = append([]schema.Leaf{}, leaves...)
		}
		t.commands = append(t.commands, c)
	}
	return t, nil
}

// inputs leaves out the commands that a room under the new rules would turn away before the
// step: those that are gone, and those whose values are out of range.
func (t *translator) inputs(logged []engine.Input) []engine.Input {
	inputs := make([]engine.Input, 0, len(logged))
	for _, in := range logged {
		if in.Kind != engine.InputCommand || t.command(&in) {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

func (t *translator) command(in *engine.Input) bool {
	if in.Type >= len(t.commands) || t.commands[in.Type].index < 0 {
		return false
	}
	c := t.commands[in.Type]
	if in.Type = c.index; c.logged == nil {
		return true
	}
	layout := t.info.Commands[c.index]
	mem, values := schema.MemOf(reflect.New(layout.Go).Interface()), pack.NewReader(in.Values)
	for i := range c.logged {
		from := &c.logged[i]
		at := slices.IndexFunc(layout.Sent, func(to schema.Leaf) bool {
			return to.Path == from.Path && (to.Kind == from.Kind || to.Kind.Whole() && from.Kind.Whole())
		})
		if at < 0 {
			for range max(from.Kind.Width(), 1) {
				values.Raw()
			}
		} else if !copyLeaf(&layout.Sent[at], mem, from, &values) {
			return false
		}
	}
	in.Values = layout.AppendValues(nil, mem)
	check := pack.NewReader(in.Values)
	return values.Err() == nil && layout.ReadValues(&check, mem) == nil
}

// copyLeaf reports whether the value fits its new type.
func copyLeaf(to *schema.Leaf, mem schema.Mem, from *schema.Leaf, values *pack.Reader) bool {
	switch from.Kind {
	case schema.String:
		to.SetText(mem, values.String())
	case schema.Bool:
		if values.Bool() {
			to.SetRaw(mem, 0, 1)
		}
	case schema.Uint64:
		raw := int64(values.Uint())
		to.SetRaw(mem, 0, raw)
		return to.Raw(mem, 0) == raw
	default:
		for i := range from.Kind.Width() {
			raw := from.FromWire(i, values.Int())
			if to.SetRaw(mem, i, raw); to.Raw(mem, i) != raw {
				return false
			}
		}
	}
	return true
}
