package modules

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tickhall/tickhall/internal/engine"
)

// minErasable is the length below which an asset's bytes could by chance be part of something else.
const minErasable = 16

// erasePrivate zeroes the assets that clients may not fetch, which the rules' package has embedded.
// It works on the linked module because Go allows no overlay of a file in its module cache.
func erasePrivate(wasm []byte, assets []engine.Asset) error {
	segments, err := dataSegments(wasm)
	if err != nil {
		return err
	}
	// The linker leaves out runs of zeros, so an asset may lie in several segments.
	last := segments[len(segments)-1]
	memory := make([]byte, last.address+len(last.data))
	for _, s := range segments {
		copy(memory[s.address:], s.data)
	}
	// The longest go first, since one asset may contain another.
	for _, a := range slices.SortedFunc(slices.Values(assets), func(a, b engine.Asset) int { return len(b.Data) - len(a.Data) }) {
		secret := bytes.Trim(a.Data, "\x00")
		if len(secret) == 0 || slices.ContainsFunc(assets, func(o engine.Asset) bool { return o.Public && o.Hash == a.Hash }) {
			continue
		}
		for rest := memory; ; {
			at := bytes.Index(rest, secret)
			if at < 0 {
				break
			}
			if len(secret) < minErasable {
				return fmt.Errorf("the asset %q is not public, and at under %d bytes is too short to be cut out of the module: make it public or longer", a.Name, minErasable)
			}
			clear(rest[at : at+len(secret)])
			rest = rest[at+len(secret):]
		}
	}
	for _, s := range segments {
		copy(s.data, memory[s.address:])
	}
	return nil
}

// A segment is a part of the module's file that is copied to an address in its memory.
type segment struct {
	address int
	data    []byte
}

// dataSegments reads what Go's linker wrote, in which segments are active and in ascending order.
func dataSegments(wasm []byte) (segments []segment, err error) {
	const header, dataSection = 8, 11
	file := bytes.NewBuffer(wasm[header:])
	number := func() int {
		n, _ := binary.ReadUvarint(file) // A short file gives 0, and then no segments.
		return int(n)
	}
	for file.Len() > 0 && number() != dataSection {
		file.Next(number())
	}
	number()
	for range number() {
		start, address, end := file.Next(2), number(), file.Next(1)
		if string(start)+string(end) != "\x00\x41\x0b" {
			return nil, errLayout
		}
		segments = append(segments, segment{address, file.Next(number())})
	}
	if len(segments) == 0 {
		return nil, errLayout
	}
	return segments, nil
}

var errLayout = errors.New("this version of Go lays out a module's data in an unknown way, so private assets cannot be cut out of it")
