//go:build unix && !race

package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/testdata/tally"
)

// leader is the index of the NATS server that leads a stream, once all its replicas are current.
func (s *service) leader(stream string) (index int) {
	s.t.Helper()
	js := inspect(s.t, s.nats.URL())
	defer js.Conn().Close()
	testbed.Until(s.t, func() (err error) {
		peers := streamInfo(s.t, js, stream).Cluster
		for _, r := range peers.Replicas {
			if !r.Current {
				return fmt.Errorf("%s is behind on %s", r.Name, stream)
			}
		}
		index, err = strconv.Atoi(strings.TrimPrefix(peers.Leader, "n"))
		return err
	})
	return index
}

// recovers waits until the logs hold all the play so far and every node can
// make a room, and then for long enough that a wrong verdict on a lease would show.
func (s *service) recovers(c *crowd) {
	s.t.Helper()
	for _, n := range s.nodes {
		testbed.Until(s.t, func() error {
			for _, info := range n.rooms(s.t) {
				if info.Status == rooms.StatusPaused {
					return fmt.Errorf("room %s is paused", info.ID)
				}
			}
			guest := dial(s.t, "", n.url)
			defer guest.Close()
			_, err := guest.Create(s.t.Context(), client.Match{Game: "tally"})
			return err
		})
	}
	before := c.sights()
	c.all("eight more seconds", func(i int, s sight) bool { return s.last.Tick > before[i].last.Tick+8*entity.Second })
}

func (c *crowd) wasNeverDropped() {
	c.t.Helper()
	for _, s := range c.sights() {
		if len(s.drops) > 0 {
			c.t.Fatalf("a player was dropped: %v", s.drops)
		}
	}
}

// wasPaused checks that every player is told to look elsewhere, and has been shown no play since NATS went away.
func (c *crowd) wasPaused(before []sight) {
	c.t.Helper()
	told := func(drop error) bool {
		closed, ok := errors.AsType[*client.CloseError](drop)
		return ok && closed.Code == wire.CloseRetry
	}
	c.all("the pause", func(_ int, s sight) bool { return slices.ContainsFunc(s.drops, told) })
	for i, seen := range c.sights() {
		// The earlier sights were up to a poll old, which on a busy machine is long.
		if played := seen.last.Tick - before[i].last.Tick; played > entity.Second {
			c.t.Errorf("a player was shown %d ticks that NATS cannot have", played)
		}
	}
}

func TestLosingOneNATSServerLosesNothing(t *testing.T) {
	t.Parallel()
	kill := func(s *service, i int) { s.nats.Servers[i].Kill() }
	for name, fault := range map[string]func(*service){
		"the logs' leader is killed":       func(s *service) { kill(s, s.leader("tickhall_logs_0")) },
		"the directory's leader is killed": func(s *service) { kill(s, s.leader("KV_tickhall")) },
		// Its connections stay open, as when a machine loses power.
		"a follower falls silent": func(s *service) {
			check(s.t, s.nats.Servers[(s.leader("KV_tickhall")+1)%3].Signal(syscall.SIGSTOP))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startService(t, 3, 0)
			// Each node starts on its own server, and learns of the others from it.
			for _, addr := range s.nats.Addrs {
				s.add(tally.Variant{}, "--nats", addr)
			}
			c := gather(t, 6, 2, s.seeds)
			unmoved := s.unmoved(6)
			fault(s)
			s.recovers(c)
			unmoved()
			c.wasNeverDropped()
			c.leaveHavingLostNothing(s)
		})
	}
}

func TestOutageOfAllNATSServers(t *testing.T) {
	t.Parallel()
	s := startService(t, 3, 3)
	c := gather(t, 6, 2, s.seeds)
	unmoved := s.unmoved(6)
	guest := dial(t, "", s.nodes[0].url)

	for _, server := range s.nats.Servers {
		server.Kill()
	}
	before, over := c.sights(), time.After(10*time.Second)
	if _, err := guest.Create(t.Context(), client.Match{}); !errors.Is(err, client.ErrUnavailable) {
		t.Errorf("creating a room without the directory: %v", err)
	}
	<-over
	c.wasPaused(before)
	for i := range s.nats.Servers {
		s.nats.Start(i)
	}

	s.recovers(c)
	unmoved()
	c.leaveHavingLostNothing(s)
}

func TestOutagePausesRooms(t *testing.T) {
	t.Parallel()
	s := startService(t, 1, 2)
	c := gather(t, 2, 2, s.seeds)
	unmoved := s.unmoved(2)
	s.nats.Servers[0].Kill()
	began := c.sights()

	c.wasPaused(began)
	if _, err := dial(t, "", s.nodes[0].url).JoinByID(t.Context(), c.roomIDs()[0], nil); !errors.Is(err, client.ErrUnavailable) {
		t.Errorf("joining a paused room: %v", err)
	}

	s.nats.Start(0)
	c.playsOn()
	s.recovers(c)
	unmoved()
	c.leaveHavingLostNothing(s)
}
