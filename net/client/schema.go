package client

import (
	"bytes"
	"encoding/json"
	"sync/atomic"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/schema"
)

// A knownSchema never changes, so rooms can share it.
type knownSchema struct {
	packed pack.Raw
	game   schema.Game
}

// lastSchema spares a program that has many clients, or resumes often, most of the work of a join.
var lastSchema atomic.Pointer[knownSchema]

func readSchema(packed pack.Raw) (*schema.Game, error) {
	known := lastSchema.Load()
	if known == nil || !bytes.Equal(known.packed, packed) {
		known = &knownSchema{packed: packed}
		var text json.RawMessage
		if err := pack.Unmarshal(packed, &text); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(text, &known.game); err != nil {
			return nil, err
		}
		lastSchema.Store(known)
	}
	return &known.game, nil
}
