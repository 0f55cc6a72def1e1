package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/rooms/cluster"
)

// restartNATS kills every server, lets the test change their folders, and starts them again.
func restartNATS(server *testbed.NATS, change func(i int, dir string)) {
	for _, p := range server.Servers {
		p.Kill()
	}
	for i := range server.Servers {
		change(i, server.Dir(i))
	}
	for i := range server.Servers {
		server.Start(i)
	}
}

func emptyNATS(t *testing.T, server *testbed.NATS) {
	restartNATS(server, func(_ int, dir string) { check(t, os.RemoveAll(dir)) })
}

// backUpNATS returns a function that takes NATS back to its present store.
func backUpNATS(t *testing.T, server *testbed.NATS) (restore func()) {
	backups := t.TempDir()
	backup := func(i int) string { return filepath.Join(backups, fmt.Sprint(i)) }
	restartNATS(server, func(i int, dir string) { check(t, os.CopyFS(backup(i), os.DirFS(dir))) })
	return func() {
		restartNATS(server, func(i int, dir string) {
			check(t, errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(backup(i)))))
		})
	}
}

// answer repeats a write for as long as NATS is away, as a room does.
func answer(t testing.TB, write func() error) (err error) {
	t.Helper()
	testbed.Until(t, func() error {
		err = write()
		for _, final := range []error{nil, storage.ErrRewound, storage.ErrFenced, storage.ErrFinished} {
			if errors.Is(err, final) {
				return nil
			}
		}
		return err
	})
	return err
}

func add(t testing.TB, log storage.Log, kind storage.ChunkKind, text string) error {
	t.Helper()
	return answer(t, func() error { return log.Append(t.Context(), storage.Chunk{Kind: kind, Data: []byte(text)}) })
}

// own writes a room's entry for a node, whatever it was, and claims its log.
func own(t testing.TB, s storage.Store, room string, epoch uint64) (log storage.Log) {
	t.Helper()
	check(t, answer(t, func() error {
		e, _ := s.Room(t.Context(), room) // If it is absent or stale, PutRoom says so.
		_, err := s.PutRoom(t.Context(), storage.Room{ID: room, Node: s.NodeID(), Epoch: epoch, State: storage.Running, Revision: e.Revision})
		return err
	}))
	check(t, answer(t, func() (err error) {
		log, err = s.Claim(t.Context(), room, epoch)
		return err
	}))
	return log
}

// watchRooms returns a function that gives all that a watch has sent.
func watchRooms(t *testing.T, s storage.Store) func() []storage.RoomChange {
	var mu sync.Mutex
	var all []storage.RoomChange
	changes := try(s.WatchRooms(t.Context())).must(t)
	go func() {
		for c := range changes {
			mu.Lock()
			all = append(all, c)
			mu.Unlock()
		}
	}()
	return func() []storage.RoomChange {
		mu.Lock()
		defer mu.Unlock()
		return all
	}
}

func TestNATSComesBackWithLess(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		store   string
		servers int
		left    string // of the log
	}{{"older", 1, "head"}, {"empty", 1, ""}, {"older", 3, "head"}, {"empty", 3, ""}} {
		t.Run(fmt.Sprint(c.store, " on ", c.servers), func(t *testing.T) {
			t.Parallel()
			server := testbed.StartNATS(t, c.servers)
			cfg := cluster.Config{URL: server.URL()}
			a, b := open(t, cluster.Config{URL: cfg.URL, Streams: 2}), open(t, cfg)
			key := a.SigningKey()
			acquaint(t, a, b)
			check(t, add(t, own(t, b, "moved", 1), storage.Segment, "head"))
			lose := func() { emptyNATS(t, server) }
			if c.store == "older" {
				lose = backUpNATS(t, server)
			}
			moved, young := own(t, a, "moved", 2), own(t, a, "young", 1)
			check(t, errors.Join(add(t, moved, storage.Plain, "lost"), add(t, young, storage.Segment, "lost")))
			check(t, answer(t, func() error { return try(a.PutKey(t.Context(), "hall", "young", 0)).err }))
			// The other node hears of the key last, and of the rooms before it.
			try(a.PutRoom(t.Context(), storage.Room{ID: "asleep", State: storage.Asleep})).must(t)
			becomes(t, "the other node has all", func() bool { return len(try(b.Rooms(t.Context())).must(t)) == 3 })
			seen := watchRooms(t, b)

			lose()
			wantError(t, add(t, moved, storage.Plain, "next"), storage.ErrRewound)
			wantError(t, add(t, moved, storage.Segment, "spent"), storage.ErrRewound)
			wantError(t, answer(t, func() error { return young.Finish(t.Context()) }), storage.ErrRewound)
			check(t, add(t, own(t, a, "moved", 3), storage.Segment, "again"))
			wantLog(t, b.Read, "moved", []byte(c.left+"again"))

			late := open(t, cfg)
			if !bytes.Equal(late.SigningKey(), key) || !bytes.Equal(b.SigningKey(), key) {
				t.Error("the signing key has changed")
			}
			wantLog(t, late.Tail, "moved", []byte("again"))
			for _, s := range []storage.Store{a, b, late} {
				testbed.Until(t, func() error {
					rooms, nodes := try(s.Rooms(t.Context())).must(t), try(s.Nodes(t.Context())).must(t)
					name, _, _ := s.Key(t.Context(), "hall")
					if len(rooms) != 3 || rooms[1].Epoch != 3 || len(nodes) != 2 || name != "young" || s.CutOff() {
						return fmt.Errorf("rooms %v, nodes %v, key %q", rooms, nodes, name)
					}
					return nil
				})
			}
			// The revisions that the watch gives must be the new ones.
			testbed.Until(t, func() error {
				var last storage.Room
				for _, change := range seen() {
					if change.Deleted || change.Room.Node == b.NodeID() {
						t.Fatalf("a watcher was told of the loss: %v", change)
					} else if change.Room.ID == "asleep" {
						last = change.Room
					}
				}
				return try(late.PutRoom(t.Context(), last)).err
			})
			if got := streamInfo(t, inspect(t, cfg.URL), "tickhall_logs_1").Config.Replicas; got != c.servers {
				t.Errorf("a stream has %d replicas", got)
			}
		})
	}
}

func TestNodeThatStartsOnAnEmptiedNATSTakesTheOlderKey(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 1)
	proxy := testbed.StartProxy(t, server.Addrs[0])
	survivor := open(t, cluster.Config{URL: proxy.Addr, Streams: 3})
	key, old := survivor.SigningKey(), own(t, survivor, "old", 1)
	check(t, add(t, old, storage.Segment, "head"))
	proxy.Cut()
	emptyNATS(t, server)
	newcomer := open(t, cluster.Config{URL: server.URL()})
	if bytes.Equal(newcomer.SigningKey(), key) {
		t.Fatal("the key outlived the store")
	}
	// The sequence numbers pass those that the survivor knows, so they tell it nothing.
	log := own(t, newcomer, "new", 1)
	for i := range 100 {
		try(newcomer.PutKey(t.Context(), fmt.Sprint(i), "v", 0)).must(t)
		check(t, add(t, log, storage.Segment, "head"))
	}

	proxy.Mend()
	becomes(t, "the newcomer has the old key and room", func() bool {
		return bytes.Equal(newcomer.SigningKey(), key) && len(try(newcomer.Rooms(t.Context())).must(t)) == 2
	})
	if !bytes.Equal(survivor.SigningKey(), key) {
		t.Error("the survivor's key has changed")
	}
	wantError(t, add(t, old, storage.Plain, "next"), storage.ErrRewound)
	wantError(t, add(t, log, storage.Plain, "next"), storage.ErrRewound)
	check(t, add(t, own(t, newcomer, "new", 2), storage.Segment, "again"))
	wantLog(t, survivor.Tail, "new", []byte("again"))
}

// A rival's claim gets the very sequence number of the message that was lost.
func TestRepeatedSequenceNumberDoesNotPassTheFence(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 1)
	cfg := cluster.Config{URL: server.URL()}
	a, b := open(t, cfg), open(t, cfg)
	log := own(t, a, "r", 1)
	check(t, add(t, log, storage.Segment, "head"))
	restore := backUpNATS(t, server)
	check(t, add(t, log, storage.Plain, "lost"))
	restore()
	own(t, b, "r", 2)
	wantError(t, add(t, log, storage.Plain, "next"), storage.ErrFenced)
	wantLog(t, b.Read, "r", []byte("head"))
}

func TestWriterTellsALostLogFromAPrunedOne(t *testing.T) {
	t.Parallel()
	cfg := cluster.Config{URL: testbed.StartNATS(t, 1).URL()}
	a, b, js := open(t, cfg), open(t, cfg), inspect(t, cfg.URL)
	logs := map[string]storage.Log{}
	for _, room := range []string{"ended", "purged", "deleted"} {
		logs[room] = own(t, a, room, 1)
		check(t, add(t, logs[room], storage.Segment, "head"))
	}

	check(t, own(t, b, "ended", 2).Finish(t.Context()))
	check(t, b.DeleteRoom(t.Context(), "ended", try(b.Room(t.Context(), "ended")).must(t).Revision))
	check(t, b.Prune(t.Context(), 0))
	wantError(t, add(t, logs["ended"], storage.Plain, "next"), storage.ErrFenced)

	stream := try(js.Stream(t.Context(), "tickhall_logs_0")).must(t)
	check(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject("tickhall.log.0.purged")))
	wantError(t, add(t, logs["purged"], storage.Plain, "next"), storage.ErrRewound)

	check(t, js.DeleteStream(t.Context(), "tickhall_logs_0"))
	wantError(t, add(t, logs["deleted"], storage.Plain, "next"), storage.ErrRewound)
	check(t, add(t, own(t, a, "deleted", 2), storage.Segment, "again"))
}

// A room that is not found costs its players their seats.
func TestRoomIsNeverMissingWhileTheDirectoryIsWrittenBack(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 1)
	s := open(t, cluster.Config{URL: server.URL()})
	var rooms []string
	for i := range 200 {
		rooms = append(rooms, fmt.Sprint("room", i))
		try(s.PutRoom(t.Context(), storage.Room{ID: rooms[i], State: storage.Asleep})).must(t)
	}
	server.Servers[0].Kill()
	check(t, os.RemoveAll(server.Dir(0)))

	ctx, stop := context.WithCancel(t.Context())
	var reading sync.WaitGroup
	defer reading.Wait()
	defer stop()
	reading.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := s.Room(ctx, rooms[i%len(rooms)]); errors.Is(err, storage.ErrNotFound) {
				t.Error(err)
				return
			}
			time.Sleep(time.Millisecond)
		}
	})
	server.Start(0)
	js := inspect(t, server.URL())
	testbed.Until(t, func() error {
		if n := streamInfo(t, js, "KV_tickhall").State.NumSubjects; n < uint64(len(rooms)) {
			return fmt.Errorf("%d keys are back", n)
		}
		return nil
	})
}
