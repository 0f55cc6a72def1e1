package store_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/rooms/internal/storetest"
	"github.com/tickhall/tickhall/rooms/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) store.Store {
	t.Helper()
	d, err := store.OpenDisk(dir, nil)
	must(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func TestDiskContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		dir := t.TempDir()
		return func() store.Store { return open(t, dir) }
	})
}

func TestFolderHasOneServer(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	if _, err := store.OpenDisk(dir, nil); err == nil || !strings.Contains(err.Error(), "in use by another server") {
		t.Fatalf("opening a folder twice: %v", err)
	}
	must(t, first.Close())
	open(t, dir)
}

// inherit leaves an unfinished log as a dead process would, and claims it.
func inherit(t *testing.T, data []byte) (log storage.Log, path string) {
	dir := t.TempDir()
	path = filepath.Join(dir, "logs", "a.thlog")
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, data, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "logs", "a.open"), nil, 0o600))
	log, err := open(t, dir).Claim(t.Context(), "a", 2)
	must(t, err)
	t.Cleanup(func() { log.Close() })
	return log, path
}

func wantFile(t *testing.T, path string, parts ...[]byte) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if want := slices.Concat(parts...); !bytes.Equal(got, want) {
		t.Fatalf("the file holds %q, want %q", got, want)
	}
}

func TestTornTailGoesAtTheFirstAppend(t *testing.T) {
	head := storetest.Chunk(storage.Segment, "head").Data
	long := storetest.Chunk(storage.Plain, strings.Repeat("long", 20)).Data
	next := storetest.Chunk(storage.Plain, "next")
	for _, torn := range [][]byte{long[:1], long[:6], long[:len(long)-1], make([]byte, 4096)} {
		log, path := inherit(t, slices.Concat(head, torn))
		must(t, log.Sync(t.Context()))
		wantFile(t, path, head, torn)
		must(t, log.Append(t.Context(), next))
		wantFile(t, path, head, next.Data)
	}
}

func TestDamagedLogIsLeftAlone(t *testing.T) {
	data := storetest.Chunk(storage.Segment, "head").Data
	data[20] ^= 1
	log, path := inherit(t, data)
	if err := log.Append(t.Context(), storetest.Chunk(storage.Plain, "next")); !errors.As(err, new(*thlog.DamageError)) {
		t.Fatalf("appending to a damaged log: %v", err)
	}
	wantFile(t, path, data)
}

func TestRoomIDCannotBeAPath(t *testing.T) {
	d := open(t, t.TempDir())
	for _, id := range []string{"", "../a", "a/b", `a\b`, "a.2", strings.Repeat("a", 65)} {
		if _, err := d.Claim(t.Context(), id, 1); err == nil {
			t.Errorf("claimed a log named %q", id)
		}
		if _, err := d.Read(t.Context(), id); !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("reading %q: %v", id, err)
		}
	}
}

// obstruct puts a file in a folder's place, and returns a function that undoes that.
func obstruct(t *testing.T, dir string) (undo func()) {
	must(t, os.Rename(dir, dir+".aside"))
	must(t, os.WriteFile(dir, nil, 0o600))
	return func() { must(t, errors.Join(os.Remove(dir), os.Rename(dir+".aside", dir))) }
}

func TestDirectoryGoesOnWithoutItsDisk(t *testing.T) {
	dir := t.TempDir()
	var output bytes.Buffer
	d, err := store.OpenDisk(dir, slog.New(slog.NewTextHandler(&output, nil)))
	must(t, err)
	undo := obstruct(t, filepath.Join(dir, "rooms"))
	room := storage.Room{ID: "a"}
	room.Revision, err = d.PutRoom(t.Context(), room)
	must(t, err)
	if !strings.Contains(output.String(), "cannot save") {
		t.Fatalf("the failed write went unreported: %q", &output)
	}

	undo()
	room.Listing = []byte("1")
	_, err = d.PutRoom(t.Context(), room)
	must(t, err)
	must(t, d.Close())
	_, err = open(t, dir).Room(t.Context(), "a")
	must(t, err)
}

// A room's name is written once, so no later change would save it.
func TestAnEntryIsSavedOnceTheDiskIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		keys := filepath.Join(dir, "keys")
		d, err := store.OpenDisk(dir, slog.New(slog.DiscardHandler))
		must(t, err)
		undo := obstruct(t, keys)
		_, err = d.PutKey(t.Context(), "hall", "a", 0)
		must(t, err)
		time.Sleep(time.Minute)
		undo()
		time.Sleep(2 * time.Second)

		undo = obstruct(t, keys)
		_, err = d.PutKey(t.Context(), "late", "b", 0)
		must(t, err)
		must(t, d.Close())
		undo()
		time.Sleep(time.Minute)

		d = open(t, dir)
		_, _, err = d.Key(t.Context(), "hall")
		must(t, err)
		if _, _, err = d.Key(t.Context(), "late"); err == nil {
			t.Error("a store wrote to its folder after it had given up the lock")
		}
	})
}
