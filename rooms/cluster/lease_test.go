package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/rooms/cluster"
)

func becomes(t testing.TB, what string, holds func() bool) {
	t.Helper()
	testbed.Until(t, func() error {
		if !holds() {
			return errors.New("still waiting until " + what)
		}
		return nil
	})
}

// acquaint announces the nodes, and waits until each lists them all.
func acquaint(t testing.TB, nodes ...storage.Store) {
	t.Helper()
	for _, n := range nodes {
		check(t, n.Announce(t.Context(), storage.Node{URL: "ws://" + n.NodeID()}))
	}
	for _, n := range nodes {
		becomes(t, "the nodes know each other", func() bool { return len(try(n.Nodes(t.Context())).must(t)) == len(nodes) })
	}
}

func TestLeaseEndsAndReturns(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 1)
	proxy := testbed.StartProxy(t, server.Addrs[0])
	a, b := open(t, cluster.Config{URL: server.URL()}), open(t, cluster.Config{URL: proxy.Addr})
	check(t, b.Announce(t.Context(), storage.Node{URL: "ws://b"}))
	seesB := func(want bool) func() error {
		return func() error {
			if nodes := try(a.Nodes(t.Context())).must(t); (len(nodes) == 1) != want || a.Gone(b.NodeID()) == want {
				return fmt.Errorf("nodes %v, gone %v", nodes, a.Gone(b.NodeID()))
			}
			return nil
		}
	}
	testbed.Until(t, seesB(true))
	revision := try(a.PutRoom(t.Context(), storage.Room{ID: "old"})).must(t)
	try(b.Room(t.Context(), "old")).must(t)

	proxy.Cut()
	check(t, a.DeleteRoom(t.Context(), "old", revision))
	try(a.PutRoom(t.Context(), storage.Room{ID: "new"})).must(t)
	// As if the outage had outlasted the trace of the deletion.
	bucket := try(inspect(t, server.URL()).Stream(t.Context(), "KV_tickhall")).must(t)
	check(t, bucket.Purge(t.Context(), jetstream.WithPurgeSubject("$KV.tickhall.room.old")))
	testbed.Until(t, seesB(false))
	if b.Gone(a.NodeID()) {
		t.Error("the node that was cut off takes the other for gone")
	}

	proxy.Mend()
	testbed.Until(t, seesB(true))
	testbed.Until(t, func() error {
		if rooms := try(b.Rooms(t.Context())).must(t); len(rooms) != 1 || rooms[0].ID != "new" {
			return fmt.Errorf("rooms %v", rooms)
		}
		return nil
	})
}

func TestSilentNodeKnowsThatItIsCutOff(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 1)
	proxy := testbed.StartProxy(t, server.Addrs[0])
	a, b := open(t, cluster.Config{URL: server.URL()}), open(t, cluster.Config{URL: proxy.Addr})
	acquaint(t, a, b)
	leaders := func() (n int) {
		for _, s := range []storage.Store{a, b} {
			if storage.Leads(t.Context(), s) {
				n++
			}
		}
		return n
	}
	becomes(t, "one node leads", func() bool { return leaders() == 1 })

	proxy.Silence()
	becomes(t, "only the silent node is cut off, and gone", func() bool {
		return b.CutOff() && !a.CutOff() && a.Gone(b.NodeID()) && storage.Leads(t.Context(), a)
	})
	proxy.Mend()
	becomes(t, "it is back", func() bool { return !b.CutOff() && !a.Gone(b.NodeID()) })

	server.Servers[0].Kill()
	becomes(t, "both are cut off", func() bool { return a.CutOff() && b.CutOff() })
}

func TestNodesWithoutALeaderHearEachOther(t *testing.T) {
	t.Parallel()
	server := testbed.StartNATS(t, 3)
	cfg := cluster.Config{URL: server.URL()}
	a, b := open(t, cfg), open(t, cfg)
	acquaint(t, a, b)
	server.Servers[1].Kill()
	server.Servers[2].Kill()

	// This takes more than two terms of a lease.
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	if _, err := a.PutKey(ctx, "k", "v", 0); err == nil {
		t.Fatal("one server of three took a write")
	}
	becomes(t, "neither is cut off", func() bool { return !a.CutOff() && !b.CutOff() })
	if a.Gone(b.NodeID()) || b.Gone(a.NodeID()) {
		t.Error("a node is gone while nobody can renew")
	}
	check(t, b.Close())
	becomes(t, "the node that hears nobody is cut off", a.CutOff)
}

// The first release renews every 500 ms, and counts on 3 s.
func TestLeaseWithNoTermGetsThreeSeconds(t *testing.T) {
	t.Parallel()
	url := testbed.StartNATS(t, 1).URL()
	a := open(t, cluster.Config{URL: url})
	bucket := try(inspect(t, url).KeyValue(t.Context(), "tickhall")).must(t)
	// Until the judge has been steady for a while, no lease ends anyway.
	try(bucket.PutString(t.Context(), "node.first", `{"id":"first"}`)).must(t)
	becomes(t, "the first is gone", func() bool { return a.Gone("first") })

	renewed := time.Now()
	try(bucket.PutString(t.Context(), "node.second", `{"id":"second"}`)).must(t)
	becomes(t, "the second is gone", func() bool { return a.Gone("second") })
	if after := time.Since(renewed); after < 3*time.Second {
		t.Errorf("the lease was ended after %v", after)
	}
}
