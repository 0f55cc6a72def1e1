// Package host turns calls from the TypeScript client into those of the prediction core. Its other
// half is net/web/src/client/core.ts.
//
// A call's argument and answer are bytes. An answer is its length, as four bytes with the lowest
// first, and then one MessagePack value, which is a string if the call has failed.
package host

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// A Method says what a call does.
type Method int32

const (
	// Start takes [interface, game, version, preset, player, options, {asset: hash}, {asset: bytes}]. It gives the
	// build to name in the request "predict", or an array of the assets to fetch before it is called again.
	Start Method = iota
	// Receive takes a message of the room. It gives [[key, ID, ...], echoed events, a reply, a message in its place].
	Receive
	// Command takes the message of a command, in its long form. It gives nil.
	Command
	// Frame takes a tick. It gives [the tick drawn, entities, hidden IDs, events, keys of what proved not to exist, error],
	// or nil while nothing is predicted.
	Frame
)

// Interface numbers these calls. A page may have its client from another release than its server's.
const Interface = 1

// A Host runs one game, for one room at a time.
type Host struct {
	rules   engine.Rules
	broken  error
	core    *predict.Core
	in, out []byte
}

// New keeps a mistake in the game for the first call to report.
func New(game *sim.Game) *Host {
	h := &Host{}
	h.rules, h.broken = engine.RulesOf(game)
	return h
}

// Input returns the place for the next call's argument.
func (h *Host) Input(size int) []byte {
	h.in = slices.Grow(h.in[:0], size)[:size]
	return h.in
}

// Call returns an answer that lasts until the next call.
func (h *Host) Call(method Method) []byte {
	head := append(h.out[:0], 0, 0, 0, 0)
	out, err := h.call(head, method)
	if err != nil {
		out = pack.AppendString(head, err.Error())
	}
	binary.LittleEndian.PutUint32(out, uint32(len(out)-len(head)))
	h.out = out
	return out
}

func (h *Host) call(b []byte, method Method) ([]byte, error) {
	switch {
	case h.broken != nil:
		return nil, h.broken
	case method == Start:
		return h.start(b)
	case h.core == nil:
		return nil, errors.New("the module has not been started")
	case method == Receive:
		return appendNews(b, h.core.Receive(h.in)), h.core.Err()
	case method == Command:
		return pack.AppendNil(b), h.command()
	case method == Frame:
		r := pack.NewReader(h.in)
		at := r.Float()
		if err := r.End(); err != nil {
			return nil, err
		}
		return appendFrame(b, h.core.Frame(at)), h.core.Err()
	}
	return nil, fmt.Errorf("the module has no method %d", method)
}

func (h *Host) start(b []byte) (_ []byte, err error) {
	r := pack.NewReader(h.in)
	r.Array()
	if client := r.Int(); client != Interface {
		return nil, fmt.Errorf("the module has interface %d and the client %d: take the client from the server's release", Interface, client)
	}
	cfg := predict.Config{
		Game: r.String(), Version: int(r.Int()), Preset: r.String(), Player: entity.PlayerID(r.Int()), Options: r.JSON(),
		Assets: map[string]string{}, Fetched: map[string][]byte{},
	}
	for range r.Map() {
		name := r.String()
		cfg.Assets[name] = r.String()
	}
	for range r.Map() {
		name := r.String()
		cfg.Fetched[name] = slices.Clone(r.Bytes())
	}
	if err := r.End(); err != nil {
		return nil, err
	}
	if missing := predict.Missing(h.rules, cfg.Assets); len(missing) > len(cfg.Fetched) {
		b = pack.AppendArray(b, len(missing))
		for _, name := range missing {
			b = pack.AppendString(b, name)
		}
		return b, nil
	}
	if h.core, err = predict.New(h.rules, cfg); err != nil {
		return nil, err
	}
	return pack.AppendUint(b, uint64(h.core.Build())), nil
}

func (h *Host) command() error {
	m, err := wire.Open(slices.Clone(h.in))
	if err != nil {
		return err
	}
	c, err := m.ReadCommand()
	if err == nil {
		h.core.Command(c)
	}
	return err
}
