package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/rooms/internal/storetest"
)

// divert points the store's descriptor for a file at /dev/full, where a write finds
// no space and a sync fails. The function that it returns points it back.
func divert(t *testing.T, path string) (undo func()) {
	path, err := filepath.EvalSymlinks(path)
	must(t, err)
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, name := range descriptors {
		if target, _ := os.Readlink(name); target != path {
			continue
		}
		fd, err := strconv.Atoi(filepath.Base(name))
		must(t, err)
		saved, err := unix.Dup(fd)
		must(t, err)
		full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
		must(t, err)
		must(t, errors.Join(unix.Dup3(int(full.Fd()), fd, 0), full.Close()))
		return func() { must(t, errors.Join(unix.Dup3(saved, fd, 0), unix.Close(saved))) }
	}
	t.Fatalf("%s is not open", path)
	return nil
}

func TestNoSyncIsTrustedAfterOneHasFailed(t *testing.T) {
	for name, syncs := range map[string]func(*server) error{
		"a sync": func(s *server) error { return s.log.Sync(s.Context()) },
		"a roll": func(s *server) error { return s.log.Append(s.Context(), storetest.Chunk(storage.Segment, "next")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, t.TempDir())
			head := s.append(storage.Segment, "head")
			must(t, s.log.Sync(t.Context()))
			unsynced := s.append(storage.Plain, "unsynced")
			undo := divert(t, s.file("a.thlog"))
			err := syncs(s)
			if undo(); !errors.Is(err, storage.ErrRewound) {
				t.Fatalf("got %v", err)
			}
			s.isRewound()

			long := time.Now().Add(-time.Hour)
			must(t, os.Chtimes(s.file("a.thlog"), long, long))
			s.claim()
			again := s.append(storage.Segment, "again")
			must(t, s.log.Sync(t.Context()))
			s.holds(head, unsynced, again)
			if info, err := os.Stat(s.file("a.thlog")); err != nil || info.ModTime().Before(long.Add(time.Minute)) {
				t.Errorf("the bytes that failed to sync were not written again: %v", err)
			}
		})
	}
}

func TestFullDiskIsPruned(t *testing.T) {
	s := start(t, t.TempDir())
	head := s.append(storage.Segment, "head")
	for i := range 5 {
		room := fmt.Sprint("old", i)
		log, err := s.Claim(t.Context(), room, 1)
		must(t, err)
		must(t, errors.Join(log.Append(t.Context(), storetest.Chunk(storage.Segment, "head")), log.Finish(t.Context()), log.Close()))
		ended := time.Now().Add(time.Duration(i-10) * time.Hour)
		must(t, errors.Join(os.Truncate(s.file(room+".thlog"), 3<<20), os.Chtimes(s.file(room+".thlog"), ended, ended)))
	}
	left := func(want string) {
		t.Helper()
		infos, err := s.List(t.Context())
		must(t, err)
		var rooms []string
		for _, info := range infos {
			rooms = append(rooms, info.Room)
		}
		if got := strings.Join(rooms, " "); got != want {
			t.Fatalf("the logs are %q, want %q", got, want)
		}
	}

	// The store deletes a file that it failed to write, so this disk is full once.
	must(t, os.Symlink("/dev/full", s.file("a.2.thlog.tmp")))
	second := s.append(storage.Segment, "second")
	left("a old4 old3 old2")
	s.holds(head, second)

	undo := divert(t, s.file("a.2.thlog"))
	err := s.log.Append(t.Context(), storetest.Chunk(storage.Plain, "next"))
	if undo(); !errors.Is(err, unix.ENOSPC) || !s.said("the disk is full") {
		t.Fatalf("got %v, and the output: %s", err, &s.output)
	}
	left("a")
	s.holds(second, s.append(storage.Plain, "next"))
}
