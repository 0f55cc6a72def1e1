//go:build unix && !race

package cluster_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/testdata/tally"
)

// loadFirstOfThree starts three nodes, with all the rooms on the first.
func loadFirstOfThree(t testing.TB, rooms, each int) (*service, *crowd) {
	s := startService(t, 3, 1)
	// The other two have their addresses before they start, to be seeds.
	later := []string{testbed.FreeAddr(t), testbed.FreeAddr(t)}
	c := gather(t, rooms, each, func(int) []string {
		return []string{s.nodes[0].url, wsURL(later[0]), wsURL(later[1])}
	})
	for _, addr := range later {
		s.add(tally.Variant{}, at(addr)...)
	}
	c.playsOn()
	return s, c
}

func (n *node) stop(t testing.TB) {
	t.Helper()
	check(t, n.Signal(syscall.SIGTERM))
	if status := try(n.Wait()).must(t); status != 0 {
		t.Fatalf("%s stopped with status %d", n.url, status)
	}
}

func TestRollingDeployLosesNothing(t *testing.T) {
	s, c := loadFirstOfThree(t, 20, 4)
	first, second, third := s.nodes[0], s.nodes[1], s.nodes[2]

	if said := first.drain(t); !strings.Contains(said, "moved: 20") {
		t.Errorf("drain said %q", said)
	}
	c.playsOn()
	runs(t, 0, first)
	runs(t, 10, second)
	runs(t, 10, third)
	first.stop(t)

	second.stop(t)
	c.playsOn()
	runs(t, 20, third)
	c.leaveHavingLostNothing(s)

	// The commands and the monitor read the same logs from the stream.
	if n := bytes.Count(run(t, "replay", "verify", "--nats", s.nats.URL(), "--json"), []byte(`"ok":true`)); n != 20 {
		t.Errorf("%d logs verify, want 20", n)
	}
	room, file := c.roomIDs()[0], filepath.Join(t.TempDir(), "match.thlog")
	run(t, "replay", "export", "--nats", s.nats.URL(), room, "--output", file)
	run(t, "replay", "verify", file)
	if log := s.read(room); !bytes.Equal(try(os.ReadFile(file)).must(t), log) || !bytes.Equal(third.get(t, "/api/logs/"+room), log) {
		t.Error("the exported log or the monitor's differs from the stream's")
	}
	if !bytes.Contains(third.get(t, "/api/logs"), []byte(room)) {
		t.Error("the monitor does not list the log")
	}
}

func TestRoomsOutliveAKilledNode(t *testing.T) {
	s, c := loadFirstOfThree(t, 10, 4)
	s.nodes[0].Kill()
	runs(t, 10, s.nodes[1:]...)
	c.playsOn()
	for _, n := range s.nodes[1:] {
		lists(t, n, c.roomIDs()...)
		if len(n.rooms(t)) == 0 {
			t.Errorf("%s took none of the rooms", n.url)
		}
	}
	c.leaveHavingLostNothing(s)
}

func TestRoomsOutliveEveryNode(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 2)
	c := gather(t, 4, 2, s.seeds)
	for _, n := range s.nodes {
		check(t, n.Signal(syscall.SIGTERM))
	}
	for _, n := range s.nodes {
		try(n.Wait()).must(t)
	}
	runs(t, 4, s.add(tally.Variant{}, at(s.nodes[0].addr)...))
	c.playsOn()
	c.leaveHavingLostNothing(s)
}

// total waits until the player's counter shows n.
func total(t *testing.T, room *client.Room, n int32) {
	t.Helper()
	testbed.Until(t, func() error {
		check(t, room.Poll())
		if c, _ := entity.Mine[tally.Counter](room.View()); c.Total != n {
			return fmt.Errorf("the total is %d, want %d", c.Total, n)
		}
		return nil
	})
}

func TestDeployUpgradesTheRules(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 1)
	room := try(dial(t, "", s.nodes[0].url).Create(t.Context(), client.Match{Game: "tally"})).must(t)
	try(room.Send("add", tally.Add{N: 3})).must(t)
	total(t, room, 3)

	runs(t, 0, s.add(tally.Variant{Version: 2}))
	s.nodes[0].stop(t)
	try(room.Send("add", tally.Add{N: 4})).must(t)
	total(t, room, 7)
	if _, version := room.Game(); version != 2 {
		t.Errorf("the room has rules version %d", version)
	}
	check(t, room.Leave(t.Context()))
	s.finished()
	s.history(room.ID(), tally.Game(tally.Variant{}), tally.Game(tally.Variant{Version: 2}))
}

// twins starts a room of tally on one node, with a total of 1 safe in its log, and then a second node.
func twins(t *testing.T, s *service) (room *client.Room, old, heir *node) {
	old = s.add(tally.Variant{})
	addr := testbed.FreeAddr(t)
	room = try(dial(t, "", old.url, wsURL(addr)).Create(t.Context(), client.Match{Game: "tally"})).must(t)
	heir = s.add(tally.Variant{}, at(addr)...)
	try(room.Send("add", tally.Add{N: 1})).must(t)
	try(room.Send("pay", nil)).must(t)
	old.says(t, `{"total":1}`)
	return room, old, heir
}

func comesBack(t *testing.T, room *client.Room) {
	t.Helper()
	testbed.Until(t, func() error {
		if check(t, room.Poll()); room.Stats().Reconnects == 0 {
			return errors.New("the player has not been sent on")
		}
		return nil
	})
}

// oneResult ends the match, and checks that the hooks got just what the one log holds.
func oneResult(t *testing.T, s *service, room *client.Room, old, heir *node) {
	t.Helper()
	old.says(t, "another node has taken the room over")
	runs(t, 0, old)
	lists(t, old, room.ID())
	try(room.Send("end", nil)).must(t)
	testbed.Until(t, func() error {
		if check(t, room.Poll()); room.State().Phase != client.Over {
			return errors.New("the match has not ended")
		}
		return nil
	})
	check(t, room.Leave(t.Context()))
	s.finished()

	h := s.history(room.ID(), tally.Game(tally.Variant{}))
	delivered := heir.outputs()
	maps.Copy(delivered, old.outputs())
	var logged []string
	for _, o := range h.outputs {
		logged = append(logged, string(o.Value))
	}
	slices.Sort(logged)
	if len(old.outputs()) != 1 || !slices.Equal(slices.Sorted(maps.Values(delivered)), logged) {
		t.Errorf("the log has the outputs %v, the old node delivered %v and its heir %v", logged, old.outputs(), heir.outputs())
	}
	if logs := try(s.store.List(t.Context())).must(t); len(logs) != 1 {
		t.Errorf("the logs are %v", logs)
	}
}

func TestStalledNodeRunsNoTwin(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 0)
	room, old, heir := twins(t, s)
	check(t, old.Signal(syscall.SIGSTOP))
	runs(t, 1, heir)
	// These wait in the stalled node's socket.
	try(room.Send("add", tally.Add{N: 100})).must(t)
	try(room.Send("pay", nil)).must(t)
	check(t, old.Signal(syscall.SIGCONT))
	comesBack(t, room)
	oneResult(t, s, room, old, heir)

	// The node that was given up for dead is a node again.
	for range 2 {
		try(dial(t, "", heir.url).Create(t.Context(), client.Match{})).must(t)
	}
	runs(t, 1, old)
}

func TestListingsReturnAfterALostLease(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 0)
	// The other node cannot take the room over, so it can only hide it.
	home, other := s.add(tally.Variant{Physics: "a"}), s.add(tally.Variant{Physics: "b"})
	room := try(dial(t, "", home.url).Create(t.Context(), client.Match{Game: "tally"})).must(t)
	lists(t, other, room.ID())
	unmoved := s.unmoved(1)

	check(t, home.Signal(syscall.SIGSTOP))
	lists(t, other)
	check(t, home.Signal(syscall.SIGCONT))
	lists(t, other, room.ID())
	try(dial(t, "", other.url).JoinByID(t.Context(), room.ID(), nil)).must(t)
	unmoved()
}

func TestARoomMovesToAnotherPhysicsFingerprint(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 0)
	home := s.add(tally.Variant{Physics: "a"})
	room := try(dial(t, "", home.url).Create(t.Context(), client.Match{Game: "tally"})).must(t)
	other := s.add(tally.Variant{Physics: "b"})
	lists(t, other, room.ID())
	home.stop(t)
	runs(t, 1, other)
	try(dial(t, "", other.url).JoinByID(t.Context(), room.ID(), nil)).must(t)
}

func TestSleepingRoomWakesOnAnotherNode(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 1)
	world := client.Match{Game: "yard", Name: "home"}
	before := try(dial(t, "", s.nodes[0].url).JoinOrCreate(t.Context(), world)).must(t)
	check(t, before.Leave(t.Context()))
	runs(t, 0, s.nodes[0])
	s.nodes[0].stop(t)

	next := s.add(tally.Variant{})
	after := try(dial(t, "", next.url).JoinOrCreate(t.Context(), world)).must(t)
	if after.ID() != before.ID() || after.Player() <= before.Player() {
		t.Errorf("player %d left room %s, and player %d entered %s", before.Player(), before.ID(), after.Player(), after.ID())
	}
}

func TestRoomThatKillsNodesIsSetAside(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 2)
	room := try(dial(t, "", s.seeds(0)...).Create(t.Context(), client.Match{Game: "tally"})).must(t)
	// Late enough to be in the log by then.
	try(room.Send("overflow", tally.Overflow{After: 120})).must(t)
	live := slices.Clone(s.nodes)
	testbed.Until(t, func() error {
		for i, n := range live {
			if strings.Contains(n.Output(), "stack overflow") {
				// The restart counts the crash. On a busy machine it could lose the race with the other node's take-over.
				check(t, live[1-i].Signal(syscall.SIGSTOP))
				try(n.Wait()).must(t)
				live[i] = s.add(tally.Variant{}, "--data", n.data)
				check(t, live[1-i].Signal(syscall.SIGCONT))
			}
		}
		if e := try(s.store.Room(t.Context(), room.ID())).must(t); e.State != storage.SetAside {
			return fmt.Errorf("the room is %s, with %d strikes", e.State, e.Strikes)
		}
		return nil
	})
	if crashes := len(s.nodes) - 2; crashes != 4 {
		t.Errorf("the room killed %d nodes, want its own and three more", crashes)
	}
}

func TestBinaryDoesNotLinkTheServer(t *testing.T) {
	t.Parallel()
	deps := string(try(exec.Command("go", "list", "-deps", "github.com/tickhall/tickhall/cmd/tickhall").Output()).must(t))
	if !strings.Contains(deps, "nats-io/nats.go") || strings.Contains(deps, "nats-io/nats-server") {
		t.Errorf("tickhall must link NATS's client and not its server:\n%s", deps)
	}
}
