package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/rooms/internal/storetest"
	"github.com/tickhall/tickhall/rooms/store"
)

// A server is a data folder with the log of room "a", and what its store has logged.
type server struct {
	*testing.T
	store.Store
	dir   string
	log   storage.Log
	epoch uint64

	mu     sync.Mutex
	output bytes.Buffer
}

func start(t *testing.T, dir string) *server {
	s := &server{T: t, dir: dir}
	var err error
	s.Store, err = store.OpenDisk(dir, slog.New(slog.NewTextHandler(s, nil)))
	must(t, err)
	t.Cleanup(s.stop)
	s.claim()
	return s
}

func (s *server) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output.Write(p)
}

func (s *server) said(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.output.String(), text)
}

func (s *server) stop() {
	if s.log != nil {
		s.log.Close()
	}
	s.Close()
}

func (s *server) claim() {
	s.Helper()
	var err error
	s.epoch++
	s.log, err = s.Claim(s.Context(), "a", s.epoch)
	must(s.T, err)
}

func (s *server) file(name string) string { return filepath.Join(s.dir, "logs", name) }

func (s *server) append(kind storage.ChunkKind, text string) []byte {
	s.Helper()
	c := storetest.Chunk(kind, text)
	must(s.T, s.log.Append(s.Context(), c))
	return c.Data
}

func (s *server) holds(parts ...[]byte) {
	s.Helper()
	r, err := s.Read(s.Context(), "a")
	must(s.T, err)
	defer r.Close()
	got, err := io.ReadAll(r)
	if want := slices.Concat(parts...); err != nil || !bytes.Equal(got, want) {
		s.Fatalf("the log has %d bytes that are not the %d wanted: %v", len(got), len(want), err)
	}
}

// isRewound checks that the writer is spent for good.
func (s *server) isRewound() {
	s.Helper()
	ctx := s.Context()
	for i, err := range []error{s.log.Sync(ctx), s.log.Sync(ctx), s.log.Append(ctx, storetest.Chunk(storage.Segment, "late")), s.log.Finish(ctx)} {
		if !errors.Is(err, storage.ErrRewound) {
			s.Fatalf("call %d gave %v", i, err)
		}
	}
}

// A crashed is a log and its marker as a process left them.
type crashed struct {
	log, marker []byte
	ends        []int // of its chunks
	synced      int
}

func crash(t *testing.T, syncedChunks, unsyncedChunks int) (c crashed) {
	s, random := start(t, t.TempDir()), rand.New(rand.NewPCG(1, 1))
	c.log = s.append(storage.Segment, "head")
	for i := range syncedChunks + unsyncedChunks {
		c.ends = append(c.ends, len(c.log))
		c.log = append(c.log, s.append(storage.Plain, strings.Repeat("x", 1+random.IntN(300)))...)
		if i == syncedChunks-1 {
			must(t, s.log.Sync(t.Context()))
			c.synced = len(c.log)
		}
	}
	c.ends = append(c.ends, len(c.log))
	var err error
	c.marker, err = os.ReadFile(s.file("a.open"))
	must(t, err)
	return c
}

// restart starts a server on the crashed folder, with other bytes in the log.
func (c crashed) restart(t *testing.T, log []byte) *server {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "logs"), 0o700))
	for name, data := range map[string][]byte{"signing.key": make([]byte, 32), "logs/a.thlog": log, "logs/a.open": c.marker} {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return start(t, dir)
}

// goodPart gives the chunks before the first byte of log that is not the original's.
func (c crashed) goodPart(log []byte) (good []byte) {
	for _, end := range c.ends {
		if bytes.HasPrefix(log, c.log[:end]) {
			good = c.log[:end]
		}
	}
	return good
}

func damageIn(log []byte) (err error) {
	for s := thlog.NewScanner(bytes.NewReader(log), 0); err == nil; {
		_, err = s.Next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestAnyPowerLossLeavesTheLastGoodRecord(t *testing.T) {
	c, repairs := crash(t, 60, 40), 0
	for seed := range uint64(120) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			// Half of the faults begin in the head or the checksum of a record.
			place := func() int {
				if random.IntN(2) == 0 {
					return min(max(c.ends[60+random.IntN(40)]-4+random.IntN(10), c.synced), len(c.log)-1)
				}
				return c.synced + random.IntN(len(c.log)-c.synced)
			}
			log := slices.Clone(c.log)
			for range 1 + random.IntN(3) {
				from := place()
				hole, garbage := log[from:min(len(log), from+1+random.IntN(1<<random.IntN(14)))], random.IntN(2)
				for i := range hole {
					hole[i] = byte(garbage * random.IntN(256))
				}
			}
			if random.IntN(3) == 0 {
				log = log[:place()]
			}
			c := c
			if random.IntN(4) == 0 {
				c.marker = nil // as the first release leaves it
			}

			s, good := c.restart(t, log), c.goodPart(log)
			tail, err := s.Tail(t.Context(), "a")
			must(t, err)
			must(t, tail.Close())
			damaged := damageIn(log) != nil
			if _, repaired := tail.(storage.RepairedTail); repaired != damaged || s.said("level=WARN") != damaged || s.said("level=ERROR") {
				t.Fatalf("damaged: %v, repaired: %v, output: %s", damaged, repaired, &s.output)
			}
			if damaged {
				repairs++
				s.holds(good)
				wantFile(t, s.file("a.thlog.1.damaged"), log)
			}
			s.holds(good, s.append(storage.Plain, "next"))
		})
	}
	if repairs < 60 {
		t.Errorf("only %d logs were damaged", repairs)
	}
}

func TestDamageToSyncedDataIsNeverPassedOverInSilence(t *testing.T) {
	for _, unsyncedChunks := range []int{0, 5} {
		c := crash(t, 60, unsyncedChunks)
		for at := 0; at < c.synced; at += 173 {
			log := slices.Clone(c.log)
			log[at] ^= 0x10
			s := c.restart(t, log)
			// Only the page that a later append wrote again can be a power loss's doing.
			page := c.synced - c.synced%4096
			switch {
			case unsyncedChunks > 0 && at >= page:
				if s.holds(c.goodPart(log)); !s.said("data that was synced") {
					t.Fatalf("damage at byte %d was cut off with only: %s", at, &s.output)
				}
				wantFile(t, s.file("a.thlog.1.damaged"), log)
			case unsyncedChunks == 0 || at < page-310:
				if s.holds(log); s.log.Append(t.Context(), storetest.Chunk(storage.Plain, "next")) == nil {
					t.Fatalf("appended after damage at byte %d", at)
				}
			}
			s.stop()
		}

		// These look like any torn tail, but for the marker.
		for _, log := range [][]byte{c.log[:c.ends[30]], c.log[:c.ends[30]+3], slices.Concat(c.log[:c.ends[30]], make([]byte, len(c.log)-c.ends[30]))} {
			s := c.restart(t, log)
			if s.holds(c.log[:c.ends[30]]); !s.said("data that was synced") {
				t.Fatalf("a log cut short was resumed with only: %s", &s.output)
			}
		}
	}
}

func TestADamagedLogCanBeFinishedAndPruned(t *testing.T) {
	c := crash(t, 60, 0)
	for _, at := range []int{0, c.ends[0] - 1, c.ends[10] + 8} {
		log := slices.Clone(c.log)
		log[at] ^= 0x10
		s := c.restart(t, log)
		must(t, s.log.Finish(t.Context()))
		wantFile(t, s.file("a.thlog"), log)
		must(t, s.Prune(t.Context(), 0))
		if left, err := os.ReadDir(s.file("")); err != nil || len(left) > 0 {
			t.Errorf("after damage at byte %d, %v are left: %v", at, left, err)
		}
	}
}

func TestDamagedCopiesLastAsLongAsTheirLog(t *testing.T) {
	c := crash(t, 1, 1)
	s := c.restart(t, append(slices.Clone(c.log), "first garbage"...))
	s.stop()
	must(t, os.WriteFile(s.file("a.thlog"), append(slices.Clone(c.log), "second garbage"...), 0o600))
	s = start(t, s.dir)
	must(t, s.log.Finish(t.Context()))
	wantFile(t, s.file("a.thlog.1.damaged"), c.log, []byte("first garbage"))
	wantFile(t, s.file("a.thlog.2.damaged"), c.log, []byte("second garbage"))
	must(t, s.Prune(t.Context(), 0))
	if left, err := os.ReadDir(s.file("")); err != nil || len(left) > 0 {
		t.Errorf("%v are left: %v", left, err)
	}
}

func TestDeletedLogIsWrittenAgain(t *testing.T) {
	for name, remove := range map[string]func(*server) error{
		"the log":          func(s *server) error { return os.Remove(s.file("a.thlog")) },
		"the log's bytes":  func(s *server) error { return os.Truncate(s.file("a.thlog"), 0) },
		"the logs' folder": func(s *server) error { return os.RemoveAll(s.file("")) },
		"the data folder":  func(s *server) error { return os.RemoveAll(s.dir) },
		"moved":            func(s *server) error { return os.Rename(s.dir, s.dir+".old") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := start(t, filepath.Join(t.TempDir(), "data"))
				_, err := s.PutKey(t.Context(), "hall", "a", 0)
				must(t, err)
				s.append(storage.Segment, "head")
				must(t, s.log.Sync(t.Context()))
				must(t, remove(s))
				s.append(storage.Plain, "lost")
				if s.isRewound(); !s.said("has been deleted") {
					t.Errorf("the output is: %s", &s.output)
				}

				s.claim()
				again := s.append(storage.Segment, "again")
				must(t, s.log.Sync(t.Context()))
				time.Sleep(2 * time.Second)
				if _, err := store.OpenDisk(s.dir, nil); err == nil {
					t.Error("the folder is not locked")
				}
				s.stop()
				next := start(t, s.dir)
				next.holds(again)
				if _, _, err := next.Key(t.Context(), "hall"); err != nil || !bytes.Equal(next.SigningKey(), s.SigningKey()) {
					t.Errorf("the name or the signing key is lost: %v", err)
				}
			})
		})
	}
}

func TestFolderThatAnotherServerHasTakenIsLeftAlone(t *testing.T) {
	s := start(t, filepath.Join(t.TempDir(), "data"))
	s.append(storage.Segment, "head")
	must(t, os.RemoveAll(s.dir))
	other := start(t, s.dir)
	theirs := other.append(storage.Segment, "theirs")
	s.isRewound()
	if _, err := s.Claim(t.Context(), "a", 2); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("the claim gave %v", err)
	}
	other.holds(theirs)
	wantFile(t, filepath.Join(s.dir, "signing.key"), other.SigningKey())
}

func TestSegmentDeletedWhileStoppedIsReported(t *testing.T) {
	s := start(t, t.TempDir())
	first := s.append(storage.Segment, "first")
	s.append(storage.Segment, "second")
	must(t, s.log.Sync(t.Context()))
	s.stop()
	must(t, os.Remove(s.file("a.2.thlog")))
	s = start(t, s.dir)
	if s.holds(first); !s.said("has been deleted") {
		t.Errorf("the output is: %s", &s.output)
	}
}
