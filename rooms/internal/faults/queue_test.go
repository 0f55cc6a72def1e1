//go:build unix && !race

package faults

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/testbed"
)

var nodeID = regexp.MustCompile(`msg=serving .* node=(\S+)`)

// bySuccession lists the nodes in the order in which they would keep the queues.
func (d *deployment) bySuccession() []*node {
	ids := map[*node]string{}
	for _, n := range d.nodes {
		testbed.Until(d.t, func() error {
			m := nodeID.FindStringSubmatch(n.Output())
			if m == nil {
				return errors.New("the node has not logged its ID")
			}
			ids[n] = m[1]
			return nil
		})
	}
	return slices.SortedFunc(slices.Values(d.nodes), func(a, b *node) int { return cmp.Compare(ids[a], ids[b]) })
}

func TestAQueueSeatsEveryoneOnceWhileNodesFail(t *testing.T) {
	t.Parallel()
	// The node at place 0 keeps the queues.
	for _, places := range []struct{ killed, drained int }{{0, 1}, {2, 0}} {
		t.Run(fmt.Sprintf("%+v", places), func(t *testing.T) {
			t.Parallel()
			d := deploy(t, 1)
			d.start(d.plan(), d.plan(), d.plan())
			nodes := d.bySuccession()
			tournament := startTournament(d, d.witness, *firstSeed, 200, 8*time.Second, testbed.Patience)
			t.Cleanup(tournament.cancel)
			// The first result shows that matches are being made.
			d.awaitOutput()
			d.kill(nodes[places.killed])
			time.Sleep(2 * time.Second)
			d.must(nodes[places.drained].post(t.Context(), "/api/drain", nil))
			d.must(tournament.finish())
		})
	}
}
