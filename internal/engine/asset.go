package engine

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
)

// MaxPacked is how many bytes of compressed assets each segment of a log may carry, and
// MaxUnpacked how many they may stand for. A log names any further assets by their hashes alone.
const (
	MaxPacked   = 1 << 20
	MaxUnpacked = 64 << 20
)

// Asset is immutable bytes that a game's rules depend on.
type Asset struct {
	Name string `json:"name"`
	// Hash is the SHA-256 of Data, in hexadecimal.
	Hash   string `json:"hash"`
	Public bool   `json:"public,omitempty"`
	// Level names the level that this is a file of. The first such file is the level's own.
	Level string `json:"level,omitempty"`
	// Packed is Data as a DEFLATE stream, or nil if that is too large for a log.
	Packed []byte `json:"data,omitempty"`
	Data   []byte `json:"-"`
}

// NewAsset hashes and compresses data, so that no room has to.
func NewAsset(name string, data []byte, public bool) Asset {
	a := Asset{Name: name, Hash: hashOf(data), Public: public, Data: data}
	// A module writes no log, and is smaller and starts sooner without the compressor.
	if InModule || len(data) > MaxUnpacked {
		return a
	}
	// The level is valid and a buffer takes every write, so nothing here can fail.
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = w.Write(data)
	if _ = w.Close(); packed.Len() <= MaxPacked {
		a.Packed = packed.Bytes()
	}
	return a
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Unpack returns a copy of assets in which each has its Data: from the one in have with the same
// hash, or else from its own packed bytes.
func Unpack(assets, have []Asset) ([]Asset, error) {
	assets = slices.Clone(assets)
	room := int64(MaxUnpacked)
	for i := range assets {
		a := &assets[i]
		var err error
		switch j := slices.IndexFunc(have, func(o Asset) bool { return o.Hash == a.Hash }); {
		case j >= 0:
			a.Data, a.Packed = have[j].Data, have[j].Packed
		case a.Data != nil:
		case InModule || a.Packed == nil:
			return nil, fmt.Errorf("the asset %q is not the one that the log was recorded with (SHA-256 %.12s), and the log does not hold that one", a.Name, a.Hash)
		default:
			a.Data, err = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(a.Packed)), room))
			if room -= int64(len(a.Data)); err != nil || hashOf(a.Data) != a.Hash {
				return nil, fmt.Errorf("the log's copy of the asset %q is damaged, or over the limit of %d MiB", a.Name, MaxUnpacked>>20)
			}
		}
	}
	return assets, nil
}

// A game's parse function stands between package sim, which knows a log's revision, and package
// tiled, whose results depend on it. All that passes through is an asset's bytes. So the revision
// rides in the spare capacity behind them, where no other parser sees it.
const revision1Mark = "\x00tickhall: engine revision 1\x00"

// MarkRevision1 returns a copy of an asset's bytes for which [ForRevision1] is true.
func MarkRevision1(data []byte) []byte {
	return slices.Clip(slices.Concat(data, []byte(revision1Mark)))[:len(data)]
}

// ForRevision1 reports whether an asset is being parsed for a log of the first engine revision.
func ForRevision1(data []byte) bool {
	return cap(data)-len(data) == len(revision1Mark) && string(data[len(data):cap(data)]) == revision1Mark
}
