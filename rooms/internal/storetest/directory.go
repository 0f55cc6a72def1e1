package storetest

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

func (r *rig) put(room *storage.Room) {
	r.Helper()
	revision, err := r.PutRoom(r.Context(), *room)
	r.must(err)
	room.Revision = revision
}

func (r *rig) shows(s storage.Store, want storage.Room) {
	r.Helper()
	r.eventually("the entry reads back", func() bool {
		got, err := s.Room(r.Context(), want.ID)
		return err == nil && reflect.DeepEqual(got, want)
	})
}

func sampleRoom(id string) storage.Room {
	return storage.Room{
		ID: id, Name: "大厅 ../*", Rules: storage.Rules{Game: "arena", Version: 2, Physics: "ab"},
		State: storage.Running, Node: "n", Epoch: 1, Listing: []byte(`{"players":1}`),
	}
}

func roomSwap(r *rig) {
	ctx, rival := r.Context(), r.rival()
	_, err := r.Room(ctx, "b")
	r.refused("reading an absent entry", err, storage.ErrNotFound)
	a, b := sampleRoom("a"), sampleRoom("b")
	r.put(&b)
	r.put(&a)
	_, err = rival.PutRoom(ctx, sampleRoom("b"))
	r.refused("creating an entry twice", err, storage.ErrConflict)
	stale := b
	b.Epoch++
	r.put(&b)
	r.shows(rival, b)
	_, err = rival.PutRoom(ctx, stale)
	r.refused("replacing an old revision", err, storage.ErrConflict)
	r.refused("deleting an old revision", rival.DeleteRoom(ctx, "b", stale.Revision), storage.ErrConflict)
	r.eventually("both entries are listed in order", func() bool {
		rooms, err := rival.Rooms(ctx)
		return err == nil && reflect.DeepEqual(rooms, []storage.Room{a, b})
	})
	r.must(rival.DeleteRoom(ctx, "b", b.Revision))
	_, err = r.PutRoom(ctx, b)
	r.refused("replacing a deleted entry", err, storage.ErrConflict)
	r.eventually("the entry is gone", func() bool {
		_, err := r.Room(ctx, "b")
		return errors.Is(err, storage.ErrNotFound)
	})
}

func oneWinner(r *rig) {
	room := sampleRoom("a")
	r.put(&room)
	nodes := []storage.Store{r.Store, r.rival()}
	const racers = 16
	results := make(chan error, racers)
	for i := range racers {
		go func() {
			mine := room
			mine.Epoch += uint64(i) + 1
			_, err := nodes[i%2].PutRoom(r.Context(), mine)
			results <- err
		}()
	}
	winners := 0
	for range racers {
		if err := <-results; err == nil {
			winners++
		} else {
			r.refused("a loser", err, storage.ErrConflict)
		}
	}
	if winners != 1 {
		r.Fatalf("%d swaps of one revision succeeded", winners)
	}
}

func keys(r *rig) {
	ctx, rival := r.Context(), r.rival()
	for _, key := range []string{"name", "Name", "../../a b.*.>", "部屋/🎮"} {
		_, _, err := r.Key(ctx, key)
		r.refused("reading an absent key", err, storage.ErrNotFound)
		first, err := r.PutKey(ctx, key, "one", 0)
		r.must(err)
		_, err = rival.PutKey(ctx, key, "two", 0)
		r.refused("creating a key twice", err, storage.ErrConflict)
		second, err := rival.PutKey(ctx, key, "two", first)
		r.must(err)
		r.eventually("the key reads back", func() bool {
			value, revision, err := r.Key(ctx, key)
			return err == nil && value == "two" && revision == second
		})
		r.refused("deleting an old revision", r.DeleteKey(ctx, key, first), storage.ErrConflict)
		r.must(r.DeleteKey(ctx, key, second))
		_, err = rival.PutKey(ctx, key, "three", 0)
		r.must(err)
	}
}

func watch(r *rig) {
	a, b := sampleRoom("a"), sampleRoom("b")
	r.put(&a)
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	changes, err := r.rival().WatchRooms(ctx)
	r.must(err)
	await := func(want storage.RoomChange) {
		r.Helper()
		for got := range changes {
			if reflect.DeepEqual(got, want) {
				return
			}
		}
		r.Fatalf("the watch never sent %+v", want)
	}
	await(storage.RoomChange{Room: a})
	// Nobody receives meanwhile, which must not hold up the writes.
	for range 100 {
		b.Listing = append([]byte("1"), bytes.Repeat([]byte("0"), int(b.Revision%9))...)
		r.put(&b)
	}
	await(storage.RoomChange{Room: b})
	r.must(r.DeleteRoom(ctx, "a", a.Revision))
	await(storage.RoomChange{Room: storage.Room{ID: "a"}, Deleted: true})
	cancel()
	r.eventually("the channel is closed", func() bool {
		_, open := <-changes
		return !open
	})
}

func nodesAndPlayers(r *rig) {
	ctx, rival := r.Context(), r.rival()
	node := storage.Node{URL: "ws://127.0.0.1:1/ws", Games: []storage.Rules{{Game: "arena", Version: 1}}, Rooms: 2, Clients: 3}
	r.must(r.Announce(ctx, node))
	node.ID = r.NodeID()
	r.eventually("the node is listed", func() bool {
		nodes, err := rival.Nodes(ctx)
		return err == nil && slices.ContainsFunc(nodes, func(n storage.Node) bool { return reflect.DeepEqual(n, node) })
	})
	if r.Gone(node.ID) || rival.Gone(node.ID) {
		r.Fatal("a live node is taken for gone")
	}
	for _, want := range [][]storage.Player{{{Account: "1", Name: "Zoë", Room: "a"}}, nil} {
		r.must(r.SetPlayers(ctx, want))
		r.eventually("the players are listed", func() bool {
			got, err := rival.Players(ctx)
			return err == nil && slices.Equal(got, want)
		})
	}
}

func messages(r *rig) {
	ctx, rival, id := r.Context(), r.rival(), r.NodeID()
	r.eventually("a node with no handler refuses", func() bool {
		_, err := rival.Send(ctx, id, nil)
		return err != nil && !errors.Is(err, storage.ErrNotFound)
	})
	entered, release := make(chan struct{}, storage.MaxHandlers), make(chan struct{})
	r.Receive(func(_ context.Context, msg []byte) []byte {
		if string(msg) == "wait" {
			entered <- struct{}{}
			<-release
		}
		return bytes.ToUpper(msg)
	})
	for _, from := range []storage.Store{r.Store, rival} {
		for _, msg := range []string{"hello", ""} {
			if reply, err := from.Send(ctx, id, []byte(msg)); err != nil || string(reply) != strings.ToUpper(msg) {
				r.Fatalf("the reply to %q is %q, %v", msg, reply, err)
			}
		}
	}
	for _, node := range []string{"nobody", "", "*"} {
		_, err := r.Send(ctx, node, nil)
		r.refused("sending to an unknown node", err, storage.ErrNotFound)
	}

	var sending sync.WaitGroup
	for range storage.MaxHandlers {
		sending.Go(func() { _, _ = r.Send(ctx, id, []byte("wait")) })
		<-entered
	}
	_, err := rival.Send(ctx, id, nil)
	close(release)
	if sending.Wait(); err == nil || !strings.Contains(err.Error(), "too many") {
		r.Fatalf("a message past the limit: %v", err)
	}
}

func outlivesItsProcess(r *rig) {
	ctx, id, key := r.Context(), r.NodeID(), r.SigningKey()
	r.must(r.Announce(ctx, storage.Node{}))
	room := sampleRoom("a")
	r.put(&room)
	room.State, room.Strikes = storage.Asleep, 2
	r.put(&room)
	_, err := r.PutKey(ctx, "name", "a", 0)
	r.must(err)
	live, done := r.claim(r.Store, "a", 1), r.claim(r.Store, "b", 1)
	before := r.write(live, "before", storage.Segment, storage.Segment, storage.Plain)
	r.write(done, "done", storage.Segment)
	r.must(errors.Join(live.Close(), done.Finish(ctx), done.Close()))

	r.restart()
	if r.NodeID() == id || len(key) != 32 || !bytes.Equal(r.SigningKey(), key) {
		r.Fatal("a restart must give a new node ID and the same signing key of 32 bytes")
	}
	r.eventually("the old node is gone", func() bool { return r.Gone(id) })
	r.eventually("the entry and the key are back", func() bool {
		got, _ := r.Room(ctx, "a")
		room.Revision = got.Revision
		value, _, _ := r.Key(ctx, "name")
		return reflect.DeepEqual(got, room) && value == "a"
	})
	r.put(&room)
	r.holds(r.Store, "a", before, r.write(r.claim(r.Store, "a", 2), "after", storage.Plain))
	_, err = r.Claim(ctx, "b", 2)
	r.refused("claiming a finished log", err, storage.ErrFinished)
}
