package modules

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
)

// wasmWith gives a module that has a type section, and then these bytes at address 64.
func wasmWith(data string) []byte {
	segments := append([]byte{1, 0, 0x41, 0xc0, 0, 0x0b, byte(len(data))}, data...)
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"), []byte{1, 1, 0, 11, byte(len(segments))}, segments)
}

func TestErasingPrivateAssets(t *testing.T) {
	const text = "the way to the treasure"
	asset := func(data string, public bool) engine.Asset { return engine.NewAsset("map", []byte(data), public) }
	blank := func(n int) string { return strings.Repeat("\x00", n) }
	for name, c := range map[string]struct {
		data, want, fault string
		assets            []engine.Asset
	}{
		"each copy":          {text + "," + text, blank(23) + "," + blank(23), "", []engine.Asset{asset(text, false)}},
		"one within another": {text + " is west", blank(31), "", []engine.Asset{asset(text, false), asset(text+" is west", false)}},
		"also public":        {text, text, "", []engine.Asset{asset(text, false), asset(text, true)}},
		"empty or absent":    {text, text, "", []engine.Asset{asset("", false), asset("east", false)}},
		"too short":          {text, text, `the asset "map" is not public`, []engine.Asset{asset("way", false)}},
	} {
		wasm := wasmWith(c.data)
		err := erasePrivate(wasm, c.assets)
		if !bytes.Equal(wasm, wasmWith(c.want)) || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %q and %v", name, wasm, err)
		}
	}
	if err := erasePrivate([]byte("\x00asm\x01\x00\x00\x00"), nil); err == nil {
		t.Error("a module whose data cannot be found has passed")
	}
}

func TestTheCacheKeepsWhatWasUsedLast(t *testing.T) {
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	m := Module{Gzip: []byte("g"), Brotli: []byte("b")}
	for i := range maxCached + 1 {
		if i == maxCached {
			if _, err := readCached("0"); err != nil {
				t.Fatal(err)
			}
		}
		folder, _ := cacheFolder(strconv.Itoa(i))
		if err := writeCached(filepath.Base(folder), m); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(folder, time.Time{}, time.Now().Add(time.Duration(i-100)*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	for key, want := range map[string]bool{"0": true, "1": false, "2": true, strconv.Itoa(maxCached): true} {
		if _, err := readCached(key); (err == nil) != want {
			t.Errorf("reading module %s gives %v", key, err)
		}
	}
}
