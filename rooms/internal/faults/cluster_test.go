//go:build unix && !race

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/testbed"
)

// backAfter waits until every player has had a snapshot since a fault began, and says how long the last one took.
func (d *deployment) backAfter(fault time.Time, players []*player) (longest time.Duration) {
	d.t.Helper()
	for _, p := range players {
		testbed.Until(d.t, func() error {
			s := p.status()
			if longest = max(longest, s.snapshot.Sub(fault)); !s.snapshot.After(fault) {
				return fmt.Errorf("%s is not back; its last error: %w", p.name, s.err)
			}
			return nil
		})
	}
	return longest
}

// runs waits until a node runs exactly these rooms.
func (d *deployment) runs(n *node, want ...string) {
	d.t.Helper()
	testbed.Until(d.t, func() error {
		if got := d.roomsOf(n); !slices.Equal(got, want) {
			return fmt.Errorf("the node at %s runs %v, want %v", n.addr, got, want)
		}
		return nil
	})
}

// behindAProxy starts a node that has a crowd's two rooms and reaches NATS through a proxy, and then an idle one.
func behindAProxy(t testing.TB) (d *deployment, c *crowd, link *testbed.Proxy) {
	d = deploy(t, 1)
	link = testbed.StartProxy(t, d.nats.Addrs[0])
	home, heir := d.plan("--nats", link.Addr), d.plan()
	d.start(home)
	c = d.gather(calmScript(2))
	d.start(heir)
	d.must(c.playsOn())
	return d, c, link
}

func TestACutOffNodeConfirmsNothingAndSendsItsPlayersOn(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*testbed.Proxy){"closed": (*testbed.Proxy).Cut, "silent": (*testbed.Proxy).Silence} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, c, link := behindAProxy(t)
			home, heir := d.nodes[0], d.nodes[1]
			ids := d.roomsOf(home)
			// A node that is cut off has no excuse, whatever its rooms say of themselves.
			c.excuseDegraded.Store(false)
			began := time.Now()
			cut(link)

			grant := func(when string) {
				ctx, cancel := context.WithTimeout(t.Context(), backEndWait)
				defer cancel()
				if home.Command(ctx, ids[0], "grant", Grant{c.grants.Add(1)}) == nil {
					t.Errorf("the node confirmed a grant %s", when)
				}
			}
			grant("just after the cut")
			d.runs(heir, ids...)
			grant("after the take-over")
			testbed.Until(t, func() error {
				if err := home.ready(t.Context()); !hasCode(err, "503 Service Unavailable") {
					return fmt.Errorf("/readyz of the node that is cut off gives: %w", err)
				}
				return nil
			})
			t.Logf("the players were back after %v", d.backAfter(began, c.players))
			d.must(c.playsOn())

			link.Mend()
			testbed.Until(t, func() error { return home.ready(t.Context()) })
			d.runs(home)
			d.audit(c)
		})
	}
}

func TestAFrozenNodeUndoesNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	d, c, _ := behindAProxy(t)
	home, heir := d.nodes[0], d.nodes[1]
	ids, began := d.roomsOf(home), time.Now()
	d.must(home.Signal(syscall.SIGSTOP))
	d.runs(heir, ids...)
	t.Logf("the players were back after %v", d.backAfter(began, c.players))
	// Commands and grants have piled up in its sockets, for rooms that are no longer its own.
	d.must(home.Signal(syscall.SIGCONT))
	d.runs(home)
	d.must(c.playsOn())
	d.audit(c)
}

// NATS loses what it had acknowledged, so the logs cannot hold it. The rooms still have it, and must go on from there.
func TestRoomsOutliveTheLossOfWhatNATSStored(t *testing.T) {
	t.Parallel()
	for _, comesBack := range []string{"older", "empty"} {
		t.Run(comesBack, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, 1)
			d.start(d.plan(), d.plan())
			c := d.gather(calmScript(2))
			folder, backup := d.nats.Dir(0), t.TempDir()
			if comesBack == "older" {
				d.nats.Servers[0].Kill()
				d.must(os.CopyFS(backup, os.DirFS(folder)))
				d.nats.Start(0)
				d.must(c.playsOn())
			}
			for range 5 {
				d.awaitOutput()
			}

			d.nats.Servers[0].Kill()
			d.must(errors.Join(os.RemoveAll(folder), os.CopyFS(folder, os.DirFS(backup))))
			d.nats.Start(0)
			rng := rand.New(rand.NewPCG(1, 1))
			for _, room := range c.witness.liveRooms() {
				d.must(c.until(func() error { return c.grant(t.Context(), rng, room) }))
			}
			d.must(c.playsOn())
			c.forgiven = time.Since(c.witness.began) + time.Second
			time.Sleep(time.Second)

			// Each room is resumed from the new store, by a process that never knew the old one and takes the players' old tokens.
			for _, n := range d.nodes {
				d.kill(n)
				d.start(n)
				d.must(c.playsOn())
			}
			d.audit(c)
		})
	}
}

func (d *deployment) awaitOutput() {
	d.t.Helper()
	select {
	case <-d.witness.next(kindOutput):
	case <-time.After(testbed.Patience):
		d.t.Fatal("no output reaches the hook")
	}
}
