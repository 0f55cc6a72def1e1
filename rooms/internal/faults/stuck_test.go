//go:build unix && !race

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
)

// stick makes a room beside the crowd's, on the only node that is up, and waits until it is stuck.
// Its log has the cause, so it would stick again wherever it was resumed.
func (d *deployment) stick(n *node) *client.Room {
	ctx := d.t.Context()
	c, err := client.Dial(ctx, client.Config{URLs: d.urls()})
	d.must(err)
	d.t.Cleanup(c.Close)
	room, err := c.Create(ctx, client.Match{Private: true})
	d.must(err)
	d.must(n.Command(ctx, room.ID(), "stick", Stick{After: 90}))
	testbed.Until(d.t, func() error {
		if !strings.Contains(n.Output(), sticking) {
			return errors.New("the room has not stuck")
		}
		return nil
	})
	return room
}

// isToldOf waits until the server has closed the connection of a stuck room's player, or shown them out.
func (d *deployment) isToldOf(room *client.Room) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), testbed.Patience)
	defer cancel()
	var cause error
	room.OnDrop = func(err error) { cause = err }
	err := room.Until(ctx, func() bool { _, closed := errors.AsType[*client.CloseError](cause); return closed })
	if _, shownOut := errors.AsType[*client.Error](err); err != nil && !shownOut {
		d.t.Fatalf("the stuck room's player was told nothing: %v; the link was last lost to: %v", err, cause)
	}
}

// staysAside restarts a node, and checks that no node takes the stuck room up again, and that it can be closed.
func (d *deployment) staysAside(c *crowd, n *node, id string) {
	d.t.Helper()
	d.kill(n)
	d.start(n)
	d.must(c.playsOn())
	d.must(c.until(func() error {
		return c.atRoom(d.t.Context(), rand.New(rand.NewPCG(1, 1)), func(ctx context.Context, a admin) error {
			if err := a.Command(ctx, id, "grant", Grant{}); err == nil || errors.Is(err, context.DeadlineExceeded) {
				d.t.Fatalf("a grant to the stuck room must be refused, and gives: %v", err)
			}
			return a.CloseRoom(ctx, id, "")
		})
	}))
	for _, n := range d.nodes {
		if strings.Contains(n.Output(), sticking) {
			d.t.Errorf("the room stuck again on the node at %s", n.addr)
		}
	}
	d.audit(c)
}

// isAside waits until a node no longer counts a room among those that it runs.
func (d *deployment) isAside(n *node, id string) {
	d.t.Helper()
	testbed.Until(d.t, func() error {
		if slices.Contains(d.roomsOf(n), id) {
			return fmt.Errorf("room %s is not set aside", id)
		}
		return nil
	})
}

func TestAStuckRoomIsSetAsideAndDoesNotHangADrain(t *testing.T) {
	t.Parallel()
	d := deploy(t, 1)
	home, heir := d.plan(), d.plan()
	d.start(home)
	c := d.gather(calmScript(2))
	healthy := d.roomsOf(home)
	room := d.stick(home)
	d.start(heir)

	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	// The drain may report the room that it could not move.
	if err := home.post(ctx, "/api/drain", nil); ctx.Err() != nil {
		t.Fatalf("the drain hangs: %v", err)
	}
	d.runs(heir, healthy...)
	d.isToldOf(room)
	d.isAside(home, room.ID())
	d.staysAside(c, home, room.ID())
}

func TestAStuckRoomDoesNotStickAgainAfterARestart(t *testing.T) {
	t.Parallel()
	d := deploy(t, 0)
	n := d.plan()
	d.start(n)
	c := d.gather(calmScript(1))
	room := d.stick(n)
	d.isToldOf(room)
	d.isAside(n, room.ID())
	d.staysAside(c, n, room.ID())
}
