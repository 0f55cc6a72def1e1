package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tickhall/tickhall/internal/schema"
)

func (r *rules) CarryOptions(older json.RawMessage) (carried json.RawMessage, reset []string, err error) {
	o := &r.options
	defaults := func() schema.Mem {
		m := schema.MemOf(o.presets[0].new())
		o.layout.Renew(m)
		return m
	}
	var old, current map[string]any
	if err := decodeExactly(older, &old); len(older) > 0 && err != nil {
		return nil, nil, fmt.Errorf("options of %s: %w", r.name, err)
	}
	if err := decodeExactly(mustJSON(o.layout.Export(defaults(), false)), &current); err != nil {
		return nil, nil, err
	}
	fitFields(o.layout.Fields, old, current)
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if o.layout.Assign(defaults(), map[string]any{name: old[name]}, schema.FromLog) != nil {
			delete(old, name)
			reset = append(reset, name)
		}
	}
	return mustJSON(old), reset, nil
}

func decodeExactly(text []byte, dst any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return d.Decode(dst)
}

func fitFields(fields []schema.Field, old, defaults map[string]any) {
	for i := range fields {
		if value, ok := old[fields[i].Name]; ok {
			old[fields[i].Name] = fit(&fields[i], value, defaults[fields[i].Name])
		}
	}
}

// fit gives each fixed array in an old value its new length. The places that it gains take their defaults.
func fit(f *schema.Field, old, defaults any) any {
	switch old := old.(type) {
	case map[string]any:
		if f.Kind == schema.Struct {
			inner, _ := defaults.(map[string]any)
			fitFields(f.Fields, old, inner)
		}
	case []any:
		inner, _ := defaults.([]any)
		if f.Kind != schema.Array || f.List || len(inner) != f.Len {
			break
		}
		for i := range min(len(old), f.Len) {
			inner[i] = fit(f.Elem, old[i], inner[i])
		}
		return inner
	}
	return old
}
