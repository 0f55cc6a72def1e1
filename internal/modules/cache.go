package modules

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// An executable is the running program's file. It is opened at the start, because a later build may take its place.
type executable struct {
	path     string
	modified time.Time
	hash     func() (string, error)
	err      error
}

var running = sync.OnceValue(func() (e executable) {
	var file *os.File
	var info os.FileInfo
	if e.path, e.err = os.Executable(); e.err == nil {
		file, e.err = os.Open(e.path)
	}
	if e.err == nil {
		info, e.err = file.Stat()
	}
	if e.err != nil {
		return executable{err: e.err, hash: func() (string, error) { return "", e.err }}
	}
	e.modified = info.ModTime()
	e.hash = sync.OnceValues(func() (string, error) {
		defer file.Close()
		sum := sha256.New()
		_, err := io.Copy(sum, file)
		return fmt.Sprintf("%x", sum.Sum(nil)[:12]), err
	})
	return e
})

// maxCached is how many modules the cache keeps, at about 3 MB each.
const maxCached = 32

const cachedName = "module.wasm"

// cacheFolder names the folder for the module with this key.
func cacheFolder(key string) (string, error) {
	root, err := os.UserCacheDir()
	return filepath.Join(root, "tickhall", "modules", key), err
}

func readCached(key string) (Module, error) {
	folder, err := cacheFolder(key)
	if err != nil {
		return Module{}, err
	}
	_ = os.Chtimes(folder, time.Time{}, time.Now()) // The time only decides what is deleted first.
	m, err := read(os.DirFS(folder), cachedName)
	if err != nil {
		return m, err
	}
	// Nothing is synced, so a power loss may have left a file short.
	if sum, err := os.ReadFile(filepath.Join(folder, "sum")); err != nil || string(sum) != m.sum() {
		return Module{}, errors.New("the cached module is incomplete")
	}
	return m, nil
}

func writeCached(key string, m Module) error {
	folder, err := cacheFolder(key)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return err
	}
	files := m.files(cachedName)
	files["sum"] = []byte(m.sum())
	for file, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, file), data, 0o600))
	}
	return errors.Join(err, prune(filepath.Dir(folder)))
}

// prune deletes the modules that have gone unused for longest.
func prune(cache string) error {
	entries, err := os.ReadDir(cache)
	var infos []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // Another server may be pruning too.
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range infos[min(maxCached, len(infos)):] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(cache, old.Name())))
	}
	return err
}
