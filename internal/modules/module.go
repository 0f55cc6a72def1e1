// Package modules builds, caches and serves the WebAssembly modules in which browsers run a game's rules.
//
// A module is only ever handed out by the program whose source it was built from: it is embedded in that
// program by [Release], or built beside it and cached under the hash of its executable.
package modules

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"

	"github.com/andybalholm/brotli"

	"github.com/tickhall/tickhall/internal/engine"
)

// A Module is a game's WebAssembly, in the two codings that are served. Browsers take Brotli only over TLS and from localhost.
type Module struct{ Gzip, Brotli []byte }

// Brotli's quality 10 saves a tenth of the bytes, and takes ten times as long.
const quickQuality, releaseQuality = 7, 10

func compress(wasm []byte, quality int) Module {
	var zipped, packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&zipped, gzip.BestCompression) // The level is valid, and a buffer takes every write.
	for _, w := range []io.WriteCloser{zipper, brotli.NewWriterOptions(&packed, brotli.WriterOptions{Quality: quality, LGWin: 23})} {
		_, _ = w.Write(wasm)
		_ = w.Close()
	}
	return Module{zipped.Bytes(), packed.Bytes()}
}

// fileName is that of a game's module, without the coding's extension. The hash keeps apart names that differ only in case.
func fileName(info *engine.Info) string {
	return fmt.Sprintf("%s-%.4s-%d.wasm", info.Name, sumOf([]byte(info.Name)), info.Version)
}

func (m Module) files(name string) map[string][]byte {
	return map[string][]byte{name + ".gz": m.Gzip, name + ".br": m.Brotli}
}

func (m Module) sum() string { return sumOf(m.Gzip, m.Brotli) }

func sumOf(parts ...[]byte) string {
	sum := sha256.New()
	for _, part := range parts {
		sum.Write(part)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

func read(files fs.FS, name string) (m Module, err error) {
	if m.Gzip, err = fs.ReadFile(files, name+".gz"); err == nil {
		m.Brotli, err = fs.ReadFile(files, name+".br")
	}
	return m, err
}
